"""The look that every figure shares. It is set on each axes, never in matplotlib's rcParams."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from fregre.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
BLUE, VERMILION = PALETTE[:2]
INK = "#333333"
GREY = "#8C8C8C"
SEQUENTIAL = "viridis"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}

# Past this many marks a layer is stored as pixels, which keeps PDF and SVG files small.
RASTER_FROM = 2000

_MOST_LEGEND_ROWS = 12
_MOST_LETTERS = 24
_TITLE: dict[str, Any] = {"fontsize": 11, "color": INK, "parse_math": False}
_LEGEND: dict[str, Any] = {"alignment": "left", "handlelength": 1.5, "frameon": False}
_LEGEND |= {"fontsize": 9, "title_fontsize": 9}


class AxesOptions(TypedDict, total=False):
    """What every drawing function takes: the axes to draw on, a title and the axis labels."""

    ax: "Axes | None"
    main: str
    xlab: str
    ylab: str


def new_panels(rows: int, columns: int, axes: Any = None) -> tuple[Any, list["Axes"]]:
    """A figure and its `rows * columns` axes, row by row. Given `axes` are used as they are."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if axes is None:
        size = (6.8, 4.2) if rows * columns == 1 else (5.2 * columns, 3.7 * rows)
        axes = pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]
    panels = list(np.ravel(axes))
    if not all(isinstance(panel, pyplot.Axes) for panel in panels):
        raise TypeError(f"ax must be matplotlib axes; got {type(axes).__name__}.")
    if len(panels) != rows * columns:
        raise ValueError(
            f"This figure needs {rows * columns} axes; got {len(panels)}. "
            f"plt.subplots({rows}, {columns}) makes them."
        )
    return panels[0].figure, panels


def styled_axes(ax: "Axes | None" = None, main: str = "", xlab: str = "", ylab: str = "") -> "Axes":
    """The given axes or new ones, titled and in the shared style."""
    panel = new_panels(1, 1, ax)[1][0]
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set_color(GREY)
    panel.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    panel.grid(color="#ECECEC", linewidth=0.6)
    panel.set_axisbelow(True)
    if main:
        panel.set_title(str(main), **_TITLE)
    for write, text in ((panel.set_xlabel, xlab), (panel.set_ylabel, ylab)):
        if text:
            write(str(text), fontsize=10, color=INK, parse_math=False)
    return panel


def distinct_colours(count: int) -> list[Any]:
    """One colour for each of `count` categories."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    colormap = import_extra("matplotlib", "plot").colormaps[SEQUENTIAL]
    return list(colormap(np.linspace(0, 0.95, count)))


def add_legend(ax: "Axes", entries: Iterable[tuple[Any, Any]], title: str = "") -> None:
    """Add a legend of (label, artist) pairs, if there are any.

    It hides no data: it goes under the title if it fits there, and otherwise beside the axes.
    """
    if not (pairs := list(entries)):
        return
    labels, handles = zip(*pairs, strict=True)
    # The legend may be a little wider than the axes, because the layout will still widen them.
    rows = _rows_to_fit(labels, 88 * ax.bbox.width / ax.figure.dpi)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    place["ncols"] = -(-len(handles) // _MOST_LEGEND_ROWS)
    if rows and not title:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        place |= {"columnspacing": 1, "handletextpad": 0.4, "labelspacing": 0.3}
        place["ncols"] = -(-len(handles) // rows)
        ax.set_title(ax.get_title(), pad=9 + 12 * rows, **_TITLE)
    # Labels are filled in afterwards, because matplotlib drops those that start with "_".
    legend = ax.legend(handles, ["label"] * len(handles), title=str(title), **_LEGEND, **place)
    legend.get_title().set_parse_math(False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False, color=INK)


def _rows_to_fit(labels: Sequence[Any], room: float) -> int:
    """The fewest rows, up to 4, in which a legend is narrower than `room` points; else 0."""
    # An entry takes about 4.7 points for each letter and 26 for its symbol.
    widths = np.array([26 + 4.7 * len(str(label)) for label in labels])
    for rows in range(1, 5):
        if sum(map(max, np.array_split(widths, -(-len(labels) // rows)))) <= room:
            return rows
    return 0


def add_colour_bar(ax: "Axes", mappable: Any, label: str) -> None:
    """A slim colour bar beside the axes."""
    bar: Any = ax.figure.colorbar(mappable, ax=ax, aspect=30, pad=0.02)
    bar.set_label(str(label), fontsize=10, color=INK, parse_math=False)
    bar.outline.set_visible(False)
    bar.ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)


def name_ticks(axis: Any, labels: Sequence[Any]) -> None:
    """Put one label at each of 0, 1, 2, … on an axis."""
    axis.set_ticks(range(len(labels)), [str(label) for label in labels], parse_math=False)
    axis.grid(False)


def shortened(name: Any) -> str:
    """A name on one line, without its middle if it is long."""
    text, half = " ".join(str(name).split()), _MOST_LETTERS // 2
    return text if len(text) <= _MOST_LETTERS else f"{text[: half - 1]}…{text[-half:]}"


def plain_log_ticks(axis: Any) -> None:
    """Write 0.1, 1, 10 on a logarithmic axis."""
    axis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    axis.set_minor_formatter(lambda value, _: "")


def whole_ticks(axis: Any) -> None:
    """Keep an axis' ticks on whole numbers."""
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def marker_look(count: int) -> dict[str, Any]:
    """Size and opacity at which `count` dots stay legible."""
    return {
        "s": float(np.clip(400 / np.sqrt(count + 1), 3, 22)),
        "alpha": 0.75 if count < RASTER_FROM else 0.4,
        "linewidths": 0,
        "rasterized": count >= RASTER_FROM,
    }


def axes_with_rows(labels: Sequence[Any], marks_a_row: int, ax: Any = None, **names: Any) -> "Axes":
    """Axes with a row for each label, from the top down. A new figure grows to hold them."""
    if ax is None:
        figure, (ax,) = new_panels(1, 1)
        figure.set_figheight(np.clip(1.4 + len(labels) * (0.16 + 0.1 * marks_a_row), 2.6, 20))
    ax = styled_axes(ax, **names)
    name_ticks(ax.yaxis, labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    return ax
