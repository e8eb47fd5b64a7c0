"""Signs that a file was read into a table wrongly, each with its cause and remedy."""

import re
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fregre.curves.headers import SAY_WHICH, header_numbers, is_unnamed
from fregre.curves.printouts import listed
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import is_even

_GRID_NAME = re.compile(r"wave.?(length|number)|raman.?shift|^\W*(nm|cm-1|lambda|argvals)\W*$")
_TOTAL = re.compile(r"\W*((grand )?totals?|sum|mean|average)\W*", re.IGNORECASE)
_SAMPLE_ROWS = 200


def check_separator_and_title(table: pd.DataFrame) -> None:
    """Refuse a table read with the wrong separator, or with a title for its header."""
    labels = list(table.columns)
    texts = [label for label in labels if isinstance(label, str)]
    for separator in (";", "\t", "|", *((",", " ") if len(labels) == 1 else ())):
        parts = [part for text in texts if separator in text for part in text.split(separator)]
        numbered = sum(any(map(str.isdigit, part)) for part in parts)
        alone = len(labels) == 1 and len(parts) > 2 and separator != " "
        if alone or numbered > max(2, len(labels)):
            raise ValueError(
                f"The table has everything in {'one column' if len(labels) == 1 else 'few columns'}"
                f", headed {texts[0][:40]!r}: the file was read with the wrong separator. Read it "
                f"again with pd.read_csv(path, sep={separator!r})"
                + (", and decimal=',' if it has decimal commas." if separator == ";" else ".")
            )
    blank = sum(isinstance(label, str) and is_unnamed(label) for label in labels)
    spilled = len(labels) == 1 and table.dtypes.iloc[0].kind == "O"
    if 2 * blank > len(labels) or table.index.nlevels > len(labels) + 1 or spilled:
        raise ValueError(
            f"The header of the table ({listed(map(repr, labels[:3]))}) looks like a title row "
            "or an empty row, with the real header below it. Read the file again with "
            "pd.read_csv(path, skiprows=k), where k lines come before the header."
        )


def refuse_without_grid(table: pd.DataFrame) -> NoReturn:
    """Explain why no curve columns were found."""
    check_orientation(table)
    raise ValueError(
        f"No grid could be read from the headers {listed(map(repr, table.columns))}. For a wide "
        "table, head the curve columns with their grid values, or pass columns= and argvals=. "
        "For a long table, pass columns=(id, t, value) with the names of those three columns. "
        "If the real header is below a title row, read the file again with skiprows=."
    )


def check_orientation(scalars: pd.DataFrame) -> None:
    """Refuse a table whose grid runs down the rows."""
    for name, values in [(scalars.index.name, scalars.index), *scalars.items()]:
        if _GRID_NAME.search(str(name).lower()) and values.dtype.kind in "fiu":
            steps = np.diff(values.dropna().to_numpy(dtype=float))
            if len(steps) > 1 and ((steps > 0).all() or (steps < 0).all()):
                indexed = "table" if values is scalars.index else f"table.set_index({name!r})"
                raise ValueError(
                    f"{name!r} looks like the grid, running down the rows, but each row must be "
                    f"a curve. Transpose the table: fdata({indexed}.T). If the rows are curves "
                    "after all, name their columns with columns=."
                )


def check_header_is_not_data(labels: list[Any], grid: Array, values: Array) -> None:
    """Refuse a file without a header, whose first curve pandas took for one."""
    known = np.isfinite(grid)
    sample = values[:_SAMPLE_ROWS, known]
    sample, points = sample[np.isfinite(sample).all(axis=1)], grid[known]
    if not isinstance(labels[0], str) or len(sample) < 2 or len(points) < 4:
        return
    typical = np.median(sample, axis=0)
    resembles = np.mean(np.abs(points - typical) <= 2 * np.ptp(sample, axis=0)) >= 0.8
    if not resembles or is_even(np.sort(points)) or np.ptp(typical) == 0:
        return
    if len(set(np.sign(np.diff(points)))) > 1 or np.corrcoef(points, typical)[0, 1] > 0.99:
        raise ValueError(
            f"The headers {listed(map(repr, labels[:4]))} look like a row of data, not like a "
            "grid. If the file has no header, read it with pd.read_csv(path, header=None) and "
            f"pass argvals=. {SAY_WHICH}"
        )


def check_data_is_not_header(values: Array) -> None:
    """Refuse a file read with header=None whose first row is the grid."""
    first, rest = values[0], values[1:_SAMPLE_ROWS]
    points = first[np.isfinite(first)]
    if len(points) < 5 or len(rest) < 2 or not np.isfinite(rest).any():
        return
    if points[0] != points[-1] and is_even(points if points[0] < points[-1] else points[::-1]):
        outside = (points < np.nanmin(rest)) | (points > np.nanmax(rest))
        if outside.mean() > 0.8 and np.ptp(points) > 10 * (np.nanmax(rest) - np.nanmin(rest)):
            raise ValueError(
                f"The first row ({points[0]:.8g}, {points[1]:.8g}, ...) looks like the grid. Read "
                "the file again without header=None, or pass argvals= if that row is a curve."
            )


def check_not_shifted(table: pd.DataFrame) -> None:
    """Refuse rows that end in a separator, for which pandas moves each value one column left."""
    index = table.index
    if len(table) < 3 or index.name is not None or index.equals(pd.RangeIndex(len(table))):
        return
    last = table.columns[-1]
    if not isinstance(last, str) or is_unnamed(last) or table.shape[1] < 2:
        return
    if table.iloc[:, -1].isna().all() and table.iloc[:, -2].notna().all():
        raise ValueError(
            f"The last column, {last!r}, is empty and the first became the index: the rows of the "
            "file seem to end in a separator, which shifts every value. Read it again with "
            f"pd.read_csv(path, index_col=False). If the table is right: {SAY_WHICH}"
        )


def check_header_not_repeated(values: Array, grid: Array, scalars: pd.DataFrame) -> None:
    """Refuse a header row among the curves, as joining two files leaves one."""
    texts = [(name, column) for name, column in scalars.items() if column.dtype.kind == "O"]
    for row in np.flatnonzero(values[:, -1] == grid[-1]).tolist():
        if (values[row] == grid).all() and (
            any(column.iloc[row] == name for name, column in texts) or _stands_out(values, row)
        ):
            raise ValueError(f"Row {scalars.index[row]} repeats the header. Drop that row.")


def check_no_total(table: pd.DataFrame) -> None:
    """Refuse a last row that sums up the others."""
    if len(table) < 3:
        return
    texts = [table.iloc[:, j] for j, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    for labels in (table.index, *(column.array for column in texts)):
        last = labels[-1]
        if isinstance(last, str) and _TOTAL.fullmatch(last) and list(labels).count(last) == 1:
            raise ValueError(
                f"The last row is labelled {last!r}, like a row of totals and not a sample. Drop "
                "it with table.iloc[:-1], or rename it if it is a sample."
            )


def _stands_out(values: Array, row: int) -> bool:
    others = np.abs(values[values[:, -1] != values[row, -1]])
    others = others[np.isfinite(others)]
    return others.size > 0 and np.abs(values[row]).min() > 10 * others.max()


def as_numbers(block: pd.DataFrame) -> Array:
    """Curve columns as floats. Text that is no number is an error that names its cause."""
    if all(dtype.kind in "fiub" for dtype in block.dtypes):
        return block.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.column_stack([_column_as_numbers(name, column) for name, column in block.items()])


def _column_as_numbers(name: Any, column: pd.Series) -> Array:
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    text = column.astype(object).where(column.notna(), "nan").astype(str).str.strip()
    unread = pd.to_numeric(text, errors="coerce").isna() & ~text.str.lower().isin(["", "nan"])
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
        remedy = "That row repeats the header: drop it."
    elif row == 0 and unread.sum() == 1 and np.isnan(header_numbers([cell])[0]):
        remedy = "If that is a row of units, skip it with pd.read_csv(path, skiprows=[1])."
        remedy += f" If it marks a missing value, pass na_values=[{cell!r}]."
    else:
        remedy = (
            f"If it marks a missing value, read the file with na_values=[{cell!r}]; "
            "otherwise correct the cell or drop its row."
        )
    raise ValueError(
        f"The column {name!r} must hold numbers, but row {column.index[row]} has the text "
        f"{cell!r}. {remedy}"
    )
