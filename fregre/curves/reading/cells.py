"""The cells of a table as numbers."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Array, Mask

# pandas reads these as missing, but not if a space stands beside them.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "NaN", "nan", "None"}


def is_padded_missing(cell: Any) -> bool:
    """Whether a cell is such as ``"NA "``. A plain "NA" was kept as text on purpose."""
    return isinstance(cell, str) and cell not in _MISSING and cell.strip() in _MISSING


def is_blank(column: pd.Series) -> Mask:
    """Cells that are missing or hold only spaces."""
    blank = column.isna().to_numpy()
    if pd.api.types.is_string_dtype(column.dtype):
        return blank | [isinstance(cell, str) and not cell.strip() for cell in column]
    return blank


def as_numbers(block: pd.DataFrame) -> Array:
    """Columns as floats. Text that is not a number is an error that names its cause."""
    if all(dtype.kind in "fiub" for dtype in set(block.dtypes.tolist())):
        return block.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.column_stack([_column_as_numbers(block, *item) for item in block.items()])


def _as_text(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The cells as text, and which of them are neither numbers nor missing."""
    text = cells.astype(object)
    text = text.mask(text.isna() | text.map(is_padded_missing), "nan").astype(str).str.strip()
    return text, pd.to_numeric(text, errors="coerce").isna() & ~text.str.lower().isin(["", "nan"])


def _column_as_numbers(block: pd.DataFrame, name: Any, column: pd.Series) -> Array:
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    text, unread = _as_text(column)
    if not unread.any():
        return text.replace("", "nan").to_numpy(dtype=object).astype(np.float64)
    row = int(np.argmax(unread))
    cell = text.iloc[row]
    if re.fullmatch(r"[-+]?[\d.]*\d,\d+([eE][-+]?\d+)?", cell):
        remedy = (
            "It has a decimal comma, or one between thousands: read the file again with "
            "pd.read_csv(path, decimal=',') or thousands=','."
        )
    elif cell == str(name).strip():
        remedy = "That row repeats the header. Read each file by itself, and join the tables."
    elif row == 0 and unread.mean() < 0.5 < _as_text(block.iloc[0])[1].mean():
        remedy = "If that is a second row of headers, read the file again with skiprows=[1]."
    else:
        remedy = (
            f"If it marks a missing value, read the file with na_values=[{cell!r}]; "
            "otherwise correct the cell or drop its row."
        )
    raise ValueError(
        f"The column {name!r} must hold numbers, but row {column.index[row]} has the text "
        f"{cell!r}. {remedy}"
    )
