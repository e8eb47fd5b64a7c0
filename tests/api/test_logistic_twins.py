"""The twins of fdars for logistic fits, linearity and basis expansions."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre as fr

FDARS = json.loads((Path(__file__).parents[1] / "reference" / "logistic.json").read_text())
CURVES, Y = fr.fdata(np.array(FDARS["curves"])), np.array(FDARS["y"])


def test_the_fit_and_its_calibration_agree_with_fdars():
    fit = fr.functional_logistic(fr.fdata(CURVES.data, np.linspace(0, 1, 13)), Y)
    for name in ("probabilities", "predicted_classes", "intercept"):
        assert_allclose(getattr(fit, name), FDARS["fit"][name], 1e-6)
    assert_allclose(fit.beta_t.data[0], FDARS["fit"]["beta_t"], 1e-6)
    assert fit.accuracy == np.mean(fit.predicted_classes == Y)
    for kind, result in ("calibration", fr.fregre_calibration), ("ece", fr.fregre_ece):
        for name, expected in FDARS[kind].items():
            assert_allclose(getattr(result(fit, Y, 5), name), expected, 1e-6)
    with pytest.raises(ValueError, match="responses that the model was fitted to"):
        fr.fregre_ece(fit, 1 - Y)


@pytest.mark.parametrize("kind", ["bspline", "fourier"])
def test_basis_expansions_agree_with_fdars(kind):
    coefficients = fr.fdata2basis(fr.fdata(CURVES.data[:2], FDARS["grid"]), 8, kind)
    assert_allclose(coefficients, FDARS[kind][0], atol=1e-9)
    assert_allclose(fr.basis2fdata(coefficients, FDARS["grid"], type=kind).data, FDARS[kind][1])


def test_cv_fdata_classifies_labels_in_folds_that_keep_their_shares():
    labels = np.where(Y, "case", "control")
    found = fr.cv_fdata(CURVES, labels, fr.functional_logistic, kfold=5)
    assert found.metrics["accuracy"] == np.mean(found.oof_predictions == labels) > 0.6
    assert np.trace(found.metrics["confusion"]) == np.sum(found.oof_predictions == labels)
    assert np.ptp(np.bincount(found.folds, Y)[1:]) <= 1
    coded = fr.cv_fdata(CURVES, Y, fr.functional_logistic, kfold=5, type="classification")
    assert coded.metrics["accuracy"] == found.metrics["accuracy"]


def test_the_statistic_is_the_mean_over_directions_of_a_cramer_von_mises_statistic():
    y = CURVES.data[:, 3] ** 2
    fit, angles = fr.fregre_lm(CURVES, y, ncomp=2), np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    projections = (fit.scores @ [np.cos(angles), np.sin(angles)]).T
    sums = np.cumsum(fit.residuals[np.argsort(projections)], axis=1)
    expected = 2 * math.pi * np.mean(sums**2) / len(y)
    assert_allclose(fr.flm_test(CURVES, y, 5, ncomp=2).statistic, expected, 1e-3)


def test_flm_test_finds_the_curvature_of_fat_and_keeps_its_level():
    meat = fr.datasets.load_tecator()[:215]
    assert fr.flm_test(meat, meat.metadata["fat"]).p_value < 0.05
    errors = np.random.default_rng(0).normal(size=(60, 53))
    p_values = [fr.flm_test(CURVES, CURVES.data[:, 5] + e, 99, ncomp=5).p_value for e in errors]
    assert 0.35 < np.mean(p_values) < 0.65


def test_copies_in_groups_do_not_change_the_test_of_linearity():
    nir, rows = fr.datasets.load_nir()[:20], np.repeat(np.arange(20), 4)
    y = nir.metadata["y_clean"].to_numpy()
    once = fr.flm_test(nir.data, y, 2000, ncomp=8)
    copied = fr.flm_test(nir.data[rows], y[rows], 2000, ncomp=8, groups=rows)
    assert_allclose(*(np.mean(each.boot_stats) / each.statistic for each in (once, copied)), 0.05)
