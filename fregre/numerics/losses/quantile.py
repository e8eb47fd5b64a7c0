"""Quantile regression. At tau = 0.5 it is least absolute deviations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.losses.check_loss import minimise_check_loss
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.losses.quantile_covariance import (
    densities,
    normal_density,
    sandwich,
    sandwich_df,
)
from fregre.numerics.losses.simplex import loss_slopes
from fregre.numerics.sandwich import Equations
from fregre.numerics.scales import EXACT_FLOORS, MAD_DIVISOR, mad_about_zero, median

# In `weights`, a residual counts as at least this many scales.
_SMALLEST_RESIDUAL = 1e-6
# Rows within this many scales of the middle residual are trusted in full.
_ORDINARY_SCALES = 2.5


@dataclass(frozen=True)
class Quantile(Loss):
    """Minimises Σ r (τ − [r < 0]) exactly, as ``quantreg::rq`` does."""

    tau: float = 0.5
    method: str = "quantile"
    weight_power = 1.0

    @property
    def settings(self) -> dict[str, float | str]:
        return {} if self.method == "l1" else {"tau": self.tau}

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        optimum = minimise_check_loss(q, y, self.tau, floor, start)
        residuals = optimum.residuals
        sizes = np.abs(residuals)
        scale = self._scale(residuals, sizes, q.shape[1], floor)
        smallest = max(_SMALLEST_RESIDUAL * scale, floor)
        weights = 1 / np.maximum(sizes, smallest)
        if self.tau != 0.5:
            weights *= 1 + (2 * self.tau - 1) * np.sign(residuals) * (sizes > smallest)
        return Solution(
            optimum.coefficients, residuals, weights, scale, optimum.passes, optimum.converged
        )

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        path = np.zeros((len(sizes), q.shape[1]))
        for step, size in enumerate(sizes):
            start = path[step - 1, :size] if step else None
            optimum = minimise_check_loss(q[:, :size], y, self.tau, floor, start)
            path[step, :size] = optimum.coefficients
        return path

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        solved = np.full(starts.shape, np.nan)
        for problem, (q, y, start) in enumerate(zip(qs, ys, starts, strict=True)):
            optimum = minimise_check_loss(q, y, self.tau, floor, start)
            if optimum.converged:
                solved[problem] = optimum.coefficients
        return solved

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """As ``summary.rq(se = "nid")`` has it."""
        return sandwich(q, solution, self.tau, floor)

    def equations(self, q: Array, solution: Solution, floor: float) -> Equations:
        """The slopes are the errors' densities, scaled to a mean of 1."""
        slopes = densities(q, solution, self.tau, floor, steady=True)
        slopes = slopes if slopes.any() else np.full(len(q), normal_density(self.tau))
        psi = loss_slopes(solution.residuals, self.tau) * (np.abs(solution.residuals) > floor)
        return Equations(
            psi * solution.scale / slopes.mean(), slopes / slopes.mean(), np.ones(len(q))
        )

    def joint_covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """A steadier covariance for Wald tests, which seek out the noise in `covariance`."""
        return sandwich(q, solution, self.tau, floor, steady=True)

    def df_test(self, n: int, p: int) -> int:
        """Degrees of freedom of an estimate over its standard error."""
        return sandwich_df(n, p, self.tau)

    def unit_weights(self, solution: Solution) -> Array:
        """Huber weights of the residuals, which start to fall at 2.5 scales from their middle."""
        residuals = solution.residuals
        if solution.scale == 0:
            # Rows at the floor share the largest weight.
            return (solution.weights * EXACT_FLOORS >= solution.weights.max()).astype(np.float64)
        centre = 0.0 if self.tau == 0.5 else median(residuals)
        limit = _ORDINARY_SCALES * solution.scale
        return limit / np.maximum(np.abs(residuals - centre), limit)

    def prediction_loss(self, errors: Array) -> Array:
        if self.is_central:
            return super().prediction_loss(errors)
        return errors * loss_slopes(errors, self.tau)

    def _scale(self, residuals: Array, sizes: Array, p: int, floor: float) -> float:
        """The MAD of the residuals, without the p that are zero by construction."""
        free = np.sort(sizes)[p:]
        scale = 0.5 * float(free[(len(free) - 1) // 2] + free[len(free) // 2]) / MAD_DIVISOR
        if scale <= floor:
            return 0.0
        if self.tau == 0.5:
            return scale
        free = np.delete(residuals, np.flatnonzero(sizes == 0)[:p])
        centred = float(mad_about_zero(free - median(free)))
        return centred if centred > floor else scale
