"""Matched filters: the height of a foreign band in a curve, given how regular curves vary.

For a band b among curves of covariance Σ, the generalised least squares estimate of its height is
bᵀΣ⁻¹x / bᵀΣ⁻¹b. Few curves cannot determine the whole of Σ, so each band takes it from the window
of the grid that gives the least leave-one-out error.
"""

import numpy as np

from fregre.numerics.arrays import Array, Rows

# Longer curves are averaged down to this many values.
MOST_VALUES = 512
# The standard deviations of the bands, as shares of the grid.
_WIDTHS = 1.5 ** np.arange(9) / 400
# For each size of window: how many fit into the grid, and the most values it is averaged down to.
_WINDOWS = ((1, 256), (2, 128), (4, 64), (8, 32), (16, 24), (32, 16))
# The ridge on a window's covariance is its eigenvalue at this share of the number of curves.
_RIDGE_RANK = 0.8


def averages(curves: Array, count: int) -> Array:
    """(n, count): means over equal shares of the points. A point on a border is split."""
    if count >= curves.shape[1]:
        return curves
    edges = np.linspace(0, curves.shape[1], count + 1)
    points = np.minimum(edges.astype(int), curves.shape[1] - 1)
    sums = curves.cumsum(axis=1)[:, points] - curves[:, points] * (points + 1 - edges)
    return np.diff(sums) / edges[1]


def gaussian_bands(points: int) -> list[Array]:
    """For each width, (bands, points) of height 1, spaced by one standard deviation."""
    bands = []
    for width in np.unique(np.maximum(_WIDTHS * points, 0.5)):
        places = np.linspace(0, points - 1, min(points, int(points / width) + 1))
        bands.append(np.exp(-0.5 * ((np.arange(points) - places[:, None]) / width) ** 2))
    return bands


def matched_filters(centred: Array, bands: Array, groups: Rows | None) -> tuple[Array, Array]:
    """Filters (m, bands) for the heights, and the standard deviation of each in a regular curve."""
    m = centred.shape[1]
    filters, spreads = np.zeros(bands.shape), np.full(len(bands), np.inf)
    for count, most_values in _WINDOWS:
        length = max(m / count, min(m, most_values))
        for start in np.linspace(0, m - length, round(2 * m / length) - 1):
            window = slice(int(start + 1e-9), int(np.ceil(start + length - 1e-9)))
            inside = np.flatnonzero(bands[:, window].sum(axis=1) > 0.7 * bands.sum(axis=1))
            if len(inside):
                averaging = averages(np.eye(window.stop - window.start), most_values)
                curves, shapes = centred[:, window] @ averaging, bands[inside, window] @ averaging
                found, errors = _in_window(curves, shapes, groups)
                better = errors < spreads[inside]
                filters[inside[better]], spreads[inside[better]] = 0, errors[better]
                filters[inside[better], window] = found[better] @ averaging.T
    return filters.T, spreads


def _in_window(curves: Array, bands: Array, groups: Rows | None) -> tuple[Array, Array]:
    """Filters (bands, values), and the root mean square of their leave-one-out heights."""
    n, m = curves.shape
    _, singular, axes = np.linalg.svd(curves, full_matrices=n < m)
    values = np.pad(singular**2, (0, m - len(singular)))
    rank = int(_RIDGE_RANK * (n if groups is None else groups.max() + 1))
    ridge = max(values[rank] if rank < m else 0, 1e-12 * values[0], 1e-100)
    whitening = axes.T / np.sqrt(values + ridge)
    curves, bands = curves @ whitening, bands @ whitening
    leverage = np.vecdot(curves, curves) + 1 / n
    if groups is not None:
        # Replicates are left out together, so they have the leverage of their whole group.
        totals, sizes = np.zeros((groups.max() + 1, m)), np.bincount(groups)
        np.add.at(totals, groups, curves)
        leverage = np.maximum(leverage, (np.vecdot(totals, totals) / sizes + sizes / n)[groups])
    products, squares = bands @ curves.T, np.vecdot(bands, bands)[:, None]
    heights = products / (squares * np.maximum(1 - leverage, 1e-9) + products**2)
    return bands @ whitening.T / squares, np.sqrt(np.mean(heights**2, axis=1))
