"""The one view of a fit that explainers work on: some rows' features, and a way to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.design.columns import Effect
from fregre.design.data import Samples
from fregre.design.numbers import align, as_numbers, require_finite_numbers
from fregre.explain.inputs import Input, list_inputs, score_span
from fregre.model.fitted import FittedModel, sample_ids
from fregre.model.intervals import restore_rows
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import clean_spread

# A residual beyond this many standard deviations of the clean ones is a gross error.
_GROSS_ERROR = 3.0


@dataclass(frozen=True)
class View:
    """A fit and the complete rows that it is explained on."""

    fit: FittedModel
    features: Array  # (n, F)
    given: Samples | None = None  # None when no data were passed
    is_training: bool = True  # whether these are the training rows, passed again or not

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def inputs(self) -> list[Input]:
        return list_inputs(self.fit)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.inputs]

    def effect_names(self, effect: Effect) -> list[str]:
        """A name for each coefficient of a term's β curves."""
        scores = self.names[score_span(self.fit, effect.functional)]
        return [f"{name}:{label}" if label else name for label in effect.labels for name in scores]

    @cached_property
    def predictions(self) -> Array:
        return self.fit.model.predict_features(self.features)

    @property
    def complete(self) -> Mask | None:
        """Which of the rows passed have no missing value; None if all."""
        return None if self.given is None else self.given.complete

    @cached_property
    def index(self) -> pd.Index:
        """The caller's index of all rows passed, else their ids."""
        if self.given is None:
            return self.fit.y.index if isinstance(self.fit.y, pd.Series) else self.fit.ids
        if self.given.index is not None:
            return self.given.index
        return sample_ids(self.given, len(self if self.complete is None else self.complete))

    @property
    def learned_rows(self) -> Mask:
        """All rows but the training rows that `fregre_robust` set aside."""
        return np.logical_not(self.fit.set_aside) if self.is_training else np.ones(len(self), bool)

    def restore(self, values: Array) -> Array:
        """A row of `values` for each row passed, NaN where a variable was missing."""
        return values if self.given is None else restore_rows(values, self.given)

    def row(self, observation: Any) -> int:
        """Where the `observation`-th row passed lies among the features."""
        count = len(self if self.complete is None else self.complete)
        try:
            row = whole_number("observation", observation, 0, count - 1)
        except ValueError as error:
            raise ValueError(f"{error} Rows count from 0.") from None
        if self.complete is None:
            return row
        if not self.complete[row]:
            raise ValueError(f"observation={row} has a missing value, so it has no prediction.")
        return int(self.complete[:row].sum())

    def known_response(self, y: Any) -> Array | None:
        """`y` for these rows, NaN where it is missing; by default the data's own, if any."""
        if y is not None:
            return self._read_response(y)
        if self.given is not None and self.given.data.y is not None:
            return self.given.data.y
        return np.asarray(self.fit.y) if self.is_training else None

    def with_response(self, y: Any) -> tuple[Array, Mask]:
        """The response, and the rows that have one."""
        response = self.known_response(y)
        if response is None:
            raise ValueError("y is missing. With new data, pass their responses as y.")
        return response, np.isfinite(response)

    def scored_rows(self, y: Any) -> tuple[Array, Mask]:
        """The response, and the rows that errors and spreads are measured on.

        For a robust fit these leave out the gross errors, and what `fregre_robust` set aside.
        """
        response, rows = self.with_response(y)
        rows &= self.learned_rows
        if self.fit.recipe.is_robust and rows.sum() > 2:
            residuals = response - self.predictions
            fitted = len(self.fit.columns) if self.is_training else 0
            centre, spread, _ = clean_spread(residuals[rows], fitted, self.fit.floor)
            rows &= np.abs(residuals - centre) <= max(_GROSS_ERROR * spread, self.fit.floor)
        if rows.sum() < 2 or np.ptp(response[rows]) <= self.fit.floor:
            raise ValueError(
                f"y does not vary over the {rows.sum()} usable row(s), so there is no variance "
                "to share among the inputs. Pass more rows."
            )
        return response, rows

    def _read_response(self, y: Any) -> Array:
        rows = self.fit.training.samples if self.given is None else self.given
        complete, index = (
            rows.complete,
            rows.of_complete(rows.index) if self.given is None else rows.index,
        )
        if self.given is None and complete is not None and np.shape(y)[:1] == complete.shape:
            if isinstance(y, pd.Series) and index is not None and y.index.is_unique:
                y = y[y.index.isin(index)]
            else:
                y = np.asarray(y)[complete]
        values = as_numbers("y", align("y", y, index, "data"))
        expected = len(self if self.complete is None else self.complete)
        if values.shape not in ((expected,), (expected, 1)):
            raise ValueError(
                f"y must hold a number for each of the {expected} rows; got shape {values.shape}."
            )
        values = values.reshape(expected)
        # As in a fit, a formula passes over missing responses and a matrix call refuses them.
        lenient = self.fit.formula is not None
        require_finite_numbers("y", np.where(np.isnan(values) & lenient, 0.0, values))
        return values if self.complete is None else values[self.complete]


def view_of(
    model: Any, data: Any = None, scalar_covariates: Any = None, *, response: bool = False
) -> View:
    """Read `data` as `predict` would. With `response`, a formula's data may supply y."""
    if not isinstance(model, FittedModel):
        raise TypeError(
            f"model must be a fit, such as fregre_lm or fregre_huber returns; got "
            f"{type(model).__name__}."
        )
    if data is None:
        if scalar_covariates is not None:
            raise ValueError("scalar_covariates was given without data. Pass the curves too.")
        return View(model, model.features)
    if scalar_covariates is None and model.formula is None and model.layout.covariates:
        # R's explainers take curves alone. If they are the training curves, the rest is known.
        try:
            view = view_of(model, data, model.scalar_covariates)
        except ValueError:
            pass
        else:
            if view.is_training:
                return view
    rows = model.read(data, scalar_covariates, response)
    if not len(rows.data):
        raise ValueError("data has no complete row to explain.")
    features = model.model.design.features(rows.data)
    if _same_features(features, model.features):
        return View(model, model.features, rows)
    return View(model, features, rows, is_training=False)


def _same_features(features: Array, training: Array) -> bool:
    if features.shape != training.shape:
        return False
    return bool((np.abs(features - training) <= 1e-7 * np.ptp(training, axis=0)).all())


def learned_features(fit: FittedModel) -> Array:
    """The features of the training rows that the fit learned from."""
    return fit.features[np.logical_not(fit.set_aside)] if fit.set_aside.any() else fit.features
