"""Figures of a few numbers: errors, importances and effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fregre.display import style
from fregre.numerics.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Errors that span more than this factor go on a log scale, or their minimum would look flat.
_LOG_RANGE = 20


def draw_error_curve(
    x: Array,
    errors: Mapping[str, Array],
    *,
    spread: Array | None = None,
    best: float | None = None,
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Draw errors against whole numbers, with a line at `best`.

    `spread` is the half-width of a band about the first curve.
    """
    ax = style.styled_axes(**axes)
    curves = {name: np.asarray(values, dtype=float) for name, values in errors.items()}
    finite = np.concatenate([values[np.isfinite(values)] for values in curves.values()])
    logarithmic = finite.size > 0 and 0 < _LOG_RANGE * finite.min() < finite.max()
    lines: dict[str, Any] = {}
    colours = style.distinct_colours(len(curves))
    for (name, values), colour in zip(curves.items(), colours, strict=True):
        (lines[name],) = ax.plot(x, values, "o-", color=colour, markersize=4, linewidth=1.5)
        if spread is not None and len(lines) == 1:
            lower = np.maximum(values - spread, finite.min() / 2 if logarithmic else -np.inf)
            ax.fill_between(x, lower, values + spread, color=colour, alpha=0.18, linewidth=0)
    if logarithmic:
        ax.set_yscale("log")
        if finite.max() < 1000 * finite.min():
            locator: Any = ax.yaxis.get_major_locator()
            locator.set_params(subs=(1, 2, 5))
        style.plain_log_ticks(ax.yaxis)
    entries = lines if len(curves) > 1 else {}
    if best is not None:
        entries[f"Chosen: {best:.3g}"] = ax.axvline(best, **style.GUIDE)
    style.whole_ticks(ax.xaxis)
    style.add_legend(ax, entries.items())
    return ax


def draw_bars(
    labels: Sequence[Any],
    values: Mapping[str, Array],
    *,
    hlines: Sequence[float] = (),
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Draw a group of horizontal bars for each label, and lines at the values `hlines`."""
    labels = list(labels)
    ax = style.axes_with_rows(labels, len(values), **axes)
    thickness = 0.75 / len(values)
    handles = []
    colours = style.distinct_colours(len(values))
    for position, (lengths, colour) in enumerate(zip(values.values(), colours, strict=True)):
        centres = np.arange(len(labels)) + (position - (len(values) - 1) / 2) * thickness
        lengths = np.asarray(lengths, dtype=float)
        finite = np.where(np.isfinite(lengths), lengths, 0.0)
        handles.append(ax.barh(centres, finite, height=thickness, color=colour))
        for row in np.flatnonzero(np.isinf(lengths)):
            ax.text(0, centres[row], f" {lengths[row]}", va="center", color=colour, fontsize=9)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    for reference in hlines:
        ax.axvline(reference, **style.GUIDE)
    if len(values) > 1:
        style.add_legend(ax, zip(values, handles, strict=True))
    return ax
