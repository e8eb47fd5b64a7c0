"""The figures that describe a linear estimate, before anything is said of its uncertainty."""

from functools import cached_property
from typing import cast

import numpy as np

from fregre.core.training import Training
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.methods.linear.learner import LearnedLinear
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.smooth import SmoothLinear, curve_columns
from fregre.numerics.arrays import Array
from fregre.numerics.losses.least_squares import criteria
from fregre.numerics.scales import EXACT_FLOORS, clean_spread, median, tau_scale


class Estimate:
    """A linear training with its problem and solution. `FregreRobust` documents the figures."""

    # The cases beyond one for each row, for a method whose prior weights count cases.
    further_cases = 0.0

    def __init__(self, training: Training[LinearModel]) -> None:
        self.training, self.model, self.layout = training, training.model, training.layout
        self.learned = cast(LearnedLinear, training.learned)
        self.problem, self.solution = self.learned.problem, self.learned.solution
        self.smoothing, self.loss = self.learned.smoothing, training.learner.loss
        self.scale = float(self.solution.scale)

    @property
    def edf(self) -> float:
        """The degrees of freedom of the coefficients: their number, unless some are penalised."""
        if self.smoothing is None:
            return len(self.model.columns)
        return int(self.model.is_unpenalised.sum()) + float(self.smoothing.edfs.sum())

    @property
    def term_edfs(self) -> Array:
        """Those of each term."""
        edfs = np.array([len(span) for span in self.model.columns.spans], dtype=np.float64)
        if self.smoothing is not None:
            terms = [place.term for place in curve_columns(self.model.columns)]
            edfs[terms] = np.bincount(terms, self.smoothing.edfs)[terms]
        return edfs

    @property
    def df_residual(self) -> float:
        return len(self.problem.y) - self.edf

    @property
    def chosen_from_y(self) -> list[int]:
        """The functional inputs whose size, directions or penalty were chosen from y."""
        asked = self.training.procedure.layout
        return sorted(
            {*asked.open_positions, *asked.supervised_positions, *asked.penalised_positions}
        )

    def smoothed(self, layout: Layout, data: Data) -> LearnedLinear:
        """The most similar fit of a layout whose terms are smooth."""
        return SmoothLinear(layout, self.loss.nearest_penalised()).fit(data)

    @property
    def vcov(self) -> str:
        """The kind of covariance, as `vcov=` names it, when the scores are held fixed."""
        training = self.training
        is_fixed = not (training.procedure.is_screened or self.chosen_from_y)
        of_rows = self.loss.default_vcov if is_fixed else "HC3"
        return training.settings.get("vcov") or (of_rows if training.groups is None else "cluster")

    @cached_property
    def is_exact(self) -> bool:
        training = self.training
        return self.scale == 0 or bool(np.abs(training.residuals).max() <= training.floor)

    @property
    def is_constant(self) -> bool:
        """Whether it predicts one value for every row, although it has terms."""
        spread = np.ptp(self.training.fitted_values)
        return bool(self.layout.terms) and spread <= EXACT_FLOORS * self.training.floor

    @cached_property
    def regular_spread(self) -> tuple[float, float, int]:
        """Centre, standard deviation and degrees of freedom of the residuals without outliers."""
        training = self.training
        residuals = training.pearson_residuals[~training.set_aside]
        return clean_spread(residuals, round(self.edf), training.floor)

    @property
    def sigma(self) -> float:
        """The standard deviation of a regular sample's error, as the residuals show it."""
        if self.is_exact:
            return 0.0
        return self.regular_spread[1] if self.training.learner.is_robust else self.scale

    @property
    def r_squared_adj(self) -> float:
        n = int(self.training.has_weight.sum())
        return 1 - (1 - self.training.r_squared) * (n - 1) / (n - self.edf)

    @property
    def r_squared_robust(self) -> float:
        counted = self.training.has_weight
        y, residuals = self.training.y[counted], self.training.residuals[counted]
        if not self.loss.is_central:
            residuals = residuals - median(residuals)
        spread = float(tau_scale(y - median(y)))
        if spread <= self.training.floor:
            return self.training.r_squared
        return 1 - (float(tau_scale(residuals)) / spread) ** 2

    @property
    def needs_refits(self) -> bool:
        """Whether groups or PLS scores invalidate AIC, BIC and the leave-one-out formula."""
        return self.training.groups is not None or bool(self.layout.supervised_positions)

    @cached_property
    def criteria(self) -> dict[str, float]:
        """AIC, BIC and GCV of least squares, as far as they are valid for this fit."""
        if self.training.learner.is_robust:
            return {}
        if self.needs_refits:
            return {"gcv": self.training.rmsecv**2}
        return criteria(self.problem.factored.q, self.solution.residuals, self.problem.floor)
