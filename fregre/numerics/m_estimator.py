"""M-estimators whose ψ does not fall back to zero, Huber's among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.estimator import Estimator, Solution
from fregre.numerics.irls import reweight, reweight_many


@dataclass(frozen=True)
class MEstimator(Estimator):
    """A statsmodels RLM norm, started from least squares as ``MASS::rlm`` does."""

    norm: Any
    method: str = "m"
    scale: float | None = None  # None for the MAD, updated each pass

    @property
    def settings(self) -> dict[str, float | str]:
        named: dict[str, float | str] = (
            {"k": self.norm.t} if self.method == "huber" else {"norm": type(self.norm).__name__}
        )
        return named if self.scale is None else {**named, "scale": self.scale}

    def solve(self, basis: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        start = y @ basis if start is None else start
        return reweight(basis, y, self.norm, start, floor, self.scale)

    def solve_many(self, bases: Array, ys: Array, floor: float, starts: Array) -> Array:
        solved, _, converged = reweight_many(bases, ys, self.norm, starts, floor, self.scale)
        return np.where(converged[:, None], solved, np.nan)

    def covariance(self, basis: Array, solution: Solution, floor: float) -> Array:
        """Huber's formula with his small-sample correction, as ``summary.rlm`` has it."""
        n, p = basis.shape
        if solution.scale == 0:
            return np.zeros((p, p))
        pulls = solution.weights * solution.residuals
        slopes = np.asarray(self.norm.psi_deriv(solution.residuals / solution.scale), np.float64)
        # A fixed scale far below the residuals can leave no row with any slope.
        mean_slope = max(float(slopes.mean()), 1 / n)
        correction = 1 + p * slopes.var(ddof=1) / (n * mean_slope**2)
        return (pulls @ pulls) / (n - p) * (correction / mean_slope) ** 2 * np.eye(p)


def huber(k: float = 1.345, scale: float | None = None) -> MEstimator:
    """Huber's estimator. statsmodels takes a second to import, so that waits until now."""
    from statsmodels.robust.norms import HuberT

    return MEstimator(HuberT(k), "huber", scale)
