"""Functional principal components by quadrature.

The components come from the smaller of the two Gram matrices. That squares the condition number,
so components too weak to be resolved beside the first are found in a further round, on curves
from which the strong ones have been removed. The result is as accurate as a full SVD.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix, Rows
from fregre.numerics.bases.basis import Basis, NonFiniteError, Projection
from fregre.numerics.bases.spatial_median import spatial_median
from fregre.numerics.linalg.blocks import (
    SMALL_BYTES,
    SomeRows,
    is_dask,
    is_lazy,
    map_dask_rows,
    sum_blocks,
)
from fregre.numerics.linalg.eigen import dominant_eigenpair, leading_eigenpairs
from fregre.numerics.linalg.threads import all_threads

# An eigenvector is accurate to about 1e-9 if its value is at least this share of the largest.
_RESOLVED = 1e-7
# An eigenvalue below this share of the total is rounding error from removing stronger components.
_NEGLIGIBLE = 1e-22
# With this many components, a dominant one usually forces a second round. If the Gram product takes
# fewer multiplications than the limit below, the first round then finds the dominant one alone.
_MANY = 12
_CHEAP_GRAM = 5e6


@dataclass(frozen=True)
class Fpc(Basis):
    """The leading principal components."""

    name, score_prefix = "fpc", "PC"
    is_principal = True
    method: str = "classical"
    weighs_grid: bool = True  # False for plain principal components, as R's ``fdata2pc`` has them

    def quadrature(self, grid: Array) -> Array:
        return super().quadrature(grid) if self.weighs_grid else np.ones(len(grid))

    def learn(
        self, curves: CurveMatrix, grid: Array, ncomp: int, y: Array, weights: Array | None
    ) -> Projection:
        return FPCA_METHODS[self.method](curves, self.quadrature(grid), ncomp, weights)


def classical_fpca(
    curves: CurveMatrix, quadrature: Array, ncomp: int, weights: Array | None = None
) -> Projection:
    """The leading `ncomp` components about the mean; fewer if the curves' rank is lower.

    A curve of weight w counts as w copies of it.
    """
    total = len(curves) if weights is None else float(weights.sum())
    with np.errstate(invalid="ignore", over="ignore"):
        rows = curves if weights is None else _scaled_rows(curves, np.asarray, weights)
        mean = sum_blocks(_column_sums, rows) / total
        mean_squares = total * float(mean**2 @ quadrature)
    if not np.isfinite(mean_squares):
        raise NonFiniteError
    centre = partial(np.add, -mean)
    if weights is None:
        rotation = _rotation(curves, quadrature, ncomp, centre, mean_squares, mean)
    else:
        rows = _scaled_rows(curves, centre, np.sqrt(weights))
        rotation = _rotation(rows, quadrature, ncomp, np.array, mean_squares)
    return Projection(mean, rotation, quadrature)


def spherical_fpca(
    curves: CurveMatrix, quadrature: Array, ncomp: int, weights: Array | None = None
) -> Projection:
    """Spherical principal components (Locantore and others, 1999).

    They are the components of the curves' directions from their spatial median, so a curve far
    from the centre has no more influence than any other.
    """
    centre, typical = spatial_median(curves, quadrature, weights)
    if not np.isfinite(typical):
        raise NonFiniteError
    if typical == 0:
        return Projection(centre, np.empty((len(centre), 0)), quadrature)
    prepare: Any = partial(_directions, centre=centre, quadrature=quadrature, near=1e-3 * typical)
    total = len(curves) if weights is None else float(weights.sum())
    mean_squares = total * float(centre**2 @ quadrature) / typical**2
    if weights is not None:
        curves, prepare = _scaled_rows(curves, prepare, np.sqrt(weights)), np.array
    rotation = _rotation(curves, quadrature, ncomp, prepare, mean_squares)
    return Projection(centre, rotation, quadrature)


FPCA_METHODS = {"classical": classical_fpca, "spherical": spherical_fpca}


@dataclass(frozen=True)
class _ScaledRows(SomeRows):
    """`prepare` of a matrix times a factor for each row, computed a block at a time."""

    prepare: Callable[[Array], Array]
    factors: Array

    def __getitem__(self, block: slice | Rows) -> Array:
        return self.prepare(np.asarray(self.matrix[block], np.float64)) * self.factors[block, None]


def _scaled_rows(
    curves: CurveMatrix, prepare: Callable[[Array], Array], factors: Array
) -> CurveMatrix:
    if is_dask(curves):
        return map_dask_rows(prepare, curves, curves.shape[1]) * factors[:, None]
    return _ScaledRows(curves, np.arange(len(curves)), prepare, factors)


def _column_sums(block: Array) -> Array:
    return np.ones(len(block)) @ block


def _directions(block: Array, centre: Array, quadrature: Array, near: float) -> Array:
    # A curve at the centre has no direction, so its length falls to zero within `near` of it.
    centred = block - centre
    centred /= np.maximum(np.sqrt(centred**2 @ quadrature), near)[:, None]
    return centred


def _rotation(
    curves: CurveMatrix,
    quadrature: Array,
    ncomp: int,
    prepare: Callable[[Array], Array],
    mean_squares: float,
    mean: Array | None = None,
) -> Array:
    """Leading components of the rows `prepare(curves)`, which returns a new array.

    `mean_squares` is the sum of squares that `prepare` took away, which sets the rounding level.
    `mean` is given when `prepare` only subtracts it.
    """
    n, m = curves.shape
    root = np.sqrt(quadrature)
    wanted = min(ncomp, n - 1, m)
    found = np.empty((m, 0))
    wide = None
    if n < m and not is_lazy(curves):
        wide = prepare(np.asarray(curves, dtype=np.float64))
        wide *= root
    # Centring the Gram matrix instead of the curves saves a pass, at some cost in resolution.
    raw = wide is None and mean is not None and _is_large_float64(curves)
    negligible = None

    while found.shape[1] < wanted:
        with np.errstate(over="ignore", invalid="ignore"), all_threads(n * m * min(n, m)):
            if wide is not None:
                gram = wide @ wide.T
            elif raw:
                gram = curves.T @ curves
            else:
                gram = sum_blocks(partial(_block_gram, prepare, found, root), curves)
            if wide is None:
                gram *= root
                gram *= root[:, None]
        if raw:
            gram = scipy.linalg.blas.dger(-n, mean * root, mean * root, a=gram.T, overwrite_a=True)
        total = float(gram.trace())
        if not np.isfinite(total):
            raise NonFiniteError
        if raw and total <= _RESOLVED * mean_squares:
            raw = False
            continue
        if negligible is None:
            negligible = _NEGLIGIBLE * total + (100 * EPSILON) ** 2 * mean_squares
        if total <= negligible:
            break

        pairs = None
        if wanted >= _MANY and not found.size and curves.size * len(gram) < _CHEAP_GRAM:
            pairs = dominant_eigenpair(gram)
        values, vectors = pairs or leading_eigenpairs(gram, wanted - found.shape[1])
        # Rounding errors of the mean's squares spread over all directions.
        resolution = _RESOLVED * (values[0] + raw * 0.1 * mean_squares)
        resolved = np.count_nonzero(values > max(resolution, negligible))
        if resolved == 0 and not raw:
            break
        raw = False
        vectors = vectors[:, :resolved]
        if wide is not None:
            vectors = wide.T @ (vectors / np.sqrt(values[:resolved]))
            if found.shape[1] + resolved < wanted:
                wide -= (wide @ vectors) @ vectors.T
        if found.size:
            vectors = vectors - found @ (found.T @ vectors)
        found = np.concatenate([found, vectors], axis=1)

    # The sign of an eigenvector is arbitrary: make its largest entry positive.
    largest = found[np.abs(found).argmax(axis=0), np.arange(found.shape[1])]
    return found * np.sign(largest) / root[:, None]


def _is_large_float64(curves: CurveMatrix) -> bool:
    return not is_lazy(curves) and curves.dtype == np.float64 and curves.nbytes > SMALL_BYTES / 2


def _block_gram(
    prepare: Callable[[Array], Array], found: Array, root: Array, block: Array
) -> Array:
    rows = prepare(block)
    if found.size:
        rows -= (rows @ (found * root[:, None])) @ (found.T / root)
    return rows.T @ rows
