"""The covariance of a linear fit's coefficients with its scores held fixed, and Wald's test."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fregre.design.columns import Effect
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.posterior import posterior_covariance, posterior_df
from fregre.numerics.arrays import Array
from fregre.numerics.leverage import whitener
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Solution
from fregre.numerics.sandwich import Equations, Sandwich
from fregre.numerics.scales import median
from fregre.numerics.smoothing.term_test import FTest, hotelling_degrees


class Covariance:
    """The classical, HC3 or cluster covariance. Each result is computed on first use."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.training = estimate, estimate.training
        self.factored = estimate.problem.factored
        # Takes the problem's coordinates to the coefficients. An aliased one has no variance.
        self.inverse = np.zeros((len(estimate.model.columns), self.factored.q.shape[1]))
        self.inverse[self.factored.columns] = self.factored.inverse

    @property
    def name(self) -> str:
        """The kind of covariance, as `vcov=` names it."""
        return self.estimate.vcov

    def _of_solution(self, method: Callable[[Array, Solution, float], Any]) -> Any:
        with one_thread:
            return method(self.factored.q, self.estimate.solution, self.estimate.problem.floor)

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        if self.name == "classical" or self.estimate.is_exact:
            return None
        groups = self.training.kept_groups if self.name == "cluster" else None
        with one_thread:
            equations = self._of_solution(self.estimate.loss.equations)
            return Sandwich(self.factored.q, equations, groups)

    @cached_property
    def orthonormal(self) -> Array:
        """The covariance of the coefficients of the problem's orthonormal columns."""
        if self._sandwich:
            return self._sandwich.covariance
        return self._of_solution(self.estimate.loss.covariance)

    @cached_property
    def matrix(self) -> Array:
        """(p, p): the covariance of the model's coefficients."""
        return self.inverse @ self.orthonormal @ self.inverse.T

    @property
    def for_joint_tests(self) -> Array:
        """`matrix`, or a less variable estimate of it where the loss has one."""
        if self._sandwich:
            return self.matrix
        joint = self._of_solution(self.estimate.loss.joint_covariance)
        return self.inverse @ joint @ self.inverse.T

    @cached_property
    def for_leverage(self) -> Array:
        """What `orthonormal` would be for least squares and errors of variance 1."""
        weights, row_scale = self.training.prior_weights, self.estimate.problem.row_scale
        if weights is None or row_scale is None or self.estimate.loss.weight_power == 0.5:
            return np.eye(self.factored.q.shape[1])
        relative = weights[~self.training.set_aside] / row_scale**2
        whiten = whitener(self.factored.q, relative / relative.mean())
        return whiten @ whiten.T / relative.mean()

    @property
    def std_errors(self) -> Array:
        return np.sqrt(np.maximum(self.matrix.diagonal(), 0))

    def beta_std_errors(self, effect: Effect) -> Array:
        """The pointwise standard errors of one term's β(t)."""
        rotation = self.estimate.model.projection(effect.functional).rotation
        blocks = (self.matrix[np.ix_(columns, columns)] for columns in effect.columns)
        return np.sqrt(np.maximum([np.vecdot(rotation @ block, rotation) for block in blocks], 0))

    # Degrees of freedom.

    def degrees(self, contrasts: Array) -> float | None:
        """Hotelling's η for (r, p) contrasts, or None where the plain F test is accurate."""
        if self._sandwich is None:
            return None
        rotated, r = contrasts @ self.inverse, len(contrasts)
        if self.name == "cluster":
            with one_thread:
                return self._sandwich.degrees(rotated)
        if r == 1:
            return None
        tested = self.factored.q @ np.linalg.qr(rotated.T).Q
        return hotelling_degrees(np.vecdot(tested, tested), r)

    @property
    def most_df(self) -> float:
        return self.estimate.loss.df_test(*self.factored.q.shape)

    @cached_property
    def coefficient_df(self) -> Array:
        """(p,): the degrees of freedom of each estimate over its standard error."""
        units, most = np.eye(len(self.estimate.model.columns))[:, None], self.most_df
        return np.array([min(self.degrees(unit) or most, most) for unit in units])

    @property
    def df(self) -> float:
        """The degrees of freedom of a typical contrast, such as a point of β(t)."""
        return self.most_df if self.estimate.smoothing else float(median(self.coefficient_df))

    def wald(self, contrasts: Array) -> FTest:
        """The test that (r, p) combinations of the coefficients are all zero."""
        estimate, r = self.estimate, len(contrasts)
        covariance = contrasts @ self.for_joint_tests @ contrasts.T
        errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
        if estimate.is_exact or not (r and (errors > 0).all()):
            return FTest.of(r, estimate.df_residual, np.nan)
        standardised = contrasts @ estimate.model.coefficients / errors
        correlation = covariance / errors / errors[:, None]
        statistic = float(standardised @ np.linalg.lstsq(correlation, standardised)[0]) / r
        if not (eta := self.degrees(contrasts)):
            return FTest.of(r, estimate.df_residual, statistic)
        df = max(eta - r + 1, 0.0)
        return FTest.of(r, df, statistic * df / eta if df else np.nan)


class PosteriorCovariance(Covariance):
    """For a fit with a smooth term. It includes the bias of the penalty (Wahba, 1983)."""

    @cached_property
    def orthonormal(self) -> Array:
        with one_thread:
            return posterior_covariance(self.estimate.learned, self.name, self.training.kept_groups)

    @property
    def for_joint_tests(self) -> Array:
        return self.matrix

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        """The sandwich of the unpenalised columns, used only for their degrees of freedom."""
        if self.name != "cluster":
            return None
        q = self.factored.q[:, : self.estimate.model.is_unpenalised.sum()]
        ones = np.ones(len(q))
        with one_thread:
            return Sandwich(q, Equations(ones, ones, ones), self.training.kept_groups)

    def degrees(self, contrasts: Array) -> float | None:
        free = self.estimate.model.is_unpenalised
        if self._sandwich is None or contrasts[:, ~free].any():
            return None
        with one_thread:
            return self._sandwich.degrees(contrasts @ self.factored.inverse[:, : free.sum()])

    @property
    def most_df(self) -> float:
        return posterior_df(self.estimate.learned, self.name, self.training.kept_groups)


def with_scores_fixed(estimate: Estimate) -> Covariance:
    return (PosteriorCovariance if estimate.smoothing else Covariance)(estimate)
