"""Corrections of spectra for baselines, light scatter and the joins between detectors."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fregre.arguments import fraction, one_of, positive_number, whole_number
from fregre.curves.construction import as_fdata
from fregre.curves.container import FData
from fregre.curves.filters import stretches_of
from fregre.curves.grids import describe_grid
from fregre.curves.matching import match_grid
from fregre.curves.preprocessing import FLAT, given_or_mean, mean_curve, with_reference
from fregre.curves.steps import step
from fregre.errors import import_extra
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.quadrature import grid_segments

_HIGHEST_POLYORDER = 20
# Each method of pybaselines that is offered, with the settings that it takes.
_BASELINES = {
    "asls": ("lam", "p"),
    "arpls": ("lam",),
    "modpoly": ("polyorder",),
    "imodpoly": ("polyorder",),
    "rubberband": (),
}


@step(failure="has a value of 0 or less, which has no absorbance")
def absorbance(fdataobj: Any) -> FData:
    """Turn reflectance or transmittance R into absorbance, log10(1 / R).

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
        Fractions. Divide percentages by 100 first.

    Examples
    --------
    >>> from fregre import absorbance
    >>> absorbance([[0.1, 0.01]]).data
    array([[1., 2.]])
    """
    result = as_fdata(fdataobj)._filtered(_absorbance)
    result.names["ylab"] = "Absorbance"
    return result


def _absorbance(block: Array) -> Array:
    impossible = ((block <= 0) | (block == np.inf)).any(axis=1, keepdims=True)
    return -np.log10(np.where(impossible, np.nan, block))


@step(failure="is too large")
def detrend(fdataobj: Any, polyorder: int = 2) -> FData:
    """Subtract from each curve its least-squares polynomial in the grid value.

    ``detrend(snv(x))`` is the method of Barnes, Dhanoa and Lister, and prospectr's ``detrend``.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    polyorder : int
        The degree of the polynomial.

    Examples
    --------
    >>> from fregre import detrend
    >>> detrend([[1, 5, 3]], polyorder=1).data.round(6)
    array([[-1.,  2., -1.]])
    """
    curves = as_fdata(fdataobj)
    return curves._filtered(partial(_without, _polynomials(curves.argvals, polyorder)))


def _polynomials(grid: Array, polyorder: int) -> Array:
    """(m, polyorder + 1): orthonormal columns that span the polynomials on the grid."""
    degree = whole_number("polyorder", polyorder, 0, min(len(grid) - 2, _HIGHEST_POLYORDER))
    scaled = (2 * grid - grid.min() - grid.max()) / np.ptp(grid)
    return np.linalg.qr(np.polynomial.legendre.legvander(scaled, degree))[0]


def _without(shapes: Array, block: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        amounts = block @ shapes
        amounts[~np.isfinite(amounts).all(axis=1)] = np.nan
        return block - amounts @ shapes.T


@step("reference", mean_curve, failure="is flat or unrelated to the reference")
def emsc(
    fdataobj: Any, reference: Any = None, polyorder: int = 2, interferents: Any = None
) -> FData:
    """Extended multiplicative scatter correction.

    Fits x = b * reference + polynomial + interferents by least squares, and returns what is left
    of x without the last two, divided by b. With ``polyorder=0`` it is `msc`.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    reference : FData of one curve or array-like of shape (m,), optional
        By default the mean of the complete curves. For new curves pass the mean of the training
        curves; a formula does that by itself.
    polyorder : int
        The degree of the polynomial in the grid value.
    interferents : FData or array-like of shape (k, m), optional
        Spectra to remove in whatever amount they occur, such as that of water.

    Examples
    --------
    >>> from fregre import emsc
    >>> emsc([[3, 12, 7, 6]], reference=[1, 5, 2, 1], polyorder=1).data.round(6)
    array([[1., 5., 2., 1.]])
    """
    curves = as_fdata(fdataobj)
    shapes = _polynomials(curves.argvals, polyorder)
    target = given_or_mean(reference, curves, "reference")
    if interferents is not None:
        from scipy.linalg import orth

        others = np.array(match_grid(interferents, curves.argvals, "interferents"), np.float64)
        if not np.isfinite(others).all():
            raise ValueError("interferents has missing or infinite points. Pass complete curves.")
        lengths = np.linalg.norm(others, axis=1)
        shapes = orth(np.column_stack([shapes, others[lengths > 0].T / lengths[lengths > 0]]))
    own = _without(shapes, target[None, :])[0]
    if np.linalg.norm(own) <= FLAT * np.linalg.norm(target):
        raise ValueError(
            "Nothing is left of the reference of emsc without the polynomial and the interferents. "
            "Pass a typical curve as reference, or a lower polyorder."
        )
    corrected = curves._filtered(partial(_correct_scatter, shapes, own, target - own))
    return with_reference(corrected, "emsc", target)


def _correct_scatter(shapes: Array, own: Array, shared: Array, block: Array) -> Array:
    """The reference is the sum of `shared`, in the span of `shapes`, and the orthogonal `own`."""
    rest, length = _without(shapes, block), np.linalg.norm(own)
    along = rest @ (own / length)
    usable = np.abs(along) > FLAT * np.sqrt(np.vecdot(block, block))
    return rest * (length / np.where(usable, along, np.nan))[:, None] + shared


@step()
def splice(fdataobj: Any, at: Any = None, window: int = 10) -> FData:
    """Remove the steps where one detector takes over from another.

    The second detector, counted from the lowest grid value, stays as it is. Each other one is
    shifted to meet a straight line through the nearest points of its neighbour, as by prospectr's
    ``spliceCorrection``. Detectors that overlap on the grid need no `at`: they are shifted to
    agree on average where they overlap, and there the points of the upper one are kept.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    at : float or list of floats, optional
        The highest grid value of each detector but the last, such as ``[1000, 1830]``.
    window : int
        The number of points that the line is fitted to.

    Examples
    --------
    >>> from fregre import splice
    >>> splice([[11, 12, 3, 4, 5]], at=2, window=3).data.round(6)
    array([[1., 2., 3., 4., 5.]])
    """
    curves, window = as_fdata(fdataobj), whole_number("window", window, 2)
    grid = curves.argvals
    stretches = grid_segments(grid)
    order = np.concatenate(stretches)
    overlaps = np.flatnonzero(np.diff(grid[order]) < 0) + 1
    if len(overlaps):
        parts = np.split(order, overlaps)
        joins = [_across_overlap(grid, *pair) for pair in pairwise(parts)]
        parts = [*(low[grid[low] < grid[high[0]]] for low, high in pairwise(parts)), parts[-1]]
        kept = np.concatenate(parts)[:: 1 if grid[0] < grid[1] else -1]
        joined = curves._filtered(partial(_shift, parts, joins))[:, kept]
        return joined if at is None else splice(joined, at, window)
    ends = np.sort(np.ravel(at)) if np.asarray(at).dtype.kind in "iuf" else np.empty(0)
    parts = np.split(order, np.searchsorted(grid[order], ends + 1e-9 * np.ptp(grid), "right"))
    if not len(ends) or not all(map(len, parts)):
        raise ValueError(
            f"at must hold the highest grid value of each detector but the last; got at={at!r}, "
            f"on a grid of {describe_grid(grid)}."
        )
    joins = []
    for end, (low, high) in zip(ends, pairwise(parts), strict=True):
        sign, point, line = (1, high[0], low[-window:]) if joins else (-1, low[-1], high[:window])
        if len(line) < window or not any(np.isin([point, *line], s).all() for s in stretches):
            raise ValueError(
                f"The join at {end:.8g} needs window={window} points of one detector beside it, "
                "without a gap. Choose a smaller window, or splice before you cut the grid."
            )
        offsets = (grid[line] - grid[point]) / np.ptp(grid[line])
        weights = np.linalg.pinv(np.vander(offsets, 2))[1]
        joins.append((np.r_[point, line], sign * np.r_[1, -weights]))
    return curves._filtered(partial(_shift, parts, joins))


def _across_overlap(grid: Array, low: Rows, high: Rows) -> tuple[Rows, Array]:
    """Points and weights that give the mean of the upper detector less the lower one."""
    shared = high[grid[high] <= grid[low[-1]]]
    places = np.interp(grid[shared], grid[low], np.arange(len(low)))
    below, above = (low[edge(places).astype(np.intp)] for edge in (np.floor, np.ceil))
    weights = np.r_[np.ones(len(shared)), places % 1 - 1, -(places % 1)] / len(shared)
    return np.r_[shared, below, above], weights


def _shift(parts: list[Rows], joins: list[tuple[Rows, Array]], block: Array) -> Array:
    """Level the detectors. A join is a weighted sum of points that gives the jump there."""
    with np.errstate(invalid="ignore"):
        rises = [block[:, points] @ weights for points, weights in joins]
        levels = [-rises[0], np.zeros(len(block)), *np.cumsum(rises[1:], axis=0)]
        result = block.copy()
        for part, level in zip(parts, levels, strict=True):
            result[:, part] -= level[:, None]
    return result


@step(failure="is too large")
def baseline(
    fdataobj: Any,
    method: str = "asls",
    *,
    lam: float | None = None,
    p: float | None = None,
    polyorder: int | None = None,
) -> FData:
    """Subtract a baseline that runs below the peaks, such as the fluorescence in a Raman spectrum.

    It is found by pybaselines (the ``baseline`` extra), for each stretch between gaps.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    method : {"asls", "arpls", "modpoly", "imodpoly", "rubberband"}
        Asymmetric or asymmetrically reweighted least squares, a polynomial that is pushed below
        the peaks, the same with allowance for noise, or the lower convex hull.
    lam : float, optional
        The stiffness, in grid points: by default 1e6 for "asls" and 1e5 for "arpls".
    p : float, optional
        The weight of points above the baseline for "asls"; by default 0.01.
    polyorder : int, optional
        The degree of the polynomial; by default 2.

    Examples
    --------
    >>> from fregre import baseline
    >>> baseline([[1, 2, 9, 4, 5]], "rubberband").data
    array([[0., 0., 6., 0., 0.]])
    """
    offered = _BASELINES[one_of("method", method, list(_BASELINES))]
    for name, value in (("lam", lam), ("p", p), ("polyorder", polyorder)):
        if value is not None and name not in offered:
            raise ValueError(f"The method {method!r} of baseline has no setting {name}.")
    settings: dict[str, Any] = {}
    if lam is not None:
        settings["lam"] = positive_number("lam", lam)
    if p is not None:
        settings["p"] = fraction("p", p)
    if polyorder is not None:
        settings["poly_order"] = whole_number("polyorder", polyorder, 0, _HIGHEST_POLYORDER)
    import_extra("pybaselines", "baseline")
    curves = as_fdata(fdataobj)
    stretches = stretches_of(curves.argvals, settings.get("poly_order", 2) + 2, "baseline")
    return curves._filtered(partial(_above_baseline, curves.argvals, stretches, method, settings))


def _above_baseline(
    grid: Array, stretches: list[Rows], method: str, settings: dict[str, Any], block: Array
) -> Array:
    from pybaselines import Baseline

    result = np.full(block.shape, np.nan)
    for stretch in stretches:
        find = getattr(Baseline(grid[stretch], assume_sorted=True), method)
        for row in np.flatnonzero(np.isfinite(block).all(axis=1)):
            curve = block[row, stretch]
            # The solvers use absolute tolerances, so each curve is scaled to a size of 1.
            size = np.abs(curve).max()
            if np.abs(np.diff(curve, 2)).max() <= FLAT * size:
                result[row, stretch] = 0.0
            else:
                result[row, stretch] = curve - size * find(curve / size, **settings)[0]
    return result
