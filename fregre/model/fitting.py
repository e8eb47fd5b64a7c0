"""From a user's call to a result: the steps that every fit function shares."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.design.data import Call
from fregre.design.finite import require_finite
from fregre.design.layout import Ncomp
from fregre.design.limits import MAX_GRAM_ORDER, check_size
from fregre.design.matrix import read_matrices
from fregre.design.numbers import align
from fregre.errors import ConvergenceWarning, RankError, RareLevelWarning, callers_frame, warn
from fregre.model.engine import learn
from fregre.model.identifiability import usable_components
from fregre.model.methods import Method
from fregre.model.result import FregreRobust
from fregre.model.selection import Search, choose_ncomp, open_positions
from fregre.numerics.arrays import Rows

# A row with less weight than this counts as rejected.
_REJECTED_WEIGHT = 0.25


def fit_call(
    method: Method,
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Any,
    data: Any,
    groups: Any = None,
    progress: bool = True,
) -> FregreRobust:
    """Fit a matrix call or a formula."""
    training = read_call(method, fdataobj, y, scalar_covariates, ncomp, data)
    search = Search(
        groups=group_codes(groups, training, y if data is None else data), progress=progress
    )
    return fit_training(method, training, search, cut_to_fit=ncomp is None)


def read_call(
    method: Method, fdataobj: Any, y: Any, scalar_covariates: Any, ncomp: Any, data: Any
) -> Call:
    """The arrays of a call. `ncomp=None` stands for the default of the method and interface."""
    is_formula = isinstance(fdataobj, str)
    if ncomp is None:
        ncomp = "cv" if is_formula else method.default_ncomp
    try:
        count: Ncomp | None = "cv" if str(ncomp) == "cv" else whole_number("ncomp", ncomp)
    except ValueError:
        count = None

    if is_formula:
        from fregre.design.formula import read_formula

        if scalar_covariates is not None or (y is not None and data is not None):
            raise TypeError(
                "A formula is followed by its data alone: name covariates in the formula, and "
                "pass anything else by keyword, as in ncomp=5."
            )
        training = read_formula(fdataobj, y if data is None else data, count or 1, _scope())
    elif data is not None:
        raise TypeError('data= goes with a formula, such as "y ~ fpc(curves)", not with curves.')
    else:
        training = read_matrices(fdataobj, y, scalar_covariates, count or 1)

    check_size(training)
    if count is None:
        raise _unusable_ncomp(ncomp, training, method, 0)
    for position, functional in enumerate(training.layout.functionals):
        if functional.ncomp != "cv" and functional.ncomp > MAX_GRAM_ORDER:
            raise _unusable_ncomp(functional.ncomp, training, method, position)
    return training


def _unusable_ncomp(ncomp: Any, training: Call, method: Method, position: int) -> ValueError:
    layout = training.layout.with_ncomp(dict.fromkeys(range(len(training.data.curves)), 1))
    usable = usable_components(layout, training.data, method.fpca, position)
    return ValueError(
        f'ncomp must be "cv" or a whole number from 1 up; got ncomp={ncomp!r}. The largest usable '
        f"ncomp is {usable}."
    )


def _scope() -> Mapping[str, Any]:
    frame = callers_frame()[0]
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def group_codes(groups: Any, training: Call, data: Any = None) -> Rows | None:
    """A code from 0 for each training row. `groups` may name a column of a formula's `data`."""
    if groups is None:
        return None
    if isinstance(groups, str):
        table = (
            getattr(data, "metadata", None) if not isinstance(data, pd.DataFrame | dict) else data
        )
        if training.formula is None or table is None or groups not in table:
            raise ValueError(
                f"groups={groups!r} is not a column of a formula's data. Pass a label for each row."
            )
        groups = np.asarray(table[groups])
    n, complete, index = (
        len(training.data.y),
        training.samples.complete,
        training.samples.of_complete(training.samples.index),
    )
    if complete is not None and len(groups) == len(complete):
        by_label = isinstance(groups, pd.Series) and index is not None and groups.index.is_unique
        groups = groups[groups.index.isin(index)] if by_label else np.asarray(groups)[complete]
    labels = np.asarray(align("groups", groups, index))
    if labels.shape != (n,):
        raise ValueError(f"groups must hold a label for each of the {n} rows; got {labels.shape}.")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ValueError(f"groups is missing in row {codes.argmin()}. Give every row a group.")
    return codes


def fit_training(
    method: Method, training: Call, search: Search, *, cut_to_fit: bool = False
) -> FregreRobust:
    """Choose `ncomp` where that was left open, learn the model, and warn of what is doubtful.

    With `cut_to_fit`, a matrix call's `ncomp` is lowered to what the data allow.
    """
    recipe, inputs, y, curve = method.recipe(training.layout), training.data, training.data.y, None
    if open_positions(recipe.layout):
        layout, curve = choose_ncomp(recipe, inputs, y, search)
        recipe = replace(recipe, layout=layout)
    elif recipe.screen is not None:
        require_finite(recipe.layout, inputs)
    try:
        learned = learn(recipe, inputs, y)
    except RankError:
        if not cut_to_fit or training.formula is not None:
            raise
        (ncomp,) = recipe.columns.ncomps
        usable = usable_components(recipe.layout, inputs, recipe.fpca, 0, ncomp)
        if not 0 < usable < ncomp:
            raise
        recipe = replace(recipe, layout=recipe.layout.with_ncomp({0: usable}))
        learned = learn(recipe, inputs, y)

    fit = FregreRobust(training, method, recipe, learned, curve)
    if not fit.converged:
        warn(
            f"fregre_{fit.method} stopped at its limit of passes, after {fit.iterations}, without "
            "converging. The coefficients may be off; fewer components often help.",
            ConvergenceWarning,
        )
    if recipe.layout.covariates and (recipe.estimator.rejects_outliers or recipe.screen):
        _warn_of_split_levels(fit)
    return fit


def _warn_of_split_levels(fit: FregreRobust) -> None:
    """A level whose rows are half rejected could as well have been fitted to the other half."""
    scalars = fit.features[:, fit.columns.offsets[-1] :]
    rejected = fit.unit_weights < _REJECTED_WEIGHT
    for covariate in fit.layout.covariates:
        columns = scalars[:, covariate.columns]
        if covariate.levels is not None:
            members = dict(zip(covariate.levels, columns.T == 1, strict=False))
        else:
            values = np.unique(columns) if columns.shape[1] == 1 else ()
            members = {f"{v:g}": columns[:, 0] == v for v in values} if len(values) == 2 else {}
        for level, rows in members.items():
            if 2 * rejected[rows].sum() >= rows.sum() > 0:
                warn(
                    f"Level {level!r} of {covariate.name} has {rows.sum()} rows, of which the fit "
                    f"rejects {rejected[rows].sum()}. The data cannot tell which are the bad "
                    "ones, so its coefficient is not to be trusted.",
                    RareLevelWarning,
                )
