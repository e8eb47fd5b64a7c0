"""The exact minimum of the check loss of quantile regression.

Reweighted least squares comes close to the minimum, the simplex method finishes, and the dual
solution proves that the result is optimal. With many rows, only those near the fit are solved for
(Portnoy and Koenker, 1997).
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array, Rows
from fregre.numerics.losses.simplex import (
    Vertex,
    exchange,
    independent_rows,
    inverse_of,
    line_search,
    loss_slopes,
    noise,
)

MAX_PASSES = 20_000

# These constants affect the speed but not the result.
_MANY_ROWS = 600  # with at least this many rows, only those near the fit are solved for
_NEAR_ROWS = 1.7  # the number of near rows, in multiples of √(np)
_DESCENTS = 12  # the most steps of steepest descent
_SAMPLE_ROWS = 300  # the fewest rows in the line search of such a step
_REWEIGHTINGS = 14  # the most passes of reweighted least squares
_RELAXATION = 1.7  # reweighting takes steps that are too short, and any factor below 2 descends
_SMOOTHING = 0.03  # is added to each abs(r) in the first weights, as a share of a typical residual
_LONGEST_STEP = 1e6  # in typical residuals; a longer step would lose precision

# A subset of the rows is rank deficient if its Gram matrix has an eigenvalue below this.
_SINGULAR = 1e-10
# Responses are perturbed by this share of the rounding floor, so that no two residuals tie.
_PERTURBATION = 1e-3
# Squares of a smaller tau would underflow.
_LOWEST_TAU = 1e-100


@dataclass(frozen=True)
class Optimum:
    """A fit through p rows."""

    coefficients: Array  # (p,)
    residuals: Array  # (n,), exactly zero for the p rows
    passes: int  # steps of descent, reweightings and simplex exchanges together
    converged: bool  # whether the dual solution proves it optimal


def minimise_check_loss(
    q: Array, y: Array, tau: float, floor: float, start: Array | None = None
) -> Optimum:
    """The regression quantile of `y` on an orthonormal (n, p) `q`."""
    with np.errstate(all="ignore"):
        return _Search(q, y, max(tau, _LOWEST_TAU), floor).run(start)


class _Search:
    """One problem, and the passes spent on it so far."""

    def __init__(self, q: Array, y: Array, tau: float, floor: float) -> None:
        self.q = q if q.flags.forc else np.asfortranarray(q)
        self.y, self.tau, self.floor = y, tau, floor
        self.passes = 0
        self._tie_costs: Array | None = None

    def run(self, start: Array | None) -> Optimum:
        q, y = self.q, self.y
        coefficients = self._first_guess() if start is None else start
        residuals = y - q.dot(coefficients)
        while True:
            residuals += self._perturbation(coefficients) * noise(len(y))
            vertex = self._solve(residuals)
            rows = vertex.rows
            coefficients = scipy.linalg.lapack.dgesv(q.take(rows, axis=0), y[rows])[2]
            residuals = y - q.dot(coefficients)
            residuals[rows] = 0.0
            # A path through huge responses loses precision. It is then repeated from its end.
            proven = vertex.optimal and self._signs_hold(vertex, coefficients, residuals)
            self.passes += 1
            if proven or self.passes >= MAX_PASSES:
                return Optimum(coefficients, residuals, self.passes, proven)

    def _first_guess(self) -> Array:
        """Least squares on winsorised responses, shifted to the quantile of its residuals."""
        q, y = self.q, self.y
        cap = 4 * _typical(y)
        coefficients = np.minimum(np.maximum(y, -cap), cap).dot(q)
        if self.tau != 0.5:
            ordered = np.sort(_sample(y - q.dot(coefficients)))
            shift = min(max(ordered[int(self.tau * len(ordered))], -cap), cap)
            coefficients += np.full(len(y), shift).dot(q)
        return coefficients

    def _perturbation(self, coefficients: Array) -> float:
        length = scipy.linalg.blas.dnrm2(coefficients)
        return _PERTURBATION * self.floor + 4 * EPSILON * length / math.sqrt(len(self.y))

    def _solve(self, residuals: Array) -> Vertex:
        """Solve on the rows nearest the fit, adding rows until no other residual changes its sign.

        The far rows enter only through their summed gradient, as Portnoy and Koenker propose.
        """
        q = self.q
        n, p = q.shape
        size = int(_NEAR_ROWS * math.sqrt(n * p)) + 4 * p
        if n < max(3 * size, _MANY_ROWS):
            return self._finish(q, residuals)
        lengths = np.sqrt(np.einsum("ij,ij->i", q, q))
        needed = np.empty(0, dtype=np.intp)
        sampled = False
        while 2 * size < n and self.passes < MAX_PASSES:
            self._descend(residuals, size)
            distances = np.abs(residuals) / lengths
            distances[needed] = 0.0
            near = distances.argpartition(size)[:size]
            size *= 2
            slopes = loss_slopes(residuals, self.tau)
            slopes[near] = 0.0
            part = self._finish_part(q[near], residuals[near], slopes.dot(q))
            if part is None:
                needed = independent_rows(q, _closeness(residuals, _typical(residuals)))
            elif part.optimal:
                rows = near[part.rows]
                crossed = np.flatnonzero(self._through(rows, residuals) * slopes < 0)
                if not len(crossed):
                    slopes[near] = part.slopes
                    return Vertex(rows, slopes, part.exchanges, True)
                if 2 * len(crossed) < len(near):
                    needed = np.union1d(needed, crossed)
                    continue
            if not sampled:
                residuals, sampled = self._fit_sample(residuals, lengths, size), True
        return self._finish(q, residuals)

    def _fit_sample(self, residuals: Array, lengths: Array, size: int) -> Array:
        """The residuals of an exact fit to about `size` rows, drawn in proportion to `lengths`.

        It helps where descent is slow: with tied responses, or very unequal leverages.
        """
        chances = np.minimum(lengths * (size / lengths.sum()), 1.0)
        drawn = np.flatnonzero(np.random.default_rng(1).random(len(lengths)) < chances)
        chances = chances[drawn]
        part = self._finish_part(self.q[drawn] / chances[:, None], residuals[drawn] / chances)
        return residuals if part is None else self._through(drawn[part.rows], residuals)

    def _through(self, rows: Rows, residuals: Array) -> Array:
        """The residuals once the fit has moved to pass through `rows`."""
        return residuals - self.q.dot(inverse_of(self.q[rows]).dot(residuals[rows]))

    def _finish_part(
        self, design: Array, residuals: Array, far_gradient: Array | None = None
    ) -> Vertex | None:
        """`_finish` on some rows, or None if they are rank deficient, as without a rare level."""
        if np.linalg.eigvalsh(design.T.dot(design))[0] < _SINGULAR:
            return None
        return self._finish(np.asfortranarray(design), residuals, far_gradient)

    def _descend(self, residuals: Array, size: int) -> None:
        """Steepest descent, in place, until a step changes far fewer than `size` signs.

        With an orthonormal design and many rows, this is nearly Newton's method. The length of
        each step is estimated from a sample of the rows.
        """
        stride = min(len(residuals) // _SAMPLE_ROWS, size // 100) | 1
        for _ in range(_DESCENTS):
            gradient = loss_slopes(residuals, self.tau).dot(self.q)
            change = self.q.dot(gradient)
            descent = gradient.dot(gradient) / stride
            found = line_search(residuals[::stride], change[::stride], descent)
            if found is None:
                return
            row, passed = found[0] * stride, found[1] * stride
            # Stopping just short keeps that row's residual from being zero, which has no sign.
            change *= (1 - 1e-6) * residuals[row] / change[row]
            residuals -= change
            self.passes += 1
            if 5 * passed < size:
                return

    def _finish(self, design: Array, residuals: Array, far_gradient: Array | None = None) -> Vertex:
        """Reweight towards the optimum, then exchange from the rows closest to the fit."""
        typical = _typical(residuals)
        residuals = self._reweight(design, residuals, typical, far_gradient)
        rows = independent_rows(design, _closeness(residuals, typical))
        limit = MAX_PASSES - self.passes
        vertex = exchange(design, residuals, rows, self.tau, limit, self._tie_break, far_gradient)
        self.passes += vertex.exchanges
        return vertex

    def _reweight(
        self, design: Array, residuals: Array, typical: float, far_gradient: Array | None
    ) -> Array:
        """The residuals after passes of least squares with weights near 1 / abs(r)."""
        linear_term = np.full(len(design), 2 * self.tau - 1).dot(design) if self.tau != 0.5 else 0.0
        if far_gradient is not None:
            linear_term = linear_term + 2 * far_gradient
        smoothing = _SMOOTHING * typical
        weighted = np.empty_like(design.T)
        for _ in range(min(2 + design.shape[1] // 2, _REWEIGHTINGS)):
            np.divide(design.T, np.abs(residuals) + smoothing, out=weighted)
            gram, moments = weighted.dot(design), weighted.dot(residuals) + linear_term
            _, step, failed = scipy.linalg.lapack.dposv(gram, moments)
            if failed or not scipy.linalg.blas.dnrm2(step) < _LONGEST_STEP * typical:
                break
            residuals = residuals - design.dot(_RELAXATION * step)
            smoothing *= 0.55
            self.passes += 1
        return residuals

    def _signs_hold(self, vertex: Vertex, coefficients: Array, residuals: Array) -> bool:
        """Whether each residual has the sign that the dual solution assumes, up to rounding."""
        crossed = residuals * vertex.slopes < 0
        if not np.count_nonzero(crossed):
            return True
        changed, through = self.q[crossed], self.q[vertex.rows]
        perturbation = self._perturbation(coefficients)
        rounding = 8 * EPSILON * scipy.linalg.blas.dnrm2(coefficients)
        own = perturbation + rounding * np.linalg.norm(changed, axis=1)
        passed_on = perturbation + rounding * np.linalg.norm(through, axis=1)
        errors = own + np.abs(changed @ inverse_of(through)) @ passed_on
        return bool((np.abs(residuals[crossed]) <= 4 * errors).all())

    def _tie_break(self) -> Array:
        """A unit vector that ranks equal optima by their fitted values.

        Its main term keeps the fit away from extreme responses, whatever their units and order.
        Smaller terms decide between symmetric optima, by response, then leverage, then position.
        """
        if self._tie_costs is None:
            sizes = np.abs(self.y)
            real = sizes[sizes > self.floor]
            middle = np.sort(real)[len(real) // 2] if len(real) else np.inf
            bounded = self.y / (sizes + math.pi * middle)
            leverages = np.einsum("ij,ij->i", self.q, self.q)
            costs = bounded + 1e-2 * np.cos(7 * bounded + 1) + 1e-7 * noise(len(sizes))
            costs += 1e-4 * np.cos(7 * leverages / leverages.max() + bounded)
            self._tie_costs = costs.dot(self.q) / scipy.linalg.blas.dnrm2(costs)
        return self._tie_costs


def _sample(values: Array) -> Array:
    return values[:: len(values) // 1000 | 1]


def _typical(values: Array) -> float:
    """A size that about three quarters of the values do not exceed."""
    sizes = np.abs(_sample(values))
    sizes.sort()
    return float(sizes[3 * (len(sizes) - 1) // 4])


def _closeness(residuals: Array, typical: float) -> Array:
    """Weights that favour small residuals. They are bounded, so rounding error cannot decide."""
    return 1 / (np.fmin(np.abs(residuals) / typical, 1e3) + 1e-4)
