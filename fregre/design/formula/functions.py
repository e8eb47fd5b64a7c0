"""The names that every formula knows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.transforms import contrasts

from fregre import curves
from fregre.curves import FData, preprocessing
from fregre.design.functional_term import fpc
from fregre.numerics.linalg.blocks import require_in_memory


@dataclass(frozen=True)
class Factor:
    """Values that are to be coded as levels."""

    values: Any
    contrasts: Any = None
    levels: Any = None


def learns(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that keeps what it learns in `_state`, as formulaic marks its own."""
    function.__is_stateful_transform__ = True  # type: ignore[attr-defined]
    return function


def is_learning(function: Any) -> bool:
    """Whether a function takes `_state`."""
    return getattr(function, "__is_stateful_transform__", False) is True


def categorical(x: Any, contrasts: Any = None, *, levels: Any = None) -> Factor:
    """``C(x, contrasts, levels=)``."""
    inner = x if isinstance(x, Factor) else Factor(x)
    return Factor(
        inner.values,
        inner.contrasts if contrasts is None else contrasts,
        inner.levels if levels is None else levels,
    )


def factor(x: Any, levels: Any = None) -> Factor:
    """R's ``factor``."""
    return categorical(x, levels=levels)


def relevel(x: Any, ref: Any) -> Factor:
    """R's ``relevel``."""
    return replace(categorical(x), contrasts=contrasts.TreatmentContrasts(ref))


def identity(x: Any) -> Any:
    """R's ``I``."""
    return x


def combine(*values: Any) -> list[Any]:
    """R's ``c``."""
    return list(values)


def log(x: Any, base: float | None = None) -> Any:
    """R's ``log``."""
    return np.log(x) if base is None else np.log(x) / np.log(base)


def exp10(x: Any) -> Any:
    """10 to the power x."""
    return 10.0**x


def as_numeric(x: Any) -> Any:
    """Truth values or digits as numbers."""
    return np.asarray(x, dtype=np.float64)


def mean(x: Any) -> Any:
    """The mean of a covariate, or the mean curve."""
    return x.mean() if isinstance(x, FData) else np.nanmean(x)


def sd(x: Any) -> Any:
    """R's ``sd``."""
    return np.nanstd(x, ddof=1)


@learns
def scale(x: Any, center: Any = True, scale: Any = True, ddof: int = 1, *, _state: dict) -> Any:
    """R's ``scale``. Unlike formulaic's, it passes over missing values."""
    if isinstance(x, FData):
        require_in_memory(x.data, "scale() or center() in a formula")
    numbers = np.asarray(x, dtype=np.float64)
    if not _state:
        count = np.isfinite(numbers).sum(axis=0)
        shift = np.nansum(numbers, axis=0) / count if center is True else np.asarray(center, float)
        if scale is True:
            scale = np.sqrt(np.nansum((numbers - shift) ** 2, axis=0) / (count - ddof))
        _state.update(shift=shift, spread=np.where(np.asarray(scale) == 0, 1.0, scale))
    scaled = (numbers - _state["shift"]) / _state["spread"]
    return x._with_values(scaled) if isinstance(x, FData) else scaled


@learns
def center(x: Any, *, _state: dict) -> Any:
    """`x` less its training mean."""
    return scale(x, scale=False, _state=_state)


@learns
def standardize(x: Any, center: bool = True, rescale: bool = True, *, _state: dict) -> Any:
    """patsy's ``standardize``, which divides by n."""
    return scale(x, center, rescale, ddof=0, _state=_state)


@learns
def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: dict) -> Any:
    """R's ``poly``."""
    return np.asarray(transforms.poly(np.asarray(x, np.float64), degree, raw, _state=_state))


@learns
def bs(x: Any, df: int | None = None, *args: Any, _state: dict, **settings: Any) -> Any:
    """R's ``bs``, which continues its outer pieces beyond the training range."""
    settings.setdefault("extrapolation", "extend")
    return transforms.basis_spline(as_numeric(x), df, *args, _state=_state, **settings)


@learns
def ns(x: Any, df: int = 1, knots: Any = None, *, _state: dict) -> Any:
    """A basis of the same natural splines as R's ``ns``."""
    from scipy.interpolate import CubicSpline

    numbers = as_numeric(x)
    if not _state:
        points = np.nanquantile(numbers, np.linspace(0, 1, df + 1))
        points = points if knots is None else np.sort(np.r_[points[0], knots, points[-1]])
        _state["spline"] = CubicSpline(points, np.eye(len(points))[:, 1:], bc_type="natural")
    spline = _state["spline"]
    inside = np.clip(numbers, spline.x[0], spline.x[-1])
    return spline(inside) + spline(inside, 1) * (numbers - inside)[:, None]


def offset(x: Any) -> Any:
    """Not supported."""
    raise ValueError("There is no offset(). Subtract it from the response: I(y - offset) ~ terms.")


CURVE_STEPS: dict[str, Callable[..., Any]] = {
    name: getattr(curves, name)
    for name in curves.__all__
    if getattr(curves, name).__module__ == preprocessing.__name__
}

# Functions of one variable: their other arguments are settings.
TRANSFORMS: dict[str, Callable[..., Any]] = {
    "fpc": fpc,
    "C": categorical,
    "factor": factor,
    "as.factor": factor,
    "relevel": relevel,
    "I": identity,
    "log": log,
    "exp10": exp10,
    "as.numeric": as_numeric,
    "scale": scale,
    "center": center,
    "standardize": standardize,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cr": transforms.natural_cubic_spline,
    "cc": transforms.cyclic_cubic_spline,
    **CURVE_STEPS,
}

BUILTINS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sqrt", "abs", "sin", "cos", "tan", "floor", "pi")},
    **{function.__name__: function for function in (round, len, range, list, int, float, str)},
    "np": np,
    "pd": pd,
    "c": combine,
    "ifelse": np.where,
    "is.na": pd.isna,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "min": np.nanmin,
    "max": np.nanmax,
    "mean": mean,
    "median": np.nanmedian,
    "sd": sd,
    "int_simpson": curves.int_simpson,
    "inprod_fdata": curves.inprod_fdata,
    "offset": offset,
    "TRUE": True,
    "FALSE": False,
    "contr": contrasts.ContrastsRegistry,
    "Treatment": transforms.TRANSFORMS["Treatment"],
    "Sum": contrasts.SumContrasts,
    "Poly": contrasts.PolyContrasts,
    "Helmert": contrasts.HelmertContrasts,
    "Diff": contrasts.DiffContrasts,
}

# A name that the caller imported from one of these does not hide the formula's own.
_LIBRARIES = frozenset({"builtins", "formulaic", "fregre", "math", "numpy", "patsy", "sklearn"})


def hides_builtin(name: str, function: Any) -> bool:
    """Whether a caller's function is meant rather than the formula's own of that name."""
    library = (getattr(function, "__module__", None) or "numpy").partition(".")[0]
    return name not in ("fpc", "C", "I") and library not in _LIBRARIES


def is_rowwise(function: Any) -> bool:
    """Whether a function is known to treat each row by itself, once it has learned."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    return any(function is known for known in (*TRANSFORMS.values(), combine, np.where))
