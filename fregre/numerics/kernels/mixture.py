"""Which rows are bad: a mixture of sound rows and three kinds of fault, fitted by EM."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import mad_about_zero, median

# Degrees of freedom of Student's t, for the errors and log distances of sound rows.
_DF = 5
# Gross errors have this many standard deviations of the response.
_GROSS_SPREAD = 3.0
# Bad curves lie from about this many times the median distance outwards.
_FAR = 2.0
# Bounds on the share of each kind of fault.
_RAREST, _COMMONEST = 0.002, 0.3
_MOST_BAD = 0.4
# In the long tail of a skewed response, models fall short by a share of the way out. The shares
# to try, and the log likelihood that one must gain.
_SHORTFALLS, _SHORTFALL_COST = np.array([0, 0.1, 0.2, 0.4, 0.8]), 3.0
_PASSES = 20
# The least spread of log distances.
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Evidence:
    """What models that did not see a row make of it. Every array is (n,)."""

    errors: Array
    spreads: Array  # of the errors, up to a common factor
    remoteness: Array  # the log of the curve's distance from the others, less the median of that


@dataclass(frozen=True)
class Verdict:
    sound: Array  # (n,) the chance that each row is sound
    far: Mask  # (n,) where a bad curve is likelier than a bad response
    misfits: Array  # (n,) absolute errors in robust standard deviations
    log_likelihood: float


def _log_t(values: Array, scale: Array | float, df: int) -> Array:
    constant = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2
    return constant - np.log(scale) - (df + 1) / 2 * np.log1p((values / scale) ** 2 / df)


def weigh(evidence: Evidence, y: Array, kept: Mask, floor: float) -> Verdict:
    """A row is sound, or has another sample's response, a gross error in y, or a bad curve.

    The response of a sound row follows the model. That of the second and the last kind follows
    only the spread of the `kept` responses. Errors below `floor` are rounding error.
    """
    errors, spreads = evidence.errors, evidence.spreads
    y_spread, least = max(float(y[kept].std()), floor), floor / float(median(spreads))
    robust_scale = scale = max(float(mad_about_zero(errors / spreads)), least)
    usual, faults = _fault_densities(evidence, y - y[kept].mean(), y_spread, scale)
    sides, beyond = _outward(y - errors, errors, kept)

    shares = np.array([0.85, 0.05, 0.05, 0.025, 0.025])
    for _ in range(_PASSES):
        # That the model cannot foresee a row, as of a rare level, is no evidence against it.
        unforeseen = np.log(np.maximum(spreads * min(scale / y_spread, 1 / median(spreads)), 1))
        widths = np.hypot(scale * spreads, _SHORTFALLS[:, None] * beyond)
        sound = usual + unforeseen + _log_t(errors, widths, _DF) + log(shares[0])
        bad = faults + np.log(shares[1:, None])
        totals = np.logaddexp(sound, np.logaddexp.reduce(bad))
        # The likeliest shortfall at each end of the range, for each row.
        gains = (
            totals @ np.column_stack([~sides, sides]) - _SHORTFALL_COST * (_SHORTFALLS > 0)[:, None]
        )
        chosen = gains.argmax(axis=0)[sides.astype(np.intp)], np.arange(len(y))
        chances = np.exp(np.vstack([sound[chosen], bad]) - totals[chosen])

        shares = np.clip(chances.mean(axis=1), _RAREST, _COMMONEST)
        shares[1:] /= max(1, shares[1:].sum() / _MOST_BAD)
        shares[0] = 1 - shares[1:].sum()
        squares = (errors / widths[chosen]) ** 2
        pulls = np.average(squares * (_DF + 1) / (_DF + squares), weights=chances[0] + 1e-300)
        scale = max(scale * float(np.sqrt(pulls)), least)
    misfits = np.abs(errors) / np.hypot(robust_scale * spreads, _SHORTFALLS[chosen[0]] * beyond)
    far = chances[1] > chances[2:].sum(axis=0)
    return Verdict(chances[0], far, misfits, float(gains.max(axis=0).sum()))


def _fault_densities(
    evidence: Evidence, deviations: Array, y_spread: float, scale: float
) -> tuple[Array, Array]:
    """The log density of a usual curve's distance, and those (4, n) of whole rows with a fault.

    The faults: a far curve, another's response, and a gross error upwards and downwards.
    """
    errors, remoteness = evidence.errors, evidence.remoteness
    scatter = max(float(mad_about_zero(remoteness)), _LEAST_SPREAD)
    usual = _log_t(np.maximum(remoteness, 0), scatter, _DF)
    far = -np.logaddexp(0, 10 * (log(_FAR) - remoteness)) - log(2)
    far -= 2 * np.log1p(np.maximum(remoteness - 2, 0))
    unrelated = _log_t(deviations, y_spread, 2 * _DF)
    gross = _log_t(errors, np.hypot(_GROSS_SPREAD * y_spread, scale * evidence.spreads), 4)
    high, low = (np.where(side, gross + log(2), -np.inf) for side in (errors > 0, errors <= 0))
    return usual, np.array([unrelated + far, unrelated + usual, high + usual, low + usual])


def _outward(predictions: Array, errors: Array, kept: Mask) -> tuple[Mask, Array]:
    """Which predictions are high, and how far each is from the bulk if y lies further out still."""
    offsets = predictions - median(predictions[kept])
    beyond = np.maximum(np.abs(offsets) - mad_about_zero(offsets[kept]), 0)
    return offsets > 0, np.where((offsets > 0) == (errors > 0), beyond, 0)
