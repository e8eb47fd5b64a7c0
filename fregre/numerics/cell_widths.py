"""Integration weights that treat the points of an even grid alike."""

from functools import lru_cache

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments, is_even


def cell_widths(grid: Array) -> Array:
    """The width of each point's cell. On an even grid that is the step, and gaps count for nothing.

    The result is shared between calls, hence read-only.
    """
    return _widths(np.asarray(grid, dtype=np.float64).tobytes())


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
