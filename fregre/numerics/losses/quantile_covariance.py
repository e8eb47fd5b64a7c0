"""The covariance of a regression quantile."""

import math
from statistics import NormalDist

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.leverage import weighted_gram
from fregre.numerics.losses.check_loss import minimise_check_loss
from fregre.numerics.losses.loss import Solution

# Two fits closer than this many scales count as equal, and so small a density counts as zero.
_NEGLIGIBLE = 1e-8
# With bounded densities, no row's gap counts as less than this share of the mean gap.
_NARROWEST_GAP = 0.75
_FEWEST_DEGREES = 8


def bandwidth(n: int, tau: float) -> float:
    """Hall and Sheather's bandwidth for 95% intervals, halved until tau ± it lies in (0, 1)."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    shape = 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1)
    width = (normal.inv_cdf(0.975) ** 2 * shape / n) ** (1 / 3)
    while not 0 < tau - width <= tau + width < 1:
        width /= 2
    return width


def normal_density(tau: float) -> float:
    """The density of a standard normal error at its tau quantile."""
    return NormalDist().pdf(NormalDist().inv_cdf(tau))


def densities(q: Array, solution: Solution, tau: float, floor: float, bounded: bool) -> Array:
    """Each row's density in scales, from the gap between the fits at tau ± the bandwidth.

    A gap that is narrow by chance gives a huge density, which `bounded` prevents.
    """
    width = bandwidth(len(q), tau)
    lower, upper = (
        minimise_check_loss(q, solution.residuals, level, floor).coefficients
        for level in (tau - width, tau + width)
    )
    gaps = q @ (upper - lower) / solution.scale
    if bounded:
        gaps = np.maximum(gaps, _NARROWEST_GAP * gaps.mean())
    gaps[gaps <= max(_NEGLIGIBLE, floor / solution.scale)] = np.inf
    return 2 * width / gaps


def sandwich(
    q: Array, solution: Solution, tau: float, floor: float, bounded: bool = False
) -> Array:
    """Hendricks and Koenker's τ (1 − τ) H⁻², where H = Qᵀ diag(densities) Q."""
    if solution.scale == 0:
        return np.zeros((q.shape[1], q.shape[1]))
    gram = weighted_gram(q, densities(q, solution, tau, floor, bounded))
    values, directions = np.linalg.eigh(gram)
    # Ties, rare levels and crossing fits can leave a direction with no density at all.
    values[values <= _NEGLIGIBLE * max(normal_density(tau), values[-1])] = normal_density(tau)
    root = directions * (solution.scale * math.sqrt(tau * (1 - tau)) / values)
    return root @ root.T


def sandwich_df(n: int, p: int, tau: float) -> int:
    """Degrees of freedom that allow for the sampling error of the sandwich.

    The densities are estimated from the 2nh rows between the two fits, or 2nh / p rows for each
    coefficient. In simulations, twice that number gave 95% intervals their nominal coverage.
    """
    return min(n - p, max(round(4 * n * bandwidth(n, tau) / p), _FEWEST_DEGREES))
