"""Curves held by other libraries' objects, taken apart into the arguments of fdata."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import CurveArray


@dataclass(frozen=True)
class Parts:
    """What a source says about its curves, not yet checked. None where it says nothing."""

    data: Any
    argvals: Any = None
    rangeval: Any = None
    names: Any = None
    id: Any = None
    metadata: Any = None
    index: pd.Index | None = None


def from_column(column: Any, index: pd.Index | None, metadata: Any = None) -> Parts:
    """The cells of a column of curves."""
    array = CurveArray._from_sequence(column)
    return Parts(array.matrix, array.dtype.grid, None, array.names, None, metadata, index)


def from_r(fields: Mapping[str, Any]) -> Parts:
    """An fdata object of fdars or fda.usc, as the rdata package reads it."""
    if np.any(fields.get("fdata2d", False)):
        raise ValueError("The R object holds surfaces (fdata2d), and fregre handles only curves.")
    data, ids, metadata = fields["data"], fields.get("id"), fields.get("metadata")
    if hasattr(data, "coords"):  # a matrix with dimnames
        if ids is None and data.dims[0] in data.coords:
            ids = data.coords[data.dims[0]].values
        data = data.values
    names = {
        str(key): str(np.ravel(label)[0])
        for key, label in (fields.get("names") or {}).items()
        if key in ("main", "xlab", "ylab") and label is not None and np.size(label)
    }
    if isinstance(metadata, pd.DataFrame):
        # R counts rows from 1, which would pair them wrongly with a pandas table.
        metadata = metadata.reset_index(drop=True).rename(columns=str)
    return Parts(data, fields["argvals"], fields.get("rangeval"), names, ids, metadata)


def from_skfda(curves: Any) -> Parts:
    """A scikit-fda FDataGrid."""
    values = curves.data_matrix
    if values.ndim != 3 or values.shape[2] != 1:
        raise ValueError(
            f"The FDataGrid must hold curves with one value per grid point; its data_matrix has "
            f"shape {values.shape}. For several coordinates, pass each fd.coordinates[k] alone."
        )
    labels = (curves.dataset_name, curves.argument_names[0], curves.coordinate_names[0])
    names = {key: text for key, text in zip(("main", "xlab", "ylab"), labels, strict=True) if text}
    ids = None if None in curves.sample_names else curves.sample_names
    return Parts(values[:, :, 0], curves.grid_points[0], curves.domain_range[0], names, ids)


def from_xarray(array: Any) -> Parts:
    """A DataArray whose last dimension is the grid."""
    grid = array.coords[array.dims[-1]].values if array.dims[-1] in array.coords else None
    return Parts(array.data, grid)
