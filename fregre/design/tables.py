"""What a user passes as `data` or `newdata`: named values, some of which are curves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata, match_grid
from fregre.curves.column import Curve, CurveDtype, holds_curves
from fregre.curves.grids import column_order, default_grid
from fregre.curves.labels import RowLabels, count_rows, id_column, labels_of
from fregre.curves.pairing import pair_all
from fregre.curves.reading.headers import find_curve_columns
from fregre.curves.reading.tables import empty_rows
from fregre.curves.regridding import regrid
from fregre.curves.selection import as_ids
from fregre.curves.sources import as_pandas
from fregre.numerics.arrays import Array, CurveMatrix

ABSENT: Any = object()
# Up to this many columns are copied faster one by one than as a DataFrame.
_FEW_COLUMNS = 8


class Table:
    """Named values: a DataFrame's columns, a dict's entries, or an FData's metadata."""

    def __init__(self, given: Any) -> None:
        data = as_pandas(given)
        self.curves = data if isinstance(data, FData) else None
        source = data.metadata if isinstance(data, FData) else data
        self.source: Any = {} if source is None else source
        # Set where the table itself has rows, as a dict has not.
        self.rows = data if isinstance(data, FData | pd.DataFrame) else None
        self._has_index = data is given

    @cached_property
    def labels(self) -> RowLabels:
        """What its rows are called."""
        labels = labels_of(self.rows)
        return labels if self._has_index else replace(labels, index=None)

    @property
    def names(self) -> list[str]:
        return [str(name).strip() for name in self._headers]

    @cached_property
    def _headers(self) -> tuple[Any, ...]:
        is_frame = isinstance(self.source, pd.DataFrame)
        return tuple(self.source.columns.tolist() if is_frame else self.source)

    @property
    def entries(self) -> list[Any]:
        """The values of a dict."""
        return list(self.source.values()) if self.rows is None else []

    def get(self, name: str) -> Any:
        """The value called `name`, or ABSENT. A header such as 900 or " fat" goes by its text."""
        key = _by_text(self._headers).get(name, ABSENT)
        if key is ABSENT:
            return ABSENT
        value = self.source[key]
        if isinstance(self.source, pd.DataFrame) and isinstance(value, pd.DataFrame):
            raise ValueError(
                f"The data have {value.shape[1]} columns called {name!r}. Rename them."
            )
        return value if self.rows is not None else as_variable(value)

    def grid_columns(self) -> list[int]:
        """The positions of a DataFrame's columns whose headers are a grid."""
        if not isinstance(self.rows, pd.DataFrame) or any(map(is_curves, self._objects())):
            return []
        return find_curve_columns(self.source.columns.tolist())

    def _objects(self) -> Iterable[pd.Series]:
        kinds = (dtype.kind for dtype in self.source.dtypes.tolist())
        return (self.source.iloc[:, j] for j, kind in enumerate(kinds) if kind == "O")

    def may_hold_curves(self) -> bool:
        """Whether it is an FData or looks like a wide table, readable or not."""
        try:
            return self.curves is not None or bool(self.grid_columns())
        except ValueError:
            return True

    def wide_curves(self) -> FData | None:
        """The table's own curves: an FData's, or those of a DataFrame whose headers are a grid."""
        if self.curves is None and self.grid_columns():
            self.curves = curves_of_frame(self.source)
        return self.curves

    def scalars(self) -> Any:
        """A DataFrame or dict of the columns that are no curves."""
        if self.curves is not None:
            return Table(self.curves).source
        if self.rows is None:
            return {k: v for k, v in self.source.items() if len(getattr(v, "shape", [0])) == 1}
        if len(self._headers) <= _FEW_COLUMNS and self.source.columns.is_unique:
            arrays = ((name, self.source[name].array) for name in self._headers)
            return {name: cells.copy() for name, cells in arrays if cells.dtype.type is not Curve}
        is_scalar = [dtype.type is not Curve for dtype in self.source.dtypes.tolist()]
        return self.source.take(np.flatnonzero(is_scalar), axis=1)


@lru_cache(maxsize=16)
def _by_text(headers: tuple[Any, ...]) -> dict[Any, Any]:
    return {str(header).strip(): header for header in headers} | {h: h for h in headers}


def column_named(tables: Iterable[Any], argument: str, name: str) -> Any:
    """The column that an argument such as ``groups="id"`` names, in the first table to have it."""
    searched = list(map(Table, tables))
    for table in searched:
        if (column := table.get(name)) is not ABSENT:
            return column if table.rows is None else column.array
    names = [name for table in searched for name in table.names]
    raise ValueError(
        f"{argument}={name!r} is not a column of a formula's data or of the curves' metadata"
        f"{f', which hold {names[:10]}' if names else ''}. Pass a value for each row."
    )


def as_variable(value: Any) -> Any:
    """A column of Polars or Arrow as cells without labels; anything else as it is."""
    column = as_pandas(value) if hasattr(value, "__len__") else value
    return column.values if column is not value and column.ndim == 1 else value


def pair_inputs(
    inputs: Mapping[str, Any], labels: Mapping[str, RowLabels] | None = None
) -> tuple[dict[str, Any], RowLabels]:
    """`pair_all` of inputs that may come from Polars or Arrow, whose rows have no index."""
    converted = {k: v if isinstance(v, RowLabels) else as_pandas(v) for k, v in inputs.items()}
    foreign = [name for name, value in inputs.items() if converted[name] is not value]
    unindexed = {name: replace(labels_of(converted[name]), index=None) for name in foreign}
    return pair_all(converted, {**unindexed, **(labels or {})})


def without_ids(table: Any, curves: RowLabels | None = None) -> Any:
    """A table without its id column, unless that may be a number to fit beside `curves`."""
    header = id_column(table) if isinstance(table, pd.DataFrame) and table.shape[1] > 1 else None
    if header is None:
        return table
    if curves is not None and curves.ids is None and table[header].dtype.kind not in "OM":
        index = None if isinstance(curves.index, pd.RangeIndex) else curves.index
        if index is None or not np.array_equal(table[header], index):
            return table
    return table.drop(columns=header)


def sample_ids(labels: RowLabels, curves: FData | None) -> Callable[[], pd.Index] | None:
    """The rows' own ids, else those of `curves`: spelled out on first use, without the curves."""
    if labels.own_ids is not None:
        return partial(_given_ids, labels.own_ids)
    return None if curves is None else partial(_ids_of_curves, curves._ids)


def _given_ids(ids: Any) -> pd.Index:
    return pd.Index(as_ids(ids, len(ids)))


def _ids_of_curves(ids: Any) -> pd.Index:
    return pd.Index(FData(np.empty((len(ids), 0)), np.empty(0), id=ids).id)


def is_curves(value: Any) -> bool:
    """Whether `value` has a curve, rather than one cell, for each row."""
    dtype = getattr(value, "dtype", None)
    if isinstance(value, pd.Series) and isinstance(dtype, CurveDtype | np.dtypes.Float64DType):
        return isinstance(dtype, CurveDtype) and len(value) > 0
    if not count_rows(value):
        return False
    if isinstance(value, FData) or type(value).__name__ == "FDataGrid":
        return True
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) > 1:
        return shape[1] > 1
    if shape and value.dtype.kind != "O":
        return False
    if shape and holds_curves(value):
        return True
    if shape and isinstance(value.dtype, pd.StringDtype | pd.CategoricalDtype):
        return False
    cells = value.array if isinstance(value, pd.Series) else value
    first = next((cell for cell in cells if count_rows(cell) or not pd.isna(cell)), None)
    return isinstance(first, FData | Curve | np.ndarray | list)


def as_curves(value: Any) -> FData:
    """Curves with as many rows as `value` has."""
    return curves_of_frame(value) if isinstance(value, pd.DataFrame) else as_fdata(value)


def on_grid(value: Any, grid: Array, measured: Array | None, name: str = "newdata") -> CurveMatrix:
    """New curves on the training `grid`; by interpolation if an instrument has its own grid."""
    matrix = match_grid(value, grid if measured is None else measured, name)
    return matrix if measured is None else regrid(matrix, measured, grid)


def instrument_grids(
    known: Mapping[str, Array], curves: Mapping[str, Any], grids: Mapping[str, Array]
) -> dict[str, Array]:
    """By name, the grids of some curves that differ from training. A bare array changes nothing."""
    measured = dict(known)
    for name, value in curves.items():
        grid = np.array(as_fdata(value).argvals, dtype=np.float64)
        if isinstance(value, FData) or not np.array_equal(grid, default_grid(len(grid))):
            measured[name] = grid
            if (order := column_order(grid, grids[name])) is not None:
                # The points are the training points, but bare arrays will come in this order.
                measured[name] = grids[name][np.argsort(np.arange(len(grid))[order])]
            if np.array_equal(measured[name], grids[name]):
                del measured[name]
    return measured


def curves_of_frame(frame: pd.DataFrame) -> FData:
    """A wide table's curves. Its empty rows stay, as missing curves, to match other tables."""
    curves = as_fdata(frame)
    if len(curves) == len(frame):
        return curves
    kept = ~empty_rows(frame)
    if kept.sum() != len(curves):
        raise ValueError(
            "A formula takes tables with a row for each curve. Use fdata(table) first."
        )
    matrix = np.full((len(frame), curves.shape[1]), np.nan)
    matrix[kept] = curves.data
    metadata = None if curves.metadata is None else frame[curves.metadata.columns]
    return FData(
        matrix, curves.argvals, None, curves.names, None, metadata, frame.index, curves.origin
    )
