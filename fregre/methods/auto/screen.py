"""The screen of `fregre_auto`: rows are judged by flexible models that did not see them."""

from dataclasses import dataclass, field, replace

import numpy as np

from fregre.core.covariate_outliers import covariate_outliers
from fregre.core.splits import count_samples
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.methods.auto.average import require_samples
from fregre.methods.auto.bank import jury
from fregre.methods.auto.kernel import Trial
from fregre.methods.auto.table import FEWEST_SAMPLES, Features, Table, in_standard_order
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.kernels.kernel import Kernel, Selection
from fregre.numerics.kernels.mixture import Evidence, Verdict, weigh
from fregre.numerics.kernels.ridge import Sampling, decompose
from fregre.numerics.kernels.stacking import merit_weights, tempered
from fregre.numerics.scales import mad_about_zero, median
from fregre.numerics.ties import untied
from fregre.screening.linear import screen as linear_screen
from fregre.screening.screened import Screen

# With fewer rows than this, none can be told to be bad.
_FEWEST_ROWS = 12
# With fewer groups than this, no whole group can, and rows are held out one by one.
_FEWEST_GROUPS = 20
_LANDMARKS = 400
# The shares of rows that the cautious start leaves out, in turn.
_TRIMS = (0.1, 0.2)
_ROUNDS = 5
_MOST_SET_ASIDE = 0.4
# A response within this many standard deviations of its prediction is never blamed.
_LEAST_MISFIT = 3.0
# Rows this many times as far from the median as nine in ten, or the upper quartile of y, are wild.
_WILD_CURVE, _WILD_NUMBER = 100.0, 30.0
# A curve's distance counts this many directions in full, or a quarter as many as there are rows.
_DIRECTIONS = 20
# Far curves are rare if they are at most this many samples, or this share of them.
_RARE_COUNT, _RARE_SHARE = 3, 0.01
# None stays whose distance, or whose error, is this many times the usual one.
_ABSURD = 20.0
# A prediction with this many times the median standard error is an extrapolation.
_EXTRAPOLATED = 2.0
# Rows are harmless if they raise the others' squared error by less than this factor.
_HARMLESS = 1.25
# Errors below this share of the response's spread are not told apart.
_FLOOR = 1e-4


@dataclass(frozen=True)
class KernelScreen(Screen):
    progress: bool = False

    def __call__(self, layout: Layout, data: Data) -> Mask:
        rows = in_standard_order(data, np.arange(len(data)))
        require_samples(data, rows)
        passed = np.ones(len(data), dtype=bool)
        if len(rows) < _FEWEST_ROWS:
            return passed
        if count_samples(data.groups, rows) < _FEWEST_GROUPS:
            data = replace(data, groups=None)
        passed[rows] = False
        coded = covariate_outliers(layout, data.scalars[rows])[1]
        if 0 < 2 * coded.sum() < len(rows):
            # A high dose is no code, and a linear model tells the two apart.
            rows = rows[~coded | linear_screen(layout, data.take(rows))]
        for curves in data.curves:
            rows = rows[_outlyingness(np.asarray(curves[rows], float)) < _WILD_CURVE]
        y = data.y[rows] - median(data.y[rows])
        if y.any():
            y = np.clip(y / np.quantile(np.abs(y[y != 0]), 0.75, method="lower"), -1e9, 1e9)
            features = Features.learn(layout, data.lend(np.sort(rows), layout))
            kept = _Screening(Table.of(features, data, rows, y), self.progress).decide()
            rest = untied(y)
            if rest.mean() < 0.5 and kept[rest].mean() < 0.5:
                # Blanks fit a flat line whatever their curves are, which is no evidence for it.
                kept |= rest & (np.abs(y) < _WILD_NUMBER)
            rows = rows[kept]
        passed[rows] = True
        return passed


def _outlyingness(values: Array) -> Array:
    """Each row's distance from the median row, over that within which nine in ten lie."""
    distances = np.abs(values - median(values.T)).mean(axis=1)
    return distances / (np.quantile(distances, 0.9, method="lower") or np.inf)


@dataclass(frozen=True)
class _Screening:
    table: Table
    progress: bool
    _known: dict[bytes, Evidence] = field(default_factory=dict)

    def decide(self) -> Mask:
        """The rows to keep: the likelier outcome of a trusting start and a cautious one."""
        tame, outcomes = self._tame(), []
        for trims in with_progress(((), _TRIMS), "Screening", show=self.progress):
            kept = tame
            for share in trims:
                kept = self._trimmed(kept, share)
            outcomes.append(self._settled(kept))
        kept, verdict = max(outcomes, key=lambda outcome: outcome[1].log_likelihood)
        return self._with_rare_kinds(kept, verdict)

    def _tame(self) -> Mask:
        """The rows to start from: one wild number would hide all the others."""
        table, features = self.table, self.table.features
        tame = np.abs(table.y) < _WILD_NUMBER
        for column in table.values[:, features.offsets[-1] + features.indicators :].T:
            tame &= _outlyingness(column[:, None]) < _WILD_NUMBER
        return tame if self._allowed(tame) else np.ones(len(table), dtype=bool)

    def _allowed(self, kept: Mask) -> bool:
        """Whether the models can be fitted to these rows, and some of them held out."""
        sampling = self.table.sampling
        return count_samples(sampling.groups, np.flatnonzero(kept)) >= max(
            FEWEST_SAMPLES, sampling.count / 2
        )

    def _trimmed(self, kept: Mask, share: float) -> Mask:
        evidence = self._evidence(kept)
        scores = [np.abs(evidence.errors) / evidence.spreads, evidence.remoteness]
        worst = np.max([s / (mad_about_zero(s) or np.inf) for s in scores], axis=0).round(6)
        fewer = worst <= np.quantile(worst, 1 - share, method="higher")
        return fewer if self._allowed(fewer) else kept

    def _settled(self, kept: Mask) -> tuple[Mask, Verdict]:
        """Refit to the rows that are more likely sound than not, until they recur."""
        seen: dict[bytes, tuple[Mask, Verdict]] = {}
        while len(seen) < _ROUNDS and kept.tobytes() not in seen:
            verdict = weigh(self._evidence(kept), self.table.y, kept, _FLOOR)
            sound = verdict.sound >= min(0.5, np.quantile(verdict.sound, _MOST_SET_ASIDE))
            sound |= ~verdict.far & (verdict.misfits < _LEAST_MISFIT)
            after = sound if self._allowed(sound) else kept
            seen[kept.tobytes()], kept = (after, verdict), after
        return max(seen.values(), key=lambda outcome: outcome[1].log_likelihood)

    def _with_rare_kinds(self, kept: Mask, verdict: Verdict) -> Mask:
        """A few far curves may be of a kind that will come again, and that nothing else teaches.

        They stay if replicates confirm them, or if they do the other rows no harm.
        """
        if kept.all():
            return kept
        before, sampling = self._evidence(kept), self.table.sampling
        far = ~kept & (verdict.far | (before.spreads > _EXTRAPOLATED))
        far &= (before.remoteness < np.log(_ABSURD)) & (verdict.misfits < _ABSURD)
        sizes, counts = np.bincount(sampling.units), np.bincount(sampling.units, far)
        if not 0 < np.count_nonzero(counts) <= max(_RARE_COUNT, _RARE_SHARE * sampling.count):
            return kept
        errors = np.array([before.errors, self._evidence(kept | far).errors])[:, kept]
        losses = errors**2 @ sampling.weights[kept]
        confirmed = ((counts == sizes) & (sizes > 1))[sampling.units]
        return kept | (far if losses[1] < _HARMLESS * losses[0] else confirmed)

    def _evidence(self, kept: Mask) -> Evidence:
        key = kept.tobytes()
        if key not in self._known:
            self._known[key] = _evidence(self.table, kept)
        return self._known[key]


def _evidence(table: Table, kept: Mask) -> Evidence:
    """What models of the `kept` rows make of each row that they did not see."""
    some, others = table.take(np.flatnonzero(kept)), table.values[~kept]
    trials = [t for learner in jury(some) for t in learner.fit(some, _LANDMARKS, len(others) > 0)]
    errors, variances = np.empty((2, len(trials), len(table)))
    errors[:, kept], variances[:, kept] = [t.errors for t in trials], [t.variances for t in trials]
    if len(others):
        weights = table.sampling.weights[~kept] / table.sampling.weights[kept].mean()
        for j, trial in enumerate(trials):
            errors[j, ~kept] = table.y[~kept] - trial.member.predict(others)
            variances[j, ~kept] = _variances(trial, others, weights)
    shares = merit_weights(tempered(errors[:, kept], variances[:, kept], some.sampling))
    spreads = np.sqrt(shares @ variances)
    remoteness = [_remoteness(some, others, kept, j) for j in range(len(table.features.views))]
    return Evidence(shares @ errors, spreads / median(spreads), np.max(remoteness, axis=0))


def _variances(trial: Trial, others: Array, weights: Array) -> Array:
    assert trial.doubt is not None
    basis = trial.member.expansion.basis(others)
    variances = trial.doubt.at(trial.member.expansion, basis) + trial.noise / weights
    return variances * trial.member.stretch(basis)


def _remoteness(some: Table, others: Array, kept: Mask, position: int) -> Array:
    """The log of each curve's Mahalanobis distance from the other kept ones, less its median."""
    features = some.features
    columns = features.views[position].columns(False, 0, 0) + features.offsets[position]
    columns = columns[some.varies[columns]]
    if not len(columns):
        return np.zeros(len(kept))
    scales = np.full(len(columns), 1 / np.linalg.norm(some.spreads[columns]))
    expansion = Kernel(Selection(columns, some.means[columns], scales)).at(some.values)
    spectrum = decompose(expansion, some.values, Sampling.of(len(some), None, None))
    ridge = max(spectrum.values[-min(_DIRECTIONS, len(some) // 4) :][0], 1e-8)
    squares = np.empty(len(kept))
    squares[kept] = spectrum.held_out(*spectrum.project(some.y), ridge)[1] - 1
    squares[~kept] = spectrum.doubt(ridge, 1 / ridge).at(expansion, expansion.basis(others))
    return np.log(squares / median(squares)) / 2
