"""What a transfer wraps around a model, its intervals and its limits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.core.calibration import Calibration
from fregre.core.curve_limits import Limits
from fregre.core.learner import LinearParts, Model
from fregre.core.saved import saved
from fregre.core.uncertainty import Forecast, Uncertainty
from fregre.design.data import Data
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.standardisation import CurveMap
from fregre.numerics.tails import t_critical


def standardise(maps: tuple[CurveMap, ...], data: Data) -> Data:
    """The rows as the first instrument would have measured them.

    There are no maps, or one for each set of curves. One more then corrects the covariates.
    """
    if not maps:
        return data
    curves = tuple(each.apply(block) for each, block in zip(maps, data.curves, strict=False))
    has_more = len(maps) > len(curves) and data.scalars.size
    scalars = maps[-1].apply(data.scalars) if has_more else data.scalars
    return replace(data, curves=curves, scalars=scalars)


def forecast(calibration: Calibration, data: Data) -> Forecast:
    """Predictions and their standard errors, for rows of a typical prior weight."""
    return calibration.uncertainty.forecast(
        calibration.model, data, calibration.typical_variance**0.5
    )


def typical_error(calibration: Calibration) -> float:
    """The standard error of prediction for a new sample at the training mean."""
    return float(forecast(calibration, calibration.mean_row).prediction_se[0])


@saved("transferred", inner="model")
@dataclass(frozen=True)
class TransferredModel(Model):
    """`bias + slope × inner`. Distances and standard errors are always of the mapped curves."""

    inner: Model
    maps: tuple[CurveMap, ...]  # for `standardise`
    predicts_mapped: bool = True  # if not, `inner` sees the curves as they were measured
    slope: float = 1.0
    bias: float = 0.0

    def predict(self, data: Data) -> Array:
        seen = standardise(self.maps, data) if self.predicts_mapped else data
        return self.bias + self.slope * self.inner.predict(seen)

    def linear_parts(self) -> LinearParts | None:
        if (parts := self.inner.linear_parts()) is None:
            return None
        if parts.after_steps is None or (self.maps and self.predicts_mapped and any(parts.steps)):
            return LinearParts(parts.steps, None)
        return LinearParts(parts.steps, replace(self, inner=parts.after_steps))


@dataclass(frozen=True)
class AddedError:
    """What a transfer adds to the error of one kind of interval."""

    sd: float
    share: float  # of a typical sample's whole variance


@saved("transferred", inner="intervals")
@dataclass(frozen=True)
class TransferredUncertainty(Uncertainty):
    """The first instrument's uncertainty, plus the error that the standards revealed."""

    inner: Uncertainty
    confidence: AddedError
    prediction: AddedError
    df: float
    slope_se: float = 0.0  # relative to the slope
    pivot: float = 0.0  # the prediction at which an error in the slope has no effect

    def forecast(self, model: Any, data: Data, error_scales: Array | float) -> Forecast:
        first = self.inner.forecast(model.inner, standardise(model.maps, data), error_scales)
        values = model.predict(data)
        tilt = self.slope_se * (values - self.pivot)
        return Forecast(
            values,
            np.sqrt(first.fit_se**2 + self.confidence.sd**2 + tilt**2),
            np.sqrt(first.prediction_se**2 + self.prediction.sd**2 + tilt**2),
            first.offset,
        )

    def critical(self, interval: str, level: float) -> float:
        """Each part of the variance keeps the t quantile of its own df (Banerjee, 1961)."""
        share = (self.confidence if interval == "confidence" else self.prediction).share
        first, added = self.inner.critical(interval, level), t_critical(level, self.df)
        return float(np.sqrt((1 - share) * first**2 + share * added**2))

    def bounds(self, critical: float) -> Array:
        """Only the first instrument's part of the error can be skewed."""
        share = self.prediction.share
        return (1 - share) * self.inner.bounds(critical) + share * super().bounds(critical)


@saved("transferred", inner="limits")
@dataclass(frozen=True)
class TransferredLimits(Limits):
    """The first instrument's distances of the mapped curves, under cutoffs of their own."""

    inner: Limits
    maps: tuple[CurveMap, ...]
    cutoffs: Array  # one for each distance

    def distances(self, data: Data) -> tuple[Array, Array]:
        return self.inner.distances(standardise(self.maps, data))[0], self.cutoffs

    def unusual_covariates(self, data: Data) -> Mask:
        return self.inner.unusual_covariates(standardise(self.maps, data))

    def outside_range(self, predictions: Array) -> Mask:
        return self.inner.outside_range(predictions)
