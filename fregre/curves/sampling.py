"""Choosing and merging samples."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.curves.column import Curve
from fregre.curves.construction import as_fdata, is_list_of_tables
from fregre.curves.container import FData
from fregre.curves.labels import as_ids, as_text, has_long_numbers, labels_of, with_exact_integers
from fregre.curves.matching import match_grid
from fregre.curves.printouts import listed
from fregre.curves.sources import as_pandas
from fregre.curves.storage import in_memory, positions
from fregre.numerics.arrays import EPSILON, Array, Rows

_BLOCK_ROWS = 256


def kennard_stone(
    fdataobj: Any, size: int, *, ncomp: int | None = None, start: Any = None, groups: Any = None
) -> Rows:
    """Choose samples that cover a set of curves evenly, as for a calibration or its standards.

    The algorithm of Kennard and Stone (1969) starts with the two samples that are furthest apart,
    and then keeps adding the one that is furthest from all those chosen. Scans that share an id
    are one sample: their mean stands for them, and they are chosen together.

    Parameters
    ----------
    fdataobj : FData or array-like of shape (n, m)
    size : int
        How many curves to choose, not counting those in `start`.
    ncomp : int, optional
        Measure Mahalanobis distances in this many principal components. By default distances are
        Euclidean, over all grid points.
    start : positions, mask, ids or curves, optional
        The samples that are already in the calibration: some rows of `fdataobj`, or curves on its
        grid. The result holds only the samples to add to them.
    groups : str, array-like of shape (n,) or False, optional
        The sample of each scan, as in `mean_replicates`. False treats each scan as a sample.

    Returns
    -------
    ndarray
        The positions, from 0, of all scans of the chosen samples in the order of their choice,
        for ``fd[rows]`` or ``table.iloc[rows]``. There are `size` of them, or a few more if
        the last sample's scans need them.

    Examples
    --------
    >>> from fregre import kennard_stone
    >>> kennard_stone([[0, 0], [1, 0], [4, 0], [9, 0]], 3)
    array([3, 0, 2])
    >>> kennard_stone([[0, 0], [1, 0], [4, 0], [9, 0]], 1, start=[0, 3])
    array([2])
    """
    curves = as_fdata(fdataobj)
    points = _complete_values(curves, "fdataobj")
    samples = np.arange(len(curves))
    if groups is not False and (groups is not None or labels_of(curves).ids is not None):
        samples, ids = _samples_of(curves, groups)
        points = points if len(ids) == len(points) else _sample_means(points, samples)
    count = len(points)
    rows, others = _read_start(start, curves)
    points = np.vstack([points, others]) if len(others) else points
    taken = [*np.unique(samples[rows]), *range(count, len(points))]
    scans = np.bincount(samples, minlength=len(points))
    size = whole_number("size", size, 1, len(samples) - int(scans[taken].sum()))

    points = points - points.mean(axis=0)
    if ncomp is not None:
        scores, spreads, _ = np.linalg.svd(points, full_matrices=False)
        rank = int((spreads > max(points.shape) * EPSILON * spreads[0]).sum())
        points = scores[:, : whole_number("ncomp", ncomp, 1, rank)]
    squares = np.vecdot(points, points)
    chosen = taken[:] or [_end_of_widest_pair(points, squares)]
    nearest, wanted = np.full(len(points), np.inf), size - (0 if taken else scans[chosen[0]])
    # The list grows while it is read, until it holds enough scans.
    for step, last in enumerate(chosen):
        np.minimum(nearest, squares + squares[last] - 2 * (points @ points[last]), out=nearest)
        nearest[last] = -np.inf
        if step == len(chosen) - 1 and wanted > 0:
            chosen.append(nearest.argmax())
            wanted -= scans[chosen[-1]]
    ranks = pd.Index(chosen[len(taken) :]).get_indexer(samples)
    return np.argsort(ranks, kind="stable")[(ranks < 0).sum() :]


def _complete_values(curves: FData, name: str) -> Array:
    values = in_memory(curves.data, "kennard_stone")
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
        raise ValueError(
            f"kennard_stone needs complete curves, but in {name} {labels_of(curves).describe(row)} "
            "has a missing or infinite point. Use fill_missing, or leave that curve out."
        )
    return values


def _read_start(start: Any, curves: FData) -> tuple[Any, Array]:
    """The rows of `curves` that are in the calibration already, and any other such curves."""
    start, no_curves = as_pandas([] if start is None else start), np.empty((0, curves.shape[1]))
    first = None if isinstance(start, FData) else next(iter(np.ravel(start)), None)
    if np.ndim(start) > 1 or isinstance(first, Curve) or is_list_of_tables(start):
        others = FData(match_grid(start, curves.argvals, "start"), curves.argvals)
        return [], _complete_values(others, "start")
    if isinstance(first, str):
        ids, wanted = as_text(curves.id), as_text(np.ravel(start))
        for unknown in wanted.difference(ids)[:1]:
            raise ValueError(f"start holds the id {unknown!r}, which none of the curves has.")
        return ids.isin(wanted), no_curves
    if isinstance(start, pd.Series) and start.dtype.kind == "b":
        start = curves._paired("start", start)
    return positions(start, len(curves), "curves"), no_curves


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
    curves = as_fdata(fdataobj)
    codes, ids = _samples_of(curves, groups)
    means = _sample_means(in_memory(curves.data, "mean_replicates"), codes)
    metadata = None if curves.metadata is None else _merged(curves.metadata, codes)
    if metadata is not None and "id" in metadata:
        is_same = (as_ids(metadata["id"], len(ids)) == ids).all()
        metadata = metadata if is_same else metadata.assign(id=ids)
    axes = curves.argvals.copy(), curves._rangeval, curves.names
    return FData(means, *axes, ids, metadata, None, curves.origin, curves.references)


def _sample_means(values: Array, codes: Rows) -> Array:
    from scipy.sparse import csr_array

    complete = np.isfinite(values).all(axis=1)
    rows = np.flatnonzero(complete | (np.bincount(codes, complete) == 0)[codes])
    shares = 1 / np.bincount(codes[rows])[codes[rows]]
    return csr_array((shares, (codes[rows], rows)), shape=(codes.max() + 1, len(codes))) @ values


def _samples_of(curves: FData, groups: Any) -> tuple[Rows, np.ndarray]:
    """The number of each scan's sample, and the ids of the samples."""
    columns = [] if curves.metadata is None else list(curves.metadata)
    if groups is None:
        groups = labels_of(curves).ids
        if groups is None:
            raise ValueError("The curves have no ids that say which are replicates. Pass groups=.")
    elif isinstance(groups, str):
        if curves.metadata is None or groups not in columns:
            raise ValueError(f"groups={groups!r} is not in the metadata: {listed(columns)}.")
        groups = curves.metadata[groups]
    elif isinstance(groups, pd.Series):
        groups = curves._paired("groups", groups)
    groups = as_pandas(groups)
    if np.shape(groups) != (len(curves),):
        raise ValueError(
            f"groups must have a value for each of the {len(curves)} curves; got shape "
            f"{np.shape(groups)}."
        )
    return pd.factorize(as_ids(groups, len(curves)))


def _merged(metadata: pd.DataFrame, codes: Rows) -> pd.DataFrame:
    samples = with_exact_integers(metadata).groupby(codes)
    merged, agree = samples.first(), samples.nunique() <= 1
    for position, (_, column) in enumerate(metadata.items()):
        if not (same := agree.iloc[:, position]).all():
            is_measured = column.dtype.kind == "f" or (
                column.dtype.kind in "iu" and not has_long_numbers(column)
            )
            others = column.groupby(codes).mean() if is_measured else np.nan
            kept = merged.iloc[:, position]
            kept = kept.astype(np.float64) if is_measured else kept
            merged.isetitem(position, kept.where(same, others))
    return merged.reset_index(drop=True)
