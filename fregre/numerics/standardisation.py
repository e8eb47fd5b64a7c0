"""Making one instrument's curves look like another's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix, Rows
from fregre.numerics.linalg.blocks import map_rows


@dataclass(frozen=True)
class CurveMap:
    """Point j of a curve x becomes x[j] + shift[j] + Σₖ weights[j, k] x[neighbours[j, k]]."""

    shift: Array  # (m,)
    neighbours: Rows  # (m, w), where w may be 0
    weights: Array  # (m, w)

    @classmethod
    def shifting(cls, shift: Array) -> "CurveMap":
        return cls(shift, np.empty((len(shift), 0), dtype=np.intp), np.empty((len(shift), 0)))

    def apply(self, curves: CurveMatrix) -> Array:
        return map_rows(self._apply, curves, len(self.shift))

    def _apply(self, block: Array) -> Array:
        mapped = block + self.shift
        if self.weights.size:
            with np.errstate(invalid="ignore"):
                mapped += (self._operator @ block.T).T
        return mapped

    @cached_property
    def _operator(self) -> Any:
        from scipy.sparse import csr_array

        m, width = self.weights.shape
        parts = self.weights.ravel(), self.neighbours.ravel(), np.arange(m + 1) * width
        return csr_array(parts, shape=(m, m))


@dataclass(frozen=True)
class Window:
    """The settings of piecewise direct standardisation."""

    penalty: float  # of the ridge regression, as a share of the window's sum of squares
    stride: int = 1  # the number of grid steps between the five points of a window
    pooled: int = 17  # the number of adjacent windows whose normal equations are averaged


def piecewise_map(new: Array, old: Array, grid: Array, window: Window | None) -> CurveMap:
    """The map from curves like `new` to curves like `old`. Without a `window` it is an offset.

    Piecewise direct standardisation (Wang, Veltkamp and Kowalski, 1991) regresses each point of
    the old curves on a window of the new ones. Here the response is the difference between the
    instruments, so that a ridge penalty shrinks the map towards the offset. A wavelength shift or
    a change of resolution varies slowly along the grid, so adjacent windows can be pooled.
    A missing value counts as the mean. A point that all curves lack stays out of every window.
    """
    (centre, centred), (shift, differences) = _centre(new), _centre(old - new)
    if window is None:
        return CurveMap.shifting(shift)
    from scipy.ndimage import uniform_filter1d

    order, steps = np.argsort(grid), window.stride * np.arange(-2, 3)
    order = order[np.isfinite(new[:, order]).any(axis=0)]
    neighbours = np.tile(np.arange(len(grid))[:, None], len(steps))
    neighbours[order] = order[np.clip(np.arange(len(order))[:, None] + steps, 0, len(order) - 1)]
    inputs = centred.T[neighbours[order]]  # (m, 5, n), in ascending order of the grid
    products = inputs @ np.concatenate([inputs, differences.T[order, None]], axis=1).mT
    products = uniform_filter1d(products, window.pooled, axis=0)
    gram, right_side = products[:, :, :-1], products[:, :, -1:]
    # The second term keeps rounding error from being fitted where the curves do not vary.
    ridge = window.penalty * np.einsum("jkk->j", gram) + (EPSILON * np.max(centre**2) or 1.0)
    gram, weights = gram + ridge[:, None, None] * np.eye(len(steps)), np.zeros(neighbours.shape)
    weights[order] = np.linalg.solve(gram, right_side)[:, :, 0]
    return CurveMap(shift - np.vecdot(weights, centre[neighbours]), neighbours, weights)


def _centre(curves: Array) -> tuple[Array, Array]:
    """The mean of the finite values at each point, and the deviations from it."""
    is_finite = np.isfinite(curves)
    mean = curves.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
    return mean, np.where(is_finite, curves - mean, 0.0)
