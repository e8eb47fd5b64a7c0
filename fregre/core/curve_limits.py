"""How far a curve or a covariate may lie from those that a fit learned from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.learner import Model
from fregre.core.saved import INLINE, saved
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.design.learned import Design, learn_design
from fregre.numerics.arrays import Array, Mask, spread_positions
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.bases.pls import PlsProjection
from fregre.numerics.distances import (
    ScoreCloud,
    distance_cutoff,
    distance_floor,
    held_out_distances,
)
from fregre.numerics.linalg.blocks import map_rows
from fregre.numerics.matched_filters import MOST_VALUES, averages, gaussian_bands, matched_filters
from fregre.numerics.tails import t_critical

DISTANCES = ("score_distance", "orthogonal_distance")
# New samples have the third as well, and under a PLS model also the fourth.
NEW_DISTANCES = (*DISTANCES, "band_distance", "pca_distance")

# Many components dilute a fault in the leading ones, so those are also judged by themselves.
_ROWS_PER_SCORE = 6
# Where the model has no principal components of its own, distances use at most this many.
_MOST_COMPONENTS = 15
# Of each width, this many bands are watched: those that move a prediction most.
_BANDS_OF_A_WIDTH = 12
# The height of a band in a regular curve lies within its limit with this probability.
_BAND_LEVEL = 1 - 1e-4
# A band below this share of its limit is rounding error.
_NEGLIGIBLE = 1e-4
# The filters for bands are learned from at most this many rows.
_MOST_ROWS = 1000
# Up to this many groups are batches and not replicates, so their rows count one by one.
_MOST_BATCHES = 12


class Limits(ABC):
    """All that is needed to screen new samples."""

    @abstractmethod
    def distances(self, data: Data) -> tuple[Array, Array]:
        """The first k of `NEW_DISTANCES` (n, k) for new rows, and their cutoffs (k,)."""

    @abstractmethod
    def unusual_covariates(self, data: Data) -> Mask:
        """The rows with a covariate far outside its usual range."""

    @abstractmethod
    def outside_range(self, predictions: Array) -> Mask:
        """The predictions outside the calibrated range."""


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


@saved(projection=INLINE)
@dataclass(frozen=True)
class PlsLimits(InputLimits):
    """The limits of one functional input in the components of a PLS model: T² and Q."""

    projection: PlsProjection
    position: int


@dataclass(frozen=True)
class BandLimits:
    """The limits on foreign bands, at the places of one functional input where the model looks."""

    mean: Annotated[Array, "values"]  # of the curves, averaged down
    filters: Annotated[Array, "values bands"]  # give each band's height as a multiple of its limit

    def distances(self, curves: Array) -> Array:
        def largest(block: Array) -> Array:
            heights = (averages(block, len(self.mean)) - self.mean) @ self.filters
            return np.abs(heights).max(axis=1, keepdims=True, initial=0)

        found = map_rows(largest, curves, 1)[:, 0]
        return np.where(found < _NEGLIGIBLE, 0.0, found)


@saved("components")
@dataclass(frozen=True)
class CurveLimits(Limits):
    """Limits on the score distance and the orthogonal distance of Hubert and others (2005)."""

    inputs: tuple[InputLimits, ...]
    covariates: Array  # (2, q): the least and greatest usual value of each scalar column
    pls: tuple[PlsLimits, ...] = ()
    bands: tuple[BandLimits, ...] = ()  # one for each input, or none
    calibrated_range: Annotated[Array | None, "2"] = None

    def distances(self, data: Data) -> tuple[Array, Array]:
        pairs = zip(self.inputs, data.curves, strict=True)
        parts, more = [(each.distances(curves), each.cutoffs) for each, curves in pairs], []
        if self.bands:
            watched = zip(self.bands, data.curves, strict=True)
            more.append(np.max([each.distances(curves) for each, curves in watched], axis=0))
        if self.pls:
            more.append(np.max([values / cutoffs for values, cutoffs in parts], axis=(0, 2)))
        for each in self.pls:
            parts[each.position] = each.distances(data.curves[each.position]), each.cutoffs
        distances, cutoffs = _combine(parts, len(data))
        return np.column_stack([distances, *more]), np.append(cutoffs, np.ones(len(more)))

    def outside_range(self, predictions: Array) -> Mask:
        low, high = (-np.inf, np.inf) if self.calibrated_range is None else self.calibrated_range
        return (predictions < low) | (predictions > high)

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


def learn_limits(
    design: Design, data: Data, used: Mask, pls: Design | None = None
) -> tuple[CurveLimits, Array, Array]:
    """The limits for new rows; the distances (n, 2) of the training rows, and their cutoffs.

    `design` has principal components. `pls` is the model's own design, if that has a `pls` term.
    """
    found = [_input_limits(design, position, data, used) for position in range(len(data.curves))]
    inputs, own, of_pls = [each[0] for each in found], [each[1:] for each in found], []
    for position in pls.layout.supervised_positions if pls else ():
        if pls and pls.projections[position].ncomp:
            limits, distances, cutoffs = _input_limits(pls, position, data, used)
            of_pls.append(PlsLimits(**vars(limits), position=position))
            own[position] = distances, cutoffs
    covariates = _covariate_limits(design.layout, data.scalars, used)
    return CurveLimits(tuple(inputs), covariates, tuple(of_pls)), *_combine(own, len(data))


def _input_limits(
    design: Design, position: int, data: Data, used: Mask
) -> tuple[InputLimits, Array, Array]:
    projection, curves = design.projections[position], design.curves(data, position)
    scores, orthogonal = projection.scores(curves), projection.orthogonal_distances(curves)
    floor, ellipsoids, within = distance_floor(projection, scores[used]), [], []
    sizes = {projection.ncomp}
    if position not in design.layout.supervised_positions:
        sizes.add(min(projection.ncomp, max(used.sum() // _ROWS_PER_SCORE, 1)))
    for count in sorted(sizes):
        cloud = ScoreCloud.learn(scores[:, :count], used)
        distances = cloud.distances(scores[:, :count], are_own=True)
        limit = max(cloud.cutoff, distance_cutoff(distances[used]))
        ellipsoids.append(Ellipsoid(cloud.centre, cloud.whiten, cloud.members.sum(), limit))
        within.append(distances / limit)
    # Components fit their own curves too well, so other curves need a wider limit.
    outside = max(distance_cutoff(held_out_distances(orthogonal[used], scores[used])), floor)
    limits = InputLimits(design.steps[position], projection, tuple(ellipsoids), outside)
    cutoffs = np.array([limit, max(distance_cutoff(orthogonal), floor) if used.all() else outside])
    return limits, np.column_stack([np.max(within, axis=0) * limit, orthogonal]), cutoffs


def learn_bands(model: Model, data: Data, used: Mask, harmless: float) -> tuple[BandLimits, ...]:
    """Limits that a band passes if it is unusually high and moves a prediction by over `harmless`.

    The model is only asked for predictions, so it may preprocess its curves in any way.
    """
    rows = np.flatnonzero(used)[np.argsort(data.y[used], kind="stable")]
    data = data.take(np.sort(rows[spread_positions(len(rows), _MOST_ROWS)]))
    inputs, groups = [np.asarray(curves, float) for curves in data.curves], data.groups
    groups = groups if groups is not None and groups.max() >= _MOST_BATCHES else None
    critical = t_critical(_BAND_LEVEL, len(data) if groups is None else groups.max())
    means, found = [each.mean(axis=0) for each in (*inputs, data.scalars)], []
    for position, curves in enumerate(inputs):
        step, bands, effects = 0.01 * curves.std(axis=0).mean() or 1.0, [], []
        for shapes in gaussian_bands(curves.shape[1]):
            probes = [np.tile(mean, (len(shapes) + 1, 1)) for mean in means]
            probes[position][1:] += step * shapes
            predictions = model.predict(Data(tuple(probes[:-1]), probes[-1]))
            changes = np.nan_to_num(np.abs(predictions[1:] - predictions[0])) / step
            watched = np.argsort(-changes)[:_BANDS_OF_A_WIDTH]
            bands.append(averages(shapes[watched], MOST_VALUES))
            effects.append(changes[watched])
        values = averages(curves, MOST_VALUES)
        mean = values.mean(axis=0)
        filters, spreads = matched_filters(values - mean, np.vstack(bands), groups)
        scales = np.concatenate(effects) / harmless
        found.append(
            BandLimits(mean, filters * scales / np.maximum(critical * spreads * scales, 1))
        )
    return tuple(found)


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
