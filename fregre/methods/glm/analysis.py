"""What follows from a generalised linear fit: its dispersion, covariance and deviance."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.curve_limits import Limits
from fregre.core.learner import Learned, Learner
from fregre.core.training import Training
from fregre.core.uncertainty import ErrorDistribution, Forecast
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.states import State
from fregre.methods.glm.learner import MOST_ITERATIONS, TOLERANCE, LearnedGlm, further_cases
from fregre.methods.glm.model import LinkUncertainty
from fregre.methods.glm.solver import HUBER
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.covariance import Covariance, PosteriorCovariance
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.uncertainty import LinearUncertainty
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.smoothing.responses import group_sums
from fregre.numerics.smoothing.term_test import FTest


class GlmEstimate(Estimate):
    learned: LearnedGlm

    def __init__(self, training: Training[Any]) -> None:
        super().__init__(training)
        self.family, self.is_robust = training.model.family, training.learner.is_robust
        self.y = training.y[~training.set_aside]
        self.weights = training.call.data.weights_or_ones[~training.set_aside]
        self.further_cases = further_cases(self.weights)

    def smoothed(self, layout: Layout, data: Data) -> LearnedGlm:
        learner: Any = self.training.learner.layers[-1]
        return learner.with_layout(layout).fit(data)

    @cached_property
    def dispersion(self) -> float:
        return self.learned.equations.dispersion(self.learned.root.eta, self.edf)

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

    def wald(self, contrasts: Array) -> FTest:
        """Wald's own test loses its power as the classes separate, so the null model is fitted.

        The test is that of the likelihood ratio where the likelihood holds. Otherwise it is the
        score test, with the variance of the scores estimated from the rows or groups (Boos, 1992).
        """
        estimate, training, r = self.estimate, self.training, len(contrasts)
        equations, eta = estimate.learned.equations, np.zeros(len(estimate.y))
        x = estimate.problem.coordinates(training.features[~training.set_aside])
        x = x @ np.linalg.qr((contrasts @ self.factored.inverse).T, mode="complete").Q
        tested, rest = x[:, :r], np.linalg.qr(x[:, r:]).Q
        with one_thread:
            if rest.size:
                eta = equations.solve(rest, None, MOST_ITERATIONS, TOLERANCE).eta
        if self.name == "classical" and not estimate.is_robust:
            gain = estimate.deviance(estimate.family.mean(eta)) - estimate.criteria["deviance"]
            return FTest.of(r, np.inf, max(gain, 0) / r)
        scores = equations.at(eta)
        weighted = rest.T * scores.information
        rows = (
            tested - rest @ np.linalg.solve(weighted @ rest, weighted @ tested)
        ) * scores.values[:, None]
        if self.name == "cluster" and (groups := training.kept_groups) is not None:
            rows = group_sums(rows, groups)
        # Under the classical covariance, a row of weight w stands for w independent cases.
        cases = np.sqrt(estimate.weights) if self.name == "classical" else np.ones(len(rows))
        explained = cases @ np.linalg.qr(rows / cases[:, None]).Q
        return FTest.of(r, np.inf, explained @ explained / r if len(rows) > r else np.nan)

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


class LogisticAnalysis(GlmAnalysis):
    def curve_limits(self) -> Limits:
        """A class has no range, and no error by which to judge the effect of a band."""
        return self.own_distances[0]

    @property
    def standardised_residuals(self) -> Array:
        """They have no sign, which would depend on the order of the classes."""
        return np.abs(super().standardised_residuals)
