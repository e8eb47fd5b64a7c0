"""Whole PLS calls against ikpls and scikit-learn.

python benchmarks/pls.py
"""

import contextlib
import io
from collections.abc import Iterator
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from timing import Row, best_time, peer_time, print_rows, simulate, speed_row

import fregre

SIZES = [(200, 100), (60, 700), (1000, 500), (1500, 300), (2000, 700), (5000, 1000)]
SEARCHED, FITTED = 25, 15


def squared_errors(y, predictions):
    return ((predictions - y) ** 2).sum(axis=(1, 2))


def ikpls_search(curves, y, algorithm):
    """The errors of each size over ten folds. Unlike fregre's call, it ends without a fit."""
    model = PLS(algorithm=algorithm, scale_X=False, scale_Y=False)
    with contextlib.redirect_stdout(io.StringIO()):
        folds = np.arange(len(y)) % 10
        model.cross_validate(curves, y, SEARCHED, folds, squared_errors, n_jobs=1, verbose=0)


def sklearn_fit(curves, y):
    PLSRegression(FITTED, scale=False).fit(curves, y)


def rows() -> Iterator[Row]:
    for n, m in SIZES:
        curves, grid, y = simulate(n, m)
        fd, size = fregre.fdata(curves, grid), f"{n:,} × {m:,}"
        search = partial(fregre.fregre_cv, fd, y, method="pls", k_range=range(1, SEARCHED + 1))
        theirs = min(peer_time(partial(ikpls_search, curves, y, each)) for each in (1, 2))
        work = f"PLS, choosing among {SEARCHED} by ten folds, {size}"
        yield speed_row(work, best_time(search), "ikpls", theirs)

        theirs = peer_time(partial(sklearn_fit, curves, y))
        ours = best_time(partial(fregre.fregre_pls, fd, y, ncomp=FITTED))
        yield speed_row(f"PLS, one fit of {FITTED}, {size}", ours, "scikit-learn", theirs)
        table = {"y": y, "x": fd}
        ours = best_time(partial(fregre.fregre_pls, "y ~ x", table, ncomp=FITTED))
        yield speed_row(f"The same by formula, {size}", ours, "scikit-learn", theirs)


if __name__ == "__main__":
    print_rows(rows())
