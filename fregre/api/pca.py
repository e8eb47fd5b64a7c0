"""Plain principal components, which give every grid point the same weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.curves import FData, as_fdata, fdata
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
        curves = {
            f"{name} ({share:.1%})": (component, None, None)
            for name, share, component in zip(
                self.rotation.id, self.variance_share, self.rotation.data, strict=True
            )
        }
        names: dict[str, Any] = {
            "main": "Principal components",
            "xlab": self.rotation.names["xlab"],
        }
        return draw_bands(
            self.argvals, curves, segments=grid_segments(self.argvals), ax=ax, **names
        )

    def _report(self) -> Report:
        facts = Facts({"Number of observations": len(self.x)})
        return Report("Principal components", [facts, Table(self.to_frame())])


def fdata2pc(fdataobj: Any, ncomp: int = 2, lambda_: float = 0, norm: bool = True) -> FdataPC:
    """The unweighted principal components of curves, as R's ``fdata2pc``.

    The fits use quadrature weights instead; their components are in ``fit.fpca_rotation``.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    ncomp : int
    lambda_, norm
        R takes these and ignores them. Components are not smoothed, and have unit length.

    Returns
    -------
    FdataPC

    Examples
    --------
    >>> from fregre import datasets, fdata2pc
    >>> round(float(fdata2pc(datasets.load_tecator()).variance_share[0]), 2)
    0.99
    """
    if lambda_ != 0:
        raise ValueError(
            f"lambda_={lambda_!r} would have no effect, here as in fdars. To smooth the "
            "components, smooth the curves first with savgol(fd)."
        )
    fd, ncomp = as_fdata(fdataobj), whole_number("ncomp", ncomp)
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
