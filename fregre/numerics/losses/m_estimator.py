"""M-estimators whose ψ does not fall back to zero, Huber's among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.losses.irls import TOLERANCE, reweight_many, solution_at
from fregre.numerics.losses.line_search import LineSearch
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.losses.m_path import Descent
from fregre.numerics.scales import GROSS_MADS, mad_about_zero
from fregre.numerics.ties import untied

# Passes of the quick solver before the sure one takes over. Most problems need under ten.
_PATIENCE = 24
# A search solves fits of up to this many columns in full, and wider ones well enough to rank them.
_FEW_COLUMNS = 32
_SEARCH_TOLERANCES, _SEARCH_PASSES = (1e-9, 1e-4), 60
# With more columns than this, as from a factor of many levels, a single fit avoids Gram matrices.
_MANY_COLUMNS, _MANY_PASSES = 150, 1000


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
        converged = np.zeros(1, dtype=bool)
        if _MANY_COLUMNS < q.shape[1] <= len(y) / 2:
            limits = TOLERANCE / 100, _MANY_PASSES
            solved, converged, passes = self._descent(q, y, floor).run(
                np.array(q.shape[1:]), start, *limits
            )
            start = solved[0]
        if not converged[0]:
            solved, passes, converged = self._minimise(q[None], y[None], floor, start[None])
        solution = solution_at(
            q, y, self.norm, solved[0], floor, self.scale, passes, bool(converged[0])
        )
        if solution.scale == 0 and self.scale is None and _fits_too_few(q, solution):
            # Any p rows can be fitted exactly, so with p over n / 2 the MAD can sink to zero
            # whatever the noise. The other rows still tell the scale.
            scale = float(mad_about_zero(solution.residuals[solution.weights == 0]))
            return replace(self, scale=scale).solve(q, y, floor, solved[0])
        if solution.scale == 0 and self.scale is None and (rest := untied(y)).mean() < 0.5:
            # Blanks lie on a flat line whatever their curves are, which is no evidence for it.
            scale = float(mad_about_zero((y - q @ (y @ q))[rest]))
            if scale > floor and not solution.weights[rest].any():
                return replace(self, scale=scale).solve(q, y, floor)
        return solution

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        """All sizes descend together, and those that crawl are finished one by one."""
        widths, path = np.asarray(sizes), np.zeros((len(sizes), q.shape[1]))
        is_narrow, fitted = widths <= _FEW_COLUMNS, np.zeros(len(y))
        for some, tolerance in zip((is_narrow, ~is_narrow), _SEARCH_TOLERANCES, strict=True):
            if not len(rows := np.flatnonzero(some)):
                continue
            width = widths[rows[-1]]
            # Clipping what the last fit misses keeps wild responses out of the start.
            cut = GROSS_MADS * (float(mad_about_zero(y - fitted)) or np.inf)
            start = (fitted + np.clip(y - fitted, -cut, cut)) @ q[:, :width]
            path[rows, :width], converged, _ = self._descent(q[:, :width], y, floor).run(
                widths[rows], start, tolerance, _SEARCH_PASSES
            )
            for row in rows[~converged & is_narrow[rows]]:
                near = path[row, : widths[row]]
                near[:] = self.solve(q[:, : len(near)], y, floor, near).coefficients
            fitted = q @ path[rows[-1]]
        return path

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        solved, _, converged = self._minimise(qs, ys, floor, starts)
        return np.where(converged[:, None], solved, np.nan)

    def _descent(self, q: Array, y: Array, floor: float) -> Descent:
        if self.method == "huber":
            return Descent(q, y, lambda r: r.clip(-self.norm.t, self.norm.t, r), floor, self.scale)
        steepest = float(np.max(self.norm.psi_deriv(np.linspace(-3, 3, 60))))
        return Descent(
            q, y, lambda r: self.norm.psi(r.ravel()).reshape(r.shape) / steepest, floor, self.scale
        )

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
        return pooled_variance(self.norm, solution) * np.eye(q.shape[1])


def pooled_variance(norm: Any, solution: Solution) -> float:
    """Huber's formula with his small-sample correction, as ``summary.rlm`` has it."""
    n, p = len(solution.residuals), len(solution.coefficients)
    if solution.scale == 0:
        return 0.0
    pulls = solution.weights * solution.residuals
    slopes = np.asarray(norm.psi_deriv(solution.residuals / solution.scale), np.float64)
    # A fixed scale far below the residuals can leave no row with any slope.
    mean_slope = max(float(slopes.mean()), 1 / n)
    correction = 1 + p * slopes.var(ddof=1) / (n * mean_slope**2)
    return float((pulls @ pulls) / (n - p) * (correction / mean_slope) ** 2)


def _fits_too_few(q: Array, solution: Solution) -> bool:
    """Whether some rows are missed, and those fitted exactly are at most p and their copies."""
    exact, p = solution.weights > 0, q.shape[1]
    marks = np.sort(q[exact] @ np.sqrt(np.arange(2, p + 2)))
    return bool(not exact.all() and np.count_nonzero(np.diff(marks) > 1e-9) < p)


def huber(k: float = 1.345, scale: float | None = None) -> MEstimator:
    """Huber's estimator. statsmodels takes a second to import, so that waits until now."""
    from statsmodels.robust.norms import HuberT

    return MEstimator(HuberT(k), "huber", scale)
