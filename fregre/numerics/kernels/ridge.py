"""Kernel ridge regression with a free intercept, read as a Gaussian process.

One eigendecomposition gives the penalty, by restricted maximum likelihood (REML), and every row's
error and variance when it is held out (Rasmussen and Williams 2006, chapters 2 and 5).

A response is a vector (n,), or a matrix (responses, n) whose rows share the penalty and the
variances, as the indicators of classes do. Results then have the same leading axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.held_out import inverse_cholesky
from fregre.numerics.kernels.kernel import Expansion
from fregre.numerics.linalg.threads import all_threads

# For kernels scaled so that the squared distance between typical rows is about 1.
PENALTIES = 10 ** np.arange(-9.5, 5.1, 0.25)
# Eigenvalues below this share of the largest are rounding error.
_NEGLIGIBLE = 1e-14
# Added to the kernel of the landmarks, as a share of its diagonal.
_JITTER = 1e-11
# A penalty is raised while the error of held-out groups stays within this factor of its least,
# and the fit has at least these degrees of freedom left.
_PATIENCE, _LEAST_DF = 1.02, 0.1
# It moves by this many of the `PENALTIES` at a time.
_STEP = 3
# Groups of up to this many rows are padded to a few common sizes, to be solved in few calls.
_SMALL_GROUP = 32
_TINY = 1e-30


@dataclass(frozen=True)
class Sampling:
    """The prior weights and the groups of n rows."""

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
        """The number of independent units."""
        return int(self.units.max()) + 1

    @cached_property
    def blocks(self) -> list[tuple[Rows, Mask]]:
        """The rows (groups, size) of groups of similar size above 1, and which are no padding."""
        order, sizes = np.argsort(self.units, kind="stable"), np.bincount(self.units)
        classes = np.where(sizes <= _SMALL_GROUP, np.ceil(np.log2(sizes)), sizes)
        starts, blocks = np.cumsum(sizes) - sizes, []
        for alike in classes == np.unique(classes[sizes > 1])[:, None]:
            steps = np.arange(sizes[alike].max())
            rows = order.take(starts[alike, None] + steps, mode="clip")
            blocks.append((rows, steps < sizes[alike, None]))
        return blocks


@dataclass(frozen=True)
class PosteriorVariance:
    """The variance of a fitted function, which grows away from the training rows."""

    mean: Annotated[Array, "basis"]
    centre: Annotated[Array, "basis"]
    directions: Annotated[Array, "basis k"]  # the part of the prior that the training rows explain
    least: float  # the variance of the intercept, over `variance`
    variance: float  # the prior's multiple of the kernel

    def at(self, expansion: Expansion, basis: Array) -> Array:
        """The variance (n,) at each row of `basis`."""
        prior = expansion.diagonal(basis) - (2 * basis - self.mean) @ self.centre
        known = (basis - self.mean) @ self.directions
        return self.variance * (np.maximum(prior - np.vecdot(known, known), 0) + self.least)


@dataclass(frozen=True)
class Eigenfunctions:
    """The eigenvectors of a kernel matrix, extended to functions that new rows can be put into."""

    values: Array  # (k,) eigenvalues, positive and ascending
    axes: Array  # (., k), which `to_basis` turns into coefficients of the basis
    to_basis: Callable[[Array], Array]
    mean: Array  # of the basis over the training rows
    centre: Array  # the coefficients of the kernel's mean over the training rows
    n: int  # training rows

    def posterior(self, penalty: float, variance: float) -> PosteriorVariance:
        directions = self.to_basis(self.axes / np.sqrt(self.values + penalty))
        least = float(penalty / self.n)
        return PosteriorVariance(self.mean, self.centre, directions, least, float(variance))


@dataclass(frozen=True)
class Decomposition:
    """The eigendecomposition of a centred, weighted kernel matrix. It does not depend on y."""

    vectors: Array  # (n, k)
    functions: Eigenfunctions
    sampling: Sampling

    @property
    def values(self) -> Array:
        return self.functions.values

    def project(self, y: Array) -> tuple[Array, Array]:
        """The centred, weighted response along each eigenvector, and what is left of it."""
        centred = self.sampling.roots * (y - (y @ self.sampling.shares)[..., None])
        along = centred @ self.vectors
        return along, centred - along @ self.vectors.T

    def reml(self, along: Array, rest: Array) -> tuple[int, Array]:
        """The position in `PENALTIES` of the REML penalty, and the kernel's variance at each."""
        n, k = self.vectors.shape
        totals, spare = self.values + PENALTIES[:, None], n - 1 - k
        squares = (1 / totals) @ np.atleast_2d(along**2).sum(axis=0)
        squares += np.vdot(rest, rest) / PENALTIES
        variances = squares / (rest.size - rest.size // n) + _TINY
        deviances = (n - 1) * np.log(variances) + np.log(totals).sum(axis=1)
        deviances += spare * np.log(PENALTIES)
        if spare == 0:
            # Far below the least eigenvalue a penalty changes nothing but the rounding error.
            deviances[:-1][PENALTIES[:-1] < 1e-3 * self.values[0]] = np.inf
        # Penalties tie for a constant response, and then the largest is taken.
        return int(np.flatnonzero(deviances <= deviances.min() + 1e-6)[-1]), variances

    def held_out(self, along: Array, rest: Array, penalty: float) -> tuple[Array, Array]:
        """Each row's error without its group, and that error's variance over the noise's."""
        sampling, shrinkage = self.sampling, self.values / (self.values + penalty)
        residuals = rest + (along * penalty / (self.values + penalty)) @ self.vectors.T
        variances = 1 / np.maximum(1 - sampling.shares - self._squares @ shrinkage, _NEGLIGIBLE)
        errors = residuals * variances
        if sampling.groups is not None:
            columns = np.atleast_2d(residuals).T
            for rows, is_real in sampling.blocks:
                # The first column is the intercept's.
                roots = np.empty((*rows.shape, 1 + len(shrinkage)))
                roots[..., 0] = np.sqrt(sampling.shares[rows])
                np.multiply(self.vectors[rows], np.sqrt(shrinkage), roots[..., 1:])
                roots[~is_real] = 0
                found, real = _without_group(roots, columns[rows]), rows[is_real]
                np.atleast_2d(errors).T[real], variances[real] = (each[is_real] for each in found)
        return errors / sampling.roots, np.maximum(variances, 1) / sampling.weights

    @cached_property
    def _squares(self) -> Array:
        return self.vectors**2


def _without_group(roots: Array, residuals: Array) -> tuple[Array, Array]:
    """(I − H)⁻¹ times the residuals, and its diagonal, for each group's hat matrix H = RRᵀ."""
    _, size, rank = roots.shape
    if size <= _SMALL_GROUP:
        inverse = np.linalg.inv((1 + _NEGLIGIBLE) * np.eye(size) - roots @ roots.mT)
        return inverse @ residuals, np.linalg.diagonal(inverse)
    if size <= 1.5 * rank:
        whiteners = np.array([_whitener(each @ each.T) for each in roots])
        return whiteners.mT @ (whiteners @ residuals), np.einsum(
            "gij,gij->gj", whiteners, whiteners
        )
    # By Woodbury's identity, a large group needs no matrix of its own size.
    gains = np.array([each @ _whitener(each.T @ each).T for each in roots])
    return residuals + gains @ (gains.mT @ residuals), 1 + np.vecdot(gains, gains)


def _whitener(hat: Array) -> Array:
    """The inverse of the Cholesky factor of I − `hat`, which it overwrites."""
    hat *= -1
    hat.flat[:: len(hat) + 1] += 1 + _JITTER
    return inverse_cholesky(hat.T)


def decompose(expansion: Expansion, table: Array, sampling: Sampling) -> Decomposition:
    """Exact if the anchors are all the rows; with fewer it is Nyström's approximation."""
    n, count = len(table), len(expansion.anchors)
    with all_threads(n * count**2 / 10):
        basis = expansion.basis(table)
        if count == n or (count == 0 and basis.shape[1] >= n):
            return _dual(basis, count, sampling)
        return _primal(basis, expansion, sampling)


def _eigenpairs(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    first = np.searchsorted(values, _NEGLIGIBLE * max(values.max(initial=0), 100), side="right")
    return values[first:], vectors[:, first:]


def _dual(basis: Array, count: int, sampling: Sampling) -> Decomposition:
    """From the matrix of the kernel between all pairs of rows."""
    shares, roots, linear = sampling.shares, sampling.roots, basis[:, count:].copy()
    gram = linear @ linear.T if linear.size else np.zeros_like(basis)
    if count:
        gram += basis[:, :count]
    means = gram @ shares
    # The intercept's direction gets the eigenvalue −1, clear of those that are merely small.
    gram -= means - shares @ means + 1 / len(gram)
    gram -= means[:, None]
    gram *= roots
    gram *= roots[:, None]
    values, vectors = _eigenpairs(gram)

    def from_rows(dual: Array) -> Array:
        return np.concatenate([dual[:count], linear.T @ dual])

    def to_basis(columns: Array) -> Array:
        dual = roots[:, None] * columns
        return from_rows(dual - shares[:, None] * dual.sum(axis=0))

    mean, centre = shares @ basis, from_rows(shares)
    functions = Eigenfunctions(values, vectors, to_basis, mean, centre, len(basis))
    return Decomposition(vectors, functions, sampling)


def _primal(basis: Array, expansion: Expansion, sampling: Sampling) -> Decomposition:
    """From the cross products of the columns of `basis`, which it overwrites."""
    count, mean = len(expansion.anchors), sampling.shares @ basis
    to_basis: Callable[[Array], Array] = np.asarray
    if count:
        from scipy.linalg import blas

        among = np.eye(basis.shape[1])
        among[:count, :count] *= _JITTER * expansion.kernel.amplitude
        among[:count, :count] += expansion.matern(expansion.anchors)
        whitening = inverse_cholesky(among.T)
        basis = blas.dtrmm(1.0, whitening, basis.T, lower=True, overwrite_b=True).T
        to_basis = whitening.T.dot
    middle = sampling.shares @ basis
    basis -= middle
    basis *= sampling.roots[:, None]
    values, rotation = _eigenpairs(basis.T @ basis)
    axes, vectors = rotation * np.sqrt(values), basis @ (rotation / np.sqrt(values))
    functions = Eigenfunctions(values, axes, to_basis, mean, to_basis(middle), len(basis))
    return Decomposition(vectors, functions, sampling)


@dataclass(frozen=True)
class Ridge:
    """A fitted function, `intercept + coefficients @ basis.T`, and its held-out errors."""

    intercept: Array  # without axes for one response
    coefficients: Array
    errors: Array  # shaped as y
    variances: Array  # (n,) that the process expects of those errors
    noise: float  # the variance of a response of average weight about the function
    df: float  # effective degrees of freedom
    posterior: Callable[[], PosteriorVariance]  # computed on request, since few fits need it


def solve(decomposition: Decomposition, y: Array) -> Ridge:
    """The fit at the REML penalty, or at a larger one if held-out groups prefer that."""
    along, rest = decomposition.project(y)
    start, scales = decomposition.reml(along, rest)
    sampling, functions, least = decomposition.sampling, decomposition.functions, np.inf
    # Replicates share their errors, which the likelihood takes for signal.
    for position in range(start, start + 1 if sampling.groups is None else len(PENALTIES), _STEP):
        held_out = decomposition.held_out(along, rest, PENALTIES[position])
        loss = np.vdot(held_out[0] * sampling.weights, held_out[0])
        df = float((functions.values / (functions.values + PENALTIES[position])).sum())
        if loss < least * (1 - 1e-4):
            least, chosen, chosen_df, (errors, variances) = loss, position, df, held_out
        if loss > _PATIENCE * least or df < _LEAST_DF:
            break
    penalty, scale = PENALTIES[chosen], scales[chosen]
    columns = functions.axes @ np.atleast_2d(along / (functions.values + penalty)).T
    coefficients = functions.to_basis(columns).T.reshape(*y.shape[:-1], len(functions.mean))
    intercept = np.asarray(y @ sampling.shares - coefficients @ functions.mean)
    noise, posterior = float(penalty * scale), partial(functions.posterior, penalty, scale)
    return Ridge(intercept, coefficients, errors, noise * variances, noise, chosen_df, posterior)
