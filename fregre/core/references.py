"""The reference values and weights that come with new samples or with standards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fregre.core.calibration import Calibration
from fregre.core.training import Training
from fregre.curves import FData
from fregre.design.data import Reader, Samples
from fregre.design.numbers import as_numbers, as_vector
from fregre.design.tables import column_named
from fregre.numerics.arrays import Array


def tables_in(newdata: Any) -> list[Any]:
    """Where to look for a column that a user names. Bare curves have none."""
    return [newdata] if isinstance(newdata, FData | Mapping) or hasattr(newdata, "columns") else []


def with_own_weights(fit: Calibration, new: Any, newdata: Any) -> Any:
    """New `Samples`, or None, with their prior weights if they have the column that the fit had."""
    if new is None or fit.weights_column is None:
        return new
    try:
        column = column_named(tables_in(newdata), "weights", fit.weights_column)
    except ValueError:
        return new
    return new.with_data(weights=as_numbers("weights", new.select("weights", column)))


def read_with_references(
    reader: Reader, newdata: Any, covariates: Any, y: Any, is_raw: bool = False
) -> Samples:
    """New rows with a user's `y`, else with the response that a formula finds among them.

    With `is_raw`, `y` holds the variable that the formula's left side has yet to transform.
    """
    left = getattr(reader, "response", None)
    is_transformed = left is not None and tuple(left.variables) != (left.text,)
    samples = reader.read(newdata, covariates, y is None or is_transformed)
    if y is None:
        return samples
    if left is None or not is_transformed:
        return samples.with_data(y=_references(reader, samples, y, newdata))
    if is_raw:
        raw = {name: _references(reader, samples, y, newdata) for name in left.variables}
        return samples.with_data(y=reader.read_response(raw, len(samples.data)))  # type: ignore[attr-defined]
    if (found := samples.data.y) is not None:
        is_named = isinstance(y, str) and y in left.variables
        given = found if is_named else _references(reader, samples, y, newdata)
        if np.allclose(given, found, atol=0, equal_nan=True):
            return samples
    raise ValueError(
        f"The fit predicts {left.text}, so y= could be on either scale. Leave it out, and put "
        f"{' and '.join(map(repr, left.variables))} in the data, or in a dict as scalar_covariates."
    )


def _references(reader: Reader, samples: Samples, y: Any, table: Any) -> Array:
    """`y` may name a column of the `table`, and may have gaps."""
    if isinstance(y, str):
        y = column_named(tables_in(table), "y", y)
    if reader.classes:
        codes = reader.classes.encode(samples.select("y", y))
        return as_vector("y", codes, len(samples.data), finite=False)
    values = samples.numbers("y", y)
    if np.isinf(values).any():
        raise ValueError("y holds an infinite value. Correct it, or set it to NaN.")
    return values.ravel()


def count_seen(fit: Training[Any] | None, y: Array, predictions: Array) -> int:
    """How many rows have the very response and fitted value of a training row."""
    if fit is None or not np.ptp(fit.fitted_values):
        return 0
    order = np.argsort(fit.fitted_values)
    fitted, tolerance = fit.fitted_values[order], 1e-10 * np.ptp(fit.fitted_values)
    nearest = np.searchsorted(fitted, predictions - tolerance).clip(max=len(order) - 1)
    is_same = (np.abs(fitted[nearest] - predictions) <= tolerance) & (fit.y[order][nearest] == y)
    return int(is_same.sum())
