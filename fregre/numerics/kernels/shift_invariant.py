"""A view of curves that says which patterns occur in them, and not where.

Like MiniROCKET (Dempster, Schmidt and Webb 2021), it slides fixed filters of several widths along
a curve and pools their outputs. It pools by quantiles, which need no thresholds from training
curves. Reversing the grid only reorders the columns and changes some signs.
"""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Rows

# A filter is a cosine of the discrete cosine transform, over the means of this many adjacent boxes.
_BOXES = 6
_WIDTHS = 6
_MOST_PLACES = 256
# The levels of the quantiles, up to the median. The upper ones mirror them.
_LEVELS = np.array([0, 0.05, 0.25, 0.5])
_FEWEST_POINTS = 24
_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class PooledFilters:
    """Filters of a curve's running sum, and the order statistics of their outputs that are kept."""

    edges: Rows  # (widths, boxes + 1, places): where the boxes begin and end
    filters: Array  # (widths, filters, boxes + 1)
    ranks: Rows  # among the places

    def __len__(self) -> int:
        return len(self.filters) * self.filters.shape[1] * len(self.ranks)

    def apply(self, curves: Array) -> Array:
        """The columns (n, len(self)) of the view."""
        sums = np.zeros((len(curves), curves.shape[1] + 1))
        np.cumsum(curves, axis=1, out=sums[:, 1:])
        table = np.empty((len(curves), *self.filters.shape[:2], len(self.ranks)))
        for start in range(0, len(curves), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            outputs = self.filters @ sums[rows].take(self.edges, axis=1)
            outputs.sort()
            table[rows] = outputs[..., self.ranks]
        return table.reshape(len(curves), len(self))


def pooled_filters(points: int) -> PooledFilters | None:
    """The filters for curves of so many points, or None if those are too few to hold a pattern."""
    if points < _FEWEST_POINTS:
        return None
    narrowest = max(round(points / _MOST_PLACES), 1)
    widths = np.unique(np.geomspace(narrowest, points // (_BOXES + 1), _WIDTHS).round().astype(int))
    half = np.linspace(0, 0.5, min(points, _MOST_PLACES) // 2)
    starts = np.array([_mirrored(half, points - _BOXES * width) for width in widths])
    edges = starts[:, None] + np.outer(widths, np.arange(_BOXES + 1))[..., None]
    cosines = np.cos(np.pi / _BOXES * np.outer(np.arange(_BOXES), np.arange(_BOXES) + 0.5))
    filters = -np.diff(cosines, prepend=0, append=0) / widths[:, None, None]
    return PooledFilters(edges, filters, _mirrored(_LEVELS, starts.shape[1] - 1))


def _mirrored(shares: Array, last: int) -> Rows:
    """The positions at these shares of 0 to `last`, counted from either end."""
    first = np.rint(shares * last).astype(np.intp)
    return np.append(first, last - first[::-1])
