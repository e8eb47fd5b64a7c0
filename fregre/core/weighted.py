"""Rows with a prior weight of zero, which are predicted but not learned from."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.core.learner import Learned, Wrapper
from fregre.core.unwrapping import innermost
from fregre.design.data import Data
from fregre.numerics.arrays import Rows


@dataclass(frozen=True)
class PositiveWeights(Wrapper):
    """The inner learner on the other rows, so that no search or screen sees these."""

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        rows = np.arange(len(data)) if kept is None else kept
        rows = rows if data.weights is None else rows[data.weights[rows] > 0]
        settled = self.inner.fit(data.take(rows))
        core, curve = innermost(settled.learner), settled.cv
        learned = core.fit(data, rows if settled.kept is None else rows[settled.kept])
        curve = curve and curve.among(rows, len(data))
        return replace(learned, learner=PositiveWeights(settled.learner), cv=curve)
