"""One description of a printout, drawn as plain text or as HTML."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

_MOST_ROWS = 30


def format_value(value: Any, digits: int = 4) -> str:
    """A number to `digits` significant digits, a missing value as nothing, the rest as it is."""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return f"{value:.0f}" if 10.0**digits <= math.fabs(value) < 1e9 else f"{value:.{digits}g}"
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Facts:
    """Labelled values, one a line."""

    values: Mapping[str, Any]

    def text(self) -> str:
        return "\n".join(f"{name}: {format_value(value)}" for name, value in self.values.items())

    def html(self) -> str:
        return "<p>" + escape(self.text()).replace("\n", "<br>") + "</p>"


@dataclass(frozen=True)
class Note:
    """A paragraph."""

    sentence: str

    def text(self) -> str:
        return self.sentence

    def html(self) -> str:
        return f"<p>{escape(self.sentence)}</p>"


@dataclass(frozen=True)
class Table:
    """A frame under a caption. Rows past `most_rows` are counted, not shown."""

    frame: pd.DataFrame
    caption: str = ""
    show_index: bool = True
    most_rows: int | None = _MOST_ROWS

    def _draw(self, style: str) -> str:
        from tabulate import tabulate

        shown = self.frame.iloc[: self.most_rows]
        headers = [str(name) for name in shown.columns]
        rows = [[format_value(cell) for cell in row] for row in shown.itertuples(index=False)]
        align = ["right"] * len(headers)
        if self.show_index:
            headers.insert(0, str(shown.index.name or ""))
            rows = [[str(label), *row] for label, row in zip(shown.index, rows, strict=True)]
            align.insert(0, "left")
        if not rows:
            return "(none)"
        return tabulate(rows, headers, tablefmt=style, colalign=align, disable_numparse=True)

    def _rest(self) -> str:
        hidden = 0 if self.most_rows is None else len(self.frame) - self.most_rows
        return f"... and {hidden} more rows" if hidden > 0 else ""

    def text(self) -> str:
        return "\n".join(filter(None, [self.caption, self._draw("plain"), self._rest()]))

    def html(self) -> str:
        caption, rest = (Note(line).html() if line else "" for line in (self.caption, self._rest()))
        return caption + self._draw("html") + rest


Section = Facts | Note | Table


@dataclass(frozen=True, repr=False)
class Report:
    """A title and its sections. It shows itself in a terminal and in a notebook."""

    title: str
    sections: Sequence[Section]

    def __repr__(self) -> str:
        heading = f"{self.title}\n{'=' * len(self.title)}\n"
        return heading + "\n\n".join(section.text() for section in self.sections)

    def _repr_html_(self) -> str:
        body = "".join(section.html() for section in self.sections)
        return f"<div><p><strong>{escape(self.title)}</strong></p>{body}</div>"


class Printable(ABC):
    """Gives a result its repr, HTML and `print`. Declare dataclasses with `repr=False`."""

    @abstractmethod
    def _report(self) -> Report:
        """What to show."""

    def print(self) -> None:
        """Write the result to standard output."""
        print(self._report())

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


@dataclass(frozen=True, repr=False)
class Printout(Printable):
    """A result that is only there to be read."""

    report: Report

    def _report(self) -> Report:
        return self.report
