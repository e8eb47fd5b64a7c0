"""Each of these rules of the linear screen has a case that is predicted worse without it."""

import numpy as np
import pytest

from fregre import fregre_robust, pred_rmse
from fregre.screening.settings import SETTINGS
from tests.screening.test_linear import MEAT, add_peaks, move_together


def error(response, contaminate, n, seed):
    """The test RMSE on Tecator when 15% of the n training rows are contaminated."""
    rng, truth = np.random.default_rng(seed), MEAT.metadata[response].to_numpy()
    train, test = np.split(rng.permutation(215), [n])
    curves, y = MEAT.data[train], truth[train]
    contaminate(curves, y, np.arange(round(0.15 * n)), rng)
    return pred_rmse(truth[test], fregre_robust(curves, y, ncomp=10).predict(MEAT.data[test]))


@pytest.mark.filterwarnings("ignore::fregre.errors.AmbiguousOutliersWarning")
@pytest.mark.parametrize(
    ("setting", "switched_off", "case"),
    [
        ("margin_few_components", 0.5, ("protein", add_peaks, 100, 1)),
        ("trims", (), ("protein", move_together, 100, 5)),
        ("masked", 1e9, ("fat", move_together, 50, 1)),
        ("isolated", 1e9, ("protein", add_peaks, 100, 1)),
    ],
)
def test_the_error_rises_without_the_rule(monkeypatch, setting, switched_off, case):
    with_rule = error(*case)
    monkeypatch.setitem(vars(SETTINGS), setting, switched_off)
    assert error(*case) > 1.15 * with_rule
