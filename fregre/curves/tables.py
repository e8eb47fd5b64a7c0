"""Curves from wide and long pandas tables."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import headers, misreads
from fregre.curves.column import holds_curves
from fregre.curves.grids import as_grid, column_order
from fregre.curves.printouts import listed
from fregre.curves.sources import Parts, from_column
from fregre.numerics.arrays import Array, Mask

_ID_NAMES = ("id", "sample", "sample_id", "subject", "curve")
_GRID_NAMES = ("t", "argvals", "wavelength", "wavenumber", "time")


def has_default_headers(table: pd.DataFrame | pd.Series) -> bool:
    """Whether the points are headed 0, 1, 2, ... as in pd.DataFrame(X), which is no grid."""
    labels = table.axes[-1]
    return labels.dtype.kind == "i" and labels.equals(pd.RangeIndex(len(labels)))


def empty_rows(table: pd.DataFrame) -> Mask:
    """Rows with nothing in any cell, nor in a named index."""
    empty = np.ones(len(table), dtype=bool)
    if table.index.name is not None:
        empty = np.asarray(table.index.isna())
    for position in range(table.shape[1]):
        if not empty.any():
            break
        empty = empty & _is_blank(table.iloc[:, position])
    return empty


def _is_blank(column: pd.Series) -> Mask:
    blank = column.isna().to_numpy()
    if pd.api.types.is_string_dtype(column.dtype):
        return blank | [isinstance(cell, str) and not cell.strip() for cell in column]
    return blank


def read_table(table: pd.DataFrame, columns: Any, argvals: Any, keep: Mask) -> Parts:
    """The curves in the rows `keep` of a table, with its other columns as metadata."""
    if isinstance(table.columns, pd.MultiIndex):
        table = _flatten_headers(table)
    # Without its empty rows, a plain table's samples are numbered as if they had never been there.
    ids = range(keep.sum()) if table.index.equals(pd.RangeIndex(len(table))) else None
    if not keep.all():
        table = _drop_rows(table, keep)
    if table.empty:
        raise ValueError(f"The table is empty: it has shape {table.shape} without its empty rows.")
    misreads.check_no_total(table)
    long_names = _long_names(table, columns) if argvals is None else None
    if long_names is not None:
        return _read_long(table, *long_names)
    chosen = None if columns is None else _positions(table, columns)
    parts = _read_curve_column(table, chosen) or _read_wide(table, chosen, argvals)
    return _with_ids(parts, ids)


def _flatten_headers(table: pd.DataFrame) -> pd.DataFrame:
    if table.columns.droplevel(-1).nunique() > 1:
        raise ValueError(
            f"The table has several rows of headers, such as {table.columns[-1]}. Select one "
            "block, or keep the row with the grid: table.droplevel(0, axis=1)."
        )
    return table.set_axis(table.columns.get_level_values(-1), axis=1)


def _drop_rows(table: pd.DataFrame, keep: Mask) -> pd.DataFrame:
    """The rows `keep`, with the types that pandas would have read without the empty rows."""
    kept = table[keep].infer_objects()
    spaces = table[~keep].notna().to_numpy().any(axis=0)
    for position, (_, column) in enumerate(list(kept.items())):
        if spaces[position]:
            with suppress(ValueError):
                column = pd.to_numeric(column)
                kept.isetitem(position, column)
        values = column.to_numpy()
        if (
            column.dtype == np.float64
            and ((abs(values) < 2**53) & (values == values.round())).all()
        ):
            kept.isetitem(position, column.astype(np.int64))
    return kept


def _positions(table: pd.DataFrame, columns: Any) -> list[int]:
    places = pd.Series(range(table.shape[1]), table.columns)
    if isinstance(columns, tuple | range):
        columns = list(columns)
    try:
        by_position = isinstance(columns, slice) and not any(
            end in places.index for end in (columns.start, columns.stop)
        )
        chosen = np.atleast_1d(places.iloc[columns] if by_position else places.loc[columns])
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(
            f"columns must be headers of the table, a slice or a mask: {error}. The table has "
            f"{listed(map(repr, table.columns))}."
        ) from error
    if len(chosen) == 0:
        raise ValueError(f"columns={columns!r} selects no column of the table.")
    return chosen.tolist()


def _others(table: pd.DataFrame, chosen: list[int]) -> pd.DataFrame:
    return table.iloc[:, np.delete(np.arange(table.shape[1]), chosen)]


def _read_curve_column(table: pd.DataFrame, chosen: list[int] | None) -> Parts | None:
    kinds = [dtype.kind for dtype in table.dtypes]
    candidates = range(len(kinds)) if chosen is None else chosen
    found = [j for j in candidates if kinds[j] == "O" and holds_curves(table.iloc[:, j])]
    if len(found) > 1:
        raise ValueError(
            f"The table has several columns of curves: {listed(table.columns[found])}. "
            "Choose one with columns=."
        )
    if not found:
        return None
    return from_column(table.iloc[:, found[0]].array, table.index, _others(table, found))


def _read_wide(table: pd.DataFrame, chosen: list[int] | None, argvals: Any) -> Parts:
    guessed = chosen is None
    if chosen is None:
        misreads.check_separator_and_title(table)
        misreads.check_not_shifted(table)
        table = _without_blank_columns(table)
        if argvals is not None and np.size(argvals) == table.shape[1]:
            chosen = list(range(table.shape[1]))
        else:
            chosen = headers.find_curve_columns(list(table.columns))
        if not chosen:
            misreads.refuse_without_grid(table)
    block, scalars = table.iloc[:, chosen], _others(table, chosen)
    if guessed:
        misreads.check_orientation(scalars)
    values = misreads.as_numbers(block)
    if argvals is not None:
        _check_same_order(list(block.columns), as_grid(argvals))
    elif has_default_headers(table) and guessed:
        misreads.check_data_is_not_header(values)
    else:
        argvals = _read_grid(list(table.columns), chosen, values, guessed)
        misreads.check_header_not_repeated(values, argvals, scalars)
    return Parts(values, argvals, metadata=scalars, index=table.index)


def _without_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    blank = [
        headers.is_unnamed(label) and _is_blank(table.iloc[:, position]).all()
        for position, label in enumerate(table.columns)
    ]
    return table.loc[:, ~np.array(blank)] if any(blank) else table


def _read_grid(labels: list[Any], chosen: list[int], values: Array, guessed: bool) -> Array:
    curve_labels = [labels[position] for position in chosen]
    grid = headers.header_numbers(curve_labels)
    if guessed:
        misreads.check_header_is_not_data(curve_labels, grid, values)
    headers.check_renamed(labels if guessed else curve_labels, curve_labels, grid)
    if np.isnan(grid).any():
        raise ValueError(
            f"No grid value can be read from the header {curve_labels[np.isnan(grid).argmax()]!r}."
            " Leave that column out of columns=, or give the grid with argvals=."
        )
    grid = as_grid(grid, "The header of the table")
    if guessed:
        headers.check_family(labels, chosen, grid)
    return grid


def _check_same_order(labels: list[Any], grid: Array) -> None:
    try:
        order = column_order(as_grid(headers.header_numbers(labels)), grid)
    except ValueError:
        return  # The headers hold no grid that argvals could contradict.
    in_order = order is None or np.arange(len(grid))[order].tolist() == list(range(len(grid)))
    if not in_order and labels != list(range(len(labels))):
        raise ValueError(
            f"The headers ({listed(labels[:3])}, ...) are the values of argvals in another order. "
            "Leave argvals out to use the headers."
        )


def _trim_headers(scalars: pd.DataFrame) -> pd.DataFrame:
    trimmed = [label.strip() if isinstance(label, str) else label for label in scalars.columns]
    return scalars if trimmed == list(scalars.columns) else scalars.set_axis(trimmed, axis=1)


def _with_ids(parts: Parts, default: range | None) -> Parts:
    """Take ids from a column of row names, as R and pandas write one, or from a column 'id'."""
    scalars, ids = _trim_headers(parts.metadata), default
    if scalars.shape[1] and headers.is_unnamed(scalars.columns[0]):
        scalars, ids = scalars.iloc[:, 1:], scalars.iloc[:, 0].to_numpy()
        if ids.dtype.kind == "f" and (ids % 1 > 0).any():
            raise ValueError(
                f"The column {parts.metadata.columns[0]!r} has measurements but no header. "
                "Give it a header or drop it."
            )
    if list(scalars.columns).count("id") == 1:
        ids = scalars["id"].to_numpy()
    return replace(parts, id=ids, metadata=scalars if scalars.shape[1] else None)


def _long_names(table: pd.DataFrame, columns: Any) -> list[Any] | None:
    """The id, t and value columns, if the table is a long one."""
    if columns is not None:
        if not isinstance(columns, list | tuple) or len(columns) != 3:
            return None
        named = all(isinstance(name, str) for name in columns)
        if not named or not np.isnan(headers.header_numbers(list(columns)[1:])).any():
            return None
        return list(table.columns[_positions(table, columns)])
    labels = {label.strip().lower(): label for label in table.columns if isinstance(label, str)}
    if {"id", "t", "value"} <= labels.keys():
        return [labels["id"], labels["t"], labels["value"]]
    keys = [
        [labels[name] for name in names if name in labels] for names in (_ID_NAMES, _GRID_NAMES)
    ]
    if any(len(found) != 1 for found in keys):
        return None
    rest = [label for label in table.columns if [label] not in keys]
    value = rest[0] if len(rest) == 1 else labels.get("value")
    repeats = table[keys[0][0]].duplicated().any()
    return [keys[0][0], keys[1][0], value] if value is not None and repeats else None


def _read_long(table: pd.DataFrame, id_name: Any, grid_name: Any, value_name: Any) -> Parts:
    times, values = misreads.as_numbers(table[[grid_name, value_name]]).T
    rows, ids = pd.factorize(table[id_name])
    for name, unknown in ((id_name, rows < 0), (grid_name, ~np.isfinite(times))):
        if unknown.any():
            raise ValueError(
                f"Row {table.index[unknown.argmax()]} of the long table has no {name!r}. "
                "Fill it in or drop the row."
            )
    grid = pd.unique(times)
    places = pd.Index(grid if (np.diff(grid) < 0).all() else np.sort(grid))
    columns = places.get_indexer(times)
    repeated = pd.Index(rows * len(places) + columns).duplicated()
    if repeated.any():
        row = repeated.argmax()
        raise ValueError(
            f"The long table repeats {id_name}={ids[rows[row]]} at {grid_name}={times[row]:.10g}. "
            "Average the repeats, or give each curve an id of its own."
        )
    if len(table) < 0.1 * len(ids) * len(places):
        raise ValueError(
            f"The {len(ids)} curves share no grid: {grid_name!r} takes {len(places)} values in "
            f"{len(table)} rows. Round it, or interpolate each curve onto one grid first."
        )
    matrix = np.full((len(ids), len(places)), np.nan)
    matrix[rows, columns] = values
    index = pd.Index(ids, name=id_name)
    scalars = _without_blank_columns(table.drop(columns=[id_name, grid_name, value_name]))
    metadata = _one_row_each(_trim_headers(scalars), rows, index) if scalars.shape[1] else None
    return Parts(matrix, places.to_numpy(), metadata=metadata, index=index)


def _one_row_each(scalars: pd.DataFrame, rows: np.ndarray, index: pd.Index) -> pd.DataFrame:
    groups = scalars.groupby(rows)
    varying = np.argwhere(groups.nunique().to_numpy() > 1)
    if len(varying):
        curve, column = varying[0]
        raise ValueError(
            f"The column {scalars.columns[column]!r} of the long table varies within the curve "
            f"{index[curve]}, so it cannot be metadata. Correct it, or drop the column."
        )
    return groups.first().set_axis(index)
