"""Derivatives, smoothing and interpolation along a grid, none of which crosses a gap."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import factorial
from typing import Any

import numpy as np

from fregre.curves.grids import as_slice, column_order
from fregre.errors import FregreWarning, warn
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.quadrature import grid_segments, is_even

# A function that turns a block of curves, one in each row, into another such block.
Filter = Callable[[Array], Array]

_MOST_WEIGHTS = 200_000_000


def difference_filter(grid: Array, order: int) -> Filter:
    """Central differences, one-sided at the ends of each stretch, taken `order` times."""
    before, after = np.empty((2, len(grid)), dtype=np.intp)
    for stretch in stretches_of(grid, order + 1, f"nderiv={order}"):
        before[stretch] = np.concatenate([stretch[:1], stretch[:-1]])
        after[stretch] = np.concatenate([stretch[1:], stretch[-1:]])
    return partial(_differences, before, after, grid[after] - grid[before], order)


def _differences(before: Rows, after: Rows, spans: Array, order: int, block: Array) -> Array:
    with np.errstate(invalid="ignore"):
        for _ in range(order):
            block = block.take(after, axis=1) - block.take(before, axis=1)
            block /= spans
    return block


def polynomial_filter(grid: Array, window: int, degree: int, order: int) -> Filter:
    """The derivative `order` of a polynomial fitted to the `window` points around each point."""
    return partial(apply_operator, _polynomial_operator(grid.tobytes(), window, degree, order))


@lru_cache(maxsize=8)
def _polynomial_operator(grid_bytes: bytes, window: int, degree: int, order: int) -> Any:
    # scipy.signal.savgol_filter is the special case of an even grid and no missing points.
    grid = np.frombuffer(grid_bytes)
    if len(grid) * window * (degree + 1) > _MOST_WEIGHTS and window <= len(grid):
        raise ValueError(
            f"window={window} is too wide for {len(grid):,} points: points × window × "
            f"(polyorder + 1) may be at most {_MOST_WEIGHTS:,}. Resample to a coarser grid first."
        )
    sources = np.empty((len(grid), window), dtype=np.intp)
    weights = np.empty((len(grid), window))
    for stretch in stretches_of(grid, window, f"window={window}"):
        count, points = len(stretch), grid[stretch]
        starts = np.clip(np.arange(count) - window // 2, 0, count - window)
        neighbours = starts[:, None] + np.arange(window)
        sources[stretch] = stretch[neighbours]
        if is_even(points):
            # The windows differ only in where their point lies, so one window's weights serve all.
            even = np.linspace(points[0], points[-1], count)[:window]
            shared = _polynomial_weights(even - even[:, None], degree, order)
            weights[stretch] = shared[np.arange(count) - starts]
        else:
            offsets = points[neighbours] - points[:, None]
            weights[stretch] = _polynomial_weights(offsets, degree, order)
    return sparse_operator(weights, sources, len(grid))


def _polynomial_weights(offsets: Array, degree: int, order: int) -> Array:
    """For each row of offsets from a point, the weights that give the derivative there."""
    half_width = np.abs(offsets).max(axis=1, keepdims=True)
    half_width[half_width == 0] = 1.0
    powers = (offsets / half_width)[:, :, None] ** np.arange(degree + 1)
    return np.linalg.pinv(powers)[:, order] * factorial(order) / half_width**order


def stretches_of(grid: Array, fewest: int, setting: str) -> list[Rows]:
    """The stretches of the grid between gaps. A `setting` needs `fewest` points in each."""
    stretches = grid_segments(grid)
    shortest = grid[min(stretches, key=len)]
    if len(shortest) < fewest:
        where, remedy = "the grid", ""
        if len(stretches) > 1:
            where = f"the stretch from {shortest[0]:.8g} to {shortest[-1]:.8g}, beside a gap,"
            remedy = ", or remove that stretch with cut_range"
        raise ValueError(
            f"{setting} needs at least {fewest} grid points in a row, but {where} has "
            f"{len(shortest)}. Choose a smaller value{remedy}."
        )
    return stretches


def sparse_operator(weights: Array, sources: Rows, width: int) -> Any:
    """A sparse matrix, so that a missing point affects only the results that use it."""
    from scipy.sparse import csr_array

    starts = np.arange(len(weights) + 1) * weights.shape[1]
    return csr_array((weights.ravel(), sources.ravel(), starts), shape=(len(weights), width))


def apply_operator(operator: Any, block: Array) -> Array:
    return np.ascontiguousarray((operator @ block.T).T)


def interpolation_filter(grid: Array, target: Array, across_gaps: bool) -> Filter:
    """Linear interpolation from `grid` to `target`."""
    same_points = column_order(grid, target)
    if same_points is not None:
        return partial(np.take, indices=np.arange(len(grid))[same_points], axis=1)
    stretches = grid_segments(grid)
    if across_gaps:
        # Of two detectors that overlap, the lower one is used to its end.
        ends = np.maximum.accumulate([-np.inf, *(grid[stretch[-1]] for stretch in stretches[:-1])])
        parts = (part[grid[part] > end] for part, end in zip(stretches, ends, strict=True))
        stretches = [np.concatenate(list(parts))]
    order = np.concatenate(stretches)
    inside, chosen = _within_stretches(target, [grid[stretch] for stretch in stretches])
    place, start = np.empty(len(target)), 0
    for number, stretch in enumerate(stretches):
        here = chosen == number
        place[here] = start + np.interp(inside[here], grid[stretch], np.arange(len(stretch)))
        start += len(stretch)
    place = np.where(np.abs(place - np.round(place)) < 1e-9, np.round(place), place)
    sources = order[np.column_stack([np.floor(place), np.ceil(place)]).astype(np.intp)]
    operator = sparse_operator(np.column_stack([1 - place % 1, place % 1]), sources, len(grid))
    operator.eliminate_zeros()
    return partial(apply_operator, operator)


def nearest_measured(target: Array, stretches: list[Array]) -> tuple[Array, Rows, Array]:
    """For each target: the nearest place in any stretch, which stretch, and the grid step there."""
    nearest = np.array([np.clip(target, points[0], points[-1]) for points in stretches])
    chosen = np.abs(nearest - target).argmin(axis=0)
    inside = nearest[chosen, np.arange(len(target))]
    end_steps = np.array([(np.ptp(points[:2]), np.ptp(points[-2:])) for points in stretches])
    return inside, chosen, end_steps[chosen, (target > inside).astype(int)]


def _within_stretches(target: Array, stretches: list[Array]) -> tuple[Array, Rows]:
    """`target`, with points just outside a stretch moved to its end; and the stretch of each."""
    inside, chosen, step = nearest_measured(target, stretches)
    distance = np.abs(target - inside)
    covered = " and ".join(f"{points[0]:.8g} to {points[-1]:.8g}" for points in stretches)
    far = target[distance > 0.99 * step]
    if len(far):
        in_gap = stretches[0][0] < far[0] < stretches[-1][-1]
        raise ValueError(
            f"grid has {len(far)} point(s) where nothing was measured, such as {far[0]:.8g}; the "
            f"curves cover {covered}. Leave those points out (for a model, fit it on the shared "
            f"range with select_range){', or pass across_gaps=True' if in_gap else ''}."
        )
    near = target[distance > 0.01 * step]
    if len(near):
        warn(
            f"The curves cover {covered}, and {len(near)} point(s) of grid, such as "
            f"{near[0]:.8g}, lie just outside. They take the nearest measured value.",
            FregreWarning,
        )
    return inside, chosen


def filling_filter(grid: Array) -> Filter:
    """Linear interpolation of missing points; the nearest value at the ends of a stretch."""
    return partial(_fill, grid, [as_slice(stretch) for stretch in grid_segments(grid)])


def _fill(grid: Array, stretches: list[slice | Rows], block: Array) -> Array:
    filled = block.copy()
    incomplete = np.flatnonzero(np.isnan(block).any(axis=1))
    curves = filled[incomplete]
    for stretch in stretches:
        curves[:, stretch] = _fill_stretch(grid[stretch], curves[:, stretch])
    filled[incomplete] = curves
    return filled


def _fill_stretch(points: Array, values: Array) -> Array:
    missing, last = np.isnan(values), len(points) - 1
    place = np.arange(len(points))
    rows, columns = np.nonzero(missing)
    left = np.maximum.accumulate(np.where(missing, 0, place), axis=1)[rows, columns]
    right = np.minimum.accumulate(np.where(missing, last, place)[:, ::-1], axis=1)
    right = right[rows, last - columns]
    left = np.where(missing[rows, left], right, left)
    right = np.where(missing[rows, right], left, right)
    span = np.where(left == right, np.inf, points[right] - points[left])
    share = (points[columns] - points[left]) / span
    low, high = values[rows, left], values[rows, right]
    with np.errstate(invalid="ignore"):
        values[rows, columns] = low + share * (high - low)
    return values
