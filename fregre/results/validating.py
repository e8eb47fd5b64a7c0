"""The predictions that a validation scores: of new samples, or from outer folds."""

from typing import Any

import numpy as np

from fregre.core.refits import attempts, require_refittable, successes
from fregre.core.splits import Split, balanced_folds, splits
from fregre.numerics.arrays import Array
from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.references import count_seen, read_with_references, with_own_weights
from fregre.results.trained import Trained
from fregre.results.validation import LEVEL, Validation
from fregre.transfer.transferred import Transferred

_FOLDS = 10
# Not the search's seed, so that no outer fold is one that chose a setting.
_SEED = 1


def validate(fit: Trained, newdata: Any, y: Any, covariates: Any) -> Validation:
    if newdata is None:
        if y is not None or covariates is not None:
            raise ValueError("y and scalar_covariates belong to newdata. Pass the curves too.")
        return fit.validation() if isinstance(fit, Transferred) else _in_outer_folds(fit)
    new = read_with_references(fit.reader, newdata, covariates, y)
    if new.data.y is None:
        wanted = "Pass y=" + (f", or newdata with {fit.response!r}" if fit.formula else "")
        raise ValueError(f"A validation needs the reference values of the new samples. {wanted}.")
    new = with_own_weights(fit, new, newdata)
    limits = new.restore(fit.limits(fit.forecast(new.data), "prediction", LEVEL))
    flagged = new_outliers(fit, new)["flagged"].to_numpy()
    seen = count_seen(fit, new.data.y, new.of_complete(limits)[:, 0])
    source = f"Test samples, of which {seen} were in the training set" if seen else "New samples"
    return Validation.score(new.restore(new.data.y), limits, flagged, new.ids, fit.response, source)


def _in_outer_folds(fit: Trained) -> Validation:
    data, rows = fit.samples.data, fit.weighted_rows
    require_refittable(fit.layout, data)
    data = data if len(rows) == len(data) else data.take(rows)

    def held_out(split: Split) -> Array:
        refit = fit.relearned(data.take(split[0]))
        return refit.limits(refit.forecast(data.take(split[1])), "prediction", LEVEL)

    folds = balanced_folds(data, _FOLDS, _SEED)
    count, limits = int(folds.max()) + 1, np.full((fit.nobs, 3), np.nan)
    for fold, found in successes(attempts(held_out, splits(folds)), count, "outer folds", True):
        limits[rows[folds == fold]] = found
    source = f"Cross-validation in {count} folds" + " of whole groups" * (data.groups is not None)
    flagged = training_outliers(fit)["flagged"].to_numpy()
    return Validation.score(fit.y, limits, flagged, fit.ids, fit.response, source)
