"""Robustness weights for the rows from which a robust fit learns its PLS directions.

PLS can fit an outlier with one or two components, so the residuals do not reveal it. Each row's
weight therefore depends on its cross-validated error.
"""

from dataclasses import replace

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases.pls_recurrence import Regression, WeightedPls, batch_size
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, rounding_floor, tau_scale

# A row has weight 1 up to the first of these scales of the errors, and weight 0 from the second.
_FULL_WEIGHT, _REJECTED = 3.0, 5.0
# The first round winsorises the responses at this many MADs from their median.
_FIRST_CLIP = 2.0
_ROUNDS = 5
# Rows are rejected only if that lowers the errors of the other rows to this share.
_WORTH_REJECTING = 0.93
_SETTLED = 0.1
_MOST_COMPONENTS = 15


def robustness_weights(regression: Regression, weights: Array, folds: Rows) -> Array:
    """A factor from 0 to 1 on each row's prior weight. It does not depend on `ncomp`."""
    y, (n, m), root = regression.y, regression.curves.shape, np.sqrt(weights)
    ncomp = min(_MOST_COMPONENTS, m, (n - regression.fixed.shape[1]) // 3)
    factors, deviations = np.ones(n), y - median(y)
    if ncomp < 1 or not deviations.any():
        return factors
    floor = EXACT_FLOORS * rounding_floor(y) * root.max()

    def held_out_errors(responses: Array, factors: Array) -> Array:
        pilot = replace(regression, y=responses)
        errors = deviations - _held_out_predictions(pilot, weights * factors, folds, ncomp)
        return (errors - median(errors)[:, None]) * root

    limit = _FIRST_CLIP * mad_about_zero(deviations[deviations != 0])
    for round_ in range(_ROUNDS):
        errors = held_out_errors(deviations if round_ else deviations.clip(-limit, limit), factors)
        sizes = np.abs(errors[tau_scale(errors).argmin()])
        sizes /= max(float(mad_about_zero(sizes)), floor)
        before, factors = factors, ((_REJECTED - sizes) / (_REJECTED - _FULL_WEIGHT)).clip(0, 1)
        # If all the weighted rows are in one fold, there are none left to predict them from.
        if len(np.unique(folds[factors > 0])) < 2:
            return before
        if round_ and np.abs(factors - before).max() < _SETTLED:
            break
    if factors.min() == 1:
        return factors
    # Rare kinds of sample also have large errors, but they do not harm the other predictions.
    with_all = held_out_errors(deviations, np.ones(n))
    gain = (errors**2 @ factors).min() < _WORTH_REJECTING**2 * (with_all**2 @ factors).min()
    return factors if gain else np.ones(n)


def _held_out_predictions(regression: Regression, weights: Array, folds: Rows, ncomp: int) -> Array:
    predictions, step = np.empty((ncomp, len(folds))), batch_size(regression, ncomp)
    held_out = folds == np.arange(folds.max() + 1)[:, None]
    for batch in np.split(held_out, range(step, len(held_out), step)):
        tests = [np.flatnonzero(rows) for rows in batch]
        found = WeightedPls(regression, weights * ~batch, ncomp).predict(tests)
        predictions[:, np.concatenate(tests)] = np.hstack(found)
    return predictions
