"""M-estimators whose ψ falls back to zero, started from the S-estimator and held at its scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.leverage import weighted_gram, whitener
from fregre.numerics.losses.irls import reweight
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.losses.m_scale import BREAKDOWN, slack
from fregre.numerics.losses.s_estimator import SFit, s_estimate, s_estimate_near, s_path

# The bisquare with 95% efficiency on normal errors. The digits are lmrob's.
_EFFICIENT_CUTOFF = 4.685061
# Responses are cut at this many floors, far past any effect, so that their powers stay finite.
_WILDEST = 1e35
# A row with more leverage than this is fitted exactly, whatever its error.
_FULL_LEVERAGE = 0.99
# Where the loss has less than this share of its usual curvature, the fit is not at a clear minimum.
_LEAST_CURVATURE = 0.02


@dataclass(frozen=True)
class StartedSolution(Solution):
    """A solution with the residuals of its S start, on which its covariance depends."""

    start_residuals: Array


@dataclass(frozen=True)
class Redescending(Loss):
    """A redescending statsmodels RLM norm. The S start gives it a breakdown point of one half."""

    norm: Any
    method: str = "m"
    rejects_outliers = True

    @property
    def settings(self) -> dict[str, float | str]:
        return {"norm": type(self.norm).__name__}

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        tame = _tame(y, floor)
        if start is None:
            first = s_estimate(q, tame, floor)
        else:
            first = s_estimate_near(q, tame, floor, start)
        last = self._finish(q, tame, floor, first)
        return StartedSolution(
            last.coefficients,
            last.residuals + (y - tame),
            last.weights,
            last.scale,
            last.iterations,
            last.converged,
            tame - q @ first.coefficients,
        )

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        y = _tame(y, floor)
        path = np.zeros((len(sizes), q.shape[1]))
        for row, size, first in zip(path, sizes, s_path(q, y, floor, sizes), strict=True):
            row[:size] = self._finish(q[:, :size], y, floor, first).coefficients
        return path

    def _finish(self, q: Array, y: Array, floor: float, first: SFit) -> Solution:
        return reweight(q, y, self.norm, first.coefficients, floor, first.scale)

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The sandwich of Croux, Dhaene and Hoorelbeke, which is lmrob's default.

        It allows for the error of the scale, which matters when errors are skewed.
        """
        n, p = q.shape
        if solution.scale == 0:
            return np.zeros((p, p))
        assert isinstance(solution, StartedSolution)
        standardised = _tame(solution.residuals, floor) / solution.scale
        weights = solution.weights
        psi = weights * standardised
        slopes = np.asarray(self.norm.psi_deriv(standardised), dtype=np.float64)

        # In these coordinates the weighted Gram matrix is the identity.
        whiten = whitener(q, weights)
        curvature, axes = np.linalg.eigh(whiten.T @ weighted_gram(q, slopes) @ whiten)
        half = whiten @ axes / np.sqrt(np.maximum(curvature, _LEAST_CURVATURE))
        bread = half @ half.T

        # A level with one accepted row has no residual to show its error: lend it the usual one.
        whitened = q @ whiten
        alone = weights * np.vecdot(whitened, whitened) > _FULL_LEVERAGE
        meat = weighted_gram(q, np.where(alone, psi @ psi / (n - p), psi**2))

        values = slack(solution.start_residuals, np.asarray(solution.scale))
        rho = 1 - values**3
        rho_slope = max(6 * float(values**2 @ (1 - values)), 1e-6)
        drift = (slopes * standardised) @ q / rho_slope
        cross = np.outer(drift, (psi * rho) @ q)
        meat_with_scale = meat - cross - cross.T + np.outer(drift, drift) * (rho @ rho)
        published = meat_with_scale - np.outer(drift, drift) * n * BREAKDOWN**2
        # That estimates the variance of ρ by a difference, which can be negative in small samples.
        if np.linalg.eigvalsh(published - 0.1 * meat)[0] <= 0:
            published = meat
        covariance = solution.scale**2 * bread @ published @ bread
        return 0.5 * (covariance + covariance.T)


def _efficient_bisquare() -> Any:
    from statsmodels.robust.norms import TukeyBiweight

    return TukeyBiweight(_EFFICIENT_CUTOFF)


@dataclass(frozen=True)
class MM(Redescending):
    """Yohai's MM-estimator with the defaults of ``robustbase::lmrob``."""

    norm: Any = field(default_factory=_efficient_bisquare, compare=False, repr=False)
    method: str = "mm"

    @property
    def settings(self) -> dict[str, float | str]:
        return {}


def _tame(y: Array, floor: float) -> Array:
    return np.clip(y, -_WILDEST * floor, _WILDEST * floor)
