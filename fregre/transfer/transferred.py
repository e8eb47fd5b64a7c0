"""A transferred fit. Its rows are the standards. This module is also its `Printer`."""

from typing import Any

import numpy as np

from fregre.design.data import Call, Samples
from fregre.display.report import Facts, Note, Report, format_value
from fregre.numerics.scales import EXACT_FLOORS
from fregre.results.outliers import training_outliers
from fregre.results.printouts import held_out_facts, held_out_figures
from fregre.results.serving import Calibration, Printout, Serving
from fregre.results.validation import LEVEL, Validation
from fregre.transfer.procedure import Outcome

# A transfer that accounts for this share of a new sample's variance raises the error by a seventh.
_LARGE_SHARE = 0.25


class Transferred(Serving):
    curve_limits: Any
    lack = "a transferred fit holds only its standards. Use the fit that it was made from."

    def __init__(self, calibration: Calibration, standards: Samples, outcome: Outcome) -> None:
        super().__init__(calibration)
        self.call = Call(self.layout, standards, self.reader, self.response, self.formula)
        self.outcome, self.transfer_method = outcome, outcome.method
        self.held_out, self.set_aside = outcome.held_out, outcome.set_aside
        self.own_distances = self.curve_limits, outcome.distances, self.curve_limits.cutoffs
        self.y, self.prior_weights = standards.data.y, None
        self.nobs, self.n_dropped = len(standards.data), len(standards) - len(standards.data)
        groups = standards.data.groups
        self.groups = None if groups is None or groups.max() + 1 == self.nobs else groups

    @property
    def samples(self) -> Samples:
        return self.call.samples

    def validation(self) -> Validation:
        limits = self.limits(self.forecast(None), "prediction", LEVEL)
        limits += (self.held_out - limits[:, 0])[:, None]
        source = "Held-out standards"
        if not self.outcome.has_references:
            source += ", against the first instrument's predictions"
        elif self.outcome.n_seen:
            source += f", of which {self.outcome.n_seen} were in the training set"
        flagged = training_outliers(self)["flagged"].to_numpy()
        return Validation.score(self.y, limits, flagged, self.ids, self.response, source)


def headline(fit: Transferred) -> str:
    return f"<TransferredFit {fit.method}: by {fit.transfer_method}, from {fit.nobs} standards>"


def _facts(fit: Transferred) -> dict[str, Any]:
    dropped = f" ({fit.n_dropped} dropped for missing values)" if fit.n_dropped else ""
    facts: dict[str, Any] = {"Formula": fit.formula} if fit.formula else {}
    facts |= {"Transfer": fit.transfer_method, "Standards": f"{fit.nobs}{dropped}"}
    if fit.set_aside.any():
        facts["Set aside"] = ", ".join(map(str, fit.ids[fit.set_aside]))
    model: Any = fit.model
    if model.slope != 1:
        facts["Slope"] = model.slope
    if model.bias:
        facts["Added to predictions"] = model.bias
    against = "reference values" if fit.outcome.has_references else "first instrument"
    error = held_out_facts(fit)["RMSECV"]
    if fit.outcome.n_seen:
        error += f" (optimistic: {fit.outcome.n_seen} standards were in the training set)"
    return facts | {f"RMSECV against the {against}": error}


def short_report(fit: Transferred) -> Report:
    return Report(f"Transferred Calibration ({fit.method})", [Facts(_facts(fit))])


def summarise(fit: Transferred) -> Printout:
    report, first = short_report(fit), fit.curve_limits.inner.distances(fit.mean_row)[1]
    widening = map(format_value, np.round(fit.curve_limits.cutoffs / first, 2))
    added = fit.uncertainty.prediction.sd
    limits = {
        "Standard deviation added by the transfer": added * (added > EXACT_FLOORS * fit.floor),
        "Cutoffs relative to the first instrument's": "{} (score), {} (orthogonal)".format(
            *widening
        ),
    }
    notes = [Note("Each standard was predicted by a transfer that was learned without it.")]
    if fit.transfer_method == "offset" and fit.uncertainty.prediction.share > _LARGE_SHARE:
        notes.append(Note('The instruments differ by more than an offset. Compare method="pds".'))
    return Printout(Report(report.title, [*report.sections, Facts(limits), *notes]))


def statistics(fit: Transferred) -> dict[str, Any]:
    model: Any = fit.model
    figures = {"method": fit.method, "transfer_method": fit.transfer_method, "nobs": fit.nobs}
    figures |= {"n_set_aside": int(fit.set_aside.sum()), "slope": model.slope, "bias": model.bias}
    return figures | held_out_figures(fit)
