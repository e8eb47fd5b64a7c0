"""The uncertainty of a fit with a `pls` term, from refits that each leave out one fold of rows.

PLS scores were chosen to fit y, so nothing here holds them fixed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from fregre.core.refits import successes
from fregre.core.saved import INLINE, saved
from fregre.core.splits import balanced_folds, splits
from fregre.core.training import Training
from fregre.core.uncertainty import ErrorDistribution, Forecast, Uncertainty
from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.methods.linear.covariance import Covariance, with_scores_fixed
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.uncertainty import LinearUncertainty
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.basis import Projection
from fregre.numerics.linalg.orthonormal import Orthonormal, orthonormalise
from fregre.numerics.linalg.threads import one_thread

# A standard error from this many refits is itself accurate to about a tenth.
_JACKKNIFE_FOLDS = 40
# Later components differ too much between refits for their leverage to mean anything.
_SAMPLES_PER_STEADY_COMPONENT = 5


def jackknife_deviations(values: Array) -> Array:
    """From a value for each refit: rows whose squares and products sum to its covariance."""
    return (values - values.mean(axis=0)) * np.sqrt(1 - 1 / len(values))


def kept_data(training: Training[LinearModel]) -> Data:
    """The rows that were not set aside."""
    data = training.samples.data
    return data.take(np.flatnonzero(~training.set_aside)) if training.set_aside.any() else data


def refits_without(
    training: Training[LinearModel], data: Data, folds: Rows, progress: bool = False
) -> Iterator[tuple[Rows, LinearModel]]:
    """For each fold of the kept `data`, its positions there and the model of the other rows.

    The rows set aside, the robust weights of the others and `ncomp` stay as they are.
    """
    learner, guess = training.learner.layers[-1], training.fitted_values[~training.set_aside]
    refits = learner.fit_many(data, (train for train, _ in splits(folds)), guess)
    for fold, model in successes(refits, int(folds.max()) + 1, "refits", progress, fewest=2):
        yield np.flatnonzero(folds == fold), cast(LinearModel, model)


@dataclass(frozen=True)
class Jackknife:
    """Models that each left out one fold, and what they gave for its rows."""

    models: list[LinearModel]
    rows: Rows  # of the training data, each left out once
    features: Array  # (len(rows), F)
    errors: Array  # (len(rows),), as they would be at prior weight 1 and no leverage


@saved("jackknife", linear=INLINE)
@dataclass(frozen=True)
class JackknifeUncertainty(Uncertainty):
    """A fitted value has the spread of the refits' predictions."""

    linear: LinearUncertainty  # for the error of a new response
    refits: tuple[LinearModel, ...]

    @classmethod
    def of(
        cls, linear: LinearUncertainty, refits: list[LinearModel], model: LinearModel
    ) -> "JackknifeUncertainty":
        return cls(linear, tuple(_about(_as_one_component(each), model) for each in refits))

    @property
    def error(self) -> ErrorDistribution:
        return self.linear.error

    def forecast(self, model: LinearModel, data: Data, error_scales: Array | float) -> Forecast:
        with one_thread:
            predictions = np.array([refit.predict(data) for refit in self.refits])
        errors = np.linalg.norm(jackknife_deviations(predictions), axis=0)
        found = self.linear.of_features(model, model.features_of(data), error_scales)
        return replace(found, fit_se=self.linear.with_bias(errors, found.fit, data))

    def critical(self, interval: str, level: float) -> float:
        return self.linear.critical(interval, level)

    def bounds(self, critical: float) -> Array:
        return self.error.bounds(critical)


class JackknifeCovariance(Covariance):
    """The delete-a-group jackknife. Beside a smooth term, the bias of its penalty is added."""

    name = "jackknife"

    def __init__(self, estimate: Estimate) -> None:
        super().__init__(estimate)
        self.model, self._scores_fixed = estimate.model, with_scores_fixed(estimate)
        self._supervised = estimate.layout.supervised_positions

    @cached_property
    def jackknife(self) -> Jackknife:
        data, kept = kept_data(self.training), np.flatnonzero(~self.training.set_aside)
        root, steady = self._own_design[3], self._steady_columns
        models, rows, held_out, errors = [], [], [], []
        with one_thread:
            folds = balanced_folds(data, _JACKKNIFE_FOLDS)
            for test, model in refits_without(self.training, data, folds):
                features = model.features_of(data)
                matrix, learned_from = model.design.expand(features), root.copy()
                learned_from[test] = 0
                factored = _weighted(matrix[:, steady], learned_from)
                coordinates = matrix[test][:, steady][:, factored.columns] @ factored.inverse
                spreads = np.sqrt(root[test] ** -2 + np.vecdot(coordinates, coordinates))
                models.append(model)
                rows.append(kept[test])
                held_out.append(features[test])
                errors.append((data.y[test] - matrix[test] @ model.coefficients) / spreads)
        return Jackknife(models, np.concatenate(rows), np.vstack(held_out), np.concatenate(errors))

    def degrees(self, contrasts: Array) -> float:
        return len(self.jackknife.models) - 1

    @property
    def most_df(self) -> float:
        return min(self._scores_fixed.most_df, len(self.jackknife.models) - 1)

    @cached_property
    def matrix(self) -> Array:
        """The jackknife's, widened for each PLS score by what choosing its direction gained."""
        replicates = np.array([self._in_own_scores(model) for model in self.jackknife.models])
        deviations = jackknife_deviations(replicates)
        covariance = deviations.T @ deviations
        changes, variances = self._held_out_regression()
        # The jackknife alone underestimates the variance of a coefficient that rests on few rows.
        excess = np.maximum(variances - covariance.diagonal(), 0)
        chosen = self.model.columns.components_needed[:, self._supervised].any(axis=1)
        covariance += np.diag(excess + chosen * changes**2)
        if self.estimate.smoothing:
            covariance += np.outer(*[~self.model.is_unpenalised] * 2) * self._scores_fixed.matrix
        return covariance

    @property
    def for_joint_tests(self) -> Array:
        return self.matrix

    @cached_property
    def orthonormal(self) -> Array:
        if self.estimate.smoothing:
            return self._scores_fixed.orthonormal
        triangle, used = np.linalg.inv(self.factored.inverse), self.factored.columns
        return triangle @ self.matrix[np.ix_(used, used)] @ triangle.T

    def _in_own_scores(self, refit: LinearModel) -> Array:
        """How a refit's coefficients differ, on the curves that this fit's scores stand for."""
        features, matrix, factored, root = self._own_design
        mapped, free, own = features.copy(), self.model.is_unpenalised, self.model.coefficients
        for position, theirs in enumerate(refit.design.projections):
            ours, span = self.model.projection(position), self.model.columns.scores_of(position)
            mapped[:, span] = features[:, span] @ (ours.loadings.T @ theirs.projector)
            mapped[:, span] += (ours.mean - theirs.mean) @ theirs.projector
        # Penalised coefficients mean the same in every refit.
        change = np.where(free, 0, refit.coefficients - own)
        rest = refit.predict_features(mapped) - matrix @ (own + change)
        solved_columns = np.flatnonzero(free)[factored.columns]
        change[solved_columns] = factored.inverse @ (rest * root @ factored.q)
        return change

    @cached_property
    def _own_design(self) -> tuple[Array, Array, Orthonormal, Array]:
        """Of the kept rows: features, design, its unpenalised part factored, and the row scales."""
        training, kept = self.training, ~self.training.set_aside
        features, root = training.features[kept], np.sqrt(training.call.data.weights_or_ones[kept])
        matrix = self.model.design.expand(features)
        return features, matrix, _weighted(matrix[:, self.model.is_unpenalised], root), root

    def _held_out_regression(self) -> tuple[Array, Array]:
        """How the coefficients change, and their variances, on the PLS scores of held-out rows."""
        training, model, rows = self.training, self.model, self.jackknife.rows
        features = training.features[rows]
        for position in self._supervised:
            span = model.columns.scores_of(position)
            features[:, span] = self.jackknife.features[:, span]
        matrix, free = model.design.expand(features), model.is_unpenalised
        root = (np.sqrt(training.robust_weights) / training.error_scales)[rows]
        factored = _weighted(matrix[:, free], root)
        errors = (training.y[rows] - matrix @ model.coefficients) * root
        solved, df = errors @ factored.q, max(len(rows) - self.estimate.edf, 1)
        variance = np.sum((errors - factored.q @ solved) ** 2) / df
        changes, variances = np.zeros((2, len(model.columns)))
        solved_columns = np.flatnonzero(free)[factored.columns]
        changes[solved_columns] = factored.inverse @ solved
        variances[solved_columns] = variance * np.vecdot(factored.inverse, factored.inverse)
        return changes, variances

    def beta_std_errors(self, effect: Effect) -> Array:
        """The pointwise standard errors of one term's β(t), with `ncomp` held fixed."""
        if self.estimate.smoothing and effect.functional not in self._supervised:
            return super().beta_std_errors(effect)
        betas = np.array([model.beta(effect) for model in self.jackknife.models])
        return np.linalg.norm(jackknife_deviations(betas), axis=0)

    @cached_property
    def _steady_columns(self) -> Mask:
        """The columns whose leverage scales the error, of held-out rows and new ones alike."""
        needed = self.model.columns.components_needed[:, self._supervised].max(axis=1)
        most = self.training.n_groups // _SAMPLES_PER_STEADY_COMPONENT
        return self.model.is_unpenalised & (needed <= most)

    @cached_property
    def for_leverage(self) -> Array:
        if self.estimate.smoothing:
            return self._scores_fixed.for_leverage
        _, matrix, _, root = self._own_design
        steady = _weighted(matrix[:, self._steady_columns], root)
        # The steady orthonormal columns in terms of the problem's, which span them.
        columns = matrix[:, self._steady_columns][:, steady.columns] @ steady.inverse
        coordinates = np.linalg.lstsq(self.factored.q, self.estimate.problem.scaled(columns))[0]
        return coordinates @ coordinates.T


def _weighted(matrix: Array, root: Array) -> Orthonormal:
    return orthonormalise((matrix.T * root).T)


def _as_one_component(model: LinearModel) -> LinearModel:
    """The same predictions from β(t) alone, if no score is multiplied by anything."""
    design, old = model.design, model.design.columns
    if not old.is_linear or len(old.effects) != len(design.projections):
        return model
    projections = list(design.projections)
    for effect in old.effects:
        each = projections[effect.functional]
        projections[effect.functional] = Projection(
            each.mean, model.beta(effect).T, each.quadrature
        )
    new = Columns(design.layout.with_ncomp(dict.fromkeys(range(len(projections)), 1)))
    coefficients = np.ones(len(new))
    coefficients[~new.components_needed.any(axis=1)] = model.coefficients[
        ~old.components_needed.any(axis=1)
    ]
    return LinearModel(replace(design, columns=new, projections=tuple(projections)), coefficients)


def _about(refit: LinearModel, model: LinearModel) -> LinearModel:
    """The same predictions with the model's mean curves, moved only as far as the scores need.

    The mean of a refit without one row would give that row's curve away in a saved file.
    """
    projections = []
    for theirs, ours in zip(refit.design.projections, model.design.projections, strict=True):
        shift = np.linalg.lstsq(theirs.projector.T, (theirs.mean - ours.mean) @ theirs.projector)[0]
        projections.append(Projection(ours.mean + shift, theirs.rotation, theirs.quadrature))
    return replace(refit, design=replace(refit.design, projections=tuple(projections)))
