"""The bisquare M-scale with a breakdown point of one half.

With p coefficients, the scale s of n residuals solves Σ ρ(rᵢ / s) = (n − p) / 2, where
ρ(u) = 1 − (1 − min(u² / c², 1))³.
"""

import numpy as np

from fregre.numerics.arrays import Array

# This makes the scale estimate the standard deviation of normal errors. The digits are lmrob's.
CUTOFF = 1.54764
BREAKDOWN = 0.5

_MAX_STEPS = 100
_TOLERANCE = 1e-7  # of a Newton step, which leaves an error of about its square
# The value of u² / c² at which ρ is one half.
_HALF_LOSS = 1 - 0.5 ** (1 / 3)


def root_weights(residuals: Array, scales: Array) -> Array:
    """1 − min(u² / c², 1) for each row of residuals. Its square is the weight, its cube 1 − ρ."""
    values = residuals * (1 / (CUTOFF * scales))[..., None]
    values *= values
    np.subtract(1, values, out=values)
    return np.maximum(values, 0, out=values)


def rough_scale(residuals: Array, p: int, floor: float) -> Array:
    """A start for `m_scale`, along the last axis. It is `floor` where the fit is exact."""
    n = residuals.shape[-1]
    rank = n - 1 - int(BREAKDOWN * (n - p))
    middle = np.partition(np.abs(residuals), rank, axis=-1)[..., rank]
    return np.where(middle > floor, middle / (CUTOFF * _HALF_LOSS**0.5), floor)


def improve_scale(residuals: Array, p: int, floor: float, scales: Array) -> Array:
    """One Newton step in 1 / s², in which the equation is concave, so steps do not cycle."""
    n = residuals.shape[-1]
    values = root_weights(residuals, scales)
    weights = values * values
    cubes = np.vecdot(weights, values)
    slope = 3 * (np.vecdot(values, values) - cubes)
    growth = 1 + (BREAKDOWN * (n - p) - n + cubes) / np.maximum(slope, 1e-6)
    return np.maximum(scales / np.sqrt(np.maximum(growth, 0.25)), floor)


def m_scale(residuals: Array, p: int, floor: float) -> Array:
    """The scale along the last axis, or `floor` where the fit is exact."""
    scales = rough_scale(residuals, p, floor)
    inexact = scales > floor
    for _ in range(_MAX_STEPS):
        before = scales
        scales = np.where(inexact, improve_scale(residuals, p, floor, scales), floor)
        if (np.abs(scales - before) <= _TOLERANCE * scales).all():
            break
    return scales
