"""The one fitting path, and the engine that runs it again on subsets of the rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from fregre.design.columns import Columns, Effect
from fregre.design.data import Data
from fregre.design.finite import refuse_non_finite, require_finite
from fregre.design.layout import Layout
from fregre.design.learned import Design, learn_design
from fregre.errors import RankError
from fregre.model.identifiability import aliased_error, too_many_components
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import multiply, require_in_memory
from fregre.numerics.linalg.orthonormal import Orthonormal, orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import BATCH_NUMBERS, Loss, Solution
from fregre.numerics.scales import median, rounding_floor


@dataclass(frozen=True)
class Recipe:
    """Everything needed to learn a model from rows."""

    layout: Layout
    estimator: Loss
    fpca: str = "classical"
    # Picks the rows to learn from. The recipe that it receives has no screen.
    screen: Callable[["Recipe", Data, Array], Mask] | None = None

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.layout)

    @property
    def is_robust(self) -> bool:
        return self.estimator.resists_outliers or self.screen is not None

    def kept_rows(self, inputs: Data, y: Array) -> Rows | None:
        """The rows that pass the screen; None when there is no screen."""
        if self.screen is None:
            return None
        return np.flatnonzero(self.screen(replace(self, screen=None), inputs, y))


@dataclass(frozen=True)
class Model:
    """A learned design and its coefficients: all that prediction needs."""

    design: Design
    coefficients: Array  # (p,)

    def predict_features(self, features: Array) -> Array:
        """Predictions (n,) from (n, F) features."""
        return self.design.expand(features) @ self.coefficients

    def predict(self, inputs: Data) -> Array:
        """Predictions (n,). A linear model takes one matrix-vector product for each input."""
        if not self.design.columns.is_linear:
            return self.predict_features(self.design.features(inputs))
        constant, vectors, scalar_terms = self._linear_form
        total = None
        for position, vector in enumerate(vectors):
            curves = self.design.curves(inputs, position)
            part = multiply(curves, vector)[:, 0]
            if not np.isfinite(part).all():
                refuse_non_finite(curves, self.design.layout.functionals[position])
            total = part if total is None else total + part
        assert total is not None
        total += constant
        for columns, coefficient in scalar_terms:
            total += coefficient * inputs.scalars[:, columns].prod(axis=1)
        return total

    def beta(self, effect: Effect) -> Array:
        """β(t) of one term, (len(effect.labels), m)."""
        return self.coefficients[effect.columns] @ self.design.bases[effect.functional].rotation.T

    @cached_property
    def _linear_form(self) -> tuple[float, list[Array], list[tuple[list[int], float]]]:
        offsets = self.design.columns.offsets
        constant, slopes, scalar_terms = 0.0, np.zeros(offsets[-1]), []
        for monomial, coefficient in zip(self.design.monomials, self.coefficients, strict=True):
            if not monomial:
                constant += coefficient
            elif monomial[0] < offsets[-1]:
                slopes[monomial[0]] += coefficient
            else:
                scalar_terms.append(([f - offsets[-1] for f in monomial], coefficient))
        vectors = []
        for position, basis in enumerate(self.design.bases):
            vector = basis.projector @ slopes[offsets[position] : offsets[position + 1]]
            constant -= float(basis.mean @ vector)
            vectors.append(vector[:, None])
        return constant, vectors, scalar_terms


@dataclass(frozen=True)
class Problem:
    """A regression as an estimator sees it: an orthonormal basis and a response near zero."""

    design: Design
    factored: Orthonormal
    y: Array  # less `centre`
    centre: float
    floor: float  # residuals below this are rounding error

    @classmethod
    def pose(cls, design: Design, matrix: Array, y: Array) -> "Problem":
        """Factor `matrix`, which is overwritten. An intercept must be its first column."""
        centre = float(median(y)) if design.layout.intercept else 0.0
        return cls(design, orthonormalise(matrix), y - centre, centre, rounding_floor(y))

    def coefficients(self, solved: Array, width: int) -> Array:
        """From coefficients of the basis to those of the `width` columns; aliased ones get 0."""
        coefficients = np.zeros((*solved.shape[:-1], width))
        coefficients[..., self.factored.columns] = solved @ self.factored.inverse.T
        coefficients[..., 0] += self.centre
        return coefficients

    def unforeseen(self, features: Array, used: Mask | Rows) -> Mask:
        """The rows of `features` that those `used` here cannot predict, such as of a new level."""
        factored = self.factored
        if len(factored.columns) == len(self.design.columns):
            return np.zeros(len(features), dtype=bool)
        matrix = self.design.expand(features)
        rows = matrix[:, factored.columns] @ factored.inverse
        unexplained = matrix - rows @ (factored.basis.T @ matrix[used])
        return np.asarray((np.abs(unexplained) > 1e-6 * np.abs(matrix).max(axis=0)).any(axis=1))

    def model(self, solved: Array) -> Model:
        return Model(self.design, self.coefficients(solved, len(self.design.columns)))


@dataclass(frozen=True)
class Learned:
    """A model with the workings that inference needs."""

    model: Model
    features: Array  # (n, F), of all rows
    problem: Problem  # of the kept rows
    solution: Solution  # of the kept rows
    kept: Rows | None  # None when there was no screen


def learn(recipe: Recipe, inputs: Data, y: Array, *, refitting: bool = False) -> Learned:
    """Learn screen, preprocessing, components and coefficients from these rows.

    Raises `RankError` when the rows cannot identify the model. When `refitting`, a covariate that
    they cannot identify, such as a level they lack, gets the coefficient 0 instead.
    """
    with one_thread:
        problem, features, kept = _prepare(recipe, inputs, y, refitting)
        solution = recipe.estimator.solve(problem.factored.basis, problem.y, problem.floor)
        return Learned(problem.model(solution.coefficients), features, problem, solution, kept)


def _prepare(
    recipe: Recipe, inputs: Data, y: Array, refitting: bool
) -> tuple[Problem, Array, Rows | None]:
    if len(y) <= len(recipe.columns):
        raise too_many_components(recipe.columns, inputs, recipe.fpca)
    kept = recipe.kept_rows(inputs, y)
    some = inputs if kept is None else inputs.lend(kept, recipe.layout)
    design = learn_design(recipe.columns, some, recipe.fpca)
    if design.columns is not recipe.columns and some is not inputs:
        # The usual curves alone have fewer components than were asked for.
        design, kept = learn_design(recipe.columns, inputs, recipe.fpca), np.arange(len(y))
    if design.columns is not recipe.columns:
        raise too_many_components(recipe.columns, inputs, recipe.fpca)
    features = design.features(inputs)
    rows = slice(None) if kept is None else kept
    problem = Problem.pose(design, design.expand(features[rows]), y[rows])
    if kept is not None and (needed := problem.unforeseen(features, kept)).any():
        # A level that was set aside whole returns, but has no say in the components.
        kept = np.union1d(kept, np.flatnonzero(needed))
        problem = Problem.pose(design, design.expand(features[kept]), y[kept])
    if len(problem.factored.columns) < len(design.columns):
        aliased = np.setdiff1d(np.arange(len(design.columns)), problem.factored.columns)
        if not refitting or design.columns.components_needed[aliased].any():
            raise aliased_error(design.columns, design.expand(features), int(aliased[0]))
    return problem, features, kept


class RefitEngine:
    """Learns a recipe again on chosen rows, on arrays alone.

    Cross-validation, the bootstrap and conformal prediction all run on it.
    """

    def __init__(self, recipe: Recipe, inputs: Data, y: Array) -> None:
        for curves in inputs.curves:
            require_in_memory(curves, "Refitting (ncomp='cv', the bootstrap, conformal intervals)")
        require_finite(recipe.layout, inputs)
        self.recipe, self.inputs, self.y = recipe, inputs, y

    def refit(self, rows: Rows) -> Model:
        """The model of these rows. Raises `RankError` if they cannot identify one."""
        return learn(self.recipe, self.inputs.take(rows), self.y[rows], refitting=True).model

    def refit_many(
        self, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | None]:
        """The model of each set of rows in turn, or None where there is none.

        `guess` (n,) holds fitted values to start from. It lets the solves run in batches, but a
        loss with several minima then tends to the nearest, so held-out rows need `guess=None`.
        """
        remaining = iter(row_sets)
        batch_size = 1 + BATCH_NUMBERS // (len(self.y) * len(self.recipe.columns))
        while batch := list(islice(remaining, 1 if guess is None else batch_size)):
            with one_thread:
                posed = [self._pose(rows) for rows in batch]
                models = [
                    model
                    for _, alike in groupby(posed, lambda p: p and p[0].factored.basis.shape)
                    for model in self._solve(list(alike), guess)
                ]
            yield from models

    def _pose(self, rows: Rows) -> tuple[Problem, Rows] | None:
        try:
            problem, _, kept = _prepare(self.recipe, self.inputs.take(rows), self.y[rows], True)
        except RankError:
            return None
        return problem, rows if kept is None else rows[kept]

    def _solve(
        self, alike: list[tuple[Problem, Rows] | None], guess: Array | None
    ) -> list[Model | None]:
        posed = [item for item in alike if item is not None]
        if not posed:
            return [None] * len(alike)
        estimator, problems = self.recipe.estimator, [problem for problem, _ in posed]
        if guess is None:
            solutions = [estimator.solve(p.factored.basis, p.y, p.floor) for p in problems]
            return [
                problem.model(solution.coefficients) if solution.converged else None
                for problem, solution in zip(problems, solutions, strict=True)
            ]
        solved = estimator.solve_many(
            np.array([problem.factored.basis.T for problem in problems]).mT,
            np.array([problem.y for problem in problems]),
            max(problem.floor for problem in problems),
            np.array([(guess[rows] - p.centre) @ p.factored.basis for p, rows in posed]),
        )
        return [
            problem.model(coefficients) if np.isfinite(coefficients).all() else None
            for problem, coefficients in zip(problems, solved, strict=True)
        ]
