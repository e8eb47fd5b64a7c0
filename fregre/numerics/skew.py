"""How skewed the errors are, as a Yeo-Johnson transformation that makes them symmetric."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, without_outliers

# The candidate powers. The one in the middle is 1, which changes nothing.
_POWERS = np.linspace(0, 2, 21)
# No error is less likely than this, per MAD. An outlier then favours no power over another.
_OUTLIER_DENSITY = 0.003
# Errors count as skewed if that raises their log-likelihood by this much.
_EVIDENCE = 2.0
# If more than this share of the errors are far out, they are contamination and not a tail.
_LARGEST_TAIL = 0.17
_MOST_POINTS = 2000


@dataclass(frozen=True)
class Skew:
    """An error is `centre + unit × x`, where x has this `mean` and `sd` once it is transformed."""

    power: float
    centre: float
    unit: float
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def learn(cls, errors: Array, regular: Array, samples: float, floor: float) -> "Skew | None":
        """Maximum likelihood that ignores outliers; None if the errors may well be symmetric.

        `regular` holds the errors that give the centre and the MAD, and `samples` counts the
        independent errors. Like Raymaekers and Rousseeuw (2021), it makes only the central errors
        normal.
        """
        regular, limit, _ = without_outliers(regular, 0, floor)
        centre = float(median(regular))
        if (unit := float(mad_about_zero(regular - centre))) <= EXACT_FLOORS * floor:
            return None
        if np.mean(np.abs(errors - centre) > limit) > _LARGEST_TAIL:
            return None
        x = (np.sort(errors)[spread_positions(len(errors), _MOST_POINTS)] - centre) / unit
        transformed = _yeo_johnson(x, _POWERS[:, None])
        log_slopes = (_POWERS[:, None] - 1) * np.sign(x) * np.log1p(np.abs(x))
        least = np.log(_OUTLIER_DENSITY * np.sqrt(2 * np.pi))
        inside = np.broadcast_to(np.abs(x) < 3, transformed.shape)
        for _ in range(4):
            mean = transformed.mean(axis=1, where=inside, keepdims=True)
            sd = transformed.std(axis=1, where=inside, keepdims=True) + 1e-12
            logs = log_slopes - np.log(sd) - ((transformed - mean) / sd) ** 2 / 2
            inside = (logs > least) | (np.abs(x) < 1)
        fits = np.maximum(logs, least).mean(axis=1) * samples
        if fits.max() - fits[len(_POWERS) // 2] < _EVIDENCE:
            return None
        return cls(float(_POWERS[fits.argmax()]), centre, unit)

    def symmetric(self, errors: Array) -> Array:
        """The errors on the scale on which they are symmetric."""
        return _yeo_johnson((errors - self.centre) / self.unit, self.power)

    def errors_at(self, scores: Array) -> Array:
        """The errors that lie so many standard deviations from the mean on the symmetric scale."""
        from scipy.special import inv_boxcox1p

        values = self.mean + self.sd * scores
        sizes = inv_boxcox1p(np.abs(values), np.where(values > 0, self.power, 2 - self.power))
        return self.centre + self.unit * np.sign(values) * sizes


def _yeo_johnson(x: Array, power: Array | float) -> Array:
    from scipy.special import boxcox1p

    return np.sign(x) * boxcox1p(np.abs(x), np.where(x > 0, power, 2 - power))
