"""What a user passes as `data` or `newdata`: named values, some of which are curves."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import Curve, holds_curves
from fregre.curves.headers import find_curve_columns
from fregre.curves.pairing import count_rows
from fregre.curves.tables import empty_rows
from fregre.design.numbers import align

ABSENT: Any = object()


class Table:
    """Named values: a DataFrame's columns, a dict's entries, or an FData's metadata."""

    def __init__(self, data: Any) -> None:
        self.curves = data if isinstance(data, FData) else None
        source = data.metadata if isinstance(data, FData) else data
        self.source = {} if source is None else source
        # Set where the table itself has rows, as a dict has not.
        self.rows = data if isinstance(data, FData | pd.DataFrame) else None

    @property
    def names(self) -> list[str]:
        return [str(name).strip() for name in self.source]

    @cached_property
    def _by_text(self) -> dict[str, Any]:
        headers = self.source.columns.tolist() if hasattr(self.source, "columns") else self.source
        return {str(header).strip(): header for header in headers}

    @property
    def entries(self) -> list[Any]:
        """The values of a dict."""
        return list(self.source.values()) if self.rows is None else []

    def get(self, name: str) -> Any:
        """The value called `name`, or ABSENT. A header such as 900 or " fat" goes by its text."""
        key: Any = name
        if name not in self.source:
            key = self._by_text.get(name, ABSENT)
            if key is ABSENT:
                return ABSENT
        value = self.source[key]
        if isinstance(self.source, pd.DataFrame) and isinstance(value, pd.DataFrame):
            raise ValueError(
                f"The data have {value.shape[1]} columns called {name!r}. Rename them."
            )
        return value

    def wide_curves(self) -> FData | None:
        """The table's own curves: an FData's, or those of a DataFrame whose headers are a grid."""
        if self.curves is None and isinstance(self.source, pd.DataFrame) and _is_wide(self.source):
            self.curves = curves_of_frame(self.source)
        return self.curves

    def metadata_column(self, name: str) -> Any:
        """A column of an FData's metadata, under the index of its curves rather than its own."""
        column, index = self.get(name), index_of(self.curves)
        if column is ABSENT:
            return ABSENT
        return column.values if index is None else column.set_axis(index)


def _is_wide(frame: pd.DataFrame) -> bool:
    objects = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    has_curves_column = any(is_curves(frame.iloc[:, j]) for j in objects)
    return not has_curves_column and bool(find_curve_columns(list(frame.columns)))


def is_curves(value: Any) -> bool:
    """Whether `value` has a curve, rather than one cell, for each row."""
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
    cells = value.array if isinstance(value, pd.Series) else value
    first = next((cell for cell in cells if count_rows(cell) or not pd.isna(cell)), None)
    return isinstance(first, FData | Curve | np.ndarray | list)


def as_curves(value: Any) -> FData:
    """Curves with as many rows as `value` has."""
    return curves_of_frame(value) if isinstance(value, pd.DataFrame) else as_fdata(value)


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
    return FData(matrix, curves.argvals, names=curves.names, metadata=metadata, index=frame.index)


def index_of(value: Any) -> pd.Index | None:
    """The row labels of a pandas object, or of curves that came from one."""
    return value.index if isinstance(value, pd.Series | pd.DataFrame | FData) else None


def _labels_of(value: Any) -> pd.Index | None:
    return value._row_labels() if isinstance(value, FData) else index_of(value)


def pair_rows(values: Mapping[str, Any], table: Any) -> tuple[dict[str, Any], pd.Index | None]:
    """Put variables from outside `table` into its row order, and give the index for results.

    Without a table, the first variable that has an index sets the order.
    """
    owners = ({} if table is None else {"the data": table}) | dict(values)
    indexed = [name for name, value in owners.items() if index_of(value) is not None]
    if not indexed:
        return dict(values), None
    owner, index = indexed[0], index_of(owners[indexed[0]])
    assert index is not None
    paired = dict(values)
    for name, value in owners.items():
        labels = _labels_of(value)
        if labels is None or labels is index or labels.equals(index):
            continue
        if name not in indexed:
            # The index of metadata says too little to reorder curves by, but enough to doubt them.
            if labels.isin(index).all() and index.isin(labels).all():
                raise _doubtful_order(name, owner)
            continue
        order = align(name, pd.Series(range(len(labels)), labels), index, owner).to_numpy()
        if len(indexed) < len(owners) and owners.get(owner) is not table:
            raise _doubtful_order(name, owner)
        paired[name] = value[order] if isinstance(value, FData) else value.iloc[order]
    return paired, index


def _doubtful_order(name: str, owner: str) -> ValueError:
    return ValueError(
        f"The index of {name} is in another order than that of {owner}, and not every variable "
        "has an index to pair its rows by. Put them all in one order, or in one DataFrame, with "
        "the curves as the column fd.to_series()."
    )
