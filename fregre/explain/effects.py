"""How the prediction moves with one input or two: partial dependence, ALE and Friedman's H."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.display.effect_plots import draw_effect, draw_surface
from fregre.display.report import Facts, Report
from fregre.display.result import Column, Fact, Result
from fregre.explain.inputs import Input, find_input
from fregre.explain.polynomial import Contribution
from fregre.explain.view import View, view_of
from fregre.numerics.arrays import Array, Rows


class _InputEffect(Result):
    """The effect of the input `name` on the predicted `response`."""

    component: int | str
    name: Annotated[str, Fact("Input")]
    response: str

    def _draw(self, x: Any, curve: Array, **options: Any) -> Any:
        return draw_effect(x, curve, main=self._title, xlab=self.name, **options)


class PartialDependence(_InputEffect):
    """The result of `fregre_pdp`."""

    _title = "Partial dependence"
    grid_values: Column[Any]
    pdp_curve: Column[Array]
    ice_curves: Array

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the mean curve over those of the samples, and return the axes."""
        ylab, samples = f"Predicted {self.response}", self.ice_curves
        return self._draw(self.grid_values, self.pdp_curve, individual=samples, ylab=ylab, ax=ax)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"Samples": len(self.ice_curves)}


class LocalEffects(_InputEffect):
    """The result of `fregre_ale`."""

    _title = "Accumulated local effects"
    bin_edges: Array
    bin_midpoints: Column[Array]
    bin_counts: Column[Rows]
    ale_values: Column[Array]
    start_value: float

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin."""
        edges = pd.DataFrame({"lower": self.bin_edges[:-1], "upper": self.bin_edges[1:]})
        return edges.join(super().to_frame())

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the effect at the edges of the bins, and return the axes."""
        effects = np.append(self.start_value, self.ale_values)
        ylab = f"Effect on predicted {self.response}"
        return self._draw(self.bin_edges, effects, rug=True, ylab=ylab, ax=ax)


class Interaction(Result):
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
        """A row for each pair of grid values."""
        pairs = pd.MultiIndex.from_product([self.grid_j, self.grid_k], names=["grid_j", "grid_k"])
        return pd.DataFrame({"pdp_2d": self.pdp_2d.ravel()}, pairs).reset_index()

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the joint partial dependence in colour, and return the axes."""
        surface = self.grid_j, self.grid_k, self.pdp_2d, f"Predicted {self.response}"
        main = f"Joint partial dependence, H² = {self.h_squared:.3g}"
        return draw_surface(*surface, main=main, xlab=self.names[0], ylab=self.names[1], ax=ax)

    def _report(self) -> Report:
        facts = {"Inputs": " and ".join(self.names), "H-squared": self.h_squared}
        return Report("Friedman's interaction statistic", [Facts(facts)])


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

    Each sample is predicted with that input set to each grid value in turn, which gives its
    individual conditional expectation (ICE) curve. The partial dependence is the mean of these
    curves (Friedman, 2001).

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    component : int or str
        1 for PC1 of `term`, or a name such as ``"spectra[PC2]"`` or ``"batch"``.
    n_grid : int
        The number of evenly spaced values, from the least in `data` to the greatest. A factor
        uses its levels instead.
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
    view = view_of(model, data, scalar_covariates, any_link=True)
    chosen = find_input(view.fit, "component", component, term)
    grid, settings = _sweep(view, chosen, n_grid)
    part = Contribution.of(view.model, chosen.columns)
    ice = np.dot(part.others(view.features), part.chosen(settings).T)
    ice = view.model.mean_response(ice + (view.predictions - part.value(view.features))[:, None])
    names = component, chosen.name, view.fit.response
    return PartialDependence(*names, grid, ice.mean(axis=0), view.restore(ice))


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

    The method is that of Apley and Zhu (2020). It moves the samples of each bin from the bin's
    lower edge to its upper edge, accumulates the mean changes of their predictions, and centres
    the result. No sample leaves its bin, so correlated inputs cause no extrapolation.

    Parameters
    ----------
    model, data, component, scalar_covariates, term
        As for `fregre_pdp`.
    n_bins : int
        The number of bins, which hold about equally many samples. Tied values give fewer bins.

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
    view = view_of(model, data, scalar_covariates, any_link=True)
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
    part = Contribution.of(view.model, chosen.columns)
    at_edges, others = part.chosen(_settings(view, chosen, edges)), part.others(view.features)
    rest = view.predictions - part.value(view.features)
    lower, upper = (
        view.model.mean_response(rest + np.vecdot(at_edges[edge], others))
        for edge in (bins, bins + 1)
    )
    counts = np.bincount(bins)
    accumulated = np.cumsum(np.bincount(bins, upper - lower) / counts)
    centre = float(accumulated @ counts) / len(view)
    midpoints = (edges[:-1] + edges[1:]) / 2
    names = component, chosen.name, view.fit.response
    return LocalEffects(*names, edges, midpoints, counts, accumulated - centre, -centre)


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

    The statistic (Friedman and Popescu, 2008) is H² = Σ(P_jk − P_j − P_k + f̄)² / Σ(P_jk − f̄)²,
    where the sums run over the grid, each P is a partial dependence and f̄ is the mean prediction.
    It is 0 unless the model multiplies the two inputs.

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
    h_squared = float(np.sum(excess**2) / np.sum(joint**2)) if interacts and joint.any() else 0.0
    surface = grid_j, grid_k, joint + view.predictions.mean()
    names = first.name, second.name
    return Interaction(component_j, component_k, h_squared, *surface, names, view.fit.response)


def _mean_change(view: View, columns: tuple[int, ...], settings: Array) -> Array:
    """How far the mean prediction moves when all rows take `columns` from each of `settings`."""
    part = Contribution.of(view.model, columns)
    others = part.others(view.features).mean(axis=0)
    return part.chosen(settings) @ others - part.value(view.features).mean()


def _sweep(view: View, chosen: Input, n_grid: int) -> tuple[Any, Array]:
    """An input's grid, and a row of features for each grid value that is zero for other inputs."""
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
