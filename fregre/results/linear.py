"""How sure a linear fit is: covariances, tests and intervals, each computed on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.identifiability import most_components
from fregre.core.uncertainty import ErrorLaw, Forecast, LinearUncertainty
from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.design.learned import learn_design
from fregre.numerics.arrays import Array
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.leverage import whitener
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Solution
from fregre.numerics.sandwich import Sandwich
from fregre.numerics.scales import clean_spread, median
from fregre.results.held_out import law_of_held_out
from fregre.results.linear_estimate import LinearEstimate
from fregre.results.posterior import BetaPosterior, beta_posteriors

# Curves that y had a say in are tested on this many principal components.
_SAMPLES_PER_TESTED, _MOST_TESTED = 10, 10


@dataclass(frozen=True)
class WaldTest:
    """An F statistic with its degrees of freedom."""

    df: float
    df_residual: float
    statistic: float

    @property
    def p_value(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self.df, self.df_residual, self.statistic))


class TrainedLinear(LinearEstimate):
    """The estimate with its uncertainty."""

    # The uncertainty of the coefficients.

    @property
    def vcov(self) -> str:
        """Which covariance is in use."""
        default = (
            "cluster" if self.groups is not None else "HC3" if self.is_screened else "classical"
        )
        return self.recipe.settings.get("vcov") or default

    def _of_problem(self, method: Callable[[Array, Solution, float], Any]) -> Any:
        problem = self.learned.problem
        with one_thread:
            return method(problem.factored.q, self.learned.solution, problem.floor)

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        if self.vcov == "classical" or self.is_exact:
            return None
        groups = self.kept_groups if self.vcov == "cluster" else None
        with one_thread:
            return Sandwich(
                self.learned.problem.factored.q, self._of_problem(self.loss.equations), groups
            )

    @cached_property
    def _orthonormal_covariance(self) -> Array:
        return (
            self._sandwich.covariance if self._sandwich else self._of_problem(self.loss.covariance)
        )

    @cached_property
    def covariance(self) -> Array:
        inverse = self.learned.problem.factored.inverse
        return inverse @ self._orthonormal_covariance @ inverse.T

    @cached_property
    def joint_covariance(self) -> Array:
        """The covariance of the coefficients that tests of whole terms use."""
        if self._sandwich:
            return self.covariance
        inverse = self.learned.problem.factored.inverse
        return inverse @ self._of_problem(self.loss.joint_covariance) @ inverse.T

    @property
    def std_errors(self) -> Array:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    def _cluster_degrees(self, contrasts: Array) -> float | None:
        if self.vcov != "cluster" or self._sandwich is None:
            return None
        with one_thread:
            return self._sandwich.degrees(contrasts @ self.learned.problem.factored.inverse)

    def _row_degrees(self, contrasts: Array) -> float | None:
        """Hotelling's η for a joint test on the HC3 of a screened fit, from the rows' leverages."""
        if not self.is_screened or self.vcov != "HC3" or (r := len(contrasts)) == 1:
            return None
        factored = self.learned.problem.factored
        tested = factored.q @ np.linalg.qr((contrasts @ factored.inverse).T).Q
        return max(r * (r + 1) / 2 / float((np.vecdot(tested, tested) ** 2).sum()), r)

    @cached_property
    def coefficient_df(self) -> Array:
        """Degrees of freedom (p,) of each estimate over its standard error."""
        most = self.loss.df_test(*self.learned.problem.factored.q.shape)
        units = np.eye(len(self.learned.problem.factored.columns))[:, None]
        return np.array([min(self._cluster_degrees(unit) or most, most) for unit in units])

    @property
    def df_test(self) -> float:
        """Those of a combination of the coefficients, such as a point of β(t)."""
        return float(median(self.coefficient_df))

    def wald(self, contrasts: Array) -> WaldTest:
        """The test that (r, p) combinations of the coefficients are all zero."""
        covariance, r = contrasts @ self.joint_covariance @ contrasts.T, len(contrasts)
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
        if self.is_exact or not (r and (errors > 0).all()):
            return WaldTest(r, self.df_residual, np.nan)
        standardised = contrasts @ self.coefficients / errors
        correlation = covariance / errors / errors[:, None]
        statistic = float(standardised @ np.linalg.lstsq(correlation, standardised)[0]) / r
        if (eta := self._cluster_degrees(contrasts) or self._row_degrees(contrasts)) is None:
            return WaldTest(r, self.df_residual, statistic)
        df = max(eta - r + 1, 0.0)
        return WaldTest(r, df, statistic * df / eta if df else np.nan)

    def test_terms(self, terms: list[int]) -> WaldTest:
        """The test that some terms are zero. Curves that y had a say in are fitted afresh."""
        tested = {j for term in terms for j in self.layout.terms[term].functionals}
        if tested.isdisjoint(self.chosen_from_y):
            columns = [column for term in terms for column in self.columns.spans[term]]
            return self.wald(np.eye(len(self.columns))[columns])
        size = min(max(self.n_groups // _SAMPLES_PER_TESTED, 1), _MOST_TESTED)
        positions = [j for j in self.chosen_from_y if j in tested]
        size = max(most_components(self.layout, positions, self.nobs // 2, size), 1)
        return self._on_principal_components(dict.fromkeys(positions, size)).test_terms(terms)

    def _on_principal_components(self, sizes: dict[int, int]) -> "TrainedLinear":
        """The fit again, on directions that y did not choose, and `sizes` as the rank allows."""
        layout = self.layout.with_bases(lambda basis: Fpc(self.fpca) if basis.uses_y else basis)
        design = learn_design(Columns(layout.with_ncomp(sizes)), self.samples.data)
        refit = self.recipe.train(replace(self.call, layout=design.layout))
        assert isinstance(refit, TrainedLinear)
        return refit

    # The error of a new sample.

    @cached_property
    def clean_errors(self) -> tuple[float, float, int]:
        """Centre, standard deviation and degrees of freedom of the residuals of clean samples."""
        return clean_spread(self.pearson_residuals[~self.set_aside], round(self.edf), self.floor)

    @property
    def sigma(self) -> float:
        """The standard deviation of a clean sample's error, as the residuals show it."""
        return 0.0 if self.is_exact else self.clean_errors[1] if self.is_robust else self.scale

    @cached_property
    def _unit_covariance(self) -> Array:
        """The covariance that least squares would have, for errors of variance 1."""
        problem, weights = self.learned.problem, self.prior_weights
        if weights is None or problem.row_scale is None or self.loss.weight_power == 0.5:
            return np.eye(len(problem.factored.columns))
        relative = weights[~self.set_aside] / problem.row_scale**2
        whiten = whitener(problem.factored.q, relative / relative.mean())
        return whiten @ whiten.T / relative.mean()

    @cached_property
    def error_law(self) -> ErrorLaw:
        """From held-out errors where the residuals flatter the fit: if y chose, or rows repeat."""
        flattered = self.chosen_from_y or self.is_screened or self.groups is not None
        if flattered and not self.is_exact:
            q = self.learned.problem.coordinates(self.features)
            if law := law_of_held_out(self, np.vecdot(q @ self._unit_covariance, q)):
                return law
        if not self.is_robust:
            return ErrorLaw(self.sigma, self.df_residual)
        residuals = self.pearson_residuals[~self.set_aside]
        law = ErrorLaw.of_clean(residuals, round(self.edf), self.floor, self.loss.is_central)
        return replace(law, sd=self.sigma)

    @cached_property
    def uncertainty(self) -> LinearUncertainty:
        factored, law = self.learned.problem.factored, self.error_law
        to_orthonormal = np.zeros((len(self.columns), len(factored.columns)))
        to_orthonormal[factored.columns] = factored.inverse
        covariance = self._orthonormal_covariance
        of_new = law.sd**2 * self._unit_covariance if law.out_of_sample else covariance
        return LinearUncertainty(to_orthonormal, covariance, self.df_test, law, of_new)

    def forecast(self, data: Data | None) -> Forecast:
        if data is not None or not isinstance(self.uncertainty, LinearUncertainty):
            return super().forecast(data)
        matrix = self.model.design.expand(self.features)
        return self.uncertainty.of_design(matrix, self.coefficients, self.error_scales(None))

    @property
    def standardised_residuals(self) -> Array:
        centre, spread, _ = self.clean_errors
        return self.standardise(self.pearson_residuals - centre, spread)

    @property
    def residual_se(self) -> float:
        return self.uncertainty.law.sd

    # The uncertainty of the coefficient curves.

    def beta_std_errors(self, effect: Effect) -> Array:
        """Pointwise standard errors of one term's β(t), with the components held fixed."""
        rotation = self.model.projection(effect.functional).rotation
        blocks = (self.covariance[np.ix_(columns, columns)] for columns in effect.columns)
        return np.sqrt(np.maximum([np.vecdot(rotation @ block, rotation) for block in blocks], 0))

    @cached_property
    def beta_posteriors(self) -> dict[str, BetaPosterior]:
        """What the rows say about the true β(t) of each term, by its name."""
        return beta_posteriors(self, self.vcov) if self.columns.effects else {}

    @property
    def beta_se(self) -> Array:
        errors = self.beta_std_errors(self.effect())
        return errors[0] if len(errors) == 1 else errors
