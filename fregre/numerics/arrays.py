"""The kinds of array that pass between the parts, and ways to select their rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# float64 at run time. NumPy's stubs lose that in arithmetic, so the checker is not told.
Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]

# Curves as stored, a row each: an ndarray of any real dtype, an np.memmap or a Dask array.
CurveMatrix: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)


def spread_positions(n: int, most: int) -> Rows:
    """Up to `most` of n positions, each in the middle of an equal share of them."""
    count = min(n, most)
    return (2 * np.arange(count) + 1) * n // (2 * count)


def row_slices(n: int, size: int) -> list[slice]:
    """Slices that divide n rows into consecutive blocks of `size` rows, and a shorter last one."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def rows_by_label(labels: Rows) -> list[Rows]:
    """The rows that have the label 0, those that have the label 1, and so on."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
