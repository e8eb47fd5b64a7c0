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

    def predict(self, data: Data) -> Array:
        values = np.empty(len(data))
        with np.errstate(invalid="ignore", over="ignore"):
            for block, table in self.tables(data):
                values[block] = self.weights @ [member.predict(table) for member in self.members]
                # Any bad point spoils the first column of its curve's views, through their mean.
                values[block] += 0 * table[:, self.features.offsets[:-1]].sum(axis=1)
            return self.centre + self.scale * values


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
        of_fit, of_response = np.zeros((2, len(data)))
        with one_thread, np.errstate(invalid="ignore", over="ignore"):
            for block, table in model.tables(data):
                values = np.array([member.predict(table) for member in model.members])
                of_fit[block] = disagreement(values, model.weights)
                parts = zip(model.members, self.shares, self.doubts, self.noises, strict=False)
                for member, share, doubt, noise in parts:
                    basis = member.expansion.basis(table)
                    stretch = share * member.stretch(basis)
                    of_fit[block] += stretch * doubt.at(member.expansion, basis)
                    of_response[block] += stretch * noise
            return self.factor * of_fit, self.factor * of_response


def disagreement(values: Array, weights: Array) -> Array:
    """The variance (n,) among the members' values (members, n)."""
    return weights @ (values - weights @ values) ** 2
