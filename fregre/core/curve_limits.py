"""How far a curve or a covariate may lie from those that a fit learned from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.saved import INLINE, saved
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.design.learned import Design, learn_design
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.distances import (
    ScoreCloud,
    distance_cutoff,
    distance_floor,
    held_out_distances,
)

DISTANCES = ("score_distance", "orthogonal_distance")

# Many components dilute a fault in the leading ones, so those are also judged by themselves.
_ROWS_PER_SCORE = 6
# Where the model has no principal components of its own, distances use at most this many.
_MOST_COMPONENTS = 15


class Limits(ABC):
    """All that is needed to screen new samples."""

    @abstractmethod
    def distances(self, data: Data) -> tuple[Array, Array]:
        """Both distances (n, 2) of new rows, and their cutoffs (2,)."""

    @abstractmethod
    def unusual_covariates(self, data: Data) -> Mask:
        """The rows with a covariate far outside its usual range."""


@dataclass(frozen=True)
class Ellipsoid:
    """The region of usual values of some leading scores."""

    centre: Annotated[Array, "K"]
    whitening: Annotated[Array, "K K"]  # takes the sum of squares of `count` curves to the identity
    count: int
    limit: float

    def distances(self, scores: Array) -> Array:
        """Mahalanobis distances, as multiples of the limit."""
        whitened = (scores[:, : len(self.centre)] - self.centre) @ self.whitening
        return np.sqrt((self.count - 1) * np.vecdot(whitened, whitened)) / self.limit


@saved(projection=INLINE)
@dataclass(frozen=True)
class InputLimits:
    """The limits of one functional input."""

    steps: Steps | None
    projection: Projection  # principal components
    ellipsoids: tuple[Ellipsoid, ...]  # of the leading scores, and of all
    orthogonal_limit: float  # for a curve that was not used to estimate the components

    @property
    def cutoffs(self) -> Array:
        return np.array([self.ellipsoids[-1].limit, self.orthogonal_limit])

    def distances(self, curves: Array) -> Array:
        curves = curves if self.steps is None else self.steps.apply(curves)
        scores = self.projection.scores(curves)
        within = np.max([each.distances(scores) for each in self.ellipsoids], axis=0)
        orthogonal = self.projection.orthogonal_distances(curves)
        return np.column_stack([within * self.ellipsoids[-1].limit, orthogonal])


@saved("components")
@dataclass(frozen=True)
class CurveLimits(Limits):
    """Limits on the score distance and the orthogonal distance of Hubert and others (2005)."""

    inputs: tuple[InputLimits, ...]
    covariates: Array  # (2, q): the least and greatest usual value of each scalar column

    def distances(self, data: Data) -> tuple[Array, Array]:
        pairs = zip(self.inputs, data.curves, strict=True)
        parts = [(each.distances(curves), each.cutoffs) for each, curves in pairs]
        return _combine(parts, len(data))

    def unusual_covariates(self, data: Data) -> Mask:
        low, high = self.covariates
        return np.asarray(((data.scalars < low) | (data.scalars > high)).any(axis=1))


def principal_design(layout: Layout, data: Data, used: Mask) -> Design:
    """Principal components of the rows `used`, for a model that has none of its own."""
    most = int(np.clip(used.sum() // _ROWS_PER_SCORE, 1, _MOST_COMPONENTS))
    # The size of another basis says nothing of how many ways the curves vary in.
    sizes = [
        min(each.ncomp, most) if each.basis.is_principal and each.ncomp != "cv" else most
        for each in layout.functionals
    ]
    layout = layout.with_bases(lambda _: Fpc()).with_ncomp(dict(enumerate(sizes)))
    return learn_design(Columns(layout), data.lend(np.flatnonzero(used), layout))


def learn_limits(design: Design, data: Data, used: Mask) -> tuple[CurveLimits, Array, Array]:
    """The limits for new rows; the distances (n, 2) of the training rows, and their cutoffs."""
    inputs, own = [], []
    for position, projection in enumerate(design.projections):
        curves = design.curves(data, position)
        scores, orthogonal = projection.scores(curves), projection.orthogonal_distances(curves)
        floor, ellipsoids, within = distance_floor(projection, scores[used]), [], []
        leading = min(projection.ncomp, max(used.sum() // _ROWS_PER_SCORE, 1))
        for count in sorted({leading, projection.ncomp}):
            cloud = ScoreCloud.learn(scores[:, :count], used)
            distances = cloud.distances(scores[:, :count], are_own=True)
            limit = max(cloud.cutoff, distance_cutoff(distances[used]))
            ellipsoids.append(Ellipsoid(cloud.centre, cloud.whiten, cloud.members.sum(), limit))
            within.append(distances / limit)
        # Components fit their own curves too well, so other curves need a wider limit.
        outside = max(distance_cutoff(held_out_distances(orthogonal[used], scores[used])), floor)
        inputs.append(InputLimits(design.steps[position], projection, tuple(ellipsoids), outside))
        cutoffs = inputs[-1].cutoffs
        if used.all():
            cutoffs[1] = max(distance_cutoff(orthogonal), floor)
        own.append((np.column_stack([np.max(within, axis=0) * limit, orthogonal]), cutoffs))
    limits = CurveLimits(tuple(inputs), _covariate_limits(design.layout, data.scalars, used))
    return limits, *_combine(own, len(data))


def _covariate_limits(layout: Layout, scalars: Array, used: Mask) -> Array:
    """The range learned from, without missing-value codes, and as much again on either side."""
    real = used & ~covariate_outliers(layout, scalars)[1]
    scalars = scalars[real if real.any() else used]
    low, high = scalars.min(axis=0), scalars.max(axis=0)
    width = np.where(high > low, high - low, np.inf)
    return np.array([low - width, high + width])


def _combine(parts: list[tuple[Array, Array]], n: int) -> tuple[Array, Array]:
    """With several functional inputs, each distance is the largest as a multiple of its cutoff."""
    if len(parts) == 1:
        return parts[0]
    multiples = (values / cutoffs for values, cutoffs in parts)
    return np.max([np.zeros((n, 2)), *multiples], axis=0), np.ones(2)
