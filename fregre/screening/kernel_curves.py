"""What the kernel screen reads from principal components: distances and bad leverage points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fregre.numerics.arrays import Array, Mask
from fregre.numerics.linalg.eigen import leading_eigenpairs
from fregre.numerics.scales import mad_about_zero, median
from fregre.screening.kernel_settings import KernelScreenSettings

# What lies beyond this many components counts only by its length.
_COMPONENTS = 80
_CONCENTRATION_STEPS = 6


def lowest(values: Array, share: float) -> Mask:
    """This share of the rows, and any that tie with the last of them up to rounding error."""
    return values <= np.quantile(values, share, method="higher") + 1e-7


@dataclass(frozen=True)
class Components:
    """The curves of one functional input, scaled to a total variance of 1."""

    scores: Array  # (n, components), by falling variance
    rest: Array  # (n,) squared orthogonal distances
    settings: KernelScreenSettings

    @classmethod
    def of(cls, curves: Array, settings: KernelScreenSettings) -> Self:
        centred = curves - curves.mean(axis=0)
        centred /= np.linalg.norm(centred) / np.sqrt(len(curves))
        if len(curves) < curves.shape[1]:
            values, vectors = leading_eigenpairs(centred @ centred.T, _COMPONENTS)
            scores = vectors * np.sqrt(np.maximum(values, 0))
        else:
            scores = centred @ leading_eigenpairs(centred.T @ centred, _COMPONENTS)[1]
        rest = np.vecdot(centred, centred) - np.vecdot(scores, scores)
        return cls(scores, np.maximum(rest, 0), settings)

    def _ridge(self, squares: Array, n: int) -> float:
        """Of the descending sums of `squares` of n rows, the last that counts in full."""
        return max(
            float(squares[: min(self.settings.directions, n // 4)][-1]), 1e-8 * squares.sum(), 1e-12
        )

    def log_distances(self, kept: Mask) -> Array:
        """Each curve's log Mahalanobis distance from the other kept ones, less the median."""
        centred, n = self.scores - self.scores[kept].mean(axis=0), int(kept.sum())
        values, axes = np.linalg.eigh(centred[kept].T @ centred[kept])
        ridge = self._ridge(values[::-1], n)
        leverages = 1 / n + (centred @ axes) ** 2 @ (1 / (values + ridge))
        squares = leverages / np.maximum(1 - leverages * kept, 1e-14) + self.rest / ridge
        return np.log(squares / median(squares)) / 2

    def bad_leverage(self, y: Array, usable: Mask) -> Mask:
        """The rows whose curves look like those of a far more extreme response than they have.

        Such rows mask each other, but a ridge regression still gives them its highest or its
        lowest fitted values. So it is repeated without the rows at one end, as in the
        concentration steps of Rousseeuw and Van Driessen (2006).
        """
        most = min(self.settings.directions, len(y) // 4)
        found = self._bad_leverage(y, usable, most)
        if most < self.settings.directions:
            # With few rows, so many directions can fit the bad rows too.
            found |= self._bad_leverage(y, usable, (most + 1) // 2)
        # A single row masks nothing, so the mixture can judge it.
        return found & (found.sum() > 1)

    def _bad_leverage(self, y: Array, usable: Mask, directions: int) -> Mask:
        settings, found = self.settings, np.zeros(len(y), dtype=bool)
        scores = self.scores[:, : 2 * directions]
        design = np.column_stack([np.ones(len(y)), scores])
        ridge = 0.1 * self._ridge(np.sum(scores**2, axis=0)[:directions], len(y))
        penalty = np.diag(np.append(0, np.full(scores.shape[1], ridge)))
        for signed in (y, -y):
            kept = usable
            for _ in range(_CONCENTRATION_STEPS):
                some = design[kept]
                fitted = design @ np.linalg.solve(some.T @ some + penalty, signed[kept] @ some)
                kept = usable & lowest(fitted, 1 - settings.leverage_share)
            offsets, excess = fitted - median(fitted), fitted - signed
            far = offsets > settings.leverage_limit * mad_about_zero(offsets) + settings.error_floor
            wrong = excess > np.maximum(settings.leverage_limit * excess[kept].std(), offsets / 2)
            found |= far & wrong
        return found
