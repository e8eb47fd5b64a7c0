"""Checks of a table's values that find a transposed table, or a row that is not a curve."""

import re
from collections.abc import Collection
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.labels import id_column
from fregre.curves.reading.headers import SAY_WHICH, is_unnamed, number, splits
from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.quadrature import is_even, is_regular

# Fewer numbers than this can form a pattern by chance.
_FEWEST = 5
# Independent values have a roughness of 1, and a measured curve has about 0.1.
_ROUGH = 0.4
_DECIMAL = re.compile(r"-?\d+\.\d+(e.*)?|\de-\d+")
_NO_COLUMN = pd.DataFrame()


class _Axis(IntEnum):
    """How much a column looks like a grid."""

    NONE = 0
    SORTED = 1  # numbers in order, at irregular steps
    LABELS = 2  # row numbers, ids, or text with a number in it
    GRID = 3


@np.errstate(all="ignore")
def check_orientation(
    scalars: pd.DataFrame, block: pd.DataFrame, grid: Array | None, trailing: Collection[Any] = ()
) -> None:
    """Refuse a table whose grid runs down the rows.

    `block` holds the columns taken for curves, and `grid` the numbers in their headers, if any.
    `trailing` names the scalar columns that stand to the right of the block.
    """
    if len(block) < _FEWEST:
        return
    first = block.iloc[:, :1] if _starts_with_axis(block) else _NO_COLUMN
    # Samples are counted in whole numbers, whereas to_frame() heads a grid with 1.0, 2.0, ...
    is_written = grid is not None and first.empty and _DECIMAL.fullmatch(str(block.columns[-1]))
    counted = grid is None or not first.empty or bool((np.diff(np.sort(grid)) == 1).all())
    columns = [(None, scalars.index), *first.items(), *scalars.items()]
    axes = {name: _kind_of_axis(values, counted) for name, values in columns}
    if (ids := id_column(scalars)) is not None:
        axes[ids] = min(axes[ids], _Axis.LABELS)
    alone = all(axes[label] >= _Axis.LABELS for label in scalars)
    if grid is not None and ids is not None and np.array_equal(scalars[ids][:2], [1, 2]):
        axes[ids] = _Axis.NONE  # Samples are counted from 1, whatever the rows look like.
    name = max(axes, key=lambda label: (axes[label], not is_unnamed(label)))
    if not axes[name] or not (counted or axes[name] == _Axis.GRID):
        return
    order = slice(first.shape[1], None) if grid is None or not first.empty else np.argsort(grid)
    values = block.to_numpy(dtype=np.float64)[:, order]
    (rows, width), down, across = values.shape, _roughness(values), _roughness(values.T)

    # The weaker the other evidence of transposition, the clearer the roughness has to be.
    if name in trailing:  # as a response that was added to a matrix does
        is_transposed = (
            3 * down < across and across > _ROUGH and width >= 2 * _FEWEST and not is_written
        )
    elif is_written or not (counted and alone):
        is_transposed = 3 * down < across and across > _ROUGH and not is_written
        is_long = alone and rows >= max(3 * width, 4 * _FEWEST) and axes[name] == _Axis.GRID
        # If both directions are smooth, use that doses and times start near 0, unlike wavelengths.
        if is_long and grid is not None and not _near_zero(dict(columns)[name]):
            is_transposed = 3 * down < across or (down < _ROUGH and _near_zero(grid))
    elif axes[name] == _Axis.GRID:
        is_transposed = 2 * down < across or (rows > width and (down < _ROUGH or across > _ROUGH))
    else:
        is_transposed = 2 * down < across and (across > _ROUGH or rows > width)
    if is_transposed:
        unwanted = [c for c, v in scalars.items() if axes[c] > _Axis.SORTED or v.dtype.kind == "O"]
        _refuse_orientation(name, [label for label in unwanted if label != name], first)


def check_orientation_without_grid(table: pd.DataFrame) -> None:
    """`check_orientation` for headers that hold no grid, and so may be the names of samples."""
    measured = np.array(
        [v.dtype.kind in "fiu" and _kind_of_axis(v) < _Axis.LABELS for _, v in table.items()]
    )
    if measured.any():
        check_orientation(table.loc[:, ~measured], table.loc[:, measured], None)


def _refuse_orientation(name: Any, unwanted: list[Any], first: pd.DataFrame) -> None:
    table = f"table.drop(columns={unwanted!r})" if unwanted else "table"
    remedy = f"Transpose the table: fdata({table}{f'.set_index({name!r})' * (name is not None)}.T)."
    if not first.empty and isinstance(name, str) and not splits(name)[0][0]:
        one, two = first.iloc[:2, 0]
        if abs(pd.to_numeric(name, errors="coerce") - (2 * one - two)) < abs(two - one) / 2:
            remedy = "Read the file again with header=None, then: fdata(table.set_index(0).T)."
    raise ValueError(
        f"{'The index' if name is None else repr(name)} looks like the grid, running down the "
        f"rows, but each row must be a curve. {remedy} If the rows are curves: {SAY_WHICH}"
    )


def _kind_of_axis(column: Any, read_text: bool = False) -> _Axis:
    is_text = read_text and column.dtype.kind == "O" and not isinstance(column, pd.MultiIndex)
    if is_text:  # Rows of scalars may come before the grid or after it.
        cells = np.asarray(column)[spread_positions(len(column), 2 * _FEWEST)]
        found = [splits(cell) if isinstance(cell, str) else () for cell in cells[1:-1]]
        values = np.array([number(each[0][1]) if each else np.nan for each in found])
    elif column.dtype.kind in "fiu":
        values = (
            column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)
        )
    else:
        return _Axis.NONE
    if len(values) < _FEWEST or not np.isfinite(values).all():
        return _Axis.NONE
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    is_index = isinstance(column, pd.Index) and column.name is None and column.dtype.kind != "f"
    if not (steps > 0).all() or (is_index and not is_text and values[0] == 0):
        return _Axis.NONE
    if is_text or is_index or (values[0] in (0, 1) and (steps == 1).all()):
        return _Axis.LABELS
    return _Axis.GRID if is_regular(steps, 1.5501) else _Axis.SORTED


def _near_zero(points: Any) -> bool:
    """Whether the points start at most two of their steps above 0."""
    return bool(np.min(points) <= 2.5 * np.median(np.diff(np.sort(points))))


def _starts_with_axis(block: pd.DataFrame) -> bool:
    """Whether the first of the numbered columns, and not the second, may be a grid."""
    if block.shape[1] < 2 or len(block) < 2 * _FEWEST:
        return False
    first, second = block.iloc[:, :2].to_numpy(float, na_value=np.nan).T
    return _kind_of_axis(first) == _Axis.GRID and not is_even(np.sort(second))


def _roughness(values: Array) -> float:
    """The size of second differences down the columns, against that of unrelated values."""
    values = values[:2000, :2000]
    values = values[:, np.isfinite(values).any(axis=0)]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 4 or not values.size:
        return 1.0
    values = values - values.mean(axis=0)
    if values.shape[1] > 2:  # What all columns share says nothing about their order.
        values = values - values.mean(axis=1, keepdims=True)
    spread = np.sqrt(6) * np.abs(values).mean()
    return float(np.abs(np.diff(values, 2, axis=0)).mean() / spread) if spread else 1.0


@np.errstate(all="ignore")
def check_no_axis_among_rows(values: Array, grid: Array, scalars: pd.DataFrame) -> None:
    """Refuse a row that spells out the grid, in any units, or counts the columns."""
    if len(grid) < _FEWEST or len(values) < (2 if len(grid) > 2 * _FEWEST else 3):
        return
    inner = np.argsort(grid)[1:-1] if len(grid) > 2 * _FEWEST else np.argsort(grid)
    places = spread_positions(len(inner), 16)
    sample, points = values[:, inner[places]], grid[inner[places]]
    steps = np.diff(sample)
    for row in np.flatnonzero((steps > 0).all(axis=1) | (steps < 0).all(axis=1))[:_FEWEST].tolist():
        others, label = sample[(sample != sample[row]).any(axis=1)][:200], scalars.index[row]
        others = others[np.isfinite(others).all(axis=1)]
        axes = [places, points, 1 / points] if points.all() else [places, points]
        if not len(others) or np.isinf(sample[row]).any():
            continue
        if _nonlinearity(sample[[row]], axes)[0] > min(
            0.01, np.median(_nonlinearity(others, axes)) / 5
        ):
            continue
        known = scalars.apply(pd.to_numeric, errors="coerce").notna()
        own = known.loc[:, known.mean() >= 0.5].iloc[row]
        is_outside = ((sample[row] < others.min()) | (sample[row] > others.max())).mean() > 0.8
        if row == 0 and not is_unnamed(label) and (is_outside or not own.any()):
            finding = "The first row looks like a second header, with the grid or its numbering"
            remedy = "Read the file again with skiprows=[1] (or without header=None)"
        elif (values[row] == grid).all() and (is_outside or (len(own) and not own.any())):
            finding = f"Row {label} repeats the header"
            remedy = "Read each file by itself, and join the tables"
        elif is_unnamed(label) or (len(own) and not own.any()):
            finding, remedy = f"The row {label!r} looks like a header or a counter", "Drop it"
        else:
            continue
        raise ValueError(
            f"{finding} ({values[row, 0]:.8g}, {values[row, 1]:.8g}, ...). {remedy}. If it is a "
            "curve, pass argvals=."
        )


def _nonlinearity(rows: Array, axes: list[Array]) -> Array:
    """How far each row is from a straight line in any of `axes`, as a share of its spread."""
    centred, shapes = (a - np.mean(a, axis=1, keepdims=True) for a in (rows, np.array(axes)))
    explained = np.max((centred @ shapes.T) ** 2 / np.vecdot(shapes, shapes), axis=1)
    total = np.vecdot(centred, centred)
    # Below a millionth the difference is rounding, and all straight rows are equally straight.
    return np.sqrt(np.fmax(1 - explained / np.where(total > 0, total, 1), 1e-12))


@np.errstate(all="ignore")
def check_no_summary_row(values: Array, grid: Array, index: pd.Index) -> None:
    """Refuse a row among the last few that is the sum or the mean of those above it."""
    columns = spread_positions(len(grid), 16)
    columns = columns[np.isfinite(values[:, columns]).all(axis=0)]
    sample = values[:, columns]
    for row in range(max(len(sample) - 4, 4), len(sample)) if len(columns) > 2 else ():
        total, spread = sample[:row].sum(axis=0), np.ptp(sample[:row], axis=0) / 4
        # A spreadsheet's automatic sum includes the header too, if that is a number.
        sums = [("total", total), ("total", total + grid[columns]), ("mean", total / row)]
        for name, summary in sums:
            if not (np.abs(sample[row] - summary) < 0.1 * spread).all():
                continue
            printed = any((sample[row] == summary.round(k)).all() for k in range(1, 7))
            if printed or (np.abs(sample[row] - summary) < 1e-4 * spread).all():
                raise ValueError(
                    f"Row {index[row]} is the {name} of the rows above it, not a sample. Keep "
                    f"those with table.loc[:{index[row - 1 : row].tolist()[0]!r}]. If it is a "
                    "sample, pass argvals=."
                )
