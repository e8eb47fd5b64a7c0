"""What follows from a generalised linear fit: its dispersion, covariance and deviance."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.classes import ClassAnalysis
from fregre.core.learner import Learned, Learner
from fregre.core.training import Training
from fregre.core.uncertainty import ErrorDistribution, Forecast
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.states import State
from fregre.methods.glm.learner import LearnedGlm
from fregre.methods.glm.model import LinkUncertainty
from fregre.methods.glm.solver import HUBER
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.covariance import Covariance, PosteriorCovariance
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.uncertainty import LinearUncertainty
from fregre.numerics.arrays import Array
from fregre.numerics.scales import clean_spread

# Counts are overdispersed if chance would make them vary as much less often than this.
_OVERDISPERSION_LEVEL = 0.01


class GlmEstimate(Estimate):
    learned: LearnedGlm

    def __init__(self, training: Training[Any]) -> None:
        super().__init__(training)
        self.family, self.is_robust = training.model.family, training.learner.is_robust
        self.y = training.y[~training.set_aside]
        self.weights = training.call.data.weights_or_ones[~training.set_aside]

    def smoothed(self, layout: Layout, data: Data) -> LearnedGlm:
        learner: Any = self.training.learner.layers[-1]
        return learner.with_layout(layout).fit(data)

    @cached_property
    def dispersion(self) -> float:
        """1, unless Pearson's test shows that counts vary more than Poisson's distribution."""
        from scipy.special import chdtri

        if self.training.call.classes:
            return 1.0
        residuals, variance = self.family.moments(self.y, self.learned.root.eta)
        pearson, df = residuals / np.sqrt(variance), self.df_residual
        found = np.average(pearson**2, weights=self.weights) * len(pearson) / df
        if self.is_robust:
            found = min(found, clean_spread(pearson, round(self.edf), 1e-9)[1] ** 2)
        return float(found) if found * df > chdtri(df, _OVERDISPERSION_LEVEL) else 1.0

    @property
    def vcov(self) -> str:
        of_rows = "classical" if self.dispersion == 1 else "HC3"
        return self.training.settings["vcov"] or (
            of_rows if self.training.groups is None else "cluster"
        )

    def deviance(self, mean: Array) -> float:
        """That of the rows learned from, at these means."""
        return float(self.weights @ self.family.deviance(self.y, mean))

    @cached_property
    def criteria(self) -> dict[str, float]:
        """Those of R's ``glm``. A robust fit maximises no likelihood, so it has no AIC or BIC."""
        deviance, y = self.deviance(self.family.mean(self.learned.root.eta)), self.y
        null = np.average(y, weights=self.weights) if self.layout.intercept else None
        nulls = self.family.mean(np.zeros(len(y))) if null is None else np.full(len(y), null)
        likelihood = float(self.weights @ self.family.saturated_log_likelihood(y)) - deviance / 2
        figures = {"deviance": deviance, "null_deviance": self.deviance(nulls)}
        figures["log_likelihood"] = likelihood
        costs = {} if self.is_robust else {"aic": 2, "bic": float(np.log(len(y)))}
        return figures | {name: cost * self.edf - 2 * likelihood for name, cost in costs.items()}


class GlmCovariance(Covariance):
    """The classical kind is that of R's ``glm`` or ``glmrob``, in which the dispersion is 1."""

    estimate: GlmEstimate

    @cached_property
    def orthonormal(self) -> Array:
        estimate, q = self.estimate, self.factored.q
        if self._sandwich or not estimate.is_robust:
            return self._sandwich.covariance if self._sandwich else np.eye(q.shape[1])
        learned, weights = estimate.learned, estimate.weights
        bias, slope, square = estimate.family.huber_moments(learned.root.eta, HUBER)
        relative = learned.curve_weights / slope
        mean = (bias * np.sqrt(weights * relative)) @ q
        return (q.T * (square * relative)) @ q - np.outer(mean, mean) / weights.sum()

    @property
    def for_joint_tests(self) -> Array:
        return self.matrix

    @property
    def most_df(self) -> float:
        return np.inf if self.name == "classical" else super().most_df


class GlmAnalysis(LinearAnalysis):
    """Tests and bands are those of a linear fit to the working response."""

    estimate: GlmEstimate

    def __init__(self, training: Training[Any], stored: Calibration | None = None) -> None:
        super().__init__(training, stored)
        self.estimate = GlmEstimate(training)

    @classmethod
    def of(cls, training: Training[Any], stored: Calibration | None = None) -> "GlmAnalysis":
        return cls(training, stored)

    def procedure(self, layout: Layout) -> Learner:
        smooth = dict.fromkeys(layout.penalised_positions, 0)
        return self.training.procedure.with_layout(layout.with_ncomp(smooth))

    @cached_property
    def covariance(self) -> Covariance:
        return (PosteriorCovariance if self.estimate.smoothing else GlmCovariance)(self.estimate)

    def estimate_uncertainty(self) -> LinkUncertainty:
        error = ErrorDistribution(self.estimate.dispersion**0.5, self.estimate.df_residual)
        return LinkUncertainty(LinearUncertainty.of(self.covariance, error))

    def forecast(self) -> Forecast:
        return Analysis.forecast(self)

    def quick_errors(self) -> Array:
        return Analysis.quick_errors(self)

    @property
    def standardised_residuals(self) -> Array:
        training, estimate = self.training, self.estimate
        residuals = estimate.family.deviance_residuals(training.y, training.fitted_values)
        return residuals / estimate.dispersion**0.5

    def workings(self) -> State:
        return {}

    @classmethod
    def restore_workings(cls, learned: Learned, state: State, data: Data) -> Learned:
        """The equations are solved again. The model stays the saved one."""
        again = learned.learner.layers[-1].fit(data, learned.kept)
        return replace(again, **vars(learned))


class LogisticAnalysis(GlmAnalysis, ClassAnalysis):
    @property
    def standardised_residuals(self) -> Array:
        """They have no sign, which would depend on the order of the classes."""
        return np.abs(super().standardised_residuals)
