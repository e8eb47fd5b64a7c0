"""What every fit knows, as plain arrays. `Fit` shows users their part of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.data import Call, Data, Samples
from fregre.design.layout import Layout
from fregre.learners.learner import Learned, Learner, Model
from fregre.learners.refits import require_refittable
from fregre.numerics.arrays import Array, CurveMatrix, Mask, Rows
from fregre.numerics.linalg.blocks import SMALL_BYTES, is_lazy
from fregre.numerics.scales import r_squared, rounding_floor

# Values that agree to this share of their spread are the same data, read twice.
SAME_DATA = 1e-7


def same_values(given: Array, stored: Array) -> bool:
    """Whether two arrays with a row for each sample differ by no more than rounding."""
    if given.shape != stored.shape:
        return False
    spread = np.ptp(stored, axis=0) + SAME_DATA * np.abs(stored).max(axis=0)
    return bool((np.abs(given - stored) <= SAME_DATA * spread).all())


def _is_borrowed(curves: CurveMatrix) -> bool:
    """Whether a fit refers to the user's curves, because a copy of them would be costly."""
    return is_lazy(curves) or curves.nbytes > SMALL_BYTES


@dataclass(frozen=True)
class Forecast:
    """Predictions (n,) with their standard errors."""

    fit: Array
    fit_se: Array
    prediction_se: Array  # of a new clean response
    offset: float = 0.0  # of such a response from `fit`; zero unless that is of a quantile


class Trained(ABC):
    """A call, the `procedure` that it asked for with its open settings, and what that learned."""

    def __init__(self, call: Call, method: str, procedure: Learner, learned: Learned) -> None:
        curves = tuple(c if _is_borrowed(c) else c.copy() for c in call.data.curves)
        self.call = replace(call, samples=call.samples.with_data(curves=curves))
        self.method, self.procedure, self.learned = method, procedure, learned
        self.learner, self.model, self.cv = learned.learner, learned.model, learned.cv
        self.formula, self.response, self.converged = call.formula, call.response, learned.converged
        self.y: Array = call.data.y
        self.nobs, self.n_dropped = len(call.data), len(call.samples) - len(call.data)

    @abstractmethod
    def forecast(self, data: Data | None) -> Forecast:
        """For new rows, or for the training rows."""

    @abstractmethod
    def critical(self, interval: str, level: float) -> float:
        """The multiple of its standard error that a "confidence" or "prediction" interval spans."""

    def limits(self, forecast: Forecast, interval: str, level: float) -> Array:
        """(n, 3): the prediction, and the lower and upper limit of its interval."""
        centre, errors = forecast.fit, forecast.fit_se
        if interval == "prediction":
            centre, errors = centre + forecast.offset, forecast.prediction_se
        margin = self.critical(interval, level) * errors
        return np.column_stack([forecast.fit, centre - margin, centre + margin])

    def features_of(self, data: Data) -> Array:
        """(n, F): numbers by which the model knows each row."""
        return self.model.predict(data)[:, None]

    @cached_property
    def features(self) -> Array:
        """Those of the training rows."""
        return self.fitted_values[:, None]

    @property
    def layout(self) -> Layout:
        return self.learner.layout

    @property
    def is_robust(self) -> bool:
        return self.learner.is_robust

    @property
    def samples(self) -> Samples:
        """The training rows. Borrowed curves are checked first, at the cost of one pass."""
        if any(_is_borrowed(curves) for curves in self.call.data.curves):
            try:
                unchanged = same_values(self.features_of(self.call.data), self.features)
            except ValueError:
                unchanged = False
            if not unchanged:
                raise RuntimeError(
                    "The training curves were edited after the fit. A fit refers to curves of "
                    f"over {SMALL_BYTES >> 20} MB instead of copying them, and this result needs "
                    "them as they were. Fit again, or fit to a copy."
                )
        return self.call.samples

    @cached_property
    def index(self) -> pd.Index | None:
        """The caller's index of the complete training rows."""
        return self.call.samples.of_complete(self.call.samples.index)

    @cached_property
    def ids(self) -> pd.Index:
        """What those rows are called in tables and figures."""
        return self.call.samples.of_complete(self.call.samples.ids)

    def label(self, values: Array, name: str) -> Any:
        """A value for each training row: under the caller's index, if there was one."""
        return values if self.index is None else pd.Series(values, self.index, name=name, copy=True)

    def read(self, newdata: Any, covariates: Any, name: str = "newdata", **how: Any) -> Any:
        """New rows as `Samples`, read as the training rows were; None if there are none."""
        if newdata is not None:
            return self.call.reader.read(newdata, covariates, **how)
        if covariates is not None:
            raise ValueError(f"Covariates were given without {name}. Pass the curves too.")
        return None

    def refit_many(
        self, row_sets: Iterable[Rows], guess: Array | None = None, data: Data | None = None
    ) -> Iterator[Model | Exception]:
        """This model, with the settings that it ended with, learned again on sets of rows."""
        data = self.samples.data if data is None else data
        require_refittable(self.layout, data)
        return self.learner.fit_many(data, row_sets, guess)

    def of_all_rows(self, kept_values: Array) -> Array:
        """Values of the rows learned from, with 0 for those set aside."""
        if self.learned.kept is None:
            return kept_values
        values = np.zeros(self.nobs)
        values[self.learned.kept] = kept_values
        return values

    @cached_property
    def set_aside(self) -> Mask:
        kept = self.learned.kept
        return self.of_all_rows(np.ones(self.nobs if kept is None else len(kept))) == 0

    @cached_property
    def floor(self) -> float:
        """The size below which a residual is rounding error."""
        return rounding_floor(self.y[~self.set_aside])

    @cached_property
    def fitted_values(self) -> Array:
        return self.model.predict(self.call.data)

    @cached_property
    def residuals(self) -> Array:
        return self.y - self.fitted_values

    @property
    def r_squared(self) -> float:
        return r_squared(self.y, self.residuals)
