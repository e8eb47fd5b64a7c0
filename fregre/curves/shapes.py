"""Telling by a table's numbers that its rows are not all curves."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.headers import SAY_WHICH, is_unnamed, splits
from fregre.curves.pairing import id_column
from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.quadrature import is_even, is_regular

# Fewer numbers than this form a pattern by chance.
_FEWEST = 5
# Roughness is 1 for unrelated values. A measured curve has a tenth of that.
_ROUGH = 0.4


def check_orientation(scalars: pd.DataFrame, block: pd.DataFrame, grid: Array) -> None:
    """Refuse a table whose grid runs down the rows. `block` has the headers that gave `grid`."""
    first = block.iloc[:, :1] if _starts_with_axis(block) else block.iloc[:, :0]
    ids = id_column(scalars)
    columns = [*first.items(), *(item for item in scalars.items() if item[0] != ids)]
    axes = {name: _kind_of_axis(values) for name, values in [(None, scalars.index), *columns]}
    if not any(axes.values()):
        return
    name = max(axes, key=axes.__getitem__)
    is_grid, alone = axes[name] == 3, all(axes.get(label) for label in scalars)
    is_turned = is_grid
    if block.shape[1]:
        values = block.to_numpy()[:, np.argsort(grid) if first.empty else slice(1, None)]
        # Samples are counted in whole numbers, whereas to_frame() heads a grid with 1.0, 2.0, ...
        counted = (np.diff(np.sort(grid)) == 1).all() and "." not in str(block.columns[-1])
        is_turned = _runs_down(values, is_grid, alone, counted or not first.empty)
    if is_turned:
        unwanted = [c for c, v in scalars.items() if axes.get(c, 0) > 1 or v.dtype.kind == "O"]
        _refuse_orientation(name, [label for label in unwanted if label != name], first)


def _runs_down(values: Array, is_grid: bool, alone: bool, counted: bool) -> bool:
    """Whether the columns of `values` are the curves, rather than the rows.

    The less the rest of the table says so, the more clearly the values must: that a column
    `is_grid`, that it is `alone` beside the values, and that their headers are `counted`.
    """
    if not (is_grid or counted):
        return False
    (rows, width), down, across = values.shape, _roughness(values), _roughness(values.T)
    rough = across > _ROUGH
    if counted and alone and is_grid:
        return 2 * down < across or (rows > width and (down < _ROUGH or rough))
    if counted and alone:
        return 2 * down < across and (rough or rows > width)
    return 3 * down < across and (rough or (alone and rows >= 3 * width))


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


def _kind_of_axis(column: pd.Series | pd.Index) -> int:
    """3 for what may be a grid, 2 for row numbers, 1 for other numbers in order, else 0."""
    if column.dtype.kind not in "fiu" or len(column) < _FEWEST or column.hasnans:
        return 0
    values = column.to_numpy(dtype=np.float64)
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    is_index = isinstance(column, pd.Index) and column.name is None and column.dtype.kind != "f"
    if not (steps > 0).all() or (is_index and values[0] == 0):
        return 0
    if is_index or (values[0] in (0, 1) and (steps == 1).all()):
        return 2
    return 3 if is_regular(steps, 1.5501) else 1


def _starts_with_axis(block: pd.DataFrame) -> bool:
    """Whether the first of the numbered columns, and not the second, may be a grid."""
    if block.shape[1] < 2 or _kind_of_axis(block.iloc[:, 0]) < 3 or len(block) < 2 * _FEWEST:
        return False
    return not is_even(np.sort(block.iloc[:, 1].to_numpy()))


def _roughness(values: Array) -> float:
    """The size of second differences down the columns, against that of unrelated values."""
    values = values[:2000, :2000]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 4:
        return 1.0
    values = values - values.mean(axis=0)
    if values.shape[1] > 2:  # What all columns share says nothing about their order.
        values = values - values.mean(axis=1, keepdims=True)
    spread = np.sqrt(6) * np.abs(values).mean()
    return float(np.abs(np.diff(values, 2, axis=0)).mean() / spread) if spread else 1.0


def check_no_axis_among_rows(values: Array, grid: Array, scalars: pd.DataFrame) -> None:
    """Refuse a row that spells out the grid, in any units, or counts the columns."""
    if len(grid) < _FEWEST or len(values) < 3:
        return
    inner = np.argsort(grid)[1:-1] if len(grid) > 2 * _FEWEST else np.argsort(grid)
    places = spread_positions(len(inner), 16)
    sample, points = values[:, inner[places]], grid[inner[places]]
    steps = np.diff(sample)
    for row in np.flatnonzero((steps > 0).all(axis=1) | (steps < 0).all(axis=1))[:_FEWEST].tolist():
        others, label = sample[(sample != sample[row]).any(axis=1)][:200], scalars.index[row]
        others = others[np.isfinite(others).all(axis=1)]
        rulers = [places, points, 1 / points] if points.all() else [places, points]
        if not len(others) or np.isinf(sample[row]).any():
            continue
        if _bend(sample[[row]], rulers)[0] > min(0.01, np.median(_bend(others, rulers)) / 5):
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


def _bend(rows: Array, rulers: list[Array]) -> Array:
    """How far each row is from a straight line in any of `rulers`, as a share of its spread."""
    centred, shapes = (a - np.mean(a, axis=1, keepdims=True) for a in (rows, np.array(rulers)))
    explained = np.max((centred @ shapes.T) ** 2 / np.vecdot(shapes, shapes), axis=1)
    total = np.vecdot(centred, centred)
    # Below a millionth the difference is rounding, and all straight rows are equally straight.
    return np.sqrt(np.maximum(1 - explained / np.where(total > 0, total, 1), 1e-12))


def check_no_summary_row(values: Array, grid: Array, index: pd.Index) -> None:
    """Refuse a row among the last few that is the sum or the mean of those above it."""
    columns = spread_positions(len(grid), 16)
    columns = columns[np.isfinite(values[:, columns]).all(axis=0)]
    sample = values[:, columns]
    for row in range(max(len(sample) - 4, 4), len(sample)) if len(columns) > 2 else ():
        total, spread = sample[:row].sum(axis=0), sample[:row].std(axis=0)
        # A spreadsheet's automatic sum takes in the header too, if that is a number.
        sums = [("total", total), ("total", total + grid[columns]), ("mean", total / row)]
        for name, summary in sums:
            printed = any((sample[row] == summary.round(k)).all() for k in range(1, 7))
            if (np.abs(sample[row] - summary) < (0.1 if printed else 1e-4) * spread).all():
                raise ValueError(
                    f"Row {index[row]} is the {name} of the rows above it, and so no sample. Keep "
                    f"those with table.loc[:{index[row - 1 : row].tolist()[0]!r}]. If it is a "
                    "sample, pass argvals=."
                )
