"""The screen of `fregre_auto`: rows are judged by flexible models that did not see them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.splits import count_samples
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.errors import AmbiguousOutliersWarning, warn
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.scales import mad_about_zero, median, untied
from fregre.screening.kernel_curves import Components, lowest
from fregre.screening.kernel_mixture import Evidence, Mixture, fit_mixture
from fregre.screening.kernel_settings import KernelScreenSettings
from fregre.screening.linear import screen as linear_screen
from fregre.screening.screened import Screen

_AMBIGUOUS = (
    "fregre_auto cannot tell which of two large sets of rows is right. It set aside {} of {} rows, "
    "but others may be wrong as well, or instead. Look for a block of responses in another unit or "
    "from another laboratory; outliers() shows how each row fits."
)


@dataclass(frozen=True)
class ScreeningModels:
    """What the screen needs of the method: n rows, and models that it can fit to some of them."""

    rows: Rows  # of the data, in an order that does not depend on the order in which they came
    sampling: Sampling
    curves: list[Array]  # (n, points) for each functional input that varies, after its steps
    covariates: Array  # (n, q) the numeric ones
    # Given the rows to learn from: every row's held-out error, and the variance expected of it.
    held_out: Callable[[Mask], tuple[Array, Array]]


@dataclass(frozen=True)
class KernelScreen(Screen):
    models: Callable[[Layout, Data, Rows], ScreeningModels]
    progress: bool = False
    settings: KernelScreenSettings = KernelScreenSettings()  # noqa: RUF009

    def __call__(self, layout: Layout, data: Data) -> Mask:
        settings, passed = self.settings, data.weights_or_ones == 0
        rows = np.flatnonzero(~passed)
        if len(rows) < settings.fewest_rows:
            return np.ones(len(data), dtype=bool)
        if count_samples(data.groups, rows) < settings.fewest_groups:
            data = replace(data, groups=None)
        coded = covariate_outliers(layout, data.scalars[rows])[1]
        if 0 < 2 * coded.sum() < len(rows):
            # A large covariate value may be real, so the linear screen decides whether it is a
            # missing-value code.
            rows = rows[~coded | linear_screen(layout, data.take(rows))]
        for curves in data.curves:
            rows = rows[_outlyingness(np.asarray(curves[rows], float)) < settings.wild_curve]
        y = data.y - median(data.y[rows])
        if len(sizes := np.abs(y[rows][y[rows] != 0])):
            y = np.clip(y / np.quantile(sizes, 0.75, method="lower"), -1e9, 1e9)
            models = self.models(layout, replace(data, y=y), rows)
            rows = models.rows[_Screening(models, y[models.rows], settings).decide(self.progress)]
        passed[rows] = True
        return passed


def _outlyingness(values: Array) -> Array:
    """Each row's distance from the median row, over that within which nine in ten lie."""
    distances = np.abs(values - median(values.T)).mean(axis=1)
    return distances / (np.quantile(distances, 0.9, method="lower") or np.inf)


def _shape(errors: Array) -> tuple[float, float]:
    """The skewness, and the kurtosis less its square (Pearson 1916).

    The latter is 3 for normal errors, 1.8 for uniform ones, and 1 if they take only two values.
    """
    scores = (errors - errors.mean()) / (errors.std() or 1)
    skewness = float(np.mean(scores**3))
    return skewness, float(np.mean(scores**4) - skewness**2 or 3)


@dataclass(frozen=True)
class _Outcome:
    kept: Mask
    mixture: Mixture


def _likeliest(outcomes: list[_Outcome]) -> _Outcome:
    return max(outcomes, key=lambda outcome: outcome.mixture.log_likelihood)


@dataclass(frozen=True)
class _Screening:
    models: ScreeningModels
    y: Array
    settings: KernelScreenSettings
    _known: dict[bytes, Evidence] = field(default_factory=dict)

    def decide(self, progress: bool) -> Mask:
        """The rows to keep: those of the best start, and the unusual curves that do no harm."""
        trimmed = start = self._either(self._tame & ~self._bad_leverage, self._tame)
        for share in self.settings.trims:
            trimmed = self._either(start & self._trimmed(trimmed, share), trimmed)
        starts = with_progress([start, trimmed], "Screening", show=progress)
        best = self._with_one_side(_likeliest(list(map(self._settled, starts))), start)
        kept, varied = self._with_unusual_curves(best), untied(self.y)
        if varied.mean() < 0.5 and kept[varied].mean() < 0.5:
            # Tied responses fit a constant model exactly, so they must not make the other rows
            # look like outliers.
            return kept | varied & (np.abs(self.y) < self.settings.wild_number)
        flatness = _shape(self._evidence(best.kept).errors[best.kept])[1]
        is_split = flatness < 1.8 - 2.5 / np.sqrt(best.kept.sum())
        if is_split or best.mixture.is_near_even:
            warn(_AMBIGUOUS.format(np.sum(~kept), len(kept)), AmbiguousOutliersWarning)
        return kept

    @cached_property
    def _tame(self) -> Mask:
        """The rows without a wild number, since one of those would mask all other outliers."""
        tame = np.abs(self.y) < self.settings.wild_number
        for column in self.models.covariates.T:
            tame &= _outlyingness(column[:, None]) < self.settings.wild_number
        return self._either(tame, np.ones(len(tame), dtype=bool))

    @cached_property
    def _components(self) -> list[Components]:
        return [Components.of(curves, self.settings) for curves in self.models.curves]

    @cached_property
    def _bad_leverage(self) -> Mask:
        """Kernel models can bend around such rows, so these stay out of every start and refit."""
        found = np.zeros(len(self.y), dtype=bool)
        for components in self._components:
            found |= components.bad_leverage(self.y, self._tame)
        return found

    def _either(self, wanted: Mask, otherwise: Mask) -> Mask:
        """The `wanted` rows, if they are enough to fit the models to."""
        sampling = self.models.sampling
        count = count_samples(sampling.groups, np.flatnonzero(wanted))
        return wanted if count >= max(5, 0.45 * sampling.count) else otherwise

    def _trimmed(self, kept: Mask, share: float) -> Mask:
        """All rows but this share of the largest errors and distances, in models of the `kept`."""
        evidence = self._evidence(kept)
        scores = [np.abs(evidence.errors) / evidence.spreads, evidence.log_distances]
        worst = np.max([s / (mad_about_zero(s) or np.inf) for s in scores], axis=0)
        return lowest(worst, 1 - share)

    def _settled(self, kept: Mask) -> _Outcome:
        """Refit the models to the rows that are more likely regular than not, until those recur."""
        settings, outcomes, seen = self.settings, [], []
        for _ in range(settings.rounds):
            seen.append(kept)
            mixture = fit_mixture(self._evidence(kept), self.y, kept, settings)
            limit = min(0.5, np.quantile(mixture.regular, settings.most_set_aside))
            regular = mixture.regular >= limit
            regular |= ~mixture.far & (mixture.misfits < settings.least_misfit)
            outcomes.append(_Outcome(kept, mixture))
            kept = self._either(regular & ~self._bad_leverage, kept)
            if any(np.mean(kept != each) <= settings.settled for each in seen):
                return _likeliest([*outcomes[1:-1], _Outcome(kept, mixture)])
        # A start is no outcome: it leaves out rows by rank, whether or not they fit.
        return _likeliest(outcomes[1:])

    def _with_one_side(self, best: _Outcome, start: Mask) -> _Outcome:
        """The better of `best` and a start without the long side of the errors.

        Many responses that are wrong in one direction mask each other in every other start.
        """
        settings, errors = self.settings, self._evidence(start).errors
        skewness, flatness = _shape(errors[start])
        unexplained = errors[start].var() / (self.y[start].var() or 1)
        if flatness > settings.two_sets and unexplained < settings.unexplained:
            return best
        fewer = start & lowest(np.sign(round(skewness, 6)) * errors, settings.one_sided_share)
        other = self._settled(self._either(fewer, start))
        # Cutting off the long tail of a clean, skewed response gains likelihood as well.
        is_cluster = flatness < 3 and np.mean(best.kept & ~other.kept) >= settings.large_share
        needed = settings.decisive + (0 if is_cluster else settings.tail_gain * len(errors))
        return (
            other if other.mixture.log_likelihood > best.mixture.log_likelihood + needed else best
        )

    def _with_unusual_curves(self, outcome: _Outcome) -> Mask:
        """Unusual curves may be of a kind that will come again, and that nothing else teaches.

        A few stay if they do the other rows no harm or replicates confirm them. Of many, those
        stay that are not alone and whose responses agree, if they do no harm.
        """
        kept, settings, units = outcome.kept, self.settings, self.models.sampling.units
        if kept.all():
            return kept
        before, sizes = self._evidence(kept), np.bincount(units)
        is_far = outcome.mixture.far | (before.spreads > settings.extrapolated)
        unusual = ~kept & (is_far | self._bad_leverage)
        rare = max(settings.rare_count, settings.rare_share * len(sizes))
        if count_samples(units, np.flatnonzero(unusual)) <= rare:
            misfits = np.maximum(np.exp(before.log_distances), outcome.mixture.misfits)
            unusual &= misfits < settings.absurd
            confirmed = ((np.bincount(units, unusual) == sizes) & (sizes > 1))[units]
            return kept | (unusual if self._harm(kept, unusual) < settings.rare_harm else confirmed)
        after = self._evidence(kept | unusual)
        limit = settings.least_misfit * mad_about_zero((after.errors / after.spreads)[kept])
        spreads = np.minimum(after.spreads, settings.extrapolated)
        agree = unusual & (np.abs(after.errors) < limit * spreads)
        agree &= after.log_distances < np.log(settings.alone)
        recurs = 2 * agree.sum() >= unusual.sum() and self._harm(kept, agree) < settings.harm
        return kept | agree & recurs

    def _harm(self, kept: Mask, added: Mask) -> float:
        """The factor by which the `added` rows raise the kept rows' squared error."""
        errors = np.array([self._evidence(rows).errors[kept] for rows in (kept, kept | added)])
        losses = (errors**2 + self.settings.error_floor**2) @ self.models.sampling.weights[kept]
        return float(losses[1] / losses[0])

    def _evidence(self, kept: Mask) -> Evidence:
        if (key := kept.tobytes()) not in self._known:
            errors, variances = self.models.held_out(kept)
            distances = [components.log_distances(kept) for components in self._components]
            farthest = np.max(distances or [np.zeros(len(kept))], axis=0)
            self._known[key] = Evidence(errors, np.sqrt(variances / median(variances)), farthest)
        return self._known[key]
