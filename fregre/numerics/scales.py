"""Robust measures of centre and spread."""

import math

import numpy as np

from fregre.numerics.arrays import EPSILON, Array

# The rounded constant of MASS::rlm, so that scales agree with R to the last digits.
MAD_DIVISOR = 0.6745

_TAU_CUTOFF = 3.0
# E[min(Z², c²)] for a standard normal Z.
_TAU_CONSISTENCY = (
    1
    + (_TAU_CUTOFF**2 - 1) * math.erfc(_TAU_CUTOFF / math.sqrt(2))
    - _TAU_CUTOFF * math.sqrt(2 / math.pi) * math.exp(-(_TAU_CUTOFF**2) / 2)
)


def median(values: Array) -> Array:
    """Median along the last axis, for finite values. Far quicker than np.median on short rows."""
    n = values.shape[-1]
    ordered = np.sort(values, axis=-1)
    return 0.5 * (ordered[..., (n - 1) // 2] + ordered[..., n // 2])


def mad_about_zero(residuals: Array) -> Array:
    """Median absolute residual along the last axis, in standard deviations of a normal."""
    return median(np.abs(residuals)) / MAD_DIVISOR


def tau_scale(residuals: Array) -> Array:
    """Root mean square along the last axis, with each residual capped at three MADs.

    It is close to the standard deviation on normal errors and bounded under gross ones.
    """
    cap = _TAU_CUTOFF * mad_about_zero(residuals)[..., None]
    return np.sqrt(np.mean(np.minimum(np.abs(residuals), cap) ** 2, axis=-1) / _TAU_CONSISTENCY)


def rounding_floor(y: Array) -> float:
    """The size, above zero, below which a residual of `y` is rounding error.

    It rests on medians, so that one wild response cannot make real residuals look like zero.
    """
    centre = float(median(y))
    deviations = np.abs(y - centre)
    spread = float(median(deviations))
    if spread == 0 and deviations.any():
        spread = float(median(deviations[deviations > 0]))
    return 1e-11 * spread + 8 * EPSILON * abs(centre) or 1e-11
