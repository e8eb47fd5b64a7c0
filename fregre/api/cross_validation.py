"""Cross-validation of a fit function that the user supplies."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.api.calls import read_call
from fregre.arguments import one_of, whole_number
from fregre.core.refits import attempts, successes
from fregre.core.replicates import with_found_groups
from fregre.core.splits import Split, assign_folds, generator, response_strata, splits
from fregre.curves import FData, as_fdata
from fregre.design.classes import OTHER, Classes, ClassesError
from fregre.design.data import Call
from fregre.methods.registry import make_method
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.results.cross_validation import CvFdata, collect


def cv_fdata(
    fdataobj: Any,
    y: Any,
    fit_fn: Callable[..., Any],
    predict_fn: Callable[..., Any] | None = None,
    kfold: int = 10,
    nrep: int = 1,
    type: str | None = None,
    stratified: bool = True,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
    **arguments: Any,
) -> CvFdata:
    """Cross-validate any fit function, as R's ``cv.fdata``.

    Parameters
    ----------
    fdataobj, y
        Curves and response, or a formula and its data.
    fit_fn : callable
        Called as ``fit_fn(curves, y, **arguments)``, or with the formula and the fold's data.
    predict_fn : callable, optional
        Called as ``predict_fn(fit, held_out)``. By default the fit's `predict`.
    kfold, nrep : int
        The number of folds, and of repetitions with other folds.
    type : {"regression", "classification"}, optional
        By default a text or categorical response is read as classes, and any other as numbers.
        For classes, `predict_fn` returns labels or, with two classes, the second one's probability.
    stratified : bool
        Whether every fold spans the range of y, or keeps the shares of the classes.
    seed : int, optional
        Another seed gives other folds. Without a seed, every run gives the same answer.
    scalar_covariates : array_like of shape (n, q), optional
        Split with the curves, and passed to both functions under this name.
    groups, weights, progress
        As for `fregre_lm`. `fit_fn` receives the weights of its training rows. If it has an
        argument `groups`, it receives their groups too, so that its own search keeps them together.

    Returns
    -------
    CvFdata

    Examples
    --------
    >>> from fregre import cv_fdata, datasets, fregre_lm
    >>> nir = datasets.load_nir()
    >>> round(cv_fdata(nir, nir.metadata["y_clean"], fregre_lm, ncomp=3).metrics["RMSE"], 1)
    0.3
    """
    if type is not None:
        one_of("type", type, ["regression", "classification"])
    if not callable(fit_fn):
        raise TypeError(f"fit_fn must be a function, such as fregre_huber; got {fit_fn!r}.")
    call = _read(type, fdataobj, y, scalar_covariates, "cv", None, groups, weights)
    for curves in call.data.curves:
        require_in_memory(curves, "cv_fdata")
    n, codes = len(call.data), call.data.groups
    kfold, nrep = whole_number("kfold", kfold, 2, n), whole_number("nrep", nrep)
    rng, strata = generator(seed), response_strata(call.data) if stratified else None
    together = with_found_groups(call).data.groups
    folds = [assign_folds(n, kfold, rng, strata=strata, groups=together) for _ in range(nrep)]
    rows_of, kfold = _row_taker(fdataobj, y, scalar_covariates, call), int(folds[0].max()) + 1

    per_row = {} if weights is None else {"weights": np.asarray(call.data.weights)}
    if codes is not None and _takes_groups(fit_fn):
        per_row["groups"] = codes
    elif groups is False and _takes_groups(fit_fn):
        arguments["groups"] = False

    def fit_and_predict(split: Split) -> tuple[Any, Rows, Array]:
        fit_arguments, _, covariates = rows_of(split[0])
        shares = {name: values[split[0]] for name, values in per_row.items()}
        model = fit_fn(*fit_arguments, **covariates, **shares, **arguments)
        _, held_out, covariates = rows_of(split[1])
        predict = predict_fn or model.__class__.predict
        values = np.reshape(predict(model, held_out, **covariates), len(split[1]))
        return model, split[1], _as_codes(call.classes, values) if call.classes else values

    predictions = np.full((n, nrep), np.nan)
    models: list[list[Any]] = [[None] * kfold for _ in folds]
    outcomes = attempts(fit_and_predict, (s for each in folds for s in splits(each)), Exception)
    for job, (model, test, values) in successes(outcomes, nrep * kfold, "folds", progress):
        models[job // kfold][job % kfold], predictions[test, job // kfold] = model, values
    return collect(call, predictions, np.column_stack(folds), models)


def _read(kind: str | None, *arguments: Any) -> Call:
    """The call, with its response read as this `kind` of cross-validation needs it."""
    method = make_method("lm")
    if kind != "classification":
        try:
            return read_call(method, *arguments)
        except ClassesError:
            if kind is not None:
                raise
    call = read_call(replace(method, takes_classes=lambda _: True), *arguments)
    if call.classes is None:
        raise ValueError('type="classification" needs labels. Pass pandas.Categorical(y).')
    return call


def _as_codes(classes: Classes, predictions: Any) -> Array:
    """From predicted labels, or from the probabilities of the second of two classes."""
    codes = classes.encode(predictions)
    if len(classes) == 2 and predictions.dtype.kind == "f" and (codes == OTHER).any():
        return np.where(np.isnan(predictions), np.nan, predictions > 0.5)
    return codes


def _takes_groups(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(each.name == "groups" or each.kind is each.VAR_KEYWORD for each in parameters)


def _row_taker(
    fdataobj: Any, y: Any, covariates: Any, call: Call
) -> Callable[[Rows], tuple[tuple[Any, Any], Any, dict[str, Any]]]:
    """A function from rows to the fit's arguments, the data to predict, and the covariates."""
    if call.formula is None:
        fd = as_fdata(fdataobj)
        covariates = call.samples.select("scalar_covariates", covariates)
        response = call.data.y
        if call.classes:
            response = pd.Categorical.from_codes(response.astype(int), call.classes.labels)
        is_frame = isinstance(covariates, pd.DataFrame)

        def matrices(rows: Rows) -> tuple[tuple[Any, Any], Any, dict[str, Any]]:
            scalars = covariates.iloc[rows] if is_frame else call.data.scalars[rows]
            extra = {} if covariates is None else {"scalar_covariates": scalars}
            return (fd[rows], response[rows]), fd[rows], extra

        return matrices

    if y is None:
        raise TypeError("cv_fdata needs the data of a formula, in order to split it into folds.")
    positions = call.samples.of_complete(np.arange(len(call.samples)))

    def take(value: Any, rows: Rows) -> Any:
        if isinstance(value, dict):
            return {name: take(item, rows) for name, item in value.items()}
        if not isinstance(value, FData | pd.Series | pd.DataFrame | np.ndarray | list):
            return value
        if len(value) != len(call.samples):
            return value
        if not isinstance(value, pd.Series | pd.DataFrame):
            return (np.asarray(value) if isinstance(value, list) else value)[rows]
        return value.iloc[rows]

    def tables(rows: Rows) -> tuple[tuple[Any, Any], Any, dict[str, Any]]:
        subset = take(y, positions[rows])
        return (fdataobj, subset), subset, {}

    return tables
