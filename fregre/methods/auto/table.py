"""One table of every view of the curves and the covariates, from which each model takes columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from fregre.design.columns import products
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.kernels.views import ROUNDING, Views, views_of
from fregre.numerics.scales import median

# Independent samples: rows, or groups.
FEWEST_SAMPLES = 5
_BLOCK_ROWS = 1024


def blocks(n: int) -> list[slice]:
    """Runs of rows whose tables and kernels take little memory."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, n, _BLOCK_ROWS)]


@dataclass(frozen=True)
class Features:
    """Takes `Data` to the table: the views of each functional input in turn, then covariates."""

    steps: tuple[Steps | None, ...]
    views: tuple[Views, ...]
    products: tuple[tuple[int, ...], ...]  # for each covariate, the scalar columns multiplied
    indicators: int  # how many of the first covariates are the levels of factors

    @classmethod
    def learn(cls, layout: Layout, data: Data) -> "Features":
        pairs = zip(layout.functionals, data.curves, strict=True)
        steps = tuple(None if f.steps is None else f.steps.learn(curves) for f, curves in pairs)
        levels = [(c,) for x in layout.covariates for c in x.columns[: len(x.levels or ())]]
        numbers = [(c,) for x in layout.covariates if x.levels is None for c in x.columns]
        crossed = dict.fromkeys(p for term in layout.terms for p in term.products if len(p) > 1)
        views = tuple(views_of(functional.grid) for functional in layout.functionals)
        return cls(steps, views, (*levels, *numbers, *crossed), len(levels))

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The first column of each functional input, and of the covariates."""
        return tuple(accumulate(map(len, self.views), initial=0))

    @property
    def width(self) -> int:
        return self.offsets[-1] + len(self.products)

    def prepared(self, data: Data, rows: Rows | slice) -> Data:
        """Some rows in memory, with the learned steps applied to their curves."""
        pairs = zip(self.steps, (np.asarray(c[rows], float) for c in data.curves), strict=True)
        curves = tuple(given if steps is None else steps.apply(given) for steps, given in pairs)
        return Data(curves, data.scalars[rows])

    def table(self, prepared: Data) -> Array:
        parts = [views.apply(c) for views, c in zip(self.views, prepared.curves, strict=True)]
        if self.products:
            parts.append(products(prepared.scalars, self.products))
        return parts[0] if len(parts) == 1 else np.hstack(parts)


@dataclass(frozen=True)
class Table:
    """Training rows, with a response of about unit spread."""

    features: Features
    values: Array  # (n, features.width)
    y: Array
    sampling: Sampling
    floors: Array  # for each column, the spread below which it is rounding error

    @classmethod
    def of(cls, features: Features, data: Data, rows: Rows, y: Array) -> "Table":
        """The `rows` of `data` in standard order, whose responses are `y`."""
        values, sizes = np.empty((len(rows), features.width)), []
        for block in blocks(len(rows)):
            prepared = features.prepared(data, rows[block])
            values[block] = features.table(prepared)
            of_curves = [v.sizes(c) for v, c in zip(features.views, prepared.curves, strict=True)]
            of_covariates = median(np.abs(values[block, features.offsets[-1] :].T))
            sizes.append(np.concatenate([*of_curves, of_covariates]))
        weights, groups = (v if v is None else v[rows] for v in (data.weights, data.groups))
        sampling = Sampling.of(len(rows), weights, _copies(values, y) if groups is None else groups)
        return cls(features, values, y, sampling, ROUNDING * median(np.transpose(sizes)))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Rows) -> "Table":
        """Distinct rows, ascending."""
        if len(rows) == len(self):
            return self
        sampling = self.sampling.take(rows)
        return Table(self.features, self.values[rows], self.y[rows], sampling, self.floors)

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
    return groups if groups[-1] + 1 >= FEWEST_SAMPLES else None


def in_standard_order(data: Data, rows: Rows) -> Rows:
    """Those of `rows` that have weight, in an order that no unit and no shuffle of them changes."""
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    keys = []
    for values in (data.scalars, data.y[:, None], *data.curves):
        deviations = np.asarray(values[rows], dtype=np.float64)
        deviations -= median(deviations.T)
        distances = np.abs(deviations, out=deviations).sum(axis=1)
        # Rounded, so that rounding error breaks no tie.
        keys.append(np.log(distances / (distances.max() or 1) + 1e-300).round(7))
    return rows[np.lexsort(keys)]
