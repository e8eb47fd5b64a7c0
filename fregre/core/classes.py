"""Probabilities of classes, and the residuals that follow from them."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fregre.core.calibration import Calibration
from fregre.core.saved import saved
from fregre.core.uncertainty import Uncertainty
from fregre.design.data import Data
from fregre.numerics.arrays import Array


def class_probabilities(fit: Calibration, data: Data) -> Array:
    """(n, classes) in the order of the codes. A row whose curves are not finite gets NaN."""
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
