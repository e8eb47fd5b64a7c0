"""Quantile regression. At tau = 0.5 it is least absolute deviations."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.losses.check_loss import minimise_check_loss
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.losses.m_estimator import LEAST_PENALISED_K, HuberNorm, MEstimator
from fregre.numerics.losses.quantile_covariance import (
    densities,
    normal_density,
    sandwich,
    sandwich_df,
)
from fregre.numerics.losses.simplex import loss_slopes
from fregre.numerics.sandwich import Equations
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median

# In `weights`, a residual counts as at least this many scales.
_SMALLEST_RESIDUAL = 1e-6
# Rows within this many scales of the median residual have a robustness weight of 1.
_ORDINARY_SCALES = 2.5


@dataclass(frozen=True)
class Quantile(Loss):
    """Minimises Σ r (τ − [r < 0]) exactly, as ``quantreg::rq`` does."""

    tau: float = 0.5
    method: str = "quantile"
    weight_power = 1.0
    default_vcov = "classical"  # quantreg's sandwich already allows for unequal variances

    @property
    def settings(self) -> dict[str, float | str]:
        return {"tau": self.tau}

    def nearest_penalised(self) -> Loss:
        """The M-quantile with a narrow Huber norm, because the check loss has no ψ′."""
        from statsmodels.robust.norms import MQuantileNorm

        return MEstimator(MQuantileNorm(self.tau, HuberNorm(LEAST_PENALISED_K)))

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        optimum = minimise_check_loss(q, y, self.tau, floor, start)
        residuals = optimum.residuals
        sizes = np.abs(residuals)
        scale = self._scale(residuals, sizes, q.shape[1], floor)
        smallest = max(_SMALLEST_RESIDUAL * scale, floor)
        weights = 1 / np.maximum(sizes, smallest)
        if self.tau != 0.5:
            weights *= 1 + (2 * self.tau - 1) * np.sign(residuals) * (sizes > smallest)
        passes, converged = optimum.passes, optimum.converged
        return Solution(optimum.coefficients, residuals, weights, scale, passes, converged)

    def _coefficients(self, q: Array, y: Array, floor: float, start: Array | None) -> Array:
        return minimise_check_loss(q, y, self.tau, floor, start).coefficients

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        problems = zip(qs, ys, starts, strict=True)
        optima = (minimise_check_loss(q, y, self.tau, floor, start) for q, y, start in problems)
        return np.array([np.where(each.converged, each.coefficients, np.nan) for each in optima])

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The Hendricks-Koenker sandwich, as in ``summary.rq(se = "nid")``."""
        return sandwich(q, solution, self.tau, floor)

    def equations(self, q: Array, solution: Solution, floor: float) -> Equations:
        """The slopes are the errors' densities, scaled to a mean of 1."""
        slopes = densities(q, solution, self.tau, floor, bounded=True)
        slopes = slopes if slopes.any() else np.full(len(q), normal_density(self.tau))
        psi = loss_slopes(solution.residuals, self.tau) * (np.abs(solution.residuals) > floor)
        mean = slopes.mean()
        return Equations(psi * solution.scale / mean, slopes / mean, np.ones(len(q)))

    def score_slopes(self, q: Array, solution: Solution, floor: float) -> Array:
        """Both signs count alike, because the rows that are fitted exactly have no sign."""
        return MEstimator(HuberNorm(LEAST_PENALISED_K)).score_slopes(q, solution, floor)

    def joint_covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The sandwich with bounded densities. `covariance` is too variable for a Wald test."""
        return sandwich(q, solution, self.tau, floor, bounded=True)

    def df_test(self, n: int, p: int) -> int:
        """Degrees of freedom of an estimate over its standard error."""
        return sandwich_df(n, p, self.tau)

    def unit_weights(self, solution: Solution) -> Array:
        """Huber weights of the residuals, which start to fall at 2.5 scales from their median."""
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
        scale = float(mad_about_zero(np.sort(sizes)[p:]))
        if scale <= floor:
            return 0.0
        if self.tau == 0.5:
            return scale
        free = np.delete(residuals, np.flatnonzero(sizes == 0)[:p])
        centred = float(mad_about_zero(free - median(free)))
        return centred if centred > floor else scale


@dataclass(frozen=True)
class L1(Quantile):
    """Least absolute deviations, which estimates the median."""

    method: str = "l1"

    settings = Loss.settings  # tau is fixed, so there is none to print
