"""The weights of an average of models, from their held-out errors."""

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.scales import MAD_DIVISOR, median

# A model's weight falls with this power of its mean squared error, or one for so many samples.
_POWER, _SAMPLES_PER_POWER = 5, 8
# With this many samples, least squares gets a quarter of the weight; with many, half.
_FEW_SAMPLES = 20
# A row on which most models err by more than this many standard deviations counts less (Huber).
_HUBER = 2.0
# So does one of which they expect more than this many times the usual variance.
_UNFORESEEN = 25.0
_HALVINGS = 5
_TINY = 1e-24


def tempered(errors: Array, variances: Array, sampling: Sampling) -> Array:
    """Errors (models, n), weighted so that no few rows decide between the models."""
    expected = median(variances.T) * sampling.weights
    foreseen = np.minimum(_UNFORESEEN * median(expected) / expected, 1)
    errors = errors * np.sqrt(sampling.weights * foreseen)
    typical = median(np.abs(errors.T))
    limit = _HUBER * median(typical) / MAD_DIVISOR + _TINY
    return errors * np.sqrt(limit / np.maximum(typical, limit))


def merit_weights(errors: Array, power: float = _POWER, priors: Array | float = 1.0) -> Array:
    """Prior times a power of one over the squared error, summing to 1."""
    losses = np.vecdot(errors, errors) + _TINY
    weights = priors * (losses.min() / losses) ** power
    return weights / weights.sum()


def _convex_weights(errors: Array) -> Array:
    """The weights, not negative and summing to 1, with the least squared error."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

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

    The `errors` are `tempered`. Part of the weight goes by merit and `priors`. The rest minimises
    the error on random halves of the rows, which rewards models that err differently. Few samples
    are less trusted with either.
    """
    generator, count = np.random.default_rng(0), sampling.count
    power, share = min(_POWER, count / _SAMPLES_PER_POWER), 0.5 * count / (count + _FEW_SAMPLES)
    total = (1 - share) * merit_weights(errors, power, priors)
    apart = np.zeros(errors.shape)
    for _ in range(_HALVINGS):
        first = generator.permutation(count)[sampling.units] % 2 == 0
        for half in (first, ~first):
            convex = share * _convex_weights(errors[:, half])
            merit = (1 - share) * merit_weights(errors[:, half], power, priors)
            total += convex / (2 * _HALVINGS)
            apart += np.outer(convex + merit, ~half) / _HALVINGS
    return total, apart
