"""Finding the rows that are one sample, which would leak information between folds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.sequences import find_blocks
from fregre.design.data import Call, Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows, orientation
from fregre.numerics.linalg.blocks import multiply, row_blocks
from fregre.numerics.scales import median

# Copies lie within this share of the distance between different samples of about the same mean.
_ALIKE = 0.1
# Where replicates are the rule, this share of the rows repeats a response, and three in four of
# them at under half the distance of curves whose responses are merely adjacent.
_USUAL_SHARE = 1 / 3
_USUALLY_NEARER = 0.5
# Less is asked of the curves where this share of the responses have one number of rows each.
_PROTOCOL_SHARE, _MOST_SCANS, _SOMEWHAT_NEARER = 2 / 3, 6, 0.8
# Fewer groups are kinds of sample. So is a set, such as the blanks, that dwarfs the others.
_FEWEST_GROUPS = 5
_LARGEST_SHARE, _LARGEST_MULTIPLE = 0.2, 4


def find_replicates(data: Data, ids: Any = None) -> Rows | None:
    """A code for each row, shared by a repeated id or by equal y with nearly equal curves.

    None if no row has a replicate. A shared class is no sign of a shared sample.
    """
    n, by_id = len(data), _same_id(ids)
    if by_id.shape[1] >= _USUAL_SHARE * n:
        # The ids say which scans are one sample, so equal responses under other ids are chance.
        return _join(by_id, n)
    pairs = np.hstack([by_id, _of_samples(_same_response(data), n)])
    return _join(pairs, n) if pairs.size else None


def _same_id(ids: Any) -> Rows:
    """The (2, k) pairs of rows that link those of each id. One id for all rows says nothing."""
    codes = np.zeros(0, dtype=np.intp) if ids is None else pd.factorize(np.asarray(ids))[0]
    if codes.max(initial=0) in (0, len(codes) - 1):
        return np.empty((2, 0), dtype=np.intp)
    order = np.argsort(codes, kind="stable")
    return _neighbours(order, (np.diff(codes[order]) == 0) & (codes[order[1:]] >= 0))


def _neighbours(order: Rows, are_linked: Mask) -> Rows:
    return np.array([order[:-1], order[1:]])[:, are_linked]


def _join(pairs: Rows, n: int) -> Rows:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs.astype(np.int32))), shape=(n, n))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _of_samples(pairs: Rows, n: int) -> Rows:
    """The (2, k) pairs of rows, without those that join a whole kind of sample."""
    if not pairs.size:
        return pairs
    codes = _join(pairs, n)
    sizes = np.bincount(codes)
    is_kind = (sizes > _LARGEST_SHARE * n) & (sizes > _LARGEST_MULTIPLE * median(sizes))
    return pairs[:, ~is_kind[codes[pairs[0]]] & (len(sizes) >= _FEWEST_GROUPS)]


def _same_response(data: Data) -> Rows:
    y, none = data.y, np.empty((2, 0), dtype=np.intp)
    if data.nclasses or not data.curves or len(np.unique(y)) in (1, len(y)):
        return none
    by_mean = np.argsort(multiply(data.curves[0], np.ones((data.curves[0].shape[1], 1)))[:, 0])
    ranks = np.argsort(by_mean)
    y = y * (orientation(y, ranks) or 1)
    # Multiples of the golden ratio shuffle equal responses in a way that no order or unit changes.
    order, shuffled = np.lexsort((ranks, y)), np.lexsort((ranks * 0.618034 % 1, y))
    tied = np.diff(y[order]) == 0
    # Rounding makes ties of all sizes. A protocol gives nearly every response the same few scans.
    sizes = np.bincount(np.unique(y, return_counts=True)[1])
    is_protocol = sizes[2 : _MOST_SCANS + 1].max() >= _PROTOCOL_SHARE * sizes.sum()
    linked = tied.copy()
    for curves in data.curves:
        steps = _steps(curves, shuffled)
        adjacent, are_many = median(steps[~tied]), tied.mean() >= _USUAL_SHARE
        if is_protocol and median(steps[tied]) < _SOMEWHAT_NEARER * adjacent:
            continue
        if are_many and np.quantile(steps[tied], 0.75) <= _USUALLY_NEARER * adjacent:
            limit = adjacent
        else:
            limit = _ALIKE * median(_steps(curves, by_mean)[np.diff(y[by_mean]) != 0])
        linked &= _steps(curves, order) <= limit
    return _neighbours(order, linked)


def _steps(curves: Array, order: Rows) -> Array:
    """The distance from each curve to the next, in this order."""
    first, second = order[:-1], order[1:]
    blocks = row_blocks(len(first), curves.shape[1])
    gaps = (np.asarray(curves[first[b]], float) - np.asarray(curves[second[b]]) for b in blocks)
    return np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])


def factor_of_groups(layout: Layout, data: Data) -> str | None:
    """The name of a factor whose levels mostly lie in one group each, and so leave with it."""
    for factor in layout.covariates if data.groups is not None else ():
        if factor.levels is not None:
            levels = data.scalars[:, factor.columns[: len(factor.levels)]].argmax(axis=1)
            pairs = np.unique([levels, data.groups], axis=1)
            if np.mean(np.bincount(pairs[0])[levels] == 1) > 0.5:
                return factor.name
    return None


def with_found_groups(call: Call) -> Call:
    """The call with groups for its replicates, or for blocks of rows that were logged in sequence.

    Groups that the call already has stay. So does a call in which a factor stands for the groups.
    """
    if call.data.groups is not None:
        return call
    replicates = find_replicates(call.data, call.samples.given_ids)
    blocks = None if call.rows_are_independent else find_blocks(call.data, replicates)
    in_blocks = _grouped(call, blocks)
    return _grouped(call, replicates) if in_blocks is call else replace(in_blocks, in_blocks=True)


def with_ids_as_groups(call: Call) -> Call:
    """The same for repeated ids alone."""
    pairs = _same_id(call.samples.given_ids)
    return _grouped(call, _join(pairs, len(call.data))) if pairs.size else call


def _grouped(call: Call, codes: Rows | None) -> Call:
    if codes is None or not codes.any():
        return call
    samples = call.samples.with_data(groups=codes)
    if factor_of_groups(call.layout, samples.data):
        return call
    return replace(call, samples=samples, found_groups=True)
