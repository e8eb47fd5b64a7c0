"""Cross-validation against folds that are refitted by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import RefitWarning, fregre_cv, fregre_huber, fregre_lm
from tests.samples import FITS, bands, held_out_errors

DATA = bands()


@pytest.mark.parametrize(
    ("method", "first_scored"), [("lm", 0), ("huber", 9), ("l1", 9), ("mm", 9), ("robust", 9)]
)
def test_the_curve_equals_separate_fits_of_each_fold(method, first_scored):
    result = fregre_cv(DATA.fd, DATA.bad, DATA.z, (2, 6), 5, method=method)
    errors = np.array([held_out_errors(FITS[method], DATA, result.folds, k) for k in range(2, 7)])
    expected = np.mean(errors[:, first_scored:] ** 2, axis=1)
    # Along a path, MM's S starts stop a few passes short of those of a single fit.
    rtol = 1e-3 if method == "mm" else 1e-7
    assert_allclose(result.cv_errors, expected, rtol=rtol)
    assert result.optimal_k == result.model.ncomp == 2 + np.argmin(expected)
    assert_allclose(result.min_cv_error, expected.min(), rtol=rtol)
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
