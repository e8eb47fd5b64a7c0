"""A short rule under which samples are predicted much like a given one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.display.report import Report, Table, format_value
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import Explanation, by_input, report
from fregre.explain.inputs import Input
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True, repr=False, eq=False)
class Anchor(Explanation):
    """The result of `fregre_anchor`."""

    observation: int
    predicted_value: float
    precision: float
    coverage: float
    n_matching: int
    condition_components: Rows
    condition_lower: Array
    condition_upper: Array
    condition_names: list[str]
    conditions: list[str]
    precision_path: Array
    coverage_path: Array

    def to_frame(self) -> pd.DataFrame:
        return by_input(
            self.condition_names,
            condition=self.conditions,
            lower=self.condition_lower,
            upper=self.condition_upper,
            precision=self.precision_path,
            coverage=self.coverage_path,
        )

    def plot(self, *, ax: Any = None) -> Any:
        return draw_bars(
            [f"and {text}" if step else text for step, text in enumerate(self.conditions)],
            {"Precision": self.precision_path, "Coverage": self.coverage_path},
            main=f"Anchor for row {self.observation}",
            xlab="Share of samples",
            ax=ax,
        )

    def _report(self) -> Report:
        facts = {
            "Observation": self.observation,
            "Predicted value": self.predicted_value,
            "Matching samples": self.n_matching,
        }
        rule = self.to_frame()[["condition", "precision", "coverage"]]
        return report("Anchor", facts, Table(rule, show_index=False))


def fregre_anchor(
    model: Any,
    data: Any = None,
    observation: int = 0,
    precision: float = 0.95,
    n_bins: int = 10,
    *,
    scalar_covariates: Any = None,
) -> Anchor:
    """A rule that pins down one sample's prediction, as R's ``fregre.anchor``.

    A condition holds an input within the sample's own quantile bin, or a factor at its level.
    The one that gives the highest precision is added until `precision` is met or none is left.
    Precision is the share of matching rows predicted within ``residual_se`` of the sample.
    Splines and polynomials have no bins and give no conditions.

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
        The quantile bins of each numeric input.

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
    tolerance = max(view.fit.residual_se, view.fit.floor)
    close = np.abs(view.predictions - view.predictions[row]) <= tolerance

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


def _in_words(held: Input, lower: float, upper: float) -> str:
    if held.levels is not None:
        return f"{held.name} is {held.levels[int(lower)]}"
    above = f"{format_value(lower)} ≤ " if np.isfinite(lower) else ""
    below = f" < {format_value(upper)}" if np.isfinite(upper) else ""
    return f"{above}{held.name}{below}" if above or below else f"any {held.name}"
