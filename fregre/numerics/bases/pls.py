"""Partial least squares as a basis."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix
from fregre.numerics.bases.basis import Basis, NonFiniteError, Projection
from fregre.numerics.bases.fpca import classical_fpca
from fregre.numerics.bases.pls_recurrence import Regression, Residualiser, WeightedPls, premultiply
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.quadrature import cell_widths

# A direction adds nothing when less than this share of its scores is new.
_NOTHING_NEW = 1e-9


@dataclass(frozen=True)
class PlsProjection(Projection):
    """Components whose scores are uncorrelated once the other terms are allowed for."""

    x_loadings: Array  # (m, K)

    @property
    def loadings(self) -> Array:
        return self.x_loadings

    @property
    def loading_weights(self) -> Array:
        """(m, K): the orthonormal weight vectors, each along a covariance with y's residual."""
        root = np.sqrt(self.quadrature)[:, None]
        vectors, triangle = np.linalg.qr(self.rotation * root)
        return vectors * np.sign(triangle.diagonal()) / root


@dataclass(frozen=True)
class Pls(Basis):
    """The directions in which the curves covary most with the response."""

    name = "pls"
    score_prefix = "PLS"
    uses_y = True

    def quadrature(self, grid: Array) -> Array:
        """One weight for all points, so that the components are those of ordinary PLS."""
        widths = cell_widths(grid)
        return widths if np.ptp(widths) == 0 else np.full(len(grid), widths.mean())

    def learn(
        self, curves: CurveMatrix, grid: Array, ncomp: int, y: Array, weights: Array | None
    ) -> PlsProjection:
        """The components of this term as if it were alone, under least squares."""
        quadrature, ones = self.quadrature(grid), np.ones(len(y))
        if ncomp == 0:
            none = np.empty((len(grid), 0))
            return PlsProjection(np.zeros(len(grid)), none, quadrature, none)
        regression = Regression(curves, quadrature, y, ones[:, None])
        return next(projections(regression, (ones if weights is None else weights)[None], ncomp))


def projections(regression: Regression, weights: Array, ncomp: int) -> Iterator[PlsProjection]:
    """Up to `ncomp` components under each row of (B, n) `weights`; fewer if the rank is lower."""
    ncomp = min(ncomp, *regression.curves.shape)
    found = WeightedPls(regression, weights, ncomp)
    components, quadrature = found.components, regression.quadrature
    # Scores are then those of weight vectors with ∫w² dt = 1.
    root = np.sqrt(quadrature[0])
    for b, (mean, count) in enumerate(zip(found.means, components.counts, strict=True)):
        rotation = components.vectors[b, :count] / root
        if count == ncomp:
            yield PlsProjection(mean, rotation.T, quadrature, components.loadings[b].T / root)
        else:
            yield _orthogonal_scores(regression, weights[b], mean, rotation, ncomp)


def _orthogonal_scores(
    regression: Regression, weights: Array, mean: Array, directions: Iterable[Array], ncomp: int
) -> PlsProjection:
    """Components along the `directions`, leaving out those whose scores are aliased.

    Once y is explained as well as it can be, PLS has no further direction. Principal components
    then make up the number, so that `ncomp` is limited by the curves alone.
    """
    curves, quadrature = regression.curves, regression.quadrature

    def principal() -> Iterator[Array]:
        yield from classical_fpca(curves, quadrature, ncomp).rotation.T

    residualiser, root = Residualiser(regression, weights[None]), np.sqrt(weights)
    rotation, scores = np.empty((0, len(mean))), np.empty((0, len(weights)))
    for direction in chain(directions, principal()):
        raw = Projection(mean, direction[:, None], quadrature).scores(curves).T
        rounding = 100 * EPSILON * np.abs(mean * quadrature) @ np.abs(direction) * root.sum() ** 0.5
        least = max(_NOTHING_NEW * np.linalg.norm(raw * root), rounding)
        score = residualiser.remove(raw)[0] * root
        for _ in range(2):
            shares = scores @ score / np.vecdot(scores, scores)
            score, direction = score - shares @ scores, direction - shares @ rotation
        if np.linalg.norm(score) > least:
            rotation, scores = np.vstack([rotation, direction]), np.vstack([scores, score])
        if len(scores) == ncomp:
            break
    loadings = premultiply(scores * root / np.vecdot(scores, scores)[:, None], curves)
    return PlsProjection(mean, rotation.T, quadrature, loadings.T)


@dataclass(frozen=True)
class Block:
    """One of several PLS inputs, or one that interacts with covariates."""

    curves: Array  # (n, m)
    quadrature: Array  # (m,)
    multipliers: Array  # (n, L): what its scores are multiplied by; ones for a main effect


class MultiBlock:
    """One PLS on all blocks side by side, each centred and scaled to the same total variance.

    A block's own directions are its parts of the joint weight vectors (Westerhuis, Kourti and
    MacGregor, 1998). They depend neither on the order of the blocks nor on their `ncomp`.
    """

    def __init__(self, blocks: Sequence[Block], y: Array, fixed: Array, weights: Array) -> None:
        self._blocks, self._weights, parts = blocks, weights, []
        self._means = [np.average(block.curves, axis=0, weights=weights) for block in blocks]
        for block, mean in zip(blocks, self._means, strict=True):
            centred = (block.curves - mean) * np.sqrt(block.quadrature)
            spread = np.sqrt(weights @ np.vecdot(centred, centred) / weights.sum())
            if not np.isfinite(spread):
                raise NonFiniteError
            varies = spread > 100 * EPSILON * np.sqrt(mean**2 @ block.quadrature)
            centred *= 1 / spread if varies else 0
            # Orthonormal multipliers make the result the same for any coding of the covariates.
            factored = orthonormalise((block.multipliers.T * np.sqrt(weights)).T)
            multipliers = block.multipliers[:, factored.columns] @ factored.inverse
            parts.append((multipliers[:, :, None] * centred[:, None]).reshape(len(y), -1))
        self._ends = np.cumsum([part.shape[1] for part in parts])
        self.regression = Regression(np.hstack(parts), np.ones(self._ends[-1]), y, fixed)

    def projections(self, ncomps: Sequence[int]) -> Iterator[PlsProjection]:
        """The components of each block."""
        joint = self.regression
        found = WeightedPls(joint, self._weights[None], min(max(ncomps), *joint.curves.shape))
        vectors = found.components.vectors[0, : found.components.counts[0]]
        parts = np.split(np.linalg.qr(vectors.T)[0].T, self._ends[:-1], axis=1)
        for block, mean, part, ncomp in zip(self._blocks, self._means, parts, ncomps, strict=True):
            alone = Regression(block.curves, block.quadrature, joint.y, joint.fixed)
            directions = _shared_directions(part, np.sqrt(block.quadrature))
            yield _orthogonal_scores(alone, self._weights, mean, directions, ncomp)


def _shared_directions(parts: Array, root: Array) -> Iterator[Array]:
    """From each weight vector, the one new direction that best represents all its multipliers."""
    found = np.empty((0, len(root)))
    for part in parts:
        rest = part.reshape(-1, len(root))
        _, sizes, axes = np.linalg.svd(rest - rest @ found.T @ found, full_matrices=False)
        if len(sizes) and sizes[0] > _NOTHING_NEW:
            found = np.vstack([found, axes[0]])
            # The sign of a singular vector is arbitrary: make its largest entry positive.
            yield axes[0] * np.sign(axes[0, np.abs(axes[0]).argmax()]) / root
