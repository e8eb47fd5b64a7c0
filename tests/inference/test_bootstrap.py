"""Bootstrap bands, and intervals for new samples under bad training responses."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import RefitWarning, fdata, fregre_bootstrap_ci, fregre_huber, fregre_lm
from fregre.core.splits import resamples
from fregre.design.data import Data
from tests.samples import FITS, bands, table


@pytest.mark.parametrize("method", ["lm", "l1", "huber", "robust", "spherical"])
def test_replicates_are_whole_fits_to_resampled_rows(method):
    data, rng = bands(), np.random.default_rng(7)
    draws = resamples(Data((data.curves,), np.empty((60, 0)), data.bad), 20, rng)
    betas = [FITS[method](data.fd[rows], data.bad[rows], ncomp=3).beta_t.data[0] for rows in draws]
    fit = FITS[method](data.fd, data.bad, ncomp=3)
    result = fregre_bootstrap_ci(fit, 20, 0.2, 7, conditional=True)
    expected = np.quantile(betas, [0.1, 0.9], axis=0, method="weibull")
    assert_allclose([result.lower, result.upper], expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("method", FITS)
def test_bands_are_repeatable_and_unmoved_by_bad_responses(method):
    data = bands(n=100)
    fit = FITS[method](data.fd, data.bad, ncomp=3)
    result, again = (fregre_bootstrap_ci(fit, 30) for _ in range(2))
    assert result.to_frame().equals(again.to_frame())
    result = fregre_bootstrap_ci(fit, 30, conditional=True)
    clean = fregre_bootstrap_ci(fregre_lm(data.fd, data.y, ncomp=3), 30, conditional=True)
    widening = np.mean(result.upper - result.lower) / np.mean(clean.upper - clean.lower)
    assert widening > 10 if method == "lm" else widening < 2.2


def test_the_simultaneous_band_holds_its_share_of_further_replicates():
    data, rng = bands(n=200), np.random.default_rng(1)
    fit = fregre_lm(data.fd, data.y, ncomp=3)
    band = fregre_bootstrap_ci(fit, 400, 0.2, conditional=True)
    draws = (rng.integers(200, size=200) for _ in range(300))
    betas = np.array([fregre_lm(data.fd[r], data.y[r], ncomp=3).beta_t.data[0] for r in draws])
    assert 0.75 < np.mean(((band.sim_lower <= betas) & (betas <= band.sim_upper)).all(axis=1)) < 0.9
    assert np.mean(((band.lower <= betas) & (betas <= band.upper)).all(axis=1)) < 0.4


@pytest.mark.parametrize("options", [{"ncomp": 2}, {"basis": "smooth"}])
def test_bands_hold_a_curve_outside_the_span_of_the_components(options):
    grid = np.linspace(0, 1, 20)
    beta, whole, points = np.sin(3 * np.pi * grid), [], []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        curves = rng.standard_normal((80, 20)).cumsum(axis=1)
        y = curves @ beta / 19 + 0.1 * rng.standard_normal(80)
        band = fregre_bootstrap_ci(fregre_lm(fdata(curves, grid), y, **options), 40)
        whole.append(((band.sim_lower <= beta) & (beta <= band.sim_upper)).all())
        points.append((band.lower <= beta) & (beta <= band.upper))
    assert np.mean(whole) > 0.85
    assert np.mean(points) > 0.9


def test_repeated_rows_of_a_draw_do_not_roughen_a_smooth_curve():
    data = bands(n=25)
    fit = fregre_lm(data.fd, data.y, basis="smooth")
    band, own = fregre_bootstrap_ci(fit, 50, conditional=True), fit.beta_table()
    assert np.mean(band.upper - band.lower) < np.mean(own.upper - own.lower)


def test_groups_are_drawn_whole():
    data, rows = bands(), np.repeat(np.arange(60), 4)
    repeated = fregre_lm(data.fd[rows], data.y[rows], ncomp=3)
    grouped = fregre_lm(data.fd[rows], data.y[rows], ncomp=3, groups=rows)
    band = partial(fregre_bootstrap_ci, n_boot=20, conditional=True)
    expected = band(fregre_lm(data.fd, data.y, ncomp=3)).to_frame()
    assert_allclose(band(repeated, groups=rows).to_frame(), expected)
    assert_allclose(band(grouped).to_frame(), expected)
    assert_allclose(band(grouped, groups=False).to_frame(), band(repeated).to_frame())


def test_failed_replicates_are_counted():
    data = bands(n=16)
    with pytest.warns(RefitWarning, match="of 50 bootstrap replicates"):
        result = fregre_bootstrap_ci(fregre_lm(data.fd, data.y, ncomp=9), 50)
    assert 0 < result.n_failed == 50 - result.n_boot_success


def test_an_interaction_has_a_band_for_each_level():
    result = fregre_bootstrap_ci(fregre_huber("y ~ batch + fpc(x, 2):batch", table(n=90)), 10)
    assert result.lower.shape == (3, 41)
    assert result.to_frame()["label"].nunique() == 3


@pytest.mark.parametrize("method", [name for name in FITS if name != "lm"])
def test_prediction_intervals_are_for_clean_samples(method):
    data, new = bands(n=300), bands(1, n=3000)
    limits = FITS[method](data.fd, data.bad, ncomp=3).predict(new.fd, interval="prediction")
    oracle = fregre_lm(data.fd[45:], data.y[45:], ncomp=3).predict(new.fd, interval="prediction")
    assert np.mean((limits.lwr <= new.y) & (new.y <= limits.upr)) > 0.92
    assert (limits.upr - limits.lwr).mean() < 1.15 * (oracle.upr - oracle.lwr).mean()


def test_prediction_intervals_allow_for_heavy_tails():
    covered = []
    for seed in range(30):
        data = bands(seed, 1200)
        y = data.truth + np.random.default_rng(seed).standard_t(3, 1200)
        limits = fregre_huber(data.fd[:200], y[:200]).predict(data.fd[200:], interval="prediction")
        covered.append(np.mean((limits.lwr <= y[200:]) & (y[200:] <= limits.upr)))
    assert 0.93 < np.mean(covered) < 0.96


@pytest.mark.parametrize("method", ["huber", "robust"])
def test_prediction_intervals_with_few_rows(method):
    covered = []
    for seed in range(100):
        data = bands(seed, 120)
        fit = FITS[method](data.fd[:16], data.y[:16], ncomp=7)
        limits = fit.predict(data.fd[16:], interval="prediction")
        covered.append(np.mean((limits.lwr <= data.y[16:]) & (data.y[16:] <= limits.upr)))
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_random_draws_do_not_depend_on_the_order_of_the_rows_or_the_sign_of_y(groups):
    data, new = bands(n=40), bands(1, n=5).fd

    def widths(rows, sign):
        call, options = (data.fd[rows], sign * data.y[rows]), {"ncomp": 3}
        options["groups"] = None if groups is None else groups[rows]
        fit = fregre.fregre_lm(*call, **options)
        results = [
            fregre.fregre_bootstrap_ci(fit, 10, conditional=True),
            fregre.fregre_conformal(fit, test_data=new, alpha=0.3),
            fregre.cv_conformal_regression(*call, new, **options),
        ]
        stability = fregre.fregre_stability(fit, n_boot=5)
        return np.hstack([stability.metric_std, *(each.upper - each.lower for each in results)])

    shuffled = np.random.default_rng(0).permutation(40)
    np.testing.assert_allclose(widths(shuffled, -1), widths(np.arange(40), 1))


def test_a_fixed_seed_does_not_always_hold_out_the_same_ranks():
    largest_is_held_out = []
    for seed in range(40):
        data = bands(seed, n=20)
        result = fregre.conformal_fregre_lm(data.fd, data.y, data.fd, cal_fraction=0.5)
        largest_is_held_out.append(data.y.argmax() in result.calibration_indices)
    assert 0.3 < np.mean(largest_is_held_out) < 0.7
