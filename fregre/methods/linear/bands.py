"""β(t) along the grid, and its band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.columns import Effect
from fregre.design.layout import Layout
from fregre.display.curve_plots import draw_bands
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments
from fregre.numerics.tails import t_critical


@dataclass(frozen=True, eq=False)
class BetaAxis:
    """The grid and the curves of one term. Values on it are (curves, m), or (m,) for one."""

    term: str
    labels: tuple[str, ...]  # ("",) unless the term is an interaction
    grid: Array
    xlab: str

    @classmethod
    def of(cls, layout: Layout, effect: Effect) -> "BetaAxis":
        functional = layout.functionals[effect.functional]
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
        inner: tuple[Array, Array] | None = None,
        **look: Any,
    ) -> Any:
        """Draw a (centre, lower, upper) band for each curve, and perhaps an `inner` one."""
        names = [label or "β(t)" for label in self.labels]

        def by_name(parts: Sequence[Array]) -> dict[str, Any]:
            return dict(zip(names, zip(*map(np.atleast_2d, parts), strict=True), strict=True))

        return draw_bands(
            self.grid,
            by_name(band),
            inner=None if inner is None else by_name(inner),
            main=main,
            xlab=self.xlab,
            ylab=f"β(t) of {self.term}",
            segments=grid_segments(self.grid),
            name_single=self.is_labelled,
            ax=ax,
            **look,
        )


@dataclass(frozen=True)
class Band:
    """A pointwise band. Each field is (curves, m)."""

    beta: Array
    std_errors: Array
    margin: Array

    @property
    def limits(self) -> tuple[Array, Array]:
        return self.beta - self.margin, self.beta + self.margin


def pointwise_band(fit: LinearAnalysis, effect: Effect, level: float, conditional: bool) -> Band:
    """The band for the true β(t), or the `conditional` one, which lies inside it."""
    beta, errors = fit.model.beta(effect), fit.covariance.beta_std_errors(effect)
    margin = t_critical(level, fit.covariance.df) * errors
    if conditional:
        return Band(beta, errors, margin)
    posterior = fit.beta_posteriors[effect.name]
    whole = posterior.errors_of(beta)
    wide = t_critical(level, posterior.df) * whole
    return Band(beta, np.fmax(whole, errors), np.fmax(wide, margin))


def beta_table(
    fit: LinearAnalysis, term: str | None, level: float, conditional: bool = False
) -> pd.DataFrame:
    effect = fit.model.effect(term)
    band = pointwise_band(fit, effect, level, conditional)
    lower, upper = band.limits
    table = {"beta": band.beta, "std_error": band.std_errors, "lower": lower, "upper": upper}
    return BetaAxis.of(fit.training.layout, effect).frame(table, "t")


def draw_beta(
    fit: LinearAnalysis, term: str | None, level: float, ax: Any, conditional: bool = False
) -> Any:
    effect = fit.model.effect(term)
    band, held = (
        pointwise_band(fit, effect, level, conditional),
        held_fixed(fit.training.layout, effect),
    )
    names, inner = [held if held and conditional else "Band for the true curve"], None
    if held and not conditional:
        names, inner = [*names, held], pointwise_band(fit, effect, level, True).limits
    subject = "β(t)" if len(fit.model.columns.effects) == 1 else effect.name
    axis = BetaAxis.of(fit.training.layout, effect)
    main = f"{subject} with its {percent(1 - level)} pointwise band"
    slopes = sum(each.functional == effect.functional for each in fit.model.columns.effects)
    if slopes > 1 and not axis.is_labelled:
        main = f"β(t) at the reference level, {percent(1 - level)} band"
    return axis.draw((band.beta, *band.limits), main, ax, inner, band_names=names)


def held_fixed(layout: Layout, effect: Effect) -> str | None:
    """What the conditional band takes as given; None for a smooth term, which has no components."""
    functional = layout.functionals[effect.functional]
    if not functional.basis.has_components:
        return None
    return f"Given {functional.ncomp} component{'s' * (functional.ncomp != 1)}"


def band_note(layout: Layout, effect: Effect, conditional: bool) -> str:
    """What a band is for, in a sentence."""
    lost = "the components leave out" if held_fixed(layout, effect) else "the penalty smooths away"
    return f"The part of β(t) that {lost} is {'not ' * conditional}allowed for."


def percent(alpha: float) -> str:
    """The coverage that belongs to `alpha`, as text."""
    return f"{100 * (1 - alpha):g}%"
