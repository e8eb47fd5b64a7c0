"""Each rule of the linear screen has a case here that goes wrong without it."""

import numpy as np
import pandas as pd
import pytest

from fregre import fregre_lm, fregre_robust, pred_rmse
from fregre.screening.settings import SETTINGS
from tests.samples import bands
from tests.screening.test_linear import (
    MEAT,
    add_peaks,
    late_signal,
    move_together,
    raise_responses,
)


def error(response, contaminate, n, seed, share=0.15, ncomp=10):
    """The test RMSE on Tecator with contaminated training rows, over that with clean ones."""
    rng, truth = np.random.default_rng(seed), MEAT.metadata[response].to_numpy()
    train, test = np.split(rng.permutation(215), [n])
    curves, y = MEAT.data[train], truth[train]
    clean = fregre_lm(curves, y.copy(), ncomp=ncomp).predict(MEAT.data[test])
    contaminate(curves, y, np.arange(round(share * n)), rng)
    robust = fregre_robust(curves, y, ncomp=ncomp).predict(MEAT.data[test])
    return pred_rmse(truth[test], robust) / pred_rmse(truth[test], clean)


def with_band(data, amounts):
    """The curves with one more constituent."""
    return data.curves + np.outer(amounts, np.exp(-0.5 * ((data.grid - 1000) / 40) ** 2))


@pytest.mark.filterwarnings("ignore::fregre.errors.AmbiguousOutliersWarning")
@pytest.mark.parametrize(
    ("setting", "switched_off", "case"),
    [
        ("margin_few_components", 0.5, ("protein", add_peaks, 100, 1)),
        ("trims", (), ("protein", move_together, 100, 5)),
        ("masked", 1e9, ("fat", move_together, 50, 1)),
        ("isolated", 1e9, ("protein", add_peaks, 100, 1)),
        ("optimism", 0, ("protein", raise_responses, 21, 7, 0.3, 6)),
    ],
)
def test_the_error_rises_without_the_rule(monkeypatch, setting, switched_off, case):
    with_rule = error(*case)
    monkeypatch.setitem(vars(SETTINGS), setting, switched_off)
    assert error(*case) > 1.15 * with_rule


# Without the rule that names it, each case has 1.8 to 3.8 times the clean error.
CASES = {
    "rows of high leverage are offered to a wider set": ("protein", raise_responses, 40, 4),
    "a wider set without isolated curves is tried": ("protein", raise_responses, 40, 6),
    "the start uses small models": ("protein", add_peaks, 100, 5),
    "outlyingness is taken at three ridges": ("protein", move_together, 50, 0),
    "a cluster competes with the strict set": ("protein", move_together, 100, 4),
}


@pytest.mark.parametrize("rule", CASES)
def test_the_error_stays_near_the_clean_one(rule):
    assert error(*CASES[rule]) < 1.5


def test_a_batch_that_a_wider_set_predicts_stays():
    for seed in range(3):
        data, rng = bands(seed, 100), np.random.default_rng(seed)
        batch = np.arange(100) // 10
        y = data.y + (batch == 0) * (5 + 0.4 * rng.normal(size=100))
        fit = fregre_robust(with_band(data, batch == 0), y, ncomp=3, groups=batch)
        assert not fit.set_aside[:10].any()


def test_rows_alone_in_their_levels_do_not_shrink_the_scale():
    data, level = bands(), np.minimum(np.arange(60), 25)
    y, x = data.y + 3 * np.sin(level), data.fd.to_series()
    frame = pd.DataFrame({"y": y, "level": pd.Categorical(level), "x": x})
    assert not fregre_robust("y ~ fpc(x, 3) + level", frame).set_aside.any()


def test_outliers_are_found_when_most_rows_share_one_curve():
    data, rows = bands(n=100), np.where(np.arange(100) < 60, 0, np.arange(100))
    y = data.truth[rows] + (data.y - data.truth) + (np.arange(100) >= 97)
    assert fregre_robust(data.curves[rows], y, ncomp=3).set_aside[97:].all()


def test_few_rows_with_wild_errors_lose_only_the_wildest():
    data = bands(3, 12)
    y = data.y + np.random.default_rng(3).standard_cauchy(12) ** 3
    assert fregre_robust(data.fd, y, ncomp=1).set_aside.sum() <= 2


def test_isolated_curves_do_not_choose_the_number_of_components():
    curves, y, _ = late_signal(1, 50)
    add_peaks(curves, y, np.arange(5), np.random.default_rng(1))
    assert fregre_robust(curves, y, progress=False).ncomp >= 4


def test_the_tail_of_a_skewed_response_is_no_cluster():
    for seed in (3, 5, 6):
        y = np.random.default_rng(seed + 100).lognormal(size=30)
        assert not fregre_robust(bands(seed, 30).fd, y, ncomp=2).set_aside.any()


def test_the_top_of_a_rating_scale_is_no_cluster():
    y = np.append(np.full(8, 10.0), np.random.default_rng(0).integers(0, 5, 32))
    assert not fregre_robust(bands(0, 40).fd, y, ncomp=2).set_aside.any()


@pytest.mark.parametrize(
    ("seed", "count", "noise", "raised"), [(0, 25, 0.22, 0), (2, 12, 0.05, 25), (4, 12, 0.05, 25)]
)
def test_a_second_kind_of_sample_is_in_no_cluster(seed, count, noise, raised):
    data, rng = bands(seed, 120), np.random.default_rng(seed + 100)
    is_second = np.arange(120) < count
    curves = with_band(data, 0.1 * (is_second + noise * rng.normal(size=120)))
    y = 5 * is_second + 0.3 * rng.normal(size=120)
    y[120 - raised :] += rng.uniform(3, 8, raised)
    assert not fregre_robust(curves, y, ncomp=4).set_aside[is_second].any()


def test_a_rare_kind_of_curve_does_not_join_a_cluster():
    data, rng = bands(n=100), np.random.default_rng(0)
    y = data.y.copy()
    raise_responses(data.curves, y, np.arange(30), rng)
    amounts = (np.arange(100) >= 92) * rng.uniform(0.8, 1.2, 100)
    fit = fregre_robust(with_band(data, amounts), y + 3.5 * data.y.std() * amounts, ncomp=4)
    assert fit.set_aside[:30].all() and not fit.set_aside[92:].any()
