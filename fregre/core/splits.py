"""Assigning rows to folds, calibration sets and bootstrap samples."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fregre.arguments import whole_number
from fregre.design.data import Data
from fregre.numerics.arrays import Array, CurveMatrix, Rows, orientation
from fregre.numerics.linalg.blocks import map_rows, sum_blocks

DEFAULT_SEED = 42
# The largest share of the rows that a group may have and still be held out whole.
_LARGEST = 0.75

# The training rows and the held-out rows.
Split = tuple[Rows, Rows]


def generator(seed: int | None) -> np.random.Generator:
    """A private generator. None means a fixed seed, so that every run gives the same answer."""
    return np.random.default_rng(DEFAULT_SEED if seed is None else whole_number("seed", seed, 0))


def assign_folds(
    n: int,
    nfold: int,
    rng: np.random.Generator,
    *,
    strata: Array | None = None,
    groups: Rows | None = None,
) -> Rows:
    """The fold of each row, counted from 0. There are fewer folds if rows or groups run out.

    `groups` holds codes from 0, and a group stays in one fold. `strata` is (keys, n) with the main
    key last. Every fold gets one of each `nfold` neighbours in that order, so the folds cover the
    whole range and depend neither on the order of the rows nor on the sign of the main key.
    """
    if strata is not None:
        strata = np.array([*strata[:-1], strata[-1] * (orientation(*strata[::-1]) or 1)])
    if groups is not None:
        n = int(groups.max()) + 1
        if strata is not None:
            # Sums of ranks are exact. Sums of values would let rounding order groups that tie.
            ranks = (np.unique(key, return_inverse=True)[1] for key in strata)
            strata = np.array([np.bincount(groups, key) for key in ranks]) / np.bincount(groups)
    nfold = min(nfold, n)
    order = rng.permutation(n) if strata is None else np.lexsort(strata)
    rounds = rng.permuted(np.tile(np.arange(nfold), (-(-n // nfold), 1)), axis=1)
    folds = np.empty(n, dtype=np.intp)
    folds[order] = rounds.ravel()[:n]
    return folds if groups is None else folds[groups]


def balanced_folds(data: Data, nfold: int, seed: int | None = None) -> Rows:
    """Folds that each span the range of y.

    A group with nearly all the rows is split, since the rest could not be expected to predict it.
    """
    if data.groups is not None and (sizes := np.bincount(data.groups)).max() > _LARGEST * len(data):
        own = np.where(data.groups == sizes.argmax(), -1 - np.arange(len(data)), data.groups)
        data = replace(data, groups=np.unique(own, return_inverse=True)[1])
    strata = response_strata(data)
    if data.nclasses and data.curves and data.groups is None:
        # Rows with equal predictors are copies, or the two outcomes of one proportion.
        copies = np.unique(strata[:-1], axis=1, return_inverse=True)[1].ravel()
        if nfold <= copies.max() + 1 < len(data):
            return balanced_folds(replace(data, groups=copies), nfold, seed)
    return assign_folds(len(data), nfold, generator(seed), strata=strata, groups=data.groups)


def response_strata(data: Data) -> Array:
    """The `strata` that order rows by y, and rows or groups of equal y by their predictors."""
    if data.groups is None and len(np.unique(data.y)) == len(data) and orientation(data.y):
        return data.y[None]
    # Unlike a curve's mean, its distance from the mean curve still tells curves apart after SNV.
    distances = [_distances_from_mean(curves) for curves in data.curves[:1]]
    if (groups := data.groups) is not None:
        # Groups often tie on their mean ranks, but hardly ever on their mean distances.
        sizes = np.bincount(groups)
        distances = [(np.bincount(groups, each) / sizes)[groups].round(9) for each in distances]
    keys = [*data.scalars.T, *distances]
    return np.array([*keys, _class_ranks(data.y, keys) if data.nclasses else data.y])


def _class_ranks(codes: Array, keys: list[Array]) -> Array:
    """The classes numbered by their size and then by their rows, so that no label matters."""
    _, classes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    ranks = (np.unique(key, return_inverse=True)[1] for key in keys)
    sums = [np.bincount(classes, rank**power) for rank in ranks for power in (2.0, 1.0)]
    return np.argsort(np.lexsort([*sums, sizes]))[classes].astype(float)


def _distances_from_mean(curves: CurveMatrix) -> Array:
    mean = sum_blocks(partial(np.sum, axis=0), curves) / len(curves)
    squares = map_rows(partial(_squared_distances, mean), curves, 1)[:, 0]
    # BLAS can round the sums of equal curves differently, and they must still tie.
    return (squares / (squares.max() or 1)).round(11)


def _squared_distances(centre: Array, block: Array) -> Array:
    deviations = block - centre
    return np.vecdot(deviations, deviations)[:, None]


def count_samples(groups: Rows | None, rows: Rows) -> int:
    """How many independent samples the `rows` hold: their groups, or else themselves."""
    return len(rows if groups is None else np.unique(groups[rows]))


def splits(folds: Rows) -> Iterator[Split]:
    """The training rows and the held-out rows of each fold."""
    for fold in range(folds.max() + 1):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def sampling_units(data: Data) -> Rows:
    """A number from 0 for each row, or for its group, whatever the order of the rows.

    Random draws choose among these numbers. They are a shuffle of the ranks of y. The shuffle is
    seeded by the shape of y, or a fixed seed would hold out the same ranks in every data set.
    """
    strata = response_strata(data)
    deviations = np.abs(strata[-1] - strata[-1].mean())
    rng = generator(round(1e6 * math.pi * deviations.mean() / (deviations.max() or 1)))
    return assign_folds(len(data), len(data), rng, strata=strata, groups=data.groups)


def calibration_rows(data: Data, share: float, rng: np.random.Generator) -> Rows:
    """A random share of the rows, or of their groups, that leaves some on either side."""
    count = count_samples(data.groups, np.arange(len(data)))
    fewest, name = (2, "rows") if data.groups is None else (1, "groups")
    if count < 2 * fewest:
        raise ValueError(f"A split needs at least {2 * fewest} {name}; got {count}.")
    size = min(max(math.floor(count * share + 0.5), fewest), count - fewest)
    return np.flatnonzero(rng.permutation(count)[sampling_units(data)] < size)


def resamples(data: Data, count: int, rng: np.random.Generator) -> Iterator[Rows]:
    """The rows of each bootstrap sample: n rows, or as many whole groups as there are."""
    units = sampling_units(data)
    by_unit, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    ends = np.cumsum(sizes)
    for _ in range(count):
        drawn = rng.integers(len(sizes), size=len(sizes))
        if data.groups is not None:
            shifts = np.repeat(ends[drawn] - np.cumsum(sizes[drawn]), sizes[drawn])
            drawn = np.arange(len(shifts)) + shifts
        yield by_unit[drawn]
