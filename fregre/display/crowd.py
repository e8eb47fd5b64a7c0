"""Thousands of lines on one grid, drawn by counting how many cross each pixel.

Drawing them one by one takes seconds. This module needs matplotlib, so import it on first use.
"""

from typing import Any

import numpy as np
from matplotlib.artist import allow_rasterization
from matplotlib.collections import LineCollection

from fregre.numerics.arrays import Array


class Crowd(LineCollection):
    """Lines through (n, m, 2) `points` that share their x. They are counted again after a zoom."""

    def __init__(self, points: Array, **look: Any) -> None:
        super().__init__(list(points), **look | {"rasterized": True})
        self._points = points

    @allow_rasterization
    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        left, bottom, width, height = (round(length) for length in ax.bbox.bounds)
        if not self.get_visible() or width < 1 or height < 1:
            return
        x = ax.get_xaxis_transform().transform(self._points[0])[:, 0] - left
        order = np.argsort(x)
        to_pixels = ax.get_yaxis_transform().transform
        y = np.array([to_pixels(self._points[:, j])[:, 1] - bottom for j in order])
        colours = np.asarray(self.get_edgecolor(), dtype=float)
        channels = colours[:, :3].T.copy() if len(colours) > 1 else np.empty((0, 0))
        counts, *sums = _crossings(x[order], y, channels, width, height)

        image = np.empty((height, width, 4))
        image[..., :3] = np.dstack(sums) / counts.clip(1)[..., None] if sums else colours[0, :3]
        thickness = renderer.points_to_pixels(np.max(self.get_linewidth()))
        image[..., 3] = 1 - (1 - colours[0, 3]) ** (thickness * counts)
        context = renderer.new_gc()
        renderer.draw_image(context, left, bottom, (255 * image.clip(0, 1)).astype(np.uint8))
        context.restore()
        self.stale = False


def _crossings(x: Array, y: Array, channels: Array, width: int, height: int) -> Array:
    """(1 + channels, height, width): the lines through each pixel, and their summed channels.

    `x` (m,) ascends and `y` is (m, n), both in pixels.
    """
    changes = np.zeros((1 + len(channels), width, height + 1))
    # Where each edge of a column of pixels falls among the grid points.
    edges = np.interp(np.arange(width + 1), x, np.arange(len(x)))
    before = np.minimum(edges.astype(int), len(x) - 2)

    def at_edge(edge: int) -> Array:
        j = before[edge]
        return y[j] + (edges[edge] - j) * (y[j + 1] - y[j])

    for column in np.flatnonzero(np.diff(edges) > 0).tolist():
        with np.errstate(invalid="ignore"):
            inner = y[before[column] + 1 : before[column + 1] + 1]
            visited = np.vstack([at_edge(column), inner, at_edge(column + 1)])
        low, high = visited.min(axis=0), visited.max(axis=0) + 1
        missing = ~(np.isfinite(low) & np.isfinite(high))
        for sign, ends in ((1, low), (-1, high)):
            ends[missing] = 0
            rows = ends.clip(0, height).astype(np.intp)
            for change, weights in zip(changes, [None, *channels], strict=True):
                change[column] += sign * np.bincount(rows, weights, height + 1)
    return changes.cumsum(axis=2)[..., :height].mT
