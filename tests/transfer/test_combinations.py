"""`Fit.transfer` together with formulas, covariates, reference values and saved files."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from tests.samples import bands

DERIVED = "y ~ fpc(x, 3) + int_simpson(select_range(x, 1000, 1100))"
FORMULAS = [
    DERIVED,
    "y ~ fpc(snv(x), 3) + z",
    "y ~ fpc(msc(x), 3, degree=2)",
    "y ~ fpc(np.log(x), 2) + fpc(deriv(x), 2)",
    "y ~ int_simpson(x) + z",
]


def table(seed, n, change=lambda curves: curves):
    data = bands(seed, n)
    z = np.random.default_rng(seed).normal(size=n)
    frame = pd.DataFrame({"y": data.y + z, "z": z}, index=[f"s{seed}-{j}" for j in range(n)])
    return frame.assign(x=change(data.fd + 20).to_series(index=frame.index))


def baseline(curves):
    return curves + 3 + np.sin(curves.argvals / 90)


def assert_same_results(moved, new, fit, old):
    assert_allclose(
        moved.predict(new, interval="prediction"), fit.predict(old, interval="prediction"), 1e-6
    )
    found, expected = moved.outliers(new), fit.outliers(old)
    assert found["kind"].equals(expected["kind"])
    assert found.attrs["cutoffs"] == pytest.approx(expected.attrs["cutoffs"], rel=1e-5)


@pytest.mark.parametrize("method", ["auto", "offset", "pds", "slope_bias"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_an_offset_is_undone_before_a_formula_computes_anything(formula, method):
    fit = fregre.fregre_lm(formula, table(0, 60))
    new, old = table(1, 5, baseline).drop(columns="y"), table(1, 5)[["x"]].iloc[::-1]
    moved = fit.transfer(new, old, method=method)
    assert_same_results(moved, table(2, 20, baseline), fit, table(2, 20))


def test_a_gain_that_a_step_removes_is_left_to_that_step():
    fit, gain = fregre.fregre_lm(FORMULAS[1], table(0, 60)), lambda curves: 1.3 * curves
    moved = fit.transfer(table(1, 5, gain), table(1, 5), method="offset")
    assert_same_results(moved, table(2, 20, gain), fit, table(2, 20))


@pytest.mark.parametrize(
    "formula", ["y ~ fpc(x, 3) + poly(int_simpson(x), 2)", "y ~ fpc(deriv(x), 3) + int_simpson(x)"]
)
def test_references_alone_also_correct_a_derived_covariate(formula):
    fit = fregre.fregre_lm(formula + " + z", table(0, 60))
    moved, unmoved = fit.transfer(table(1, 10, baseline)), fit.transfer(table(1, 10))
    assert_same_results(moved, table(2, 50, baseline), unmoved, table(2, 50))


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_transfer_can_be_transferred_again(data, tmp_path):
    def third(curves):
        return (baseline(curves) - curves.argvals / 500)[:, ::-1]

    fit = fregre.fregre_lm(DERIVED, table(0, 60))
    fit.transfer(table(1, 5, baseline), table(1, 5)).save(tmp_path / "fit", data=data)
    again = fregre.load(tmp_path / "fit").transfer(table(3, 5, third), table(3, 5, baseline))
    again.save(tmp_path / "fit", data=data)
    assert_same_results(fregre.load(tmp_path / "fit"), table(2, 20, third), fit, table(2, 20))


@pytest.mark.parametrize("as_formula", [False, True])
def test_covariates_follow_the_standards_when_old_has_another_order(as_formula):
    train, old, new = table(0, 60), table(1, 6), table(1, 6, baseline)
    z = {"z": np.append(old["z"].iloc[:-1], np.nan)}
    if as_formula:
        fit = fregre.fregre_lm("y ~ fpc(x, 3) + z", train)
    else:
        fit = fregre.fregre_lm(train["x"], train["y"], train[["z"]], 3)
    moved = fit.transfer(new["x"], old["x"].iloc[::-1], scalar_covariates=z, method="slope_bias")
    assert moved.n_dropped == 1
    assert_allclose(moved.predict(new["x"], z), fit.predict(old["x"], z))


def test_bare_arrays_are_read_in_the_order_of_the_new_instrument():
    data = bands(0)
    fit, reverse = fregre.fregre_lm(data.fd, data.y, ncomp=3), baseline(data.fd)[:, ::-1]
    moved = fit.transfer(reverse[:5], data.fd[:5])
    for new in (reverse, reverse.data, baseline(data.fd)):
        assert_allclose(moved.predict(new), fit.predict(data.fd))


@pytest.mark.parametrize("method", ["auto", "offset", "pds", "refit"])
def test_references_remove_a_laboratory_bias_beside_old(method):
    data, standards, test = bands(0), bands(1, 10), bands(2, 200)
    fit = fregre.fregre_lm(data.fd, data.y, ncomp=3)
    error = (first := fit.validate(test.fd, test.y)).rmse
    y = np.append(standards.y[:-1] + 5 * error, np.nan)
    moved = fit.transfer(baseline(standards.fd), standards.fd, y=y, method=method)
    found = moved.validate(baseline(test.fd), test.y + 5 * error)
    assert abs(found.bias) < 0.7 * error and found.coverage >= first.coverage - 0.01


def test_standards_of_one_grade_do_not_flatten_the_slope():
    data, pool = bands(0), bands(1, 600)
    fit = fregre.fregre_lm(data.fd, data.y, ncomp=3)
    grade = np.argsort(pool.y)[295:305]
    moved = fit.transfer(pool.fd[grade], y=pool.y[grade], method="slope_bias")
    assert moved.glance()["slope"][0] == 1 and moved.validate(pool.fd, pool.y).coverage > 0.9


def test_a_transferred_file_holds_no_training_rows_of_a_linear_fit(tmp_path):
    data, standards = bands(0, 57), bands(1, 10)
    fit = fregre.fregre_lm(data.fd, data.y, ncomp=3)
    fit.transfer(baseline(standards.fd), standards.fd).save(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit") as file:
        shapes = [np.load(file.open(name)).shape for name in file.namelist()[1:]]
    assert standards.curves.shape in shapes and not any(57 in shape for shape in shapes)


@pytest.mark.parametrize("standards_are_cut", [False, True])
def test_scans_may_lack_the_points_that_the_formula_ignores(standards_are_cut):
    def tilted(curves):
        return curves * np.linspace(1, 1.2, curves.shape[1])

    def cut(curves):
        return fregre.select_range(tilted(curves), 1000, 1500)

    used = "select_range(x, 1000, 1500)"
    fit = fregre.fregre_lm(f"y ~ fpc(snv({used}), 3) + int_simpson({used})", table(0, 60))
    moved = fit.transfer(
        table(1, 10, cut if standards_are_cut else tilted), table(1, 10), method="pds"
    )
    assert moved.validate(table(2, 50, cut)).rmse < 1.1 * fit.validate(table(2, 50)).rmse
