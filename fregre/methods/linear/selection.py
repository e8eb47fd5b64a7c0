"""The curves behind a choice of ncomp: cross-validated errors and information criteria."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.learner import Candidates, ErrorCurve, out_of_fold
from fregre.core.refits import count_failed
from fregre.core.splits import balanced_folds
from fregre.core.training import Training
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.summary_plots import draw_error_curve
from fregre.methods.linear.fit import FregreRobust
from fregre.methods.linear.learner import Linear
from fregre.methods.linear.plots import error_name
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import criteria
from fregre.results.printouts import held_out_facts


@dataclass(frozen=True, repr=False)
class FregreCV(Printable):
    """The out-of-fold error at each number of components.

    Attributes
    ----------
    optimal_k : int
        The fewest components whose error is about as low as `min_cv_error`.
    k_values, cv_errors : ndarray, shape (L,)
    min_cv_error : float
        For a robust fit, this and `cv_errors` leave out the outliers.
    rmsecv : float
        The root mean square of the out-of-fold errors of every row, at `optimal_k`.
    model : FregreRobust
        The fit to all rows at `optimal_k`.
    folds : ndarray, shape (n,)
        The fold of each row, from 1.
    n_failed : int
        Folds that could not be fitted and were left out.
    """

    optimal_k: int
    cv_errors: Array
    k_values: Rows
    min_cv_error: float
    model: FregreRobust
    folds: Rows
    n_failed: int

    @property
    def rmsecv(self) -> float:
        return self.model._training.rmsecv

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components."""
        return pd.DataFrame({"k": self.k_values, "cv_error": self.cv_errors})

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the curve, and return its axes."""
        return self.model.plot("cv", ax=ax)

    def _report(self) -> Report:
        facts = {
            "Folds": f"{self.folds.max()} ({self.n_failed} failed)",
            "Error": error_name(self.model._analysis),
            "Optimal number of components": self.optimal_k,
            "Error at that number": self.cv_errors[self.k_values == self.optimal_k][0],
            **held_out_facts(self.model._training),
        }
        title = f"Cross-validation of ncomp ({self.model.method})"
        return Report(title, [Facts(facts), Table(self.to_frame(), show_index=False)])


@dataclass(frozen=True, repr=False)
class NcompSelection(Printable):
    """Information criteria of least squares at each number of components.

    Attributes
    ----------
    best_ncomp : int
    ncomp, aic, bic, gcv : ndarray, shape (L,)
    criterion : str
        The one that chose `best_ncomp`.
    """

    best_ncomp: int
    ncomp: Rows
    aic: Array
    bic: Array
    gcv: Array
    criterion: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components."""
        return pd.DataFrame({name: getattr(self, name) for name in ("ncomp", "aic", "bic", "gcv")})

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the chosen criterion, and return the axes."""
        name = self.criterion.upper()
        values = {name: getattr(self, self.criterion)}
        return draw_error_curve(
            self.ncomp, values, best=self.best_ncomp, xlab="Components", ylab=name, ax=ax
        )

    def _report(self) -> Report:
        best = Facts({f"Best by {self.criterion.upper()}": self.best_ncomp})
        return Report("Choice of ncomp", [best, Table(self.to_frame(), show_index=False)])


def cross_validation_of(fit: FregreRobust, nfold: int, seed: int | None) -> FregreCV:
    """The search that a fit has made."""
    curve = fit._training.learned.cv or _single_point(fit._training, nfold, seed)
    least = float(curve.errors.min())
    return FregreCV(
        curve.best, curve.errors, curve.values, least, fit, curve.folds + 1, curve.n_failed
    )


def _single_point(fit: Training[Any], nfold: int, seed: int | None) -> ErrorCurve:
    """The mean squared error of a fit without components, such as a smooth one."""
    data = fit.call.data
    folds = balanced_folds(data, nfold, seed)
    predictions = out_of_fold(fit.learner, data, folds)
    known = ~np.isnan(predictions)
    error = np.average((data.y - predictions)[known] ** 2, weights=data.weights_or_ones[known])
    failed = count_failed(predictions, folds)
    return ErrorCurve(
        np.array([0]), np.array([error]), 0, predictions[None], predictions, folds, failed
    )


def information_criteria(
    smallest: Training[Any], candidates: Candidates, criterion: str
) -> NcompSelection:
    """The criteria of each candidate, given the least-squares fit with one component."""
    with one_thread:
        linear = Linear(smallest.layout, smallest.learner.loss)
        problem, _, sizes = linear.nested_problem(candidates, smallest.call.data)
        sizes = sizes[: max(problem.design.columns.ncomps[j] for j in candidates.positions)]
        nested = (problem.factored.q[:, :size] for size in sizes)
        rows = [criteria(q, problem.y - q @ (problem.y @ q), problem.floor) for q in nested]
    ncomps = candidates.values[: len(sizes)]
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    best = int(ncomps[table[criterion].argmin()])
    return NcompSelection(best, ncomps, table["aic"], table["bic"], table["gcv"], criterion)
