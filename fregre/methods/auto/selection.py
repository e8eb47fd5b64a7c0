"""Fitting a bank of kernel learners to a table, and choosing the members of their average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.display.progress import with_progress
from fregre.methods.auto.bank import LOCAL, full_bank, linear_bank, prior
from fregre.methods.auto.kernel import KernelLearner, Trial, rank_for
from fregre.methods.auto.model import AverageModel, Extrapolation, functions_of
from fregre.methods.auto.table import Table
from fregre.numerics.arrays import Array, Rows, spread_positions
from fregre.numerics.kernels.stacking import downweighted, merit_weights, stack

# With more rows than this, the bank is tried on this many, and only its best see them all.
PILOT_ROWS = 200
# How many go on from the pilot, and how many of those get a more local twin.
_FINALISTS, _TWINS = 12, 2
# A Matérn kernel has at most this rank. Below it, the rank is a multiple of the degrees of freedom
# that the pilot leads one to expect.
MOST_LANDMARKS, _LANDMARKS_PER_DF = 700, 4.0
_MOST_MEMBERS, _LINEAR_MODELS = 24, 6
_LEAST_WEIGHT = 0.002
# The shift-invariant view is slow to compute for new curves, so it needs this weight in all.
_LEAST_POOLED_WEIGHT = 0.05


@dataclass(frozen=True)
class Ensemble:
    """The members that were chosen for a table, heaviest first."""

    table: Table
    trials: list[Trial]
    weights: Array
    errors: Array  # held-out errors, shaped as y, each under weights found without its row
    landmarks: int  # the rank of the Matérn kernels, or 0 if there is none
    tried: int  # models
    extrapolation: Extrapolation | None

    def model(self, data: Data, rows: Rows, centre: float, scale: float) -> AverageModel:
        """The model, given the `rows` of `data` in the table and how its y was standardised."""
        features, members = self.table.features, []
        for trial in self.trials:
            rmse = scale * _mean_square(trial.errors, self.table) ** 0.5
            about = trial.learner.describe(features) | {"rmse": rmse}
            members.append(replace(trial.member, about=about))
        if not any(trial.learner.view.shift_invariant for trial in self.trials):
            features = replace(features, pooled=(None,) * len(features.views))
        landmarks = features.prepared(data, rows[spread_positions(len(rows), self.landmarks)])
        return AverageModel(
            features, landmarks, tuple(members), self.weights, centre, scale, self.extrapolation
        )

    def emphasis(self, layout: Layout) -> tuple[Array, ...]:
        """Each member's weight, spread over the grid points as its prior is. All sum to 1."""
        totals = [np.zeros(len(functional.grid)) for functional in layout.functionals]
        for trial, weight in zip(self.trials, self.weights, strict=True):
            low, high = trial.learner.quarters
            ends = (None if low == 0 else 0, None if high == 4 else 0)
            profiles = {
                j: np.interp(layout.functionals[j].grid, places, trial.emphasis[bands], *ends)
                for j, _, places, bands in trial.learner.parts(self.table.features)
            }
            size = sum(profile.mean() for profile in profiles.values()) or np.inf
            for j, profile in profiles.items():
                totals[j] += weight * profile / (size * len(profile))
        whole_weight = sum(total.sum() for total in totals) or 1.0
        return tuple(total / whole_weight for total in totals)


def select_members(table: Table, linear: bool = False, progress: bool = False) -> Ensemble:
    """Fit the bank, or its `linear` part, and weigh its models by their held-out errors."""
    pilot = table.take(spread_positions(len(table), rank_for(PILOT_ROWS, len(table))))
    bank = linear_bank(table) if linear else full_bank(table)
    trials = _fit(bank, pilot, len(pilot), "Trying models", progress)
    (weights, errors), tried = _weigh(trials, pilot), len(trials)
    extrapolation = (
        None if linear or table.y.ndim > 1 else _extrapolation(trials, errors, pilot, table.y)
    )
    if pilot is not table:
        best = _heaviest(weights, _FINALISTS)
        # The degrees of freedom grow with the rows, though more slowly.
        df = np.average([trials[j].ridge.df for j in best], weights=weights[best])
        wanted = round(_LANDMARKS_PER_DF * df * (len(table) / len(pilot)) ** 0.5, -1)
        rank = rank_for(int(np.clip(wanted, PILOT_ROWS, MOST_LANDMARKS)), len(table))
        finalists = [trials[j].learner for j in best]
        finalists += [] if linear else _local_twins(finalists)
        tried += len(finalists) - len(best)
        trials = _fit(finalists, table, rank, "Fitting the best", progress)
        weights, errors = _weigh(trials, table)
    pooled = np.array([trial.learner.view.shift_invariant for trial in trials])
    weights[pooled] *= weights[pooled].sum() >= _LEAST_POOLED_WEIGHT
    best = _heaviest(weights, _MOST_MEMBERS)
    best = best[weights[best] >= _LEAST_WEIGHT]
    chosen, weights = [trials[j] for j in best], weights[best] / weights[best].sum()
    landmarks = max(len(trial.member.expansion.anchors) for trial in chosen)
    return Ensemble(table, chosen, weights, errors, landmarks, tried, extrapolation)


def _fit(
    learners: Sequence[KernelLearner], table: Table, landmarks: int, label: str, progress: bool
) -> list[Trial]:
    shown = with_progress(learners, label, show=progress)
    return [trial for learner in shown for trial in learner.fit(table, landmarks)]


def _weigh(trials: list[Trial], table: Table) -> tuple[Array, Array]:
    """The weights, and each row's held-out error under weights that were found without it."""
    errors = np.array([trial.errors for trial in trials])
    scores = downweighted(errors, np.array([trial.variances for trial in trials]), table.sampling)
    priors = np.array([prior(trial.learner) for trial in trials])
    weights, without_row = stack(scores, table.sampling, priors)
    return weights, np.einsum("mn,m...n->...n", without_row, errors)


def _heaviest(weights: Array, most: int) -> Rows:
    return np.argsort(-weights.round(9), kind="stable")[:most]


def _mean_square(errors: Array, table: Table) -> float:
    return float(np.mean(errors**2 @ table.sampling.shares))


def _local_twins(learners: list[KernelLearner]) -> list[KernelLearner]:
    """The first few again with a shorter length scale, since more rows can carry more detail."""
    twins = dict.fromkeys(replace(learner, inverse_lengths=(LOCAL,)) for learner in learners)
    return sorted(twins, key=lambda twin: twin.covariates == "curved")[:_TWINS]


def _extrapolation(trials: list[Trial], errors: Array, pilot: Table, y: Array) -> Extrapolation:
    """From the best linear models of the `trials`, whose whole average has these `errors`."""
    linear = [trial for trial in trials if trial.learner.is_linear]
    merits = merit_weights(np.array([t.errors for t in linear]) * pilot.sampling.roots, power=2)
    best = _heaviest(merits, _LINEAR_MODELS)
    linear, weights = [linear[j] for j in best], merits[best] / merits[best].sum()
    width = pilot.features.width - sum(len(each or ()) for each in pilot.features.pooled)
    functions = functions_of([trial.member for trial in linear], width)
    own, full = (_mean_square(e, pilot) for e in (weights @ [t.errors for t in linear], errors))
    low, high = float(y.min()), float(y.max())
    return Extrapolation(functions.slopes, functions.constants, weights, own, full, low, high)
