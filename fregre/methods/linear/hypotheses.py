"""Tests that single coefficients, or whole terms, of a linear fit are zero."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fregre.core.identifiability import most_components
from fregre.design.columns import Columns
from fregre.design.learned import learn_design
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.covariance import FTest
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.posterior import smoothing_of
from fregre.methods.linear.smooth import SmoothCurves
from fregre.numerics.arrays import Array
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.smoothing.responses import Response
from fregre.numerics.smoothing.solver import Penalised
from fregre.numerics.smoothing.term_test import nested_test

# Curves whose components were chosen from y are tested on this many principal components.
_SAMPLES_PER_TESTED, _MOST_TESTED = 10, 10
# Principal components need about this many times the number to do the work of PLS components.
_COMPONENTS_FOR_ONE = 2


def coefficient_table(model: LinearModel, errors: Array, df: Array, is_exact: bool) -> pd.DataFrame:
    """Estimates with their t tests. An exact fit has no error to test against, so it gets NaN."""
    from scipy.special import stdtr

    statistic = np.full(len(errors), np.nan)
    np.divide(model.coefficients, errors, out=statistic, where=(errors > 0) & (not is_exact))
    table = {
        "term": model.columns.names,
        "estimate": model.coefficients,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(df, -np.abs(statistic)),
    }
    return pd.DataFrame(table, index=model.columns.names)


def term_test(fit: LinearAnalysis, terms: list[int]) -> FTest:
    """The test that some terms are zero.

    Curves whose components were chosen from y would look significant too often, so the model is
    fitted again with a fixed number of principal components in their place.
    """
    training, layout = fit.training, fit.training.layout
    tested = {j for term in terms for j in layout.terms[term].functionals}
    chosen = [j for j in fit.estimate.chosen_from_y if j in tested]
    if not tested.isdisjoint(layout.penalised_positions):
        if not set(chosen) <= set(layout.penalised_positions):
            raise ValueError(
                "A smooth() term cannot be tested together with curves whose ncomp or directions "
                "were chosen from y. Add them one at a time, or give fpc() its ncomp."
            )
        if not (supervised := layout.supervised_positions):
            return _smooth_test(fit, terms)
        most = max(training.n_groups // (4 * len(supervised)), 1)
        sizes = {j: min(_COMPONENTS_FOR_ONE * layout.ncomps[j], most) for j in supervised}
        return term_test(_on_principal_components(fit, sizes), terms)
    if not chosen:
        columns = [column for term in terms for column in fit.model.columns.spans[term]]
        return fit.covariance.wald(np.eye(len(fit.model.columns))[columns])
    size = min(max(training.n_groups // _SAMPLES_PER_TESTED, 1), _MOST_TESTED)
    size = max(most_components(layout, chosen, training.has_weight.sum() // 2, size), 1)
    return term_test(_on_principal_components(fit, dict.fromkeys(chosen, size)), terms)


def _on_principal_components(fit: LinearAnalysis, sizes: dict[int, int]) -> LinearAnalysis:
    """The fit again, on directions that y did not choose, with `sizes` as the rank allows."""
    training = fit.training
    principal = Fpc(training.settings["fpca"])
    layout = training.layout.with_bases(lambda basis: principal if basis.uses_y else basis)
    layout = learn_design(Columns(layout.with_ncomp(sizes)), training.samples.data).layout
    return fit.of(training.relearned(replace(training.call, layout=layout), fit.procedure(layout)))


def _smooth_test(fit: LinearAnalysis, terms: list[int]) -> FTest:
    """A score test on the pseudo-response, with the penalties of the other terms held fixed."""
    training, model, problem = fit.training, fit.model, fit.estimate.problem
    features, groups = training.features[~training.set_aside], training.kept_groups
    matrix = problem.scaled(model.design.expand(features))
    is_tested = np.zeros(len(model.columns), dtype=bool)
    is_tested[[column for term in terms for column in model.columns.spans[term]]] = True
    smooth = SmoothCurves(model.columns, features, problem.row_scale)
    rest = [j for j, place in enumerate(smooth.places) if place.term not in terms]
    curves = [curve for j, curve in enumerate(smooth.curves) if j not in rest]
    smoothing = smoothing_of(fit.estimate.learned)
    units = {"HC3": np.arange(len(matrix)), "cluster": groups}.get(fit.covariance.name)
    with one_thread:
        free = orthonormalise(matrix[:, model.is_unpenalised & ~is_tested]).q
        without = Penalised(free, [smooth.curves[j] for j in rest], groups).fit_with(
            [smoothing.penalties[j] for j in rest],
            Response(smoothing.pseudo_response, problem.floor, groups),
            [None],
        )
        columns = matrix[:, model.is_unpenalised & is_tested]
        test = nested_test(without, curves, columns, units, smoothing.slopes, smoothing.variance)
    return FTest(test.df, test.df_residual, test.statistic, test.p_value)
