"""Permutation importance, averaged over all permutations in closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.display.report import Report
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import Explanation, by_input, report
from fregre.explain.inputs import Input
from fregre.explain.polynomial import Part
from fregre.explain.view import View, view_of
from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Explanation):
    """The result of `fregre_importance`."""

    importance: Array
    permuted_metric: Array
    baseline_metric: float
    names: list[str]
    n_used: int

    def to_frame(self) -> pd.DataFrame:
        columns = {"importance": self.importance, "permuted_metric": self.permuted_metric}
        return by_input(self.names, **columns)

    def plot(self, *, ax: Any = None) -> Any:
        labels: dict[str, Any] = {"main": "Permutation importance", "xlab": "Loss of R²"}
        return draw_bars(self.names, self._bars(), ax=ax, **labels)

    def _bars(self) -> dict[str, Array]:
        return {"Importance": self.importance}

    def _report(self) -> Report:
        facts = {"Samples used": self.n_used, "Baseline R-squared": self.baseline_metric}
        return report("Permutation importance", facts, self.to_frame())


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalImportance(Importance):
    """The result of `fregre_conditional_importance`."""

    unconditional_importance: Array

    def to_frame(self) -> pd.DataFrame:
        return super().to_frame().assign(unconditional_importance=self.unconditional_importance)

    def _bars(self) -> dict[str, Array]:
        return {"Conditional": self.importance, "Unconditional": self.unconditional_importance}


def fregre_importance(
    model: Any,
    data: Any = None,
    y: Any = None,
    n_perm: int = 100,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
) -> Importance:
    """The R² that is lost when one input is shuffled, as R's ``fregre.importance``.

    The model is not refitted. A robust fit is scored without its gross errors: the samples whose
    residual exceeds three standard deviations of the clean residuals.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    y : array_like, shape (n,), optional
        Their responses. By default the training responses, or those in a formula's `data`.
    n_perm, seed
        Accepted as in R, and without effect: the result is the exact mean over all permutations.

    Returns
    -------
    Importance
        ``importance`` and ``permuted_metric`` (J,), for the inputs in ``names``;
        ``baseline_metric``; ``n_used``, the number of samples scored.

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_importance
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> fregre_importance(fit).to_frame()["importance"].nlargest(2).index.tolist()
    ['PC1', 'PC2']
    """
    whole_number("n_perm", n_perm)
    shuffler = _Shuffler(view_of(model, data, scalar_covariates, response=True), y)
    return Importance(*shuffler.fields(shuffler.free_losses()))


def fregre_conditional_importance(
    model: Any,
    data: Any = None,
    y: Any = None,
    n_bins: int = 5,
    n_perm: int = 100,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
) -> ConditionalImportance:
    """Importance with shuffles among similar samples, as R's ``fregre.conditional.importance``.

    An input is shuffled within bins of the summed sizes of the other inputs, Σ abs(ξ_ic). So that
    no unit matters, a term's scores are divided by the spread of its first, and covariates are
    standardised.

    Parameters
    ----------
    model, data, y, n_perm, seed, scalar_covariates
        As for `fregre_importance`.
    n_bins : int
        Bins of equal counts. Tied samples share a bin.

    Returns
    -------
    ConditionalImportance
        The fields of `fregre_importance`, and ``unconditional_importance`` (J,).

    Examples
    --------
    >>> from fregre import datasets, fregre_conditional_importance, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"])
    >>> list(fregre_conditional_importance(fit).to_frame())
    ['importance', 'permuted_metric', 'unconditional_importance']
    """
    n_bins = whole_number("n_bins", n_bins)
    whole_number("n_perm", n_perm)
    view = view_of(model, data, scalar_covariates, response=True)
    shuffler = _Shuffler(view, y)
    n = len(shuffler.features)
    if 2 * n_bins > n:
        raise ValueError(
            f"n_bins={n_bins} leaves bins of one sample, which cannot be shuffled. With {n} "
            f"usable samples it can be at most {n // 2}."
        )
    sizes, losses = _sizes(view, shuffler.features), []
    for position, each in enumerate(view.inputs):
        others = sizes[:position].sum(axis=0) + sizes[position + 1 :].sum(axis=0)
        order = np.argsort(others)
        ordered = others[order]
        starts = np.unique(np.searchsorted(ordered, ordered[-(-np.arange(n_bins) * n // n_bins)]))
        losses.append(shuffler.loss(each, np.split(order, starts[1:])))
    return ConditionalImportance(*shuffler.fields(np.array(losses)), shuffler.free_losses())


class _Shuffler:
    """The scored rows of a view, and what shuffling an input among them costs."""

    def __init__(self, view: View, y: Any) -> None:
        response, rows = view.scored_rows(y)
        self.view = view
        self.features = np.asfortranarray(view.features[rows])
        self.residuals = (response - view.predictions)[rows]
        if not view.fit.loss.is_central:
            self.residuals -= self.residuals.mean()
        self.total = float(response[rows].var()) * len(self.residuals)

    def fields(self, losses: Array) -> tuple[Array, Array, float, list[str], int]:
        baseline = 1 - float(self.residuals @ self.residuals) / self.total
        return losses, baseline - losses, baseline, self.view.names, len(self.residuals)

    def free_losses(self) -> Array:
        return np.array([self.loss(each, [slice(None)]) for each in self.view.inputs])

    def loss(self, shuffled: Input, bins: list[Rows] | list[slice]) -> float:
        """The mean loss of R² over all permutations within the bins.

        A row is equally likely to get any value of its bin, so its squared error has a bias part,
        from the bin's mean, and a variance part, from the bin's covariance.
        """
        part = Part.of(self.view.model, shuffled.columns)
        all_own, all_partners = part.own(self.features), part.partners(self.features)
        added = 0.0
        for rows in bins:
            own, partners = all_own[rows] - all_own[rows].mean(axis=0), all_partners[rows]
            shift = (own * partners).sum(axis=1)
            added += shift @ (shift + 2 * self.residuals[rows])
            added += np.vdot(own.T @ own, partners.T @ partners) / len(own)
        return added / self.total


def _sizes(view: View, features: Array) -> Array:
    """(J, n): how far each input lies from its centre, free of units."""
    sizes = np.empty((len(view.inputs), len(features)))
    for position in range(len(view.fit.layout.functionals)):
        span = view.fit.columns.scores_of(position)
        sizes[span] = np.abs(features[:, span].T) / (features[:, span.start].std() or 1.0)
    for position in range(view.fit.columns.offsets[-1], len(view.inputs)):
        covariate = view.inputs[position]
        columns = features[:, covariate.columns[: len(covariate.levels or covariate.columns)]]
        squares = np.sum((columns - columns.mean(axis=0)) ** 2, axis=1)
        sizes[position] = np.sqrt(squares / (squares.mean() or 1.0))
    return sizes
