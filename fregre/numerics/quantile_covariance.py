"""The covariance of a regression quantile."""

from statistics import NormalDist

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.check_loss import minimise_check_loss
from fregre.numerics.estimator import Solution


def bandwidth(n: int, tau: float) -> float:
    """Hall and Sheather's bandwidth for 95% intervals, halved until tau ± it lies in (0, 1)."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    shape = 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1)
    width = (normal.inv_cdf(0.975) ** 2 * shape / n) ** (1 / 3)
    while not 0 < tau - width <= tau + width < 1:
        width /= 2
    return width


def sandwich(basis: Array, solution: Solution, tau: float, floor: float) -> Array:
    """Hendricks and Koenker's sandwich, ``se = "nid"`` in ``summary.rq``."""
    n, p = basis.shape
    width = bandwidth(n, tau)
    lower, upper = (
        minimise_check_loss(basis, solution.residuals, level, floor).coefficients
        for level in (tau - width, tau + width)
    )
    gaps = basis @ (upper - lower)
    densities = 2 * width / np.where(gaps > floor, gaps, np.inf)
    values, vectors = np.linalg.eigh((basis.T * densities) @ basis)
    values = np.where(values > 1e-8 / solution.scale, values, 0.4 / solution.scale)
    return tau * (1 - tau) * (vectors / values**2) @ vectors.T
