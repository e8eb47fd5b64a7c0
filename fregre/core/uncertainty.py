"""From errors to intervals, as plain numbers that need no training rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.core.learner import Learner, Model
from fregre.core.saved import INLINE, saved
from fregre.design.data import Data
from fregre.errors import RankError
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.scales import (
    EXACT_FLOORS,
    OUTLIER_MADS,
    clean_spread,
    untied,
    without_outliers,
)
from fregre.numerics.skew import Skew
from fregre.numerics.tails import Tails, t_critical

# The coverage of the prediction intervals by which samples are validated and flagged.
LEVEL = 0.95
_SIDES = np.array([-1.0, 1.0])

saved(df="tail_df", scale="tail_scale")(Tails)


@saved(tails=INLINE)
@dataclass(frozen=True)
class ErrorDistribution:
    """The distribution of the error of a regular sample of prior weight 1 and no leverage."""

    sd: float
    df: float
    offset: float = 0.0  # of its centre from the prediction; zero unless that is of a quantile
    tails: Tails = Tails()  # noqa: RUF009  (it is immutable)
    out_of_sample: bool = False  # whether it was estimated from held-out errors, not residuals
    skew: Skew | None = None

    def critical(self, level: float) -> float:
        """The multiple of a standard error that a central interval spans."""
        return t_critical(level, self.df) * self.tails.widening(level)

    def bounds(self, critical: float) -> Array:
        """The lower and upper limit in standard errors, which are ±`critical` without a skew."""
        symmetric = critical * _SIDES
        return symmetric if self.skew is None else self.skew.errors_at(symmetric) / self.sd


@dataclass(frozen=True)
class Errors:
    """The errors of the training rows, as they would be at prior weight 1 and no leverage.

    Every method that has such errors estimates its `ErrorDistribution` here.
    """

    values: Array
    kept: Mask  # the rows that were learned from
    typical: Mask  # those of them outside a large tie in y, which give the scale of outliers
    groups: Rows | None
    learner: Learner
    floor: float
    ncoefficients: int = 0  # that were fitted to these rows; 0 if the errors are held out

    @classmethod
    def of(cls, training: Any, values: Array, ncoefficients: int = 0) -> "Errors":
        """From a value for each row of a `Training`, or NaN where there is none."""
        rows = np.isfinite(values) & training.has_weight
        if not (kept := ~training.set_aside[rows]).any():
            raise RankError("No fold could be fitted, so the error of a new sample is unknown.")
        typical, groups = kept.copy(), training.groups
        typical[kept] = untied(training.y[rows][kept])
        groups = None if groups is None else groups[rows]
        learner, floor = training.learner, training.floor
        return cls(values[rows], kept, typical, groups, learner, floor, ncoefficients)

    def distribution(self) -> ErrorDistribution:
        """Skewed errors are made symmetric first, so that a long tail is not taken for outliers."""
        plain = self._symmetric(self.values, self.learner.loss.is_central)
        share = 1.0
        if self.groups is not None and plain.out_of_sample:
            bounded = (self.values - plain.offset).clip(*(OUTLIER_MADS * plain.sd * _SIDES))
            share = independent_share(bounded[self.kept], self.groups[self.kept])
        plain, samples = replace(plain, df=plain.df * share), len(self.values) * share
        skew = Skew.learn(self.values, self.values[self.typical], samples, self.floor)
        if skew is None:
            return plain
        found = replace(self, floor=0.0)._symmetric(skew.symmetric(self.values), False)
        skew = replace(skew, centre=skew.centre - plain.offset, mean=found.offset, sd=found.sd)
        return replace(plain, tails=found.tails, skew=skew)

    def _symmetric(self, values: Array, is_central: bool) -> ErrorDistribution:
        counted, tails, spent = self.kept, Tails(), self.ncoefficients
        is_screened = self.learner.is_screened and not spent
        if is_screened:
            # The screen has removed the outliers, and with them some errors that new samples make.
            regular, limit, _ = without_outliers(values[self.typical], 0, self.floor)
            counted = counted | (np.abs(values - regular.mean()) <= limit)
        # The rows that a screen has kept are regular, so their errors are not trimmed again.
        if self.learner.is_robust and not is_screened:
            centre, sd, df = clean_spread(values[counted], spent, self.floor)
            tails = Tails.learn(values[counted], spent, self.floor)
        else:
            centre, df = 0.0 if is_central else float(values[counted].mean()), int(counted.sum())
            sd = float(np.sqrt(np.mean((values[counted] - centre) ** 2)))
        return ErrorDistribution(sd, df, 0.0 if is_central else centre, tails, not spent)


def independent_share(errors: Array, groups: Rows) -> float:
    """The degrees of freedom of a mean squared error, as a share of the number of errors.

    Errors with the intraclass correlation ρ have squares with the correlation ρ², which gives
    Satterthwaite's degrees of freedom. They are never fewer than the groups.
    """
    sizes, squares, n = np.bincount(groups), float(errors @ errors), len(errors)
    others = sizes @ (sizes - 1) / n
    if not (others and squares):
        return 1.0
    correlation = float((np.sum(np.bincount(groups, errors) ** 2) / squares - 1) / others)
    return max(float(1 / (1 + others * max(correlation, 0) ** 2)), int((sizes > 0).sum()) / n)


@dataclass(frozen=True)
class Forecast:
    """Predictions (n,) with their standard errors."""

    fit: Array
    fit_se: Array
    prediction_se: Array  # of the response of a new regular sample
    offset: Array | float = 0.0  # of such a response from `fit`; zero unless that is of a quantile


class Uncertainty(ABC):
    """With its model, all that the intervals of new rows need."""

    @abstractmethod
    def forecast(self, model: Any, data: Data, error_scales: Array | float) -> Forecast:
        """`error_scales` say how many times as large as at prior weight 1 each row's error is."""

    @abstractmethod
    def critical(self, interval: str, level: float) -> float:
        """The multiple of its standard error that a "confidence" or "prediction" interval spans."""

    def bounds(self, critical: float) -> Array:
        """A new response's limits in standard errors: ±`critical`, unless errors are skewed."""
        return critical * _SIDES

    def limits(self, forecast: Forecast, interval: str, level: float) -> Array:
        """(n, 3): the prediction, and the lower and upper limit of its interval."""
        critical = self.critical(interval, level)
        centre, errors, (low, high) = forecast.fit, forecast.fit_se, (-critical, critical)
        if interval == "prediction":
            centre, errors = centre + forecast.offset, forecast.prediction_se
            low, high = self.bounds(critical)
        return np.column_stack([forecast.fit, centre + low * errors, centre + high * errors])


@saved("constant")
@dataclass(frozen=True)
class HeldOutUncertainty(Uncertainty):
    """Every new sample gets the error of the held-out ones."""

    error: ErrorDistribution

    def forecast(self, model: Model, data: Data, error_scales: Array | float) -> Forecast:
        errors = np.broadcast_to(self.error.sd * error_scales, len(data))
        return Forecast(model.predict(data), np.full(len(data), np.nan), errors)

    def critical(self, interval: str, level: float) -> float:
        if interval == "confidence":
            raise ValueError(
                "This fit shrinks its predictions by an unknown amount, so it has no confidence "
                'interval. Use interval="prediction", or fit with basis="smooth".'
            )
        return self.error.critical(level)

    def bounds(self, critical: float) -> Array:
        return self.error.bounds(critical)


def error_scales(weights: Array | None, typical_variance: float) -> Array | float:
    """How many times as large as at prior weight 1 the error of each row is.

    A row without a weight counts as typical, so that the unit of the weights cannot matter.
    """
    if weights is None:
        return typical_variance**0.5
    typical = np.full(len(weights), typical_variance)
    return np.sqrt(np.divide(1, weights, out=typical, where=weights > 0))


def standardise(errors: Array, spread: Array | float, floor: float) -> Array:
    """Errors over their spread, and 0 for those that are rounding error."""
    return np.where(np.abs(errors) <= EXACT_FLOORS * floor, 0.0, errors / np.maximum(spread, floor))
