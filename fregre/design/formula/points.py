"""Grid points in a formula: matching constant curves to them, and finding which ones it uses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import Curve
from fregre.curves.grids import default_grid, require_column_order
from fregre.curves.matching import is_bare
from fregre.curves.steps import STEPS
from fregre.design.formula.functions import NOT_ROWWISE, POINTWISE
from fregre.design.formula.tree import Apply, Constant, Node, Values, Variable, sample_of
from fregre.design.tables import is_curves, on_grid
from fregre.numerics.arrays import Array, Mask


def with_grid(node: Node) -> Node:
    """A constant whose points are labelled as an FData, which keeps its grid in a saved fit."""
    value = node.value if isinstance(node, Constant) else None
    if isinstance(value, Mapping) and all(map(np.isscalar, value.values())):
        value = pd.Series(value)
    may_be_labelled = isinstance(value, pd.Series | Mapping | Curve) or is_curves(value)
    if not may_be_labelled or isinstance(value, FData) or is_bare(value):
        return node
    curves = as_fdata(value)
    is_numbered = isinstance(value, pd.Series | pd.DataFrame) and value.axes[-1].dtype.kind in "iuf"
    if is_numbered or not np.array_equal(curves.argvals, default_grid(curves.shape[1])):
        return Constant(node.text, curves)
    return node


def align_constants(node: Node, values: Values) -> Node:
    """Put each constant curve in the grid order of the curves that it is combined with.

    Functions such as ``ifelse`` and ``scale`` work by position, whereas the preprocessing steps
    match their own arguments.
    """
    if not any(map(_is_constant_curve, node.walk())):
        return node
    operands = [align_constants(operand, values) for operand in node.operands]
    if isinstance(node, Apply) and node.function not in (*STEPS, *NOT_ROWWISE):
        leading = [each for each in operands if each.variables] or filter(
            _is_constant_curve, operands
        )
        few = sample_of(node, values)
        results = (each.on_grid(each.learn(few)[1], few) for each in leading)
        grid = next((each.argvals for each in results if isinstance(each, FData)), None)
        for j, operand in enumerate(operands):
            if grid is not None and _is_constant_curve(operand):
                curves = operand.evaluate({})
                order = require_column_order(curves.argvals, grid, operand.text)
                operands[j] = Constant(operand.text, FData(curves.data[:, order], grid))
    return replace(node, operands=tuple(operands))


def constant_value(node: Node) -> Any:
    """The value of an expression without variables. A result such as ``ref > 0`` keeps its grid."""
    node = align_constants(node, {})
    value = node.learn({})[1]
    if node.function in POINTWISE and isinstance(value, np.ndarray):
        for operand in filter(_is_constant_curve, node.operands):
            return FData(value.astype(np.float64), operand.evaluate({}).argvals)
    return value


def _is_constant_curve(node: Node) -> bool:
    return isinstance(node, Constant) and isinstance(node.value, FData)


def points_used(node: Node, name: str, grid: Array, wanted: Any = True) -> Mask:
    """Which points of the variable `name` are needed for the `wanted` points of an expression."""
    used = np.full(len(grid), isinstance(node, Variable) and node.text == name) & wanted
    if node.function in ("select_range", "cut_range") and node.variables == (name,):
        selection = replace(node, operands=(Variable(name), *node.operands[1:]))
        kept = selection.evaluate({name: FData(np.zeros((1, len(grid))), grid)}).argvals
        wanted = wanted & np.isin(grid, kept)
    elif node.function not in POINTWISE:
        wanted = True
    for operand in node.operands:
        used |= points_used(operand, name, grid, wanted)
    return used


def on_used_points(value: Any, grid: Array, used: Mask, measured: Array | None, name: str) -> Array:
    """New curves that have only the `used` points, on the whole grid with NaN at the others."""
    points = grid[used] if measured is None else measured
    if not is_bare(value):
        curves = as_fdata(value)
        nearest = np.unique([np.abs(curves.argvals - point).argmin() for point in points])
        value = curves[:, nearest] if len(nearest) == len(points) else curves
    part = on_grid(value, grid[used], measured, f"{name!r} in newdata")
    matrix = np.full((len(part), len(grid)), np.nan)
    matrix[:, used] = part
    return matrix
