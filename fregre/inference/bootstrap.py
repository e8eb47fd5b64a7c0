"""Bands for β(t) from refitting everything on resampled rows."""

from typing import Any, Final

import numpy as np
import pandas as pd

from fregre.arguments import fraction, whole_number
from fregre.core.refits import successes
from fregre.core.splits import generator, resamples
from fregre.display.report import Facts, Note, Report
from fregre.display.result import Result
from fregre.methods.linear.bands import (
    PEAK_WIDTH,
    BetaAxis,
    band_note,
    percent,
    simultaneous_limits,
)
from fregre.methods.linear.fit import linear_analysis_of
from fregre.numerics.arrays import Array
from fregre.numerics.tails import t_critical
from fregre.results.given import regrouped

_FEWEST_DRAWS = 3
# NumPy's name for the (B + 1)p-th of B replicates. A new one falls below it with probability p.
_QUANTILES: Final = "weibull"
# A bootstrap variance averages squared products of scores and errors. For normal data these have
# four times the variance of a squared error, so four rows count as one degree of freedom.
_ROWS_PER_DF = 4
# The ratio of the t to the normal quantile is taken at this typical simultaneous critical value.
_TYPICAL_CRITICAL = 2.7
# With fewer rows, resamples of few distinct rows already make the bands too wide.
_LEAST_DF = 20


class BootstrapBands(Result):
    """The result of `fregre_bootstrap_ci`.

    Attributes
    ----------
    center : ndarray, shape (m,)
        β(t) of the fit. An interaction with several curves has a row for each, here and below.
    lower, upper : ndarray, shape (m,)
        The pointwise band.
    sim_lower, sim_upper : ndarray, shape (m,)
        The band that holds the whole curve at once.
    argvals : ndarray, shape (m,)
    n_boot, n_boot_success, n_failed : int
        Replicates drawn, fitted and left out.
    alpha : float
    model_class : str
        The function that made the fit, such as "fregre_huber".
    """

    center: Array
    lower: Array
    upper: Array
    sim_lower: Array
    sim_upper: Array
    n_boot: int
    n_boot_success: int
    alpha: float
    model_class: str
    _axis: BetaAxis
    _note: str

    @property
    def argvals(self) -> Array:
        return self._axis.grid

    @property
    def n_failed(self) -> int:
        return self.n_boot - self.n_boot_success

    def to_frame(self) -> pd.DataFrame:
        """The curve and both bands, a row for each grid point."""
        names = ("center", "lower", "upper", "sim_lower", "sim_upper")
        return self._axis.frame({name: getattr(self, name) for name in names})

    def plot(self, simultaneous: bool = False, *, ax: Any = None) -> Any:
        """Draw β(t) with its pointwise or its simultaneous band, and return the axes."""
        pointwise, whole = (self.lower, self.upper), (self.sim_lower, self.sim_upper)
        kind, limits = ("simultaneous", whole) if simultaneous else ("pointwise", pointwise)
        main = f"{percent(self.alpha)} {kind} bootstrap band"
        return self._axis.draw((self.center, *limits), main, ax)

    def _report(self) -> Report:
        facts = {
            "Model": self.model_class,
            "Term": self._axis.term,
            "Level": percent(self.alpha),
            "Replicates fitted": f"{self.n_boot_success} of {self.n_boot}",
        }
        pointwise, whole = (self.lower, self.upper), (self.sim_lower, self.sim_upper)
        for kind, (lower, upper) in {"Pointwise": pointwise, "Simultaneous": whole}.items():
            width = f"mean width {np.mean(upper - lower):.4g}"
            clear = np.count_nonzero((lower > 0) | (upper < 0))
            facts[f"{kind} band"] = f"{width}, excludes 0 at {clear} of {lower.size} points"
        return Report("Bootstrap bands for β(t)", [Facts(facts), Note(self._note)])


def fregre_bootstrap_ci(
    model: Any,
    n_boot: int = 200,
    alpha: float = 0.05,
    seed: int | None = 42,
    *,
    term: str | None = None,
    groups: Any = None,
    conditional: bool = False,
    progress: bool = True,
) -> BootstrapBands:
    """Pointwise and simultaneous bands for β(t), as R's ``fregre.bootstrap.ci``, for any loss.

    The bootstrap draws rows with replacement. From each draw it learns the preprocessing, the
    components and the coefficients again, with the `ncomp` and the penalties of the fit. The
    pointwise band is the percentile interval of the replicates β*, widened for the part of β(t)
    that every replicate leaves out, as in `FregreRobust.beta_table`.

    No replicate shows a narrow peak that the fit has flattened. The simultaneous band therefore
    comes from a smooth fit in which each point in turn may have a peak of its own. Its resolution
    is a twentieth of the grid's range, and the printout gives it. Such a band is wide, so use
    `FregreRobust.beta_integral` to test the effect of a whole region.

    Parameters
    ----------
    model : FregreRobust
    n_boot : int
        The number of replicates.
    alpha : float
        The bands have coverage 1 − alpha.
    seed : int, optional
        The same seed, or none, gives the same result.
    term : str, optional
        The functional term, as for `FregreRobust.beta`. By default the first.
    groups : array_like of shape (n,), str or False, optional
        A label for each row, or the name of a column. Rows that share one, such as replicate
        scans, are drawn together. By default those of the fit; False draws single rows.
    conditional : bool
        If true, both bands come from the replicates alone. Like R's, they then cover what this fit
        estimates on average, which need not be the true β(t). The simultaneous band is then
        β ± c·sd(β*), where c is the 1 − α quantile of the maximum of abs(β* − β) / sd(β*).
    progress : bool
        Whether work that lasts over a second shows a progress bar.

    Returns
    -------
    BootstrapBands

    Examples
    --------
    >>> from fregre import datasets, fregre_bootstrap_ci, fregre_huber
    >>> nir = datasets.load_nir()
    >>> bands = fregre_bootstrap_ci(fregre_huber(nir, nir.metadata["y_contam"]), n_boot=50)
    >>> bands.sim_lower.shape, bands.n_boot_success
    ((100,), 50)
    """
    fit = linear_analysis_of(model, any_link=True)
    n_boot, alpha = whole_number("n_boot", n_boot, _FEWEST_DRAWS), fraction("alpha", alpha)
    effect = fit.model.effect(term)
    if groups is not None:
        fit = fit.of(fit.training.with_call(regrouped(fit.training.call, groups)))
    rng = generator(seed)
    refits = fit.training.refit_many(
        resamples(fit.training.call.data, n_boot, rng), fit.training.fitted_values
    )
    fitted = successes(refits, n_boot, "bootstrap replicates", progress, _FEWEST_DRAWS)
    betas = np.array([refit.beta(effect) for _, refit in fitted])  # type: ignore[attr-defined]

    center, axis = fit.model.beta(effect), BetaAxis.of(fit.training.layout, effect)
    lower, upper = np.quantile(betas, [alpha / 2, 1 - alpha / 2], 0, method=_QUANTILES)
    spread = betas.std(axis=0, ddof=1)
    note = band_note(fit.training.layout, effect, conditional)
    if conditional:
        df = max((fit.training.n_groups - fit.estimate.edf) / _ROWS_PER_DF, _LEAST_DF)
        margin = _simultaneous_margin(betas - center, spread, alpha, df)
        sim_lower, sim_upper = center - margin, center + margin
    else:
        # Every replicate lacks the same part of β(t), so their spread does not show it.
        posterior = fit.beta_posteriors[effect.name]
        truncation = np.sqrt(np.maximum(posterior.errors_of(center) ** 2 - spread**2, 0))
        allowance = t_critical(1 - alpha, posterior.df) * truncation
        lower = center - np.hypot(np.maximum(center - lower, 0), allowance)
        upper = center + np.hypot(np.maximum(upper - center, 0), allowance)
        sim_lower, sim_upper = simultaneous_limits(fit, effect, 1 - alpha)
        note += (
            f" The simultaneous band has a resolution of {PEAK_WIDTH * np.ptp(axis.grid):.3g}: it "
            "allows for peaks that are at least that wide at half their height."
        )
    # The simultaneous band must contain the pointwise one, which may be skewed to one side.
    sim_lower, sim_upper = np.minimum(sim_lower, lower), np.maximum(sim_upper, upper)
    curves = np.stack([axis.squeeze(c) for c in (center, lower, upper, sim_lower, sim_upper)])
    return BootstrapBands(
        *curves, n_boot, len(betas), alpha, f"fregre_{fit.training.method}", axis, note
    )  # type: ignore[call-arg]


def _simultaneous_margin(departures: Array, spread: Array, alpha: float, df: float) -> Array:
    """The multiple of `spread` (curves, m) that contains 1 − α of the replicates everywhere."""
    from scipy.special import ndtr, stdtrit

    # Where all training curves agree, β(t) is rounding error, which must not set the width.
    varies = spread > 1e-10 * spread.max(axis=1, keepdims=True)
    departures = np.abs(departures) / np.where(varies, spread, np.inf)
    normal = np.quantile(departures.max(axis=2), 1 - alpha, axis=0, method=_QUANTILES)
    widening = -stdtrit(df, ndtr(-_TYPICAL_CRITICAL)) / _TYPICAL_CRITICAL
    return spread * widening * normal[:, None]
