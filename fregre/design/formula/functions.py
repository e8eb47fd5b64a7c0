"""The table of built-in functions, operators and values, which are all a saved fit may use."""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fregre import curves
from fregre.arguments import whole_number
from fregre.curves.steps import STEPS, Operation, Step
from fregre.design.formula import r_functions as r
from fregre.design.functional_term import fpc, pls, smooth


def _identity(x: Any) -> Any:
    return x


def _offset(x: Any) -> Any:
    raise ValueError("There is no offset(). Subtract it from the response: I(y - offset) ~ terms.")


def _arithmetic(function: Callable[..., Any], count: int = 2) -> Callable[..., Any]:
    return partial(r.elementwise, function, getattr(function, "nin", count))


_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", _arithmetic(operator.add)),
    ast.Sub: ("-", _arithmetic(operator.sub)),
    ast.Mult: ("*", _arithmetic(operator.mul)),
    ast.Div: ("/", _arithmetic(operator.truediv)),
    ast.FloorDiv: ("%/%", _arithmetic(operator.floordiv)),
    ast.Mod: ("%%", _arithmetic(operator.mod)),
    ast.Pow: ("^", _arithmetic(operator.pow)),
    ast.USub: ("unary -", _arithmetic(operator.neg, 1)),
    ast.UAdd: ("unary +", _arithmetic(_identity, 1)),
    ast.Eq: ("label ==", partial(r.compare_labels, operator.eq)),
    ast.NotEq: ("label !=", partial(r.compare_labels, operator.ne)),
    ast.Lt: ("<", partial(r.compare, operator.lt)),
    ast.LtE: ("<=", partial(r.compare, operator.le)),
    ast.Gt: (">", partial(r.compare, operator.gt)),
    ast.GtE: (">=", partial(r.compare, operator.ge)),
    ast.And: ("&", r.logical_and),
    ast.Or: ("|", r.logical_or),
    ast.Not: ("!", r.logical_not),
    ast.Invert: ("!", r.logical_not),
}

# These make a functional term or a factor, and must be the outermost call of their atom.
TERMS: dict[str, Callable[..., Any]] = {"fpc": fpc, "pls": pls, "smooth": smooth}
FACTORS: dict[str, Callable[..., Any]] = {
    "C": r.categorical,
    "factor": r.factor,
    "as.factor": r.as_factor,
    "relevel": r.relevel,
}

# Functions of one variable: their other arguments are settings.
TRANSFORMS: dict[str, Operation] = {
    **{name: Operation(function) for name, function in (TERMS | FACTORS).items()},
    "I": Operation(_identity),
    "log": Operation(r.log),
    "round": Operation(r.round_half_even),
    "as.numeric": Operation(r.as_numeric),
    "offset": Operation(_offset),
    "scale": Operation(r.scale, "moments", r.learn_moments),
    "center": Operation(r.center, "moments", partial(r.learn_moments, scale=False)),
    "poly": Operation(r.poly, "recurrence", r.learn_recurrence),
    "bs": Operation(r.bs, "breaks", r.learn_bs),
    "ns": Operation(r.ns, "breaks", r.learn_ns),
    **STEPS,
}

# The value of these depends on all the rows, so it is learned in training as a constant.
SUMMARIES: dict[str, Callable[..., Any]] = {
    "c": r.combine,
    "min": r.minimum,
    "max": r.maximum,
    "mean": r.mean,
    "median": r.median,
    "sd": r.sd,
}
NOT_ROWWISE = SUMMARIES | {"inprod_fdata": curves.inprod_fdata}

# These can give a value where an operand is missing.
FILLS_GAPS: dict[str, Callable[..., Any]] = {
    "&": r.logical_and,
    "|": r.logical_or,
    "ifelse": r.ifelse,
    "pmin": r.pmin,
    "pmax": r.pmax,
}

_UFUNCS = {
    f"np.{function.__name__}": function
    for function in vars(np).values()
    if isinstance(function, np.ufunc)
    and function.signature is None
    and function.nout == 1
    and any("d" in types for types in function.types)
}
_ELEMENTARY = (
    "exp exp2 expm1 log2 log10 log1p sqrt abs sign floor trunc sin cos tan tanh asin acos atan"
)
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: _arithmetic(function) for name, function in _UFUNCS.items()},
    **{name: _arithmetic(getattr(np, name)) for name in _ELEMENTARY.split()},
    **dict(_OPERATORS.values()),
    **FILLS_GAPS,
    "ceiling": _arithmetic(np.ceil),
    "exp10": _arithmetic(partial(np.power, 10.0), 1),
    "is.na": r.is_na,
    # Files of format 1 were fitted with these, for which no truth value equals the text "TRUE".
    "==": partial(r.compare_labels, operator.eq, as_in_r=False),
    "!=": partial(r.compare_labels, operator.ne, as_in_r=False),
}

# The value of these at a grid point depends on no other point.
POINTWISE = frozenset({*_ELEMENTWISE, "I", "log", "round", "as.numeric", "absorbance"})

FUNCTIONS: dict[str, Operation] = {
    **{name: Operation(function) for name, function in (_ELEMENTWISE | NOT_ROWWISE).items()},
    "int_simpson": Operation(curves.int_simpson),
    **TRANSFORMS,
}


def _contrasts(kind: str, *arguments: Any, **keywords: Any) -> Any:
    """One of formulaic's contrasts. The library is slow to import, and only factors need it."""
    from formulaic.transforms import contrasts

    return getattr(contrasts, f"{kind}Contrasts")(*arguments, **keywords)


def _treatment_by_level(reference: Any = None) -> Any:
    """Patsy's ``Treatment``, whose `reference` is a level."""
    return _contrasts("Treatment") if reference is None else _contrasts("Treatment", reference)


def _treatment(n: Any = None, base: Any = 1) -> Any:
    """R's ``contr.treatment``, whose `base` is a position. Text is taken as a level."""
    level = n if isinstance(n, str) else base
    if isinstance(level, str):
        return _treatment_by_level(level)
    return r.Baseline(whole_number("base", base))


# The first argument of each, the number of levels, is known from the data.
_CONTRASTS = SimpleNamespace(
    treatment=_treatment,
    sum=lambda n=None: _contrasts("Sum"),
    helmert=lambda n=None: _contrasts("Helmert"),
    poly=lambda n=None: _contrasts("Poly"),
    SAS=lambda n=None: _contrasts("SAS"),
)

VALUES: dict[str, Any] = {
    **{function.__name__: function for function in (len, list, int, float, str)},
    "np": np,
    "pd": pd,
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
    "NA": np.nan,
    "Inf": np.inf,
    "NULL": None,
    "contr": _CONTRASTS,
    "Treatment": _treatment_by_level,
    **{kind: partial(_contrasts, kind) for kind in ("Sum", "Poly", "Helmert", "Diff")},
}
BUILTINS = frozenset({*FUNCTIONS, *VALUES})

# The same functions, as a formula may reach them through a module or under another name.
_IMPORTABLE = {name: getattr(curves, name) for name in (*STEPS, "int_simpson", "inprod_fdata")}
_ALIASES = {**_UFUNCS, **TERMS, **_IMPORTABLE, "ifelse": np.where}
_NAMES = {id(function): name for name, function in (*FUNCTIONS.items(), *_ALIASES.items())}

# A name that the caller imported from one of these does not hide the built-in function.
_LIBRARIES = frozenset({"builtins", "formulaic", "fregre", "math", "numpy", "patsy", "sklearn"})


class Function(Step):
    """A step on curves, or any other entry of the table."""

    table: ClassVar[Mapping[str, Operation]] = FUNCTIONS


def name_in_table(function: Any) -> str | None:
    """What the table calls one of its entries or functions."""
    return _NAMES.get(id(function))


def known_value(name: str, default: Any) -> Any:
    """What a name that is not called means to every formula."""
    return FUNCTIONS[name].function if name in FUNCTIONS else VALUES.get(name, default)


@cache
def signature_of(name: str) -> inspect.Signature:
    """The parameters of a function of the table."""
    return inspect.signature(FUNCTIONS[name].function)


def usage_of(name: str) -> str:
    """How a function of the table is called, without the argument for what it learns."""
    hidden = None if name in STEPS else FUNCTIONS[name].learns
    names = [parameter for parameter in signature_of(name).parameters if parameter != hidden]
    return f"{name}({', '.join(names)})"


def as_operator(node: ast.expr) -> tuple[str | None, list[ast.expr]]:
    """The table's name for the operator that `node` applies, and its operands."""
    signs = getattr(node, "ops", [getattr(node, "op", None)])
    if len(signs) != 1 or type(signs[0]) not in _OPERATORS:
        return None, []
    operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return _OPERATORS[type(signs[0])][0], operands


def hides_builtin(name: str, function: Any) -> bool:
    """Whether the caller's function replaces the built-in function of the same name."""
    library = (getattr(function, "__module__", None) or "numpy").partition(".")[0]
    return name not in ("fpc", "C", "I") and library not in _LIBRARIES
