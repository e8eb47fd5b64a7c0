"""The weights of an average of models, from their held-out errors (stacking; Breiman 1996).

Errors are (models, n), or (models, responses, n).
"""

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.scales import MAD_DIVISOR, median

# A model's weight falls with this power of its mean squared error. With few samples the power is
# lower: one for each so many samples.
_POWER, _SAMPLES_PER_POWER = 5, 8
# With this many samples, least squares gets a quarter of the weight; with many, half.
_FEW_SAMPLES = 20
# A row on which most models err by more than this many standard deviations counts less (Huber).
_HUBER = 2.0
# So does a row for which they expect more than this many times the usual variance.
_LARGE_VARIANCE = 25.0
_HALVINGS = 5
_TINY = 1e-24


def downweighted(errors: Array, variances: Array, sampling: Sampling) -> Array:
    """The errors, scaled down in the few rows that would otherwise decide between the models."""
    expected = median(variances.T) * sampling.weights
    factors = np.minimum(_LARGE_VARIANCE * median(expected) / expected, 1)
    errors = errors * np.sqrt(sampling.weights * factors)
    typical = median(np.linalg.norm(_by_response(errors), axis=1).T)
    limit = _HUBER * median(typical) / MAD_DIVISOR + _TINY
    return errors * np.sqrt(limit / np.maximum(typical, limit))


def _by_response(errors: Array) -> Array:
    return errors.reshape(len(errors), -1, errors.shape[-1])


def effective_samples(errors: Array, sampling: Sampling) -> float:
    """The number of rows over the design effect of their groups (Kish 1965), for a typical model.

    It lies between the number of groups, if their rows err alike, and the number of rows.
    """
    if sampling.groups is None:
        return sampling.count
    typical = median(_by_response(errors).T).T
    between = sum((np.bincount(sampling.groups, each) ** 2).sum() for each in typical)
    n = len(sampling.groups)
    return float(np.clip(n * np.vdot(typical, typical) / (between + _TINY), sampling.count, n))


def merit_weights(errors: Array, power: float = _POWER, priors: Array | float = 1.0) -> Array:
    """The prior times a power of one over the squared error, summing to 1."""
    losses = (errors.reshape(len(errors), -1) ** 2).sum(axis=1) + _TINY
    weights = priors * (losses.min() / losses) ** power
    return weights / weights.sum()


def _convex_weights(errors: Array) -> Array:
    """The weights, not negative and summing to 1, with the least squared error."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    errors = errors.reshape(len(errors), -1)
    gram = errors @ errors.T
    gram /= gram.diagonal().min() + _TINY
    # The slight ridge shares weight evenly between models that are the same.
    gram.flat[:: len(gram) + 1] += 1e-6 * (1 + gram.diagonal())
    # Minimising w'Gw + (1 − Σw)² gives the same weights, up to their sum.
    root = np.linalg.cholesky(gram + 1)
    target = solve_triangular(root, np.ones(len(gram)), lower=True)
    weights = nnls(root.T, target, maxiter=100 * len(gram))[0]
    return weights / weights.sum()


def stack(errors: Array, sampling: Sampling, priors: Array) -> tuple[Array, Array]:
    """Weights (models,), and for each row the weights (models, n) that were found without it.

    The `errors` are `downweighted`. Part of the weight goes by merit and `priors`. The rest
    minimises the error on random halves of the rows, which rewards models that err differently.
    The fewer the samples, the more even are the weights.
    """
    generator, count = np.random.default_rng(0), effective_samples(errors, sampling)
    power, share = min(_POWER, count / _SAMPLES_PER_POWER), 0.5 * count / (count + _FEW_SAMPLES)
    total = (1 - share) * merit_weights(errors, power, priors)
    without_row = np.zeros((len(errors), errors.shape[-1]))
    for _ in range(_HALVINGS):
        first = generator.permutation(sampling.count)[sampling.units] % 2 == 0
        for half in (first, ~first):
            convex = share * _convex_weights(errors[..., half])
            merit = (1 - share) * merit_weights(errors[..., half], power, priors)
            total += convex / (2 * _HALVINGS)
            without_row += np.outer(convex + merit, ~half) / _HALVINGS
    return total, without_row
