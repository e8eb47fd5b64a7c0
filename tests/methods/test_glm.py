"""Logistic and Poisson regression, against R and against closed forms."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import poisson

import fregre as fr
from fregre.methods.glm.family import Poisson

R = json.loads((Path(__file__).parents[1] / "reference" / "glm.json").read_text())
NIR, Z = fr.datasets.load_nir(), np.array(R["z"])
GRID = np.linspace(0, 1, 30)
SHAPES = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, 9), GRID))
BETA = np.array([2.0, -3, 3]) @ SHAPES[:3]


def simulate(seed, n=300):
    """Curves, their true logits, and labels."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n, 8)) / np.arange(1, 9)
    eta = scores[:, :3] @ [2.0, -3, 3]
    return fr.fdata(scores @ SHAPES, GRID), eta, rng.random(n) < expit(eta)


def assert_agrees(fit, expected, tolerance):
    assert_allclose(fit.coefficients, expected["coefficients"], tolerance)
    assert_allclose(fit.std_errors, expected["std_errors"], tolerance)
    assert_allclose(fit.tidy()["p_value"], expected["p_values"], atol=tolerance)
    assert_allclose(fit.predict(NIR[:5], Z[:5]), expected["fitted"], tolerance)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("kind", ["plain", "weighted"])
def test_agrees_with_glm(family, kind):
    expected, weights = R[family][kind], np.array(R["w"]) if kind == "weighted" else None
    fit = fr.fregre_glm(NIR, R[family]["y"], Z, 3, family=family, weights=weights)
    assert_agrees(fit, expected, 1e-8)
    for name in ("deviance", "null_deviance", "aic", "bic"):
        assert_allclose(getattr(fit, name), expected[name], 1e-8)
    assert_allclose(fr.anova(fit)["p_value"], expected["p_terms"], 1e-6)
    limits = fit.predict(NIR[:5], Z[:5], "link", interval="confidence")
    assert_allclose((limits["upr"] - limits["fit"]) / 1.959963984540054, expected["link_errors"])
    assert_allclose(fr.update(fit, vcov="HC3").std_errors, expected["hc3"], 1e-8)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_agrees_with_glmrob(family):
    y = R[family]["outlying"]
    fit = fr.fregre_glm(NIR, y, Z, 3, family=family, robust=True)
    assert (fit.curve_weights == 1).all()
    assert_agrees(fit, R[family]["robust"], 1e-5)


def test_hubers_moments_of_counts_are_the_sums():
    means, counts = np.array([0.01, 0.7, 1.9, 6.0, 80.0]), np.arange(300)[:, None]
    pearson, chances = (counts - means) / np.sqrt(means), poisson.pmf(counts, means)
    psi = pearson.clip(-1.345, 1.345)
    sums = [(chances * each).sum(axis=0) for each in (psi, psi * pearson, psi**2)]
    assert_allclose(Poisson().huber_moments(np.log(means), 1.345), sums, atol=1e-12)


def test_separated_classes_maximise_firths_penalised_likelihood():
    x, eta, _ = simulate(0, 40)
    fit = fr.fregre_glm(x, eta > 0, ncomp=3)
    design = np.column_stack([np.ones(40), fit.scores])

    def cost(coefficients):
        logits = design @ coefficients
        information = (design.T * expit(logits) * expit(-logits)) @ design
        return -log_expit(np.sign(eta) * logits).sum() - np.linalg.slogdet(information)[1] / 2

    assert_allclose(fit.coefficients, minimize(cost, np.zeros(4), tol=1e-9).x, 1e-4)
    assert fit.firth and fit.converged and "Firth" in str(fit) and "Firth" in str(fit.summary())
    assert (fr.update(fit, vcov="HC3").std_errors > 0.7 * fit.std_errors).all()


@pytest.mark.parametrize(("family", "expected"), [("binomial", 0.5 / 11), ("poisson", 0.5 / 10)])
def test_a_level_without_events_gets_half_an_event(family, expected):
    data = pd.DataFrame({"y": [0] * 10 + [0, 1] * 5, "level": ["a"] * 10 + ["b"] * 10})
    assert_allclose(fr.fregre_glm("y ~ level", data, family=family).fitted_values[0], expected)


@pytest.mark.parametrize("options", [{"ncomp": 3}, {"basis": "smooth"}])
def test_flipped_labels_among_the_clearest_cases_are_set_aside(options):
    x, eta, y = simulate(1)
    flipped = np.abs(eta) > np.quantile(np.abs(eta), 0.9)
    clean, robust = (fr.fregre_glm(x, each, robust=True, **options) for each in (y, y ^ flipped))
    plain = fr.fregre_glm(x, y ^ flipped, **options)
    errors = [np.linalg.norm(fit.beta_t.data - BETA) for fit in (clean, robust, plain)]
    assert errors[1] < 1.5 * errors[0] < errors[2]
    assert not clean.set_aside.any() and robust.set_aside[flipped].mean() > 0.9
    assert robust.outliers()["flagged"].to_numpy()[robust.set_aside].all()


def test_a_far_curve_loses_its_weight():
    x, eta, _ = simulate(2)
    counts, curves = np.random.default_rng(0).poisson(np.exp(1 + eta / 5)), x.data.copy()
    curves[:3] = 12 * SHAPES[0]
    counts[:3] = 0
    fit = fr.fregre_glm(fr.fdata(curves, GRID), counts, ncomp=3, family="poisson", robust=True)
    assert (fit.curve_weights[:3] < 0.2).all()
    assert np.linalg.norm(fit.beta_t.data - BETA / 5) < 0.25 * np.linalg.norm(BETA / 5)


def test_overdispersed_counts_get_wider_errors_and_intervals():
    (x, eta, _), rng = simulate(3, 600), np.random.default_rng(0)
    counts = rng.poisson(np.exp(3 + eta / 10) * rng.gamma(8, 1 / 8, 600))
    fit = fr.fregre_glm(x[:300], counts[:300], ncomp=3, family="poisson")
    assert fit.vcov == "HC3" and "overdispersed" in str(fit)
    assert 0.92 < fit.validate(x[300:], counts[300:]).coverage < 0.99


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"groups": np.arange(120) // 2}])
def test_curves_that_separate_the_classes_are_significant(options):
    x, eta, _ = simulate(0, 120)
    assert fr.anova(fr.fregre_glm(x, eta > 0, ncomp=8, **options))["p_value"].iloc[0] < 1e-4


def test_robust_errors_of_overdispersed_counts_are_not_too_small():
    x, eta, _ = simulate(3)
    counts = np.random.default_rng(0).poisson(
        np.exp(8 + eta / 30) * np.random.default_rng(1).gamma(20, 0.05, 300)
    )
    plain = fr.fregre_glm(x, counts, ncomp=3, family="poisson")
    ratios = fr.update(plain, robust=True).std_errors / plain.std_errors
    assert ((ratios > 1) & (ratios < 1.5)).all()  # a median's is 1.25 times that of a mean


@cache
def labelled(names=("no", "yes"), robust=False):
    x, _, y = simulate(4, 80)
    data = pd.DataFrame({"y": np.array(names)[y.astype(int)], "x": x.to_series()})
    return fr.fregre_glm("y ~ x", data, robust=robust), data


@pytest.mark.parametrize("robust", [False, True])
def test_swapping_the_classes_changes_only_signs(robust):
    (first, data), (second, _) = labelled(robust=robust), labelled((10**17 + 1, 10**17), robust)
    assert_allclose(first.coefficients, -second.coefficients, 1e-6)
    assert_allclose(first.std_errors, second.std_errors, 1e-6)
    is_yes = first.predict(data, type="class") == "yes"
    assert is_yes.equals(second.predict(data, type="class") == 10**17)
    assert_allclose(first.outliers()["std_residual"], second.outliers()["std_residual"], 1e-6)


def test_the_search_scores_the_deviance_of_held_out_rows():
    fit, data = labelled()
    curve = fit._training.learned.cv
    held_out = np.empty(len(data))
    for fold in range(10):
        rows = curve.folds == fold
        held_out[rows] = fr.fregre_glm("y ~ fpc(x, 2)", data[~rows]).predict(data[rows])
    own = np.where(data["y"] == "yes", held_out, 1 - held_out)
    assert_allclose(curve.errors[1], -2 * np.log(own).mean(), 1e-3)


def test_validation_counts_what_was_predicted():
    fit, data = labelled()
    data = data.assign(half=np.arange(80) // 40)
    data.loc[0, "y"], data.loc[1, "y"] = None, "maybe"
    found, known = fit.validate(data, by="half"), data[1:]
    correct = fit.predict(known, type="class") == known["y"]
    assert (found.n, found.n_dropped, found.accuracy) == (79, 1, correct.mean())
    assert_allclose(found.balanced_accuracy, correct.groupby(known["y"]).mean().mean())
    assert_allclose(found.figures.loc[[0, 1], "accuracy"], correct.groupby(known["half"]).mean())
    assert found.confusion.index.tolist() == ["no", "yes", "(other)"]
    assert np.trace(found.confusion) == correct.sum()
    rest = data[2:]
    assert_allclose(
        fit.validate(rest).brier, ((fit.predict(rest) - (rest["y"] == "yes")) ** 2).mean()
    )
    assert fr.augment(fit, data)["kind"].iloc[1] == "suspect label"


def test_explainers_work_on_the_scale_of_probabilities():
    fit = fr.functional_logistic(NIR, R["binomial"]["y"], ncomp=1)
    dependence, effects = fr.fregre_pdp(fit, NIR), fr.fregre_ale(fit, NIR)
    assert_allclose(
        dependence.pdp_curve, expit(fit.intercept + fit.coefficients[1] * dependence.grid_values)
    )
    at_edges = expit(fit.intercept + fit.coefficients[1] * effects.bin_edges)
    assert_allclose(effects.ale_values - effects.start_value, at_edges[1:] - at_edges[0])
    assert_allclose(fr.fregre_beta_decomp(fit).coefficients, fit.coefficients[1:])
    bands = fr.fregre_bootstrap_ci(fit, 20, conditional=True)
    assert ((bands.lower <= bands.center) & (bands.center <= bands.upper)).all()


def test_a_smooth_term_goes_with_a_search_for_another():
    (x, _, y), v = simulate(5, 60), fr.fdata(simulate(6, 60)[0].data[:, ::10])
    fit = fr.fregre_glm("y ~ smooth(x) + fpc(v)", {"x": x, "v": v, "y": y})
    assert fr.anova(fit)["p_value"].lt(0.05).tolist() == [True, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fr.fregre_glm(NIR, np.arange(200) % 3), "two values.*fregre_auto"),
        (lambda fit: fr.fregre_glm(NIR, Z, family="poisson"), "whole numbers"),
        (lambda fit: fr.fregre_glm(NIR, Z > 0, family="gamma"), "binomial"),
        (lambda fit: fr.fregre_glm(NIR, Z > 0, basis="pls"), "fregre_glm.*pls"),
        (lambda fit: fr.fregre_glm(NIR, Z > 0, ncomp=2, weights=1.0 * (Z > 0)), "same response"),
        (lambda fit: fit.predict(interval="prediction"), "class has no interval"),
        (lambda fit: fit.transfer(NIR), "transfer.*fregre_glm"),
        (lambda fit: fr.fregre_influence(fit), "fregre_glm has a link"),
        (lambda fit: fr.fregre_conformal(fit, test_data=labelled()[1]), "holds classes"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(labelled()[0])


@pytest.mark.parametrize("options", [{}, {"basis": "smooth"}])
def test_proportions_as_weighted_rows_equal_their_cases(options):
    curves, eta, _ = simulate(3, 40)
    yes = np.random.default_rng(0).binomial(10, expit(eta / 4))
    rows, y, counts = np.tile(np.arange(40), 2), np.repeat([1, 0], 40), np.append(yes, 10 - yes)
    cases, x = np.repeat(np.arange(80), counts), curves.data[rows]
    table = fr.fregre_glm(x, y, weights=counts, **options)
    long = fr.fregre_glm(x[cases], y[cases], **options)
    assert_allclose(table.predict(x), long.predict(x), atol=1e-3)
    assert_allclose(np.log(fr.anova(table)["p_value"]), np.log(fr.anova(long)["p_value"]), 0.02)
    assert_allclose([table.accuracy, table.r_squared], [long.accuracy, long.r_squared], 1e-3)
    if not options:
        # Groups of nine rows cut through the pairs, whose order must not matter.
        swapped = fr.fregre_glm(x, 1 - y, None, table.ncomp, weights=np.roll(counts, 40))
        found = (fr.fregre_calibration(each, n_groups=9) for each in (table, swapped))
        assert_allclose(*(each.hosmer_lemeshow_chi2 for each in found))
        assert fr.update(table, ncomp=3).validate().accuracy > table.accuracy - 0.05


def test_a_rare_class_far_from_the_rest_keeps_its_weight():
    curves, y = simulate(0, 200)[0].data.copy(), np.arange(200) % 14 == 0
    curves[y] += 15 * SHAPES[1]
    fit = fr.fregre_glm(curves, y, ncomp=3, robust=True)
    assert np.median(fit.curve_weights[y]) == 1
    assert fit.probabilities[y].mean() > 0.85


def test_a_robust_fit_sees_the_overdispersion_of_small_counts():
    for seed in range(8):
        curves, eta, _ = simulate(seed, 200)
        rng = np.random.default_rng(seed)
        y = rng.poisson(1.5 * np.exp(eta / 4) * rng.gamma(0.7, 1 / 0.7, 200))
        assert fr.fregre_glm(curves, y, ncomp=3, family="poisson", robust=True).vcov == "HC3"
