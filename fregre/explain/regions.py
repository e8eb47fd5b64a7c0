"""Which components make up β(t), and which parts of the grid matter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.design.columns import products
from fregre.display.report import Note, Report
from fregre.explain.explanation import GridExplanation, by_input, grid_of, report, shares
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.polynomial import slopes
from fregre.explain.view import View, learned_features, view_of
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.quadrature import grid_segments

_MOST_CURVES = 6


@dataclass(frozen=True, repr=False, eq=False)
class BetaDecomposition(GridExplanation):
    """The result of `fregre_beta_decomp`."""

    components: Array
    coefficients: Array
    variance_proportion: Array
    names: list[str]

    def to_frame(self) -> pd.DataFrame:
        return by_input(
            self.names, coefficients=self.coefficients, variance_proportion=self.variance_proportion
        )

    def plot(self, *, ax: Any = None) -> Any:
        curves = _leading(self.names, self.components, self.variance_proportion)
        main = "Parts of β(t), with their shares of variance"
        return self._draw(curves, main=main, ylab="b φ(t)", ax=ax)

    def _report(self) -> Report:
        return report("Decomposition of beta(t)", {}, self.to_frame())


@dataclass(frozen=True, repr=False, eq=False)
class PointwiseImportance(GridExplanation):
    """The result of `fregre_pointwise`."""

    importance: Array
    importance_normalized: Array
    component_importance: Array
    score_variance: Array

    def to_frame(self) -> pd.DataFrame:
        return self._along_grid(
            {"importance": self.importance, "importance_normalized": self.importance_normalized}
        )

    def plot(self, *, ax: Any = None) -> Any:
        curves = {"": self.importance_normalized}
        return self._draw(curves, main="Pointwise importance", ylab="Share of importance", ax=ax)

    def _report(self) -> Report:
        facts = {"Grid points": len(self.argvals)}
        return report("Pointwise importance", facts, self._peaks("importance"))


@dataclass(frozen=True, repr=False, eq=False)
class DomainSelection(GridExplanation):
    """The result of `fregre_domain`."""

    pointwise_importance: Array
    interval_starts: Rows
    interval_ends: Rows
    interval_importances: Array
    window_width: int
    threshold: float
    largest_share: float

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "interval_starts": self.interval_starts,
                "interval_ends": self.interval_ends,
                "t_start": self.argvals[self.interval_starts],
                "t_end": self.argvals[self.interval_ends],
                "interval_importances": self.interval_importances,
            }
        )

    def plot(self, *, ax: Any = None) -> Any:
        shaded = self.to_frame()[["t_start", "t_end"]].to_numpy()
        main = "Selected regions" if len(shaded) else "No region reaches the threshold"
        curves = {"": self.pointwise_importance}
        return self._draw(curves, shaded=shaded, main=main, ylab="β(t)²", ax=ax)

    def _report(self) -> Report:
        facts = {"Window width": self.window_width, "Threshold": self.threshold}
        if len(self.interval_starts):
            return report("Domain selection", facts, self.to_frame())
        advice = f"No window reaches the threshold; the best holds {self.largest_share:.3g}."
        return report("Domain selection", facts, Note(advice))


def fregre_beta_decomp(model: Any, *, term: str | None = None) -> BetaDecomposition:
    """Split β(t) into a curve b_k φ_k(t) for each component, as R's ``fregre.beta.decomp``.

    Parameters
    ----------
    model : FregreRobust
    term : str, optional
        As for ``model.beta``. A term with several β(t) gives K rows for each, one after another.

    Returns
    -------
    BetaDecomposition
        ``components`` (K, m), which sum to β(t); ``coefficients`` (K,); ``variance_proportion``
        (K,), the shares of b_k² var(ξ_k); ``names``; ``argvals``.

    Examples
    --------
    >>> from fregre import datasets, fregre_beta_decomp, fregre_lm
    >>> nir = datasets.load_nir()
    >>> fit = fregre_lm(nir, nir.metadata["y_clean"], ncomp=3)
    >>> fregre_beta_decomp(fit).variance_proportion.round(2)
    array([0.93, 0.07, 0.  ])
    """
    view = view_of(model)
    effect = view.fit.effect(term)
    columns = effect.columns.ravel()
    coefficients = view.fit.coefficients[columns]
    rotation = view.model.projection(effect.functional).rotation
    monomials = [view.model.monomials[column] for column in columns]
    variances = products(learned_features(view.fit), monomials).var(axis=0)
    return BetaDecomposition(
        *grid_of(view.fit, effect.functional),
        coefficients[:, None] * np.tile(rotation.T, (len(effect.labels), 1)),
        coefficients,
        shares(coefficients**2 * variances),
        view.effect_names(effect),
    )


def fregre_pointwise(model: Any, *, term: str | None = None) -> PointwiseImportance:
    """The importance Σ_k (b_k φ_k(t))² var(ξ_k) of each grid point, as R's ``fregre.pointwise``.

    φ_k is the loading of score k at unit norm. Where interactions or ``degree=2`` give each
    sample its own slopes, b_k² is their mean square.

    Parameters
    ----------
    model : FregreRobust
    term : str, optional
        The functional term. By default the first.

    Returns
    -------
    PointwiseImportance
        ``importance``, ``importance_normalized`` (which sums to 1) and ``argvals`` (m,);
        ``component_importance`` (K, m); ``score_variance`` (K,).

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_pointwise
    >>> nir = datasets.load_nir()
    >>> fregre_pointwise(fregre_huber(nir, nir.metadata["y_contam"])).component_importance.shape
    (3, 100)
    """
    view = view_of(model)
    position, moments, _ = _slope_moments(view, term)
    variances = learned_features(view.fit)[:, view.fit.columns.scores_of(position)].var(
        axis=0, ddof=1
    )
    parts = (moments.diagonal() * variances)[:, None] * score_shapes(view.fit, position)[0].T ** 2
    importance = parts.sum(axis=0)
    return PointwiseImportance(
        *grid_of(view.fit, position), importance, shares(importance), parts, variances
    )


def fregre_domain(
    model: Any, window_width: int = 5, threshold: float = 0.1, *, term: str | None = None
) -> DomainSelection:
    """The stretches of the grid where β(t)² is concentrated, as R's ``fregre.domain``.

    Windows that hold `threshold` of the total are kept, and merged where they overlap or touch.
    None spans a gap in the grid. Where each sample has its own β(t), their mean square is used.

    Parameters
    ----------
    model : FregreRobust
    window_width : int
        In grid points.
    threshold : float
        The share that a window must hold, above 0 and at most 1.
    term : str, optional
        The functional term. By default the first.

    Returns
    -------
    DomainSelection
        ``pointwise_importance`` (m,). For each interval, the most important first:
        ``interval_starts`` and ``interval_ends``, inclusive positions from 0, and
        ``interval_importances``, the sum over its windows. ``largest_share``, of any window;
        ``window_width``; ``threshold``; ``argvals``.

    Examples
    --------
    >>> from fregre import datasets, fregre_domain, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"])
    >>> list(fregre_domain(fit, window_width=10).to_frame())
    ['interval_starts', 'interval_ends', 't_start', 't_end', 'interval_importances']
    """
    view = view_of(model)
    position, moments, rotation = _slope_moments(view, term)
    grid, label = grid_of(view.fit, position)
    stretches = grid_segments(grid)
    width = whole_number("window_width", window_width, 1, max(map(len, stretches)))
    if positive_number("threshold", threshold) > 1:
        raise ValueError(f"threshold is a share, at most 1; got threshold={threshold!r}.")
    importance = np.maximum(np.vecdot(rotation @ moments, rotation), 0)
    total, largest, found = importance.sum() or 1.0, 0.0, []
    for stretch in (stretch for stretch in stretches if len(stretch) >= width):
        sums = np.convolve(importance[stretch], np.ones(width), "valid")
        largest = max(largest, float(sums.max() / total))
        kept = np.flatnonzero(sums / total >= threshold)
        for run in filter(len, np.split(kept, np.flatnonzero(np.diff(kept) > width) + 1)):
            found.append((sums[run].sum(), *np.sort(stretch[[run[0], run[-1] + width - 1]])))
    totals, starts, ends = np.reshape(sorted(found, reverse=True), (-1, 3)).T
    return DomainSelection(
        grid,
        label,
        importance,
        starts.astype(np.intp),
        ends.astype(np.intp),
        totals,
        width,
        float(threshold),
        largest,
    )


def _slope_moments(view: View, term: str | None) -> tuple[int, Array, Array]:
    """A functional input's position, the mean of b bᵀ over the samples, and its components."""
    position = term_position(view.fit, term)
    features = view.features[:1] if view.fit.columns.is_linear else learned_features(view.fit)
    gradients = slopes(view.model, features, view.fit.columns.scores_of(position))
    moments = gradients.T @ gradients / len(features)
    return position, moments, view.model.projection(position).rotation


def _leading(names: list[str], curves: Array, proportions: Array) -> dict[str, Array]:
    """The curves with the largest shares, in their own order."""
    rows = np.sort(np.argsort(-proportions, kind="stable")[:_MOST_CURVES])
    return {f"{names[row]} ({proportions[row]:.1%})": curves[row] for row in rows}
