"""An average of linear members, as one coefficient for each grid point and covariate column."""

from dataclasses import dataclass

import numpy as np

from fregre.core.saved import saved
from fregre.design.columns import Columns, products
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.methods.auto.model import AverageModel, functions_of
from fregre.methods.auto.table import View, blocks
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Rows
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc


@saved("average", method="fpca")
@dataclass(frozen=True)
class BetaBasis(Fpc):
    """The model's one score is the integral of a curve against β(t).

    Distances between curves are still measured in principal components.
    """

    def score_name(self, number: int) -> str:
        return "beta"


def as_linear_model(average: AverageModel, layout: Layout, data: Data, rows: Rows) -> LinearModel:
    """The same predictions as the `average`, which has learned from these `rows` of `data`."""
    features, columns = average.features, Columns(layout)
    functions = functions_of(average.members, features.width)
    slopes = average.scale * average.weights @ functions.slopes
    constant = average.centre + average.scale * average.weights @ functions.constants

    weights, projections = data.weights_or_ones / data.weights_or_ones[rows].sum(), []
    for position, (functional, views) in enumerate(
        zip(layout.functionals, features.views, strict=True)
    ):
        first = features.columns(position, View())[0][0]
        vector = slopes[first : first + len(views.orders)] @ views.matrix
        parts = (rows[block] for block in blocks(len(rows)))
        mean = np.sum([weights[r] @ features.prepared(data, r).curves[position] for r in parts], 0)
        quadrature = BASES["pls"].quadrature(functional.grid)
        projections.append(Projection(mean, (vector / quadrature)[:, None], quadrature))
        constant += mean @ vector

    # The members give every level of a factor a column, and the formula has its own contrasts.
    is_scalar = ~columns.components_needed.any(axis=1)
    scores = np.zeros((len(data), len(projections)))
    design = columns.expand(np.hstack([scores, data.scalars]))[:, is_scalar]
    sizes = np.abs(design).max(axis=0) + 1e-300
    effects = products(data.scalars, features.products) @ slopes[features.covariates]
    coefficients = np.ones(len(columns))
    coefficients[is_scalar] = np.linalg.lstsq(design / sizes, effects)[0] / sizes
    coefficients[0] += constant
    return LinearModel(Design(columns, features.steps, tuple(projections)), coefficients)
