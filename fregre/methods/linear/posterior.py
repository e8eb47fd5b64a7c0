"""The posterior distribution of the true β(t), whichever basis the fit itself used."""

from dataclasses import replace

import numpy as np

from fregre.core.replicates import find_replicates
from fregre.core.training import Training
from fregre.design.columns import Effect
from fregre.design.data import Data
from fregre.design.layout import Layout, Term
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.learner import LearnedLinear, Smoothing
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.smooth import (
    MOST_CURVES,
    count_curves,
    dwarfs_the_rest,
)
from fregre.numerics.arrays import Array, Rows, orientation, spread_positions
from fregre.numerics.bases.smooth import Smooth
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.sandwich import Equations, Sandwich

# Larger data are thinned evenly to this many rows. The band is then a little too wide.
_MOST_ROWS = 50_000
# A redescending loss has rejected a row whose weight is below this.
_REJECTED = 0.05
# A curve this many times as far out as the others has a component to itself, and is left out.
_FAR = 1e3
# The prior standard deviation of a local feature's height, over the largest plausible |β(t)|.
_FEATURE_HEIGHT = 2.0


class BetaPosterior:
    """The posterior of one term in a smooth fit. Arrays have a row for each curve of the term."""

    def __init__(
        self, learned: LearnedLinear, effect: Effect, covariance: Array, df: float
    ) -> None:
        self._learned, self._effect, self.df = learned, effect, df
        factored = learned.problem.factored
        self.hats = learned.model.projection(effect.functional).rotation
        self._to_knots = factored.inverse[np.searchsorted(factored.columns, effect.columns)]
        self._covariances = self._to_knots @ covariance @ self._to_knots.mT
        self.mean, self.std_errors = learned.model.beta(effect), np.sqrt(self._variances(self.hats))

    def _variances(self, contrasts: Array) -> Array:
        return np.maximum(np.vecdot(contrasts @ self._covariances, contrasts), 0)

    def errors_of(self, beta: Array) -> Array:
        """The root mean square distance of the true curve from any estimate of it."""
        return np.hypot(self.std_errors, beta - self.mean)

    def with_features(self, contrasts: Array, features: Array) -> tuple[Array, Array]:
        """Means and standard errors (curves, r) of (r, K) `contrasts` of the values at the knots.

        The smoothness prior flattens a local feature, such as a peak, that is unlike the rest of
        the curve. So for each contrast, its row of the (r, K) `features` is added to the model,
        with a height that is almost unpenalised. That is a rank-one update of the posterior.
        """
        learned, columns = self._learned, self._effect.columns
        problem, smoothing = learned.problem, smoothing_of(learned)
        rows = slice(None) if learned.kept is None else learned.kept
        design = problem.scaled(learned.model.design.expand(learned.features[rows]))
        signals = design[:, columns].swapaxes(0, 1) @ features.T
        absorbed = problem.factored.q.T @ signals
        # The share of each feature that the smooth fit misses, as its contrast measures it.
        missed = np.vecdot(contrasts, features - (self._to_knots @ absorbed).mT)
        information = np.maximum((signals**2).sum(axis=1) - (absorbed**2).sum(axis=1), 0)
        prior = (_FEATURE_HEIGHT * self.errors_of(0 * self.mean).max(axis=1, keepdims=True)) ** 2
        gain = prior / np.maximum(smoothing.variance + prior * information, np.finfo(float).tiny)
        heights = gain * (smoothing.pseudo_residuals @ signals)
        means = learned.model.coefficients[columns] @ contrasts.T + missed * heights
        return means, np.sqrt(self._variances(contrasts) + missed**2 * gain * smoothing.variance)


def smoothing_of(learned: LearnedLinear) -> Smoothing:
    assert learned.smoothing is not None
    return learned.smoothing


def posterior_covariance(learned: LearnedLinear, vcov: str, groups: Rows | None) -> Array:
    """The sum of the sampling variance, the penalty's bias, and the uncertainty about the penalty.

    The result is in the problem's coordinates. `groups` label the rows that the fit learned from.
    """
    q, smoothing = learned.problem.factored.q, smoothing_of(learned)
    penalty_root, spread = smoothing.penalty_root, smoothing.spread_root.T @ smoothing.spread_root
    if vcov == "classical":
        return smoothing.variance * np.eye(q.shape[1]) + spread
    # The penalty enters as rows without error. Each is split in two, so that no leverage is 1.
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


def beta_posteriors(estimate: Estimate) -> dict[str, BetaPosterior]:
    """The posterior of each term that has a β(t), from a fit in which all of them are smooth."""
    fit, learned, vcov = estimate.training, estimate.learned, estimate.vcov
    groups = fit.kept_groups
    with one_thread:
        if len(fit.layout.penalised_positions) < len(fit.layout.functionals):
            layout, data = _all_smooth(fit)
            if data.groups is None and (copies := find_replicates(data)) is not None:
                # A fit may treat replicates as independent, but a smooth one would overfit them.
                data, vcov = replace(data, groups=copies), "cluster"
            learned, groups = estimate.smoothed(layout, data), data.groups
        covariance = posterior_covariance(learned, vcov, groups)
        df = posterior_df(learned, vcov, groups)
        effects = learned.model.columns.effects
        return {effect.name: BetaPosterior(learned, effect, covariance, df) for effect in effects}


def _all_smooth(fit: Training[LinearModel]) -> tuple[Layout, Data]:
    """The rows that the fit did not reject, with every β(t) smooth and the rest as covariates."""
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
