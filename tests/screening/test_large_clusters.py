"""`fregre_robust` when many responses are wrong in one direction, and when rows are many."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fregre
from fregre import fregre_robust
from fregre.errors import AmbiguousOutliersWarning
from fregre.screening.settings import SETTINGS
from tests.samples import bands


def precise(seed, n=21, wrong=6):
    """Curves with six directions that all matter, and a response whose first rows are raised."""
    rng = np.random.default_rng(seed)
    shapes = np.cos(np.outer(np.arange(1, 7), np.linspace(0, np.pi, 60)))
    scores = rng.normal(size=(n, 6))
    y = scores.sum(axis=1) + 0.02 * rng.normal(size=n)
    y[:wrong] += rng.uniform(2, 5, wrong) * y.std()
    return scores * 0.7 ** np.arange(6) @ shapes + 1e-3 * rng.normal(size=(n, 60)), y


@pytest.mark.parametrize("basis", ["fpc", "pls", "smooth"])
def test_raised_responses_are_found_in_a_small_precise_calibration(basis):
    for seed in range(3):
        set_aside = fregre_robust(*precise(seed), basis=basis).set_aside
        assert list(np.flatnonzero(set_aside)) == [*range(6)]


def test_a_cluster_that_only_peeling_reaches_is_found():
    assert fregre_robust(*precise(17), ncomp=6).set_aside[:6].sum() >= 5


def test_an_unusual_curve_with_a_raised_response_joins_the_cluster():
    for seed in (2, 10):
        (curves, y), regular = precise(seed), precise(seed, wrong=0)[1]
        curves[0] *= 2.5
        y[0] += 1.5 * regular[0]
        assert fregre_robust(curves, y, ncomp=6).set_aside[0]


def test_raised_responses_are_found_beside_a_noisy_signal():
    data, rng = bands(n=200), np.random.default_rng(0)
    y = data.truth + 0.5 * data.truth.std() * rng.normal(size=200)
    y[:60] += rng.uniform(2, 5, 60) * y.std()
    set_aside = fregre_robust(data.fd, y, ncomp=3).set_aside
    assert set_aside[:60].mean() > 0.9 and set_aside[60:].mean() < 0.05


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_a_response_without_signal_is_not_cut_in_two(draw):
    for seed in range(10):
        y = getattr(np.random.default_rng(seed + 100), draw)(size=100)
        assert fregre_robust(bands(seed, 100).fd, y, ncomp=3).set_aside.mean() < 0.1


@pytest.mark.parametrize("groups", [None, np.arange(60) // 2])
def test_the_rows_depend_on_no_sign_unit_or_order(groups):
    curves, y = precise(0, 60, 18)
    rng = np.random.default_rng(1)
    z, weights, order = rng.normal(size=60), rng.uniform(0.5, 2, 60), rng.permutation(60)
    first = fregre_robust(curves, y, z, ncomp=6, weights=weights, groups=groups)
    second = fregre_robust(
        1e-6 * curves[order, ::-1],
        7 - 300 * y[order],
        1e4 * z[order],
        ncomp=6,
        weights=50 * weights[order],
        groups=None if groups is None else groups[order],
    )
    assert first.set_aside[:18].all()
    assert_array_equal(first.set_aside[order], second.set_aside)


@pytest.mark.parametrize("wrong", [45, 50, 55])
def test_two_sets_of_about_equal_size_give_a_warning(wrong):
    data = bands(n=100)
    with pytest.warns(AmbiguousOutliersWarning, match="two large sets"):
        fregre_robust(data.fd, data.y + 4 * data.y.std() * (np.arange(100) < wrong), ncomp=3)


@pytest.mark.parametrize("function", [fregre_robust, fregre.fregre_auto])
def test_every_printout_repeats_that_warning(function, tmp_path):
    data, weights = bands(n=60), 1.0 * (np.arange(60) < 59)
    with pytest.warns(AmbiguousOutliersWarning) as caught:
        fit = function(data.fd, data.y + 4 * data.y.std() * (np.arange(60) < 28), weights=weights)
    assert len(caught) == 1
    fit.save(tmp_path / "whole")
    fit.save(tmp_path / "small", data=False)
    whole, small = fregre.load(tmp_path / "whole"), fregre.load(tmp_path / "small")
    for printed in (fit, fit.summary(), whole, whole.summary(), small):
        assert "cannot tell which" in str(printed)
    assert "cannot tell which" not in str(function(data.fd, data.y))


def test_blocks_of_rows_find_the_same_outliers(monkeypatch):
    monkeypatch.setattr("fregre.screening.linear.SETTINGS", replace(SETTINGS, block_rows=100))
    data = bands(n=350)
    fit = fregre.fregre_robust(data.fd, data.y + 5 * (np.arange(350) < 50), ncomp=3)
    assert list(np.flatnonzero(fit.set_aside)) == [*range(50)]
