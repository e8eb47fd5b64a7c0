"""The binomial and Poisson families, each with its canonical link, as functions of η."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array

# A mean is taken to be at least this far from the end of its range, as a logarithm needs.
_LEAST_MEAN = 1e-13
_LARGEST_LOGIT, _LARGEST_LOG = 30.0, 300.0


class Family(ABC):
    """A link, a variance and a deviance. Under the canonical link the variance is also dμ/dη."""

    name: str
    title: str
    can_be_overdispersed: bool

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The inverse of the link."""

    @abstractmethod
    def moments(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The residuals y − μ, and the variance, which is never zero."""

    @abstractmethod
    def deviance(self, y: Array, mean: Array) -> Array:
        """That of each row."""

    @abstractmethod
    def saturated_log_likelihood(self, y: Array) -> Array:
        """That of each row at μ = y."""

    @abstractmethod
    def start(self, y: Array) -> Array:
        """A first guess of η."""

    @abstractmethod
    def firth_shift(self, eta: Array) -> Array | float:
        """Half the derivative of the variance by μ. Firth adds it to y, times the leverage."""

    @abstractmethod
    def huber_moments(self, eta: Array, k: float) -> tuple[Array, Array, Array]:
        """E ψ(r), E rψ(r) and E ψ(r)² for Huber's ψ of the Pearson residual r."""

    def separates(self, y: Array, eta: Array) -> bool:
        """Whether these η prove that the likelihood has no maximum."""
        return False

    def deviance_residuals(self, y: Array, mean: Array) -> Array:
        return np.sign(y - mean) * np.sqrt(self.deviance(y, mean))


@dataclass(frozen=True)
class Binomial(Family):
    """Every formula treats the two classes alike, so swapping them only changes signs."""

    name, title, can_be_overdispersed = "binomial", "Logistic", False

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + np.exp(-eta.clip(-_LARGEST_LOG, _LARGEST_LOG)))

    def moments(self, y: Array, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(eta.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        no = 1 / (1 + odds)
        yes = odds * no
        return np.where(y, no, -yes), yes * no

    def deviance(self, y: Array, mean: Array) -> Array:
        return -2 * np.log(np.where(y, mean, 1 - mean).clip(_LEAST_MEAN))

    def saturated_log_likelihood(self, y: Array) -> Array:
        return np.zeros(len(y))

    def start(self, y: Array) -> Array:
        return np.zeros(len(y))

    def firth_shift(self, eta: Array) -> Array:
        return 0.5 - self.mean(eta)

    def huber_moments(self, eta: Array, k: float) -> tuple[Array, Array, Array]:
        root = np.exp(eta.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT) / 2)
        yes, no = 1 / (1 + root**-2), 1 / (1 + root**2)
        up, down = np.minimum(1 / root, k), np.minimum(root, k)
        return yes * up - no * down, (up + down) / (root + 1 / root), yes * up**2 + no * down**2

    def separates(self, y: Array, eta: Array) -> bool:
        return bool(((y - 0.5) * eta).min() > 0)


@dataclass(frozen=True)
class Poisson(Family):
    name, title, can_be_overdispersed = "poisson", "Poisson", True

    def mean(self, eta: Array) -> Array:
        return np.exp(eta.clip(max=_LARGEST_LOG))

    def moments(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta).clip(_LEAST_MEAN)
        return y - mean, mean

    def deviance(self, y: Array, mean: Array) -> Array:
        mean = mean.clip(_LEAST_MEAN)
        return 2 * np.abs(y * np.log(y.clip(1) / mean) - (y - mean))

    def saturated_log_likelihood(self, y: Array) -> Array:
        from scipy.special import gammaln

        return y * np.log(y.clip(1)) - y - gammaln(y + 1)

    def start(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def firth_shift(self, eta: Array) -> float:
        return 0.5

    def huber_moments(self, eta: Array, k: float) -> tuple[Array, Array, Array]:
        """The closed forms of Cantoni and Ronchetti (2001), appendix A."""
        from scipy.special import pdtr

        mean = self.mean(eta).clip(_LEAST_MEAN)
        root = np.sqrt(mean)
        # Counts up to the first limit and above the second are clipped.
        counts = np.floor([mean - k * root, mean + k * root]) - np.arange(3)[:, None, None]
        below = np.where(counts < 0, 0, pdtr(counts.clip(0), mean))
        (low, high), (before_low, before_high) = -np.diff(below, axis=0)
        under, over = below[0, 0], 1 - below[0, 1]
        inside = mean * (before_low - low - before_high + high) + below[1, 1] - below[1, 0]
        return (
            k * (over - under) + root * (low - high),
            k * root * (low + high) + inside,
            k**2 * (under + over) + inside,
        )


FAMILIES = {family.name: family for family in (Binomial(), Poisson())}
