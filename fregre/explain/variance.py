"""Sobol indices, from the exact variance decomposition of the model's polynomial."""

from collections import defaultdict
from itertools import combinations
from math import prod
from typing import Annotated, Any

import numpy as np

from fregre.design.columns import Monomial, products
from fregre.display.result import Column, Fact, Result
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import (
    InputNames,
)
from fregre.explain.polynomial import factored_terms
from fregre.explain.view import View, view_of
from fregre.numerics.arrays import Array


class SobolIndices(Result):
    """The result of `fregre_sobol`."""

    _title = "Sobol indices"
    first_order: Column[Array]
    total_order: Column[Array]
    component_variance: Column[Array]
    n_used: Annotated[int, Fact("Samples used")]
    var_y: Annotated[float, Fact("Variance of the response")]
    explained: Annotated[float, Fact("Share in the predictions")]
    names: InputNames

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the indices of each input as bars, and return the axes."""
        bars = {"First order": self.first_order, "Total": self.total_order}
        if np.array_equal(self.first_order, self.total_order):
            del bars["Total"]
        xlab = "Share of the response's variance"
        return draw_bars(self.names, bars, main=self._title, xlab=xlab, ax=ax)


def fregre_sobol(
    model: Any,
    data: Any = None,
    y: Any = None,
    n_samples: int = 500,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
) -> SobolIndices:
    """The share of the response's variance that each input explains, as R's ``fregre.sobol``.

    The indices (Sobol', 1993) assume that the inputs vary independently, each as it does in
    `data`. For a linear model both the first-order and the total index are b_k² var(ξ_k) / var(y),
    and for least squares on uncorrelated inputs they sum to R². The variances of a robust fit
    leave out its outliers, as in `fregre_importance`.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    y : array_like, shape (n,), optional
        Their responses. By default the training responses, or those in a formula's `data`.
        Without either, var(y) is the variance of the predictions plus ``residual_se**2``.
    n_samples, seed
        They are accepted as in R but have no effect, because nothing is sampled.

    Returns
    -------
    SobolIndices
        ``first_order``, ``total_order`` and ``component_variance`` (J,), for the inputs in
        ``names``; ``var_y``; ``explained``, the variance of the predictions over ``var_y``,
        which also counts what correlated inputs share; ``n_used``.

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, fregre_sobol
    >>> nir = datasets.load_nir()
    >>> fit = fregre_lm(nir, nir.metadata["y_clean"], ncomp=5)
    >>> print(f"{fregre_sobol(fit).first_order.sum():.4f} {fit.r_squared:.4f}")
    0.9263 0.9263
    """
    view = view_of(model, data, scalar_covariates, response=True)
    if len(view) < 2:
        raise ValueError("data has one row, and a variance needs at least two.")
    if y is None and view.known_response(None) is None:
        rows = view.learned_rows
        var_y = float(view.predictions.var(ddof=1)) + view.error_sd**2
    else:
        response, rows = view.scored_rows(y)
        var_y = float(response[rows].var(ddof=1))
    first, total = np.zeros((2, len(view.inputs)))
    for members, variance in _partial_variances(view, view.features[rows]).items():
        total[list(members)] += variance
        if len(members) == 1:
            first[members[0]] = variance
    explained = float(view.predictions[rows].var(ddof=1)) / var_y
    indices = first / var_y, total / var_y, first
    return SobolIndices(*indices, int(rows.sum()), var_y, explained, view.names)


def _partial_variances(view: View, features: Array) -> dict[tuple[int, ...], float]:
    """The variance that each set of inputs explains jointly and none of its subsets does.

    Each factor of a design column is its mean plus a centred part. Multiplied out, the products
    of centred parts of different sets of inputs are uncorrelated.
    """
    terms = list(factored_terms(view.model, view.inputs))
    places: list[dict[Monomial, int]] = [{} for _ in view.inputs]
    for _, factors in terms:
        for j, factor in factors.items():
            places[j].setdefault(factor, len(places[j]))
    means, covariances = [], []
    for factors_of_input in places:
        columns = products(features, list(factors_of_input))
        means.append(columns.mean(axis=0))
        columns -= means[-1]
        covariances.append(columns.T @ columns / (len(features) - 1))

    pieces = defaultdict(list)
    for coefficient, factors in terms:
        place = {j: places[j][factor] for j, factor in factors.items()}
        for count in range(1, len(place) + 1):
            for members in combinations(sorted(place), count):
                weight = coefficient * prod(means[j][place[j]] for j in place if j not in members)
                pieces[members].append((weight, *(place[j] for j in members)))

    variances = {}
    for members, rows in pieces.items():
        weights, *indices = map(np.array, zip(*rows, strict=True))
        covariance = prod(covariances[j][i][:, i] for j, i in zip(members, indices, strict=True))
        variances[members] = max(float(weights @ covariance @ weights), 0.0)
    return variances
