"""Recognising copies of one sample, which must not vouch for each other."""

import numpy as np

from fregre.design.data import Data
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import require_in_memory, row_blocks
from fregre.numerics.scales import median

# Copies lie within this share of the distance between different samples of about the same mean.
_ALIKE = 0.1


def first_copies(data: Data) -> Rows:
    """For each row, the first row with equal scalars and nearly equal curves: often itself."""
    for curves in data.curves:
        require_in_memory(curves, "fregre_robust")
    y = data.y
    if len(np.unique(y)) in (1, len(y)):
        return np.arange(len(y))
    means = data.curves[0].mean(axis=1)
    order, by_mean = np.lexsort((means, y)), np.argsort(means, kind="stable")
    is_new = (np.diff(y[order]) != 0) | np.diff(data.scalars[order], axis=0).any(axis=1)
    for curves in data.curves:
        usual = median(_steps(curves, by_mean)[np.diff(y[by_mean]) != 0])
        is_new |= _steps(curves, order) > _ALIKE * usual
    codes = np.zeros(len(y), dtype=np.intp)
    codes[order[1:]] = np.cumsum(is_new)
    return np.unique(codes, return_index=True)[1][codes]


def _steps(curves: Array, order: Rows) -> Array:
    """The distance from each curve to the next, in this order."""
    first, second = order[:-1], order[1:]
    blocks = row_blocks(len(first), curves.shape[1])
    gaps = (np.subtract(curves[first[b]], curves[second[b]], dtype=np.float64) for b in blocks)
    return np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
