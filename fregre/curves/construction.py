"""Making an FData from whatever holds the curves."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import sources
from fregre.curves.column import Curve, CurveArray, holds_curves, is_list_of_cells
from fregre.curves.container import DEFAULT_NAMES, FData
from fregre.curves.grids import as_grid, default_grid
from fregre.curves.joining import join_to_scans
from fregre.curves.labels import RowLabels, as_ids, as_text, id_column, labels_of, take_rows
from fregre.curves.pairing import pair, row_order
from fregre.curves.reading.tables import empty_rows, read_table
from fregre.curves.sources import Parts
from fregre.curves.storage import as_matrix, hold
from fregre.numerics.arrays import Array


def fdata(
    mdata: Any,
    argvals: Any = None,
    rangeval: Any = None,
    names: Mapping[str, str] | None = None,
    fdata2d: bool = False,
    id: Any = None,
    metadata: Any = None,
    *,
    columns: Any = None,
) -> FData:
    """Curves on a shared grid, as R's ``fdata``.

    Parameters
    ----------
    mdata : array-like of shape (n, m) or (m,), DataFrame, or another library's curves
        A row per curve, with NaN for missing points. Also a wide table headed by grid values or
        a long one with columns id, t and value (of pandas, Polars or Arrow), a column made by
        `FData.to_series`, a list of `FData`, tables or Series to stack, an ``FDataGrid``, or an
        R fdata object read by ``rdata``.
        Up to 2 MB is copied; a larger array is held as a read-only view, so an
        ``np.memmap`` is not loaded, and neither is a Dask array.
    argvals : array-like of shape (m,), optional
        The grid: distinct numbers in any order. By default what `mdata` says, else 1, ..., m.
    rangeval : pair of numbers, optional
        The domain; by default the range of the grid.
    names : dict, optional
        Labels for plots: any of ``main``, ``xlab`` and ``ylab``.
    fdata2d : bool
        Must be false: surfaces are not supported.
    id : sequence of length n, optional
        A name for each curve; by default a table's column ``id``, its row names or a column such
        as ``sample``, else ``obs_1``, ``obs_2`` and so on.
    metadata : DataFrame or dict of n rows, optional
        Scalar columns, added to those of a table. Labelled rows are paired by id or index. A
        table with one row for each sample is joined to replicate scans by id.
    columns : list of headers, slice or mask, optional
        The curve columns of a wide table, or the names (id, t, value) in a long one.

    Returns
    -------
    FData

    Examples
    --------
    >>> import pandas as pd
    >>> from fregre import fdata
    >>> fd = fdata(pd.DataFrame({"fat": [22.5, 40.1], "850 nm": [2.6, 2.8], "852 nm": [2.7, 2.9]}))
    >>> fd.argvals, list(fd.metadata)
    (array([850., 852.]), ['fat'])
    """
    if fdata2d:
        raise ValueError("fdata2d=True asks for surfaces, and fregre handles only curves.")
    converted = sources.as_pandas(mdata)
    has_index, mdata = converted is mdata, _as_table(converted)
    if isinstance(mdata, pd.DataFrame):
        keep = ~empty_rows(mdata)
        if metadata is not None and not keep.all() and len(_as_frame(metadata)) == len(keep):
            metadata = _paired(metadata, RowLabels(len(keep), mdata.index))
            keep |= ~empty_rows(metadata)
            metadata = metadata[keep]
        if id is not None and np.ndim(id) == 1 and len(id) == len(keep):
            id = np.asarray(pair("id", id, mdata.index), dtype=object)[keep]
        parts = read_table(mdata, columns, argvals, keep)
    elif columns is not None:
        raise TypeError(f"columns= applies to a DataFrame; mdata is a {type(mdata).__name__}.")
    else:
        parts = _take_apart(mdata)

    data = hold(as_matrix(parts.data, "mdata"))
    if 0 in data.shape:
        raise ValueError(f"mdata is empty: it has shape {data.shape}.")
    count = data.shape[0]
    if argvals is None:
        argvals, rangeval = parts.argvals, parts.rangeval if rangeval is None else rangeval
    grid = _checked_grid(argvals, data.shape)
    index = parts.index
    if not has_index and index is not None and index.name is None:
        index = None
    ids = _source_ids(parts, count) if id is None else as_ids(pair("id", id, index), count)
    rows = RowLabels(count, index, ids if isinstance(ids, np.ndarray) else None)
    was_named = isinstance(mdata, FData) and id is None
    metadata = _joined_metadata(parts.metadata, metadata, rows, was_named)
    if id is not None:
        _check_ids_agree(ids, metadata)
    return FData(
        data,
        grid,
        None if rangeval is None else _checked_range(rangeval, grid),
        DEFAULT_NAMES | (parts.names or {}) | _checked_names(names),
        ids,
        metadata,
        index,
        parts.origin,
        parts.references,
        parts.quadrature if grid.tobytes() == np.asarray(parts.argvals).tobytes() else None,
    )


def as_fdata(curves: Any) -> FData:
    """An FData as it is; anything else through `fdata`."""
    return curves if isinstance(curves, FData) else fdata(curves)


def is_list_of_tables(value: Any) -> bool:
    """Whether it lists sets of curves, tables or rows of tables, whose headers give their grids."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(part, FData | pd.Series) or hasattr(part, "columns") for part in value)


def _stacked(parts: Any) -> Any:
    """Tables as a list of FData, or Series that each hold one curve as one table."""
    if not all(isinstance(part, pd.Series) and not holds_curves(part) for part in parts):
        return [fdata(part) for part in parts]
    # A name that all of them have, such as "absorbance", is not the id of a sample.
    if len(parts) > 1 and len({part.name for part in parts}) == 1:
        parts = [part.rename(None) for part in parts]
    if not all(part.index.equals(parts[0].index) for part in parts):
        return [fdata(part) for part in parts]
    names = [part.name for part in parts]
    index = None if all(name is None for name in names) else names
    return pd.DataFrame(
        np.array([part.to_numpy() for part in parts]), index, parts[0].index
    ).infer_objects()


def _as_table(mdata: Any) -> Any:
    """Other kinds of table as a DataFrame, so that their headers are read too."""
    if isinstance(mdata, np.ndarray | pd.DataFrame):
        return mdata
    if isinstance(mdata, pd.Series):
        if len(mdata) and isinstance(mdata.iloc[0], pd.Series):
            return _stacked([cell.rename(label) for label, cell in mdata.items()])
        if holds_curves(mdata) or (len(mdata) and np.ndim(mdata.iloc[0]) >= 1):
            return mdata
        return mdata.to_frame().T.infer_objects()
    if is_list_of_tables(mdata):
        return _stacked(mdata)
    if isinstance(mdata, Mapping):
        return mdata if {"data", "argvals"} <= mdata.keys() else pd.DataFrame(mdata)
    return mdata


def _take_apart(mdata: Any) -> Parts:
    if isinstance(mdata, np.ndarray) and mdata.dtype != object:
        return Parts(mdata)
    if isinstance(mdata, FData):
        labels = (mdata.names, mdata._ids, mdata.metadata, mdata.index, mdata.origin)
        learned = (mdata.references, mdata.quadrature)
        return Parts(mdata.data, mdata.argvals, mdata._rangeval, *labels, *learned)
    if isinstance(mdata, pd.Series):
        if holds_curves(mdata):
            parts = sources.from_column(mdata.array, mdata.index)
            return replace(parts, id=labels_of(mdata).own_ids)
        if _are_sets_of_curves(mdata):
            return replace(sources.from_several(list(mdata)), index=mdata.index)
        return Parts(mdata.to_numpy(), index=mdata.index)
    if isinstance(mdata, Curve):
        return Parts(mdata.data, mdata.argvals)
    if isinstance(mdata, CurveArray) or is_list_of_cells(mdata):
        return sources.from_column(mdata, None)
    if _are_sets_of_curves(mdata):
        return sources.from_several(list(mdata))
    if isinstance(mdata, Mapping):
        return sources.from_r(mdata)
    if hasattr(mdata, "data_matrix"):
        return sources.from_skfda(mdata)
    if hasattr(mdata, "coords") and hasattr(mdata, "dims"):
        return sources.from_xarray(mdata)
    return Parts(mdata)


def _are_sets_of_curves(cells: Any) -> bool:
    if not isinstance(cells, list | tuple | np.ndarray | pd.Series) or not len(cells):
        return False
    one_row_each = isinstance(cells, pd.Series)
    return all(isinstance(c, FData) and (len(c) == 1 or not one_row_each) for c in cells)


def _checked_grid(argvals: Any, shape: tuple[int, int]) -> Array:
    if argvals is None:
        return default_grid(shape[1])
    grid = as_grid(argvals)
    if len(grid) != shape[1]:
        remedy = "Transpose mdata" if len(grid) == shape[0] else "Give one value per column"
        raise ValueError(
            f"argvals has {len(grid)} values, but mdata has {shape[1]} columns (shape {shape}). "
            f"{remedy}: each row is a curve."
        )
    return grid


def _checked_range(rangeval: Any, grid: Array) -> Array:
    ends = np.sort(np.array(rangeval, dtype=np.float64), axis=None)
    slack = 1e-6 * np.ptp(grid)
    if len(ends) != 2 or not (ends[0] - slack <= grid.min() and grid.max() <= ends[1] + slack):
        raise ValueError(
            f"rangeval must be two numbers that enclose the grid, {grid.min():.8g} to "
            f"{grid.max():.8g}; got {rangeval!r}. The grid itself is set by argvals."
        )
    return ends


def _checked_names(names: Any) -> dict[str, str]:
    if names is None:
        return {}
    if not isinstance(names, Mapping) or not names.keys() <= DEFAULT_NAMES.keys():
        raise ValueError(
            f"names must be a dict with keys among main, xlab and ylab; got {names!r:.80}. "
            "Names of curves go in id=."
        )
    return {key: str(label) for key, label in names.items() if label is not None}


def _source_ids(parts: Parts, count: int) -> Any:
    if isinstance(parts.id, range | pd.Index):
        return parts.id
    if parts.id is not None:
        return as_ids(parts.id, count)
    index = parts.index
    if index is not None and index.dtype.kind == "i" and index.name is None and index.min() >= 0:
        return index
    return None if index is None else as_ids(index, count)


def _check_ids_agree(ids: np.ndarray, metadata: pd.DataFrame | None) -> None:
    if metadata is not None and "id" in metadata:
        theirs = as_ids(metadata["id"], len(ids))
        if (theirs != ids).any():
            row = np.argmax(theirs != ids)
            raise ValueError(
                f"The 'id' column of metadata must equal id, but row {row} has {theirs[row]!r} "
                f"against {ids[row]!r}. Put the rows of metadata in the order of the curves."
            )


def _as_frame(metadata: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(sources.as_pandas(metadata), copy=True)
    except ValueError as error:
        raise ValueError(f"metadata must be a table with a row per curve: {error}.") from error


def _paired(metadata: Any, rows: RowLabels, was_named: bool = False) -> pd.DataFrame:
    """A copy of `metadata` as a table, in the order of the curves and under their index."""
    frame = _as_frame(metadata)
    joined = join_to_scans(rows, {"metadata": frame})
    if joined.unmatched is not None:
        index = pd.RangeIndex(rows.count or 0) if rows.index is None else rows.index
        return joined.inputs["metadata"].set_axis(index)
    if len(frame) != rows.count:
        raise ValueError(f"metadata has {len(frame)} rows, but there are {rows.count} curves.")
    pieces = metadata.values() if isinstance(metadata, Mapping) else [metadata]
    has_index = any(isinstance(piece, pd.Series | pd.DataFrame) for piece in pieces)
    index = frame.index if has_index else None
    theirs = RowLabels(len(frame), index, _same_kind_of_ids(frame, rows, was_named), columns=frame)
    frame = take_rows(frame, row_order("metadata", theirs, "the curves", rows))
    return frame if rows.index is None else frame.set_axis(rows.index)


def _same_kind_of_ids(metadata: pd.DataFrame, rows: RowLabels, was_named: bool) -> Any:
    """The ids in `metadata`, unless they name other things, such as the samples of some scans.

    If the curves were named before this call, nothing says that the table is in their order. So
    ids that tell as many rows apart as the curves' own must match those.
    """
    if (header := id_column(metadata)) is None or rows.ids is None:
        return None
    ids = metadata[header].array
    theirs, ours = (set(as_text(each).str.casefold()) for each in (ids, rows.ids))
    if was_named and len(theirs) >= len(ours):
        return ids
    is_as_fine = header == "id" or len(theirs) == len(ours)
    overlaps = len(theirs & ours) > (0 if is_as_fine else 0.75) * len(theirs | ours)
    return ids if overlaps or (rows.columns is not None and header in rows.columns) else None


def _joined_metadata(own: Any, added: Any, rows: RowLabels, was_named: bool) -> pd.DataFrame | None:
    own = None if own is None else own.copy() if type(own) is pd.DataFrame else _as_frame(own)
    if own is not None and len(own) != rows.count:
        raise ValueError(f"metadata has {len(own)} rows, but there are {rows.count} curves.")
    if added is None:
        return own
    added = _paired(added, replace(rows, columns=own), was_named)
    if own is None:
        return added
    own = own.drop(columns=added.columns, errors="ignore").set_axis(added.index)
    return pd.concat([own, added], axis=1)
