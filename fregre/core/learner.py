"""The learner seam: from `Data` to a `Model` that predicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fregre.core.refits import attempts, require_refittable, successes
from fregre.core.splits import Split, splits
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.losses.loss import Loss


class Model(ABC):
    """All that prediction needs."""

    @abstractmethod
    def predict(self, data: Data) -> Array:
        """Predictions (n,). A row whose curves are not finite gets NaN or inf."""

    def state(self) -> dict[str, Any]:
        """What the model is, as JSON values and arrays. The keys are part of the file format."""
        raise ValueError(f"A {type(self).__name__} cannot be saved.")


@dataclass(frozen=True)
class Candidates:
    """One round of a search: each `ncomp` to try for some functional inputs, the others held."""

    positions: list[int]
    k_values: Rows  # (L,), ascending

    def at(self, layout: Layout, ncomp: int) -> Layout:
        return layout.with_ncomp(dict.fromkeys(self.positions, int(ncomp)))


@dataclass(frozen=True)
class FoldPath:
    """What each candidate predicts for the held-out rows of one fold."""

    predictions: Array  # (L, rows)
    ranks: tuple[int, ...]  # how many components each functional input could have


@dataclass(frozen=True)
class ErrorCurve:
    """The out-of-fold error at each number of components."""

    k_values: Rows  # (L,)
    errors: Array  # (L,)
    optimal_k: int
    predictions: Array  # (L, n), NaN in the rows of failed folds
    folds: Rows  # (n,)
    n_failed: int
    held_out: Array | None = None  # (n,), after several rounds: the predictions of the final sizes

    @property
    def chosen_predictions(self) -> Array:
        """The out-of-fold predictions (n,) of the model that was chosen."""
        if self.held_out is not None:
            return self.held_out
        return self.predictions[self.k_values == self.optimal_k][0]

    def among(self, rows: Rows, n: int) -> "ErrorCurve":
        """The curve of some `rows` among n, of which the others were in no fold."""
        predictions, folds = np.full((len(self.k_values) + 1, n), np.nan), np.full(n, -1)
        predictions[:, rows] = np.vstack([self.predictions, self.chosen_predictions])
        folds[rows] = self.folds
        return replace(self, predictions=predictions[:-1], folds=folds, held_out=predictions[-1])


@dataclass(frozen=True, kw_only=True)
class Learned:
    """A model, and what was settled on the way to it. A subclass adds a learner's workings."""

    model: Model
    learner: "Learner"  # with no setting left open
    kept: Rows | None = None  # the rows learned from, if there was a screen
    cv: ErrorCurve | None = None
    converged: bool = True


class Learner(ABC):
    """A way to learn. Instances are frozen dataclasses; only `fit` has to be written."""

    layout: Layout
    loss: Loss

    @property
    def is_robust(self) -> bool:
        return self.loss.resists_outliers

    @property
    def is_screened(self) -> bool:
        """Whether it may set rows aside."""
        return False

    def sound_rows(self, data: Data) -> Mask:
        """The rows that it learns from or, while settings are open, that a search should score."""
        return np.ones(len(data), dtype=bool)

    def with_layout(self, layout: Layout) -> Self:
        return replace(self, layout=layout)  # type: ignore[type-var]

    @abstractmethod
    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        """Learn from `data`, or from its rows `kept`. Raises `RankError` if they do not suffice."""

    def candidates(self, data: Data) -> list[Candidates]:
        """The rounds of a search: the open terms together, then each of several alone."""
        positions, rounds = self.layout.open_positions, []
        for some in (
            [positions, *([j] for j in positions if len(positions) > 1)] if positions else []
        ):
            points = max(len(self.layout.functionals[j].grid) for j in some)
            highest = min(points, len(data))
            rounds.append(Candidates(some, np.arange(1, highest + 1)))
        return rounds

    def path(
        self, candidates: Candidates, data: Data, splits: Iterable[Split]
    ) -> Iterator[FoldPath | Exception]:
        """For each split in turn, the held-out predictions of every candidate, or why not."""
        return attempts(lambda split: self.fold_path(candidates, data, *split), splits)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """`path` for one split."""
        layouts = [candidates.at(self.layout, k) for k in candidates.k_values]
        models = (self.with_layout(layout).fit(data.take(train)).model for layout in layouts)
        predictions = np.array([model.predict(data.take(test)) for model in models])
        return FoldPath(predictions, layouts[-1].ncomps)

    def fit_many(
        self, data: Data, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | Exception]:
        """The model of each set of rows in turn, or why there is none.

        `guess` (n,) holds fitted values to start from. A loss with several minima then tends to
        the nearest, so held-out rows need `guess=None`.
        """

        def refit(rows: Rows) -> Model:
            learned = self.fit(data.take(rows))
            if not learned.converged:
                raise RankError("The solver did not converge.")
            return learned.model

        return attempts(refit, row_sets)


@dataclass(frozen=True)
class Wrapper(Learner):
    """A learner that adds a stage to another one."""

    inner: Learner

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.inner.layout

    @property
    def loss(self) -> Loss:  # type: ignore[override]
        return self.inner.loss

    @property
    def is_robust(self) -> bool:
        return self.inner.is_robust

    @property
    def is_screened(self) -> bool:
        return self.inner.is_screened

    def with_layout(self, layout: Layout) -> Self:
        return replace(self, inner=self.inner.with_layout(layout))

    def candidates(self, data: Data) -> list[Candidates]:
        return self.inner.candidates(data)


def out_of_fold(
    learner: Learner,
    data: Data,
    folds: Rows,
    what: str = "folds",
    progress: bool = False,
    quiet: bool = False,
) -> Array:
    """Each row's prediction by the model of the other folds; NaN where there is none.

    Unless `quiet`, it warns of those.
    """
    require_refittable(learner.layout, data)
    predictions = np.full(len(data), np.nan)
    models = learner.fit_many(data, (train for train, _ in splits(folds)))
    total = int(folds.max()) + 1
    for fold, model in enumerate(models) if quiet else successes(models, total, what, progress, 0):
        if isinstance(model, Model):
            predictions[folds == fold] = model.predict(data.take(np.flatnonzero(folds == fold)))
    return predictions
