"""Bringing another instrument's curves onto the grid that a model was fitted on."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from fregre.curves.filters import apply_operator, nearest_measured, sparse_operator
from fregre.curves.grids import describe_grid
from fregre.numerics.arrays import Array, CurveMatrix, Rows
from fregre.numerics.linalg.blocks import map_rows
from fregre.numerics.quadrature import grid_segments

# Interpolation is cubic, because the corners of straight lines would distort derivatives.
_NEIGHBOURS = 4


def regrid(curves: CurveMatrix, measured: Array, grid: Array) -> Array:
    """Interpolate each point of `grid` by the cubic through four `measured` points around it.

    No cubic crosses a gap. A point up to one step outside takes the nearest measured value.
    """
    operator = _operator(*(np.asarray(g, dtype=np.float64).tobytes() for g in (measured, grid)))
    return map_rows(partial(apply_operator, operator), curves, len(grid))


@lru_cache(maxsize=8)
def _operator(measured_bytes: bytes, grid_bytes: bytes) -> Any:
    measured, grid = np.frombuffer(measured_bytes), np.frombuffer(grid_bytes)
    stretches = grid_segments(measured)
    inside, chosen, step = nearest_measured(grid, [measured[stretch] for stretch in stretches])
    for point in grid[np.abs(grid - inside) > 1.01 * step][:1]:
        raise ValueError(
            f"The new instrument's grid of {describe_grid(measured)} does not cover the "
            f"model's of {describe_grid(grid)}: nothing was measured near {point:.8g}. "
            "Give both grids in the same unit, or fit on the shared range with select_range."
        )
    weights, sources = np.zeros((len(grid), _NEIGHBOURS)), np.zeros((len(grid), _NEIGHBOURS), int)
    for number, stretch in enumerate(stretches):
        here, used = chosen == number, slice(len(stretch))
        neighbours, weights[here, used] = _lagrange(measured[stretch], inside[here])
        sources[here, used] = stretch[neighbours]
    operator = sparse_operator(weights, sources, len(measured))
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
