"""The leading eigenpairs of a Gram matrix, to machine precision, by the quickest route."""

import numpy as np
from scipy.linalg import blas, lapack

from fregre.numerics.arrays import Array

# Lanczos wins once the matrix has this order and ten times as many rows as pairs are wanted.
_LANCZOS_ORDER = 160


def leading_eigenpairs(gram: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues, descending, and their vectors as columns.

    `gram` is symmetric, positive semi-definite and not zero. It is overwritten.
    """
    size = float(gram.trace())
    # The transpose is the same matrix in the order LAPACK works in.
    unit = gram if gram.flags.f_contiguous else gram.T
    unit /= size
    pairs = _lanczos(unit, count) if len(unit) >= max(_LANCZOS_ORDER, 10 * count) else None
    values, vectors = pairs or _tridiagonal(unit, count)
    return values[::-1] * size, vectors[:, ::-1]


def _tridiagonal(gram: Array, count: int) -> tuple[Array, Array]:
    """LAPACK's own steps. Its subset drivers bisect for the values, which is twice as slow."""
    order = len(gram)
    if 2 * count < order:
        reflectors, diagonal, off, tau, _ = lapack.dsytrd(gram, lower=1, lwork=32 * order)
        values = lapack.dsterf(diagonal, off)[0][-count:]
        one_block = np.ones(order, dtype=np.int32)
        vectors, failed = lapack.dstein(diagonal, off, values, one_block, order * one_block)
        if not failed:
            rotated = lapack.dormqr("L", "N", reflectors[1:, :-1], tau, vectors[1:], count)
            vectors[1:] = rotated[0]
            return values, vectors
    values, vectors = np.linalg.eigh(gram)
    return values[-count:], vectors[:, -count:]


def _lanczos(gram: Array, count: int) -> tuple[Array, Array] | None:
    """ARPACK's answer, or None unless it is proved to hold the leading pairs."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    order = len(gram)
    product = LinearOperator(gram.shape, lambda v: blas.dsymv(1.0, gram, v), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(order)
    try:
        values, vectors = eigsh(
            product, count, which="LA", v0=start, ncv=2 * count + 12, maxiter=order // 20
        )
    except ArpackError:
        return None
    # Lanczos can miss one copy of a repeated eigenvalue: nothing left over may exceed the last.
    entries = gram.ravel(order="K")
    if blas.ddot(entries, entries) - values @ values + 1e-13 < values[0] ** 2:
        return values, vectors
    headroom = blas.dgemm(1.0, vectors * values, vectors, beta=-1.0, c=gram, trans_b=True)
    headroom[np.diag_indices(order)] += values[0] * (1 + 1e-9) + 1e-14
    exceeded = lapack.dpotrf(headroom, lower=1, clean=0, overwrite_a=True)[1]
    return None if exceeded else (values, vectors)
