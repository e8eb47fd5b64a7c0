"""Classes in `fregre_auto`. tests/equivalence crosses them with the other features."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import fregre as fr
from fregre.methods.auto.classes.scaling import fit_scaling

GRID = np.linspace(0, 1, 30)
BANDS = np.exp(-0.5 * ((GRID - np.linspace(0.1, 0.9, 5)[:, None]) / 0.06) ** 2)


def samples(sizes, seed=0, gap=6.0):
    """Curves and labels. Each class has one band that is `gap` standard deviations higher."""
    rng, codes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    heights = rng.normal(size=(len(codes), 5)) + gap * np.eye(5)[codes]
    curves = 10 + heights @ BANDS + rng.normal(0, 0.1, (len(codes), len(GRID)))
    return fr.fdata(curves, GRID), np.array(list("abcde"), object)[codes]


CURVES, LABELS = samples([20, 20, 20])
NEW, NEW_LABELS = samples([10, 10, 10], 1)


@cache
def fitted(linear=False):
    return fr.fregre_auto(CURVES, LABELS, linear=linear)


@pytest.mark.parametrize("linear", [False, True])
def test_separate_classes_are_predicted_with_confidence(linear):
    fit = fitted(linear)
    found = fit.predict(NEW, type="prob")
    assert list(found) == ["a", "b", "c"] and found.max(axis=1).median() > 0.95
    assert_allclose(found.sum(axis=1), 1)
    assert (fit.predict(NEW) == NEW_LABELS).all() and not fit.set_aside.any()
    assert fit.glance()["accuracy"].item() == 1 and "Held-out accuracy" in str(fit.summary())


@pytest.mark.parametrize("kind", [bool, int, float, pd.Categorical])
def test_two_values_are_classes(kind):
    y = kind(LABELS == "a") if kind is pd.Categorical else (LABELS == "a").astype(kind)
    found = fr.fregre_auto(CURVES, y, linear=True).predict(NEW)
    assert found.dtype == np.asarray(y).dtype and (found == (NEW_LABELS == "a")).all()


def test_wrong_labels_are_named_with_what_they_look_like():
    given, rows = LABELS.copy(), [0, 1, 25, 26, 50, 51]
    given[rows] = list("bcacab")
    fit = fr.fregre_auto(CURVES, given)
    suspects = fit.outliers().reset_index().query("kind == 'suspect label'")
    assert suspects.index.tolist() == np.flatnonzero(fit.set_aside).tolist() == rows
    assert (suspects["looks_like"] == LABELS[rows]).all()
    assert fit.predict(NEW, type="prob").max(axis=1).median() > 0.95


@pytest.mark.parametrize("gap", [1.0, 8.0, 2000.0])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_rare_class_is_not_set_aside(size, gap):
    curves, labels = samples([30, 30])
    rare = samples([0, 0, size + 5], 2, gap)[0].data
    fit = fr.fregre_auto(np.vstack([curves.data, rare[:size]]), [*labels, *"c" * size])
    assert 2 * fit.set_aside[60:].sum() < size
    assert ("only one sample" in str(fit)) == (size == 1)
    assert gap == 1 or size == 1 or (fit.predict(rare[size:]) == "c").mean() >= 0.8


def test_a_wild_curve_is_set_aside():
    curves = CURVES.data.copy()
    curves[7] *= 1e6
    fit = fr.fregre_auto(curves, LABELS)
    assert fit.set_aside[7] and fit.outliers()["kind"].iloc[7] == "unusual curve"
    assert (fit.predict(NEW.data) == NEW_LABELS).all()


def test_a_curve_of_no_class_is_flagged():
    assert fitted().outliers(samples([0, 0, 0, 10], 3, 10.0)[0])["flagged"].all()
    assert fitted().outliers(NEW)["flagged"].mean() <= 0.1


def test_random_labels_give_even_probabilities():
    fit = fr.fregre_auto(*samples([30, 30], gap=0.0))
    assert fit.glance()["accuracy"].item() < 0.7
    assert fit.predict(samples([50], 1, 0.0)[0], type="prob").max(axis=1).mean() < 0.7


def test_six_samples_do_not_give_certainty():
    curves, labels = samples([3, 3], gap=20.0)
    assert 0.8 < fr.fregre_auto(curves, labels).predict(type="prob").max(axis=1).mean() < 0.98


def test_scaling_finds_the_slope_and_the_wrong_labels():
    rng = np.random.default_rng(0)
    score = rng.uniform(-0.5, 0.5, 5000)
    second = rng.random(5000) < expit(20 * score)
    given = second ^ (rng.random(5000) < 0.1)
    found = fit_scaling(np.array([-score, score]), np.array([~given, given]), np.ones(5000))
    assert np.abs(found.probabilities[1] - expit(20 * score)).max() < 0.05
    assert found.wrong.mean() == pytest.approx(0.1, abs=0.015)


def test_a_linear_fit_predicts_a_class_that_lies_between_two_others():
    """The largest fitted indicator alone would hardly ever be that of the middle class."""
    rng, codes = np.random.default_rng(0), np.arange(300) % 3
    curves = (rng.normal(size=(300, 5)) + np.outer(codes, [6, 0, 0, 0, 0])) @ BANDS
    fit = fr.fregre_auto(curves[:90], pd.Categorical(codes[:90]), linear=True)
    assert (fit.predict(curves[90:]) == codes[90:]).mean() > 0.9


def test_the_equations_give_the_probabilities():
    rows = np.column_stack([np.ones(len(NEW)), NEW.data])
    slopes = fitted(True).equation()["coefficient"].to_numpy().reshape(3, -1)
    assert_allclose(softmax(rows @ slopes.T, 1), fitted(True).predict(NEW, type="prob"), atol=1e-9)
    assert list(fitted(True).beta_t.id) == ["a", "b", "c"]
    two = fr.fregre_auto(CURVES, LABELS == "a", linear=True)
    found = expit(rows @ two.equation()["coefficient"].to_numpy())
    assert_allclose(found, two.predict(NEW, type="prob")[True], atol=1e-9)


def test_it_is_validated_compared_updated_and_drawn():
    assert fitted(True).validate().accuracy == 1
    assert (fr.augment(fitted(), NEW)["class"] == NEW_LABELS).all()
    assert fr.update(fitted(), linear=True).call == fitted(True).call
    assert len(fitted().plot().axes) == 4
    methods = {"auto": {"linear": True}, "glm": {}}
    given = np.where(LABELS == "a", "yes", "no")
    found = fr.fregre_compare(CURVES, given, ncomp=3, methods=methods, nfold=3)
    assert (found.table["error_rate"] == found.predictions.ne(given, axis=0).mean()).all()
    assert found.table["error_rate"].max() < 0.1 and "error_rate" in str(found) and found.plot()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.fregre_auto(CURVES, LABELS, groups=LABELS), "two samples each"),
        (lambda: fitted().predict(NEW, interval="prediction"), "no interval"),
        (lambda: fitted().equation(), "linear=True"),
        (lambda: fr.anova(fitted(True)), "classes.*fregre_glm"),
        (lambda: fr.fregre_saliency(fitted()), "classes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
