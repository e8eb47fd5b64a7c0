"""Least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.losses.loss import Loss, Solution


@dataclass(frozen=True)
class LeastSquares(Loss):
    """In an orthonormal design the coefficients are plain inner products."""

    method: str = "lm"
    resists_outliers = False
    default_vcov = "classical"  # as in fdars

    def penalised_norms(self) -> list[None]:
        return [None]

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        n, p = q.shape
        coefficients = y @ q
        residuals = y - q @ coefficients
        scale = float(np.sqrt(residuals @ residuals / (n - p)))
        return Solution(coefficients, residuals, np.ones(n), scale * (scale > floor), 0, True)

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        return solution.scale**2 * np.eye(q.shape[1])

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        return (y @ q) * (np.arange(q.shape[1]) < np.asarray(sizes)[:, None])

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        return (ys[:, None] @ qs)[:, 0]


def criteria(q: Array, residuals: Array, floor: float) -> dict[str, float]:
    """AIC, BIC and GCV as fdars defines them. Its GCV is the mean squared leave-one-out error."""
    leverage = np.vecdot(q, q)
    # Their sum is the number of coefficients, or the effective number under a penalty.
    n, p = len(q), leverage.sum()
    misfit = n * np.log(max(residuals @ residuals / n, floor**2))
    unexplained = np.maximum(1 - leverage, 1e-12)
    gcv = np.mean((residuals / unexplained) ** 2)
    return {"aic": float(misfit + 2 * p), "bic": float(misfit + p * np.log(n)), "gcv": float(gcv)}
