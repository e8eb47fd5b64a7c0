"""The directions of PLS with one response, for many weightings of the same rows at once.

The weight vectors span the Krylov space of XᵀWX and XᵀWy, after some fixed columns such as the
intercept have been regressed out of X and y. They come from the bidiagonalisation of Golub and
Kahan (1965), with each weight vector orthogonalised against all earlier ones. The curves are only
multiplied and never deflated, so the folds of a cross-validation share each product.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix, Rows, row_slices, spread_positions
from fregre.numerics.bases.basis import NonFiniteError
from fregre.numerics.linalg.blocks import is_dask, is_plain, multiply
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import all_threads

# Once the gradient is this small beside ‖X‖‖y‖, least squares is solved and rounding takes over.
_CONVERGED = 1e-13
# A direction with this share of the largest variance lies outside the span of the curves.
_NEGLIGIBLE = 1e-22
# A Gram matrix loses the digits of a direction whose variance is a small share of its trace.
# These shares leave about eight digits of a fit, and five of a held-out prediction.
_RESOLVED_IN_FIT = 1e-8
_RESOLVED_IN_FOLDS = 1e-11

# These sizes count numbers, not bytes. They affect the speed but not the result.
_FEWEST_FOR_GRAM = 80_000  # smaller curves are quicker without Gram matrices
_CACHED_CURVES = 1_500_000  # larger curves do not stay in a processor's cache between products
_MOST_IN_GRAMS = 40_000_000  # the Gram matrices of all folds together
_CACHED_GRAMS = 3_000_000  # those that fit in a processor's cache together
_BLOCK = 6_000_000  # a block of curves
_BATCH = 4_000_000  # the work arrays of one batch of problems
# BLAS multiplies thin matrices quickest in pieces so small that it need not repack them.
_SMALL_PRODUCT = 600_000
_FEWEST_SLAB_ROWS = 12
_PANEL_COLUMNS = 16
# A single problem of up to this size is quicker on a copy of the curves, residualised once.
_MOST_COPIED = 100_000


@dataclass(frozen=True)
class Regression:
    """What all the weightings share."""

    curves: CurveMatrix  # (n, m)
    quadrature: Array  # (m,), the same weight for every grid point
    y: Array  # (n,)
    fixed: Array  # (n, q): a column of ones, then whatever else is in the model


class Components(NamedTuple):
    """K components of each of B problems. Those past a problem's count are zero."""

    vectors: Array  # (B, K, m): curves times these are the scores
    loadings: Array  # (B, K, m): the regression of the curves on each score
    slopes: Array  # (B, K): of y on each score
    counts: Rows  # (B,)
    least_variance: Array  # (B,): the smallest sum of squares along any vector, at unit length


class Residualiser:
    """Regresses the fixed columns out of y and other values, under each of B weightings."""

    def __init__(self, regression: Regression, weights: Array) -> None:
        fixed, self.weights = regression.fixed, weights
        # (B, q, n), orthonormal under each row of weights.
        self.basis = np.zeros((len(weights), *fixed.T.shape))
        if fixed.shape[1] == 1:
            self.basis += weights.sum(axis=1)[:, None, None] ** -0.5
        else:
            for basis, root in zip(self.basis, np.sqrt(weights), strict=True):
                factored = orthonormalise((fixed.T * root).T)
                basis[: len(factored.columns)] = factored.inverse.T @ fixed.T[factored.columns]
        self.weighted_basis = self.basis * weights[:, None]
        self._shares = self.weighted_basis[:, 0] * self.basis[:, 0]
        self.y = self.remove(regression.y + np.zeros(weights.shape))

    def remove(self, values: Array) -> Array:
        """Take the fixed columns out of (B, n) values, in place."""
        # The second pass takes out what rounding left of a large mean.
        for _ in range(2):
            if self.basis.shape[1] == 1:
                values -= np.vecdot(self._shares, values)[:, None]
            else:
                values -= (values[:, None] @ self.weighted_basis.mT @ self.basis)[:, 0]
        return values

    @property
    def factors(self) -> Array:
        """(B, 1 + q, n). Times the curves, they give XᵀWy and the curves' fixed part."""
        return np.concatenate([(self.weights * self.y)[:, None], self.weighted_basis], axis=1)


class WeightedPls:
    """PLS under each row of (B, n) `weights`. A sample of weight 0 does not affect that fit."""

    def __init__(self, regression: Regression, weights: Array, ncomp: int) -> None:
        self.regression, self.fixed = regression, Residualiser(regression, weights)
        count, curves = len(weights), regression.curves
        if _grams_are_quicker(curves, count, ncomp) and (folds := _as_folds(weights)) is not None:
            grams = _Grams(curves, self.fixed, folds)
            self.components, self._fixed_part = grams.components(ncomp), grams.fixed_part
            resolved = _RESOLVED_IN_FIT if count == 1 else _RESOLVED_IN_FOLDS
            if self.components.least_variance.min() > resolved * grams.trace:
                return
        crossed = premultiply(self.fixed.factors.reshape(-1, len(curves)), curves)
        crossed = crossed.reshape(count, -1, curves.shape[1])
        self._fixed_part = crossed[:, 1:]
        with np.errstate(invalid="ignore", over="ignore"):
            times_gram = _by_products(curves, self.fixed, self._fixed_part)
            rounding = (100 * EPSILON) ** 2 * np.vecdot(crossed[:, 1], crossed[:, 1])
        squares = np.vecdot(weights, self.fixed.y**2)
        self.components = _bidiagonalise(times_gram, crossed[:, 0], squares, ncomp, rounding)

    @property
    def means(self) -> Array:
        """(B, m): the weighted mean curves."""
        return self._fixed_part[:, 0] * self.fixed.basis[:, 0, :1]

    def predict(self, row_sets: Sequence[Rows]) -> list[Array]:
        """Least-squares predictions (K, rows) at each size, of each problem's ascending rows."""
        fixed, regression = self.fixed, self.regression
        steps = self.components.vectors * self.components.slopes[:, :, None]
        offsets, baselines = steps @ self._fixed_part.mT, regression.y - fixed.y
        running_sums = np.tri(steps.shape[1])  # a product with it is quicker than cumsum
        parts: list[list[Array]] = [[] for _ in row_sets]
        for span, block in _blocks(regression.curves):
            for b, rows in enumerate(row_sets):
                if len(block) < len(regression.y):
                    rows = rows[(rows >= span.start) & (rows < span.stop)]
                gains = steps[b] @ block[rows - span.start].T - offsets[b] @ fixed.basis[b][:, rows]
                gains[0] += baselines[b, rows]
                parts[b].append(running_sums @ gains)
        return [part[0] if len(part) == 1 else np.concatenate(part, axis=1) for part in parts]


def batch_size(regression: Regression, ncomp: int) -> int:
    """How many weightings to run at once. The usual ten folds stay together where they can."""
    (n, m), q = regression.curves.shape, regression.fixed.shape[1]
    return max(_BATCH // (n * (3 * q + 4) + 3 * ncomp * m), 10 if 10 * q < m else 1)


def _grams_are_quicker(curves: CurveMatrix, count: int, ncomp: int) -> bool:
    n, m = curves.shape
    if count * m * m > _MOST_IN_GRAMS or m > n:
        return False
    if not is_plain(curves) or count == 1:
        return not is_plain(curves)
    if n * m > _CACHED_CURVES:
        return m < 80 * ncomp
    # Both sides are costs, in units of one product with the curves.
    if n * m < _FEWEST_FOR_GRAM or m / 45 + 3 + 1.3 * ncomp * m / n > ncomp:
        return False
    # Products are quick here too, so Gram matrices are used only if they keep nine digits.
    # The weakest direction of a small sample of the curves shows that in advance.
    sample = curves[spread_positions(n, min(2 * ncomp, m // 2 + 2))]
    with np.errstate(invalid="ignore", over="ignore"):
        gram = (centred := sample - sample.mean(axis=0)) @ centred.T
    return np.isfinite(gram).all() and np.linalg.eigvalsh(gram)[1] > _RESOLVED_IN_FIT * gram.trace()


def _as_folds(weights: Array) -> Rows | None:
    """Which problem leaves each row out, if the weightings differ in nothing else."""
    folds = weights.argmin(axis=0)
    as_folds = weights.max(axis=0) * (folds != np.arange(len(weights))[:, None])
    return folds if len(weights) == 1 or np.array_equal(weights, as_folds) else None


def _by_products(
    curves: CurveMatrix, fixed: Residualiser, fixed_part: Array
) -> Callable[[Array], Array]:
    """A function that multiplies (B, m) vectors by XᵀWX, by way of the scores."""
    weights = fixed.weights
    if not is_plain(curves):
        scores_of = partial(multiply, curves)
        return lambda vectors: premultiply(fixed.remove(scores_of(vectors.T).T) * weights, curves)
    if len(weights) == 1 and curves.size <= _MOST_COPIED:
        rows = fixed.basis[0].T.dot(-fixed_part[0])
        rows += curves
        if (weights != 1).any():
            rows *= np.sqrt(weights.T)
        return lambda vectors: vectors.dot(rows.T).dot(rows)

    height = _SMALL_PRODUCT // (len(weights) * curves.shape[1])
    if len(weights) == 1 or height < _FEWEST_SLAB_ROWS:
        height = len(curves)
    slabs = [(span, curves[span]) for span in row_slices(len(curves), height)]
    scores = np.empty(weights.shape)

    def times_gram(vectors: Array) -> Array:
        for span, slab in slabs:
            np.matmul(vectors, slab.T, out=scores[:, span])
        np.multiply(fixed.remove(scores), weights, out=scores)
        products = scores[:, :height] @ slabs[0][1]
        for span, slab in slabs[1:]:
            products += scores[:, span] @ slab
        return products

    return times_gram


class _Grams:
    """The Gram matrix of the rows outside each fold, from one pass. One fold means all rows."""

    def __init__(self, curves: CurveMatrix, fixed: Residualiser, folds: Rows) -> None:
        blas, factors, weights = scipy.linalg.blas, fixed.factors, fixed.weights.max(axis=0)
        count, m = len(factors), curves.shape[1]
        self._fixed = fixed
        # BLAS reads and writes one triangle of each, in Fortran order.
        self._grams = grams = np.zeros((count, m, m)).mT
        flat, roots = factors.reshape(-1, len(folds)), np.sqrt(weights)
        crossed, centre = np.zeros((m, len(flat)), order="F"), None
        with np.errstate(invalid="ignore", over="ignore"), all_threads(curves.size * m):
            for rows, block in _blocks(curves):
                centre = block[:: 1 + len(block) // 64].mean(axis=0) if centre is None else centre
                for fold in range(count):
                    if not len(held := (folds[rows] == fold).nonzero()[0]):
                        continue
                    some, root = block[held], roots[rows][held]
                    some -= centre
                    blas.dgemm(1.0, some.T, flat[:, rows].T[held], 1.0, crossed, overwrite_c=True)
                    if (root != 1).any():
                        some *= root[:, None]
                    blas.dsyrk(1.0, some.T, 1.0, grams[fold], overwrite_c=True)
            self.trace = float(np.einsum("bii->", grams))
            # A few columns at a time, down to the diagonal, so that each is fetched once.
            for first in range(0, m, _PANEL_COLUMNS) if count > 1 else ():
                last = first + _PANEL_COLUMNS
                panel = grams.mT[:, first:last, :last]
                np.subtract(panel.sum(axis=0), panel, out=panel)
        crossed = crossed.T.reshape(count, -1, m)
        self._gradients, self._centred_part = crossed[:, 0], crossed[:, 1:]
        self.fixed_part = self._centred_part + fixed.weighted_basis.sum(axis=2)[:, :, None] * centre

    def components(self, ncomp: int) -> Components:
        """Solve a few folds at a time, so that their matrices stay in the processor's cache."""
        step = max(_CACHED_GRAMS // self._grams[0].size, 1)
        parts = [self._of_some(batch, ncomp) for batch in row_slices(len(self._grams), step)]
        return Components(*map(np.concatenate, zip(*parts, strict=True)))

    def _of_some(self, batch: slice, ncomp: int) -> Components:
        grams, part, symv = self._grams[batch], self._centred_part[batch], scipy.linalg.blas.dsymv

        def times_gram(vectors: Array) -> Array:
            products = (vectors[:, None] @ part.mT @ part)[:, 0]
            for gram, vector, product in zip(grams, vectors, products, strict=True):
                symv(1.0, gram, vector, -1.0, product, overwrite_y=True)
            return products

        squares = np.vecdot(self._fixed.weights[batch], self._fixed.y[batch] ** 2)
        return _bidiagonalise(times_gram, self._gradients[batch], squares, ncomp)


def _bidiagonalise(
    times_gram: Callable[[Array], Array],
    gradients: Array,
    y_squares: Array,
    ncomp: int,
    rounding: Array | float = 0.0,
) -> Components:
    """The components, from (B, m) XᵀWy and a function that multiplies (B, m) vectors by XᵀWX.

    `rounding` is the sum of squares that taking out the mean curve may leave in any direction.
    """
    if not np.isfinite(gradients).all():
        raise NonFiniteError
    count, m = gradients.shape
    units, vectors, loadings = np.empty((3, ncomp, count, m))
    lengths, squares = np.empty((2, ncomp, count))

    # A problem that has converged goes on to produce noise or NaN, which is removed afterwards.
    with np.errstate(all="ignore"):
        rest, vector, earlier = gradients, 0.0, units.transpose(1, 0, 2)
        for k in range(ncomp):
            if k and count == 1:
                rest -= rest.dot(units[:k, 0].T).dot(units[:k, 0])
            elif k:
                rest -= ((earlier[:, :k] @ rest[:, :, None]).mT @ earlier[:, :k])[:, 0]
            length = np.sqrt(np.vecdot(rest, rest), lengths[k])[:, None]
            unit = np.divide(rest, length, units[k])
            vector = np.add(unit, length * vector, vectors[k])
            product = times_gram(vector)
            square = np.vecdot(vector, product, squares[k])[:, None]
            rest = unit - np.divide(product, square, loadings[k])

        sizes = lengths.cumprod(axis=0)
        variances = squares / np.vecdot(vectors, vectors)
        if np.isinf(variances[0]).any():
            raise NonFiniteError
        strongest = np.fmax.accumulate(variances)
        unsolved = sizes > _CONVERGED * np.sqrt(strongest * y_squares)
        varies = np.abs(variances) > _NEGLIGIBLE * strongest + rounding
        alive = np.logical_and.accumulate(unsolved & varies)
        slopes = np.where(alive, sizes / squares, 0)
    if not alive[-1].all():
        vectors[~alive] = loadings[~alive] = 0
    least = variances.min(axis=0, where=alive, initial=np.inf)
    by_problem = vectors.swapaxes(0, 1), loadings.swapaxes(0, 1), slopes.T
    return Components(*by_problem, alive.sum(axis=0), least)


def _blocks(curves: CurveMatrix) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows as float64, in order. A Dask array is computed one chunk at a time."""
    n, m = curves.shape
    spans = row_slices(n, max((_BLOCK if is_plain(curves) else _BLOCK // 8) // m, 1))
    if is_dask(curves):
        spans = [slice(*ends) for ends in pairwise(np.unique(np.cumsum([0, *curves.chunks[0]])))]
    return ((rows, np.asarray(curves[rows], dtype=np.float64)) for rows in spans)


def premultiply(factors: Array, curves: CurveMatrix) -> Array:
    """`factors @ curves` in float64, without converting the curves whole."""
    with np.errstate(invalid="ignore", over="ignore"):
        parts = (factors[:, rows] @ block for rows, block in _blocks(curves))
        return sum(parts, start=next(parts))
