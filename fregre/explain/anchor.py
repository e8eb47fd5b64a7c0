"""Anchors: a short rule under which samples are predicted much like a given one."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.display.report import Section, Table, format_value
from fregre.display.result import Fact, Result
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import by_input
from fregre.explain.inputs import Input
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array, Rows


class Anchor(Result):
    """The result of `fregre_anchor`."""

    _title = "Anchor"
    observation: Annotated[int, Fact("Observation")]
    predicted_value: Annotated[float, Fact("Predicted value")]
    precision: float
    coverage: float
    n_matching: Annotated[int, Fact("Matching samples")]
    condition_components: Rows
    condition_lower: Array
    condition_upper: Array
    condition_names: list[str]
    conditions: list[str]
    precision_path: Array
    coverage_path: Array

    def to_frame(self) -> pd.DataFrame:
        """A row for each condition, with the precision and coverage of the rule up to there."""
        bounds = {"lower": self.condition_lower, "upper": self.condition_upper}
        path = {"precision": self.precision_path, "coverage": self.coverage_path}
        return by_input(self.condition_names, condition=self.conditions, **bounds, **path)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the precision and the coverage after each condition, and return the axes."""
        labels = [f"and {text}" if step else text for step, text in enumerate(self.conditions)]
        bars = {"Precision": self.precision_path, "Coverage": self.coverage_path}
        main = f"Anchor for row {self.observation}"
        return draw_bars(labels, bars, main=main, xlab="Share of samples", ax=ax)

    def _sections(self) -> list[Section]:
        return [Table(self.to_frame()[["condition", "precision", "coverage"]], show_index=False)]


def fregre_anchor(
    model: Any,
    data: Any = None,
    observation: int = 0,
    precision: float = 0.95,
    n_bins: int = 10,
    *,
    scalar_covariates: Any = None,
) -> Anchor:
    """Find a rule that determines one sample's prediction, as R's ``fregre.anchor``.

    The rule is an anchor (Ribeiro, Singh and Guestrin, 2018). Each of its conditions holds an
    input within the sample's own quantile bin, or a factor at the sample's level. The precision
    of a rule is the share of the matching rows whose prediction lies within ``residual_se`` of the
    sample's. The search adds the condition that gives the highest precision, until it reaches
    `precision` or runs out of conditions. Splines and polynomials have no bins, so they give no
    conditions.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    observation : int
        The row of `data`, from 0.
    precision : float
        The precision to reach, above 0 and at most 1.
    n_bins : int
        The number of quantile bins of each numeric input.

    Returns
    -------
    Anchor
        ``precision``; ``n_matching`` and its share ``coverage``; ``predicted_value``;
        ``observation``. For each condition: ``conditions``, in words; ``condition_names``;
        ``condition_components``, its input's place from 1, so that 1 is PC1; and the bounds
        ``condition_lower`` ≤ value < ``condition_upper``, a factor's value being its level's code.

    Examples
    --------
    >>> from fregre import datasets, fregre_anchor, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> fregre_anchor(fit, nir, observation=0).precision
    1.0
    """
    view = view_of(model, data, scalar_covariates)
    row = view.row(observation)
    if positive_number("precision", precision) > 1:
        raise ValueError(f"precision is a share, at most 1; got precision={precision!r}.")
    n_bins = whole_number("n_bins", n_bins, 2)
    close = np.abs(view.predictions - view.predictions[row]) <= view.error_sd

    bounds, members = {}, {}
    for j, each in enumerate(view.inputs):
        if not each.is_expansion:
            values = each.values(view.features)
            own = values[row]
            bounds[j] = _own_bin(values, own, n_bins) if each.is_number else (own, own + 1)
            members[j] = (bounds[j][0] <= values) & (values < bounds[j][1])

    matching = np.arange(len(view))
    chosen, precisions, counts = [], [], []
    while members:
        narrowed = {j: matching[inside[matching]] for j, inside in members.items()}
        reached = {j: np.count_nonzero(close[rows]) / len(rows) for j, rows in narrowed.items()}
        best = max(reached, key=reached.__getitem__)
        matching = narrowed[best]
        del members[best]
        chosen.append(best)
        precisions.append(float(reached[best]))
        counts.append(len(matching))
        if reached[best] >= precision:
            break
    lower, upper = np.array([bounds[j] for j in chosen]).T
    return Anchor(
        int(observation),
        float(view.predictions[row]),
        precisions[-1],
        counts[-1] / len(view),
        counts[-1],
        np.array(chosen) + 1,
        lower,
        upper,
        [view.inputs[j].name for j in chosen],
        [_in_words(view.inputs[j], *bounds[j]) for j in chosen],
        np.array(precisions),
        np.array(counts) / len(view),
    )


def _own_bin(values: Array, own: float, n_bins: int) -> tuple[float, float]:
    last = len(values) - 1
    edges = np.interp(np.arange(1, n_bins) * last / n_bins, np.arange(last + 1), np.sort(values))
    return edges[edges <= own].max(initial=-np.inf), edges[edges > own].min(initial=np.inf)


def _in_words(chosen: Input, lower: float, upper: float) -> str:
    if chosen.levels is not None:
        return f"{chosen.name} is {chosen.levels[int(lower)]}"
    above = f"{format_value(lower)} ≤ " if np.isfinite(lower) else ""
    below = f" < {format_value(upper)}" if np.isfinite(upper) else ""
    return f"{above}{chosen.name}{below}" if above or below else f"any {chosen.name}"
