"""Curves back to wide and long pandas tables."""

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Array


def wide_frame(
    values: Array, grid: Array, metadata: pd.DataFrame | None, index: pd.Index
) -> pd.DataFrame:
    """The metadata, then a column per grid point, headed by its value."""
    curves = pd.DataFrame(values, index, grid, copy=True)
    return curves if metadata is None else pd.concat([metadata.set_axis(index), curves], axis=1)


def long_frame(
    values: Array, grid: Array, metadata: pd.DataFrame | None, ids: np.ndarray
) -> pd.DataFrame:
    """A row per curve and grid point: id, t, value, then the metadata."""
    rows = np.repeat(np.arange(len(ids)), len(grid))
    points = pd.DataFrame({"id": ids[rows], "t": np.tile(grid, len(ids)), "value": values.ravel()})
    if metadata is None:
        return points
    clashes = metadata.columns.intersection(["t", "value"])
    if len(clashes):
        raise ValueError(f"A long table has its own column {clashes[0]!r}. Rename it in metadata.")
    scalars = metadata.drop(columns="id", errors="ignore").iloc[rows].reset_index(drop=True)
    return pd.concat([points, scalars], axis=1)
