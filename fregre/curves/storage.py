"""How the matrix of curves is held, cut and transformed, in memory or outside it."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Array, CurveMatrix, Rows
from fregre.numerics.linalg.blocks import (
    SMALL_BYTES,
    format_bytes,
    is_dask,
    is_lazy,
    map_dask_rows,
    map_rows,
    require_in_memory,
    row_blocks,
    sum_blocks,
)

_LONGEST_SHORT_SIDE = 20_000
_MOST_NUMBERS = 2_000_000_000


def as_matrix(values: Any, name: str) -> CurveMatrix:
    """`values` as a real matrix with a row per curve. An array is neither copied nor loaded."""
    if is_dask(values):
        if isinstance(values._meta, np.ma.MaskedArray):
            dtype = np.result_type(values.dtype, np.nan)
            values = values.map_blocks(unmasked, meta=np.empty((0,) * values.ndim, dtype))
    elif type(values) not in (np.ndarray, np.memmap):
        values = _as_array(values, name)
    if values.dtype.kind not in "fiub":
        values = _as_numbers(values, name)
    if values.ndim == 1:
        values = values[None, :]
    if values.ndim != 2:
        raise ValueError(
            f"{name} must be a matrix with a row per curve, or one curve as a vector; got shape "
            f"{values.shape}. Reshape an image cube with cube.reshape(-1, cube.shape[-1])."
        )
    if values.size != values.size:
        raise ValueError(
            f"{name} is a Dask array of unknown shape {values.shape}. "
            "Call its compute_chunk_sizes() first."
        )
    return values


def unmasked(values: Any) -> Any:
    """A masked array with NaN for what it masks; anything else as it is."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "fiubO":
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    return values


def _as_array(values: Any, name: str) -> np.ndarray:
    values = list(map(unmasked, values)) if isinstance(values, list | tuple) else unmasked(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"The curves in {name} differ in length. Put them on one grid, with NaN for missing "
            "points, or give fdata a long table with columns id, t and value."
        ) from error
    if array.ndim == 0:
        advice = " Read a file with pandas first." if hasattr(values, "__fspath__") else ""
        if isinstance(values, str):
            advice = " Read a file with pandas first: fdata(pd.read_csv(path))."
        raise TypeError(
            f"{name} must be a matrix or a table of curves; got {type(values).__name__}.{advice}"
        )
    return array


def _as_numbers(values: np.ndarray, name: str) -> Array:
    if values.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers. Take their real part or their modulus.")
    if values.dtype.kind == "O":
        if values.ndim == 1 and all(np.ndim(cell) == 1 for cell in values):
            return as_matrix(list(values), name)
        if not any(isinstance(cell, str | bytes) for cell in values.flat):
            try:
                return np.where(pd.isna(values), np.nan, values).astype(np.float64)
            except (TypeError, ValueError):
                pass
    example = next((cell for cell in values.flat if isinstance(cell, str)), None)
    found = f"values of type {values.dtype}" if example is None else f"the text {str(example)!r}"
    raise TypeError(f"{name} must hold real numbers; found {found}. Convert them to numbers first.")


def hold(matrix: CurveMatrix) -> CurveMatrix:
    """A float64 copy of a small matrix, a read-only view of a large one, a lazy one as it is."""
    if is_lazy(matrix):
        return matrix
    if matrix.nbytes <= SMALL_BYTES:
        return np.array(matrix, dtype=np.float64, order="C")
    view = matrix.view(np.ndarray)
    view.flags.writeable = False
    return view


def in_memory(matrix: CurveMatrix, feature: str) -> Array:
    """The whole matrix in float64, for a feature that cannot work block by block."""
    require_in_memory(matrix, feature)
    return np.asarray(matrix, dtype=np.float64)


def positions(key: Any, size: int, what: str) -> slice | Rows:
    """A slice, or positions from 0, for a key into `size` things called `what`."""
    if isinstance(key, slice):
        if any(isinstance(end, float) for end in (key.start, key.stop)):
            raise TypeError(
                f"Select {what} by position; got {key}. "
                "To select by grid value, use select_range(fd, low, high)."
            )
        return key
    if key is Ellipsis:
        return slice(None)
    chosen = np.asarray(key)
    if chosen.dtype == object:
        chosen = np.array(chosen.tolist())
    if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "iub"):
        raise TypeError(
            f"Select {what} with whole numbers, a slice or a mask without missing values; got "
            f"{chosen.dtype} values of shape {chosen.shape}. Scalar columns are in fd.metadata."
        )
    if chosen.dtype.kind == "b":
        if chosen.shape != (size,):
            raise IndexError(f"The mask has {chosen.size} values, but there are {size} {what}.")
        return np.flatnonzero(chosen)
    chosen = chosen.astype(np.intp).ravel()
    outside = (chosen < -size) | (chosen >= size)
    if outside.any():
        raise IndexError(
            f"Position {chosen[outside][0]} is out of range for {size} {what}, counted from 0."
        )
    chosen[chosen < 0] += size
    return slice(int(chosen[0]), int(chosen[0]) + 1) if len(chosen) == 1 else chosen


def take(matrix: CurveMatrix, rows: slice | Rows, columns: slice | Rows) -> CurveMatrix:
    """Some rows and columns. Lazy curves stay lazy."""
    if isinstance(rows, slice) and isinstance(columns, slice):
        return hold(matrix[rows, columns])
    if is_dask(matrix) or not is_lazy(matrix):
        return matrix[rows][:, columns]
    chosen = np.arange(len(matrix))[rows]
    result = _temporary_file(len(chosen), len(np.arange(matrix.shape[1])[columns]))
    for block in row_blocks(len(chosen), matrix.shape[1]):
        result[block] = matrix[chosen[block]][:, columns]
    return result


def transform(function: Callable[[Array], Array], matrix: CurveMatrix, width: int) -> CurveMatrix:
    """New curves of `width` points, made from float64 blocks of rows. Lazy curves stay lazy."""
    if is_dask(matrix):
        return map_dask_rows(function, matrix, width)
    if not is_lazy(matrix):
        check_size(matrix, width)
        return map_rows(function, matrix, width)
    result = _temporary_file(len(matrix), width)
    for rows in row_blocks(*matrix.shape):
        result[rows] = function(np.asarray(matrix[rows], dtype=np.float64))
    return result


def check_size(matrix: CurveMatrix, width: int) -> None:
    """Refuse to make new curves of `width` points in memory that are past the limits of a fit."""
    rows = len(matrix)
    if not is_lazy(matrix) and (
        min(rows, width) > _LONGEST_SHORT_SIDE or rows * width > _MOST_NUMBERS
    ):
        raise ValueError(
            f"Preprocessing {rows:,} curves on {width:,} points would need another "
            f"{format_bytes(8 * rows * width)} of memory. The limits are {_LONGEST_SHORT_SIDE:,} "
            f"for the smaller of the two, and {_MOST_NUMBERS:,} for their product. Use a coarser "
            "grid, as with fd[:, ::10], or keep the curves in an np.memmap or a Dask array."
        )


def _temporary_file(rows: int, columns: int) -> np.ndarray:
    """A matrix in a temporary file, which is deleted with the last view of the matrix."""
    if rows == 0:
        return np.empty((0, columns))
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype=np.float64, mode="w+", shape=(rows, columns))


def column_means(matrix: CurveMatrix) -> Array:
    """The mean of each column. A missing point makes its column's mean missing, as in R."""
    if len(matrix) == 0:
        raise ValueError("There are no curves to take the mean of.")
    return sum_blocks(partial(np.sum, axis=0), matrix) / len(matrix)
