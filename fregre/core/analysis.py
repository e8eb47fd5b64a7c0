"""What follows from a training: the uncertainty of predictions, and which samples are unusual."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.calibration import Calibration
from fregre.core.curve_limits import Limits, learn_bands, learn_limits, principal_design
from fregre.core.deferred import later
from fregre.core.learner import Learned, Learner
from fregre.core.replicates import find_replicates
from fregre.core.training import Training
from fregre.core.uncertainty import (
    Errors,
    Forecast,
    HeldOutUncertainty,
    Uncertainty,
    standardise,
)
from fregre.design.data import Data, Samples
from fregre.design.learned import Design
from fregre.design.states import State
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import (
    EXACT_FLOORS,
    OUTLIER_MADS,
    clean_spread,
    mad_about_zero,
    median,
    tau_scale,
)

# When a robust fit is compared with the mean, no error counts for more than this many MADs of y.
_LARGEST_MADS = 3.0
# A fit that removes this share of the variance of y is useful, however uncertain that share is.
_CLEAR_GAIN = 0.25
# A band is harmless if it moves a prediction by less than this many standard errors.
_HARMLESS = 2.0


class Analysis:
    """Each result is computed on first use, and needs nothing of a method but held-out errors.

    A method that knows more about its errors has a subclass. For a fit that was loaded, `stored`
    is the calibration in its file, whose intervals and limits are never estimated again.
    """

    def __init__(self, training: Training[Any], stored: Calibration | None = None) -> None:
        self.training, self._stored = training, stored

    @classmethod
    def of(cls, training: Training[Any], stored: Calibration | None = None) -> "Analysis":
        """A method with several kinds of analysis picks the one for this training."""
        return cls(training, stored)

    def calibration(self) -> Calibration:
        training = self.training
        responses = training.y[~training.set_aside]
        return self._stored or Calibration(
            method=training.method,
            formula=training.formula,
            response=training.response,
            is_robust=training.learner.is_robust,
            reader=training.call.reader,
            layout=training.layout,
            model=training.model,
            uncertainty=later(getattr, self, "uncertainty"),
            curve_limits=later(self.curve_limits),
            mean_row=later(training.mean_row),
            floor=later(getattr, training, "floor"),
            typical_variance=training.typical_variance,
            weights_column=training.weights_column,
            response_range=(float(responses.min()), float(responses.max())),
            groups_column=training.groups_column,
        )

    def relearned(self, data: Data, procedure: Learner | None = None) -> "Analysis":
        """The whole procedure, or another one, run again on other rows."""
        if data.groups is not None and not data.groups.any():
            # Of two groups, one is left. Only its replicates can still be kept together.
            data = replace(data, groups=find_replicates(data))
        call = replace(self.training.call, samples=Samples(data), columns=(), group_labels=None)
        return self.of(self.training.relearned(call, procedure or self.training.procedure))

    def check(self) -> None:
        """Raise or warn if the fit that a user has just asked for is not to be trusted."""

    # Intervals.

    @cached_property
    def uncertainty(self) -> Any:
        return self._stored.uncertainty if self._stored else self.estimate_uncertainty()

    def estimate_uncertainty(self) -> Uncertainty:
        training = self.training
        errors = (training.y - training.held_out) / training.error_scales
        return HeldOutUncertainty(Errors.of(training, errors).distribution())

    @property
    def residual_se(self) -> float:
        """The standard deviation of the error of a new regular sample."""
        return float(self.uncertainty.error.sd)

    def forecast(self) -> Forecast:
        """The predictions of the training rows, with their standard errors."""
        training = self.training
        return self.uncertainty.forecast(
            training.model, training.samples.data, training.error_scales
        )

    def intervals(self, interval: str, level: float) -> Array:
        """(n, 3): the prediction of each training row, and the limits of its interval."""
        return self.uncertainty.limits(self.forecast(), interval, level)

    # Unusual samples.

    @property
    def _scaled_errors(self) -> Array:
        """Held-out errors as they would be at prior weight 1, or residuals where there are none."""
        training = self.training
        errors = training.y - training.held_out
        return np.where(np.isnan(errors), training.residuals, errors) / training.error_scales

    @property
    def standardised_residuals(self) -> Array:
        """Errors in standard deviations of the regular ones, so that no outlier masks another."""
        errors, floor = self._scaled_errors, self.training.floor
        centre, spread, _ = clean_spread(errors[self.training.has_weight], 0, floor)
        return standardise(errors - centre, spread, floor)

    def principal_design(self) -> Design:
        """The principal components in which the distances of curves are measured."""
        training = self.training
        sizes: Any = dict.fromkeys(range(len(training.layout.functionals)), "cv")
        layout = training.layout.with_ncomp(sizes)
        return principal_design(layout, training.call.data, ~training.set_aside)

    def pls_design(self) -> Design | None:
        """The model's own design, if it has PLS components to measure distances in."""
        return None

    @cached_property
    def own_distances(self) -> tuple[Any, Array, Array]:
        """The limits, the two distances (n, 2) of the training curves, and the cutoffs of those."""
        data, used = self.training.samples.data, ~self.training.set_aside
        with one_thread:
            return learn_limits(self.principal_design(), data, used, self.pls_design())

    def curve_limits(self) -> Limits:
        """The limits for new rows, with those on foreign bands and on the prediction."""
        training, limits = self.training, self.own_distances[0]
        used, errors = ~training.set_aside, self.quick_errors()
        errors = np.where(np.isfinite(errors), errors, training.residuals)
        margin = EXACT_FLOORS * training.floor
        spread = max(float(tau_scale(errors[used])), margin)
        distances, cutoffs = limits.distances(training.samples.data)
        regular = used & (distances <= cutoffs).all(axis=1)
        data, rows = training.samples.data, regular if regular.any() else used
        with one_thread:
            bands = learn_bands(training.model, data, rows, _HARMLESS * spread)
        # A response that a robust fit has rejected does not extend the range.
        rejected = training.learner.is_robust & (np.abs(errors) > OUTLIER_MADS * spread)
        values = np.append(training.fitted_values[used], training.y[used & ~rejected])
        ends = np.array([values.min() - margin, values.max() + margin])
        return replace(limits, bands=bands, calibrated_range=ends)

    # Whether the model is of any use.

    def quick_errors(self) -> Array:
        """(n,) errors of predictions that did not see their rows, as cheaply as they can be had."""
        return self.training.y - self.training.held_out

    @property
    def is_no_better_than_mean(self) -> bool:
        """Whether it fails to beat the mean of y by one standard error of the difference."""
        training, errors = self.training, self.quick_errors()
        rows = ~training.set_aside & np.isfinite(errors)
        y, errors = training.y[rows], errors[rows]
        if not training.layout.terms or len(y) < 2 or np.ptp(y) <= training.floor:
            return False
        deviations, largest = y - y.mean(), np.inf
        if training.learner.is_robust:
            deviations, errors = y - median(y), errors - median(errors)
            largest = _LARGEST_MADS * float(mad_about_zero(deviations)) or np.inf
        of_mean, of_model = np.minimum(np.abs([deviations, errors]), largest) ** 2
        gains = of_mean - of_model
        return bool(
            gains.mean() <= min(gains.std() / np.sqrt(len(y)), _CLEAR_GAIN * of_mean.mean())
        )

    # What a file holds of a method's `Learned`, beyond the fields that every method has.

    def workings(self) -> State:
        return {}

    @classmethod
    def restore_workings(cls, learned: Learned, state: State, data: Data) -> Learned:
        return learned
