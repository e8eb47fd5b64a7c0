"""What the results that describe β(t) along the grid have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.columns import Effect
from fregre.display.curve_plots import draw_bands
from fregre.model.fitted import FittedModel
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments


@dataclass(frozen=True, eq=False)
class BetaAxis:
    """The grid and the curves of one term. Values on it are (curves, m), or (m,) for one."""

    term: str
    labels: tuple[str, ...]  # ("",) unless the term is an interaction
    grid: Array
    xlab: str

    @classmethod
    def of(cls, fit: FittedModel, effect: Effect) -> "BetaAxis":
        functional = fit.layout.functionals[effect.functional]
        xlab = functional.axis_names.get("xlab", "t")
        return cls(effect.name, effect.labels, functional.grid.copy(), xlab)

    @property
    def is_labelled(self) -> bool:
        return self.labels != ("",)

    def squeeze(self, values: Array) -> Array:
        return values[0] if len(self.labels) == 1 else values

    def frame(self, columns: dict[str, Array]) -> pd.DataFrame:
        """A row for each curve and grid point."""
        table = {"argvals": np.tile(self.grid, len(self.labels))}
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


def percent(alpha: float) -> str:
    """The coverage that belongs to `alpha`, as text."""
    return f"{100 * (1 - alpha):g}%"
