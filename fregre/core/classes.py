"""What a method adds to its model and its analysis when the response is a class."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.curve_limits import Limits
from fregre.core.learner import Model
from fregre.core.saved import saved
from fregre.core.uncertainty import Uncertainty
from fregre.design.data import Data
from fregre.numerics.arrays import Array, Mask


class ClassModel(Model):
    """A model of class probabilities."""

    @abstractmethod
    def probabilities(self, data: Data) -> Array:
        """(n, classes) in the order of the codes. A row whose curves are not finite gets NaN."""

    def predict(self, data: Data) -> Array:
        return likeliest(self.probabilities(data))


def class_probabilities(fit: Calibration, data: Data) -> Array:
    """(n, classes) for new rows."""
    return fit.model.probabilities(data)  # type: ignore[attr-defined]


def likeliest(probabilities: Array) -> Array:
    """The code of the most probable class of each row, or NaN."""
    return np.where(np.isnan(probabilities[:, 0]), np.nan, probabilities.argmax(axis=1))


def own_probabilities(probabilities: Array, codes: Array) -> Array:
    """The probability of each row's own class: 0 for an unknown class, NaN for a missing one."""
    is_own = codes[:, None] == np.arange(probabilities.shape[1])
    return np.where(np.isnan(codes), np.nan, (probabilities * is_own).sum(axis=1))


def label_residuals(probabilities: Array, codes: Array) -> Array:
    """Deviance residuals, √(−2 log p) of each row's own class. Above 3, p is below about 1%."""
    smallest = np.finfo(float).tiny
    return np.sqrt(np.abs(2 * np.log(own_probabilities(probabilities, codes).clip(smallest))))


@saved("classes")
@dataclass(frozen=True)
class NoIntervals(Uncertainty):
    """The probabilities of the classes state their uncertainty."""

    def critical(self, *_: Any) -> NoReturn:
        raise ValueError('A class has no interval. Use predict(type="prob") for its probability.')

    forecast = critical  # type: ignore[assignment]


class ClassAnalysis(Analysis):
    """The analysis of a `ClassModel`."""

    @cached_property
    def probabilities(self) -> Array:
        """(n, classes) for the training rows."""
        return self.training.model.probabilities(self.training.samples.data)

    @property
    def standardised_residuals(self) -> Array:
        """A method that has held-out probabilities passes those instead."""
        return label_residuals(self.probabilities, self.training.y)

    @property
    def suspect_labels(self) -> Mask:
        """The training rows whose label the fit has found to be suspect."""
        return self.training.set_aside & self.training.has_weight

    def estimate_uncertainty(self) -> Uncertainty:
        return NoIntervals()

    def curve_limits(self) -> Limits:
        """A class has no range, and no error by which to judge the effect of a band."""
        return self.own_distances[0]
