"""The `data` and `y` that R's functions take beside a fit: its training rows, or others."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.training import Training, same_values
from fregre.curves import FData
from fregre.design.data import Call, Samples
from fregre.design.numbers import as_numbers, as_vector, require_finite_numbers
from fregre.design.tables import column_named
from fregre.numerics.arrays import Array, Mask


def is_training_data(fit: Training[Any], data: Any, covariates: Any = None) -> bool:
    """Whether `data` is None, or holds the predictors of the fit in their order."""
    if data is None:
        return covariates is None
    own = fit.call.samples
    if isinstance(data, pd.DataFrame | FData) and len(data) == len(own):
        # A dropped row may hold a level that the model does not know.
        data = own.of_complete(data)
    if covariates is None and fit.formula is None and fit.layout.covariates:
        covariates = own.data.scalars
    try:
        given = fit.read(data, covariates)
    except ValueError:
        return False
    features = given.restore(fit.model.features_of(given.data))
    return same_values(
        own.of_complete(features) if len(given) == len(own) else features, fit.features
    )


def require_training_data(fit: Training[Any], data: Any, name: str, remedy: str) -> None:
    """Refuse other data where a result rests on the residuals of the fit."""
    if not is_training_data(fit, data):
        raise ValueError(
            f"{name} must be the {fit.nobs} training samples of the model, in their order, or be "
            f"left out; got other data. {remedy}"
        )


def require_training_response(fit: Training[Any], y: Any) -> None:
    """Refuse a response other than the one that was fitted."""
    if y is None:
        return
    values, classes = fit.call.samples.select("y", y), fit.call.classes
    if not same_values(
        classes.encode(values) if classes else as_numbers("y", values).ravel(), fit.y
    ):
        raise ValueError(
            f"y must be the {fit.nobs} responses that the model was fitted to, in their order, or "
            "be left out; got other values. For another response, fit the model again."
        )


def read_response(fit: Training[Any], samples: Samples, y: Any, name: str = "y") -> Array:
    """`y` of the complete rows. As in a fit, only a formula lets a response be missing."""
    values = samples.numbers(name, y)
    require_finite_numbers(name, np.where(np.isnan(values) & (fit.formula is not None), 0, values))
    return values.ravel()


def labelled_rows(
    fit: Training[Any], data: Any, y: Any, covariates: Any, names: tuple[str, str, str]
) -> Samples:
    """Rows with their responses; by default those of the fit.

    `names` are what the caller calls `data`, `y` and `covariates`.
    """
    from_formula = data is not None and fit.formula is not None and y is None
    if not from_formula and covariates is None and is_training_data(fit, data):
        samples = fit.samples
    else:
        samples = fit.read(
            data, covariates, names[0], response=from_formula, covariates_name=names[2]
        )
    if y is not None:
        samples = samples.with_data(y=read_response(fit, samples, y, names[1]))
    if samples.data.y is None:
        raise ValueError(f"{names[1]} is missing: every row of {names[0]} needs its response.")
    return only(samples, ~np.isnan(samples.data.y))


def only(samples: Samples, rows: Mask) -> Samples:
    """The samples with some of their complete rows left as complete."""
    if rows.all():
        return samples
    complete = samples.restore(rows.astype(float)) == 1
    return replace(samples, data=samples.data.take(np.flatnonzero(rows)), complete=complete)


def weighted_only(samples: Samples) -> Samples:
    """Without the rows of prior weight 0, which are predicted but never scored."""
    return samples if samples.data.weights is None else only(samples, samples.data.weights > 0)


def read_weights(samples: Samples, weights: Any, tables: Iterable[Any] = ()) -> Array:
    """Prior weights of the complete rows, from one number, one for each row, or a column's name."""
    weights = column_named(tables, "weights", weights) if isinstance(weights, str) else weights
    n = len(samples.data)
    values = np.full(n, weights) if np.ndim(weights) == 0 else samples.select("weights", weights)
    values = as_vector("weights", values, n, "rows")
    if (values < 0).any() or not values.any():
        raise ValueError(
            f"weights must be zero or more, and not all zero; the least is {values.min():g}."
        )
    return values


def regrouped(call: Call, groups: Any) -> Call:
    """The call with other `groups` than its own, if a user gives any. False means none."""
    if groups is False:
        call = replace(call, samples=call.samples.with_data(groups=None))
    return call.with_groups(groups)
