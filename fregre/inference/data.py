"""Reading the `model` and `data` arguments that the functions of this package share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.design.data import Call, Samples
from fregre.design.numbers import align, as_numbers, as_vector
from fregre.model.fitted import FittedModel
from fregre.model.fitting import group_codes
from fregre.model.intervals import restore_rows
from fregre.numerics.arrays import Array, Rows

# Values that agree to this share of their spread are the same data, read twice.
SAME_DATA = 1e-6


def require_fit(model: Any, name: str = "model") -> FittedModel:
    """Return `model` if it is a fit."""
    if isinstance(model, FittedModel):
        return model
    raise TypeError(
        f"{name} must be a fit, such as the result of fregre_huber; got {type(model).__name__}."
    )


@contextmanager
def covariates_called(name: str) -> Iterator[None]:
    """Make errors call the covariates by the name that the user's function has for them."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if "scalar_covariates" in str(error):
            error.args = (str(error).replace("scalar_covariates", name),)
        raise


def read_groups(groups: Any, training: Call, data: Any = None) -> Rows | None:
    """A code from 0 for each row. `groups` may name a column of `data`, where that is at hand."""
    if isinstance(groups, str) and data is None:
        raise TypeError(
            f"groups must hold a label for each row; got {groups!r}. Pass the column itself: "
            f"groups=data[{groups!r}]."
        )
    codes = group_codes(groups, training, data)
    if codes is not None and codes.max() == 0:
        raise ValueError("groups has one value only, but resampling needs at least two.")
    return codes


def is_training_data(fit: FittedModel, data: Any, covariates: Any = None) -> bool:
    """Whether `data` is None, or holds the predictors of the fit in their order."""
    if data is None:
        return True
    complete = fit.training.samples.complete
    if complete is not None and isinstance(data, pd.DataFrame | FData):
        # A dropped row may hold a level that the model does not know.
        data = data[complete] if len(data) == len(complete) else data
    if covariates is None and fit.formula is None:
        covariates = fit.scalar_covariates
    try:
        rows = fit.read(data, covariates)
    except ValueError:
        return False
    features = _training_rows(fit, restore_rows(fit.model.design.features(rows.data), rows))
    return _agree(features, fit.features)


def require_training_data(fit: FittedModel, data: Any, name: str, remedy: str) -> None:
    """Refuse other data where a result rests on the residuals of the fit."""
    if not is_training_data(fit, data):
        raise ValueError(
            f"{name} must be the {fit.nobs} training samples of the model, in their order, or be "
            f"left out; got other data. {remedy}"
        )


def require_training_response(fit: FittedModel, y: Any) -> None:
    """Refuse a response other than the one that was fitted."""
    if y is None:
        return
    index = fit.training.samples.of_complete(fit.training.samples.index)
    if isinstance(y, pd.Series) and index is not None and len(y) == len(index):
        y = align("y", y, index)
    if not _agree(_training_rows(fit, as_numbers("y", y).ravel()), np.asarray(fit.y)):
        raise ValueError(
            f"y must be the {fit.nobs} responses that the model was fitted to, in their order, or "
            "be left out; got other values. For another response, fit the model again."
        )


def labelled_rows(
    fit: FittedModel, data: Any, y: Any, covariates: Any, names: tuple[str, str]
) -> tuple[Samples, Array]:
    """Complete rows with their responses; by default those of the fit.

    `names` are what the caller calls `data` and `y`.
    """
    training, (data_name, y_name) = fit.training, names
    from_formula = data is not None and fit.formula is not None and y is None
    if not from_formula and covariates is None and is_training_data(fit, data):
        rows = training.samples
    elif data is None:
        raise ValueError(f"scalar_train was given without {data_name}. Pass the curves too.")
    else:
        with covariates_called("scalar_train"):
            rows = fit.read(data, covariates, from_formula)

    if y is not None:
        n = len(rows.data)
        y = rows.select(y_name, y)
        if fit.formula is None:
            return rows, as_vector(y_name, y, n)
        values = as_numbers(y_name, y).ravel()
        if rows.complete is not None and len(values) == len(rows.complete):
            values = values[rows.complete]
        rows = rows.with_data(y=values if len(values) == n else as_vector(y_name, values, n))
    if rows.data.y is None:
        raise ValueError(f"{y_name} is missing: every row of {data_name} needs its response.")
    return _without_missing_responses(rows, y_name)


def _without_missing_responses(rows: Samples, name: str) -> tuple[Samples, Array]:
    assert rows.data.y is not None
    known = np.flatnonzero(~np.isnan(rows.data.y))
    y = as_vector(name, rows.data.y[known])
    if len(known) == len(rows.data.y):
        return rows, y
    complete = ~np.isnan(restore_rows(rows.data.y, rows))
    return replace(rows, data=rows.data.take(known), complete=complete), y


def _training_rows(fit: FittedModel, values: Array) -> Array:
    complete = fit.training.samples.complete if fit.n_dropped else None
    return values[complete] if complete is not None and len(values) == len(complete) else values


def _agree(given: Array, stored: Array) -> bool:
    if given.shape != stored.shape:
        return False
    spread = np.ptp(stored, axis=0) + SAME_DATA * np.abs(stored).max(axis=0)
    return bool((np.abs(given - stored) <= SAME_DATA * spread).all())
