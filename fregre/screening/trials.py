"""Least squares at every size on some rows, and how all rows look from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.core.identifiability import most_components
from fregre.design.columns import Columns, products
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.held_out import nested_errors
from fregre.numerics.scales import median, rounding_floor, small_sample_factor, tau_scale
from fregre.numerics.trimmed_squares import best_half
from fregre.screening.curves import Cloud

_MOST_COMPONENTS = 40
_ROWS_PER_COLUMN = 3
# A row of more leverage, such as the only one of its level, cannot be checked by the others.
_UNCHECKED = 1e5
# Errors below this share of the response's spread are not told apart.
_FLOOR = 1e-7
# The start has this many components, and tries both halves of the rows along the first few.
_START_COMPONENTS, _ORDERS = 8, 3


@dataclass(frozen=True)
class Trial:
    """Held-out errors of all rows under the models of some, from 1 to K components."""

    used: Mask
    errors: Array  # (K, n)
    best: int  # the position of the size with the least mean absolute error
    leverage: Array  # (n,), at that size
    judges: Mask  # the used rows that set the scale

    @cached_property
    def studentised(self) -> Array:
        return self.errors[self.best] / np.sqrt(1 + self.leverage)


class Trials:
    """The user's terms on principal components, whatever their bases and sizes."""

    def __init__(
        self,
        layout: Layout,
        data: Data,
        clouds: list[Cloud],
        judges: Mask,
        folds: list[Rows] | None,
    ) -> None:
        self.clouds, self.judges, self.folds = clouds, judges, folds
        self._scalars, self._has_intercept = data.scalars, layout.intercept
        positions = list(range(len(clouds)))
        self._fixed = fixed = len(Columns(layout.with_ncomp(dict.fromkeys(positions, 0))))
        room = fixed + (len(data) - fixed) // _ROWS_PER_COLUMN
        rank = max([0, *(cloud.points.shape[1] for cloud in clouds)])
        self.ncomp = max(most_components(layout, positions, room, min(rank, _MOST_COMPONENTS)), 1)
        columns = Columns(layout.with_ncomp(dict.fromkeys(positions, self.ncomp)))
        needed = columns.components_needed.max(axis=1, initial=0)
        self._monomials = [columns.monomials[j] for j in np.argsort(needed, kind="stable")]
        self._sizes = np.cumsum(np.bincount(needed, minlength=self.ncomp + 1))[1:]

        samples = data.y if data.groups is None else np.unique(data.groups + 1j * data.y)
        self.replicates = len(data) / len(samples)  # rows for each sample
        weights = data.weights
        self._row_scale = 1.0 if weights is None else np.sqrt(weights / median(weights))
        self.y = (data.y - self._has_intercept * median(data.y[judges])) * self._row_scale
        self.floor = _FLOOR * float(median(np.abs(self.y[judges]))) + 100 * rounding_floor(data.y)

    def design(self, used: Mask) -> tuple[Array, Array]:
        """The columns (p, n) on components of the `used` curves, the first needed first.

        Also each curve's orthogonal distance at each size (K, n), in median distances.
        """
        features, outside = [], np.zeros((self.ncomp, len(used)))
        for cloud in self.clouds:
            scores, squares = cloud.components(used, self.ncomp)
            features.append(scores)
            outside = np.maximum(outside, squares / median(squares[:, self.judges])[:, None])
        columns = products(np.vstack([*features, self._scalars.T]).T, self._monomials).T
        if self._has_intercept:
            columns[1:] -= (columns[1:] @ used / used.sum())[:, None]
        columns *= self._row_scale
        lengths = np.sqrt(np.vecdot(columns * used, columns))
        lengths = np.where(lengths > 0, lengths, np.abs(columns).max(axis=1))
        return columns / np.maximum(lengths, 1e-300)[:, None], np.sqrt(outside)

    def run(self, columns: Array, used: Mask, is_start: bool = False) -> Trial:
        """Learn from the rows `used`.

        Idle components would help a crowd of bad rows to pass for sound, so the best size is one
        that leaves three samples for each.
        """
        room = self._fixed + (used.sum() / self.replicates - self._fixed) // _ROWS_PER_COLUMN
        count = max(np.count_nonzero(self._sizes <= room), 1)
        sizes = self._sizes[: min(count, (self.ncomp + 1) // 2)] if is_start else self._sizes
        errors, leverages = nested_errors(columns[: sizes[-1]], self.y, used, self.folds, sizes)
        judges = used & self.judges & (leverages[0] < _UNCHECKED)
        judges = judges if judges.any() else used
        best = int((np.abs(errors[:count]) @ judges).argmin())
        return Trial(used, errors, best, leverages[best], judges)

    def best_half(self, columns: Array, pool: Mask) -> Mask:
        """The half of the `pool` that a few components fit best."""
        rows = np.flatnonzero(pool & self.judges)
        size = self._sizes[min(_START_COMPONENTS, (self.ncomp + 1) // 2) - 1]
        design, y = columns[:size, rows], self.y[rows]
        used = np.zeros(len(pool), dtype=bool)
        used[rows] = best_half(design.T, y, np.vstack([y, design[self._fixed :][:_ORDERS]]))
        return used

    def scale(self, errors: Array, trial: Trial) -> Array:
        """The robust scale of a trial's errors along the last axis, widened if they are few."""
        freedom = int(trial.judges.sum() / self.replicates) - trial.best - 1
        scale = tau_scale(errors[..., trial.judges]) * small_sample_factor(freedom)
        return np.maximum(scale, self.floor)
