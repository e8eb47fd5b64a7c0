"""From the arguments to the result: the steps that every fit function shares."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

from fregre.arguments import whole_number
from fregre.core.identifiability import usable_components
from fregre.core.reduction import OutsizedCurveError
from fregre.core.replicates import factor_of_groups, with_found_groups, with_ids_as_groups
from fregre.design.data import Call
from fregre.design.layout import Ncomp
from fregre.design.limits import MAX_GRAM_ORDER, check_size
from fregre.design.matrix import read_matrices, response_columns
from fregre.errors import RankError, about_response
from fregre.methods.method import Method
from fregre.methods.registry import refuse_r_arguments
from fregre.numerics.sharing import sharing
from fregre.results.fits import Fits

Function = TypeVar("Function", bound=Callable[..., Any])


def fit_function(function: Function) -> Function:
    """Make a fit function take several responses, and say what replaces an argument of R's."""
    declared = signature(function)
    own = declared.parameters.keys()

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        refuse_r_arguments(keywords.keys() - own)
        given = dict(zip(own, arguments, strict=False)) | keywords
        with sharing():
            if responses := _each_response(given.get("fdataobj"), given.get("y")):
                fits, bound = {}, declared.bind(*arguments, **keywords).arguments
                for name, argument in responses.items():
                    with about_response(name):
                        fits[name] = function(**bound | argument)
                return Fits(fits)
        return function(*arguments, **keywords)

    return cast(Function, checked)


def _each_response(fdataobj: Any, y: Any) -> dict[str, dict[str, Any]]:
    """If a call has several responses, the argument that selects each of them."""
    if not isinstance(fdataobj, str):
        return {name: {"y": each} for name, each in (response_columns(fdataobj, y) or {}).items()}
    from fregre.design.formula import split_responses

    return {name: {"fdataobj": each} for name, each in (split_responses(fdataobj) or {}).items()}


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
    may_ignore_ncomp: bool = False,
) -> Any:
    """Fit a matrix call or a formula."""
    inputs = {"fdataobj": fdataobj, "y": y, "scalar_covariates": scalar_covariates, "ncomp": ncomp}
    inputs |= {"data": data, "groups": groups, "weights": weights}
    call = read_call(method, **inputs, may_ignore_ncomp=may_ignore_ncomp)
    return fit_read_call(method, call, inputs, cut_to_fit=ncomp is None, progress=progress)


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
    may_ignore_ncomp: bool = False,
) -> Call:
    """The arrays of a call. `ncomp=None` stands for the default of the method and interface.

    A number that no term takes is an error, unless the caller says that it `may_ignore_ncomp`.
    """
    if responses := _each_response(fdataobj, y):
        raise ValueError(
            f"This function takes one response; got {list(responses)}. Call it for each of them."
        )
    is_formula = isinstance(fdataobj, str)
    if ncomp is None:
        ncomp = "cv" if is_formula else method.default_ncomp
    try:
        count: Ncomp | None = "cv" if str(ncomp) == "cv" else whole_number("ncomp", ncomp)
    except ValueError:
        count = None

    shared = {"basis": method.basis, "groups": groups, "weights": weights}
    shared["takes_classes"] = method.takes_classes(method.settings)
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
    if count is None:
        raise _unusable_ncomp(ncomp, call, 0)
    if count != "cv" and not may_ignore_ncomp:
        require_ncomp_taken(count, [call] * method.has_components)
    for position, functional in enumerate(call.layout.functionals):
        if functional.ncomp != "cv" and functional.ncomp > MAX_GRAM_ORDER:
            raise _unusable_ncomp(functional.ncomp, call, position)
    if method.is_in_fdars(call.layout):
        return with_ids_as_groups(call) if groups is None else call
    if factor := factor_of_groups(call.layout, call.data):
        raise ValueError(
            f"{factor} is a term and also tells the groups apart, so a group that is held out has "
            "no coefficient and cannot be predicted. To predict new groups, drop the term. To "
            "predict new samples of these same groups, drop groups=."
        )
    return with_found_groups(call) if groups is None else call


def require_ncomp_taken(ncomp: Any, calls: Iterable[Call]) -> None:
    """Refuse an `ncomp` that would be ignored, because no term of these calls has that size."""
    terms = [each for call in calls for each in call.layout.functionals]
    sized = [each for each in terms if each.basis.has_components]
    if terms and not sized:
        raise ValueError(
            f"ncomp={ncomp!r} has no meaning for a smooth term, which has no components and "
            "chooses its own smoothness. Leave ncomp out."
        )
    if sized and all(each.ncomp != ncomp for each in sized):
        raise ValueError(
            f"ncomp={ncomp!r} would be ignored, because the formula sets its own size in "
            f"{' and '.join(dict.fromkeys(each.label for each in sized))}. Change the size in the "
            "formula, or leave ncomp out."
        )


def _unusable_ncomp(ncomp: Any, call: Call, position: int) -> ValueError:
    layout = call.layout.with_ncomp(dict.fromkeys(range(len(call.data.curves)), 1))
    usable = usable_components(layout, call.data, position)
    return ValueError(
        f'ncomp must be "cv" or a whole number from 1 up; got ncomp={ncomp!r}. The largest usable '
        f"ncomp is {usable}."
    )


def fit_read_call(
    method: Method, call: Call, inputs: Any = None, *, cut_to_fit: bool = False, **search: Any
) -> Any:
    """Fit a call that has been read. `inputs` and `search` are as for `Method.fit`.

    With `cut_to_fit`, a matrix call's `ncomp` is lowered to what the data allow.
    """
    try:
        return method.fit(call, inputs, **search)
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
        usable = usable_components(method.procedure(call).layout, call.data, 0, call.layout.ncomp)
        if not 0 < usable < call.layout.ncomp:
            raise
        return method.fit(replace(call, layout=call.layout.with_ncomp({0: usable})), inputs)
