"""Matching new curves to the grid and the preprocessing of a model's training curves."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import References, is_list_of_cells
from fregre.curves.construction import as_fdata, is_list_of_tables
from fregre.curves.container import FData
from fregre.curves.grids import describe_grid, require_column_order
from fregre.curves.reading.tables import has_default_headers
from fregre.curves.storage import as_matrix, take
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.linalg.blocks import is_dask


def match_grid(newdata: Any, grid: Array, name: str = "newdata") -> CurveMatrix:
    """The matrix of `newdata`, with its columns in the order of `grid`.

    Labelled curves are matched by grid value. A bare array is taken to be in that order already,
    and is not copied. An FData always counts as labelled, even on the default grid 1...m: its
    derivatives and integrals are in the units of that grid.
    """
    if not isinstance(newdata, FData) and is_bare(newdata):
        matrix = as_matrix(newdata, name)
        if matrix.shape[1] != len(grid):
            raise ValueError(_wrong_width(matrix.shape, grid, name))
        return matrix
    curves = as_fdata(newdata)
    order = require_column_order(curves.argvals, grid, name)
    if isinstance(order, slice):
        return curves.data[:, order]
    return take(curves.data, slice(None), order)


def require_same_references(curves: Any, known: References, name: str = "newdata") -> None:
    """Refuse new curves that a step corrected against another reference than the training curves.

    Only an FData and a column of curves remember their references.
    """
    holder = curves.array if isinstance(curves, pd.Series) else curves
    for step, reference in getattr(holder, "references", ()) if known else ():
        used = [curve for their_step, curve in known if their_step == step]
        if used and not any(_is_same_curve(reference, curve) for curve in used):
            argument = "center" if step == "fdata_cen" else "reference"
            raise ValueError(
                f"{name} was corrected by {step} against another {argument} than the training "
                f"curves were. Use {step}(new, {argument}=training.mean()), or put {step} in the "
                "formula, which does that by itself."
            )


def _is_same_curve(first: Array, second: Array) -> bool:
    # The tolerance allows for a reference that was saved in single precision or as text.
    return first.shape == second.shape and np.abs(first - second).max() <= 1e-5 * abs(second).max()


def is_bare(curves: Any) -> bool:
    """Whether curves come without a grid, as a matrix or as tables headed 0, 1, 2, ... do."""
    if isinstance(curves, np.ndarray):
        return curves.dtype != object or not is_list_of_cells(curves)
    if isinstance(curves, list | tuple):
        if is_list_of_tables(curves):
            return all(isinstance(part, pd.Series) and is_bare(part) for part in curves)
        return not is_list_of_cells(curves)
    if isinstance(curves, pd.DataFrame | pd.Series):
        return has_default_headers(curves) and np.asarray(curves.iloc[:1]).dtype.kind in "fiub"
    return is_dask(curves)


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
