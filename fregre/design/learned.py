"""A design with its preprocessing and components learned from some rows."""

from dataclasses import dataclass

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import refuse_non_finite
from fregre.design.layout import Layout, Steps
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.bases.basis import NonFiniteError, Projection


@dataclass(frozen=True)
class Design:
    """Takes `Data` to features, and features to the design matrix."""

    columns: Columns
    steps: tuple[Steps | None, ...]  # one for each functional input
    projections: tuple[Projection, ...]

    @property
    def layout(self) -> Layout:
        return self.columns.layout

    def curves(self, data: Data, position: int) -> CurveMatrix:
        """The curves of one functional input, as its basis sees them."""
        steps = self.steps[position]
        return data.curves[position] if steps is None else steps.apply(data.curves[position])

    def features(self, data: Data, check: bool = True) -> Array:
        """(n, F): the scores of each functional input in turn, then the scalar columns."""
        blocks = []
        for position, projection in enumerate(self.projections):
            curves = self.curves(data, position)
            blocks.append(projection.scores(curves))
            if check and not np.isfinite(blocks[-1][:, :1]).all():
                refuse_non_finite(curves, self.layout.functionals[position])
        if data.scalars.shape[1] or not blocks:
            blocks.append(data.scalars)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)

    def expand(self, features: Array) -> Array:
        """The (n, p) design matrix."""
        return self.columns.expand(features)


def learn_design(columns: Columns, data: Data) -> Design:
    """Learn the steps and the basis of each functional input.

    Curves of too low a rank get fewer components than asked for; the result's `columns` say so.
    """
    all_steps, projections = [], []
    for functional, curves in zip(columns.layout.functionals, data.curves, strict=True):
        steps = None if functional.steps is None else functional.steps.learn(curves)
        prepared, ncomp = curves if steps is None else steps.apply(curves), int(functional.ncomp)
        try:
            projections.append(
                functional.basis.learn(prepared, functional.grid, ncomp, data.y, data.weights)
            )
        except NonFiniteError:
            refuse_non_finite(prepared, functional)
        all_steps.append(steps)
    ncomps = tuple(projection.ncomp for projection in projections)
    if ncomps != columns.ncomps:
        columns = Columns(columns.layout.with_ncomp(dict(enumerate(ncomps))))
    return Design(columns, tuple(all_steps), tuple(projections))
