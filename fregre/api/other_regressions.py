"""The fits of fdars that take no covariates: principal component, ridge and kernel regression."""

from dataclasses import replace
from typing import Any

import numpy as np

from fregre.api.calls import fit_function, fit_read_call, read_call
from fregre.api.ncomp_selection import R_MAX_NCOMP, range_limits
from fregre.arguments import whole_number
from fregre.core.replicates import with_found_groups
from fregre.core.tuning import errors_by_fold
from fregre.design.data import Call
from fregre.methods.linear.pcr import FregrePC, FregrePCCV, ncomp_by_variance
from fregre.methods.method import Method
from fregre.methods.neighbours import FregreNP, FregreNPCV, Metric, search_bandwidths
from fregre.methods.registry import make_method
from fregre.methods.ridge import FregreBasis, FregreBasisCV, search_penalties

_USUAL_NBASIS = 10


def _read_curves(method: Method, fdataobj: Any, y: Any, groups: Any, ncomp: Any = 1) -> Call:
    if isinstance(fdataobj, str):
        raise TypeError(
            f"fregre_{method.name} takes curves and a response. For a formula, use fregre_lm or "
            "fregre_auto."
        )
    return read_call(method, fdataobj, y, None, ncomp, groups=groups)


@fit_function
def fregre_pc(
    fdataobj: Any, y: Any, ncomp: int | str | None = None, *, groups: Any = None
) -> FregrePC:
    """Least squares on unweighted principal components, as R's ``fregre.pc``.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    ncomp : int or "cv", optional
        By default the fewest components that hold 95% of the curves' variance.
    groups : array_like of shape (n,) or False, optional
        As for `fregre_lm`.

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
    method = make_method("pc")
    call = _read_curves(method, fdataobj, y, groups, 1 if ncomp is None else ncomp)
    if ncomp is None:
        call = replace(call, layout=call.layout.with_ncomp({0: ncomp_by_variance(call)}))
    return fit_read_call(method, call, cut_to_fit=ncomp is None)


def fregre_pc_cv(
    fdataobj: Any,
    y: Any,
    kfold: int = 10,
    ncomp_range: Any = None,
    seed: int | None = None,
    *,
    groups: Any = None,
) -> FregrePCCV:
    """Cross-validate `fregre_pc`, as R's ``fregre.pc.cv``.

    Parameters
    ----------
    fdataobj, y, groups
        As for `fregre_pc`.
    kfold : int
    ncomp_range : sequence of int, optional
        The numbers of components to try, as far as the data allow. By default 1 to 15.
    seed : int, optional
        Another seed gives other folds. Without a seed, every run gives the same answer.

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
    limits, method = range_limits("ncomp_range", wanted), make_method("pc")
    call, nfold = _read_curves(method, fdataobj, y, groups, "cv"), whole_number("kfold", kfold, 2)
    searched = fit_read_call(method, call, k_range=limits, nfold=nfold, seed=seed, progress=True)
    curve = searched._training.learned.cv
    found = (curve.values, *errors_by_fold(curve, call.data.y))
    sizes, errors, spread = (each[np.isin(curve.values, wanted)] for each in found)
    return FregrePCCV(
        sizes, errors, spread, fregre_pc(fdataobj, y, sizes[errors.argmin()], groups=groups)
    )


def _ridge(lambda_: Any, nbasis: Any, type: Any) -> Method:
    nbasis = _USUAL_NBASIS if nbasis is None and type is not None else nbasis
    return make_method("basis", lambda_=lambda_, nbasis=nbasis, type=type)


@fit_function
def fregre_basis(
    fdataobj: Any,
    y: Any,
    basis_x: None = None,
    basis_b: None = None,
    lambda_: float = 0,
    *,
    nbasis: int | None = None,
    type: str | None = None,
    groups: Any = None,
) -> FregreBasis:
    """Ridge regression on the grid values, as R's ``fregre.basis``.

    It minimises Σ(y − a − x·b)² + λ‖b‖², without quadrature, so λ is in the squared units of the
    curves. For a β(t) with a band and no setting to choose, fit with ``basis="smooth"``.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    basis_x, basis_b : None
        R takes these and ignores them. Use `nbasis` and `type`.
    lambda_ : float
    nbasis : int, optional
        Keeps b in the span of this many basis functions; 10 if only `type` is given.
    type : {"bspline", "fourier"}, optional
        Cubic B-splines on evenly spaced knots, the default; or sines and cosines of the range.
    groups : array_like of shape (n,) or False, optional
        As for `fregre_lm`.

    Returns
    -------
    FregreBasis

    Examples
    --------
    >>> from fregre import datasets, fregre_basis
    >>> nir = datasets.load_nir()
    >>> round(fregre_basis(nir, nir.metadata["y_clean"], nbasis=8).r_squared, 2)
    0.93
    """
    if basis_x is not None or basis_b is not None:
        raise TypeError(
            "basis_x and basis_b would have no effect, here as in fdars. Write, say, nbasis=15, "
            'type="bspline".'
        )
    method = _ridge(lambda_, nbasis, type)
    return method.fit(_read_curves(method, fdataobj, y, groups))


def fregre_basis_cv(
    fdataobj: Any,
    y: Any,
    kfold: int = 10,
    lambda_range: Any = None,
    seed: int | None = None,
    *,
    nbasis: int | None = None,
    type: str | None = None,
    groups: Any = None,
) -> FregreBasisCV:
    """Cross-validate the penalty of `fregre_basis`, as R's ``fregre.basis.cv``.

    Parameters
    ----------
    fdataobj, y, nbasis, type, groups
        As for `fregre_basis`.
    kfold : int
    lambda_range : sequence of float, optional
        By default R's 20 values from 1e-4 to 1e4, and more if a better value lies beyond them.
    seed : int, optional
        Another seed gives other folds. Without a seed, every run gives the same answer.

    Returns
    -------
    FregreBasisCV

    Examples
    --------
    >>> from fregre import datasets, fregre_basis_cv
    >>> nir = datasets.load_nir()
    >>> fregre_basis_cv(nir, nir.metadata["y_clean"], lambda_range=[1e-3, 1, 1e3]).optimal_lambda
    1.0
    """
    method = _ridge(0, nbasis, type)
    call = _read_curves(method, fdataobj, y, groups)
    found = search_penalties(
        method.procedure(call), with_found_groups(call).data, lambda_range, kfold, seed
    )
    return FregreBasisCV(*found, _ridge(found[0][found[1].argmin()], nbasis, type).fit(call))


@fit_function
def fregre_np(
    fdataobj: Any,
    y: Any,
    h: float | None = None,
    knn: int | None = None,
    type_s: str = "S.NW",
    ker: str | None = None,
    metric: Metric | None = None,
    *,
    groups: Any = None,
) -> FregreNP:
    """A kernel-weighted mean of the responses of nearby curves, as R's ``fregre.np``.

    If the kernel gives no weight to any training curve, the prediction is the response of the
    nearest one. For the best prediction, use `fregre_auto`.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    h : float, optional
        The bandwidth of ``"S.NW"``. By default the median distance between different curves.
    knn : int, optional
        The largest number of neighbours that the two kNN types try. By default 20.
    type_s : {"S.NW", "kNN.gCV", "kNN.lCV"}
        "S.NW" uses one bandwidth. The kNN types use the number of neighbours with the least
        leave-one-out error: "kNN.gCV" one number for all curves, and "kNN.lCV" one for each
        training curve, in which case a new curve takes the number of the nearest one.
    ker : {"norm", "epa", "tri", "quar", "cos", "unif"}, optional
        By default what R uses: Gaussian for one bandwidth, Epanechnikov for neighbours.
    metric : callable, optional
        Takes two `FData` and gives the matrix of distances. By default the L2 distance.
    groups : array_like of shape (n,) or False, optional
        As for `fregre_lm`.

    Returns
    -------
    FregreNP

    Examples
    --------
    >>> from fregre import datasets, fregre_np
    >>> nir = datasets.load_nir()
    >>> round(fregre_np(nir, nir.metadata["y_clean"], type_s="kNN.gCV").r_squared, 1)
    0.9
    """
    method = make_method("np", h=h, knn=knn, type_s=type_s, ker=ker, metric=metric)
    return method.fit(_read_curves(method, fdataobj, y, groups))


def fregre_np_cv(
    fdataobj: Any,
    y: Any,
    kfold: int = 10,
    h_range: Any = None,
    metric: Metric | None = None,
    seed: int | None = None,
    *,
    ker: str = "norm",
    groups: Any = None,
) -> FregreNPCV:
    """Cross-validate the bandwidth of `fregre_np`, as R's ``fregre.np.cv``.

    Parameters
    ----------
    fdataobj, y, metric, ker, groups
        As for `fregre_np`.
    kfold : int
    h_range : sequence of float, optional
        By default 20 quantiles of the distances, from 5% to 95%.
    seed : int, optional
        Another seed gives other folds. Without a seed, every run gives the same answer.

    Returns
    -------
    FregreNPCV

    Examples
    --------
    >>> from fregre import datasets, fregre_np_cv
    >>> nir = datasets.load_nir()
    >>> len(fregre_np_cv(nir, nir.metadata["y_clean"]).cv_errors)
    20
    """
    method = make_method("np", h=1.0, ker=ker, metric=metric)
    call = _read_curves(method, fdataobj, y, groups)
    found = search_bandwidths(
        method.procedure(call), with_found_groups(call).data, h_range, kfold, seed
    )
    best = make_method("np", h=found[0][found[1].argmin()], ker=ker, metric=metric)
    return FregreNPCV(*found, best.fit(call))
