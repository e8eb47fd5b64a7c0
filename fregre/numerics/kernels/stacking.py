"""The weights of an average of models, from their held-out errors."""

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.scales import MAD_DIVISOR, median

# A model's weight falls with this power of its mean squared error.
_POWER = 5
# A row on which most models err by more than this many standard deviations counts less (Huber).
_HUBER = 2.0
_HALVINGS = 5
_TINY = 1e-24


def tempered(errors: Array, sampling: Sampling) -> Array:
    """Errors (models, n), weighted so that no few rows decide between the models."""
    errors = errors * sampling.roots
    typical = median(np.abs(errors.T))
    limit = _HUBER * median(typical) / MAD_DIVISOR + _TINY
    return errors * np.sqrt(limit / np.maximum(typical, limit))


def merit_weights(errors: Array) -> Array:
    """(least MSE / MSE)⁵, summing to 1."""
    losses = np.vecdot(errors, errors) + _TINY
    weights = (losses.min() / losses) ** _POWER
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


def stack(errors: Array, sampling: Sampling) -> tuple[Array, Array]:
    """Weights (models,), and for each row the weights (models, n) that were found without it.

    Half of the weight goes by merit. The other half minimises the error on random halves of the
    rows, which rewards models that err differently.
    """
    errors, generator = tempered(errors, sampling), np.random.default_rng(0)
    convex, apart = np.zeros(len(errors)), np.zeros(errors.shape)
    for _ in range(_HALVINGS):
        first = generator.permutation(sampling.count)[sampling.units] % 2 == 0
        for half in (first, ~first):
            weights = _convex_weights(errors[:, half])
            convex += weights / (2 * _HALVINGS)
            apart += np.outer(weights + merit_weights(errors[:, half]), ~half) / (2 * _HALVINGS)
    return (convex + merit_weights(errors)) / 2, apart
