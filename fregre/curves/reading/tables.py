"""Curves from wide and long pandas tables."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import holds_curves
from fregre.curves.grids import as_grid, column_order, default_grid, on_one_grid
from fregre.curves.labels import RowLabels, id_column, is_counting, labels_of
from fregre.curves.pairing import require_own_rows
from fregre.curves.printouts import listed
from fregre.curves.reading import headers, misreads, shapes
from fregre.curves.reading.cells import as_numbers, is_blank
from fregre.curves.sources import Parts, from_column
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.quadrature import grid_segments

_GRID_NAMES = ("t", "argvals", "wavelength", "wavenumber", "time")


def has_default_headers(table: pd.DataFrame | pd.Series) -> bool:
    """Whether the points are headed 0, 1, 2, ... as in pd.DataFrame(X), and so lack a grid."""
    labels = table.axes[-1]
    return labels.dtype.kind == "i" and is_counting(labels)


def empty_rows(table: pd.DataFrame) -> Mask:
    """Rows with nothing in any cell, nor in a named index."""
    empty = np.ones(len(table), dtype=bool)
    if table.index.name is not None:
        empty = np.asarray(table.index.isna())
    for position in range(table.shape[1]):
        if not empty.any():
            break
        empty = empty & is_blank(table.iloc[:, position])
    return empty


def read_table(table: pd.DataFrame, columns: Any, argvals: Any, keep: Mask) -> Parts:
    """The curves in the rows `keep` of a table, with its other columns as metadata."""
    if isinstance(table.columns, pd.MultiIndex):
        table = _flatten_headers(table)
    # Without its empty rows, a plain table's samples are numbered as if they had never been there.
    ids = range(keep.sum()) if is_counting(table.index) else None
    if not keep.all():
        table = _drop_rows(table, keep)
    if table.empty:
        raise ValueError(f"The table is empty: it has shape {table.shape} without its empty rows.")
    long_names = _long_names(table, columns) if argvals is None else None
    if long_names is not None:
        return _read_long(table, *long_names)
    chosen = None if columns is None else _positions(table, columns)
    parts = _read_curve_column(table, chosen) or _read_wide(table, chosen, argvals)
    return _with_ids(parts, ids)


def _flatten_headers(table: pd.DataFrame) -> pd.DataFrame:
    """One row of headers: the one that holds the grid, filled in from the others where blank."""
    levels = [table.columns.get_level_values(k).tolist() for k in range(table.columns.nlevels)]
    flat = []
    for labels in levels:
        chosen = headers.find_curve_columns(labels)
        above = {table.columns[j] for j in chosen}
        varying = sum(
            len({c for c in cells if not headers.is_unnamed(c)}) > 1
            for cells in zip(*above, strict=True)
        )
        if varying == 1:
            flat.append(labels)
    if len(flat) != 1 and table.columns.droplevel(-1).nunique() > 1:
        raise ValueError(
            f"The table has several rows of headers, such as {table.columns[-1]}, which do not "
            "give one grid. Select one block of columns, or read one of the rows as the header "
            "and skip the others, as with header=0, skiprows=[1]."
        )
    labels = [
        next((cell for cell in (label, *cells) if not headers.is_unnamed(cell)), label)
        for label, cells in zip((flat or levels)[-1], table.columns, strict=True)
    ]
    return table.set_axis(labels, axis=1)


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
    return table.take(np.delete(np.arange(table.shape[1]), chosen), axis=1)


def _read_curve_column(table: pd.DataFrame, chosen: list[int] | None) -> Parts | None:
    kinds = [dtype.kind for dtype in table.dtypes.tolist()]
    candidates = range(len(kinds)) if chosen is None else chosen
    found = [j for j in candidates if kinds[j] == "O" and holds_curves(table.iloc[:, j])]
    if len(found) > 1:
        raise ValueError(
            f"The table has several columns of curves: {listed(table.columns[found])}. "
            "Choose one with columns=."
        )
    if not found:
        return None
    require_own_rows(column := table.iloc[:, found[0]], labels_of(table))
    parts = from_column(column.array, table.index, _others(table, found))
    return replace(parts, origin=f"the column {table.columns[found[0]]}")


def _read_wide(table: pd.DataFrame, chosen: list[int] | None, argvals: Any) -> Parts:
    guessed = chosen is None
    if chosen is None:
        misreads.check_separator_and_title(table)
        misreads.check_not_shifted(table)
        table = _without_blank_columns(table)
        chosen = _guess_columns(table, argvals)
    block, scalars = table.take(chosen, axis=1), _others(table, chosen)
    labels, values = block.columns.tolist(), as_numbers(block)
    is_bare = guessed and has_default_headers(table)
    if argvals is not None:
        _check_same_order(labels, as_grid(argvals))
        grid = argvals
    else:
        grid = default_grid(len(labels)) if is_bare else headers.header_numbers(labels)
        if guessed:
            trailing = [c for c in table.columns.tolist()[chosen[-1] + 1 :] if c not in _GRID_NAMES]
            numbers = pd.DataFrame(values, table.index, block.columns, copy=False)
            shapes.check_orientation(scalars, numbers, grid, trailing)
            misreads.check_header_is_not_data(labels, grid, values)
        values, grid = _checked_grid(table.columns.tolist(), chosen, values, grid, guessed)
        shapes.check_no_summary_row(values, grid, table.index)
        shapes.check_no_axis_among_rows(values, grid, scalars)
    origin = f"the {values.shape[1]} columns {labels[0]} to {labels[-1]}"
    return Parts(values, grid, metadata=scalars, index=table.index, origin=origin)


def _guess_columns(table: pd.DataFrame, argvals: Any) -> list[int]:
    if argvals is not None and np.size(argvals) == table.shape[1]:
        return list(range(table.shape[1]))
    chosen = []
    try:
        chosen = headers.find_curve_columns(table.columns.tolist())
    finally:
        if not chosen:  # Headers with no grid, or with two, may be the names of samples.
            shapes.check_orientation_without_grid(table)
    if chosen:
        return chosen
    raise ValueError(
        f"No grid could be read from the headers {listed(map(repr, table.columns))}. For a wide "
        "table, head the curve columns with their grid values, or pass columns= and argvals=. "
        "For a long table, pass columns=(id, t, value) with the names of those three columns. "
        "If the real header is below a title row, read the file again with skiprows=."
    )


def _without_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    blank = [
        headers.is_unnamed(label) and is_blank(table.iloc[:, position]).all()
        for position, label in enumerate(table.columns.tolist())
    ]
    return table.loc[:, ~np.array(blank)] if any(blank) else table


def _checked_grid(
    labels: list[Any], chosen: list[int], values: Array, grid: Array, guessed: bool
) -> tuple[Array, Array]:
    curve_labels = [labels[position] for position in chosen]
    misreads.check_not_renamed(labels if guessed else curve_labels, curve_labels, grid)
    if np.isnan(grid).any():
        raise ValueError(
            f"No grid value can be read from the header {curve_labels[np.isnan(grid).argmax()]!r}."
            " Leave that column out of columns=, or give the grid with argvals=."
        )
    values, grid = on_one_grid(values, grid)
    grid = as_grid(grid, "The header of the table")
    if guessed and len(grid) == len(chosen):
        misreads.check_choice_of_columns(labels, chosen, grid)
    return values, grid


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
    labels = scalars.columns.tolist()
    trimmed = [label.strip() if isinstance(label, str) else label for label in labels]
    return scalars if trimmed == labels else scalars.set_axis(trimmed, axis=1)


def _with_ids(parts: Parts, default: range | None) -> Parts:
    """Take ids from a column of ids, or from one of row names as R and pandas write it."""
    scalars, ids = _trim_headers(parts.metadata), default
    labels = scalars.columns.tolist()
    place = labels.index("Unnamed: 0") if "Unnamed: 0" in labels else 0
    are_named = RowLabels(len(scalars), parts.index).ids is not None
    if labels and headers.is_unnamed(labels[place]):
        scalars, ids = _others(scalars, [place]), scalars.iloc[:, place].to_numpy()
        if ids.dtype.kind == "f" and (ids % 1 > 0).any():
            raise ValueError(
                f"The column {labels[place]!r} has measurements but no header. "
                "Give it a header or drop it."
            )
        are_named = ids.dtype.kind not in "iuf" or ids.min() > 1
        if not are_named and not pd.Index(ids).is_unique:
            ids = default  # The row numbers of stacked tables repeat without being replicates.
    header = id_column(scalars)
    if header is not None and (header == "id" or not are_named):
        ids = scalars[header].array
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
    labels = {h.strip().lower(): h for h in table.columns.tolist() if isinstance(h, str)}
    if {"id", "t", "value"} <= labels.keys():
        return [labels["id"], labels["t"], labels["value"]]
    grids = [labels[name] for name in _GRID_NAMES if name in labels]
    if len(grids) != 1:
        return None
    ids = id_column(table) or labels.get("subject") or labels.get("curve")
    if ids is None:
        return None
    rest = [label for label in table.columns if label not in (ids, *grids)]
    value = rest[0] if len(rest) == 1 else labels.get("value")
    return [ids, *grids, value] if value is not None and table[ids].duplicated().any() else None


def _read_long(table: pd.DataFrame, id_name: Any, grid_name: Any, value_name: Any) -> Parts:
    times, values = as_numbers(table[[grid_name, value_name]]).T
    rows, ids = pd.factorize(table[id_name])
    for name, unknown in ((id_name, rows < 0), (grid_name, ~np.isfinite(times))):
        if unknown.any():
            raise ValueError(
                f"Row {table.index[unknown.argmax()]} of the long table has no {name!r}. "
                "Fill it in or drop the row."
            )
    grid = pd.unique(times)
    # If every curve lists the whole grid, a step backwards marks a second detector.
    is_listed = len(table) == len(ids) * len(grid) and len(grid_segments(grid)) > len(
        grid_segments(np.sort(grid))
    )
    places = pd.Index(grid if is_listed or (np.diff(grid) < 0).all() else np.sort(grid))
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
    matrix, grid = on_one_grid(matrix, places.to_numpy(), refuse=False)
    origin = f"the column {value_name} along {grid_name}"
    return Parts(matrix, grid, metadata=metadata, index=index, origin=origin)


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
