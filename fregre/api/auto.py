"""The automatic calibration."""

from typing import Any

from fregre.api.calls import fit_call, fit_function
from fregre.methods.auto.fit import FregreAuto
from fregre.methods.registry import make_method


@fit_function
def fregre_auto(
    fdataobj: Any,
    y: Any = None,
    scalar_covariates: Any = None,
    *,
    linear: bool = False,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> FregreAuto:
    """Calibrate or classify for the best prediction, with nothing to tune.

    The fit first sets aside the samples whose response or curve is probably wrong. It then fits
    about a hundred linear and kernel models to the curves, to their derivatives, to their SNV and
    to parts of them. It averages these models, with weights that depend on their errors on
    held-out samples.

    A response that is text, boolean, categorical or ``factor(...)``, or that has two values, is
    taken for classes. The fit then predicts labels and probabilities, and names suspect labels.

    Parameters
    ----------
    fdataobj : FData, array_like of shape (n, m), or str
        The curves, or a formula such as ``"protein ~ spectra + C(batch)"``. Preprocessing in a
        formula comes before the fit's own. A term such as ``fpc(spectra, 5)`` is read as just
        ``spectra``. All functional terms together may have up to 50,000 curves.
    y : array_like of shape (n,)
        The response. It is read as classes if it is text, boolean or categorical, or if it has
        only two values. After a formula, this argument is the formula's data.
    scalar_covariates, data, groups, weights
        As for `fregre_lm`.
    linear : bool
        Average only models that are linear in the curves as given. The fit is then one
        coefficient for each grid point and covariate column, and has `beta_t` and `equation`.
    progress : bool
        Whether work that lasts over a second shows a progress bar.

    Returns
    -------
    FregreAuto or FregreAutoClasses
        For classes it is a `FregreAutoClasses`, and for several responses a `Fits`.

    Examples
    --------
    >>> from fregre import datasets, fregre_auto
    >>> nir = datasets.load_nir()
    >>> fit = fregre_auto(nir, nir.metadata["y_contam"])
    >>> bool(fit.set_aside[nir.metadata["outlier"] == 1].all())
    True
    """
    method = make_method("auto", linear=linear)
    return fit_call(method, fdataobj, y, scalar_covariates, None, data, groups, weights, progress)
