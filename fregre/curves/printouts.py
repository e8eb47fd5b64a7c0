"""What curves show when printed or summarised."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fregre.display.report import Facts, Printable, Report, Table, format_value
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.linalg.blocks import map_rows
from fregre.numerics.quadrature import grid_segments

_MOST_LISTED = 12


def outline(
    count: int, grid: Array, rangeval: Array, metadata: pd.DataFrame | None
) -> dict[str, Any]:
    """The lines of the printout that do not require reading the values."""
    facts = {
        "Type": "1D (curve)",
        "Number of observations": count,
        "Number of points": len(grid),
        "Range": f"{rangeval[0]:.8g} to {rangeval[1]:.8g}",
    }
    joins = [(grid[left[-1]], grid[right[0]]) for left, right in pairwise(grid_segments(grid))]
    for name, ranges in (("Gaps", joins), ("Overlaps", [join[::-1] for join in joins])):
        if texts := [f"{low:.8g} to {high:.8g}" for low, high in ranges if low < high]:
            facts[name] = listed(texts)
    if metadata is not None and metadata.shape[1]:
        facts["Metadata columns"] = listed(metadata.columns)
    return facts


def listed(items: Any) -> str:
    """The first few items, separated by commas."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return ", ".join(words[:_MOST_LISTED]) + rest


@dataclass(frozen=True, repr=False, eq=False)
class CurveSummary(Printable):
    """`min`, `max`, `mean` and `sd` of all finite values, and how many others are `missing`."""

    outline: dict[str, Any]
    min: float
    max: float
    mean: float
    sd: float
    missing: int
    incomplete_curves: int
    metadata: pd.DataFrame | None

    def _report(self) -> Report:
        values: dict[str, Any] = {"Min": self.min, "Max": self.max, "Mean": self.mean}
        values["SD"] = self.sd
        if self.missing:
            values["Missing or infinite"] = f"{self.missing}, in {self.incomplete_curves} curve(s)"
        sections: list[Any] = [Facts(self.outline), Facts(values)]
        if self.metadata is not None:
            sections.append(Table(self.metadata, "Metadata:"))
        return Report("Functional data summary", sections)


def summarise(
    matrix: CurveMatrix, facts: dict[str, Any], metadata: pd.DataFrame | None
) -> CurveSummary:
    """Summarise in one pass over blocks of rows."""
    counts, lows, highs, means, squares = map_rows(_row_statistics, matrix, 5).T
    total = counts.sum()
    low = high = mean = sd = np.nan
    if total:
        low, high, mean = lows.min(), highs.max(), counts @ means / total
    if total > 1:
        sd = np.sqrt((squares.sum() + counts @ (means - mean) ** 2) / (total - 1))
    return CurveSummary(
        facts,
        min=float(low),
        max=float(high),
        mean=float(mean),
        sd=float(sd),
        missing=int(matrix.size - total),
        incomplete_curves=int((counts < matrix.shape[1]).sum()),
        metadata=None if metadata is None else _describe_columns(metadata),
    )


def _row_statistics(block: Array) -> Array:
    finite = np.isfinite(block)
    counts = finite.sum(axis=1)
    means = block.sum(axis=1, where=finite) / np.maximum(counts, 1)
    squares = np.square(block - means[:, None]).sum(axis=1, where=finite)
    lows = block.min(axis=1, where=finite, initial=np.inf)
    highs = block.max(axis=1, where=finite, initial=-np.inf)
    return np.column_stack([counts, lows, highs, means, squares])


def _describe_columns(metadata: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for _, column in metadata.items():
        known = column.dropna()
        if column.dtype.kind in "fiu" and len(known):
            values = f"{format_value(known.min())} to {format_value(known.max())}"
        else:
            values = f"{known.astype(str).nunique()} distinct"
        lines.append((str(column.dtype), values, len(column) - len(known)))
    return pd.DataFrame(lines, metadata.columns, ["type", "values", "missing"])
