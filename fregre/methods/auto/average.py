"""The learner that averages a bank of kernel models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.learner import Learned, Learner
from fregre.core.splits import count_samples
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.errors import RankError
from fregre.methods.auto.bank import LOCAL, bank, prior
from fregre.methods.auto.kernel import KernelLearner, Trial
from fregre.methods.auto.model import AverageModel, ErrorModel, disagreement
from fregre.methods.auto.table import FEWEST_SAMPLES, Features, Table, in_standard_order
from fregre.numerics.arrays import Array, Rows, spread_positions
from fregre.numerics.kernels.growth import Growth
from fregre.numerics.kernels.stacking import stack, tempered
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import clean_spread, rounding_floor

# With more rows than this, the bank is tried on this many, and only its best see them all.
PILOT_ROWS = 700
# The rank of a Matérn kernel on more rows than this.
LANDMARKS = 1200
_MOST_MEMBERS = 24
# How many go on from the pilot, and how many of those get a more local twin.
_FINALISTS, _TWINS = 12, 3
_LEAST_WEIGHT = 0.002
# The landmarks that the members which supply variances may have in all, and the most members.
_DOUBT_LANDMARKS, _MOST_DOUBTS = 1500, 3
# A row set aside within this many standard deviations still counts in the width of intervals.
_DOUBTFUL = 5.0


@dataclass(frozen=True, kw_only=True)
class LearnedAverage(Learned):
    model: AverageModel
    error_model: ErrorModel
    errors: Array  # (n,) of each row, in models that did not see it
    spreads: Array  # (n,) the standard deviations of those errors
    emphasis: tuple[Array, ...]  # on each grid point of each input; all sum to 1
    tried: int  # models


@dataclass(frozen=True)
class Average(Learner):
    layout: Layout
    progress: bool = False
    loss: Loss = LeastSquares()  # noqa: RUF009

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedAverage:
        rows = in_standard_order(data, np.arange(len(data)) if kept is None else kept)
        require_samples(data, rows)
        y = data.y[rows]
        centre = float(y.mean())
        scale = float(np.abs(y - centre).mean()) if np.ptp(y) else 0.0
        with one_thread:
            features = Features.learn(self.layout, data.lend(np.sort(rows), self.layout))
            table = Table.of(features, data, rows, (y - centre) / (scale or np.inf))
            trials, tried = self._trials(table)
            weights, errors = _weigh(trials, table)
            best = _heaviest(weights, _MOST_MEMBERS)
            chosen, weights = [trials[j] for j in best], weights[best] / weights[best].sum()
            error_model, variances = _error_model(chosen, weights, table)

        members = tuple(
            replace(t.member, about=t.member.about | {"rmse": scale * _rms(t.errors, table)})
            for t in chosen
        )
        landmarks = features.prepared(data, rows[spread_positions(len(rows), LANDMARKS)])
        model = AverageModel(features, landmarks, members, weights, centre, scale)
        error_model, errors, spreads = _calibrate(
            error_model, model, data, rows, scale * errors, variances
        )
        return LearnedAverage(
            model=model,
            learner=self,
            kept=np.sort(rows),
            error_model=error_model,
            errors=errors,
            spreads=spreads,
            emphasis=_emphasis(chosen, weights, features, self.layout),
            tried=tried,
        )

    def _trials(self, table: Table) -> tuple[list[Trial], int]:
        """The models to weigh, and how many were tried."""
        pilot = table.take(spread_positions(len(table), PILOT_ROWS))
        if pilot.sampling.count < FEWEST_SAMPLES:
            pilot = table
        trials = self._fit(bank(table), pilot, "Trying models")
        if pilot is table:
            return trials, len(trials)
        weights = _weigh(trials, pilot)[0]
        finalists = [trials[j].learner for j in _heaviest(weights, _FINALISTS, least=0)]
        # More rows can carry more detail than the pilot's.
        twins = dict.fromkeys(replace(learner, reaches=(LOCAL,)) for learner in finalists)
        finalists += sorted(twins, key=lambda twin: twin.covariates == "curved")[:_TWINS]
        return self._fit(finalists, table, "Fitting the best"), len(trials) + _TWINS

    def _fit(self, learners: Sequence[KernelLearner], table: Table, label: str) -> list[Trial]:
        shown = with_progress(learners, label, show=self.progress)
        return [trial for learner in shown for trial in learner.fit(table, LANDMARKS)]


def require_samples(data: Data, rows: Rows) -> None:
    count = count_samples(data.groups, rows)
    if count < FEWEST_SAMPLES:
        what = "rows" if data.groups is None else "groups, since it holds out whole groups"
        raise RankError(f"fregre_auto needs at least {FEWEST_SAMPLES} {what}; got {count}.")


def _weigh(trials: list[Trial], table: Table) -> tuple[Array, Array]:
    """The weights, and each row's held-out error under weights that were found without it."""
    errors = np.array([trial.errors for trial in trials])
    scores = tempered(errors, np.array([trial.variances for trial in trials]), table.sampling)
    weights, apart = stack(scores, table.sampling, np.array([prior(t.learner) for t in trials]))
    return weights, (apart * errors).sum(axis=0)


def _heaviest(weights: Array, most: int, least: float = _LEAST_WEIGHT) -> Rows:
    order = np.argsort(-weights.round(9), kind="stable")[:most]
    return order[weights[order] >= least]


def _rms(errors: Array, table: Table) -> float:
    return float(np.sqrt(table.sampling.shares @ errors**2))


def _error_model(chosen: list[Trial], weights: Array, table: Table) -> tuple[ErrorModel, Array]:
    """As the models see it, and the variances that they expect of the held-out errors."""
    count = min(len(chosen), _MOST_DOUBTS, _DOUBT_LANDMARKS // min(len(table), LANDMARKS))
    few = [next(t.learner.fit(table, LANDMARKS, with_doubt=True)) for t in chosen[:count]]
    shares = weights[:count] / weights[:count].sum()
    variances = shares @ [trial.variances for trial in few]
    variances += disagreement(np.array([trial.errors for trial in chosen]), weights)
    doubts = tuple(trial.doubt for trial in few if trial.doubt is not None)
    noises, df = np.array([trial.noise for trial in few]), table.sampling.count - 1
    return ErrorModel(shares, doubts, noises, 1.0, df, np.zeros(1), 1.0), variances


def _calibrate(
    given: ErrorModel, model: AverageModel, data: Data, rows: Rows, own: Array, expected: Array
) -> tuple[ErrorModel, Array, Array]:
    """The error model scaled to the held-out errors; every row's error, and its spread.

    The `rows` that were learned from have the errors `own` and the variances `expected`.
    """
    weights = data.weights_or_ones
    mean_weight = float(weights[rows].mean())
    errors, variances, predictions = np.empty((3, len(data)))
    errors[rows], variances[rows] = own, expected
    aside = np.setdiff1d(np.arange(len(data)), rows)
    others, relative = data.take(aside), weights[aside] / mean_weight
    predictions[rows], predictions[aside] = data.y[rows] - own, model.predict(others)
    errors[aside] = others.y - predictions[aside]
    of_fit, of_response = given.variances(model, others)
    # A bad curve must not be excused by the wide interval that it gets.
    variances[aside] = np.fmin(of_fit, np.quantile(expected, 0.9))
    variances[aside] += np.fmin(of_response, expected.max()) / np.where(relative > 0, relative, 1)

    growth = Growth.learn(predictions[rows], own / np.sqrt(expected), given.df + 1)
    variances *= growth.at(np.nan_to_num(predictions)) ** 2
    ratios = errors / np.sqrt(variances)
    floor = rounding_floor(data.y[rows]) / float(np.sqrt(expected.mean()))
    size = max(float(np.hypot(*clean_spread(ratios[rows], 0, floor)[:2])), floor)
    misfits = np.abs(ratios) / size
    # New samples have the tails that the screen cut off.
    doubtful = aside[(misfits[aside] < _DOUBTFUL) & (relative > 0)]
    misfits = np.sort(np.append(misfits[rows], misfits[doubtful]))
    scaled = replace(given, factor=size**2, misfits=misfits, mean_weight=mean_weight, growth=growth)
    return scaled, errors, size * np.sqrt(variances)


def _emphasis(
    chosen: list[Trial], weights: Array, features: Features, layout: Layout
) -> tuple[Array, ...]:
    """Each member's weight, spread over the grid points as its prior is."""
    totals = [np.zeros(len(functional.grid)) for functional in layout.functionals]
    for trial, weight in zip(chosen, weights, strict=True):
        profiles = [np.zeros(len(total)) for total in totals]
        for j, (views, functional) in enumerate(
            zip(features.views, layout.functionals, strict=True)
        ):
            own = (features.offsets[j] <= trial.columns) & (trial.columns < features.offsets[j + 1])
            if own.any():
                places = views.places[
                    (trial.columns[own] - features.offsets[j]) % len(views.orders)
                ]
                whole = trial.learner.quarters
                ends = (None if whole[0] == 0 else 0, None if whole[1] == 4 else 0)
                profiles[j] = np.interp(functional.grid, places, trial.emphasis[own], *ends)
        size = sum(profile.mean() for profile in profiles) or np.inf
        for total, profile in zip(totals, profiles, strict=True):
            total += weight * profile / (size * len(profile))
    whole_weight = sum(total.sum() for total in totals) or 1.0
    return tuple(total / whole_weight for total in totals)
