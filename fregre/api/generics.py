"""R's generic functions, for scripts that call them instead of methods."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import fit_call, fit_function, require_ncomp_taken
from fregre.core.training import Training
from fregre.methods.linear.fit import linear_fit
from fregre.methods.method import SHARED_OPTIONS
from fregre.methods.registry import make_method
from fregre.numerics.sharing import sharing
from fregre.results.fit import as_fit, training_of
from fregre.results.fits import Fits


def predict(fit: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Predict from a fit: the same as ``fit.predict(...)``.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, predict
    >>> nir = datasets.load_nir()
    >>> len(predict(fregre_lm(nir, nir.metadata["y_clean"]), nir[:3]))
    3
    """
    return _method(fit, "predict")(*args, **kwargs)


def summary(x: Any, /) -> Any:
    """Summarise a fit or curves: the same as ``x.summary()``.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, summary
    >>> nir = datasets.load_nir()
    >>> summary(fregre_lm(nir, nir.metadata["y_clean"])).call
    'fregre_lm(curves, y_clean, ncomp=15)'
    """
    return _method(x, "summary")()


def plot(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Draw curves, a fit or any other result: the same as ``x.plot(...)``.

    Examples
    --------
    >>> from fregre import datasets, plot
    >>> plot(datasets.load_nir(), xlab="nm").get_xlabel()
    'nm'
    """
    return _method(x, "plot")(*args, **kwargs)


def _method(x: Any, name: str) -> Any:
    if not hasattr(x, name) and not _is_several(x):
        raise TypeError(f"{name}() needs a fregre object that has it; got {type(x).__name__}.")
    return getattr(x, name)


def coef(fit: Any, /) -> pd.Series:
    """The coefficients of a linear fit under their names, as R's ``coef``.

    Examples
    --------
    >>> from fregre import coef, datasets, fregre_lm
    >>> coef(fregre_lm("y_clean ~ fpc(spectra, 2)", datasets.load_nir())).index.tolist()
    ['(Intercept)', 'fpc(spectra, 2)[PC1]', 'fpc(spectra, 2)[PC2]']
    """
    model = linear_fit(fit, "fit", any_link=True)._calibration.model
    return pd.Series(model.coefficients, model.columns.names, name="estimate", copy=True)


def vcov(fit: Any, /) -> pd.DataFrame:
    """The covariance of the coefficients, as R's ``vcov``. ``fit.vcov`` names its kind.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, vcov
    >>> vcov(fregre_lm("y_clean ~ fpc(spectra, 2)", datasets.load_nir(), vcov="HC3")).shape
    (3, 3)
    """
    names = coef(fit).index
    if not hasattr(type(fit), "covariance"):
        raise TypeError(
            f"fregre_{fit.method} has no covariance of coefficients. For standard errors, fit with "
            "fregre_robust or fregre_lm."
        )
    return pd.DataFrame(fit.covariance, names, names, copy=True)


def augment(
    fit: Any,
    /,
    newdata: Any = None,
    scalar_covariates: Any = None,
    *,
    level: float = 0.95,
    limits: Any = None,
    back_transform: bool = False,
) -> pd.DataFrame:
    """Each sample's prediction, interval and flag in one table, as broom's ``augment``.

    Parameters
    ----------
    fit : Fit or Fits
    newdata, scalar_covariates : optional
        As for `Fit.predict`. By default the training samples.
    level : float
        The coverage of the prediction intervals.
    limits : (low, high), optional
        A specification, in the units of the table; None stands for no limit on that side. It adds
        the column ``decision``: "pass" if the interval lies wholly inside the limits, "fail" if it
        lies wholly outside, and otherwise "retest". A flagged sample is always "retest". For
        `Fits`, pass a dict from response to limits.
    back_transform : bool
        For ``log(y) ~`` or ``sqrt(y) ~``, give the predictions, limits and residuals in units of y.

    Returns
    -------
    DataFrame
        A row for each sample, under its id: ``fit``, ``lwr`` and ``upr``; ``observed`` and
        ``residual`` if the responses are known; then the columns of `Fit.outliers`. For
        classes the first columns are ``class``, its ``probability``, and ``observed``. For
        `Fits`, the rows are indexed by response and sample.

    Examples
    --------
    >>> from fregre import augment, datasets, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir[:160], nir.metadata["y_contam"].to_numpy()[:160])
    >>> augment(fit, nir[160:162])[["fit", "lwr", "upr", "flagged"]].round(1)
             fit  lwr  upr  flagged
    obs_161  1.4  0.8  1.9    False
    obs_162  0.5 -0.1  1.1    False
    """

    def table_of(one: Any, own_limits: Any) -> pd.DataFrame:
        options = level, own_limits, back_transform
        return as_fit(one, "fit")._augmented(newdata, scalar_covariates, *options)

    if not _is_several(fit):
        return table_of(fit, limits)
    fits, limits = fit._in_units(back_transform), {} if limits is None else limits
    if not isinstance(limits, Mapping) or not limits.keys() <= fits.keys():
        raise ValueError(
            f"For several responses, limits must be a dict from any of {list(fits)} to (low, "
            f"high); got {limits!r}."
        )
    return fits._stacked(lambda name, one: table_of(one, limits.get(name)))


def _is_several(fit: Any) -> bool:
    return hasattr(fit, "_in_units")


def update(fit: Any, /, formula: str | None = None, **changes: Any) -> Any:
    """Fit again with some arguments changed, as R's ``update``.

    Parameters
    ----------
    fit : Fit or Fits
    formula : str, optional
        A new formula, in which a dot stands for that side of the old one.
    **changes
        Any arguments of the fit, such as `ncomp`, `data` or `groups`, and `method` for another
        loss. A fit that was loaded or unpickled needs its data again.

    Returns
    -------
    Fit or Fits

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, update
    >>> fit = fregre_huber("fat ~ fpc(spectra, 5)", datasets.load_tecator())
    >>> update(fit, ". ~ . + protein", k=2).call
    "fregre_huber('fat ~ fpc(spectra, 5) + protein', ncomp=5, k=2.0)"
    """
    if _is_several(fit):
        return _update_all(fit, formula, changes)
    training = training_of(fit, "fit")
    if hasattr(type(fit), "transfer_method"):
        raise TypeError("update() cannot change a transfer. Update the fit that it was made from.")
    method = make_method(changes.pop("method", training.method))
    ncomp = training.procedure.layout.ncomp or None
    inputs: dict[str, Any] = dict.fromkeys(("y", "scalar_covariates", "data", "groups", "weights"))
    inputs |= {"fdataobj": training.formula, "ncomp": ncomp if np.isscalar(ncomp) else None}
    if training.inputs is None:
        _require_data_again(training, changes)
    if not method.has_components and {"ncomp", "basis"} & changes.keys():
        raise TypeError(
            f'fregre_{method.name} has no ncomp or basis. For a linear fit, add method="robust".'
        )
    inputs |= training.inputs or {}
    if "data" in changes:
        inputs["y"] = None
        for name in {"groups", "weights"} - changes.keys():
            if np.ndim(inputs[name]) and not isinstance(inputs[name], pd.Series):
                raise ValueError(
                    f"The fit's {name} have no labels to pair them with other data. Pass {name}= "
                    "again, as values or as the name of a column."
                )
    if formula is not None:
        from fregre.design.formula import update_formula

        if training.formula is None:
            raise TypeError("A formula can only update a fit that was made with one.")
        inputs["fdataobj"] = update_formula(training.formula, formula)
    asked = changes.get("ncomp")
    inputs |= {name: changes.pop(name) for name in [*inputs, "progress"] if name in changes}
    settings = {key: value for key, value in training.settings.items() if key in method.settings}
    if method.settings["basis"] != SHARED_OPTIONS["basis"]:
        settings["basis"] = method.settings["basis"]  # as in method="pls"
    method = make_method(method.name, **settings | changes)
    updated = fit_function(fit_call)(method, **inputs, may_ignore_ncomp=asked is None)
    if asked == "cv" and not _is_several(updated):
        # Elsewhere "cv" may be a default, but here the user has asked for a search.
        searched = updated._training.call
        require_ncomp_taken(asked, [] if searched.layout.penalised_positions else [searched])
    return updated


def _update_all(fits: Fits, formula: str | None, changes: dict[str, Any]) -> Any:
    """Update each fit, unless the change names new responses, which then replace them all."""
    left, first = (formula or "").partition("~")[0], next(iter(fits.values()))
    is_new_left = left.strip() and not re.search(r"(?<![\w.])\.(?![\w.])", left)
    if is_new_left or ("y" in changes and first.formula is None):
        return update(first, formula, **changes)
    with sharing():
        updated = fits._each(lambda _, one: update(one, formula, **changes))
    if left.strip() in ("", "."):
        return Fits(updated)
    # A left side such as cbind(., protein) turns each fit into several.
    several = (one.values() if _is_several(one) else [one] for one in updated.values())
    return Fits({one._calibration.response: one for each in several for one in each})


def _require_data_again(fit: Training[Any], changes: Mapping[str, Any]) -> None:
    is_needed = {
        "data": fit.formula is not None,
        "fdataobj": fit.formula is None,
        "scalar_covariates": fit.formula is None and bool(fit.layout.covariates),
        "groups": fit.groups is not None and not fit.call.found_groups,
        "weights": fit.prior_weights is not None,
    }
    if absent := [
        f"{name}=" for name, needed in is_needed.items() if needed and name not in changes
    ]:
        raise ValueError(
            "This fit does not know the data that it was given, as after loading or pickling. "
            f"Pass them again: {', '.join(absent)}."
        )
