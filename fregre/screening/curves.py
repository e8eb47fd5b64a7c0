"""What the screen of `fregre_robust` can tell without the response: steps 2 to 4 of its page."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.core.reduction import DIRECTIONS
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.held_out import ridge_leverages
from fregre.numerics.linalg.eigen import leading_eigenpairs
from fregre.numerics.scales import median, tau_scale

# In a distance, this many directions count in full, or a quarter as many as there are rows.
_STRONG_DIRECTIONS = 10
_CORE_SHARE = 0.75
# In median distances: from the core, for an unusual curve; from all others, for one that stands
# alone and for one that never stays.
UNUSUAL, _ALONE, _GLITCH = 2.5, 3.0, 15.0
_PEELS = 12
# Variances below this share of the largest are rounding error.
_RESOLVED = 1e-14


@dataclass(frozen=True)
class Cloud:
    """The curves of one functional input, on their spherical components."""

    points: Array  # (n, r)
    variances: Array  # (r,), robust
    judges: Mask  # the rows that set every median and scale
    folds: list[Rows] | None

    @classmethod
    def learn(cls, coordinates: Array, judges: Mask, folds: list[Rows] | None) -> "Cloud":
        centred = coordinates - judges @ coordinates / judges.sum()
        for _ in range(2):
            squares = np.vecdot(centred, centred)
            near = judges & (squares <= median(squares[judges]) * (1 + 1e-9))
            centred = coordinates - near @ coordinates / near.sum()
        lengths = np.sqrt(np.vecdot(centred, centred))
        if typical := float(median(lengths[judges])):
            directions = centred / np.maximum(lengths, 1e-3 * typical)[:, None]
            points = centred @ principal_axes(directions, DIRECTIONS)[1] / typical
        else:
            points = centred[:, :0]
        points -= median(points[judges].T)
        return cls(points, tau_scale(points[judges].T) ** 2, judges, folds)

    @cached_property
    def _ridges(self) -> Array:
        """The variances at which a quarter, a half and all of the strong directions end."""
        ordered = np.append(np.sort(self.variances)[::-1], 0.0)
        last = min(_STRONG_DIRECTIONS, self.judges.sum() // 4, max(len(self.variances) - 1, 0))
        return np.maximum(ordered[[last // 4, last // 2, last]], 100 * _RESOLVED)

    def outlyingness(self) -> Array:
        """Coordinatewise robust distances, which no cluster of bad curves can mask."""
        squares = (1 / (self.variances + self._ridges[:, None])) @ (self.points**2).T + 1e-9
        return (squares / median(squares[:, self.judges])[:, None]).max(axis=0)

    def distances(self, used: Mask) -> Array:
        """From the other `used` curves, in median distances."""
        if not self.points.size:
            return np.ones(len(used))
        squares = ridge_leverages(self.points, used, len(used) * self._ridges[-1], self.folds)
        return np.sqrt(squares / median(squares[self.judges]))

    def components(self, used: Mask, count: int) -> tuple[Array, Array]:
        """Classical components of the `used` curves, with zeros past their rank.

        Returns the standardised scores of all curves and their squared orthogonal distances,
        both (count, n).
        """
        centred = self.points - used @ self.points / used.sum()
        values, axes = principal_axes(centred[used], count)
        scores = np.zeros((count, len(used)))
        scores[: len(values)] = axes.T @ centred.T
        total = np.vecdot(centred, centred)
        left = np.maximum(total - np.tri(count) @ scores**2, 100 * _RESOLVED * (1 + total))
        scores[: len(values)] /= np.sqrt(values / used.sum())[:, None]
        return scores, left


def principal_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` sums of squares, descending, and their axes as columns."""
    if not rows.any():
        return np.empty(0), rows.T[:, :0]
    is_wide = len(rows) < rows.shape[1]
    values, axes = leading_eigenpairs(rows @ rows.T if is_wide else rows.T @ rows, count)
    rank = np.count_nonzero(values > _RESOLVED * values[0])
    values, axes = values[:rank], axes[:, :rank]
    return values, rows.T @ (axes / np.sqrt(values)) if is_wide else axes


def core_rows(clouds: list[Cloud], judges: Mask) -> Mask:
    """The most ordinary curves."""
    outlyingness = np.max([np.ones(len(judges)), *(c.outlyingness() for c in clouds)], axis=0)
    return outlyingness <= upper_limit(outlyingness[judges], _CORE_SHARE)


def distances(clouds: list[Cloud], used: Mask) -> Array:
    """Each row's largest over the functional inputs."""
    return np.max([np.zeros(len(used)), *(cloud.distances(used) for cloud in clouds)], axis=0)


def admissible_rows(clouds: list[Cloud], usual: Mask, allowed: Mask) -> Iterator[Mask]:
    """The `allowed` rows without the glitches; then without any that no other curve explains."""
    found = np.zeros(len(usual)) if usual[allowed].all() else distances(clouds, allowed)
    for limit in (_GLITCH, _ALONE):
        for _ in range(_PEELS):
            if not (alone := allowed & ~usual & (found > limit)).any():
                break
            allowed = allowed & ~alone
            found = distances(clouds, allowed)
        yield allowed


def upper_limit(values: Array, share: float) -> float:
    """What a `share` of the values do not pass, ties by rounding included."""
    return float(np.sort(values)[int(share * (len(values) - 1) + 0.5)]) * (1 + 1e-9)
