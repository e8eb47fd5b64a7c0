"""The closed table of functions, operators and values that every formula knows."""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.transforms import contrasts

from fregre import curves
from fregre.arguments import whole_number
from fregre.curves import FData
from fregre.curves.steps import STEPS, Operation, Step
from fregre.design.functional_term import fpc, pls, smooth
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import require_in_memory


@dataclass(frozen=True)
class Factor:
    """How the values of a variable are to be coded as levels."""

    contrasts: Any = None
    levels: Any = None


def _categorical(x: Factor, contrasts: Any = None, *, levels: Any = None) -> Factor:
    if not isinstance(x, Factor):
        raise TypeError("a factor is a term by itself, and no function or operator takes one.")
    return Factor(
        x.contrasts if contrasts is None else contrasts, x.levels if levels is None else levels
    )


def _factor(x: Factor, levels: Any = None) -> Factor:
    return _categorical(x, levels=levels)


def _relevel(x: Factor, ref: Any) -> Factor:
    return replace(_categorical(x), contrasts=contrasts.TreatmentContrasts(ref))


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _as_numeric(x: Any) -> Any:
    return np.asarray(x, dtype=np.float64)


def _offset(x: Any) -> Any:
    raise ValueError("There is no offset(). Subtract it from the response: I(y - offset) ~ terms.")


def _moments(x: Any, center: Any = True, scale: Any = True) -> Array:
    if isinstance(x, FData):
        require_in_memory(x.data, "scale() or center() in a formula")
    numbers = _as_numeric(x)
    count = np.isfinite(numbers).sum(axis=0)
    shift = np.nansum(numbers, axis=0) / count if center is True else _as_numeric(center)
    if scale is True:
        scale = np.sqrt(np.nansum((numbers - shift) ** 2, axis=0) / (count - 1))
    return np.array(np.broadcast_arrays(shift, np.where(np.asarray(scale) == 0, 1.0, scale)))


def _scale(x: Any, center: Any = True, scale: Any = True, *, moments: Any = None) -> Any:
    scaled = (_as_numeric(x) - moments[0]) / moments[1]
    return x._with_values(scaled) if isinstance(x, FData) else scaled


def _center(x: Any, *, moments: Any = None) -> Any:
    return _scale(x, moments=moments)


def _recurrence(x: Any, degree: int = 1, raw: bool = False) -> Array:
    """The centres and squared norms in the three-term recurrence of orthogonal polynomials."""
    points = _as_numeric(x)[~pd.isna(x)]
    centres, norms = np.zeros((2, whole_number("degree", degree) + 1))
    before, current = np.zeros_like(points), np.ones_like(points)
    for k in range(0 if raw else len(norms)):
        norms[k] = current @ current
        centres[k] = (points * current) @ current / norms[k]
        before, current = (
            current,
            (points - centres[k]) * current - norms[k] / norms[max(k - 1, 0)] * before,
        )
    return np.array([centres, norms])


def _poly(x: Any, degree: int = 1, raw: bool = False, *, recurrence: Any = None) -> Array:
    points, (centres, norms) = _as_numeric(x), recurrence
    if raw:
        return points[:, None] ** np.arange(1, len(norms))
    columns = [np.zeros_like(points), np.ones_like(points)]
    for k in range(len(norms) - 1):
        columns.append(
            (points - centres[k]) * columns[-1] - norms[k] / norms[max(k - 1, 0)] * columns[-2]
        )
    return np.column_stack(columns[2:]) / np.sqrt(norms[1:])


def _breaks(x: Any, count: int, knots: Any) -> Array:
    """The ends of the data, and between them `knots`, else `count` quantiles."""
    points = np.nanquantile(_as_numeric(x), np.linspace(0, 1, count + 2))
    return points if knots is None else np.sort(np.r_[points[0], knots, points[-1]])


def _bs_breaks(x: Any, df: int | None = None, knots: Any = None, degree: int = 3) -> Array:
    return _breaks(x, 0 if df is None else df - degree, knots)


def _bs(x: Any, df: Any = None, knots: Any = None, degree: int = 3, *, breaks: Any = None) -> Array:
    from scipy.interpolate import BSpline

    padded = np.pad(breaks, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)(_as_numeric(x))


def _ns(x: Any, df: int = 1, knots: Any = None, *, breaks: Any = None) -> Array:
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(breaks, np.eye(len(breaks))[:, 1:], bc_type="natural")
    inside = np.clip(_as_numeric(x), breaks[0], breaks[-1])
    return spline(inside) + spline(inside, 1) * (_as_numeric(x) - inside)[:, None]


_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.Pow: ("^", operator.pow),
    ast.USub: ("unary -", operator.neg),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
}

# Calls that make a functional term, and calls that make a factor. Each is outermost in its atom.
TERMS: dict[str, Callable[..., Any]] = {"fpc": fpc, "pls": pls, "smooth": smooth}
FACTORS = {"C": _categorical, "factor": _factor, "as.factor": _factor, "relevel": _relevel}

# Functions of one variable: their other arguments are settings.
TRANSFORMS: dict[str, Operation] = {
    **{name: Operation(function) for name, function in (TERMS | FACTORS).items()},  # type: ignore[arg-type]
    "I": Operation(lambda x: x),
    "log": Operation(_log),
    "exp10": Operation(lambda x: 10.0**x),
    "as.numeric": Operation(_as_numeric),
    "offset": Operation(_offset),
    "scale": Operation(_scale, "moments", _moments),
    "center": Operation(_center, "moments", lambda x: _moments(x, scale=False)),
    "poly": Operation(_poly, "recurrence", _recurrence),
    "bs": Operation(_bs, "breaks", _bs_breaks),
    "ns": Operation(_ns, "breaks", lambda x, df=1, knots=None: _breaks(x, df - 1, knots)),
    **STEPS,
}

# Their value for a row depends on the other rows, unless it is learned as a summary.
NOT_ROWWISE: dict[str, Callable[..., Any]] = {
    "c": lambda *values: list(values),
    "min": np.nanmin,
    "max": np.nanmax,
    "mean": lambda x: x.mean() if isinstance(x, FData) else np.nanmean(x),
    "median": np.nanmedian,
    "sd": lambda x: np.nanstd(x, ddof=1),
    "inprod_fdata": curves.inprod_fdata,
}

_UFUNCS = {
    f"np.{function.__name__}": function
    for function in vars(np).values()
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1
}
_ELEMENTARY = "exp exp2 expm1 log2 log10 log1p sqrt abs sin cos tan floor"
_ROWWISE: dict[str, Callable[..., Any]] = {
    **_UFUNCS,
    **dict(_OPERATORS.values()),
    **{name: getattr(np, name) for name in _ELEMENTARY.split()},
    "ifelse": np.where,
    "is.na": pd.isna,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "int_simpson": curves.int_simpson,
}

FUNCTIONS: dict[str, Operation] = {
    **{name: Operation(function) for name, function in (_ROWWISE | NOT_ROWWISE).items()},
    **TRANSFORMS,
}

VALUES: dict[str, Any] = {
    **{function.__name__: function for function in (round, len, range, list, int, float, str)},
    "np": np,
    "pd": pd,
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
    "contr": contrasts.ContrastsRegistry,
    "Treatment": transforms.TRANSFORMS["Treatment"],
    "Sum": contrasts.SumContrasts,
    "Poly": contrasts.PolyContrasts,
    "Helmert": contrasts.HelmertContrasts,
    "Diff": contrasts.DiffContrasts,
}
BUILTINS = frozenset({*FUNCTIONS, *VALUES})

# The same functions, as a formula may reach them through a module or under another name.
_NAMES = {
    id(function): name
    for name, function in (
        *FUNCTIONS.items(),
        *(_UFUNCS | TERMS).items(),
        *((name, getattr(curves, name)) for name in (*STEPS, "int_simpson")),
        ("ifelse", np.where),
    )
}

# A name that the caller imported from one of these does not hide the formula's own.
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


def as_operator(node: ast.expr) -> tuple[str | None, list[ast.expr]]:
    """The table's name for the operator that `node` applies, and its operands."""
    signs = getattr(node, "ops", [getattr(node, "op", None)])
    if len(signs) != 1 or type(signs[0]) not in _OPERATORS:
        return None, []
    operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return _OPERATORS[type(signs[0])][0], operands


def hides_builtin(name: str, function: Any) -> bool:
    """Whether a caller's function is meant rather than the formula's own of that name."""
    library = (getattr(function, "__module__", None) or "numpy").partition(".")[0]
    return name not in ("fpc", "C", "I") and library not in _LIBRARIES
