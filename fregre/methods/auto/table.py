"""One table of every view of the curves and the covariates, from which each model takes columns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from fregre.design.columns import products
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.kernels.shift_invariant import PooledFilters, pooled_filters
from fregre.numerics.kernels.views import ROUNDING, Views, views_of
from fregre.numerics.scales import median
from fregre.numerics.sharing import is_sharing, shared

# Copies of a row count once.
FEWEST_ROWS = 5
_BLOCK_ROWS = 1024
# The decompositions of more rows take too much memory to keep.
_SHARED_ROWS = 300

Value = TypeVar("Value")


def blocks(n: int) -> list[slice]:
    """Runs of rows whose tables and kernels take little memory."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, n, _BLOCK_ROWS)]


@dataclass(frozen=True)
class View:
    """A way to preprocess curves."""

    snv: bool = False
    order: int = 0  # of the derivative
    width: int = 0  # 0, 1 or 2 for a narrow, a middling or a wide window
    shift_invariant: bool = False  # in place of the other three


@dataclass(frozen=True)
class Features:
    """Makes the table from `Data`.

    Its columns are the `views` of each functional input in turn, then the covariates, and last
    each input's shift-invariant view.
    """

    steps: tuple[Steps | None, ...]
    views: tuple[Views, ...]
    products: tuple[tuple[int, ...], ...]  # for each covariate, the scalar columns multiplied
    indicators: int  # how many of the first covariates are the levels of factors
    pooled: tuple[PooledFilters | None, ...]

    @classmethod
    def learn(cls, layout: Layout, data: Data, pooled: bool = True) -> "Features":
        pairs = zip(layout.functionals, data.curves, strict=True)
        steps = tuple(None if f.steps is None else f.steps.learn(curves) for f, curves in pairs)
        alone = {p[0] for term in layout.terms for p in term.products if len(p) == 1}
        covariates = [x for x in layout.covariates if alone.intersection(x.columns)]
        levels = [(c,) for x in covariates for c in x.columns[: len(x.levels or ())]]
        numbers = [(c,) for x in covariates if x.levels is None for c in x.columns]
        crossed = dict.fromkeys(p for term in layout.terms for p in term.products if len(p) > 1)
        views = tuple(views_of(functional.grid) for functional in layout.functionals)
        filters = tuple(pooled_filters(each.points) if pooled else None for each in views)
        return cls(steps, views, (*levels, *numbers, *crossed), len(levels), filters)

    @cached_property
    def _spans(self) -> list[Rows]:
        """The columns of each part of the table."""
        sizes = [len(part or ()) for part in (*self.views, self.products, *self.pooled)]
        return [np.arange(end - n, end) for n, end in zip(sizes, accumulate(sizes), strict=True)]

    @cached_property
    def width(self) -> int:
        return sum(map(len, self._spans))

    @property
    def covariates(self) -> Rows:
        """Their columns."""
        return self._spans[len(self.views)]

    def columns(self, position: int, view: View) -> tuple[Rows, Array]:
        """The columns of one view of one functional input, and their places on its grid."""
        views = self.views[position]
        if view.shift_invariant:
            # These columns have no place, so they count as spread over the whole grid.
            columns = self._spans[len(self.views) + 1 + position]
            return columns, np.linspace(views.places.min(), views.places.max(), len(columns))
        own = views.columns(view.snv, view.order, view.width)
        return self._spans[position][own], views.places[own % len(views.places)]

    def prepared(self, data: Data, rows: Rows | slice) -> Data:
        """Some rows in memory, with the learned steps applied to their curves."""
        pairs = zip(self.steps, (np.asarray(c[rows], float) for c in data.curves), strict=True)
        curves = tuple(given if steps is None else steps.apply(given) for steps, given in pairs)
        return Data(curves, data.scalars[rows])

    def table(self, prepared: Data) -> Array:
        parts = [views.apply(c) for views, c in zip(self.views, prepared.curves, strict=True)]
        if self.products:
            parts.append(products(prepared.scalars, self.products))
        parts += [p.apply(c) for p, c in zip(self.pooled, prepared.curves, strict=True) if p]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def sizes(self, prepared: Data, table: Array) -> Array:
        """For each column of the `table`, the size of the numbers that it was computed from."""
        sizes = [views.sizes(c) for views, c in zip(self.views, prepared.curves, strict=True)]
        pooled = [np.full(len(p), s[0]) for p, s in zip(self.pooled, sizes, strict=True) if p]
        return np.concatenate([*sizes, median(np.abs(table[:, self.covariates].T)), *pooled])


@dataclass(frozen=True)
class Table:
    """Training rows in standard order, with a response of about unit spread."""

    features: Features
    values: Array  # (n, features.width)
    y: Array  # (n,), or (responses, n) for responses that share their models
    sampling: Sampling
    floors: Array  # for each column, the spread below which it is rounding error

    @classmethod
    def of(cls, layout: Layout, data: Data, rows: Rows, y: Array, pooled: bool = True) -> "Table":
        """The `rows` of `data`, whose responses are `y`; `pooled` adds the shift-invariant view."""
        features = Features.learn(layout, data.lend(np.sort(rows), layout), pooled)
        values, sizes = np.empty((len(rows), features.width)), []
        for block in blocks(len(rows)):
            prepared = features.prepared(data, rows[block])
            values[block] = features.table(prepared)
            sizes.append(features.sizes(prepared, values[block]))
        weights, groups = (v if v is None else v[rows] for v in (data.weights, data.groups))
        if groups is None or np.ptp(groups) == 0:
            groups = _copies(values, data.y[rows])
        sampling = Sampling.of(len(rows), weights, groups)
        return cls(features, values, y, sampling, ROUNDING * median(np.transpose(sizes)))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> "Table":
        """Distinct rows, ascending."""
        if len(rows) == len(self):
            return self
        sampling = self.sampling.take(rows)
        if sampling.count == 1:
            sampling = Sampling(sampling.weights)
        return Table(self.features, self.values[rows], self.y[..., rows], sampling, self.floors)

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that does not use y, done once for all responses of a call that keep these rows."""
        if not is_sharing() or len(self) > _SHARED_ROWS:
            return compute()
        return shared((self._fingerprint, key), compute)

    @cached_property
    def _fingerprint(self) -> Hashable:
        arrays = self.values, self.sampling.weights, self.sampling.units
        return tuple(hash(array.tobytes()) for array in arrays)

    @cached_property
    def means(self) -> Array:
        return self.sampling.shares @ self.values

    @cached_property
    def spreads(self) -> Array:
        shares = self.sampling.shares
        return np.sqrt(
            sum(shares[b] @ (self.values[b] - self.means) ** 2 for b in blocks(len(self)))
        )

    @cached_property
    def varies(self) -> Mask:
        return self.spreads > self.floors


def _copies(values: Array, y: Array) -> Rows | None:
    """Groups of neighbouring rows that are the same throughout, and would predict each other."""
    same = y[1:] == y[:-1]
    for row in np.flatnonzero(same):
        same[row] = np.array_equal(values[row], values[row + 1])
    groups = np.append(0, np.cumsum(~same))
    return groups if groups[-1] + 1 >= FEWEST_ROWS else None


def in_standard_order(data: Data, rows: Rows) -> Rows:
    """Those of `rows` that have weight, in an order that no unit and no shuffle of them changes."""
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    keys = []
    for values in (data.scalars, data.y[:, None], *data.curves):
        deviations = np.asarray(values[rows], dtype=np.float64)
        deviations -= median(deviations.T)
        distances = np.abs(deviations, out=deviations).sum(axis=1)
        # The keys are rounded, so that rounding error breaks no tie.
        keys.append(np.log(distances / (distances.max() or 1) + 1e-300).round(7))
    return rows[np.lexsort(keys)]
