"""β(t) along the grid, its bands, and its integral over a region."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.columns import Effect
from fregre.design.layout import Layout
from fregre.display.curve_plots import draw_bands
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import cell_widths, grid_segments
from fregre.numerics.smoothing.priors import place_knots
from fregre.numerics.tails import t_critical

# A simultaneous band allows for peaks of this full width at half height, over the grid's range.
PEAK_WIDTH = 0.05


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


def simultaneous_limits(fit: LinearAnalysis, effect: Effect, level: float) -> tuple[Array, Array]:
    """Limits (curves, m) for the whole of the true β(t), which may have a narrow peak anywhere."""
    posterior = fit.beta_posteriors[effect.name]
    grid = fit.training.layout.functionals[effect.functional].grid
    places = place_knots(grid, posterior.hats.shape[1]).places
    peaks = 0.5 ** (2 * (places - places[:, None]) / PEAK_WIDTH) ** 2
    means, errors = posterior.with_features(np.eye(len(places)), peaks)
    # Bonferroni's correction. Errors less than half a peak's width apart are nearly the same.
    margin = errors * t_critical(1 - (1 - level) / min(len(places), 2 / PEAK_WIDTH), posterior.df)
    return (means - margin) @ posterior.hats.T, (means + margin) @ posterior.hats.T


def beta_integral(
    fit: LinearAnalysis, start: float | None, end: float | None, term: str | None, level: float
) -> pd.DataFrame:
    """The fit's own ∫β over a region, with its root mean square distance from the true one."""
    effect = fit.model.effect(term)
    axis = BetaAxis.of(fit.training.layout, effect)
    quadrature = fit.model.projection(effect.functional).quadrature
    shares, posterior = region_shares(axis.grid, start, end), fit.beta_posteriors[effect.name]
    # The region may stand out from the rest of the curve, so its own level is not penalised.
    step = shares @ posterior.hats / posterior.hats.sum(axis=0)
    contrast = (shares * cell_widths(axis.grid)) @ posterior.hats
    means, errors = posterior.with_features(contrast[None], step[None])
    estimates = fit.model.beta(effect) @ (shares * quadrature)
    table = interval_table(
        estimates, np.hypot(errors[:, 0], estimates - means[:, 0]), posterior.df, level
    )
    return table.set_axis([label or effect.name for label in effect.labels])


def region_shares(grid: Array, start: float | None, end: float | None) -> Array:
    """(m,): the share of each grid point's cell that lies between two limits, in either order."""
    for name, limit in (("start", start), ("end", end)):
        if limit is not None and (not isinstance(limit, Real) or np.isnan(limit)):
            raise ValueError(f"{name} must be a number on the grid's scale; got {name}={limit!r}.")
    low, high = sorted([-np.inf if start is None else start, np.inf if end is None else end])
    cells = np.clip(grid + np.outer([-0.5, 0.5], cell_widths(grid)), grid.min(), grid.max())
    widths, inside = np.ptp(cells, axis=0), np.ptp(np.clip(cells, low, high), axis=0)
    shares = np.divide(inside, widths, out=np.ones(len(grid)), where=widths > 0)
    if not shares.any():
        raise ValueError(
            f"The region from start={start} to end={end} covers no part of the grid, which runs "
            f"from {grid.min():g} to {grid.max():g}. Give two different limits in its units."
        )
    return shares


def interval_table(estimates: Array, errors: Array, df: float, level: float) -> pd.DataFrame:
    """Estimates with their t intervals and p-values."""
    from scipy.special import stdtr

    margin = t_critical(level, df) * errors
    table = {"estimate": estimates, "std_error": errors}
    table |= {"lower": estimates - margin, "upper": estimates + margin}
    statistics = estimates / np.where(errors > 0, errors, np.nan)
    return pd.DataFrame(table | {"p_value": 2 * stdtr(df, -np.abs(statistics))})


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
    """The legend of the conditional band, or None for a smooth term, which has no components."""
    functional = layout.functionals[effect.functional]
    if not functional.basis.has_components:
        return None
    return f"Given {functional.ncomp} component{'s' * (functional.ncomp != 1)}"


def band_note(layout: Layout, effect: Effect, conditional: bool) -> str:
    """A sentence that says whether a band allows for the bias of the estimate."""
    lost = "the components leave out" if held_fixed(layout, effect) else "the penalty smooths away"
    return f"The part of β(t) that {lost} is {'not ' * conditional}allowed for."


def percent(alpha: float) -> str:
    """The coverage that belongs to `alpha`, as text."""
    return f"{100 * (1 - alpha):g}%"
