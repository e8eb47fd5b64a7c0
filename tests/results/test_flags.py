"""Flags protect the prediction: foreign bands, the calibrated range, and PLS's own distances."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.numerics.matched_filters import averages, gaussian_bands, matched_filters

GRID = np.arange(300.0)


def band(centre, width):
    return np.exp(-0.5 * ((GRID - centre) / width) ** 2)


def spectra(seed, n):
    """A weak analyte beside a loud region that hides small faults from principal components."""
    rng = np.random.default_rng(seed)
    y = rng.uniform(10, 20, n)
    curves = 0.01 * np.outer(y, band(220, 12)) + rng.normal(size=(n, 1)) * band(200, 60)
    noise = np.where(GRID < 100, 0.004, 0.0002)
    return curves + noise * rng.normal(size=(n, len(GRID))), y + rng.normal(0, 0.01, n)


FITS = {
    "pls": lambda x, y: fregre.fregre_pls(x, y, ncomp=2),
    "lm": lambda x, y: fregre.fregre_lm(x, y, ncomp=2),
    "auto": lambda x, y: fregre.fregre_auto(x, y, progress=False),
}


@pytest.mark.parametrize("name", FITS)
def test_a_band_where_the_model_looks_is_flagged_also_after_saving_and_transfer(name, tmp_path):
    fit, (new, _) = FITS[name](*spectra(0, 60)), spectra(1, 100)
    limits = fit.predict(new, interval="prediction")
    effect = np.median(fit.predict(new + 1e-3 * band(221, 3)) - limits["fit"]) / 1e-3
    added = band(221, 3) * np.median(limits["upr"] - limits["lwr"]) / effect
    fit.save(tmp_path / "fit", data=False)
    moved = fit.transfer(new[:10] + 1, new[:10])
    for each, offset in ((fit, 0), (fregre.load(tmp_path / "fit"), 0), (moved, 1)):
        assert each.outliers(new + offset)["flagged"].mean() <= 0.08
        table = each.outliers(new + offset + added)
        assert (table["band_distance"] > 1).mean() >= 0.9
        assert table["kind"].eq("unusual curve").mean() >= 0.9
        assert (table["orthogonal_distance"] < table.attrs["cutoffs"]["orthogonal_distance"]).any()


def test_the_spread_of_a_filter_is_that_of_new_curves_even_with_replicates():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(1040, 60)).cumsum(axis=1)
    groups = np.arange(120) // 3
    curves = samples[groups] + rng.normal(0, 0.01, (120, 60))
    bands = np.vstack(gaussian_bands(60))
    filters, spreads = matched_filters(curves - curves.mean(axis=0), bands, groups)
    assert_allclose(np.vecdot(filters.T, bands), 1)
    assert 0.8 < np.median((samples[40:] @ filters).std(axis=0) / spreads) < 1.25


def test_averages_split_a_point_on_a_border():
    assert_allclose(averages(np.array([[3.0, 6, 12]]), 2), [[4, 10]])


@pytest.mark.parametrize("method", [fregre.fregre_lm, fregre.fregre_huber])
def test_a_prediction_outside_the_calibrated_range_is_flagged(method):
    curves, y = spectra(0, 80)
    y[0] += 50 * (method is fregre.fregre_huber)
    new = 0.01 * np.outer([9.7, 15, 20.3], band(220, 12))
    kinds = method(curves, y, ncomp=2).outliers(new)["kind"].tolist()
    assert kinds == ["outside the calibrated range", "regular", "outside the calibrated range"]


@pytest.mark.parametrize("interval", [None, "prediction"])
def test_predict_warns_once_of_predictions_a_whole_range_away(interval, tmp_path):
    fit = fregre.fregre_lm(*spectra(0, 80), ncomp=2)
    fit.save(tmp_path / "fit", data=False)
    new = 0.01 * np.outer([1, 29, -2, 31], band(220, 12))
    for each in (fit, fregre.load(tmp_path / "fit")):
        with pytest.warns(fregre.ExtrapolationWarning, match="2 of 4") as caught:
            each.predict(new, interval=interval)
        assert len(caught) == 1 and caught[0].filename == __file__
        with warnings.catch_warnings(action="error"):
            each.predict(new[:2], interval=interval)


def test_t2_and_q_of_a_pls_fit_are_those_of_its_own_components():
    from sklearn.cross_decomposition import PLSRegression

    (curves, y), (new, _) = spectra(0, 60), spectra(1, 20)
    table = fregre.fregre_pls(fregre.fdata(curves, GRID), y, ncomp=3).outliers(new)
    pls = PLSRegression(3, scale=False).fit(curves, y)
    scores = pls.transform(new)
    t2 = (scores**2 / pls.x_scores_.var(axis=0, ddof=1)).sum(axis=1)
    assert_allclose(table["score_distance"] ** 2, t2)
    q = ((new - pls.inverse_transform(scores)) ** 2).sum(axis=1)
    assert_allclose(table["orthogonal_distance"] ** 2, q)
