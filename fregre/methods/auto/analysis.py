"""What follows from an automatic calibration: its intervals, errors and members."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from fregre.core.analysis import Analysis
from fregre.core.learner import Learned
from fregre.core.saved import INLINE, saved
from fregre.core.uncertainty import ErrorDistribution, Errors, Forecast, Uncertainty, standardise
from fregre.design.data import Data
from fregre.design.states import State, shaped
from fregre.methods.auto.average import LearnedAverage
from fregre.methods.auto.held_out import is_refitted
from fregre.methods.auto.model import AverageModel, ErrorModel
from fregre.numerics.arrays import Array
from fregre.numerics.scales import median, tau_scale

# Up to this many samples and rows, refits of the whole procedure set the width of intervals.
_FEW_SAMPLES, _FEW_ROWS = 50, 100


@saved("kernel variance", error_model=INLINE)
@dataclass(frozen=True)
class AutoUncertainty(Uncertainty):
    """All that intervals need besides the model."""

    error_model: ErrorModel
    average: AverageModel | None = None  # that a linear model was made from
    skewed: ErrorDistribution | None = None  # in standard errors; None for symmetric errors

    def forecast(self, model: Any, data: Data, error_scales: Array | float) -> Forecast:
        of_fit, of_response = self.error_model.variances(self.average or model, data)
        of_response = of_response * self.error_model.mean_weight * error_scales**2
        return Forecast(model.predict(data), np.sqrt(of_fit), np.sqrt(of_fit + of_response))

    def critical(self, interval: str, level: float) -> float:
        if self.skewed and interval == "prediction":
            return self.skewed.critical(level)
        return self.error_model.critical(interval, level)

    def bounds(self, critical: float) -> Array:
        return self.skewed.bounds(critical) if self.skewed else super().bounds(critical)


class AutoAnalysis(Analysis):
    @property
    def learned(self) -> LearnedAverage:
        return cast(LearnedAverage, self.training.learned)

    @property
    def average(self) -> AverageModel:
        """The members and their weights. A linear fit's file holds them beside its intervals."""
        return self.learned.average or self.uncertainty.average or self.training.model

    @property
    def residual_se(self) -> float:
        fit = self.training
        rows = fit.has_weight & ~fit.set_aside
        return float(median((self.learned.spreads / fit.error_scales)[rows]))

    def estimate_uncertainty(self) -> AutoUncertainty:
        """Among few samples some model fits chance, which only whole refits reveal."""
        fit, learned, errors = self.training, self.learned, self.learned.error_model
        is_small = fit.has_weight.sum() <= _FEW_ROWS and fit.n_groups <= _FEW_SAMPLES
        if is_small and is_refitted(fit.call.data):
            rows = ~fit.set_aside & ~np.isnan(fit.held_out)
            both = np.array([fit.y - fit.held_out, learned.errors])[:, rows]
            refitted, own = tau_scale(both / learned.spreads[rows]) if rows.any() else (1, 1)
            widening = float(refitted / own) if refitted > own > 0 else 1.0
            errors = replace(errors, factor=errors.factor * widening**2)
        typical = self.residual_se
        found = Errors.of(fit, self.standardised_residuals * typical).distribution()
        return AutoUncertainty(
            errors,
            None if learned.average is fit.model else learned.average,
            replace(found, sd=typical) if found.skew else None,
        )

    @property
    def standardised_residuals(self) -> Array:
        return standardise(self.learned.errors, self.learned.spreads, self.training.floor)

    def quick_errors(self) -> Array:
        return self.learned.errors

    @property
    def members(self) -> pd.DataFrame:
        average, layout = self.average, self.training.layout
        table = pd.DataFrame([member.about for member in average.members])
        table.insert(0, "weight", average.weights)
        names = [functional.name for functional in layout.functionals]
        positions = [member.about["position"] for member in average.members]
        table.insert(1, "curves", [", ".join(names) if j is None else names[j] for j in positions])
        unused = ["curves"] * (len(names) == 1) + ["covariates"] * (not layout.covariates)
        table = table.astype({"start": float, "end": float})
        return table.drop(columns=["position", *unused]).rename_axis("member")

    def workings(self) -> State:
        learned = self.learned
        held_out = {"errors": learned.errors, "spreads": learned.spreads}
        return {"average": held_out | {"emphasis": learned.emphasis, "tried": learned.tried}}

    @classmethod
    def restore_workings(cls, learned: Learned, state: State, data: Data) -> Learned:
        found = state["average"]
        return LearnedAverage(
            **vars(learned),
            # The file's calibration has these two.
            average=None,  # type: ignore[arg-type]
            error_model=None,  # type: ignore[arg-type]
            errors=shaped(found["errors"], len(data)),
            spreads=shaped(found["spreads"], len(data)),
            emphasis=tuple(found["emphasis"]),
            tried=int(found["tried"]),
        )
