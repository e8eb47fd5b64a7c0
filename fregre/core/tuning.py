"""Choosing the number of components by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fregre.core.identifiability import most_components, too_many_components
from fregre.core.learner import Candidates, ErrorCurve, Learned, Learner, Wrapper
from fregre.core.reduction import DIRECTIONS, Coordinates, reduce_curves, refuse_outsized
from fregre.core.refits import successes
from fregre.core.splits import balanced_folds, splits
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.methods.linear.plain_path import is_plain_regression, plain_path
from fregre.methods.linear.search_limit import most_useful
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import EXACT_FLOORS, GROSS_MADS, mad_about_zero, median, rounding_floor
from fregre.numerics.ties import untied

# The share of the largest losses that a trimmed mean leaves out.
TRIMMED_SHARE = 0.2
# Models whose trimmed error is within this factor of the best decide which errors are gross.
_NEARLY_BEST = 1.5
_LINEAR_MADS = 6.0

# Every search goes as far as the first if the data allow, and none beyond the second.
_FEWEST, _MOST = 20, 200
# Beyond this size, robust fits are tried at steps of a twentieth.
_EVERY_SIZE = 40
# Many curves are reduced to this many coordinates more than the largest candidate has.
_SPARE_COORDINATES = 30


@dataclass(frozen=True)
class Tuned(Wrapper):
    """The inner learner, with every ``ncomp="cv"`` settled by cross-validation."""

    k_range: tuple[int, int] | None = None  # None searches as far as a component can help
    nfold: int = 10
    seed: int | None = None
    progress: bool = False

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        """Of several rounds, the curve of the first is reported."""
        rounds = self.inner.candidates(data)
        if not rounds:
            return self.inner.fit(data, kept)
        with one_thread:
            search = _Search(self, data, rounds[0].at(self.layout, 1))
            layout, curves = rounds[0].at(self.layout, 1), []
            for candidates in rounds:
                curve, ranks = search.run(layout, candidates)
                chosen = {j: min(curve.optimal_k, int(ranks[j])) for j in candidates.positions}
                layout = layout.with_ncomp(chosen)
                curves.append(curve)
        held_out = curves[-1].chosen_predictions if len(curves) > 1 else None
        learned = self.inner.with_layout(layout).fit(data, kept)
        return replace(learned, cv=replace(curves[0], held_out=held_out))


class _Search:
    """What all rounds share: the folds, the curves' coordinates and the rows that are scored."""

    def __init__(self, tuned: Tuned, data: Data, smallest: Layout) -> None:
        self.tuned, self.data = tuned, data
        self.lowest, self.most = tuned.k_range or (1, _MOST)
        self.coordinates: list[Coordinates] = []
        pairs = list(zip(smallest.functionals, data.curves, strict=True))
        if any(isinstance(each.basis, Fpc) for each, _ in pairs):
            width = self._width(smallest, self.most) if tuned.k_range else _MOST
            width = max(width, self._width(smallest, 1))
            self.coordinates = [Coordinates.learn(*pair, width) for pair in pairs]
        else:
            require_finite(smallest, data)
        for each in () if tuned.is_screened else self.coordinates:
            refuse_outsized(each.sizes)
        self.folds = balanced_folds(data, tuned.nfold, tuned.seed)
        self.sound = np.ones(len(data), dtype=bool)
        if tuned.is_screened:
            learner, reduced = self._reduced(tuned.layout, DIRECTIONS)
            self.sound = learner.sound_rows(reduced)

    def _width(self, layout: Layout, highest: int) -> int:
        width = max(highest, *layout.ncomps) + _SPARE_COORDINATES
        return max(width, DIRECTIONS) if self.tuned.is_screened else width

    def _reduced(self, layout: Layout, width: int) -> tuple[Learner, Data]:
        data = self.data
        if self.coordinates:
            layout, data = reduce_curves(layout, data, self.coordinates, width)
        return self.tuned.inner.with_layout(layout), data

    def run(self, layout: Layout, candidates: Candidates) -> tuple[ErrorCurve, Rows]:
        """One round: its curve, and the rank of each input that the folds allow."""
        tuned, positions = self.tuned, candidates.positions
        room = int(self.sound.sum() - np.bincount(self.folds, self.sound).max()) - 1
        most = most_components(
            layout, positions, room, min(self.most, int(candidates.k_values[-1]))
        )
        if most < self.lowest:
            raise _too_few_rows(Columns(candidates.at(layout, self.lowest)), self.data)
        if tuned.loss.rejects_outliers and not tuned.k_range:
            # Beyond half as many columns as rows, such a loss can fit any half exactly.
            most = min(most, max(most_components(layout, positions, room // 2, most), _FEWEST))

        if self.data.groups is not None and not tuned.k_range:
            # Far beyond the number of samples, components only tell replicates apart.
            samples = len(np.unique(self.data.groups + 1j * self.data.y))
            most = min(most, max(3 * samples // 2, _FEWEST))

        limit = most if tuned.k_range else min(_FEWEST, most)
        if limit < most and all(isinstance(layout.functionals[j].basis, Fpc) for j in positions):
            possible = replace(candidates, k_values=np.arange(1, most + 1))
            useful = most_useful(
                layout, possible, self.data, self.coordinates, self.sound, tuned.is_robust
            )
            limit = min(max(limit, useful + useful // 4 + 5), most)
        while True:
            tried = replace(candidates, k_values=self._sizes(limit))
            learner, data = self._reduced(layout, self._width(layout, limit))
            curve, ranks = self._error_curve(learner, tried, data)
            if limit == most or curve.k_values[-1] < limit or curve.optimal_k <= 0.9 * limit:
                return curve, ranks
            limit = min(2 * limit, most)

    def _sizes(self, highest: int) -> Rows:
        if self.tuned.k_range or not self.tuned.is_robust:
            return np.arange(self.lowest, highest + 1)
        sizes = list(range(1, min(highest, _EVERY_SIZE) + 1))
        while sizes[-1] < highest:
            sizes.append(min(sizes[-1] + sizes[-1] // 20, highest))
        return np.array(sizes)

    def _error_curve(
        self, learner: Learner, candidates: Candidates, data: Data
    ) -> tuple[ErrorCurve, Rows]:
        folds = self.folds
        predictions = np.full((len(candidates.k_values), len(folds)), np.nan)
        nfold, found = int(folds.max()) + 1, []
        is_plain = self.coordinates and is_plain_regression(learner, data)
        path_of = partial(plain_path, learner) if is_plain else learner.path
        paths = path_of(candidates, data, splits(folds))
        for fold, path in successes(paths, nfold, "folds", self.tuned.progress):
            predictions[:, folds == fold] = path.predictions
            found.append(path.ranks)

        # A fold that kept few rows repeats its largest model, and does not end the search.
        ranks = np.sort(found, axis=0)[len(found) // 2 if learner.is_screened else 0]
        within_rank = candidates.k_values <= ranks[candidates.positions].max()
        k_values, predictions = candidates.k_values[within_rank], predictions[within_rank]
        predicted = ~np.isnan(predictions[0])
        scored = predicted & self.sound if self.sound[predicted].any() else predicted
        loss, floor = learner.loss, EXACT_FLOORS * rounding_floor(data.y)
        misses = (data.y - predictions)[:, scored]
        if data.weights is not None:
            misses *= (data.weights[scored] / data.weights[scored].mean()) ** loss.weight_power
        if learner.is_robust:
            errors = _robust_errors(
                misses, untied(data.y[scored]), loss, floor, learner.is_screened
            )
        else:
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


def _robust_errors(
    misses: Array, judges: Mask, loss: Loss, floor: float, is_screened: bool
) -> Array:
    """The mean loss (L,) of (L, n) errors, without the rows that every good model misses grossly.

    All models are judged by the same rows, and on clean data by nearly all of them. Beyond six
    MADs a squared error grows only linearly, so that one extrapolation cannot decide.
    """
    sizes = np.abs(misses if loss.is_central else misses - median(misses[:, judges])[:, None])
    mads = np.maximum(mad_about_zero(sizes[:, judges]), floor)[:, None]
    losses = loss.prediction_loss(misses)
    if loss.is_central:
        losses *= 1 - np.maximum(1 - _LINEAR_MADS * mads / np.maximum(sizes, floor), 0) ** 2
    if is_screened:
        return losses.mean(axis=1)
    trimmed = trimmed_mean(sizes[:, judges] ** 2)
    are_good = trimmed <= _NEARLY_BEST * trimmed.min()
    # Among many blanks a flat model looks good, so any far more precise one may vouch for a row.
    vouches = are_good[:, None] | (GROSS_MADS**2 * mads < sizes[are_good].min(axis=0))
    return losses[:, (vouches & (sizes <= GROSS_MADS * mads)).any(axis=0)].mean(axis=1)
