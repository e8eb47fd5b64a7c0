"""An average of kernel models, and how far its predictions can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from fregre.core.learner import Model
from fregre.core.saved import from_state, saved, to_state
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.design.states import State, positions, shaped
from fregre.methods.auto.member import Member
from fregre.methods.auto.table import Features, blocks
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.growth import NO_GROWTH, Growth
from fregre.numerics.kernels.kernel import Functions
from fregre.numerics.kernels.ridge import PosteriorVariance
from fregre.numerics.kernels.shift_invariant import PooledFilters
from fregre.numerics.kernels.views import Views
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.tails import t_critical

# Members whose standard deviation is this share of the range of y disagree wildly.
_WILD = 0.15
# The linear models take over once their expected squared error is this many times smaller.
_CLEARLY_BETTER = 6.0


@dataclass(frozen=True)
class Extrapolation:
    """What is predicted far from the calibration, where the members disagree.

    Linear models of different views keep agreeing on a curve that merely holds more of what they
    know, and then they take over. On a curve of a new kind they disagree too, and then no member
    is trusted beyond the range of the training responses.
    """

    slopes: Annotated[Array, "models columns"]  # of the linear models, on the table's first columns
    intercepts: Annotated[Array, "models"]
    weights: Annotated[Array, "models"]
    linear_error: float  # the held-out mean squared error of their average
    error: float  # and that of the members' average
    low: float
    high: float

    def adjust(self, table: Array, values: Array, weights: Array, variances: Array) -> Array:
        """The average of the members' `values`, given their `weights` and their disagreement."""
        average, wild = weights @ values, (_WILD * (self.high - self.low)) ** 2
        is_inside = self.low <= values.min() and values.max() <= self.high
        if is_inside and self.error + variances.max() <= _CLEARLY_BETTER * self.linear_error:
            return average
        beyond = weights @ (values - values.clip(self.low, self.high))
        average -= beyond * variances**2 / (variances**2 + wild**2 + 1e-300)
        linear = self.slopes @ table[:, : self.slopes.shape[1]].T + self.intercepts[:, None]
        ratios = self.linear_error + disagreement(linear, self.weights)
        ratios *= _CLEARLY_BETTER / (self.error + np.minimum(variances, wild))
        return average + np.fmax(1 - ratios**2, 0) * (self.weights @ linear - average)


def functions_of(members: Sequence[Member], width: int) -> Functions:
    return Functions([(m.expansion, m.coefficients, m.intercept) for m in members], width)


@saved("kernel average")
@dataclass(frozen=True)
class AverageModel(Model):
    """`centre + scale × Σ weight × member`."""

    features: Features
    landmarks: Data  # the prepared training rows at which the Matérn kernels are anchored
    members: tuple[Member, ...]  # by falling weight
    weights: Array
    centre: float
    scale: float
    extrapolation: Extrapolation | None = None

    def tables(self, data: Data) -> Iterator[tuple[slice, Array]]:
        """Each run of rows, with its table."""
        for block in blocks(len(data)):
            yield block, self.features.table(self.features.prepared(data, block))

    @cached_property
    def _functions(self) -> Functions:
        return functions_of(self.members, self.features.width)

    def evaluate(self, table: Array) -> tuple[Array, Array]:
        """The predictions, and the variance among the standardised members' predictions."""
        values = self._functions(table)
        for j, member in enumerate(self.members):
            if member.root is not None:
                values[j] = member.root.back(values[j])
        variances = disagreement(values, self.weights)
        if self.extrapolation is None:
            average = (values.T @ self.weights).T
        else:
            average = self.extrapolation.adjust(table, values, self.weights, variances)
        return self.centre + self.scale * average, variances

    def predict(self, data: Data) -> Array:
        """Predictions (n,), or (responses, n). A curve with a point that is not finite gets NaN."""
        values = np.empty((*self.members[0].intercept.shape, len(data)))
        with np.errstate(all="ignore"):
            for block, table in self.tables(data):
                values[..., block] = self.evaluate(table)[0]
        return values

    def state(self) -> State:
        features = self.features
        inputs = zip(
            features.steps, features.views, features.pooled, self.landmarks.curves, strict=True
        )
        keys = "steps", "filters", "pooled_filters", "landmarks"
        return {
            "inputs": [to_state(dict(zip(keys, each, strict=True))) for each in inputs],
            "products": to_state(features.products),
            "indicators": features.indicators,
            "landmark_scalars": self.landmarks.scalars,
            "members": to_state(self.members),
            "weights": self.weights,
            "centre": self.centre,
            "scale": self.scale,
            "extrapolation": to_state(self.extrapolation),
        }

    @classmethod
    def restore(cls, state: State, layout: Layout | None = None) -> Self:
        inputs, scalars = state["inputs"], shaped(state["landmark_scalars"], None, None)
        views = tuple(_restore_views(each["filters"]) for each in inputs)
        curves = tuple(shaped(i["landmarks"], len(scalars), i["filters"]["points"]) for i in inputs)
        features = Features(
            tuple(from_state(Steps | None, each["steps"]) for each in inputs),
            views,
            tuple(map(tuple, state["products"])),
            int(state["indicators"]),
            tuple(from_state(PooledFilters | None, each.get("pooled_filters")) for each in inputs),
        )
        landmarks = Data(curves, scalars)
        table = features.table(landmarks)
        members = tuple(Member.from_state(member, table) for member in state["members"])
        weights = shaped(state["weights"], len(members))
        extrapolation = from_state(Extrapolation | None, state.get("extrapolation"))
        centre, scale = float(state["centre"]), float(state["scale"])
        return cls(features, landmarks, members, weights, centre, scale, extrapolation)


def _restore_views(state: State) -> Views:
    """SciPy reads wherever a sparse matrix points, so every position is checked."""
    views: Views = from_state(Views, state)
    positions(views.sources, views.points, len(views.weights))
    if (np.diff(positions(views.starts, len(views.weights) + 1, len(views.places) + 1)) < 0).any():
        raise ValueError("its filters do not fit its curves")
    return views


@saved(posteriors="doubts")
@dataclass(frozen=True)
class ErrorModel:
    """The variances of a few members, and the members' disagreement, scaled to held-out errors."""

    shares: Annotated[Array, "few"]  # of the first few members
    posteriors: tuple[PosteriorVariance, ...]
    noises: Annotated[Array, "few"]
    factor: float  # by which these variances match the held-out errors of regular rows
    df: int
    misfits: Annotated[Array, "n"]  # those errors in standard deviations, absolute and ascending
    mean_weight: float  # of the prior weights
    growth: Growth = NO_GROWTH  # along the predictions, in the response's units

    def critical(self, interval: str, level: float) -> float:
        """Student's t, or for a new response the held-out errors' own quantile if that is more."""
        usual, count = t_critical(level, self.df), len(self.misfits)
        if interval == "confidence":
            return usual
        own = np.interp(level * (count + 1), np.arange(1, count + 1), self.misfits)
        # Past the largest error, the tail keeps its proportion to Student's.
        at_largest = t_critical(min(level, count / (count + 1)), self.df)
        return usual * max(float(own) / at_largest, 1.0)

    def variances(self, model: AverageModel, data: Data) -> tuple[Array, Array]:
        """The variances of each fitted value, and of a response of average weight about it."""
        of_fit, of_response, predictions = np.zeros((3, len(data)))
        with one_thread, np.errstate(all="ignore"):
            for block, table in model.tables(data):
                predictions[block], of_fit[block] = model.evaluate(table)
                parts = zip(model.members, self.shares, self.posteriors, self.noises, strict=False)
                for member, share, posterior, noise in parts:
                    basis = member.expansion.basis(table)
                    factors = share * member.variance_factors(basis)
                    of_fit[block] += factors * posterior.at(member.expansion, basis)
                    of_response[block] += factors * noise
            factors = self.factor * self.growth.at(predictions) ** 2
            return factors * of_fit, factors * of_response


def disagreement(values: Array, weights: Array) -> Array:
    """The weighted variance among the members' values, which lie along the first axis."""
    return ((values.T - (values.T @ weights)[..., None]) ** 2 @ weights).T
