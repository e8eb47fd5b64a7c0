"""Curves as pandas objects: a wide table, a long table, or one column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import CurveArray, CurveDtype
from fregre.curves.labels import RowLabels, is_counting
from fregre.curves.pairing import pair
from fregre.numerics.arrays import Array


def wide_frame(
    values: Array, grid: Array, metadata: pd.DataFrame | None, index: pd.Index
) -> pd.DataFrame:
    """The metadata, then a column per grid point, headed by its value."""
    curves = pd.DataFrame(values, index, grid, copy=True)
    return curves if metadata is None else pd.concat([metadata.set_axis(index), curves], axis=1)


def long_frame(
    values: Array, grid: Array, metadata: pd.DataFrame | None, ids: np.ndarray
) -> pd.DataFrame:
    """A row per curve and grid point: id, t, value, then the metadata."""
    rows = np.repeat(np.arange(len(ids)), len(grid))
    points = pd.DataFrame({"id": ids[rows], "t": np.tile(grid, len(ids)), "value": values.ravel()})
    if metadata is None:
        return points
    clashes = metadata.columns.intersection(["t", "value"])
    if len(clashes):
        raise ValueError(f"A long table has its own column {clashes[0]!r}. Rename it in metadata.")
    scalars = metadata.drop(columns="id", errors="ignore").iloc[rows].reset_index(drop=True)
    return pd.concat([points, scalars], axis=1)


def as_series(array: CurveArray, rows: RowLabels, name: Any) -> pd.Series:
    """The column of some curves, under their index."""
    if rows.index is not None and not is_counting(rows.index):
        return pd.Series(array, rows.index, name=name, copy=False)
    series = NumberedCurves(array, rows.index, name=name, copy=False)
    series.rows = replace(rows, columns=None)
    return series


class NumberedCurves(pd.Series):
    """Curves indexed 0, 1, 2, ..., which may be their labels or numbers that pandas made up."""

    _metadata = [*pd.Series._metadata, "rows"]  # noqa: RUF012
    rows = RowLabels(None)

    @property
    def _constructor(self) -> type:
        return NumberedCurves

    def reindex(self, index: Any = None, **options: Any) -> Any:
        """pandas calls this method to put a column into a table with another index.

        If the table has as many rows but labels that the curves lack, as after a filter, the
        numbers of the curves cannot be those labels. They are then paired by id or by position.
        """
        is_whole = len(self) == self.rows.count and isinstance(self.dtype, CurveDtype)
        fits = is_whole and isinstance(index, pd.Index) and len(index) == len(self)
        if not (fits and is_counting(self.index)) or index.to_flat_index().isin(self.index).all():
            return super().reindex(index, **options)
        # Both errors are TypeErrors, because pandas would hide the message of a ValueError.
        if self.rows.index is not None:
            raise TypeError(
                f"These {len(self)} curves are indexed from 0, and the table has other labels. If "
                "they are in its order, use fd.to_series(index=table.index). If its labels are "
                "the numbers of the curves, use fd.to_series(index=range(len(fd)))."
            )
        try:
            places = pair("the table", pd.Series(range(len(self)), index), self.rows).to_numpy()
        except ValueError as error:
            raise TypeError(str(error)) from None
        return pd.Series(self.array.take(np.argsort(places)), index, name=self.name)
