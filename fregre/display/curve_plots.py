"""Figures whose horizontal axis is the grid of the curves."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from fregre.arguments import fraction
from fregre.display import style
from fregre.numerics.arrays import Array, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CATEGORIES = 36


def draw_curves(
    grid: Array,
    values: Array,
    *,
    color: Any = None,
    color_label: str = "",
    alpha: float | None = None,
    show_mean: bool = False,
    show_ci: bool = False,
    ci_level: float = 0.90,
    palette: Any = None,
    segments: Sequence[Rows] | None = None,
    rasterized: bool = False,
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Draw a line for each row of `values`, shape (n, m).

    `color` is one colour, or a number or category for each curve. `palette` is the name of a
    colormap, a list of colours, or a mapping from category to colour. `show_mean` adds the mean
    curve and `show_ci` its pointwise normal interval, for each category if there are any.
    """
    grid, values = np.asarray(grid, dtype=float), np.atleast_2d(np.asarray(values, dtype=float))
    quantile = NormalDist().inv_cdf(0.5 + fraction("ci_level", ci_level) / 2)
    ax = style.styled_axes(**axes)
    from matplotlib.collections import LineCollection
    from matplotlib.patheffects import withStroke

    from fregre.display.crowd import Crowd

    count = len(values)
    colours, groups = _colour_curves(ax, color, count, palette, color_label)
    if alpha is None:
        alpha = (0.3 if show_mean or show_ci else 0.7) * min(1, max(0.3, (300 / (count + 1))))
    stretches = _stretches(grid, segments)
    look: dict[str, Any] = {"color": colours, "alpha": alpha, "rasterized": rasterized}
    for stretch in stretches:
        points = np.stack(np.broadcast_arrays(grid[stretch], values[:, stretch]), axis=-1)
        if len(stretch) == 1:
            ax.scatter(points[:, 0, 0], points[:, 0, 1], s=4, **look)
        elif count >= style.RASTER_FROM:
            ax.add_collection(Crowd(points, linewidths=0.6, **look), autolim=False)
        else:
            lines = LineCollection(list(points), linewidths=1.5 if count <= 10 else 0.8, **look)
            ax.add_collection(lines, autolim=False)
    finite = values[np.isfinite(values)]
    if finite.size:
        ax.update_datalim([(grid.min(), finite.min()), (grid.max(), finite.max())])
    if show_mean or show_ci:
        for rows, colour in groups:
            table = pd.DataFrame(values[rows])
            mean, margin = table.mean().to_numpy(), quantile * table.sem().to_numpy()
            if show_ci:
                _fill(ax, grid, (mean - margin, mean + margin), stretches, colour, 0.35)
            if show_mean:
                line = _line(ax, grid, mean, stretches, color=colour, linewidth=2.2, zorder=4)
                line.set_path_effects([withStroke(linewidth=3.8, foreground="white")])
    _follow_grid(ax, grid)
    return ax


def draw_bands(
    grid: Array,
    curves: Mapping[str, tuple[Array, Array | None, Array | None]],
    *,
    segments: Sequence[Rows] | None = None,
    shaded: Sequence[tuple[float, float]] = (),
    shaded_as: str = "",
    inner: Mapping[str, tuple[Array, Array]] | None = None,
    band_names: Sequence[str] = (),
    name_single: bool = False,
    **axes: Unpack[style.AxesOptions],
) -> "Axes":
    """Draw named (centre, lower, upper) curves about a zero line, and shade ranges of the grid.

    `inner` has a second, darker band for some of the curves. The legend names the outer and the
    inner bands by `band_names`, and the ranges by `shaded_as`. If there is only one curve, the
    legend names it only when `name_single` is true.
    """
    grid = np.asarray(grid, dtype=float)
    ax = style.styled_axes(**axes)
    stretches, lines = _stretches(grid, segments), {}
    colours = style.distinct_colours(len(curves))
    for (name, (centre, lower, upper)), colour in zip(curves.items(), colours, strict=True):
        if lower is not None and upper is not None:
            _fill(ax, grid, (lower, upper), stretches, colour, 0.2)
        if inner is not None and name in inner:
            _fill(ax, grid, inner[name], stretches, colour, 0.3)
        lines[name] = _line(ax, grid, centre, stretches, color=colour, linewidth=1.6, zorder=3)
    ax.axhline(0, **style.GUIDE)
    # The edge keeps a range of one point visible.
    look: dict[str, Any] = {"color": style.PALETTE[4], "alpha": 0.18, "linewidth": 1, "zorder": 0.8}
    spans = [ax.axvspan(start, end, **look) for start, end in shaded]
    from matplotlib.patches import Patch

    shade = colours[0] if len(curves) == 1 else style.GREY
    patches = [Patch(color=shade, alpha=alpha, linewidth=0) for alpha in (0.2, 0.44)]
    entries = lines if len(curves) > 1 or name_single else {}
    entries |= dict(zip(band_names, patches, strict=False))
    if spans and shaded_as:
        entries[shaded_as] = spans[0]
    style.add_legend(ax, entries.items())
    _follow_grid(ax, grid)
    return ax


def _stretches(grid: Array, segments: Sequence[Rows] | None) -> list[Rows]:
    pieces = [np.arange(len(grid))] if segments is None else map(np.asarray, segments)
    return [piece[np.argsort(grid[piece])] for piece in pieces]


def _follow_grid(ax: "Axes", grid: Array) -> None:
    ax.margins(x=0.01)
    ax.autoscale_view()
    if ax.xaxis_inverted() != (grid[0] > grid[-1]):
        ax.set_xlim(ax.get_xlim()[::-1], auto=None)


def _line(ax: "Axes", grid: Array, values: Array, stretches: list[Rows], **look: Any) -> Any:
    """Draw one line through all stretches of the grid, with a NaN to break it between them."""
    order = np.concatenate(stretches)
    breaks = np.cumsum([len(stretch) for stretch in stretches[:-1]], dtype=int)
    x, y = (np.insert(np.asarray(v, dtype=float)[order], breaks, np.nan) for v in (grid, values))
    return ax.plot(x, y, **look)[0]


def _fill(
    ax: "Axes", grid: Array, band: Sequence[Array], stretches: list[Rows], colour: Any, alpha: float
) -> None:
    for stretch in stretches:
        lower, upper = np.asarray(band)[:, stretch]
        look: dict[str, Any] = {"color": colour, "alpha": alpha, "linewidth": 0, "zorder": 2.5}
        ax.fill_between(grid[stretch], lower, upper, **look)


def _colour_curves(
    ax: "Axes", color: Any, count: int, palette: Any, label: str
) -> tuple[Any, list[tuple[Any, Any]]]:
    """Colours of the curves, and the (rows, colour) of each group that gets its own mean."""
    from matplotlib.colors import is_color_like, to_rgba_array
    from matplotlib.lines import Line2D

    together = [(slice(None), style.INK)]
    if color is None:
        return style.BLUE, together
    if isinstance(color, str | tuple) and is_color_like(color):
        return color, together
    if np.ndim(color) != 1 or len(color) != count:
        got = repr(color) if np.ndim(color) == 0 else f"shape {np.shape(color)}"
        raise ValueError(
            f"color must be one colour, or one value for each of the {count} curves; got {got}."
        )
    column, colours = colour_scale(ax, color, label, palette)
    if colours is not None:
        return colours, together
    codes, levels = pd.factorize(column, sort=True)
    shades = to_rgba_array([*_level_colours(list(levels), palette), style.GREY])
    if len(levels) <= MOST_CATEGORIES:
        names = [*levels, "missing"] if (codes < 0).any() else list(levels)
        handles = (Line2D([], [], color=shade, linewidth=2) for shade in shades)
        style.add_legend(ax, zip(names, handles, strict=False), label)
    return shades[codes], [(codes == code, shades[code]) for code in range(len(levels))]


def colour_scale(ax: "Axes", color: Any, label: str, palette: Any = None) -> tuple[pd.Series, Any]:
    """`color` as a column, and for numbers their colours, with a bar. 0 and 1 are categories."""
    from matplotlib.cm import ScalarMappable

    column = pd.Series(color).infer_objects()
    if column.dtype.kind not in "iuf":
        return column, None
    if column.dropna().isin([0, 1]).all():
        return column.astype("Int64"), None
    numbers = np.ma.masked_invalid(column.to_numpy(dtype=float, na_value=np.nan))
    scale = ScalarMappable(cmap=_colormap(palette).with_extremes(bad=style.GREY))
    colours = scale.to_rgba(numbers)
    style.add_colour_bar(ax, scale, label)
    return column, colours


def _colormap(palette: Any) -> Any:
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.pyplot import get_cmap

    if isinstance(palette, Mapping):
        raise ValueError(
            "A palette that maps categories to colours needs a categorical color, but color "
            "holds numbers. Pass pd.Categorical(color), or name a colormap."
        )
    if np.ndim(palette) > 0:
        return LinearSegmentedColormap.from_list("palette", list(palette))
    return get_cmap(style.SEQUENTIAL if palette is None else palette)


def _level_colours(levels: list[Any], palette: Any) -> list[Any]:
    if palette is None:
        return style.distinct_colours(len(levels))
    if isinstance(palette, Mapping):
        if absent := [level for level in levels if level not in palette]:
            raise ValueError(f"palette has no colour for {absent}; give one for every category.")
        return [palette[level] for level in levels]
    if np.ndim(palette) == 0:
        colormap = _colormap(palette)
        is_list_of_colours = len(levels) <= colormap.N <= 20
        steps = np.arange(len(levels)) if is_list_of_colours else np.linspace(0, 1, len(levels))
        return list(colormap(steps))
    if len(palette) < len(levels):
        raise ValueError(f"palette has {len(palette)} colours for {len(levels)} categories.")
    return list(palette)[: len(levels)]
