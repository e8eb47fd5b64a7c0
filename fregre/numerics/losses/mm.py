"""M-estimators with a redescending ψ, started from the S-estimate and held at its scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.leverage import weighted_gram, whitener
from fregre.numerics.losses.irls import reweight_many, solution_at
from fregre.numerics.losses.loss import Loss, NormLoss, Solution
from fregre.numerics.losses.m_estimator import huber, pooled_variance
from fregre.numerics.losses.m_scale import BREAKDOWN, root_weights
from fregre.numerics.losses.s_estimator import SFit, s_estimate, s_estimate_near, s_path
from fregre.numerics.sandwich import Equations, bread
from fregre.numerics.scales import mad_about_zero, median, untied

# The bisquare with 95% efficiency on normal errors. The digits are lmrob's.
_EFFICIENT_CUTOFF = 4.685061
# Responses are clipped at this many rounding floors. That changes no fit, and keeps powers finite.
_LARGEST_RESPONSE = 1e35
# A row with more leverage than this is fitted exactly, whatever its error.
_FULL_LEVERAGE = 0.99
# The share of the rows that one tied response may hold in the S search.
_TIED_SHARE = 0.25


@dataclass(frozen=True)
class StartedSolution(Solution):
    """A solution with the residuals of its S start, on which its covariance depends."""

    start_residuals: Array


@dataclass(frozen=True)
class Redescending(NormLoss):
    """The M-estimator of a redescending norm. Its S start has a breakdown point of one half."""

    rejects_outliers = True

    def penalised_norms(self) -> list[Any]:
        """There is no penalised S-estimator, so the fit starts from Huber's."""
        return [huber().norm, self.norm]

    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        clipped = _clip(y, floor)
        if (thinned := _start_without_ties(q, clipped, floor)) is not None:
            first = thinned
        elif start is None:
            first = s_estimate(q, clipped, floor)
        else:
            first = s_estimate_near(q, clipped, floor, start)
        last = self._finish(q, clipped, floor, first)
        last = replace(last, residuals=last.residuals + (y - clipped))
        return StartedSolution(**vars(last), start_residuals=clipped - q @ first.coefficients)

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        if not untied(y).all():
            return super().solve_nested(q, y, floor, sizes)
        y = _clip(y, floor)
        path = np.zeros((len(sizes), q.shape[1]))
        for row, size, first in zip(path, sizes, s_path(q, y, floor, sizes), strict=True):
            row[:size] = self._finish(q[:, :size], y, floor, first).coefficients
        return path

    def _finish(self, q: Array, y: Array, floor: float, first: SFit) -> Solution:
        found = reweight_many(
            q[None], y[None], self.norm, first.coefficients[None], floor, first.scale
        )
        return solution_at(q, y, self.norm, floor, first.scale, found)

    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The sandwich of Croux, Dhaene and Hoorelbeke (2003), which is lmrob's default.

        It allows for the error of the scale, which matters when errors are skewed.
        """
        n, p = q.shape
        if solution.scale == 0:
            return np.zeros((p, p))
        assert isinstance(solution, StartedSolution)
        standardised = _clip(solution.residuals, floor) / solution.scale
        weights = solution.weights
        psi = weights * standardised
        slopes = np.asarray(self.norm.psi_deriv(standardised), dtype=np.float64)

        whiten, curved = bread(q, Equations(psi, slopes, weights))
        inverse = whiten @ curved @ whiten.T

        # A level with one accepted row has no residual to show its error, so it gets the mean one.
        whitened = q @ whiten
        alone = weights * np.vecdot(whitened, whitened) > _FULL_LEVERAGE
        meat = weighted_gram(q, np.where(alone, psi @ psi / (n - p), psi**2))

        values = root_weights(solution.start_residuals, np.asarray(solution.scale))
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
        """Huber's formula on the accepted rows. The sandwich is too variable for a Wald test."""
        clipped = replace(solution, residuals=_clip(solution.residuals, floor))
        whiten = whitener(q, solution.weights / solution.weights.mean())
        return pooled_variance(self.norm, clipped) * whiten @ whiten.T


@dataclass(frozen=True)
class Bisquare:
    """Tukey's bisquare, with the interface of statsmodels' norms, which are slow to import."""

    c: float

    def weights(self, z: Array) -> Array:
        return np.maximum(1 - (z / self.c) ** 2, 0) ** 2

    def psi_deriv(self, z: Array) -> Array:
        squares = np.minimum((z / self.c) ** 2, 1)
        return (1 - squares) * (1 - 5 * squares)


@dataclass(frozen=True)
class MM(Redescending):
    """The MM-estimator of Yohai (1987), with the defaults of ``robustbase::lmrob``."""

    norm: Any = field(default=Bisquare(_EFFICIENT_CUTOFF), repr=False)
    method: str = "mm"

    # Its norm is fixed, and a penalised fit, which has no S start, would be no MM-estimate.
    settings = Loss.settings
    penalised_norms = Loss.penalised_norms

    def nearest_penalised(self) -> Loss:
        return Redescending(self.norm)


def _clip(y: Array, floor: float) -> Array:
    return np.clip(y, -_LARGEST_RESPONSE * floor, _LARGEST_RESPONSE * floor)


def _start_without_ties(q: Array, y: Array, floor: float) -> SFit | None:
    """The S-estimate with most rows of a large tie left out, or None if there is no such tie.

    Tied responses, such as blanks or values under a limit of detection, fit a constant model
    exactly. The S-estimate must not prefer that model and call the other rows outliers.
    """
    tied, (n, p) = ~untied(y), q.shape
    others = n - tied.sum()
    count = max(int(others * _TIED_SHARE / (1 - _TIED_SHARE)), 2 * p + 1 - others)
    if tied.sum() <= count:
        return None
    members = np.flatnonzero(tied)[np.argsort(np.vecdot(q, q)[tied], kind="stable")]
    used = ~tied
    used[members[spread_positions(len(members), count)]] = True
    # Rows stay in if they are needed for full rank, as for a level that only tied rows have.
    shares, directions = np.linalg.eigh(q[used].T @ q[used])
    used |= np.abs(q @ directions[:, shares < 1e-10]).sum(axis=1) > 1e-6
    whiten = whitener(q, used)
    found = s_estimate(q[used] @ whiten, y[used], floor)
    coefficients = whiten @ found.coefficients
    # Censored values have real errors, which count in the scale. A minority of ties far from the
    # fit is a missing-value code such as -999, which must not count.
    missed = float(mad_about_zero((y - q @ coefficients)[tied]))
    is_code = others > n / 2 and missed > 2 * mad_about_zero(y[~tied] - median(y[~tied]))
    return SFit(coefficients, found.scale if is_code else max(found.scale, missed))
