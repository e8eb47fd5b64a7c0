"""Least trimmed squares by the concentration steps of Rousseeuw and Van Driessen (2006)."""

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.leverage import weighted_gram

_STEPS = 4
# This keeps a Gram matrix invertible if a subset lacks a direction, such as a factor level.
_RIDGE = 1e-9


def best_half(design: Array, y: Array, orders: Array) -> Mask:
    """The subset of just over half the rows that least squares on the (n, p) `design` fits best.

    No random subsets are drawn. A cluster of outliers lies to one side in the residuals or in one
    of the (b, n) `orders`, so the starts are both halves of each, and all the rows.
    """
    n, p = design.shape
    half = min((n + p + 1) // 2, n) - 1
    residuals = _residuals(design, y, np.ones((1, n), dtype=bool))
    sizes = np.vstack([np.abs(residuals), residuals, -residuals, orders, -orders])
    for step in range(_STEPS + 1):
        ordered = np.sort(sizes)[:, : half + 1]
        subsets = sizes <= ordered[:, -1:] + 1e-9 * np.abs(ordered[:, -1:])
        if step < _STEPS:
            sizes = np.abs(_residuals(design, y, subsets))
    return subsets[np.vecdot(ordered, ordered).argmin()]


def _residuals(design: Array, y: Array, subsets: Mask) -> Array:
    grams = weighted_gram(design, subsets)
    grams += _RIDGE * np.eye(design.shape[1]) * (1 + grams)
    return y - np.linalg.solve(grams, ((subsets * y) @ design)[:, :, None])[:, :, 0] @ design.T
