"""A kernel on some columns of a table: linear, Matérn 5/2, or their sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from fregre.numerics.arrays import Array, Rows

_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Selection:
    """Some columns of a table, centred and scaled."""

    columns: Annotated[Rows, "columns"]
    centre: Annotated[Array, "columns"]
    scales: Annotated[Array, "columns"]

    def __len__(self) -> int:
        return len(self.columns)

    def __add__(self, other: "Selection") -> "Selection":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Selection(*map(np.concatenate, pairs)) if len(other) else self

    def __mul__(self, factors: Array | float) -> "Selection":
        return Selection(self.columns, self.centre, self.scales * factors)

    def of(self, table: Array) -> Array:
        chosen = table.take(self.columns, axis=1)
        chosen -= self.centre
        chosen *= self.scales
        return chosen


NOTHING = Selection(np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Kernel:
    """k(a, b) = u·u' + amplitude × (1 + r + r²/3) exp(−r), where r = |v − v'|.

    u holds a row's `linear` columns, and v its `curved` ones.
    """

    linear: Selection
    curved: Selection = NOTHING
    amplitude: float = 0.0

    def at(self, table: Array, landmarks: Rows | slice = slice(None)) -> "Expansion":
        """The functions that can be made from the kernel at these rows of the table."""
        return Expansion(self, self.curved.of(table[landmarks if len(self.curved) else slice(0)]))


@dataclass(frozen=True)
class Expansion:
    """The Matérn kernel at each of r anchors, then each linear column."""

    kernel: Kernel
    anchors: Array  # (r, curved columns)

    @cached_property
    def squares(self) -> Array:
        return np.vecdot(self.anchors, self.anchors)

    def matern(self, points: Array) -> Array:
        """(n, r), for n rows of curved columns."""
        values = _matern(points @ self.anchors.T, np.vecdot(points, points), self.squares)
        values *= self.kernel.amplitude
        return values

    def basis(self, table: Array) -> Array:
        """(n, r + linear columns)."""
        linear, curved = self.kernel.linear, self.kernel.curved
        if not len(curved):
            return linear.of(table)
        values = self.matern(curved.of(table))
        return np.hstack([values, linear.of(table)]) if len(linear) else values

    def diagonal(self, basis: Array) -> Array:
        """k(a, a) for each row of `basis`."""
        linear = basis[:, len(self.anchors) :]
        return self.kernel.amplitude + np.vecdot(linear, linear)


def _matern(products: Array, of_points: Array, of_anchors: Array) -> Array:
    """From inner products (..., n, r), which it overwrites, and squares (..., n) and (..., r)."""
    products *= -2
    products += of_anchors[..., None, :]
    products += of_points[..., None]
    distances = np.sqrt(np.maximum(products, 0, out=products), out=products)
    values = distances / 3
    values += 1
    values *= distances
    values += 1
    values *= np.exp(np.negative(distances, out=distances), out=distances)
    return values


class Functions:
    """Several `intercept + coefficients @ basis.T`, in so few NumPy calls that one row is quick.

    All Matérn kernels among them have the same number of anchors.
    """

    def __init__(self, models: Sequence[tuple[Expansion, Array, Array]], width: int) -> None:
        pairs, self.constants = [model[:2] for model in models], np.array([m[2] for m in models])
        self.slopes = np.zeros((*self.constants.shape, width))
        for j, (expansion, coefficients) in enumerate(pairs):
            linear = expansion.kernel.linear
            slopes = coefficients[..., len(expansion.anchors) :] * linear.scales
            self.slopes[j][..., linear.columns] = slopes
            self.constants[j] -= slopes @ linear.centre
        self._curved = np.flatnonzero([len(expansion.anchors) for expansion, _ in pairs])
        curved = [pairs[j] for j in self._curved.tolist()]
        self._columns = sum((e.kernel.curved for e, _ in curved), NOTHING)
        edges = np.cumsum([0, *(len(e.kernel.curved) for e, _ in curved)])
        self._starts, self._spans = edges[:-1], list(map(slice, edges[:-1], edges[1:]))
        self._anchors = [e.anchors.T for e, _ in curved]
        self._squares = np.array([e.squares for e, _ in curved])
        self._coefficients = np.array(
            [e.kernel.amplitude * np.atleast_2d(c)[:, : len(e.anchors)] for e, c in curved]
        )

    def __call__(self, table: Array) -> Array:
        """The values (functions, n), or (functions, responses, n)."""
        values = self.slopes @ table.T + self.constants[..., None]
        for start in range(0, len(table) if self._spans else 0, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            points = self._columns.of(table[rows])
            products = np.empty((len(self._spans), len(points), self._squares.shape[1]))
            for span, anchors, out in zip(self._spans, self._anchors, products, strict=True):
                np.matmul(points[:, span], anchors, out=out)
            squares = np.add.reduceat(points * points, self._starts, axis=1).T
            kernels = _matern(products, squares, self._squares)
            sums = self._coefficients @ kernels.mT
            values[self._curved, ..., rows] += sums.reshape(len(sums), *values.shape[1:-1], -1)
        return values


def matern_kernel(curved: Selection, inverse_length: float, linear: Selection = NOTHING) -> Kernel:
    """A Matérn kernel of this inverse length scale, which falls by 1 over a distance of 1."""
    fall = 1 - (1 + inverse_length + inverse_length**2 / 3) * np.exp(-inverse_length)
    return Kernel(linear, curved * inverse_length, float(1 / fall))
