"""Lining new curves up with the grid that a model was fitted on."""

from typing import Any

import numpy as np

from fregre.curves.construction import as_fdata
from fregre.curves.container import FData
from fregre.curves.grids import column_order, default_grid, describe_grid
from fregre.curves.storage import as_matrix, take
from fregre.numerics.arrays import Array, CurveMatrix


def match_grid(newdata: Any, grid: Array, name: str = "newdata") -> CurveMatrix:
    """The matrix of `newdata`, with its columns in the order of `grid`.

    Labelled curves are matched by grid value. A bare array is taken to be in that order already,
    and is not copied. An FData always counts as labelled, even on the default grid 1...m: its
    derivatives and integrals are in the units of that grid.
    """
    if not isinstance(newdata, FData) and isinstance(newdata, np.ndarray | list):
        matrix = as_matrix(newdata, name)
        if matrix.shape[1] != len(grid):
            raise ValueError(_wrong_width(matrix.shape, grid, name))
        return matrix
    curves = as_fdata(newdata)
    order = column_order(curves.argvals, grid)
    if order is None:
        raise ValueError(_wrong_grid(curves.argvals, grid, name))
    if isinstance(order, slice):
        return curves.data[:, order]
    return take(curves.data, slice(None), order)


def _wrong_width(shape: tuple[int, int], grid: Array, name: str) -> str:
    remedy = (
        "Transpose it, so that each row is a curve."
        if shape[0] == len(grid)
        else "Label the curves with fd = fdata(X, argvals=...), then use fd.resample(grid)."
    )
    return (
        f"{name} has {shape[1]} points per curve (shape {shape}), but the grid to match has "
        f"{describe_grid(grid)}. {remedy}"
    )


def _wrong_grid(given: Array, grid: Array, name: str) -> str:
    message = (
        f"{name} is on a grid of {describe_grid(given)}, but the grid to match has "
        f"{describe_grid(grid)}."
    )
    if len(given) == len(grid):
        if np.array_equal(given, default_grid(len(grid))):
            message += " If it was made without argvals, give it some, or pass the bare array."
        elif np.array_equal(grid, default_grid(len(grid))):
            message += " If the model was fitted without argvals, pass the bare array, fd.data."
        else:
            ours, theirs = np.sort(given), np.sort(grid)
            worst = np.argmax(np.abs(ours - theirs))
            message += f" They differ most at {ours[worst]:.10g} against {theirs[worst]:.10g}."
    return message + " To interpolate curves onto another grid, use fd.resample(grid)."
