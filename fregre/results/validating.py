"""The predictions that a validation scores: of new samples, or from outer folds."""

from typing import Any

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.learner import FOLDS, with_weight
from fregre.core.references import count_seen, read_with_references, with_own_weights
from fregre.core.refits import attempts, in_folds, require_refittable
from fregre.core.splits import Split, balanced_folds, splits
from fregre.core.training import Training
from fregre.core.uncertainty import LEVEL
from fregre.numerics.arrays import Array
from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.validation import Validation

# It is not the seed of the search, so that no outer fold is one that chose a setting.
OUTER_SEED = 1


def validate_on(
    fit: Calibration, training: Training[Any] | None, newdata: Any, y: Any, covariates: Any
) -> Validation:
    """Score the fit on samples that a user gives."""
    new = read_with_references(fit.reader, newdata, covariates, y)
    if new.data.y is None:
        wanted = "Pass y=" + (f", or newdata with {fit.response!r}" if fit.formula else "")
        raise ValueError(f"A validation needs the reference values of the new samples. {wanted}.")
    new = with_own_weights(fit, new, newdata)
    limits = fit.intervals(new.data, "prediction", LEVEL)
    flagged = new_outliers(fit, new)["flagged"].to_numpy()
    source = "New samples"
    if training is None:
        source = "Test samples (a fit without data cannot tell if they were in its training set)"
    elif seen := count_seen(training, new.data.y, limits[:, 0]):
        source = f"Test samples, of which {seen} were in the training set"
    references, limits = new.restore(new.data.y), new.restore(limits)
    return Validation.score(references, limits, flagged, new.ids, fit.response, source)


def validate_in_outer_folds(analysis: Analysis) -> Validation:
    """Score the whole procedure, repeated in folds."""
    fit = analysis.training
    require_refittable(fit.layout, fit.samples.data)
    rows, data = with_weight(fit.call.data)

    def held_out(split: Split) -> Array:
        refit = analysis.relearned(data.take(split[0])).calibration()
        return refit.intervals(data.take(split[1]), "prediction", LEVEL)

    folds, limits = balanced_folds(data, FOLDS, OUTER_SEED), np.full((fit.nobs, 3), np.nan)
    outcomes = attempts(held_out, splits(folds))
    limits[rows] = in_folds(outcomes, folds, 3, what="outer folds", progress=True)
    source = f"Cross-validation in {folds.max() + 1} folds"
    source += " of whole groups" * (data.groups is not None)
    flagged = training_outliers(analysis)["flagged"].to_numpy()
    return Validation.score(fit.y, limits, flagged, fit.ids, fit.response, source)
