"""What a user passes as `data` or `newdata`: named values, some of which are curves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata, match_grid
from fregre.curves.column import Curve, CurveDtype, holds_curves
from fregre.curves.construction import is_list_of_tables
from fregre.curves.grids import column_order, default_grid
from fregre.curves.joining import join_to_scans
from fregre.curves.labels import RowLabels, as_ids, as_text, count_rows, id_column, labels_of
from fregre.curves.matching import is_bare
from fregre.curves.pairing import pair_all, require_own_rows, with_shared_ids
from fregre.curves.reading.headers import find_curve_columns
from fregre.curves.reading.tables import empty_rows
from fregre.curves.regridding import regrid
from fregre.curves.sources import as_pandas, with_labels
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.sharing import shared

ABSENT: Any = object()
# Up to this many columns are copied faster one by one than as a DataFrame.
_FEW_COLUMNS = 8
# Fewer numbered columns than this may be a laboratory's constituents, such as C16 and C18.
_FEWEST_GRID_COLUMNS = 25


class Table:
    """Named values: a DataFrame's columns, a dict's entries, or an FData's metadata."""

    def __init__(self, given: Any) -> None:
        data = as_pandas(given)
        self.curves = data if isinstance(data, FData) else None
        source = data.metadata if isinstance(data, FData) else data
        self.source: Any = {} if source is None else source
        # Set where the table itself has rows, as a dict has not.
        self.rows = data if isinstance(data, FData | pd.DataFrame) else None
        self.given = given

    @cached_property
    def labels(self) -> RowLabels:
        """What its rows are called."""
        labels = labels_of(self.rows)
        return labels if self.rows is self.given else replace(labels, index=None)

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
        if self.rows is None:
            return as_variable(value)
        if isinstance(value.dtype, CurveDtype):
            require_own_rows(value, self.labels)
        return value

    def grid_columns(self) -> list[int]:
        """The positions of a DataFrame's columns whose headers are a grid."""
        if not isinstance(self.rows, pd.DataFrame) or self.curve_columns():
            return []
        return find_curve_columns(self.source.columns.tolist())

    def curve_columns(self) -> list[pd.Series]:
        """The columns of a DataFrame that have a curve in each cell."""
        kinds = (dtype.kind for dtype in self.source.dtypes.tolist())
        columns = (self.source.iloc[:, j] for j, kind in enumerate(kinds) if kind == "O")
        return list(filter(is_curves, columns))

    def holds_scans(self) -> bool:
        """Whether it certainly has curves, as opposed to a few numbered columns."""
        return self.may_hold_curves(_FEWEST_GRID_COLUMNS)

    def may_hold_curves(self, fewest_columns: int = 1) -> bool:
        """Whether it is an FData or looks like a wide table, readable or not."""
        try:
            return self.curves is not None or len(self.grid_columns()) >= fewest_columns
        except ValueError:
            return len(self._headers) >= fewest_columns

    def wide_curves(self) -> FData | None:
        """The table's own curves: an FData's, or those of a DataFrame whose headers are a grid."""
        if self.curves is None and self.grid_columns():
            self.curves = curves_of_frame(self.source)
        return self.curves

    def scalars(self) -> Any:
        """A DataFrame or dict of the columns that are not curves."""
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
    held = f", which hold {names[:10]}" if names else " (a loaded or transferred fit keeps neither)"
    raise ValueError(
        f"{argument}={name!r} is not a column of a formula's data or of the curves' metadata"
        f"{held}. Pass a value for each row."
    )


def as_variable(value: Any) -> Any:
    """A list of scans as an FData, a Polars or Arrow column as cells, anything else as it is."""
    if is_list_of_tables(value) and not is_bare(value):
        return as_fdata(value)
    column = as_pandas(value) if hasattr(value, "__len__") else value
    return column.values if column is not value and column.ndim == 1 else value


def pair_inputs(
    inputs: Mapping[str, Any], labels: Mapping[str, RowLabels] | None = None
) -> tuple[dict[str, Any], RowLabels]:
    """`pair_all` of inputs that may come from Polars or Arrow, whose rows have no index."""
    found = {name: with_labels(value) for name, value in inputs.items()}
    known = {name: each for name, (_, each) in found.items()} | dict(labels or {})
    return pair_all({name: value for name, (value, _) in found.items()}, known)


def join_to_curves(table: Table, beside: Mapping[str, Any]) -> tuple[Table, dict[str, Any]]:
    """A formula's data and the values beside it, each with a row for each scan.

    The scans are the table's own curves, else the longest labelled set of curves.
    """
    beside = dict(beside)
    inputs = {k: value for k, value in beside.items() if count_rows(value) or type(value) is dict}
    if table.rows is not None and not inputs:
        return table, beside
    sets = [v for v in map(as_variable, (*table.entries, *inputs.values())) if _are_scans(v)]
    if sets and table.holds_scans():
        # A variable with other rows than the table may have the name of the table's own curves.
        sets, inputs = [], {k: value for k, value in inputs.items() if not _are_scans(value)}
    inputs = {k: value for k, value in inputs.items() if not _is_one_curve(value, table, sets)}
    scans = max(map(_labels_of_scans, sets), key=lambda each: each.count or 0, default=None)
    if scans is None:
        return table, beside | join_to_scans(table.labels, inputs).inputs
    joined = join_to_scans(scans, {"the data": table.given, **inputs}).inputs
    data = joined.pop("the data")
    return table if data is table.given else Table(data), beside | joined


def _is_one_curve(value: Any, table: Table, sets: list[Any]) -> bool:
    """Whether a Series is indexed by the grid, whose numbers may equal some ids by chance."""
    if not isinstance(value, pd.Series) or isinstance(value.index, pd.RangeIndex):
        return False
    if value.index.dtype.kind not in "fi" or len(value) == count_rows(table.rows):
        return False
    if not sets and table.rows is not None:
        sets = [table.wide_curves()] if table.holds_scans() else table.curve_columns()
    points = value.index.to_numpy(dtype=np.float64)
    return any(
        column_order(points, as_curves(as_pandas(each)).argvals) is not None for each in sets
    )


def _are_scans(value: Any) -> bool:
    if isinstance(value, pd.Series):
        return is_curves(value)
    return isinstance(value, FData) or (hasattr(value, "columns") and Table(value).holds_scans())


def _labels_of_scans(value: Any) -> RowLabels:
    labels = with_labels(value)[1]
    # fdata also finds ids in a first column that has no header.
    if labels.ids is None and hasattr(value, "columns"):
        return labels_of(curves_of_frame(as_pandas(value)))
    return labels


def without_ids(table: Any, curves: RowLabels | None = None) -> Any:
    """A table without its id column, unless that is numeric and `curves` have no ids to match."""
    header = id_column(table) if isinstance(table, pd.DataFrame) and table.shape[1] > 1 else None
    if header is None:
        return table
    if curves is not None and curves.ids is None and table[header].dtype.kind not in "OM":
        index = None if isinstance(curves.index, pd.RangeIndex) else curves.index
        if index is None or not np.array_equal(table[header], index):
            return table
    return table.drop(columns=header)


def without_names(value: Any, scans: RowLabels) -> Any:
    """A table without any column of text that holds the names of the scans."""
    if not isinstance(value, pd.DataFrame) or all(d.kind != "O" for d in value.dtypes):
        return value
    ids = with_shared_ids(labels_of(value), scans)[0].ids
    if ids is None or value.shape[1] < 2:
        return value
    is_name = [
        column.dtype.kind == "O" and (as_text(column) == as_text(ids))[column.notna()].all()
        for _, column in value.items()
    ]
    return value.loc[:, ~np.array(is_name)]


def sample_ids(labels: RowLabels, curves: FData | None) -> Callable[[], pd.Index] | None:
    """The rows' own ids, else those of `curves`: as a function that builds them on first use."""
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
    return isinstance(first, FData | Curve | np.ndarray | list | pd.Series)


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
    # The table is kept with its curves, so that no other object can get its id.
    curves = shared(("table", id(frame)), lambda: (as_fdata(frame), frame))[0]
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
