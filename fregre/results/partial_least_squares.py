"""The uncertainty of a fit with a `pls` term, from refits without each of some folds of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.refits import successes
from fregre.core.splits import balanced_folds, count_samples, splits
from fregre.core.uncertainty import ErrorLaw, Forecast, LinearUncertainty, held_out_law
from fregre.core.unwrapping import innermost
from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.pls import pls_positions
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.basis import Projection
from fregre.numerics.linalg.orthonormal import Orthonormal, orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import clean_spread, r_squared
from fregre.results.linear import TrainedLinear

# A standard error from so many refits is itself good to about a tenth.
_JACKKNIFE_FOLDS = 40
# Later components differ too much between refits for their leverage to say anything.
_SAMPLES_PER_STEADY_COMPONENT = 5


def jackknife_deviations(values: Array) -> Array:
    """From a value for each refit: rows whose squares and products sum to its covariance."""
    return (values - values.mean(axis=0)) * np.sqrt(1 - 1 / len(values))


@dataclass(frozen=True)
class Jackknife:
    """Models that each left out one fold, and how its rows looked from there."""

    models: list[LinearModel]
    rows: Rows  # of the training data, each left out once
    features: Array  # (len(rows), F)
    errors: Array  # (len(rows),), as they would be at prior weight 1 and no leverage


@dataclass(frozen=True)
class JackknifeUncertainty:
    """A fitted value has the spread of the refits' predictions."""

    linear: LinearUncertainty  # for the error of a new response
    refits: tuple[LinearModel, ...]

    @property
    def law(self) -> ErrorLaw:
        return self.linear.law

    def forecast(self, model: LinearModel, data: Data, error_scales: Array | float) -> Forecast:
        with one_thread:
            predictions = np.array([refit.predict(data) for refit in self.refits])
        errors = np.linalg.norm(jackknife_deviations(predictions), axis=0)
        return replace(self.linear.forecast(model, data, error_scales), fit_se=errors)

    def critical(self, interval: str, level: float) -> float:
        return self.linear.critical(interval, level)


class TrainedPls(TrainedLinear):
    """The scores have seen y, so nothing here holds them fixed."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        if self.recipe.settings.get("vcov") == "classical":
            raise ValueError(
                'vcov="classical" holds the scores fixed, but PLS scores were chosen to fit y. '
                "Leave vcov out: the jackknife allows for that, for unequal variances and for "
                "groups."
            )

    @cached_property
    def kept_data(self) -> Data:
        """The rows that were not set aside."""
        data = self.samples.data
        return data.take(np.flatnonzero(~self.set_aside)) if self.set_aside.any() else data

    def refits_without(
        self, folds: Rows, progress: bool = False
    ) -> Iterator[tuple[Rows, LinearModel]]:
        """For each fold of `kept_data`, its positions there and the model of the other rows.

        The rows set aside, the trust in the others and `ncomp` stay as they are.
        """
        learner, guess = innermost(self.learner), self.fitted_values[~self.set_aside]
        refits = learner.fit_many(self.kept_data, (train for train, _ in splits(folds)), guess)
        for fold, model in successes(refits, int(folds.max()) + 1, "refits", progress, fewest=2):
            assert isinstance(model, LinearModel)
            yield np.flatnonzero(folds == fold), model

    @cached_property
    def jackknife(self) -> Jackknife:
        data, kept = self.kept_data, np.flatnonzero(~self.set_aside)
        root, free = self._own_design[3], self._steady_columns
        models, rows, held_out, errors = [], [], [], []
        with one_thread:
            for test, model in self.refits_without(balanced_folds(data, _JACKKNIFE_FOLDS)):
                features = model.design.features(data)
                matrix, learned_from = model.design.expand(features), root.copy()
                learned_from[test] = 0
                factored = _weighted(matrix[:, free], learned_from)
                coordinates = matrix[test][:, free][:, factored.columns] @ factored.inverse
                spreads = np.sqrt(root[test] ** -2 + np.vecdot(coordinates, coordinates))
                models.append(model)
                rows.append(kept[test])
                held_out.append(features[test])
                errors.append((data.y[test] - matrix[test] @ model.coefficients) / spreads)
        return Jackknife(models, np.concatenate(rows), np.vstack(held_out), np.concatenate(errors))

    # The uncertainty of the coefficients.

    @property
    def vcov(self) -> str:
        return "jackknife"

    def _cluster_degrees(self, contrasts: Array) -> float:
        return len(self.jackknife.models) - 1

    @cached_property
    def covariance(self) -> Array:
        return self.jackknife_covariance()

    def jackknife_covariance(self) -> Array:
        """The jackknife's, widened for each PLS score by what choosing its direction gained."""
        replicates = np.array([self._in_own_scores(model) for model in self.jackknife.models])
        deviations = jackknife_deviations(replicates)
        covariance = deviations.T @ deviations
        changes, variances = self._held_out_regression()
        # The jackknife alone knows little of a coefficient that rests on a few rows.
        excess = np.maximum(variances - covariance.diagonal(), 0)
        chosen = self.columns.components_needed[:, pls_positions(self.layout)].any(axis=1)
        return covariance + np.diag(excess + chosen * changes**2)

    @cached_property
    def joint_covariance(self) -> Array:
        return self.covariance

    @cached_property
    def _orthonormal_covariance(self) -> Array:
        factored = self.learned.problem.factored
        triangle = np.linalg.inv(factored.inverse)
        return triangle @ self.covariance[np.ix_(factored.columns, factored.columns)] @ triangle.T

    def _in_own_scores(self, refit: LinearModel) -> Array:
        """How a refit's coefficients differ, on curves that this fit's scores stand for."""
        features, matrix, factored, root = self._own_design
        mapped, free = features.copy(), self.shown_columns
        for position, theirs in enumerate(refit.design.projections):
            ours, span = self.model.projection(position), self.columns.scores_of(position)
            mapped[:, span] = features[:, span] @ (ours.loadings.T @ theirs.projector)
            mapped[:, span] += (ours.mean - theirs.mean) @ theirs.projector
        # Penalised coefficients mean the same in every refit.
        change = np.where(free, 0, refit.coefficients - self.coefficients)
        rest = refit.predict_features(mapped) - matrix @ (self.coefficients + change)
        change[np.flatnonzero(free)[factored.columns]] = factored.inverse @ (
            rest * root @ factored.q
        )
        return change

    @cached_property
    def _own_design(self) -> tuple[Array, Array, Orthonormal, Array]:
        """Of the kept rows: features, design, its unpenalised part factored, and the row scales."""
        features, weights = self.features[~self.set_aside], self.kept_data.weights
        matrix = self.model.design.expand(features)
        root = np.ones(len(matrix)) if weights is None else np.sqrt(weights)
        return features, matrix, _weighted(matrix[:, self.shown_columns], root), root

    def _held_out_regression(self) -> tuple[Array, Array]:
        """How the coefficients change, and their variances, on the PLS scores of held-out rows."""
        rows, features = self.jackknife.rows, self.features[self.jackknife.rows]
        for position in pls_positions(self.layout):
            span = self.columns.scores_of(position)
            features[:, span] = self.jackknife.features[:, span]
        matrix, free = self.model.design.expand(features), self.shown_columns
        root = (np.sqrt(self.unit_weights) / self.error_scales(None))[rows]
        factored, errors = (
            _weighted(matrix[:, free], root),
            self.y[rows] - matrix @ self.coefficients,
        )
        solved = (errors * root) @ factored.q
        variance = np.sum((errors * root - factored.q @ solved) ** 2) / max(len(rows) - self.edf, 1)
        changes, variances = np.zeros((2, len(self.columns)))
        solved_columns = np.flatnonzero(free)[factored.columns]
        changes[solved_columns] = factored.inverse @ solved
        variances[solved_columns] = variance * np.vecdot(factored.inverse, factored.inverse)
        return changes, variances

    def beta_std_errors(self, effect: Effect) -> Array:
        """Pointwise standard errors of one term's β(t), with `ncomp` held fixed."""
        betas = np.array([model.beta(effect) for model in self.jackknife.models])
        return np.linalg.norm(jackknife_deviations(betas), axis=0)

    # The error of a new sample.

    @cached_property
    def _steady_columns(self) -> Mask:
        """Those whose leverage scales the error, of held-out rows and of new ones alike."""
        needed = self.columns.components_needed[:, pls_positions(self.layout)].max(axis=1)
        return self.shown_columns & (needed <= self.n_groups // _SAMPLES_PER_STEADY_COMPONENT)

    @cached_property
    def _unit_covariance(self) -> Array:
        _, matrix, _, root = self._own_design
        problem, steady = self.learned.problem, _weighted(matrix[:, self._steady_columns], root)
        # The steady orthonormal columns in terms of the problem's, which span them.
        columns = matrix[:, self._steady_columns][:, steady.columns] @ steady.inverse
        coordinates = np.linalg.lstsq(problem.factored.q, problem.scaled(columns))[0]
        return coordinates @ coordinates.T

    @cached_property
    def error_law(self) -> ErrorLaw:
        rows, errors = self.jackknife.rows, self.jackknife.errors
        units = count_samples(self.groups, rows)
        return held_out_law(errors, units, self.floor, self.is_robust, self.loss.is_central)

    @property
    def standardised_residuals(self) -> Array:
        """From held-out errors, since PLS can spend a component on fitting a bad row."""
        errors = self.pearson_residuals.copy()
        errors[self.jackknife.rows] = self.jackknife.errors
        centre, spread, _ = clean_spread(self.jackknife.errors, 0, self.floor)
        return self.standardise(errors - centre, spread)

    @cached_property
    def uncertainty(self) -> JackknifeUncertainty:  # type: ignore[override]
        refits = tuple(
            _about(_as_one_component(each), self.model) for each in self.jackknife.models
        )
        return JackknifeUncertainty(super().uncertainty, refits)

    # The fit as a whole.

    @property
    def r_squared_adj(self) -> float:
        """From the cross-validated error, since a direction costs more than one coefficient."""
        if not (known := ~np.isnan(self.held_out)).any():
            return np.nan
        weights = None if self.prior_weights is None else self.prior_weights[known]
        return r_squared(self.y[known], (self.y - self.held_out)[known], weights)

    @cached_property
    def _criteria(self) -> dict[str, float]:
        return {} if self.is_robust else {"gcv": self.rmsecv**2}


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
