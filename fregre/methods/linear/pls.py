"""The linear learner for layouts with a `pls` term."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fregre.core.identifiability import most_components, too_many_components
from fregre.core.learner import Candidates, FoldPath, Model
from fregre.core.refits import attempts, batches
from fregre.core.splits import Split, balanced_folds
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.errors import RankError
from fregre.methods.linear.learner import Linear
from fregre.methods.linear.model import Problem
from fregre.numerics.arrays import Array, CurveMatrix, Rows
from fregre.numerics.bases.basis import NonFiniteError, Projection
from fregre.numerics.bases.pls import Block, MultiBlock, projections
from fregre.numerics.bases.pls_recurrence import Regression, WeightedPls, batch_size
from fregre.numerics.bases.pls_weights import robustness_weights
from fregre.numerics.linalg.blocks import format_bytes, is_lazy, require_in_memory
from fregre.numerics.linalg.threads import one_thread

_PILOT_FOLDS = 10
# Curves of another type or layout in memory are converted once, up to this many numbers.
_MOST_CONVERTED = 8_000_000
_MOST_IN_BLOCKS = 200_000_000


@dataclass(frozen=True)
class PlsLinear(Linear):
    """Learns directions net of all other terms, and under a robust loss from reweighted rows."""

    def learn_design(self, columns: Columns, data: Data) -> Design:
        layout, positions = columns.layout, columns.layout.supervised_positions
        others = super().learn_design(Columns(layout.with_ncomp(dict.fromkeys(positions, 0))), data)
        found = list(others.projections)
        try:
            if _is_one_block(layout):
                regression, ncomp = _regression(others, data), columns.ncomps[positions[0]]
                weights = self._row_weights(regression, data)
                found[positions[0]] = next(projections(regression, weights[None], ncomp))
            else:
                blocks, fixed = _blocks(others, data), _fixed_columns(others, data)
                joint = MultiBlock(blocks, data.y, fixed, data.weights_or_ones)
                if self.loss.resists_outliers:
                    weights = self._row_weights(joint.regression, data)
                    joint = MultiBlock(blocks, data.y, fixed, weights)
                ncomps = [columns.ncomps[j] for j in positions]
                for position, projection in zip(positions, joint.projections(ncomps), strict=True):
                    found[position] = projection
        except NonFiniteError:
            _refuse_curves(layout, data)
        return _design(columns, others, found)

    def _row_weights(self, regression: Regression, data: Data) -> Array:
        weights = data.weights_or_ones
        if not self.loss.resists_outliers or (data.groups is not None and not data.groups.any()):
            return weights
        return weights * robustness_weights(regression, weights, balanced_folds(data, _PILOT_FOLDS))

    # Refits that share every product with the curves.

    @cached_property
    def _shares_products(self) -> bool:
        """Whether the curves and the other columns are the same whichever rows are learned from."""
        first, *rest = self.layout.functionals
        return not rest and first.steps is None and _is_one_block(self.layout)

    def _shared(self, data: Data) -> tuple[Design, Regression, Array]:
        """The design without components, and the regression and weights of all the rows."""
        others = super().learn_design(Columns(self.layout.with_ncomp({0: 0})), data)
        return (
            others,
            (regression := _regression(others, data)),
            self._row_weights(regression, data),
        )

    def path(
        self, candidates: Candidates, data: Data, splits: Iterable[Split]
    ) -> Iterator[FoldPath | Exception]:
        """All folds run together. Each row's robust weight is found once, for all folds."""
        if not self._shares_products:
            yield from super().path(candidates, data, splits)
            return
        splits, k_values = list(splits), candidates.values
        fewest = min(len(train) for train, _ in splits)
        ncomp = most_components(self.layout, [0], fewest - 1, int(k_values[-1]))
        if ncomp < k_values[0]:
            yield from super().path(candidates, data, splits)
            return
        _, regression, weights = self._shared(data)
        is_plain = self.layout.intercept and self.layout.functionals[0].degree == 1
        sizes = np.minimum(k_values, ncomp) - 1
        for batch in batches(splits, batch_size(regression, ncomp)):
            in_folds = weights * _counts([train for train, _ in batch], len(data))
            if is_plain and not self.loss.resists_outliers:
                found = WeightedPls(regression, in_folds, ncomp).predict(
                    [test for _, test in batch]
                )
                yield from (FoldPath(predictions[sizes], (ncomp,)) for predictions in found)
                continue
            yield from attempts(
                lambda pair: self._path_on_scores(candidates, data, *pair),
                zip(projections(regression, in_folds, ncomp), batch, strict=True),
            )

    def _path_on_scores(
        self, candidates: Candidates, data: Data, projection: Projection, split: Split
    ) -> FoldPath:
        """One fold's path, with its scores in place of the curves, which then need no copy."""
        count = projection.ncomp
        identity = Projection(np.zeros(count), np.eye(count), np.ones(count))
        design = Design(Columns(candidates.at(self.layout, count)), (None,), (identity,))
        if count < candidates.values[0]:
            raise too_many_components(Columns(candidates.at(self.layout, count + 1)), data)
        scores = replace(data, curves=(projection.scores(data.curves[0]),))
        return _OfDesign(self.layout, self.loss, design).fold_path(candidates, scores, *split)

    def fit_many(
        self, data: Data, row_sets: Iterable[Rows], guess: Array | None = None
    ) -> Iterator[Model | Exception]:
        """With a guess, each row keeps the robust weight that it has among all of `data`."""
        if not self._shares_products or (guess is None and self.loss.resists_outliers):
            yield from super().fit_many(data, row_sets, guess)
            return

        def refit(pair: tuple[Projection, Rows]) -> Model:
            design, rows = _design(self.columns, others, [pair[0]]), pair[1]
            if design.columns is not self.columns or len(rows) <= len(self.columns):
                return self.fit(data.take(rows)).model  # which says why there is no model
            features = design.features(data)
            problem = Problem.build(
                design, features, data, rows, weight_power=self.loss.weight_power
            )
            start = None if guess is None else problem.start_near(guess[rows])
            solution = self.loss.solve(problem.factored.q, problem.y, problem.floor, start)
            if not solution.converged:
                raise RankError("The solver did not converge.")
            return problem.model(solution.coefficients)

        with one_thread:
            others, regression, weights = self._shared(data)
        (ncomp,) = self.columns.ncomps
        for batch in batches(row_sets, batch_size(regression, ncomp)):
            with one_thread:
                found = projections(regression, weights * _counts(batch, len(data)), ncomp)
                models = list(attempts(refit, zip(found, batch, strict=True)))
            yield from models


@dataclass(frozen=True)
class _OfDesign(Linear):
    """The linear learner with its design already learned."""

    design: Design

    def learn_design(self, columns: Columns, data: Data) -> Design:
        return self.design


def _is_one_block(layout: Layout) -> bool:
    """Whether there is one PLS input, and no covariate multiplies its scores."""
    first, *rest = layout.supervised_positions
    return not rest and _products(layout, first) == [()]


def _products(layout: Layout, position: int) -> list[tuple[int, ...]]:
    terms = [term for term in layout.terms if term.functionals == (position,)]
    return [product for term in terms for product in term.products] or [()]


def _fixed_columns(others: Design, data: Data) -> Array:
    """Ones, and every column of the design that has no PLS score in it."""
    ones = np.ones((len(data), 1))
    if len(others.columns) == others.layout.intercept:
        return ones
    features = others.features(data) if others.columns.offsets[-1] else data.scalars
    matrix = others.expand(features)
    return matrix if others.layout.intercept else np.hstack([ones, matrix])


def _curves(others: Design, data: Data, position: int) -> tuple[CurveMatrix, Array]:
    curves = others.curves(data, position)
    if not is_lazy(curves) and curves.size <= _MOST_CONVERTED:
        curves = np.asarray(curves, dtype=np.float64)
    return curves, others.projections[position].quadrature


def _regression(others: Design, data: Data) -> Regression:
    (position,) = others.layout.supervised_positions
    return Regression(*_curves(others, data, position), data.y, _fixed_columns(others, data))


def _blocks(others: Design, data: Data) -> list[Block]:
    blocks, layout = [], others.layout
    for position in layout.supervised_positions:
        curves, quadrature = _curves(others, data, position)
        require_in_memory(curves, "A pls() term beside another, or in an interaction,")
        products = _products(layout, position)
        if (size := curves.size * len(products)) > _MOST_IN_BLOCKS:
            raise ValueError(
                f"The PLS directions of {layout.functionals[position].name!r} need a copy of the "
                f"curves for each of its {len(products)} slopes, which would take "
                f"{format_bytes(8 * size)}. Use fpc() for this term, or fewer levels."
            )
        multipliers = np.array([data.scalars[:, list(each)].prod(axis=1) for each in products]).T
        blocks.append(Block(np.asarray(curves, dtype=np.float64), quadrature, multipliers))
    return blocks


def _design(columns: Columns, others: Design, found: list[Projection]) -> Design:
    ncomps = tuple(projection.ncomp for projection in found)
    if ncomps != columns.ncomps:
        columns = Columns(columns.layout.with_ncomp(dict(enumerate(ncomps))))
    return replace(others, columns=columns, projections=tuple(found))


def _refuse_curves(layout: Layout, data: Data) -> None:
    require_finite(layout, data)
    raise ValueError(
        "The curves or y are too large to square. Divide them by a constant."
    ) from None


def _counts(row_sets: list[Rows], n: int) -> Array:
    return np.array([np.bincount(rows, minlength=n) for rows in row_sets])
