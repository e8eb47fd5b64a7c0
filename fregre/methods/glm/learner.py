"""Logistic and Poisson regression on the scores and covariates of a linear fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fregre.core.learner import Candidates, FoldPath, Learner
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design, learn_design
from fregre.errors import RankError
from fregre.methods.glm.family import Family
from fregre.methods.glm.model import MODELS
from fregre.methods.glm.solver import Equations, Root, Scores
from fregre.methods.linear.learner import LearnedLinear, Linear, component_candidates
from fregre.methods.linear.model import Problem
from fregre.methods.linear.posterior import smoothing_of
from fregre.methods.linear.smooth import SmoothLinear
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.distances import distance_cutoff
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Solution
from fregre.numerics.scales import mad_about_zero, median
from fregre.numerics.smoothing.averaging import Penalty

MOST_ITERATIONS, TOLERANCE = 1000, 1e-9
# A fit that is only compared with others stops after this many steps, or at this change of η.
ROUGH = 50, 0.01
# The penalties of a smooth term are estimated again at most this often.
_MOST_PASSES = 25
# Curves lose weight beyond this multiple of the distance at which `outliers` would flag them.
_FAR = 1.25
# The distance of a curve in a smooth term is measured in this many principal components.
_SMOOTH_COMPONENTS = 5


@dataclass(frozen=True, kw_only=True)
class LearnedGlm(LearnedLinear):
    """Its problem is the weighted least squares of the last step of IRLS."""

    equations: Equations
    root: Root
    scores: Scores
    curve_weights: Array  # of the kept rows

    @property
    def fitted_values(self) -> Array:
        return self.model.mean_response(super().fitted_values)

    @property
    def robust_weights(self) -> Array:
        return self.scores.huber_weights * self.curve_weights


@dataclass(frozen=True)
class Glm(Learner):
    """Learns steps and bases as a linear fit does, then solves the estimating equations."""

    layout: Layout
    family: Family
    robust: bool = False
    max_iter: int = MOST_ITERATIONS
    tol: float = TOLERANCE
    penalties: tuple[Penalty, ...] | None = None  # None estimates those of smooth terms

    @property
    def is_robust(self) -> bool:
        return self.robust

    @cached_property
    def _linear(self) -> Linear:
        return Linear(self.layout, self.loss)

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedGlm:
        with one_thread:
            problem, features, kept = self._linear.build_problem(data, kept)
            design, rows = problem.design, slice(None) if kept is None else kept
            some = data if kept is None else data.lend(kept, self.layout)
            if not np.ptp(some.y) and (some.nclasses or not some.y[0]):
                raise RankError("The rows with a positive weight all have the same response.")
            x, smoothing = problem.coordinates(features[rows]), None
            curve_weights = self._curve_weights(design, features[rows], some)
            equations = self._equations(some, curve_weights)
            root = equations.solve(x, None, self.max_iter, self.tol)
            if self.layout.penalised_positions:
                root, linear = self._with_smooth_terms(design, some, equations, root)
                problem = final = linear.problem
                features, smoothing = linear.model.features_of(data), linear.smoothing
            scores = equations.working(root.eta, x.shape[1])
            if smoothing is None:
                final = Problem.build(design, features[rows], _working(some, root, scores))
        errors = scores.values / np.sqrt(scores.information)
        if root.is_firth:
            # Separated rows have next to no residuals, and a sandwich would claim certainty.
            leverage = np.vecdot(final.factored.q, final.factored.q)
            errors /= min(np.sqrt(np.average(errors**2, weights=leverage)), 1)
        coefficients = replace(problem, centre=0.0).coefficients(root.coefficients)
        solved, ones = (final.y - errors) @ final.factored.q, np.ones(len(x))
        return LearnedGlm(
            model=MODELS[self.family.name](problem.design, coefficients),
            learner=self,
            kept=kept,
            converged=root.converged,
            row_features=features,
            problem=final,
            solution=Solution(solved, errors, ones, 1.0, root.iterations, root.converged),
            smoothing=smoothing,
            equations=equations,
            root=root,
            scores=scores,
            curve_weights=curve_weights,
        )

    def _equations(self, data: Data, curve_weights: Array) -> Equations:
        return Equations(self.family, data.y, data.weights_or_ones * curve_weights, self.robust)

    def _with_smooth_terms(
        self, design: Design, data: Data, equations: Equations, root: Root
    ) -> tuple[Root, LearnedLinear]:
        """Penalised quasi-likelihood (Breslow and Clayton, 1993).

        It alternates between estimating the penalties from the working response, and solving the
        equations under those penalties.
        """
        smooth = SmoothLinear(self.layout, self.loss, self.penalties, design, least_variance=1.0)
        smooth = replace(smooth, further_cases=further_cases(data.weights_or_ones))
        for _ in range(_MOST_PASSES):
            scores, before = equations.working(root.eta, len(design.columns)), root.eta
            linear = smooth.fit(_working(data, root, scores))
            smoothing = smoothing_of(linear)
            x, roots = linear.problem.coordinates(linear.features), smoothing.penalty_root
            root = equations.solve(x, roots.T @ roots, self.max_iter, self.tol, root)
            if np.abs(root.eta - before).max() <= ROUGH[1] * max(root.eta.std(), 1):
                break
        if self.penalties is not None:
            linear = replace(linear, smoothing=replace(smoothing, variance=1.0))
        return root, linear

    def _curve_weights(self, design: Design, features: Array, data: Data) -> Array:
        """1 for usual curves. For far ones it falls with the fourth power of the distance."""
        weights = np.ones(len(data))
        for j, functional in enumerate(self.layout.functionals if self.robust else ()):
            scores = features[:, design.columns.scores_of(j)]
            if functional.basis.is_penalised:
                curves = design.curves(data, j)
                leading = Fpc().learn(curves, functional.grid, _SMOOTH_COMPONENTS, data.y, None)
                scores = leading.scores(curves)
            own = _distance_weights(scores)
            if data.nclasses and own.min() < 1:
                # A rare class may lie far from the rest, and its curves are usual for that class.
                centres = {code: median(scores[data.y == code].T) for code in np.unique(data.y)}
                own = np.maximum(own, _distance_weights(scores - [centres[y] for y in data.y]))
            weights = np.minimum(weights, own)
        return weights

    def candidates(self, data: Data) -> list[Candidates]:
        return component_candidates(self.layout, data)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """All sizes from one basis, each starting from the size before it."""
        some, held_out = data.take(train), data.take(test)
        if self.layout.penalised_positions:
            return self._smooth_path(candidates, some, held_out)
        problem, order, sizes = self._linear.nested_problem(candidates, some)
        design, factored, ncomps = problem.design, problem.factored, problem.design.columns.ncomps
        features, used = design.features(some), order[factored.columns]
        x = design.expand(features)[:, used] @ factored.inverse
        new = design.expand(design.features(held_out))[:, used] @ factored.inverse
        equations, root, links = self._equations(some, np.ones(len(x))), None, {}
        for ncomp, size in zip(candidates.values.tolist(), sizes.tolist(), strict=True):
            if size not in links:
                if self.robust:
                    leading = features.copy()
                    for j in candidates.positions:
                        leading[:, design.columns.scores_of(j)][:, ncomp:] = 0
                    equations = self._equations(some, self._curve_weights(design, leading, some))
                root = equations.solve(x[:, :size], None, *ROUGH, root)
                links[size] = new[:, :size] @ root.coefficients
        return FoldPath(self.family.mean(np.array([links[size] for size in sizes])), ncomps)

    def _smooth_path(self, candidates: Candidates, data: Data, held_out: Data) -> FoldPath:
        """The smallest candidate decides the penalties of the smooth terms for all."""
        widest = Columns(candidates.at(self.layout, candidates.values[-1]))
        ranks = learn_design(widest, data).columns.ncomps
        learner, predictions = replace(self, max_iter=ROUGH[0], tol=ROUGH[1]), []
        for ncomp in candidates.values.tolist():
            sizes = {j: min(ncomp, ranks[j]) for j in candidates.positions}
            learned = learner.with_layout(self.layout.with_ncomp(sizes)).fit(data)
            learner = learned.bootstrap_learner  # type: ignore[assignment]
            predictions.append(learned.model.predict(held_out))
        return FoldPath(np.array(predictions), ranks)


def further_cases(weights: Array) -> float:
    """How many cases the rows stand for, beyond one each. Only whole weights can be counts."""
    return 0.0 if (weights % 1).any() else float(np.sum(weights - 1))


def _working(data: Data, root: Root, scores: Scores) -> Data:
    """The working response of IRLS, with its weights."""
    response = root.eta + scores.values / scores.information
    return replace(data, y=response, weights=scores.information, nclasses=0)


def _standard_squares(scores: Array) -> Array:
    """The squared distance of each score from its median, in MADs; 0 where most scores tie."""
    deviations = scores.T - median(scores.T)[:, None]
    spreads = mad_about_zero(deviations)[:, None]
    return (deviations / np.where(spreads > 0, spreads, np.inf)).T ** 2


def _distance_weights(scores: Array) -> Array:
    squares = _standard_squares(scores).sum(axis=1)
    limit = (_FAR * distance_cutoff(np.sqrt(squares))) ** 2 or 1.0
    return (limit / np.maximum(squares, limit)) ** 2
