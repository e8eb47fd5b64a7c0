"""The error of a linear fit's prediction for a new sample."""

from dataclasses import dataclass, replace
from typing import Annotated, cast

import numpy as np

from fregre.core.learner import FOLDS
from fregre.core.replicates import factor_of_groups
from fregre.core.saved import saved
from fregre.core.splits import balanced_folds, splits
from fregre.core.training import Training
from fregre.core.uncertainty import ErrorDistribution, Errors, Forecast, Uncertainty
from fregre.design.data import Data
from fregre.errors import RankError
from fregre.methods.linear.covariance import Covariance
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array
from fregre.numerics.tails import t_critical


@saved("covariance")
@dataclass(frozen=True)
class LinearUncertainty(Uncertainty):
    """A row d of the design has the orthonormal coordinates q = d @ `coordinates`."""

    coordinates: Annotated[Array, "p r"]
    fit_covariance: Annotated[Array, "r r"]  # the fitted value has the variance qᵀ C q
    prediction_covariance: Annotated[Array, "r r"]  # the same for its part in a new sample's error
    df: float  # of the variance of the fitted value
    error: ErrorDistribution
    larger: LinearModel | None = None  # with more components, to show the bias of too few

    @classmethod
    def of(cls, covariance: Covariance, error: ErrorDistribution) -> "LinearUncertainty":
        factored, of_fit = covariance.factored, covariance.orthonormal
        coordinates = np.zeros((len(covariance.estimate.model.columns), factored.q.shape[1]))
        coordinates[factored.columns] = factored.inverse
        of_new = error.sd**2 * covariance.for_leverage if error.out_of_sample else of_fit
        return cls(coordinates, of_fit, of_new, covariance.df, error)

    def forecast(self, model: LinearModel, data: Data, error_scales: Array | float) -> Forecast:
        found = self.of_features(model, model.features_of(data), error_scales)
        return replace(found, fit_se=self.with_bias(found.fit_se, found.fit, data))

    def with_bias(self, errors: Array, predictions: Array, data: Data) -> Array:
        """Standard errors of `predictions`, with what more components would change in them."""
        if self.larger is None:
            return errors
        return np.hypot(errors, self.larger.predict(data) - predictions)

    def of_features(
        self, model: LinearModel, features: Array, error_scales: Array | float
    ) -> Forecast:
        """The same for rows whose features are at hand."""
        matrix = model.design.expand(features)
        rows = matrix @ self.coordinates
        of_fit, of_new = (
            np.maximum(np.vecdot(rows @ covariance, rows), 0)
            for covariance in (self.fit_covariance, self.prediction_covariance)
        )
        errors = np.sqrt((self.error.sd * error_scales) ** 2 + of_new)
        offsets = self.error.offset * error_scales
        return Forecast(matrix @ model.coefficients, np.sqrt(of_fit), errors, offsets)

    def critical(self, interval: str, level: float) -> float:
        if interval == "confidence":
            return t_critical(level, self.df)
        return self.error.critical(level)

    def bounds(self, critical: float) -> Array:
        return self.error.bounds(critical)


def larger_model(training: Training[LinearModel]) -> LinearModel | None:
    """The fit with one more PLS component, or twice as many principal components as were chosen.

    Cross-validation takes the fewest components that predict well, which leaves a bias as large
    as the standard error. None if all sizes are as in R, or if the data allow no more.
    """
    layout, model = training.layout, training.model
    spare, sizes = (int(np.sum(~training.set_aside)) - len(model.columns)) // 3, {}
    for position in {*training.procedure.layout.open_positions, *layout.supervised_positions}:
        ncomp = model.projection(position).ncomp
        added = 1 if position in layout.supervised_positions else ncomp + 1
        sizes[position] = min(ncomp + min(added, spare), len(layout.functionals[position].grid))
    if not sizes:
        return None
    learner = training.learner.layers[-1].with_layout(layout.with_ncomp(sizes))
    try:
        return cast(LinearModel, learner.fit(training.samples.data, training.learned.kept).model)
    except RankError:
        return None


def error_distribution(covariance: Covariance) -> ErrorDistribution:
    """From the residuals, unless they are optimistic because y chose the model or rows repeat."""
    estimate, training = covariance.estimate, covariance.training
    is_optimistic = (
        estimate.chosen_from_y or training.learner.is_screened or training.groups is not None
    )
    can_hold_out = not (estimate.is_exact or factor_of_groups(training.layout, training.call.data))
    if is_optimistic and can_hold_out:
        q = estimate.problem.coordinates(training.features)
        errors = training.y - training.held_out
        if np.isnan(errors).all():
            errors = _without_refits(training, q)
        spreads = np.sqrt(training.error_scales**2 + np.vecdot(q @ covariance.for_leverage, q))
        return Errors.of(training, errors / spreads).distribution()
    if not training.learner.is_robust:
        return ErrorDistribution(estimate.sigma, estimate.df_residual)
    residuals = Errors.of(training, training.pearson_residuals, max(round(estimate.edf), 1))
    found = residuals.distribution()
    return replace(found, sd=0.0, skew=None) if estimate.is_exact else found


def _without_refits(training: Training[LinearModel], q: Array) -> Array:
    """Out-of-fold errors in closed form, for curves that are too large to be fitted ten times.

    The scores, the penalty and the robust weights stay as they are. `q` holds the orthonormal
    coordinates of every row.
    """
    data, errors = training.call.data, training.residuals.copy()
    prior = data.weights_or_ones ** (2 * training.learner.loss.weight_power) * ~training.set_aside
    weighted = q.T * prior * training.robust_weights
    # The identity is the sum of the penalty and of every row at full weight.
    whole = np.eye(q.shape[1]) - (q.T * prior - weighted) @ q
    for _, test in splits(balanced_folds(data, FOLDS)):
        others, pull = whole - weighted[:, test] @ q[test], weighted[:, test] @ errors[test]
        errors[test] += q[test] @ np.linalg.lstsq(others, pull, rcond=1e-8)[0]
    return errors
