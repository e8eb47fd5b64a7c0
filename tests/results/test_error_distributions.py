"""Intervals hold with skewed errors, with few groups, with few components and beyond memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.core.uncertainty import independent_share
from fregre.numerics.skew import Skew

GRID = np.linspace(0, 1, 20)
ROOT = np.linalg.cholesky(np.exp(-np.abs(GRID[:, None] - GRID) / 0.3))
BETA = (np.sin(2 * np.pi * GRID) + 0.5) / 8


def draw(seed, n, skewed=False):
    rng = np.random.default_rng([seed, n])
    curves, errors = rng.normal(size=(n, len(GRID))) @ ROOT.T, rng.normal(size=n)
    return curves, curves @ BETA + (np.exp(errors) / 4 if skewed else errors / 2)


def width(fit, curves):
    return np.ptp(fit.predict(curves, interval="prediction").to_numpy(), axis=1).mean()


@pytest.mark.parametrize(
    ("method", "options", "repeats"),
    [
        (fregre.fregre_huber, {}, 10),
        (fregre.fregre_pls, {}, 6),
        (fregre.fregre_robust, {"basis": "pls", "ncomp": 3}, 4),
    ],
)
def test_lognormal_errors_miss_about_equally_on_both_sides(method, options, repeats):
    (new, y), misses = draw(99, 2000, skewed=True), []
    for seed in range(repeats):
        fit = method(*draw(seed, 200, skewed=True), **options)
        limits = fit.predict(new, interval="prediction")
        misses.append([np.mean(y < limits["lwr"]), np.mean(y > limits["upr"])])
    below, above = np.mean(misses, axis=0)
    assert 0.005 < below < 0.05 and 0.005 < above < 0.05


@pytest.mark.parametrize("method", [fregre.fregre_huber, fregre.fregre_auto])
def test_a_skew_follows_the_sign_and_unit_of_y_and_survives_saving_and_transfer(method, tmp_path):
    (curves, y), (new, _) = draw(0, 120, skewed=True), draw(1, 12)
    fit = method(curves, y, progress=False)
    centre, lower, upper = fit.predict(new, interval="prediction").to_numpy().T
    assert (upper - centre > 1.3 * (centre - lower)).all()
    fit.save(tmp_path / "fit", data=False)
    others = [(fregre.load(tmp_path / "fit"), 0), (fit.transfer(new + 1, new), 1)]
    for other, offset in others:
        assert_allclose(other.predict(new + offset, interval="prediction")["upr"], upper)
    flipped = method(curves, -1e-6 * y, progress=False).predict(new, interval="prediction")
    assert_allclose(flipped["lwr"], -1e-6 * upper, rtol=1e-5)


@pytest.mark.parametrize(
    ("raised", "least", "most"), [(0, 0, 0), (10, 8, 15), (15, 4, 10), (30, 4, 9)]
)
def test_normal_errors_and_their_outliers_seldom_count_as_skewed(raised, least, most):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        errors = rng.normal(size=100)
        errors[:raised] += rng.uniform(least, most, raised)
        found.append(Skew.learn(errors, errors[raised:], 100, 0) is not None)
    assert np.mean(found) <= 0.125


def test_a_new_response_in_the_long_tail_is_not_called_bad():
    curves, y = draw(0, 300, skewed=True)
    fit = fregre.fregre_huber("y ~ x", {"y": y, "x": fregre.fdata(curves, GRID)})
    new = {"x": fregre.fdata(np.zeros((3, len(GRID))), GRID)}
    table = fit.outliers(new | {"y": fit.predict(new) + np.array([-4, 4, 40]) * fit.residual_se})
    assert table["kind"].tolist() == ["bad response", "regular", "bad response"]


def test_confidence_intervals_allow_for_the_bias_of_few_components():
    new, covered = draw(99, 200)[0], []
    for seed in range(30):
        limits = fregre.fregre_pls(*draw(seed, 100)).predict(new, interval="confidence")
        covered.append(((limits["lwr"] < new @ BETA) & (new @ BETA < limits["upr"])).mean())
    assert 0.91 < np.mean(covered) < 0.985


def test_degrees_of_freedom_lie_between_the_groups_and_the_rows():
    rng, groups = np.random.default_rng(0), np.arange(4000) // 4
    shared, own = rng.normal(size=1000)[groups], rng.normal(size=4000)
    shares = [independent_share(errors, groups) for errors in (own, own + shared, shared)]
    assert_allclose(shares, [1, 1 / (1 + 3 * 0.5**2), 1 / 4], rtol=0.06)


def test_two_seasons_widen_intervals_only_if_they_differ():
    (curves, y), season = draw(0, 100), np.arange(100) % 2
    plain = width(fregre.fregre_pls(curves, y, ncomp=2), curves)
    alike, unlike = (
        width(fregre.fregre_pls(curves, y + effect * season, ncomp=2, groups=season), curves)
        for effect in (0, 1)
    )
    assert alike < 1.15 * plain and unlike > 3 * plain


@pytest.mark.parametrize("groups", [None, np.arange(80) // 4])
def test_a_smooth_fit_beyond_memory_has_the_intervals_of_one_in_memory(groups):
    dask = pytest.importorskip("dask.array")
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(80, 200)).cumsum(axis=1)
    y = curves @ np.sin(np.arange(200) / 4) + rng.normal(size=80)
    in_memory, lazy = (
        width(fregre.fregre_lm(given, y, basis="smooth", groups=groups), curves)
        for given in (curves, dask.from_array(curves))
    )
    assert lazy == pytest.approx(in_memory, rel=0.03)
