"""Figures with one mark for each sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fregre.display import style
from fregre.numerics.arrays import Array, Mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 12
_LABEL_POINTS = 8
_MARKERS = "os^DvPX*"


def draw_samples(
    x: Array,
    y: Array,
    *,
    flagged: Mask | None = None,
    labels: Any = None,
    groups: Any = None,
    diagonal: bool = False,
    hlines: Sequence[float] = (),
    vlines: Sequence[float] = (),
    main: str = "",
    xlab: str = "",
    ylab: str = "",
    ax: "Axes | None" = None,
) -> "Axes":
    """Scatter the samples, ring the flagged ones and label the most extreme of those.

    `labels` has an entry for every sample and defaults to the row number. `groups` has a category
    for every sample; a `pd.Categorical` fixes each one's colour, whether it occurs or not.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    marked = np.zeros(len(x), bool) if flagged is None else np.asarray(flagged, dtype=bool)
    ax = style.styled_axes(ax, main, xlab, ylab)
    look = style.marker_look(len(x))
    if groups is None:
        ax.scatter(x, y, color=np.where(marked, style.VERMILION, style.BLUE), **look)
    else:
        _scatter_groups(ax, x, y, pd.Categorical(groups), look)
    if marked.any():
        ring: dict[str, Any] = look | {"s": 2.2 * look["s"], "linewidths": 0.6}
        ax.scatter(x[marked], y[marked], facecolors="none", edgecolors=style.INK, **ring)
    shown = np.isfinite(x) & np.isfinite(y)
    if diagonal and shown.any():
        middle = float(np.median(x[shown]))
        ax.axline((middle, middle), slope=1, **style.GUIDE)
    for draw, positions in ((ax.axhline, hlines), (ax.axvline, vlines)):
        for position in filter(np.isfinite, positions):
            draw(position, **style.GUIDE)
    if np.array_equal(x, np.round(x)):
        style.whole_ticks(ax.xaxis)
    if (marked & shown).any():
        names = np.arange(len(x)) if labels is None else np.asarray(labels, dtype=object)
        departures = [y - x] if diagonal else [x, y]
        extremity = np.max([_extremity(values[shown]) for values in departures], axis=0)
        rows = np.flatnonzero(shown)[np.argsort(-extremity, kind="stable")]
        rows = rows[marked[rows]][: 4 * _MOST_LABELS]
        label_points(ax, x[rows], y[rows], names[rows])
    return ax


def draw_intervals(
    centre: Array,
    lower: Array,
    upper: Array,
    *,
    observed: Array | None = None,
    main: str = "",
    xlab: str = "",
    ylab: str = "",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw an interval for each sample, in the order of `centre`.

    An infinite limit runs to the edge of the axes and ends in an arrowhead.
    """
    order = np.argsort(np.asarray(centre, dtype=float), kind="stable")
    centre, lower, upper = (np.asarray(v, dtype=float)[order] for v in (centre, lower, upper))
    seen = np.empty(0) if observed is None else np.asarray(observed, dtype=float)[order]
    ax = style.styled_axes(ax, main, xlab or "Sample, in order of prediction", ylab)
    everything = np.concatenate([centre, lower, upper, seen])
    finite = everything[np.isfinite(everything)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    margin = 0.06 * (high - low or abs(high) or 1.0)
    low, high = low - margin, high + margin
    rank, look = np.arange(len(centre)), style.marker_look(len(centre))
    bars = ax.vlines(
        rank,
        lower.clip(low, high),
        upper.clip(low, high),
        color=style.PALETTE[5],
        alpha=0.6,
        linewidth=float(np.clip(200 / (len(rank) + 1), 0.5, 2.5)),
        rasterized=look["rasterized"],
    )
    entries: dict[str, Any] = {"Interval": bars}
    entries["Prediction"] = ax.scatter(rank, centre, color=style.BLUE, zorder=3, **look)
    for limits, edge, arrow in ((lower, low, "v"), (upper, high, "^")):
        if (endless := rank[np.isinf(limits)]).size:
            ends = np.full(len(endless), edge)
            entries["No limit"] = ax.scatter(
                endless, ends, marker=arrow, color=style.PALETTE[5], clip_on=False, **look
            )
    if observed is not None:
        outside = (seen < lower) | (seen > upper)
        for name, rows, colour, marker in (
            ("Observed", ~outside, style.INK, "D"),
            ("Observed, outside", outside, style.VERMILION, "X"),
        ):
            if rows.any():
                size: dict[str, Any] = look | {"s": look["s"] * (2 if rows is outside else 0.5)}
                entries[name] = ax.scatter(
                    rank[rows], seen[rows], color=colour, marker=marker, zorder=4, **size
                )
    ax.set_ylim(low, high)
    style.whole_ticks(ax.xaxis)
    style.add_legend(ax, list(entries.values()), list(entries))
    return ax


def _scatter_groups(
    ax: "Axes", x: Array, y: Array, groups: pd.Categorical, look: dict[str, Any]
) -> None:
    colours = [*style.distinct_colours(len(groups.categories)), style.GREY]
    names = [*groups.categories, "missing"]
    present = sorted(np.unique(groups.codes), key=lambda code: code % len(names))
    handles = []
    for code in present:
        rows, marker = groups.codes == code, _MARKERS[code % len(_MARKERS)]
        handles.append(ax.scatter(x[rows], y[rows], color=colours[code], marker=marker, **look))
    if handles:
        style.add_legend(ax, handles, [names[code] for code in present])


def _extremity(values: Array) -> Array:
    distance = np.abs(values - np.median(values))
    return distance / (np.median(distance) or distance.mean() or 1.0)


def label_points(ax: "Axes", x: Array, y: Array, names: Any) -> None:
    """Label points in the order given, skipping any whose label would run into an earlier one."""
    from matplotlib.transforms import Bbox

    ax.margins(y=0.08)
    ax.autoscale_view()
    pixels = ax.transData.transform(np.column_stack([x, y]))
    # A layout engine may yet shrink the axes, so each label is given room to spare.
    height = 1.4 * _LABEL_POINTS * ax.figure.dpi / 72
    taken: list[Bbox] = []
    for point, (left, bottom), name in zip(zip(x, y, strict=True), pixels, names, strict=True):
        width = height * (0.6 * len(str(name)) + 0.4)
        leftwards = left + width > ax.bbox.x1
        box = Bbox.from_bounds(left - width * leftwards, bottom, width, height)
        if len(taken) == _MOST_LABELS or box.count_overlaps(taken):
            continue
        taken.append(box)
        ax.annotate(
            str(name),
            point,
            xytext=(-4 if leftwards else 4, 3),
            textcoords="offset points",
            ha="right" if leftwards else "left",
            fontsize=_LABEL_POINTS,
            color=style.INK,
            parse_math=False,
        )
