"""Checks a statsmodels RLM norm, and chooses the estimator that suits it."""

import copy
from typing import Any

import numpy as np

from fregre.arguments import fraction, positive_number
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import MEstimator
from fregre.numerics.losses.mm import Redescending

_METHODS = ("weights", "psi", "psi_deriv")
_EXAMPLE = "such as statsmodels.robust.norms.TukeyBiweight()"


def norm_estimator(norm: Any) -> Loss:
    """The estimator for a norm or a norm class. A redescending norm gets a high-breakdown start."""
    from statsmodels.robust import norms

    if not all(callable(getattr(norm, name, None)) for name in _METHODS):
        raise TypeError(f"norm must be a statsmodels RLM norm, {_EXAMPLE}; got norm={norm!r}.")
    if isinstance(norm, type):
        try:
            norm = norm()
        except TypeError as error:
            raise TypeError(
                f"norm={norm.__name__} has no default settings; pass {norm.__name__}(...) with "
                "its arguments."
            ) from error
    # Editing the caller's norm later must not change the fit.
    norm = copy.deepcopy(norm)
    if type(norm) is norms.LeastSquares or (type(norm) is norms.HuberT and norm.t == np.inf):
        return LeastSquares(method="m")
    _check_constants(norm)

    sizes = np.geomspace(1e-3, 1e6, 400)
    points = np.stack([-sizes, sizes])
    try:
        with np.errstate(all="ignore"):
            weights, psi, slopes = (
                np.asarray(getattr(norm, name)(points.ravel()), dtype=np.float64).reshape(2, -1)
                for name in _METHODS
            )
    except NotImplementedError as error:
        raise TypeError(
            f"norm={type(norm).__name__}() does not define all of {', '.join(_METHODS)}; use a "
            f"norm that does, {_EXAMPLE}."
        ) from error
    if not (np.isfinite([weights, psi, slopes]).all() and weights.min() >= 0 < weights[:, 0].min()):
        raise ValueError(
            f"norm={_describe(norm)} gives weights that are negative, undefined or all zero; "
            "check its tuning constants."
        )
    influence = np.abs(psi)
    redescends = (influence[:, -1] < 0.99 * influence.max(axis=1)).any()
    return Redescending(norm) if redescends else MEstimator(norm)


def _check_constants(norm: Any) -> None:
    """Statsmodels accepts any constants, and some wrong ones still give plausible weights."""
    from statsmodels.robust import norms

    if isinstance(norm, norms.MQuantileNorm):
        fraction("norm.q", norm.q)
        if not isinstance(norm.base_norm, norms.RobustNorm):
            raise TypeError(
                f"The base_norm of norm must be a norm, {_EXAMPLE}; got {norm.base_norm!r}."
            )
        _check_constants(norm.base_norm)
    elif type(norm).__module__ == norms.__name__:
        for name, value in vars(norm).items():
            positive_number(f"norm.{name}", value)
        if isinstance(norm, norms.Hampel) and not norm.a <= norm.b < norm.c:
            raise ValueError(f"Hampel's constants need a <= b < c; got norm={_describe(norm)}.")


def _describe(norm: Any) -> str:
    constants = ", ".join(f"{name}={value!r}" for name, value in vars(norm).items())
    return f"{type(norm).__name__}({constants})"
