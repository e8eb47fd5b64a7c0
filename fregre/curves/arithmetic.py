"""Operators for a class that implements NumPy's ufunc protocol."""

from collections.abc import Callable
from typing import Any

import numpy as np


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
