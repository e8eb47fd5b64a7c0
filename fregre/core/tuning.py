"""Choosing any setting of a learner by cross-validation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.learner import FOLDS, Candidates, ErrorCurve, FoldPath, Learned, Learner, Wrapper
from fregre.core.refits import count_failed, in_folds, require_refittable
from fregre.core.splits import balanced_folds, splits
from fregre.design.data import Data
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import (
    EXACT_FLOORS,
    OUTLIER_MADS,
    mad_about_zero,
    median,
    rounding_floor,
    untied,
)

# The share of the largest losses that a trimmed mean leaves out.
TRIMMED_SHARE = 0.2
# Models whose trimmed error is within this factor of the best decide which rows are outliers.
_NEARLY_BEST = 1.5
# With few rows or one large error, a standard error is so large that any model is within it. So it
# counts for at most this share of the least error, which is 5% of an RMSECV.
_LARGEST_MARGIN = 0.1
# Beyond this many MADs a squared error grows only linearly, so one extrapolation cannot decide.
LARGEST_SQUARED_MADS = 6.0


class Search:
    """One search: its folds, the rows that it scores, and how it runs a round."""

    def __init__(self, tuned: "Tuned", data: Data) -> None:
        self.tuned, self.data = tuned, data
        self.regular = self.prepare()
        self.folds = balanced_folds(data, tuned.nfold, tuned.seed)

    def prepare(self) -> Mask:
        """Check the data, and return the rows that are to be scored."""
        require_refittable(self.tuned.layout, self.data)
        return self.tuned.inner.regular_rows(self.data)

    def run(self, learner: Learner, candidates: Candidates) -> tuple[Learner, ErrorCurve]:
        """The learner with the best candidate, and the errors of all."""
        paths = learner.path(candidates, self.data, splits(self.folds))
        curve = self.score(candidates.values, self.gather(paths, candidates)[0])
        return candidates.apply(learner, curve.best), curve

    def gather(
        self, paths: Iterable[FoldPath | Exception], candidates: Candidates
    ) -> tuple[Array, list[FoldPath]]:
        """The (L, n) out-of-fold predictions, and the paths of the folds that succeeded."""
        found = []

        def predictions() -> Iterator[Array | Exception]:
            for path in paths:
                if isinstance(path, Exception):
                    yield path
                else:
                    found.append(path)
                    yield path.predictions.T

        count, progress = len(candidates.values), self.tuned.progress
        return in_folds(predictions(), self.folds, count, progress=progress).T, found

    def score(self, values: Array, predictions: Array) -> ErrorCurve:
        """The error of each candidate, and the simplest one that is about as good as the best.

        That is the one-standard-error rule of Breiman and others (1984), with the standard error
        of the row-by-row differences from the candidate of least error.
        """
        data, tuned = self.data, self.tuned
        predicted = ~np.isnan(predictions[0])
        scored = predicted & self.regular if self.regular[predicted].any() else predicted
        loss, floor = tuned.loss, EXACT_FLOORS * rounding_floor(data.y)
        losses = self.losses(predictions, scored, floor)
        errors = losses.mean(axis=1)
        spreads = (losses - losses[errors.argmin()]).std(axis=1) / np.sqrt(losses.shape[1])
        margins = tuned.standard_errors * np.minimum(spreads, _LARGEST_MARGIN * errors.min())
        # Errors that differ by rounding alone are a tie too.
        margins += 1e-8 * errors.min() + loss.prediction_loss(np.array([floor]))
        best = np.argmax(errors <= errors.min() + margins)
        failed = count_failed(predictions[0], self.folds)
        return ErrorCurve(
            values, errors, values[best].item(), predictions, predictions[best], self.folds, failed
        )

    def losses(self, predictions: Array, scored: Mask, floor: float) -> Array:
        """The (L, rows) losses of the `scored` rows."""
        data, tuned, loss = self.data, self.tuned, self.tuned.loss
        misses = (data.y - predictions)[:, scored]
        if data.weights is not None:
            misses *= (data.weights[scored] / data.weights[scored].mean()) ** loss.weight_power
        if tuned.is_robust:
            return _robust_losses(misses, untied(data.y[scored]), loss, floor, tuned.is_screened)
        return loss.prediction_loss(misses)


@dataclass(frozen=True)
class Tuned(Wrapper):
    """The inner learner, with each of its open settings chosen by cross-validation."""

    search: type[Search] = Search
    k_range: tuple[int, int] | None = None  # the least and greatest number of components to try
    standard_errors: float = 1.0  # how far above the least error a simpler model may lie
    nfold: int = FOLDS
    seed: int | None = None
    progress: bool = False

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        """After several rounds, the curve of the first is the one that is reported."""
        rounds = self.inner.candidates(data)
        if not rounds:
            return self.inner.fit(data, kept)
        with one_thread:
            search, learner, curves = self.search(self, data), self.inner, []
            for candidates in rounds:
                learner, curve = search.run(learner, candidates)
                curves.append(curve)
        chosen = {c.setting: e.best for c, e in zip(rounds, curves, strict=True) if not c.positions}
        reported = replace(curves[0], held_out=curves[-1].held_out)
        return replace(learner.fit(data, kept), cv=reported, chosen=chosen)


def errors_by_fold(curve: ErrorCurve, y: Array) -> tuple[Array, Array]:
    """For each value, the mean and standard error of the folds' MSEs, as fdars reports them."""
    squares = (curve.predictions - y) ** 2
    errors = np.array([squares[:, test].mean(axis=1) for _, test in splits(curve.folds)])
    errors = errors[~np.isnan(errors[:, 0])]
    return errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(len(errors))


def trimmed_mean(losses: Array) -> Array:
    """The mean along the last axis without the largest fifth."""
    n = losses.shape[-1]
    return np.sort(losses, axis=-1)[..., : n - int(TRIMMED_SHARE * n)].mean(axis=-1)


def _robust_losses(
    misses: Array, for_scale: Mask, loss: Loss, floor: float, is_screened: bool
) -> Array:
    """The losses of (L, n) errors, without the rows that are outliers for every good model.

    All models are scored on the same rows, and on clean data on nearly all of them. `for_scale`
    marks the rows from which the scale of the errors is estimated.
    """
    sizes = np.abs(misses if loss.is_central else misses - median(misses[:, for_scale])[:, None])
    mads = np.maximum(mad_about_zero(sizes[:, for_scale]), floor)[:, None]
    losses = loss.prediction_loss(misses)
    if loss.is_central:
        losses *= 1 - np.maximum(1 - LARGEST_SQUARED_MADS * mads / np.maximum(sizes, floor), 0) ** 2
    if is_screened:
        return losses
    trimmed = trimmed_mean(sizes[:, for_scale] ** 2)
    are_good = trimmed <= _NEARLY_BEST * trimmed.min()
    # When most responses are zero, a constant model looks good. So a row also counts if a model
    # fits it far more closely than all the good ones do.
    decide = are_good[:, None] | (OUTLIER_MADS**2 * mads < sizes[are_good].min(axis=0))
    return losses[:, (decide & (sizes <= OUTLIER_MADS * mads)).any(axis=0)]
