"""The error of a linear fit's prediction for a new sample."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fregre.core.learner import ErrorCurve
from fregre.core.replicates import factor_of_groups
from fregre.core.saved import saved
from fregre.core.splits import count_samples
from fregre.core.tuning import LARGEST_SQUARED_MADS
from fregre.core.uncertainty import ErrorDistribution, Forecast, Uncertainty
from fregre.design.data import Data
from fregre.methods.linear.covariance import Covariance
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import mad_about_zero, untied, without_outliers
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

    @classmethod
    def of(cls, covariance: Covariance, error: ErrorDistribution) -> "LinearUncertainty":
        factored, of_fit = covariance.factored, covariance.orthonormal
        coordinates = np.zeros((len(covariance.estimate.model.columns), factored.q.shape[1]))
        coordinates[factored.columns] = factored.inverse
        of_new = error.sd**2 * covariance.for_leverage if error.out_of_sample else of_fit
        return cls(coordinates, of_fit, of_new, covariance.df, error)

    def forecast(self, model: LinearModel, data: Data, error_scales: Array | float) -> Forecast:
        return self.of_features(model, model.features_of(data), error_scales)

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


def error_distribution(covariance: Covariance) -> ErrorDistribution:
    """From the residuals, unless they are optimistic because y chose the model or rows repeat."""
    estimate, training = covariance.estimate, covariance.training
    is_optimistic = (
        estimate.chosen_from_y or training.learner.is_screened or training.groups is not None
    )
    if is_optimistic and not estimate.is_exact and (found := _from_held_out(covariance)):
        return found
    if not training.learner.is_robust:
        return ErrorDistribution(estimate.sigma, estimate.df_residual)
    residuals, edf = training.pearson_residuals[~training.set_aside], round(estimate.edf)
    is_central = estimate.loss.is_central
    found = ErrorDistribution.without_outliers(residuals, edf, training.floor, is_central)
    return replace(found, sd=estimate.sigma)


def _from_held_out(covariance: Covariance) -> ErrorDistribution | None:
    """None if no row can be held out."""
    fit, learner = covariance.training, covariance.training.learner
    if factor_of_groups(fit.layout, fit.call.data):
        return None
    q = covariance.estimate.problem.coordinates(fit.features)
    spreads = np.sqrt(fit.error_scales**2 + np.vecdot(q @ covariance.for_leverage, q))
    errors = (fit.y - fit.held_out) / spreads
    known = ~np.isnan(errors) & fit.has_weight
    rows = known & ~fit.set_aside
    if not rows.any():
        return None
    for_scale = rows.copy()
    for_scale[rows] = untied(fit.y[rows])
    if learner.is_screened:
        # The screen has removed the outliers, and with them some errors that new samples make.
        rows |= known & (np.abs(errors) <= without_outliers(errors[for_scale], 0, fit.floor)[1])
    samples = count_samples(fit.groups, np.flatnonzero(rows))
    trims = learner.is_robust and not learner.is_screened
    found = ErrorDistribution.of_held_out(
        errors[rows], samples, fit.floor, trims, learner.loss.is_central
    )
    if (curve := fit.learned.cv) is None:
        return found
    largest = LARGEST_SQUARED_MADS * mad_about_zero(errors[for_scale]) + fit.floor
    return replace(found, sd=found.sd * _selection_optimism(curve, fit.y, spreads * largest, rows))


def _selection_optimism(curve: ErrorCurve, y: Array, largest: Array, rows: Mask) -> float:
    """The factor by which the error grows when the other folds choose each fold's size."""
    losses = np.minimum(((y - curve.predictions) / largest)[:, rows] ** 2, 1)
    by_fold = np.array([np.bincount(curve.folds[rows], each) for each in losses]).T
    total = by_fold.sum(axis=0)
    crossed = by_fold[np.arange(len(by_fold)), (total - by_fold).argmin(axis=1)].sum()
    return float(np.sqrt(crossed / total.min())) if total.min() > 0 else 1.0
