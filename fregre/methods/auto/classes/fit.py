"""What users get from `fregre_auto` for classes, and what it prints."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.classes import NoIntervals, label_residuals, likeliest, own_probabilities
from fregre.core.curve_limits import Limits
from fregre.core.learner import Learned
from fregre.curves import FData, fdata
from fregre.curves.labels import name_rows
from fregre.design.data import Data, Samples
from fregre.design.states import State, shaped
from fregre.display.report import Note
from fregre.display.sample_plots import draw_samples
from fregre.methods.auto.analysis import AutoAnalysis
from fregre.methods.auto.classes.learner import LearnedClasses
from fregre.methods.auto.fit import OVERVIEW, member_panels
from fregre.methods.auto.model import AverageModel
from fregre.methods.auto.printouts import AutoPrinter
from fregre.methods.linear.fit import beta_curve
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array, Mask
from fregre.results.class_fit import ClassFit
from fregre.results.class_validation import ClassValidation
from fregre.results.equation import equation
from fregre.results.fit import Figure
from fregre.results.plots import plot_panels

# From this probability of being wrong a label is named, even if its row stays in the fit.
_WORTH_CHECKING = 0.2


class ClassAverageAnalysis(AutoAnalysis):
    learned: Any

    @property
    def average(self) -> AverageModel:
        return self.training.model.scores

    @property
    def standardised_residuals(self) -> Array:
        return label_residuals(self.learned.probabilities, self.training.y)

    def estimate_uncertainty(self) -> Any:
        return NoIntervals()

    def curve_limits(self) -> Limits:
        return self.own_distances[0]

    def held_out_validation(self) -> ClassValidation:
        """The score of the members' own held-out probabilities, which needs no refit."""
        fit = self.training
        codes, flagged = np.where(fit.has_weight, fit.y, np.nan), np.zeros(fit.nobs, bool)
        given = codes, self.learned.probabilities, flagged, fit.ids
        return ClassValidation.score(fit.call.classes, *given, fit.response, "Held-out samples")

    def workings(self) -> State:
        names = "probabilities", "wrong", "emphasis", "tried"
        return {"classes": {name: getattr(self.learned, name) for name in names}}

    @classmethod
    def restore_workings(cls, learned: Learned, state: State, data: Data) -> Learned:
        found = state["classes"]
        probabilities = shaped(found["probabilities"], len(data), data.nclasses)
        more: State = {"emphasis": tuple(found["emphasis"]), "tried": int(found["tried"])}
        wrong = shaped(found["wrong"], len(data))
        return LearnedClasses(**vars(learned), probabilities=probabilities, wrong=wrong, **more)


class ClassAveragePrinter(AutoPrinter):
    analysis: ClassAverageAnalysis

    def title(self) -> str:
        return "Automatic Classification"

    def statistics(self) -> dict[str, Any]:
        scores = self.analysis.held_out_validation().figures.iloc[0, 1:].to_dict()
        return {"method": "auto", "nobs": self.training.nobs, **self.figures(), **scores}

    def error_facts(self) -> dict[str, str]:
        found = self.analysis.held_out_validation()
        return {
            "Held-out accuracy": f"{found.accuracy:.3f} ({found.balanced_accuracy:.3f} balanced)",
            "Held-out Brier score": f"{found.brier:.3f}",
            "Source": "held-out predictions of the members; validate() refits the whole procedure",
        }

    def notes(self) -> list[Note]:
        alone = self.training.ids[np.isnan(self.training.held_out) & self.training.has_weight]
        text = "A class with only one sample or group may never be predicted. That applies to"
        return [Note(f"{text} {name_rows(alone)}.")] if len(alone) else []


class FregreAutoClasses(ClassFit):
    """An average of linear and kernel models that tells classes apart.

    Attributes
    ----------
    classes : Index
        The labels, in the order of the columns of probabilities.
    members, set_aside, groups, prior_weights, nobs, n_dropped, method, call, formula
        As in `FregreAuto`. A member's ``rmse`` is that of the 0/1 indicators of the classes.
    beta_t : FData
        With ``linear=True``, the coefficient curves of the first curves; see `beta`.
    y, fitted_values, residuals : shape (n,)
        The given label, the predicted one, and one less the probability of the given one. The
        models have seen these rows. `summary`, `outliers` and `validate` use held-out rows.

    Examples
    --------
    >>> from fregre import datasets, fregre_auto
    >>> meat = datasets.load_tecator()
    >>> fregre_auto("I(fat > 20) ~ spectra", meat[:60]).predict(meat[172:175])
    array([ True,  True, False])
    """

    _analysis_type, _printer_type = ClassAverageAnalysis, ClassAveragePrinter
    _reported_panels = OVERVIEW

    members = Figure(lambda fit: fit._analysis.members)

    @property
    def beta_t(self) -> FData:
        try:
            return self.beta()
        except ValueError as error:
            raise AttributeError(error) from None

    def _suspect_labels(self) -> Mask:
        return super()._suspect_labels() | (self._analysis.learned.wrong > _WORTH_CHECKING)

    def _outliers(self, new: Samples | None) -> pd.DataFrame:
        found = self._analysis.learned.probabilities if new is None else self._probabilities(new)
        table = super()._outliers(new)
        table["looks_like"] = np.asarray(self._labels(likeliest(found), new, "looks_like"))
        return table

    def _logits(self) -> dict[Any, LinearModel]:
        if not (logits := self._calibration.model.logits):  # type: ignore[attr-defined]
            raise ValueError(
                "Only a fit with linear=True has coefficients. Refit with that option."
            )
        return dict(zip(self.classes[-len(logits) :], logits, strict=True))

    def beta(self, term: str | None = None) -> FData:
        """With ``linear=True``, a coefficient curve for each class, with the labels as ids.

        Two classes have one curve, for the log odds of the second. `term` names the curves.
        """
        curves = [beta_curve(model, term) for model in self._logits().values()]
        values, first = np.vstack([each.data for each in curves]), curves[0]
        beta = fdata(values, first.argvals, names=first.names, id=list(self._logits()))
        return beta.with_quadrature(first.quadrature)  # type: ignore[arg-type]

    def equation(self, preprocessed: bool = False) -> pd.DataFrame:
        """With ``linear=True``, the table of `Fit.equation` for each ``class`` in turn.

        The probabilities are the softmax of the classes' dot products. Two classes have one
        equation, for the log odds of the second.
        """
        tables = (
            equation(replace(self._calibration, model=model), preprocessed).assign(**{"class": k})
            for k, model in self._logits().items()
        )
        return pd.concat(tables, ignore_index=True)

    def plot(
        self, which: str | Sequence[str] | None = None, *, term: str | None = None, ax: Any = None
    ) -> Any:
        """Draw "held_out" (the confusion matrix), "outliers", "range" or "members"; by default all.

        The arguments and the result are those of `FregreAuto.plot`.
        """
        panels = {
            "held_out": self._analysis.held_out_validation().plot,
            "outliers": self._draw_labels,
            **member_panels(self._analysis, term),
        }
        return plot_panels(panels, which or list(panels), ax)

    def _draw_labels(self, ax: Any) -> Any:
        fit, table = self._training, self._outliers(None)
        own = own_probabilities(self._analysis.learned.probabilities, fit.y)
        marks = {"flagged": table["flagged"], "labels": fit.ids, "groups": pd.Categorical(self.y)}
        names: Any = {"main": "Labels", "xlab": "Sample", "ylab": "Held-out probability"}
        return draw_samples(np.arange(fit.nobs), own, ax=ax, **marks, **names)
