"""Conformal intervals equal their definitions, worked out here fit by fit."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import (
    CalibrationWarning,
    conformal_fregre_lm,
    conformal_generic_regression,
    cv_conformal_regression,
    fregre_conformal,
    jackknife_plus,
)
from tests.samples import FITS, bands, table

DATA, NEW = bands(n=39), bands(1, n=7)
COVARIATES = {"scalar_train": DATA.z, "scalar_test": NEW.z}


def by_definition(method, held_out, alpha):
    """Barber, Candès, Ramdas and Tibshirani's limits for models without each set of rows."""
    lows, highs = [], []
    for rows in held_out:
        rest = np.setdiff1d(np.arange(39), rows)
        fit = FITS[method](DATA.fd[rest], DATA.bad[rest], DATA.z[rest], 3)
        centre = fit.predict(NEW.fd, NEW.z)
        for score in np.abs(DATA.bad[rows] - fit.predict(DATA.fd[rows], DATA.z[rows])):
            lows.append(centre - score)
            highs.append(centre + score)
    count = len(lows) + 1
    lower = np.sort(lows, axis=0)[math.floor(count * alpha) - 1]
    return lower, np.sort(highs, axis=0)[math.ceil(count * (1 - alpha)) - 1]


@pytest.mark.parametrize("method", ["lm", "l1", "huber", "mm", "robust"])
def test_limits_follow_their_definitions(method):
    call = {"method": method, "alpha": 0.25, "ncomp": 3, **COVARIATES}
    split = conformal_fregre_lm(DATA.fd, DATA.bad, NEW.fd, **call)
    assert len(split.calibration_indices) == 10
    groups = np.arange(39) % 5
    for result, held_out in (
        (split, [split.calibration_indices]),
        (jackknife_plus(DATA.fd, DATA.bad, NEW.fd, **call), np.arange(39)[:, None]),
        (
            cv_conformal_regression(DATA.fd, DATA.bad, NEW.fd, groups=groups, **call),
            [np.flatnonzero(groups == group) for group in range(5)],
        ),
    ):
        assert_allclose([result.lower, result.upper], by_definition(method, held_out, 0.25))


def test_coverage_under_skewed_errors():
    covered = []
    for seed in range(60):
        data = bands(seed, 300)
        y = data.truth + np.random.default_rng(seed).lognormal(size=300)
        for function in (conformal_fregre_lm, cv_conformal_regression):
            result = function(data.fd[:156], y[:156], data.fd[156:], method="huber")
            covered.append(np.mean((result.lower <= y[156:]) & (y[156:] <= result.upper)))
    assert_allclose(np.reshape(covered, (-1, 2)).mean(axis=0), 0.9, atol=0.02)


@pytest.mark.parametrize("function", [conformal_fregre_lm, cv_conformal_regression, jackknife_plus])
def test_too_few_rows_give_infinite_intervals(function):
    with pytest.warns(CalibrationWarning, match="too few for alpha=0.01, which needs 99"):
        result = function(DATA.fd, DATA.y, NEW.fd, alpha=0.01)
    assert (result.lower == -np.inf).all() and (result.upper == np.inf).all()


def test_a_fit_brings_its_loss_and_covariates():
    fit = fregre.fregre_huber(DATA.fd, DATA.bad, DATA.z, 4, k=1)
    result = fregre_conformal(fit, DATA.fd, DATA.bad, NEW.fd, 0.3, scalar_test=NEW.z)
    expected = conformal_fregre_lm(
        DATA.fd, DATA.bad, NEW.fd, DATA.z, NEW.z, 4, 0.3, method="huber", k=1
    )
    assert_allclose(result.to_frame(), expected.to_frame())


def test_calibrating_a_given_fit():
    fit = fregre.fregre_l1(DATA.fd[:20], DATA.y[:20])
    result = conformal_generic_regression(
        fit, DATA.fd, DATA.y, NEW.fd, calibration_indices=range(20, 39)
    )
    reach = np.sort(np.abs(DATA.y[20:] - fit.predict(DATA.fd[20:])))[17]
    assert_allclose(result.upper, fit.predict(NEW.fd) + reach)
    with pytest.warns(CalibrationWarning, match="no guarantee"):
        conformal_generic_regression(fit, DATA.fd, DATA.y, NEW.fd, calibration_indices=range(19))


def test_formulas_keep_the_index_and_incomplete_rows():
    new = table(1, 6).set_axis(list("uvwxyz"))
    new.loc["w", "weight"] = np.nan
    result = cv_conformal_regression("y ~ x + batch + log(weight)", table(), new, "huber")
    assert list(result.lower.dropna().index) == list("uvxyz")
    assert (result.upper - result.lower).max() < 1


def test_a_bandwidth_needs_kernel_regression():
    with pytest.raises(ValueError, match="kernel regression"):
        jackknife_plus(DATA.fd, DATA.y, NEW.fd, "fregre.lm", h_func=1)


@pytest.mark.parametrize("function", [conformal_fregre_lm, cv_conformal_regression, jackknife_plus])
@pytest.mark.parametrize("groups", [None, False])
def test_rows_with_one_id_are_held_out_together(function, groups):
    samples = np.arange(39) // 3
    scans = fregre.fdata(DATA.curves, DATA.grid, id=[f"s{number}" for number in samples])
    by_ids = function(scans, DATA.y, NEW.fd, alpha=0.3, groups=groups)
    assert_allclose(
        by_ids.upper, function(DATA.fd, DATA.y, NEW.fd, alpha=0.3, groups=samples).upper
    )
