"""The numbers of a linear fit. Each is computed when it is first asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.learners.linear import LearnedLinear
from fregre.learners.linear_model import LinearModel
from fregre.numerics.arrays import Array
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import criteria
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.scales import clean_spread, median, tau_scale
from fregre.numerics.tails import Tails, t_critical
from fregre.results.fit import unwrap
from fregre.results.trained import Forecast, Trained


class TrainedLinear(Trained):
    """`FregreRobust` documents the fields that users see."""

    learned: LearnedLinear
    model: LinearModel

    @property
    def columns(self) -> Columns:
        return self.model.design.columns

    @property
    def loss(self) -> Loss:
        return self.learner.loss

    @property
    def features(self) -> Array:
        """(n, F): the scores and the coded scalar columns of the training rows."""
        return self.learned.features

    def features_of(self, data: Data) -> Array:
        return self.model.design.features(data)

    @cached_property
    def fitted_values(self) -> Array:
        return self.model.predict_features(self.features)

    @cached_property
    def residuals(self) -> Array:
        if self.learned.kept is None:
            return self.learned.solution.residuals
        return self.y - self.fitted_values

    @cached_property
    def unit_weights(self) -> Array:
        """How far each training row is trusted, from 0 to 1, for any loss."""
        weights = self.loss.unit_weights(self.learned.solution)
        return self.of_all_rows(weights / max(weights.max(), 1e-300))

    # Uncertainty.

    def _of_orthonormal(self, covariance: Callable[[Array, Solution, float], Array]) -> Array:
        problem = self.learned.problem
        with one_thread:
            return covariance(problem.factored.q, self.learned.solution, problem.floor)

    @cached_property
    def _orthonormal_covariance(self) -> Array:
        return self._of_orthonormal(self.loss.covariance)

    @cached_property
    def covariance(self) -> Array:
        inverse = self.learned.problem.factored.inverse
        return inverse @ self._orthonormal_covariance @ inverse.T

    @cached_property
    def joint_covariance(self) -> Array:
        """The covariance of the coefficients that tests of whole terms use."""
        inverse = self.learned.problem.factored.inverse
        return inverse @ self._of_orthonormal(self.loss.joint_covariance) @ inverse.T

    @property
    def std_errors(self) -> Array:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    @property
    def df_test(self) -> int:
        """Degrees of freedom of an estimate over its standard error."""
        return self.loss.df_test(*self.learned.problem.factored.q.shape)

    @cached_property
    def clean_errors(self) -> tuple[float, float, int]:
        """Centre, standard deviation and degrees of freedom of the errors of clean samples."""
        return clean_spread(self.learned.solution.residuals, len(self.columns), self.floor)

    @cached_property
    def _tails(self) -> Tails:
        return Tails.learn(self.learned.solution.residuals, len(self.columns), self.floor)

    def forecast(self, data: Data | None) -> Forecast:
        features = self.features if data is None else self.features_of(data)
        rows = self.learned.problem.coordinates(features)
        variance = np.maximum(np.vecdot(rows @ self._orthonormal_covariance, rows), 0)
        return Forecast(
            self.model.predict_features(features),
            np.sqrt(variance),
            np.sqrt(self.residual_se**2 + variance),
            0.0 if self.loss.is_central else self.clean_errors[0],
        )

    def critical(self, interval: str, level: float) -> float:
        if interval == "confidence":
            return t_critical(level, self.df_test)
        if not self.is_robust:
            return t_critical(level, self.df_residual)
        return t_critical(level, self.clean_errors[2]) * self._tails.widening(level)

    # The fit as a whole.

    @property
    def fpca(self) -> str:
        bases = (functional.basis for functional in self.layout.functionals)
        return next((basis.method for basis in bases if isinstance(basis, Fpc)), "classical")

    @property
    def k(self) -> float | None:
        return self.loss.settings.get("k", np.inf) if self.method == "huber" else None  # type: ignore[return-value]

    @property
    def tau(self) -> float | None:
        return getattr(self.loss, "tau", None)

    @property
    def df_residual(self) -> int:
        return len(self.learned.problem.y) - len(self.columns)

    @property
    def ncomp(self) -> Any:
        return self.layout.ncomp

    @property
    def iterations(self) -> int:
        return int(self.learned.solution.iterations)

    @property
    def scale(self) -> float:
        return float(self.learned.solution.scale)

    @cached_property
    def is_exact(self) -> bool:
        return self.scale == 0 or bool(np.abs(self.residuals).max() <= self.floor)

    @property
    def coefficients(self) -> Array:
        return self.model.coefficients

    @property
    def intercept(self) -> float:
        return float(self.coefficients[0]) if self.layout.intercept else 0.0

    @property
    def gamma(self) -> Array:
        scalar = self.columns.components_needed.sum(axis=1) == 0
        scalar[0] &= not self.layout.intercept
        return self.coefficients[scalar]

    @property
    def weights(self) -> Array:
        return self.of_all_rows(self.learned.solution.weights)

    @property
    def scores(self) -> Array:
        return self.features[:, : self.columns.offsets[-1]]

    @property
    def r_squared_adj(self) -> float:
        return 1 - (1 - self.r_squared) * (self.nobs - 1) / (self.nobs - len(self.columns))

    @property
    def r_squared_robust(self) -> float:
        y, residuals = self.y, self.residuals
        if not self.loss.is_central:
            residuals = residuals - median(residuals)
        spread = float(tau_scale(y - median(y)))
        return 1 - (float(tau_scale(residuals)) / spread) ** 2 if spread > self.floor else 0.0

    @property
    def residual_se(self) -> float:
        if self.is_exact:
            return 0.0
        return self.clean_errors[1] if self.is_robust else self.scale

    @cached_property
    def _criteria(self) -> dict[str, float]:
        if self.is_robust:
            return {}
        return criteria(self.learned.problem.factored.q, self.residuals, self.floor)

    @property
    def aic(self) -> float | None:
        return self._criteria.get("aic")

    @property
    def bic(self) -> float | None:
        return self._criteria.get("bic")

    @property
    def gcv(self) -> float | None:
        return self._criteria.get("gcv")

    # The coefficient curves.

    def effect(self, term: str | None = None) -> Effect:
        """The term with a β(t) that `term` names; None names the first."""
        effects = self.columns.effects
        main_first = sorted(effects, key=lambda effect: effect.labels != ("",))
        squeezed = "".join(str(term).split())
        for effect in effects if term is not None else []:
            if squeezed == "".join(effect.name.split()):
                return effect
        for effect in main_first:
            functional = self.layout.functionals[effect.functional]
            spellings = (functional.name, functional.label, *functional.aliases)
            if term is None or squeezed in ("".join(name.split()) for name in spellings):
                return effect
        known = [functional.name for functional in self.layout.functionals]
        known += [effect.name for effect in effects if effect.labels != ("",)]
        raise ValueError(
            f"term={term!r} names no functional term with a β(t); choose from {known}."
        )

    def beta_std_errors(self, effect: Effect) -> Array:
        """Pointwise standard errors of one term's β(t), with the components held fixed."""
        rotation = self.model.projection(effect.functional).rotation
        blocks = (self.covariance[np.ix_(columns, columns)] for columns in effect.columns)
        return np.sqrt(np.maximum([np.vecdot(rotation @ block, rotation) for block in blocks], 0))

    @property
    def beta_se(self) -> Array:
        errors = self.beta_std_errors(self.effect())
        return errors[0] if len(errors) == 1 else errors

    @property
    def scalar_covariates(self) -> Array | None:
        scalars = self.call.data.scalars
        return scalars if scalars.size else None

    @property
    def fpca_mean(self) -> Array:
        return self.model.projection(0).mean

    @property
    def fpca_rotation(self) -> Array:
        return self.model.projection(0).rotation


def unwrap_linear(model: Any, name: str = "model") -> TrainedLinear:
    """The workings of what a user passed as a fit, where only a linear model will do."""
    fit = unwrap(model, name)
    if not isinstance(fit, TrainedLinear):
        raise TypeError(
            f"This needs a linear model, and fregre_{fit.method} gives none. Fit one with "
            "fregre_robust, or with fregre_lm."
        )
    return fit
