"""Iteratively reweighted least squares (IRLS), finished by Newton's method.

The equations are Σ ψ(rᵢ / s) qᵢ = 0, where the scale s is fixed or is the MAD of the residuals.
Reweighting approaches their root safely but slowly. Once its steps are short, Newton's method
finishes in a few passes. Its Jacobian includes the dependence of the MAD on the coefficients.
"""

from typing import Any

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array, Mask, Rows
from fregre.numerics.leverage import LEAST_WEIGHT, weighted_gram
from fregre.numerics.losses.loss import Solution
from fregre.numerics.scales import EXACT_FLOORS, MAD_DIVISOR, mad_about_zero

# The coefficients (b, p) of b problems, the passes made, and which problems converged.
Solved = tuple[Array, int, Mask]

MAX_PASSES = 2000

# Steps are measured as the root mean square change of the fitted values, over the scale.
TOLERANCE = 1e-10
_NEWTON_RANGE = 0.3  # Newton's method starts once the steps are shorter than this
# In the usual number of passes, convergence is only checked after a step shorter than this.
_NEARLY_DONE = 0.02
_USUAL_PASSES = 8
# A gradient below this share of the tolerance is taken as the last step, without a solve.
_SETTLED = 0.01
# A Newton step is accepted if it is at most about this many times as long as the gradient.
_LONGEST_NEWTON = 30.0


def solution_at(
    q: Array, y: Array, norm: Any, floor: float, scale: float | None, found: Solved
) -> Solution:
    """Add the residuals, scale and weights to what `reweight_many` found for one problem."""
    (coefficients,), passes, (converged,) = found
    residuals = y - q @ coefficients
    if scale is None:
        scale = float(mad_about_zero(residuals))
    if scale > floor:
        weights = np.asarray(norm.weights(residuals / scale), dtype=np.float64)
    else:
        scale, weights = 0.0, (np.abs(residuals) <= EXACT_FLOORS * floor).astype(np.float64)
    return Solution(coefficients, residuals, weights, scale, passes, bool(converged))


def reweight_many(
    qs: Array,
    ys: Array,
    norm: Any,
    starts: Array,
    floor: float,
    scale: float | Array | None = None,
    patience: int = MAX_PASSES,
) -> Solved:
    """Solve b stacked problems. Returns coefficients (b, p), the passes, and which converged.

    `norm` has the methods of a statsmodels RLM norm. `scale` is one number, a number for each
    problem, or None for the MAD. The iteration stops after `patience` passes.
    """
    count, n, p = qs.shape
    fixed = None if scale is None else np.maximum(np.broadcast_to(scale, count), floor)[:, None]
    coefficients, solved = starts.copy(), starts.copy()
    converged = np.zeros(count, dtype=bool)
    unsolved = np.arange(count)
    ridge = LEAST_WEIGHT * np.eye(p)
    longest, newton_range = np.inf, _NEWTON_RANGE

    for passes in range(1, min(patience, MAX_PASSES) + 1):
        residuals = ys - (qs @ coefficients[:, :, None])[:, :, 0]
        newton = longest < newton_range
        scales, mad_slope = (fixed, None) if fixed is not None else _mad(residuals, floor, newton)
        standardised = residuals / scales
        weights = norm.weights(standardised.ravel()).reshape(standardised.shape)
        psi = weights * standardised
        gradient = psi[:, None] @ qs
        if longest < _NEARLY_DONE and np.abs(gradient).max() < _SETTLED * TOLERANCE:
            steps = gradient[:, 0]
        elif newton:
            # The range shrinks, so reweighting takes over again if Newton's method stalls.
            newton_range *= 0.5
            steps = _newton_steps(qs, standardised, psi, gradient[:, 0], norm, mad_slope, ridge)
        else:
            steps = _solve(weighted_gram(qs, weights) + ridge, gradient.mT)[:, :, 0]
        coefficients += steps * scales

        lengths = np.sqrt(np.vecdot(steps, steps) / n)
        each = lengths.tolist()
        longest = max(each)
        if min(each) > _NEARLY_DONE and passes < _USUAL_PASSES:
            continue
        done = lengths <= TOLERANCE + rounding_step(coefficients, n, floor) / scales[:, 0]
        if done.any():
            solved[unsolved[done]], converged[unsolved[done]] = coefficients[done], True
            if done.all():
                break
            rest = ~done
            unsolved, coefficients = unsolved[rest], coefficients[rest]
            qs, ys, fixed = qs[rest], ys[rest], None if fixed is None else fixed[rest]
    else:
        solved[unsolved] = coefficients
    return solved, passes, converged


def rounding_step(coefficients: Array, n: int, floor: float) -> Array:
    """The change of the fitted values, in units of y, that rounding alone can cause."""
    return 1e-3 * floor + 8 * EPSILON * np.sqrt(np.vecdot(coefficients, coefficients) / n)


def _solve(matrices: Array, sides: Array) -> Array:
    """Solve stacked systems. A single one skips NumPy's checks, which cost more than it does."""
    if len(matrices) == 1:
        *_, solution, singular = scipy.linalg.lapack.dgesv(matrices[0], sides[0])
        if not singular:
            return solution[None]
    return np.linalg.solve(matrices, sides)


def _mad(residuals: Array, floor: float, slope: bool) -> tuple[Array, tuple[Rows, Array] | None]:
    """The MAD of each problem. With `slope`, also its middle rows and its derivatives by them."""
    n, sizes = residuals.shape[1], np.abs(residuals)
    middle = np.sort(sizes)[:, (n - 1) // 2 : n // 2 + 1]
    share = 1 / (MAD_DIVISOR * middle.shape[1])
    scales = np.maximum(middle.sum(axis=1, keepdims=True) * share, floor)
    if not slope:
        return scales, None
    rows = (sizes[:, None] == middle[:, :, None]).argmax(axis=2)
    signed = residuals[np.arange(len(rows))[:, None], rows]
    return scales, (rows, np.copysign(share * (scales > floor), signed))


def _newton_steps(
    qs: Array,
    standardised: Array,
    psi: Array,
    gradient: Array,
    norm: Any,
    mad_slope: tuple[Rows, Array] | None,
    ridge: Array,
) -> Array:
    """Newton's step for each problem, in scales, or the gradient where that step is unsafe."""
    curvature = norm.psi_deriv(standardised.ravel()).reshape(standardised.shape)
    by_scale = (psi - curvature * standardised)[:, None] @ qs
    sides = np.concatenate([gradient[:, None], by_scale], axis=1).mT
    both = _solve(weighted_gram(qs, curvature) + ridge, sides)
    steps = both[:, :, 0]
    if mad_slope is not None:
        # The MAD adds a rank-one term to the Jacobian (Sherman and Morrison).
        rows, derivatives = mad_slope
        moved = (derivatives[:, None] @ qs[np.arange(len(qs))[:, None], rows] @ both)[:, 0]
        steps = steps - both[:, :, 1] * (moved[:, :1] / np.maximum(1 + moved[:, 1:], 0.05))
    safe = np.vecdot(steps, steps) <= _LONGEST_NEWTON * np.vecdot(steps, gradient)
    return steps if safe.all() else np.where(safe[:, None], steps, gradient)
