"""What the rows say about the true β(t), whichever basis estimated it."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.core.replicates import find_replicates
from fregre.core.training import Training
from fregre.design.columns import Effect
from fregre.design.data import Data
from fregre.design.layout import Layout, Term
from fregre.methods.linear.learner import LearnedLinear, Smoothing
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.smooth import (
    MOST_CURVES,
    SmoothLinear,
    count_curves,
    dwarfs_the_rest,
)
from fregre.numerics.arrays import Array, Rows, orientation, spread_positions
from fregre.numerics.bases.smooth import Smooth
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.sandwich import Equations, Sandwich
from fregre.numerics.smoothing.priors import place_knots

# Larger data are thinned evenly to this many rows. The band is then a little too wide.
_MOST_ROWS = 50_000
# A redescending loss has rejected a row with less weight than this.
_REJECTED = 0.05
# A curve this many times as far out as the others has a component to itself, and is left out.
_FAR = 1e3


@dataclass(frozen=True)
class BetaPosterior:
    """Of one term, with a row for each of its curves."""

    mean: Array  # (curves, m)
    std_errors: Array  # (curves, m)
    knot_covariances: Array  # (curves, K, K)
    df: float

    def errors_of(self, beta: Array) -> Array:
        """The root mean square distance of the true curve from any estimate of it."""
        return np.hypot(self.std_errors, beta - self.mean)

    def draw(self, grid: Array, count: int, rng: np.random.Generator) -> Array:
        """(count, curves, m): curves that could be the true ones."""
        values, axes = np.linalg.eigh(self.knot_covariances)
        # Unlike the axes, the symmetric root has no arbitrary signs.
        roots = axes * np.sqrt(np.maximum(values, 0))[:, None] @ axes.mT
        at_knots = rng.standard_normal((len(roots), count, roots.shape[1])) @ roots
        return self.mean + (at_knots @ place_knots(grid, roots.shape[1]).hats.T).swapaxes(0, 1)


def smoothing_of(learned: LearnedLinear) -> Smoothing:
    assert learned.smoothing is not None
    return learned.smoothing


def posterior_covariance(learned: LearnedLinear, vcov: str, groups: Rows | None) -> Array:
    """The sampling error, the bias of the penalty, and the uncertainty about the penalty.

    It is in the problem's coordinates. `groups` are those of the rows learned from.
    """
    q, smoothing = learned.problem.factored.q, smoothing_of(learned)
    penalty_root, spread = smoothing.penalty_root, smoothing.spread_root.T @ smoothing.spread_root
    if vcov == "classical":
        return smoothing.variance * np.eye(q.shape[1]) + spread
    # The penalty enters as rows without error. Each is split in two, so that none fits alone.
    rows = np.vstack([q, *[penalty_root / np.sqrt(2)] * 2])
    extra, ones = len(rows) - len(q), np.ones(len(rows))
    units = None
    if vcov == "cluster" and groups is not None:
        units = np.append(groups, groups.max() + 1 + np.arange(extra))
    errors = np.append(smoothing.pseudo_residuals, np.zeros(extra))
    equations = Equations(errors, np.append(smoothing.slopes, ones[:extra]), ones)
    bias = smoothing.variance * penalty_root.T @ penalty_root
    return Sandwich(rows, equations, units).covariance + bias + spread


def posterior_df(learned: LearnedLinear, vcov: str, groups: Rows | None) -> float:
    """The degrees of freedom of that covariance."""
    smoothing = smoothing_of(learned)
    free = learned.problem.factored.q.shape[1] - len(smoothing.penalty_root)
    df = len(learned.problem.y) / smoothing.design_effect - free
    if vcov == "cluster" and groups is not None:
        df = min(df, len(np.unique(groups)) - 1)
    return max(df, 1.0)


def beta_posteriors(
    fit: Training[LinearModel], learned: LearnedLinear, vcov: str
) -> dict[str, BetaPosterior]:
    """By the name of each term with a β(t), from a fit in which all of them are smooth."""
    groups, loss = fit.kept_groups, fit.learner.loss
    with one_thread:
        if len(fit.layout.penalised_positions) < len(fit.layout.functionals):
            layout, data = _all_smooth(fit)
            if data.groups is None and (copies := find_replicates(data)) is not None:
                # The fits that fdars also has ignore copies, but here they would hide the error.
                data, vcov = replace(data, groups=copies), "cluster"
            learned, groups = SmoothLinear(layout, loss.nearest_penalised()).fit(data), data.groups
        covariance = posterior_covariance(learned, vcov, groups)
        df = posterior_df(learned, vcov, groups)
        effects = learned.model.columns.effects
        return {effect.name: _of_term(learned, effect, covariance, df) for effect in effects}


def _of_term(learned: LearnedLinear, effect: Effect, covariance: Array, df: float) -> BetaPosterior:
    factored, hats = learned.problem.factored, learned.model.projection(effect.functional).rotation
    to_knots = factored.inverse[np.searchsorted(factored.columns, effect.columns)]
    of_knots = to_knots @ covariance @ to_knots.mT
    errors = np.sqrt(np.maximum(np.vecdot(hats @ of_knots, hats), 0))
    return BetaPosterior(learned.model.beta(effect), errors, of_knots, df)


def _all_smooth(fit: Training[LinearModel]) -> tuple[Layout, Data]:
    """The rows that count, with every β(t) smooth and the fit's other columns as covariates."""
    if (count := count_curves(fit.layout, range(len(fit.layout.functionals)))) > MOST_CURVES:
        raise ValueError(
            f"A band for the true β(t) takes up to {MOST_CURVES} coefficient curves, and this "
            f"model has {count}. Pass conditional=True to hold the components fixed."
        )
    design, data, rejects = fit.model.design, fit.samples.data, fit.learner.loss.rejects_outliers
    rows = np.flatnonzero(fit.robust_weights > _REJECTED if rejects else ~fit.set_aside)
    for j in range(len(design.projections)):
        if (scores := fit.features[rows, design.columns.scores_of(j)]).size:
            rows = rows[~dwarfs_the_rest(scores, _FAR)]
    if len(rows) > _MOST_ROWS:
        by_fit = rows[
            np.argsort((orientation(fit.y) or 1) * fit.fitted_values[rows], kind="stable")
        ]
        rows = np.sort(by_fit[spread_positions(len(rows), _MOST_ROWS)])
    data = data if len(rows) == len(data) else data.take(rows)

    slopes = np.concatenate([effect.columns.ravel() for effect in design.columns.effects])
    others = np.delete(design.expand(fit.features[rows]), slopes, axis=1)
    others = others[:, int(fit.layout.intercept) :]
    products = tuple((data.scalars.shape[1] + c,) for c in range(others.shape[1]))
    terms = [term for term in fit.layout.terms if len(term.functionals) == 1]
    terms.append(Term("others", (), products, ("",) * len(products)))
    functionals = tuple(
        replace(each, basis=Smooth(), ncomp=0, degree=1, steps=None)
        for each in fit.layout.functionals
    )
    curves = tuple(design.curves(data, j) for j in range(len(functionals)))
    return (
        Layout(functionals, (), tuple(terms), fit.layout.intercept),
        replace(data, curves=curves, scalars=np.hstack([data.scalars, others])),
    )
