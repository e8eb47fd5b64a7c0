"""How much an explanation changes when the model is learned again on resampled rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.api.regressions import fregre_lm
from fregre.arguments import whole_number
from fregre.core.refits import successes
from fregre.core.splits import generator, resamples
from fregre.core.training import Training
from fregre.design.columns import Effect
from fregre.design.layout import Ncomp
from fregre.display.report import Section, Table
from fregre.display.result import Column, Fact, Result, RowLabels
from fregre.display.sample_plots import draw_samples
from fregre.explain.explanation import (
    GridExplanation,
    by_input,
    grid_of,
)
from fregre.explain.view import View, view_of
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import r_squared
from fregre.results.fit import Fit

_LEAST_CENTRAL = 5  # the number of curves that are listed and marked


class Stability(GridExplanation):
    """The result of `fregre_stability`."""

    _title = "Stability of the explanation"
    beta_t_std: Array
    beta_t_cv: Array
    coefficient_std: Array
    n_boot_success: Annotated[int, Fact("Refits")]
    metric_std: Annotated[float, Fact("Standard deviation of R-squared")]
    importance_stability: Annotated[float, Fact("Rank correlation of importances")]
    names: list[str]
    labels: tuple[str, ...]  # of the term's β curves

    def to_frame(self) -> pd.DataFrame:
        """A row for each grid point."""
        columns = {}
        for name in ("beta_t_std", "beta_t_cv"):
            for label, curve in zip(self.labels, np.atleast_2d(getattr(self, name)), strict=True):
                columns[f"{name}:{label}" if len(self.labels) > 1 else name] = curve
        return pd.DataFrame(columns, pd.Index(self.argvals, name="t"))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the standard deviation of β(t), and return the axes."""
        curves = dict(zip(self.labels, np.atleast_2d(self.beta_t_std), strict=True))
        main = f"Stability over {self.n_boot_success} bootstrap refits"
        return self._draw(curves, main=main, ylab="Standard deviation of β(t)", ax=ax)

    def _sections(self) -> list[Section]:
        return [Table(by_input(self.names, coefficient_std=self.coefficient_std))]


class Depth(Result):
    """The result of `fregre_depth`."""

    _title = "Regression depth"
    beta_depth: Annotated[float, Fact("Depth of the coefficients")]
    score_depths: Column[Array]
    mean_score_depth: Annotated[float, Fact("Mean depth of the scores")]
    n_boot_success: Annotated[int, Fact("Refits")]
    index: Annotated[pd.Index, RowLabels()]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the depth of each curve, and return the axes."""
        rows = np.arange(len(self.score_depths))
        return draw_samples(
            rows,
            self.score_depths,
            flagged=np.isin(rows, np.argsort(self.score_depths)[:_LEAST_CENTRAL]),
            labels=self.index,
            hlines=[self.mean_score_depth],
            main="Depth of the curves, the least central marked",
            xlab="Row",
            ylab="Depth of the scores",
            ax=ax,
        )

    def _sections(self) -> list[Section]:
        outermost = self.to_frame().nsmallest(_LEAST_CENTRAL, "score_depths")
        return [Table(outermost, "Least central curves:")]


def fregre_stability(
    data: Any,
    y: Any = None,
    ncomp: Ncomp | None = None,
    n_boot: int = 100,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
    progress: bool = True,
) -> Stability:
    """The bootstrap spread of β(t), its coefficients and R², as R's ``fregre.stability``.

    Each refit learns the preprocessing, the components and the coefficients again. Its β(t) is
    then expressed in the components of the full fit, so that a change in their signs or order is
    not mistaken for instability. If the fit has groups, the bootstrap draws whole groups.

    Parameters
    ----------
    data, y, ncomp, scalar_covariates
        The arguments of `fregre_lm`. Or pass a fit of any loss as `data`, without the others.
    n_boot : int
        The number of refits.
    seed : int, optional
        The same seed, or none, gives the same result.
    term : str, optional
        As for ``model.beta``. A term with several β(t) gives a row for each.
    progress : bool
        Whether to show a bar once the work has lasted a second.

    Returns
    -------
    Stability
        ``beta_t_std`` (m,), and ``beta_t_cv``, which divides it by the absolute mean;
        ``coefficient_std`` (K,); ``metric_std``, that of R², without a robust fit's outliers;
        ``importance_stability``, the mean Spearman correlation of abs(b) between two refits;
        ``n_boot_success``.

    Examples
    --------
    >>> from fregre import datasets, fregre_stability
    >>> nir = datasets.load_nir()
    >>> fregre_stability(nir, nir.metadata["y_clean"], ncomp=3, n_boot=20).n_boot_success
    20
    """
    if not isinstance(data, Fit):
        data = fregre_lm(data, y, scalar_covariates, ncomp)
    elif not (y is None and ncomp is None and scalar_covariates is None):
        raise TypeError(
            "A fit has its own y, ncomp and covariates, so leave those out. Pass any other "
            "argument by keyword."
        )
    view = view_of(data)
    fit, effect, scored = view.fit, view.model.effect(term), view.scored_rows(None)[1]
    curves, metrics = [], []
    for refit, rows in _refits(view, None, n_boot, seed, progress):
        curves.append(refit.beta(effect))
        rows = rows[scored[rows]]
        errors = (fit.y - refit.predict(fit.call.data))[rows]
        bias = 0 if fit.learner.loss.is_central else errors.mean()
        metrics.append(r_squared(fit.y[rows], errors - bias))
    betas = np.array(curves)
    coefficients = _in_components_of(fit, effect, betas)
    spread, size = betas.std(axis=0, ddof=1), np.abs(betas.mean(axis=0))
    relative = np.divide(spread, size, out=np.zeros_like(spread), where=size > 0)
    return Stability(
        *grid_of(fit, effect.functional),
        spread[0] if len(spread) == 1 else spread,
        relative[0] if len(spread) == 1 else relative,
        coefficients.std(axis=0, ddof=1),
        len(betas),
        float(np.std(metrics, ddof=1)),
        _mean_rank_correlation(np.abs(coefficients)),
        view.effect_names(effect),
        effect.labels,
    )


def fregre_depth(
    model: Any,
    data: Any = None,
    y: Any = None,
    n_boot: int = 100,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
    progress: bool = True,
) -> Depth:
    """How central each curve and the coefficients are, as R's ``fregre.depth``.

    The depth of a point is the mean over the components of min(F, 1 − F), where F is the share
    of the reference values at or below the point. This is the mean of the univariate halfspace
    depths (Tukey, 1975). It runs from 0 at the edge of the data to 0.5 in the middle.

    Parameters
    ----------
    model, data, y, scalar_covariates
        As for `fregre_importance`.
    n_boot, seed, term, progress
        As for `fregre_stability`. The refits use the model's own loss, on `data` and `y`.

    Returns
    -------
    Depth
        ``score_depths`` (n,), of each curve among all of `data`, and ``mean_score_depth``;
        ``beta_depth``, of the model's coefficients among the refits'; ``n_boot_success``.

    Examples
    --------
    >>> from fregre import datasets, fregre_depth, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"])
    >>> round(fregre_depth(fit, n_boot=20).mean_score_depth, 2)
    0.25
    """
    view = view_of(model, data, scalar_covariates, response=True)
    effect = view.model.effect(term)
    betas = [refit.beta(effect) for refit, _ in _refits(view, y, n_boot, seed, progress)]
    refitted = _in_components_of(view.fit, effect, np.array(betas))
    scores = view.features[:, view.model.columns.scores_of(effect.functional)]
    depths = _depths(scores, scores)
    beta_depth = float(_depths(view.model.coefficients[effect.columns].reshape(1, -1), refitted)[0])
    return Depth(beta_depth, view.restore(depths), float(depths.mean()), len(betas), view.index)


def _refits(
    view: View, y: Any, n_boot: int, seed: int | None, progress: bool
) -> Iterator[tuple[Any, Rows]]:
    """The model and the rows of each bootstrap sample of the rows that have a response."""
    response, known = view.with_response(y)
    samples = view.fit.samples if view.given is None or view.is_training else view.given
    data = replace(samples.data, y=response)
    data = data if known.all() else data.take(np.flatnonzero(known))
    guess = view.predictions if view.is_training and np.array_equal(data.y, view.fit.y) else None
    n_boot = whole_number("n_boot", n_boot, 2)
    refits = view.fit.refit_many(resamples(data, n_boot, generator(seed)), guess, data)
    # Drawing the same samples again takes less memory than keeping them.
    again = enumerate(resamples(data, n_boot, generator(seed)))
    for number, refit in successes(refits, n_boot, "bootstrap refits", progress, 2):
        yield refit, next(rows for draw, rows in again if draw == number)


def _in_components_of(fit: Training[LinearModel], effect: Effect, betas: Array) -> Array:
    """(B, L·K) coefficients of (B, L, m) curves: ∫β φ_k dt, with the fit's own loadings φ_k."""
    projection = fit.model.projection(effect.functional)
    return (betas * projection.quadrature @ projection.loadings).reshape(len(betas), -1)


def _mean_rank_correlation(rows: Array) -> float:
    """The mean Spearman correlation over all pairs of rows, without forming the pairs."""
    count, width = rows.shape
    if width == 1:
        return 1.0
    ranks = rows.argsort(axis=1).argsort(axis=1) - (width - 1) / 2
    total = ranks.sum(axis=0)
    return float((total @ total / (ranks[0] @ ranks[0]) - count) / (count * (count - 1)))


def _depths(points: Array, references: Array) -> Array:
    depths = np.zeros(len(points))
    for values, others in zip(points.T, references.T, strict=True):
        below = np.searchsorted(np.sort(others), values, side="right") / len(others)
        depths += np.minimum(below, 1 - below)
    return depths / points.shape[1]
