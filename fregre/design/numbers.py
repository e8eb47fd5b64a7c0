"""A user's responses and covariates as float64 arrays, paired with the right rows."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Array


def as_numbers(name: str, values: Any) -> Array:
    """A new float64 array of `values`, with NaN for what is missing or masked."""
    if isinstance(values, pd.Series | pd.DataFrame):
        dtypes = values.dtypes if values.ndim == 2 else [values.dtype]
        if all(dtype.kind in "biuf" for dtype in dtypes):
            return np.array(values.to_numpy(dtype=np.float64, na_value=np.nan))
        if any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            raise TypeError(f"{name} must be numeric, but is categorical. {_FACTOR_REMEDY}")
    elif isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}.")
    cells = array.astype(object).ravel()
    text = [cell for cell in cells if isinstance(cell, str | bytes)]
    if text:
        unreadable = pd.to_numeric(pd.Series(text), errors="coerce").isna()
        raise TypeError(
            f"{name} must be numeric, but holds text such as {text[unreadable.argmax()]!r}. If "
            "these are numbers, read the file with pandas.read_csv's decimal=, thousands= or "
            f"na_values=. {_FACTOR_REMEDY}"
        )
    try:
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers; got {type(values).__name__}.") from error


_FACTOR_REMEDY = 'A factor goes in a formula, as in "y ~ fpc(curves) + C(batch)".'


def as_vector(name: str, values: Any, n: int | None = None, of: str = "curves") -> Array:
    """`values` as n finite numbers. A single column will do."""
    vector = as_numbers(name, values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must hold one number for each sample; got shape {vector.shape}.")
    if n is not None and len(vector) != n:
        raise ValueError(f"{name} has {len(vector)} values, but there are {n} {of}.")
    require_finite_numbers(name, vector)
    return vector


def require_finite_numbers(name: str, values: Array) -> None:
    """Name the first row of a vector or matrix that holds NaN or inf."""
    finite = np.isfinite(values)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0])
        column = f", column {place[1]}" if len(place) == 2 else ""
        raise ValueError(
            f"{name} holds {describe(values[place])} in row {place[0]}{column} (rows count from "
            "0). Drop such rows, or use a formula, which drops rows with missing values by itself."
        )


def describe(value: float) -> str:
    """How a value that is not finite is named in an error."""
    return "NaN" if np.isnan(value) else str(value)


def align(name: str, values: Any, index: pd.Index | None, owner: str = "the curves") -> Any:
    """Put a pandas object into the row order `index`. Other objects pair by position."""
    if index is None or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    if len(values) != len(index) or values.index.equals(index):
        return values
    if values.index.is_unique and index.is_unique and index.isin(values.index).all():
        return values.loc[index]
    raise ValueError(
        f"The index of {name} ({_first_labels(values.index)}) does not match that of {owner} "
        f"({_first_labels(index)}), so their rows cannot be paired. If they are in the same "
        f"order, pass {name}.to_numpy()."
    )


def first_index(*candidates: Any) -> pd.Index | None:
    """The row index of the first pandas object, if there is one."""
    return next((c.index for c in candidates if isinstance(c, pd.Series | pd.DataFrame)), None)


def _first_labels(index: pd.Index) -> str:
    return ", ".join(map(repr, index[:3].tolist())) + (", ..." if len(index) > 3 else "")
