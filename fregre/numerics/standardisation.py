"""Making one instrument's curves look like another's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix, Rows
from fregre.numerics.linalg.blocks import map_rows

# Ridge penalties, as shares of the largest sum of squares along any direction in a window.
PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)
HALF_WINDOWS = (2, 8)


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


def piecewise_maps(
    new: Array, old: Array, grid: Array, groups: Rows
) -> Iterator[tuple[CurveMap, Array]]:
    """Maps from `new` to `old`, each with every row as the other groups' map would leave it.

    Piecewise direct standardisation (Wang, Veltkamp and Kowalski) regresses each point of the old
    curves on a window of the new ones. Here that is a ridge regression of the difference, so it
    shrinks towards a plain shift, which comes first. `groups` holds codes from 0.
    """
    centre, differences = new.mean(axis=0), old - new
    shift = differences.mean(axis=0)
    targets = (differences - shift).T[:, :, None]
    constant = np.full((len(grid), len(new), 1), len(new) ** -0.5)
    yield CurveMap.shifting(shift), old - _held_out(constant, targets, groups)
    for half in HALF_WINDOWS:
        neighbours = _windows(grid, half)
        windows = (new - centre)[:, neighbours].transpose(1, 0, 2)
        left, values, right = np.linalg.svd(windows, full_matrices=False)
        values[values <= len(new) * EPSILON * np.abs(new).max()] = 0
        along = (left.mT @ targets)[:, :, 0]
        for penalty in PENALTIES:
            inverse = 1 / np.where(values > 0, values**2 + penalty * values[:, :1] ** 2, np.inf)
            weights = ((along * values * inverse)[:, None] @ right)[:, 0]
            residuals = targets - windows @ weights[:, :, None]
            root = np.concatenate([constant, left * (values * np.sqrt(inverse))[:, None]], axis=2)
            found = CurveMap(shift - np.vecdot(weights, centre[neighbours]), neighbours, weights)
            yield found, old - _held_out(root, residuals, groups)


def _windows(grid: Array, half: int) -> Rows:
    """The positions of the points around each point. At the ends a window moves inwards."""
    order, width = np.argsort(grid), min(2 * half + 1, len(grid))
    starts = np.clip(np.argsort(order) - half, 0, len(grid) - width)
    return order[starts[:, None] + np.arange(width)]


def _held_out(root: Array, residuals: Array, groups: Rows) -> Array:
    """(n, m) errors without each group, from (m, n, 1) residuals of hat matrices root @ rootᵀ."""
    if groups.max() + 1 == len(groups):
        return (residuals[:, :, 0] / (1 - np.vecdot(root, root))).T
    errors = np.empty(residuals.shape)
    for group in range(groups.max() + 1):
        own = root[:, rows := np.flatnonzero(groups == group)]
        errors[:, rows] = np.linalg.solve(np.eye(len(rows)) - own @ own.mT, residuals[:, rows])
    return errors[:, :, 0].T
