"""The one view of a fit that explainers work on: some rows' features, and a way to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.core.analysis import Analysis
from fregre.core.training import Training, same_values
from fregre.design.columns import Effect
from fregre.design.data import Samples
from fregre.explain.inputs import Input, list_inputs
from fregre.methods.linear.fit import linear_fit
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import clean_spread
from fregre.results.given import is_training_data, read_response

# A residual beyond this many standard deviations of the clean residuals is an outlier.
_OUTLIER_CUTOFF = 3.0


@dataclass(frozen=True)
class View:
    """A fit and the complete rows that it is explained on."""

    analysis: Analysis
    features: Array  # (n, F)
    given: Samples | None = None  # None when no data were passed
    is_training: bool = True  # whether these are the training rows, passed again or not

    def __len__(self) -> int:
        return len(self.features)

    @property
    def fit(self) -> Training[LinearModel]:
        return self.analysis.training

    @property
    def model(self) -> LinearModel:
        return self.fit.model

    @cached_property
    def inputs(self) -> list[Input]:
        return list_inputs(self.fit)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.inputs]

    def effect_names(self, effect: Effect) -> list[str]:
        """A name for each coefficient of a term's β curves."""
        scores = self.names[self.model.columns.scores_of(effect.functional)]
        return [f"{name}:{label}" if label else name for label in effect.labels for name in scores]

    @cached_property
    def predictions(self) -> Array:
        return self.model.predict_features(self.features)

    @property
    def error_sd(self) -> float:
        """``residual_se`` at the median prior weight, so that the weights' unit cannot matter."""
        return max(self.analysis.residual_se * self.fit.typical_variance**0.5, self.fit.floor)

    @cached_property
    def index(self) -> pd.Index:
        """The caller's index of all rows passed, else their ids."""
        rows = self.fit if self.given is None else self.given
        return rows.ids if rows.index is None else rows.index

    @property
    def learned_rows(self) -> Mask:
        """All rows but the training rows that `fregre_robust` set aside."""
        return np.logical_not(self.fit.set_aside) if self.is_training else np.ones(len(self), bool)

    def restore(self, values: Array) -> Array:
        """A row of `values` for each row passed, NaN where a variable was missing."""
        return values if self.given is None else self.given.restore(values)

    def row(self, observation: Any) -> int:
        """Where the `observation`-th row passed lies among the features."""
        places = self.restore(np.arange(len(self)))
        try:
            row = whole_number("observation", observation, 0, len(places) - 1)
        except ValueError as error:
            raise ValueError(f"{error} Rows count from 0.") from None
        if np.isnan(places[row]):
            raise ValueError(f"observation={row} has a missing value, so it has no prediction.")
        return int(places[row])

    def known_response(self, y: Any) -> Array | None:
        """`y` for these rows, NaN where it is missing; by default the data's own, if any."""
        if y is not None:
            return read_response(self.fit, self.given or self.fit.call.samples, y)
        if self.given is not None and self.given.data.y is not None:
            return self.given.data.y
        return self.fit.y if self.is_training else None

    def with_response(self, y: Any) -> tuple[Array, Mask]:
        """The response, and the rows that have one."""
        response = self.known_response(y)
        if response is None:
            raise ValueError("y is missing. With new data, pass their responses as y.")
        return response, np.isfinite(response)

    def scored_rows(self, y: Any) -> tuple[Array, Mask]:
        """The response, and the rows that errors and spreads are measured on.

        For a robust fit these leave out the outliers and the rows that `fregre_robust` set aside.
        """
        response, rows = self.with_response(y)
        rows &= self.learned_rows
        if self.fit.learner.is_robust and rows.sum() > 2:
            residuals = response - self.predictions
            fitted = len(self.model.columns) if self.is_training else 0
            centre, spread, _ = clean_spread(residuals[rows], fitted, self.fit.floor)
            rows &= np.abs(residuals - centre) <= max(_OUTLIER_CUTOFF * spread, self.fit.floor)
        if rows.sum() < 2 or np.ptp(response[rows]) <= self.fit.floor:
            raise ValueError(
                f"y does not vary over the {rows.sum()} usable row(s), so there is no variance "
                "to share among the inputs. Pass more rows."
            )
        return response, rows


def view_of(
    model: Any,
    data: Any = None,
    scalar_covariates: Any = None,
    *,
    response: bool = False,
    any_link: bool = False,
) -> View:
    """Read `data` as `predict` would. With `response`, a formula's data may supply y."""
    analysis = linear_fit(model, any_link=any_link)._analysis
    fit = analysis.training
    lacks_covariates = scalar_covariates is None and fit.formula is None and fit.layout.covariates
    if data is not None and lacks_covariates and is_training_data(fit, data):
        # R's explainers take no covariates. For the training curves, the fit knows them.
        scalar_covariates = fit.call.data.scalars
    given = fit.read(data, scalar_covariates, "data", response=response)
    if given is None:
        return View(analysis, fit.features)
    if not len(given.data):
        raise ValueError("data has no complete row to explain.")
    features = fit.model.features_of(given.data)
    is_training = same_values(features, fit.features)
    return View(analysis, fit.features if is_training else features, given, is_training)


def learned_features(fit: Training[LinearModel]) -> Array:
    """The features of the training rows that the fit learned from."""
    return fit.features[np.logical_not(fit.set_aside)] if fit.set_aside.any() else fit.features
