"""The out-of-fold predictions of an automatic calibration."""

import numpy as np

from fregre.core.learner import FOLDS, Learner, out_of_fold, with_weight
from fregre.core.splits import assign_folds, count_samples, generator
from fregre.design.data import Data
from fregre.methods.auto.table import in_standard_order
from fregre.numerics.arrays import Array

# Up to this many rows, the screen and the weights can fit chance, so whole refits give the error.
REFITTED_ROWS = 300


def is_refitted(data: Data) -> bool:
    """Whether held-out predictions come from refits, and not from each member's closed form."""
    rows = np.flatnonzero(data.weights_or_ones)
    return len(rows) <= REFITTED_ROWS and count_samples(data.groups, rows) >= FOLDS


def held_out_predictions(learner: Learner, data: Data, errors: Array) -> Array:
    """`errors` are the members' own held-out errors."""
    if not is_refitted(data):
        return np.where(data.weights_or_ones > 0, data.y - errors, np.nan)
    predictions, (rows, data) = np.full(len(data), np.nan), with_weight(data)
    units = np.arange(len(data)) if data.groups is None else data.groups
    # Each sample is ordered by the place of its first row in the standard order.
    _, places = np.unique(units[in_standard_order(data, np.arange(len(data)))], return_index=True)
    folds = assign_folds(len(places), FOLDS, generator(None), strata=places[None])[units]
    predictions[rows] = out_of_fold(learner, data, folds, progress=True, quiet=True)
    return predictions
