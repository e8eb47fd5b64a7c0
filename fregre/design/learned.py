"""A design with its preprocessing and components learned from some rows."""

from dataclasses import dataclass

import numpy as np

from fregre.design.columns import Columns, Monomial
from fregre.design.data import Data
from fregre.design.finite import refuse_non_finite
from fregre.design.layout import Layout, Steps
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.bases.fpca import FPCA_METHODS, Basis, NonFiniteError


@dataclass(frozen=True)
class Design:
    """Takes `Data` to features, and features to the design matrix."""

    columns: Columns
    transforms: tuple[Steps | None, ...]  # one for each functional input
    bases: tuple[Basis, ...]

    @property
    def layout(self) -> Layout:
        return self.columns.layout

    @property
    def monomials(self) -> list[Monomial]:
        """For each design column, the features whose product it is."""
        return self.columns.monomials

    def curves(self, inputs: Data, position: int) -> CurveMatrix:
        """The curves of one functional input, as its components see them."""
        transform = self.transforms[position]
        return (
            inputs.curves[position]
            if transform is None
            else transform.apply(inputs.curves[position])
        )

    def features(self, inputs: Data) -> Array:
        """(n, F): the scores of each functional input in turn, then the scalar columns."""
        blocks = []
        for position, basis in enumerate(self.bases):
            curves = self.curves(inputs, position)
            blocks.append(basis.scores(curves))
            if not np.isfinite(blocks[-1][:, :1]).all():
                refuse_non_finite(curves, self.layout.functionals[position])
        if inputs.scalars.shape[1]:
            blocks.append(inputs.scalars)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)

    def expand(self, features: Array) -> Array:
        """The (n, p) design matrix."""
        return self.columns.expand(features)


def learn_design(columns: Columns, inputs: Data, fpca: str) -> Design:
    """Learn preprocessing and components.

    Curves of too low a rank get fewer components than asked for; the result's `columns` say so.
    """
    transforms, bases = [], []
    for functional, ncomp, curves in zip(
        columns.layout.functionals, columns.ncomps, inputs.curves, strict=True
    ):
        transform = None if functional.steps is None else functional.steps.learn(curves)
        prepared = curves if transform is None else transform.apply(curves)
        try:
            bases.append(FPCA_METHODS[fpca](prepared, functional.weights, ncomp))
        except NonFiniteError:
            refuse_non_finite(prepared, functional)
        transforms.append(transform)
    ncomps = tuple(basis.ncomp for basis in bases)
    if ncomps != columns.ncomps:
        columns = Columns(columns.layout.with_ncomp(dict(enumerate(ncomps))))
    return Design(columns, tuple(transforms), tuple(bases))
