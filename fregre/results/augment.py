"""Predictions, intervals and flags in one table."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.validating import transform_of


def augmented(
    fit: Any,
    newdata: Any,
    covariates: Any,
    level: float,
    specification: Any = None,
    back_transform: bool = False,
) -> pd.DataFrame:
    """The table of `augment`, for new samples or for the training samples."""
    y: Any
    if (new := fit._read(newdata, covariates, response=True)) is None:
        flags, y = training_outliers(fit._analysis), fit._training.y
        limits = fit._analysis.intervals("prediction", level)
    else:
        flags = new_outliers(fit._calibration, new)
        y = None if new.data.y is None else new.restore(new.data.y)
        limits = new.restore(fit._calibration.intervals(new.data, "prediction", level))
    if transform := transform_of(fit._calibration, back_transform):
        limits, y = transform.inverse(limits), None if y is None else transform.inverse(y)
    columns = dict(zip(("fit", "lwr", "upr"), limits.T, strict=True))
    if y is not None:
        columns |= {"observed": y, "residual": y - columns["fit"]}
    table = pd.DataFrame(columns | {name: flags[name].to_numpy() for name in flags}, flags.index)
    if specification is not None:
        table["decision"] = _decisions(table, *_read_limits(specification))
    table.attrs = flags.attrs
    return table


def _read_limits(limits: Any) -> tuple[float, float]:
    try:
        low, high = limits
        low, high = -np.inf if low is None else low + 0.0, np.inf if high is None else high + 0.0
        if low < high:
            return low, high
    except (TypeError, ValueError):
        pass
    raise ValueError(
        "limits must be two numbers (low, high) with low < high, where None stands for no limit; "
        f"got {limits!r}."
    )


def _decisions(table: pd.DataFrame, low: float, high: float) -> np.ndarray:
    """Whether each interval lies wholly inside the limits, or wholly outside them."""
    inside = (low <= table["lwr"]) & (table["upr"] <= high)
    outside = (table["upr"] < low) | (high < table["lwr"])
    return np.select([table["flagged"], inside, outside], ["retest", "pass", "fail"], "retest")
