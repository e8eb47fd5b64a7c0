"""Every tutorial runs, and the main one prints the figures that fdars and R give."""

import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent.parent / "vignettes"
MAIN = FOLDER / "robust_regression.py"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", sorted(set(FOLDER.glob("*.py")) - {MAIN}), ids=lambda p: p.stem)
def test_tutorial_runs(path, capsys):
    assert path.read_text(encoding="utf-8").startswith("# %% [markdown]\n# # ")
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


def test_main_tutorial(tmp_path):
    names = runpy.run_path(str(MAIN), run_name="__main__")
    contaminated = [errors["RMSE contaminated"] for errors in names["errors"].values()]
    assert_allclose(contaminated, [1.6714, 0.2739, 0.4005, 0.2985], atol=5e-5)
    assert_allclose(names["efficiency"][2], 0.95, atol=1e-4)
    tecator = list(names["rmse"]["as measured"].values())
    assert_allclose(tecator[:3], [2.5291, 3.0596, 2.4482], atol=5e-5)
    assert tecator[-1] < 0.85
    assert len(list(tmp_path.glob("figures/*.png"))) == 3
