"""Figures of what inputs do to a prediction."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fregre.display import style
from fregre.numerics.arrays import Array, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 200
_MOST_DOTS = 2000


def draw_effect(
    x: Any,
    curve: Array,
    *,
    individual: Array | None = None,
    rug: bool = False,
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Draw an effect along numbers or level names, over a selection of `individual` curves."""
    ax = style.styled_axes(**axes)
    positions = _positions(ax.xaxis, x)
    marker = "o" if _are_names(x) else ""
    (line,) = ax.plot(positions, curve, color=style.BLUE, linewidth=2.2, marker=marker, zorder=3)
    if individual is not None:
        from matplotlib.collections import LineCollection

        shown = individual[_spread_rows(individual[:, 0], _MOST_LINES)]
        points = np.stack(np.broadcast_arrays(positions, shown), axis=-1)
        lines = LineCollection(list(points), colors=style.GREY, alpha=0.3, linewidths=0.6)
        ax.add_collection(lines)
        ax.autoscale_view()
        style.add_legend(ax, [("Mean", line), ("Samples", lines)])
    if rug:
        at_foot = ax.get_xaxis_transform()
        ax.plot(positions, np.full(len(positions), 0.015), "|", color=style.INK, transform=at_foot)
    return ax


def draw_surface(
    x: Any, y: Any, heights: Array, color_label: str, **axes: Unpack[style.AxesOptions]
) -> "Axes":
    """Draw `heights`, shape (len(x), len(y)), in colour. Either axis may hold level names."""
    ax = style.styled_axes(**axes)
    across, up = _positions(ax.xaxis, x), _positions(ax.yaxis, y)
    ax.grid(False)
    mesh = ax.pcolormesh(across, up, heights.T, shading="nearest", cmap=style.SEQUENTIAL)
    if not (_are_names(x) or _are_names(y)) and np.ptp(heights) > 0:
        ax.contour(across, up, heights.T, colors="white", linewidths=0.6, linestyles="solid")
    style.add_colour_bar(ax, mesh, color_label)
    return ax


def draw_swarm(
    labels: Sequence[str], values: Array, shades: Array, **axes: Unpack[style.AxesOptions]
) -> "Axes":
    """Draw a beeswarm plot, with a row of dots for each column of `values`.

    A dot's colour shows its rank in the same column of `shades`. If those are NaN, it is grey.
    """
    ax = style.axes_with_rows(labels, 2, **axes)
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    scale = ScalarMappable(Normalize(0, 100), style.SEQUENTIAL)
    for row, (column, shade) in enumerate(zip(values.T, shades.T, strict=True)):
        shown = _spread_rows(column, _MOST_DOTS)
        column, shade = column[shown], shade[shown]
        counts, edges = np.histogram(column - column[0], 30)
        crowding = counts[np.searchsorted(edges[1:-1], column - column[0], "right")] / counts.max()
        # Multiples of the golden ratio scatter the dots evenly, without a random generator.
        jitter = (np.arange(len(column)) * 0.618034 + 0.5) % 1 - 0.5
        colours: Any = style.GREY
        if np.isfinite(shade).all():
            ranks = sum(np.searchsorted(np.sort(shade), shade, side) for side in ("left", "right"))
            colours = scale.to_rgba(50 * np.asarray(ranks) / len(shade))
        look = style.marker_look(4 * len(column))
        ax.scatter(column, row + 0.75 * crowding * jitter, color=colours, **look)
    ax.axvline(0, **style.GUIDE)
    style.add_colour_bar(ax, scale, "Percentile of the input")
    return ax


def draw_highlights(
    x: Array, y: Array, picked: Mapping[str, Rows], labels: Any, **axes: Unpack[style.AxesOptions]
) -> "Axes":
    """Scatter all samples in grey, and named groups of rows in colour with their labels."""
    ax = style.styled_axes(**axes)
    ax.scatter(x, y, color="#C4C4C4", **style.marker_look(len(x)))
    handles = [
        ax.scatter(x[rows], y[rows], s=45, color=colour, marker=marker, edgecolors="white")
        for rows, colour, marker in zip(picked.values(), style.PALETTE, "os^D", strict=False)
    ]
    style.add_legend(ax, zip(picked, handles, strict=True))
    from fregre.display.labels import label_points

    rows = np.concatenate(list(picked.values()))
    label_points(ax, x[rows], y[rows], labels[rows])
    return ax


def _are_names(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "OU"


def _positions(axis: Any, values: Any) -> Array:
    if not _are_names(values):
        return np.asarray(values, dtype=float)
    style.name_ticks(axis, values)
    return np.arange(len(values), dtype=float)


def _spread_rows(values: Array, most: int) -> Rows:
    """At most `most` rows with finite values, evenly spaced in rank from least to greatest."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    return order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)]
