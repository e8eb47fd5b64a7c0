"""Kernel ridge regression with a free intercept, read as a Gaussian process.

One eigendecomposition gives the penalty, by restricted maximum likelihood, and every row's error
and variance when it is held out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.kernels.kernel import Expansion
from fregre.numerics.linalg.threads import all_threads

# For kernels scaled so that the squared distance between typical rows is about 1.
PENALTIES = 10 ** np.arange(-9.5, 5.1, 0.25)
# Eigenvalues below this share of the largest are rounding error.
_NEGLIGIBLE = 1e-14
# Added to the kernel of the landmarks, as a share of its diagonal.
_JITTER = 1e-11
# A penalty is raised while the error of held-out groups stays within this factor of its least.
_PATIENCE = 1.1
_TINY = 1e-30


@dataclass(frozen=True)
class Sampling:
    """How n rows were drawn."""

    weights: Array  # (n,) positive with mean 1: one over each row's variance
    groups: Rows | None = None  # (n,) codes from 0; a group is held out as a whole

    @classmethod
    def of(cls, n: int, weights: Array | None, groups: Rows | None) -> "Sampling":
        """Groups are numbered as they first appear, so that their names do not matter."""
        if groups is not None:
            _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
            groups = None if len(first) == n else np.argsort(np.argsort(first))[codes]
        return cls(np.ones(n) if weights is None else weights / weights.mean(), groups)

    def take(self, rows: Rows) -> "Sampling":
        groups = None if self.groups is None else self.groups[rows]
        return Sampling.of(len(rows), self.weights[rows], groups)

    @cached_property
    def roots(self) -> Array:
        return np.sqrt(self.weights)

    @cached_property
    def shares(self) -> Array:
        return self.weights / len(self.weights)

    @cached_property
    def units(self) -> Rows:
        """Each row's group, or its own number."""
        return np.arange(len(self.weights)) if self.groups is None else self.groups

    @cached_property
    def count(self) -> int:
        """Of independent units."""
        return int(self.units.max()) + 1

    @cached_property
    def blocks(self) -> list[Rows]:
        """For each size of group, the rows (groups, size)."""
        order = np.argsort(self.units, kind="stable")
        sizes = np.bincount(self.units)[self.units[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


@dataclass(frozen=True)
class Doubt:
    """The posterior variance of a fitted function, which grows away from the training rows."""

    mean: Array
    centre: Array
    directions: Array  # (basis, k): the part of the prior that the training rows explain
    least: float  # the variance of the intercept, over `variance`
    variance: float  # the prior's multiple of the kernel

    def at(self, expansion: Expansion, basis: Array) -> Array:
        """(n,), for the rows of `basis`."""
        prior = expansion.diagonal(basis) - (2 * basis - self.mean) @ self.centre
        known = (basis - self.mean) @ self.directions
        return self.variance * (np.maximum(prior - np.vecdot(known, known), 0) + self.least)


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues and eigenvectors of a centred, weighted kernel matrix."""

    values: Array  # (k,), positive and ascending
    vectors: Array  # (n, k)
    sampling: Sampling
    mean: Array  # of the basis over the rows
    # As coefficients of the basis: the kernel's mean over the rows, and its products with
    # combinations (k, c) of the eigenvectors.
    centre: Array
    lift: Callable[[Array], Array]

    def project(self, y: Array) -> tuple[Array, Array]:
        """The centred, weighted response along each eigenvector, and what is left of it."""
        centred = self.sampling.roots * (y - self.sampling.shares @ y)
        along = centred @ self.vectors
        return along, centred - self.vectors @ along

    def likeliest(self, along: Array, rest: Array) -> tuple[int, Array]:
        """The position in `PENALTIES` of the REML penalty, and the kernel's variance at each."""
        df = len(rest) - 1
        spare = df - len(along)
        totals = self.values + PENALTIES[:, None]
        variances = ((1 / totals) @ along**2 + rest @ rest / PENALTIES) / df + _TINY
        deviances = df * np.log(variances) + np.log(totals).sum(axis=1) + spare * np.log(PENALTIES)
        if spare == 0:
            # Far below the least eigenvalue a penalty changes nothing but the rounding error.
            deviances[:-1][PENALTIES[:-1] < 1e-3 * self.values[0]] = np.inf
        # Of penalties that tie, as they do for a constant response, the largest.
        return int(np.flatnonzero(deviances <= deviances.min() + 1e-6)[-1]), variances

    def held_out(self, along: Array, rest: Array, penalty: float) -> tuple[Array, Array]:
        """Each row's error without its group, and that error's variance over the noise's."""
        sampling, shrinkage = self.sampling, self.values / (self.values + penalty)
        residuals = rest + self.vectors @ (along * penalty / (self.values + penalty))
        if sampling.groups is None:
            free = 1 - sampling.shares - self._squares @ shrinkage
            variances = 1 / np.maximum(free, _NEGLIGIBLE)
            return residuals * variances / sampling.roots, variances / sampling.weights
        errors, variances = np.empty((2, len(rest)))
        for rows, (vectors, free) in zip(sampling.blocks, self._blocks, strict=True):
            inverse = np.linalg.inv(free - (vectors * shrinkage) @ vectors.mT)
            errors[rows] = np.vecdot(inverse, residuals[rows][:, None])
            variances[rows] = np.linalg.diagonal(inverse)
        return errors / sampling.roots, np.maximum(variances, 1) / sampling.weights

    def doubt(self, penalty: float, variance: float) -> Doubt:
        directions = self.lift(np.diag((self.values + penalty) ** -0.5))
        least = float(penalty / len(self.vectors))
        return Doubt(self.mean, self.centre, directions, least, float(variance))

    @cached_property
    def _squares(self) -> Array:
        return self.vectors**2

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array]]:
        blocks = []
        for rows in self.sampling.blocks:
            roots = np.sqrt(self.sampling.shares[rows])
            identity = (1 + _NEGLIGIBLE) * np.eye(rows.shape[1])
            blocks.append((self.vectors[rows], identity - roots[:, :, None] * roots[:, None]))
        return blocks


def decompose(expansion: Expansion, table: Array, sampling: Sampling) -> Spectrum:
    """Exact if the anchors are all the rows; with fewer it is Nyström's approximation."""
    n, count = len(table), len(expansion.anchors)
    with all_threads(n * count**2 / 10):
        basis = expansion.basis(table)
        if count == n or (count == 0 and basis.shape[1] >= n):
            return _by_rows(basis, count, sampling)
        return _by_columns(basis, expansion, sampling)


def _eigenpairs(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    first = np.searchsorted(values, _NEGLIGIBLE * max(values.max(initial=0), 100), side="right")
    return values[first:], vectors[:, first:]


def _by_rows(basis: Array, count: int, sampling: Sampling) -> Spectrum:
    shares, roots, linear = sampling.shares, sampling.roots, basis[:, count:]
    gram = linear @ linear.T if linear.size else np.zeros_like(basis)
    if count:
        gram += basis[:, :count]
    means = gram @ shares
    gram -= means - shares @ means
    gram -= means[:, None]
    # The intercept's direction gets the eigenvalue −1, clear of those that are merely small.
    gram -= 1 / len(gram)
    gram *= roots
    gram *= roots[:, None]
    values, vectors = _eigenpairs(gram)

    def from_rows(dual: Array) -> Array:
        return np.concatenate([dual[:count], linear.T @ dual])

    def lift(combinations: Array) -> Array:
        dual = roots[:, None] * (vectors @ combinations)
        return from_rows(dual - shares[:, None] * dual.sum(axis=0))

    return Spectrum(values, vectors, sampling, shares @ basis, from_rows(shares), lift)


def _by_columns(basis: Array, expansion: Expansion, sampling: Sampling) -> Spectrum:
    count, whitening, features = len(expansion.anchors), None, basis
    if count:
        from scipy.linalg import lapack

        among = expansion.matern(expansion.anchors)
        among.flat[:: count + 1] *= 1 + _JITTER
        whitening = np.eye(basis.shape[1])
        whitening[:count, :count] = lapack.dtrtri(np.linalg.cholesky(among), lower=True)[0].T
        features = basis @ whitening
    mean, middle = sampling.shares @ basis, sampling.shares @ features
    features -= middle
    features *= sampling.roots[:, None]
    values, rotation = _eigenpairs(features.T @ features)
    vectors = features @ (rotation / np.sqrt(values))

    def from_features(weights: Array) -> Array:
        return weights if whitening is None else whitening @ weights

    def lift(combinations: Array) -> Array:
        return from_features(rotation @ (np.sqrt(values)[:, None] * combinations))

    return Spectrum(values, vectors, sampling, mean, from_features(middle), lift)


@dataclass(frozen=True)
class Ridge:
    """A fitted function, `intercept + basis @ coefficients`, and how it does on held-out rows."""

    intercept: float
    coefficients: Array
    errors: Array  # (n,)
    variances: Array  # (n,) that the process expects of those errors
    noise: float  # the variance of a response of average weight about the function
    doubt: Doubt | None


def solve(spectrum: Spectrum, y: Array, with_doubt: bool = False) -> Ridge:
    """The fit at the REML penalty, or at a larger one if held-out groups prefer that."""
    along, rest = spectrum.project(y)
    start, scales = spectrum.likeliest(along, rest)
    sampling, least = spectrum.sampling, np.inf
    # Replicates share their errors, which the likelihood takes for signal.
    for position in range(start, start + 1 if sampling.groups is None else len(PENALTIES), 2):
        trial = spectrum.held_out(along, rest, PENALTIES[position])
        loss = sampling.weights @ trial[0] ** 2
        if loss < least * (1 - 1e-4):
            least, chosen, (errors, variances) = loss, position, trial
        elif loss > _PATIENCE * least:
            break
    penalty, scale = PENALTIES[chosen], scales[chosen]
    noise, doubt = float(penalty * scale), spectrum.doubt(penalty, scale) if with_doubt else None
    coefficients = spectrum.lift((along / (spectrum.values + penalty))[:, None])[:, 0]
    intercept = float(sampling.shares @ y - spectrum.mean @ coefficients)
    return Ridge(intercept, coefficients, errors, noise * variances, noise, doubt)
