"""Errors for curves that hold NaN or inf.

A NaN or inf shows in any product of the curves, so they are searched only after one has appeared.
"""

from typing import NoReturn

import numpy as np

from fregre.curves.labels import RowLabels
from fregre.design.data import Data
from fregre.design.layout import FunctionalInput, Layout
from fregre.design.numbers import describe
from fregre.numerics.arrays import Array, CurveMatrix, Mask
from fregre.numerics.linalg.blocks import map_rows, multiply


def finite_rows(curves: CurveMatrix) -> Mask:
    """The curves without NaN or inf, found by one product."""
    width = curves.shape[1]
    return np.isfinite(multiply(curves, np.full((width, 1), 1 / width))[:, 0])


def require_finite(layout: Layout, data: Data, labels: RowLabels | None = None) -> None:
    """Check all curves before rows are resampled, while the error can still name the right row."""
    for functional, curves in zip(layout.functionals, data.curves, strict=True):
        if not finite_rows(curves).all():
            refuse_non_finite(curves, functional, labels)


def refuse_non_finite(
    curves: CurveMatrix, functional: FunctionalInput, labels: RowLabels | None = None
) -> NoReturn:
    """Raise an error that names the first bad row and its grid value."""
    first_bad = map_rows(_first_bad_column, curves, 1)[:, 0]
    rows = np.flatnonzero(first_bad >= 0)
    subject = f"The curves {functional.name!r}" if functional.label else "The curves"
    if not len(rows):
        raise ValueError(
            f"{subject} are so large that their squares overflow. Divide them by a power of ten."
        ) from None
    row, column = int(rows[0]), int(first_bad[rows[0]])
    on_grid = curves.shape[1] == len(functional.grid)
    place = f"grid value {functional.grid[column]:g}" if on_grid else f"column {column}"
    which, note = f"row {row}", "; rows count from 0"
    if labels is not None and not labels.are_positions:
        which, note = labels.describe(row), ""
    raise ValueError(
        f"{subject} hold {describe(float(curves[row, column]))} in {which} at {place} "
        f"({len(rows)} of {len(first_bad)} curves are not finite{note}"
        "). Interpolate missing points with fill_missing(fd), or drop these rows, as a formula "
        "does by itself."
    ) from None


def _first_bad_column(block: Array) -> Array:
    bad = ~np.isfinite(block)
    return np.where(bad.any(axis=1), bad.argmax(axis=1), -1.0)[:, None]
