"""Choosing the number of components by cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.errors import RankError
from fregre.learners.identifiability import most_components, too_many_components
from fregre.learners.learner import Candidates, ErrorCurve, Learned, Learner, Wrapper
from fregre.learners.refits import require_refittable, successes
from fregre.learners.splits import balanced_folds, splits
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import EXACT_FLOORS, GROSS_MADS, mad_about_zero, median, rounding_floor

# The share of the largest losses that a trimmed mean leaves out.
TRIMMED_SHARE = 0.2
# Models whose trimmed error is within this factor of the best decide which errors are gross.
_NEARLY_BEST = 1.5

# The search starts with this many components and widens while the best lie at its edge.
_FIRST_LIMIT = 20
_LAST_LIMIT = 80
_EDGE = 2


@dataclass(frozen=True)
class Tuned(Wrapper):
    """The inner learner, with every ``ncomp="cv"`` settled by cross-validation."""

    k_range: tuple[int, int] | None = None  # None searches as far as it pays
    nfold: int = 10
    seed: int | None = None
    progress: bool = False

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        """Of several rounds, the curve of the first is reported."""
        rounds = self.inner.candidates(data)
        if not rounds:
            return self.inner.fit(data, kept)
        require_refittable(self.layout, data)
        folds, curves = balanced_folds(data, self.nfold, self.seed), []
        learner = self.inner.with_layout(rounds[0].at(self.layout, 1))
        with one_thread:
            for candidates in rounds:
                curve, ranks = self._search(learner, candidates, data, folds)
                chosen = {j: min(curve.optimal_k, int(ranks[j])) for j in candidates.positions}
                learner = learner.with_layout(learner.layout.with_ncomp(chosen))
                curves.append(curve)
        return replace(learner.fit(data, kept), cv=curves[0])

    def _search(
        self, learner: Learner, candidates: Candidates, data: Data, folds: Rows
    ) -> tuple[ErrorCurve, Rows]:
        fewest_rows = len(folds) - int(np.bincount(folds).max())
        lowest, limit = self.k_range or (1, _FIRST_LIMIT)
        while True:
            most = min(limit, int(candidates.k_values[-1]))
            highest = most_components(learner.layout, candidates.positions, fewest_rows - 1, most)
            if highest < lowest:
                raise _too_few_rows(Columns(candidates.at(learner.layout, lowest)), data)
            tried = replace(candidates, k_values=np.arange(lowest, highest + 1))
            curve, ranks = self._error_curve(learner, tried, data, folds)
            at_edge = curve.k_values[-1] == limit and curve.optimal_k > limit - _EDGE
            if self.k_range or not at_edge or limit >= _LAST_LIMIT:
                return curve, ranks
            limit *= 2

    def _error_curve(
        self, learner: Learner, candidates: Candidates, data: Data, folds: Rows
    ) -> tuple[ErrorCurve, Rows]:
        """The curve, and each input's lowest rank over the folds."""
        predictions = np.full((len(candidates.k_values), len(folds)), np.nan)
        nfold, found = int(folds.max()) + 1, []
        paths = learner.path(candidates, data, splits(folds))
        for fold, path in successes(paths, nfold, "folds", self.progress):
            predictions[:, folds == fold] = path.predictions
            found.append(path.ranks)

        ranks = np.min(found, axis=0)
        within_rank = candidates.k_values <= ranks[candidates.positions].max()
        k_values, predictions = candidates.k_values[within_rank], predictions[within_rank]
        loss, floor = learner.loss, EXACT_FLOORS * rounding_floor(data.y)
        misses = (data.y - predictions)[:, ~np.isnan(predictions[0])]
        if learner.is_robust:
            misses = misses[:, _not_gross(misses, loss.is_central, floor)]
        errors = loss.prediction_loss(misses).mean(axis=1)
        # Errors that differ by rounding alone are a tie, which the smaller model wins.
        rounding = loss.prediction_loss(np.array([floor]))
        best = int(k_values[np.argmax(errors <= errors.min() * (1 + 1e-8) + rounding[0])])
        return ErrorCurve(k_values, errors, best, predictions, folds, nfold - len(found)), ranks


def _too_few_rows(columns: Columns, data: Data) -> RankError:
    if len(data) <= len(columns):
        return too_many_components(columns, data)
    return RankError(
        f"Cross-validation cannot try ncomp={max(columns.ncomps)}: a fold of these "
        f"{len(data)} curves has too few rows or grid points for {len(columns)} "
        "coefficients. Lower k_range, or give ncomp as a number."
    )


def trimmed_mean(losses: Array) -> Array:
    """The mean along the last axis without the largest fifth."""
    n = losses.shape[-1]
    return np.sort(losses, axis=-1)[..., : n - int(TRIMMED_SHARE * n)].mean(axis=-1)


def _not_gross(misses: Array, is_central: bool, floor: float) -> Mask:
    """The rows (n,) that the better models do not miss grossly, given (L, n) errors.

    All models are then judged by the same rows, and on clean data by nearly all of them.
    """
    sizes = np.abs(misses if is_central else misses - median(misses)[:, None])
    trimmed = trimmed_mean(sizes**2)
    typical = median(sizes[trimmed <= _NEARLY_BEST * trimmed.min()].T)
    return typical <= max(GROSS_MADS * float(mad_about_zero(typical)), floor)
