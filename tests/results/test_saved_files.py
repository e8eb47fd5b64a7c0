"""Files of format version 1, written once and never again, still give what they gave then."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.core.curve_limits import Limits
from fregre.core.learner import Model
from fregre.core.saved import KINDS
from fregre.core.uncertainty import Uncertainty

FILES = sorted((Path(__file__).parent / "saved").glob("*.fregre"))


def argument(spelled):
    if "table" in spelled:
        columns = {name: argument(column) for name, column in spelled["table"].items()}
        return pd.DataFrame(
            {k: v if isinstance(v, list) else v.to_series() for k, v in columns.items()}
        )
    if "curves" in spelled:
        return fregre.fdata(spelled["curves"], spelled["grid"])
    return np.array(spelled["matrix"]) if "matrix" in spelled else spelled["cells"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_fit_predicts_bounds_and_screens_as_it_did(path):
    expected, fit = json.loads(path.with_suffix(".json").read_text()), fregre.load(path)
    new, close = list(map(argument, expected["new"])), {"rtol": 1e-7, "atol": 1e-9}
    for interval, limits in expected["intervals"].items():
        assert_allclose(fit.predict(*new, interval=interval, level=0.9), limits, **close)
        assert_allclose(fit.predict(*new), np.array(limits)[:, 0], **close)
    if "probabilities" in expected:
        assert_allclose(fit.predict(*new, type="prob"), expected["probabilities"], **close)
    table = fit.outliers(*new)
    assert_allclose(
        table[["score_distance", "orthogonal_distance"]], expected["distances"], **close
    )
    assert table.attrs["cutoffs"] == expected["cutoffs"]
    complete = ~np.isnan(expected["distances"]).any(axis=1)
    assert (table["flagged"] == expected["flagged"])[complete].all()
    if "printed" in expected:
        assert str(fit) == expected["printed"]
    else:
        assert_allclose(fit.residuals, expected["residuals"], **close)
        assert fit.set_aside.tolist() == expected["set_aside"]
        assert fit._training.ids.tolist() == expected["ids"]
        assert str(fit)


@pytest.mark.filterwarnings("ignore:This release smooths")
@pytest.mark.parametrize("name", ["mm", "hampel", "formula", "robust_pls", "smooth"])
def test_its_data_still_give_the_rest(name):
    fit = fregre.load(FILES[0].with_name(f"{name}.fregre"))
    assert "Coefficients" in str(fit.summary())
    assert np.isfinite(fit.beta_table()["upper"]).all() and fit.outliers()["flagged"].any()


def test_every_kind_has_a_file():
    stored = []
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            stored.append(json.loads(archive.read("fit.json"))["fit"]["calibration"])
    own = {cls: kind for cls, kind in KINDS.items() if cls.__module__.startswith("fregre.")}
    for part, base in {"model": Model, "intervals": Uncertainty, "limits": Limits}.items():
        declared = {kind for cls, kind in own.items() if issubclass(cls, base)}
        assert {each[part]["kind"] for each in stored} == declared
