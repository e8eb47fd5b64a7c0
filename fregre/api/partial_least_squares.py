"""Partial least squares: the regression, and its components alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import fit_call, fit_function
from fregre.api.methods import make_method
from fregre.arguments import whole_number
from fregre.design.layout import Ncomp
from fregre.display.curve_plots import draw_bands
from fregre.display.report import Facts, Printable, Report, Table
from fregre.numerics.arrays import Array
from fregre.numerics.bases.pls import PlsProjection
from fregre.numerics.quadrature import grid_segments
from fregre.results.fit import unwrap_linear
from fregre.results.regression import FregreRobust


@fit_function
def fregre_pls(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp = "cv",
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> FregreRobust:
    """Partial least squares: `fregre_lm` with ``basis="pls"``.

    On an even grid the predictions are those of R's ``pls::plsr`` and of scikit-learn's
    ``PLSRegression(scale=False)``. With covariates, the directions are those of the curves and y
    net of them. Standard errors and intervals come from refits. For a fit that resists bad
    samples, pass ``basis="pls"`` to `fregre_robust`.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, groups, weights, progress
        As for `fregre_lm`.
    ncomp : int or "cv"
        The number of components.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_pls
    >>> fit = fregre_pls("fat ~ spectra", datasets.load_tecator(), ncomp=10)
    >>> round(fit.r_squared, 3)
    0.96
    """
    method = make_method("lm", basis="pls")
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@dataclass(frozen=True, repr=False)
class FdataPLS(Printable):
    """PLS components of curves.

    Attributes
    ----------
    rotation : ndarray, shape (m, K)
        The weight vectors, each of unit length on an even grid.
    x : ndarray, shape (n, K)
        The scores.
    loadings : ndarray, shape (m, K)
        The regression of the centred curves on each score.
    mean, argvals : ndarray, shape (m,)
    response_share : ndarray, shape (K,)
        Of the variance of y in these rows.
    """

    rotation: Array
    x: Array
    loadings: Array
    mean: Array
    argvals: Array
    response_share: Array
    _xlab: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each component."""
        shares = {"response_share": self.response_share, "cumulative": self.response_share.cumsum()}
        return pd.DataFrame(shares, [f"PLS{k + 1}" for k in range(self.x.shape[1])])

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the weight vectors, and return the axes."""
        pairs = zip(self.to_frame().index, self.rotation.T, strict=True)
        curves = {name: (vector, None, None) for name, vector in pairs}
        names: dict[str, Any] = {"main": "PLS weights", "xlab": self._xlab}
        segments = grid_segments(self.argvals)
        return draw_bands(self.argvals, curves, segments=segments, ax=ax, **names)

    def _report(self) -> Report:
        facts = Facts({"Number of observations": len(self.x)})
        return Report("PLS components", [facts, Table(self.to_frame())])


def fdata2pls(
    fdataobj: Any, y: Any, ncomp: int = 2, lambda_: float = 0, norm: bool = True
) -> FdataPLS:
    """The PLS weights, scores and loadings of curves, as R's ``fdata2pls``.

    The scores have seen y, so tests on them as if they were data are far too bold. `fregre_pls`
    allows for that.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    ncomp : int
    lambda_, norm
        R takes these and ignores them. The weights are not smoothed, and have unit length.

    Returns
    -------
    FdataPLS

    Examples
    --------
    >>> from fregre import datasets, fdata2pls
    >>> nir = datasets.load_nir()
    >>> fdata2pls(nir, nir.metadata["y_clean"]).x.shape
    (200, 2)
    """
    if lambda_ != 0:
        raise ValueError(
            f"lambda_={lambda_!r} would have no effect, here as in fdars. To smooth the weights, "
            "smooth the curves first with savgol(fd)."
        )
    if isinstance(fdataobj, str):
        raise TypeError("fdata2pls takes curves and a response. For a formula, use fregre_pls.")
    fit = unwrap_linear(fregre_pls(fdataobj, y, ncomp=whole_number("ncomp", ncomp), groups=False))
    projection, functional = fit.model.projection(0), fit.layout.functionals[0]
    assert isinstance(projection, PlsProjection)
    # R's scores are sums over the grid points, not integrals.
    root = np.sqrt(projection.quadrature.mean())
    explained = fit.coefficients[1:] ** 2 * fit.scores.var(axis=0)
    return FdataPLS(
        projection.loading_weights * root,
        fit.scores / root,
        projection.loadings * root,
        projection.mean,
        functional.grid,
        explained / (fit.y.var() or 1.0),
        functional.axis_names.get("xlab", "t"),
    )
