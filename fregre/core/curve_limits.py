"""How far a curve or a covariate may lie from those that a fit learned from."""

from dataclasses import dataclass

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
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


@dataclass(frozen=True)
class InputLimits:
    """For one functional input."""

    steps: Steps | None
    projection: Projection  # principal components
    clouds: tuple[tuple[ScoreCloud, float], ...]  # of the leading scores and of all, with limits
    orthogonal: float  # the limit for a curve that had no say in the components

    @property
    def cutoffs(self) -> Array:
        return np.array([self.clouds[-1][1], self.orthogonal])

    def score_distances(self, scores: Array, are_own: bool = False) -> Array:
        each = [
            cloud.distances(scores[:, : len(cloud.centre)], are_own=are_own) / limit
            for cloud, limit in self.clouds
        ]
        return np.max(each, axis=0) * self.clouds[-1][1]

    def distances(self, curves: Array) -> Array:
        curves = curves if self.steps is None else self.steps.apply(curves)
        within = self.score_distances(self.projection.scores(curves))
        return np.column_stack([within, self.projection.orthogonal_distances(curves)])


@dataclass(frozen=True)
class CurveLimits:
    """All that is needed to screen new samples."""

    inputs: tuple[InputLimits, ...]
    covariates: Array  # (2, q): the least and greatest usual value of each scalar column

    def distances(self, data: Data) -> tuple[Array, Array]:
        """Both distances (n, 2) of new rows, and their cutoffs (2,)."""
        pairs = zip(self.inputs, data.curves, strict=True)
        return _combine(
            [(each.distances(curves), each.cutoffs) for each, curves in pairs], len(data)
        )

    def unusual_covariates(self, data: Data) -> Mask:
        low, high = self.covariates
        return np.asarray(((data.scalars < low) | (data.scalars > high)).any(axis=1))


def principal_design(layout: Layout, data: Data, used: Mask) -> Design:
    """Principal components of the rows `used`, for a model that has none of its own."""
    most = int(np.clip(used.sum() // _ROWS_PER_SCORE, 1, _MOST_COMPONENTS))
    # The size of another basis says nothing of how many ways the curves vary in.
    sizes = [
        min(each.ncomp, most) if isinstance(each.basis, Fpc) and each.ncomp != "cv" else most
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
        floor, clouds = distance_floor(projection, scores[used]), []
        leading = min(projection.ncomp, max(used.sum() // _ROWS_PER_SCORE, 1))
        for count in sorted({leading, projection.ncomp}):
            cloud = ScoreCloud.learn(scores[:, :count], used)
            distances = cloud.distances(scores[:, :count], are_own=True)
            clouds.append((cloud, max(cloud.cutoff, distance_cutoff(distances[used]))))
        # Components fit their own curves too well, so other curves need a wider limit.
        outside = max(distance_cutoff(held_out_distances(orthogonal[used], scores[used])), floor)
        limits = InputLimits(design.steps[position], projection, tuple(clouds), outside)
        cutoffs = limits.cutoffs
        if used.all():
            cutoffs[1] = max(distance_cutoff(orthogonal), floor)
        inputs.append(limits)
        own.append((np.column_stack([limits.score_distances(scores, True), orthogonal]), cutoffs))
    return CurveLimits(
        tuple(inputs), _covariate_limits(design.layout, data.scalars, used)
    ), *_combine(own, len(data))


def _covariate_limits(layout: Layout, scalars: Array, used: Mask) -> Array:
    """The range learned from, without codes such as −999, and as much again on either side."""
    real = used & ~covariate_outliers(layout, scalars)[1]
    scalars = scalars[real if real.any() else used]
    low, high = scalars.min(axis=0), scalars.max(axis=0)
    width = np.where(high > low, high - low, np.inf)
    return np.array([low - width, high + width])


def _combine(parts: list[tuple[Array, Array]], n: int) -> tuple[Array, Array]:
    """With several functional inputs, each distance is the largest as a multiple of its cutoff."""
    if len(parts) == 1:
        return parts[0]
    return np.max([np.zeros((n, 2)), *(values / cutoffs for values, cutoffs in parts)], 0), np.ones(
        2
    )
