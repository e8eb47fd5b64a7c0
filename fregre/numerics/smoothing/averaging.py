"""One coefficient curve, by Bayesian model averaging over its priors and their variances.

The data are t = R b + e, with independent errors of one variance. Under each prior and each
strength, which is the prior's variance, the posterior mean of b is a ridge estimate. These
estimates are weighted by their restricted likelihood. With the weights held fixed, the average is
linear in t and is itself a ridge estimate, whose penalty is a `Penalty`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array

# A strength is the signal's sum of squares over all rows, in error variances. Beyond the last one,
# a Gram matrix cannot tell weak directions from rounding error.
_STRENGTHS = 10.0 ** np.arange(0, 12.1, 0.2)[:, None]
_STRONGEST = 1.001 * _STRENGTHS[-1, 0]
_LEAST_PENALTY = 0.1 / _STRONGEST
_LEAST_FREEDOM = 3.0
# A prior or strength with less weight than this is ignored.
_NEGLIGIBLE = 1e-14
_LEAST_LOG_WEIGHT = -150.0


@dataclass(frozen=True)
class Penalty:
    """The curve is ``factor @ u``, and its penalty is Σ penalty·u²."""

    factor: Array  # (K, K)
    penalty: Array  # (K,), from 0 to 1
    spread: Array  # (K, h), a root of the covariance of u between the priors' own estimates

    @property
    def prior_factor(self) -> Array:
        return self.factor / np.sqrt(self.penalty)


@dataclass(frozen=True)
class Average:
    """The averaged fit to one response."""

    weights: Array  # (strengths, priors), summing to 1
    projections: Array  # of t on the directions of each prior in turn
    fitted: Array  # R b
    mean_variances: Array  # posterior variances along those directions, averaged with the weights
    variance: float  # of an error


class Averager:
    """Holds what does not depend on t, which is one eigendecomposition for each prior."""

    def __init__(
        self, root: Array, priors: Sequence[Array], unexplained: Array, within: Array | None
    ) -> None:
        """`root` (r, K) is R, and `unexplained` is R before it was adjusted for the other curves.

        `within` is the R of the contrasts within groups, if there are groups.
        """
        self._within_determinants = np.zeros((len(_STRENGTHS), len(priors)))
        self._root = root
        directions, values, shares = [], [], []
        for number, prior in enumerate(priors):
            seen = root @ prior
            whole = seen if unexplained is root else unexplained @ prior
            total = float(np.vdot(seen, seen))
            unit = 1 / total if total else 0.0
            spectrum, axes = np.linalg.eigh(seen.T @ seen * unit)
            directions.append(prior @ (axes * np.sqrt(unit)))
            values.append(np.maximum(spectrum, 0))
            shares.append(total / np.vdot(whole, whole) if total else 1.0)
            if within is not None:
                seen = within @ prior
                spectrum = np.maximum(np.linalg.eigvalsh(seen.T @ seen * unit), 0)
                self._within_determinants[:, number] = np.log1p(spectrum * _STRENGTHS).sum(axis=1)
        self._sizes = [len(each) for each in values]
        self._starts = np.cumsum([0, *self._sizes[:-1]])
        self._directions, spectrum = np.hstack(directions), np.concatenate(values)
        self.images = root @ self._directions
        # The posterior variance along each direction, at each strength, in error variances.
        self._variances = 1 / (spectrum + 1 / _STRENGTHS)
        determinants = np.add.reduceat(np.log1p(spectrum * _STRENGTHS), self._starts, axis=1)
        self._log_odds = -determinants / 2
        self._log_odds[np.maximum(_STRONGEST * np.array(shares), 1) < _STRENGTHS] = -np.inf

    def average(
        self, t: Array, beyond: float, rows: float, freedom: float, discount: float, least: float
    ) -> Average:
        """Average the fits to t, given the sum of squares `beyond` that lies outside t.

        `rows` and `freedom` count independent rows and their degrees of freedom. Scans of one
        sample share their y, which is no evidence for a weak signal. The share `discount` of what
        the contrasts within groups add to the determinant is therefore subtracted. The variance of
        an error is taken to be `least` or more.
        """
        projections, total = t @ self.images, float(t @ t) + beyond
        explained = np.add.reduceat(self._variances * projections**2, self._starts, axis=1)
        misfit = np.maximum(total - explained, max(EPSILON * total, 1e-300))
        # Below a signal-to-noise ratio of 1 the prior is flat in the signal's standard deviation.
        log_odds = self._log_odds + np.log(np.minimum(_STRENGTHS / rows, 1)) / 2
        log_odds += discount / 2 * self._within_determinants
        # It is flat in that of the errors too, or exact fits would get unbounded weight.
        freedom = max(freedom, _LEAST_FREEDOM)
        weights = _normalised(log_odds - (freedom - 1) / 2 * np.log(misfit))
        variance = max(float(np.vdot(weights, misfit)) / freedom, least)
        # With the variance held, one penalty gives both the mean and the covariance.
        weights = _normalised(log_odds - misfit / (2 * variance))
        each = np.repeat(weights, self._sizes, axis=1)
        mean_variances = np.vecdot(each.T, self._variances.T)
        fitted = self.images @ (mean_variances * projections)
        return Average(weights, projections, fitted, mean_variances, variance)

    def penalty(self, average: Average) -> Penalty:
        """The one penalty whose ridge estimate is this average."""
        mean_variances = average.mean_variances
        counts = average.weights.sum(axis=0) > _NEGLIGIBLE
        # The roughest prior spans all curves, which keeps the factor square.
        counts[0] = True
        used = np.repeat(counts, self._sizes)
        roots = np.sqrt(mean_variances[used])
        # The mean posterior covariance is upperᵀ upper. Forming it would square its condition.
        stacked = (self._directions[:, used] * roots).T
        mixing, upper = scipy.linalg.qr(stacked, mode="economic", check_finite=False)
        seen = self._root @ upper.T
        information, axes = np.linalg.eigh(seen.T @ seen)

        # In terms of u: the estimate under each prior and strength, less the average.
        scaled, mean = average.projections[used] / roots, average.projections[used] * roots @ mixing
        departures, first = [], 0
        for number in np.flatnonzero(counts):
            start, size = self._starts[number], self._sizes[number]
            weights, own = average.weights[:, number], slice(first, first + size)
            variances = self._variances[weights > _NEGLIGIBLE, start : start + size]
            estimates = variances * scaled[own] @ mixing[own]
            departures.append((estimates - mean) * np.sqrt(weights[weights > _NEGLIGIBLE, None]))
            first += size
        spread = np.vstack(departures) @ axes
        penalty = np.clip(1 - information, _LEAST_PENALTY, 1)
        return Penalty(upper.T @ axes, penalty, spread.T)


def _normalised(log_weights: Array) -> Array:
    weights = np.exp(np.maximum(log_weights - log_weights.max(), _LEAST_LOG_WEIGHT))
    return weights / weights.sum()
