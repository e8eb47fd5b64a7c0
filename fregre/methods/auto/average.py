"""The learner that averages a bank of kernel models, and scales their variances to its errors."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.core.learner import Learned, Learner
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.methods.auto.held_out import held_out_predictions
from fregre.methods.auto.linear import as_linear_model
from fregre.methods.auto.model import AverageModel, ErrorModel, disagreement
from fregre.methods.auto.selection import Ensemble, select_members
from fregre.methods.auto.table import FEWEST_ROWS, Table, in_standard_order
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.kernels.growth import Growth
from fregre.numerics.kernels.stacking import effective_samples
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import clean_spread, rounding_floor

# The most members that supply posterior variances, and the landmarks that they may have in all.
_VARIANCE_MEMBERS, _VARIANCE_LANDMARKS = 3, 1500
# A row set aside within this many standard deviations still counts in the width of intervals.
_TAIL_LIMIT = 5.0


@dataclass(frozen=True, kw_only=True)
class LearnedAverage(Learned):
    average: AverageModel  # the `model` itself, unless that is linear
    error_model: ErrorModel
    errors: Array  # (n,) of each row, in models that did not see it
    spreads: Array  # (n,) the standard deviations of those errors
    emphasis: tuple[Array, ...]  # on each grid point of each input; all sum to 1
    tried: int  # models

    def held_out(self, data: Data) -> Array:
        return held_out_predictions(self.learner, data, self.errors)


@dataclass(frozen=True)
class Average(Learner):
    layout: Layout
    progress: bool = False
    linear: bool = False  # whether only models that are linear in the curves take part
    loss: Loss = LeastSquares()  # noqa: RUF009

    def fit(self, data: Data, kept: Rows | None = None) -> LearnedAverage:
        rows = np.arange(len(data)) if kept is None else kept
        require_rows(data, rows)
        rows = in_standard_order(data, rows)
        y = data.y[rows]
        centre = float(y.mean())
        scale = float(np.abs(y - centre).mean()) if np.ptp(y) else 0.0
        with one_thread:
            standardised = (y - centre) / (scale or np.inf)
            table = Table.of(self.layout, data, rows, standardised, not self.linear)
            ensemble = select_members(table, self.linear, self.progress)
            average = ensemble.model(data, rows, centre, scale)
            error_model, errors, spreads = _calibrate(ensemble, average, data, rows)
        return LearnedAverage(
            model=as_linear_model(average, self.layout, data, rows) if self.linear else average,
            average=average,
            learner=self,
            kept=np.sort(rows),
            error_model=error_model,
            errors=errors,
            spreads=spreads,
            emphasis=ensemble.emphasis(self.layout),
            tried=ensemble.tried,
        )


def require_rows(data: Data, rows: Rows) -> None:
    if (count := np.count_nonzero(data.weights_or_ones[rows])) < FEWEST_ROWS:
        raise RankError(f"fregre_auto needs at least {FEWEST_ROWS} rows; got {count}.")


def _error_model(ensemble: Ensemble) -> tuple[ErrorModel, Array]:
    """The error model as the members see it, and the variances it expects of held-out errors."""
    trials, weights = ensemble.trials, ensemble.weights
    few = trials[: min(_VARIANCE_MEMBERS, _VARIANCE_LANDMARKS // max(ensemble.landmarks, 1))]
    shares = weights[: len(few)] / weights[: len(few)].sum()
    variances = shares @ [trial.variances for trial in few]
    variances += disagreement(np.array([trial.errors for trial in trials]), weights)
    posteriors = tuple(trial.ridge.posterior() for trial in few)
    noises = np.array([trial.ridge.noise for trial in few])
    df = round(effective_samples(ensemble.errors[None], ensemble.table.sampling)) - 1
    return ErrorModel(shares, posteriors, noises, 1.0, df, np.zeros(1), 1.0), variances


def _calibrate(
    ensemble: Ensemble, model: AverageModel, data: Data, rows: Rows
) -> tuple[ErrorModel, Array, Array]:
    """The error model scaled to the held-out errors, and every row's error and its spread.

    The model has learned from the `rows`; the others were set aside.
    """
    (given, expected), own = _error_model(ensemble), model.scale * ensemble.errors
    weights = data.weights_or_ones
    mean_weight = float(weights[rows].mean())
    errors, variances, predictions = np.empty((3, len(data)))
    errors[rows], variances[rows] = own, expected
    aside = np.setdiff1d(np.arange(len(data)), rows)
    others, relative = data.take(aside), weights[aside] / mean_weight
    predictions[rows], predictions[aside] = data.y[rows] - own, model.predict(others)
    errors[aside] = others.y - predictions[aside]
    of_fit, of_response = given.variances(model, others)
    # The variances are capped, so that a bad curve is not excused by the wide interval it gets.
    variances[aside] = np.fmin(of_fit, np.quantile(expected, 0.9))
    variances[aside] += np.fmin(of_response, expected.max()) / np.where(relative > 0, relative, 1)

    growth = Growth.learn(predictions[rows], own / np.sqrt(expected), given.df + 1)
    variances *= growth.at(np.nan_to_num(predictions)) ** 2
    ratios = errors / np.sqrt(variances)
    floor = rounding_floor(data.y[rows]) / float(np.sqrt(expected.mean()))
    size = max(float(np.hypot(*clean_spread(ratios[rows], 0, floor)[:2])), floor)
    misfits = np.abs(ratios) / size
    # New samples have the tails that the screen cut off.
    tails = aside[(misfits[aside] < _TAIL_LIMIT) & (relative > 0)]
    misfits = np.sort(np.append(misfits[rows], misfits[tails]))
    scaled = replace(given, factor=size**2, misfits=misfits, mean_weight=mean_weight, growth=growth)
    return scaled, errors, size * np.sqrt(variances)
