"""β(t) along the grid, and its band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.columns import Effect
from fregre.display.curve_plots import draw_bands
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments
from fregre.numerics.tails import t_critical
from fregre.results.linear import TrainedLinear


@dataclass(frozen=True, eq=False)
class BetaAxis:
    """The grid and the curves of one term. Values on it are (curves, m), or (m,) for one."""

    term: str
    labels: tuple[str, ...]  # ("",) unless the term is an interaction
    grid: Array
    xlab: str

    @classmethod
    def of(cls, fit: TrainedLinear, effect: Effect) -> "BetaAxis":
        functional = fit.layout.functionals[effect.functional]
        xlab = functional.axis_names.get("xlab", "t")
        return cls(effect.name, effect.labels, functional.grid.copy(), xlab)

    @property
    def is_labelled(self) -> bool:
        return self.labels != ("",)

    def squeeze(self, values: Array) -> Array:
        return values[0] if len(self.labels) == 1 else values

    def frame(self, columns: dict[str, Array], grid: str = "argvals") -> pd.DataFrame:
        """A row for each curve and grid point."""
        table = {grid: np.tile(self.grid, len(self.labels))}
        frame = pd.DataFrame(table | {name: values.ravel() for name, values in columns.items()})
        if self.is_labelled:
            frame.insert(0, "label", np.repeat(self.labels, len(self.grid)))
        return frame

    def draw(
        self,
        band: tuple[Array, Array, Array],
        main: str,
        ax: Any,
        shaded: Sequence[tuple[float, float]] = (),
    ) -> Any:
        """Draw a (centre, lower, upper) band for each curve."""
        parts = zip(self.labels, *map(np.atleast_2d, band), strict=True)
        return draw_bands(
            self.grid,
            {label or "β(t)": (centre, lower, upper) for label, centre, lower, upper in parts},
            main=main,
            xlab=self.xlab,
            ylab=f"β(t) of {self.term}",
            segments=grid_segments(self.grid),
            shaded=shaded,
            ax=ax,
        )


def pointwise_band(fit: TrainedLinear, effect: Effect, level: float) -> tuple[Array, Array, Array]:
    """β(t) of one term, with its lower and upper limit."""
    beta = fit.model.beta(effect)
    margin = t_critical(level, fit.df_test) * fit.beta_std_errors(effect)
    return beta, beta - margin, beta + margin


def beta_table(fit: TrainedLinear, term: str | None, level: float) -> pd.DataFrame:
    effect = fit.effect(term)
    beta, lower, upper = pointwise_band(fit, effect, level)
    table = {"beta": beta, "std_error": fit.beta_std_errors(effect), "lower": lower, "upper": upper}
    return BetaAxis.of(fit, effect).frame(table, "t")


def draw_beta(fit: TrainedLinear, term: str | None, level: float, ax: Any) -> Any:
    effect = fit.effect(term)
    subject = "β(t)" if len(fit.columns.effects) == 1 else effect.name
    main = f"{subject} with its {percent(1 - level)} pointwise band"
    return BetaAxis.of(fit, effect).draw(pointwise_band(fit, effect, level), main, ax)


def percent(alpha: float) -> str:
    """The coverage that belongs to `alpha`, as text."""
    return f"{100 * (1 - alpha):g}%"
