"""Which rows are bad: a mixture of sound rows and three kinds of fault, fitted by EM."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import mad_about_zero

# Degrees of freedom of Student's t, for the errors and log distances of sound rows.
_DF = 5
# Gross errors have this many standard deviations of the response.
_GROSS_SPREAD = 3.0
# Bad curves lie from about this many times the median distance outwards.
_FAR = 2.0
# Bounds on the share of each kind of fault.
_RAREST, _COMMONEST = 0.002, 0.3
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
    errors, spreads, remoteness = evidence.errors, evidence.spreads, evidence.remoteness
    y_spread, squares = max(float(y[kept].std()), floor), (errors / spreads) ** 2
    least = floor / float(np.median(spreads))
    scale = max(float(mad_about_zero(errors / spreads)), least)
    misfits = np.sqrt(squares) / scale

    scatter = max(float(mad_about_zero(remoteness)), _LEAST_SPREAD)
    usual = _log_t(np.maximum(remoteness, 0), scatter, _DF)
    far = -np.logaddexp(0, 10 * (log(_FAR) - remoteness)) - log(2)
    far -= 2 * np.log1p(np.maximum(remoteness - 2, 0))
    unrelated = _log_t(y - y[kept].mean(), y_spread, 2 * _DF)
    gross = _log_t(errors, np.hypot(_GROSS_SPREAD * y_spread, scale * spreads), 4)
    high, low = (np.where(side, gross + log(2), -np.inf) for side in (errors > 0, errors <= 0))
    densities = np.array([usual, unrelated + far, unrelated + usual, high + usual, low + usual])

    shares = np.array([0.85, 0.05, 0.05, 0.025, 0.025])
    for _ in range(_PASSES):
        # That the model cannot foresee a row, as of a rare level, is no evidence against it.
        unforeseen = np.log(np.maximum(spreads * min(scale / y_spread, 1 / np.median(spreads)), 1))
        densities[0] = usual + _log_t(errors, scale * spreads, _DF) + unforeseen
        joint = densities + np.log(shares)[:, None]
        totals = np.logaddexp.reduce(joint)
        chances = np.exp(joint - totals)
        shares = np.clip(chances.mean(axis=1), _RAREST, _COMMONEST)
        shares[1:] /= max(1, shares[1:].sum() / 0.4)
        shares[0] = 1 - shares[1:].sum()
        pulls = squares * (_DF + 1) / (_DF + squares / scale**2)
        scale = max(float(np.sqrt(np.average(pulls, weights=chances[0] + 1e-300))), least)
    return Verdict(chances[0], chances[1] > chances[2:].sum(axis=0), misfits, float(totals.sum()))
