"""How far curves lie from the bulk, within the components' span and outside it."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.fpca import Basis
from fregre.numerics.scales import median, tau_scale

# Each cutoff is passed by about one normal curve in a thousand.
_TAIL = 1e-3
_NORMAL_QUANTILE = 3.09


@dataclass(frozen=True)
class ScoreSpace:
    """The robust centre and spread of each score, and the distance that counts as unusual."""

    centre: Array
    spread: Array
    cutoff: float

    @classmethod
    def learn(cls, scores: Array) -> "ScoreSpace":
        from scipy.special import fdtri

        n, ncomp = scores.shape
        centre = median(scores.T)
        spread = tau_scale((scores - centre).T)
        # When most curves share a score, its standard deviation is all there is to go by.
        ordinary = scores.std(axis=0)
        spread = np.where(spread > 1e-8 * ordinary, spread, ordinary)
        # Hotelling's limit for a new sample, which allows for estimated centres and spreads.
        freedom = max(n - ncomp, 1)
        limit = ncomp * (n * n - 1) / (n * freedom) * fdtri(ncomp, freedom, 1 - _TAIL)
        return cls(centre, spread, float(np.sqrt(limit)))

    def distances(self, scores: Array) -> Array:
        return np.linalg.norm((scores - self.centre) / self.spread, axis=1)


def orthogonal_cutoff(distances: Array) -> float:
    """The orthogonal distance that counts as unusual among these.

    Their 2/3 powers are close to normal (Wilson and Hilferty), as Hubert, Rousseeuw and Vanden
    Branden (2005) use.
    """
    powers = distances ** (2 / 3)
    centre = median(powers)
    return float((centre + _NORMAL_QUANTILE * tau_scale(powers - centre)) ** 1.5)


def distance_floor(basis: Basis, scores: Array) -> float:
    """The orthogonal distance, above zero, that rounding alone can cause."""
    size = np.sqrt(basis.mean**2 @ basis.weights)
    return float(1e-9 * np.abs(scores).mean(axis=0).sum() + 1e-13 * size + 1e-300)


def held_out_distances(distances: Array, scores: Array) -> Array:
    """Roughly the orthogonal distances that curves would have had outside the training set."""
    return distances / np.maximum(1 - score_leverage(scores), 1e-3)


def score_leverage(scores: Array) -> Array:
    """The leverage of each curve among the classical scores of its own set."""
    squares = scores**2
    return 1 / len(scores) + squares @ (1 / squares.sum(axis=0))
