"""Errors of prediction, as R's ``pred.MAE`` and the related functions."""

from typing import Any

import numpy as np

from fregre.design.numbers import as_vector
from fregre.design.tables import pair_inputs
from fregre.numerics.arrays import Array
from fregre.numerics.scales import r_squared


def _observed_and_errors(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    observed = as_vector("y_true", y_true)
    if not len(observed):
        raise ValueError("y_true is empty, so there is no error to measure.")
    paired = pair_inputs({"y_true": y_true, "y_pred": y_pred})[0]["y_pred"]
    return observed, observed - as_vector("y_pred", paired, len(observed), "values in y_true")


def pred_mae(y_true: Any, y_pred: Any) -> float:
    """Mean absolute error. Two Series are paired by their index.

    Examples
    --------
    >>> from fregre import pred_mae
    >>> pred_mae([1, 2, 3, 4], [1, 2, 3, 8])
    1.0
    """
    return float(np.abs(_observed_and_errors(y_true, y_pred)[1]).mean())


def pred_mse(y_true: Any, y_pred: Any) -> float:
    """Mean squared error. Two Series are paired by their index.

    Examples
    --------
    >>> from fregre import pred_mse
    >>> pred_mse([1, 2, 3, 4], [1, 2, 3, 8])
    4.0
    """
    return float(np.mean(_observed_and_errors(y_true, y_pred)[1] ** 2))


def pred_rmse(y_true: Any, y_pred: Any) -> float:
    """Root mean squared error. Two Series are paired by their index.

    Examples
    --------
    >>> from fregre import pred_rmse
    >>> pred_rmse([1, 2, 3, 4], [1, 2, 3, 8])
    2.0
    """
    return pred_mse(y_true, y_pred) ** 0.5


def pred_r2(y_true: Any, y_pred: Any) -> float:
    """1 − SSE / Σ(y − ȳ)², and 0 if `y_true` is constant. Two Series are paired by their index.

    Examples
    --------
    >>> from fregre import pred_r2
    >>> pred_r2([1, 2, 3, 4], [1, 2, 3, 5])
    0.8
    """
    return r_squared(*_observed_and_errors(y_true, y_pred))
