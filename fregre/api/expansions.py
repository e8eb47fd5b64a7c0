"""Curves to the coefficients of a fixed basis, and back."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of, whole_number
from fregre.curves import FData, as_fdata, fdata
from fregre.design.numbers import as_numbers, as_vector
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import multiply
from fregre.numerics.ridge import fourier_basis


def fdata2basis(x: Any, nbasis: int = 10, type: str = "bspline") -> Array:
    """The least-squares coefficients of each curve in a basis, as R's ``fdata2basis``.

    Parameters
    ----------
    x : FData or array_like of shape (n, m)
    nbasis : int
    type : {"bspline", "fourier"}
        Cubic B-splines on evenly spaced knots, or the constant and then a sine and a cosine of
        each frequency. As in fdars, the first and the last B-spline lie outside the grid, so their
        coefficients are 0, and `nbasis` must be at least 6.

    Returns
    -------
    ndarray of shape (n, nbasis)
        A curve with a missing value gets NaN.

    Examples
    --------
    >>> from fregre import datasets, fdata2basis
    >>> fdata2basis(datasets.load_nir(), 15).shape
    (200, 15)
    """
    curves = as_fdata(x)
    basis = _basis(curves.argvals, whole_number("nbasis", nbasis, 1, curves.shape[1] + 2), type)
    return multiply(curves.data, np.linalg.pinv(basis, 1e-10).T)


def basis2fdata(
    coefs: Any, argvals: Any, nbasis: int | None = None, type: str = "bspline", rangeval: Any = None
) -> FData:
    """Curves from the coefficients that `fdata2basis` gives, as R's ``basis2fdata``.

    Parameters
    ----------
    coefs : array_like of shape (n, nbasis) or (nbasis,)
    argvals : array_like of shape (m,)
        The grid. As in fdars, the basis spans its range.
    nbasis : int, optional
        If given, it must be the number of columns of `coefs`.
    type : {"bspline", "fourier"}
    rangeval : pair of float, optional
        The range that the result records.

    Examples
    --------
    >>> from fregre import basis2fdata, datasets, fdata2basis
    >>> nir = datasets.load_nir()
    >>> basis2fdata(fdata2basis(nir, 15), nir.argvals).shape
    (200, 100)
    """
    values, grid = np.atleast_2d(as_numbers("coefs", coefs)), as_vector("argvals", argvals)
    if nbasis not in (None, values.shape[1]):
        raise ValueError(
            f"nbasis={nbasis!r}, but coefs has {values.shape[1]} columns. Leave it out."
        )
    ids = coefs.index if isinstance(coefs, pd.DataFrame) else None
    return fdata(values @ _basis(grid, values.shape[1], type).T, grid, rangeval, id=ids)


def _basis(grid: Array, nbasis: int, kind: str) -> Array:
    """(m, nbasis), as fdars defines it."""
    from scipy.interpolate import BSpline

    if one_of("type", kind, ["bspline", "fourier"]) == "fourier":
        return fourier_basis(grid, nbasis)
    step = np.ptp(grid) / (whole_number("nbasis of B-splines", nbasis, 6) - 5)
    return BSpline(grid.min() + step * np.arange(-4, nbasis), np.eye(nbasis), 3)(grid)
