"""The screen of fregre_auto. Each of its rules has a case that goes wrong without it."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from fregre import fregre_auto
from fregre.api.calls import read_call
from fregre.datasets import load_tecator
from fregre.errors import AmbiguousOutliersWarning
from fregre.methods.auto.screening import screening_models
from fregre.methods.registry import make_method
from fregre.screening.kernel import KernelScreen
from fregre.screening.kernel_settings import KernelScreenSettings
from tests.samples import bands

NEVER = np.inf


class Case:
    """Clean samples that a function changes in place, and the rows that should be set aside."""

    def __init__(self, change, n, seed):
        data = bands(seed, n)
        self.curves, self.y, self.truth, self.grid = data.curves, data.y, data.truth, data.grid
        self.rng, self.groups, self.wrong = np.random.default_rng(seed), None, np.zeros(n, bool)
        change(self)

    def contaminate(self, share):
        self.wrong[: round(share * len(self.y))] = True
        return self.wrong

    def peak(self, place, width=40):
        return np.exp(-0.5 * ((self.grid - place) / width) ** 2)

    def mistakes(self, **changes):
        method = make_method("auto")
        call = read_call(method, self.curves, self.y, None, None, None, self.groups, None)
        screen = KernelScreen(screening_models, settings=replace(KernelScreenSettings(), **changes))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return int(np.sum(screen(method.procedure(call).layout, call.data) == self.wrong))


def noisy(case):
    case.y += 1.5 * case.rng.standard_normal(len(case.y))


def skewed_noise(case):
    case.y += 2 * case.rng.exponential(size=len(case.y))


def many_raised(case):
    rows = case.contaminate(0.3)
    case.y[rows] += case.rng.uniform(2, 5, rows.sum()) * case.y.std()


def precise(case):
    """Five constituents, measured so well that one wrong response in a start ruins the fit."""
    heights = case.rng.uniform(size=(len(case.y), 5))
    case.curves[:] = heights @ case.peak(np.linspace(1000, 1600, 5)[:, None], 70)
    case.curves += 1e-4 * case.rng.standard_normal(case.curves.shape)
    case.y[:] = heights[:, 1] + 1e-3 * case.rng.standard_normal(len(case.y))


def precise_and_raised(case):
    precise(case)
    many_raised(case)


def precise_and_swapped(case):
    precise(case)
    rows = np.flatnonzero(case.contaminate(0.2))
    case.y[rows] = case.y[np.roll(rows, 1)]


def skewed_and_raised(case):
    case.y[:] = -np.exp(case.y / 1.5)
    many_raised(case)


def half_raised(case):
    rows = case.contaminate(0.5)
    case.y[rows] += case.rng.uniform(2, 5, rows.sum()) * case.y.std()


def noisy_and_raised(case):
    case.y += 0.8 * case.rng.standard_normal(len(case.y))
    many_raised(case)


def slightly_raised(case):
    case.y[case.contaminate(0.3)] += 0.9


def wrong_unit(case):
    case.y += 40
    case.y[case.contaminate(0.3)] *= 10


def wrong_unit_of_replicates(case):
    case.curves[:] = case.curves[np.arange(len(case.y)) // 4 * 4]
    case.y[:] = case.y[np.arange(len(case.y)) // 4 * 4] + 40
    case.curves += 0.001 * case.rng.standard_normal(case.curves.shape)
    case.y[case.contaminate(0.2)] *= 10


def wild_curves(case):
    rows = case.contaminate(0.08)
    case.curves[rows, 5] = np.geomspace(1e4, 1e30, rows.sum())


def bad_leverage(case):
    direction = (case.y - case.y.mean()) @ case.curves / (len(case.y) * case.y.std())
    rows = case.contaminate(0.15)
    case.curves[rows] += case.rng.uniform(5, 7, (rows.sum(), 1)) * direction


def spikes(case):
    rows = np.flatnonzero(case.contaminate(0.1))
    case.curves[rows, 3 + 5 * rows % 37] += 1


def stretched(case, share=0.1):
    rows = case.contaminate(share)
    case.curves[rows] += 3 * (case.curves[rows] - case.curves.mean(axis=0))


def two_stretched(case):
    stretched(case, 2 / len(case.y))


def one_absurd_curve(case):
    case.curves[case.contaminate(1 / len(case.y)), 0] += 20


def one_rare_curve(case):
    case.curves[0] += 0.5 * case.peak(1000)


def recurring_curves(case):
    rows = len(case.y) // 12
    places = case.rng.uniform(940, 1040, (rows, 1))
    case.curves[:rows] += case.rng.uniform(0.1, 0.3, (rows, 1)) * case.peak(places, 25)


def few_groups(case):
    case.groups = np.arange(len(case.y)) % 6
    case.y += np.where(case.groups == 0, 1.5, 0)
    case.curves += 0.05 * (case.groups == 0)[:, None] * case.peak(1000)


# The setting that switches a rule off, its value, and the case with its rows and seed.
RULES = [
    ("fewest_rows", 0, noisy, 10, 3),
    ("fewest_groups", 0, few_groups, 60, 0),
    ("wild_curve", NEVER, wild_curves, 60, 0),
    ("wild_number", NEVER, wrong_unit_of_replicates, 60, 0),
    ("trims", (), precise_and_swapped, 24, 0),
    ("one_sided_share", 1, many_raised, 24, 6),
    ("halved_rows", NEVER, half_raised, 60, 0),
    ("two_sets", 0, slightly_raised, 24, 0),
    ("unexplained", NEVER, precise_and_raised, 24, 5),
    ("large_share", NEVER, noisy_and_raised, 24, 0),
    ("tail_gain", 0, skewed_noise, 24, 6),
    ("optimism", 0, noisy, 24, 1),
    ("rounds", 1, many_raised, 24, 0),
    ("least_misfit", 0, recurring_curves, 60, 0),
    ("leverage_limit", NEVER, bad_leverage, 60, 0),
    ("absurd", NEVER, one_absurd_curve, 24, 1),
    ("rare_count", 0, one_rare_curve, 24, 0),
    ("rare_harm", 0, one_rare_curve, 24, 0),
    ("rare_harm", NEVER, two_stretched, 24, 0),
    ("alone", NEVER, spikes, 60, 0),
    ("harm", 0, recurring_curves, 60, 0),
    ("harm", NEVER, stretched, 60, 0),
    ("prior_rows", NEVER, wrong_unit, 60, 1),
    ("shortfalls", (0,), skewed_and_raised, 48, 3),
]


@pytest.mark.parametrize(("setting", "off", "change", "n", "seed"), RULES)
def test_each_rule_has_a_case_that_needs_it(setting, off, change, n, seed):
    case = Case(change, n, seed)
    assert case.mistakes() == 0
    assert case.mistakes(**{setting: off}) > 0


@pytest.mark.parametrize("sign", [1, -1])
def test_three_in_ten_raised_responses_do_not_break_the_fit(sign):
    meat = load_tecator()[:215]
    fat, rng = meat.metadata["fat"].to_numpy(), np.random.default_rng(0)
    train, test = np.split(rng.permutation(215), [150])
    y = fat[train] + (np.arange(150) < 45) * rng.uniform(2, 5, 150) * fat.std()
    fit = fregre_auto(meat.data[train], sign * y)
    assert fit.set_aside[:45].all()
    assert np.sqrt(np.mean((sign * fit.predict(meat.data[test]) - fat[test]) ** 2)) < 0.8


@pytest.mark.parametrize("offset", [1.2, 40])
def test_two_sets_of_equal_size_get_a_warning(offset):
    data = bands(0, 80)
    with pytest.warns(AmbiguousOutliersWarning, match="two large sets"):
        fregre_auto(data.fd, data.y + offset * (np.arange(80) % 2))


def test_blanks_do_not_make_outliers_of_the_other_rows():
    data = bands(0, 60)
    y = np.maximum(data.y - np.quantile(data.y, 0.7), 0)
    assert fregre_auto(data.fd, y).set_aside[y > 0].mean() < 0.2


def test_replicates_confirm_a_rare_curve_whatever_harm_it_does():
    case, samples = Case(one_rare_curve, 24, 0), np.repeat(np.arange(24), 2)
    assert case.mistakes(rare_harm=0) == 1
    case.curves = case.curves[samples] + 0.003 * case.rng.standard_normal((48, 41))
    case.y, case.wrong, case.groups = case.y[samples], case.wrong[samples], samples
    assert case.mistakes(rare_harm=0) == 0
