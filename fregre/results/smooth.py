"""The uncertainty and the tests of a fit with a `smooth` term."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.learner import Learner, Model, Wrapper
from fregre.core.refits import require_refittable
from fregre.design.data import Data
from fregre.methods.linear.smooth import (
    LearnedSmooth,
    SmoothCurves,
    SmoothLinear,
    curve_columns,
    free_columns,
    smooth_positions,
)
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.sandwich import Equations, Sandwich
from fregre.numerics.smoothing.responses import Response
from fregre.numerics.smoothing.solver import Penalised
from fregre.numerics.smoothing.term_test import nested_test
from fregre.results.linear import TrainedLinear, WaldTest
from fregre.results.posterior import posterior_covariance, posterior_df


@dataclass(frozen=True)
class SearchedTest(WaldTest):
    """The strongest of several F tests, with a p-value that allows for the search."""

    combined: float

    @property
    def p_value(self) -> float:
        return self.combined


class TrainedSmooth(TrainedLinear):
    """Its covariance is the posterior one, so it holds the bias of the penalty as well."""

    learned: LearnedSmooth

    @property
    def edf(self) -> float:
        return len(free_columns(self.columns)) + float(self.learned.edfs.sum())

    @property
    def term_edfs(self) -> Array:
        edfs = super().term_edfs
        terms = [place.term for place in curve_columns(self.columns)]
        edfs[terms] = np.bincount(terms, self.learned.edfs)[terms]
        return edfs

    @property
    def shown_columns(self) -> Mask:
        return np.isin(np.arange(len(self.columns)), free_columns(self.columns))

    @property
    def ncomp(self) -> Any:
        counts = {each.name: each.ncomp or None for each in self.layout.functionals}
        return counts if len(counts) > 1 else None

    @property
    def chosen_from_y(self) -> list[int]:
        return sorted({*super().chosen_from_y, *smooth_positions(self.layout)})

    def tables(self) -> dict[str, pd.DataFrame]:
        terms = sorted({place.term for place in curve_columns(self.columns)})
        tests = [self.test_terms([term]) for term in terms]
        table = {
            "edf": self.term_edfs[terms],
            "Directions": [test.df for test in tests],
            "F value": [test.statistic for test in tests],
            "p-value": [test.p_value for test in tests],
        }
        names = [self.layout.terms[term].name for term in terms]
        return {"Smooth terms:": pd.DataFrame(table, names)}

    @cached_property
    def _orthonormal_covariance(self) -> Array:
        with one_thread:
            return posterior_covariance(self.learned, self.vcov, self.kept_groups)

    @property
    def joint_covariance(self) -> Array:
        return self.covariance

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        """Of the free columns alone, for the degrees of freedom that the groups leave them."""
        if self.vcov != "cluster":
            return None
        q = self.learned.problem.factored.q[:, : self.shown_columns.sum()]
        ones = np.ones(len(q))
        with one_thread:
            return Sandwich(q, Equations(ones, ones, ones), self.kept_groups)

    def _cluster_degrees(self, contrasts: Array) -> float | None:
        if self._sandwich is None or contrasts[:, ~self.shown_columns].any():
            return None
        inverse = self.learned.problem.factored.inverse[:, : self.shown_columns.sum()]
        with one_thread:
            return self._sandwich.degrees(contrasts @ inverse)

    @property
    def df_test(self) -> float:
        return posterior_df(self.learned, self.vcov, self.kept_groups)

    @cached_property
    def coefficient_df(self) -> Array:
        units, most = np.eye(len(self.columns))[:, None], self.df_test
        return np.array([min(self._cluster_degrees(unit) or most, most) for unit in units])

    def test_terms(self, terms: list[int]) -> WaldTest:
        """A smooth term is tested on the pseudo-response, with the other penalties held."""
        positions = set(smooth_positions(self.layout))
        tested = {j for term in terms for j in self.layout.terms[term].functionals}
        if tested.isdisjoint(positions):
            return super().test_terms(terms)
        if not (tested - positions).isdisjoint(self.chosen_from_y):
            raise ValueError(
                "A smooth() term cannot be tested together with curves whose ncomp or directions "
                "were chosen from y. Add them one at a time, or give fpc() its ncomp."
            )
        problem, features = self.learned.problem, self.features[~self.set_aside]
        matrix = problem.scaled(self.model.design.expand(features))
        is_tested = np.isin(
            np.arange(len(self.columns)), [c for term in terms for c in self.columns.spans[term]]
        )
        smooth = SmoothCurves(self.columns, features, problem.row_scale)
        rest = [j for j, place in enumerate(smooth.places) if place.term not in terms]
        curves = [curve for j, curve in enumerate(smooth.curves) if j not in rest]
        learned, groups = self.learned, self.kept_groups
        units = {"HC3": np.arange(len(matrix)), "cluster": groups}.get(self.vcov)
        with one_thread:
            free = orthonormalise(matrix[:, self.shown_columns & ~is_tested]).q
            without = Penalised(free, [smooth.curves[j] for j in rest], groups).fit_with(
                [learned.penalties[j] for j in rest],
                Response(learned.pseudo_response, problem.floor, groups),
                [None],
            )
            columns = matrix[:, self.shown_columns & is_tested]
            test = nested_test(without, curves, columns, units, learned.slopes, learned.variance)
        return SearchedTest(test.df, test.df_residual, test.statistic, test.p_value)

    def refit_many(
        self, row_sets: Iterable[Rows], guess: Array | None = None, data: Data | None = None
    ) -> Iterator[Model | Exception]:
        """A `guess` marks draws with repeats. Those would pass for rows without error, and so
        the penalties are held."""
        if guess is None:
            return super().refit_many(row_sets, guess, data)
        data = self.samples.data if data is None else data
        require_refittable(self.layout, data)
        return self._holding_penalties(self.learner).fit_many(data, row_sets)

    def _holding_penalties(self, learner: Learner) -> Learner:
        if isinstance(learner, Wrapper):
            return replace(learner, inner=self._holding_penalties(learner.inner))
        assert isinstance(learner, SmoothLinear)
        return replace(learner, penalties=self.learned.penalties)
