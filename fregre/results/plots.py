"""The figures of a fit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.display.curve_plots import draw_bands
from fregre.display.sample_plots import draw_samples
from fregre.display.style import new_panels
from fregre.display.summary_plots import draw_error_curve
from fregre.numerics.quadrature import grid_segments
from fregre.results.bands import BetaAxis, draw_beta
from fregre.results.linear import TrainedLinear
from fregre.results.outliers import KINDS, RESIDUAL_CUTOFF, training_outliers

_OVERVIEW = ("beta", "fitted", "residuals", "weights")
_MOST_COMPONENTS = 5


def plot_fit(
    fit: TrainedLinear, which: str | Sequence[str] | None, term: str | None, level: float, ax: Any
) -> Any:
    """One panel's axes, or the figure of several."""
    names = [which] if isinstance(which, str) else list(which or _OVERVIEW)
    panels = [_PANELS[one_of("which", name, list(_PANELS))] for name in names]
    if isinstance(which, str):
        return panels[0](fit, term, level, ax)
    if ax is not None and np.size(ax) != len(panels):
        raise ValueError(
            f"ax holds {np.size(ax)} axes, but there are {len(panels)} panels. Pass as many, or "
            'pick one panel, as in fit.plot("beta", ax=ax).'
        )
    columns = min(len(panels), 2)
    figure, axes = new_panels(-(-len(panels) // columns), columns, ax)
    for panel, panel_axes in zip(panels, axes, strict=False):
        panel(fit, term, level, panel_axes)
    for unused in axes[len(panels) :]:
        unused.set_visible(False)
    return figure


def _components(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    effect = fit.effect(term)
    basis, axis = fit.layout.functionals[effect.functional].basis, BetaAxis.of(fit, effect)
    loadings = fit.model.projection(effect.functional).loadings.T[:_MOST_COMPONENTS]
    curves = {basis.score_name(k): (each, None, None) for k, each in enumerate(loadings)}
    names: dict[str, Any] = {"main": "Leading components", "xlab": axis.xlab, "ylab": "Loading"}
    return draw_bands(axis.grid, curves, segments=grid_segments(axis.grid), ax=ax, **names)


def _samples(fit: TrainedLinear, x: Any, y: Any, ax: Any, **options: Any) -> Any:
    flagged = training_outliers(fit)["flagged"].to_numpy()
    return draw_samples(
        np.asarray(x), np.asarray(y), flagged=flagged, labels=fit.ids, ax=ax, **options
    )


def _scores(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    position = fit.effect(term).functional
    scores = fit.features[:, fit.columns.scores_of(position)].T
    axes = {fit.layout.functionals[position].basis.score_name(k): s for k, s in enumerate(scores)}
    # A single score is drawn against the response.
    (xlab, x), (ylab, y) = [*axes.items(), (fit.response, fit.y)][:2]
    return _samples(fit, x, y, ax, main="Scores", xlab=xlab, ylab=ylab)


def _fitted(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    names = {"xlab": f"Fitted {fit.response}", "ylab": f"Observed {fit.response}"}
    return _samples(
        fit, fit.fitted_values, fit.y, ax, diagonal=True, main="Observed against fitted", **names
    )


def _residuals(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    names = {"main": "Residuals", "xlab": f"Fitted {fit.response}", "ylab": "Standardised residual"}
    limits = (-RESIDUAL_CUTOFF, RESIDUAL_CUTOFF)
    return _samples(fit, fit.fitted_values, fit.standardised_residuals, ax, hlines=limits, **names)


def _weights(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    names = {"main": "Weights", "xlab": "Row", "ylab": "Weight"}
    return _samples(fit, np.arange(fit.nobs), fit.unit_weights, ax, **names)


def _outliers(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    table = training_outliers(fit)
    cutoffs = table.attrs["cutoffs"]
    remoteness = np.maximum(
        *(table[n] / cutoffs[n] for n in ("score_distance", "orthogonal_distance"))
    )
    return _samples(
        fit,
        remoteness,
        table["std_residual"],
        ax,
        groups=pd.Categorical(table["kind"], KINDS),
        hlines=(-RESIDUAL_CUTOFF, RESIDUAL_CUTOFF),
        vlines=(1.0,),
        main="Outlier map",
        xlab="Distance of the curve, as a multiple of its cutoff",
        ylab="Standardised residual",
    )


def _cv(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    if fit.cv is None:
        raise ValueError("This fit has no cross-validation curve. Fit it with ncomp='cv'.")
    return draw_error_curve(
        fit.cv.k_values,
        {fit.method: fit.cv.errors},
        best=fit.cv.optimal_k,
        main="Cross-validation",
        xlab="Components",
        ylab=error_name(fit).capitalize(),
        ax=ax,
    )


def error_name(fit: TrainedLinear) -> str:
    """What cross-validation scores this kind of fit by."""
    loss = "squared error" if fit.loss.is_central else "check loss"
    return f"mean {loss} without gross errors" if fit.is_robust else f"mean {loss}"


_PANELS: dict[str, Callable[[TrainedLinear, str | None, float, Any], Any]] = {
    "beta": draw_beta,
    "fitted": _fitted,
    "residuals": _residuals,
    "weights": _weights,
    "outliers": _outliers,
    "scores": _scores,
    "loadings": _components,
    "components": _components,
    "cv": _cv,
}
