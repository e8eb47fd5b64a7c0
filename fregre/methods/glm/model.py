"""A linear model behind a link function, and the intervals of its predictions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fregre.core.classes import NoIntervals
from fregre.core.saved import saved
from fregre.core.uncertainty import Forecast, Uncertainty
from fregre.design.data import Data
from fregre.methods.glm.family import Binomial, Family, Poisson
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.uncertainty import LinearUncertainty
from fregre.numerics.arrays import Array


class GlmModel(LinearModel):
    """`predict` gives the mean response, and `predict_features` the linear predictor η."""

    family: ClassVar[Family]
    has_link = True

    def mean_response(self, linear_predictor: Array) -> Array:
        return self.family.mean(linear_predictor)

    def link(self, data: Data) -> Array:
        eta = super().predict(data)
        return np.where(np.isinf(eta), np.nan, eta)

    def predict(self, data: Data) -> Array:
        return self.family.mean(self.link(data))


@saved("logistic")
class LogisticModel(GlmModel):
    family = Binomial()

    def probabilities(self, data: Data) -> Array:
        return self.family.mean(np.outer(self.link(data), [-1, 1]))


@saved("poisson")
class PoissonModel(GlmModel):
    family = Poisson()


MODELS: dict[str, type[GlmModel]] = {"binomial": LogisticModel, "poisson": PoissonModel}


@dataclass(frozen=True, kw_only=True)
class LinkForecast(Forecast):
    family: Family
    link: Forecast  # of η


@saved("link")
@dataclass(frozen=True)
class LinkUncertainty(Uncertainty):
    """Confidence limits are those of η, transformed. A count also has a prediction interval."""

    link: LinearUncertainty  # its error has the root of the dispersion as its standard deviation

    def forecast(self, model: GlmModel, data: Data, error_scales: Array | float) -> LinkForecast:
        """A prior weight counts cases, so it does not change the spread of one new case."""
        link, family = self.link.forecast(model, data, 1.0), model.family
        variance = family.moments(np.zeros(len(data)), link.fit)[1]
        errors = variance * link.fit_se
        spread = np.hypot(self.link.error.sd * np.sqrt(variance), errors)
        return LinkForecast(family.mean(link.fit), errors, spread, family=family, link=link)

    def critical(self, interval: str, level: float) -> float:
        return self.link.critical("confidence", level)

    def limits(self, forecast: LinkForecast, interval: str, level: float) -> Array:  # type: ignore[override]
        """The prediction limits are quantiles of the negative binomial with this variance."""
        from scipy.stats import nbinom

        confidence = forecast.family.mean(self.link.limits(forecast.link, "confidence", level))
        if interval == "confidence":
            return confidence
        if forecast.family != Poisson():
            NoIntervals().critical()
        mean = forecast.fit
        # SciPy searches for a quantile, which never ends for a wild extrapolation.
        is_usable = (mean > 1e-12) & (forecast.prediction_se < 1e9)
        usable, variance = np.where(is_usable, [mean, forecast.prediction_se**2], 1)
        share = np.minimum(usable / variance, 1 - 1e-9)
        tails = np.array([[1 - level], [1 + level]]) / 2
        found = nbinom.ppf(tails, usable * share / (1 - share), share).T
        return np.column_stack([mean, np.where(is_usable[:, None], found, confidence[:, 1:])])
