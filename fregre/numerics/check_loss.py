"""The exact minimum of the check loss: approach it cheaply, finish by exchanges, then verify."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from fregre.numerics.arrays import EPSILON, Array
from fregre.numerics.simplex import (
    Vertex,
    exchange,
    independent_rows,
    inverse_of,
    line_search,
    loss_slopes,
    noise,
)

MAX_PASSES = 20_000

# These constants set the speed, not the answer.
_MANY_ROWS = 600  # from here on, only the rows near the fit are solved for
_NEAR_ROWS = 1.7  # times √(np)
_DESCENTS = 12
_SAMPLE_ROWS = 300  # at least, in the line search of a descent
_REWEIGHTINGS = 14  # at most
_OVERSHOOT = 1.7  # reweighting falls short, and any factor below 2 still descends
_SMOOTHING = 0.03  # of a typical residual, at first

# Responses are shaken by this share of the rounding floor, so that no two residuals tie.
_SHAKE = 1e-3
# Squares of a smaller tau would underflow.
_LOWEST_TAU = 1e-100


@dataclass(frozen=True)
class Optimum:
    """A fit through p rows."""

    coefficients: Array  # (p,)
    residuals: Array  # (n,), exactly zero for the p rows
    passes: int  # descents, reweightings and exchanges
    converged: bool  # whether the dual solution proves it optimal


def minimise_check_loss(
    basis: Array, y: Array, tau: float, floor: float, start: Array | None = None
) -> Optimum:
    """The regression quantile of `y` on an orthonormal (n, p) `basis`."""
    with np.errstate(all="ignore"):
        return _Search(basis, y, max(tau, _LOWEST_TAU), floor).run(start)


class _Search:
    """One problem, and the passes spent on it so far."""

    def __init__(self, basis: Array, y: Array, tau: float, floor: float) -> None:
        self.basis = basis if basis.flags.forc else np.asfortranarray(basis)
        self.y, self.tau, self.floor = y, tau, floor
        self.passes = 0
        self._tilt: Array | None = None

    def run(self, start: Array | None) -> Optimum:
        basis, y = self.basis, self.y
        coefficients = self._first_guess() if start is None else start
        residuals = y - basis.dot(coefficients)
        while True:
            residuals += self._shake(coefficients) * noise(len(y))
            vertex = self._solve(residuals)
            rows = vertex.rows
            coefficients = lapack.dgesv(basis.take(rows, axis=0), y[rows])[2]
            residuals = y - basis.dot(coefficients)
            residuals[rows] = 0.0
            # A walk through huge responses loses digits, and is repeated from where it ended.
            proven = vertex.optimal and self._sides_hold(vertex, coefficients, residuals)
            self.passes += 1
            if proven or self.passes >= MAX_PASSES:
                return Optimum(coefficients, residuals, self.passes, proven)

    def _first_guess(self) -> Array:
        """Least squares on responses with the wild ones pulled in, moved to the quantile."""
        basis, y = self.basis, self.y
        cap = 4 * _typical(np.abs(y))
        coefficients = np.minimum(np.maximum(y, -cap), cap).dot(basis)
        if self.tau != 0.5:
            ordered = np.sort(_sample(y - basis.dot(coefficients)))
            shift = min(max(ordered[int(self.tau * len(ordered))], -cap), cap)
            coefficients += np.full(len(y), shift).dot(basis)
        return coefficients

    def _shake(self, coefficients: Array) -> float:
        return _SHAKE * self.floor + 4 * EPSILON * blas.dnrm2(coefficients) / math.sqrt(len(self.y))

    def _solve(self, residuals: Array) -> Vertex:
        """Solve on the rows nearest the fit, for as long as the others keep their sides.

        The far rows enter only through the sum of their slopes (Portnoy and Koenker).
        """
        basis = self.basis
        n, p = basis.shape
        size = int(_NEAR_ROWS * math.sqrt(n * p)) + 4 * p
        if n < max(3 * size, _MANY_ROWS):
            return self._finish(basis, residuals)
        reach = np.sqrt(np.einsum("ij,ij->i", basis, basis))
        needed = np.empty(0, dtype=np.intp)
        while 2 * size < n and self.passes < MAX_PASSES:
            self._descend(residuals, size)
            distances = np.abs(residuals) / reach
            distances[needed] = 0.0
            near = distances.argpartition(size)[:size]
            design = np.asfortranarray(basis[near])
            if lapack.dpotrf(design.T.dot(design) - 1e-10 * np.eye(p))[1]:
                needed = independent_rows(basis, _closeness(residuals))
            else:
                slopes = loss_slopes(residuals, self.tau)
                slopes[near] = 0.0
                part = self._finish(design, residuals[near], slopes.dot(basis))
                if part.optimal:
                    rows = near[part.rows]
                    moved = residuals - basis.dot(inverse_of(basis[rows]).dot(residuals[rows]))
                    crossed = np.flatnonzero(moved * slopes < 0)
                    if not len(crossed):
                        slopes[near] = part.slopes
                        return Vertex(rows, slopes, part.exchanges, True)
                    if len(crossed) < size:
                        needed = np.union1d(needed, crossed)
            size *= 2
        return self._finish(basis, residuals)

    def _descend(self, residuals: Array, size: int) -> None:
        """Steepest descent, in place, until a step takes far fewer than `size` rows across.

        In an orthonormal basis, with many rows, that is nearly Newton's method.
        """
        stride = max(1, min(len(residuals) // _SAMPLE_ROWS, size // 100)) | 1
        for _ in range(_DESCENTS):
            gradient = loss_slopes(residuals, self.tau).dot(self.basis)
            change = self.basis.dot(gradient)
            found = line_search(
                residuals[::stride], change[::stride], gradient.dot(gradient) / stride
            )
            if found is None:
                return
            row, passed = found[0] * stride, found[1] * stride
            change *= (1 - 1e-6) * residuals[row] / change[row]
            residuals -= change
            self.passes += 1
            if 5 * passed < size:
                return

    def _finish(self, design: Array, residuals: Array, pull: Array | None = None) -> Vertex:
        """Reweight towards the optimum, then exchange from the rows closest to the fit."""
        sizes = np.abs(residuals)
        typical = _typical(sizes)
        lean = np.full(len(design), 2 * self.tau - 1).dot(design) if self.tau != 0.5 else 0.0
        if pull is not None:
            lean = lean + 2 * pull
        smoothing = _SMOOTHING * typical
        for _ in range(min(2 + design.shape[1] // 2, _REWEIGHTINGS)):
            sizes += smoothing
            weighted = design.T / sizes
            _, step, failed = lapack.dposv(weighted.dot(design), weighted.dot(residuals) + lean)
            if failed or not blas.dnrm2(step) < 1e6 * typical:
                break
            residuals = residuals - design.dot(_OVERSHOOT * step)
            sizes = np.abs(residuals)
            smoothing *= 0.55
            self.passes += 1
        rows = independent_rows(design, _closeness(residuals, typical))
        limit = MAX_PASSES - self.passes
        vertex = exchange(design, residuals, rows, self.tau, limit, self._tie_break, pull)
        self.passes += vertex.exchanges
        return vertex

    def _sides_hold(self, vertex: Vertex, coefficients: Array, residuals: Array) -> bool:
        """Whether each row lies on the side that the dual solution assumes, rounding aside."""
        crossed = residuals * vertex.slopes < 0
        if not np.count_nonzero(crossed):
            return True
        doubted, through = self.basis[crossed], self.basis[vertex.rows]
        shake, rounding = self._shake(coefficients), 8 * EPSILON * blas.dnrm2(coefficients)
        own = shake + rounding * np.linalg.norm(doubted, axis=1)
        passed_on = shake + rounding * np.linalg.norm(through, axis=1)
        errors = own + np.abs(doubted @ inverse_of(through)) @ passed_on
        return bool((np.abs(residuals[crossed]) <= 4 * errors).all())

    def _tie_break(self) -> Array:
        """A unit vector that ranks equal optima by their fitted values.

        Its main term keeps the fit away from extreme responses, whatever their units and order.
        Smaller terms decide between mirror images: first by response, and last by position.
        """
        if self._tilt is None:
            sizes = np.abs(self.y)
            real = sizes[sizes > self.floor]
            middle = np.sort(real)[len(real) // 2] if len(real) else np.inf
            bounded = self.y / (sizes + math.pi * middle)
            costs = bounded + 1e-2 * np.cos(7 * bounded + 1) + 1e-7 * noise(len(sizes))
            self._tilt = costs.dot(self.basis) / blas.dnrm2(costs)
        return self._tilt


def _sample(values: Array) -> Array:
    return values[:: len(values) // 1000 | 1]


def _typical(sizes: Array) -> float:
    """A size that three quarters of these do not exceed."""
    ordered = _sample(sizes).copy()
    ordered.sort()
    return float(ordered[3 * (len(ordered) - 1) // 4])


def _closeness(residuals: Array, typical: float | None = None) -> Array:
    """Weights that favour small residuals, in a range too narrow to favour rounding error."""
    sizes = np.abs(residuals)
    typical = _typical(sizes) if typical is None else typical
    return 1 / (np.fmin(sizes / typical, 1e3) + 1e-4)
