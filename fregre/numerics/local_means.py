"""The Nadaraya-Watson estimator: kernel-weighted means of the responses of nearby curves."""

from collections.abc import Callable

import numpy as np

from fregre.numerics.arrays import Array, Rows

# Distances that differ by less than this share are tied, so that rounding cannot rank them.
_TIE = 1e-9


def _gaussian(u: Array) -> Array:
    # Relative to the nearest curve, so that no row of weights underflows.
    return np.exp(-0.5 * (u**2 - u.min(axis=1, keepdims=True) ** 2))


def _parabola(u: Array) -> Array:
    return np.maximum(1 - u**2, 0)


# Each kernel takes (rows, n) distances in bandwidths. Its weights are not normalised.
KERNELS: dict[str, Callable[[Array], Array]] = {
    "norm": _gaussian,
    "epa": _parabola,
    "quar": lambda u: _parabola(u) ** 2,
    "tri": lambda u: _parabola(u) ** 3,
    "cos": lambda u: np.cos(np.pi / 2 * np.minimum(u, 1)) * (u < 1),
    "unif": lambda u: (u <= 1 + _TIE).astype(np.float64),
}


def euclidean_distances(rows: Array, others: Array) -> Array:
    """The (len(rows), len(others)) distances. That between equal rows is exactly 0."""
    centre = others.mean(axis=0)
    rows, others = rows - centre, others - centre
    sizes = np.vecdot(rows, rows)[:, None] + np.vecdot(others, others)
    squares = sizes - 2 * rows @ others.T
    return np.sqrt(np.where(squares <= 1e-13 * sizes, 0, squares))


def positive_distances(distances: Array) -> Array:
    """The nonzero entries of a square matrix of distances, with each pair taken once."""
    return distances[np.triu(distances > 0, 1)]


def local_means(
    distances: Array, bandwidth: Array | float, y: Array, weights: Array, kernel: str
) -> Array:
    """The weighted mean of `y` for each row of `distances`.

    If the kernel gives no curve any weight, the nearest curve is used. An infinite distance
    leaves a curve out.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        closeness = KERNELS[kernel](distances / bandwidth)
    isolated = ~(closeness.sum(axis=1) > 0)
    far = distances[isolated]
    closeness[isolated] = far <= far.min(axis=1, keepdims=True) * (1 + _TIE)
    return closeness @ (weights * y) / (closeness @ weights)


def neighbour_means(distances: Array, counts: Rows, y: Array, weights: Array, kernel: str) -> Array:
    """(len(counts), rows): means over the k nearest curves, for each k in `counts`.

    The bandwidth lies halfway between the k-th nearest curve and the next.
    """
    most = int(counts.max())
    nearest = np.sort(np.partition(distances, most, axis=1)[:, : most + 1])
    means = []
    for k in counts:
        width = nearest[:, k - 1 : k + 1].mean(axis=1, keepdims=True)
        within = np.where(distances <= nearest[:, k - 1 : k] * (1 + _TIE), distances, np.inf)
        means.append(local_means(within, width, y, weights, kernel))
    return np.array(means)
