"""Functions that take a fit keep its weights and groups, or say that they cannot."""

from functools import cache

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fregre
from tests.equivalence.features import NUMBER
from tests.equivalence.samples import EVEN_GRID, labelled, one_table, simulate

TRAINING = one_table(labelled(simulate(0, 42, EVEN_GRID, NUMBER)))
SHUFFLED = TRAINING.sample(frac=1, random_state=0)
NEW = one_table(labelled(simulate(1, 6, EVEN_GRID, NUMBER)))


@cache
def fit_by_names():
    return fregre.fregre_huber("y ~ fpc(x, 3)", TRAINING, groups="subject", weights="w")


def test_every_prediction_interval_uses_the_weights_of_new_samples():
    fit = fit_by_names()
    expected = fit.predict(NEW, interval="prediction")[["lwr", "upr"]]
    twin = fregre.fregre_prediction_interval(fit, new_data=NEW).to_frame()
    assert_allclose(fregre.augment(fit, NEW)[["lwr", "upr"]], expected)
    assert_allclose(fit.validate(NEW).to_frame()[["lwr", "upr"]], expected)
    assert_allclose(twin[["lower", "upper"]], expected)


def split_conformal(fit, data=None):
    return fregre.fregre_conformal(fit, data, test_data=NEW, alpha=0.3).to_frame()


def generic_conformal(fit, data=None):
    with pytest.warns(fregre.CalibrationWarning, match="was fitted to"):
        return fregre.conformal_generic_regression(fit, data, newdata=NEW, alpha=0.3).to_frame()


@pytest.mark.parametrize("conformal", [split_conformal, generic_conformal])
def test_training_rows_passed_again_keep_named_groups_and_weights(conformal):
    assert_frame_equal(conformal(fit_by_names(), SHUFFLED), conformal(fit_by_names()))


@pytest.mark.parametrize(("argument", "column"), [("groups", "subject"), ("weights", "w")])
def test_groups_and_weights_given_as_values_are_never_dropped_silently(argument, column):
    fit = fregre.fregre_huber("y ~ fpc(x, 3)", TRAINING, **{argument: TRAINING[column]})
    expected = split_conformal(fit)
    try:
        actual = split_conformal(fit, SHUFFLED)
    except ValueError as error:
        assert argument in str(error)
    else:
        assert_frame_equal(actual, expected)


def test_update_keeps_groups_and_weights():
    updated = fregre.update(fit_by_names(), ". ~ . + z", method="lm", data=SHUFFLED)
    direct = fregre.fregre_lm("y ~ fpc(x, 3) + z", TRAINING, groups="subject", weights="w")
    assert_frame_equal(updated.tidy(), direct.tidy())
