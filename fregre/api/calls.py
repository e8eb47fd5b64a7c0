"""From a user's call to a result: the steps that every fit function shares."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from fregre.api.methods import Method, refuse_r_arguments
from fregre.arguments import whole_number
from fregre.core.identifiability import aliased_error, usable_components
from fregre.core.reduction import OutsizedCurveError
from fregre.core.replicates import factor_of_groups, find_replicates
from fregre.design.data import Call
from fregre.design.layout import Ncomp
from fregre.design.limits import MAX_GRAM_ORDER, check_size
from fregre.design.matrix import read_matrices
from fregre.errors import ConvergenceWarning, RankError, RareLevelWarning, warn
from fregre.numerics.arrays import Array
from fregre.results.auto.fit import FregreAuto
from fregre.results.auto.trained import TrainedAuto
from fregre.results.fit import Fit, unwrap
from fregre.results.linear import TrainedLinear
from fregre.results.regression import FregreRobust
from fregre.results.trained import Trained

Function = TypeVar("Function", bound=Callable[..., Any])

# A row with less weight than this counts as rejected.
_REJECTED_WEIGHT = 0.25


def fit_function(function: Function) -> Function:
    """Make a fit answer an argument of R's with what to write instead."""

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        refuse_r_arguments(keywords)
        return function(*arguments, **keywords)

    return cast(Function, checked)


def fit_call(
    method: Method,
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Any,
    data: Any,
    groups: Any = None,
    weights: Any = None,
    progress: bool = True,
) -> Any:
    """Fit a matrix call or a formula."""
    inputs = {"fdataobj": fdataobj, "y": y, "scalar_covariates": scalar_covariates, "ncomp": ncomp}
    inputs |= {"data": data, "groups": groups, "weights": weights}
    call = read_call(method, **inputs)
    fit = fit_read_call(method, call, cut_to_fit=ncomp is None, progress=progress)
    unwrap(fit).inputs = inputs
    return fit


def read_call(
    method: Method,
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Any,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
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

    shared = {"basis": method.basis, "groups": groups, "weights": weights}
    if is_formula:
        from fregre.design.formula import callers_scope, read_formula

        if scalar_covariates is not None or (y is not None and data is not None):
            raise TypeError(
                "A formula is followed by its data alone: name covariates in the formula, and "
                "pass anything else by keyword, as in ncomp=5."
            )
        table = y if data is None else data
        call = read_formula(fdataobj, table, count or 1, callers_scope(), **shared)
    elif data is not None:
        raise TypeError('data= goes with a formula, such as "y ~ fpc(curves)", not with curves.')
    else:
        call = read_matrices(
            fdataobj, y, scalar_covariates, count or 1, covariates_name=covariates_name, **shared
        )

    check_size(call)
    sized = [each.basis.has_components for each in call.layout.functionals]
    if count != "cv" and sized and not any(sized):
        raise ValueError(
            f"ncomp={ncomp!r} has no meaning for a smooth term, which has no components and "
            "settles its own smoothness. Leave ncomp out."
        )
    if count is None:
        raise _unusable_ncomp(ncomp, call, 0)
    for position, functional in enumerate(call.layout.functionals):
        if functional.ncomp != "cv" and functional.ncomp > MAX_GRAM_ORDER:
            raise _unusable_ncomp(functional.ncomp, call, position)
    if method.rejects_rows:
        _refuse_two_values(method, call)
    if method.is_rs_call(call.layout):
        return call
    if factor := factor_of_groups(call.layout, call.data):
        raise ValueError(
            f"{factor} is a term and also tells the groups apart, so a group that is held out has "
            "no coefficient and cannot be predicted. To predict new groups, drop the term. To "
            "predict within these, drop groups=."
        )
    return with_replicates(call) if groups is None else call


def with_replicates(call: Call) -> Call:
    """The call with its replicates as groups, if it has any that no factor stands for."""
    codes = find_replicates(call.data, call.samples.given_ids)
    if codes is None:
        return call
    samples = call.samples.with_data(groups=codes)
    if factor_of_groups(call.layout, samples.data):
        return call
    return replace(call, samples=samples, found_groups=True)


def has_two_values(y: Array) -> bool:
    """Whether the response tells two classes apart."""
    return bool(len(y) > 2 and np.ptp(y) > 0 and ((y == y.min()) | (y == y.max())).all())


def _refuse_two_values(method: Method, call: Call) -> None:
    if has_two_values(call.data.y):
        low, high = call.data.y.min(), call.data.y.max()
        raise ValueError(
            f"{call.response} takes only the values {low:g} and {high:g}. fregre_{method.name} "
            "rejects responses that lie far from the rest, and would call one class bad. Fit a "
            "linear probability model with fregre_lm or fregre_pls, or use a classifier."
        )


def _unusable_ncomp(ncomp: Any, call: Call, position: int) -> ValueError:
    layout = call.layout.with_ncomp(dict.fromkeys(range(len(call.data.curves)), 1))
    usable = usable_components(layout, call.data, position)
    return ValueError(
        f'ncomp must be "cv" or a whole number from 1 up; got ncomp={ncomp!r}. The largest usable '
        f"ncomp is {usable}."
    )


def fit_read_call(method: Method, call: Call, *, cut_to_fit: bool = False, **search: Any) -> Any:
    """Learn the model, and warn of what is doubtful. `search` holds settings of `Tuned`.

    With `cut_to_fit`, a matrix call's `ncomp` is lowered to what the data allow.
    """
    if method.settings["vcov"] == "cluster" and call.data.groups is None:
        raise ValueError('vcov="cluster" needs groups=, which says what the clusters are.')
    try:
        fit = method.train(call, **search)
    except OutsizedCurveError as error:
        samples = call.samples
        if samples.index is None and samples.complete is None:
            raise
        name = samples.of_complete(samples.ids).tolist()[error.row]
        raise OutsizedCurveError(error.row, error.size, f"sample {name!r}") from None
    except RankError:
        has_size = method.has_components and not call.layout.open_positions
        if not cut_to_fit or call.formula is not None or not has_size:
            raise
        usable = usable_components(method.learner(call).layout, call.data, 0, call.layout.ncomp)
        if not 0 < usable < call.layout.ncomp:
            raise
        return fit_read_call(method, replace(call, layout=call.layout.with_ncomp({0: usable})))
    if isinstance(fit, TrainedLinear):
        _check(fit)
    return public_fit(fit)


def public_fit(fit: Trained) -> Fit:
    """What users get."""
    if isinstance(fit, TrainedAuto):
        return FregreAuto(fit)
    assert isinstance(fit, TrainedLinear)
    return FregreRobust(fit)


def _check(fit: TrainedLinear) -> None:
    if len(fit.learned.problem.factored.columns) < len(fit.columns):
        raise aliased_error(fit.columns, fit.features, int(fit.learned.problem.aliased[0]))
    if not fit.converged:
        warn(
            f"fregre_{fit.method} stopped at its limit of passes, after {fit.iterations}, without "
            "converging. The coefficients may be off; fewer components often help.",
            ConvergenceWarning,
        )
    if fit.layout.covariates and (fit.loss.rejects_outliers or fit.is_screened):
        _warn_of_split_levels(fit)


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
