"""Logistic and Poisson regression on curves."""

from dataclasses import replace
from typing import Any

from fregre.api.calls import fit_call, fit_function
from fregre.methods.glm.fit import FregreGLM, FregreLogistic
from fregre.methods.registry import make_method


@fit_function
def fregre_glm(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: int | str = "cv",
    *,
    family: str = "binomial",
    robust: bool = False,
    basis: str = "fpc",
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    fpca: str = "classical",
    vcov: str | None = None,
    progress: bool = True,
) -> FregreGLM:
    """Logistic or Poisson regression on curves, as R's ``glm`` or ``glmrob`` on their scores.

    If the predictors separate the classes, the likelihood has no maximum. The fit then uses the
    penalty of Firth (1993), and its printout says so.

    Parameters
    ----------
    fdataobj : FData, array_like of shape (n, m), or str
        The curves, or a formula such as ``"case ~ smooth(cca) + sex"``.
    y : array_like of shape (n,)
        Two labels of any type, or counts. As in R, the model is for the probability of the second
        label, in sorted order or in that of a categorical or ``factor(y, levels=...)``.
    ncomp : int or "cv"
        The number of principal components. Cross-validation chooses it by the deviance.
    family : {"binomial", "poisson"}
    robust : bool
        Use the Huber quasi-likelihood of Cantoni and Ronchetti (2001), with less weight for
        unusual curves. If many of the clearest cases have the wrong label, they are set aside.
    basis : {"fpc", "smooth"}
    weights : array_like of shape (n,) or str, optional
        As in R, the number of cases that each row stands for.
    vcov : {"classical", "HC3", "cluster"}, optional
        By default "cluster" with groups, "HC3" for overdispersed counts, and else "classical".
    scalar_covariates, data, groups, fpca, progress
        As for `fregre_lm`.

    Returns
    -------
    FregreGLM
        For two classes it is a `FregreLogistic`.

    Examples
    --------
    >>> from fregre import datasets, fregre_glm
    >>> meat = datasets.load_tecator()
    >>> fit = fregre_glm("I(fat > 20) ~ spectra", meat[:172])
    >>> fit.validate(meat[172:215]).accuracy > 0.95
    True
    """
    method = make_method("glm", family=family, robust=robust, basis=basis, fpca=fpca, vcov=vcov)
    return fit_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups, weights, progress)


@fit_function
def functional_logistic(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    ncomp: int | str = 3,
    max_iter: int = 100,
    tol: float = 1e-6,
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
) -> FregreLogistic:
    """Logistic regression on principal components, as R's ``functional.logistic``.

    It is `fregre_glm` with the arguments and defaults of fdars.

    Parameters
    ----------
    max_iter : int
        The largest number of steps of iteratively reweighted least squares.
    tol : float
        The steps end when no logit changes by more than this.
    fdataobj, y, scalar_covariates, ncomp, data, groups, weights
        As for `fregre_glm`.

    Returns
    -------
    FregreLogistic

    Examples
    --------
    >>> from fregre import datasets, functional_logistic
    >>> meat = datasets.load_tecator()
    >>> round(functional_logistic(meat, meat.metadata["fat"] > 20).accuracy, 1)
    0.9
    """
    method = replace(make_method("glm", max_iter=max_iter, tol=tol), fdars_ncomp=3)
    inputs = fdataobj, y, scalar_covariates, ncomp, data, groups, weights
    return fit_call(method, *inputs, may_ignore_ncomp=ncomp == method.fdars_ncomp)
