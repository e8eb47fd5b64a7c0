"""Robust measures of centre and spread."""

import math
from statistics import NormalDist

import numpy as np

from fregre.numerics.arrays import EPSILON, Array, Mask

# The rounded constant of MASS::rlm, so that scales agree with R to the last digits.
MAD_DIVISOR = 0.6745

# A residual further than this many MADs from the median is an outlier.
OUTLIER_MADS = 4.0
# A residual within this many rounding floors of zero belongs to a row that is fitted exactly.
EXACT_FLOORS = 100.0
# A value that more than this share of the rows have says nothing about the spread of the others.
_LARGE_TIE = 0.25
_TAU_CUTOFF = 3.0
# E[min(Z², c²)] for a standard normal Z.
_TAU_TAILS = (_TAU_CUTOFF**2 - 1) * NormalDist().cdf(-_TAU_CUTOFF)
_TAU_CONSISTENCY = 1 + 2 * (_TAU_TAILS - _TAU_CUTOFF * NormalDist().pdf(_TAU_CUTOFF))


def median(values: Array) -> Array:
    """Median along the last axis, for finite values. Far quicker than np.median on short rows."""
    n = values.shape[-1]
    ordered = np.sort(values, axis=-1)
    return 0.5 * (ordered[..., (n - 1) // 2] + ordered[..., n // 2])


def mad_about_zero(residuals: Array) -> Array:
    """Median absolute residual along the last axis, in standard deviations of a normal."""
    return median(np.abs(residuals)) / MAD_DIVISOR


def tau_scale(residuals: Array) -> Array:
    """The τ-scale (Yohai and Zamar, 1988) along the last axis.

    It is the root mean square of the residuals after capping each at three MADs. That is close
    to the standard deviation for normal errors, and stays bounded when there are outliers.
    """
    cap = _TAU_CUTOFF * mad_about_zero(residuals)[..., None]
    return np.sqrt(np.mean(np.minimum(np.abs(residuals), cap) ** 2, axis=-1) / _TAU_CONSISTENCY)


def rounding_floor(y: Array) -> float:
    """The size, above zero, below which a residual of `y` is rounding error.

    It uses medians, so that one huge response cannot make real residuals look like zero.
    """
    centre = float(median(y))
    deviations = np.abs(y - centre)
    spread = float(median(deviations))
    if spread == 0 and deviations.any():
        spread = float(median(deviations[deviations > 0]))
    return 1e-11 * spread + 8 * EPSILON * abs(centre) or 1e-11


def small_sample_factor(df: int) -> float:
    """The factor that widens a limit in robust scales when the scale comes from few residuals."""
    return 1 + (6 / max(df, 1)) ** 2


def without_outliers(
    residuals: Array, ncoefficients: int, floor: float
) -> tuple[Array, float, Array]:
    """The residuals within four MADs of their median, that limit, and the zero residuals.

    Outliers inflate the first MAD, so it is computed again without them. Up to `ncoefficients`
    residuals may be zero by construction, as in an L1 fit, and those say nothing about the spread.
    """
    forced = np.flatnonzero(np.abs(residuals) <= floor)[:ncoefficients]
    clean = free = np.delete(residuals, forced)
    for _ in range(2):
        centre = float(median(clean))
        # Any robust fit pulls about as many residuals towards zero as it has coefficients.
        pulled = min(ncoefficients - len(forced), len(clean) - 1)
        spread = float(mad_about_zero(np.sort(np.abs(clean - centre))[pulled:]))
        limit = max(OUTLIER_MADS * small_sample_factor(len(clean) - pulled) * spread, floor)
        clean = free[np.abs(free - centre) <= limit]
    return clean, limit, residuals[forced]


def clean_spread(residuals: Array, ncoefficients: int, floor: float) -> tuple[float, float, int]:
    """The mean, standard deviation and degrees of freedom of the residuals without outliers."""
    clean, _, forced = without_outliers(residuals, ncoefficients, floor)
    clean = np.append(clean, forced)
    df = max(len(clean) - ncoefficients, 1)
    centre = float(clean.mean())
    return centre, math.sqrt(np.sum((clean - centre) ** 2) / df), df


def r_squared(observed: Array, errors: Array, weights: Array | None = None) -> float:
    """1 − SSE / Σ(y − ȳ)², and 0 if y is constant."""
    if np.ptp(observed) == 0:
        return 0.0
    deviations = observed - np.average(observed, weights=weights)
    unexplained, total = (np.average(each**2, weights=weights) for each in (errors, deviations))
    return float(1 - unexplained / total)


def untied(values: Array) -> Mask:
    """Which rows are outside a large tie, such as blanks or values under a limit of detection.

    That is every row if no value is so common, or if no other rows would be left.
    """
    # So large a tie must include one of the octiles.
    tied = values == np.sort(values)[len(values) * np.arange(1, 8) // 8, None]
    counts = tied.sum(axis=1)
    # Ties of equal size are treated alike, or the result would depend on the sign of the values.
    largest = tied[counts == counts.max()].any(axis=0)
    return ~(largest & (counts.max() > max(_LARGE_TIE * len(values), 1)) & ~largest.all())
