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
from fregre.results.validating import read_levels

_MOST_COMPONENTS = 5


def plot_fit(
    fit: LinearAnalysis,
    which: str | Sequence[str] | None,
    term: str | None,
    level: float,
    ax: Any,
    components: Any = None,
    color: Any = None,
    **band: Any,
) -> Any:
    """The figures of a linear model. `band` has further settings of `draw_beta`."""
    panels: dict[str, Panel] = {
        "beta": partial(draw_beta, fit, term, level, **band),
        **SamplePanels(fit).by_name(),
        "scores": partial(_scores, fit, term, components, color),
        "loadings": partial(_loadings, fit, term, components),
        "components": partial(_loadings, fit, term, components),
        "cv": partial(_cv, fit),
    }
    last = (
        "weights"
        if fit.training.learner.is_robust and np.ptp(fit.training.robust_weights) > 0
        else "qq"
    )
    first = "beta" if fit.model.columns.effects else "outliers"
    asked = {which} if isinstance(which, str) else set(which or ())
    if color is not None and "scores" not in asked:
        raise ValueError('color= belongs to the score plot, as in fit.plot("scores", color=...).')
    if components is not None and not asked & {"scores", "loadings", "components"}:
        raise ValueError('components= belongs to the panels "scores" and "loadings". Name one.')
    return plot_panels(panels, which or (first, "fitted", "residuals", last), ax)


def _with_components(fit: LinearAnalysis, term: str | None) -> tuple[Effect, Basis]:
    effect = fit.model.effect(term)
    basis = fit.training.layout.functionals[effect.functional].basis
    if not basis.has_components:
        raise ValueError(f'{effect.name} has no components to draw. Use fit.plot("beta").')
    return effect, basis


def _positions(components: Any, count: int, default: int) -> list[int]:
    """From the numbers of components, which start at 1. By default the first ones."""
    if components is None:
        return list(range(min(count, default)))
    numbers = np.ravel(components)
    if numbers.dtype.kind not in "iu" or not np.isin(numbers, range(1, count + 1)).all():
        raise ValueError(f"components must be whole numbers from 1 to {count}; got {components!r}.")
    return (numbers - 1).tolist()


def _loadings(fit: LinearAnalysis, term: str | None, components: Any, ax: Any) -> Any:
    effect, basis = _with_components(fit, term)
    axis = BetaAxis.of(fit.training.layout, effect)
    loadings = fit.model.projection(effect.functional).loadings.T
    shown = _positions(components, len(loadings), _MOST_COMPONENTS)
    main = "Leading components" if components is None else "Components"
    names = map(basis.score_name, shown)
    return draw_components(axis.grid, names, loadings[shown], main, axis.xlab, ax, ylab="Loading")


def _scores(fit: LinearAnalysis, term: str | None, components: Any, color: Any, ax: Any) -> Any:
    effect, basis = _with_components(fit, term)
    scores = fit.training.features[:, fit.model.columns.scores_of(effect.functional)].T
    axes = [(basis.score_name(k), scores[k]) for k in _positions(components, len(scores), 2)]
    if len(axes) > 2:
        raise ValueError(f"A score plot shows one or two components; got {components!r}.")
    # A single score is drawn against the response.
    (xlab, x), (ylab, y) = [*axes, (fit.training.response, fit.training.y)][:2]
    call, label = fit.training.call, color if isinstance(color, str) else getattr(color, "name", "")
    is_response = isinstance(color, str) and color == call.response
    values = (
        fit.training.y
        if is_response
        else read_levels(call.samples, color, call.columns, name="color")
    )
    colours = {"groups": values, "groups_label": label or ""}
    return SamplePanels(fit).draw(x, y, "Scores", xlab, ylab, ax, **colours)


def _cv(fit: LinearAnalysis, ax: Any) -> Any:
    if (curve := fit.training.learned.cv) is None:
        raise ValueError("This fit has no cross-validation curve. Fit it with ncomp='cv'.")
    errors, name = curve.errors, error_name(fit)
    is_squared = fit.estimate.loss.is_central and not fit.model.has_link
    return draw_error_curve(
        curve.values,
        {fit.training.method: np.sqrt(errors) if is_squared else errors},
        best=curve.best,
        main="Cross-validation",
        xlab="Components",
        ylab=name.replace("mean squared error", "RMSECV") if is_squared else name.capitalize(),
        ax=ax,
    )


def error_name(fit: LinearAnalysis) -> str:
    """What cross-validation scores this kind of fit by."""
    if fit.model.has_link:
        return "mean deviance"
    loss = "squared error" if fit.estimate.loss.is_central else "check loss"
    if fit.training.procedure.is_screened:
        return f"mean {loss} of the rows kept"
    return f"mean {loss} without outliers" if fit.training.learner.is_robust else f"mean {loss}"
