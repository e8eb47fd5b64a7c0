"""The working response of a least-squares smoother, under a robust loss and with groups.

A robust loss replaces y by the pseudo-response f + sψ(r / s) / mean ψ′ about the fit f. Least
squares on that has the robust fit as its fixed point, and the errors that a penalty is weighed
against are then those of the robust estimate. Groups lower the effective sample size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import mad_about_zero, untied

_MAX_PASSES = 2000
# The penalty, the scale and the design effect can oscillate together, so late passes are damped.
_UNDAMPED_PASSES, _DAMPING = 100, 0.95
# The passes end when the root mean square change of the fitted values is this share of the scale.
_TOLERANCE = 1e-8
# ψ′ is a difference over this many scales to either side, because a jump in it makes passes cycle.
_SLOPE_STEP = 0.25
# The start is clipped at this many floors, a million spreads of y, or the scale would fall slowly.
_LARGEST = 1e17
_LEAST_SLOPE = 0.05
_LEAST_SHARE_LEFT = 0.02

# Takes a response to its fitted values, and the two `Response.squares` of a root of the hat matrix.
Smoother = Callable[[Array], tuple[Array, Array]]


@dataclass
class Response:
    """The state of the passes, which carries over from one smoother to the next."""

    y: Array
    floor: float
    groups: Rows | None
    fixed_scale: float | None = None
    copies: int = 0  # how many rows only repeat another of their group
    least_variance: float = 0.0  # of an error, where theory gives one
    further_cases: float = 0.0  # beyond one for each row, where prior weights count cases

    def __post_init__(self) -> None:
        self.pseudo = self.y
        # Each row's ψ′ over the mean one.
        self.slopes = np.ones(len(self.y))
        self.fitted: Array | None = None
        self.scale, self.passes, self.converged = 0.0, 0, True
        # The share of the errors' sum of squares that the residuals keep.
        self.share_left = 1.0
        # The number of rows that equal one independent row. It starts from a correlation of 1.
        self.design_effect = self._group_size = 1.0
        if self.groups is not None:
            self._sizes = np.bincount(self.groups)
            self.design_effect = self._group_size = float(self._sizes @ self._sizes) / len(self.y)

    @property
    def mix(self) -> Array:
        """Weights that turn a unit vector's `squares` into the variance of errors along it."""
        correlation = (self.design_effect - 1) / max(self._group_size - 1, 1e-300)
        return np.array([1 - correlation, correlation])

    def squares(self, axes: Array, vectors: Array | None = None) -> Array:
        """(2, k): the sum of squares of each column of ``axes @ vectors``, and of its group sums.

        With `vectors`, the (n, r) `axes` are orthonormal.
        """
        columns = axes if vectors is None else vectors
        squares = np.zeros((2, columns.shape[1]))
        squares[0] = np.vecdot(columns.T, columns.T)
        if self.groups is not None:
            sums = group_sums(axes, self.groups)
            sums = sums if vectors is None else sums @ vectors
            squares[1] = np.vecdot(sums.T, sums.T)
        return squares

    def iterate(self, smoother: Smoother, norm: Any) -> None:
        """Iterate until the fit converges. `norm` is a statsmodels norm; None is least squares."""
        step, n = 1.0, len(self.y)
        # If most responses are tied, they would draw the scale to zero and the fit to a constant.
        for_scale = rest if (rest := untied(self.y)).mean() < 0.5 else slice(None)
        if norm is not None and self.fitted is None:
            self.pseudo = np.clip(self.y, -_LARGEST * self.floor, _LARGEST * self.floor)
        for done in range(_MAX_PASSES):
            self.passes += 1
            target, traces = smoother(self.pseudo)
            left = self.share_left = max(1 - float(self.mix @ traces) / n, _LEAST_SHARE_LEFT)
            if norm is None and self._group_size == 1:
                self.fitted = target
                return
            if self.fitted is None:
                self.fitted = target
            else:
                change = target - self.fitted
                # The first pass still sees the pseudo-response of the norm before.
                if done and np.sqrt(change @ change / n) <= _TOLERANCE * self.scale + self.floor:
                    self.fitted = target
                    return
                self.fitted = self.fitted + step * change
            residuals, gain = self.y - self.fitted, _DAMPING ** max(done - _UNDAMPED_PASSES, 0)
            if norm is None:
                self.scale = float(np.sqrt(residuals @ residuals / (n * left)))
            else:
                # A flexible fit shrinks its residuals. A scale that followed would end at zero.
                scale = self.fixed_scale or float(
                    mad_about_zero(residuals[for_scale]) / np.sqrt(left)
                )
                self.scale = gain * scale + (1 - gain) * self.scale
                residuals, step = self._pseudo_residuals(residuals, norm)
                self.pseudo = self.fitted + residuals
            if self._group_size > 1:
                found = self._design_effect(residuals, left)
                self.design_effect += gain * (found - self.design_effect) / 2
        self.converged = False

    def _pseudo_residuals(self, residuals: Array, norm: Any) -> tuple[Array, float]:
        """The pseudo-residuals, and the length of a step on them that cannot overshoot."""
        scale = max(self.scale, self.floor)
        points = standardised(residuals, scale) + np.array([[0], [_SLOPE_STEP], [-_SLOPE_STEP]])
        weights = np.asarray(norm.weights(points.ravel()), dtype=np.float64).reshape(points.shape)
        psi, steepest = weights * points, max(float(weights.max()), 1e-300)
        slopes = (psi[1] - psi[2]) / (2 * _SLOPE_STEP)
        slope = max(float(slopes.mean()), _LEAST_SLOPE * steepest)
        self.slopes = slopes / slope
        return psi[0] * (scale / slope), slope / steepest

    def _design_effect(self, residuals: Array, left: float) -> float:
        """1 + (size − 1) × the correlation within groups, by an analysis of variance."""
        assert self.groups is not None
        n, size = len(residuals), self._group_size
        sums = np.bincount(self.groups, residuals)
        departures = residuals - sums[self.groups] / self._sizes[self.groups]
        within = departures @ departures / (n - np.count_nonzero(self._sizes))
        between = sums @ sums / (n * left)
        return max(float(size * between / (between + (size - 1) * within)), 1) if between else 1.0


def group_sums(rows: Array, groups: Rows) -> Array:
    """The sum of the rows of each group that has any."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(rows[order], np.flatnonzero(np.diff(groups[order], prepend=-1)))


def standardised(residuals: Array, scale: float) -> Array:
    """Residuals in scales, cut off where a norm's powers of them could overflow."""
    return np.clip(residuals / scale, -_LARGEST, _LARGEST)
