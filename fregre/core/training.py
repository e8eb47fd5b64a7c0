"""The part of a fit that knows its training rows. It is the same for every method."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from fregre.core.calibration import read_rows
from fregre.core.learner import Learned, Learner, Model
from fregre.core.refits import require_refittable
from fregre.core.replicates import with_found_groups
from fregre.core.splits import count_samples
from fregre.core.uncertainty import error_scales
from fregre.design.data import Call, Data, Samples
from fregre.numerics.arrays import Array, CurveMatrix, Mask, Rows
from fregre.numerics.linalg.blocks import SMALL_BYTES, is_lazy, sum_blocks
from fregre.numerics.scales import r_squared, rounding_floor

ModelType = TypeVar("ModelType", bound=Model)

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


class Training(Generic[ModelType]):
    """A call, the `procedure` that it asked for with its settings open, and what that learned.

    `settings` are the keyword arguments of the `method`, and `inputs` those that held data.
    """

    def __init__(
        self,
        call: Call,
        procedure: Learner,
        learned: Learned,
        method: str,
        settings: Mapping[str, Any],
        inputs: Mapping[str, Any] | None = None,
    ) -> None:
        curves = tuple(c if _is_borrowed(c) else c.copy() for c in call.data.curves)
        self.call = replace(call, samples=call.samples.with_data(curves=curves))
        self.procedure, self.learned = procedure, learned
        self.method, self.settings, self.inputs = method, settings, inputs
        self.model: ModelType = learned.model  # type: ignore[assignment]
        self.learner, self.layout = learned.learner, learned.learner.layout
        self.formula, self.response = call.formula, call.response
        self.y: Array = call.data.y
        self.groups, self.prior_weights = call.data.groups, call.data.weights
        self.nobs, self.n_dropped = len(call.data), len(call.samples) - len(call.data)
        weights, groups = map((inputs or {}).get, ("weights", "groups"))
        self.groups_column = groups if isinstance(groups, str) else None
        self.weights_column = weights if isinstance(weights, str) else None
        # Taken now, so that it shows whether the caller has edited borrowed curves since.
        self._features_at_fit = self.features if any(map(_is_borrowed, curves)) else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"inputs": None}

    # The rows.

    @property
    def samples(self) -> Samples:
        """The training rows. Borrowed curves are checked first, at the cost of one pass."""
        if self._features_at_fit is not None:
            try:
                unchanged = same_values(
                    self.model.features_of(self.call.data), self._features_at_fit
                )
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
        """A value for each training row, under the caller's index if there was one."""
        return values if self.index is None else pd.Series(values, self.index, name=name, copy=True)

    def read(self, newdata: Any, covariates: Any, name: str = "newdata", **how: Any) -> Any:
        """New rows as `Samples`, read as the training rows were; None if none are given."""
        return read_rows(self.call.reader, newdata, covariates, name, **how)

    @property
    def n_groups(self) -> int:
        """How many independent samples the rows that count are."""
        return count_samples(self.groups, np.flatnonzero(self.has_weight))

    @cached_property
    def typical_variance(self) -> float:
        """The variance of an error at the median prior weight, over that at weight 1."""
        weights = self.prior_weights
        return 1.0 if weights is None else 1 / float(np.median(weights[weights > 0]))

    @cached_property
    def error_scales(self) -> Array | float:
        """How many times as large as at prior weight 1 the error of each row is."""
        return error_scales(self.prior_weights, self.typical_variance)

    @cached_property
    def has_weight(self) -> Mask:
        """The rows that count. One of prior weight zero has no part in any error figure."""
        return self.call.data.weights_or_ones > 0

    # The rows that the model learned from.

    def of_all_rows(self, kept_values: Array | float) -> Array:
        """Values of the rows learned from, with 0 for those set aside."""
        values = np.zeros(self.nobs)
        values[slice(None) if self.learned.kept is None else self.learned.kept] = kept_values
        return values

    @cached_property
    def set_aside(self) -> Mask:
        return self.of_all_rows(1.0) == 0

    @cached_property
    def robust_weights(self) -> Array:
        """The weight of each training row, from 0 to 1."""
        return self.of_all_rows(self.learned.robust_weights)

    @property
    def kept_groups(self) -> Rows | None:
        return None if self.groups is None else self.groups[~self.set_aside]

    def mean_row(self) -> Data:
        data = self.samples.data.lend(np.flatnonzero(~self.set_aside), self.layout)
        sums = (sum_blocks(lambda block: block.sum(axis=0), curves) for curves in data.curves)
        return Data(tuple(s[None] / len(data) for s in sums), data.scalars.mean(axis=0)[None])

    @cached_property
    def floor(self) -> float:
        """The size below which a residual is rounding error."""
        return rounding_floor(self.y[~self.set_aside])

    # The errors.

    @cached_property
    def features(self) -> Array:
        """(n, F): what `Model.features_of` gives for the training rows."""
        features = self.learned.features
        return self.model.features_of(self.call.data) if features is None else features

    @cached_property
    def fitted_values(self) -> Array:
        values = self.learned.fitted_values
        return self.model.predict(self.samples.data) if values is None else values

    @cached_property
    def residuals(self) -> Array:
        residuals = self.learned.residuals
        return self.y - self.fitted_values if residuals is None else residuals

    @cached_property
    def pearson_residuals(self) -> Array:
        """The residuals as they would be at prior weight 1."""
        return self.residuals / self.error_scales

    @property
    def r_squared(self) -> float:
        return r_squared(self.y, self.residuals, self.prior_weights)

    @property
    def data_for_folds(self) -> Data:
        """The rows, with their replicates as groups even if the fit took them for independent."""
        data = self.samples.data
        return data if any(map(is_lazy, data.curves)) else with_found_groups(self.call).data

    @cached_property
    def held_out(self) -> Array:
        """Each training row's out-of-fold prediction, or NaN where there is none."""
        data = self.data_for_folds
        # The folds of a search that took the rows for independent may have split replicates.
        learned = self.learned if data.groups is self.groups else replace(self.learned, cv=None)
        return learned.held_out(data)

    @property
    def held_out_errors(self) -> Array:
        """The errors of the rows that have an out-of-fold prediction."""
        return (self.y - self.held_out)[~np.isnan(self.held_out)]

    @property
    def rmsecv(self) -> float:
        errors = self.held_out_errors
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan

    # Learning again.

    def relearned(self, call: Call, procedure: Learner) -> "Training[ModelType]":
        """The same method's training for another call, by this or another procedure."""
        return Training(call, procedure, procedure.fit(call.data), self.method, self.settings)

    def with_call(self, call: Call) -> "Training[ModelType]":
        """The same model, for its own rows under other groups."""
        return Training(call, self.procedure, self.learned, self.method, self.settings)

    def refit_many(
        self, row_sets: Iterable[Rows], guess: Array | None = None, data: Data | None = None
    ) -> Iterator[Model | Exception]:
        """This model, with the settings that it ended with, learned again on sets of rows.

        A `guess`, as in `Learner.fit_many`, says that these are bootstrap samples of its own rows.
        """
        data = self.samples.data if data is None else data
        require_refittable(self.layout, data)
        learner = self.learner if guess is None else self.learned.bootstrap_learner
        return learner.fit_many(data, row_sets, guess)
