"""Which components make up β(t), and which parts of the grid matter."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.design.columns import products
from fregre.display.report import Note, Section
from fregre.display.result import Column, Fact
from fregre.explain.explanation import GridExplanation, GridImportance, InputNames, grid_of, shares
from fregre.explain.inputs import score_shapes, term_position
from fregre.explain.polynomial import slopes
from fregre.explain.view import View, learned_features, view_of
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.quadrature import grid_segments

_MOST_CURVES = 6


class BetaDecomposition(GridExplanation):
    """The result of `fregre_beta_decomp`."""

    _title = "Decomposition of beta(t)"
    components: Array
    coefficients: Column[Array]
    variance_proportion: Column[Array]
    names: InputNames

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the six parts with the largest shares of variance, and return the axes."""
        share = self.variance_proportion
        rows = np.sort(np.argsort(-share, kind="stable")[:_MOST_CURVES])
        curves = {f"{self.names[row]} ({share[row]:.1%})": self.components[row] for row in rows}
        main = "Parts of β(t), with their shares of variance"
        return self._draw(curves, main=main, ylab="b φ(t)", ax=ax)


class PointwiseImportance(GridImportance):
    """The result of `fregre_pointwise`."""

    _title = "Pointwise importance"
    importance: Column[Array]
    importance_normalized: Column[Array]
    component_importance: Array
    score_variance: Array

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each grid point's share of the importance, and return the axes."""
        curves = {"": self.importance_normalized}
        return self._draw(curves, main=self._title, ylab="Share of importance", ax=ax)


class DomainSelection(GridExplanation):
    """The result of `fregre_domain`."""

    _title = "Domain selection"
    pointwise_importance: Array
    interval_starts: Rows
    interval_ends: Rows
    interval_importances: Array
    window_width: Annotated[int, Fact("Window width")]
    threshold: Annotated[float, Fact("Threshold")]
    largest_share: float

    def to_frame(self) -> pd.DataFrame:
        """A row for each interval."""
        starts, ends = self.interval_starts, self.interval_ends
        frame = pd.DataFrame({"interval_starts": starts, "interval_ends": ends})
        frame = frame.assign(t_start=self.argvals[starts], t_end=self.argvals[ends])
        return frame.assign(interval_importances=self.interval_importances)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw β(t)² with the intervals shaded, and return the axes."""
        shaded = self.to_frame()[["t_start", "t_end"]].to_numpy()
        main = "Selected regions" if len(shaded) else "No region reaches the threshold"
        curves = {"": self.pointwise_importance}
        return self._draw(curves, shaded=shaded, main=main, ylab="β(t)²", ax=ax)

    def _sections(self) -> list[Section]:
        advice = f"No window reaches the threshold; the best holds {self.largest_share:.3g}."
        return super()._sections() if len(self.interval_starts) else [Note(advice)]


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
    view = view_of(model, any_link=True)
    effect = view.model.effect(term)
    columns = effect.columns.ravel()
    coefficients = view.model.coefficients[columns]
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
    view = view_of(model, any_link=True)
    position, moments, _ = _slope_moments(view, term)
    scores = learned_features(view.fit)[:, view.model.columns.scores_of(position)]
    variances = scores.var(axis=0, ddof=1)
    parts = (moments.diagonal() * variances)[:, None] * score_shapes(view.fit, position)[0].T ** 2
    importance = parts.sum(axis=0)
    grid = grid_of(view.fit, position)
    return PointwiseImportance(*grid, importance, shares(importance), parts, variances)


def fregre_domain(
    model: Any, window_width: int = 5, threshold: float = 0.1, *, term: str | None = None
) -> DomainSelection:
    """The stretches of the grid where β(t)² is concentrated, as R's ``fregre.domain``.

    A window slides along the grid. The windows that hold at least `threshold` of the total of
    β(t)² are kept, and merged where they overlap or touch. No window spans a gap in the grid.
    Where interactions give each sample its own β(t), the mean of their squares is used.

    Parameters
    ----------
    model : FregreRobust
    window_width : int
        The number of grid points in a window.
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
    view = view_of(model, any_link=True)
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
    intervals = starts.astype(np.intp), ends.astype(np.intp), totals
    return DomainSelection(grid, label, importance, *intervals, width, float(threshold), largest)


def _slope_moments(view: View, term: str | None) -> tuple[int, Array, Array]:
    """A term's position, the mean of b bᵀ over the samples' slopes b, and the term's components."""
    position = term_position(view.fit, term)
    features = view.features[:1] if view.model.columns.is_linear else learned_features(view.fit)
    gradients = slopes(view.model, features, view.model.columns.scores_of(position))
    moments = gradients.T @ gradients / len(features)
    return position, moments, view.model.projection(position).rotation
