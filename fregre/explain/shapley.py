"""Exact Shapley values, and their map onto the grid."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.design.columns import products
from fregre.display.effect_plots import draw_swarm
from fregre.display.report import Note, Report
from fregre.explain.any_model import component_values, principal_components
from fregre.explain.explanation import Explanation, GridExplanation, by_input, grid_of, report
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.polynomial import factored_terms
from fregre.explain.view import View, learned_features, view_of
from fregre.numerics.arrays import Array
from fregre.results.fit import unwrap
from fregre.results.linear import TrainedLinear

_BLOCK_ROWS = 512


@dataclass(frozen=True, repr=False, eq=False)
class ShapValues(Explanation):
    """The result of `fregre_shap`."""

    values: Array
    base_value: float
    mean_scores: Array
    names: list[str]
    input_values: Array  # like `values`; NaN for an input that is not one number
    index: pd.Index
    response: str

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.index, self.names, copy=True)

    def plot(self, *, ax: Any = None) -> Any:
        xlab = f"Contribution to predicted {self.response}"
        return draw_swarm(
            self.names, self.values, self.input_values, main="SHAP values", xlab=xlab, ax=ax
        )

    def _report(self) -> Report:
        facts = {"Samples": len(self.values), "Base value": self.base_value}
        sizes = by_input(self.names, mean_absolute_value=np.nanmean(np.abs(self.values), axis=0))
        if len(self.values) == 1 and not self.values.any():
            advice = "One sample does not differ from itself: pass background='training'."
            return report("SHAP values", facts, sizes, Note(advice))
        return report("SHAP values", facts, sizes)


@dataclass(frozen=True, repr=False, eq=False)
class Saliency(GridExplanation):
    """The result of `fregre_saliency`."""

    saliency_map: Array
    mean_absolute_saliency: Array

    def to_frame(self) -> pd.DataFrame:
        return self._along_grid({"mean_absolute_saliency": self.mean_absolute_saliency})

    def plot(self, *, ax: Any = None) -> Any:
        curves = {"saliency": self.mean_absolute_saliency}
        return self._draw(curves, main="Saliency", ylab="Mean absolute saliency", ax=ax)

    def _report(self) -> Report:
        facts = {"Samples": len(self.saliency_map), "Grid points": len(self.argvals)}
        return report("Saliency", facts, self._peaks("mean_absolute_saliency"))


def fregre_shap(
    model: Any,
    data: Any = None,
    n_samples: int = 100,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
    background: str = "data",
) -> ShapValues:
    """Share each prediction among the inputs by Shapley's rule, as R's ``fregre.shap``.

    The values are exact and interventional: inputs left out of a coalition take their values
    from the background rows. For a linear model they are b_k (ξ_ik − ξ̄_k).

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    n_samples, seed
        Accepted as in R, and without effect: nothing is sampled.
    background : {"data", "training"}
        What the samples are compared with. Use "training" to explain a few new ones.

    Returns
    -------
    ShapValues
        ``values`` (n, J), a column for each score and each covariate, as listed in ``names``;
        ``base_value``, which with a row's sum gives its prediction; ``mean_scores`` (K,).

    Examples
    --------
    >>> import numpy as np
    >>> from fregre import datasets, fregre_huber, fregre_shap
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> shap = fregre_shap(fit, nir)
    >>> np.allclose(shap.base_value + shap.values.sum(axis=1), fit.fitted_values)
    True
    """
    view = view_of(model, data, scalar_covariates)
    reference = _background(view, background)
    shown = np.full((len(view.inputs), len(view)), np.nan)
    for row, each in zip(shown, view.inputs, strict=True):
        if each.is_number:
            row[:] = each.values(view.features)
    return ShapValues(
        view.restore(_shapley_values(view, reference)),
        float(view.model.predict_features(reference).mean()),
        reference[:, : view.fit.columns.offsets[-1]].mean(axis=0),
        view.names,
        view.restore(shown.T),
        view.index,
        view.fit.response,
    )


def fregre_saliency(
    model: Any,
    data: Any = None,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
    background: str = "data",
) -> Saliency:
    """Spread each sample's SHAP values along the grid, as R's ``fregre.saliency``.

    The map is Σ_k SHAP_ik φ_k(t), where φ_k is the loading of score k at unit norm. It is not
    the gradient of the prediction, which is β(t).

    It takes any fit. For one that is not linear, such as that of `fregre_auto`, the scores are
    those of up to 40 principal components, and each is compared with the mean score.

    Parameters
    ----------
    model, data, scalar_covariates, background
        As for `fregre_shap`.
    term : str, optional
        The functional term. By default the first.

    Returns
    -------
    Saliency
        ``saliency_map`` (n, m); ``mean_absolute_saliency`` and ``argvals`` (m,).

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_saliency
    >>> nir = datasets.load_nir()
    >>> fregre_saliency(fregre_huber(nir, nir.metadata["y_contam"])).saliency_map.shape
    (200, 100)
    """
    fit = unwrap(model)
    if isinstance(fit, TrainedLinear):
        view, position = view_of(model, data, scalar_covariates), term_position(fit, term)
        values = _shapley_values(view, _background(view, background))
        given, values = view.given, values[:, fit.columns.scores_of(position)]
        shapes = score_shapes(fit, position)[0]
    else:
        among_rows = one_of("background", background, ["data", "training"]) == "data"
        given, position = fit.read(data, scalar_covariates, "data"), fit.layout.position_of(term)
        rows, components = (
            fit.samples if given is None else given,
            principal_components(fit, position),
        )
        if not len(rows.data):
            raise ValueError("data has no complete row to explain.")
        values = component_values(fit, rows.data, position, components, among_rows)
        shapes = components.rotation
    saliency = values @ shapes.T
    blocks = (saliency[i : i + _BLOCK_ROWS] for i in range(0, len(values), _BLOCK_ROWS))
    mean_absolute = np.sum([np.abs(block).sum(axis=0) for block in blocks], axis=0) / len(values)
    saliency = saliency if given is None else given.restore(saliency)
    return Saliency(*grid_of(fit, position), saliency, mean_absolute)


def _background(view: View, background: str) -> Array:
    if one_of("background", background, ["data", "training"]) == "data":
        return view.features
    return learned_features(view.fit)


def _shapley_values(view: View, background: Array) -> Array:
    """Shapley values add over design columns, and a column is a game among its few inputs."""
    values = np.zeros((len(view.inputs), len(view)))
    for coefficient, factors in factored_terms(view.model, view.inputs):
        if not factors:
            continue
        players, size = list(factors), len(factors)
        worth = {}
        for count in range(size + 1):
            for coalition in combinations(players, count):
                present = sum((factors[j] for j in coalition), ())
                absent = sum((factors[j] for j in players if j not in coalition), ())
                mean = products(background, [absent]).mean() if absent else 1.0
                own = products(view.features, [present])[:, 0] if present else 1.0
                worth[frozenset(coalition)] = mean * own
        for members, with_player in worth.items():
            for player in members:
                weight = coefficient / (size * comb(size - 1, len(members) - 1))
                values[player] += weight * (with_player - worth[members - {player}])
    return values.T
