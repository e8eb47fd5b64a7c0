"""Turning the scores of classes into probabilities (vector scaling; Guo and others 2017).

The likelihood allows for wrong labels: with some probability, a row has the label of a random
other row. Without that, a few wrong labels would make every probability too cautious.
"""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Mask

# Prior standard deviations of the common slope, of the logarithm of each class's multiple of it,
# and of the intercepts. They keep the estimates finite when the classes are separated.
_SLOPE, _LOG_MULTIPLE, _INTERCEPT = 20.0, 0.3, 2.0
# Without any signal, held-out scores are slightly lower for a row's own class, because that class
# lost a row. The common slope must not turn negative and learn from that.
_LEAST_SLOPE = 1.0
# The share of random labels has a beta prior, as if this many more right labels had been seen.
_RIGHT_LABELS = 9.0


def softmax(logits: Array) -> Array:
    """The probabilities for logits (classes, n)."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Scaling:
    slopes: Array  # (classes,)
    intercepts: Array  # (classes,)
    probabilities: Array  # (classes, n) for the scores that were given
    wrong: Array  # (n,) the probability that the row's label is wrong


def fit_scaling(
    scores: Array, indicators: Mask, weights: Array, set_aside: int | None = None
) -> Scaling:
    """The posterior mode, from held-out `scores` and the `indicators`, both (classes, n).

    Without `set_aside` the aim is to find wrong labels. The prior then holds one of them, because
    few rows cannot tell wrong labels from overlapping classes. For predictions it holds as many as
    were `set_aside`, and also one observation that is spread over all rows and classes, as in
    Platt's scaling, so that a few separated rows do not give certainty.
    """
    from scipy.optimize import minimize

    count = len(scores)
    frequencies = (indicators @ weights / (weights.sum() or 1)) @ indicators
    prior_wrong = 1 if set_aside is None else set_aside
    even = (set_aside is not None) * weights / (count * weights.sum() or 1)
    # The parameters are the share of random labels, and then the others over their prior spreads.
    spreads = np.repeat([1, _SLOPE, _LOG_MULTIPLE, _INTERCEPT], [1, 1, count, count])

    def unpack(standardised: Array) -> tuple[Array, Array, Array, Array, Array]:
        values = standardised * spreads
        slopes, intercepts = values[1] * np.exp(values[2 : 2 + count]), values[2 + count :]
        probabilities = softmax(slopes[:, None] * scores + intercepts[:, None])
        own = (probabilities * indicators).sum(axis=0)
        return slopes, intercepts, probabilities, own, own + values[0] * (frequencies - own)

    def loss(standardised: Array) -> tuple[float, Array]:
        slopes, _, probabilities, own, likelihoods = unpack(standardised)
        share, rest = standardised[0], standardised[1:]
        residuals = (indicators - probabilities) * weights * (1 - share) * own / likelihoods
        residuals += even * (1 - count * probabilities)
        by_slope = slopes * np.vecdot(residuals, scores)
        by_share = weights @ ((frequencies - own) / likelihoods)
        by_share += prior_wrong / share - _RIGHT_LABELS / (1 - share)
        by_rest = np.r_[by_slope.sum() / (_SLOPE * rest[0]), by_slope, residuals.sum(axis=1)]
        log_prior = prior_wrong * np.log(share) + _RIGHT_LABELS * np.log1p(-share) - rest @ rest / 2
        log_prior += (np.log(probabilities + 1e-300) @ even).sum()
        gradient = np.append(-by_share, rest - by_rest * spreads[1:])
        return -float(weights @ np.log(likelihoods) + log_prior), gradient

    start = np.append([0.05, 0.25], np.zeros(2 * count))
    bounds = [(1e-4, 0.5), (_LEAST_SLOPE / _SLOPE, None), *[(-10, 10)] * (2 * count)]
    options = {"ftol": 0, "gtol": 1e-7, "maxcor": 30}
    best = minimize(loss, start, jac=True, bounds=bounds, options=options).x
    slopes, intercepts, probabilities, own, likelihoods = unpack(best)
    return Scaling(
        slopes, intercepts, probabilities, best[0] * frequencies * (1 - own) / likelihoods
    )
