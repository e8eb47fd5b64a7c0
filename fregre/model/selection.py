"""Choosing the number of components by cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design, learn_design
from fregre.display.progress import with_progress
from fregre.errors import RankError, RefitWarning, warn
from fregre.model.engine import Problem, Recipe, RefitEngine
from fregre.model.folds import deal_folds, generator, splits
from fregre.model.identifiability import most_components, too_many_components
from fregre.model.screening import pilot_ncomp
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import GROSS_MADS, mad_about_zero, median, rounding_floor

# The share of the largest losses that a trimmed mean leaves out.
TRIMMED_SHARE = 0.2
# Models whose trimmed error is within this factor of the best decide which errors are gross.
_NEARLY_BEST = 1.5

# The search starts with this many components and widens while the best lie at its edge.
_FIRST_REACH = 20
_LAST_REACH = 80
_EDGE = 2


@dataclass(frozen=True)
class Search:
    """How to cross-validate."""

    k_range: tuple[int, int] | None = None  # None searches as far as it pays
    nfold: int = 10
    groups: Rows | None = None  # codes from 0
    progress: bool = True
    seed: int | None = None

    def folds(self, inputs: Data, y: Array) -> Rows:
        """Folds that each span the range of y. The curves break its ties."""
        strata = np.array([inputs.curves[0].mean(axis=1), y])
        return deal_folds(
            len(y), self.nfold, generator(self.seed), strata=strata, groups=self.groups
        )


@dataclass(frozen=True)
class ErrorCurve:
    """The out-of-fold error at each number of components."""

    k_values: Rows  # (L,)
    errors: Array  # (L,)
    optimal_k: int
    predictions: Array  # (L, n), NaN in the rows of failed folds
    folds: Rows  # (n,)
    n_failed: int


def trimmed_mean(losses: Array) -> Array:
    """The mean along the last axis without the largest fifth."""
    n = losses.shape[-1]
    return np.sort(losses, axis=-1)[..., : n - int(TRIMMED_SHARE * n)].mean(axis=-1)


def open_positions(layout: Layout) -> list[int]:
    """The functional inputs whose `ncomp` is yet to be chosen."""
    return [j for j, functional in enumerate(layout.functionals) if functional.ncomp == "cv"]


def choose_ncomp(
    recipe: Recipe, inputs: Data, y: Array, search: Search
) -> tuple[Layout, ErrorCurve]:
    """Settle every ``ncomp="cv"`` of the recipe's layout.

    Several such terms first share one number, whose curve is returned. Then each is searched
    alone with the others held.
    """
    layout = recipe.layout
    positions = open_positions(layout)
    smallest = layout.with_ncomp(dict.fromkeys(positions, 1))
    engine = RefitEngine(replace(recipe, layout=smallest), inputs, y)
    folds = search.folds(inputs, y)
    with one_thread:
        curve, layout = _search(engine, smallest, positions, folds, search)
        for position in positions if len(positions) > 1 else []:
            layout = _search(engine, layout, [position], folds, search)[1]
    if curve.n_failed:
        warn(
            f"{curve.n_failed} of {folds.max() + 1} folds could not be fitted and were left out "
            "of the choice of ncomp.",
            RefitWarning,
        )
    return layout, curve


def _search(
    engine: RefitEngine, layout: Layout, positions: list[int], folds: Rows, search: Search
) -> tuple[ErrorCurve, Layout]:
    inputs, fpca = engine.inputs, engine.recipe.fpca
    fewest_rows = len(folds) - int(np.bincount(folds).max())
    lowest, reach = search.k_range or (1, _FIRST_REACH)
    while True:
        points = max(len(layout.functionals[j].grid) for j in positions)
        highest = most_components(layout, positions, fewest_rows - 1, min(reach, points))
        if highest < lowest:
            raise _too_few_rows(layout.with_ncomp(dict.fromkeys(positions, lowest)), engine)
        widest = Columns(layout.with_ncomp(dict.fromkeys(positions, highest)))
        k_values = np.arange(lowest, highest + 1)
        curve, ranks = _error_curve(engine, widest, positions, k_values, folds, search.progress)
        if curve is None:
            narrowest = layout.with_ncomp(dict.fromkeys(positions, lowest))
            # A fault of the model itself is reported in the words of a plain fit.
            RefitEngine(replace(engine.recipe, layout=narrowest), inputs, engine.y).refit(
                np.arange(len(folds))
            )
            raise RankError(
                f"No fold could be fitted with fpca={fpca!r} and ncomp={lowest}: the curves of "
                "its training rows have too low a rank. Give ncomp as a number."
            )
        at_edge = curve.k_values[-1] == reach and curve.optimal_k > reach - _EDGE
        if search.k_range or not at_edge or reach >= _LAST_REACH:
            return curve, layout.with_ncomp({j: min(curve.optimal_k, ranks[j]) for j in positions})
        reach *= 2


def _too_few_rows(layout: Layout, engine: RefitEngine) -> RankError:
    columns = Columns(layout)
    if len(engine.y) <= len(columns):
        return too_many_components(columns, engine.inputs, engine.recipe.fpca)
    return RankError(
        f"Cross-validation cannot try ncomp={max(columns.ncomps)}: a fold of these "
        f"{len(engine.y)} curves has too few rows or grid points for {len(columns)} "
        "coefficients. Lower k_range, or give ncomp as a number."
    )


def _error_curve(
    engine: RefitEngine,
    widest: Columns,
    positions: list[int],
    k_values: Rows,
    folds: Rows,
    progress: bool,
) -> tuple[ErrorCurve | None, list[int]]:
    """The curve, or None if every fold failed, and each input's lowest rank over the folds."""
    predictions = np.full((len(k_values), len(folds)), np.nan)
    ranks, n_failed, nfold = list(widest.ncomps), 0, int(folds.max()) + 1
    for train, test in with_progress(splits(folds), "Choosing ncomp", show=progress, total=nfold):
        try:
            predictions[:, test], found = _fold_path(
                engine, widest, positions, k_values, train, test
            )
            ranks = [min(pair) for pair in zip(ranks, found, strict=True)]
        except RankError:
            n_failed += 1
    if n_failed == nfold:
        return None, ranks

    within_rank = k_values <= max(ranks[j] for j in positions)
    k_values, predictions = k_values[within_rank], predictions[within_rank]
    scored = ~np.isnan(predictions[0])
    estimator, floor = engine.recipe.estimator, 100 * rounding_floor(engine.y)
    misses = (engine.y - predictions)[:, scored]
    if engine.recipe.is_robust:
        misses = misses[:, _not_gross(misses, estimator.is_central, floor)]
    errors = estimator.prediction_loss(misses).mean(axis=1)
    # Errors that differ by rounding alone are a tie, which the smaller model wins.
    rounding = estimator.prediction_loss(np.array([floor]))
    best = int(k_values[np.argmax(errors <= errors.min() * (1 + 1e-8) + rounding[0])])
    return ErrorCurve(k_values, errors, best, predictions, folds, n_failed), ranks


def _not_gross(misses: Array, is_central: bool, floor: float) -> Mask:
    """The rows (n,) that the better models do not miss grossly, given (L, n) errors.

    All models are then judged by the same rows, and on clean data by nearly all of them.
    """
    sizes = np.abs(misses if is_central else misses - median(misses)[:, None])
    trimmed = trimmed_mean(sizes**2)
    typical = median(sizes[trimmed <= _NEARLY_BEST * trimmed.min()].T)
    return typical <= max(GROSS_MADS * float(mad_about_zero(typical)), floor)


def _fold_path(
    engine: RefitEngine,
    widest: Columns,
    positions: list[int],
    k_values: Rows,
    train: Rows,
    test: Rows,
) -> tuple[Array, tuple[int, ...]]:
    """Predictions (L, len(test)) at every k from one FPCA, and the components each input had."""
    recipe, inputs, y = engine.recipe, engine.inputs.take(train), engine.y[train]
    if recipe.screen is not None:
        pilot = dict.fromkeys(positions, min(pilot_ncomp(len(y)), int(k_values[-1])))
        within_rank = learn_design(Columns(widest.layout.with_ncomp(pilot)), inputs, recipe.fpca)
        kept = replace(recipe, layout=within_rank.layout).kept_rows(inputs, y)
        assert kept is not None
        inputs, y = inputs.take(kept), y[kept]
        highest = most_components(widest.layout, positions, len(y) - 1, int(k_values[-1]))
        widest = Columns(widest.layout.with_ncomp(dict.fromkeys(positions, highest)))

    design = learn_design(widest, inputs, recipe.fpca)
    ranks = design.columns.ncomps
    held = [j for j in range(len(ranks)) if j not in positions]
    if (
        any(ranks[j] < widest.ncomps[j] for j in held)
        or min(ranks) == 0
        or max(ranks[j] for j in positions) < k_values[0]
    ):
        raise RankError

    problem, order, sizes = pose_nested(design, inputs, y, positions, k_values)
    distinct, repeats = np.unique(sizes, return_inverse=True)
    solved = recipe.estimator.solve_nested(
        problem.factored.basis, problem.y, problem.floor, distinct.tolist()
    )
    held_out = design.expand(design.features(engine.inputs.take(test)))[:, order]
    return problem.coefficients(solved, len(order))[repeats] @ held_out.T, ranks


def pose_nested(
    design: Design, inputs: Data, y: Array, positions: list[int], k_values: Rows
) -> tuple[Problem, Rows, Rows]:
    """One problem whose leading columns are the model at each k.

    Also returns the order of the design's columns in it, and how many of them each k has.
    """
    needed = design.columns.components_needed[:, positions].max(axis=1)
    order = np.argsort(needed, kind="stable")
    problem = Problem.pose(design, design.expand(design.features(inputs)).T[order].T, y)
    sizes = np.searchsorted(needed[order][problem.factored.columns], k_values, side="right")
    return problem, order, sizes
