"""Which rows may steer the directions of PLS under a robust loss.

PLS can fit a bad row with a component or two, so its residuals do not show it. Each row is
therefore judged by its error when it is held out.
"""

from dataclasses import replace

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases.pls_recurrence import Regression, Weightings, batch_size
from fregre.numerics.scales import mad_about_zero, median, rounding_floor, tau_scale

# In scales of the held-out errors: trust is whole up to the first and gone from the second.
_TRUSTED, _REJECTED = 3.0, 5.0
# The first round pulls responses in to this many MADs from their median.
_FIRST_CLIP = 2.0
_ROUNDS = 5
_SETTLED = 0.1
_MOST_COMPONENTS = 15


def row_trust(regression: Regression, weights: Array, folds: Rows) -> Array:
    """A factor from 0 to 1 on each row's prior weight. It does not depend on `ncomp`."""
    y, (n, m), root = regression.y, regression.curves.shape, np.sqrt(weights)
    ncomp = min(_MOST_COMPONENTS, m, (n - regression.fixed.shape[1]) // 3)
    trust, deviations = np.ones(n), y - median(y)
    if ncomp < 1 or not deviations.any():
        return trust
    limit = _FIRST_CLIP * mad_about_zero(deviations[deviations != 0])
    pilot = replace(regression, y=deviations.clip(-limit, limit))
    floor = 100 * rounding_floor(y) * root.max()
    for first in [True] + [False] * (_ROUNDS - 1):
        errors = deviations - _held_out_predictions(pilot, weights * trust, folds, ncomp)
        errors = (errors - median(errors)[:, None]) * root
        sizes = np.abs(errors[tau_scale(errors).argmin()])
        sizes /= max(float(mad_about_zero(sizes)), floor)
        before, trust = trust, ((_REJECTED - sizes) / (_REJECTED - _TRUSTED)).clip(0, 1)
        # A fold that holds all the trusted rows has nothing to be predicted from.
        if len(np.unique(folds[trust > 0])) < 2:
            return before
        if not first and np.abs(trust - before).max() < _SETTLED:
            break
        pilot = replace(regression, y=deviations)
    return trust


def _held_out_predictions(regression: Regression, weights: Array, folds: Rows, ncomp: int) -> Array:
    predictions, step = np.empty((ncomp, len(folds))), batch_size(regression, ncomp)
    held_out = folds == np.arange(folds.max() + 1)[:, None]
    for batch in np.split(held_out, range(step, len(held_out), step)):
        tests = [np.flatnonzero(rows) for rows in batch]
        found = Weightings(regression, weights * ~batch, ncomp).predict(tests)
        predictions[:, np.concatenate(tests)] = np.hstack(found)
    return predictions
