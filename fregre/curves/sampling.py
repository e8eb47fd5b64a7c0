"""Choosing and merging samples."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.curves.construction import as_fdata
from fregre.curves.container import FData
from fregre.curves.labels import labels_of
from fregre.curves.printouts import listed
from fregre.curves.selection import as_ids
from fregre.curves.sources import as_pandas
from fregre.curves.storage import in_memory
from fregre.numerics.arrays import EPSILON, Array, Rows

_BLOCK_ROWS = 256


def kennard_stone(fdataobj: Any, size: int, *, ncomp: int | None = None) -> Rows:
    """Choose samples that cover a set of curves evenly, as for a calibration or its standards.

    It starts with the two curves furthest apart, and keeps adding the one furthest from all that
    it has chosen (Kennard and Stone).

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    size : int
        How many to choose.
    ncomp : int, optional
        Measure Mahalanobis distances in this many principal components. By default distances are
        Euclidean, over all grid points.

    Returns
    -------
    ndarray of shape (size,)
        Positions from 0, in the order of their choice, for ``fd[rows]`` or ``table.iloc[rows]``.

    Examples
    --------
    >>> from fregre import kennard_stone
    >>> kennard_stone([[0, 0], [1, 0], [4, 0], [9, 0]], 3)
    array([3, 0, 2])
    """
    curves = as_fdata(fdataobj)
    size = whole_number("size", size, 1, len(curves))
    points = in_memory(curves.data, "kennard_stone")
    if not np.isfinite(points).all():
        row = np.argmin(np.isfinite(points).all(axis=1))
        raise ValueError(
            f"kennard_stone needs complete curves, but row {row} ({curves.id[row]}) has a missing "
            "or infinite point. Use fill_missing, or leave that curve out."
        )
    points = points - points.mean(axis=0)
    if ncomp is not None:
        scores, spreads, _ = np.linalg.svd(points, full_matrices=False)
        rank = int((spreads > max(points.shape) * EPSILON * spreads[0]).sum())
        points = scores[:, : whole_number("ncomp", ncomp, 1, rank)]
    squares = np.vecdot(points, points)
    chosen, nearest = [_end_of_widest_pair(points, squares)], np.full(len(points), np.inf)
    while len(chosen) < size:
        last = chosen[-1]
        np.minimum(nearest, squares + squares[last] - 2 * (points @ points[last]), out=nearest)
        nearest[last] = -np.inf
        chosen.append(int(nearest.argmax()))
    return np.array(chosen, dtype=np.intp)


def _end_of_widest_pair(points: Array, squares: Array) -> int:
    """Of the two centred points furthest apart, the one further from the centre."""
    order = np.argsort(-squares, kind="stable")
    radii = np.sqrt(squares[order])
    widest, end = 0.0, int(order[0])
    for start in range(0, len(order), _BLOCK_ROWS):
        # No two points are further apart than the sum of their distances from the centre.
        rows = order[start : start + _BLOCK_ROWS]
        partners = order[start:][radii[start:] + radii[start] > np.sqrt(widest)]
        if not len(partners):
            break
        apart = squares[rows, None] + squares[partners] - 2 * points[rows] @ points[partners].T
        apart = np.triu(apart, 1).max(axis=1)
        if apart.max() > widest:
            widest, end = apart.max(), int(rows[apart.argmax()])
    return end


def mean_replicates(fdataobj: Any, groups: Any = None) -> FData:
    """One curve for each sample: the mean of its scans.

    A scan with missing points is left out, unless its sample has no complete one. Numbers in the
    metadata are averaged too; anything else is kept where the scans agree, and is else missing.

    Parameters
    ----------
    fdataobj : FData, table or array-like of shape (n, m)
    groups : str or array-like of shape (n,), optional
        The sample of each scan, or the name of the metadata column that says so. By default the
        ids of the curves.

    Returns
    -------
    FData
        The samples in the order of their first scans, with the groups as ids.

    Examples
    --------
    >>> from fregre import mean_replicates
    >>> means = mean_replicates([[1, 2], [3, 6], [5, 5]], groups=["a", "a", "b"])
    >>> means.id, means.data[0]
    (array(['a', 'b'], dtype=object), array([2., 4.]))
    """
    from scipy.sparse import csr_array

    curves = as_fdata(fdataobj)
    labels = _samples_of(curves, groups)
    codes, ids = pd.factorize(as_ids(labels, len(curves)))
    values = in_memory(curves.data, "mean_replicates")
    complete = np.isfinite(values).all(axis=1)
    rows = np.flatnonzero(complete | (np.bincount(codes, complete) == 0)[codes])
    shares = 1 / np.bincount(codes[rows])[codes[rows]]
    means = csr_array((shares, (codes[rows], rows)), shape=(len(ids), len(curves))) @ values
    metadata = None if curves.metadata is None else _merged(curves.metadata, codes)
    if (
        metadata is not None
        and "id" in metadata
        and (as_ids(metadata["id"], len(ids)) != ids).any()
    ):
        metadata["id"] = ids
    grid = curves.argvals.copy()
    return FData(means, grid, curves._rangeval, curves.names, ids, metadata, None, curves.origin)


def _samples_of(curves: FData, groups: Any) -> Any:
    columns = [] if curves.metadata is None else list(curves.metadata)
    if groups is None:
        groups = labels_of(curves).ids
        if groups is None:
            raise ValueError("The curves have no ids that say which are replicates. Pass groups=.")
    elif isinstance(groups, str):
        if curves.metadata is None or groups not in columns:
            raise ValueError(f"groups={groups!r} is none of the metadata: {listed(columns)}.")
        groups = curves.metadata[groups]
    elif isinstance(groups, pd.Series):
        groups = curves._paired("groups", groups)
    groups = as_pandas(groups)
    if np.shape(groups) != (len(curves),):
        raise ValueError(
            f"groups must have a value for each of the {len(curves)} curves; got shape "
            f"{np.shape(groups)}."
        )
    return groups


def _merged(metadata: pd.DataFrame, codes: Rows) -> pd.DataFrame:
    samples = metadata.groupby(codes)
    merged, agree = samples.first(), samples.nunique() <= 1
    for position, (_, column) in enumerate(metadata.items()):
        if not (same := agree.iloc[:, position]).all():
            others = column.groupby(codes).mean() if column.dtype.kind in "fiu" else np.nan
            kept = merged.iloc[:, position]
            kept = kept.astype(np.float64) if column.dtype.kind in "iu" else kept
            merged.isetitem(position, kept.where(same, others))
    return merged.reset_index(drop=True)
