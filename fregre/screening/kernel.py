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
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.ridge import Sampling
from fregre.numerics.scales import mad_about_zero, median, untied
from fregre.screening.kernel_curves import Components, lowest
from fregre.screening.kernel_mixture import Evidence, Mixture, fit_mixture
from fregre.screening.kernel_settings import KernelScreenSettings
from fregre.screening.linear import screen as linear_screen
from fregre.screening.screened import Screen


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
        return self.decide(layout, data)[0]

    def decide(self, layout: Layout, data: Data) -> tuple[Mask, bool]:
        settings, passed, is_ambiguous = self.settings, data.weights_or_ones == 0, False
        rows = np.flatnonzero(~passed)
        if len(rows) < settings.fewest_rows:
            return np.ones(len(data), dtype=bool), False
        if count_samples(data.groups, rows) < settings.fewest_groups:
            data = replace(data, groups=None)
        coded = covariate_outliers(layout, data.scalars[rows])[1]
        if 0 < 2 * coded.sum() < len(rows):
            # A large covariate value may be real, so the linear screen decides whether it is a
            # missing-value code.
            rows = rows[~coded | linear_screen(layout, data.take(rows))]
        for curves in data.curves:
            rows = rows[outlyingness(np.asarray(curves[rows], float)) < settings.wild_curve]
        y = data.y - median(data.y[rows])
        if len(sizes := np.abs(y[rows][y[rows] != 0])):
            y = np.clip(y / np.quantile(sizes, 0.75, method="lower"), -1e9, 1e9)
            models = self.models(layout, replace(data, y=y), rows)
            kept, is_ambiguous = _Screening(models, y[models.rows], settings).decide(self.progress)
            rows = models.rows[kept]
        passed[rows] = True
        return passed, is_ambiguous


def outlyingness(values: Array) -> Array:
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
    score: float  # its log likelihood, less the optimism of setting rows aside
    is_disputed: bool = False  # whether its rows seem to hold two large sets


@dataclass(frozen=True)
class _Screening:
    models: ScreeningModels
    y: Array
    settings: KernelScreenSettings
    _known: dict[bytes, Evidence] = field(default_factory=dict)

    def decide(self, progress: bool) -> tuple[Mask, bool]:
        """The rows to keep, and whether another large set may be the right one.

        They are the rows of the best start, and the unusual curves that do no harm.
        """
        start = self._either(self._tame & ~self._bad_leverage, self._tame)
        best, others = self._settled(start), (self._with_trimming, self._with_one_side)
        for attempt in with_progress(others, "Screening", show=progress):
            best = attempt(best, start)
        kept, varied = self._with_unusual_curves(best), untied(self.y)
        if varied.mean() < 0.5 and kept[varied].mean() < 0.5:
            # Tied responses fit a constant model exactly, so they must not make the other rows
            # look like outliers.
            return kept | varied & (np.abs(self.y) < self.settings.wild_number), False
        return kept, best.is_disputed or best.mixture.is_near_even

    @cached_property
    def _tame(self) -> Mask:
        """The rows without a wild number, since one of those would mask all other outliers."""
        tame = np.abs(self.y) < self.settings.wild_number
        for column in self.models.covariates.T:
            tame &= outlyingness(column[:, None]) < self.settings.wild_number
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
        return wanted if count >= max(5, self.settings.least_kept * sampling.count) else otherwise

    def _settled(self, kept: Mask, rival: _Outcome | None = None) -> _Outcome:
        """Refit the models to the rows that are more likely regular than not, until those recur.

        It gives up if a refit is not as good as a `rival` outcome, and then returns that.
        """
        settings, outcomes = self.settings, []
        for _ in range(settings.rounds):
            mixture = fit_mixture(self._evidence(kept), self.y, kept, settings)
            regular = mixture.regular >= 0.5
            regular |= ~mixture.far & (mixture.misfits < settings.least_misfit)
            score = mixture.log_likelihood - settings.optimism * np.sqrt(np.sum(~kept))
            outcomes.append(_Outcome(kept, mixture, score))
            kept = self._either(regular & ~self._bad_leverage, kept)
            seen = [np.mean(kept != each.kept) <= settings.settled for each in outcomes]
            if any(seen) or (rival and len(outcomes) > 1 and score < rival.score):
                break
        # Rows may come and go in a cycle.
        cycle = outcomes[seen.index(True) :] if any(seen) else outcomes[-1:]
        cycle[-1] = replace(cycle[-1], kept=kept) if seen[-1] else cycle[-1]
        return max([rival, *cycle] if rival else cycle, key=lambda outcome: outcome.score)

    def _with_trimming(self, best: _Outcome, start: Mask) -> _Outcome:
        """The better of `best` and a start without the largest errors and distances."""
        kept = start
        for share in self.settings.trims:
            evidence = self._evidence(kept)
            scores = [np.abs(evidence.errors) / evidence.spreads, evidence.log_distances]
            worst = np.max([s / (mad_about_zero(s) or np.inf) for s in scores], axis=0)
            kept = self._either(start & lowest(worst, 1 - share), kept)
        return self._settled(kept, best)

    def _with_one_side(self, best: _Outcome, start: Mask) -> _Outcome:
        """The better of `best` and a start without the long side of the errors.

        Many responses that are wrong in one direction mask each other in every other start.
        """
        settings, errors = self.settings, self._evidence(start).errors
        skewness, flatness = _shape(errors[start])
        unexplained = min(errors[start].var() / (self.y[start].var() or 1), 1)
        if flatness > settings.two_sets and unexplained < settings.unexplained:
            return best
        # The less the models explain, the more the responses themselves tell of the long side.
        side = np.sign(round(skewness + unexplained * _shape(self.y[start])[0], 6))
        kept, first = start, settings.one_sided_share
        for share in (first, 0.5 if len(errors) >= settings.halved_rows else first):
            kept = self._either(start & lowest(side * self._evidence(kept).errors, share), kept)
        other = self._settled(kept, best)
        # Cutting off the long tail of a clean, skewed response gains likelihood as well.
        is_cluster = flatness < 3 and np.mean(best.kept & ~other.kept) >= settings.large_share
        needed = 0 if is_cluster else settings.tail_gain * len(errors)
        if other.score > best.score + needed:
            return other
        of_side, of_best = (self._evidence(rows).errors[rows] for rows in (kept, best.kept))
        # A few normal errors can look like two sets by chance.
        is_split = _shape(of_best)[1] < min(settings.two_sets, 3 - 10 / np.sqrt(len(of_best)))
        is_tighter = mad_about_zero(of_side) < settings.disputed * mad_about_zero(of_best)
        return replace(best, is_disputed=bool(is_split and is_tighter))

    def _with_unusual_curves(self, outcome: _Outcome) -> Mask:
        """Unusual curves may be of a kind that will come again, and that nothing else teaches.

        A few stay if they do the other rows no harm or replicates confirm them. Of many, those
        stay that are not alone and whose responses agree, if they do no harm.
        """
        kept, settings, units = outcome.kept, self.settings, self.models.sampling.units
        sizes = np.bincount(units)
        unusual = ~kept & (outcome.mixture.far | self._bad_leverage)
        if not unusual.any():
            return kept
        rare = max(settings.rare_count, settings.rare_share * len(sizes))
        if count_samples(units, np.flatnonzero(unusual)) <= rare:
            distances = np.exp(self._evidence(kept).log_distances)
            unusual &= np.maximum(distances, outcome.mixture.misfits) < settings.absurd
            confirmed = ((np.bincount(units, unusual) == sizes) & (sizes > 1))[units]
            return kept | (unusual if self._harm(kept, unusual) < settings.rare_harm else confirmed)
        after = self._evidence(kept | unusual)
        misfits = np.abs(after.errors) / after.spreads
        agree = unusual & (misfits < settings.least_misfit * mad_about_zero(misfits[kept]))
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
