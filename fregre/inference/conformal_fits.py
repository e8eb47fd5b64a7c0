"""Conformal intervals for a model that has been fitted already."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import fraction
from fregre.core.splits import calibration_rows, generator
from fregre.core.training import SAME_DATA, Training
from fregre.design.data import Call, Samples
from fregre.design.finite import require_finite
from fregre.errors import CalibrationWarning, warn
from fregre.inference.conformal import conformal_method, for_holding_out, read_new
from fregre.inference.conformal_limits import (
    ConformalIntervals,
    Fold,
    absolute_errors,
    conformal_intervals,
    refitted_intervals,
)
from fregre.numerics.arrays import Array, Rows
from fregre.results.fit import training_of
from fregre.results.given import (
    is_training_data,
    labelled_rows,
    read_weights,
    regrouped,
)

# Real tables repeat some samples, so up to this share of held-out rows may equal training rows.
_REPEATED_SHARE = 1 / 3
_GIVEN_AS_VALUES = (
    "The model has {0} for its own rows only, and train_data holds other rows or another order. "
    "Leave train_data out, fit with the name of a column as {0}=, or {1}."
)


def fregre_conformal(
    model: Any,
    train_data: Any = None,
    train_y: Any = None,
    test_data: Any = None,
    cal_fraction: float = 0.2,
    alpha: float = 0.1,
    seed: int | None = None,
    *,
    scalar_train: Any = None,
    scalar_test: Any = None,
    method: Any = None,
    groups: Any = None,
    progress: bool = True,
    **options: Any,
) -> ConformalIntervals:
    """Split conformal intervals for a model like this one, as R's ``fregre.conformal``.

    The model is learned again without the calibration rows, with its own loss, formula,
    covariates and `ncomp`. If `ncomp` was cross-validated, it is chosen again without those rows.

    Parameters
    ----------
    model : FregreRobust
    train_data, train_y : optional
        The rows to learn and calibrate from; by default those of the fit. A formula's data hold
        their own response. Other rows get the fit's groups and weights if those name a column.
    test_data : FData, array_like, DataFrame or dict
        The samples to predict.
    cal_fraction, alpha, seed, scalar_train, scalar_test, progress
        As for `conformal_fregre_lm`.
    method : str, optional
        Another loss than the model's, with its `**options`.
    groups : array_like of shape (n,), str or False, optional
        Rows that are held out together. By default those of the fit. Replicates always are.

    Returns
    -------
    ConformalIntervals

    Examples
    --------
    >>> from fregre import datasets, fregre_conformal, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir[:160], nir.metadata["y_clean"].to_numpy()[:160])
    >>> len(fregre_conformal(fit, test_data=nir[160:]).calibration_scores)
    32
    """
    fit = training_of(model)
    share, alpha = fraction("cal_fraction", cal_fraction), fraction("alpha", alpha)
    new = read_new(fit.call, "test_data", test_data, scalar_test)
    names = ("train_data", "train_y", "scalar_train")
    rows = labelled_rows(fit, train_data, train_y, scalar_train, names)
    call = for_holding_out(_grouped_like(fit, rows, train_data, scalar_train, groups))
    if method is None and options:
        raise TypeError(
            f"{next(iter(options))}= is not an argument of fregre_conformal. If it is an option "
            "of a loss, name that loss with method=."
        )
    learner = fit.procedure
    if method is not None:
        learner = conformal_method(method, options).procedure(replace(call, layout=learner.layout))
    held_out = calibration_rows(call.data, share, generator(seed))
    return refitted_intervals(call, learner, [held_out], new, alpha, "split conformal", progress)


def _grouped_like(
    fit: Training[Any], rows: Samples, data: Any, covariates: Any, groups: Any = None
) -> Call:
    """The fit's call on `rows`, read from `data`, with groups and weights by the fit's own rule."""
    call = replace(fit.call, samples=rows)
    if rows.data.curves is fit.call.data.curves:
        return regrouped(call, groups)
    columns = data if isinstance(data, pd.DataFrame | dict) else getattr(data, "metadata", None)
    call = replace(call, columns=(columns,))
    if len(rows.data) == fit.nobs and is_training_data(fit, data, covariates):
        rows = rows.with_data(groups=fit.groups, weights=fit.prior_weights)
        return regrouped(replace(call, samples=rows), groups)
    if fit.weights_column:
        weights = read_weights(rows, fit.weights_column, call.columns)
        call = replace(call, samples=rows.with_data(weights=weights))
    elif fit.prior_weights is not None and np.ptp(fit.prior_weights) > 0:
        raise ValueError(_GIVEN_AS_VALUES.format("weights", "use conformal_fregre_lm(weights=...)"))
    if groups is not None or fit.groups is None:
        return regrouped(call, groups)
    if isinstance(column := (fit.inputs or {}).get("groups"), str):
        return call.with_groups(column)
    if not fit.call.found_groups:
        raise ValueError(_GIVEN_AS_VALUES.format("groups", "pass the groups of those rows"))
    return call


def conformal_generic_regression(
    model: Any,
    fdataobj: Any = None,
    y: Any = None,
    newdata: Any = None,
    scalar_train: Any = None,
    scalar_test: Any = None,
    calibration_indices: Any = None,
    cal_fraction: float = 0.25,
    alpha: float = 0.1,
    seed: int | None = None,
) -> ConformalIntervals:
    """Conformal intervals about a fit's own predictions, as R's ``conformal.generic.regression``.

    The coverage is guaranteed if the model has not seen the calibration rows. Otherwise there is
    a `CalibrationWarning`.

    Parameters
    ----------
    model : FregreRobust
    fdataobj, y : optional
        The rows to calibrate on; by default those of the fit. A formula's data hold their own
        response.
    newdata, scalar_train, scalar_test, alpha, seed
        As for `conformal_fregre_lm`.
    calibration_indices : array_like of int or bool, optional
        The rows of `fdataobj` to use, counted from 0.
    cal_fraction : float
        The share of the rows that is drawn when `calibration_indices` is not given. Training
        residuals are too small for calibration, so if the model has seen the drawn rows, their
        errors come from a refit without them.

    Returns
    -------
    ConformalIntervals

    Examples
    --------
    >>> from fregre import conformal_generic_regression, datasets, fregre_l1
    >>> nir = datasets.load_nir()
    >>> y = nir.metadata["y_clean"].to_numpy()
    >>> fit = fregre_l1(nir[:120], y[:120])
    >>> held_out = range(120, 180)
    >>> result = conformal_generic_regression(fit, nir, y, nir[180:], calibration_indices=held_out)
    >>> len(result.calibration_scores)
    60
    """
    fit = training_of(model)
    share, alpha = fraction("cal_fraction", cal_fraction), fraction("alpha", alpha)
    new = read_new(fit.call, "newdata", newdata, scalar_test)
    rows = labelled_rows(fit, fdataobj, y, scalar_train, ("fdataobj", "y", "scalar_train"))
    # The errors are not weighted, so a separate calibration set need not have weights or groups.
    with suppress(ValueError):
        rows = _grouped_like(fit, rows, fdataobj, scalar_train).samples
    rows = for_holding_out(replace(fit.call, samples=rows)).samples
    require_finite(fit.layout, rows.data)
    require_finite(fit.layout, new.data)
    drawn = calibration_indices is None
    if drawn:
        held_out = calibration_rows(rows.data, share, generator(seed))
    else:
        held_out = _chosen_rows(calibration_indices, rows)

    scored = rows.data.take(held_out)
    keys = _keys(fit, fit.model.features_of(scored), scored.y)
    training_keys = _keys(fit, fit.features, fit.y)
    seen, scorer = np.count_nonzero(np.isin(keys, training_keys)), fit.model
    if drawn and seen:
        unseen = np.flatnonzero(~np.isin(training_keys, keys))
        scorer = fit.learner.fit(fit.samples.data.take(unseen)).model
    if seen > _REPEATED_SHARE * len(held_out):
        outcome = "their coverage is approximate" if drawn else "they are likely too narrow"
        warn(
            f"The model was fitted to {seen} of the {len(held_out)} calibration rows, so the "
            f"intervals have no guarantee and {outcome}. Name rows that it has not seen in "
            "calibration_indices, or use fregre_conformal.",
            CalibrationWarning,
        )
    fold = Fold.of(fit.model, held_out, absolute_errors(scorer, scored), new.data, fit.layout)
    return conformal_intervals([fold], rows, new, alpha, "conformal", fit.response)


def _keys(fit: Training[Any], features: Array, y: Array) -> Any:
    """A complex number that identifies each sample by its response and its first score."""
    return y + 1j * np.round(features[:, 0] / (SAME_DATA * np.ptp(fit.features[:, 0])))


def _chosen_rows(indices: Any, rows: Samples) -> Rows:
    """Check `calibration_indices`, and convert them to positions among the complete rows."""
    complete = np.ones(len(rows.data), dtype=bool) if rows.complete is None else rows.complete
    n, given = len(complete), np.atleast_1d(indices)
    if given.dtype == bool and given.shape == (n,):
        given = np.flatnonzero(given)
    if given.ndim != 1 or given.dtype.kind not in "iuf":
        raise ValueError(
            f"calibration_indices must list row numbers, or be a mask of the {n} rows; got shape "
            f"{given.shape} and dtype {given.dtype}."
        )
    if not (valid := np.isin(given, np.arange(n))).all():
        raise ValueError(
            f"calibration_indices holds {given[~valid][0]}, but the rows count from 0 to {n - 1}."
        )
    counts = np.bincount(given.astype(np.intp), minlength=n)
    if counts.max() > 1:
        raise ValueError(f"calibration_indices repeats row {counts.argmax()}. Name each row once.")
    if not counts[complete].any():
        raise ValueError("calibration_indices names no complete row to calibrate on.")
    return np.flatnonzero(counts[complete])
