"""The predictions that a validation scores: of new samples, or from outer folds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.learner import FOLDS, with_weight
from fregre.core.references import count_seen, read_with_references, tables_in, with_own_weights
from fregre.core.refits import attempts, in_folds, require_refittable
from fregre.core.replicates import find_replicates
from fregre.core.sequences import find_blocks
from fregre.core.splits import Split, balanced_folds, splits
from fregre.core.training import Training
from fregre.core.uncertainty import LEVEL, Forecast
from fregre.design.data import Data, Samples, TableColumn
from fregre.design.tables import column_named
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.validation import Validation

# It is not the seed of the search, so that no outer fold is one that chose a setting.
OUTER_SEED = 1


def transform_of(fit: Calibration, back_transform: bool) -> Any:
    """The `ResponseTransform` to undo, or None if there is none or the user did not ask for it."""
    left = getattr(fit.reader, "response", None)
    if not back_transform or left is None or not left.operands:
        return None
    if (transform := getattr(fit.reader, "response_transform", None)) is None:
        raise ValueError(
            f"back_transform=True cannot undo {fit.response}. It undoes log, log10, log2, log1p "
            "and sqrt of one variable. Leave it out, and transform the predictions yourself."
        )
    return transform


def read_levels(
    samples: Samples, by: Any, tables: Sequence[Any], beside: Sequence[Any] = (), name: str = "by"
) -> Any:
    """The label of each complete row, or None.

    `by` holds labels or names a column: of `tables`, which have the samples' rows, or of a table
    `beside` them, which is paired with the samples first.
    """
    if by is None:
        return None
    if isinstance(by, str):
        others = (TableColumn.all_of(getattr(each, "table", each)).get(by) for each in beside)
        by = next(filter(None, others), None) or column_named(tables, name, by)
    labels, n = samples.select(name, by), len(samples.data)
    if np.shape(labels) not in ((n,), (n, 1)):
        raise ValueError(
            f"{name} must name one column, or hold a label for each of the {len(samples)} rows; "
            f"got shape {np.shape(labels)}."
        )
    return pd.Series(labels if np.ndim(labels) == 1 else np.ravel(labels)).infer_objects().array


def _groups(fit: Calibration, new: Samples, newdata: Any, beside: Sequence[Any]) -> Rows | None:
    """A code for each complete row, shared by the rows of one sample or of one block of a log."""
    labels = new.given_ids
    with suppress(ValueError):  # New data need not have the column of groups.
        if fit.groups_column is not None:
            labels = read_levels(new, fit.groups_column, tables_in(newdata), beside)
    codes, rows = np.arange(len(new.data)), np.flatnonzero(~np.isnan(new.data.y))
    if labels is not None and pd.Series(labels).dropna().duplicated().any():
        named = pd.factorize(np.asarray(labels))[0]
        return np.where(named < 0, codes + len(codes), named)
    scored = new.data.lend(rows, fit.layout)
    replicates = find_replicates(scored) if len(rows) else None
    blocks = find_blocks(scored, replicates)
    if (found := replicates if blocks is None else blocks) is None:
        return None
    codes[rows] = found
    return codes


def _claimed_error(fit: Calibration, forecast: Forecast, regular: Mask, transform: Any) -> float:
    """The standard deviation of the errors that the prediction intervals assume.

    Flagged samples are left out, because their wide intervals would excuse any error.
    """
    if not regular.any():
        forecast, regular = fit.forecast(fit.mean_row), np.ones(1, bool)
    centres, errors = forecast.fit, np.broadcast_to(forecast.prediction_se, regular.shape)
    if transform is not None:
        errors = (transform.inverse(centres + errors) - transform.inverse(centres - errors)) / 2
    return float(np.sqrt(np.mean(errors[regular] ** 2)))


def _variances_differ(fit: Calibration, data: Data) -> bool:
    """Whether the model gives these rows unequal variances, by their means or their weights."""
    weights = data.weights_or_ones
    return getattr(fit.model, "has_link", False) or len(np.unique(weights[weights > 0])) > 1


def validate_on(
    fit: Calibration,
    training: Training[Any] | None,
    newdata: Any,
    y: Any,
    covariates: Any,
    by: Any,
    transform: Any,
    n_trained: int,
) -> Validation:
    """Score a fit to `n_trained` independent samples on other samples that a user gives."""
    new = read_with_references(fit.reader, newdata, covariates, y, transform is not None)
    if new.data.y is None:
        wanted = "Pass y=" + (f", or newdata with {fit.response!r}" if fit.formula else "")
        raise ValueError(f"A validation needs the reference values of the new samples. {wanted}.")
    new = with_own_weights(fit, new, newdata)
    forecast = fit.forecast(new.data)
    limits = fit.uncertainty.limits(forecast, "prediction", LEVEL)
    flagged = new_outliers(fit, new)["flagged"].to_numpy()
    source = "New samples"
    if training is None:
        source = "Test samples (a fit without data cannot tell if they were in its training set)"
    elif seen := count_seen(training, new.data.y, limits[:, 0]):
        source = f"Test samples, of which {seen} were in the training set"
    return Validation.score(
        new.data.y,
        limits,
        new.of_complete(flagged),
        new.of_complete(new.ids),
        fit.response,
        source,
        n_given=len(new),
        groups=_groups(fit, new, newdata, (y, covariates)),
        levels=read_levels(new, by, tables_in(newdata), (y, covariates)),
        transform=transform,
        expected=(
            _claimed_error(fit, forecast, ~new.of_complete(flagged), transform),
            n_trained - 1,
        ),
        variances_differ=_variances_differ(fit, new.data),
    )


def in_outer_folds(
    analysis: Analysis, predict: Callable[[Calibration, Data], Array], width: int
) -> tuple[Array, str]:
    """The (n, width) predictions of the whole procedure, repeated in folds, and their source."""
    fit = analysis.training
    require_refittable(fit.layout, fit.samples.data)
    (rows, data), grouped = with_weight(fit.call.data), with_weight(fit.data_for_folds)[1]

    def held_out(split: Split) -> Array:
        return predict(analysis.relearned(data.take(split[0])).calibration(), data.take(split[1]))

    folds, found = balanced_folds(grouped, FOLDS, OUTER_SEED), np.full((fit.nobs, width), np.nan)
    outcomes = attempts(held_out, splits(folds))
    found[rows] = in_folds(outcomes, folds, width, what="outer folds", progress=True)
    whole = " of whole groups" * (grouped.groups is not None)
    return found, f"Cross-validation in {folds.max() + 1} folds{whole}"


def validate_in_outer_folds(analysis: Analysis, **options: Any) -> Validation:
    """Score the whole procedure, repeated in folds. `options` are for `Validation.score`."""
    intervals = partial(Calibration.intervals, interval="prediction", level=LEVEL)
    limits, source = in_outer_folds(analysis, intervals, 3)
    fit, flagged = analysis.training, training_outliers(analysis)["flagged"].to_numpy()
    options["variances_differ"] = _variances_differ(analysis.calibration(), fit.call.data)
    return Validation.score(fit.y, limits, flagged, fit.ids, fit.response, source, **options)
