"""From a user's call to a result: the steps that every fit function shares."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fregre.api.methods import Method
from fregre.arguments import whole_number
from fregre.design.data import Call
from fregre.design.layout import Ncomp
from fregre.design.limits import MAX_GRAM_ORDER, check_size
from fregre.design.matrix import read_matrices
from fregre.errors import ConvergenceWarning, RankError, RareLevelWarning, callers_frame, warn
from fregre.learners.identifiability import aliased_error, usable_components
from fregre.results.given import with_groups
from fregre.results.linear import TrainedLinear
from fregre.results.regression import FregreRobust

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
    call = read_call(method, fdataobj, y, scalar_covariates, ncomp, data, groups)
    return fit_read_call(method, call, cut_to_fit=ncomp is None, progress=progress)


def read_call(
    method: Method,
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Any,
    data: Any = None,
    groups: Any = None,
    covariates_name: str = "scalar_covariates",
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
        call = read_formula(fdataobj, y if data is None else data, count or 1, _scope())
    elif data is not None:
        raise TypeError('data= goes with a formula, such as "y ~ fpc(curves)", not with curves.')
    else:
        call = read_matrices(
            fdataobj, y, scalar_covariates, count or 1, covariates_name=covariates_name
        )

    check_size(call)
    if count is None:
        raise _unusable_ncomp(ncomp, call, 0)
    for position, functional in enumerate(call.layout.functionals):
        if functional.ncomp != "cv" and functional.ncomp > MAX_GRAM_ORDER:
            raise _unusable_ncomp(functional.ncomp, call, position)
    if groups is None:
        return call
    table = (y if data is None else data) if is_formula else None
    return replace(call, samples=with_groups(call.samples, groups, table))


def _unusable_ncomp(ncomp: Any, call: Call, position: int) -> ValueError:
    layout = call.layout.with_ncomp(dict.fromkeys(range(len(call.data.curves)), 1))
    usable = usable_components(layout, call.data, position)
    return ValueError(
        f'ncomp must be "cv" or a whole number from 1 up; got ncomp={ncomp!r}. The largest usable '
        f"ncomp is {usable}."
    )


def _scope() -> Mapping[str, Any]:
    frame = callers_frame()[0]
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def fit_read_call(
    method: Method, call: Call, *, cut_to_fit: bool = False, **search: Any
) -> FregreRobust:
    """Learn the model, and warn of what is doubtful. `search` holds settings of `Tuned`.

    With `cut_to_fit`, a matrix call's `ncomp` is lowered to what the data allow.
    """
    procedure = method.learner(call.layout, **search)
    try:
        learned = procedure.fit(call.data)
    except RankError:
        if not cut_to_fit or call.formula is not None or call.layout.open_positions:
            raise
        usable = usable_components(procedure.layout, call.data, 0, call.layout.ncomp)
        if not 0 < usable < call.layout.ncomp:
            raise
        return fit_read_call(method, replace(call, layout=call.layout.with_ncomp({0: usable})))

    fit = TrainedLinear(call, method.name, procedure, learned)
    if len(fit.learned.problem.factored.columns) < len(fit.columns):
        raise aliased_error(fit.columns, fit.features, int(fit.learned.problem.aliased[0]))
    if not fit.converged:
        warn(
            f"fregre_{fit.method} stopped at its limit of passes, after {fit.iterations}, without "
            "converging. The coefficients may be off; fewer components often help.",
            ConvergenceWarning,
        )
    if fit.layout.covariates and (fit.loss.rejects_outliers or learned.kept is not None):
        _warn_of_split_levels(fit)
    return FregreRobust(fit)


def _warn_of_split_levels(fit: TrainedLinear) -> None:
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
