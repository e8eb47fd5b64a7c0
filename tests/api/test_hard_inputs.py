"""Inputs at the edge: each gets the right numbers or an error that names the cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import ConvergenceWarning, RareLevelWarning, fdata, fregre_huber, fregre_lm
from fregre.numerics.losses import irls
from tests.samples import FITS, bands

DATA = bands()
every_fit = pytest.mark.parametrize("fit_function", FITS.values(), ids=FITS)


@every_fit
@pytest.mark.parametrize("case", ["noise-free", "noise-free with errors", "constant", "zero"])
def test_exact_fits_are_finite_and_show_no_p_values(fit_function, case):
    truth = {"constant": np.full(60, 0.1), "zero": np.zeros(60)}.get(case, DATA.truth)
    y = truth + DATA.errors * (case == "noise-free with errors")
    fit = fit_function(fdata(DATA.pure, DATA.grid), y, ncomp=3)
    for field in ("coefficients", "std_errors", "beta_se", "weights", "r_squared_robust", "scale"):
        assert np.isfinite(getattr(fit, field)).all(), field
    assert np.isfinite(fit.predict(interval="prediction")).all(axis=None)
    assert np.isfinite(fit.outliers().iloc[:, :4]).all(axis=None)
    if fit.method != "lm" or case != "noise-free with errors":
        assert fit.converged
        assert_allclose(fit.fitted_values, truth, atol=1e-8)
        assert "exact" in str(fit.summary())
        assert "Pr(" not in str(fit.summary())
        assert fit.tidy()["p_value"].isna().all()


@pytest.mark.parametrize("method", ["l1", "huber", "mm", "robust"])
def test_the_size_of_a_gross_error_does_not_matter(method):
    moderate = FITS[method](DATA.fd, DATA.y + 1e3 * DATA.errors, ncomp=3)
    sentinel = FITS[method](DATA.fd, DATA.y + 1e29 * DATA.errors, ncomp=3)
    assert_allclose(sentinel.coefficients, moderate.coefficients, rtol=1e-6)
    assert_allclose(sentinel.residual_se, moderate.residual_se, rtol=1e-6)


def test_the_pass_limit_is_reported_at_the_callers_line(monkeypatch):
    monkeypatch.setattr(irls, "MAX_PASSES", 2)
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        fit = fregre_huber(DATA.fd, DATA.bad)
    assert not fit.converged
    assert caught[0].filename == __file__


@every_fit
@pytest.mark.parametrize("ncomp", [4, 70, 10**9, 0, -1, 2.5, True, "three"])
def test_unusable_ncomp_names_the_largest_usable(fit_function, ncomp):
    with pytest.raises(ValueError, match=r"largest usable ncomp is 3\b"):
        fit_function(DATA.pure, DATA.y, ncomp=ncomp)


@every_fit
def test_no_more_rows_than_coefficients(fit_function):
    with pytest.raises(ValueError, match=r"largest usable ncomp is 4\b"):
        fit_function(DATA.curves[:8], DATA.y[:8], DATA.z[:8], ncomp=5)
    with pytest.raises(ValueError, match="2 rows are too few"):
        fit_function(DATA.curves[:2], DATA.y[:2])
    with pytest.raises(ValueError, match="all the same"):
        fit_function(np.tile(DATA.curves[0], (20, 1)), DATA.y[:20])


def test_defaults_are_rs_and_are_cut_to_fit():
    assert fregre_lm(DATA.fd, DATA.y).ncomp == 15
    assert fregre_huber(DATA.fd, DATA.y).ncomp == fregre.fregre_l1(DATA.fd, DATA.y).ncomp == 3
    assert fregre_lm(DATA.pure, DATA.y).ncomp == 3
    assert fregre_lm(DATA.curves[:10], DATA.y[:10], DATA.z[:10]).ncomp == 6
    assert fregre_huber(DATA.curves[:, :2], DATA.y).ncomp == 2
    assert fregre.fregre_cv(DATA.pure, DATA.y, method="mm").k_values.tolist() == [1, 2, 3]


def test_huber_constant():
    infinite, plain = (
        fregre_huber(DATA.fd, DATA.bad, k=np.inf),
        fregre_lm(DATA.fd, DATA.bad, ncomp=3),
    )
    assert_allclose(infinite.coefficients, plain.coefficients)
    assert_allclose(infinite.std_errors, plain.std_errors)
    assert (infinite.k, infinite.method) == (np.inf, "huber")
    for options in ({"k": 0}, {"k": -1}, {"k": np.nan}, {"scale": 0}, {"scale": "sd"}):
        with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
            fregre_huber(DATA.fd, DATA.bad, **options)


@every_fit
@pytest.mark.parametrize("ncomp", [3, "cv"])
def test_a_duplicated_covariate_is_named(fit_function, ncomp):
    table = pd.DataFrame({"a": DATA.z[:, 0], "b": DATA.z[:, 1], "total": DATA.z.sum(axis=1)})
    with pytest.raises(ValueError, match=r"'total' duplicates .* 'a', 'b'"):
        fit_function(DATA.fd[:, ::8], DATA.y, table, ncomp)


def test_a_constant_covariate_is_named():
    with pytest.raises(ValueError, match=r"'z1' duplicates .*Intercept"):
        fregre_huber(DATA.fd, DATA.y, np.full(60, 0.1))


def test_a_split_level_is_named_and_repeatable():
    rare = pd.DataFrame({"rare": np.isin(np.arange(60), [0, 30]).astype(float)})
    with pytest.warns(RareLevelWarning, match="Level '1' of rare has 2 rows"):
        fits = [fregre.fregre_mm(DATA.fd, DATA.bad, rare, 3) for _ in range(2)]
    assert_array_equal(fits[0].coefficients, fits[1].coefficients)


@every_fit
@pytest.mark.parametrize("ncomp", [3, "cv"])
@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (np.inf, "inf")])
def test_values_that_are_not_finite_are_located(fit_function, ncomp, value, shown):
    curves, y = DATA.curves.copy(), DATA.y.copy()
    curves[[7, 20], 5] = y[11] = value
    with pytest.raises(ValueError, match=f"{shown} in row 7 at grid value 1000 .*fill_missing"):
        fit_function(fdata(curves, DATA.grid), DATA.y, ncomp=ncomp)
    with pytest.raises(ValueError, match=f"y holds {shown} in row 11"):
        fit_function(DATA.fd, y, ncomp=ncomp)


def test_a_new_curve_that_is_not_finite_affects_only_its_own_row():
    curves, fit = DATA.curves.copy(), fregre_huber(DATA.fd, DATA.y)
    curves[7, 5], curves[9, 3] = np.nan, np.inf
    for options in ({}, {"interval": "prediction"}):
        expected = np.array(fit.predict(DATA.curves, **options))
        expected[[7, 9]] = np.nan
        assert_allclose(fit.predict(curves, **options), expected)


def test_array_likes_give_the_float64_result():
    whole = np.round(1000 * DATA.curves)
    expected = fregre_huber(whole, DATA.bad)
    read_only = whole.copy()
    read_only.flags.writeable = False
    forms = [
        whole.tolist(),
        whole.astype(int),
        whole.astype("f4"),
        np.asfortranarray(whole),
        read_only,
    ]
    for curves in forms:
        fit = fregre_huber(curves, DATA.bad[:, None])
        assert_allclose(fit.coefficients, expected.coefficients, rtol=1e-10)
        assert_allclose(fit.predict(curves[3]), expected.fitted_values[3:4], rtol=1e-10)


def test_new_curves_on_another_grid_are_refused():
    fit = fregre_huber(DATA.fd, DATA.y)
    for curves in (DATA.curves[:, :30], DATA.fd[:, :30], fdata(DATA.curves, DATA.grid + 10)):
        with pytest.raises(ValueError, match=r"41 points .*resample"):
            fit.predict(curves)


def test_covariates_at_predict():
    table = pd.DataFrame(DATA.z, columns=["age", "mass"])
    fit = fregre_huber(DATA.fd, DATA.y, table)
    assert_allclose(fit.predict(DATA.fd, table[["mass", "age"]]), fit.fitted_values)
    assert_allclose(fit.predict(DATA.curves[4], DATA.z[4]), fit.fitted_values[4])
    assert_allclose(fit.predict(DATA.curves[4], table.iloc[4, ::-1]), fit.fitted_values[4])
    with pytest.raises(ValueError, match="scalar_covariates is missing"):
        fit.predict(DATA.fd)
    with pytest.raises(ValueError, match="lacks the column 'mass'"):
        fit.predict(DATA.fd, table[["age"]])
    with pytest.raises(ValueError, match="fitted with 0"):
        fregre_huber(DATA.fd, DATA.y).predict(DATA.fd, DATA.z)


def test_common_slips_get_their_remedy():
    with pytest.raises(TypeError, match="write ncomp=5"):
        fregre_lm(DATA.fd, DATA.y, 5)
    with pytest.raises(TypeError, match=r"text such as '1,5'.*decimal="):
        fregre_lm(DATA.fd, pd.Series(["2"] + ["1,5"] * 59))
    with pytest.raises(ValueError, match="y has 59 values, but there are 60 curves"):
        fregre_lm(DATA.fd, DATA.y[1:])


def test_pandas_rows_are_paired_by_label():
    index = pd.Index([f"s{i}" for i in range(60)])
    curves, y = pd.DataFrame(DATA.curves, index, DATA.grid), pd.Series(DATA.bad, index)
    fit = fregre_huber(curves, y[::-1])
    assert fit.fitted_values.index.equals(index)
    assert_allclose(fit.fitted_values, fregre_huber(DATA.fd, DATA.bad).fitted_values)
    assert list(fit.predict(curves.iloc[[5, 2]]).index) == ["s5", "s2"]
    with pytest.raises(ValueError, match="index of y"):
        fregre_huber(curves, y.reset_index(drop=True))


def test_editing_small_inputs_does_not_change_the_fit():
    data = bands()
    expected = fregre_huber(bands().fd, data.bad, data.z)
    fit = fregre_huber(data.fd, data.bad, data.z)
    for array in (data.fd.data, data.bad, data.z):
        array[:] = 1
    assert str(fit.summary()) == str(expected.summary())
    pd.testing.assert_frame_equal(fit.outliers(), expected.outliers())


def test_editing_large_curves_is_noticed_by_what_needs_them():
    data = bands(n=15_000)
    fit = fregre_lm(data.curves, data.y, ncomp=3)
    before = str(fit.summary())
    data.curves[9, 20] += 0.01
    assert str(fit.summary()) == before
    with pytest.raises(RuntimeError, match="edited after the fit"):
        fit.outliers()


@every_fit
def test_a_fit_can_be_pickled(fit_function):
    fit = fit_function(DATA.fd, DATA.bad, DATA.z, 3)
    assert_array_equal(
        pickle.loads(pickle.dumps(fit)).predict(DATA.fd, DATA.z), fit.predict(DATA.fd, DATA.z)
    )


def test_sizes_past_the_limit_are_refused_with_the_memory_needed():
    curves = np.broadcast_to(np.float32(1), (30_000, 30_000))
    with pytest.raises(ValueError, match=r"21\.6 GB of memory.*limit is 20,000"):
        fregre_lm(curves, np.zeros(30_000))
