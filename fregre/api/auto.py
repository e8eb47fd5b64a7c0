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
    """Calibrate for the best prediction, with nothing to tune, and set bad samples aside.

    About a hundred linear and kernel models are fitted to derivatives, SNV, parts and
    patterns of the curves, and averaged by their errors on held-out samples. Before that, a screen
    sets aside the samples whose response or curve is more likely wrong than right.

    Parameters
    ----------
    fdataobj : FData, array_like of shape (n, m), or str
        The curves, or a formula such as ``"protein ~ spectra + C(batch)"``. Preprocessing in a
        formula comes before the fit's own. A basis such as ``fpc(spectra, 5)`` stands for its
        curves. There may be 50,000 curves, counting each functional term's.
    y, scalar_covariates, data, groups, weights
        As for `fregre_lm`.
    linear : bool
        Average only models that are linear in the curves as given. The fit is then one
        coefficient for each grid point and covariate column, and has `beta_t` and `equation`.
    progress : bool
        Whether work that lasts over a second shows a progress bar.

    Returns
    -------
    FregreAuto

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
