"""An average of kernel models, and how far its predictions can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fregre.design.data import Data
from fregre.learners.auto.member import Member
from fregre.learners.auto.table import Features, blocks
from fregre.learners.learner import Model
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.ridge import Doubt
from fregre.numerics.linalg.threads import one_thread


@dataclass(frozen=True)
class AverageModel(Model):
    """`centre + scale × Σ weight × member`."""

    features: Features
    landmarks: Data  # the prepared training rows at which the Matérn kernels are anchored
    members: tuple[Member, ...]  # by falling weight
    weights: Array
    centre: float
    scale: float

    def tables(self, data: Data) -> Iterator[tuple[slice, Data, Array]]:
        """For each run of rows: where it lies, its prepared rows and their table."""
        for block in blocks(len(data)):
            prepared = self.features.prepared(data, block)
            yield block, prepared, self.features.table(prepared)

    def predict(self, data: Data) -> Array:
        values = np.empty(len(data))
        with np.errstate(invalid="ignore", over="ignore"):
            for block, _, table in self.tables(data):
                values[block] = self.weights @ [member.predict(table) for member in self.members]
                values[block][~np.isfinite(table[:, self.features.offsets[:-1]].sum(axis=1))] = (
                    np.nan
                )
            return self.centre + self.scale * values

    def gradient(self, data: Data, position: int) -> Array:
        """(n, m): the derivative of each prediction by each point of one input's prepared curve."""
        views, (start, end) = self.features.views[position], self.features.offsets[position:][:2]
        gradient = np.empty((len(data), views.points))
        for block, prepared, table in self.tables(data):
            pairs = zip(self.weights, self.members, strict=True)
            slopes = sum(weight * member.slopes(table)[:, start:end] for weight, member in pairs)
            gradient[block] = views.pull_back(prepared.curves[position], self.scale * slopes)
        return gradient


@dataclass(frozen=True)
class Uncertainty:
    """The variances of a few members, and the members' disagreement, scaled to held-out errors."""

    positions: tuple[int, ...]  # of those few among the members
    shares: Array
    doubts: tuple[Doubt, ...]
    noises: Array
    factor: float  # the mean of squared held-out error over variance, in the response's units
    df: int
    mean_weight: float  # of the prior weights

    def variances(self, model: AverageModel, data: Data) -> tuple[Array, Array]:
        """Of each fitted value, and of a response of average weight about the true one."""
        of_fit, of_response = np.zeros((2, len(data)))
        with one_thread, np.errstate(invalid="ignore", over="ignore"):
            for block, _, table in model.tables(data):
                values = np.array([member.predict(table) for member in model.members])
                of_fit[block] = disagreement(values, model.weights)
                parts = zip(self.positions, self.shares, self.doubts, self.noises, strict=True)
                for position, share, doubt, noise in parts:
                    member = model.members[position]
                    basis = member.expansion.basis(table)
                    stretch = share * member.stretch(basis)
                    of_fit[block] += stretch * doubt.at(member.expansion, basis)
                    of_response[block] += stretch * noise
            return self.factor * of_fit, self.factor * of_response


def disagreement(values: Array, weights: Array) -> Array:
    """The variance (n,) among the members' values (members, n)."""
    return weights @ (values - weights @ values) ** 2
