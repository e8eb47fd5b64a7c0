"""How skewed the errors are, as a Yeo-Johnson transformation that makes them symmetric."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, spread_positions
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, without_outliers

# The candidate powers. The one in the middle is 1, which changes nothing.
_POWERS = np.linspace(0, 2, 21)
# No error is less likely than this, per MAD. An outlier then favours no power over another.
_OUTLIER_DENSITY = 0.001
# Errors count as skewed if that raises their log-likelihood by this much.
_EVIDENCE = 2.0
# Errors beyond this many MADs are either a long tail or contamination.
_CENTRAL_MADS = 3.0
# If more than this share lie there, they are contamination. A lognormal has about an eighth.
_LARGEST_TAIL = 0.23
# Contamination is taken to spread evenly over this multiple of its median size.
_CONTAMINATION_SPAN = 4.0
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
        regular = without_outliers(regular, 0, floor)[0]
        centre = float(median(regular))
        if (unit := float(mad_about_zero(regular - centre))) <= EXACT_FLOORS * floor:
            return None
        x = (np.sort(errors)[spread_positions(len(errors), _MOST_POINTS)] - centre) / unit
        x = x.clip(-1e9, 1e9)  # a wild error must not overflow
        logs, far = _log_densities(x), np.abs(x) > _CENTRAL_MADS
        fits, normal = logs.mean(axis=1), logs[len(_POWERS) // 2]
        rival = normal.mean() + _EVIDENCE / samples
        if far.mean() > _LARGEST_TAIL:
            return None
        if far.any():
            # A skew must also explain the far errors better than contamination of their size.
            density = far.mean() / (_CONTAMINATION_SPAN * median(np.abs(x[far])))
            rival = max(rival, np.where(far, np.log(density), normal).mean())
        return cls(float(_POWERS[fits.argmax()]), centre, unit) if fits.max() > rival else None

    def symmetric(self, errors: Array) -> Array:
        """The errors on the scale on which they are symmetric."""
        return _yeo_johnson((errors - self.centre) / self.unit, self.power)

    def errors_at(self, scores: Array) -> Array:
        """The errors that lie so many standard deviations from the mean on the symmetric scale."""
        from scipy.special import inv_boxcox1p

        values = self.mean + self.sd * scores
        sizes = inv_boxcox1p(np.abs(values), np.where(values > 0, self.power, 2 - self.power))
        return self.centre + self.unit * np.sign(values) * sizes


def _log_densities(x: Array) -> Array:
    """(powers, n), if each transformation made the errors normal, apart from outliers."""
    transformed, least = _yeo_johnson(x, _POWERS[:, None]), np.log(_OUTLIER_DENSITY)
    log_slopes = (_POWERS[:, None] - 1) * np.sign(x) * np.log1p(np.abs(x))
    inside = np.broadcast_to(np.abs(x) <= _CENTRAL_MADS, transformed.shape)
    for _ in range(4):
        mean = transformed.mean(axis=1, where=inside, keepdims=True)
        sd = transformed.std(axis=1, where=inside, keepdims=True) + 1e-12
        logs = log_slopes - np.log(sd * np.sqrt(2 * np.pi)) - ((transformed - mean) / sd) ** 2 / 2
        inside = (logs > least) | (np.abs(x) < 1)
    return np.maximum(logs, least)


def _yeo_johnson(x: Array, power: Array | float) -> Array:
    from scipy.special import boxcox1p

    return np.sign(x) * boxcox1p(np.abs(x), np.where(x > 0, power, 2 - power))
