"""Curves held by other libraries' objects, taken apart into the arguments of fdata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from fregre.curves.column import CurveArray, References, merge_references
from fregre.curves.container import FData
from fregre.curves.grids import require_column_order
from fregre.curves.labels import RowLabels, has_long_numbers, labels_of, with_exact_integers
from fregre.curves.storage import in_memory
from fregre.numerics.linalg.blocks import is_dask

# These types need no conversion, so they do not wait for narwhals to be imported.
_NATIVE = np.ndarray | FData | pd.DataFrame | pd.Series | ExtensionArray | list | tuple | dict | str


@dataclass(frozen=True)
class Parts:
    """The unchecked contents of a source of curves. What the source lacks is None."""

    data: Any
    argvals: Any = None
    rangeval: Any = None
    names: Any = None
    id: Any = None
    metadata: Any = None
    index: pd.Index | None = None
    origin: str | None = None
    references: References = ()
    quadrature: Any = None


def as_pandas(value: Any) -> Any:
    """A table or a column of Polars, Arrow and the like as pandas' own; anything else as it is.

    Those libraries label no rows, so the index of the result only counts them.
    """
    if value is None or isinstance(value, _NATIVE):
        return value
    import narwhals.stable.v1 as narwhals

    wrapped = narwhals.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if wrapped is value:
        return value
    table = wrapped.to_frame() if isinstance(wrapped, narwhals.Series) else wrapped
    result = table.to_pandas()
    # pandas turns integers with missing cells into floats, which would merge long labels.
    for name, dtype in table.schema.items():
        if dtype in (narwhals.Int64, narwhals.UInt64) and has_long_numbers(result[name]):
            result[name] = pd.array(table[name].to_list(), str(dtype))
    return result if table is wrapped else result.iloc[:, 0]


def with_labels(value: Any) -> tuple[Any, RowLabels]:
    """`as_pandas` of a value, and the labels that its rows really have."""
    if isinstance(value, RowLabels):
        return value, value
    labels = labels_of(converted := as_pandas(value))
    return converted, labels if converted is value else replace(labels, index=None)


def from_column(column: Any, index: pd.Index | None, metadata: Any = None) -> Parts:
    """The cells of a column of curves."""
    array = CurveArray._from_sequence(column)
    parts = Parts(array.matrix, array.dtype.grid, None, array.names, None, metadata, index)
    return replace(parts, references=array.references)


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
        str(key): text
        for key, label in (fields.get("names") or {}).items()
        if key in ("main", "xlab", "ylab") and (text := _r_text(label))
    }
    if isinstance(metadata, pd.DataFrame):
        # R counts rows from 1, which would pair them wrongly with a pandas table.
        metadata = metadata.reset_index(drop=True).rename(columns=str)
    return Parts(data, fields["argvals"], fields.get("rangeval"), names, ids, metadata)


def _r_text(label: Any) -> str:
    """A label of R's as plain text. It may be a call, such as expression(cm^-1)."""
    if not hasattr(label, "elements"):
        first = np.ravel(label)[0] if label is not None and np.size(label) else ""
        first = "" if first is np.ma.masked else first  # R's NA
        return f"{first:g}" if isinstance(first, float) else str(first)
    function, *arguments = list(map(_r_text, label.elements)) or [""]
    if function in ("paste", "*", "{"):
        return "".join(arguments)
    if function == "[":
        return f"{arguments[0]}[{', '.join(arguments[1:])}]"
    if function == "(" or (function.isidentifier() and arguments):
        return f"{function.strip('(')}({', '.join(arguments)})"
    operator = function.replace("~", " ")
    return operator.join(arguments) if len(arguments) > 1 else operator + "".join(arguments)


def from_several(sets: Sequence[FData]) -> Parts:
    """Sets of curves on one grid, one below the other."""
    first = sets[0]
    blocks = []
    for number, curves in enumerate(sets):
        order = require_column_order(curves.argvals, first.argvals, f"Set {number} of the list")
        data = curves.data if is_dask(curves.data) else in_memory(curves.data, "Stacking")
        blocks.append(data[:, order])
    ids = None
    if any(isinstance(curves._ids, np.ndarray) for curves in sets):
        # Curves without ids are numbered by their new rows, so that no two look like replicates.
        ids = [
            i for c in sets for i in (c.id if isinstance(c._ids, np.ndarray) else [None] * len(c))
        ]
    labels = [curves._row_labels() for curves in sets]
    index = None if any(each is None for each in labels) else pd.Index.append(labels[0], labels[1:])
    index = index if index is not None and index.is_unique else None
    metadata = None
    if any(curves.metadata is not None for curves in sets):
        frames = [
            pd.DataFrame(index=range(len(c))) if c.metadata is None else c.metadata for c in sets
        ]
        metadata = pd.concat(map(with_exact_integers, frames), ignore_index=True)
        metadata = metadata if index is None else metadata.set_axis(index)
    index = None if any(curves.index is None for curves in sets) else index
    axes = first.argvals, first._rangeval, first.names
    references = merge_references(sets)
    return Parts(np.concatenate(blocks), *axes, ids, metadata, index, references=references)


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
