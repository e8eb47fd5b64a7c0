"""The linear learner for layouts with a `smooth` term."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy

from fregre.core.identifiability import most_components, too_many_components
from fregre.core.learner import Candidates, FoldPath, Learner
from fregre.core.replicates import find_replicates
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.design.limits import MAX_DESIGN_NUMBERS
from fregre.errors import RankError
from fregre.methods.linear.learner import LearnedLinear, Linear, Smoothing, component_candidates
from fregre.methods.linear.model import Problem
from fregre.methods.linear.pls import PlsLinear
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import format_bytes
from fregre.numerics.linalg.orthonormal import Orthonormal, orthonormalise
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Loss, Solution
from fregre.numerics.scales import EXACT_FLOORS
from fregre.numerics.smoothing.averaging import Penalty
from fregre.numerics.smoothing.priors import place_knots
from fregre.numerics.smoothing.responses import Response, standardised
from fregre.numerics.smoothing.solver import Curve, Penalised, Ridge

# Each curve gets the most knots, unless there are so many curves that they must share the total.
_MOST_KNOTS, _FEWEST_KNOTS, _KNOTS_IN_ALL = 150, 12, 600
MOST_CURVES = 100
# Scores that vary by less than this share of their size differ by rounding alone.
_ALL_THE_SAME = 1e-13
_TOO_FAR = 1e5


def without_components(layout: Layout) -> Layout:
    """The layout as `SmoothLinear` takes it, with only the unpenalised columns."""
    if not (positions := layout.penalised_positions):
        return layout
    for term in layout.terms:
        if len(term.functionals) > 1 and set(term.functionals) & set(positions):
            raise ValueError(
                f"The term {term.name} multiplies a smooth() by other curves, which would need a "
                "coefficient surface. Use fpc() for both, as in fpc(x, 2):fpc(w, 2)."
            )
    if (count := count_curves(layout, positions)) > MOST_CURVES:
        raise ValueError(
            f"The smooth() terms have {count} coefficient curves, one for each level of an "
            f"interaction. The limit is {MOST_CURVES}. Merge levels, or use fpc()."
        )
    return layout.with_ncomp(dict.fromkeys(positions, 0))


def count_curves(layout: Layout, positions: Iterable[int]) -> int:
    """How many β(t) these functional inputs have."""
    alone = {(j,) for j in positions}
    return sum(len(term.products) for term in layout.terms if term.functionals in alone)


@dataclass(frozen=True)
class CurveColumns:
    """Where one smooth β(t) lies in the design."""

    term: int
    functional: int
    product: tuple[int, ...]  # the scalar columns that multiply its scores
    span: slice


def curve_columns(columns: Columns) -> list[CurveColumns]:
    """Each smooth curve of a design, in its order."""
    found, layout = [], columns.layout
    for number, (term, span) in enumerate(zip(layout.terms, columns.spans, strict=True)):
        for j in set(term.functionals) & set(layout.penalised_positions):
            starts = span[:: columns.ncomps[j]]
            for product, start in zip(term.products, starts, strict=True):
                found.append(CurveColumns(number, j, product, slice(start, start + starts.step)))
    return found


def free_columns(columns: Columns) -> Rows:
    """The unpenalised columns."""
    is_free = np.ones(len(columns), dtype=bool)
    for place in curve_columns(columns):
        is_free[place.span] = False
    return np.flatnonzero(is_free)


class SmoothCurves:
    """The smooth curves' columns on some rows.

    Beside a main effect, an interaction's multiplier is centred. The penalties then fall on the
    average curve and the departures from it, and do not depend on where a covariate has its zero.
    """

    def __init__(self, columns: Columns, features: Array, row_scale: Array | None) -> None:
        self.places = curve_columns(columns)
        mains = {place.functional: place.span for place in self.places if not place.product}
        scalars = features[:, columns.offsets[-1] :]
        self.curves, self._centrings = [], []
        for place in self.places:
            multiplier = scalars[:, place.product].prod(axis=1)
            if place.product and place.functional in mains:
                self._centrings.append((mains[place.functional], place.span, multiplier.mean()))
                multiplier -= multiplier.mean()
            multiplier *= 1 if row_scale is None else row_scale
            scores = features[:, columns.scores_of(place.functional)]
            knots = place_knots(columns.layout.functionals[place.functional].grid, scores.shape[1])
            self.curves.append(Curve(scores * multiplier[:, None], knots))

    def uncentre(self, coefficients: Array) -> None:
        """Turn rows for the centred columns into rows for the design's own, in place."""
        for main, interaction, mean in self._centrings:
            coefficients[main] -= mean * coefficients[interaction]


def unpenalised_learner(layout: Layout, loss: Loss) -> Linear:
    """The learner for the unpenalised terms of a layout."""
    return (PlsLinear if layout.supervised_positions else Linear)(layout, loss)


@dataclass(frozen=True)
class SmoothLinear(Learner):
    """Builds the problem of the other terms, then adds the smooth ones and their penalties."""

    layout: Layout
    loss: Loss = field()
    penalties: tuple[Penalty, ...] | None = None  # None estimates them from the rows
    # For a working response of IRLS: the steps and bases to keep, and two fields of `Response`.
    design: Design | None = None
    least_variance: float = 0.0
    further_cases: float = 0.0

    def __post_init__(self) -> None:
        self.loss.penalised_norms()

    @cached_property
    def _unpenalised(self) -> Linear:
        return unpenalised_learner(self.layout, self.loss)

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedLinear:
        with one_thread:
            if self.design is None:
                free, _, kept = self._unpenalised.build_problem(data, kept)
            else:
                free = Problem.build(self.design, self.design.features(data), data)
            design, features = self._with_knots(free.design, data)
            rows = slice(None) if kept is None else kept
            _require_usable(design, features, np.arange(len(data))[rows])
            smooth = SmoothCurves(design.columns, features[rows], free.row_scale)
            ridge = self._penalise(free, smooth.curves, data, rows)
            problem = _whole_problem(free, design, smooth, ridge)
            solution = self._solution(ridge)
            smoothing = Smoothing(
                penalties=ridge.penalties,
                edfs=ridge.edfs,
                penalty_root=ridge.penalty_root,
                spread_root=ridge.spread_root,
                pseudo_response=ridge.response.pseudo,
                pseudo_residuals=ridge.response.pseudo - ridge.q @ ridge.solved,
                slopes=ridge.response.slopes,
                variance=ridge.variance,
                design_effect=ridge.response.design_effect,
            )
            return LearnedLinear(
                model=problem.model(ridge.solved),
                learner=self,
                kept=kept,
                converged=solution.converged,
                row_features=features,
                problem=problem,
                solution=solution,
                smoothing=smoothing,
            )

    def _penalise(
        self, free: Problem, curves: list[Curve], data: Data, rows: Rows | slice
    ) -> Ridge:
        groups, copies = None if data.groups is None else data.groups[rows], 0
        estimates_groups = groups is not None and self.penalties is None
        if estimates_groups and (samples := find_replicates(data)) is not None:
            copies = len(free.y) - len(np.unique(samples[rows]))
        response = Response(free.y, free.floor, groups, getattr(self.loss, "scale", None), copies)
        response.least_variance, response.further_cases = self.least_variance, self.further_cases
        penalised, norms = Penalised(free.factored.q, curves, groups), self.loss.penalised_norms()
        if self.penalties is None:
            return penalised.fit(response, norms)
        return penalised.fit_with(self.penalties, response, norms)

    def _with_knots(self, free: Design, data: Data) -> tuple[Design, Array]:
        """The whole design, and its features."""
        layout, positions = free.layout, free.layout.penalised_positions
        share = _KNOTS_IN_ALL // max(count_curves(layout, positions), 1)
        projections, count = list(free.projections), min(max(share, _FEWEST_KNOTS), _MOST_KNOTS)
        for j in positions:
            hats = place_knots(layout.functionals[j].grid, count).hats
            projections[j] = replace(projections[j], rotation=hats)
        columns = Columns(layout.with_ncomp({j: projections[j].ncomp for j in positions}))
        if len(data) * len(columns) > MAX_DESIGN_NUMBERS / 10:
            raise ValueError(
                f"A smooth fit of {len(columns)} coefficients to {len(data):,} curves would need "
                f"about {format_bytes(50 * len(data) * len(columns))} of memory. Fit to a sample "
                "of the curves, or use fpc()."
            )
        design = Design(columns, free.steps, tuple(projections))
        return design, design.features(data)

    def _solution(self, ridge: Ridge) -> Solution:
        response, norm = ridge.response, self.loss.penalised_norms()[-1]
        residuals = response.y - ridge.q @ ridge.solved
        scale, weights = response.scale, np.ones(len(residuals))
        if norm is None:
            scale = float(np.sqrt(np.mean(residuals**2) / response.share_left))
        elif scale > response.floor:
            weights[:] = norm.weights(standardised(residuals, scale))
        else:
            weights[:] = np.abs(residuals) <= EXACT_FLOORS * response.floor
        scale *= scale > response.floor
        passes = 0 if norm is None else response.passes
        return Solution(ridge.solved, residuals, weights, scale, passes, response.converged)

    # A search for the `ncomp` of the other terms.

    def candidates(self, data: Data) -> list[Candidates]:
        return component_candidates(self.layout, data)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """The widest candidate decides the penalties and the pseudo-response for all."""
        some, positions = data.take(train), candidates.positions
        k_values = candidates.values
        highest = most_components(self.layout, positions, len(train) // 2, int(k_values[-1]))
        widest = Columns(candidates.at(self.layout, max(highest, k_values[0])))
        within_rank = self._unpenalised.learn_design(widest, some).layout
        if positions and max(within_rank.ncomps[j] for j in positions) < k_values[0]:
            raise too_many_components(widest, some)
        learned = self.with_layout(within_rank).fit(some)
        design, problem, smoothing = learned.model.design, learned.problem, learned.smoothing
        assert smoothing is not None

        # With the penalty as further rows, each candidate is least squares on leading columns.
        smooth = SmoothCurves(design.columns, learned.features, problem.row_scale)
        free = free_columns(design.columns)
        needed = design.columns.components_needed[free][:, positions].max(axis=1, initial=0)
        free, needed = free[np.argsort(needed, kind="stable")], np.sort(needed)
        to_design = np.zeros((len(design.columns),) * 2)
        penalised = len(design.columns) - len(free)
        to_design[np.delete(np.arange(len(to_design)), free), :penalised] = scipy.linalg.block_diag(
            *(each.factor for each in smoothing.penalties)
        )
        to_design[free, penalised + np.arange(len(free))] = 1
        smooth.uncentre(to_design)
        roots = np.sqrt(np.concatenate([each.penalty for each in smoothing.penalties]))
        rows = problem.scaled(design.expand(learned.features)) @ to_design
        factored = orthonormalise(
            np.vstack([rows, np.eye(penalised, len(to_design)) * roots[:, None]])
        )
        pseudo = smoothing.pseudo_response
        held_out = design.expand(design.features(data.take(test))) @ to_design[:, factored.columns]
        steps = (held_out @ factored.inverse) * (pseudo @ factored.q[: len(pseudo)])
        ends = np.searchsorted(
            factored.columns, penalised + np.searchsorted(needed, k_values, "right")
        )
        return FoldPath(problem.centre + steps.cumsum(axis=1)[:, ends - 1].T, within_rank.ncomps)


def _require_usable(design: Design, features: Array, rows: Rows) -> None:
    """Raise an error if β(t) cannot be estimated from these rows."""
    if len(rows) < (needed := len(free_columns(design.columns)) + 2):
        raise RankError(
            f"{len(rows)} rows are too few: this model needs at least {needed}. Add samples or "
            "remove covariates."
        )
    for j in design.layout.penalised_positions:
        projection, name = design.projections[j], design.layout.functionals[j].name
        scores = features[rows, design.columns.scores_of(j)]
        level = np.abs(projection.mean @ projection.projector).max()
        if np.ptp(scores, axis=0).max() <= _ALL_THE_SAME * level:
            raise RankError(f"The curves {name!r} are all the same, so they have no β(t).")
        if (dwarfing := dwarfs_the_rest(scores, _TOO_FAR)).any():
            raise RankError(
                f"Curve {rows[dwarfing.argmax()]} of {name!r} (counting complete rows from 0) lies "
                f"over {_TOO_FAR:,.0f} times as far out as the others, which are lost in rounding "
                "beside it. Correct or drop it, or use fregre_robust, which sets it aside."
            )


def dwarfs_the_rest(scores: Array, ratio: float) -> Mask:
    """The rows that lie over `ratio` times as far from a middle row as most do."""
    middle = scores[np.argsort(np.vecdot(scores, scores))[len(scores) // 2]]
    distances = np.linalg.norm(scores - middle, axis=1)
    usual = np.sort(distances)[int(0.9 * (len(scores) - 1))]
    return distances > (ratio * usual or np.inf)


def _whole_problem(free: Problem, design: Design, smooth: SmoothCurves, ridge: Ridge) -> Problem:
    """The problem of the unpenalised columns, with the smooth ones added."""
    unpenalised, count = free_columns(design.columns), len(free.factored.columns)
    inverse = np.zeros((len(design.columns), len(ridge.solved)))
    inverse[unpenalised[free.factored.columns]] = free.factored.inverse @ ridge.inverse[:count]
    inverse[np.delete(np.arange(len(inverse)), unpenalised)] = ridge.inverse[count:]
    smooth.uncentre(inverse)
    used = np.delete(np.arange(len(inverse)), unpenalised[free.aliased])
    return replace(free, design=design, factored=Orthonormal(ridge.q, inverse[used], used))
