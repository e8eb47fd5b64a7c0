"""The one conformal procedure: score held-out rows, then rank the limits that they imply.

Split conformal prediction is the case of one model, CV+ of one for each fold, and the jackknife+
of one for each row.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.core.learner import Learner, Model
from fregre.core.refits import attempts, require_refittable, successes
from fregre.design.data import Data, Samples
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.display.report import Report
from fregre.errors import CalibrationWarning, warn
from fregre.inference.prediction import Intervals
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.results.bands import percent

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
        ncomp = "chosen in each fold" if isinstance(self.ncomp, list) else self.ncomp
        facts = {
            **({"Components": ncomp} if ncomp else {}),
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
    def of(cls, model: Model, rows: Rows, scores: Array, new: Data, layout: Layout) -> "Fold":
        # Keep the model or its predictions, whichever is smaller.
        if len(new) <= sum(len(f.grid) for f in layout.functionals) * sum(layout.ncomps):
            return cls(rows, scores, model.predict(new).__getitem__, layout.ncomp)
        return cls(rows, scores, lambda block: model.predict(new.take(block)), layout.ncomp)


def absolute_errors(model: Model, data: Data) -> Array:
    """The conformal scores of some rows."""
    return np.abs(data.y - model.predict(data))


def held_out_folds(
    procedure: Learner, data: Data, held_out: list[Rows], new: Data, progress: bool
) -> list[Fold]:
    """Run the whole procedure without each set of rows in turn, and score those rows."""
    require_refittable(procedure.layout, data)
    require_finite(procedure.layout, new)

    def fold(rows: Rows) -> Fold:
        learned = procedure.fit(data.take(np.delete(np.arange(len(data)), rows)))
        scores = absolute_errors(learned.model, data.take(rows))
        return Fold.of(learned.model, rows, scores, new, learned.learner.layout)

    with one_thread:
        folds = successes(attempts(fold, held_out), len(held_out), "folds", progress)
        return [each for _, each in folds]


def conformal_intervals(
    folds: list[Fold],
    new: Samples,
    alpha: float,
    *,
    kind: str,
    response: str,
    calibration: Samples,
    n_failed: int = 0,
    progress: bool = False,
) -> ConformalIntervals:
    """The intervals that scored folds imply. Their rows are the complete ones of `calibration`."""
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
        predictions=new.label(predictions, "predictions"),
        lower=new.label(lower, "lower"),
        upper=new.label(upper, "upper"),
        calibration_scores=scores,
        calibration_indices=calibration.of_complete(np.arange(len(calibration)))[rows],
        residual_quantile=quantile,
        coverage=float(np.mean(scores <= quantile)),
        alpha=alpha,
        ncomp=ncomps[0] if ncomps.count(ncomps[0]) == len(ncomps) else ncomps,
        n_failed=n_failed,
        _ids=new.ids,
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
