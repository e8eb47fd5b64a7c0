"""The value of a variable: curves as an FData, anything else as a column of cells."""

import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import Curve, holds_curves
from fregre.curves.tables import empty_rows
from fregre.numerics.arrays import Mask, Rows

_NUMBER = r"[<>≤≥]?\s*[-+−]?[\d.,'’\s]*\d\.?(?:[eE][-+]?\d+)?\s*%?"
_NUMBER_AS_TEXT = re.compile(_NUMBER)
_NUMBER_WITH_UNIT = re.compile(rf"{_NUMBER}\D{{0,6}}")

# With more distinct values than this, text such as "12 kg" is a measurement and not a label.
FEW_LEVELS = 12

_LARGEST_EXACT_INTEGER = 2**53


def count_rows(value: Any) -> int | None:
    """The length of something that could hold a value for each row."""
    if isinstance(value, list | tuple | range):
        return len(value)
    shape = getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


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


def as_column(value: Any) -> Any:
    """A float64, boolean, object or datetime array, or a pandas Categorical.

    Integers become floats, so that powers cannot overflow and a missing cell changes no type.
    """
    if isinstance(value, pd.DataFrame):
        value = value.iloc[:, 0]
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical(value)
    if isinstance(dtype, pd.api.extensions.ExtensionDtype):
        if dtype.kind == "M":
            return pd.array(value)
        cells = np.asarray(value.to_numpy(dtype=object) if dtype.kind != "O" else value)
    elif isinstance(value, np.ma.MaskedArray):
        cells = np.where(np.ma.getmaskarray(value), np.array(None), value.data)
    else:
        cells = np.asarray(value, dtype=object if dtype is None else None)
    cells = cells.reshape(len(cells))
    if cells.dtype.kind in "iu" and np.abs(cells).max(initial=0) > _LARGEST_EXACT_INTEGER:
        return cells
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64, copy=False)
    if cells.dtype.kind in "OUST":
        return _from_objects(cells.astype(str if cells.dtype.kind == "S" else object, copy=False))
    return cells


def _from_objects(cells: np.ndarray) -> np.ndarray:
    """Numbers as numbers, and text without the spaces around it. A blank cell is missing."""
    codes, distinct = pd.factorize(cells)
    if len(distinct) and all(isinstance(cell, bool | np.bool_) for cell in distinct):
        if codes.min() >= 0:
            return cells.astype(bool)
    elif all(isinstance(cell, Real | Decimal) for cell in distinct):
        return np.append(distinct.astype(np.float64), np.nan)[codes]
    tidied = np.full(len(distinct) + 1, None)
    for code, cell in enumerate(distinct):
        tidied[code] = (cell.strip() or None) if isinstance(cell, str) else cell
    return tidied[codes]


def is_numeric(column: Any) -> bool:
    """Whether a column holds numbers, truth values aside."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "iuf"


def missing_cells(column: Any) -> Mask:
    """Where a column has no value."""
    return np.isnan(column) if is_numeric(column) else np.asarray(pd.isna(column))


def take_rows(values: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    """Some rows of every variable."""
    return {
        name: value.iloc[rows] if isinstance(value, pd.DataFrame) else value[rows]
        for name, value in values.items()
    }


def refuse_numbers_as_text(name: str, column: Any, *, labels_allowed: bool = False) -> None:
    """Raise if most cells of a text column are numbers that pandas could not read.

    With `labels_allowed`, a few distinct whole numbers and nothing else pass: no file is misread
    in that way.
    """
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return
    codes, distinct = pd.factorize(column)
    texts = [str(cell) for cell in distinct]
    few = len(texts) <= FEW_LEVELS
    pattern = _NUMBER_AS_TEXT if few else _NUMBER_WITH_UNIT
    is_number = np.array([pattern.fullmatch(text) is not None for text in texts], dtype=bool)
    if not is_number.any() or max(is_number[codes[codes >= 0]].mean(), is_number.mean()) <= 0.5:
        return
    if labels_allowed and few and all(text.isdigit() for text in texts):
        return
    unreadable = pd.to_numeric(pd.Series(texts), errors="coerce").isna()
    raise ValueError(
        f"{name!r} looks numeric but holds text, such as {texts[unreadable.argmax()]!r}. Read the "
        "file with pandas.read_csv's decimal=',' (for decimal commas), thousands= or na_values=, "
        f"or convert the column with pandas.to_numeric. If it is a factor, write C({name})."
    )
