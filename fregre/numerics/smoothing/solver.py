"""A regression on free columns and on curves that each pay a penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array
from fregre.numerics.smoothing.averaging import Average, Averager, Penalty
from fregre.numerics.smoothing.priors import Knots
from fregre.numerics.smoothing.responses import Response

_MAX_SWEEPS = 25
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
        rows = _side_by_side([root @ each.factor for root, each in roots], len(self.problem.axes.T))
        if not self.penalties or (len(self.penalties) == 1 and np.isfinite(self.variance)):
            # A curve that settled its penalty alone is in these coordinates already.
            return rows, np.eye(rows.shape[1])
        upper = np.linalg.qr(np.vstack([rows, np.diag(self._root_penalty)]), mode="r")
        inverse = scipy.linalg.lapack.dtrtri(upper)[0]
        return rows @ inverse, inverse

    @property
    def _root_penalty(self) -> Array:
        return np.sqrt(np.concatenate([np.empty(0), *(each.penalty for each in self.penalties)]))

    @cached_property
    def _of_each_curve(self) -> list[Array]:
        """The rows of the matrix to u that belong to each curve."""
        ends = np.cumsum([0, *(len(each.penalty) for each in self.penalties)])
        return [self._factors[1][start:end] for start, end in pairwise(ends)]

    def _with_free(self, of_curves: Array) -> Array:
        return np.hstack([np.zeros((len(of_curves), self.problem.free.shape[1])), of_curves])

    @cached_property
    def q(self) -> Array:
        return np.hstack([self.problem.free, self.problem.axes @ self._factors[0]])

    @cached_property
    def inverse(self) -> Array:
        parts = zip(self.penalties, self._of_each_curve, strict=True)
        none = np.empty((0, len(self._factors[1])))
        curves = self._with_free(np.vstack([none, *(each.factor @ to_u for each, to_u in parts)]))
        overlap = self.problem.overlap
        return np.vstack([np.eye(len(overlap), curves.shape[1]) - overlap @ curves, curves])

    @cached_property
    def penalty_root(self) -> Array:
        """Rows that complete `q` to orthonormal columns."""
        return self._with_free(self._root_penalty[:, None] * self._factors[1])

    @cached_property
    def spread_root(self) -> Array:
        """Its Gram matrix is the covariance that the doubt about the penalties adds."""
        parts = zip(self.penalties, self._of_each_curve, strict=True)
        none = np.empty((0, len(self._factors[1])))
        return self._with_free(np.vstack([none, *(each.spread.T @ to_u for each, to_u in parts)]))

    @cached_property
    def edfs(self) -> Array:
        """The effective degrees of freedom of each curve."""
        parts = zip(self.penalties, self._of_each_curve, strict=True)
        return np.array([np.sum(1 - each.penalty * np.vecdot(u, u)) for each, u in parts])

    @property
    def edf(self) -> float:
        return self.problem.free.shape[1] + float(self.edfs.sum())

    def solve(self, y: Array) -> Array:
        return np.concatenate([y @ self.problem.free, y @ self.problem.axes @ self._factors[0]])

    @cached_property
    def solved(self) -> Array:
        return self.solve(self.response.pseudo)


class Penalised:
    """The columns of a regression, with the curves' made orthogonal to the free ones."""

    def __init__(self, free: Array, curves: Sequence[Curve]) -> None:
        """`free` (n, p) has orthonormal columns."""
        self.free, self.curves = free, curves
        columns = _side_by_side([curve.columns for curve in curves], len(free))
        self.overlap = free.T @ columns
        columns -= free @ self.overlap
        if columns.shape[0] > columns.shape[1] > 0:
            self.axes, root = scipy.linalg.qr(
                columns, mode="economic", overwrite_a=True, check_finite=False
            )
        else:
            rank = min(columns.shape)
            self.axes, root = np.eye(len(free), rank), columns[:rank]
        ends = np.cumsum([0, *(curve.columns.shape[1] for curve in curves)])
        self.roots = [
            root[:, start:end]
            * (np.linalg.norm(root[:, start:end]) > _ALIASED * np.linalg.norm(curve.columns))
            for curve, (start, end) in zip(curves, pairwise(ends), strict=True)
        ]

    def fit(self, response: Response, norms: Sequence[Any]) -> Ridge:
        """Settle the penalties under each of `norms` in turn, a curve at a time."""
        if not self.curves:
            ridge = self.fit_with((), response, norms)
            left = response.pseudo - self.free @ ridge.solved
            return Ridge(self, response, (), left @ left / self.freedom(response.design_effect))
        count = len(self.curves)
        penalties: dict[int, Penalty] = {}
        kernels: dict[int, Array] = {}
        parts = np.zeros((count, self.axes.shape[1]))
        for norm in norms:
            for _ in range(_MAX_SWEEPS if count > 1 else 1):
                before = parts.copy()
                for j in range(count):
                    turn = _Turn(self, j, [kernel for k, kernel in kernels.items() if k != j])
                    response.settle(turn.smooth, norm)
                    penalties[j], parts[j] = turn.averager.penalty(turn.last), turn.own_part
                    if count > 1:
                        seen = self.roots[j] @ penalties[j].prior_factor
                        kernels[j] = seen @ seen.T
                moved = np.linalg.norm(parts - before, axis=1).max()
                if moved <= _SWEEP_TOLERANCE * np.sqrt(turn.last.variance):
                    break
        return Ridge(self, response, tuple(penalties.values()), turn.last.variance)

    def fit_with(
        self, penalties: Sequence[Penalty], response: Response, norms: Sequence[Any]
    ) -> Ridge:
        """The fit under penalties that other rows settled."""
        ridge = Ridge(self, response, tuple(penalties), np.nan)
        q, edf = ridge.q, ridge.edf
        for norm in norms:
            response.settle(lambda y, _: (q @ (y @ q), edf), norm)
        return ridge

    def freedom(self, design_effect: float) -> float:
        """How many independent rows the free columns leave."""
        return max(len(self.free) / design_effect - self.free.shape[1], 1.0)


class _Turn:
    """One curve's turn. The others keep their penalties, which makes them part of the errors."""

    def __init__(self, problem: Penalised, position: int, kernels: list[Array]) -> None:
        self._problem = problem
        root = whitened = problem.roots[position]
        self._whitener, self._others_edf = None, float(problem.free.shape[1])
        if kernels:
            covariance = np.sum(kernels, axis=0)
            covariance[np.diag_indices(len(root))] += 1 + 10 * EPSILON * covariance.trace()
            self._lower = np.linalg.cholesky(covariance)
            self._whitener = scipy.linalg.lapack.dtrtri(self._lower, lower=1)[0]
            self._others_edf += len(root) - float(np.vdot(self._whitener, self._whitener))
            whitened = self._whitener @ root
        self.averager = Averager(whitened, problem.curves[position].knots.priors, root)
        images = (
            self.averager.images
            if self._whitener is None
            else self._whitener.T @ self.averager.images
        )
        # What a unit of posterior variance along each direction adds to the hat matrix's trace.
        self._traces = np.vecdot(images.T, images.T)
        self.last: Average

    @property
    def own_part(self) -> Array:
        """The curve's fitted values, along the problem's axes."""
        return self.last.fitted if self._whitener is None else self._lower @ self.last.fitted

    def smooth(self, y: Array, design_effect: float) -> tuple[Array, float]:
        problem, whitener = self._problem, self._whitener
        left = y - problem.free @ (y @ problem.free)
        along = left @ problem.axes
        left -= problem.axes @ along
        t = along if whitener is None else whitener @ along
        counts = len(y) / design_effect, problem.freedom(design_effect)
        self.last = self.averager.average(t, float(left @ left), *counts)
        unfitted = t - self.last.fitted
        left += problem.axes @ (unfitted if whitener is None else unfitted @ whitener)
        return y - left, self._others_edf + float(self.last.mean_variances @ self._traces)


def _side_by_side(blocks: list[Array], rows: int) -> Array:
    """A new matrix in Fortran order, also of no blocks."""
    return np.vstack([np.empty((0, rows)), *(block.T for block in blocks)]).T
