"""Tests that single coefficients, or whole terms, of a linear fit are zero."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fregre.methods.linear.covariance import Covariance
from fregre.methods.linear.double_selection import WideModel
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.sandwich import Equations
from fregre.numerics.smoothing.term_test import USUAL_DIRECTIONS, FTest, nested_test


def coefficient_table(
    names: list[str], estimates: Array, errors: Array, df: Array, is_exact: bool
) -> pd.DataFrame:
    """Estimates with their t tests. An exact fit has no error to test against, so it gets NaN."""
    from scipy.special import stdtr

    statistic = np.full(len(errors), np.nan)
    np.divide(estimates, errors, out=statistic, where=(errors > 0) & (not is_exact))
    table = {
        "term": names,
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(df, -np.abs(statistic)),
    }
    return pd.DataFrame(table, index=names)


class Hypotheses:
    """The estimates that tables report, their covariance, and the tests of whole terms.

    They are the fit's own, unless double selection finds that those are biased.
    """

    def __init__(self, analysis: Any) -> None:
        self._analysis, self._estimate = analysis, analysis.estimate
        self._own: Covariance = analysis.covariance
        self._names = analysis.model.columns.names

    @cached_property
    def _wide(self) -> WideModel:
        return WideModel(self._analysis)

    @cached_property
    def selected(self) -> Mask | None:
        """The columns of the wide model in the refit by double selection, if the fit needs one."""
        estimate = self._estimate
        if estimate.is_exact or not estimate.chosen_from_y or len(estimate.layout.terms) < 2:
            return None
        with one_thread:
            return self._wide.double_selection()

    @cached_property
    def _reported(self) -> Covariance:
        return self._own if self.selected is None else self._wide.fit(self.selected)

    def _of_each(
        self, figure: Callable[[Covariance], Array], unknown: float | None = None
    ) -> Array:
        """A figure for each coefficient. Knots and PLS scores are not in the refit.

        A covariate that is a linear function of the curves has no effect that can be told from
        theirs. It gets the value `unknown`, or else keeps the fit's own figure.
        """
        own = figure(self._own)
        if self.selected is None:
            return own
        found = dict(zip(self._names, own, strict=True))
        names = compress(self._wide.columns.names, self.selected)
        known = self._wide.are_identified(self.selected)
        for name, value, is_known in zip(names, figure(self._reported), known, strict=True):
            found[name] = value if is_known else unknown or found.get(name)
        return np.array([found[name] for name in self._names])

    @property
    def estimates(self) -> Array:
        return self._of_each(lambda covariance: covariance.estimate.model.coefficients)

    @property
    def std_errors(self) -> Array:
        return self._of_each(lambda covariance: covariance.std_errors, np.nan)

    @property
    def df(self) -> Array:
        return self._of_each(lambda covariance: covariance.coefficient_df)

    @property
    def covariance(self) -> Array:
        """The fit's own correlations, with the reported standard errors."""
        own = self._own.std_errors
        ratios = np.divide(self.std_errors, own, out=np.ones(len(own)), where=own > 0)
        return self._own.matrix * np.outer(ratios, ratios)

    def table(self) -> pd.DataFrame:
        return coefficient_table(
            self._names, self.estimates, self.std_errors, self.df, self._estimate.is_exact
        )

    def term_test(self, terms: list[int]) -> FTest:
        """The test that some terms are zero, given all the others."""
        estimate = self._estimate
        tested = {j for term in terms for j in estimate.layout.terms[term].functionals}
        if not tested.isdisjoint(estimate.chosen_from_y):
            with one_thread:
                return self._score_test(terms)
        if self.selected is None:
            members = estimate.model.columns.of_terms(terms)
        else:
            members = self._wide.columns.of_terms(terms)[self.selected]
            if not self._wide.are_identified(self.selected)[members].all():
                return FTest.of(members.sum(), 0, np.nan)
        return self._reported.wald(np.eye(len(members))[members])

    def _score_test(self, terms: list[int]) -> FTest:
        """Curves whose fit was chosen from y would look significant too often in a Wald test.

        So the model is fitted without them, and its ψ(residuals) are regressed on their directions.
        """
        estimate, wide, layout = self._estimate, self._wide, self._estimate.layout
        if estimate.is_exact or len(wide.needed) >= len(wide.matrix):
            return FTest.of(0, 0, np.nan)
        # A smooth main effect is the average curve, so it is not adjusted for its interactions.
        mains = {layout.terms[j].functionals for j in terms if layout.terms[j].products == ((),)}
        mains &= {(j,) for j in layout.penalised_positions}
        interactions = [j for j, term in enumerate(layout.terms) if term.functionals in mains]
        tested, others = wide.columns.of_terms(terms), ~wide.columns.of_terms(terms + interactions)
        leading = tested & (wide.needed <= USUAL_DIRECTIONS)
        others &= wide.needed <= max(wide.useful(others), wide.useful(others, leading))
        problem, weights = estimate.problem, estimate.learned.robust_weights
        equations = Equations(weights * problem.y, weights, weights)
        if others.any() and (without := wide.fit(others).estimate).scale:
            problem, loss = without.problem, without.loss
            solved = problem.factored.q, without.solution, problem.floor
            equations = replace(loss.equations(*solved), slopes=loss.score_slopes(*solved))
        order = np.flatnonzero(tested)[np.argsort(wide.needed[tested], kind="stable")]
        order = np.append(np.flatnonzero(others), order)
        factored = orthonormalise(problem.scaled(wide.matrix[:, order]))
        needed = wide.needed[order][factored.columns][tested[order][factored.columns]]
        units = {"HC3": np.arange(len(weights)), "cluster": estimate.training.kept_groups}
        sampling = units.get(estimate.vcov), problem.floor, estimate.further_cases
        return nested_test(equations, factored.q, needed, *sampling)
