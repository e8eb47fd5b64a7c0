"""Views of curves: their values and Savitzky–Golay derivatives, each also after SNV.

Derivatives are linear, so one sparse product gives them all, and those after SNV are the same
numbers over the curve's standard deviation. Nothing depends on the direction of the grid.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.quadrature import grid_segments

# Longer curves are averaged down to about this many values.
MOST_VALUES = 512
# For a narrow, a middling and a wide window: how many fit into the grid, and their fewest points.
WINDOWS = ((60, 5), (25, 7), (10, 11))
# A derivative is smooth, so it is taken at only this many places in each window's length.
_PLACES_IN_WINDOW = 6
# Variation below this share of a curve's size is rounding error.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Views:
    """F linear filters of a curve, as the rows of a sparse (F, m) matrix."""

    weights: Annotated[Array, "weights"]
    sources: Rows  # the grid point of each weight
    starts: Rows  # (F + 1,), where each filter's weights begin
    orders: Annotated[Rows, "F"]  # of the derivative
    windows: Annotated[Rows, "F"]  # points in the window; 0 for the values themselves
    places: Annotated[Array, "F"]  # on the grid; ascending within each order and window
    points: int

    def __len__(self) -> int:
        return 2 * len(self.orders)

    @cached_property
    def matrix(self) -> Any:
        from scipy.sparse import csr_array

        shape = len(self.orders), self.points
        return csr_array((self.weights, self.sources, self.starts), shape=shape)

    @cached_property
    def _values(self) -> slice:
        return slice(int((self.orders == 0).sum()))

    def apply(self, curves: Array) -> Array:
        """(n, 2F): every filter of the curves, then of the curves after SNV."""
        level, centred, gain = _standardise(curves)
        half, table = len(self.orders), np.empty((len(curves), len(self)))
        table[:, :half] = (self.matrix @ centred.T).T
        np.multiply(table[:, :half], gain, out=table[:, half:])
        table[:, self._values] += level
        return table

    def sizes(self, curves: Array) -> Array:
        """(2F,): the size of the numbers that each column of `apply` is made from."""
        size = np.abs(curves).max(axis=1)
        typical = np.median([size, size * _standardise(curves)[2][:, 0]], axis=1)
        return np.repeat(typical, len(self.orders))

    def columns(self, snv: bool, order: int, width: int) -> Rows:
        """The columns of one view. `width` counts the windows from 0; a short grid lacks some.

        A grid that is too short for any derivative gives the values in its place.
        """
        by_width = self._filters.get(order, self._filters[0])
        return by_width[min(width, len(by_width) - 1)] + snv * len(self.orders)

    @cached_property
    def _filters(self) -> dict[int, list[Rows]]:
        """For each order, the filters of each window."""
        found: dict[int, list[Rows]] = {}
        for order, window in sorted(set(zip(self.orders, self.windows, strict=True))):
            alike = (self.orders == order) & (self.windows == window)
            found.setdefault(int(order), []).append(np.flatnonzero(alike))
        return found


def _standardise(curves: Array) -> tuple[Array, Array, Array]:
    """Each curve's mean, the curve less that, and one over its spread (0 if it is flat)."""
    level = curves.sum(axis=1, keepdims=True) / curves.shape[1]
    centred = curves - level
    spread = np.sqrt(np.vecdot(centred, centred) / curves.shape[1])[:, None]
    return level, centred, 1 / np.where(spread > ROUNDING * np.abs(level), spread, np.inf)


def views_of(grid: Array) -> Views:
    """The filters for any grid. No filter spans a gap in it."""
    return _views_of(np.asarray(grid, dtype=np.float64).tobytes())


@lru_cache(maxsize=8)
def _views_of(grid_bytes: bytes) -> Views:
    grid = np.frombuffer(grid_bytes)
    stretches, m = grid_segments(grid), len(grid)
    # Each part: the order, the window, then places (c,), sources (c, w) and weights (c, w).
    parts = [(0, 0, *_averages(grid, stretch)) for stretch in stretches]
    for window in sorted({max(fewest, m // count | 1) for count, fewest in WINDOWS}):
        for stretch in (s for s in stretches if len(s) >= WINDOWS[0][1]):
            places, sources, weights = _derivatives(grid, stretch, window)
            parts += [(order, window, places, sources, weights[:, order]) for order in (1, 2)]
    orders, windows, places_of, sources_of, weights_of = zip(*parts, strict=True)
    counts = [len(places) for places in places_of]
    lengths = np.repeat([sources.shape[1] for sources in sources_of], counts)
    return Views(
        np.concatenate(weights_of, axis=None),
        np.concatenate(sources_of, axis=None),
        np.append(0, np.cumsum(lengths)),
        np.repeat(orders, counts),
        np.repeat(windows, counts),
        np.concatenate(places_of),
        m,
    )


def _averages(grid: Array, stretch: Rows) -> tuple[Array, Rows, Array]:
    """Means over equal shares of a stretch; a point on a border is split between two."""
    length = len(stretch)
    count = min(length, -(-length * MOST_VALUES // len(grid)))
    edges = (np.arange(count + 1) * length / count)[:, None]
    within = edges[:-1].astype(np.intp) + np.arange(1 if count == length else length // count + 2)
    shares = np.maximum(np.minimum(within + 1, edges[1:]) - np.maximum(within, edges[:-1]), 0)
    sources, weights = stretch[np.minimum(within, length - 1)], shares * count / length
    return np.vecdot(weights, grid[sources]), sources, weights


def _derivatives(grid: Array, stretch: Rows, window: int) -> tuple[Array, Rows, Array]:
    """Weights (c, 3, window) for the coefficients of a parabola fitted around each of c places.

    The unit of length is the window's own, so that noise counts alike all along an uneven grid.
    """
    length = len(stretch)
    count = min(length, max(2, _PLACES_IN_WINDOW * length // window))
    first_half = np.rint(np.linspace(0, length - 1, count)[: (count + 1) // 2]).astype(np.intp)
    centres = np.union1d(first_half, length - 1 - first_half)
    window = min(window, length)
    starts = np.clip(centres - window // 2, 0, length - window)
    sources, places = stretch[starts[:, None] + np.arange(window)], grid[stretch[centres]]
    offsets = grid[sources] - places[:, None]
    offsets /= np.ptp(offsets, axis=1, keepdims=True)
    powers = np.stack([np.ones_like(offsets), offsets, offsets**2], axis=1)
    return places, sources, np.linalg.inv(powers @ powers.mT) @ powers
