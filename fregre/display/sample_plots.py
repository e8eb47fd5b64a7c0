"""Figures with one mark for each sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from fregre.display import style
from fregre.display.curve_plots import MOST_CATEGORIES, colour_scale
from fregre.numerics.arrays import Array, Mask, spread_positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CANDIDATES = 36
# An axis becomes logarithmic if a value is more than this many times its limit line.
_FAR = 8
_MARKERS = "os^DvPX*"


def draw_samples(
    x: Array,
    y: Array,
    *,
    flagged: Mask | None = None,
    labels: Any = None,
    groups: Any = None,
    groups_label: str = "",
    diagonal: bool = False,
    hlines: Sequence[float] = (),
    vlines: Sequence[float] = (),
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Scatter the samples, ring the flagged ones and label the most extreme of those.

    `labels` has an entry for every sample and defaults to the row number. `groups` has a category
    or a number to colour each sample by; a `pd.Categorical` fixes each category's colour, whether
    it occurs or not. An `x` of 0, 1, 2, ... stands for the samples themselves, so that axis shows
    their labels.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    marked = np.zeros(len(x), bool) if flagged is None else np.asarray(flagged, dtype=bool)
    names = np.arange(len(x)) if labels is None else np.asarray(labels, dtype=object)
    ax = style.styled_axes(**axes)
    if labels is not None and not diagonal and np.array_equal(x, np.arange(len(x))):
        x = _sample_axis(ax, names)
    elif np.array_equal(x, np.round(x)):
        style.whole_ticks(ax.xaxis)
    look, entries = style.marker_look(len(x)), dict[str, Any]()
    colours = np.where(marked, style.VERMILION, style.BLUE)
    if groups is not None:
        groups, colours = colour_scale(ax, groups, groups_label)
    if colours is None:
        entries = _scatter_groups(ax, x, y, pd.Categorical(groups), look)
    else:
        ax.scatter(x, y, color=colours, **look)
    if marked.any():
        ring: dict[str, Any] = look | {"s": 2.2 * look["s"], "linewidths": 0.6}
        rings = ax.scatter(x[marked], y[marked], facecolors="none", edgecolors=style.INK, **ring)
        entries[f"Flagged ({marked.sum()})"] = rings
    shown = np.isfinite(x) & np.isfinite(y)
    if diagonal and shown.any():
        middle = float(np.median(x[shown]))
        entries["Equality"] = ax.axline((middle, middle), slope=1, **style.GUIDE)
    for values, limits, axis in ((y, hlines, "y"), (x, vlines, "x")):
        if line := _draw_limits(ax, axis, values[shown], limits, allow_log=not diagonal):
            entries["Limit"] = line
    if marked.any() or groups is not None:
        style.add_legend(ax, entries.items(), groups_label if colours is None else "")
    if (marked & shown).any():
        from fregre.display.labels import label_points

        departures = [y - x] if diagonal else [x, y]
        extremity = np.max([_extremity(values[shown]) for values in departures], axis=0)
        rows = np.flatnonzero(shown)[np.argsort(-extremity, kind="stable")]
        rows = rows[marked[rows]][:_MOST_CANDIDATES]
        label_points(ax, x[rows], y[rows], names[rows], np.column_stack([x, y])[shown])
    return ax


def _sample_axis(ax: "Axes", names: Array) -> Array:
    """The position of each sample. Numbered samples go at their numbers, and others in turn."""
    ax.set_xlabel("Sample", fontsize=10, color=style.INK)
    texts = pd.Series(names).astype(str).str.removeprefix("obs_")
    if texts.str.fullmatch(r"\d{1,9}").all():
        numbers = texts.astype(np.float64).to_numpy()
        if np.ptp(numbers) < 10 * len(numbers):
            style.whole_ticks(ax.xaxis)
            return numbers
    letters = max(len(style.shortened(name)) for name in names[spread_positions(len(names), 50)])
    places = spread_positions(len(names), int(np.clip(40 // (letters + 2), 2, 8)))
    ax.set_xticks(places, [style.shortened(name) for name in names[places]], parse_math=False)
    return np.arange(len(names), dtype=np.float64)


def _draw_limits(ax: Any, axis: str, values: Array, limits: Any, allow_log: bool) -> Any:
    """Draw lines at the limits of one axis, and return one of them for the legend.

    Extreme values would squeeze the others together, so they make the axis logarithmic.
    """
    finite = list(filter(np.isfinite, limits))
    lines = [(ax.axhline if axis == "y" else ax.axvline)(at, **style.GUIDE) for at in finite]
    limit = max(map(abs, finite), default=0.0)
    if allow_log and 0 < _FAR * limit < np.abs(values).max(initial=0):
        set_scale = getattr(ax, f"set_{axis}scale")
        if min(*finite, values.min()) > 1e-6 * limit:
            set_scale("log")
        else:
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(limit)), linscale=0.5)
        style.plain_log_ticks(getattr(ax, f"{axis}axis"))
    return lines[0] if limit else None


def draw_intervals(
    limits: Array, observed: Array | None, **axes: Unpack[style.AxesOptions]
) -> "Axes":
    """Draw an interval for each sample, in order of prediction.

    The rows of `limits` are the predictions, the lower limits and the upper limits. An infinite
    limit runs to the edge of the axes and ends in an arrowhead.
    """
    order = np.argsort(limits[0], kind="stable")
    centre, lower, upper = limits[:, order]
    seen = np.empty(0) if observed is None else observed[order]
    axes["xlab"] = "Sample, in order of prediction"
    ax = style.styled_axes(**axes)
    everything = np.concatenate([centre, lower, upper, seen])
    finite = everything[np.isfinite(everything)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    margin = 0.06 * (high - low or abs(high) or 1.0)
    low, high = low - margin, high + margin
    rank, look = np.arange(len(centre)), style.marker_look(len(centre))
    pale: dict[str, Any] = {"color": style.PALETTE[5], "rasterized": look["rasterized"]}
    ends, width = np.clip([lower, upper], low, high), np.clip(200 / (len(rank) + 1), 0.5, 2.5)
    entries: dict[str, Any] = {"Interval": ax.vlines(rank, *ends, alpha=0.6, lw=width, **pale)}
    entries["Prediction"] = ax.scatter(rank, centre, color=style.BLUE, zorder=3, **look)
    for side, end, arrow in zip((lower, upper), ends, "v^", strict=True):
        if (rows := np.isinf(side)).any():
            marks: dict[str, Any] = look | pale | {"marker": arrow, "clip_on": False}
            entries["No limit"] = ax.scatter(rank[rows], end[rows], **marks)
    if observed is not None:
        outside = (seen < lower) | (seen > upper)
        for name, rows, colour, marker, size in (
            ("Observed", ~outside, style.INK, "D", 0.5),
            ("Observed, outside", outside, style.VERMILION, "X", 2),
        ):
            if rows.any():
                marks = look | {"s": size * look["s"], "color": colour, "marker": marker}
                entries[name] = ax.scatter(rank[rows], seen[rows], zorder=4, **marks)
    ax.set_ylim(low, high)
    style.whole_ticks(ax.xaxis)
    style.add_legend(ax, entries.items())
    return ax


def _scatter_groups(
    ax: "Axes", x: Array, y: Array, groups: pd.Categorical, look: dict[str, Any]
) -> dict[str, Any]:
    colours = [*style.distinct_colours(len(groups.categories)), style.GREY]
    names = [*groups.categories, "missing"]
    entries = {}
    for code in sorted(np.unique(groups.codes), key=lambda code: code % len(names)):
        rows, marker = groups.codes == code, _MARKERS[code % len(_MARKERS)]
        marks: dict[str, Any] = look | {"color": colours[code], "marker": marker}
        entries[names[code]] = ax.scatter(x[rows], y[rows], **marks)
    return entries if len(entries) <= MOST_CATEGORIES else {}


def _extremity(values: Array) -> Array:
    distance = np.abs(values - np.median(values))
    return distance / (np.median(distance) or distance.mean() or 1.0)
