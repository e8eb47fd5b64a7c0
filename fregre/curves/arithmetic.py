"""Arithmetic on curves: the operators, and how their operands are aligned."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.grids import column_order
from fregre.curves.reading.headers import header_numbers
from fregre.numerics.arrays import Array


def _binary(function: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return (lambda self, other: function(self, other)), (lambda self, other: function(other, self))


class Arithmetic:
    """Unlike NumPy's own mixin, this leaves ``==`` and hashing alone and never works in place."""

    __add__, __radd__ = _binary(np.add)
    __sub__, __rsub__ = _binary(np.subtract)
    __mul__, __rmul__ = _binary(np.multiply)
    __truediv__, __rtruediv__ = _binary(np.true_divide)
    __pow__, __rpow__ = _binary(np.power)

    def __neg__(self: Any) -> Any:
        return np.negative(self)

    def __abs__(self: Any) -> Any:
        return np.absolute(self)


def in_grid_order(operand: pd.Series | pd.DataFrame, grid: Array) -> np.ndarray:
    """The values of a curve or a table; by its headers, if those are the grid in any order."""
    values, headers = np.asarray(operand), operand.axes[-1]
    if len(headers) != len(grid) or isinstance(headers, pd.RangeIndex):
        return values
    points = header_numbers(headers.tolist())
    order = column_order(points, grid) if np.isfinite(points).all() else None
    return values if order is None else values[..., order]


def require_same_order(first: Any, second: Any) -> None:
    """Refuse two sets of curves with the same ids in different orders."""
    are_named = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    differ = are_named and len(first) == len(second) and (first != second).any()
    if differ and set(first) == set(second):
        raise ValueError(
            "The two sets of curves have the same ids in different orders, and arithmetic goes "
            "row by row. Put them in one order, as by b[pd.Index(b.id).get_indexer(a.id)], or "
            "use b.data to combine them as they stand."
        )
