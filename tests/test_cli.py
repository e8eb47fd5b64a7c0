"""The fregre command gives what the Python calls give, and loses or misreads nothing."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.cli import main

MEAT = fregre.datasets.load_tecator()[:40, ::10]
IDS = [f"{k:03}" for k in range(40)]
CURVES = pd.DataFrame(MEAT.data, columns=MEAT.argvals.round(1))
LAB = MEAT.metadata[["fat", "protein"]].assign(id=IDS, batch=["a", "b"] * 20)
TABLE = pd.concat([LAB, CURVES], axis=1)
QUICK = ["--method", "pls", "--set", "ncomp=4"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("meat.csv", index=False)
    LAB[::-1].to_csv("lab.csv", index=False, sep=";", decimal=",")
    fregre.fregre_pls("fat ~ spectra", TABLE, ncomp=4).save("fat.fregre")


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status, printed = main(arguments), capsys.readouterr()
        return status, printed.out, printed.err

    return run


def write_scans(count, ending=""):
    Path("scans").mkdir()
    for id, (_, curve) in zip(IDS[:count], CURVES.iterrows(), strict=False):
        curve.to_csv(f"scans/{id}{ending}.csv", header=False)


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def test_several_responses_are_predicted_in_the_units_of_y(run):
    formula = "cbind(log(fat), protein) ~ spectra"
    assert run("fit", formula, "meat.csv", "--output", "m", *QUICK)[::2] == (0, "")
    assert run("predict", "m", "meat.csv", "--level", "0.8", "--output", "p.csv") == (0, "", "")
    table = read(Path("p.csv").read_text())
    fits = fregre.fregre_pls(formula, TABLE, ncomp=4)
    expected = fits.predict(TABLE, interval="prediction", level=0.8)
    assert table["id"].tolist() == IDS
    assert_allclose(table[["fat_prediction", "fat_lwr", "fat_upr"]], np.exp(expected["log(fat)"]))
    assert_allclose(table["protein_prediction"], expected["protein", "fit"])


def test_the_default_method_is_auto_and_the_module_runs_as_a_program():
    command = [
        sys.executable,
        "-m",
        "fregre",
        "fit",
        "fat ~ spectra",
        str(Path("meat.csv").resolve()),
    ]
    root = Path(fregre.__file__).parent.parent
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert result.stdout.startswith("Automatic Calibration")


@pytest.mark.filterwarnings("default")
def test_references_are_joined_by_id_and_never_by_position(run):
    write_scans(40, "_a")
    arguments = ["fit", "fat ~ scans + batch", "scans", "--references", "lab.csv", *QUICK]
    status, _, message = run(*arguments)
    assert "--references" in run(*arguments[:3])[2]
    assert "regular expression" in run(*arguments, "--id", "(")[2]
    assert status == 2 and "holds the ids of the scans" in message
    assert run(*arguments, "--id", "(.+)_", "-o", "m")[::2] == (0, "")
    expected = fregre.fregre_pls("fat ~ spectra + batch", TABLE, ncomp=4).predict()
    printed = run("predict", "m", "scans", "--references", "lab.csv", "--id", "(.+)_")[1]
    assert_allclose(read(printed)["prediction"], expected)
    assert read(printed)["id"].tolist() == IDS
    LAB[2:].to_csv("lab.csv", index=False)
    status, printed, message = run(*arguments, "--id", "(.+)_")
    assert status == 0 and "38 (2 dropped" in printed
    assert message.startswith("fregre: warning: lab.csv has no row for") and "001" in message
    pd.concat([LAB, LAB[:1]]).to_csv("lab.csv", index=False)
    assert "several rows for the id '000'" in run(*arguments, "--id", "(.+)_")[2]


def test_an_unreadable_scan_has_its_own_row_and_the_others_are_predicted(run):
    write_scans(5)
    Path("scans/001.csv").write_bytes(b"\0\1\2")
    CURVES.iloc[3, :-1].to_csv("scans/003.csv", header=False)
    status, printed, message = run("predict", "fat.fregre", "scans")
    table, failed = read(printed), np.isin(range(5), [1, 3])
    assert status == 1 and message.count("\n") == 1 and "2 of 5 scans" in message
    assert table["id"].tolist() == IDS[:5] and table["flagged"][failed].all()
    assert (table["error"].notna() == failed).all() and "grid" in table["error"][3]
    expected = fregre.load("fat.fregre").predict(CURVES[:5])
    assert_allclose(table["prediction"], np.where(failed, np.nan, expected))


@pytest.mark.filterwarnings("default")
def test_a_skipped_file_is_named_and_earlier_results_are_no_input(run):
    write_scans(3)
    for _ in range(2):
        assert run("predict", "fat.fregre", "scans", "-o", "scans/results.csv") == (0, "", "")
    Path("scans/001.csv").write_text("Instrument,error\nlamp,failure\n")
    message = run("predict", "fat.fregre", "scans", "-o", "scans/results.csv")[2]
    assert message.startswith("fregre: warning: ") and "001.csv" in message


def test_a_skipped_table_among_the_scans_is_not_replaced(run):
    write_scans(3)
    LAB.to_csv("scans/lab.csv", index=False)
    status, _, message = run("predict", "fat.fregre", "scans", "-o", "scans/lab.csv")
    assert status == 2 and "also an input" in message
    assert Path("scans/lab.csv").read_text().startswith("fat,")


def test_a_missing_covariate_is_named_with_the_option_that_supplies_it(run):
    fregre.fregre_pls("fat ~ spectra + batch", TABLE, ncomp=4).save("m")
    write_scans(3)
    status, _, message = run("predict", "m", "scans")
    assert status == 2 and "'batch'" in message and "--references" in message
    assert run("predict", "m", "scans", "--references", "lab.csv")[0] == 0


def test_a_bad_row_of_a_table_does_not_stop_the_others(run):
    fit = fregre.fregre_pls("fat ~ spectra + batch", TABLE, ncomp=4)
    fit.save("m")
    new = TABLE[:6].astype(object).assign(fat="pending")
    new.iloc[1, -2], new.loc[4, "batch"] = "OVER", "c"
    new.to_csv("new.csv", index=False)
    status, printed, _ = run("predict", "m", "new.csv")
    table, good = read(printed), [0, 2, 3, 5]
    assert status == 1 and "missing" in table["error"][1] and "level 'c'" in table["error"][4]
    assert_allclose(table["prediction"][good], fit.predict()[good])


def test_a_fit_without_a_formula_finds_its_covariates(run):
    curves = fregre.fdata(CURVES)
    fit = fregre.fregre_lm(curves, LAB["fat"], LAB[["protein"]], ncomp=3)
    fit.save("m", data=False)
    assert_allclose(read(run("predict", "m", "meat.csv")[1])["prediction"], fit.predict())
    assert run("report", "m", "-o", "r.html", "meat.csv") == (0, "", "")
    assert "Validation of fat" in Path("r.html").read_text(encoding="utf-8")


def test_classes_get_a_label_and_its_probability(run):
    table = TABLE.assign(kind=np.where(LAB["fat"] > 10, "=fat", "lean"))
    table.to_csv("kinds.csv", index=False)
    arguments = ["--method", "glm", "--set", "ncomp=2", "-o", "m", "--report", "r.html"]
    assert run("fit", "kind ~ spectra", "kinds.csv", *arguments)[0] == 0
    found = read(run("predict", "m", "meat.csv")[1])
    expected = fregre.load("m").predict(TABLE, type="prob")
    assert (found["prediction"].str.lstrip("'") == expected.idxmax(axis=1)).all()
    assert set(found["prediction"]) == {"'=fat", "lean"}
    assert_allclose(found["probability"], expected.max(axis=1))
    assert "Balanced accuracy" in Path("r.html").read_text(encoding="utf-8")


def test_text_that_a_spreadsheet_would_run_stays_text(run):
    ids = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-5", "a=b"]
    TABLE[:6].assign(id=ids).to_csv("=new.csv", index=False)
    table = read(run("predict", "fat.fregre", "=new.csv")[1])
    assert table["id"].tolist() == [*(f"'{id}" for id in ids[:4]), *ids[4:]]
    assert table["file"][0] == "'=new.csv"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "fat ~ spectra", "meat.csv", "-o", "./meat.csv"], "also an input"),
        (["fit", "fat ~ spectra", "meat.csv", "-o", "m", "--report", "m"], "both name"),
        (["fit", "fat ~ spectra", "meat.csv", "-o", "m", "--report", "no/r.html"], "no folder"),
        (["fit", "fat ~ spectra + (", "meat.csv", "-o", "fat.fregre"], "formula"),
        (["fit", "fat ~ spectra + I(protein * weight)", "meat.csv"], "'weight', which is neither"),
        (["fit", "fat ~ spectra", "meat.csv", "--set", "ncomp"], "NAME=VALUE"),
        (["predict", "fat.fregre", "meat.csv", "-o", "fat.fregre"], "also an input"),
        (
            ["predict", "fat.fregre", "meat.csv", "--references", "lab.csv", "-o", "lab.csv"],
            "input",
        ),
        (["predict", "fat.fregre", "absent.0", "-o", "lab.csv"], "absent.0"),
        (["predict", "fat.fregre", "meat.csv", "--level", "95"], "--level"),
        (["predict", "meat.csv", "fat.fregre"], "not an intact file"),
        (["report", "fat.fregre", "-o", "fat.fregre"], "also an input"),
        (["report", "fat.fregre"], "--output"),
        (["report", "fat.fregre", "-o", "r.html", "--scans"], "no option --scans"),
        ([], "--help"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(arguments, cause, capsys):
    before, weight = {path: path.read_bytes() for path in Path().iterdir()}, 2.0  # noqa: F841
    assert main(arguments) == 2
    message = capsys.readouterr().err
    assert message.startswith("fregre: error: ") and message.count("\n") == 1 and cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
