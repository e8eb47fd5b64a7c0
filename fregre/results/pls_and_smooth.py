"""A fit with both a `pls` term and a `smooth` one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.design.columns import Effect
from fregre.methods.linear.pls import PlsLinear, pls_positions
from fregre.methods.linear.smooth import SmoothLinear, smooth_positions
from fregre.numerics.arrays import Array
from fregre.results.linear import TrainedLinear, WaldTest
from fregre.results.partial_least_squares import TrainedPls
from fregre.results.smooth import TrainedSmooth

# Principal components need about this many times the number to do the work of PLS components.
_COMPONENTS_FOR_ONE = 2


@dataclass(frozen=True)
class PlsSmoothLinear(SmoothLinear, PlsLinear):
    """The directions are learned net of the unpenalised terms, and then the penalties."""


class TrainedPlsSmooth(TrainedPls, TrainedSmooth):
    """The jackknife, with the penalty's bias added for the smooth terms."""

    @cached_property
    def _with_scores_fixed(self) -> TrainedSmooth:
        return TrainedSmooth(self.call, self.recipe, self.procedure, self.learned)

    @cached_property
    def _orthonormal_covariance(self) -> Array:
        return self._with_scores_fixed._orthonormal_covariance

    @cached_property
    def _unit_covariance(self) -> Array:
        return self._with_scores_fixed._unit_covariance

    @cached_property
    def covariance(self) -> Array:
        penalised = np.outer(*[~self.shown_columns] * 2)
        return self.jackknife_covariance() + penalised * self._with_scores_fixed.covariance

    @property
    def df_test(self) -> float:
        return min(self._with_scores_fixed.df_test, len(self.jackknife.models) - 1)

    def beta_std_errors(self, effect: Effect) -> Array:
        kind = TrainedPls if effect.functional in pls_positions(self.layout) else TrainedLinear
        return kind.beta_std_errors(self, effect)

    def test_terms(self, terms: list[int]) -> WaldTest:
        """Smooth terms are tested beside principal components, in place of the PLS ones."""
        tested = {j for term in terms for j in self.layout.terms[term].functionals}
        positions = pls_positions(self.layout)
        if tested.isdisjoint(smooth_positions(self.layout)) or not tested.isdisjoint(positions):
            return super().test_terms(terms)
        most = max(self.n_groups // (4 * len(positions)), 1)
        sizes = {j: min(_COMPONENTS_FOR_ONE * self.layout.ncomps[j], most) for j in positions}
        return self._on_principal_components(sizes).test_terms(terms)
