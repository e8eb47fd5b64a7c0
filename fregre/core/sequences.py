"""Finding rows that were logged in sequence, so that each resembles its neighbours in the table.

Such a row is easy to predict from its neighbours, and a random fold hides how badly the model does
on another day. Blocks of consecutive rows are held out instead (Roberts and others, 2017).
"""

import numpy as np

from fregre.design.data import Data
from fregre.numerics.arrays import Array, Rows, spread_positions

BLOCKS = 10
_FEWEST_ROWS, _MOST_ROWS = 50, 600
# The least correlation between the ranks of consecutive responses.
_LEAST_AUTOCORRELATION = 0.8
# A table counts as sorted by y if this share of the steps of y have one direction.
_SORTED_SHARE = 0.9
# In a log, the nearer of two later rows has the more similar curve, at short and at long lags.
# Rows that are only sorted by batch show this at one of the two at most, depending on its size.
_LAGS = ((1, 3), (8, 24))
_NEARER_SHARE = 2 / 3


def find_blocks(data: Data, replicates: Rows | None) -> Rows | None:
    """The block of each row if the rows were logged in sequence, else None.

    `replicates` holds a code for each row. A sample's later scans follow its first one.
    """
    if len(data) < _FEWEST_ROWS or not data.curves or data.nclasses:
        return None
    firsts = np.arange(len(data))
    if replicates is not None:
        _, firsts, replicates = np.unique(replicates, return_index=True, return_inverse=True)
    rows = np.sort(firsts)
    # A long log may be smooth from one row to the next, or only once it has been thinned.
    samples = [rows[:_MOST_ROWS], rows[spread_positions(len(rows), _MOST_ROWS)]]
    if not any(_is_log(data, some) for some in samples[: 1 + (len(rows) > _MOST_ROWS)]):
        return None
    blocks = np.searchsorted(rows, firsts) * BLOCKS // len(rows)
    return blocks if replicates is None else blocks[replicates]


def _is_log(data: Data, rows: Rows) -> bool:
    y = data.y[rows]
    steps = np.diff(y)
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    if len(rows) < _FEWEST_ROWS or max(rises, falls) >= _SORTED_SHARE * (rises + falls):
        return False
    ordered = np.sort(y)
    ranks = np.searchsorted(ordered, y) + np.searchsorted(ordered, y, "right") - len(y)
    if ranks[1:] @ ranks[:-1] < _LEAST_AUTOCORRELATION * (ranks @ ranks):
        return False
    # What y explains of the curves is smooth in any table that is roughly in the order of y.
    centred = (y - y.mean()) / y.std()
    explained = np.column_stack([np.ones(len(y)), centred, centred**2, ranks / len(y)])
    for matrix in data.curves:
        curves = np.asarray(matrix[rows], dtype=np.float64)
        if np.isfinite(curves).all():
            left = curves - explained @ (np.linalg.pinv(explained) @ curves)
            if all(_share_nearer(left, *lags) >= _NEARER_SHARE for lags in _LAGS):
                return True
    return False


def _share_nearer(curves: Array, short: int, long: int) -> float:
    """How often a curve is closer to the one `short` rows later than to that `long` rows later."""
    n = len(curves) - long
    near, far = (
        np.linalg.norm(curves[lag : n + lag] - curves[:n], axis=1) for lag in (short, long)
    )
    return float(np.mean(near < far))
