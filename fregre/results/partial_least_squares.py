"""The uncertainty of a fit with a `pls` term, from refits without each of some folds of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fregre.design.columns import Effect
from fregre.design.data import Data
from fregre.learners.learner import Wrapper
from fregre.learners.linear_model import LinearModel
from fregre.learners.partial_least_squares import pls_positions
from fregre.learners.refits import successes
from fregre.learners.splits import balanced_folds, splits
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.results.linear import TrainedLinear
from fregre.results.uncertainty import Forecast

# A standard error from so many refits is itself good to about a tenth.
_JACKKNIFE_FOLDS = 40


@dataclass(frozen=True)
class Jackknife:
    """Models that each left out one fold of the rows learned from."""

    models: list[LinearModel]
    rows: Rows  # of the training data that were left out once
    held_out_features: Array  # (len(rows), F), each from the model that left it out
    held_out_errors: Array  # (len(rows),)

    def deviations(self, values: Array) -> Array:
        """Of a value from each model: rows whose squares and products sum to its covariance."""
        return (values - values.mean(axis=0)) * np.sqrt(1 - 1 / len(values))

    def std_errors(self, values: Array) -> Array:
        return np.linalg.norm(self.deviations(values), axis=0)


class TrainedPls(TrainedLinear):
    """The scores have seen y, so nothing here holds them fixed."""

    @cached_property
    def jackknife(self) -> Jackknife:
        """The rows set aside, the trust in the others and `ncomp` stay as they are."""
        kept, learner = np.flatnonzero(~self.set_aside), self.learner
        while isinstance(learner, Wrapper):
            learner = learner.inner
        data = self.samples.data if len(kept) == self.nobs else self.samples.data.take(kept)
        folds = list(splits(balanced_folds(data, _JACKKNIFE_FOLDS)))
        refits = learner.fit_many(data, (train for train, _ in folds), self.fitted_values[kept])
        models, rows, features, errors = [], [], [], []
        with one_thread:
            for fold, model in successes(refits, len(folds), "refits", False, fewest=2):
                assert isinstance(model, LinearModel)
                test = folds[fold][1]
                models.append(model)
                rows.append(kept[test])
                features.append(model.design.features(data.take(test)))
                errors.append(data.y[test] - model.predict_features(features[-1]))
        return Jackknife(models, np.concatenate(rows), np.vstack(features), np.concatenate(errors))

    @property
    def df_test(self) -> int:
        return min(len(self.jackknife.models) - 1, self.df_residual)

    @cached_property
    def covariance(self) -> Array:
        """The jackknife's, widened for each PLS score by what choosing its direction gained."""
        replicates = np.array([self._in_own_scores(model) for model in self.jackknife.models])
        deviations = self.jackknife.deviations(replicates)
        covariance = deviations.T @ deviations
        held_out, variances = self._held_out_regression()
        excess = np.maximum(variances - covariance.diagonal(), 0)
        chosen = self.columns.components_needed[:, pls_positions(self.layout)].any(axis=1)
        return covariance + np.diag(chosen * (excess + (self.coefficients - held_out) ** 2))

    @property
    def joint_covariance(self) -> Array:  # type: ignore[override]
        return self.covariance

    def _in_own_scores(self, refit: LinearModel) -> Array:
        """A refit's coefficients for curves that are this fit's mean plus scores times loadings."""
        problem, features = self.learned.problem, self.features[~self.set_aside]
        mapped = features.copy()
        for position, theirs in enumerate(refit.design.projections):
            ours, span = self.model.projection(position), self.columns.scores_of(position)
            mapped[:, span] = features[:, span] @ (ours.loadings.T @ theirs.projector)
            mapped[:, span] += (ours.mean - theirs.mean) @ theirs.projector
        change = refit.predict_features(mapped) - self.model.predict_features(features)
        return problem.factored.inverse @ ((change * problem.row_scale) @ problem.factored.q)

    def _held_out_regression(self) -> tuple[Array, Array]:
        """Coefficients and their variances when each row has the PLS scores of its own refit."""
        rows, features = self.jackknife.rows, self.features[self.jackknife.rows]
        for position in pls_positions(self.layout):
            span = self.columns.scores_of(position)
            features[:, span] = self.jackknife.held_out_features[:, span]
        weights = self.unit_weights * self.prior_weights
        root = np.sqrt(weights[rows])
        factored = orthonormalise((self.model.design.expand(features).T * root).T)
        solved = (self.y[rows] * root) @ factored.q
        residuals = self.y[rows] * root - factored.q @ solved
        variance = residuals @ residuals / max(len(rows) - len(solved), 1)
        coefficients, variances = np.zeros((2, len(self.columns)))
        coefficients[factored.columns] = factored.inverse @ solved
        variances[factored.columns] = variance * np.vecdot(factored.inverse, factored.inverse)
        return coefficients, variances

    def beta_std_errors(self, effect: Effect) -> Array:
        """Pointwise standard errors of one term's β(t), with `ncomp` held fixed."""
        jackknife = self.jackknife
        return jackknife.std_errors(np.array([model.beta(effect) for model in jackknife.models]))

    def forecast(self, data: Data | None) -> Forecast:
        rows = self.samples.data if data is None else data
        with one_thread:
            predictions = np.array([model.predict(rows) for model in self.jackknife.models])
        return replace(super().forecast(data), fit_se=self.jackknife.std_errors(predictions))
