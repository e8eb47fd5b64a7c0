"""Which curves are unusual. The screen of `fregre_robust` decides this without the response."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.core.reduction import DIRECTIONS
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.held_out import ridge_leverages
from fregre.numerics.linalg.eigen import leading_eigenpairs
from fregre.numerics.scales import median, tau_scale
from fregre.screening.settings import SETTINGS

# Variances below this share of the largest are rounding error.
_RESOLVED = 1e-14


@dataclass(frozen=True)
class RobustScores:
    """The curves of one functional input, on spherical principal components (Locantore 1999)."""

    points: Array  # (n, r)
    variances: Array  # (r,), robust
    scale_rows: Mask  # the rows used to estimate every median and scale
    folds: list[Rows] | None

    @classmethod
    def learn(
        cls, coordinates: Array, scale_rows: Mask, folds: list[Rows] | None
    ) -> "RobustScores":
        centred = coordinates - scale_rows @ coordinates / scale_rows.sum()
        # Two concentration steps move the centre away from outlying curves.
        for _ in range(2):
            squares = np.vecdot(centred, centred)
            near = scale_rows & (squares <= median(squares[scale_rows]) * (1 + 1e-9))
            centred = coordinates - near @ coordinates / near.sum()
        lengths = np.sqrt(np.vecdot(centred, centred))
        if typical := float(median(lengths[scale_rows])):
            directions = centred / np.maximum(lengths, 1e-3 * typical)[:, None]
            points = centred @ principal_axes(directions, DIRECTIONS)[1] / typical
        else:
            points = centred[:, :0]
        points -= median(points[scale_rows].T)
        return cls(points, tau_scale(points[scale_rows].T) ** 2, scale_rows, folds)

    @cached_property
    def _ridges(self) -> Array:
        """The variances at which a quarter, a half and all of the strong directions end."""
        ordered = np.append(np.sort(self.variances)[::-1], 0.0)
        strong = min(SETTINGS.strong_directions, self.scale_rows.sum() // 4)
        last = min(strong, max(len(self.variances) - 1, 0))
        return np.maximum(ordered[[last // 4, last // 2, last]], 100 * _RESOLVED)

    def outlyingness(self) -> Array:
        """Coordinatewise robust distances, which a cluster of outlying curves cannot mask."""
        squares = (1 / (self.variances + self._ridges[:, None])) @ (self.points**2).T + 1e-9
        return (squares / median(squares[:, self.scale_rows])[:, None]).max(axis=0)

    def distances(self, used: Mask) -> Array:
        """Each curve's distance from the other `used` curves, over the median distance."""
        if not self.points.size:
            return np.ones(len(used))
        squares = ridge_leverages(self.points, used, len(used) * self._ridges[-1], self.folds)
        return np.sqrt(squares / median(squares[self.scale_rows]))

    def components(self, used: Mask, count: int) -> Array:
        """All scores (count, n) on the components of the `used` curves, zero past their rank."""
        centred = self.points - used @ self.points / used.sum()
        values, axes = principal_axes(centred[used], count)
        scores = np.zeros((count, len(used)))
        scores[: len(values)] = (axes / np.sqrt(values / used.sum())).T @ centred.T
        return scores


def principal_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` sums of squares, descending, and their axes as columns."""
    if not rows.any():
        return np.empty(0), rows.T[:, :0]
    is_wide = len(rows) < rows.shape[1]
    values, axes = leading_eigenpairs(rows @ rows.T if is_wide else rows.T @ rows, count)
    rank = np.count_nonzero(values > _RESOLVED * values[0])
    values, axes = values[:rank], axes[:, :rank]
    return values, rows.T @ (axes / np.sqrt(values)) if is_wide else axes


def core_rows(inputs: list[RobustScores], scale_rows: Mask) -> Mask:
    """The rows whose curves lie nearest to the centre."""
    outlyingness = np.max([np.ones(len(scale_rows)), *(c.outlyingness() for c in inputs)], axis=0)
    return outlyingness <= upper_limit(outlyingness[scale_rows], SETTINGS.core_share)


def distances(inputs: list[RobustScores], used: Mask) -> Array:
    """Each row's largest distance from the other `used` rows, over all functional inputs."""
    return np.max([np.zeros(len(used)), *(each.distances(used) for each in inputs)], axis=0)


def admissible_rows(inputs: list[RobustScores], usual: Mask, allowed: Mask) -> Iterator[Mask]:
    """Two sets: the `allowed` rows without glitches, and then also without isolated curves."""
    found = np.zeros(len(usual)) if usual[allowed].all() else distances(inputs, allowed)
    for limit in (SETTINGS.glitch, SETTINGS.isolated):
        for _ in range(SETTINGS.rounds):
            if not (isolated := allowed & ~usual & (found > limit)).any():
                break
            allowed = allowed & ~isolated
            found = distances(inputs, allowed)
        yield allowed


def upper_limit(values: Array, share: float) -> float:
    """The `share` quantile, raised a little so that it includes values that tie by rounding."""
    return float(np.sort(values)[int(share * (len(values) - 1) + 0.5)]) * (1 + 1e-9)
