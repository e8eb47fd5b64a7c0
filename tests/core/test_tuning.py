"""Cross-validation against folds that are refitted by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import RefitWarning, fregre_cv, fregre_huber, fregre_lm
from fregre.results.fit import training_of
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
    assert result.optimal_k == result.model.ncomp <= 2 + np.argmin(expected)
    assert result.min_cv_error == pytest.approx(min(expected), rel=1e-6)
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


@pytest.mark.parametrize("method", ["lm", "huber", "robust"])
@pytest.mark.parametrize(("n", "m", "late"), [(200, 70, 45), (1200, 300, 110)])
def test_the_search_crosses_a_plateau(method, n, m, late):
    rng = np.random.default_rng(0)
    scores = np.linalg.qr(rng.standard_normal((n, m)))[0] * np.sqrt(n)
    y = scores[:, 0] + 0.5 * scores[:, late - 1] + 0.1 * rng.standard_normal(n)
    y[: n // 10] += 10 * (method != "lm")
    fit = FITS[method](scores * 0.93 ** np.arange(m), y, ncomp="cv")
    assert fit.ncomp >= late - 3 and np.std(fit.residuals[n // 10 :]) < 0.2


def test_the_search_scores_the_screened_fit_that_it_returns():
    meat = fregre.datasets.load_tecator()[:100]
    curves, y = meat.data.copy(), meat.metadata["fat"].to_numpy() + 30 * (np.arange(100) < 8)
    curves[10:20] += 0.05 * np.exp(-0.5 * (np.arange(100) - 40) ** 2)
    result = fregre_cv(curves, y, k_range=(1, 22), nfold=4, method="robust", groups=False)
    curve = training_of(result.model).learned.cv
    for k in (2, 9, 22):
        for fold in range(1, 5):
            test = result.folds == fold
            fit = fregre.fregre_robust(curves[~test], y[~test], ncomp=k, groups=False)
            assert_allclose(curve.predictions[k - 1, test], fit.predict(curves[test]), atol=1e-4)
    alone = fregre.fregre_robust(curves, y, ncomp=result.optimal_k, groups=False)
    assert_allclose(result.model.fitted_values, alone.fitted_values)


@pytest.mark.parametrize(("n", "m", "tolerance"), [(50, 400, 1e-6), (1400, 200, 1e-3)])
def test_weak_components_survive_the_shared_reduction(n, m, tolerance):
    rng = np.random.default_rng(0)
    scores, shapes = rng.standard_normal((n, 12)), np.linalg.qr(rng.standard_normal((m, 12)))[0]
    curves = 1 + scores * 0.2 ** np.arange(12) @ shapes.T + 1e-10 * rng.standard_normal((n, m))
    y = scores.sum(axis=1) + 0.1 * rng.standard_normal(n)
    result = fregre_cv(curves, y, k_range=(10, 12), nfold=3, method="lm")
    errors = np.empty(n)
    for fold in range(1, 4):
        test = result.folds == fold
        errors[test] = y[test] - fregre_lm(curves[~test], y[~test], ncomp=12).predict(curves[test])
    assert result.optimal_k == 12
    assert_allclose(result.min_cv_error, np.mean(errors**2), rtol=tolerance)


def test_the_rmsecv_of_several_terms_is_that_of_their_final_sizes():
    frame = pd.DataFrame({"y": DATA.y, "x": DATA.fd.to_series(), "w": bands(1).fd.to_series()})
    result = fregre_cv("y ~ x + w", frame, method="lm")
    formula = "y ~ fpc(x, {x}) + fpc(w, {w})".format(**result.model.ncomp)
    tests = [result.folds == fold for fold in range(1, 11)]
    errors = [DATA.y[t] - fregre_lm(formula, frame[~t]).predict(frame[t]) for t in tests]
    expected = np.sqrt(np.mean(np.concatenate(errors) ** 2))
    assert_allclose(np.squeeze(result.model.glance()["rmsecv"]), expected)


def test_huber_solves_a_factor_of_many_levels_with_bad_rows():
    data, level = bands(n=640), np.arange(640) % 160
    y = data.y + np.sin(level) + 5 * (np.random.default_rng(0).random(640) < 0.15)
    frame = pd.DataFrame({"y": y, "level": pd.Categorical(level), "x": data.fd.to_series()})
    fit = fregre_huber("y ~ x + level", frame)
    pulls = np.asarray(fit.weights * fit.residuals)
    assert fit.converged and np.abs(np.bincount(level, pulls)).max() < 1e-8


def test_a_smooth_term_gets_one_error():
    result = fregre_cv(DATA.fd, DATA.y, method="lm", basis="smooth")
    assert_allclose(np.sqrt(result.cv_errors), np.squeeze(result.model.glance()["rmsecv"]))


def test_the_chosen_model_can_be_updated():
    assert fregre.update(fregre_cv(DATA.fd, DATA.y).model, ncomp=2).ncomp == 2


@pytest.mark.parametrize("rank", [3, 30])
def test_plain_least_squares_has_the_errors_of_the_general_route(rank):
    rng = np.random.default_rng(rank)
    curves = rng.normal(size=(80, rank)) @ rng.normal(size=(rank, 30))
    y = curves[:, 0] + rng.normal(size=80)
    plain, weighted = (
        fregre.fregre_lm(curves, y, ncomp="cv", weights=weights)
        for weights in (None, np.full(80, 2))
    )
    assert_allclose(
        training_of(plain).learned.cv.errors, training_of(weighted).learned.cv.errors, rtol=1e-9
    )


def test_a_flat_error_curve_gives_the_fewest_adequate_components():
    chosen, least = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        curves = rng.normal(size=(80, 30)) * np.append([9, 5, 3], np.full(27, 0.1))
        y = curves[:, :3].sum(axis=1) + 0.3 * rng.normal(size=80)
        search = fregre.fregre_cv(curves, y, method="lm")
        chosen.append(search.optimal_k)
        least.append(search.k_values[search.cv_errors.argmin()])
        assert fregre.fregre_cv(curves, y, method="lm", standard_errors=0).optimal_k == least[-1]
        twin = fregre.fregre_lm_cv(curves, y)
        assert twin.optimal_k == twin.k_values[twin.cv_errors.argmin()]
    assert (np.array(chosen) <= least).all() and min(chosen) >= 3
    assert np.mean(chosen) < 0.85 * np.mean(least)


def test_one_large_error_does_not_let_a_poor_model_pass():
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(60, 6)) * [30, 10, 3, 1, 0.01, 0.01]
    y = curves[:, 3] + 0.05 * rng.normal(size=60)
    y[curves[:, 3].argmin()] += 7
    assert fregre.fregre_lm(curves, y, ncomp="cv").ncomp == 4
