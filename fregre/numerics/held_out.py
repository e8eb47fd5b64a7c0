"""Cross-validated errors and leverages of least squares and ridge regression, without refitting.

`folds` lists the rows of each fold. None means leave-one-out, which has closed formulas.
"""

import numpy as np
import scipy

from fregre.numerics.arrays import Array, Mask, Rows

# This keeps a Gram matrix invertible if the rows used lack a direction, such as a factor level.
_RIDGE = 1e-10
# The least value of 1 − leverage that is used as a divisor.
_FROM_OTHERS = 1e-9


def nested_errors(
    columns: Array, y: Array, used: Mask, folds: list[Rows] | None, sizes: Rows
) -> tuple[Array, Array]:
    """Errors and leverages (len(sizes), n) of least squares on the leading `sizes` columns.

    `columns` is (p, n), each of about unit length in the rows `used`, from which the fits learn.
    An error's variance is 1 + leverage times that of the noise.
    """
    learned = columns * used
    gram, moments, last = _ridged(learned @ learned.T), learned @ y, sizes - 1
    if folds is None:
        whiten = inverse_cholesky(gram)
        q = scipy.linalg.blas.dtrmm(1.0, whiten, columns.T, side=1, lower=1, trans_a=1).T
        leverages = _running_sums(q * q, last)
        errors = y - _running_sums(q * (whiten @ moments)[:, None], last)
        from_others = np.maximum(1 - leverages * used, _FROM_OTHERS)
        return errors / from_others, leverages / from_others

    q, parts = np.empty((2, *columns.shape))
    for rows in folds:
        own = learned[:, rows]
        whiten = inverse_cholesky(gram - own @ own.T)
        q[:, rows] = whitened = whiten @ columns[:, rows]
        parts[:, rows] = whitened * (whiten @ (moments - own @ y[rows]))[:, None]
    return y - _running_sums(parts, last), _running_sums(q * q, last)


def ridge_leverages(points: Array, used: Mask, ridge: float, folds: list[Rows] | None) -> Array:
    """The leverage (n,) of (n, r) `points` in a ridge regression on the other `used` ones.

    It is a Mahalanobis distance in the strong directions and a plain one in those weaker than
    `ridge`, so it combines the score distance and the orthogonal distance.
    """
    design = np.hstack([np.ones((len(points), 1)), points])
    learned = design * used[:, None]
    gram = _ridged(learned.T @ learned, np.append(_RIDGE, np.full(points.shape[1], ridge)))
    if folds is None:
        whitened = design @ inverse_cholesky(gram).T
        leverages = np.vecdot(whitened, whitened)
        return leverages / np.maximum(1 - leverages * used, _FROM_OTHERS)
    leverages = np.empty(len(points))
    for rows in folds:
        own = learned[rows]
        whitened = design[rows] @ inverse_cholesky(gram - own.T @ own).T
        leverages[rows] = np.vecdot(whitened, whitened)
    return leverages


def _ridged(gram: Array, ridge: Array | float = _RIDGE) -> Array:
    gram.flat[:: len(gram) + 1] += _RIDGE * gram.diagonal() + ridge
    return gram


def inverse_cholesky(gram: Array) -> Array:
    """The inverse of the Cholesky factor. Its leading rows whiten the leading columns."""
    factor = scipy.linalg.lapack.dpotrf(gram, lower=1)[0]
    return scipy.linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]


def _running_sums(terms: Array, last: Rows) -> Array:
    """The sums of the rows up to each of `last`. A product is several times as quick as cumsum."""
    return (np.arange(len(terms)) <= last[:, None]) @ terms
