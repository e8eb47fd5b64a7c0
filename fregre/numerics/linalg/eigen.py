"""The leading eigenpairs of a Gram matrix, to machine precision, by the quickest route.

Both routes make the matrix tridiagonal one row at a time, and the leading pairs converge within the
first few rows. A small matrix is reduced by Householder reflections, and only those rows are
solved. For a large matrix, the Lanczos iteration forms only those rows.
"""

import numpy as np
import scipy

from fregre.numerics.arrays import EPSILON, Array

Pairs = tuple[Array, Array]

# Lanczos is quicker from this order on, if the order is also ten times the number of pairs wanted.
_LANCZOS_ORDER = 160
_FEW_PAIRS = 80
# A pair has converged when its residual is below this share of its value, or is rounding error.
_CONVERGED = 1e-13
# Values closer than this share, or than rounding, count as one repeated value.
_TIED = 1e-9
_TIED_BY_ROUNDING = 1e-14


def leading_eigenpairs(gram: Array, count: int) -> Pairs:
    """The `count` largest eigenvalues, descending, and their vectors as columns.

    `gram` is symmetric, positive semi-definite and not zero. It is overwritten.
    """
    size = float(gram.trace())
    # The transpose is the same matrix in the order LAPACK works in.
    unit = gram if gram.flags.f_contiguous else gram.T
    unit *= 1 / size
    pairs = _lanczos(unit, count) if len(unit) >= max(_LANCZOS_ORDER, 10 * count) else None
    values, vectors = pairs or _householder(unit, count)
    return values[::-1] * size, vectors[:, ::-1]


def dominant_eigenpair(gram: Array) -> Pairs | None:
    """The first pair by power iteration, or None unless it holds over nine tenths of the trace."""
    size = float(gram.trace())
    unit = gram * (1 / size)
    if np.vdot(unit, unit) < 0.9:
        return None
    vector = unit[unit.diagonal().argmax()]
    for _ in range(16):
        vector = unit @ vector
    vector /= np.sqrt(vector @ vector)
    return np.array([vector @ gram @ vector]), vector[:, None]


def _householder(gram: Array, count: int) -> Pairs:
    """Call LAPACK's steps one by one, because its drivers for a subset are twice as slow."""
    order = len(gram)
    # Inverse iteration slows down with the square of the count, where values cluster.
    if 2 * count < order and (count <= _FEW_PAIRS or 5 * count <= order):
        reduced = scipy.linalg.lapack.dsytrd(gram, lower=1, lwork=8 * order)
        reflectors, diagonal, off, tau, _ = reduced
        rows, pairs = 2 * count + 24, None
        if 1.5 * rows < order:
            pairs = _converged_pairs(diagonal[:rows], off[:rows], count)
        if pairs is None or _misses_a_value(pairs[0], diagonal, off):
            rows, pairs = order, _converged_pairs(diagonal, np.append(off, 0.0), count)
        if pairs is not None:
            vectors = np.zeros((order, count), order="F")
            vectors[:rows] = pairs[1]
            steps = reflectors[1:, : rows - 1], tau[: rows - 1]
            vectors[1:] = scipy.linalg.lapack.dormqr("L", "N", *steps, vectors[1:], count)[0]
            return pairs[0], vectors
    values, vectors = np.linalg.eigh(gram)
    return values[-count:], vectors[:, -count:]


def _converged_pairs(diagonal: Array, off: Array, count: int) -> Pairs | None:
    """The leading pairs of a tridiagonal block, or None if `off[-1]` still affects them."""
    values = scipy.linalg.lapack.dsterf(diagonal, off[:-1])[0][-count:]
    ones = np.ones(len(diagonal), dtype=np.int32)
    vectors, failed = scipy.linalg.lapack.dstein(diagonal, off[:-1], values, ones, len(ones) * ones)
    residuals = np.abs(off[-1] * vectors[-1])
    if failed or (residuals > _CONVERGED * np.abs(values) + EPSILON / 16).any():
        return None
    return values, vectors


def _just_above(value: float) -> float:
    return value * (1 + _TIED) + _TIED_BY_ROUNDING


def _misses_a_value(values: Array, diagonal: Array, off: Array) -> bool:
    """Whether a tridiagonal matrix has other eigenvalues above the least of `values`."""
    limit = _just_above(values[0])
    # With so wide a tolerance, LAPACK's bisection only counts the values in the interval.
    above = scipy.linalg.lapack.dstebz(diagonal, off, 1, limit, 2.0, 0, 0, 4.0, "E")[0]
    return bool(above > np.count_nonzero(values > limit))


def _lanczos(gram: Array, count: int) -> Pairs | None:
    """The leading pairs, or None unless they converge early and are proved to be leading."""
    order = len(gram)
    most, next_check = order // 2, 2 * count + 10
    krylov, diagonal, off = np.empty((most + 1, order)), np.empty(most), np.empty(most)
    krylov[0] = np.random.default_rng(0).standard_normal(order)
    krylov[0] /= np.linalg.norm(krylov[0])
    for rows in range(1, most + 1):
        known = krylov[:rows]
        vector = scipy.linalg.blas.dsymv(1.0, gram, known[-1])
        along = known[-2:] @ vector
        vector -= along @ known[-2:]
        for _ in range(3):
            overlaps = known @ vector
            vector -= overlaps @ known
            square = vector @ vector
            # Once the rank is exhausted, one pass of reorthogonalisation is not enough.
            if overlaps @ overlaps < 1e-2 * square:
                break
        else:
            return None
        diagonal[rows - 1], off[rows - 1] = along[-1], np.sqrt(square)
        if square < EPSILON**4:
            return None
        krylov[rows] = vector / off[rows - 1]
        if rows == next_check:
            next_check += 4 + rows // 6
            if pairs := _converged_pairs(diagonal[:rows], off[:rows], count):
                pairs = pairs[0], known.T @ pairs[1]
                return pairs if _are_leading(gram, pairs, diagonal[:rows], off[:rows]) else None
    return None


def _are_leading(gram: Array, pairs: Pairs, diagonal: Array, off: Array) -> bool:
    """Whether no larger eigenvalue was missed, as Lanczos can miss a copy of a repeated one."""
    values, vectors = pairs
    limit, entries = _just_above(values[0]), gram.ravel(order="K")
    unseen = entries @ entries - diagonal @ diagonal - 2 * off @ off
    # One row that holds the whole norm of the unseen rows can only raise the eigenvalues.
    bound = np.sqrt(max(unseen, 0.0) + 1e-14)
    if bound < limit and not _misses_a_value(values, np.append(diagonal, bound), off):
        return True
    scaled = vectors * values
    headroom = scipy.linalg.blas.dgemm(1.0, scaled, vectors, beta=-1.0, c=gram, trans_b=True)
    headroom[np.diag_indices(len(gram))] += limit
    return not scipy.linalg.lapack.dpotrf(headroom, lower=1, clean=0, overwrite_a=True)[1]
