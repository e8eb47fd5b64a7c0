"""Cross-validation against folds that are refitted by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import RefitWarning, cv_fdata, fregre_cv, fregre_huber, fregre_lm
from tests.samples import FITS, bands

DATA = bands()


def held_out_errors(fit_function, folds, ncomp, y=DATA.bad):
    errors = np.empty(len(y))
    for fold in np.unique(folds):
        test = folds == fold
        fit = fit_function(DATA.fd[~test], y[~test], DATA.z[~test], ncomp)
        errors[test] = y[test] - fit.predict(DATA.fd[test], DATA.z[test])
    return errors


@pytest.mark.parametrize(("method", "first_scored"), [("lm", 0), ("huber", 9), ("l1", 9)])
def test_the_curve_equals_separate_fits_of_each_fold(method, first_scored):
    result = fregre_cv(DATA.fd, DATA.bad, DATA.z, (2, 6), 5, method=method)
    errors = np.array([held_out_errors(FITS[method], result.folds, k) for k in range(2, 7)])
    expected = np.mean(errors[:, first_scored:] ** 2, axis=1)
    assert_allclose(result.cv_errors, expected, rtol=1e-7)
    assert result.optimal_k == result.model.ncomp == 2 + np.argmin(expected)
    assert result.min_cv_error == result.cv_errors.min()
    assert np.bincount(result.folds).tolist() == [0, 12, 12, 12, 12, 12]
    assert list(result.to_frame()) == ["k", "cv_error"]
    assert "Optimal number of components" in str(result)


def test_default_ranges():
    assert fregre_cv(DATA.fd, DATA.bad).k_values[-1] >= 20
    assert fregre.fregre_lm_cv(DATA.fd, DATA.y).k_values.tolist() == list(range(1, 16))
    assert fregre_cv(DATA.fd[:12], DATA.y[:12]).k_values[-1] == 8
    assert (
        fregre_huber(DATA.fd, DATA.bad, ncomp="cv").ncomp == fregre_cv(DATA.fd, DATA.bad).optimal_k
    )


def test_the_search_widens_while_the_best_lies_at_its_edge():
    rng = np.random.default_rng(0)
    curves = rng.standard_normal((300, 50)) * 0.9 ** np.arange(50)
    y = curves[:, :30] @ 0.9 ** -np.arange(30.0) + 0.1 * rng.standard_normal(300)
    assert fregre_lm(curves, y, ncomp="cv").ncomp >= 30


def test_groups_stay_in_one_fold():
    groups = np.repeat(list("abcdefghijklmnopqrst"), 3)
    folds = fregre_cv(DATA.fd, DATA.y, groups=groups).folds
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert np.bincount(folds)[1:].tolist() == [6] * 10
    assert fregre_cv(DATA.fd, DATA.y, groups=np.arange(60) % 3).folds.max() == 3
    with pytest.raises(ValueError, match="one value only"):
        fregre_cv(DATA.fd, DATA.y, groups=np.zeros(60))


def test_a_failed_fold_is_counted_and_reported():
    curves = np.zeros((20, 5))
    curves[0] = 1
    with pytest.warns(RefitWarning, match="1 of 10 folds"):
        assert fregre_cv(curves, DATA.y[:20], method="lm").n_failed == 1


def test_information_criteria_equal_those_of_single_fits():
    result = fregre.model_selection_ncomp(DATA.fd, DATA.y, DATA.z, 6, "bic")
    fits = [fregre_lm(DATA.fd, DATA.y, DATA.z, k) for k in range(1, 7)]
    for name in ("aic", "bic", "gcv"):
        assert_allclose(getattr(result, name), [getattr(fit, name) for fit in fits])
    assert result.best_ncomp == 1 + np.argmin(result.bic)
    assert_allclose(fits[2].aic, 60 * np.log(np.mean(fits[2].residuals ** 2)) + 2 * 6)


def test_cv_fdata_splits_covariates_and_balances_folds():
    result = cv_fdata(DATA.fd, DATA.bad, fregre_huber, kfold=7, scalar_covariates=DATA.z, ncomp=3)
    errors = held_out_errors(fregre_huber, result.folds, 3)
    assert_allclose(DATA.bad - result.oof_predictions, errors)
    assert_allclose(result.metrics["RMSE"], np.sqrt(np.mean(errors**2)))
    assert sorted(set(result.fold_metrics["n"])) == [8, 9]
    assert len(result.fold_models) == 7


def test_cv_fdata_repeats():
    result = cv_fdata(DATA.fd, DATA.y, fregre.fregre_pc, kfold=4, nrep=3, seed=1, ncomp=3)
    assert result.oof_matrix.shape == result.folds_matrix.shape == (60, 3)
    assert (result.folds_matrix[:, 0] != result.folds_matrix[:, 1]).any()
    assert_allclose(result.oof_predictions, result.oof_matrix.mean(axis=1))
    assert_allclose(result.metrics_summary["RMSE"]["sd"], result.rep_metrics["RMSE"].std())


def test_cv_fdata_reports_failures_and_raises_when_nothing_works():
    def fussy(curves, y):
        if DATA.y[0] not in y:
            raise ArithmeticError("no first row")
        return fregre_lm(curves, y, ncomp=2)

    with pytest.warns(RefitWarning, match="no first row"):
        result = cv_fdata(DATA.fd, DATA.y, fussy)
    assert (result.n_failed, np.isnan(result.oof_predictions).sum()) == (1, 6)
    with pytest.raises(TypeError, match="ncopm"):
        cv_fdata(DATA.fd, DATA.y, fregre_lm, ncopm=2)


def test_compare_shows_that_robustness_helps_only_with_bad_data():
    methods = {"lm": {}, "huber": {}, "spherical mm": {"method": "mm", "fpca": "spherical"}}
    bad = fregre.fregre_compare(DATA.fd, DATA.bad, ncomp=3, methods=methods).to_frame()
    assert list(bad.index) == list(methods)
    assert bad["trimmed_rmse"]["lm"] > 5 * bad["trimmed_rmse"].iloc[1:].max()
    clean = fregre.fregre_compare(DATA.fd, DATA.y, ncomp=3, methods=["lm", "huber"])
    assert_allclose(clean.to_frame()["rmse"], 0.1, rtol=0.25)
    assert_allclose(clean.table["mae"], clean.predictions.sub(DATA.y, axis=0).abs().mean())


def test_plain_components_equal_an_unweighted_svd():
    left, values, right = np.linalg.svd(DATA.curves - DATA.curves.mean(axis=0))
    pc = fregre.fdata2pc(DATA.fd, 3)
    assert_allclose(pc.d, values[:3])
    assert_allclose(np.abs(pc.rotation.data), np.abs(right[:3]), atol=1e-10)
    assert_allclose(pc.variance_share, values[:3] ** 2 / np.sum(values**2))

    fit = fregre.fregre_pc(DATA.fd, DATA.y)
    assert fit.ncomp == 1 + np.argmax(np.cumsum(values**2) >= 0.95 * np.sum(values**2))
    kept = left[:, : fit.ncomp]
    assert_allclose(fit.fitted_values, DATA.y.mean() + kept @ (DATA.y @ kept))
    assert_allclose(fit.intercept + DATA.curves @ fit.coefficients, fit.predict(DATA.fd))
    assert_allclose(fit.sr2, np.sum(fit.residuals**2) / (59 - fit.ncomp))

    result = fregre.fregre_pc_cv(DATA.fd, DATA.y, ncomp_range=[1, 3, 5])
    assert_array_equal(result.ncomp_range, [1, 3, 5])
    assert result.model.ncomp == result.optimal_ncomp > 1
