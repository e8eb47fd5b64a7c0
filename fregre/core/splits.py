"""Dealing rows into folds, calibration sets and bootstrap draws."""

import math
from collections.abc import Iterator

import numpy as np

from fregre.arguments import whole_number
from fregre.design.data import Data
from fregre.numerics.arrays import Array, Rows

DEFAULT_SEED = 42

# The training rows and the held-out rows.
Split = tuple[Rows, Rows]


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


def count_samples(groups: Rows | None, rows: Rows) -> int:
    """How many independent samples the `rows` hold: their groups, or else themselves."""
    return len(rows if groups is None else np.unique(groups[rows]))


def splits(folds: Rows) -> Iterator[Split]:
    """The training rows and the held-out rows of each fold."""
    for fold in range(folds.max() + 1):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def balanced_folds(data: Data, nfold: int, seed: int | None = None) -> Rows:
    """Folds that each span the range of y. The curves break its ties."""
    has_ties = data.groups is not None or len(np.unique(data.y)) < len(data)
    levels = (np.asarray(curves.mean(axis=1)) for curves in data.curves[: int(has_ties)])
    strata = np.array([*levels, data.y])
    return deal_folds(len(data), nfold, generator(seed), strata=strata, groups=data.groups)


def calibration_rows(n: int, share: float, groups: Rows | None, rng: np.random.Generator) -> Rows:
    """A random share of the rows, or of their groups, that leaves some on either side."""
    units = np.arange(n) if groups is None else groups
    count, fewest = int(units.max(initial=-1)) + 1, 2 if groups is None else 1
    if count < 2 * fewest:
        raise ValueError(
            f"A split needs at least {2 * fewest} {'rows' if groups is None else 'groups'}; got "
            f"{count}."
        )
    size = min(max(math.floor(count * share + 0.5), fewest), count - fewest)
    return np.flatnonzero(rng.permutation(count)[units] < size)


def resamples(n: int, codes: Rows | None, count: int, rng: np.random.Generator) -> Iterator[Rows]:
    """The rows of each draw: n rows, or as many whole groups as there are."""
    if codes is None:
        yield from (rng.integers(n, size=n) for _ in range(count))
        return
    by_group, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = np.cumsum(sizes)
    for _ in range(count):
        drawn = rng.integers(len(sizes), size=len(sizes))
        shifts = np.repeat(ends[drawn] - np.cumsum(sizes[drawn]), sizes[drawn])
        yield by_group[np.arange(len(shifts)) + shifts]
