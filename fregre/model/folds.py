"""Dealing rows into folds."""

from collections.abc import Iterator

import numpy as np

from fregre.arguments import whole_number
from fregre.numerics.arrays import Array, Rows

DEFAULT_SEED = 42


def generator(seed: int | None) -> np.random.Generator:
    """A private generator. None means a fixed seed, so that every run gives the same answer."""
    return np.random.default_rng(DEFAULT_SEED if seed is None else whole_number("seed", seed, 0))


def deal_folds(
    n: int,
    nfold: int,
    rng: np.random.Generator,
    *,
    strata: Array | None = None,
    groups: Rows | None = None,
) -> Rows:
    """The fold of each row, counted from 0. There are fewer folds if rows or groups run out.

    `groups` holds codes from 0; a group stays in one fold. With `strata`, (keys, n) with the main
    key last, every fold gets one of each `nfold` neighbours in that order. Folds then cover the
    whole range, and do not depend on the order in which the rows came.
    """
    if groups is not None:
        sizes = np.bincount(groups)
        if len(sizes) < 2:
            raise ValueError("groups has one value only; cross-validation needs at least two.")
        means = (
            None if strata is None else np.array([np.bincount(groups, k) for k in strata]) / sizes
        )
        return deal_folds(len(sizes), nfold, rng, strata=means)[groups]
    nfold = min(nfold, n)
    order = rng.permutation(n) if strata is None else np.lexsort(strata)
    rounds = rng.permuted(np.tile(np.arange(nfold), (-(-n // nfold), 1)), axis=1)
    folds = np.empty(n, dtype=np.intp)
    folds[order] = rounds.ravel()[:n]
    return folds


def splits(folds: Rows) -> Iterator[tuple[Rows, Rows]]:
    """The training rows and the held-out rows of each fold."""
    for fold in range(folds.max() + 1):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
