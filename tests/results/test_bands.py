"""Bands for β(t) hold the true curve, also where the components cannot."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fregre
from tests.samples import FITS

GRID = np.linspace(0, 1, 30)
BUMP = np.exp(-0.5 * ((GRID - 0.35) / 0.07) ** 2)
ZERO = BUMP < 0.01
BY_BASIS = {name: partial(fit, ncomp=2) for name, fit in FITS.items()} | {
    "pls": partial(fregre.fregre_pls, ncomp=1),
    "smooth": partial(fregre.fregre_lm, basis="smooth"),
}


def draw(seed, n=100):
    rng = np.random.default_rng(seed)
    curves = rng.standard_normal((n, 1)) + rng.standard_normal((n, 30)).cumsum(axis=1)
    return fregre.fdata(curves, GRID), curves @ BUMP / 29 + 0.15 * rng.standard_normal(n)


def covered(band, truth=BUMP):
    return np.mean((band.lower <= truth) & (truth <= band.upper))


@pytest.mark.parametrize("method", BY_BASIS)
def test_bands_cover_a_bump_and_spare_its_zeros(method):
    honest, conditional, false = [], [], []
    for seed in range(12):
        curves, y = draw(seed)
        if method in ("l1", "huber", "m", "mm", "robust"):
            y[:10] += 3
        fit = BY_BASIS[method](curves, y)
        band, held = fit.beta_table(), fit.beta_table(conditional=True)
        honest.append(covered(band))
        conditional.append(covered(held))
        false.append(1 - covered(band[ZERO], 0))
    assert np.mean(honest) > 0.9
    assert np.mean(false) < 0.05
    assert method == "smooth" or np.mean(conditional) < 0.4


def test_the_conditional_band_is_rs():
    fit = fregre.fregre_lm(*draw(0), ncomp=3)
    band = fit.beta_table(level=0.9, conditional=True)
    assert_allclose(band.std_error, fit.beta_se)
    assert_allclose(band.upper - band.beta, stats.t.ppf(0.95, 96) * fit.beta_se)


def test_the_error_of_any_estimate_is_its_distance_from_the_smooth_posterior():
    curves, y = draw(0)
    smooth = fregre.fregre_lm(curves, y, basis="smooth", vcov="classical").beta_table()
    band = fregre.fregre_lm(curves, y, ncomp=2).beta_table()
    assert_allclose(band.std_error, np.hypot(smooth.std_error, band.beta - smooth.beta))


def test_regions_follow_the_band_and_keep_their_power():
    fit = fregre.fregre_lm(*draw(0, 400), ncomp=8)
    regions = fregre.fregre_significant_regions(fit)
    assert list(regions.direction) == ["positive"]
    assert 0.15 < regions.start[0] < 0.35 < regions.end[0] < 0.55
    few = fregre.fregre_lm(*draw(0, 400), ncomp=1)
    wrong = fregre.fregre_significant_regions(few, conditional=True)
    assert (wrong.start_idx[0], wrong.end_idx[0]) == (0, 29)
    assert "not allowed for" in str(wrong)


def test_copies_do_not_narrow_the_band_of_rs_call():
    shares = []
    for seed in range(15):
        (curves, y), rows = draw(seed, 25), np.repeat(np.arange(25), 4)
        shares.append(covered(fregre.fregre_lm(curves[rows], y[rows], ncomp=3).beta_table()))
    assert np.mean(shares) > 0.9


def test_each_level_of_an_interaction_is_covered():
    shares, side = [], np.resize(["a", "b"], 160)
    for seed in range(6):
        curves, y = draw(seed, 160)
        data = {"x": curves, "y": np.where(side == "a", y, -y), "side": side}
        band = fregre.fregre_huber("y ~ side + fpc(x, 2):side", data).beta_table()
        shares.append(covered(band, np.r_[BUMP, -BUMP]))
    assert np.mean(shares) > 0.9


def test_curvature_does_not_count_as_noise():
    curves, y = draw(0)
    bent = y + fregre.fregre_lm(curves, y, ncomp=1).scores[:, 0] ** 2
    straight, curved = (
        fregre.fregre_lm("y ~ fpc(x, 2, degree=2)", {"x": curves, "y": each}).beta_table()
        for each in (y, bent)
    )
    assert_allclose(curved, straight, atol=1e-7)


def test_the_plot_names_both_bands():
    plt = pytest.importorskip("matplotlib.pyplot")

    def legend(fit, **options):
        ax = fit.plot("beta", **options)
        plt.close(ax.figure)
        return [text.get_text() for text in ax.get_legend().get_texts()], len(ax.collections)

    fit = fregre.fregre_lm(*draw(0), ncomp=4)
    assert legend(fit) == (["Band for the true curve", "Given 4 components"], 2)
    assert legend(fit, conditional=True) == (["Given 4 components"], 1)
    assert legend(BY_BASIS["smooth"](*draw(0))) == (["Band for the true curve"], 1)


def test_too_many_curves_are_refused_with_the_alternative():
    curves, y = draw(0, 303)
    data = {"x": curves, "y": y, "level": np.arange(303) // 3}
    fit = fregre.fregre_lm("y ~ fpc(x, 1):C(level)", data)
    with pytest.raises(ValueError, match=r"has 101\. Pass conditional=True"):
        fit.beta_table()
    assert len(fit.beta_table(conditional=True)) == 101 * 30


@pytest.mark.parametrize("method", ["lm", "pls", "smooth"])
def test_the_integral_is_the_effect_of_raising_the_curve(method):
    curves, y = draw(0)
    fit = BY_BASIS[method](curves, y)
    whole, left, right = fit.beta_integral(), fit.beta_integral(end=0.4), fit.beta_integral(1, 0.4)
    raised = fit.predict(fregre.fdata(curves.data + 1, GRID)) - fit.predict(curves)
    assert_allclose(raised, whole.estimate.item())
    assert_allclose(left.estimate + right.estimate, whole.estimate)
    mirrored = BY_BASIS[method](fregre.fdata(curves.data[:, ::-1], GRID[::-1]), y)
    assert_allclose(mirrored.beta_integral(end=0.4), left, rtol=1e-2)


@pytest.mark.parametrize("method", ["lm", "huber", "pls", "smooth"])
def test_intervals_for_integrals_cover_and_find_the_bump(method):
    fits = [BY_BASIS[method](*draw(seed)) for seed in range(20)]
    for start, end in (0, 1), (0.25, 0.45), (0.6, 1):
        truth = 0.07 * np.sqrt(2 * np.pi) * np.diff(stats.norm.cdf([start, end], 0.35, 0.07))
        rows = pd.concat([fit.beta_integral(start, end) for fit in fits])
        assert covered(rows, truth.item()) >= 0.85
    assert np.median([fit.beta_integral().p_value.item() for fit in fits]) < 0.05


def test_a_region_must_lie_on_the_grid():
    fit = fregre.fregre_lm(*draw(0), ncomp=2)
    for limits in (2, 3), (0.5, 0.5), (2, None):
        with pytest.raises(ValueError, match="covers no part of the grid, which runs from 0 to 1"):
            fit.beta_integral(*limits)
    with pytest.raises(ValueError, match="got start='x'"):
        fit.beta_integral("x")


def test_pls_bands_allow_for_groups():
    (curves, y), rng, rows = draw(0, 30), np.random.default_rng(0), np.arange(120) // 4
    visits = fregre.fdata(curves.data[rows] + 0.05 * rng.standard_normal((120, 30)), GRID)
    pls, smooth = (
        BY_BASIS[name](visits, y[rows] + 0.01 * np.sin(rows.cumsum()), groups=rows).beta_integral()
        for name in ("pls", "smooth")
    )
    assert pls.std_error.item() >= 0.99 * smooth.std_error.item()
