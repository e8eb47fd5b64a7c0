"""Exact Shapley values, and their map onto the grid."""

from dataclasses import replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.core.training import Training
from fregre.design.columns import products
from fregre.design.data import Data
from fregre.display.effect_plots import draw_swarm
from fregre.display.report import Facts, Note, Report, Table
from fregre.display.result import Column, Result
from fregre.explain.explanation import (
    GridImportance,
    by_input,
    grid_of,
)
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.polynomial import factored_terms
from fregre.explain.view import View, learned_features, view_of
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, row_slices
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.results.fit import training_of

_BLOCK_ROWS = 512
# A model that is not linear is explained on at most this many principal components.
_MOST_COMPONENTS = 40


class ShapValues(Result):
    """The result of `fregre_shap`."""

    values: Array
    base_value: float
    mean_scores: Array
    names: list[str]
    input_values: Array  # shaped like `values`, with NaN for an input that is not one number
    index: pd.Index
    response: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample and a column for each input."""
        return pd.DataFrame(self.values, self.index, self.names, copy=True)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw a row of dots for each input, and return the axes."""
        main, xlab = "SHAP values", f"Contribution to predicted {self.response}"
        return draw_swarm(self.names, self.values, self.input_values, main=main, xlab=xlab, ax=ax)

    def _report(self) -> Report:
        facts = Facts({"Samples": len(self.values), "Base value": self.base_value})
        sizes = by_input(self.names, mean_absolute_value=np.nanmean(np.abs(self.values), axis=0))
        advice = Note(
            "The values are 0 because the only sample is compared with itself. Pass "
            "background='training' to compare it with the training samples."
        )
        notes = [advice] if len(self.values) == 1 and not self.values.any() else []
        return Report("SHAP values", [facts, Table(sizes), *notes])


class Saliency(GridImportance):
    """The result of `fregre_saliency`."""

    _title = "Saliency"
    saliency_map: Array
    mean_absolute_saliency: Column[Array]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the mean absolute saliency along the grid, and return the axes."""
        curves = {"saliency": self.mean_absolute_saliency}
        return self._draw(curves, main=self._title, ylab="Mean absolute saliency", ax=ax)

    def _facts(self) -> dict[str, Any]:
        return {"Samples": len(self.saliency_map)} | super()._facts()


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

    These are the interventional SHAP values of Lundberg and Lee (2017), computed exactly: the
    inputs that are left out of a coalition take their values from the background rows. For a
    linear model they are b_k (ξ_ik − ξ̄_k).

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    n_samples, seed
        They are accepted as in R but have no effect, because nothing is sampled.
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
        reference[:, : view.model.columns.offsets[-1]].mean(axis=0),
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

    The function takes any fit. For one that is not linear, such as that of `fregre_auto`, the
    scores are those of up to 40 principal components, and each is compared with the mean score.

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
    fit = training_of(model)
    # The code of a class has no saliency, so `view_of` refuses a classifier that is not linear.
    if isinstance(fit.model, LinearModel) or fit.call.classes:
        view, position = view_of(model, data, scalar_covariates), term_position(fit, term)
        values = _shapley_values(view, _background(view, background))
        given, values = view.given, values[:, fit.model.columns.scores_of(position)]
        shapes = score_shapes(fit, position)[0]
    else:
        among_rows = one_of("background", background, ["data", "training"]) == "data"
        given, position = fit.read(data, scalar_covariates, "data"), fit.layout.position_of(term)
        rows = (fit.samples if given is None else given).data
        if not len(rows):
            raise ValueError("data has no complete row to explain.")
        components = _principal_components(fit, position)
        values = _component_values(fit, rows, position, components, among_rows)
        shapes = components.rotation
    saliency = values @ shapes.T
    blocks = (saliency[rows] for rows in row_slices(len(values), _BLOCK_ROWS))
    mean_absolute = np.sum([np.abs(block).sum(axis=0) for block in blocks], axis=0) / len(values)
    saliency = saliency if given is None else given.restore(saliency)
    return Saliency(*grid_of(fit, position), saliency, mean_absolute)


def _background(view: View, background: str) -> Array:
    if one_of("background", background, ["data", "training"]) == "data":
        return view.features
    return learned_features(view.fit)


def _shapley_values(view: View, background: Array) -> Array:
    """The Shapley values of a sum are the sums of those of its terms, each with few inputs."""
    values = np.zeros((len(view.inputs), len(view)))
    for coefficient, factors in factored_terms(view.model, view.inputs):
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


def _principal_components(fit: Training[Any], position: int) -> Projection:
    """The principal components of the training curves that the model learned from."""
    functional, data = fit.layout.functionals[position], fit.samples.data
    if data.curves[position].shape[1] != len(functional.grid):
        raise ValueError(
            f"The curves {functional.name!r} change their grid after a step that learns from the "
            "rows, so this model has no saliency. Select the range before that step."
        )
    data = data.take(np.flatnonzero(~fit.set_aside))
    return Fpc().learn(data.curves[position], functional.grid, _MOST_COMPONENTS, data.y, None)


def _component_values(
    fit: Training[Any], data: Data, position: int, components: Projection, among_rows: bool
) -> Array:
    """(n, K): the Shapley values of the principal component scores, for any model.

    Each score is moved away from its mean, which is that of these rows or of the training rows.
    The scores are moved one by one, in one order and in its reverse. The mean of the two effects is
    the Shapley value wherever no more than two scores interact at a time.
    """
    require_in_memory(data.curves[position], "The saliency of a model that is not linear")
    curves = np.array(data.curves[position], dtype=np.float64)
    scores = components.scores(curves)
    scores -= among_rows * scores.mean(axis=0)
    every = (*data.curves[:position], curves, *data.curves[position + 1 :])
    moving, values = replace(data, curves=every), np.zeros(scores.shape)
    before = fit.model.predict(moving)
    # Removing the scores in order has the effects of adding them in reverse order.
    for sign in (-1, 1):
        for k, shape in enumerate(components.rotation.T):
            curves += sign * np.outer(scores[:, k], shape)
            after = fit.model.predict(moving)
            values[:, k] += sign * (after - before) / 2
            before = after
    return values
