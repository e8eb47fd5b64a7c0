"""The screening models: least squares on principal components, fitted to some of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.identifiability import most_components
from fregre.core.splits import assign_folds, generator, splits
from fregre.design.columns import Columns, products
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.held_out import nested_errors
from fregre.numerics.scales import median, rounding_floor, small_sample_factor, tau_scale, untied
from fregre.screening.curves import RobustScores, core_rows, distances
from fregre.screening.settings import SETTINGS

# A row of more leverage, such as the only one of its level, cannot be checked by the others.
_UNCHECKED = 1e5
# Errors below this share of the response's spread count as equal.
_FLOOR = 1e-7


def fingerprints(data: Data) -> Array:
    """A number for each row, equal for equal predictors, whose order ignores their units."""
    found = np.zeros(len(data))
    parts = [*(np.vecdot(curves, curves) for curves in data.curves), *data.scalars.T]
    for position, part in enumerate(parts):
        if (sizes := np.abs(part[part != 0])).size:
            found += np.sqrt(position + 1) * part / median(sizes)
    # Products of equal rows can differ in their last digits.
    fractions, exponents = np.frexp(found)
    return np.ldexp(np.round(fractions, 11), exponents)


class Sample:
    """The rows to screen, and what is known of them before any model is fitted."""

    def __init__(self, layout: Layout, data: Data) -> None:
        self.layout, self.data, self._prints = layout, data, fingerprints(data)
        self.far, self.coded = covariate_outliers(layout, data.scalars)
        # Tied responses fit a constant model exactly, so they must not set the scale of errors.
        self.scale_rows = untied(data.y) & untied(self._prints) & ~self.coded
        is_large = self.scale_rows.sum() >= SETTINGS.fewest_rows
        self.can_be_screened = is_large and is_majority(~self.coded)
        if not self.can_be_screened:
            return
        self.inputs = [RobustScores.learn(x, self.scale_rows, self.folds) for x in data.curves]
        ordinary = self.scale_rows & ~(self.far & is_majority(~self.far & ~self.coded))
        self.may_start = ordinary | ~self.far
        self.core = core_rows(self.inputs, ordinary) & ~self.coded & self.may_start
        self.usual = (distances(self.inputs, self.core) <= SETTINGS.unusual) & ~self.coded

    @cached_property
    def batches(self) -> Array:
        """Masks (groups, n) of the large groups whose rows have responses of their own."""
        groups, y = self.data.groups, self.data.y
        if groups is None:
            return np.empty((0, len(y)), dtype=bool)
        large = np.flatnonzero(np.bincount(groups) > SETTINGS.batch_share * len(y))
        members = groups == large[:, None]
        return members[[len(np.unique(y[rows])) >= SETTINGS.fewest_rows for rows in members]]

    @cached_property
    def folds(self) -> list[Rows] | None:
        """The rows of each fold, which holds whole groups, or None to leave out single rows."""
        if (data := self.data).groups is None:
            return None
        # The rows of a batch may predict each other unless they share a response.
        keys = data.groups + 1j * data.y * self.batches.any(axis=0)
        groups = np.unique(keys, return_inverse=True)[1]
        if groups.max() in (0, len(data) - 1):
            return None
        strata = np.array([self._prints, data.y])
        folds = assign_folds(
            len(data), SETTINGS.folds, generator(None), strata=strata, groups=groups
        )
        return [rows for _, rows in splits(folds)]


def is_majority(rows: Mask) -> bool:
    return bool(2 * rows.sum() > len(rows))


@dataclass(frozen=True)
class HeldOut:
    """The held-out errors of all rows under models of the `used` rows, with 1 to K components."""

    used: Mask
    errors: Array  # (K, n)
    best: int  # the position of the size with the least mean absolute error
    leverage: Array  # (n,), at that size
    scale_rows: Mask  # the used rows that estimate the scale

    @cached_property
    def studentised(self) -> Array:
        return self.errors[self.best] / np.sqrt(1 + self.leverage)


class ScreeningModels:
    """The user's terms on principal components, whatever their own bases and sizes."""

    def __init__(self, sample: Sample, rows_per_column: int = SETTINGS.rows_per_column) -> None:
        layout, data = sample.layout, sample.data
        self.sample, self._rows_per_column = sample, rows_per_column
        positions = list(range(len(sample.inputs)))
        self.fixed = fixed = len(Columns(layout.with_ncomp(dict.fromkeys(positions, 0))))
        room = fixed + (len(data) - fixed) // rows_per_column
        rank = max([0, *(each.points.shape[1] for each in sample.inputs)])
        most = most_components(layout, positions, room, min(rank, SETTINGS.most_components))
        self.ncomp = max(most, 1)
        columns = Columns(layout.with_ncomp(dict.fromkeys(positions, self.ncomp)))
        needed = columns.components_needed.max(axis=1, initial=0)
        self._monomials = [columns.monomials[j] for j in np.argsort(needed, kind="stable")]
        # The number of columns with 1 to K components.
        self.sizes = np.cumsum(np.bincount(needed, minlength=self.ncomp + 1))[1:]

        samples = data.y if data.groups is None else np.unique(data.groups + 1j * data.y)
        self.replicates = len(data) / len(samples)  # rows for each sample
        self.root_weights = np.sqrt(data.weights_or_ones / median(data.weights_or_ones))
        centre = layout.intercept * median(data.y[sample.scale_rows])
        self.y = (data.y - centre) * self.root_weights
        spread = float(median(np.abs(self.y[sample.scale_rows])))
        self.floor = _FLOOR * spread + 100 * rounding_floor(data.y)

    def design(self, used: Mask) -> Array:
        """The columns (p, n) on components of the `used` curves, those of small models first."""
        sample = self.sample
        features = [each.components(used, self.ncomp) for each in sample.inputs]
        columns = products(np.vstack([*features, sample.data.scalars.T]).T, self._monomials).T
        if sample.layout.intercept:
            columns[1:] -= (columns[1:] @ used / used.sum())[:, None]
        columns *= self.root_weights
        lengths = np.sqrt(np.vecdot(columns * used, columns))
        lengths = np.where(lengths > 0, lengths, np.abs(columns).max(axis=1))
        return columns / np.maximum(lengths, 1e-300)[:, None]

    def fit(
        self, columns: Array, used: Mask, most: int | None = None, y: Array | None = None
    ) -> HeldOut:
        """Fit the rows `used` with up to `most` components, to the response or to another `y`.

        Needless components would let outliers fit each other, so the best size must leave a few
        samples for each column.
        """
        room = self.fixed + (used.sum() / self.replicates - self.fixed) // self._rows_per_column
        count = max(np.count_nonzero(self.sizes <= room), 1)
        sizes = self.sizes if most is None else self.sizes[: min(count, most)]
        y = self.y if y is None else y
        errors, leverages = nested_errors(columns[: sizes[-1]], y, used, self.sample.folds, sizes)
        scale_rows = used & self.sample.scale_rows & (leverages[0] < _UNCHECKED)
        scale_rows = scale_rows if scale_rows.any() else used
        best = int((np.abs(errors[:count]) @ scale_rows).argmin())
        return HeldOut(used, errors, best, leverages[best], scale_rows)

    def scale(self, errors: Array, fit: HeldOut) -> Array:
        """The robust scale of a fit's errors along the last axis, widened if they are few."""
        freedom = int(fit.scale_rows.sum() / self.replicates) - fit.best - 1
        scale = tau_scale(errors[..., fit.scale_rows]) * small_sample_factor(freedom)
        return np.maximum(scale, self.floor)
