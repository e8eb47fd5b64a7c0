"""One reduction of the curves to principal coordinates, which all folds and rounds share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fregre.design.data import Data
from fregre.design.finite import refuse_non_finite
from fregre.design.layout import FunctionalInput, Layout
from fregre.numerics.arrays import Array, CurveMatrix, Rows
from fregre.numerics.bases.basis import NonFiniteError, Projection
from fregre.numerics.bases.fpca import Fpc, classical_fpca
from fregre.numerics.linalg.blocks import map_rows

# A screen looks at this many leading coordinates of each functional input.
DIRECTIONS = 80
# While all coordinates take at most this many numbers, none is dropped, and nothing is lost.
_EXACT_NUMBERS = 250_000
# A curve with over this many times the usual norm would drown the weak components of the others.
_LARGE = 1e3
# From here on it does so in any fit that learns from it.
_OUTSIZED = 1e8


class OutsizedCurveError(ValueError):
    """One curve is so large that the others are rounding error beside it."""

    def __init__(self, row: int, size: float, name: str | None = None) -> None:
        super().__init__(row, size, name)
        self.row, self.size, self.name = row, size, name

    def __str__(self) -> str:
        return (
            f"The curve of {self.name or f'row {self.row} (rows count from 0)'} is {self.size:.0e} "
            "times as large as the others, whose components are lost beside it. Correct or drop "
            "it, or use fregre_robust, which sets it aside."
        )


@dataclass(frozen=True)
class Coordinates:
    """The leading principal components of all curves of one functional input."""

    curves: CurveMatrix  # after the learned steps
    projection: Projection
    is_exact: bool  # whether they span all the curves
    sizes: Array  # (n,), each curve's norm over the usual one

    @classmethod
    def learn(cls, functional: FunctionalInput, curves: CurveMatrix, width: int) -> "Coordinates":
        """All components of few curves, and `width` of many."""
        basis = functional.basis if functional.basis.is_principal else Fpc()
        sizes = relative_norms(functional, curves)
        if functional.steps is not None:
            ordinary = curves if sizes.max() <= _LARGE else curves[np.flatnonzero(sizes <= _LARGE)]
            curves = functional.steps.learn(ordinary).apply(curves)
            sizes = relative_norms(functional, curves)
        n, m = curves.shape
        is_exact = n * min(n, m) <= _EXACT_NUMBERS
        weights = None if sizes.max() <= _LARGE else (_LARGE / np.maximum(sizes, _LARGE)) ** 2
        quadrature = basis.quadrature(functional.grid)
        try:
            projection = classical_fpca(curves, quadrature, m if is_exact else width, weights)
        except NonFiniteError:
            refuse_non_finite(curves, functional)
        return cls(curves, projection, is_exact, sizes)

    def leading(self, count: int, rows: Rows | None = None) -> Array:
        """The first `count` coordinates, or as many as there are, of some rows or of all."""
        projection = replace(self.projection, rotation=self.projection.rotation[:, :count])
        return projection.scores(self.curves if rows is None else self.curves[rows])

    def at_least(self, width: int) -> Array:
        """Of all rows, every coordinate if they are exact, else the first `width`."""
        return self.leading(self.projection.ncomp if self.is_exact else width)


def reduce_curves(
    layout: Layout, data: Data, coordinates: Sequence[Coordinates | None], width: int
) -> tuple[Layout, Data]:
    """The same model and rows, with coordinates in place of the curves that allow it.

    Principal components do not mind a rotation. Other bases, and steps that learn, need the grid.
    """
    functionals, curves = list(layout.functionals), list(data.curves)
    for j, (functional, found) in enumerate(zip(layout.functionals, coordinates, strict=True)):
        if found is None or functional.steps is not None or not found.projection.ncomp:
            continue
        if functional.basis.is_principal:
            curves[j] = np.ascontiguousarray(found.at_least(width))
            functionals[j] = replace(
                functional,
                grid=np.arange(curves[j].shape[1], dtype=np.float64),
                basis=replace(functional.basis, weighs_grid=False),  # type: ignore[type-var]
            )
    return replace(layout, functionals=tuple(functionals)), replace(data, curves=tuple(curves))


def relative_norms(functional: FunctionalInput, curves: CurveMatrix) -> Array:
    """Each curve's norm over the upper quartile of those that are not zero."""
    norms = map_rows(_norms, curves, 1)[:, 0]
    if not np.isfinite(norms).all():
        refuse_non_finite(curves, functional)
    ordered = np.sort(norms[norms > 0])
    return norms / ordered[3 * (len(ordered) - 1) // 4] if len(ordered) else norms


def refuse_outsized(sizes: Array) -> None:
    """Name a curve beside which all others are rounding error, given `relative_norms`."""
    if sizes.max() > _OUTSIZED:
        raise OutsizedCurveError(int(sizes.argmax()), float(sizes.max()))


def _norms(block: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(np.vecdot(block, block))[:, None]
