"""Names beside points, placed again at each drawing so that they never overlap.

This module needs matplotlib, so import it on first use.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from fregre.display import style
from fregre.numerics.arrays import Array, spread_positions

_MOST_LABELS = 12
_MOST_MARKS = 2000
_MOST_HIDDEN = 3  # the marks that one name may cover
# In points: the size of the text, and its distance from the centre of its mark.
_SIZE, _CLEARANCE = 8, 4
# The sides of a mark, in order of preference.
_SIDES = ((1, 0), (-1, 0), (1, 1), (-1, 1), (0, 1), (1, -1), (-1, -1), (0, -1))


def label_points(ax: Any, x: Array, y: Array, names: Any, marks: Array | None = None) -> None:
    """Name as many points as there is room for, in order, avoiding the (n, 2) `marks`."""
    points = np.column_stack([x, y])
    marks = points if marks is None else marks[spread_positions(len(marks), _MOST_MARKS)]
    ax.margins(y=0.08)
    ax.autoscale_view()
    look = {"fontsize": _SIZE, "color": style.INK, "parse_math": False, "in_layout": False}
    texts = [
        ax.annotate(style.shortened(name), point, (0, 0), textcoords="offset points", **look)
        for name, point in zip(names, points.tolist(), strict=True)
    ]
    placer = ax.add_artist(_Placer(texts, marks))
    # The figure's layout may still shrink the axes, so the names are chosen with room to spare.
    placer.place(1.1)
    for text in texts:
        if not text.get_visible():
            text.remove()
    placer.texts = [text for text in texts if text.get_visible()]


class _Placer(Artist):
    """An invisible artist that is drawn before the names and moves each to a free side."""

    zorder = 0

    def __init__(self, texts: list[Any], marks: Array) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.texts, self._marks = texts, marks

    def draw(self, renderer: Any) -> None:
        self.place(1.0)

    def place(self, magnified: float) -> None:
        ax: Any = self.axes
        scale = magnified * ax.figure.dpi / 72
        marks, taken = ax.transData.transform(self._marks), list[Bbox]()
        named = ax.transData.transform(np.reshape([text.xy for text in self.texts], (-1, 2)))
        for text in self.texts:
            free = []
            if len(taken) < _MOST_LABELS:
                boxes = _boxes(text, ax.transData.transform(text.xy), scale)
                free = [
                    (box.padded(2 * scale).count_contains(marks), rank, box)
                    for rank, box in enumerate(boxes)
                    if ax.bbox.count_contains(box.corners()) == 4
                    and not box.count_overlaps(taken)
                    and not box.padded(0.7 * _CLEARANCE * scale).count_contains(named)
                ]
            text.set_visible(bool(free) and min(free)[0] <= _MOST_HIDDEN)
            if text.get_visible():
                _, rank, box = min(free)
                across, up = _SIDES[rank]
                text.xyann = _offset(across, up)
                text.set_horizontalalignment(("center", "left", "right")[across])
                text.set_verticalalignment(("center", "bottom", "top")[up])
                taken.append(box.padded(scale))


def _offset(across: int, up: int) -> tuple[float, float]:
    length = _CLEARANCE * (0.8 if across and up else 1.4)
    return across * length, up * length


def _boxes(text: Any, pixel: Array, scale: float) -> list[Bbox]:
    """Where the text would lie on each side of its point, in pixels."""
    font = text.get_fontproperties()
    width = text_to_path.get_text_width_height_descent(text.get_text(), font, ismath=False)[0]
    size = scale * np.array([1.1 * width + 1, 1.25 * _SIZE])
    corners = (
        pixel + scale * np.array(_offset(*side)) + size * (np.array(side) - 1) / 2
        for side in _SIDES
    )
    return [Bbox([corner, corner + size]) for corner in corners]
