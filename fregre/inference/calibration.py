"""The one conformal procedure: score held-out rows, then rank the limits that they imply.

Split conformal prediction is the case of one model, CV+ of one for each fold, and the jackknife+
of one for each row.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.design.data import Data, Samples
from fregre.design.finite import require_finite
from fregre.display.progress import with_progress
from fregre.display.report import Report
from fregre.errors import CalibrationWarning, RankError, warn
from fregre.inference.bands import percent
from fregre.inference.prediction import Intervals, label_rows, new_ids
from fregre.inference.refits import warn_of_failures
from fregre.model.engine import Model, Recipe, RefitEngine
from fregre.model.selection import Search, choose_ncomp
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread

# New rows are taken in blocks whose candidate limits fit in about this many numbers.
_BLOCK_NUMBERS = 1_000_000
# Keeps (c + 1)(1 − α) from rounding up past a whole number.
_ROUNDING = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class ConformalIntervals(Intervals):
    """The result of every conformal function.

    Attributes
    ----------
    predictions, lower, upper : shape (n_new,)
        Arrays, or Series for pandas input. They are NaN where a formula's variable is missing.
    calibration_scores : ndarray, shape (c,)
        The absolute errors of the held-out rows, ascending.
    calibration_indices : ndarray of int, shape (c,)
        The row of each score, counted from 0.
    residual_quantile : float
        The ⌈(c + 1)(1 − α)⌉-th score; infinite if there are fewer.
    coverage : float
        The share of the calibration scores up to that one. It says nothing about new samples.
    alpha : float
    ncomp : int, dict or list
        The components used; a list with an entry for each fold, if the folds differ.
    n_failed : int
        Folds that could not be fitted, whose rows have no score.
    """

    calibration_scores: Array
    calibration_indices: Rows
    residual_quantile: float
    coverage: float
    alpha: float
    ncomp: Any
    n_failed: int

    def _report(self) -> Report:
        facts = {
            "Components": "chosen in each fold" if isinstance(self.ncomp, list) else self.ncomp,
            "Calibration rows": len(self.calibration_scores),
            "Residual quantile": self.residual_quantile,
        }
        return self._report_with(facts | ({"Failed folds": self.n_failed} if self.n_failed else {}))


@dataclass(frozen=True)
class Fold:
    """Held-out rows, their absolute errors, and the model that stands for them at new rows."""

    rows: Rows
    scores: Array
    predict: Callable[[Any], Array]  # takes a slice of the new rows
    ncomp: Any

    @classmethod
    def of(cls, model: Model, rows: Rows, scores: Array, new: Data) -> "Fold":
        names = [functional.name for functional in model.design.layout.functionals]
        ncomps = model.design.columns.ncomps
        ncomp = ncomps[0] if len(ncomps) == 1 else dict(zip(names, ncomps, strict=True))
        # Keep the model or its predictions, whichever is smaller.
        if len(new) <= sum(basis.rotation.size for basis in model.design.bases):
            return cls(rows, scores, model.predict(new).__getitem__, ncomp)
        return cls(rows, scores, lambda block: model.predict(new.take(block)), ncomp)


def absolute_errors(model: Model, inputs: Data, y: Array, rows: Rows) -> Array:
    """The conformal scores of some rows."""
    return np.abs(y[rows] - model.predict(inputs.take(rows)))


@dataclass(frozen=True)
class Calibration:
    """A recipe, whose ``ncomp`` may be open, and the rows to learn and calibrate it from."""

    recipe: Recipe
    inputs: Data
    y: Array
    groups: Rows | None  # codes from 0
    progress: bool

    def folds(self, held_out: list[Rows], new: Data) -> list[Fold]:
        """Learn the model without each set of rows in turn, and score those rows."""
        engine = RefitEngine(self.recipe, self.inputs, self.y)
        require_finite(self.recipe.layout, new)
        alone = len(held_out) == 1
        folds, failure = [], None
        with one_thread:
            for rows in with_progress(held_out, "Refitting", show=self.progress and not alone):
                try:
                    model = self._refit(engine, rows, self.progress and alone)
                except RankError as error:
                    failure = f"With {len(rows)} of the {len(self.y)} rows held out: {error}"
                else:
                    scores = absolute_errors(model, self.inputs, self.y, rows)
                    folds.append(Fold.of(model, rows, scores, new))
        if not folds:
            raise RankError(failure)
        warn_of_failures(len(held_out) - len(folds), len(held_out), "folds")
        return folds

    def _refit(self, engine: RefitEngine, held_out: Rows, progress: bool) -> Model:
        rows = np.delete(np.arange(len(self.y)), held_out)
        if all(functional.ncomp != "cv" for functional in self.recipe.layout.functionals):
            return engine.refit(rows)
        # The held-out rows must have no say in the number of components.
        inputs, y = self.inputs.take(rows), self.y[rows]
        groups = self.groups
        if groups is not None:
            groups = np.unique(groups[rows], return_inverse=True)[1]
        layout = choose_ncomp(self.recipe, inputs, y, Search(groups=groups, progress=progress))[0]
        return RefitEngine(replace(self.recipe, layout=layout), inputs, y).refit(np.arange(len(y)))


def conformal_intervals(
    folds: list[Fold],
    new: Samples,
    alpha: float,
    *,
    kind: str,
    response: str,
    complete: Mask | None,
    n_failed: int = 0,
    progress: bool = False,
) -> ConformalIntervals:
    """The intervals that scored folds imply. `complete` marks their rows among all those given."""
    scores = np.concatenate([fold.scores for fold in folds])
    order = np.argsort(scores, kind="stable")
    scores, rows = scores[order], np.concatenate([fold.rows for fold in folds])[order]
    owners = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])[order]
    rank = max(math.ceil((len(scores) + 1) * (1 - alpha) - _ROUNDING), 1)
    if rank > len(scores):
        warn(
            f"{len(scores)} calibration rows are too few for alpha={alpha:g}, which needs "
            f"{math.ceil(1 / alpha - 1 - _ROUNDING)}, so the intervals are infinite. Calibrate on "
            "more rows, or raise alpha.",
            CalibrationWarning,
        )

    predictions, lower, upper = np.empty((3, len(new.data)))
    blocks = list(_blocks(len(new.data), 1 if len(folds) == 1 else len(scores)))
    for block in with_progress(blocks, "Predicting", show=progress):
        centres = np.column_stack([fold.predict(block) for fold in folds])
        predictions[block] = centres.mean(axis=1)
        lower[block] = -_upper_limits(-centres, scores, owners, rank)
        upper[block] = _upper_limits(centres, scores, owners, rank)

    quantile = float(scores[rank - 1]) if rank <= len(scores) else math.inf
    ncomps = [fold.ncomp for fold in folds]
    return ConformalIntervals(
        predictions=label_rows(predictions, new, "predictions"),
        lower=label_rows(lower, new, "lower"),
        upper=label_rows(upper, new, "upper"),
        calibration_scores=scores,
        calibration_indices=rows if complete is None else np.flatnonzero(complete)[rows],
        residual_quantile=quantile,
        coverage=float(np.mean(scores <= quantile)),
        alpha=alpha,
        ncomp=ncomps[0] if ncomps.count(ncomps[0]) == len(ncomps) else ncomps,
        n_failed=n_failed,
        _ids=new_ids(new),
        _title=f"{percent(alpha)} {kind} intervals",
        _response=response,
    )


def _blocks(n: int, width: int) -> Iterator[slice]:
    step = 1 + _BLOCK_NUMBERS // width
    return (slice(start, start + step) for start in range(0, n, step))


def _upper_limits(centres: Array, scores: Array, owners: Rows, rank: int) -> Array:
    """For each row of `centres`, the `rank`-th smallest of ``centres[row, owners] + scores``.

    `scores` ascends, so those further from its `rank`-th than the models disagree need no look.
    """
    if rank > len(scores):
        return np.full(len(centres), np.inf)
    quantile, disagreement = scores[rank - 1], np.ptp(centres, axis=1).max()
    if disagreement == 0:
        return centres[:, 0] + quantile
    first = np.searchsorted(scores, quantile - disagreement)
    near = slice(first, np.searchsorted(scores, quantile + disagreement, side="right"))
    candidates = centres.take(owners[near], axis=1) + scores[near]
    candidates.partition(rank - 1 - first, axis=1)
    return candidates[:, rank - 1 - first]


def calibration_rows(n: int, share: float, groups: Rows | None, rng: np.random.Generator) -> Rows:
    """A random share of the rows, or of their groups, that leaves some on either side."""
    units = np.arange(n) if groups is None else groups
    count, fewest = int(units.max(initial=-1)) + 1, 2 if groups is None else 1
    if count < 2 * fewest:
        raise ValueError(
            f"A split needs at least {2 * fewest} {'rows' if groups is None else 'groups'}; got "
            f"{count}."
        )
    size = min(max(math.floor(count * share + 0.5), fewest), count - fewest)
    return np.flatnonzero(rng.permutation(count)[units] < size)
