"""What a transferred fit knows and says. Its rows are the standards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from fregre.archive.rows import restore_call, rows_state
from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.curve_limits import Limits
from fregre.core.learner import Learned, Learner
from fregre.core.saved import from_state, to_state
from fregre.core.training import Training
from fregre.core.uncertainty import LEVEL, standardise
from fregre.curves.labels import name_rows
from fregre.design.data import Call, Data, Samples
from fregre.design.layout import Layout
from fregre.design.states import State
from fregre.display.report import Facts, Note, Printout, Report, format_value
from fregre.errors import NoDataError
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import EXACT_FLOORS
from fregre.results.outliers import training_outliers
from fregre.results.printouts import (
    Printer,
    count_rows,
    held_out_facts,
    held_out_figures,
)
from fregre.results.validation import Validation
from fregre.transfer.procedure import Outcome

# A transfer that accounts for this share of a new sample's variance raises the error by a seventh.
_LARGE_SHARE = 0.25


@dataclass(frozen=True)
class _NoLearner(Learner):
    """Stands in for the first fit's learner, which cannot learn from the standards alone."""

    layout: Layout
    is_robust: bool = False

    def fit(self, data: Data, kept: Rows | None = None) -> NoReturn:
        raise NoDataError(
            "This needs the training data, and a transferred fit holds only its standards. Use the "
            "fit that it was made from."
        )


@dataclass(frozen=True, kw_only=True)
class _LearnedTransfer(Learned):
    predictions: Array  # of each standard, by a transfer that was learned without it

    def held_out(self, data: Data) -> Array:
        return self.predictions


class TransferAnalysis(Analysis):
    """Everything was estimated during the transfer, and only has to be looked up."""

    def __init__(self, calibration: Calibration, standards: Samples, outcome: Outcome) -> None:
        if (groups := standards.data.groups) is not None and groups.max() + 1 == len(groups):
            groups = None
        samples = replace(standards, data=replace(standards.data, groups=groups, weights=None))
        learner = _NoLearner(calibration.layout, calibration.is_robust)
        kept = np.flatnonzero(~outcome.set_aside)
        learned = _LearnedTransfer(
            model=calibration.model, learner=learner, kept=kept, predictions=outcome.held_out
        )
        call = Call(
            learner.layout, samples, calibration.reader, calibration.response, calibration.formula
        )
        super().__init__(Training(call, learner, learned, calibration.method, {}), calibration)
        self.training.floor, self.outcome = calibration.floor, outcome
        self.training.typical_variance = calibration.typical_variance

    @cached_property
    def own_distances(self) -> tuple[Limits, Array, Array]:
        limits: Any = self.calibration().curve_limits
        return limits, self.outcome.distances, limits.cutoffs[:2]

    @property
    def standardised_residuals(self) -> Array:
        forecast = self.forecast()
        errors = self.training.y - self.outcome.held_out - forecast.offset
        return standardise(errors, forecast.prediction_se, self.training.floor)

    def validation(self, **options: Any) -> Validation:
        fit, outcome, limits = self.training, self.outcome, self.intervals("prediction", LEVEL)
        limits += (outcome.held_out - limits[:, 0])[:, None]
        source = "Held-out standards"
        if not outcome.has_references:
            source += ", against the first instrument's predictions"
        elif outcome.n_seen:
            source += f", of which {outcome.n_seen} were in the training set"
        flagged = training_outliers(self)["flagged"].to_numpy()
        return Validation.score(fit.y, limits, flagged, fit.ids, fit.response, source, **options)


def standards_state(analysis: TransferAnalysis) -> State:
    return {"rows": rows_state(analysis.training), **to_state(analysis.outcome)}


def restore_standards(state: State, calibration: Calibration) -> TransferAnalysis:
    samples = restore_call(state["rows"], calibration, calibration.layout).samples
    outcome = from_state(Outcome, state, n=len(samples.data), two=2)
    return TransferAnalysis(calibration, samples, outcome)


class TransferPrinter(Printer):
    analysis: TransferAnalysis

    def title(self) -> str:
        return "Transferred Calibration"

    def headline(self, name: str) -> str:
        fit = self.training
        return (
            f"<{name} {fit.method}: by {self.analysis.outcome.method}, from {fit.nobs} standards>"
        )

    def overview(self) -> dict[str, Any]:
        fit, outcome = self.training, self.analysis.outcome
        facts: dict[str, Any] = {"Formula": fit.formula} if fit.formula else {}
        facts |= {"Transfer": outcome.method, "Standards": count_rows(fit)}
        if fit.set_aside.any():
            facts["Set aside"] = name_rows(fit.ids[fit.set_aside])
        if fit.model.slope != 1:
            facts["Slope"] = fit.model.slope
        if fit.model.bias:
            facts["Added to predictions"] = fit.model.bias
        against = "reference values" if outcome.has_references else "first instrument"
        error = held_out_facts(fit)["RMSECV"]
        if outcome.n_seen:
            error += f" (optimistic: {outcome.n_seen} standards were in the training set)"
        return facts | {f"RMSECV against the {against}": error}

    def notes(self) -> list[Note]:
        """A few standards need not vary, so beating their mean is no test of a transfer."""
        return []

    def summary(self) -> Printout:
        fit: Any = self.analysis.calibration()
        first, added = fit.curve_limits.inner.distances(fit.mean_row)[1], fit.uncertainty.prediction
        score, orthogonal = map(format_value, np.round(fit.curve_limits.cutoffs / first, 2)[:2])
        widening = f"{score} (score), {orthogonal} (orthogonal)"
        limits = {
            "Standard deviation added by the transfer": added.sd
            * (added.sd > EXACT_FLOORS * fit.floor),
            "Cutoffs relative to the first instrument's": widening,
        }
        notes = [Note("Each standard was predicted by a transfer that was learned without it.")]
        if self.analysis.outcome.method == "offset" and added.share > _LARGE_SHARE:
            notes.append(
                Note('The instruments differ by more than an offset. Compare method="pds".')
            )
        return Printout(Report(self.title(), [Facts(self.overview()), Facts(limits), *notes]))

    def statistics(self) -> dict[str, Any]:
        fit = self.training
        figures: dict[str, Any] = {
            "method": fit.method,
            "transfer_method": self.analysis.outcome.method,
        }
        figures |= {"nobs": fit.nobs, "n_set_aside": int(fit.set_aside.sum())}
        return figures | {"slope": fit.model.slope, "bias": fit.model.bias} | held_out_figures(fit)
