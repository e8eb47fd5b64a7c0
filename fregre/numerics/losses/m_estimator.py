"""M-estimators with a monotone ψ, such as that of Huber (1964)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.losses.irls import TOLERANCE, Solved, reweight_many, solution_at
from fregre.numerics.losses.line_search import LineSearch
from fregre.numerics.losses.loss import Loss, NormLoss, Solution
from fregre.numerics.losses.m_path import Descent
from fregre.numerics.scales import OUTLIER_MADS, mad_about_zero, untied

# The passes of IRLS before `LineSearch` takes over. Most problems need fewer than ten.
_PATIENCE = 24
# Cross-validation solves fits of up to this many columns exactly, and wider ones only as precisely
# as is needed to rank them.
_FEW_COLUMNS = 32
_SEARCH_TOLERANCES, _SEARCH_PASSES = (1e-9, 1e-4), 60
# With more columns than this, as from a factor of many levels, a single fit avoids Gram matrices.
_MANY_COLUMNS, _MANY_PASSES = 150, 1000
# The least Huber constant of a penalised fit, which needs ψ′ to weigh the data against the penalty.
LEAST_PENALISED_K = 0.5


@dataclass(frozen=True)
class HuberNorm:
    """Huber's ψ, with the interface of statsmodels' ``HuberT``, which is slow to import."""

    t: float

    def weights(self, z: Array) -> Array:
        return self.t / np.maximum(np.abs(z), self.t)

    def psi(self, z: Array) -> Array:
        return z.clip(-self.t, self.t)

    def psi_deriv(self, z: Array) -> Array:
        return (np.abs(z) <= self.t).astype(np.float64)


@dataclass(frozen=True)
class MEstimator(NormLoss):
    """The M-estimator of a monotone norm, started from least squares as in ``MASS::rlm``."""

    scale: float | None = None  # None for the MAD, updated each pass

    def penalised_norms(self) -> list[Any]:
        return [self.norm]

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        start, (n, p), found = y @ q if start is None else start, q.shape, None
        if _MANY_COLUMNS < p <= n / 2:
            found = self._descent(q, y, floor).run(
                np.array([p]), start, TOLERANCE / 100, _MANY_PASSES
            )
        if found is None or not found[2].all():
            found = self._minimise(q[None], y[None], floor, found[0] if found else start[None])
        solution = solution_at(q, y, self.norm, floor, self.scale, found)
        if solution.scale > 0 or self.scale is not None:
            return solution
        if _fits_too_few(q, solution):
            # Any p rows can be fitted exactly, so if p exceeds n / 2 the MAD can fall to zero
            # whatever the noise. The scale is then estimated from the other rows.
            scale = float(mad_about_zero(solution.residuals[solution.weights == 0]))
            return replace(self, scale=scale).solve(q, y, floor, solution.coefficients)
        if (rest := untied(y)).mean() < 0.5:
            # Tied responses fit a constant model exactly, so they must not make the other rows
            # look like outliers.
            scale = float(mad_about_zero((y - q @ (y @ q))[rest]))
            if scale > floor and not solution.weights[rest].any():
                return replace(self, scale=scale).solve(q, y, floor)
        return solution

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        """Solve all sizes together by gradient descent, and finish the slow ones one by one."""
        widths, path = np.asarray(sizes), np.zeros((len(sizes), q.shape[1]))
        is_narrow, fitted = widths <= _FEW_COLUMNS, np.zeros(len(y))
        for some, tolerance in zip((is_narrow, ~is_narrow), _SEARCH_TOLERANCES, strict=True):
            if not len(rows := np.flatnonzero(some)):
                continue
            width = widths[rows[-1]]
            # Clipping the residuals of the previous fit keeps outliers out of the start.
            cut = OUTLIER_MADS * (float(mad_about_zero(y - fitted)) or np.inf)
            start = (fitted + np.clip(y - fitted, -cut, cut)) @ q[:, :width]
            descent = self._descent(q[:, :width], y, floor)
            found = descent.run(widths[rows], start, tolerance, _SEARCH_PASSES)
            path[rows, :width], _, converged = found
            for row in rows[~converged & is_narrow[rows]]:
                near = path[row, : widths[row]]
                near[:] = self.solve(q[:, : len(near)], y, floor, near).coefficients
            fitted = q @ path[rows[-1]]
        return path

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        solved, _, converged = self._minimise(qs, ys, floor, starts)
        return np.where(converged[:, None], solved, np.nan)

    def _descent(self, q: Array, y: Array, floor: float) -> Descent:
        steepest = float(np.max(self.norm.psi_deriv(np.linspace(-3, 3, 60))))
        return Descent(
            q, y, lambda r: self.norm.psi(r.ravel()).reshape(r.shape) / steepest, floor, self.scale
        )

    def _minimise(self, qs: Array, ys: Array, floor: float, starts: Array) -> Solved:
        found = reweight_many(qs, ys, self.norm, starts, floor, self.scale, _PATIENCE)
        solved, passes, converged = found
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
        return pooled_variance(self.norm, solution) * np.eye(q.shape[1])


@dataclass(frozen=True)
class Huber(MEstimator):
    """The M-estimator of a `HuberNorm`."""

    method: str = "huber"
    default_vcov = "classical"  # as in fdars

    @property
    def settings(self) -> dict[str, float | str]:
        return {"k": self.norm.t} | ({} if self.scale is None else {"scale": self.scale})

    def nearest_penalised(self) -> Loss:
        return huber(max(self.norm.t, LEAST_PENALISED_K))

    def _descent(self, q: Array, y: Array, floor: float) -> Descent:
        return Descent(q, y, lambda r: r.clip(-self.norm.t, self.norm.t, r), floor, self.scale)


def pooled_variance(norm: Any, solution: Solution) -> float:
    """Huber's (1981) variance formula with its small-sample correction, as in ``summary.rlm``."""
    n, p = len(solution.residuals), len(solution.coefficients)
    if solution.scale == 0:
        return 0.0
    psi = solution.weights * solution.residuals
    slopes = np.asarray(norm.psi_deriv(solution.residuals / solution.scale), np.float64)
    # A fixed scale far below the residuals can make ψ′ zero for every row.
    mean_slope = max(float(slopes.mean()), 1 / n)
    correction = 1 + p * slopes.var(ddof=1) / (n * mean_slope**2)
    return float((psi @ psi) / (n - p) * (correction / mean_slope) ** 2)


def _fits_too_few(q: Array, solution: Solution) -> bool:
    """Whether the rows that are fitted exactly are not all rows, and at most p are distinct."""
    exact, p = solution.weights > 0, q.shape[1]
    marks = np.sort(q[exact] @ np.sqrt(np.arange(2, p + 2)))
    return bool(not exact.all() and np.count_nonzero(np.diff(marks) > 1e-9) < p)


def huber(k: float = 1.345, scale: float | None = None) -> MEstimator:
    """Huber's estimator. The default `k` gives 95% efficiency under normal errors."""
    return Huber(HuberNorm(k), scale=scale)
