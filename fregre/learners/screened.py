"""Learning from the rows that pass a screen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.design.learned import learn_design
from fregre.learners.identifiability import too_many_components
from fregre.learners.learner import Candidates, FoldPath, Learned, Wrapper
from fregre.numerics.arrays import Mask, Rows
from fregre.numerics.linalg.threads import one_thread


@dataclass(frozen=True)
class Screened(Wrapper):
    """The inner learner on the rows for which `screen` is true."""

    screen: Callable[[Layout, Data], Mask]

    @property
    def is_robust(self) -> bool:
        return True

    @property
    def is_screened(self) -> bool:
        return True

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        require_finite(self.layout, data)
        if len(data) <= len(columns := Columns(self.layout)):
            raise too_many_components(columns, data)
        with one_thread:
            passed = np.flatnonzero(self.screen(self.layout, data))
        passed = passed if kept is None else np.intersect1d(passed, kept)
        return replace(self.inner.fit(data, passed), learner=self)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """A fold is screened once, with at most ten components, for all candidates."""
        some, pilot = data.take(train), max(1, min(10, len(train) // 5, candidates.k_values[-1]))
        within_rank = learn_design(Columns(candidates.at(self.layout, pilot)), some).layout
        return self.inner.fold_path(candidates, data, train[self.screen(within_rank, some)], test)
