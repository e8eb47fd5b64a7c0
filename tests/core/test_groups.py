"""Repeated ids, a few large groups, and rows that were logged in sequence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre.core.sequences import find_blocks
from fregre.design.data import Data

SHAPES = np.random.default_rng(0).normal(size=(6, 30))


def scans(seed=0):
    """Thirty samples, each scanned three times."""
    rng = np.random.default_rng(seed)
    curves = rng.normal(size=(30, 60)).cumsum(axis=1)
    y, sample = curves[:, 30] / 3 + rng.normal(size=30), np.repeat(np.arange(30), 3)
    own = curves[sample] + rng.normal(0, 0.01, (90, 60))
    return own, y[sample], sample


def drifting(n, seed, memory=0.97):
    """Six quantities that each change slowly, of which y follows the first."""
    rng = np.random.default_rng(seed)
    state = rng.normal(size=(n, 6))
    for row in range(1, n):
        state[row] = memory * state[row - 1] + np.sqrt(1 - memory**2) * state[row]
    return state @ SHAPES + 0.01 * rng.normal(size=(n, 30)), state[:, 0]


def blocks_of(curves, y):
    return find_blocks(Data((curves,), np.empty((len(y), 0)), y), None)


@pytest.mark.parametrize("function", [fregre.fregre_lm, fregre.fregre_l1, fregre.fregre_huber])
def test_a_repeated_id_is_a_group_with_a_fixed_size(function):
    curves, y, sample = scans()
    labelled = fregre.fdata(curves, id=[f"S{each}" for each in sample])
    by_id, named = function(labelled, y, ncomp=5), function(curves, y, ncomp=5, groups=sample)
    assert_allclose(by_id.covariance, named.covariance)
    as_in_r = function(labelled, y, ncomp=5, groups=False)
    assert as_in_r.vcov == "classical"
    assert_allclose(as_in_r.covariance, function(curves, y, ncomp=5).covariance)


@pytest.mark.parametrize("groups", [None, False])
@pytest.mark.parametrize("ncomp", [20, "cv"])
def test_whatever_holds_rows_out_keeps_replicates_together(ncomp, groups):
    curves, y, sample = scans()
    fit, named, leaking = (
        fregre.fregre_lm(curves, y, ncomp=ncomp, groups=each)
        for each in (groups, sample, np.arange(90))
    )
    for error_of in lambda fit: fit.validate().rmse, lambda fit: fit.glance()["rmsecv"][0]:
        assert error_of(fit) > 0.9 * error_of(named) > error_of(leaking)


def test_ids_that_name_the_samples_are_not_merged_by_equal_responses():
    curves, y, sample = scans()
    curves[3:6], y[3:6] = curves[:3] + 0.3, y[0]
    fit = fregre.fregre_pls(fregre.fdata(curves, id=sample), y)
    assert len(set(fit.groups)) == 30


@pytest.mark.parametrize("sizes", [(50, 50), (30, 30, 40), (25, 25, 25, 25), (94, 6)])
@pytest.mark.parametrize("function", [fregre.fregre_pls, fregre.fregre_robust])
def test_a_few_large_groups_are_ordinary(function, sizes):
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(100, 12)).cumsum(axis=1)
    y = curves[:, 6] + rng.normal(0, 0.1, 100)
    fit = function(curves, y, groups=np.repeat(np.arange(len(sizes)), sizes))
    validation = fit.validate()
    assert validation.n == 100 and validation.rmse < 2 * 0.1 and validation.coverage > 0.88
    assert f"Groups: {len(sizes)}" in str(fit.summary())


def test_a_log_is_held_out_in_blocks(tmp_path):
    curves, y = drifting(300, 0)
    fit = fregre.fregre_pls(curves, y)
    assert_array_equal(fit.groups, np.arange(300) // 30)
    assert "logged in sequence" in str(fit)
    fit.save(tmp_path / "log.fregre")
    assert str(fregre.load(tmp_path / "log.fregre")) == str(fit)
    independent = fregre.fregre_pls(curves, y, groups=False)
    assert independent.groups is None and "groups" not in independent.validate().source


def test_the_tests_of_a_validation_count_the_blocks_of_a_log():
    fit, passed = fregre.fregre_lm(*drifting(600, 0), ncomp=6), 0
    for seed in range(100, 110):
        (curves, y), errors = drifting(600, seed), 0.2 * drifting(600, seed + 100, 0.9)[1]
        passed += fit.validate(curves, y + errors).tests["passed"]["bias"]
    assert passed >= 8


def test_most_logs_are_found_whatever_their_length_and_sign():
    for n, memory in (200, 0.97), (3000, 0.97), (6000, 0.998):
        logs = [drifting(n, seed, memory) for seed in range(5)]
        assert sum(blocks_of(curves, -y) is not None for curves, y in logs) >= 4


@pytest.mark.parametrize("batch_size", [1, 3, 6, 12, 25, 60])
@pytest.mark.parametrize("key", ["none", "y", "true value", "another constituent"])
def test_a_table_that_is_only_sorted_has_no_blocks(key, batch_size):
    for seed in range(5):
        rng, batch = np.random.default_rng(seed), np.arange(240) // batch_size
        amounts = 3 * rng.normal(size=(240, 6))[batch] + rng.normal(size=(240, 6))
        amounts[:, 1] = 0.1 * amounts[:, 1] - amounts[:, 0]
        y = amounts[:, 0] + 0.1 * rng.normal(size=240)
        values = {"none": 0 * y, "y": y, "true value": amounts[:, 0]}.get(key, amounts[:, 1])
        for order in np.argsort(values, kind="stable"), np.lexsort((values, batch)):
            assert blocks_of(amounts[order] @ SHAPES, y[order]) is None
