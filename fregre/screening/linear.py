"""Which rows `fregre_robust` learns from. docs/methods/robust.md gives the steps and reasons."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.learner import Candidates
from fregre.core.reduction import DIRECTIONS, Coordinates
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.numerics.losses.loss import Loss
from fregre.numerics.losses.m_estimator import huber
from fregre.screening.models import Sample, fingerprints
from fregre.screening.reweighting import select_rows
from fregre.screening.screened import Screen
from fregre.screening.settings import SETTINGS
from fregre.screening.shifted import shifted_rows


def final_loss() -> Loss:
    """The loss for the rows that pass the screen."""
    return huber(1.75)


@dataclass(frozen=True)
class LinearScreen(Screen):
    """Screens the rows once, and from that tells which to keep at any number of components."""

    def __call__(self, layout: Layout, data: Data) -> Mask:
        data = _on_coordinates(layout, data)
        return _regular(layout, [layout], data, np.flatnonzero(_unshifted(layout, data)))[0]

    def decide(self, layout: Layout, data: Data) -> tuple[Mask, bool]:
        kept = self(layout, data)
        if kept.sum() <= len(Columns(layout)) + 1:
            # So few rows would leave the fit no error to estimate.
            return np.ones(len(data), dtype=bool), False
        # Rows with a missing-value code are certainly wrong, however many they are.
        rivals = np.sum(~kept & ~covariate_outliers(layout, data.scalars)[1])
        return kept, bool(rivals >= max(SETTINGS.ambiguous_share * len(kept), SETTINGS.fewest_rows))

    def path(
        self, candidates: Candidates, layout: Layout, data: Data, trains: Iterable[Rows]
    ) -> Iterator[Array]:
        data = _on_coordinates(layout, data)
        layouts = [candidates.at(layout, k) for k in candidates.values]
        # One fold that missed a cluster of outliers would decide the search, so all share it.
        unshifted = _unshifted(layout, data, for_folds=True)
        for train in trains:
            yield _regular(layout, layouts, data, train[unshifted[train]])[:, train]


screen = LinearScreen()


def _on_coordinates(layout: Layout, data: Data) -> Data:
    for curves in data.curves:
        require_in_memory(curves, "fregre_robust")
    pairs = zip(layout.functionals, data.curves, strict=True)
    found = (Coordinates.learn(functional, curves, DIRECTIONS) for functional, curves in pairs)
    return replace(data, curves=tuple(each.at_least(DIRECTIONS) for each in found))


def _unshifted(layout: Layout, data: Data, for_folds: bool = False) -> Mask:
    rows = np.arange(len(data))
    return _in_blocks(lambda each: ~shifted_rows(each, for_folds)[None], layout, data, rows)[0]


def _regular(layout: Layout, layouts: list[Layout], data: Data, rows: Rows) -> Array:
    """Masks (layouts, n) of those among the `rows` that each of the `layouts` should keep."""
    return _in_blocks(partial(_selected, layouts), layout, data, rows)


def _selected(layouts: list[Layout], sample: Sample) -> Array:
    if not sample.can_be_screened:
        return np.ones((len(layouts), len(sample.data)), dtype=bool)
    return np.array(list(map(select_rows(sample).rows, layouts)))


def _in_blocks(step: Callable[[Sample], Array], layout: Layout, data: Data, rows: Rows) -> Array:
    """The masks (any, n) that a `step` gives the `rows`, False elsewhere.

    Exact copies count once. Many rows are split into blocks that each span the predictors' range.
    """
    rows = rows[np.argsort(-data.weights_or_ones[rows], kind="stable")]
    _, first, copies = np.unique((fingerprints(data) + 1j * data.y)[rows], True, True)
    # A factor with many levels needs larger blocks, so that each level still has several rows.
    count = -(-len(first) // max(SETTINGS.block_rows, 10 * data.scalars.shape[1]))
    blocks = [np.arange(start, len(first), count) for start in range(count)]
    found = np.hstack([step(Sample(layout, data.take(rows[first[each]]))) for each in blocks])
    masks = np.zeros((len(found), len(data)), dtype=bool)
    masks[:, rows] = found[:, np.argsort(np.concatenate(blocks))[copies]]
    return masks
