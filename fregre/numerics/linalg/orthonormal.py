"""Orthonormal columns that span a design, and the columns that add nothing."""

from dataclasses import dataclass

import numpy as np
import scipy

from fregre.numerics.arrays import Array, Rows

# A column is aliased when the earlier columns leave less than this share of its length.
_ALIASED = 1e-9
# Cholesky QR squares the condition number, so it is only used for well-conditioned designs.
_CHOLESKY_LIMIT = 1e3


@dataclass(frozen=True)
class Orthonormal:
    """``design[:, columns] @ inverse`` is `q`. Leading columns span the leading columns."""

    q: Array  # (n, r), Fortran order
    inverse: Array  # (r, r), upper triangular
    columns: Rows  # (r,), the design's columns that are not aliased with earlier ones


def orthonormalise(design: Array) -> Orthonormal:
    """Factor an (n, p) design with n > p. A design in Fortran order is overwritten."""
    gram = design.T @ design
    lengths = np.sqrt(gram.diagonal())
    factor, failed = scipy.linalg.lapack.dpotrf(gram)
    if len(gram) and not failed:
        inverse = scipy.linalg.lapack.dtrtri(factor)[0]
        unit_free = inverse * lengths[:, None]
        if np.vdot(unit_free, unit_free) < _CHOLESKY_LIMIT:
            q = scipy.linalg.blas.dtrmm(1.0, inverse, design, side=1, overwrite_b=True)
            return Orthonormal(q, inverse, np.arange(len(gram)))

    columns = np.flatnonzero(lengths)
    while len(columns):
        q, factor = scipy.linalg.qr(design[:, columns], mode="economic", check_finite=False)
        aliased = np.abs(factor.diagonal()) <= _ALIASED * lengths[columns]
        if not aliased.any():
            signs = np.sign(factor.diagonal())
            return Orthonormal(q * signs, scipy.linalg.lapack.dtrtri(factor)[0] * signs, columns)
        columns = np.delete(columns, aliased.argmax())
    return Orthonormal(design[:, :0], np.empty((0, 0)), columns)
