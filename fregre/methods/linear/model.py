"""A regression on scores and covariates: the problem that a loss sees, and the model it gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from fregre.core.learner import LinearParts, Model
from fregre.core.saved import from_state, saved, to_state
from fregre.design.columns import Columns, Effect, Monomial
from fregre.design.data import Data
from fregre.design.layout import Layout, Steps
from fregre.design.learned import Design
from fregre.design.states import State, modest, shaped
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.pls import PlsProjection
from fregre.numerics.bases.smooth import KnotProjection
from fregre.numerics.linalg.blocks import multiply
from fregre.numerics.linalg.orthonormal import Orthonormal, orthonormalise
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.scales import median, rounding_floor

saved(x_loadings="loadings")(PlsProjection)


@saved("linear")
@dataclass(frozen=True)
class LinearModel(Model):
    """A learned design and its coefficients."""

    design: Design
    coefficients: Array  # (p,)

    has_link: ClassVar[bool] = False

    def mean_response(self, linear_predictor: Array) -> Array:
        """The inverse of the link function."""
        return linear_predictor

    @property
    def columns(self) -> Columns:
        return self.design.columns

    @cached_property
    def is_unpenalised(self) -> Mask:
        """(p,): the coefficients other than those of the knots of a smooth term."""
        positions = self.design.layout.penalised_positions
        return self.columns.components_needed[:, positions].sum(axis=1) == 0

    @property
    def scalar_coefficients(self) -> Array:
        """Those of the scalar covariates."""
        is_scalar = self.columns.components_needed.sum(axis=1) == 0
        is_scalar[0] &= not self.design.layout.intercept
        return self.coefficients[is_scalar]

    @property
    def monomials(self) -> list[Monomial]:
        """For each coefficient, the features whose product it multiplies."""
        return self.columns.monomials

    def projection(self, position: int) -> Projection:
        """The learned basis of one functional input."""
        return self.design.projections[position]

    def features_of(self, data: Data) -> Array:
        """(n, F): the scores of each functional input in turn, then the scalar columns."""
        return self.design.features(data)

    def predict_features(self, features: Array) -> Array:
        """Predictions (n,) from (n, F) features."""
        return self.design.expand(features) @ self.coefficients

    def predict(self, data: Data) -> Array:
        """Without products of scores, it takes one matrix-vector product for each input."""
        if not self.columns.is_linear:
            with np.errstate(invalid="ignore", over="ignore"):
                return self.predict_features(self.design.features(data, check=False))
        constant, vectors, scalar_terms = self.linear_form
        parts = (multiply(self.design.curves(data, j), v)[:, 0] for j, v in enumerate(vectors))
        total = sum(parts, start=next(parts)) if vectors else np.zeros(len(data))
        total += constant
        for columns, coefficient in scalar_terms:
            total += coefficient * data.scalars[:, columns].prod(axis=1)
        return total

    def linear_parts(self) -> LinearParts | None:
        if self.has_link:
            return None
        design = replace(self.design, steps=(None,) * len(self.design.steps))
        return LinearParts(self.design.steps, replace(self, design=design))

    def effect(self, term: str | None = None) -> Effect:
        """The term with a β(t) that `term` names; None names the first."""
        effects, functionals = self.columns.effects, self.design.layout.functionals
        if not functionals:
            raise ValueError("This model has no β(t): its formula has no curves.")
        if not effects:
            raise ValueError(
                "This model has no β(t): its curves enter only as products of two, whose "
                "coefficient is a surface. Add their main effects, as in fpc(x) * fpc(w)."
            )
        # A term's own name comes first. The name of some curves then means their main effect.
        named = [(effect.name, effect) for effect in effects if term is not None]
        for effect in sorted(effects, key=lambda effect: effect.labels != ("",)):
            curves = functionals[effect.functional]
            named += [(name, effect) for name in (curves.name, curves.label, *curves.aliases)]
        for name, effect in named:
            if term is None or "".join(str(term).split()) == "".join(name.split()):
                return effect
        known = [functional.name for functional in functionals]
        known += [effect.name for effect in effects if effect.labels != ("",)]
        raise ValueError(
            f"term={term!r} names no functional term with a β(t); choose from {known}."
        )

    def beta(self, effect: Effect) -> Array:
        """β(t) of one term, (len(effect.labels), m)."""
        return self.coefficients[effect.columns] @ self.projection(effect.functional).rotation.T

    @cached_property
    def linear_form(self) -> tuple[float, list[Array], list[tuple[list[int], float]]]:
        """The constant, an (m, 1) vector for each input's uncentred curves, and the rest."""
        offsets = self.columns.offsets
        constant, slopes, scalar_terms = 0.0, np.zeros(offsets[-1]), []
        for monomial, coefficient in zip(self.monomials, self.coefficients, strict=True):
            if not monomial:
                constant += coefficient
            elif monomial[0] < offsets[-1]:
                slopes[monomial[0]] += coefficient
            else:
                scalar_terms.append(([f - offsets[-1] for f in monomial], coefficient))
        vectors = []
        for position, projection in enumerate(self.design.projections):
            vector = projection.projector @ slopes[self.columns.scores_of(position)]
            constant -= float(projection.mean @ vector)
            vectors.append(vector[:, None])
        return constant, vectors, scalar_terms

    def state(self) -> State:
        pairs = zip(self.design.steps, self.design.projections, strict=True)
        inputs = [{"steps": to_state(steps), **to_state(basis)} for steps, basis in pairs]
        return {"inputs": inputs, "coefficients": self.coefficients}

    @classmethod
    def restore(cls, state: State, layout: Layout) -> "LinearModel":
        projections = []
        for each, functional in zip(state["inputs"], layout.functionals, strict=True):
            plain = KnotProjection if functional.basis.is_penalised else Projection
            kind = plain if each.get("loadings") is None else PlsProjection
            projections.append(from_state(kind, each))
        sizes = {j: projection.ncomp for j, projection in enumerate(projections)}
        columns = Columns(modest(layout.with_ncomp(sizes)))
        steps = tuple(from_state(Steps | None, each["steps"]) for each in state["inputs"])
        coefficients = shaped(state["coefficients"], len(columns))
        return cls(Design(columns, steps, tuple(projections)), coefficients)


@dataclass(frozen=True)
class Problem:
    """A regression as a loss sees it: orthonormal columns and a response near zero."""

    design: Design
    factored: Orthonormal
    y: Array  # less `centre`
    centre: float
    floor: float  # residuals below this are rounding error
    row_scale: Array | None = None  # what prior weights multiplied each row and its y by

    @classmethod
    def build(
        cls,
        design: Design,
        features: Array,
        data: Data,
        rows: Rows | Mask | slice = slice(None),
        order: Rows | None = None,
        weight_power: float = 0.5,
    ) -> "Problem":
        """The problem of some `rows`. An `order` of the columns must keep the intercept first."""
        matrix, y = design.expand(features[rows]), data.y[rows]
        centre = float(median(y)) if design.layout.intercept else 0.0
        y, floor, scale = y - centre, rounding_floor(y), None
        if data.weights is not None:
            scale = data.weights[rows] ** weight_power
            matrix *= scale[:, None]
            y, floor = y * scale, floor * float(median(scale))
        factored = orthonormalise(matrix if order is None else matrix.T[order].T)
        return cls(design, factored, y, centre, floor, scale)

    def scaled(self, matrix: Array) -> Array:
        """A matrix with a row for each of the problem's, as the prior weights scale those."""
        return matrix if self.row_scale is None else matrix * self.row_scale[:, None]

    @property
    def aliased(self) -> Rows:
        """The columns that earlier ones explain."""
        return np.delete(np.arange(len(self.design.columns)), self.factored.columns)

    def start_near(self, fitted: Array) -> Array:
        """The solution nearest to some fitted values of its rows."""
        return self.scaled(fitted[:, None] - self.centre)[:, 0] @ self.factored.q

    def solve(self, loss: Loss) -> Solution:
        return loss.solve(self.factored.q, self.y, self.floor)

    def coordinates(self, features: Array) -> Array:
        """Any rows of the design, in terms of the orthonormal columns."""
        return self.design.expand(features)[:, self.factored.columns] @ self.factored.inverse

    def coefficients(self, solved: Array) -> Array:
        """From coefficients of the orthonormal columns to the design's; aliased ones get 0."""
        coefficients = np.zeros((*solved.shape[:-1], len(self.design.columns)))
        coefficients[..., self.factored.columns] = solved @ self.factored.inverse.T
        coefficients[..., 0] += self.centre
        return coefficients

    def unpredictable(self, features: Array, used: Mask | Rows) -> Mask:
        """The rows that the `used` ones cannot predict, such as those of a level they lack."""
        if len(self.factored.columns) == len(self.design.columns):
            return np.zeros(len(features), dtype=bool)
        matrix = self.design.expand(features)
        unexplained = matrix - self.coordinates(features) @ (
            self.factored.q.T @ self.scaled(matrix[used])
        )
        return np.asarray((np.abs(unexplained) > 1e-6 * np.abs(matrix).max(axis=0)).any(axis=1))

    def model(self, solved: Array) -> LinearModel:
        return LinearModel(self.design, self.coefficients(solved))
