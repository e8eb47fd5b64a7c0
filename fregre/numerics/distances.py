"""Score distances and orthogonal distances of curves, and their cutoffs for outliers."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases.basis import Projection
from fregre.numerics.scales import median, tau_scale

# About one normally distributed curve in a thousand exceeds each cutoff.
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
        centre = median(scores.T)
        spread = tau_scale((scores - centre).T)
        # If most curves share a score, its robust spread is zero. Its standard deviation is used.
        ordinary = scores.std(axis=0)
        spread = np.where(spread > 1e-8 * ordinary, spread, ordinary)
        return cls(centre, spread, _hotelling_limit(*scores.shape))

    def distances(self, scores: Array) -> Array:
        return np.linalg.norm((scores - self.centre) / self.spread, axis=1)


@dataclass(frozen=True)
class ScoreCloud:
    """The mean and covariance of the scores that are not outliers in their `ScoreSpace`."""

    members: Mask
    centre: Array
    whiten: Array  # (K, K), transforms their matrix of sums of squares to the identity
    cutoff: float

    @classmethod
    def learn(cls, scores: Array, used: Mask) -> "ScoreCloud":
        space = ScoreSpace.learn(scores[used])
        members = used & (space.distances(scores) <= space.cutoff)
        if members.sum() <= max(scores.shape[1] + 2, used.sum() / 2):
            members = used
        centre = scores[members].mean(axis=0)
        sizes = scores[used].std(axis=0)
        unit_free = (scores[members] - centre) / sizes
        spread, axes = np.linalg.eigh(unit_free.T @ unit_free)
        whiten = axes / sizes[:, None] / np.sqrt(np.maximum(spread, 1e-12))
        return cls(members, centre, whiten, _hotelling_limit(members.sum() - 1, len(centre)))

    def distances(self, scores: Array, *, are_own: bool = False) -> Array:
        """Mahalanobis distances. With `are_own`, each member is left out of its own estimate."""
        whitened, n = (scores - self.centre) @ self.whiten, self.members.sum()
        squares = np.vecdot(whitened, whitened)
        if are_own:
            own = squares[self.members] * n / (n - 1)
            squares[self.members] = own / np.maximum(1 - own, 1e-9) * n * (n - 2) / (n - 1) ** 2
        return np.sqrt((n - 1) * squares)


def _hotelling_limit(n: int, ncomp: int) -> float:
    """Hotelling's limit for a new sample, when the centre and spread come from n other samples."""
    from scipy.special import fdtri

    df = max(n - ncomp, 1)
    return float(np.sqrt(ncomp * (n * n - 1) / (n * df) * fdtri(ncomp, df, 1 - _TAIL)))


def distance_cutoff(distances: Array) -> float:
    """The cutoff above which one of these distances counts as unusual.

    It uses the Wilson-Hilferty approximation that their 2/3 powers are normal, as in ROBPCA
    (Hubert, Rousseeuw and Vanden Branden, 2005).
    """
    powers = distances ** (2 / 3)
    centre = median(powers)
    return float((centre + _NORMAL_QUANTILE * tau_scale(powers - centre)) ** 1.5)


def distance_floor(projection: Projection, scores: Array) -> float:
    """The orthogonal distance, above zero, that rounding alone can cause."""
    size = np.sqrt(projection.mean**2 @ projection.quadrature)
    return float(1e-9 * np.abs(scores).mean(axis=0).sum() + 1e-13 * size + 1e-300)


def held_out_distances(distances: Array, scores: Array) -> Array:
    """Approximately the orthogonal distance that each curve would have as a new sample."""
    return distances / np.maximum(1 - score_leverage(scores), 1e-3)


def score_leverage(scores: Array) -> Array:
    """The leverage of each curve among the classical scores of its own set."""
    squares = scores**2
    return 1 / len(scores) + squares @ (1 / squares.sum(axis=0))
