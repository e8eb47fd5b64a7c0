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
    usual, faults = _fault_densities(evidence, y - y[kept].mean(), y_spread, scale, settings)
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

        before, shares = shares, np.clip(chances.mean(axis=1), settings.rarest, settings.commonest)
        shares[1:] /= max(1, shares[1:].sum() / settings.most_set_aside)
        shares[0] = 1 - shares[1:].sum()
        squares, weights = (errors / widths[chosen]) ** 2, chances[0] + 1e-300
        factor = float(np.sqrt(weights @ (squares * (df + 1) / (df + squares)) / weights.sum()))
        scale = max(scale * factor, floor)
        if max(abs(factor - 1), np.abs(shares - before).max()) < 1e-3:
            break
    misfits = np.abs(errors) / np.hypot(robust_scale * spreads, shortfalls[chosen[0], 0] * beyond)
    far = chances[1] > chances[2:].sum(axis=0)
    return Mixture(chances[0], far, misfits, float(gains.max(axis=0).sum()))


def _fault_densities(
    evidence: Evidence,
    deviations: Array,
    y_spread: float,
    scale: float,
    settings: KernelScreenSettings,
) -> tuple[Array, Array]:
    """The log density of a usual curve's distance, and those (4, n) of whole rows with a fault.

    The faults are a far curve, another sample's response, and an error upwards and downwards.
    """
    errors, distances = evidence.errors, evidence.log_distances
    scatter = max(float(mad_about_zero(distances)), settings.least_scatter)
    usual = _log_t(np.maximum(distances, 0), scatter, settings.df)
    far = -np.logaddexp(0, 10 * (log(settings.far) - distances)) - log(2)
    far -= 2 * np.log1p(np.maximum(distances - 2, 0))
    unrelated = _log_t(deviations, y_spread, 2 * settings.df)
    wrong = _log_t(
        errors, np.hypot(settings.outlier_spread * y_spread, scale * evidence.spreads), 4
    )
    high, low = (np.where(side, wrong + log(2), -np.inf) for side in (errors > 0, errors <= 0))
    return usual, np.array([unrelated + far, unrelated + usual, high + usual, low + usual])


def _outward(predictions: Array, errors: Array, kept: Mask) -> tuple[Mask, Array]:
    """Which predictions are high, and how far each is from the bulk if y lies further out still."""
    offsets = predictions - median(predictions[kept])
    beyond = np.maximum(np.abs(offsets) - mad_about_zero(offsets[kept]), 0)
    return offsets > 0, np.where((offsets > 0) == (errors > 0), beyond, 0)
