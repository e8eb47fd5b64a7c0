"""The figures of a linear fit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fregre.design.columns import Effect
from fregre.display.summary_plots import draw_error_curve
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.bands import BetaAxis, draw_beta
from fregre.methods.linear.components import draw_components
from fregre.numerics.bases.basis import Basis
from fregre.results.plots import Panel, SamplePanels, plot_panels

_MOST_COMPONENTS = 5


def plot_fit(
    fit: LinearAnalysis,
    which: str | Sequence[str] | None,
    term: str | None,
    level: float,
    ax: Any,
    **band: Any,
) -> Any:
    """The figures of a linear model. `band` has further settings of `draw_beta`."""
    panels: dict[str, Panel] = {
        "beta": partial(draw_beta, fit, term, level, **band),
        **SamplePanels(fit).by_name(),
        "scores": partial(_scores, fit, term),
        "loadings": partial(_loadings, fit, term),
        "components": partial(_loadings, fit, term),
        "cv": partial(_cv, fit),
    }
    last = (
        "weights"
        if fit.training.learner.is_robust and np.ptp(fit.training.robust_weights) > 0
        else "qq"
    )
    first = "beta" if fit.model.columns.effects else "outliers"
    return plot_panels(panels, which or (first, "fitted", "residuals", last), ax)


def _with_components(fit: LinearAnalysis, term: str | None) -> tuple[Effect, Basis]:
    effect = fit.model.effect(term)
    basis = fit.training.layout.functionals[effect.functional].basis
    if not basis.has_components:
        raise ValueError(f'{effect.name} has no components to draw. Use fit.plot("beta").')
    return effect, basis


def _loadings(fit: LinearAnalysis, term: str | None, ax: Any) -> Any:
    effect, basis = _with_components(fit, term)
    axis = BetaAxis.of(fit.training.layout, effect)
    loadings = fit.model.projection(effect.functional).loadings.T[:_MOST_COMPONENTS]
    names = map(basis.score_name, range(len(loadings)))
    return draw_components(
        axis.grid, names, loadings, "Leading components", axis.xlab, ax, ylab="Loading"
    )


def _scores(fit: LinearAnalysis, term: str | None, ax: Any) -> Any:
    effect, basis = _with_components(fit, term)
    scores = fit.training.features[:, fit.model.columns.scores_of(effect.functional)].T
    axes = [(basis.score_name(k), each) for k, each in enumerate(scores)]
    # A single score is drawn against the response.
    (xlab, x), (ylab, y) = [*axes, (fit.training.response, fit.training.y)][:2]
    return SamplePanels(fit).draw(x, y, "Scores", xlab, ylab, ax)


def _cv(fit: LinearAnalysis, ax: Any) -> Any:
    if (curve := fit.training.learned.cv) is None:
        raise ValueError("This fit has no cross-validation curve. Fit it with ncomp='cv'.")
    return draw_error_curve(
        curve.values,
        {fit.training.method: curve.errors},
        best=curve.best,
        main="Cross-validation",
        xlab="Components",
        ylab=error_name(fit).capitalize(),
        ax=ax,
    )


def error_name(fit: LinearAnalysis) -> str:
    """What cross-validation scores this kind of fit by."""
    loss = "squared error" if fit.estimate.loss.is_central else "check loss"
    return f"mean {loss} without outliers" if fit.training.learner.is_robust else f"mean {loss}"
