"""M-estimators whose ψ does not fall back to zero, Huber's among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.losses.irls import reweight_many, solution_at
from fregre.numerics.losses.line_search import LineSearch
from fregre.numerics.losses.loss import BATCH_NUMBERS, Loss, Solution
from fregre.numerics.losses.m_path import descend_nested
from fregre.numerics.scales import GROSS_MADS, mad_about_zero

# Passes of the quick solver before the sure one takes over. Most problems need under ten.
_PATIENCE = 24
_EASY_ROWS = 3
# A search solves fits with more columns than this by steps that need no Gram matrix.
_FEW_COLUMNS = 32


@dataclass(frozen=True)
class MEstimator(Loss):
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

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        start = y @ q if start is None else start
        solved, passes, converged = self._minimise(q[None], y[None], floor, start[None])
        solution = solution_at(
            q, y, self.norm, solved[0], floor, self.scale, passes, bool(converged[0])
        )
        if solution.scale == 0 and self.scale is None and _fits_too_few(q, solution):
            # Any p rows can be fitted exactly, so with p over n / 2 the MAD can sink to zero
            # whatever the noise. The other rows still tell the scale.
            scale = float(mad_about_zero(solution.residuals[solution.weights == 0]))
            return replace(self, scale=scale).solve(q, y, floor, solved[0])
        return solution

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        """Neighbouring sizes are solved together, as problems whose further columns are zero."""
        path = np.zeros((len(sizes), q.shape[1]))
        solved = np.asarray(sizes) > _FEW_COLUMNS
        # With few rows for each column, fits need the care of `solve`.
        easy = [size for size in sizes if size <= min(len(y) / _EASY_ROWS, _FEW_COLUMNS)]
        start, step = y @ q, 1 + BATCH_NUMBERS // (len(y) * max(easy, default=1))
        for first in range(0, len(easy), step):
            batch = np.array(easy[first : first + step])
            rows, width = slice(first, first + len(batch)), batch[-1]
            used = np.arange(width) < batch[:, None]
            qs = (q.T[:width] * used[:, :, None]).mT
            ys = np.broadcast_to(y, (len(batch), len(y)))
            path[rows, :width], _, solved[rows] = reweight_many(
                qs, ys, self.norm, start[:width] * used, floor, self.scale, _PATIENCE
            )
            start[:width] = path[rows][-1, :width]
        for row in np.flatnonzero(~solved).tolist():
            size = sizes[row]
            near = path[row - 1, :size] if row else None
            path[row, :size] = self.solve(q[:, :size], y, floor, near).coefficients
        if (wide := np.asarray(sizes) > _FEW_COLUMNS).any():
            # Clipping what the last fit misses keeps wild responses out of the start.
            fitted = q @ path[~wide][-1] if not wide.all() else np.zeros(len(y))
            cut = GROSS_MADS * max(float(mad_about_zero(y - fitted)), floor)
            start = (fitted + np.clip(y - fitted, -cut, cut)) @ q
            widths = np.asarray(sizes)[wide]
            path[wide] = descend_nested(q, y, self.norm, floor, self.scale, widths, start)
        return path

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        solved, _, converged = self._minimise(qs, ys, floor, starts)
        return np.where(converged[:, None], solved, np.nan)

    def _minimise(
        self, qs: Array, ys: Array, floor: float, starts: Array
    ) -> tuple[Array, int, Mask]:
        solved, passes, converged = reweight_many(
            qs, ys, self.norm, starts, floor, self.scale, _PATIENCE
        )
        for j in () if converged.all() else np.flatnonzero(~converged):
            descent = LineSearch(qs[j], ys[j], self.norm, solved[j], floor)
            if self.scale is None:
                descent.at_own_mad()
            else:
                descent.at_scale(max(self.scale, floor))
            solved[j], converged[j] = descent.coefficients, descent.converged
            passes += descent.passes
        return solved, passes, converged

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """Huber's formula with his small-sample correction, as ``summary.rlm`` has it."""
        n, p = q.shape
        if solution.scale == 0:
            return np.zeros((p, p))
        pulls = solution.weights * solution.residuals
        slopes = np.asarray(self.norm.psi_deriv(solution.residuals / solution.scale), np.float64)
        # A fixed scale far below the residuals can leave no row with any slope.
        mean_slope = max(float(slopes.mean()), 1 / n)
        correction = 1 + p * slopes.var(ddof=1) / (n * mean_slope**2)
        return (pulls @ pulls) / (n - p) * (correction / mean_slope) ** 2 * np.eye(p)


def _fits_too_few(q: Array, solution: Solution) -> bool:
    """Whether some rows are missed, and those fitted exactly are at most p and their copies."""
    exact, p = solution.weights > 0, q.shape[1]
    marks = np.sort(q[exact] @ np.sqrt(np.arange(2, p + 2)))
    return bool(not exact.all() and np.count_nonzero(np.diff(marks) > 1e-9) < p)


def huber(k: float = 1.345, scale: float | None = None) -> MEstimator:
    """Huber's estimator. statsmodels takes a second to import, so that waits until now."""
    from statsmodels.robust.norms import HuberT

    return MEstimator(HuberT(k), "huber", scale)
