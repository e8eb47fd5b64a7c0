"""Bands for β(t) from refitting everything on resampled rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import pandas as pd

from fregre.arguments import fraction, whole_number
from fregre.display.progress import with_progress
from fregre.display.report import Facts, Printable, Report
from fregre.errors import RankError
from fregre.inference.bands import BetaAxis, percent
from fregre.inference.data import read_groups, require_fit
from fregre.inference.refits import warn_of_failures
from fregre.model.fitted import FittedModel
from fregre.model.folds import generator
from fregre.numerics.arrays import Array, Rows

_FEWEST_REPLICATES = 3
# The (B + 1)p-th of B replicates, which a further one falls below with probability p.
_QUANTILES: Final = "weibull"
# A bootstrap variance averages squared products of scores and errors. For normal data these vary
# four times as much as the squares that a degree of freedom stands for.
_ROWS_PER_FREEDOM = 4
# Where the t and the normal law are compared: a usual value of c.
_TYPICAL_REACH = 2.7
# With fewer rows, resamples of few distinct rows already make the bands too wide.
_LEAST_FREEDOM = 20


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapBands(Printable):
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
        limits = (self.sim_lower, self.sim_upper) if simultaneous else (self.lower, self.upper)
        kind = "simultaneous" if simultaneous else "pointwise"
        main = f"{percent(self.alpha)} {kind} bootstrap band"
        return self._axis.draw((self.center, *limits), main, ax)

    def _report(self) -> Report:
        facts = {
            "Model": self.model_class,
            "Term": self._axis.term,
            "Level": percent(self.alpha),
            "Replicates fitted": f"{self.n_boot_success} of {self.n_boot}",
        }
        for kind, lower, upper in (
            ("Pointwise", self.lower, self.upper),
            ("Simultaneous", self.sim_lower, self.sim_upper),
        ):
            clear = np.count_nonzero((lower > 0) | (upper < 0))
            facts[f"{kind} band"] = (
                f"mean width {np.mean(upper - lower):.4g}, excludes 0 at {clear} of {lower.size} "
                "points"
            )
        return Report("Bootstrap bands for β(t)", [Facts(facts)])


def fregre_bootstrap_ci(
    model: FittedModel,
    n_boot: int = 200,
    alpha: float = 0.05,
    seed: int | None = 42,
    *,
    term: str | None = None,
    groups: Any = None,
    progress: bool = True,
) -> BootstrapBands:
    """Pointwise and simultaneous bands for β(t), as R's ``fregre.bootstrap.ci``, for any loss.

    Rows are drawn with replacement, and preprocessing, components and coefficients are learned
    again from each draw, with the `ncomp` of the fit. The pointwise band runs between quantiles
    of the replicates β*. The simultaneous one is β ± c·sd(β*), where c is the 1 − α quantile of
    the largest of abs(β* − β) / sd(β*) along the grid, raised as from a normal to a t quantile
    because sd(β*) is an estimate.

    Parameters
    ----------
    model : FregreRobust
    n_boot : int
        The number of replicates.
    alpha : float
        One less the coverage.
    seed : int, optional
        None is a fixed seed too.
    term : str, optional
        The functional term, as for `FregreRobust.beta`. By default the first.
    groups : array_like of shape (n,), optional
        A label for each row. Rows that share one, such as replicate scans, are drawn together.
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
    fit = require_fit(model)
    n_boot, alpha = whole_number("n_boot", n_boot, _FEWEST_REPLICATES), fraction("alpha", alpha)
    effect = fit.effect(term)
    codes = read_groups(groups, fit.training)
    draws = _resamples(fit.nobs, codes, n_boot, generator(seed))
    refits = fit.engine.refit_many(draws, guess=np.asarray(fit.fitted_values))
    shown = with_progress(refits, "Bootstrap", show=progress, total=n_boot)
    replicates = np.array([refit.beta(effect) for refit in shown if refit is not None])
    if len(replicates) < _FEWEST_REPLICATES:
        raise RankError(
            f"Only {len(replicates)} of {n_boot} bootstrap replicates could be fitted. A resample "
            f"holds about two thirds of the {fit.nobs} samples, too few for {len(fit.columns)} "
            "coefficients. Lower ncomp."
        )
    warn_of_failures(n_boot - len(replicates), n_boot, "bootstrap replicates")

    center, axis = fit.model.beta(effect), BetaAxis.of(fit, effect)
    lower, upper = np.quantile(replicates, [alpha / 2, 1 - alpha / 2], 0, method=_QUANTILES)
    units = fit.nobs if codes is None else codes.max() + 1
    freedom = max((units - len(fit.columns)) / _ROWS_PER_FREEDOM, _LEAST_FREEDOM)
    reach = _simultaneous_reach(center, replicates, alpha, freedom)
    # A skewed pointwise band can reach further on one side, and holding all points implies each.
    sim_lower, sim_upper = np.minimum(center - reach, lower), np.maximum(center + reach, upper)
    center, lower, upper, sim_lower, sim_upper = map(
        axis.squeeze, (center, lower, upper, sim_lower, sim_upper)
    )
    return BootstrapBands(
        center=center,
        lower=lower,
        upper=upper,
        sim_lower=sim_lower,
        sim_upper=sim_upper,
        n_boot=n_boot,
        n_boot_success=len(replicates),
        alpha=alpha,
        model_class=f"fregre_{fit.method}",
        _axis=axis,
    )


def _resamples(n: int, codes: Rows | None, count: int, rng: np.random.Generator) -> Iterator[Rows]:
    """The rows of each replicate: n rows, or as many whole groups as there are."""
    if codes is None:
        yield from (rng.integers(n, size=n) for _ in range(count))
        return
    by_group, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = np.cumsum(sizes)
    for _ in range(count):
        drawn = rng.integers(len(sizes), size=len(sizes))
        shifts = np.repeat(ends[drawn] - np.cumsum(sizes[drawn]), sizes[drawn])
        yield by_group[np.arange(len(shifts)) + shifts]


def _simultaneous_reach(center: Array, replicates: Array, alpha: float, freedom: float) -> Array:
    """The half-width (curves, m) of a band that holds 1 − α of the replicates of each curve."""
    from scipy.special import ndtr, stdtrit

    spread = replicates.std(axis=0, ddof=1)
    # Where all curves agree, β(t) is zero but for rounding, which must not set the width.
    varies = spread > 1e-10 * spread.max(axis=1, keepdims=True)
    departures = np.abs(replicates - center) / np.where(varies, spread, np.inf)
    normal = np.quantile(departures.max(axis=2), 1 - alpha, axis=0, method=_QUANTILES)
    widening = -stdtrit(freedom, ndtr(-_TYPICAL_REACH)) / _TYPICAL_REACH
    return spread * widening * normal[:, None]
