"""A loss on scores and covariates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from fregre.core.identifiability import aliased_error, most_components, too_many_components
from fregre.core.learner import Candidates, FoldPath, Learned, Learner, Model
from fregre.core.reduction import refuse_outsized, relative_norms
from fregre.core.refits import attempts, batches
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design, learn_design
from fregre.errors import RankError
from fregre.methods.linear.model import LinearModel, Problem
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import BATCH_NUMBERS, Loss, Solution
from fregre.numerics.smoothing.averaging import Penalty


@dataclass(frozen=True)
class Smoothing:
    """The penalties of a fit with a smooth term, and what its inference needs of them.

    The `q` of such a fit's problem is a root of the hat matrix. With the rows of `penalty_root`
    below it, its columns are orthonormal.
    """

    penalties: tuple[Penalty, ...]  # of each curve
    edfs: Array  # of each curve
    penalty_root: Array
    spread_root: Array  # a root of the covariance that the uncertainty about the penalties adds
    pseudo_response: Array  # least squares on it, with the penalties, gives this fit
    pseudo_residuals: Array
    slopes: Array  # of each pseudo-residual by the residual
    variance: float  # of a pseudo-error, times the design effect
    design_effect: float  # how many rows are worth one independent row


@dataclass(frozen=True, kw_only=True)
class LearnedLinear(Learned):
    """A linear model with the workings that inference needs."""

    model: LinearModel
    row_features: Array  # (n, F), of all rows
    problem: Problem  # of the kept rows
    solution: Solution  # of the kept rows
    smoothing: Smoothing | None = None

    @property
    def features(self) -> Array:
        return self.row_features

    @property
    def fitted_values(self) -> Array:
        return self.model.predict_features(self.row_features)

    @property
    def residuals(self) -> Array | None:
        """The solver's own, which are exactly zero where an L1 fit passes through a row."""
        is_whole = self.kept is None and self.problem.row_scale is None
        return self.solution.residuals if is_whole else None

    @property
    def robust_weights(self) -> Array:
        weights = self.learner.loss.unit_weights(self.solution)
        return weights / max(weights.max(), 1e-300)

    @property
    def bootstrap_learner(self) -> Learner:
        """Repeated rows would pass for rows without error, so the penalties are held fixed."""
        if self.smoothing is None:
            return self.learner
        return self.learner.with_settings(penalties=self.smoothing.penalties)


def component_candidates(layout: Layout, data: Data) -> list[Candidates]:
    """The rounds of a search for `ncomp`: the open terms together, then each of several alone."""
    positions, rounds = layout.open_positions, []
    for some in [positions, *([j] for j in positions if len(positions) > 1)] if positions else []:
        points = max(len(layout.functionals[j].grid) for j in some)
        rounds.append(Candidates("ncomp", np.arange(1, min(points, len(data)) + 1), some))
    return rounds


@dataclass(frozen=True)
class Linear(Learner):
    """Learns steps and bases, then minimises the loss.

    A covariate that the rows cannot identify, such as a level they lack, gets the coefficient 0.
    """

    layout: Layout
    loss: Loss = field()

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.layout)

    @cached_property
    def _widest(self) -> dict[tuple[int, ...], Columns]:
        """The columns of each round's last candidate, which its folds share."""
        return {}

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedLinear:
        with one_thread:
            problem, features, kept = self.build_problem(data, kept)
            solution = problem.solve(self.loss)
            return LearnedLinear(
                model=problem.model(solution.coefficients),
                learner=self,
                kept=kept,
                converged=solution.converged,
                row_features=features,
                problem=problem,
                solution=solution,
            )

    def candidates(self, data: Data) -> list[Candidates]:
        return component_candidates(self.layout, data)

    def learn_design(self, columns: Columns, data: Data) -> Design:
        """The steps and bases of these rows."""
        return learn_design(columns, data)

    def build_problem(
        self, data: Data, kept: Rows | None = None
    ) -> tuple[Problem, Array, Rows | None]:
        """The problem, the features of all rows, and the rows that the problem holds."""
        columns = self.columns
        if len(data) <= len(columns):
            raise too_many_components(columns, data)
        design = self.learn_design(columns, data if kept is None else data.lend(kept, self.layout))
        if kept is not None:
            usable = np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
            if design.columns is not columns and len(kept) < len(usable):
                # The kept curves alone have fewer components than were asked for.
                return self.build_problem(data, usable)
        if design.columns is not columns:
            self._name_outsized_curve(data)
            raise too_many_components(columns, data)
        features = design.features(data)
        of_rows = partial(
            Problem.build, design, features, data, weight_power=self.loss.weight_power
        )
        problem = of_rows(slice(None) if kept is None else kept)
        if kept is not None and (needed := problem.unpredictable(features, kept)).any():
            # A level that was set aside whole returns, but is not used for the components.
            kept = np.union1d(kept, usable[needed[usable]])
            problem = of_rows(kept)
        if len(problem.factored.columns) < len(columns):
            aliased = problem.aliased
            if columns.components_needed[aliased].any():
                self._name_outsized_curve(data)
                raise aliased_error(columns, features, int(aliased[0]))
        return problem, features, kept

    def _name_outsized_curve(self, data: Data) -> None:
        for functional, curves in zip(self.layout.functionals, data.curves, strict=True):
            refuse_outsized(relative_norms(functional, curves))

    def nested_problem(self, candidates: Candidates, data: Data) -> tuple[Problem, Rows, Rows]:
        """One problem whose leading columns are the model of each candidate.

        Also returns the order of the design's columns in it, and how many each candidate has.
        """
        positions, k_values = candidates.positions, candidates.values
        key = (*positions, int(k_values[-1]))
        if key not in self._widest:
            self._widest[key] = Columns(candidates.at(self.layout, k_values[-1]))
        if len(widest := self._widest[key]) >= len(data):
            highest = most_components(self.layout, positions, len(data) - 1, int(k_values[-1]))
            widest = Columns(candidates.at(self.layout, highest))
        design = self.learn_design(widest, data)
        ranks = design.columns.ncomps
        is_short = [ranks[j] < k for j, k in enumerate(widest.ncomps) if j not in positions]
        if any(is_short) or min(ranks) == 0 or max(ranks[j] for j in positions) < k_values[0]:
            raise too_many_components(Columns(candidates.at(self.layout, k_values[0])), data)
        needed = design.columns.components_needed[:, positions].max(axis=1)
        order = np.argsort(needed, kind="stable")
        problem = Problem.build(
            design, design.features(data), data, order=order, weight_power=self.loss.weight_power
        )
        sizes = np.searchsorted(needed[order][problem.factored.columns], k_values, side="right")
        return problem, order, sizes

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """All sizes from one basis and one factorisation."""
        problem, order, sizes = self.nested_problem(candidates, data.take(train))
        distinct, repeats = np.unique(sizes, return_inverse=True)
        solved = self.loss.solve_nested(
            problem.factored.q, problem.y, problem.floor, distinct.tolist()
        )
        design = problem.design
        held_out = design.expand(design.features(data.take(test)))[:, order]
        return FoldPath(problem.coefficients(solved)[repeats] @ held_out.T, design.columns.ncomps)

    def fit_many(
        self, data: Data, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | Exception]:
        """With a guess, problems of one shape are solved in batches."""
        if guess is None:
            yield from super().fit_many(data, row_sets)
            return

        def build(rows: Rows) -> tuple[Problem, Array]:
            problem = self.build_problem(data.take(rows))[0]
            return problem, problem.start_near(guess[rows])

        for batch in batches(row_sets, 1 + BATCH_NUMBERS // (len(data) * len(self.columns))):
            with one_thread:
                built = groupby(
                    attempts(build, batch),
                    lambda each: None if isinstance(each, Exception) else each[0].factored.q.shape,
                )
                models = [
                    model
                    for shape, alike in built
                    for model in (self._solve_together(list(alike)) if shape else alike)  # type: ignore[arg-type]
                ]
            yield from models  # type: ignore[misc]

    def _solve_together(self, built: list[tuple[Problem, Array]]) -> list[Model | Exception]:
        problems, starts = zip(*built, strict=True)
        solved = self.loss.solve_many(
            np.array([problem.factored.q.T for problem in problems]).mT,
            np.array([problem.y for problem in problems]),
            max(problem.floor for problem in problems),
            np.array(starts),
        )
        return [
            problem.model(found) if np.isfinite(found).all() else RankError("No convergence.")
            for problem, found in zip(problems, solved, strict=True)
        ]
