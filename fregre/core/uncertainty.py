"""From errors to intervals, as plain numbers that need no training rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.core.learner import Model
from fregre.core.saved import INLINE, saved
from fregre.design.data import Data
from fregre.numerics.arrays import Array
from fregre.numerics.scales import EXACT_FLOORS, clean_spread
from fregre.numerics.tails import Tails, t_critical

# The coverage of the prediction intervals by which samples are validated and flagged.
LEVEL = 0.95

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

    @classmethod
    def without_outliers(
        cls, errors: Array, ncoefficients: int, floor: float, is_central: bool
    ) -> "ErrorDistribution":
        """From the errors of a fit with `ncoefficients`, leaving out the outliers among them."""
        centre, sd, df = clean_spread(errors, ncoefficients, floor)
        tails = Tails.learn(errors, ncoefficients, floor)
        return cls(sd, df, 0.0 if is_central else centre, tails)

    @classmethod
    def of_held_out(
        cls, errors: Array, samples: int, floor: float, trims: bool, is_central: bool = True
    ) -> "ErrorDistribution":
        """From the out-of-fold errors of a number of independent `samples`."""
        if not trims:
            return cls(float(np.sqrt(np.mean(errors**2))), samples, out_of_sample=True)
        found = cls.without_outliers(errors, 0, floor, is_central)
        return replace(found, df=found.df * samples / len(errors), out_of_sample=True)

    def critical(self, level: float) -> float:
        """The multiple of a standard error that a central interval spans."""
        return t_critical(level, self.df) * self.tails.widening(level)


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

    def limits(self, forecast: Forecast, interval: str, level: float) -> Array:
        """(n, 3): the prediction, and the lower and upper limit of its interval."""
        centre, errors = forecast.fit, forecast.fit_se
        if interval == "prediction":
            centre, errors = centre + forecast.offset, forecast.prediction_se
        margin = self.critical(interval, level) * errors
        return np.column_stack([forecast.fit, centre - margin, centre + margin])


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
