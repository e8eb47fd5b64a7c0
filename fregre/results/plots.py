"""The figures that any fit can draw, and their arrangement in panels."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.core.analysis import Analysis
from fregre.core.curve_limits import DISTANCES
from fregre.display.sample_plots import draw_samples
from fregre.display.style import new_panels
from fregre.results.outliers import KINDS, RESIDUAL_CUTOFF, training_outliers

_RESIDUAL_LIMITS = (-RESIDUAL_CUTOFF, RESIDUAL_CUTOFF)
_RESIDUAL = "Standardised residual"

# Draws on the axes that it is given as ax=, or on new ones for None, and returns them.
Panel = Callable[..., Any]


def plot_panels(offered: Mapping[str, Panel], which: str | Sequence[str], ax: Any) -> Any:
    """One panel's axes, or the figure of several."""
    names = [which] if isinstance(which, str) else list(which)
    panels = [offered[one_of("which", name, list(offered))] for name in names]
    if isinstance(which, str):
        return panels[0](ax=ax)
    if ax is not None and np.size(ax) != len(panels):
        raise ValueError(
            f"ax holds {np.size(ax)} axes, but there are {len(panels)} panels. Pass as many, or "
            'pick one panel, as in fit.plot("beta", ax=ax).'
        )
    columns = min(len(panels), 2)
    figure, axes = new_panels(-(-len(panels) // columns), columns, ax)
    for panel, panel_axes in zip(panels, axes, strict=False):
        panel(ax=panel_axes)
    for unused in axes[len(panels) :]:
        unused.set_visible(False)
    return figure


class SamplePanels:
    """The panels with a mark for each training sample, which any kind of fit can draw."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._fit = analysis, analysis.training

    def by_name(self) -> dict[str, Panel]:
        panels = (self.fitted, self.residuals, self.weights, self.qq, self.outliers, self.distances)
        return {panel.__name__: panel for panel in panels}

    @cached_property
    def _table(self) -> pd.DataFrame:
        return training_outliers(self._analysis)

    def draw(self, x: Any, y: Any, main: str, xlab: str, ylab: str, ax: Any, **more: Any) -> Any:
        """Any two values of each sample, with the flagged ones marked."""
        more |= {"flagged": self._table["flagged"].to_numpy(), "labels": self._fit.ids}
        return draw_samples(x, y, main=main, xlab=xlab, ylab=ylab, ax=ax, **more)

    def fitted(self, ax: Any) -> Any:
        fit = self._fit
        names = ("Observed against fitted", f"Fitted {fit.response}", f"Observed {fit.response}")
        return self.draw(fit.fitted_values, fit.y, *names, ax, diagonal=True)

    def residuals(self, ax: Any) -> Any:
        fit = self._fit
        x, y, xlab = (
            fit.fitted_values,
            self._analysis.standardised_residuals,
            f"Fitted {fit.response}",
        )
        return self.draw(x, y, "Residuals", xlab, _RESIDUAL, ax, hlines=_RESIDUAL_LIMITS)

    def weights(self, ax: Any) -> Any:
        fit = self._fit
        rows, names = np.arange(fit.nobs), ("Weights", "Sample", "Weight")
        return self.draw(rows, fit.robust_weights, *names, ax, hlines=(0.0,))

    def qq(self, ax: Any) -> Any:
        from scipy.special import ndtri

        residuals = self._analysis.standardised_residuals
        ranks, count = residuals.argsort(kind="stable").argsort() + 1, len(residuals)
        margin = 3 / 8 if count <= 10 else 1 / 2  # as R's ppoints
        quantiles = ndtri((ranks - margin) / (count + 1 - 2 * margin))
        names = ("Normal Q-Q plot", "Normal quantile", _RESIDUAL)
        return self.draw(quantiles, residuals, *names, ax, diagonal=True)

    def outliers(self, ax: Any) -> Any:
        table = self._table
        remoteness = np.maximum(*(table[n] / table.attrs["cutoffs"][n] for n in DISTANCES))
        names = ("Outlier map", "Distance of the curve, as a multiple of its limit", _RESIDUAL)
        lines: dict[str, Any] = {"hlines": _RESIDUAL_LIMITS, "vlines": (1.0,)}
        kinds = pd.Categorical(table["kind"], KINDS)
        return self.draw(remoteness, table["std_residual"], *names, ax, groups=kinds, **lines)

    def distances(self, ax: Any) -> Any:
        table, inputs = self._table, len(self._fit.layout.functionals)
        if not inputs:
            raise ValueError("This fit has no curves, and so no distances of curves to draw.")
        t2, q = (table[name] ** 2 for name in DISTANCES)
        t2_limit, q_limit = (table.attrs["cutoffs"][name] ** 2 for name in DISTANCES)
        unit = ", as a multiple of its limit" if inputs > 1 else ""
        names = ("Distances of the curves", f"Hotelling's T²{unit}", f"Q residual{unit}")
        return self.draw(t2, q, *names, ax, vlines=(t2_limit,), hlines=(q_limit,))
