"""Inference on one term beside curves whose size, directions or penalty were chosen from y.

A model that predicts well leaves out the weak part of a curve's effect, and any term that is
correlated with that part takes it over. Double selection (Belloni, Chernozhukov and Hansen, 2014)
avoids this bias. It fits the model again without a penalty, and keeps the directions of the curves
that help to predict either y or the term in question.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.identifiability import most_components
from fregre.core.training import Training
from fregre.design.columns import Columns
from fregre.design.data import Samples
from fregre.design.layout import Layout, Term
from fregre.design.learned import Design
from fregre.methods.linear.covariance import Covariance
from fregre.methods.linear.estimate import Estimate
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.smoothing.priors import place_knots

# A curve has at most this many directions, unless the fit itself has more components.
_MOST_DIRECTIONS = 64
# A direction this much weaker than the strongest is rounding error.
_NEGLIGIBLE = 1e-7
# Columns of length 1 are dependent if a combination is this short; those of this weight take part.
_ALIASED, _INVOLVED = 1e-9, 1e-4


class WideModel:
    """A fit's model, with many directions that y did not choose in place of those that it did."""

    def __init__(self, analysis: Any) -> None:
        self._analysis, self.training = analysis, analysis.training
        self.estimate: Estimate = analysis.estimate
        training, own = self.training, self.estimate.model.design
        chosen, groups = self.estimate.chosen_from_y, training.kept_groups
        self.kept = np.flatnonzero(~training.set_aside)
        self._samples = distinct = len(self.kept)
        if groups is not None:
            distinct = len(np.unique(groups + 1j * training.y[self.kept]))
            # The effective sample size lies between the number of groups and that of distinct rows.
            self._samples = np.sqrt(len(np.unique(groups)) * distinct)
        # The directions may use half of the degrees of freedom that the other columns leave.
        room = (distinct + np.sum(~own.columns.components_needed[:, chosen].any(axis=1))) // 2
        most = max(most_components(own.layout, chosen, room, _MOST_DIRECTIONS), 1)
        # The principal components that the fit itself has. PLS scores and knots are none.
        self._own = [each.ncomp * each.basis.is_principal for each in own.layout.functionals]
        projections = list(own.projections)
        for j in chosen:
            projections[j] = self._directions(j, max(most, self._own[j]))
        layout = own.layout.with_bases(lambda basis: Fpc())
        self.columns = Columns(layout.with_ncomp(dict(enumerate(p.ncomp for p in projections))))
        # For each column, the number of directions from which it exists; 0 for a fixed column.
        self.needed = self.columns.components_needed[:, chosen].max(axis=1)
        design = Design(self.columns, own.steps, tuple(projections))
        self.matrix = design.expand(design.features(training.samples.data)[self.kept])

    def _directions(self, position: int, count: int) -> Projection:
        """Principal components. For a smooth term they are those of the smoothed curves."""
        training, design = self.training, self.estimate.model.design
        own, functional = design.projections[position], design.layout.functionals[position]
        if functional.basis.is_penalised:
            prior = place_knots(functional.grid, own.ncomp).reference
            scores = training.features[self.kept, design.columns.scores_of(position)]
            smoothed = self.estimate.problem.scaled(scores @ prior)
            _, strengths, axes = np.linalg.svd(smoothed, full_matrices=False)
            axes = axes[strengths > _NEGLIGIBLE * strengths[0]][:count]
            return Projection(own.mean, own.rotation @ prior @ axes.T, own.quadrature)
        data = training.samples.data.lend(self.kept, design.layout)
        curves, principal = design.curves(data, position), Fpc(training.settings["fpca"])
        found = principal.learn(curves, functional.grid, count, data.y, data.weights)
        return replace(found, mean=own.mean)

    @cached_property
    def _triangle(self) -> Array:
        """R of the columns and then y, with outliers pulled in. It serves for all regressions."""
        problem, learned = self.estimate.problem, self.estimate.learned
        y = problem.y - (1 - learned.robust_weights) * learned.solution.residuals
        columns = np.column_stack([problem.scaled(self.matrix), y])
        return np.asarray(np.linalg.qr(columns, mode="r"))

    def useful(self, among: Mask, targets: Mask | None = None) -> int:
        """How many directions `among` the columns best predict the `targets`, by default y.

        The criterion is generalised cross-validation, with a determinant for several targets.
        """
        order = np.flatnonzero(among)[np.argsort(self.needed[among], kind="stable")]
        if not self.needed[among].any() or len(order) >= len(self._triangle):
            return 0
        wanted = self._triangle[:, -1:] if targets is None else self._triangle[:, :-1][:, targets]
        wanted = orthonormalise(wanted.copy()).q
        factored = orthonormalise(self._triangle[:, order])
        needed, along = self.needed[order][factored.columns], factored.q.T @ wanted
        samples = min(self._samples + np.sum(needed == 0), len(self.kept))
        left, errors = (1 + _NEGLIGIBLE**2) * np.eye(wanted.shape[1]), []
        for size in range(needed.max(initial=0) + 1):
            left -= along[needed == size].T @ along[needed == size]
            dfs = samples - np.sum(needed <= size) - np.arange(len(left))
            if size and dfs.min(initial=1) < 1:
                break
            errors.append(np.linalg.slogdet(left)[1] - 2 * np.log(np.maximum(dfs, 1)).sum())
        return int(np.argmin(errors))

    def double_selection(self) -> Mask | None:
        """The columns of the refit, or None if what the fit left out predicts none of its terms."""
        layout, size = self.estimate.layout, 0
        for number, term in enumerate(layout.terms):
            if set(term.functionals).isdisjoint(layout.penalised_positions):
                columns = self.columns.of_terms([number])
                ncomp = max((layout.ncomps[j] for j in term.functionals), default=0)
                size = max(size, self.useful(~columns, columns & (self.needed <= ncomp)))
        if size <= min(self._own[j] for j in self.estimate.chosen_from_y):
            return None
        sizes = np.maximum(self._own, max(size, self.useful(self.needed >= 0)))
        return np.asarray((self.columns.components_needed <= sizes).all(axis=1))

    def are_identified(self, columns: Mask) -> Mask:
        """Which of some columns are not linear combinations of the others."""
        chosen = self._triangle[:, :-1][:, columns]
        _, strengths, axes = np.linalg.svd(chosen / np.linalg.norm(chosen, axis=0).clip(1e-300))
        return np.linalg.norm(axes[np.sum(strengths > _ALIASED) :], axis=0) < _INVOLVED

    def fit(self, columns: Mask) -> Covariance:
        """The same method on the same rows, with some of the columns as its covariates."""
        training, intercept = self.training, self.columns.layout.intercept
        scalars = self.matrix[:, columns][:, int(intercept) :]
        products = tuple((c,) for c in range(scalars.shape[1]))
        layout = Layout((), (), (Term("columns", (), products, ("",) * len(products)),), intercept)
        data = replace(replace(training.call.data, curves=()).take(self.kept), scalars=scalars)
        call = replace(training.call, samples=Samples(data), layout=layout)
        learner = self._analysis.procedure(layout).layers[-1]
        settings = {**training.settings, "vcov": self.estimate.vcov}
        learned = learner.fit(data)
        again: Training[Any] = Training(call, learner, learned, training.method, settings)
        return self._analysis.of(again).covariance
