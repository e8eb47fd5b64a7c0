"""R's functions and operators, with R's meaning, on columns and on curves.

A truth value counts as 0 or 1 in arithmetic, and may be missing. No function writes to its
arguments. Those that learn take what they learned as their last argument.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fregre.arguments import whole_number
from fregre.curves import FData
from fregre.design.limits import MAX_COEFFICIENTS
from fregre.design.numbers import as_column, level_label
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import require_in_memory


def elementwise(function: Callable[..., Any], count: int, *operands: Any) -> Any:
    """Arithmetic on exactly `count` operands, so that NumPy takes none of them for ``out=``."""
    if len(operands) != count:
        raise TypeError(f"it takes {count} argument(s); got {len(operands)}.")
    return function(*map(_as_operand, operands))


def _as_operand(x: Any) -> Any:
    """Prepare a value for arithmetic: truth values become numbers, and times a pandas array."""
    kind = x.dtype.kind if isinstance(x, np.ndarray | np.generic) else ""
    if kind in ("m", "M") and x.ndim == 1:
        return pd.array(x)
    is_truth = kind == "b" or (kind == "O" and infer_dtype(x.ravel()) in ("boolean", "empty"))
    return _floats(x) if is_truth else x


def _floats(x: Any) -> Array:
    return np.asarray(x, dtype=np.float64)


def _is_text(x: Any) -> bool:
    is_array_of_text = isinstance(x, np.ndarray) and _as_operand(x).dtype.kind in "OU"
    return is_array_of_text or isinstance(x, str | pd.Categorical)


def _truth(values: Any, missing: Any) -> Any:
    """Truth values, with None in a column and NaN in a matrix where they are missing."""
    if not np.any(missing):
        return values
    return np.where(missing, np.array(None) if np.ndim(values) == 1 else np.nan, values)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be TRUE or FALSE; got {value!r:.40}.")
    return bool(value)


def compare(relation: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    """A comparison, which is missing where either side is."""
    if isinstance(x, FData) or isinstance(y, FData):
        x, y = _floats(x - y), 0  # The subtraction matches their grids.
    return _truth(relation(_as_operand(x), _as_operand(y)), is_na(x) | is_na(y))


def compare_labels(relation: Callable[..., Any], x: Any, y: Any, as_in_r: bool = True) -> Any:
    """``==`` or ``!=``. Beside text, a number or a truth value is compared as text."""
    has_text = _is_text(x) or _is_text(y) if as_in_r else _is_text(x) != _is_text(y)
    is_date = any(getattr(getattr(v, "dtype", None), "kind", "") == "M" for v in (x, y))
    if not has_text or is_date or max(np.ndim(x), np.ndim(y)) > 1:
        return compare(relation, x, y)
    label = r_label if as_in_r else level_label
    return _truth(relation(_labels(x, label), _labels(y, label)), is_na(x) | is_na(y))


def r_label(cell: Any) -> str:
    """The text of a cell, with truth values spelled as in R."""
    label = level_label(cell)
    return label.upper() if label in ("True", "False") else label


def _labels(x: Any, label: Callable[[Any], str]) -> Any:
    if np.size(x) == 1:
        return np.frompyfunc(label, 1, 1)(np.asarray(x))
    codes, distinct = pd.factorize(np.ravel(np.asarray(x)))
    return np.array([*map(label, distinct.tolist()), ""], dtype=object)[codes.reshape(np.shape(x))]


def is_na(x: Any) -> Any:
    return pd.isna(np.asarray(x))


def logical_and(*operands: Any) -> Any:
    values = np.broadcast_arrays(*map(_floats, operands))
    is_false = np.any([value == 0 for value in values], axis=0)
    return _truth(~is_false, np.isnan(values).any(axis=0) & ~is_false)


def logical_not(x: Any) -> Any:
    return _truth(_floats(x) == 0, np.isnan(_floats(x)))


def logical_or(*operands: Any) -> Any:
    return logical_not(logical_and(*map(logical_not, operands)))


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = _floats(test)
    if np.ndim(test) < max(np.ndim(yes), np.ndim(no)):
        raise ValueError("the test must have a value for each value of the result.")
    if _is_text(yes) or _is_text(no):
        yes, no = np.asarray(yes, dtype=object), np.asarray(no, dtype=object)
    chosen, missing = np.where(test != 0, yes, no), np.isnan(test)
    if chosen.dtype.kind in "bO":
        return _truth(chosen, missing)
    return np.where(missing, np.nan, chosen) if missing.any() else chosen


def pmin(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmin if _flag("na.rm", na_rm) else np.minimum, map(_as_operand, values))


def pmax(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmax if _flag("na.rm", na_rm) else np.maximum, map(_as_operand, values))


def log(x: Any, base: Any = None) -> Any:
    return (
        np.log(_as_operand(x))
        if base is None
        else np.log(_as_operand(x)) / np.log(_as_operand(base))
    )


def round_half_even(x: Any, digits: int = 0) -> Any:
    """Round as R 4 does, to the nearer of two doubles: 0.15 is nearer to 0.1 than to 0.2."""
    unit, x = 10.0 ** whole_number("digits", digits, -308, 308), _floats(x)
    below = np.floor(x * unit)
    down, up = below / unit, np.ceil(x * unit) / unit
    rounded = np.where((x - down < up - x) | ((x - down == up - x) & (below % 2 == 0)), down, up)
    return np.where(np.abs(x * unit) < 1e15, rounded, x)


def as_numeric(x: Any) -> Array:
    if isinstance(x, pd.Categorical) or getattr(x, "dtype", np.dtype(float)).kind in "mM":
        raise TypeError(
            "R would give the positions of the levels, or days. Convert the column before the fit."
        )
    return _floats(x)


def combine(*values: Any) -> np.ndarray:
    """R's ``c``."""
    parts = [np.ravel(np.asarray(v, dtype=object) if _is_text(v) else v) for v in values]
    joined = np.concatenate(parts or [np.empty(0)])
    return as_column(joined) if joined.dtype.kind in "iu" else joined


# Summaries. Rows with missing values are dropped whatever na.rm says.


def _present(x: Any, na_rm: Any) -> Any:
    _flag("na.rm", na_rm)
    x = np.ravel(_as_operand(x))
    return x[~pd.isna(x)]


def minimum(*values: Any, na_rm: bool = False) -> Any:
    return min(_present(x, na_rm).min() for x in values)


def maximum(*values: Any, na_rm: bool = False) -> Any:
    return max(_present(x, na_rm).max() for x in values)


def mean(x: Any, trim: float = 0, na_rm: bool = False) -> Any:
    if not isinstance(trim, Real) or (trim and isinstance(x, FData)):
        raise ValueError("its second argument is trim, one share of a covariate's values.")
    if isinstance(x, FData):
        return x.mean()
    values = np.sort(_present(x, na_rm))
    cut = min(int(len(values) * max(float(trim), 0)), (len(values) - 1) // 2)
    return values[cut : len(values) - cut].mean()


def median(x: Any, na_rm: bool = False) -> Any:
    return np.median(_present(x, na_rm))


def sd(x: Any, na_rm: bool = False) -> Any:
    return _present(x, na_rm).std(ddof=1)


# Transforms that learn.


def learn_moments(x: Any, center: Any = True, scale: Any = True) -> Array:
    """What `scale` subtracts and divides by. Missing values are ignored."""
    if isinstance(x, FData):
        require_in_memory(x.data, "scale() or center() in a formula")
    numbers = as_numeric(x)
    if any(np.size(setting) not in (1, numbers[0].size) for setting in (center, scale)):
        raise ValueError("center and scale must be TRUE, FALSE or a number for each column.")
    count = np.isfinite(numbers).sum(axis=0)
    shift = np.nansum(numbers, axis=0) / count if center is True else _floats(center)
    if scale is True:
        scale = np.sqrt(np.nansum((numbers - shift) ** 2, axis=0) / (count - 1))
    return np.array(np.broadcast_arrays(shift, np.where(_floats(scale) == 0, 1.0, scale)))


def scale(x: Any, center: Any = True, scale: Any = True, *, moments: Any = None) -> Any:
    scaled = (as_numeric(x) - moments[0]) / moments[1]
    return x._with_values(scaled) if isinstance(x, FData) else scaled


def center(x: Any, *, moments: Any = None) -> Any:
    """`x` less its training mean."""
    return scale(x, moments=moments)


def _points(x: Any) -> Array:
    if np.ndim(x) != 1:
        raise ValueError("it takes one number for each row.")
    return as_numeric(x)


def learn_recurrence(x: Any, degree: int = 1, raw: bool = False) -> Array:
    """The centres and squared norms in the three-term recurrence of orthogonal polynomials."""
    points = _present(_points(x), True)
    if np.ndim(degree):
        raise ValueError("it takes one variable, and then its degree.")
    highest = min(len(np.unique(points)) - 1, MAX_COEFFICIENTS)
    centres, norms = recurrence = np.zeros((2, whole_number("degree", degree, 1, highest) + 1))
    before, current = np.zeros_like(points), np.ones_like(points)
    for k in range(0 if _flag("raw", raw) else len(norms)):
        norms[k] = current @ current
        centres[k] = (points * current) @ current / norms[k]
        before, current = current, _next_polynomial(points, before, current, recurrence, k)
    return recurrence


def _next_polynomial(x: Array, before: Array, last: Array, recurrence: Array, k: int) -> Array:
    centres, norms = recurrence
    return (x - centres[k]) * last - norms[k] / norms[max(k - 1, 0)] * before


def poly(x: Any, degree: int = 1, raw: bool = False, *, recurrence: Any = None) -> Array:
    points, norms = _points(x), recurrence[1]
    if raw:
        return points[:, None] ** np.arange(1, len(norms))
    columns = [np.zeros_like(points), np.ones_like(points)]
    for k in range(len(norms) - 1):
        columns.append(_next_polynomial(points, columns[-2], columns[-1], recurrence, k))
    return np.column_stack(columns[2:]) / np.sqrt(norms[1:])


def learn_bs(
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Array:
    """The knots of a spline with both its ends: those given, else quantiles of `x`."""
    points = _present(_points(x), True)
    fewest = whole_number("degree", degree, 1, 20) + _flag("intercept", intercept)
    ends = np.sort([points.min(), points.max()] if Boundary_knots is None else Boundary_knots)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ValueError(f"a spline needs two different boundary knots; got {ends}.")
    if knots is None:
        count = 0 if df is None else whole_number("df", df, fewest, MAX_COEFFICIENTS) - fewest
        inside = points[(points >= ends[0]) & (points <= ends[1])]
        knots = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
    knots = np.sort(_floats(knots), axis=None)
    if not ((knots >= ends[0]) & (knots <= ends[1])).all():
        raise ValueError(f"the knots must lie from {ends[0]:g} to {ends[1]:g}; got {knots}.")
    # A knot at an end, as tied quantiles give, adds nothing. R keeps an aliased column.
    return np.concatenate([ends[:1], knots[(knots > ends[0]) & (knots < ends[1])], ends[1:]])


def learn_ns(
    x: Any, df: Any = None, knots: Any = None, intercept: bool = False, Boundary_knots: Any = None
) -> Array:
    """The knots of a natural cubic spline, which has as many columns as a linear spline."""
    return learn_bs(x, df, knots, 1, intercept, Boundary_knots)


def _b_splines(breaks: Array, degree: int, intercept: bool) -> Any:
    from scipy.interpolate import BSpline

    padded = np.pad(breaks, whole_number("degree", degree, 1, 20), mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :], degree)


def bs(
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    breaks: Any = None,
) -> Array:
    """B-splines, whose outer polynomials are extended beyond the boundary knots."""
    return _b_splines(breaks, whole_number("degree", degree), intercept)(_points(x))


def ns(
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    breaks: Any = None,
) -> Array:
    """Natural cubic splines, which have no curvature at the ends and are linear beyond them."""
    points, splines, ends = _points(x), _b_splines(breaks, 3, intercept), breaks[[0, -1]]
    natural = np.linalg.qr(splines(ends, 2).T, mode="complete")[0][:, 2:]
    inside = np.clip(points, *ends)
    return (splines(inside) + splines(inside, 1) * (points - inside)[:, None]) @ natural


# Factors. These functions never see the values. They only record how to code them.


@dataclass(frozen=True)
class Factor:
    """How the values of a variable are to be coded as levels."""

    contrasts: Any = None
    levels: Any = None
    firsts: tuple[Any, ...] = ()  # the levels that relevel() moved to the front, in turn
    is_declared: bool = False  # by C() or factor(), so that each spelling is meant as a level


@dataclass(frozen=True)
class Baseline:
    """Treatment contrasts against the level at a position from 1."""

    position: int


def _factor(x: Any) -> Factor:
    if not isinstance(x, Factor):
        raise TypeError("a factor is a term by itself, and no function or operator takes one.")
    return x


def categorical(x: Factor, contrasts: Any = None, *, levels: Any = None) -> Factor:
    """``C(x, contrasts, levels=)``."""
    kept = _factor(x).contrasts if contrasts is None else contrasts
    return replace(factor(x, levels), contrasts=kept)


def as_factor(x: Factor) -> Factor:
    return categorical(x)


def factor(x: Factor, levels: Any = None) -> Factor:
    ordered = _factor(x) if levels is None else replace(_factor(x), levels=levels, firsts=())
    return replace(ordered, contrasts=None, is_declared=True)


def relevel(x: Factor, ref: Any) -> Factor:
    return replace(_factor(x), contrasts=None, firsts=(*x.firsts, ref))
