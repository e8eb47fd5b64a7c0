"""Leverage, Cook's distance, DFBETAS and leave-one-out residuals."""

from itertools import compress
from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.display.report import Facts, Note, Report, Section, Table
from fregre.display.result import Column, Fact, Result, RowLabels
from fregre.display.sample_plots import draw_samples
from fregre.inference.deletion import Deletion, RefitDeletion
from fregre.methods.linear.fit import linear_analysis_of
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import r_squared
from fregre.results.given import require_training_data, require_training_response
from fregre.results.outliers import RESIDUAL_CUTOFF

_ROWS_SHOWN = 5


class _RowDiagnostics(Result):
    """Values for each training row: arrays, or Series if the fit was given pandas objects."""

    _ids: Annotated[pd.Index, RowLabels()]
    _n_alone: int  # the rows with leverage 1

    def _largest(self, table: pd.DataFrame, by: str) -> list[Section]:
        rows = np.argsort(-np.abs(table[by].to_numpy()), kind="stable")[:_ROWS_SHOWN]
        alone = f"{self._n_alone} row(s) have leverage 1. They cannot be predicted from other rows"
        notes = [Note(f"{alone}, so their other values are 0.")] if self._n_alone else []
        return [Table(table.iloc[rows], f"The largest {by}:"), *notes]

    def _draw(self, x: Any, y: Any, flagged: Any, ax: Any, **options: Any) -> Any:
        return draw_samples(x, y, flagged=flagged, labels=self._ids, ax=ax, **options)


class Influence(_RowDiagnostics):
    """The result of `fregre_influence`.

    Attributes
    ----------
    leverage, cooks_distance : shape (n,)
    p : int or float
        The number of coefficients, or the degrees of freedom of a smooth fit.
    mse : float
        The variance of a clean sample's error, as the residuals show it.
    """

    _title = "Influence"
    leverage: Column[Any]
    cooks_distance: Column[Any]
    p: Annotated[float, Fact("Coefficients")]
    mse: Annotated[float, Fact("Mean squared error")]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw Cook's distance against leverage, with lines at 4/n and 2p/n. Returns the axes."""
        n, distance = len(self._ids), self.cooks_distance
        limits = {"hlines": [4 / n], "vlines": [2 * self.p / n]}
        names = {"main": self._title, "xlab": "Leverage", "ylab": "Cook's distance"}
        return self._draw(self.leverage, distance, distance > 4 / n, ax, **limits, **names)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {
            "Cook's distance above 4/n": _count(self.cooks_distance > 4 / len(self._ids)),
            "Leverage above 2p/n": _count(self.leverage > 2 * self.p / len(self._ids)),
        }

    def _sections(self) -> list[Section]:
        return self._largest(self.to_frame(), "cooks_distance")


class Dfbetas(_RowDiagnostics):
    """The result of `fregre_dfbetas`.

    Attributes
    ----------
    dfbetas : ndarray or DataFrame, shape (n, p)
        How far each row moves each coefficient, in standard errors. The intercept comes first.
        The knots of a smooth term are left out.
    labels : list of str
        The names of the coefficients.
    dffits, studentized_residuals : shape (n,)
    p : int
    dfbetas_cutoff, dffits_cutoff : float
        2/√n and 2√(p/n).
    """

    dfbetas: Any
    labels: list[str]
    studentized_residuals: Column[Any]
    dffits: Column[Any]
    p: float
    dfbetas_cutoff: float
    dffits_cutoff: float

    def to_frame(self) -> pd.DataFrame:
        """A row for each training sample, with a column of DFBETAS for each coefficient."""
        frame = super().to_frame()
        values = np.column_stack([frame, self.dfbetas])
        return pd.DataFrame(values, self._ids, [*frame, *self.labels])

    def plot(self, coefficient: str | None = None, *, ax: Any = None) -> Any:
        """Draw DFFITS, or the DFBETAS of the named coefficient, by row. Returns the axes."""
        name, values, cutoff = "DFFITS", np.asarray(self.dffits), self.dffits_cutoff
        if coefficient is not None:
            column = self.labels.index(one_of("coefficient", coefficient, self.labels))
            values, cutoff = np.asarray(self.dfbetas)[:, column], self.dfbetas_cutoff
            name = "DFBETAS"
        main = f"Influence on {coefficient or 'the fitted values'}"
        options = {"hlines": (-cutoff, cutoff), "main": main, "xlab": "Row", "ylab": name}
        return self._draw(np.arange(len(values)), values, np.abs(values) > cutoff, ax, **options)

    def _report(self) -> Report:
        largest, dffits = np.abs(np.asarray(self.dfbetas)).max(axis=1), abs(self.dffits)
        facts = {
            f"DFFITS beyond {self.dffits_cutoff:.3g}": _count(dffits > self.dffits_cutoff),
            f"Any DFBETAS beyond {self.dfbetas_cutoff:.3g}": _count(largest > self.dfbetas_cutoff),
        }
        table = super().to_frame().assign(largest_dfbetas=largest)
        return Report("DFBETAS and DFFITS", [Facts(facts), *self._largest(table, "dffits")])


class LeaveOneOut(_RowDiagnostics):
    """The result of `fregre_loo`.

    Attributes
    ----------
    loo_residuals, leverage : shape (n,)
    press, tss : float
        The sums of squares of `loo_residuals`, and of y about its mean. Rows of prior weight 0
        are left out.
    loo_r_squared : float
        1 − press / tss. It is not weighted, so outliers in the response can make it negative.
    """

    _title = "Leave-one-out residuals"
    loo_residuals: Column[Any]
    leverage: Column[Any]
    press: Annotated[float, Fact("PRESS")]
    tss: float
    loo_r_squared: Annotated[float, Fact("Leave-one-out R-squared")]
    _y: Array
    _response: str
    _outlying: Mask

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each response against its prediction from the other rows. Returns the axes."""
        predicted, main = self._y - np.asarray(self.loo_residuals), "Leave-one-out predictions"
        names = {"xlab": f"Predicted {self._response}", "ylab": f"Observed {self._response}"}
        return self._draw(predicted, self._y, self._outlying, ax, diagonal=True, main=main, **names)

    def _sections(self) -> list[Section]:
        return self._largest(self.to_frame(), "loo_residuals")


def _count(flags: Any) -> str:
    return f"{np.count_nonzero(flags)} of {len(flags)} rows"


def _deletion(model: Any, data: Any, *names: str) -> tuple[Deletion, dict[str, Any]]:
    """A fit's diagnostics, and the fields of `_RowDiagnostics` with the named values."""
    analysis = linear_analysis_of(model)
    fit = analysis.training
    require_training_data(fit, data, "data", "To screen new samples, use fit.outliers(newdata).")
    deletion = (RefitDeletion if fit.layout.supervised_positions else Deletion)(analysis)
    values = {name: fit.label(getattr(deletion, name), name) for name in names}
    return deletion, {"_ids": fit.ids, "_n_alone": int(deletion.alone.sum()), **values}


def fregre_influence(model: Any, data: Any = None) -> Influence:
    """Leverage and Cook's distance of each training row, as R's ``fregre.influence``.

    For least squares they are base R's ``hatvalues`` and ``cooks.distance``, covariates
    included. For a robust fit, each row is given full weight while the other rows keep their
    robustness weights, and the scale is that of the clean residuals. The values therefore say what
    a row would do to the fit, even if the fit has rejected it. With a `pls` term, the model is
    learned again without each row, and the values say what the row actually did.

    Parameters
    ----------
    model : FregreRobust
    data : optional
        The training data, which R needs. It may be left out.

    Returns
    -------
    Influence

    Examples
    --------
    >>> from fregre import datasets, fregre_influence, fregre_lm
    >>> nir = datasets.load_nir()
    >>> round(float(fregre_influence(fregre_lm(nir, nir.metadata["y_clean"])).leverage.sum()), 6)
    16.0
    """
    deletion, rows = _deletion(model, data, "leverage", "cooks_distance")
    return Influence(**rows, p=deletion.p, mse=deletion.sigma**2)


def fregre_dfbetas(model: Any, data: Any = None) -> Dfbetas:
    """How far each training row moves the coefficients and its own fitted value.

    As R's ``fregre.dfbetas``. For least squares the values are base R's ``dfbetas``, ``dffits``
    and ``rstudent``. Robust fits are treated as in `fregre_influence`.

    Parameters
    ----------
    model : FregreRobust
    data : optional
        The training data, which R needs. It may be left out.

    Returns
    -------
    Dfbetas

    Examples
    --------
    >>> from fregre import datasets, fregre_dfbetas, fregre_huber
    >>> nir = datasets.load_nir()
    >>> result = fregre_dfbetas(fregre_huber(nir, nir.metadata["y_contam"], ncomp=5))
    >>> int((abs(result.studentized_residuals) > 5).sum())
    30
    """
    deletion, rows = _deletion(model, data, "studentized_residuals", "dffits")
    fit, p, values = deletion.fit, deletion.p, deletion.dfbetas
    labels = [*compress(fit.model.columns.names, fit.model.is_unpenalised)]
    dfbetas = values if fit.index is None else pd.DataFrame(values, fit.index, labels)
    limits = {"dfbetas_cutoff": 2 / fit.nobs**0.5, "dffits_cutoff": 2 * (p / fit.nobs) ** 0.5}
    return Dfbetas(**rows, **limits, dfbetas=dfbetas, labels=labels, p=p)


def fregre_loo(model: Any, data: Any = None, y: Any = None) -> LeaveOneOut:
    """Leave-one-out residuals e / (1 − h) and PRESS, as R's ``fregre.loo``.

    Principal components are held fixed, and so are a robust fit's weights, which enter h. PLS
    directions are learned again without each row. If the fit has groups, a row's whole group is
    left out. To learn everything again, `ncomp` too, use `cv_fdata` or `jackknife_plus`.

    Parameters
    ----------
    model : FregreRobust
    data, y : optional
        The training data and response, which R needs. They may be left out.

    Returns
    -------
    LeaveOneOut

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, fregre_loo
    >>> nir = datasets.load_nir()
    >>> round(fregre_loo(fregre_lm(nir, nir.metadata["y_clean"], ncomp=5)).loo_r_squared, 2)
    0.92
    """
    deletion, rows = _deletion(model, data, "loo_residuals", "leverage")
    fit = deletion.fit
    require_training_response(fit, y)
    observed, residuals = fit.y[fit.has_weight], np.asarray(rows["loo_residuals"])[fit.has_weight]
    return LeaveOneOut(
        **rows,
        press=float(residuals @ residuals),
        tss=float(np.sum((observed - observed.mean()) ** 2)),
        loo_r_squared=r_squared(observed, residuals),
        _y=fit.y,
        _response=fit.response,
        _outlying=np.abs(deletion.studentized_residuals) > RESIDUAL_CUTOFF,
    )
