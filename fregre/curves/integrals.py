"""Means, integrals and inner products of curves."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.construction import as_fdata
from fregre.curves.container import FData, own_quadrature
from fregre.curves.matching import match_grid
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import is_lazy, multiply, require_in_memory
from fregre.numerics.quadrature import quadrature_weights


def mean(x: Any) -> FData:
    """The mean curve, as R's ``mean``: missing wherever any curve is.

    Parameters
    ----------
    x : FData or array-like of shape (n, m)

    Examples
    --------
    >>> from fregre import mean
    >>> mean([[1, 2], [3, 6]]).data
    array([[2., 4.]])
    """
    return as_fdata(x).mean()


def int_simpson(x: Any) -> Array | pd.Series:
    """The integral of each curve over its grid, as R's ``int.simpson``.

    Uses Simpson's rule on an even grid, and otherwise the trapezoid rule, leaving out gaps.
    A fit's β(t), and any curves computed from it, are integrated with the weights of that fit.

    Parameters
    ----------
    x : FData or array-like of shape (n, m)

    Returns
    -------
    ndarray of shape (n,), or a Series if the curves came from pandas

    Examples
    --------
    >>> from fregre import fdata, int_simpson
    >>> int_simpson(fdata([0, 9, 36], argvals=[0, 3, 6]))
    array([72.])
    """
    curves = as_fdata(x)
    integrals = multiply(curves.data, _weights(curves)[:, None])[:, 0]
    return integrals if curves.index is None else pd.Series(integrals, curves.index)


def inprod_fdata(fdata1: Any, fdata2: Any = None) -> Array:
    """The integral of the product of each pair of curves, as R's ``inprod.fdata``.

    The rule is that of `int_simpson`. With a fit's β(t) it is the fit's own, so that the intercept
    plus the inner product of a centred curve with β(t) is the prediction.

    Parameters
    ----------
    fdata1 : FData or array-like of shape (n1, m)
    fdata2 : FData or array-like of shape (n2, m), optional
        On the same grid; by default `fdata1`.

    Returns
    -------
    ndarray of shape (n1, n2)

    Examples
    --------
    >>> from fregre import fdata, inprod_fdata
    >>> inprod_fdata(fdata([[1, 1, 1], [0, 3, 6]], argvals=[0, 3, 6]))
    array([[ 6., 18.],
           [18., 72.]])
    """
    curves = as_fdata(fdata1)
    first = curves.data
    second = first if fdata2 is None else match_grid(fdata2, curves.argvals, "fdata2")
    weights = _weights(curves, fdata2)
    if is_lazy(second) and not is_lazy(first):
        return multiply(second, (first * weights).T).T
    require_in_memory(second, "inprod_fdata of two sets of curves outside memory")
    return multiply(first, np.transpose(second * weights))


def _weights(curves: FData, other: Any = None) -> Array:
    own = own_quadrature([curves, other], curves.argvals)
    return quadrature_weights(curves.argvals) if own is None else own
