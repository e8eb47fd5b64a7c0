"""The principal components and PLS components of curves, as fdars reports them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.training import Training
from fregre.curves import FData, fdata
from fregre.design.finite import refuse_non_finite
from fregre.design.layout import FunctionalInput
from fregre.display.curve_plots import draw_bands
from fregre.display.report import Facts, Printable, Report, Table
from fregre.errors import RankError
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.bases.basis import NonFiniteError, Projection
from fregre.numerics.bases.fpca import classical_fpca
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.quadrature import grid_segments


@dataclass(frozen=True, repr=False)
class FdataPC(Printable):
    """Principal components of curves.

    Attributes
    ----------
    d : ndarray, shape (K,)
        The singular values of the centred curves.
    rotation : FData
        The K components, each of unit length.
    x : ndarray, shape (n, K)
        The scores.
    mean, argvals : ndarray, shape (m,)
    variance_share : ndarray, shape (K,)
        Of the curves' total variance.
    fdataobj, fdataobj_cen : FData
        The curves, as given and centred.
    """

    d: Array
    rotation: FData
    x: Array
    mean: Array
    argvals: Array
    variance_share: Array
    fdataobj: FData

    @property
    def fdataobj_cen(self) -> FData:
        return self.fdataobj._with_values(np.asarray(self.fdataobj) - self.mean)

    def to_frame(self) -> pd.DataFrame:
        """A row for each component."""
        shares = {"share": self.variance_share, "cumulative": self.variance_share.cumsum()}
        return pd.DataFrame({"d": self.d, **shares}, list(self.rotation.id))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the components, and return the axes."""
        shares = zip(self.rotation.id, self.variance_share, strict=True)
        names, xlab = (
            [f"{name} ({share:.1%})" for name, share in shares],
            self.rotation.names["xlab"],
        )
        return draw_components(
            self.argvals, names, self.rotation.data, "Principal components", xlab, ax
        )

    def _report(self) -> Report:
        facts = Facts({"Number of observations": len(self.x)})
        return Report("Principal components", [facts, Table(self.to_frame())])


def principal_components(fd: FData, ncomp: int) -> FdataPC:
    projection, scores, shares = unweighted_components(fd.data, fd.argvals, ncomp)
    if projection.ncomp < ncomp:
        raise RankError(
            f"ncomp={ncomp} is too large. The largest usable ncomp is {projection.ncomp}."
        )
    ids = [f"PC{k + 1}" for k in range(ncomp)]
    rotation = fdata(
        projection.rotation.T, fd.argvals, names={**fd.names, "main": "Components"}, id=ids
    )
    singular_values = np.linalg.norm(scores, axis=0)
    return FdataPC(singular_values, rotation, scores, projection.mean, fd.argvals, shares, fd)


def unweighted_components(
    curves: CurveMatrix, grid: Array, ncomp: int
) -> tuple[Projection, Array, Array]:
    """Up to `ncomp` components, their scores, and their shares of the total variance."""
    with one_thread:
        try:
            projection = classical_fpca(curves, np.ones(len(grid)), ncomp)
        except NonFiniteError:
            refuse_non_finite(curves, FunctionalInput("curves", "", grid, {}, ncomp))
        scores = projection.scores(curves)
        explained = np.sum(scores**2, axis=0)
        total = explained.sum() + np.sum(projection.orthogonal_distances(curves) ** 2)
    return projection, scores, explained / total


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
        names = self.to_frame().index
        return draw_components(self.argvals, names, self.rotation.T, "PLS weights", self._xlab, ax)

    def _report(self) -> Report:
        facts = Facts({"Number of observations": len(self.x)})
        return Report("PLS components", [facts, Table(self.to_frame())])


def pls_components(fit: Training[Any]) -> FdataPLS:
    """Those of a least-squares PLS fit to curves alone."""
    projection, functional = fit.model.projection(0), fit.layout.functionals[0]
    # R's scores are sums over the grid points, not integrals.
    root = np.sqrt(projection.quadrature.mean())
    explained = fit.model.coefficients[1:] ** 2 * fit.features.var(axis=0)
    return FdataPLS(
        projection.loading_weights * root,
        fit.features / root,
        projection.loadings * root,
        projection.mean,
        functional.grid,
        explained / (fit.y.var() or 1.0),
        functional.axis_names.get("xlab", "t"),
    )


def draw_components(
    grid: Array, names: Any, components: Array, main: str, xlab: str, ax: Any, **more: Any
) -> Any:
    """One line for each row of `components`."""
    curves = {name: (each, None, None) for name, each in zip(names, components, strict=True)}
    segments = grid_segments(grid)
    return draw_bands(grid, curves, segments=segments, main=main, xlab=xlab, ax=ax, **more)
