"""What the results of all explainers share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.display.curve_plots import draw_bands
from fregre.display.report import Facts, Note, Printable, Report, Table
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments
from fregre.results.trained import Trained


class Explanation(Printable):
    """A result that prints, and gives a table and a figure."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The main numbers as a table."""

    @abstractmethod
    def plot(self, *, ax: Any = None) -> Any:
        """Draw on `ax`, or on new axes, and return them. Needs the ``plot`` extra."""


@dataclass(frozen=True, repr=False, eq=False)
class GridExplanation(Explanation):
    """A result that runs along the grid `argvals` of one functional term."""

    argvals: Array
    grid_label: str

    def _along_grid(self, columns: dict[str, Array]) -> pd.DataFrame:
        return pd.DataFrame(columns, pd.Index(self.argvals, name="t"))

    def _peaks(self, column: str) -> Table:
        return Table(self.to_frame().nlargest(5, column), "Highest points:")

    def _draw(self, curves: dict[str, Array], **options: Any) -> Any:
        lines = {name: (values, None, None) for name, values in curves.items()}
        return draw_bands(
            self.argvals,
            lines,
            xlab=self.grid_label,
            segments=grid_segments(self.argvals),
            **options,
        )


def grid_of(fit: Trained, position: int) -> tuple[Array, str]:
    """The fields of a `GridExplanation` for one functional input."""
    functional = fit.layout.functionals[position]
    return functional.grid.copy(), functional.axis_names.get("xlab", "t")


def by_input(names: Sequence[str], **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(names, name="input"))


def report(title: str, facts: dict[str, Any], *rest: pd.DataFrame | Table | Note) -> Report:
    sections = [Table(part) if isinstance(part, pd.DataFrame) else part for part in rest]
    return Report(title, [Facts(facts), *sections] if facts else sections)


def shares(values: Array) -> Array:
    """`values` over their sum; zeros if that is zero."""
    return values / (np.sum(values) or 1.0)
