"""Inputs on which a default fit could mislead without a word."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.robust.norms import HuberT, MQuantileNorm

import fregre
from fregre import fregre_lm, fregre_robust, pred_rmse
from tests.samples import FITS, bands, table

REJECTING = ["m", "mm", "robust"]


@pytest.mark.parametrize("ncomp", [3, "cv"])
@pytest.mark.parametrize("blanks", [45, 70])
@pytest.mark.parametrize("method", REJECTING)
def test_blanks_are_no_evidence_for_a_flat_line(method, blanks, ncomp):
    data, spiked = bands(n=100), np.arange(100) >= blanks
    curves, y = data.curves - data.pure * ~spiked[:, None], data.truth * spiked
    fit = FITS[method](curves, y, ncomp=ncomp)
    assert pred_rmse(y, fit.fitted_values) < 1.2 * pred_rmse(
        y, fregre_lm(curves, y, ncomp=3).fitted_values
    )
    assert fit.residual_se > 0


@pytest.mark.parametrize("method", REJECTING)
def test_values_under_a_limit_of_detection_do_not_flatten_the_fit(method):
    meat = fregre.datasets.load_tecator()[:215]
    y = meat.metadata["fat"].where(meat.metadata["fat"] >= 16, 0)
    assert FITS[method](meat, y, ncomp=10).r_squared > 0.8


@pytest.mark.parametrize("code", [-999, 9])
@pytest.mark.parametrize("method", REJECTING)
def test_a_code_for_missing_responses_is_rejected(method, code):
    data, coded = bands(n=100), np.arange(100) < 35
    fit = FITS[method](data.fd, np.where(coded, code, data.y), ncomp=3)
    assert pred_rmse(data.truth, fit.fitted_values) < 0.06


@pytest.mark.parametrize("method", REJECTING)
def test_fits_that_reject_rows_refuse_two_classes(method):
    with pytest.raises(ValueError, match="only the values 0 and 1"):
        FITS[method](bands().fd, 1.0 * (bands().y > 2))


def test_the_smaller_of_two_classes_is_no_bad_response():
    flags = fregre_lm(bands().fd, np.arange(60) < 6, ncomp=3).outliers()
    assert not flags["kind"].str.contains("bad|not fit").any()


def test_a_constant_fit_says_so():
    assert "The fit is constant: it predicts 0" in str(
        fregre.fregre_l1(bands().fd, np.arange(60) < 3)
    )
    assert "constant" not in str(fregre.fregre_l1(bands().fd, bands().y))


def test_a_missing_value_code_in_a_covariate_is_flagged_old_or_new():
    data, coded = bands(n=100), np.arange(100) < 20
    z = data.z[:, 0]
    fit = fregre_robust(data.fd, data.y + z, np.where(coded, -999, z), 3)
    assert fit.gamma[0] == pytest.approx(1, abs=0.05)
    assert (fit.outliers()["kind"][coded] == "unusual covariate").all()
    assert fit.outliers(data.fd[20:22], [-999, 0.5])["kind"].tolist() == [
        "unusual covariate",
        "regular",
    ]


def test_leverage_does_not_excuse_an_error_outside_the_prediction_interval():
    old, new = bands(), bands(1, 200)
    fit = fregre_lm("y ~ fpc(x, 8)", {"y": old.y, "x": old.fd})
    far = 30 * fit.scores[:, -1].std() * fit.fpca_rotation[:, -1]
    shifted = {"y": fit.predict(new.fd + far) + np.linspace(0, 1.5, 200), "x": new.fd + far}
    result = fregre.augment(fit, shifted)
    outside = (result["observed"] < result["lwr"]) | (result["observed"] > result["upr"])
    assert (outside & (result["std_residual"].abs() < 3)).any()
    assert (result["kind"][outside] == "unusual curve that does not fit").all()


@pytest.mark.parametrize("method", ["lm", "huber", "robust"])
def test_rmsecv_counts_every_row(method):
    data = bands()
    result = fregre.fregre_cv(data.fd, data.bad, method=method)
    figures = result.model.glance().iloc[0]
    assert figures["rmsecv"] == pytest.approx(result.rmsecv)
    assert f"RMSECV: {figures['rmsecv']:.4g}" in repr(result.model.summary())
    if method != "lm":
        assert figures["rmsecv"] == pytest.approx(np.sqrt(np.mean(data.errors**2)), rel=0.03)
        assert figures["n_gross"] == 9
        assert figures["rmsecv_without_gross"] == pytest.approx(0.1, rel=0.3)


def test_conformal_calls_take_the_methods_own_default():
    data, new = bands(), bands(1, 3).fd
    assert fregre.cv_conformal_regression(data.fd, data.y, new, "huber").ncomp == 3
    default, searched = (
        fregre.cv_conformal_regression(data.fd, data.y, new, "robust", ncomp=k)
        for k in (None, "cv")
    )
    assert_allclose(default.upper, searched.upper)


def test_an_m_quantile_solves_its_equations():
    data, norm = bands(), MQuantileNorm(0.7, HuberT())
    fit = fregre.fregre_m(data.fd, data.y, norm=norm)
    assert_allclose(norm.psi(fit.residuals / fit.scale) @ fit.scores, 0, atol=1e-7)
    assert 0.55 < np.mean(fit.residuals < 0) < 0.8


def test_a_product_of_two_curves_says_why_it_has_no_beta():
    data = table().assign(w=bands(1).fd.to_series())
    fit = fregre_lm("y ~ fpc(x, 2):fpc(w, 2)", data)
    for use in (fit.beta_table, lambda: fregre.fregre_bootstrap_ci(fit)):
        with pytest.raises(ValueError, match="products of two"):
            use()


FLEXIBLE = {"auto": fregre.fregre_auto, "smooth": partial(fregre_robust, basis="smooth")}


@pytest.mark.parametrize("method", FLEXIBLE)
def test_a_few_values_above_a_limit_of_detection_are_kept(method):
    data = bands(n=100)
    y = np.where(data.y > np.quantile(data.y, 0.86), data.y, 0)
    assert FLEXIBLE[method](data.fd, y).r_squared > 0.8 * fregre_lm(data.fd, y, ncomp=3).r_squared


@pytest.mark.parametrize("method", FLEXIBLE)
def test_a_high_dose_is_no_code(method):
    data, high = bands(n=100), np.arange(100) < 15
    dose = np.where(high, 100, np.random.default_rng(1).uniform(0, 3, 100))
    assert not FLEXIBLE[method](data.fd, data.y + dose, dose).set_aside[high].any()
