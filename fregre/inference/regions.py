"""Where β(t) differs from zero."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import fraction
from fregre.display.report import Note, Report, Table
from fregre.display.result import Column, Result
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.bands import BetaAxis, band_note, held_fixed, percent, pointwise_band
from fregre.methods.linear.fit import linear_analysis_of
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.quadrature import grid_segments
from fregre.numerics.scales import EXACT_FLOORS


class SignificantRegions(Result):
    """The result of `fregre_significant_regions`, with an entry for each region.

    Attributes
    ----------
    start_idx, end_idx : ndarray of int
        The first and last grid position, counted from 0. Both belong to the region.
    start, end : ndarray
        The grid values there.
    direction : ndarray of str
        "positive" or "negative".
    alpha : float
    """

    start_idx: Column[Rows]
    end_idx: Column[Rows]
    start: Column[Array]
    end: Column[Array]
    direction: Column[Any]
    alpha: float
    _curve: Rows  # which of an interaction's curves each region belongs to
    _band: tuple[Array, Array, Array]
    _axis: BetaAxis
    _note: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each region. For an interaction, ``label`` names its curve."""
        frame = super().to_frame()
        if self._axis.is_labelled:
            frame.insert(0, "label", np.array(self._axis.labels)[self._curve])
        return frame

    def plot(self, *, ax: Any = None) -> Any:
        """Draw β(t) and its band with the regions shaded, and return the axes."""
        main = f"Where the {percent(self.alpha)} pointwise band excludes zero"
        shaded = list(zip(self.start, self.end, strict=True))
        return self._axis.draw(self._band, main, ax, shaded=shaded)

    def _report(self) -> Report:
        note = f"The {percent(self.alpha)} band of {self._axis.term} is pointwise. {self._note}"
        table = Table(self.to_frame(), show_index=False)
        return Report("Significant regions of β(t)", [table, Note(note)])


def fregre_significant_regions(
    model: Any, alpha: float = 0.05, *, term: str | None = None, conditional: bool = False
) -> SignificantRegions:
    """The runs of grid points at which the band of `FregreRobust.beta_table` excludes zero.

    Each point is tested alone, so the simultaneous band of `fregre_bootstrap_ci` is the stricter
    test. A region never spans a gap in the grid. Curves can predict y well and yet have no
    significant region, when the data cannot tell which part of the curves carries the effect.

    Parameters
    ----------
    model : FregreRobust
    alpha : float
        The level of the test at each point.
    term : str, optional
        The functional term, as for `FregreRobust.beta`. By default the first.
    conditional : bool
        Hold the components fixed, as R's ``fregre.significant.regions`` does, but with Student's
        t. The regions are then those of the part of β(t) in the span of the components, and
        often include points at which the true β(t) is zero.

    Returns
    -------
    SignificantRegions

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_significant_regions
    >>> nir = datasets.load_nir()
    >>> regions = fregre_significant_regions(fregre_huber(nir, nir.metadata["y_contam"]))
    >>> list(regions.to_frame())
    ['start_idx', 'end_idx', 'start', 'end', 'direction']
    """
    fit, alpha = linear_analysis_of(model, any_link=True), fraction("alpha", alpha)
    effect = fit.model.effect(term)
    axis = BetaAxis.of(fit.training.layout, effect)
    beta = (_without_rounding(fit) if fit.estimate.is_exact else fit.model).beta(effect)
    margin = pointwise_band(fit, effect, 1 - alpha, conditional).margin
    rounding = 1e-10 * np.abs(beta).max(axis=1, keepdims=True)
    signs = np.sign(beta) * (np.abs(beta) > margin + rounding)

    continues = (signs[:, 1:] == signs[:, :-1]) & _are_neighbours(axis.grid)
    curve, start_idx = np.nonzero(signs * ~np.pad(continues, [(0, 0), (1, 0)]))
    end_idx = np.nonzero(signs * ~np.pad(continues, [(0, 0), (0, 1)]))[1]
    direction = np.where(signs[curve, start_idx] > 0, "positive", "negative")
    band = (beta, beta - margin, beta + margin)
    note = band_note(
        fit.training.layout,
        effect,
        conditional and held_fixed(fit.training.layout, effect) is not None,
    )
    regions = start_idx, end_idx, axis.grid[start_idx], axis.grid[end_idx], direction
    return SignificantRegions(*regions, alpha, curve, band, axis, note)


def _without_rounding(fit: LinearAnalysis) -> LinearModel:
    """The model without the coefficients that move no fitted value by more than rounding."""
    design = fit.model.design
    effects = np.abs(design.expand(fit.training.features)).max(axis=0) * np.abs(
        fit.model.coefficients
    )
    return LinearModel(
        design, np.where(effects > EXACT_FLOORS * fit.training.floor, fit.model.coefficients, 0.0)
    )


def _are_neighbours(grid: Array) -> Mask:
    """(m − 1,): whether each column and the next lie side by side, with no gap between."""
    places = np.argsort(np.argsort(grid))
    segments = sorted(grid_segments(grid), key=lambda rows: grid[rows].min())
    for number, segment in enumerate(segments):
        places[segment] += number
    return np.abs(np.diff(places)) == 1
