"""A kernel on some columns of a table: linear, Matérn 5/2, or their sum."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True)
class Selection:
    """Some columns of a table, centred and scaled."""

    columns: Rows
    centre: Array
    scales: Array

    def __len__(self) -> int:
        return len(self.columns)

    def __add__(self, other: "Selection") -> "Selection":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Selection(*(np.concatenate(pair) for pair in pairs))

    def __mul__(self, factors: Array | float) -> Self:
        return replace(self, scales=self.scales * factors)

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

    def at(self, landmarks: Array) -> "Expansion":
        """The functions that can be made from the kernel at these rows of the table."""
        return Expansion(self, self.curved.of(landmarks if len(self.curved) else landmarks[:0]))


@dataclass(frozen=True)
class Expansion:
    """The Matérn kernel at each of r anchors, then each linear column."""

    kernel: Kernel
    anchors: Array  # (r, curved columns)

    @cached_property
    def _squares(self) -> Array:
        return np.vecdot(self.anchors, self.anchors)

    def _distances(self, points: Array) -> Array:
        squares = points @ self.anchors.T
        squares *= -2
        squares += self._squares
        squares += np.vecdot(points, points)[:, None]
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def matern(self, points: Array) -> Array:
        """(n, r), for n rows of curved columns."""
        distances = self._distances(points)
        values = distances * (self.kernel.amplitude / 3)
        values += self.kernel.amplitude
        values *= distances
        values += self.kernel.amplitude
        values *= np.exp(np.negative(distances, out=distances), out=distances)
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


def matern_kernel(curved: Selection, reach: float, linear: Selection = NOTHING) -> Kernel:
    """The kernel whose r is `reach` at a distance of 1, where it has then fallen by 1."""
    fall = 1 - (1 + reach + reach**2 / 3) * np.exp(-reach)
    return Kernel(linear, curved * reach, float(1 / fall))
