"""Integration weights on a grid, and the gaps that they and preprocessing must not cross.

Every rule here compares steps with one another, so none depends on the units of the grid.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from fregre.numerics.arrays import Array, Mask, Rows

# Lengths of a step, in multiples of the usual step around it. No limit here is a round number,
# because rounding would put a step that equals it on either side, depending on the units.
_ONE_POINT_MISSING = 1.7501
_TWO_POINTS_MISSING = 2.5001
_BEYOND_THINNING = 5.5001

# With fewer steps, an irregular grid can look like a rounded or a cut one by chance.
_ENOUGH_STEPS = 15
_NEIGHBOURS = 20
_MOST_DETECTORS = 8


def quadrature_weights(grid: ArrayLike) -> Array:
    """Positive weights w, in the order of `grid`, with sum(w * x) the integral of x.

    An even grid gets Simpson's rule, laid out from its smallest value, with the trapezoid on
    a last odd step. Any other gets the trapezoid rule, with no weight for a gap. Overlapping
    detectors are integrated one by one. The only point of a grid has weight 1. The result is
    shared between calls, hence read-only.
    """
    return _weights(np.asarray(grid, dtype=np.float64).tobytes())


def cell_widths(grid: Array) -> Array:
    """The width of each point's cell. On an even grid that is the step, and gaps count for nothing.

    The result is shared between calls, hence read-only.
    """
    return _widths(np.asarray(grid, dtype=np.float64).tobytes())


def grid_segments(grid: ArrayLike) -> list[Rows]:
    """Positions of each unbroken stretch of `grid`, all in increasing order of grid value.

    The stretches of two detectors, one after the other in `grid`, may overlap in range.
    """
    return list(_segments(np.asarray(grid, dtype=np.float64).tobytes()))


def is_even(ascending: Array) -> bool:
    """Whether the points are evenly spaced, or were before they were rounded for printing."""
    if len(ascending) < 3:
        return True
    ideal, step = np.linspace(ascending[0], ascending[-1], len(ascending), retstep=True)
    error = np.abs(ascending - ideal).max()
    if len(ascending) <= _ENOUGH_STEPS:
        return bool(error <= 0.01001 * step)
    if error <= 0.07501 * step:
        return True
    # Coarse rounding leaves two lengths of step, both multiples of their difference.
    steps = np.diff(ascending)
    unit = np.ptp(steps)
    if not error <= 1.001 * unit <= 0.501 * step:
        return False
    return bool(np.abs(steps / unit - np.round(steps / unit)).max() < 1e-3)


@lru_cache(maxsize=32)
def _weights(grid_bytes: bytes) -> Array:
    grid = np.frombuffer(grid_bytes)
    order = np.argsort(grid)
    ascending = grid[order]
    weights = np.ones(len(grid))
    if detectors := _overlapping_runs(grid):
        for run in detectors:
            weights[run] = quadrature_weights(grid[run])
    elif len(grid) > 1:
        weights[order] = _simpson(ascending) if is_even(ascending) else _trapezoid(ascending)
    weights.flags.writeable = False
    return weights


@lru_cache(maxsize=32)
def _widths(grid_bytes: bytes) -> Array:
    grid = np.frombuffer(grid_bytes)
    widths = np.zeros(len(grid))
    for segment in (each for each in grid_segments(grid) if len(each) > 1):
        points = grid[segment]
        step = np.ptp(points) / (len(points) - 1)
        widths[segment] = step if is_even(points) else np.gradient(points)
    # A point alone between gaps counts as much as a usual one.
    widths[widths == 0] = np.median(widths[widths > 0]) if widths.any() else 1.0
    widths.flags.writeable = False
    return widths


@lru_cache(maxsize=32)
def _segments(grid_bytes: bytes) -> tuple[Rows, ...]:
    grid = np.frombuffer(grid_bytes)
    order = np.argsort(grid)
    order.flags.writeable = False
    if is_even(grid[order]):
        return (order,)
    if detectors := _overlapping_runs(grid):
        return tuple(run[stretch] for run in detectors for stretch in grid_segments(grid[run]))
    return tuple(np.split(order, np.flatnonzero(_gaps(np.diff(grid[order]))) + 1))


def _overlapping_runs(grid: Array) -> list[Rows]:
    """The runs of a grid that turns back a few times, if each is more regular than their union."""
    positions = np.arange(len(grid))
    positions = positions if 2 * (np.diff(grid) > 0).sum() >= len(grid) else positions[::-1]
    turns = np.flatnonzero(np.diff(grid[positions]) < 0) + 1
    if not 0 < len(turns) < min(_MOST_DETECTORS, len(grid) // 6):
        return []
    runs = sorted(np.split(positions, turns), key=lambda run: grid[run[0]])
    if min(map(len, runs)) < 2 or all(grid[a[-1]] < grid[b[0]] for a, b in pairwise(runs)):
        return []
    within = sum(_changes_of_step(grid[run]) for run in runs)
    together = _changes_of_step(np.sort(grid))
    return runs if within < together and 5 * within <= len(grid) else []


def _changes_of_step(ascending: Array) -> int:
    """How many steps differ clearly from the one before."""
    steps = np.diff(ascending)
    return int((np.abs(np.diff(steps)) > 0.3501 * np.maximum(steps[1:], steps[:-1])).sum())


def _simpson(ascending: Array) -> Array:
    count = len(ascending)
    paired = count - 1 - (count - 1) % 2
    weights = np.zeros(count)
    weights[0:paired:2] += 1 / 3
    weights[1:paired:2] += 4 / 3
    weights[2 : paired + 1 : 2] += 1 / 3
    if count % 2 == 0:
        weights[-2:] += 1 / 2
    return weights * (ascending[-1] - ascending[0]) / (count - 1)


def _trapezoid(ascending: Array) -> Array:
    steps = np.diff(ascending)
    gaps = _gaps(steps)
    halves = np.pad(np.where(gaps, 0.0, steps / 2), 1)
    weights = halves[:-1] + halves[1:]
    # A point alone between gaps counts as much as the end of a stretch.
    weights[weights == 0] = np.median(steps[~gaps]) / 2
    return weights


def _gaps(steps: Array) -> Mask:
    """Which steps are gaps, not merely the longer steps of an irregular grid."""
    if len(steps) < 4:
        return np.zeros(len(steps), dtype=bool)
    return _breaks_in_pattern(steps) | _far_beyond_neighbours(steps)


def _breaks_in_pattern(steps: Array) -> Mask:
    """The few long steps of a grid that is regular without them."""
    # One or two long steps in a row stand out; three are a change of step.
    shortest = sliding_window_view(steps, 3).min(axis=1)
    excess = steps / sliding_window_view(np.pad(shortest, 2), 3).max(axis=1)
    long = excess > _ONE_POINT_MISSING
    if not long.any() or 4 * long.sum() > len(steps):
        return np.zeros_like(long)
    lenient = len(steps) > _ENOUGH_STEPS or excess[long].min() > 2 * _BEYOND_THINNING
    if not is_regular(steps[~long], 1.5501 if lenient else 1.1001):
        return np.zeros_like(long)

    narrow = long & (excess < _TWO_POINTS_MISSING)
    if narrow.sum() > 3:
        # Many doubled steps come from rounding or from thinning a finer grid.
        long &= excess > _BEYOND_THINNING
    elif len(steps) < _ENOUGH_STEPS:
        long &= ~narrow

    # Steps that grow towards an end of the grid, as those of sqrt(t) do, are not gaps.
    for end in (slice(None), slice(None, None, -1)):
        flags, inner = long[end], steps[end][1:4]
        if flags[0] and (narrow[end][0] or inner.max() > 1.0501 * inner.min()):
            flags[:2] = False
    return long


def is_regular(steps: Array, ratio: float) -> bool:
    """Whether most steps are within `ratio` of the next, which allows for rounding and drift."""
    change = np.abs(np.diff(np.log(steps)))
    return bool(np.mean(change < np.log(ratio)) >= 0.8)


def _far_beyond_neighbours(steps: Array) -> Mask:
    """Steps too long to be chance, even among points placed at random."""
    if len(steps) < _NEIGHBOURS:
        return np.zeros(len(steps), dtype=bool)
    longest = sliding_window_view(np.pad(steps, _NEIGHBOURS), _NEIGHBOURS).max(axis=1)
    return steps > 3.9999 * np.maximum(longest[: len(steps)], longest[_NEIGHBOURS + 1 :])
