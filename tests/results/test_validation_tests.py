"""The tests of a validation, its replicates and levels, back-transformation and decisions."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fregre as fr
from fregre.results.validation_tests import validation_tests
from tests.samples import table

TRAIN, TEST = table(0, 80), table(1, 40)
FORMULA = "y ~ fpc(x, 3) + batch + log(weight)"


@pytest.fixture(scope="module")
def fit():
    return fr.fregre_lm(FORMULA, TRAIN)


def test_the_tests_agree_with_r():
    r = json.loads((Path(__file__).parents[1] / "reference/validation.json").read_text())
    samples = pd.DataFrame({name: r[name] for name in ("reference", "predicted")})
    samples["error"] = samples["predicted"] - samples["reference"]
    found = validation_tests(samples, np.arange(len(samples)), r["rmsecv"], r["df"])
    for name in ("bias", "slope", "sep"):
        np.testing.assert_allclose(found.loc[name].iloc[:3].astype(float), r[name], rtol=1e-9)
        assert found.loc[name, "passed"] == (r[name][2] >= 0.05)


def test_each_fault_fails_its_own_test_and_the_printout_says_so(fit):
    assert "Tests passed at the 5% level: bias, slope, SEP." in str(fit.validate(TEST))
    noise = np.random.default_rng(0).normal(0, 0.2, 40)
    faults = {"bias": 0.2, "slope": 0.06 * (TEST["y"] - TEST["y"].mean()), "sep": noise}
    for name, fault in faults.items():
        validation = fit.validate(TEST, TEST["y"] + fault)
        assert not validation.tests.loc[name, "passed"]
        assert f"failed: the {name}" in str(validation).lower()
    assert fit.validate().tests["passed"].isna().tolist() == [False, False, True]
    assert fit.validate(TEST[:1]).tests["passed"].isna().all()


def test_an_exact_fit_passes():
    exact = TRAIN.assign(y=1e6 + 3 * TRAIN["weight"])
    assert fr.fregre_lm("y ~ weight", exact[:40]).validate(exact[40:]).tests["passed"].all()


@pytest.mark.parametrize("column", ["id", "tablet", None])
def test_replicates_count_as_one_sample(column, tmp_path):
    train, test = TRAIN.assign(tablet=np.arange(80)), TEST.copy()
    fr.fregre_lm(FORMULA, train, groups="tablet").save(tmp_path / "fit", data=False)
    fit = fr.load(tmp_path / "fit")
    if column:
        test[column] = [f"s{j}" for j in range(40)]
    repeated = pd.concat([test] * 3, ignore_index=True)
    assert_frame_equal(fit.validate(repeated).tests, fit.validate(test).tests)
    assert "Independent samples: 40" in str(fit.validate(repeated))
    assert np.isnan(fit.validate(repeated).repeatability)


def test_repeatability_is_the_pooled_standard_deviation_of_replicates(fit):
    first = TEST.assign(id=[f"s{j}" for j in range(40)])
    second = first.assign(weight=first["weight"] * np.linspace(0.9, 1.1, 40))
    differences = fit.predict(first) - fit.predict(second)
    validation = fit.validate(pd.concat([first, second], ignore_index=True))
    assert validation.repeatability == pytest.approx(np.sqrt(np.mean(differences**2) / 2))
    assert_frame_equal(pickle.loads(pickle.dumps(validation)).tests, validation.tests)


def test_figures_by_level(fit):
    test = TEST.assign(
        y=TEST["y"].mask(TEST.index == 2), weight=TEST["weight"].mask(TEST.index == 4)
    )
    found = fit.validate(test, by="batch")
    assert found.figures.index.tolist() == ["all", "unflagged", "a", "b", "c"]
    for level, rows in test.groupby("batch"):
        np.testing.assert_allclose(found.figures.loc[level], fit.validate(rows).figures.loc["all"])
    assert fit.validate(by="batch").figures["n"][2:].tolist() == [27, 27, 26]
    ordered = pd.Categorical(TEST["batch"], ["c", "unused", "a", "b"])
    assert list(fit.validate(TEST, by=ordered).levels) == ["c", "a", "b"]
    assert fit.validate(TEST, by=TEST["batch"].mask(TEST.index < 4)).figures["n"].iloc[-1] == 4
    with pytest.raises(ValueError, match="by='day' is not a column"):
        fit.validate(TEST, by="day")


def test_back_transform():
    train, test = (each.assign(y=np.exp(each["y"] / 3)) for each in (TRAIN, TEST))
    fit = fr.fregre_lm(FORMULA.replace("y", "log(y)", 1), train)
    limits = fit.predict(test, interval="prediction", back_transform=True)
    assert_frame_equal(limits, np.exp(fit.predict(test, interval="prediction")))
    found = fit.validate(test, back_transform=True)
    assert found.rmse == pytest.approx(np.sqrt(np.mean((limits["fit"] - test["y"]) ** 2)))
    assert (found.response, found.coverage) == ("y", fit.validate(test).coverage)
    assert 1 < found.tests.loc["sep", "limit"] / found.sep < 1.6
    assert fit.validate(test.drop(columns="y"), test["y"], back_transform=True).rmse == found.rmse
    np.testing.assert_allclose(
        fit.validate(back_transform=True).to_frame()["reference"], train["y"]
    )
    augmented = fr.augment(fit, test, back_transform=True)
    np.testing.assert_allclose(augmented["residual"], test["y"] - limits["fit"])
    with pytest.raises(ValueError, match=r"cannot undo log\(y \+ 1\)"):
        fr.fregre_lm("log(y + 1) ~ fpc(x, 3)", train).predict(test, back_transform=True)


def test_decisions(fit):
    new = TEST.drop(columns="y")
    row = fr.augment(fit, new).query("not flagged").iloc[0]
    cases = {
        (row.lwr, row.upr): "pass",
        (None, row.upr + 1): "pass",
        (row.fit, None): "retest",
        (row.upr + 0.01, row.upr + 1): "fail",
    }
    for limits, decision in cases.items():
        assert fr.augment(fit, new, limits=limits).loc[row.name, "decision"] == decision
    unusual = new.assign(x=(fr.fdata(new["x"]) + 1).to_series().array)
    assert set(fr.augment(fit, unusual, limits=(-1e9, 1e9))["decision"]) == {"retest"}
    for wrong in (2, 1), 3, ("1", "2"), (np.nan, 1):
        with pytest.raises(ValueError, match="limits must be two numbers"):
            fr.augment(fit, new, limits=wrong)


def test_formulas_are_compared_on_the_rows_that_all_of_them_have():
    gaps = TRAIN.assign(weight=TRAIN["weight"].mask(TRAIN.index < 5))
    formulas = ["y ~ fpc(x, 3)", FORMULA]
    found = fr.fregre_compare(formulas, gaps, methods="lm").table
    for formula in formulas:
        alone = fr.fregre_compare(formula, TRAIN[5:], methods="lm").table
        assert found.loc[formula, "rmse"] == pytest.approx(alone.loc["lm", "rmse"])
    both = fr.fregre_compare(formulas, gaps, methods=["lm", "huber"]).table
    assert both.index[1] == "y ~ fpc(x, 3) (huber)"
    with pytest.raises(ValueError, match="same response"):
        fr.fregre_compare(["y ~ x", "weight ~ x"], TRAIN)


def test_the_tests_keep_their_level_when_the_model_has_unequal_variances():
    rng, failed = np.random.default_rng(0), []
    for _ in range(100):
        means = np.exp(0.7 * rng.normal(size=80))
        errors = 0.1 * means * rng.normal(size=80)
        samples = pd.DataFrame({"reference": means - errors, "predicted": means, "error": errors})
        claimed = 0.1 * np.sqrt(np.mean(means**2))
        failed.append(~validation_tests(samples, np.arange(80), claimed, 1e3, True)["passed"])
    assert np.mean(failed, axis=0).max() < 0.15


def test_unequal_weights_give_the_slope_its_sandwich_and_equal_ones_do_not(fit):
    def limit(weights):
        weighted = fr.fregre_lm(FORMULA, TRAIN.assign(w=1.0), weights="w")
        return weighted.validate(TEST.assign(w=weights)).tests.loc["slope", "limit"]

    samples = fit.validate(TEST).to_frame()
    sandwich = fr.fregre_lm("reference ~ predicted", samples, vcov="HC3").conf_int()
    assert limit(np.arange(1.0, 41)) == pytest.approx(np.ptp(np.asarray(sandwich)[1]) / 2)
    assert limit(2.0) == pytest.approx(fit.validate(TEST).tests.loc["slope", "limit"])


def test_replicates_within_batches_give_the_repeatability():
    nir, rows = fr.datasets.load_nir(), np.repeat(np.arange(30), 2)
    curves = nir.data[rows] + 0.01 * np.random.default_rng(0).normal(size=nir.data[rows].shape)
    lab = pd.DataFrame({"y": nir.metadata["y_clean"].to_numpy()[rows], "batch": rows % 6})
    scans = fr.fdata(curves, id=[f"s{row}" for row in rows], metadata=lab)
    by_id, by_batch = (fr.fregre_lm("y ~ fpc(x, 3)", scans, groups=g) for g in (None, "batch"))
    expected = by_id.validate(scans).repeatability
    assert by_batch.validate(scans).repeatability == pytest.approx(expected)
