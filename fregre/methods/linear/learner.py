"""A loss on scores and covariates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True, kw_only=True)
class LearnedLinear(Learned):
    """A linear model with the workings that inference needs."""

    model: LinearModel
    features: Array  # (n, F), of all rows
    problem: Problem  # of the kept rows
    solution: Solution  # of the kept rows


@dataclass(frozen=True)
class Linear(Learner):
    """Learns steps and bases, then minimises the loss.

    A covariate that the rows cannot identify, such as a level they lack, gets the coefficient 0.
    """

    layout: Layout
    loss: Loss

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.layout)

    @cached_property
    def _widest(self) -> dict[tuple[int, ...], Columns]:
        """The columns of each round's last candidate, which its folds share."""
        return {}

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedLinear:
        with one_thread:
            problem, features, kept = self.pose(data, kept)
            solution = problem.solve(self.loss)
            return LearnedLinear(
                model=problem.model(solution.coefficients),
                learner=self,
                kept=kept,
                converged=solution.converged,
                features=features,
                problem=problem,
                solution=solution,
            )

    def learn_design(self, columns: Columns, data: Data) -> Design:
        """The steps and bases of these rows."""
        return learn_design(columns, data)

    def pose(self, data: Data, kept: Rows | None = None) -> tuple[Problem, Array, Rows | None]:
        """The problem, the features of all rows, and the rows that the problem holds."""
        columns = self.columns
        if len(data) <= len(columns):
            raise too_many_components(columns, data)
        design = self.learn_design(columns, data if kept is None else data.lend(kept, self.layout))
        if kept is not None:
            usable = np.arange(len(data)) if data.weights is None else np.flatnonzero(data.weights)
            if design.columns is not columns and len(kept) < len(usable):
                # The kept curves alone have fewer components than were asked for.
                return self.pose(data, usable)
        if design.columns is not columns:
            self._name_outsized_curve(data)
            raise too_many_components(columns, data)
        features = design.features(data)
        pose = partial(Problem.pose, design, features, data, weight_power=self.loss.weight_power)
        problem = pose(slice(None) if kept is None else kept)
        if kept is not None and (needed := problem.unforeseen(features, kept)).any():
            # A level that was set aside whole returns, but has no say in the components.
            kept = np.union1d(kept, usable[needed[usable]])
            problem = pose(kept)
        if len(problem.factored.columns) < len(columns):
            aliased = problem.aliased
            if columns.components_needed[aliased].any():
                self._name_outsized_curve(data)
                raise aliased_error(columns, features, int(aliased[0]))
        return problem, features, kept

    def _name_outsized_curve(self, data: Data) -> None:
        for functional, curves in zip(self.layout.functionals, data.curves, strict=True):
            refuse_outsized(relative_norms(functional, curves))

    def pose_nested(self, candidates: Candidates, data: Data) -> tuple[Problem, Rows, Rows]:
        """One problem whose leading columns are the model of each candidate.

        Also returns the order of the design's columns in it, and how many each candidate has.
        """
        positions, k_values = candidates.positions, candidates.k_values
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
        problem = Problem.pose(
            design, design.features(data), data, order=order, weight_power=self.loss.weight_power
        )
        sizes = np.searchsorted(needed[order][problem.factored.columns], k_values, side="right")
        return problem, order, sizes

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """All sizes from one basis and one factorisation."""
        problem, order, sizes = self.pose_nested(candidates, data.take(train))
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

        def pose(rows: Rows) -> tuple[Problem, Array]:
            problem = self.pose(data.take(rows))[0]
            return problem, problem.start_near(guess[rows])

        for batch in batches(row_sets, 1 + BATCH_NUMBERS // (len(data) * len(self.columns))):
            with one_thread:
                posed = groupby(
                    attempts(pose, batch),
                    lambda each: None if isinstance(each, Exception) else each[0].factored.q.shape,
                )
                models = [
                    model
                    for shape, alike in posed
                    for model in (self._solve_together(list(alike)) if shape else alike)  # type: ignore[arg-type]
                ]
            yield from models  # type: ignore[misc]

    def _solve_together(self, posed: list[tuple[Problem, Array]]) -> list[Model | Exception]:
        problems, starts = zip(*posed, strict=True)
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
