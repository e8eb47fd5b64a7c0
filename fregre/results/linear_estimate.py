"""What a linear fit found: coefficients, residuals and figures of fit, each on first use."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.design.learned import Design
from fregre.methods.linear.learner import LearnedLinear
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.losses.least_squares import criteria
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import EXACT_FLOORS, median, tau_scale
from fregre.results.trained import Trained


class LinearEstimate(Trained):
    """`FregreRobust` documents the fields that users see."""

    learned: LearnedLinear
    model: LinearModel

    @property
    def columns(self) -> Columns:
        return self.model.design.columns

    @property
    def edf(self) -> float:
        """The degrees of freedom that the coefficients spend: their number, unless penalised."""
        return len(self.columns)

    @property
    def term_edfs(self) -> Array:
        """Those that each term spends."""
        return np.array([len(span) for span in self.columns.spans], dtype=np.float64)

    @property
    def shown_columns(self) -> Mask:
        """The coefficients that are worth printing."""
        return np.ones(len(self.columns), dtype=bool)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables of its own, by caption, that a kind of fit adds to `summary`."""
        return {}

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
        if self.learned.kept is None and self.prior_weights is None:
            return self.learned.solution.residuals
        return self.y - self.fitted_values

    @cached_property
    def unit_weights(self) -> Array:
        """How far each training row is trusted, from 0 to 1, for any loss."""
        weights = self.loss.unit_weights(self.learned.solution)
        return self.of_all_rows(weights / max(weights.max(), 1e-300))

    @cached_property
    def pearson_residuals(self) -> Array:
        """The residuals as they would be at prior weight 1."""
        return self.residuals / self.error_scales(None)

    def principal_design(self) -> Design:
        is_own = all(isinstance(each.basis, Fpc) for each in self.layout.functionals)
        return self.model.design if is_own else super().principal_design()

    @property
    def chosen_from_y(self) -> list[int]:
        """The functional inputs whose size or directions y chose."""
        asked = self.procedure.layout.functionals
        return [j for j, each in enumerate(asked) if each.ncomp == "cv" or each.basis.uses_y]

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
    def df_residual(self) -> float:
        return len(self.learned.problem.y) - self.edf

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
    def is_constant(self) -> bool:
        """Whether it predicts one value for every row, although it has terms."""
        return bool(self.layout.terms) and np.ptp(self.fitted_values) <= EXACT_FLOORS * self.floor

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
        n = self.nobs if self.prior_weights is None else np.count_nonzero(self.prior_weights)
        return 1 - (1 - self.r_squared) * (n - 1) / (n - self.edf)

    @property
    def r_squared_robust(self) -> float:
        y, residuals = self.y, self.residuals
        if not self.loss.is_central:
            residuals = residuals - median(residuals)
        spread = float(tau_scale(y - median(y)))
        return (
            1 - (float(tau_scale(residuals)) / spread) ** 2
            if spread > self.floor
            else self.r_squared
        )

    @cached_property
    def _criteria(self) -> dict[str, float]:
        if self.is_robust:
            return {}
        problem = self.learned.problem
        return criteria(problem.factored.q, self.learned.solution.residuals, problem.floor)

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
        if not effects:
            raise ValueError(
                "This model has no β(t): "
                + (
                    "its curves enter only as products of two, whose coefficient is a surface. "
                    "Add their main effects, as in fpc(x) * fpc(w)."
                    if self.layout.functionals
                    else "its formula has no curves."
                )
            )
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
