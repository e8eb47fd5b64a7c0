"""Simplex exchanges that minimise the check loss, Σ r (τ − [r < 0]).

A vertex is a fit through p rows. An exchange frees one of them and follows that edge for as long
as the loss falls, as in Barrodale and Roberts (1973). Residuals are updated rather than recomputed,
and only the rows of the vertex may have a zero residual. Every step therefore has a positive
length, so ties cannot make the method cycle.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from fregre.numerics.arrays import Array, Rows

# An edge is flat when its slope is below this share of the largest possible.
_FLAT = 1e-12
# A residual that moves by less than this share of an edge's length moves only by rounding.
_STILL = 1e-11
# The updated inverse is computed afresh this often, and after a pivot this far from 1.
_REFRESH_EVERY = 16
_REFRESH_PIVOT = 100.0
# Most steps end within this many rows, and then the others need no sorting.
_FEW_ROWS = 64

_NOISE = np.random.default_rng(0).uniform(-1, 1, 8192)


@dataclass(frozen=True)
class Vertex:
    """Where the exchanges ended."""

    rows: Rows  # (p,), the rows that the fit passes through
    slopes: Array  # (n,), τ above the fit, τ − 1 below it, 0 for `rows`
    exchanges: int
    optimal: bool


def noise(n: int) -> Array:
    """The same n numbers between −1 and 1 on every call. They break ties."""
    return _NOISE[:n] if n <= len(_NOISE) else np.random.default_rng(0).uniform(-1, 1, n)


def loss_slopes(residuals: Array, tau: float) -> Array:
    """The derivative of the check loss at each residual."""
    return tau - (residuals < 0).astype(np.float64)


def independent_rows(design: Array, weights: Array) -> Rows:
    """p linearly independent rows, if there are as many, with a preference for high weights."""
    weighted = np.multiply(design.T, weights, order="C").T
    swaps = scipy.linalg.lapack.dgetrf(weighted, overwrite_a=True)[1]
    order = scipy.linalg.lapack.dlaswp(np.arange(len(design))[:, None], swaps)
    return order[: len(swaps), 0].astype(np.intp)


def inverse_of(square: Array) -> Array:
    """The inverse, in Fortran order."""
    factors, swaps, _ = scipy.linalg.lapack.dgetrf(square)
    return scipy.linalg.lapack.dgetri(factors, swaps, overwrite_lu=True)[0]


def line_search(residuals: Array, change: Array, descent: float) -> tuple[int, int] | None:
    """The row at which the loss of ``residuals - t * change`` stops falling, and the rows passed.

    The loss first falls at the rate `descent`, and each residual that changes sign lowers that
    rate by its `abs(change)`. Returns None if the rate never reaches zero.
    """
    order_key = change / residuals
    np.negative(order_key, out=order_key)
    count = _FEW_ROWS
    while True:
        if 6 * count < len(order_key):
            order = order_key.argpartition(count)[:count]
            order = order[order_key[order].argsort()]
        else:
            order = order_key.argsort()
        passed = int(np.add.accumulate(np.abs(change[order])).searchsorted(descent))
        if passed < len(order):
            row = int(order[passed])
            return (row, passed) if order_key[row] < 0 else None
        if len(order) == len(order_key):
            return None
        count *= 8


def exchange(
    design: Array,
    residuals: Array,
    rows: Rows,
    tau: float,
    limit: int,
    tie_break: Callable[[], Array],
    far_gradient: Array | None = None,
) -> Vertex:
    """Go from the vertex through `rows` to the optimum, in at most `limit` exchanges.

    `residuals` are those of any fit. Among equal optima, the result is the one whose coefficients
    have the least inner product with `tie_break()`. `far_gradient` is Σ slope × row over the rows
    left out of `design`. With it the loss may have no minimum, and the result is not `optimal`.
    """
    rows = rows.copy()
    edges = inverse_of(design.take(rows, axis=0))
    residuals = residuals - design.dot(edges.dot(residuals[rows]))
    # An infinite residual keeps the rows of the vertex out of the line search.
    residuals[rows] = np.inf
    n, middle = len(residuals), tau - 0.5
    ones, sides = np.ones(len(rows)), np.array([tau, tau - 1])
    exchanges = 0
    while True:
        if np.count_nonzero(residuals) < n:
            _break_ties(residuals)
        slopes = sides.take(np.signbit(residuals))
        slopes[rows] = 0.0
        gradient = slopes.dot(design)
        # Raising the fit at a row of the vertex lowers the loss of the other rows at this rate.
        gains = (gradient if far_gradient is None else gradient + far_gradient).dot(edges)
        lengths = np.sqrt(ones.dot(edges * edges))
        steepness = np.maximum(gains - (1 - tau), -tau - gains) / lengths
        leaving = int(steepness.argmax())
        flat = _FLAT * math.sqrt(slopes.dot(slopes))
        if steepness[leaving] < -flat:
            return Vertex(rows, slopes, exchanges, True)
        if steepness[leaving] <= flat:
            drift = np.sign(gains + middle) * tie_break().dot(edges) / lengths
            drift[steepness < -flat] = 0.0
            leaving = int(drift.argmin())
            if drift[leaving] > -_STILL:
                return Vertex(rows, slopes, exchanges, True)

        direction = 1.0 if gains[leaving] + middle > 0 else -1.0
        edge = edges[:, leaving] * direction
        change = design.dot(edge)
        descent = max(steepness[leaving] - flat, _STILL) * lengths[leaving]
        found = line_search(residuals, change, descent)
        if found is None or exchanges >= limit:
            return Vertex(rows, slopes, exchanges, False)
        entering, exchanges = found[0], exchanges + 1
        pivot = float(change[entering])
        step = float(residuals[entering]) / pivot
        residuals = scipy.linalg.blas.daxpy(change, residuals, n, -step)
        residuals[rows[leaving]], residuals[entering] = -direction * step, np.inf
        rows[leaving] = entering
        if exchanges % _REFRESH_EVERY and 1 / _REFRESH_PIVOT < abs(pivot) < _REFRESH_PIVOT:
            shares = design[entering].dot(edges)
            shares[leaving] -= 1.0
            edges = scipy.linalg.blas.dger(-1 / pivot, edge, shares, 1, 1, edges, 1, 1, 1)
        else:
            edges = inverse_of(design.take(rows, axis=0))


def _break_ties(residuals: Array) -> None:
    """Move zero residuals off zero, by less than any other residual."""
    tied = residuals == 0
    smallest = np.abs(residuals[~tied]).min()
    residuals[tied] = noise(len(residuals))[tied] * (0.01 * smallest if smallest < np.inf else 1.0)
