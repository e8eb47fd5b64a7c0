"""What intervals rest on, as plain numbers that need no training rows."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fregre.design.data import Data
from fregre.numerics.arrays import Array
from fregre.numerics.scales import clean_spread
from fregre.numerics.tails import Tails, t_critical


@dataclass(frozen=True)
class ErrorLaw:
    """For a clean sample of prior weight 1 and no leverage."""

    sd: float
    df: float
    offset: float = 0.0  # from the prediction; zero unless that is of a quantile
    tails: Tails = Tails()  # noqa: RUF009
    out_of_sample: bool = False  # whether it rests on held-out errors, not on residuals

    @classmethod
    def of_clean(
        cls, errors: Array, ncoefficients: int, floor: float, is_central: bool
    ) -> "ErrorLaw":
        """From the errors that are not gross, of a fit that spent `ncoefficients` on them."""
        centre, sd, df = clean_spread(errors, ncoefficients, floor)
        tails = Tails.learn(errors, ncoefficients, floor)
        return cls(sd, df, 0.0 if is_central else centre, tails)

    def critical(self, level: float) -> float:
        """The multiple of a standard error that a central interval spans."""
        return t_critical(level, self.df) * self.tails.widening(level)


def held_out_law(
    errors: Array, units: int, floor: float, is_robust: bool, is_central: bool
) -> ErrorLaw:
    """From the out-of-fold errors of `units` independent samples."""
    if is_robust:
        law = ErrorLaw.of_clean(errors, 0, floor, is_central)
        return ErrorLaw(law.sd, law.df * units / len(errors), law.offset, law.tails, True)
    return ErrorLaw(float(np.sqrt(np.mean(errors**2))), units, out_of_sample=True)


@dataclass(frozen=True)
class Forecast:
    """Predictions (n,) with their standard errors."""

    fit: Array
    fit_se: Array
    prediction_se: Array  # of a new clean response
    offset: Array | float = 0.0  # of such a response from `fit`; zero unless that is of a quantile


class Uncertainty(Protocol):
    """With its model, all that the intervals of new rows need."""

    def forecast(self, model: Any, data: Data, error_scales: Array | float) -> Forecast:
        """`error_scales` say how many times as large as at prior weight 1 each row's error is."""

    def critical(self, interval: str, level: float) -> float:
        """The multiple of its standard error that a "confidence" or "prediction" interval spans."""


@dataclass(frozen=True)
class LinearUncertainty:
    """A row d of the design has the coordinates q = d @ `to_orthonormal`."""

    to_orthonormal: Array  # (p, r)
    covariance: Array  # (r, r): the fitted value has the variance qᵀ covariance q
    df: float  # of that variance
    law: ErrorLaw
    prediction_covariance: Array  # (r, r): the same for what the fit adds to a new sample's error

    def forecast(self, model: Any, data: Data, error_scales: Array | float) -> Forecast:
        matrix = model.design.expand(model.design.features(data))
        return self.of_design(matrix, model.coefficients, error_scales)

    def of_design(
        self, matrix: Array, coefficients: Array, error_scales: Array | float
    ) -> Forecast:
        """The same from rows of the design."""
        rows = matrix @ self.to_orthonormal
        of_fit, of_new = (
            np.maximum(np.vecdot(rows @ covariance, rows), 0)
            for covariance in (self.covariance, self.prediction_covariance)
        )
        errors = np.sqrt((self.law.sd * error_scales) ** 2 + of_new)
        return Forecast(
            matrix @ coefficients, np.sqrt(of_fit), errors, self.law.offset * error_scales
        )

    def critical(self, interval: str, level: float) -> float:
        return t_critical(level, self.df) if interval == "confidence" else self.law.critical(level)
