"""Which rows may steer the directions of PLS under a robust loss.

PLS can fit a bad row with a component or two, so its residuals do not show it. Each row is
therefore judged by its error when it is held out.
"""

from dataclasses import replace

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases.pls_recurrence import Regression, Weightings, batch_size
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, rounding_floor, tau_scale

# In scales of the held-out errors: trust is whole up to the first and gone from the second.
_TRUSTED, _REJECTED = 3.0, 5.0
# The first round pulls responses in to this many MADs from their median.
_FIRST_CLIP = 2.0
_ROUNDS = 5
# Rows are rejected only if the errors of the others then fall to this share.
_WORTH_REJECTING = 0.93
_SETTLED = 0.1
_MOST_COMPONENTS = 15


def row_trust(regression: Regression, weights: Array, folds: Rows) -> Array:
    """A factor from 0 to 1 on each row's prior weight. It does not depend on `ncomp`."""
    y, (n, m), root = regression.y, regression.curves.shape, np.sqrt(weights)
    ncomp = min(_MOST_COMPONENTS, m, (n - regression.fixed.shape[1]) // 3)
    trust, deviations = np.ones(n), y - median(y)
    if ncomp < 1 or not deviations.any():
        return trust
    floor = EXACT_FLOORS * rounding_floor(y) * root.max()

    def held_out_errors(responses: Array, trust: Array) -> Array:
        pilot = replace(regression, y=responses)
        errors = deviations - _held_out_predictions(pilot, weights * trust, folds, ncomp)
        return (errors - median(errors)[:, None]) * root

    limit = _FIRST_CLIP * mad_about_zero(deviations[deviations != 0])
    for round_ in range(_ROUNDS):
        errors = held_out_errors(deviations if round_ else deviations.clip(-limit, limit), trust)
        sizes = np.abs(errors[tau_scale(errors).argmin()])
        sizes /= max(float(mad_about_zero(sizes)), floor)
        before, trust = trust, ((_REJECTED - sizes) / (_REJECTED - _TRUSTED)).clip(0, 1)
        # A fold that holds all the trusted rows has nothing to be predicted from.
        if len(np.unique(folds[trust > 0])) < 2:
            return before
        if round_ and np.abs(trust - before).max() < _SETTLED:
            break
    if trust.min() == 1:
        return trust
    # Rare kinds of sample have large errors too, but do the others no harm.
    with_all = held_out_errors(deviations, np.ones(n))
    gain = (errors**2 @ trust).min() < _WORTH_REJECTING**2 * (with_all**2 @ trust).min()
    return trust if gain else np.ones(n)


def _held_out_predictions(regression: Regression, weights: Array, folds: Rows, ncomp: int) -> Array:
    predictions, step = np.empty((ncomp, len(folds))), batch_size(regression, ncomp)
    held_out = folds == np.arange(folds.max() + 1)[:, None]
    for batch in np.split(held_out, range(step, len(held_out), step)):
        tests = [np.flatnonzero(rows) for rows in batch]
        found = Weightings(regression, weights * ~batch, ncomp).predict(tests)
        predictions[:, np.concatenate(tests)] = np.hstack(found)
    return predictions
