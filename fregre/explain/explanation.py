"""What the results of all explainers share."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
import pandas as pd

from fregre.core.training import Training
from fregre.display.curve_plots import draw_bands
from fregre.display.report import Section, Table
from fregre.display.result import Result, RowLabels
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments

InputNames: TypeAlias = Annotated[list[str], RowLabels("input")]


class GridExplanation(Result):
    """A result that runs along the grid `argvals` of one functional term."""

    argvals: Annotated[Array, RowLabels("t")]
    grid_label: str

    def _draw(self, curves: dict[str, Array], **options: Any) -> Any:
        lines = {name: (values, None, None) for name, values in curves.items()}
        options |= {"xlab": self.grid_label, "segments": grid_segments(self.argvals)}
        return draw_bands(self.argvals, lines, **options)


class GridImportance(GridExplanation):
    """An importance for each grid point. The printout lists the highest points."""

    def _facts(self) -> dict[str, Any]:
        return {"Grid points": len(self.argvals)}

    def _sections(self) -> list[Section]:
        frame = self.to_frame()
        return [Table(frame.nlargest(5, frame.columns[0]), "Highest points:")]


def grid_of(fit: Training[Any], position: int) -> tuple[Array, str]:
    """The fields of a `GridExplanation` for one functional input."""
    functional = fit.layout.functionals[position]
    return functional.grid.copy(), functional.axis_names.get("xlab", "t")


def by_input(names: Sequence[str], **columns: Any) -> pd.DataFrame:
    """A table with a row for each named input."""
    return pd.DataFrame(columns, pd.Index(names, name="input"))


def shares(values: Array) -> Array:
    """`values` divided by their sum, or zeros if the sum is zero."""
    return values / (np.sum(values) or 1.0)
