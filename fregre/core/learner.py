"""The protocols that a method implements: a `Learner` turns `Data` into a `Model`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np

from fregre.core.refits import attempts, in_folds, require_refittable
from fregre.core.saved import saved
from fregre.core.splits import Split, balanced_folds, splits
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.errors import RankError
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import is_lazy, multiply
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss

FOLDS = 10


class Model(ABC):
    """All that prediction needs. To be saved, it is a dataclass that is declared with `saved`."""

    @abstractmethod
    def predict(self, data: Data) -> Array:
        """Predictions (n,). A row whose curves are not finite gets NaN or inf."""

    def features_of(self, data: Data) -> Array:
        """(n, F): a few numbers for each row, which tell it from other rows."""
        probes = (2 + np.cos(np.arange(curves.shape[1]))[:, None] for curves in data.curves)
        return np.hstack([*map(multiply, data.curves, probes), data.scalars])

    def linear_parts(self) -> "LinearParts | None":
        """None unless the prediction is a weighted sum of the layout's columns."""
        return None


@dataclass(frozen=True)
class LinearParts:
    """A linear model, taken apart into its learned preprocessing and the rest."""

    steps: tuple[Steps | None, ...]
    after_steps: Model | None  # None if something acts on the curves before the steps do


@dataclass(frozen=True)
class Candidates:
    """The values that one round of a search tries for one setting, simplest model first."""

    setting: str  # a field of the learner, or "ncomp"
    values: Array  # (L,)
    positions: list[int] = field(default_factory=list)  # for "ncomp", the inputs that share it

    def at(self, layout: Layout, ncomp: int) -> Layout:
        """The layout with one of these numbers of components."""
        return layout.with_ncomp(dict.fromkeys(self.positions, int(ncomp)))

    def apply(self, learner: "Learner", value: Any) -> "Learner":
        """The learner with one of these values."""
        if self.positions:
            return learner.with_layout(self.at(learner.layout, value))
        return learner.with_settings(**{self.setting: value})


@dataclass(frozen=True)
class FoldPath:
    """What each candidate predicts for the held-out rows of one fold."""

    predictions: Array  # (L, rows)
    ranks: tuple[int, ...] = ()  # the most components that each functional input could have


@saved(values="ncomp")
@dataclass(frozen=True)
class ErrorCurve:
    """The cross-validated error at each value of a setting."""

    values: Any  # (L,)
    errors: Annotated[Array, "L"]
    best: Any
    predictions: Annotated[Array, "L n"]  # NaN in the rows of folds that failed
    held_out: Annotated[Array, "n"]  # the predictions of the model that was chosen in the end
    folds: Annotated[Rows, "n"]
    n_failed: int

    def among(self, rows: Rows, n: int) -> "ErrorCurve":
        """The same curve for n rows, of which only these `rows` were in a fold."""
        predictions, folds = np.full((len(self.values) + 1, n), np.nan), np.full(n, -1)
        predictions[:, rows] = np.vstack([self.predictions, self.held_out])
        folds[rows] = self.folds
        return replace(self, predictions=predictions[:-1], folds=folds, held_out=predictions[-1])


@dataclass(frozen=True, kw_only=True)
class Learned:
    """A model, and what was decided on the way to it. A subclass adds a learner's workings."""

    model: Model
    learner: "Learner"  # with no setting left open
    kept: Rows | None = None  # the rows learned from; None for all
    cv: ErrorCurve | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)  # by the search, apart from ncomp
    converged: bool = True
    is_ambiguous: bool = False  # a screen could not tell which of two large sets of rows is right

    # A learner that has these at hand returns them, and so saves a pass over the curves.

    @property
    def features(self) -> Array | None:
        return None

    @property
    def fitted_values(self) -> Array | None:
        return None

    @property
    def residuals(self) -> Array | None:
        return None

    @property
    def robust_weights(self) -> Array | float:
        """The weight of each kept row, from 0 to 1."""
        return 1.0

    @property
    def bootstrap_learner(self) -> "Learner":
        """The learner for samples in which rows repeat."""
        return self.learner

    def held_out(self, data: Data) -> Array:
        """The out-of-fold prediction of each training row, or NaN where there is none."""
        if self.cv is not None:
            return self.cv.held_out
        predictions = np.full(len(data), np.nan)
        if not any(map(is_lazy, data.curves)):
            rows, counted = with_weight(data)
            folds = balanced_folds(counted, FOLDS)
            predictions[rows] = out_of_fold(self.learner, counted, folds, quiet=True)
        return predictions


class Learner(ABC):
    """A way to learn. It is a frozen dataclass of settings, and only `fit` has to be written."""

    layout: Layout
    loss: Loss = LeastSquares()

    @property
    def is_robust(self) -> bool:
        return self.loss.resists_outliers

    @property
    def is_screened(self) -> bool:
        """Whether it may set rows aside."""
        return False

    @property
    def rejects_outliers(self) -> bool:
        """Whether a row can lose all of its influence."""
        return self.is_screened or self.loss.rejects_outliers

    @property
    def layers(self) -> Sequence["Learner"]:
        """This learner and each one inside it, the innermost last."""
        return [self]

    def without(self, stage: type["Wrapper"]) -> "Learner":
        """This learner without its stages of one kind."""
        return self

    def with_settings(self, **settings: Any) -> Self:
        """The same learner, with other values for some fields of the innermost one."""
        return replace(self, **settings)  # type: ignore[type-var]

    def with_layout(self, layout: Layout) -> Self:
        return self.with_settings(layout=layout)

    def regular_rows(self, data: Data) -> Mask:
        """The rows that it learns from or, while settings are open, that a search should score."""
        return np.ones(len(data), dtype=bool)

    @abstractmethod
    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        """Learn from `data`, or from its rows `kept`. Raises `RankError` if they do not suffice."""

    def candidates(self, data: Data) -> list[Candidates]:
        """The rounds of the search for the settings that are open."""
        return []

    def path(
        self, candidates: Candidates, data: Data, splits: Iterable[Split]
    ) -> Iterator[FoldPath | Exception]:
        """For each split in turn, the held-out predictions of every candidate, or the error."""
        return attempts(lambda split: self.fold_path(candidates, data, *split), splits)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """`path` for one split. A learner overrides it if its candidates can share work."""
        training, held_out = data.take(train), data.take(test)
        learners = (candidates.apply(self, value) for value in candidates.values.tolist())
        return FoldPath(np.array([each.fit(training).model.predict(held_out) for each in learners]))

    def fit_many(
        self, data: Data, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | Exception]:
        """The model of each set of rows in turn, or the error that prevented it.

        `guess` (n,) holds fitted values to start from. A loss with several minima then tends to
        the nearest one, so a fit that predicts held-out rows must not be given a guess.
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

    @property
    def layers(self) -> Sequence[Learner]:
        return [self, *self.inner.layers]

    def without(self, stage: type["Wrapper"]) -> Learner:
        inner = self.inner.without(stage)
        return inner if type(self) is stage else replace(self, inner=inner)

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, inner=self.inner.with_settings(**settings))

    def candidates(self, data: Data) -> list[Candidates]:
        return self.inner.candidates(data)


@dataclass(frozen=True)
class PositiveWeights(Wrapper):
    """Hides the rows of prior weight zero from every search and screen. They are only predicted."""

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        if data.weights is None or data.weights.all():
            return self.inner.fit(data, kept)
        rows = np.arange(len(data)) if kept is None else kept
        rows = rows[data.weights[rows] > 0]
        found = self.inner.fit(data.take(rows))
        learned = found.learner.layers[-1].fit(
            data, rows if found.kept is None else rows[found.kept]
        )
        return replace(
            learned,
            learner=PositiveWeights(found.learner),
            cv=found.cv and found.cv.among(rows, len(data)),
            chosen=found.chosen,
            is_ambiguous=found.is_ambiguous,
        )

    def fit_many(
        self, data: Data, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | Exception]:
        if data.weights is None or data.weights.all():
            return self.inner.fit_many(data, row_sets, guess)
        return super().fit_many(data, row_sets, guess)


def with_weight(data: Data) -> tuple[Rows, Data]:
    """The rows that count, and their data. A row of prior weight zero is in no fold."""
    rows = np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights > 0)
    return rows, data if len(rows) == len(data) else data.take(rows)


def out_of_fold(learner: Learner, data: Data, folds: Rows, **reporting: Any) -> Array:
    """Each row's prediction by the model of the other folds, or NaN if that model failed.

    `reporting` holds arguments of `in_folds`.
    """
    require_refittable(learner.layout, data)
    models = learner.fit_many(data, (train for train, _ in splits(folds)))
    predictions = (
        model if isinstance(model, Exception) else model.predict(data.take(test))
        for model, (_, test) in zip(models, splits(folds), strict=True)
    )
    return in_folds(predictions, folds, **reporting)
