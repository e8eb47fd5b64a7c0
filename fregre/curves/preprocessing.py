"""Preprocessing of curves, alone or inside a formula.

Each function takes anything that `fdata` takes, and returns an FData with the same ids, metadata
and index. A curve with missing points keeps missing points and affects no other curve.
"""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fregre.arguments import whole_number
from fregre.curves.construction import as_fdata
from fregre.curves.container import FData
from fregre.curves.filters import filling_filter, polynomial_filter
from fregre.curves.grids import as_slice, describe_grid
from fregre.curves.matching import match_grid
from fregre.curves.steps import step
from fregre.curves.storage import check_size
from fregre.errors import FregreWarning, warn
from fregre.numerics.arrays import EPSILON, Array, Mask
from fregre.numerics.linalg.blocks import sum_blocks
from fregre.numerics.quadrature import grid_segments

# Variation below this share of a curve's size is rounding error.
FLAT = 64 * EPSILON


def mean_curve(curves: Any, **_: Any) -> Array:
    """The mean of the complete curves, which a step learns as its reference."""
    return complete_mean(curves).data[0]


@step(failure="is flat")
def snv(fdataobj: Any) -> FData:
    """Standard normal variate: give each curve mean 0 and standard deviation 1.

    The standard deviation divides by m - 1, as R's ``sd``. A flat curve is an error.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)

    Examples
    --------
    >>> from fregre import snv
    >>> snv([[1, 2, 3], [10, 30, 50]]).data
    array([[-1.,  0.,  1.],
           [-1.,  0.,  1.]])
    """
    return as_fdata(fdataobj)._filtered(_standardise)


def _standardise(block: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        level = block.mean(axis=1, keepdims=True)
        centred = block - level
        spread = np.sqrt(np.vecdot(centred, centred) / (block.shape[1] - 1))[:, None]
        centred /= np.where(spread > FLAT * np.abs(level), spread, np.nan)
    return centred


@step("reference", mean_curve, failure="is flat or unrelated to the reference")
def msc(fdataobj: Any, reference: Any = None) -> FData:
    """Multiplicative scatter correction: fit x = a + b * reference, and return (x - a) / b.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    reference : FData of one curve or array-like of shape (m,), optional
        By default the mean of the complete curves. For new curves pass the mean of the training
        curves; a formula does that by itself.

    Examples
    --------
    >>> from fregre import msc
    >>> msc([[3, 5, 11]], reference=[1, 2, 5]).data.round(6)
    array([[1., 2., 5.]])
    """
    curves = as_fdata(fdataobj)
    target = given_or_mean(reference, curves, "reference")
    if np.ptp(target) <= FLAT * np.abs(target).max():
        raise ValueError("The reference of msc is flat. Pass a typical curve as reference.")
    return with_reference(curves._filtered(partial(_correct_scatter, target)), "msc", target)


def _correct_scatter(reference: Array, block: Array) -> Array:
    shape = reference - reference.mean()
    length = np.linalg.norm(shape)
    with np.errstate(invalid="ignore"):
        centred = block - block.mean(axis=1, keepdims=True)
        along = centred @ (shape / length)
        usable = np.abs(along) > FLAT * np.sqrt(np.vecdot(block, block))
        centred *= (length / np.where(usable, along, np.nan))[:, None]
    centred += reference.mean()
    return centred


@step("center", mean_curve)
def fdata_cen(fdataobj: Any, *, center: Any = None) -> FData:
    """Subtract the mean curve, as R's ``fdata.cen``.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    center : FData of one curve or array-like of shape (m,), optional
        The curve to subtract; by default the mean of the complete curves. For new curves pass the
        mean of the training curves; a formula does that by itself.

    Examples
    --------
    >>> from fregre import fdata_cen
    >>> fdata_cen([[1, 2], [3, 6]]).data
    array([[-1., -2.],
           [ 1.,  2.]])
    """
    curves = as_fdata(fdataobj)
    target = given_or_mean(center, curves, "center")
    return with_reference(curves._filtered(partial(np.add, -target)), "fdata_cen", target)


def with_reference(curves: FData, name: str, reference: Array) -> FData:
    """Record the reference that a step used, so that a fit can check it on new curves."""
    curves.references = (*curves.references, (name, reference[np.argsort(curves.argvals)]))
    return curves


def complete_mean(fdataobj: Any) -> FData:
    """The mean of the curves that have no missing or infinite point, as one labelled curve."""
    curves = as_fdata(fdataobj)
    check_size(curves.data, curves.shape[1])
    totals = sum_blocks(_sum_and_count_complete, curves.data)
    if totals[-1] == 0:
        raise ValueError(
            f"None of the {len(curves)} curves is complete, so they have no mean curve. "
            "Use fill_missing first, or remove the empty grid points with cut_range."
        )
    return FData(totals[None, :-1] / totals[-1], curves.argvals.copy(), names=curves.names)


def _sum_and_count_complete(block: Array) -> Array:
    complete = np.isfinite(block).all(axis=1)
    return np.append((block if complete.all() else block[complete]).sum(axis=0), complete.sum())


def given_or_mean(given: Any, curves: FData, name: str) -> Array:
    """The one curve that the argument `name` holds, by default the mean of `curves`."""
    if given is None:
        if len(curves) == 1:
            raise ValueError(
                f"One curve cannot be corrected against its own mean. Pass {name}=training.mean(), "
                "or put the step in the formula, which keeps the mean of the training curves."
            )
        return mean_curve(curves)
    matrix = match_grid(given, curves.argvals, name)
    if len(matrix) != 1:
        raise ValueError(f"{name} must be one curve; got {len(matrix)}. Pass their mean().")
    curve = np.array(matrix[0], dtype=np.float64)
    if not np.isfinite(curve).all():
        place = curves.argvals[~np.isfinite(curve)][0]
        raise ValueError(f"{name} is missing or infinite at {place:.8g}. Pass a complete curve.")
    return curve


@step()
def deriv(
    fdataobj: Any,
    nderiv: int = 1,
    method: str = "diff",
    class_out: str = "fdata",
    nbasis: int | None = None,
) -> FData:
    """Derivatives by central differences, in the units of the grid, as R's ``deriv``.

    Each pass takes (x[j+1] - x[j-1]) / (t[j+1] - t[j-1]), and a one-sided difference at the ends
    of the grid and beside a gap. For noisy curves prefer `savgol`.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    nderiv : int
        The order; 0 leaves the curves as they are.
    method, class_out, nbasis
        Accepted for ported scripts. As in R, any method but "diff" warns and takes differences.

    Examples
    --------
    >>> from fregre import deriv, fdata
    >>> deriv(fdata([0, 4, 16, 36], argvals=[0, 2, 4, 6])).data
    array([[ 2.,  4.,  8., 10.]])
    """
    if method != "diff":
        warn(f"deriv has only method='diff', which it uses in place of {method!r}.", FregreWarning)
    return as_fdata(fdataobj).deriv(nderiv)


@step()
def savgol(fdataobj: Any, window: int = 11, polyorder: int = 3, deriv: int = 0) -> FData:
    """Savitzky-Golay smoothing or differentiation, in the units of the grid.

    Fits a polynomial by least squares to the points around each grid point. On an even grid this
    is ``scipy.signal.savgol_filter`` with ``delta`` the step; on an uneven one the polynomial is
    fitted at the real positions. No window extends across a gap.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    window : int
        The odd number of points in each fit.
    polyorder : int
        The degree of the polynomial, below `window`.
    deriv : int
        The order of the derivative, at most `polyorder`.

    Examples
    --------
    >>> from fregre import fdata, savgol
    >>> parabola = fdata([0, 1, 9, 16, 49], argvals=[0, 1, 3, 4, 7])
    >>> savgol(parabola, window=3, polyorder=2, deriv=2).data.round(6)
    array([[2., 2., 2., 2., 2.]])
    """
    window = whole_number("window", window)
    if window % 2 == 0:
        raise ValueError(f"window must be odd, to have a centre; got window={window}.")
    polyorder = whole_number("polyorder", polyorder, 0, window - 1)
    deriv = whole_number("deriv", deriv, 0, polyorder)
    curves = as_fdata(fdataobj)
    return curves._filtered(polynomial_filter(curves.argvals, window, polyorder, deriv))


@step()
def fill_missing(fdataobj: Any) -> FData:
    """Fill missing points by linear interpolation within each curve.

    Points missing at an end of the grid or beside a gap take the nearest measured value.
    A curve, or a stretch of it between gaps, without any measured point stays missing.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)

    Examples
    --------
    >>> from fregre import fill_missing
    >>> fill_missing([None, 1, None, 4]).data
    array([[1. , 1. , 2.5, 4. ]])
    """
    curves = as_fdata(fdataobj)
    return curves._filtered(filling_filter(curves.argvals))


@step()
def select_range(fd: Any, low: float, high: float) -> FData:
    """Keep the grid points from `low` to `high`, both included.

    Parameters
    ----------
    fd : FData or array-like of shape (n, m)
    low, high : float
        Grid values, in either order.

    Examples
    --------
    >>> from fregre import fdata, select_range
    >>> select_range(fdata([5, 6, 7, 8], argvals=[10, 20, 30, 40]), 20, 35).argvals
    array([20., 30.])
    """
    curves = as_fdata(fd)
    return curves[:, as_slice(np.flatnonzero(_in_range(curves.argvals, low, high)))]


@step()
def cut_range(fd: Any, low: float, high: float) -> FData:
    """Remove the grid points from `low` to `high`, both included, such as a water band.

    The gap has no weight in integrals, and nothing smooths or differentiates across it. Gaps are
    recognised from the grid alone, so a cut that looks like an ordinary step gives a warning.

    Parameters
    ----------
    fd : FData or array-like of shape (n, m)
    low, high : float
        Grid values, in either order.

    Examples
    --------
    >>> from fregre import cut_range, datasets
    >>> cut_range(datasets.load_nir(), 1350, 1460).shape
    (200, 86)
    """
    curves = as_fdata(fd)
    cut = _in_range(curves.argvals, low, high)
    if cut.all():
        raise ValueError(
            f"low={low} and high={high} would cut the whole grid of "
            f"{describe_grid(curves.argvals)}. Choose a narrower range."
        )
    result = curves[:, as_slice(np.flatnonzero(~cut))]
    grid, removed = result.argvals, curves.argvals[cut][0]
    if any(grid[stretch[0]] < removed < grid[stretch[-1]] for stretch in grid_segments(grid)):
        warn(
            f"The cut from {low} to {high} cannot be told from an ordinary step of this grid, so "
            "integrals and derivatives will bridge it. Cut a wider range, or treat the two sides "
            "separately with select_range.",
            FregreWarning,
        )
    return result


def _in_range(grid: Array, low: float, high: float) -> Mask:
    for name, value in (("low", low), ("high", high)):
        if not isinstance(value, Real) or np.isnan(value):
            raise ValueError(f"{name} must be a grid value; got {name}={value!r}.")
    # So that 0.3 includes the 0.30000000000000004 of a computed grid.
    slack = 1e-9 * np.ptp(grid)
    inside = (grid >= min(low, high) - slack) & (grid <= max(low, high) + slack)
    if not inside.any():
        raise ValueError(
            f"No grid point lies from low={low} to high={high}; the grid has "
            f"{describe_grid(grid)}. Give the range in the units of the grid."
        )
    return inside
