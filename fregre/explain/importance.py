"""Permutation importance, averaged over all permutations in closed form."""

from typing import Annotated, Any

import numpy as np

from fregre.arguments import whole_number
from fregre.display.result import Column, Fact, Result
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import InputNames
from fregre.explain.inputs import Input
from fregre.explain.polynomial import Contribution
from fregre.explain.view import View, view_of
from fregre.numerics.arrays import Array, Rows


class Importance(Result):
    """The result of `fregre_importance`."""

    _title = "Permutation importance"
    importance: Column[Array]
    permuted_metric: Column[Array]
    n_used: Annotated[int, Fact("Samples used")]
    baseline_metric: Annotated[float, Fact("Baseline R-squared")]
    names: InputNames

    def plot(self, *, ax: Any = None) -> Any:
        """Draw a bar for each input, and return the axes."""
        return draw_bars(self.names, self._bars(), main=self._title, xlab="Loss of R²", ax=ax)

    def _bars(self) -> dict[str, Array]:
        return {"Importance": self.importance}


class ConditionalImportance(Importance):
    """The result of `fregre_conditional_importance`."""

    unconditional_importance: Column[Array]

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
    """Permutation importance: the R² lost by shuffling one input, as R's ``fregre.importance``.

    As in Breiman (2001), the model is not refitted. A robust fit is scored without its outliers,
    which are the samples whose residual exceeds three standard deviations of the clean residuals.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    y : array_like, shape (n,), optional
        Their responses. By default the training responses, or those in a formula's `data`.
    n_perm, seed
        They are accepted as in R but have no effect, because the result is the exact mean over
        all permutations.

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
    return Importance(*shuffler.fields(shuffler.unconditional_losses()))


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

    To shuffle one input, the samples are binned by Σ abs(ξ_ic), the summed size of their other
    inputs c, and the input is permuted within each bin. So that the units do not matter, a term's
    scores are divided by the standard deviation of its first score, and covariates are
    standardised.

    Parameters
    ----------
    model, data, y, n_perm, seed, scalar_covariates
        As for `fregre_importance`.
    n_bins : int
        The number of bins, which hold equally many samples. Tied samples share a bin.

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
    unconditional = shuffler.unconditional_losses()
    return ConditionalImportance(*shuffler.fields(np.array(losses)), unconditional)


class _Shuffler:
    """Computes the R² that is lost when an input is permuted among the scored rows of a view."""

    def __init__(self, view: View, y: Any) -> None:
        response, rows = view.scored_rows(y)
        self.view = view
        self.features = np.asfortranarray(view.features[rows])
        self.residuals = (response - view.predictions)[rows]
        if not view.fit.learner.loss.is_central:
            self.residuals -= self.residuals.mean()
        self.total = float(response[rows].var()) * len(self.residuals)

    def fields(self, losses: Array) -> tuple[Array, Array, int, float, list[str]]:
        baseline = 1 - float(self.residuals @ self.residuals) / self.total
        return losses, baseline - losses, len(self.residuals), baseline, self.view.names

    def unconditional_losses(self) -> Array:
        return np.array([self.loss(each, [slice(None)]) for each in self.view.inputs])

    def loss(self, shuffled: Input, bins: list[Rows] | list[slice]) -> float:
        """The mean loss of R² over all permutations within the bins.

        A row is equally likely to get any value of its bin, so its squared error has a bias part,
        from the bin's mean, and a variance part, from the bin's covariance.
        """
        part = Contribution.of(self.view.model, shuffled.columns)
        all_chosen, all_others = part.chosen(self.features), part.others(self.features)
        added = 0.0
        for rows in bins:
            chosen, others = all_chosen[rows] - all_chosen[rows].mean(axis=0), all_others[rows]
            shift = (chosen * others).sum(axis=1)
            added += shift @ (shift + 2 * self.residuals[rows])
            added += np.vdot(chosen.T @ chosen, others.T @ others) / len(chosen)
        return added / self.total


def _sizes(view: View, features: Array) -> Array:
    """(J, n): how far each input lies from its centre, free of units."""
    sizes = np.empty((len(view.inputs), len(features)))
    for position in range(len(view.fit.layout.functionals)):
        span = view.model.columns.scores_of(position)
        sizes[span] = np.abs(features[:, span].T) / (features[:, span.start].std() or 1.0)
    for position in range(view.model.columns.offsets[-1], len(view.inputs)):
        covariate = view.inputs[position]
        columns = features[:, covariate.columns[: len(covariate.levels or covariate.columns)]]
        squares = np.sum((columns - columns.mean(axis=0)) ** 2, axis=1)
        sizes[position] = np.sqrt(squares / (squares.mean() or 1.0))
    return sizes
