"""Least squares on unweighted principal components: R's ``fregre.pc``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fregre.core.learner import Learner
from fregre.design.data import Call
from fregre.display.report import Facts, Report
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.components import unweighted_components
from fregre.methods.linear.fit import FregreRobust
from fregre.methods.linear.printouts import LinearPrinter
from fregre.methods.linear.procedure import linear_learner, with_fpca
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.results.fit import Attribute, Figure, Fit
from fregre.results.printouts import data_facts
from fregre.results.search import GridSearch

_DEFAULT_VARIANCE_SHARE = 0.95


def pcr_learner(call: Call, settings: Mapping[str, Any], **search: Any) -> Learner:
    unweighted = replace(call, layout=with_fpca(call.layout, weighs_grid=False))
    return linear_learner(LeastSquares, False, unweighted, settings, **search)


def ncomp_by_variance(call: Call) -> int:
    """The fewest components that hold 95% of the variance of the curves."""
    curves, grid, most = call.data.curves[0], call.layout.functionals[0].grid, 8
    while True:
        held = unweighted_components(curves, grid, most)[2].cumsum()
        if len(held) < most or held[-1] >= _DEFAULT_VARIANCE_SHARE:
            return int(np.searchsorted(held, _DEFAULT_VARIANCE_SHARE)) + 1
        most *= 4


class PcrPrinter(LinearPrinter):
    def short_report(self) -> Report:
        facts = data_facts(self.training) | self.facts()
        facts |= {"R-squared": self.training.r_squared, "Residual variance": self.estimate.scale**2}
        return Report("Principal component regression", [Facts(facts), *self.notes()])


class FregrePC(Fit):
    """A principal component regression, ŷ = `intercept` + X · `coefficients`.

    Attributes
    ----------
    intercept : float
        For uncentred curves.
    coefficients : ndarray, shape (m,)
        The regression vector.
    fitted_values, residuals : shape (n,)
    ncomp : int
    rotation : ndarray, shape (m, K)
    sr2 : float
        RSS / (n − K − 1).
    r_squared : float
    fit : FregreRobust
        The same model in terms of scores, with their table of coefficients and β(t).
    """

    _analysis_type, _printer_type = LinearAnalysis, PcrPrinter

    intercept = Attribute(lambda fit: float(fit._calibration.model.linear_form[0]))
    coefficients = Attribute(lambda fit: fit._calibration.model.linear_form[1][0][:, 0])
    ncomp = Attribute(lambda fit: fit._calibration.layout.ncomp)
    rotation = Attribute(lambda fit: fit._calibration.model.projection(0).rotation)
    sr2 = Figure(lambda fit: fit._analysis.estimate.scale**2)
    fit = Attribute(lambda fit: FregreRobust(fit._calibration, fit._live, fit._stored))

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """As `FregreRobust.plot`."""
        return self.fit.plot(*arguments, **options)


class FregrePCCV(GridSearch):
    """The cross-validated error of principal component regression.

    Attributes
    ----------
    optimal_ncomp : int
    ncomp_range, cv_errors, cv_se : ndarray, shape (L,)
        Each number of components, with the mean and standard error of the folds' MSEs.
    model : FregrePC
        The fit to all rows at `optimal_ncomp`.
    """

    _setting = "ncomp"

    optimal_ncomp = property(lambda self: self._best)
    ncomp_range = property(lambda self: self._values)
