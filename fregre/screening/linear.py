"""Which rows `fregre_robust` learns from. docs/methods/robust.md gives the steps and reasons."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.learner import Candidates
from fregre.core.reduction import DIRECTIONS, Coordinates
from fregre.core.splits import assign_folds, generator, splits
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.numerics.scales import median, small_sample_factor, tau_scale, untied
from fregre.screening.curves import (
    UNUSUAL,
    Cloud,
    admissible_rows,
    core_rows,
    distances,
    upper_limit,
)
from fregre.screening.screened import Screen
from fregre.screening.trials import Trial, Trials

_FINAL_K = 1.75
# With fewer rows than this, none can be told to be bad.
_FEWEST_ROWS = 6
_FOLDS = 10
# A group with more than this share of the rows is a kind of sample, such as a batch.
_LARGEST_GROUP = 0.05

# The shares of the core that the start keeps, in turn.
_TRIMS = (0.9, 0.8, 0.7, 0.6)
# Least trimmed squares gives the start instead, if its errors are under this share of those.
_FAR_BETTER = 0.5
# In scales: a row enters with an error within the first, and leaves with one beyond the second.
# The widest set has the third, since Huber's loss bears a few such errors.
_ENTERS, _LEAVES, _LEAVES_WIDEST = 3.0, 4.5, 7.0
# How much wider they get towards the ends of the range, where a linear model is at its worst.
_LENIENCY = 2.5
_ROUNDS = 12
# From this leverage on, a row's error may be another row's fault.
_SWAMPED = 0.1
# A wider set whose scale is over this many times the strict set's hides bad rows behind each other.
_MASKED = 1.5
# A strict set that drops over this share for their errors may have missed the ends of the range.
_STUCK = 0.25

# What a wider set may add to the mean squared error, in squared scales: while components are
# scarce, and once they are not.
_SCARCE_COST, _AMPLE_COST = 0.05, 0.5
# What it may add to that of the strict set's rows, as a share of the variance of y. A crowd of
# unusual curves may add half, since a fit that serves both them and the others has flat slopes.
_HARM = 0.1
# And beyond that, in squared scales over the number of samples, for each of at most so many.
_FLATTERY, _FLATTERING = 6.25, 4
# A crowd has over this share of the rows.
_CROWD = 0.05


def final_loss() -> Loss:
    """The loss for the rows that pass the screen."""
    return huber(_FINAL_K)


@dataclass(frozen=True)
class Verdict:
    """The rows to keep, for each number of components."""

    row_sets: Array  # (sets, n) masks, from the strictest to the widest
    choices: Rows  # (K,), the set for 1 to K components; the last serves for any more
    best_ncomp: int = 1  # stands in for a size that is not one of principal components
    alone: Mask | None = None  # the curves that no others explain

    def rows(self, layout: Layout) -> Mask:
        """While a size is open, those that can tell the sizes apart: none that stands alone."""
        last = len(self.choices)
        if layout.open_positions:
            rows = self.row_sets[self.choices[min(self.best_ncomp, last) - 1 :].max()]
            return rows if self.alone is None else rows & ~self.alone
        pairs = zip(layout.ncomps, layout.functionals, strict=True)
        sizes = [k if isinstance(each.basis, Fpc) else self.best_ncomp for k, each in pairs]
        return self.row_sets[min(self.choices[min(size, last) - 1] for size in sizes or [last])]


@dataclass(frozen=True)
class FpcaScreen(Screen):
    """Judges the rows once, and from that tells which to keep at any size."""

    def __call__(self, layout: Layout, data: Data) -> Mask:
        verdict = judge(layout, _on_coordinates(layout, data))
        return _enough(verdict.rows(layout), layout)

    def path(
        self, candidates: Candidates, layout: Layout, data: Data, trains: Iterable[Rows]
    ) -> Iterator[Array]:
        data = _on_coordinates(layout, data)
        layouts = [candidates.at(layout, k) for k in candidates.values]
        for train in trains:
            verdict = judge(layout, data.take(train))
            yield np.array([verdict.rows(each) for each in layouts])


screen = FpcaScreen()


def _on_coordinates(layout: Layout, data: Data) -> Data:
    for curves in data.curves:
        require_in_memory(curves, "fregre_robust")
    pairs = zip(layout.functionals, data.curves, strict=True)
    found = (Coordinates.learn(functional, curves, DIRECTIONS) for functional, curves in pairs)
    return replace(data, curves=tuple(each.at_least(DIRECTIONS) for each in found))


def _enough(rows: Mask, layout: Layout) -> Mask:
    """`rows`, or all rows if those would leave the fit no error to estimate."""
    return rows | (not layout.open_positions and rows.sum() <= len(Columns(layout)) + 1)


def judge(layout: Layout, data: Data) -> Verdict:
    """The verdict on rows whose curves are orthonormal coordinates. Copies share theirs."""
    marks = sum((np.vecdot(curves, curves) for curves in data.curves), np.zeros(len(data)))
    marks += data.scalars @ np.sqrt(np.arange(2, data.scalars.shape[1] + 2))
    _, rows, samples = np.unique(data.y + 1j * _rounded(marks), True, True)
    if len(rows) < len(data):
        verdict = judge(layout, data.take(rows))
        alone = None if verdict.alone is None else verdict.alone[samples]
        return replace(verdict, row_sets=verdict.row_sets[:, samples], alone=alone)

    far, coded = covariate_outliers(layout, data.scalars)
    judges = untied(data.y) & untied(_rounded(marks)) & ~coded
    everything = np.ones(len(data), dtype=bool)
    if judges.sum() < _FEWEST_ROWS or 2 * coded.sum() >= len(data):
        return Verdict(everything[None], np.zeros(1, dtype=np.intp))
    kinds = _kinds(data)
    folds = _folds(data, kinds, marks)
    clouds = [Cloud.learn(curves, judges, folds) for curves in data.curves]
    trials = Trials(layout, data, clouds, judges, folds)

    ordinary = judges & ~far if _is_most(~far & ~coded) else judges
    core = core_rows(clouds, ordinary) & ~coded & (ordinary | ~far)
    usual = (distances(clouds, core) <= UNUSUAL) & ~coded
    usual = usual if _is_most(usual) else ~coded
    start = _start(trials, core, usual & (ordinary | ~far))
    strict, outside = _settle(trials, start, usual, _LEAVES)

    # A high dose is no code: the response goes where the other rows point.
    is_real = coded & (np.abs(strict.errors[strict.best]) < np.abs(trials.y) / 2)
    coded, far = coded & ~is_real, far & ~is_real

    # A rare kind of sample can be judged only by a fit that has seen others like it.
    remote = ~usual | (strict.leverage > UNUSUAL * median(strict.leverage))
    widest, explained = admissible_rows(clouds, usual, ~coded)
    wider_sets: list[tuple[Mask, Mask, Array | float]] = [
        (explained & remote, explained, np.where(strict.used, _LEAVES, _ENTERS)),
        (widest, widest, _LEAVES_WIDEST),
    ]
    if (usual & ~strict.used).mean() > _STUCK and not usual.all():
        wider_sets.insert(0, (usual, usual, np.where(strict.used, _LEAVES, _ENTERS)))
    found, scale = [(strict, outside)], float(trials.scale(strict.studentised, strict))
    for offered, allowed, leaves in wider_sets:
        start = strict.used | (offered & ~far)
        if not any(np.array_equal(start, trial.used) for trial, _ in found):
            # Only newcomers leave a masked set, or a crowd of them could push sound rows out.
            limits = np.where(found[-1][0].used, np.inf, np.minimum(leaves, _LEAVES))
            masking = _Masking(_MASKED * scale, limits)
            found.append(_settle(trials, start, allowed, leaves, masking))
    return replace(_verdict(trials, found, usual, kinds), alone=~explained)


def _rounded(values: Array) -> Array:
    """Without the last digits, in which products of equal rows can differ."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions, 12), exponents)


def _is_most(rows: Mask) -> bool:
    return bool(2 * rows.sum() > len(rows))


def _kinds(data: Data) -> Array:
    """(groups, n) masks of the large groups whose rows have responses of their own."""
    if data.groups is None:
        return np.empty((0, len(data)), dtype=bool)
    large = np.flatnonzero(np.bincount(data.groups) > _LARGEST_GROUP * len(data))
    members = data.groups == large[:, None]
    return members[[len(np.unique(data.y[rows])) >= _FEWEST_ROWS for rows in members]]


def _folds(data: Data, kinds: Array, marks: Array) -> list[Rows] | None:
    """The rows of each fold, which holds whole groups; None where each row stands alone."""
    if data.groups is None:
        return None
    groups = np.unique(data.groups + 1j * data.y * kinds.any(axis=0), return_inverse=True)[1]
    if groups.max() in (0, len(data) - 1):
        return None
    folds = assign_folds(
        len(data), _FOLDS, generator(None), strata=np.array([marks, data.y]), groups=groups
    )
    return [rows for _, rows in splits(folds)]


def _start(trials: Trials, core: Mask, pool: Mask) -> Mask:
    """The core, trimmed a little at a time, unless another half of the `pool` fits far better."""
    columns, used = trials.design(core)[0], core
    for share in _TRIMS:
        trial = trials.run(columns, used, is_start=True)
        sizes = np.abs(trial.studentised - median(trial.studentised[trial.judges]))
        used = core & (sizes <= max(upper_limit(sizes[core & trials.judges], share), trials.floor))
    rival = trials.best_half(columns, pool)
    ours, theirs = (
        median(np.abs(trials.run(columns, rows, is_start=True).studentised[pool & trials.judges]))
        for rows in (used, rival)
    )
    slack = small_sample_factor(int(rival.sum() / trials.replicates) // 2)
    return rival if theirs * slack < _FAR_BETTER * ours else used


@dataclass(frozen=True)
class _Masking:
    """What a wider set does once its scale passes the `ceiling`."""

    ceiling: float  # stands in for the scale while that is above
    leaves: Array  # (n,), the limits from then on


def _settle(
    trials: Trials,
    used: Mask,
    allowed: Mask,
    leaves: Array | float,
    masking: _Masking | None = None,
) -> tuple[Trial, Array]:
    """Learn from `used`, let `allowed` rows enter and leave by their errors, and repeat.

    Returns the last trial, and the orthogonal distances of its design.
    """
    was_masked = False
    for round_ in range(_ROUNDS):
        if round_ < 2:  # later rounds move too few rows to turn the components
            columns, outside = trials.design(used)
        trial = trials.run(columns, used)
        scale = float(trials.scale(trial.studentised, trial))
        is_masked = False
        if masking and scale > masking.ceiling:
            is_masked = was_masked = True
            scale, leaves = masking.ceiling, masking.leaves
        limits = np.where(used, leaves, _ENTERS) * scale * _leniency(trials.y, trial, was_masked)
        sizes = np.where(allowed, np.abs(trial.studentised) / limits, np.inf)
        # Masked rows, or one of a small level, spoil the others' errors, so the worst leave first.
        worst = sizes[used & allowed].max(initial=0)
        swamped = used & (is_masked | (trial.leverage > _SWAMPED))
        passed = sizes <= np.where(swamped, max(worst / 2, 1), 1)
        if not _is_most(passed):
            passed = allowed & (sizes <= np.sort(sizes)[len(sizes) // 2])
        if np.array_equal(passed, used):
            break
        used = passed
    return trial, outside


def _leniency(y: Array, trial: Trial, is_unbounded: bool) -> Array:
    """How many spreads of y both the response and its prediction lie to one side, from 1."""
    observed = y - median(y[trial.judges])
    predicted = observed - trial.errors[trial.best]
    both = np.minimum(np.abs(observed), predicted * np.sign(observed))
    spread = float(tau_scale(observed[trial.judges]))
    if not spread:
        return np.ones(len(y))
    # The strict scale says little about rows far beyond its range, as positives among blanks are.
    return np.maximum(
        np.clip(both / spread, 1, _LENIENCY), is_unbounded * both / spread / _LENIENCY
    )


def _unexplained(y: Array, trial: Trial) -> Array:
    """1 − R² of the held-out errors (K,), on the trial's own rows."""
    return np.mean(trial.errors[:, trial.judges] ** 2, axis=1) / (y[trial.judges].var() + 1e-300)


def _verdict(
    trials: Trials, found: list[tuple[Trial, Array]], usual: Mask, kinds: Array
) -> Verdict:
    """At each size, the widest set that holds its unusual curves and predicts about as well."""
    strict, row_sets = found[0][0], np.array([trial.used for trial, _ in found])
    if len(found) == 1:
        return Verdict(row_sets, np.zeros(1, dtype=np.intp))
    scales = np.minimum.accumulate(trials.scale(strict.errors, strict))
    errors = np.array([trial.errors for trial, _ in found])
    squares = np.minimum(errors**2, (_LEAVES * scales[:, None]) ** 2)
    anywhere = row_sets.any(axis=0)
    losses = np.minimum.accumulate(squares @ anywhere / anywhere.sum(), axis=1)
    harms = (squares @ strict.used).min(axis=1) / strict.used.sum()

    # The strict set looks better than it is for each row that it dropped for its error. A tied
    # row counts as one, since the few untied rows are no measure of its curve.
    omitted = (usual | ~trials.judges) & anywhere & ~strict.used
    dropped = min(omitted.sum(), _FLATTERING * trials.replicates)
    flattery = _FLATTERY * scales[-1] ** 2 * dropped / len(usual)
    shares = np.where((row_sets & ~usual & trials.judges).mean(axis=1) > _CROWD, _HARM / 2, _HARM)
    is_harmless = harms - harms[0] <= shares * trials.y[anywhere].var() + flattery
    eligible = np.tile(is_harmless[:, None], len(scales))
    costs = np.full(losses.shape, _AMPLE_COST)
    for row, cost, (trial, outside) in zip(eligible, costs, found, strict=True):
        # Bad responses can pass in a crowd, which shifts the fit but is not explained by it.
        unhelped = np.abs(trial.errors[trial.best]) > np.abs(strict.errors[strict.best]) / 2
        sides = np.sign(strict.errors[strict.best][trial.used & ~strict.used & usual & unhelped])
        row &= abs(sides.sum()) <= _CROWD * len(usual) + 2 * trials.replicates
        if (unusual := trial.used & ~usual).any():
            cost[: min(strict.best + 1, len(cost) - 1)] = _SCARCE_COST
            row &= np.logical_or.accumulate(median(outside[:, unusual]) <= UNUSUAL)
    # A kind of sample that a wider fit can predict is never set aside for the others' sake.
    covered = np.count_nonzero(2 * (row_sets @ kinds.T.astype(int)) > kinds.sum(axis=1), axis=1)
    eligible[: covered.argmax()], eligible[covered.argmax()] = False, True
    losses = np.where(eligible, losses, np.inf)
    passes = losses <= losses.min(axis=0) + costs * scales**2
    # Or it explains more of its responses' variance, as where most of them are near zero.
    unexplained = np.array([_unexplained(trials.y, trial) for trial, _ in found])
    passes |= eligible & (unexplained < unexplained[0].min())
    return Verdict(row_sets, len(found) - 1 - passes[::-1].argmax(axis=0), strict.best + 2)
