"""Which rows are outliers: a mixture of regular rows and three kinds of fault, fitted by EM."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import mad_about_zero, median
from fregre.screening.kernel_settings import KernelScreenSettings


@dataclass(frozen=True)
class Evidence:
    """How each row looks to models that did not see it. Every array is (n,)."""

    errors: Array
    spreads: Array  # the standard deviations of the errors, over their median
    log_distances: Array  # of the curves from the other curves, less their median


@dataclass(frozen=True)
class Mixture:
    """The fitted mixture. Every array is (n,)."""

    regular: Array  # the probability that the row is regular
    far: Mask  # whether a bad curve is likelier than a bad response
    misfits: Array  # absolute errors in robust standard deviations
    log_likelihood: float

    @property
    def is_near_even(self) -> bool:
        """Whether the rows with a bad response are about as many as the regular ones."""
        return bool(np.sum((self.regular < 0.5) & ~self.far) > 0.75 * np.sum(self.regular >= 0.5))


def _log_t(values: Array, scale: Array | float, df: int) -> Array:
    constant = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2
    return constant - np.log(scale) - (df + 1) / 2 * np.log1p((values / scale) ** 2 / df)


def fit_mixture(
    evidence: Evidence, y: Array, kept: Mask, settings: KernelScreenSettings
) -> Mixture:
    """A row is regular, or has a bad curve, another sample's response, or an error in its response.

    The response of a regular row follows the models, which have learned from the `kept` rows. With
    a bad curve or another sample's response, it follows only the spread of the kept responses.
    """
    errors, spreads, floor, df = (
        evidence.errors,
        evidence.spreads,
        settings.error_floor,
        settings.df,
    )
    y_spread = max(float(y[kept].std()), floor)
    robust_scale = scale = max(float(mad_about_zero((errors / spreads)[kept])), floor)
    usual, far = _distance_densities(evidence.log_distances, settings)
    unrelated = _log_t(y - y[kept].mean(), y_spread, 2 * df)
    wide = np.hypot(settings.outlier_spread * y_spread, scale * spreads)
    high, low = (_too_high(side * errors, kept, wide, settings) for side in (1, -1))
    faults = np.array([unrelated + far, unrelated + usual, high + usual, low + usual])
    is_high, beyond = _outward(y - errors, errors, kept)
    shortfalls = np.array(settings.shortfalls)[:, None]
    ends, costs = np.column_stack([~is_high, is_high]), settings.shortfall_cost * (shortfalls > 0)

    shares = np.array([0.85, 0.05, 0.05, 0.025, 0.025])
    for _ in range(settings.em_passes):
        # That the models cannot predict a row, as of a rare level, is no evidence against it.
        allowance = np.log(np.maximum(spreads * min(scale / y_spread, 1), 1))
        widths = np.hypot(scale * spreads, shortfalls * beyond)
        regular = usual + allowance + _log_t(errors, widths, df) + log(shares[0])
        bad = faults + np.log(shares[1:, None])
        totals = np.logaddexp(regular, np.logaddexp.reduce(bad))
        # Each row takes the likeliest shortfall at its end of the range.
        gains = totals @ ends - costs
        chosen = gains.argmax(axis=0)[is_high.astype(np.intp)], np.arange(len(y))
        chances = np.exp(np.vstack([regular[chosen], bad]) - totals[chosen])

        before, shares = shares, np.maximum(chances.mean(axis=1), settings.rarest)
        shares[1:] /= max(1, shares[1:].sum() / (1 - settings.least_kept))
        shares[0] = 1 - shares[1:].sum()
        squares, weights = (errors / widths[chosen]) ** 2, chances[0] + 1e-300
        factor = float(np.sqrt(weights @ (squares * (df + 1) / (df + squares)) / weights.sum()))
        scale = max(scale * factor, floor)
        if max(abs(factor - 1), np.abs(shares - before).max()) < 1e-3:
            break
    misfits = np.abs(errors) / np.hypot(robust_scale * spreads, shortfalls[chosen[0], 0] * beyond)
    is_far = chances[1] > chances[2:].sum(axis=0)
    return Mixture(chances[0], is_far, misfits, float(gains.max(axis=0).sum()))


def _distance_densities(distances: Array, settings: KernelScreenSettings) -> tuple[Array, Array]:
    """The log densities of the log distances, for a usual curve and for a bad one."""
    scatter = max(float(mad_about_zero(distances)), settings.least_scatter)
    far = -np.logaddexp(0, 10 * (log(settings.far) - distances)) - log(2)
    far -= 2 * np.log1p(np.maximum(distances - 2, 0))
    return _log_t(np.maximum(distances, 0), scatter, settings.df), far


def _too_high(errors: Array, kept: Mask, spreads: Array, settings: KernelScreenSettings) -> Array:
    """The log density of the errors if their responses are too high.

    It is Student's t with these `spreads`, cut off at zero. The more rows have been set aside on
    this side, the more it takes their centre and spread, which a wrong unit can make enormous.
    It stays wide, or else a level of a discrete response would pass for a cluster of outliers.
    """
    from scipy.special import stdtr

    aside, centre = errors[~kept & (errors > 0)], 0.0
    if share := len(aside) / (len(aside) + settings.prior_rows):
        centre = share * float(median(aside))
        own = np.maximum(mad_about_zero(aside - centre), spreads / 2)
        spreads = np.sqrt((1 - share) * spreads**2 + share * own**2)
    densities = _log_t(errors - centre, spreads, 4) - np.log(stdtr(4, centre / spreads))
    return np.where(errors > 0, densities, -np.inf)


def _outward(predictions: Array, errors: Array, kept: Mask) -> tuple[Mask, Array]:
    """Which predictions are high, and how far each is from the bulk if y lies further out still."""
    offsets = predictions - median(predictions[kept])
    beyond = np.maximum(np.abs(offsets) - mad_about_zero(offsets[kept]), 0)
    return offsets > 0, np.where((offsets > 0) == (errors > 0), beyond, 0)
