"""Least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.losses.loss import Loss, Solution


@dataclass(frozen=True)
class LeastSquares(Loss):
    """In an orthonormal basis the coefficients are plain inner products."""

    method: str = "lm"
    resists_outliers = False

    def solve(self, basis: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        n, p = basis.shape
        coefficients = y @ basis
        residuals = y - basis @ coefficients
        scale = float(np.sqrt(residuals @ residuals / (n - p)))
        return Solution(coefficients, residuals, np.ones(n), scale * (scale > floor), 0, True)

    def covariance(self, basis: Array, solution: Solution, floor: float) -> Array:
        return solution.scale**2 * np.eye(basis.shape[1])

    def solve_nested(self, basis: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        return (y @ basis) * (np.arange(basis.shape[1]) < np.asarray(sizes)[:, None])

    def solve_many(self, bases: Array, ys: Array, floor: float, starts: Array) -> Array:
        return (ys[:, None] @ bases)[:, 0]


def criteria(basis: Array, residuals: Array, floor: float) -> dict[str, float]:
    """AIC, BIC and GCV as fdars defines them. Its GCV is the mean squared leave-one-out error."""
    n, p = basis.shape
    misfit = n * np.log(max(residuals @ residuals / n, floor**2))
    unexplained = np.maximum(1 - np.vecdot(basis, basis), 1e-12)
    gcv = np.mean((residuals / unexplained) ** 2)
    return {"aic": float(misfit + 2 * p), "bic": float(misfit + p * np.log(n)), "gcv": float(gcv)}
