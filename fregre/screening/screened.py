"""Learning from the rows that pass a screen."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.identifiability import too_many_components
from fregre.core.learner import Candidates, FoldPath, Learned, Wrapper
from fregre.core.refits import attempts
from fregre.core.splits import Split
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread


class Screen(ABC):
    """Tells which rows to learn from. Instances are immutable and can be pickled."""

    @abstractmethod
    def __call__(self, layout: Layout, data: Data) -> Mask:
        """The rows that pass."""

    def decide(self, layout: Layout, data: Data) -> tuple[Mask, bool]:
        """The rows for a fit to learn from, and whether another large set may be the right one."""
        return self(layout, data), False

    def path(
        self, candidates: Candidates, layout: Layout, data: Data, trains: Iterable[Rows]
    ) -> Iterator[Array]:
        """For each set of training rows in turn, which of them pass for each candidate."""
        for train in trains:
            some = data.take(train)
            yield np.array([self(candidates.at(layout, k), some) for k in candidates.values])


@dataclass(frozen=True)
class Screened(Wrapper):
    """The inner learner on the rows that pass."""

    screen: Screen

    @property
    def is_robust(self) -> bool:
        return True

    @property
    def is_screened(self) -> bool:
        return True

    def regular_rows(self, data: Data) -> Mask:
        return self.screen(self.layout, data)

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        require_finite(self.layout, data)
        if len(data) <= len(columns := Columns(self.layout)):
            raise too_many_components(columns, data)
        with one_thread:
            passed, is_ambiguous = self.screen.decide(self.layout, data)
        rows = np.flatnonzero(passed)
        rows = rows if kept is None else np.intersect1d(rows, kept)
        return replace(self.inner.fit(data, rows), learner=self, is_ambiguous=is_ambiguous)

    def path(
        self, candidates: Candidates, data: Data, splits: Iterable[Split]
    ) -> Iterator[FoldPath | Exception]:
        """Each candidate learns from the rows of the fold that its own fit would keep."""
        splits = list(splits)
        screened = self.screen.path(candidates, self.layout, data, (train for train, _ in splits))
        pairs = zip(screened, splits, strict=True)
        if not any(self.layout.functionals[j].basis.is_principal for j in candidates.positions):
            pairs = list(pairs)  # type: ignore[assignment]
            if all((masks == masks[0]).all() for masks, _ in pairs):
                # The inner learner may then run all folds together.
                kept = [(train[masks[0]], test) for masks, (train, test) in pairs]
                return self.inner.path(candidates, data, kept)
        return attempts(lambda pair: self._by_rows(candidates, data, pair[0], *pair[1]), pairs)

    def _by_rows(
        self, candidates: Candidates, data: Data, masks: Array, train: Rows, test: Rows
    ) -> FoldPath:
        """One inner path for each set of rows that some candidates keep."""
        predictions, left = np.empty((len(masks), len(test))), np.ones(len(masks), dtype=bool)
        ranks = None
        while left.any():
            rows = masks[np.flatnonzero(left)[-1]]
            alike = (masks == rows).all(axis=1)
            some = replace(candidates, values=candidates.values[alike])
            # A path starts from one component, so that it cannot fail for want of rank.
            from_first = replace(some, values=np.union1d(candidates.values[:1], some.values))
            path = self.inner.fold_path(from_first, data, train[rows], test)
            predictions[alike], ranks = path.predictions[-alike.sum() :], ranks or path.ranks
            left &= ~alike
        assert ranks is not None
        return FoldPath(predictions, ranks)
