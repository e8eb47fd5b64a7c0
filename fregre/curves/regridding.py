"""Bringing another instrument's curves onto the grid that a model was fitted on."""

from functools import lru_cache
from typing import Any

import numpy as np

from fregre.curves.grids import describe_grid
from fregre.numerics.arrays import Array, CurveMatrix, Rows
from fregre.numerics.linalg.blocks import map_rows
from fregre.numerics.quadrature import grid_segments

# A cubic. The corners of straight lines would spoil the derivatives that many models take.
_NEIGHBOURS = 4


def regrid(curves: CurveMatrix, measured: Array, grid: Array) -> Array:
    """Interpolate each point of `grid` by the cubic through four `measured` points around it.

    No cubic crosses a gap. A point up to one step outside takes the nearest measured value.
    """
    operator = _operator(*(np.asarray(g, dtype=np.float64).tobytes() for g in (measured, grid)))
    return map_rows(lambda block: np.ascontiguousarray((operator @ block.T).T), curves, len(grid))


@lru_cache(maxsize=8)
def _operator(measured_bytes: bytes, grid_bytes: bytes) -> Any:
    from scipy.sparse import csr_array

    measured, grid = np.frombuffer(measured_bytes), np.frombuffer(grid_bytes)
    stretches = grid_segments(measured)
    nearest = np.array([np.clip(grid, *measured[stretch[[0, -1]]]) for stretch in stretches])
    owners = np.abs(nearest - grid).argmin(axis=0)
    entries = []
    for number, stretch in enumerate(stretches):
        points, targets = measured[stretch], np.flatnonzero(owners == number)
        inside = nearest[number, targets]
        steps = np.where(grid[targets] < inside, np.ptp(points[:2]), np.ptp(points[-2:]))
        if len(far := targets[np.abs(grid[targets] - inside) > 1.01 * steps]):
            raise ValueError(
                f"The new instrument's grid of {describe_grid(measured)} does not cover the "
                f"model's of {describe_grid(grid)}: nothing was measured near {grid[far[0]]:.8g}. "
                "Give both grids in the same unit, or fit on the shared range with select_range."
            )
        sources, weights = _lagrange(points, inside)
        entries.append(
            (weights.ravel(), targets.repeat(sources.shape[1]), stretch[sources].ravel())
        )
    weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    operator = csr_array((weights, (rows, columns)), shape=(len(grid), len(measured)))
    operator.eliminate_zeros()
    return operator


def _lagrange(points: Array, targets: Array) -> tuple[Rows, Array]:
    """For each target, its neighbours among ascending `points`, and their weights."""
    count = min(_NEIGHBOURS, len(points))
    first = np.clip(np.searchsorted(points, targets) - count // 2, 0, len(points) - count)
    sources = first[:, None] + np.arange(count)
    nodes, weights = points[sources], np.ones(sources.shape)
    for own, other in zip(*np.nonzero(~np.eye(count, dtype=bool)), strict=True):
        weights[:, own] *= (targets - nodes[:, other]) / (nodes[:, own] - nodes[:, other])
    return sources, weights
