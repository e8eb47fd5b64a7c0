"""Several methods side by side, on samples that they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import fit_read_call, read_call, with_replicates
from fregre.api.methods import Method, make_method
from fregre.arguments import whole_number
from fregre.core.learner import out_of_fold
from fregre.core.splits import balanced_folds
from fregre.core.tuning import TRIMMED_SHARE, trimmed_mean
from fregre.display.progress import with_progress
from fregre.display.report import Note, Printable, Report, Table
from fregre.display.summary_plots import draw_bars
from fregre.methods.linear.smooth import smooth_positions
from fregre.numerics.arrays import Array
from fregre.results.fit import Fit, unwrap

# The folds that score the methods are not those that chose their components.
_SCORING_SEED = 1
_DEFAULT_METHODS = ("lm", "l1", "huber", "mm", "robust")
# Their solvers take no penalty.
_NEVER_SMOOTH = ("l1", "mm")


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """Out-of-fold errors of several methods.

    Attributes
    ----------
    table : DataFrame
        A row for each method: ``ncomp``, ``rmse``, ``trimmed_rmse``, ``mae`` and ``n_failed``.
    predictions : DataFrame
        The out-of-fold predictions, a column for each method.
    fits : dict of Fit
        Each method's fit to all rows.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    fits: dict[str, Fit]

    def to_frame(self) -> pd.DataFrame:
        """A row for each method."""
        return self.table.copy()

    def plot(self, *, ax: Any = None) -> Any:
        """Draw plain and trimmed error as bars, and return the axes."""
        errors = {"All samples": self.table["rmse"], "Trimmed": self.table["trimmed_rmse"]}
        values = {name: column.to_numpy() for name, column in errors.items()}
        labels = list(self.table.index)
        return draw_bars(labels, values, main="Methods", xlab="Out-of-fold RMSE", ax=ax)

    def _report(self) -> Report:
        note = Note(
            f"trimmed_rmse leaves out each method's largest {TRIMMED_SHARE:.0%} of errors. If "
            "some samples are bad, it is the column to go by."
        )
        return Report("Out-of-fold errors", [Table(self.table), note])


def fregre_compare(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: int | str = "cv",
    *,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    nfold: int = 10,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> Comparison:
    """Compare methods by their out-of-fold errors, to see whether robustness helps.

    All methods are scored on the same folds. With ``ncomp="cv"`` each first chooses its own
    number from all rows, on other folds, which makes every error slightly optimistic.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, ncomp, data, basis, fpca, groups, weights, progress
        As for `fregre_lm`.
    methods : sequence of str, or dict, optional
        Names as for `fregre_cv`, and "auto", or labelled settings such as
        ``{"tight": {"method": "huber", "k": 0.5}, "mm": {"fpca": "spherical"}}``. By default
        "lm", "l1", "huber", "mm" and "robust", less "l1" and "mm" with a smooth term.
    nfold : int

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from fregre import datasets, fregre_compare
    >>> nir = datasets.load_nir()
    >>> result = fregre_compare(nir, nir.metadata["y_contam"], ncomp=3, methods=["lm", "huber"])
    >>> result.to_frame()["trimmed_rmse"].idxmin()
    'huber'
    """
    if methods is None:
        first = make_method("lm", basis=basis)
        call = read_call(first, fdataobj, y, scalar_covariates, "cv", data, False)
        unfit = _NEVER_SMOOTH if smooth_positions(call.layout) else ()
        methods = [name for name in _DEFAULT_METHODS if name not in unfit]
    chosen = _methods(methods, {"basis": basis, "fpca": fpca})
    nfold = whole_number("nfold", nfold, 2)
    fits, predictions, rows = {}, {}, {}
    for name, method in with_progress(chosen.items(), "Comparing", show=progress):
        call = read_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights)
        if groups is None and call.data.groups is None:
            call = with_replicates(call)
        fits[name] = fit_read_call(method, call, nfold=nfold)
        fit = unwrap(fits[name])
        folds = balanced_folds(call.data, nfold, _SCORING_SEED)
        predictions[name] = out_of_fold(fit.learner, call.data, folds, f"folds of {name!r}")
        failed = np.isnan(predictions[name])
        counted = call.data.weights is None or call.data.weights > 0
        scores = _scores((fit.y - predictions[name])[~failed & counted])
        rows[name] = {
            "ncomp": sum(fit.layout.ncomps) if method.has_components else np.nan,
            **scores,
            "n_failed": len(set(folds[failed])),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    return Comparison(table, pd.DataFrame(predictions, fit.index), fits)


def _methods(methods: Any, shared: dict[str, str]) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods
        methods = {getattr(name, "__name__", name): {} for name in names}
    if not methods:
        raise ValueError('methods is empty. Name some, as in methods=["lm", "huber"].')
    chosen = {}
    for label, settings in methods.items():
        options = {**shared, **settings}
        chosen[label] = make_method(options.pop("method", label), **options)
    return chosen


def _scores(errors: Array) -> dict[str, float]:
    if not len(errors):
        return dict.fromkeys(("rmse", "trimmed_rmse", "mae"), np.nan)
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "trimmed_rmse": float(np.sqrt(trimmed_mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
    }
