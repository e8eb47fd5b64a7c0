"""The formula terms that turn curves into scores."""

from typing import Any, NoReturn

from fregre.design.layout import Ncomp


def fpc(curves: Any, ncomp: Ncomp | None = None, degree: int = 1, nquad: int = 3) -> NoReturn:
    """In a formula: the leading functional principal component scores of some curves.

    The term adds ∫(x(t) − μ(t)) β(t) dt to the model, with β in the span of the first `ncomp`
    components. A bare curves name means ``fpc(name)``, unless the fit has another `basis`. The
    components are learned from the complete training rows. A formula knows `fpc` without an
    import; called anywhere else it raises a TypeError. R's fdars has no formulas.

    Parameters
    ----------
    curves : FData, curves column, array of shape (n, m) or wide DataFrame
        A variable, or an expression such as ``savgol(snv(spectra), deriv=2)``.
    ncomp : int or "cv", optional
        The number of components. The default is the `ncomp` of the fit, else ``"cv"``.
    degree : {1, 2}
        2 adds the squares and pairwise products of the leading scores.
    nquad : int
        How many leading scores get squares and products at ``degree=2``.

    Examples
    --------
    >>> from fregre import fregre_lm
    >>> from fregre.datasets import load_tecator
    >>> fit = fregre_lm("fat ~ fpc(spectra, 5, degree=2, nquad=2)", load_tecator())
    >>> len(fit.coefficients)  # the intercept, five scores, two squares and a product
    9
    """
    raise _outside_formula("fpc")


def pls(curves: Any, ncomp: Ncomp | None = None, degree: int = 1, nquad: int = 3) -> NoReturn:
    """In a formula: the leading partial least squares scores of some curves.

    As `fpc`, but each component is the direction that covaries most with the residuals of the
    response after the earlier components, so fewer are needed.

    Parameters
    ----------
    curves : FData, curves column, array of shape (n, m) or wide DataFrame
        A variable, or an expression such as ``snv(spectra)``.
    ncomp : int or "cv", optional
        The number of components. The default is the `ncomp` of the fit, else ``"cv"``.
    degree, nquad : int
        As for `fpc`.

    Examples
    --------
    >>> from fregre import fregre_lm
    >>> from fregre.datasets import load_tecator
    >>> fregre_lm("fat ~ pls(snv(spectra), 6)", load_tecator()).ncomp
    6
    """
    raise _outside_formula("pls")


def smooth(curves: Any) -> NoReturn:
    """In a formula: the integral of some curves against a smooth β(t).

    A penalty, whose strength is learned from the data, takes the place of a number of components.

    Parameters
    ----------
    curves : FData, curves column, array of shape (n, m) or wide DataFrame
        A variable, or an expression such as ``snv(spectra)``.

    Examples
    --------
    >>> from fregre import fregre_lm
    >>> from fregre.datasets import load_tecator
    >>> fregre_lm("fat ~ smooth(spectra)", load_tecator()).beta().shape
    (1, 100)
    """
    raise _outside_formula("smooth")


def _outside_formula(name: str) -> TypeError:
    return TypeError(
        f'{name}() is a term of a formula, as in fregre_huber("y ~ {name}(spectra)", data). It '
        "cannot be called by itself or inside another function: transform the curves instead, as "
        f"in {name}(np.log(spectra))."
    )
