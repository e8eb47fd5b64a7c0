"""What every fit knows, as plain arrays. `Fit` shows users their part of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fregre.core.curve_limits import CurveLimits, learn_limits, principal_design
from fregre.core.learner import Learned, Learner, Model, out_of_fold
from fregre.core.refits import require_refittable
from fregre.core.splits import balanced_folds
from fregre.core.uncertainty import Forecast
from fregre.design.data import Call, Data, Reader, Samples
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.numerics.arrays import Array, CurveMatrix, Mask, Rows
from fregre.numerics.linalg.blocks import SMALL_BYTES, is_lazy, sum_blocks
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import EXACT_FLOORS, r_squared, rounding_floor

# Values that agree to this share of their spread are the same data, read twice.
SAME_DATA = 1e-7
_FOLDS = 10


def same_values(given: Array, stored: Array) -> bool:
    """Whether two arrays with a row for each sample differ by no more than rounding."""
    if given.shape != stored.shape:
        return False
    spread = np.ptp(stored, axis=0) + SAME_DATA * np.abs(stored).max(axis=0)
    return bool((np.abs(given - stored) <= SAME_DATA * spread).all())


def _is_borrowed(curves: CurveMatrix) -> bool:
    """Whether a fit refers to the user's curves, because a copy of them would be costly."""
    return is_lazy(curves) or curves.nbytes > SMALL_BYTES


class Recipe(Protocol):
    """A method with its settings."""

    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> Mapping[str, Any]:
        """The keyword arguments that made it."""

    def learner(self, call: Call, **search: Any) -> Learner:
        """The whole procedure."""

    def trained(self, call: Call, procedure: Learner, learned: Learned) -> "Trained":
        """What `procedure` learned from the call, ready to be asked."""

    def train(self, call: Call, **search: Any) -> "Trained":
        """Run it on a call."""


class Trained:
    """A call, the `procedure` that it asked for with its open settings, and what that learned."""

    uncertainty: Any  # an `Uncertainty`: each kind's cached property, which a loaded fit sets

    def __init__(self, call: Call, recipe: Recipe, procedure: Learner, learned: Learned) -> None:
        self.inputs: Mapping[str, Any] | None = None  # the arguments that held data, for `update`
        curves = tuple(c if _is_borrowed(c) else c.copy() for c in call.data.curves)
        self.call = replace(call, samples=call.samples.with_data(curves=curves))
        self.recipe, self.procedure, self.learned = recipe, procedure, learned
        self.method = recipe.name
        self.learner, self.model, self.cv = learned.learner, learned.model, learned.cv
        self.formula, self.response, self.converged = call.formula, call.response, learned.converged
        self.y: Array = call.data.y
        self.groups, self.prior_weights = call.data.groups, call.data.weights
        self.nobs, self.n_dropped = len(call.data), len(call.samples) - len(call.data)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"inputs": None, "weights_column": self.weights_column}

    @cached_property
    def weights_column(self) -> str | None:
        """The name that the prior weights were given by."""
        weights = (self.inputs or {}).get("weights")
        return weights if isinstance(weights, str) else None

    def forecast(self, data: Data | None) -> Forecast:
        """For new rows, or for the training rows."""
        rows = self.samples.data if data is None else data
        return self.uncertainty.forecast(self.model, rows, self.error_scales(data))

    def critical(self, interval: str, level: float) -> float:
        """The multiple of its standard error that a "confidence" or "prediction" interval spans."""
        return self.uncertainty.critical(interval, level)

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
    def reader(self) -> Reader:
        return self.call.reader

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
            return self.reader.read(newdata, covariates, **how)
        if covariates is not None:
            raise ValueError(f"Covariates were given without {name}. Pass the curves too.")
        return None

    def relearned(self, data: Data, procedure: Learner | None = None) -> "Trained":
        """The whole procedure, or another one, run again on other rows."""
        procedure, call = procedure or self.procedure, self.call
        call = Call(call.layout, Samples(data), call.reader, call.response, call.formula)
        return self.recipe.trained(call, procedure, procedure.fit(data))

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

    @property
    def kept_groups(self) -> Rows | None:
        """The groups of the rows that were learned from."""
        return None if self.groups is None else self.groups[~self.set_aside]

    @cached_property
    def mean_row(self) -> Data:
        """The mean of the rows learned from."""
        data = self.samples.data.lend(np.flatnonzero(~self.set_aside), self.layout)
        sums = (sum_blocks(lambda block: block.sum(axis=0), curves) for curves in data.curves)
        return Data(tuple(s[None] / len(data) for s in sums), data.scalars.mean(axis=0)[None])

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
        return r_squared(self.y, self.residuals, self.prior_weights)

    @property
    def is_screened(self) -> bool:
        return self.learner.is_screened

    @property
    def n_groups(self) -> int:
        """How many independent samples the rows are."""
        return self.nobs if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def held_out(self) -> Array:
        """Each training row's out-of-fold prediction; NaN where none can be had."""
        if self.cv is not None:
            return self.cv.chosen_predictions
        if any(map(is_lazy, self.call.data.curves)):
            return np.full(self.nobs, np.nan)
        rows, predictions = self.weighted_rows, np.full(self.nobs, np.nan)
        data = self.samples.data if len(rows) == self.nobs else self.samples.data.take(rows)
        folds = balanced_folds(data, _FOLDS)
        predictions[rows] = out_of_fold(self.learner, data, folds, quiet=True)
        return predictions

    @property
    def weighted_rows(self) -> Rows:
        """The rows that count. One of prior weight zero has no part in folds or error figures."""
        weights = self.prior_weights
        return np.arange(self.nobs) if weights is None else np.flatnonzero(weights > 0)

    @property
    def rmsecv(self) -> float:
        """The root mean square of the out-of-fold errors of every row that has weight."""
        errors = (self.y - self.held_out)[~np.isnan(self.held_out)]
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan

    def error_scales(self, data: Data | None) -> Array | float:
        """How many times as large as at prior weight 1 the error of each row is.

        New rows without weights count as typical, so that the unit of the weights cannot matter.
        """
        weights = self.prior_weights if data is None else data.weights
        typical = self.typical_variance
        if weights is None:
            return typical**0.5
        return np.sqrt(np.divide(1, weights, out=np.full(len(weights), typical), where=weights > 0))

    @cached_property
    def typical_variance(self) -> float:
        """That of an error at the median prior weight, over that at weight 1."""
        weights = self.prior_weights
        return 1.0 if weights is None else 1 / float(np.median(weights[weights > 0]))

    @property
    def standardised_residuals(self) -> Array:
        """Training errors in standard deviations of the clean ones, so that none masks another."""
        forecast = self.forecast(None)
        return self.standardise(self.y - self.held_out - forecast.offset, forecast.prediction_se)

    def standardise(self, errors: Array, spread: Array | float) -> Array:
        """Errors over their spread, and 0 for those that are rounding error."""
        return np.where(
            np.abs(errors) <= EXACT_FLOORS * self.floor,
            0.0,
            errors / np.maximum(spread, self.floor),
        )

    @cached_property
    def unit_weights(self) -> Array:
        """How far each training row is trusted, from 0 to 1."""
        return 1.0 - self.set_aside

    def principal_design(self) -> Design:
        """The principal components by which curves are judged."""
        return principal_design(self.layout, self.call.data, ~self.set_aside)

    @cached_property
    def own_distances(self) -> tuple[CurveLimits, Array, Array]:
        """The limits, the two distances (n, 2) of the training curves, and the cutoffs of those."""
        data = self.samples.data
        with one_thread:
            return learn_limits(self.principal_design(), data, ~self.set_aside)

    @cached_property
    def curve_limits(self) -> CurveLimits:
        return self.own_distances[0]

    def facts(self) -> dict[str, Any]:
        """Lines of its own that a kind of fit adds to `summary`."""
        return {}
