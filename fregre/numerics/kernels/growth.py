"""How the size of errors changes with the level of the prediction."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.scales import mad_about_zero

# The normal scores of the predictions at which the factor is kept.
_SCORES = np.linspace(-2, 2, 9)
# The prior spreads of the slope and the curvature of the log factor along those scores.
_PRIOR_SPREADS = np.array([0.12, 0.04])
# Errors are raised by this share of their typical size, so that none near zero rules a logarithm.
_LIFT = 0.15
# The variance of that logarithm for normal errors.
_LOG_VARIANCE = 0.5


@dataclass(frozen=True)
class Growth:
    """Factors for a standard deviation: linear between `levels`, and constant beyond them."""

    levels: Annotated[Array, "levels"]
    factors: Annotated[Array, "levels"]

    @classmethod
    def learn(cls, predictions: Array, errors: Array, samples: int) -> "Growth":
        """A ridge regression of log absolute error on a parabola in the predictions' normal scores.

        `samples` counts the independent ones.
        """
        from scipy.special import ndtr

        levels, size = np.quantile(predictions, ndtr(_SCORES)), mad_about_zero(errors)
        if size == 0 or not (np.diff(levels) > 1e-9 * np.ptp(levels)).all():
            return NO_GROWTH
        scores = np.interp(predictions, levels, _SCORES)
        design, logs = _parabola(scores), np.log(np.abs(errors) / size + _LIFT)
        penalty = np.diag(_LOG_VARIANCE * len(errors) / samples / _PRIOR_SPREADS**2)
        slopes = np.linalg.solve(design.T @ design + penalty, design.T @ (logs - logs.mean()))
        return cls(levels, np.exp(_parabola(_SCORES) @ slopes))

    def at(self, predictions: Array) -> Array:
        return np.interp(predictions, self.levels, self.factors)


NO_GROWTH = Growth(np.zeros(1), np.ones(1))


def _parabola(scores: Array) -> Array:
    return np.column_stack([scores, scores**2 - 1])
