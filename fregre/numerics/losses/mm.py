"""M-estimators whose ψ falls back to zero, started from the S-estimator and held at its scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.leverage import weighted_gram, whitener
from fregre.numerics.losses.irls import reweight
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.losses.m_estimator import pooled_variance
from fregre.numerics.losses.m_scale import BREAKDOWN, slack
from fregre.numerics.losses.s_estimator import SFit, s_estimate, s_estimate_near, s_path
from fregre.numerics.sandwich import Equations, bread
from fregre.numerics.scales import mad_about_zero, median
from fregre.numerics.ties import untied

# The bisquare with 95% efficiency on normal errors. The digits are lmrob's.
_EFFICIENT_CUTOFF = 4.685061
# Responses are cut at this many floors, far past any effect, so that their powers stay finite.
_WILDEST = 1e35
# A row with more leverage than this is fitted exactly, whatever its error.
_FULL_LEVERAGE = 0.99
# The share of the rows that one tied response may hold in the S search.
_TIED_SHARE = 0.25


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
        if (thinned := _start_without_ties(q, tame, floor)) is not None:
            first = thinned
        elif start is None:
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
        if not untied(y).all():
            return super().solve_nested(q, y, floor, sizes)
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

        whiten, curved = bread(q, Equations(psi, slopes, weights))
        inverse = whiten @ curved @ whiten.T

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
        covariance = solution.scale**2 * inverse @ published @ inverse
        return 0.5 * (covariance + covariance.T)

    def joint_covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """Huber's formula on the accepted rows, as Wald tests seek out the sandwich's noise."""
        tamed = replace(solution, residuals=_tame(solution.residuals, floor))
        whiten = whitener(q, solution.weights / solution.weights.mean())
        return pooled_variance(self.norm, tamed) * whiten @ whiten.T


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


def _start_without_ties(q: Array, y: Array, floor: float) -> SFit | None:
    """The S-estimate with a large tie thinned out; None if there is none.

    Blanks, or values under a limit of detection, lie on a flat line whatever their curves are.
    """
    tied, (n, p) = ~untied(y), q.shape
    others = n - tied.sum()
    count = max(int(others * _TIED_SHARE / (1 - _TIED_SHARE)), 2 * p + 1 - others)
    if tied.sum() <= count:
        return None
    members = np.flatnonzero(tied)[np.argsort(np.vecdot(q, q)[tied], kind="stable")]
    used = ~tied
    used[members[spread_positions(len(members), count)]] = True
    # A level that only tied rows have must stay.
    shares, directions = np.linalg.eigh(q[used].T @ q[used])
    used |= np.abs(q @ directions[:, shares < 1e-10]).sum(axis=1) > 1e-6
    whiten = whitener(q, used)
    found = s_estimate(q[used] @ whiten, y[used], floor)
    coefficients = whiten @ found.coefficients
    # Censored values miss the line by a real error. A minority far off it is a code, such as -999.
    missed = float(mad_about_zero((y - q @ coefficients)[tied]))
    is_code = others > n / 2 and missed > 2 * mad_about_zero(y[~tied] - median(y[~tied]))
    return SFit(coefficients, found.scale if is_code else max(found.scale, missed))
