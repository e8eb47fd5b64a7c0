"""Conformal intervals from data: the model is learned here, without the rows that calibrate it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fregre.api.calls import read_call
from fregre.arguments import fraction, whole_number
from fregre.core.replicates import with_found_groups
from fregre.core.splits import assign_folds, calibration_rows, generator, sampling_units
from fregre.design.data import Call, Samples
from fregre.design.layout import Ncomp
from fregre.inference.conformal_limits import (
    ConformalIntervals,
    refitted_intervals,
)
from fregre.methods.method import Method
from fregre.methods.registry import make_method
from fregre.numerics.arrays import rows_by_label
from fregre.results.given import weighted_only

_FDARS_NCOMP = 3


def conformal_fregre_lm(
    fdataobj: Any,
    y: Any = None,
    newdata: Any = None,
    scalar_train: Any = None,
    scalar_test: Any = None,
    ncomp: Ncomp | None = None,
    cal_fraction: float = 0.25,
    alpha: float = 0.1,
    seed: int | None = None,
    *,
    method: Any = "lm",
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
    **options: Any,
) -> ConformalIntervals:
    """Split conformal intervals, as R's ``conformal.fregre.lm``, for any loss.

    The model is learned without c randomly chosen calibration rows. The interval is ŷ ± Q, where
    Q is the ⌈(c + 1)(1 − α)⌉-th smallest absolute error on those rows (Lei and others, 2018). It
    covers a new sample that is exchangeable with the rows with probability at least 1 − α,
    whatever the distribution of the errors.

    Parameters
    ----------
    fdataobj : FData, array_like of shape (n, m), or str
        The curves, or a formula.
    y : array_like of shape (n,)
        The response. After a formula, its data.
    newdata : FData, array_like, DataFrame or dict
        The samples to predict.
    scalar_train, scalar_test : array_like, optional
        Covariates of the training rows and of the new ones, in a matrix call.
    ncomp : int or "cv", optional
        The default is 3 in a matrix call of a fit that fdars also has, and "cv" otherwise. The
        cross-validation never sees the calibration rows.
    cal_fraction : float
        The share of the rows that are held out for calibration.
    alpha : float
        The intervals have coverage 1 − alpha.
    seed : int, optional
        The same seed, or none, gives the same result.
    method : {"lm", "l1", "huber", "quantile", "m", "mm", "robust", "auto"}
        The fit. Names such as R's "fregre.lm", and the fit functions themselves, are accepted too.
    data : DataFrame, dict or FData, optional
        The variables of a formula.
    groups, weights
        As for `fregre_lm`. The rows of a group, and replicates, are held out together.
    progress : bool
        Whether work that lasts over a second shows a progress bar.
    **options
        The options of the fit: `basis`, `fpca`, `k`, `scale`, `tau` or `norm`.

    Returns
    -------
    ConformalIntervals

    Examples
    --------
    >>> from fregre import conformal_fregre_lm, datasets
    >>> nir = datasets.load_nir()
    >>> y = nir.metadata["y_clean"].to_numpy()
    >>> result = conformal_fregre_lm(nir[:160], y[:160], nir[160:], method="huber")
    >>> len(result.lower), len(result.calibration_scores)
    (40, 40)
    """
    share, alpha = fraction("cal_fraction", cal_fraction), fraction("alpha", alpha)
    fitting = conformal_method(method, options)
    inputs = fdataobj, y, scalar_train, ncomp, data, groups, weights
    call, new = _read(fitting, inputs, newdata, scalar_test)
    held_out = calibration_rows(call.data, share, generator(seed))
    learner = fitting.procedure(call)
    return refitted_intervals(call, learner, [held_out], new, alpha, "split conformal", progress)


def cv_conformal_regression(
    fdataobj: Any,
    y: Any = None,
    newdata: Any = None,
    method: Any = "fregre.lm",
    scalar_train: Any = None,
    scalar_test: Any = None,
    ncomp: Ncomp | None = None,
    h_func: float = 0,
    h_scalar: float = 0,
    n_folds: int = 5,
    alpha: float = 0.1,
    seed: int | None = None,
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
    **options: Any,
) -> ConformalIntervals:
    """CV+ intervals, under the name of R's ``cv.conformal.regression``, for any loss.

    Row i has the absolute error Rᵢ under the model ŷ₋ᵢ that was learned without its fold. The
    limits are the ⌊(n + 1)α⌋-th smallest ŷ₋ᵢ − Rᵢ and the ⌈(n + 1)(1 − α)⌉-th smallest ŷ₋ᵢ + Rᵢ.
    The prediction is the mean over the folds' models.

    Parameters
    ----------
    fdataobj, y, newdata, method, scalar_train, scalar_test, alpha, seed
        As for `conformal_fregre_lm`.
    ncomp : int or "cv", optional
        The default is that of `conformal_fregre_lm`. With "cv", each fold makes its own choice.
    h_func, h_scalar : float
        For ``method="fregre.np"``, the bandwidths of the curves and of the covariates. At 0 each
        is the median distance, for covariates after scaling them to unit spread.
    n_folds : int
    data, groups, weights, progress, **options
        As for `conformal_fregre_lm`.

    Returns
    -------
    ConformalIntervals

    Examples
    --------
    >>> from fregre import cv_conformal_regression, datasets
    >>> nir = datasets.load_nir()
    >>> y = nir.metadata["y_clean"].to_numpy()
    >>> len(cv_conformal_regression(nir[:160], y[:160], nir[160:], "l1").calibration_scores)
    160
    """
    alpha, fitting = fraction("alpha", alpha), conformal_method(method, options, h_func, h_scalar)
    inputs = fdataobj, y, scalar_train, ncomp, data, groups, weights
    call, new = _read(fitting, inputs, newdata, scalar_test)
    n_folds = whole_number("n_folds", n_folds, 2, max(len(call.data), 2))
    units = sampling_units(call.data)
    folds = rows_by_label(assign_folds(len(units), n_folds, generator(seed), groups=units))
    return refitted_intervals(call, fitting.procedure(call), folds, new, alpha, "CV+", progress)


def jackknife_plus(
    fdataobj: Any,
    y: Any = None,
    newdata: Any = None,
    method: Any = "fregre.lm",
    scalar_train: Any = None,
    scalar_test: Any = None,
    ncomp: Ncomp | None = None,
    h_func: float = 0,
    h_scalar: float = 0,
    alpha: float = 0.1,
    seed: int | None = None,
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
    **options: Any,
) -> ConformalIntervals:
    """Jackknife+ intervals, under the name of R's ``jackknife.plus``, for any loss.

    This is `cv_conformal_regression` with a fold for each row, or for each group. It costs n
    fits. Each limit uses α, as Barber, Candès, Ramdas and Tibshirani define it; R uses α/2.

    Parameters
    ----------
    fdataobj, y, newdata, method, scalar_train, scalar_test, ncomp, h_func, h_scalar, alpha
        As for `cv_conformal_regression`.
    seed : int, optional
        Has no effect, as in R: nothing is drawn.
    data, groups, weights, progress, **options
        As for `conformal_fregre_lm`.

    Returns
    -------
    ConformalIntervals

    Examples
    --------
    >>> from fregre import datasets, jackknife_plus
    >>> nir = datasets.load_nir()
    >>> y = nir.metadata["y_clean"].to_numpy()
    >>> result = jackknife_plus(nir[:60], y[:60], nir[60:])
    >>> bool((result.lower < result.upper).all())
    True
    """
    alpha, fitting = fraction("alpha", alpha), conformal_method(method, options, h_func, h_scalar)
    inputs = fdataobj, y, scalar_train, ncomp, data, groups, weights
    call, new = _read(fitting, inputs, newdata, scalar_test)
    labels = np.arange(len(call.data)) if call.data.groups is None else call.data.groups
    learner, folds = fitting.procedure(call), rows_by_label(labels)
    return refitted_intervals(call, learner, folds, new, alpha, "jackknife+", progress)


def conformal_method(
    method: Any, options: dict[str, Any], h_func: Any = 0, h_scalar: Any = 0
) -> Method:
    """The method of a conformal call. A bandwidth of 0 is chosen from the rows, as in R."""
    if "h_scalar" in make_method(method).options:
        options = {"h": h_func or None, "h_scalar": h_scalar or None} | options
    elif h_func or h_scalar:
        raise ValueError(
            f"h_func={h_func!r} and h_scalar={h_scalar!r} are bandwidths of kernel regression. "
            'Leave them at 0, or pass method="fregre.np".'
        )
    return make_method(method, **options)


def read_new(call: Call, name: str, newdata: Any, scalar_test: Any) -> Samples:
    """Read the samples to predict. There is no default: the guarantee is only for new samples."""
    if newdata is None:
        raise TypeError(f"{name} is missing. Pass the samples to predict as {name}=.")
    return call.reader.read(newdata, scalar_test, covariates_name="scalar_test")


def _read(
    method: Method, inputs: tuple[Any, ...], newdata: Any, scalar_test: Any
) -> tuple[Call, Samples]:
    """Read the training rows that have a positive weight, and the samples to predict."""
    curves, y, covariates, ncomp, data, groups, weights = inputs
    if ncomp is None and not isinstance(curves, str) and method.default_ncomp != "cv":
        ncomp = _FDARS_NCOMP
    call = read_call(method, curves, y, covariates, ncomp, data, groups, weights, "scalar_train")
    return for_holding_out(call), read_new(call, "newdata", newdata, scalar_test)


def for_holding_out(call: Call) -> Call:
    """The call without rows of weight 0. Replicates are groups, or they would leak information."""
    if call.classes:
        raise TypeError(
            f"A conformal interval is for a number, and {call.response} holds classes. Use "
            'predict(type="prob") for their probabilities.'
        )
    call = with_found_groups(call)
    return replace(call, samples=weighted_only(call.samples))
