"""Penalised regression on some unpenalised ("free") columns and one or more coefficient curves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array, Rows
from fregre.numerics.smoothing.averaging import Average, Averager, Penalty
from fregre.numerics.smoothing.priors import Knots
from fregre.numerics.smoothing.responses import Response, group_sums

# With many curves, backfitting makes fewer sweeps. The fit is exact for the final penalties.
_MOST_STEPS, _FEWEST_SWEEPS = 100, 2
# Sweeps over several curves end when none moves its fitted values by this many standard errors.
_SWEEP_TOLERANCE = 1e-3
# A curve is aliased when the free columns leave less than this share of its length.
_ALIASED = 1e-9


@dataclass(frozen=True)
class Curve:
    """The design columns of one coefficient curve: one for each knot."""

    columns: Array  # (n, K)
    knots: Knots


@dataclass(frozen=True)
class Ridge:
    """A penalised fit, in coordinates where the Gram matrix plus the penalty is the identity.

    The design is the free columns, then those of each curve. Its coefficients are
    ``inverse @ solved``, and the hat matrix is ``q @ q.T``.
    """

    problem: "Penalised"
    response: Response
    penalties: tuple[Penalty, ...]
    variance: float  # of a pseudo-error, times the design effect; NaN if the penalties were given

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """The curves' rows in these coordinates, and the matrix that takes these to each u."""
        roots = zip(self.problem.roots, self.penalties, strict=True)
        rows = np.hstack([root @ each.factor for root, each in roots])
        if len(self.penalties) == 1 and np.isfinite(self.variance):
            # A single curve that estimated its own penalty is in these coordinates already.
            return rows, np.eye(rows.shape[1])
        upper = np.linalg.qr(np.vstack([rows, np.diag(self._root_penalty)]), mode="r")
        inverse = scipy.linalg.lapack.dtrtri(upper)[0]
        return rows @ inverse, inverse

    @property
    def _root_penalty(self) -> Array:
        return np.sqrt(np.concatenate([each.penalty for each in self.penalties]))

    @cached_property
    def _of_each_curve(self) -> list[Array]:
        """The rows of the matrix to u that belong to each curve."""
        ends = np.cumsum([0, *(len(each.penalty) for each in self.penalties)])
        return [self._factors[1][start:end] for start, end in pairwise(ends)]

    def _with_free(self, of_curves: Array) -> Array:
        return np.hstack([np.zeros((len(of_curves), self.problem.free.shape[1])), of_curves])

    def _stacked(self, matrices: Iterable[Array]) -> Array:
        """Apply each curve's matrix to its u, and stack the results in these coordinates."""
        return self._with_free(np.vstack(list(map(np.matmul, matrices, self._of_each_curve))))

    @cached_property
    def q(self) -> Array:
        return np.hstack([self.problem.free, self.problem.axes @ self._factors[0]])

    @cached_property
    def inverse(self) -> Array:
        curves, overlap = self._stacked(p.factor for p in self.penalties), self.problem.overlap
        return np.vstack([np.eye(len(overlap), curves.shape[1]) - overlap @ curves, curves])

    @cached_property
    def penalty_root(self) -> Array:
        """Rows that complete `q` to orthonormal columns."""
        return self._with_free(self._root_penalty[:, None] * self._factors[1])

    @cached_property
    def spread_root(self) -> Array:
        """Its Gram matrix is the covariance that the uncertainty about the penalties adds."""
        return self._stacked(each.spread.T for each in self.penalties)

    @cached_property
    def edfs(self) -> Array:
        """The effective degrees of freedom of each curve."""
        parts = zip(self.penalties, self._of_each_curve, strict=True)
        return np.array([np.sum(1 - each.penalty * np.vecdot(u, u)) for each, u in parts])

    def solve(self, y: Array) -> Array:
        return np.concatenate([y @ self.problem.free, y @ self.problem.axes @ self._factors[0]])

    @cached_property
    def solved(self) -> Array:
        return self.solve(self.response.pseudo)


class Penalised:
    """The columns of a regression, with those of the curves made orthogonal to the free ones."""

    def __init__(self, free: Array, curves: Sequence[Curve], groups: Rows | None) -> None:
        """`free` (n, p) has orthonormal columns."""
        self.free, self.curves, self._groups = free, curves, groups
        columns = np.vstack([curve.columns.T for curve in curves]).T  # in Fortran order, for LAPACK
        self.overlap = free.T @ columns
        columns -= free @ self.overlap
        if columns.shape[0] > columns.shape[1]:
            self.axes, root = scipy.linalg.qr(
                columns, mode="economic", overwrite_a=True, check_finite=False
            )
        else:
            self.axes, root = np.eye(len(free)), columns
        ends = np.cumsum([0, *(curve.columns.shape[1] for curve in curves)])
        self.roots = [
            root[:, start:end]
            * (np.linalg.norm(root[:, start:end]) > _ALIASED * np.linalg.norm(curve.columns))
            for curve, (start, end) in zip(curves, pairwise(ends), strict=True)
        ]

    @cached_property
    def contrasts(self) -> Array | None:
        """Maps a vector along the axes to one whose norm is that of its within-group deviations."""
        if self._groups is None:
            return None
        sizes = group_sums(np.ones((len(self.axes), 1)), self._groups)
        means = group_sums(self.axes, self._groups) / np.sqrt(sizes)
        between, directions = np.linalg.eigh(means.T @ means)
        varies = between < 1 - _ALIASED
        return np.sqrt(1 - between[varies, None]) * directions.T[varies] if varies.any() else None

    def fit(self, response: Response, norms: Sequence[Any]) -> Ridge:
        """Estimate the penalties under each of `norms` in turn, by backfitting over the curves."""
        count = len(self.curves)
        penalties: dict[int, Penalty] = {}
        kernels: dict[int, Array] = {}
        parts = np.zeros((count, self.axes.shape[1]))
        order = self._backfitting_order(response.y)
        for norm in norms:
            for _ in range(max(_MOST_STEPS // count, _FEWEST_SWEEPS) if count > 1 else 1):
                before = parts.copy()
                for j in order:
                    others = [kernel for k, kernel in kernels.items() if k != j]
                    step = _BackfitStep(self, response, j, others)
                    response.iterate(step.smooth, norm)
                    penalties[j], parts[j] = step.averager.penalty(step.last), step.own_part
                    if count > 1:
                        seen = self.roots[j] @ penalties[j].prior_factor
                        kernels[j] = seen @ seen.T
                moved = np.linalg.norm(parts - before, axis=1).max()
                if moved <= _SWEEP_TOLERANCE * np.sqrt(step.last.variance):
                    break
        return Ridge(self, response, tuple(penalties[j] for j in range(count)), step.last.variance)

    def _backfitting_order(self, y: Array) -> list[int]:
        """The curves that covary most with y come first, whatever the order of terms or levels."""
        along = y @ self.axes
        shares = [np.linalg.norm(along @ root) / (np.linalg.norm(root) or 1) for root in self.roots]
        return np.argsort(shares)[::-1].tolist()

    def fit_with(
        self, penalties: Sequence[Penalty], response: Response, norms: Sequence[Any]
    ) -> Ridge:
        """The fit under penalties that were estimated from other rows."""
        ridge = Ridge(self, response, tuple(penalties), np.nan)
        q = ridge.q
        traces = response.squares(q).sum(axis=1)
        for norm in norms:
            response.iterate(lambda y: (q @ (y @ q), traces), norm)
        return ridge


class _BackfitStep:
    """One backfitting step. The other curves keep their penalties and count as random effects."""

    def __init__(
        self, problem: Penalised, response: Response, position: int, kernels: list[Array]
    ) -> None:
        self._problem, self._response = problem, response
        root, priors = problem.roots[position], problem.curves[position].knots.priors
        contrasts = problem.contrasts
        within = None if contrasts is None else contrasts @ root
        self._free_traces = self._held_traces = response.squares(problem.free).sum(axis=1)
        self._whitener: Array | None = None
        if kernels:
            covariance = sum(kernels[1:], start=kernels[0])
            if contrasts is not None:
                within = _whitener(contrasts @ covariance @ contrasts.T) @ within
            self._whitener = whitener = _whitener(covariance)
            taken = response.squares(problem.axes) - response.squares(problem.axes, whitener.T)
            self._held_traces = self._free_traces + taken.sum(axis=1)
            self.averager = Averager(whitener @ root, priors, root, within)
            images = whitener.T @ self.averager.images
        else:
            self.averager = Averager(root, priors, root, within)
            images = self.averager.images
        # What a unit of posterior variance along each direction adds to the traces.
        self._squares = response.squares(problem.axes, images)
        self.last: Average

    @property
    def own_part(self) -> Array:
        """The curve's fitted values, along the problem's axes."""
        if self._whitener is None:
            return self.last.fitted
        return scipy.linalg.solve_triangular(self._whitener, self.last.fitted, lower=True)

    def smooth(self, y: Array) -> tuple[Array, Array]:
        problem, whitener, response = self._problem, self._whitener, self._response
        left = y - problem.free @ (y @ problem.free)
        along = left @ problem.axes
        left -= problem.axes @ along
        t = along if whitener is None else whitener @ along

        # With groups, the model takes every error to be as large as those between groups.
        rows = (len(y) + response.further_cases) / response.design_effect
        shares = response.mix / response.design_effect
        # A copy of a row has no error of its own. Counting it would favour a fit through all rows.
        freedom = rows - float(shares @ self._free_traces + shares[0] * response.copies)
        least = response.least_variance * response.design_effect
        self.last = self.averager.average(t, left @ left, rows, freedom, 1 - shares[0], least)

        unfitted = t - self.last.fitted
        left += problem.axes @ (unfitted if whitener is None else unfitted @ whitener)
        return y - left, self._held_traces + self._squares @ self.last.mean_variances


def _whitener(signal: Array) -> Array:
    """Lower triangular W with WᵀW = (I + signal)⁻¹."""
    diagonal = 1 + 10 * EPSILON * signal.trace()
    lower = np.linalg.cholesky(signal + diagonal * np.eye(len(signal)))
    return scipy.linalg.lapack.dtrtri(lower, lower=1)[0]
