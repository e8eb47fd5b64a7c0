"""The part of a fit that serves new samples. It holds no training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.core.curve_limits import Limits
from fregre.core.deferred import deferrable
from fregre.core.learner import Model
from fregre.core.saved import saved
from fregre.core.uncertainty import Forecast, Uncertainty, error_scales
from fregre.design.classes import Classes
from fregre.design.data import Data, Reader
from fregre.design.layout import Layout
from fregre.errors import ExtrapolationWarning, warn
from fregre.numerics.arrays import Array


@saved(is_robust="robust", uncertainty="intervals", curve_limits="limits", floor="rounding_floor")
@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """All that it takes to read, predict, bound and screen new rows.

    What is costly is computed on first use, so a fit that only predicts never pays for it.
    """

    method: str
    formula: str | None
    response: str
    is_robust: bool
    reader: Reader
    layout: Layout
    model: Model
    uncertainty: Uncertainty = deferrable()
    curve_limits: Limits = deferrable()
    mean_row: Data = deferrable()  # of the rows learned from
    floor: float = deferrable()  # the size below which an error is rounding error
    typical_variance: float = 1.0  # of an error at the median prior weight, over that at weight 1
    weights_column: str | None = None  # the column of new data that holds their prior weights
    groups_column: str | None = None  # the column of new data that names their samples
    response_range: tuple[float, ...] = ()  # the least and greatest response learned from

    @property
    def classes(self) -> Classes | None:
        return self.reader.classes

    def warn_if_extrapolated(self, predictions: Array) -> None:
        """Warn of predictions beyond the training responses by more than their whole range."""
        low, high = self.response_range or (0, 0)
        # One row is compared as a float, because NumPy's overhead would show in its prediction.
        if high == low or (len(predictions) == 1 and low <= predictions.item() <= high):
            return
        if count := np.count_nonzero(abs(predictions - (low + high) / 2) > 1.5 * (high - low)):
            warn(
                f"{count} of {len(predictions)} predictions lie far outside the training "
                f"responses, which run from {low:.4g} to {high:.4g}. Check that the new data have "
                "the units and preprocessing of the training data. outliers(newdata) names the "
                "samples.",
                ExtrapolationWarning,
            )

    def forecast(self, data: Data) -> Forecast:
        scales = error_scales(data.weights, self.typical_variance)
        return self.uncertainty.forecast(self.model, data, scales)

    def intervals(self, data: Data, interval: str, level: float) -> Array:
        """(n, 3): the prediction, and the lower and upper limit of its interval."""
        return self.uncertainty.limits(self.forecast(data), interval, level)


def read_rows(
    reader: Reader, newdata: Any, covariates: Any, name: str = "newdata", **how: Any
) -> Any:
    """New rows as `Samples`, read as the training rows were; None if none are given."""
    if newdata is not None:
        return reader.read(newdata, covariates, **how)
    if covariates is not None:
        raise ValueError(f"Covariates were given without {name}. Pass the curves too.")
    return None
