"""Predictions, intervals and flags in one table."""

from typing import Any

import pandas as pd

from fregre.results.fit import Fit
from fregre.results.outliers import new_outliers, training_outliers


def augmented(fit: Fit, newdata: Any, covariates: Any, level: float) -> pd.DataFrame:
    """The table of `augment`, for new samples or for the training samples."""
    y: Any
    if (new := fit._read(newdata, covariates, response=True)) is None:
        flags, y = training_outliers(fit._analysis), fit._training.y
        limits = fit._analysis.intervals("prediction", level)
    else:
        flags = new_outliers(fit._calibration, new)
        y = None if new.data.y is None else new.restore(new.data.y)
        limits = new.restore(fit._calibration.intervals(new.data, "prediction", level))
    columns = dict(zip(("fit", "lwr", "upr"), limits.T, strict=True))
    if y is not None:
        columns |= {"observed": y, "residual": y - columns["fit"]}
    table = pd.DataFrame(columns | {name: flags[name].to_numpy() for name in flags}, flags.index)
    table.attrs = flags.attrs
    return table
