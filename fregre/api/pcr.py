"""Least squares on plain principal components: R's ``fregre.pc``, over the one fitting path."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import fit_read_call, read_call
from fregre.api.methods import make_method
from fregre.api.ncomp_selection import R_MAX_NCOMP, range_limits
from fregre.api.pca import unweighted_components
from fregre.arguments import whole_number
from fregre.design.data import Call
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.summary_plots import draw_error_curve
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases.fpca import Fpc
from fregre.results.fit import unwrap
from fregre.results.regression import FregreRobust

_DEFAULT_VARIANCE_SHARE = 0.95


@dataclass(frozen=True, repr=False)
class FregrePC(Printable):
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
        The same model in terms of scores, for intervals, diagnostics and explainers.
    """

    intercept: float
    coefficients: Array
    fitted_values: Any
    residuals: Any
    ncomp: int
    rotation: Array
    sr2: float
    r_squared: float
    fit: FregreRobust

    def predict(self, newdata: Any = None, **options: Any) -> Any:
        """As `FregreRobust.predict`."""
        return self.fit.predict(newdata, **options)

    def summary(self) -> Printable:
        """As `FregreRobust.summary`."""
        return self.fit.summary()

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """As `FregreRobust.plot`."""
        return self.fit.plot(*arguments, **options)

    def _report(self) -> Report:
        facts = {"Number of observations": self.fit.nobs, "Components": self.ncomp}
        facts |= {"R-squared": self.r_squared, "Residual variance": self.sr2}
        return Report("Principal component regression", [Facts(facts)])


@dataclass(frozen=True, repr=False)
class FregrePCCV(Printable):
    """The cross-validated error of principal component regression.

    Attributes
    ----------
    optimal_ncomp : int
    ncomp_range, cv_errors, cv_se : ndarray, shape (L,)
        Each number of components, with the mean and standard error of the folds' MSEs.
    model : FregrePC
        The fit to all rows at `optimal_ncomp`.
    """

    optimal_ncomp: int
    ncomp_range: Rows
    cv_errors: Array
    cv_se: Array
    model: FregrePC

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components."""
        columns = {"ncomp": self.ncomp_range, "cv_error": self.cv_errors, "cv_se": self.cv_se}
        return pd.DataFrame(columns)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the curve with its standard errors, and return the axes."""
        return draw_error_curve(
            self.ncomp_range,
            {"pc": self.cv_errors},
            spread=self.cv_se,
            best=self.optimal_ncomp,
            main="Cross-validation",
            xlab="Components",
            ylab="Mean squared error",
            ax=ax,
        )

    def _report(self) -> Report:
        best = Facts({"Optimal number of components": self.optimal_ncomp})
        return Report("Cross-validation of ncomp", [best, Table(self.to_frame(), show_index=False)])


def fregre_pc(fdataobj: Any, y: Any, ncomp: int | str | None = None) -> FregrePC:
    """Least squares on unweighted principal components, as R's ``fregre.pc``.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    ncomp : int or "cv", optional
        By default the fewest components that hold 95% of the curves' variance.

    Returns
    -------
    FregrePC

    Examples
    --------
    >>> from fregre import datasets, fregre_pc
    >>> nir = datasets.load_nir()
    >>> fregre_pc(nir, nir.metadata["y_clean"]).ncomp
    2
    """
    call = _unweighted(fdataobj, y, 1 if ncomp is None else ncomp)
    if ncomp is None:
        layout = call.layout.with_ncomp({0: _ncomp_by_variance(call)})
        call = replace(call, layout=layout)
    return _as_vector(fit_read_call(make_method("lm"), call, cut_to_fit=ncomp is None))


def fregre_pc_cv(
    fdataobj: Any, y: Any, kfold: int = 10, ncomp_range: Any = None, seed: int | None = None
) -> FregrePCCV:
    """Cross-validate `fregre_pc`, as R's ``fregre.pc.cv``.

    Parameters
    ----------
    fdataobj, y
        As for `fregre_pc`.
    kfold : int
    ncomp_range : sequence of int, optional
        The numbers of components to try, as far as the data allow. By default 1 to 15.
    seed : int, optional
        Without one, every run gives the same answer.

    Returns
    -------
    FregrePCCV

    Examples
    --------
    >>> from fregre import datasets, fregre_pc_cv
    >>> nir = datasets.load_nir()
    >>> fregre_pc_cv(nir, nir.metadata["y_clean"], ncomp_range=[1, 2]).optimal_ncomp
    2
    """
    wanted = range(1, R_MAX_NCOMP + 1) if ncomp_range is None else ncomp_range
    limits = range_limits("ncomp_range", wanted)
    search: dict[str, Any] = {"k_range": limits, "nfold": whole_number("kfold", kfold, 2)}
    call = _unweighted(fdataobj, y, "cv")
    curve = unwrap(fit_read_call(make_method("lm"), call, seed=seed, progress=True, **search)).cv
    assert curve is not None
    tried = np.isin(curve.k_values, wanted)
    squares = pd.DataFrame((curve.predictions[tried] - call.data.y).T ** 2)
    by_fold = squares.groupby(curve.folds).mean()
    errors, k_values = by_fold.mean().to_numpy(), curve.k_values[tried]
    best = int(k_values[errors.argmin()])
    return FregrePCCV(
        best, k_values, errors, by_fold.sem().to_numpy(), fregre_pc(fdataobj, y, best)
    )


def _unweighted(fdataobj: Any, y: Any, ncomp: Any) -> Call:
    if isinstance(fdataobj, str):
        raise TypeError("fregre_pc takes curves and a response. For a formula, use fregre_lm.")
    call = read_call(make_method("lm"), fdataobj, y, None, ncomp, groups=False)
    return replace(call, layout=call.layout.with_bases(lambda _: Fpc(weighs_grid=False)))


def _ncomp_by_variance(call: Call) -> int:
    curves, grid, most = call.data.curves[0], call.layout.functionals[0].grid, 8
    while True:
        held = unweighted_components(curves, grid, most)[2].cumsum()
        if len(held) < most or held[-1] >= _DEFAULT_VARIANCE_SHARE:
            return int(np.searchsorted(held, _DEFAULT_VARIANCE_SHARE)) + 1
        most *= 4


def _as_vector(fit: FregreRobust) -> FregrePC:
    vector = fit.fpca_rotation @ fit.coefficients[1:]
    return FregrePC(
        intercept=float(fit.intercept - fit.fpca_mean @ vector),
        coefficients=vector,
        fitted_values=fit.fitted_values,
        residuals=fit.residuals,
        ncomp=fit.ncomp,
        rotation=fit.fpca_rotation,
        sr2=fit.scale**2,
        r_squared=fit.r_squared,
        fit=fit,
    )
