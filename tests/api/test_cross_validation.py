"""Cross-validation of any fit, and the comparison of methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import RefitWarning, cv_fdata, fregre_huber, fregre_lm
from tests.samples import bands, held_out_errors

DATA = bands()


def test_cv_fdata_splits_covariates_and_balances_folds():
    result = cv_fdata(DATA.fd, DATA.bad, fregre_huber, kfold=7, scalar_covariates=DATA.z, ncomp=3)
    errors = held_out_errors(fregre_huber, DATA, result.folds, 3)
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
