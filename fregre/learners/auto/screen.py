"""The screen of `fregre_auto`: rows are judged by flexible models that did not see them."""

from dataclasses import dataclass, field

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.learners.auto.average import require_samples
from fregre.learners.auto.bank import jury
from fregre.learners.auto.kernel import Trial
from fregre.learners.auto.table import Features, Table, in_standard_order
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.kernel import Kernel, Selection
from fregre.numerics.kernels.mixture import Evidence, Verdict, weigh
from fregre.numerics.kernels.ridge import Sampling, decompose
from fregre.numerics.kernels.stacking import merit_weights, tempered
from fregre.numerics.scales import mad_about_zero, median

# With fewer independent samples than this, none can be told to be bad.
FEWEST_TO_JUDGE = 12
_LANDMARKS = 400
# The shares of rows that the cautious start leaves out, in turn.
_TRIMS = (0.1, 0.2)
_ROUNDS = 5
_MOST_SET_ASIDE = 0.4
# Rows this many times as far from the median as nine in ten, or the upper quartile of y, are wild.
_WILD_CURVE, _WILD_RESPONSE = 100.0, 30.0
# A curve's distance counts this many directions in full, or a quarter as many as there are rows.
_DIRECTIONS = 20
# Far curves stay if they are at most this share of the rows, within this many median distances,
# and raise the others' squared error by less than this factor.
_RARE, _RARE_DISTANCE, _HARMLESS = 0.01, 20.0, 1.1
# Errors below this share of the response's spread are not told apart.
_FLOOR = 1e-4


@dataclass(frozen=True)
class KernelScreen:
    """For `Screened`."""

    progress: bool = False

    def __call__(self, layout: Layout, data: Data) -> Mask:
        rows = in_standard_order(data, np.arange(len(data)))
        require_samples(data, rows)
        passed = np.ones(len(data), dtype=bool)
        if _samples(data.groups, rows) < FEWEST_TO_JUDGE and len(rows) < 4 * FEWEST_TO_JUDGE:
            return passed
        passed[rows] = False
        for curves in data.curves:
            rows = rows[_outlyingness(np.asarray(curves[rows], float), 0.9) < _WILD_CURVE]
        y = data.y[rows] - median(data.y[rows])
        if y.any():
            y = np.clip(y / np.quantile(np.abs(y[y != 0]), 0.75, method="lower"), -1e9, 1e9)
            features = Features.learn(layout, data.lend(np.sort(rows), layout))
            rows = rows[_Court(Table.of(features, data, rows, y), self.progress).decide()]
        passed[rows] = True
        return passed


def _samples(groups: Rows | None, rows: Rows) -> int:
    return len(rows if groups is None else np.unique(groups[rows]))


def _outlyingness(values: Array, share: float) -> Array:
    """Each row's distance from the median row, over that within which a `share` of them lie."""
    distances = np.abs(values - median(values.T)).mean(axis=1)
    return distances / (np.quantile(distances, share, method="lower") or np.inf)


@dataclass(frozen=True)
class _Court:
    table: Table
    progress: bool
    _heard: dict[bytes, Evidence] = field(default_factory=dict)

    def decide(self) -> Mask:
        """The rows to keep: the likelier outcome of a trusting start and a cautious one."""
        tame = np.abs(self.table.y) < _WILD_RESPONSE
        outcomes = []
        for trims in with_progress(((), _TRIMS), "Screening", show=self.progress):
            kept = tame
            for share in trims:
                kept = self._trimmed(kept, share)
            outcomes.append(self._settled(kept))
        kept, verdict = max(outcomes, key=lambda outcome: outcome[1].log_likelihood)
        return self._with_rare_curves(kept, verdict)

    def _allowed(self, kept: Mask) -> bool:
        """Whether the models can be fitted to these rows, and some of them held out."""
        sampling = self.table.sampling
        return _samples(sampling.groups, np.flatnonzero(kept)) >= max(5, sampling.count / 2)

    def _trimmed(self, kept: Mask, share: float) -> Mask:
        evidence = self._evidence(kept)
        scores = [np.abs(evidence.errors) / evidence.spreads, evidence.remoteness]
        worst = np.max([s / (mad_about_zero(s) or np.inf) for s in scores], axis=0).round(6)
        fewer = worst <= np.quantile(worst, 1 - share, method="higher")
        return fewer if self._allowed(fewer) else kept

    def _settled(self, kept: Mask) -> tuple[Mask, Verdict]:
        for _ in range(_ROUNDS):
            verdict = weigh(self._evidence(kept), self.table.y, kept, _FLOOR)
            least = min(0.5, np.quantile(verdict.sound, _MOST_SET_ASIDE, method="lower"))
            sound = verdict.sound >= least
            if (sound == kept).all() or not self._allowed(sound):
                break
            kept = sound
        return kept, verdict

    def _with_rare_curves(self, kept: Mask, verdict: Verdict) -> Mask:
        """A few far curves may be a kind of sample that will come again."""
        far = verdict.far & ~kept
        if not 0 < far.sum() <= _RARE * len(kept):
            return kept
        before = self._evidence(kept)
        more = kept | (far & (before.remoteness < np.log(_RARE_DISTANCE)))
        errors = np.array([before.errors, self._evidence(more).errors])[:, kept]
        losses = errors**2 @ self.table.sampling.weights[kept]
        return more if losses[1] < _HARMLESS * losses[0] else kept

    def _evidence(self, kept: Mask) -> Evidence:
        key = kept.tobytes()
        if key not in self._heard:
            self._heard[key] = _evidence(self.table, kept)
        return self._heard[key]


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
    shares = merit_weights(tempered(errors[:, kept], some.sampling))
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
