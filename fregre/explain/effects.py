"""How the prediction moves with one input or two: partial dependence, ALE and Friedman's H."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.display.effect_plots import draw_effect, draw_surface
from fregre.display.report import Report
from fregre.explain.explanation import Explanation, report
from fregre.explain.inputs import Input, find_input
from fregre.explain.polynomial import Part
from fregre.explain.view import View, view_of
from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True, repr=False, eq=False)
class PartialDependence(Explanation):
    """The result of `fregre_pdp`."""

    grid_values: Any
    pdp_curve: Array
    ice_curves: Array
    component: int | str
    name: str
    response: str

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"grid_values": self.grid_values, "pdp_curve": self.pdp_curve})

    def plot(self, *, ax: Any = None) -> Any:
        return draw_effect(
            self.grid_values,
            self.pdp_curve,
            individual=self.ice_curves,
            main="Partial dependence",
            xlab=self.name,
            ylab=f"Predicted {self.response}",
            ax=ax,
        )

    def _report(self) -> Report:
        facts = {"Input": self.name, "Samples": len(self.ice_curves)}
        return report("Partial dependence", facts, self.to_frame())


@dataclass(frozen=True, repr=False, eq=False)
class LocalEffects(Explanation):
    """The result of `fregre_ale`."""

    bin_midpoints: Array
    ale_values: Array
    bin_counts: Rows
    bin_edges: Array
    component: int | str
    start_value: float
    name: str
    response: str

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "lower": self.bin_edges[:-1],
                "upper": self.bin_edges[1:],
                "bin_midpoints": self.bin_midpoints,
                "bin_counts": self.bin_counts,
                "ale_values": self.ale_values,
            }
        )

    def plot(self, *, ax: Any = None) -> Any:
        return draw_effect(
            self.bin_edges,
            np.append(self.start_value, self.ale_values),
            rug=True,
            main="Accumulated local effects",
            xlab=self.name,
            ylab=f"Effect on predicted {self.response}",
            ax=ax,
        )

    def _report(self) -> Report:
        return report("Accumulated local effects", {"Input": self.name}, self.to_frame())


@dataclass(frozen=True, repr=False, eq=False)
class Interaction(Explanation):
    """The result of `fregre_friedman`."""

    component_j: int | str
    component_k: int | str
    h_squared: float
    grid_j: Any
    grid_k: Any
    pdp_2d: Array
    names: tuple[str, str]
    response: str

    def to_frame(self) -> pd.DataFrame:
        pairs = pd.MultiIndex.from_product([self.grid_j, self.grid_k], names=["grid_j", "grid_k"])
        return pd.DataFrame({"pdp_2d": self.pdp_2d.ravel()}, pairs).reset_index()

    def plot(self, *, ax: Any = None) -> Any:
        return draw_surface(
            self.grid_j,
            self.grid_k,
            self.pdp_2d,
            color_label=f"Predicted {self.response}",
            main=f"Joint partial dependence, H² = {self.h_squared:.3g}",
            xlab=self.names[0],
            ylab=self.names[1],
            ax=ax,
        )

    def _report(self) -> Report:
        facts = {"Inputs": " and ".join(self.names), "H-squared": self.h_squared}
        return report("Friedman's interaction statistic", facts)


def fregre_pdp(
    model: Any,
    data: Any = None,
    component: int | str = 1,
    n_grid: int = 20,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
) -> PartialDependence:
    """Partial dependence of the prediction on one input, as R's ``fregre.pdp``.

    Each sample is predicted with that input set to each grid value in turn.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    component : int or str
        1 for PC1 of `term`, or a name such as ``"spectra[PC2]"`` or ``"batch"``.
    n_grid : int
        Even steps from the least value in `data` to the greatest. A factor uses its levels.
    term : str, optional
        The functional term that a numbered `component` belongs to. By default the first.

    Returns
    -------
    PartialDependence
        ``grid_values`` (G,); ``ice_curves`` (n, G); their mean ``pdp_curve`` (G,); ``component``.

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_pdp
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> fregre_pdp(fit, nir, component=1).ice_curves.shape
    (200, 20)
    """
    view = view_of(model, data, scalar_covariates)
    chosen = find_input(view.fit, "component", component, term)
    grid, settings = _sweep(view, chosen, n_grid)
    part = Part.of(view.model, chosen.columns)
    ice = np.dot(part.partners(view.features), part.own(settings).T)
    ice += (view.predictions - part.value(view.features))[:, None]
    return PartialDependence(
        grid, ice.mean(axis=0), view.restore(ice), component, chosen.name, view.fit.response
    )


def fregre_ale(
    model: Any,
    data: Any = None,
    component: int | str = 1,
    n_bins: int = 20,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
) -> LocalEffects:
    """Accumulated local effects of one numeric input, as R's ``fregre.ale``.

    The samples of each bin are moved from its lower edge to its upper one. The mean changes of
    their predictions are summed up and centred. No sample leaves its bin, so correlated inputs
    cause no extrapolation.

    Parameters
    ----------
    model, data, component, scalar_covariates, term
        As for `fregre_pdp`.
    n_bins : int
        Bins of about equal counts; fewer if values repeat.

    Returns
    -------
    LocalEffects
        ``bin_edges`` (B + 1,); ``bin_midpoints``, ``bin_counts`` and ``ale_values`` (B,);
        ``component``. The values belong to the upper edges, and ``start_value`` to the first edge.

    Examples
    --------
    >>> from fregre import datasets, fregre_ale, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> fregre_ale(fit, component=2, n_bins=4).bin_counts
    array([50, 50, 50, 50])
    """
    view = view_of(model, data, scalar_covariates)
    chosen = find_input(view.fit, "component", component, term)
    _refuse_expansion(chosen)
    if chosen.levels is not None:
        raise ValueError(
            f"{chosen.name} is a factor, and its levels have no order along which effects could "
            "accumulate. fregre_pdp shows the effect of each level."
        )
    values = chosen.values(view.features)
    count, ordered = min(whole_number("n_bins", n_bins), len(view)), np.sort(values)
    edges = np.unique(np.append(ordered[np.arange(count) * len(view) // count], ordered[-1]))
    if len(edges) < 2:
        raise ValueError(f"{chosen.name} takes one value in data, so it has no bins. Add rows.")
    bins = np.searchsorted(edges[1:-1], values, side="right")
    part = Part.of(view.model, chosen.columns)
    steps = np.diff(part.own(_settings(view, chosen, edges)), axis=0)
    counts = np.bincount(bins)
    changes = (steps[bins] * part.partners(view.features)).sum(axis=1)
    accumulated = np.cumsum(np.bincount(bins, changes) / counts)
    centre = float(accumulated @ counts) / len(view)
    midpoints = (edges[:-1] + edges[1:]) / 2
    return LocalEffects(
        midpoints,
        accumulated - centre,
        counts,
        edges,
        component,
        -centre,
        chosen.name,
        view.fit.response,
    )


def fregre_friedman(
    model: Any,
    data: Any = None,
    component_j: int | str = 1,
    component_k: int | str = 2,
    n_grid: int = 20,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
) -> Interaction:
    """Friedman's H² for the interaction of two inputs, as R's ``fregre.friedman``.

    H² = Σ(P_jk − P_j − P_k + f̄)² / Σ(P_jk − f̄)² over the grid, where each P is a partial
    dependence and f̄ the mean prediction. It is 0 unless the model multiplies the two inputs.

    Parameters
    ----------
    model, data, n_grid, scalar_covariates, term
        As for `fregre_pdp`.
    component_j, component_k : int or str
        Two different inputs, by number from 1 or by name.

    Returns
    -------
    Interaction
        ``h_squared``; ``grid_j``, ``grid_k``; ``pdp_2d``, with a row for each of ``grid_j``;
        ``component_j``, ``component_k``.

    Examples
    --------
    >>> from fregre import datasets, fregre_friedman, fregre_lm
    >>> nir = datasets.load_nir()
    >>> fregre_friedman(fregre_lm(nir, nir.metadata["y_clean"], ncomp=3), nir, 1, 2).h_squared
    0.0
    """
    view = view_of(model, data, scalar_covariates)
    first = find_input(view.fit, "component_j", component_j, term)
    second = find_input(view.fit, "component_k", component_k, term)
    if first == second:
        raise ValueError(f"component_j and component_k are both {first.name}; choose two inputs.")
    grid_j, settings_j = _sweep(view, first, n_grid)
    grid_k, settings_k = _sweep(view, second, n_grid)
    pairs = (settings_j[:, None] + settings_k).reshape(-1, view.features.shape[1])
    joint = _mean_change(view, first.columns + second.columns, pairs).reshape(len(grid_j), -1)
    excess = joint - _mean_change(view, first.columns, settings_j)[:, None]
    excess -= _mean_change(view, second.columns, settings_k)
    interacts = np.abs(excess).max() > max(view.fit.floor, 1e-12 * np.abs(joint).max())
    return Interaction(
        component_j,
        component_k,
        float(np.sum(excess**2) / np.sum(joint**2)) if interacts and joint.any() else 0.0,
        grid_j,
        grid_k,
        joint + view.predictions.mean(),
        (first.name, second.name),
        view.fit.response,
    )


def _mean_change(view: View, columns: tuple[int, ...], settings: Array) -> Array:
    """How far the mean prediction moves when all rows take `columns` from each of `settings`."""
    part = Part.of(view.model, columns)
    partners = part.partners(view.features).mean(axis=0)
    return part.own(settings) @ partners - part.value(view.features).mean()


def _sweep(view: View, chosen: Input, n_grid: int) -> tuple[Any, Array]:
    """An input's grid, and features that hold its values there and zero elsewhere."""
    n_grid = whole_number("n_grid", n_grid, 2)
    _refuse_expansion(chosen)
    if chosen.levels is None:
        values = chosen.values(view.features)
        grid = np.linspace(values.min(), values.max(), n_grid)
        return grid, _settings(view, chosen, grid)
    training = view.fit.features
    codes, examples = np.unique(chosen.values(training), return_index=True)
    levels = np.array(chosen.levels, dtype=object)[codes.astype(int)]
    return levels, _settings(view, chosen, training[examples][:, chosen.columns])


def _settings(view: View, chosen: Input, values: Array) -> Array:
    settings = np.zeros((len(values), view.features.shape[1]))
    settings[:, chosen.columns] = values.reshape(len(values), -1)
    return settings


def _refuse_expansion(chosen: Input) -> None:
    if chosen.is_expansion:
        raise ValueError(
            f"{chosen.name} enters the model as {len(chosen.columns)} columns, so it has no single "
            "axis to move along. Plot its column of fregre_shap against the variable instead."
        )
