"""The principal components and PLS components of curves."""

from typing import Any

from fregre.api.regressions import fregre_pls
from fregre.arguments import whole_number
from fregre.curves import as_fdata
from fregre.methods.linear.components import FdataPC, FdataPLS, pls_components, principal_components
from fregre.results.fit import training_of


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
    _refuse_smoothing(lambda_)
    return principal_components(as_fdata(fdataobj), whole_number("ncomp", ncomp))


def fdata2pls(
    fdataobj: Any, y: Any, ncomp: int = 2, lambda_: float = 0, norm: bool = True
) -> FdataPLS:
    """The PLS weights, scores and loadings of curves, as R's ``fdata2pls``.

    The scores were chosen to fit y, so tests that treat them as ordinary predictors reject far too
    often. `fregre_pls` allows for that.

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
    _refuse_smoothing(lambda_)
    if isinstance(fdataobj, str):
        raise TypeError("fdata2pls takes curves and a response. For a formula, use fregre_pls.")
    fit = fregre_pls(fdataobj, y, ncomp=whole_number("ncomp", ncomp), groups=False)
    return pls_components(training_of(fit))


def _refuse_smoothing(lambda_: float) -> None:
    if lambda_ != 0:
        raise ValueError(
            f"lambda_={lambda_!r} would have no effect, here as in fdars. To smooth the "
            "components, smooth the curves first with savgol(fd)."
        )
