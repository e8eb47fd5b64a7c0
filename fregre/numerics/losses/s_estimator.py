"""The S-estimator (Rousseeuw and Yohai, 1984), which minimises the M-scale of the residuals.

The scale has many local minima, so the search follows the fast-S algorithm of Salibián-Barrera and
Yohai (2006). Many exact fits through p rows each take a reweighting step, the better ones take more
steps, and a few are iterated to convergence. All candidates of a round are held in one array.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fregre.numerics.arrays import Array, Rows, orientation, spread_positions
from fregre.numerics.leverage import weighted_gram
from fregre.numerics.losses.m_scale import improve_scale, m_scale, root_weights, rough_scale
from fregre.numerics.scales import mad_about_zero, median

# Each round of a search: how many candidates enter it, and their reweighting steps.
_FULL_ROUNDS = ((300, 1), (50, 2), (16, 3))
_FINALISTS = 5
_QUICK_DRAWS = 24
_QUICK_ROUNDS = ((6, 2),)
_QUICK_PASSES = 3
# Among this many best candidates, two fits within this many scales count as the same minimum.
_COMPARED = 100
_CLOSE = 0.15

# Candidates compete on a sample of this many rows, or of so many for each coefficient.
_SEARCH_ROWS = 1000
_SEARCH_ROWS_PER_COLUMN = 20
# The number of residuals that are held at once when candidates are evaluated on all rows.
_BATCH_VALUES = 1 << 18

_MAX_PASSES = 200
_TOLERANCE = 1e-7  # root mean square change of the fitted values, over the scale
_TIED = 1e-9
_RIDGE = 1e-12
_SINGULAR = 1e-7
_MONOTONE_PASSES = 8
# A rejected row is tried again when its leverage relative to the accepted rows is above this.
_LOOSE_LEVERAGE = 0.5
_MAX_EXCHANGES = 30


@dataclass(frozen=True)
class SFit:
    """A minimum of the M-scale."""

    coefficients: Array  # (p,)
    scale: float  # at least `floor`, and equal to it when the fit is exact


def s_estimate(q: Array, y: Array, floor: float) -> SFit:
    """The full search. `q` is (n, p) and orthonormal, and `floor` is the size of rounding error."""
    whole, rows = _Problem(q, y, floor), _search_rows(q, y)
    sample, monotone = _Problem(q[rows], y[rows], floor), whole.monotone_fit()
    *_, draws = sample.exact_fits(_FULL_ROUNDS[0][0])
    finalists = sample.compete(np.vstack([monotone, draws]), _FULL_ROUNDS)[:_FINALISTS]
    if len(rows) < len(y):
        # A rare level can be missing from the sample, but not from the monotone fit.
        finalists = np.vstack([monotone, sample.minimum(finalists).coefficients])
    return whole.exchange(whole.minimum(finalists))


def s_estimate_near(q: Array, y: Array, floor: float, start: Array) -> SFit:
    """A short search, for when `start` is a robust fit to similar rows."""
    whole, rows = _Problem(q, y, floor), _search_rows(q, y)
    sample = _Problem(q[rows], y[rows], floor)
    *_, draws = sample.exact_fits(_QUICK_DRAWS)
    best = sample.compete(np.vstack([start, whole.monotone_fit(), draws]), _QUICK_ROUNDS)[0]
    return whole.minimum(np.vstack([start, best]), 2 * _QUICK_PASSES)


def s_path(q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Iterator[SFit]:
    """Short searches on the leading `sizes[i]` columns. Each also starts from the previous fit."""
    rows = _search_rows(q, y)
    sampled, responses = q[rows], y[rows]
    fits = _Problem(sampled[:, : max(sizes)], responses, floor).exact_fits(_QUICK_DRAWS, sizes)
    fit = s_estimate(q[:, : sizes[0]], y, floor)
    monotone = _Problem(q[:, : sizes[0]], y, floor).monotone_fit()
    yield fit
    for size, draws in enumerate(fits, start=1):
        if size in sizes[1:]:
            whole, previous = _Problem(q[:, :size], y, floor), np.zeros(size)
            previous[: len(fit.coefficients)] = fit.coefficients
            monotone = whole.monotone_fit(y - q[:, : len(monotone)] @ monotone, passes=2)
            starts = np.vstack([previous, monotone, draws[:, :size]])
            best = _Problem(sampled[:, :size], responses, floor).compete(starts, _QUICK_ROUNDS)[:1]
            # The sample may lack a rare level, so the monotone fit is then iterated as well.
            finalists = best if len(rows) == len(y) else np.vstack([best, monotone])
            fit = whole.minimum(finalists, _QUICK_PASSES)
            yield fit


def _search_rows(q: Array, y: Array) -> Rows:
    """An even sample of the rows, ordered alike for any order of the input and sign of y."""
    n, p = q.shape
    leverages = np.vecdot(q, q)
    order = np.lexsort((leverages.astype(np.float32), y * (orientation(y, leverages) or 1)))
    return order[spread_positions(n, max(_SEARCH_ROWS, _SEARCH_ROWS_PER_COLUMN * p))]


class _Problem:
    """Steps on one design and response, each for a (b, p) stack of candidates."""

    def __init__(self, q: Array, y: Array, floor: float) -> None:
        self.q, self.y, self.floor = q, y, floor
        self.n, self.p = q.shape
        self.ridge = _RIDGE * np.eye(self.p)

    def residuals(self, candidates: Array) -> Array:
        fitted = candidates @ self.q.T
        return np.subtract(self.y, fitted, out=fitted)

    def grams(self, weights: Array) -> Array:
        if len(weights) <= 2 * self.p:
            return weighted_gram(self.q, weights) + self.ridge
        grams = np.empty((len(weights), self.p, self.p))
        for j in range(self.p):
            products = self.q[:, j:] * self.q[:, j, None]
            grams[:, j, j:] = grams[:, j:, j] = weights @ products
        return grams + self.ridge

    def steps(self, curvatures: Array, gradients: Array) -> Array:
        return np.linalg.solve(self.grams(curvatures), gradients[:, :, None])[:, :, 0]

    def exact_fits(self, count: int, sizes: Sequence[int] = ()) -> Iterator[Array]:
        """For k = 1 to p, `count` fits of the first k columns, each through k random rows.

        This is nonsingular subsampling (Koller, 2012): Gaussian elimination draws another row
        whenever one adds no rank, so every subsample has full rank, however rare a level is.
        Only the fits of all columns, and of as many as one of the rising `sizes`, are of use.
        """
        generator = np.random.default_rng(0)
        draws = generator.random((self.p, count))
        fits = np.zeros((count, self.p))
        # After a random rotation, a pivot is zero only if its row adds no rank. The draws then do
        # not depend on how a factor is coded.
        rotation = np.eye(self.p)
        for start, end in pairwise([0, *sizes, self.p]):
            if (width := end - start) > 1:
                rotation[start:end, start:end] = np.linalg.qr(
                    generator.normal(size=(width, width))
                ).Q
        # directions[j] changes no fitted value of the rows drawn so far.
        directions = np.repeat(rotation[:, None], count, axis=1)
        for k, direction in enumerate(directions):
            direction /= np.sqrt(np.vecdot(direction, direction))[:, None]
            rows = (draws[k] * self.n).astype(np.intp)
            pivots = np.vecdot(self.q[rows], direction)
            stuck = np.flatnonzero(np.abs(pivots) <= _SINGULAR)
            if len(stuck):
                moves = direction[stuck] @ self.q.T
                usable = (np.abs(moves) > _SINGULAR).cumsum(axis=1)
                turn = (draws[k, stuck] * self.n % 1) * usable[:, -1]
                rows[stuck] = (usable > turn[:, None]).argmax(axis=1)
                found = moves[np.arange(len(stuck)), rows[stuck]]
                pivots[stuck] = np.where(usable[:, -1], found, np.inf)
            drawn, unit = self.q[rows], direction / pivots[:, None]
            fits = fits + (self.y[rows] - np.vecdot(drawn, fits))[:, None] * unit
            later = directions[k + 1 :]
            later -= np.vecdot(later, drawn)[:, :, None] * unit
            yield fits

    def monotone_fit(self, residuals: Array | None = None, passes: int = _MONOTONE_PASSES) -> Array:
        """Approximately the L1 fit. Random subsamples are seldom clean with many columns."""
        if residuals is None:
            residuals = self.y - median(self.y)
        for _ in range(passes):
            least = max(0.5 * float(mad_about_zero(residuals)), self.floor)
            weights = least / np.maximum(np.abs(residuals), least)
            fit = self.steps(weights[None], (weights * self.y)[None] @ self.q)[0]
            residuals = self.residuals(fit)
        return fit

    def compete(self, candidates: Array, rounds: Sequence[tuple[int, int]]) -> Array:
        """Improve and select candidates in rounds. Returns the last ones, smallest scale first."""
        residuals = self.residuals(candidates)
        scales = rough_scale(residuals, self.p, self.floor)
        for entrants, steps in rounds:
            best = self.ranking(candidates, scales)[:entrants]
            candidates, residuals, scales = candidates[best], residuals[best], scales[best]
            for _ in range(steps):
                weights = root_weights(residuals, scales)
                weights *= weights
                residuals *= weights
                candidates = candidates + self.steps(weights, residuals @ self.q)
                residuals = self.residuals(candidates)
                scales = improve_scale(residuals, self.p, self.floor, scales)
        return candidates[self.ranking(candidates, scales)]

    def ranking(self, candidates: Array, scales: Array) -> Rows:
        """Order by ascending scale, but put last any candidate that is close to a better one."""
        order = scales.argsort(kind="stable")
        leaders = candidates[order[:_COMPARED]]
        leaders = (leaders - leaders[0]) / scales[order[0]]
        lengths = np.vecdot(leaders, leaders)
        close = lengths[:, None] + lengths - 2 * leaders @ leaders.T < self.n * _CLOSE**2
        repeats = close.argmax(axis=1) < np.arange(len(leaders))
        order[:_COMPARED] = order[repeats.argsort(kind="stable")]
        return order

    def minimum(self, candidates: Array, passes: int = _MAX_PASSES) -> SFit:
        """Iterate each candidate to its local minimum, and return the best."""
        residuals = self.residuals(candidates)
        scales = m_scale(residuals, self.p, self.floor)
        each = np.arange(len(candidates))
        for _ in range(passes):
            values = root_weights(residuals, scales)
            weights = values * values
            gradients = (weights * residuals) @ self.q
            curvatures = np.concatenate([weights, 5 * weights - 4 * values])
            both = self.steps(curvatures, np.concatenate([gradients, gradients]))
            # Reweighting always descends, but slowly, so a longer step and Newton's are tried too.
            steps = np.concatenate([both, 3 * both[: len(each)]]).reshape(3, -1, self.p)
            trials = self.residuals(candidates + steps)
            values = root_weights(trials, scales)
            gains = np.vecdot(values * values, values)
            gains[1] += 1e-13 * self.n  # near the minimum only rounding tells the three apart
            choice = gains.argmax(axis=0), each
            step, residuals = steps[choice], trials[choice]
            candidates = candidates + step
            scales = improve_scale(residuals, self.p, self.floor, scales)
            if (np.vecdot(step, step) <= self.n * (_TOLERANCE * scales + self.floor) ** 2).all():
                break
        scales = m_scale(residuals, self.p, self.floor)
        # Two rows of a level that disagree give two equal minima. Take the smaller coefficients.
        tied = np.flatnonzero(scales <= scales.min() * (1 + _TIED))
        best = tied[np.vecdot(candidates, candidates)[tied].argmin()]
        return SFit(candidates[best], float(scales[best]))

    def exchange(self, fit: SFit) -> SFit:
        """Move the fit through rejected rows of high leverage, as long as that lowers the scale.

        A random subsample seldom has a regular row in every level of a factor, and reweighting
        cannot reject an outlier that a level's coefficient fits exactly.
        """
        batch = max(_BATCH_VALUES // self.n, 2)
        tried = np.zeros(self.n, dtype=bool)
        for _ in range(_MAX_EXCHANGES):
            residuals = self.residuals(fit.coefficients)
            weights = root_weights(residuals, np.asarray(fit.scale)) ** 2
            rejected = np.flatnonzero((weights == 0) & ~tried)
            directions = self.q[rejected] @ np.linalg.inv(self.grams(weights[None])[0])
            leverages = np.vecdot(directions, self.q[rejected])
            loose = np.argsort(-leverages)[: min(batch, (leverages > _LOOSE_LEVERAGE).sum())]
            if not len(loose):
                break
            lengths = residuals[rejected[loose]] / leverages[loose]
            moved = fit.coefficients + lengths[:, None] * directions[loose]
            ranked = self.compete(moved, ((batch, 2),))
            finalists = np.vstack([fit.coefficients, self.combine(fit, ranked), ranked[:2]])
            before, fit = fit, self.minimum(finalists)
            if fit.scale >= before.scale * (1 - _TIED):
                tried[rejected[loose]] = True
        return fit

    def combine(self, fit: SFit, neighbours: Array) -> Array:
        """Add up those moves from `fit` to its neighbours that lower the loss."""
        scale, best, most = np.asarray(fit.scale), fit.coefficients, -np.inf
        for neighbour in (fit.coefficients, *neighbours):
            trial = best + (neighbour - fit.coefficients)
            values = root_weights(self.residuals(trial), scale)
            gain = (values * values) @ values
            if gain > most + _TIED * self.n:
                best, most = trial, gain
        return best
