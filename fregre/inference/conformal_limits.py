"""The one conformal procedure: score held-out rows, then rank the limits that they imply.

Split conformal prediction has one model, CV+ has one for each fold, and the jackknife+ has one for
each row (Barber, Candès, Ramdas and Tibshirani, 2021).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.core.learner import Learner, Model
from fregre.core.refits import attempts, require_refittable, successes
from fregre.design.data import Call, Data, Samples
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.errors import CalibrationWarning, warn
from fregre.inference.prediction import Intervals, interval_fields
from fregre.methods.linear.bands import percent
from fregre.numerics.arrays import Array, Rows, row_slices
from fregre.numerics.linalg.threads import one_thread

# New rows are taken in blocks whose candidate limits fit in about this many numbers.
_BLOCK_NUMBERS = 1_000_000
# Keeps (c + 1)(1 − α) from rounding up past a whole number.
_ROUNDING = 1e-9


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

    def _facts(self) -> dict[str, Any]:
        ncomp = "chosen in each fold" if isinstance(self.ncomp, list) else self.ncomp
        return {
            **({"Components": ncomp} if ncomp else {}),
            "Calibration rows": len(self.calibration_scores),
            "Residual quantile": self.residual_quantile,
            **({"Failed folds": self.n_failed} if self.n_failed else {}),
        }


@dataclass(frozen=True)
class Fold:
    """Held-out rows, their absolute errors, and the predictions of the model that left them out."""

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


def refitted_intervals(
    call: Call,
    learner: Learner,
    held_out: list[Rows],
    new: Samples,
    alpha: float,
    kind: str,
    progress: bool,
) -> ConformalIntervals:
    """Learn the model without each set of held-out rows in turn, and calibrate on their errors."""
    require_refittable(learner.layout, call.data)
    require_finite(learner.layout, new.data)

    def fold(rows: Rows) -> Fold:
        learned = learner.fit(call.data.take(np.delete(np.arange(len(call.data)), rows)))
        scores = absolute_errors(learned.model, call.data.take(rows))
        return Fold.of(learned.model, rows, scores, new.data, learned.learner.layout)

    with one_thread:
        fitted = successes(attempts(fold, held_out), len(held_out), "folds", progress)
        folds = [each for _, each in fitted]
    lost = len(held_out) - len(folds)
    return conformal_intervals(folds, call.samples, new, alpha, kind, call.response, lost, progress)


def conformal_intervals(
    folds: list[Fold],
    calibration: Samples,
    new: Samples,
    alpha: float,
    kind: str,
    response: str,
    n_failed: int = 0,
    progress: bool = False,
) -> ConformalIntervals:
    """The intervals that the folds imply. Their rows count the complete rows of `calibration`."""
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

    predictions, lower, upper = limits = np.empty((3, len(new.data)))
    step = 1 + _BLOCK_NUMBERS // (1 if len(folds) == 1 else len(scores))
    for block in with_progress(row_slices(len(new.data), step), "Predicting", show=progress):
        centres = np.column_stack([fold.predict(block) for fold in folds])
        predictions[block] = centres.mean(axis=1)
        lower[block] = -_upper_limits(-centres, scores, owners, rank)
        upper[block] = _upper_limits(centres, scores, owners, rank)

    quantile = float(scores[rank - 1]) if rank <= len(scores) else math.inf
    ncomps = [fold.ncomp for fold in folds]
    return ConformalIntervals(
        *interval_fields(new, limits, f"{percent(alpha)} {kind}", response),
        calibration_scores=scores,
        calibration_indices=calibration.of_complete(np.arange(len(calibration)))[rows],
        residual_quantile=quantile,
        coverage=float(np.mean(scores <= quantile)),
        alpha=alpha,
        ncomp=ncomps[0] if ncomps.count(ncomps[0]) == len(ncomps) else ncomps,
        n_failed=n_failed,
    )


def _upper_limits(centres: Array, scores: Array, owners: Rows, rank: int) -> Array:
    """For each row of `centres`, the `rank`-th smallest of ``centres[row, owners] + scores``.

    `scores` ascends. A score cannot give that limit if it lies further from the `rank`-th score
    than the models' predictions differ, so only the scores near that one are ranked.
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
