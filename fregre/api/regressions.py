"""The fit functions. They differ only in the method that they hand to one fitting path."""

from typing import Any

from fregre.api.calls import fit_call, fit_function
from fregre.design.layout import Ncomp
from fregre.methods.linear.fit import FregreRobust
from fregre.methods.registry import make_method


@fit_function
def fregre_lm(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """Least squares on the leading component scores of curves, as R's ``fregre.lm``.

    Parameters
    ----------
    fdataobj : FData, array_like of shape (n, m), or str
        The curves, or a formula such as ``"fat ~ fpc(snv(spectra)) + C(batch)"``.
    y : array_like of shape (n,)
        The response, or a DataFrame of several. After a formula, this is the formula's data.
    scalar_covariates : array_like of shape (n, q), optional
        Numeric predictors besides the curves.
    ncomp : int or "cv", optional
        The number of components. By default 15, or as many as the data allow if that is fewer. In
        a formula and for PLS the default is "cv", which chooses the number by cross-validation.
    data : DataFrame, dict or FData, optional
        The variables of a formula. A name that it lacks is looked up among your own variables.
    basis : {"fpc", "pls", "smooth"}
        Principal components, partial least squares, or a penalised smooth β(t). In a formula, it
        applies to the curves that do not stand inside ``fpc``, ``pls`` or ``smooth``.
    fpca : {"classical", "spherical"}
        How principal components are found. Spherical ones are robust to outlying curves.
    groups : array_like of shape (n,), str or False, optional
        Which rows are one sample or subject, as labels or the name of their column. Folds,
        standard errors, intervals and resampling keep them together. By default, rows with one id
        are a group. So are rows with equal y and nearly equal curves, and blocks of rows that were
        logged in sequence, except in the fits that fdars also has: `fregre_lm`, `fregre_l1` and
        `fregre_huber` with a fixed number of principal components. False says that the rows are
        independent. Validation keeps replicates together in any case.
    weights : array_like of shape (n,) or str, optional
        Prior weights, as in R's ``lm``: inversely proportional to each error's variance.
    vcov : {"classical", "HC3", "cluster"}, optional
        The covariance of the coefficients. By default "cluster" with groups; else "HC3", which
        allows for unequal variances. With a fixed number of principal components, `fregre_lm`,
        `fregre_l1`, `fregre_huber` and `fregre_quantile` keep R's, which is "classical".
    progress : bool
        Whether a cross-validation that lasts over a second shows a progress bar.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_lm
    >>> nir = datasets.load_nir()
    >>> round(fregre_lm(nir, nir.metadata["y_clean"], ncomp=5).r_squared, 4)
    0.9263
    """
    method = make_method("lm", basis=basis, fpca=fpca, vcov=vcov)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_l1(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """Least absolute deviations, as R's ``fregre.l1``, solved to the exact optimum.

    It minimises Σ|rᵢ|, and is robust to outliers in the response but not to outlying curves.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default 3, as in R; "cv" in a formula.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_l1
    >>> nir = datasets.load_nir()
    >>> fit = fregre_l1(nir, nir.metadata["y_contam"], ncomp=5)
    >>> round(float(abs(fit.residuals).sum()), 7)
    333.5801556
    """
    method = make_method("l1", basis=basis, fpca=fpca, vcov=vcov)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_huber(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    k: float = 1.345,
    *,
    scale: float | str = "mad",
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """Huber's M-estimator, as R's ``fregre.huber`` but with a scale.

    A residual r has the weight min(1, k·s / |r|). The fit is robust to outliers in the
    response, but not to outlying curves.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default 3, as in R; "cv" in a formula.
    k : float
        The residual, in multiples of the scale, at which the loss turns from quadratic to linear.
        1.345 keeps 95% efficiency under normal errors, and ``inf`` gives least squares.
    scale : "mad" or float
        The scale s: the median absolute residual over 0.6745, updated each pass as in
        ``MASS::rlm``, or a number in the units of y. ``scale=1`` gives the numbers of fdars.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> round(float(fit.weights[nir.metadata["outlier"] == 1].mean()), 3)
    0.065
    """
    method = make_method("huber", basis=basis, fpca=fpca, vcov=vcov, k=k, scale=scale)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_quantile(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    tau: float = 0.5,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """Quantile regression, solved to the exact optimum.

    It minimises Σ rᵢ·(τ − [rᵢ < 0]), as ``quantreg::rq`` does.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default "cv".
    tau : float
        The quantile, between 0 and 1.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_quantile
    >>> nir = datasets.load_nir()
    >>> fit = fregre_quantile(nir, nir.metadata["y_clean"], ncomp=3, tau=0.9)
    >>> round(float((fit.residuals < 0).mean()), 1)
    0.9
    """
    method = make_method("quantile", basis=basis, fpca=fpca, vcov=vcov, tau=tau)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_m(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    norm: Any,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """M-estimation with any of statsmodels' RLM norms.

    A monotone norm starts from least squares and uses the MAD, as `fregre_huber` does. A
    redescending one starts from a high-breakdown S-estimate and keeps that estimate's scale.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default "cv".
    norm : statsmodels.robust.norms.RobustNorm
        The loss, such as ``Hampel()``.

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_m
    >>> nir = datasets.load_nir()
    >>> from statsmodels.robust.norms import Hampel
    >>> fit = fregre_m(nir, nir.metadata["y_contam"], ncomp=3, norm=Hampel())
    >>> int((fit.weights == 0).sum())
    30
    """
    method = make_method("m", basis=basis, fpca=fpca, vcov=vcov, norm=norm)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_mm(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """The MM-estimator, as ``robustbase::lmrob``: an S-estimate, refined with the bisquare loss.

    It has 95% efficiency under normal errors, and is robust to outliers in up to half of the scores
    and responses. Add ``fpca="spherical"`` so that outlying curves cannot distort the components.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default "cv".

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_mm
    >>> nir = datasets.load_nir()
    >>> fit = fregre_mm(nir, nir.metadata["y_contam"], ncomp=3)
    >>> int((fit.weights == 0).sum())
    30
    """
    method = make_method("mm", basis=basis, fpca=fpca, vcov=vcov)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def fregre_robust(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: Ncomp | None = None,
    *,
    data: Any = None,
    basis: str = "fpc",
    fpca: str = "classical",
    groups: Any = None,
    weights: Any = None,
    vcov: str | None = None,
    progress: bool = True,
) -> FregreRobust:
    """A linear fit that is robust to outliers in both the response and the curves.

    It finds the outliers first, and learns the components and coefficients from the other samples.
    The samples that it sets aside have weight 0, and `FregreRobust.outliers` says why.

    Parameters
    ----------
    fdataobj, y, scalar_covariates, data, basis, fpca, groups, weights, vcov, progress
        As for `fregre_lm`.
    ncomp : int or "cv", optional
        The number of components. By default "cv".

    Returns
    -------
    FregreRobust

    Examples
    --------
    >>> from fregre import datasets, fregre_robust
    >>> nir = datasets.load_nir()
    >>> fit = fregre_robust(nir, nir.metadata["y_contam"], ncomp=3)
    >>> float(fit.weights[nir.metadata["outlier"] == 1].max())
    0.0
    """
    method = make_method("robust", basis=basis, fpca=fpca, vcov=vcov)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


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
    ``PLSRegression(scale=False)``. The effects of any covariates are removed from the curves and y
    before the directions are found. Standard errors and intervals come from refits. For a fit that
    is robust to outliers, pass ``basis="pls"`` to `fregre_robust`.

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
