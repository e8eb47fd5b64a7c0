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
# A sum that is under this share of the size of its terms may be rounding error.
_ROUNDING = 1e-7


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


def orientation(y: Array, *others: Array) -> float:
    """1 or −1, such that y times it is in the same order whatever the sign and unit of y.

    It is the sign of the skewness. A symmetric y, as in a designed experiment, is oriented by
    its covariance with the first of the `others` that has one. Failing that, it is 0.
    """
    centred = y - y.mean()
    centred /= np.abs(centred).max() or 1
    for terms in (centred * other for other in (centred**2, *others)):
        if abs(total := terms.sum()) > _ROUNDING * np.abs(terms).sum():
            return float(np.sign(total))
    return 0.0
