"""An average of kernel models, and how far its predictions can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fregre.core.learner import Model
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.states import State, shaped, steps_of, steps_state
from fregre.methods.auto.member import Member
from fregre.methods.auto.records import doubt_state, restore_doubt, restore_views, views_state
from fregre.methods.auto.table import Features, blocks
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.growth import NO_GROWTH, Growth
from fregre.numerics.kernels.kernel import Functions
from fregre.numerics.kernels.ridge import Doubt
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.tails import t_critical


@dataclass(frozen=True)
class AverageModel(Model):
    """`centre + scale × Σ weight × member`."""

    features: Features
    landmarks: Data  # the prepared training rows at which the Matérn kernels are anchored
    members: tuple[Member, ...]  # by falling weight
    weights: Array
    centre: float
    scale: float

    def tables(self, data: Data) -> Iterator[tuple[slice, Array]]:
        """Each run of rows, with its table."""
        for block in blocks(len(data)):
            yield block, self.features.table(self.features.prepared(data, block))

    @cached_property
    def _functions(self) -> tuple[Functions, Array]:
        pairs = [(member.expansion, member.coefficients) for member in self.members]
        intercepts = np.array([[member.intercept] for member in self.members])
        return Functions(pairs, self.features.width), intercepts

    def of_members(self, table: Array) -> Array:
        """(members, n). NaN for a curve with a point that is not finite."""
        functions, intercepts = self._functions
        values = functions(table) + intercepts
        for j, member in enumerate(self.members):
            if member.root is not None:
                values[j] = member.root.back(values[j])
        return values

    def predict(self, data: Data) -> Array:
        values = np.empty(len(data))
        with np.errstate(invalid="ignore", over="ignore"):
            for block, table in self.tables(data):
                values[block] = self.weights @ self.of_members(table)
            return self.centre + self.scale * values

    def state(self) -> State:
        features = self.features
        inputs = zip(features.steps, features.views, self.landmarks.curves, strict=True)
        return {
            "inputs": [
                {"steps": steps_state(steps), "filters": views_state(views), "landmarks": curves}
                for steps, views, curves in inputs
            ],
            "products": [list(product) for product in features.products],
            "indicators": features.indicators,
            "landmark_scalars": self.landmarks.scalars,
            "members": [member.state() for member in self.members],
            "weights": self.weights,
            "centre": self.centre,
            "scale": self.scale,
        }

    @classmethod
    def restore(cls, state: State, layout: Layout | None = None) -> Self:
        inputs, scalars = state["inputs"], shaped(state["landmark_scalars"], None, None)
        curves = tuple(shaped(each["landmarks"], len(scalars), None) for each in inputs)
        features = Features(
            tuple(steps_of(each["steps"]) for each in inputs),
            tuple(
                restore_views(each["filters"], c.shape[1])
                for each, c in zip(inputs, curves, strict=True)
            ),
            tuple(map(tuple, state["products"])),
            int(state["indicators"]),
        )
        landmarks = Data(curves, scalars)
        table = features.table(landmarks)
        members = tuple(Member.restore(member, table) for member in state["members"])
        weights, centre, scale = (
            shaped(state["weights"], len(members)),
            state["centre"],
            state["scale"],
        )
        return cls(features, landmarks, members, weights, float(centre), float(scale))


@dataclass(frozen=True)
class ErrorModel:
    """The variances of a few members, and the members' disagreement, scaled to held-out errors."""

    shares: Array  # of the first few members
    doubts: tuple[Doubt, ...]
    noises: Array
    factor: float  # by which these variances match the held-out errors of sound rows
    df: int
    misfits: Array  # those errors over their standard deviations, absolute and ascending
    mean_weight: float  # of the prior weights
    growth: Growth = NO_GROWTH  # along the predictions, in the response's units

    def critical(self, interval: str, level: float) -> float:
        """Student's t, or for a new response the held-out errors' own quantile if that is more."""
        usual, count = t_critical(level, self.df), len(self.misfits)
        if interval == "confidence":
            return usual
        own = np.interp(level * (count + 1), np.arange(1, count + 1), self.misfits)
        # Past the largest error, the tail keeps its proportion to Student's.
        reached = t_critical(min(level, count / (count + 1)), self.df)
        return usual * max(float(own) / reached, 1.0)

    def variances(self, model: AverageModel, data: Data) -> tuple[Array, Array]:
        """Of each fitted value, and of a response of average weight about the true one."""
        of_fit, of_response, predictions = np.zeros((3, len(data)))
        with one_thread, np.errstate(invalid="ignore", over="ignore"):
            for block, table in model.tables(data):
                values = model.of_members(table)
                predictions[block] = model.centre + model.scale * (model.weights @ values)
                of_fit[block] = disagreement(values, model.weights)
                parts = zip(model.members, self.shares, self.doubts, self.noises, strict=False)
                for member, share, doubt, noise in parts:
                    basis = member.expansion.basis(table)
                    stretch = share * member.stretch(basis)
                    of_fit[block] += stretch * doubt.at(member.expansion, basis)
                    of_response[block] += stretch * noise
            factors = self.factor * self.growth.at(predictions) ** 2
            return factors * of_fit, factors * of_response

    def state(self) -> State:
        return {
            "shares": self.shares,
            "doubts": [doubt_state(doubt) for doubt in self.doubts],
            "noises": self.noises,
            "factor": self.factor,
            "df": self.df,
            "misfits": self.misfits,
            "mean_weight": self.mean_weight,
            "growth": {"levels": self.growth.levels, "factors": self.growth.factors},
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        doubts = tuple(map(restore_doubt, state["doubts"]))
        levels = shaped(state["growth"]["levels"], None)
        return cls(
            shaped(state["shares"], len(doubts)),
            doubts,
            shaped(state["noises"], len(doubts)),
            float(state["factor"]),
            int(state["df"]),
            shaped(state["misfits"], None),
            float(state["mean_weight"]),
            Growth(levels, shaped(state["growth"]["factors"], len(levels))),
        )


def disagreement(values: Array, weights: Array) -> Array:
    """The variance (n,) among the members' values (members, n)."""
    return weights @ (values - weights @ values) ** 2
