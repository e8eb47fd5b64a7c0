"""The curves behind a choice of ncomp: cross-validated errors and information criteria."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import fit_read_call, read_call
from fregre.api.methods import make_method
from fregre.arguments import one_of, whole_number
from fregre.core.learner import Candidates, ErrorCurve, out_of_fold
from fregre.core.splits import balanced_folds
from fregre.design.data import Call
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.summary_plots import draw_error_curve
from fregre.methods.linear.learner import Linear
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import criteria
from fregre.results.fit import unwrap, unwrap_linear
from fregre.results.plots import error_name
from fregre.results.printouts import held_out_facts
from fregre.results.regression import FregreRobust
from fregre.results.trained import Trained

# R searches this far by default.
R_MAX_NCOMP = 15


@dataclass(frozen=True, repr=False)
class FregreCV(Printable):
    """The out-of-fold error at each number of components.

    Attributes
    ----------
    optimal_k : int
    k_values, cv_errors : ndarray, shape (L,)
    min_cv_error : float
        For a robust fit, this and `cv_errors` leave out the gross errors.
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
        return unwrap(self.model).rmsecv

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components."""
        return pd.DataFrame({"k": self.k_values, "cv_error": self.cv_errors})

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the curve, and return its axes."""
        return self.model.plot("cv", ax=ax)

    def _report(self) -> Report:
        facts = {
            "Folds": f"{self.folds.max()} ({self.n_failed} failed)",
            "Error": error_name(unwrap_linear(self.model)),
            "Optimal number of components": self.optimal_k,
            "Its error": self.min_cv_error,
            **held_out_facts(unwrap(self.model)),
        }
        title = f"Cross-validation of ncomp ({self.model.method})"
        return Report(title, [Facts(facts), Table(self.to_frame(), show_index=False)])


def fregre_cv(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    k_range: Any = None,
    nfold: int = 10,
    *,
    method: str = "huber",
    groups: Any = None,
    weights: Any = None,
    data: Any = None,
    seed: int | None = None,
    progress: bool = True,
    **options: Any,
) -> FregreCV:
    """Cross-validate the number of components: the curve behind ``ncomp="cv"``.

    Preprocessing and components are learned again in each fold. Least squares is scored by its
    mean squared error. A robust fit is meant to miss the bad samples, so it is scored without
    those that its screen sets aside, or that every good model misses by over four robust standard
    deviations. A smooth term has no components, and gets a single plain error at k = 0.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, groups, weights, progress
        As for `fregre_lm`. In a formula, the terms without a number of components are searched.
    k_range : sequence of int, optional
        Every number from its least to its greatest is tried, as far as the data allow. By
        default 1 to 20, and further, up to 200, as long as a later component can help.
    nfold : int
        The number of folds; fewer if there are fewer rows or groups.
    method : {"lm", "l1", "huber", "quantile", "m", "mm", "robust"}
    seed : int, optional
        Another seed deals other folds. Without one, every run gives the same answer.
    **options
        For the fit, such as `k`, `tau`, `norm` or `fpca`.

    Returns
    -------
    FregreCV

    Examples
    --------
    >>> from fregre import datasets, fregre_cv
    >>> meat = datasets.load_tecator()
    >>> fregre_cv(meat, meat.metadata["fat"]).optimal_k > 10
    True
    """
    fitting = make_method(method, **options)
    if not fitting.has_components:
        raise ValueError(
            f"method={fitting.name!r} has no number of components to choose. For its error out "
            "of sample, call validate() on its fit, or name it in fregre_compare."
        )
    inputs = {"fdataobj": fdataobj, "y": y, "scalar_covariates": scalar_covariates, "ncomp": "cv"}
    inputs |= {"data": data, "groups": groups, "weights": weights}
    call = read_call(fitting, **inputs)
    _require_open_term(call)
    limits, nfold = range_limits("k_range", k_range), whole_number("nfold", nfold, 2)
    fit = fit_read_call(fitting, call, k_range=limits, nfold=nfold, seed=seed, progress=progress)
    unwrap(fit).inputs = inputs
    curve = unwrap(fit).cv or _single_point(unwrap(fit), nfold, seed)
    least = float(curve.errors[curve.k_values == curve.optimal_k][0])
    return FregreCV(
        curve.optimal_k, curve.errors, curve.k_values, least, fit, curve.folds + 1, curve.n_failed
    )


def _single_point(fit: Trained, nfold: int, seed: int | None) -> ErrorCurve:
    """The mean squared error of a fit without components, such as a smooth one."""
    data = fit.call.data
    folds = balanced_folds(data, nfold, seed)
    predictions = out_of_fold(fit.learner, data, folds)
    missing = np.isnan(predictions)
    weights = None if data.weights is None else data.weights[~missing]
    error = np.average((data.y - predictions)[~missing] ** 2, weights=weights)
    failed = len(np.unique(folds[missing]))
    return ErrorCurve(np.array([0]), np.array([error]), 0, predictions[None], folds, failed)


def fregre_lm_cv(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    k_range: Any = None,
    nfold: int = 10,
    **options: Any,
) -> FregreCV:
    """`fregre_cv` for least squares, as R's ``fregre.lm.cv``: by default over 1 to 15 components.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm_cv
    >>> nir = datasets.load_nir()
    >>> fregre_lm_cv(nir, nir.metadata["y_clean"], k_range=range(1, 5)).k_values.tolist()
    [1, 2, 3, 4]
    """
    k_range = (1, R_MAX_NCOMP) if k_range is None else k_range
    return fregre_cv(fdataobj, y, scalar_covariates, k_range, nfold, method="lm", **options)


def range_limits(name: str, values: Any) -> tuple[int, int] | None:
    """The least and greatest of some numbers of components."""
    if values is None:
        return None
    counts = [whole_number(name, value) for value in np.ravel(values).tolist()]
    if not counts:
        raise ValueError(f"{name} is empty. Pass the numbers to try, as in {name}=range(1, 16).")
    return min(counts), max(counts)


def _require_open_term(call: Call) -> None:
    if not call.layout.open_positions:
        raise ValueError(
            f"Every functional term of {call.formula!r} has its number of components, so "
            "there is none to choose. Leave the number out, as in fpc(spectra)."
        )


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


def model_selection_ncomp(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    max_ncomp: int = R_MAX_NCOMP,
    criterion: str = "aic",
    *,
    data: Any = None,
    fpca: str = "classical",
) -> NcompSelection:
    """Choose the components of least squares by a criterion, as R's ``model.selection.ncomp``.

    With p coefficients, AIC is n·ln(RSS/n) + 2p, BIC is n·ln(RSS/n) + p·ln n, and GCV is the mean
    squared leave-one-out residual. For a robust fit, use `fregre_cv`.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, fpca
        As for `fregre_lm`.
    max_ncomp : int
        The most components to try, as far as the data allow.
    criterion : {"aic", "bic", "gcv"}

    Returns
    -------
    NcompSelection

    Examples
    --------
    >>> from fregre import datasets, model_selection_ncomp
    >>> nir = datasets.load_nir()
    >>> model_selection_ncomp(nir, nir.metadata["y_clean"], criterion="bic").best_ncomp
    2
    """
    one_of("criterion", criterion, ["aic", "bic", "gcv"])
    method = make_method("lm", fpca=fpca)
    call = read_call(method, fdataobj, y, scalar_covariates, "cv", data, groups=False)
    _require_open_term(call)
    most = min(whole_number("max_ncomp", max_ncomp), len(call.data))
    candidates = Candidates(call.layout.open_positions, np.arange(1, most + 1))
    # The smallest model is fitted for its errors, which name what is wrong with the data.
    smallest = fit_read_call(method, replace(call, layout=candidates.at(call.layout, 1)))
    with one_thread:
        linear = Linear(unwrap(smallest).layout, method.loss)
        problem, _, sizes = linear.pose_nested(candidates, call.data)
        sizes = sizes[: max(problem.design.columns.ncomps[j] for j in candidates.positions)]
        nested = (problem.factored.q[:, :size] for size in sizes)
        rows = [criteria(q, problem.y - q @ (problem.y @ q), problem.floor) for q in nested]
    ncomps = candidates.k_values[: len(sizes)]
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    best = int(ncomps[table[criterion].argmin()])
    return NcompSelection(best, ncomps, table["aic"], table["bic"], table["gcv"], criterion)
