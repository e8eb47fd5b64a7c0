"""What an automatic calibration knows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fregre.core.curve_limits import principal_design
from fregre.core.learner import out_of_fold
from fregre.core.splits import assign_folds, count_samples, generator
from fregre.core.uncertainty import Forecast
from fregre.design.data import Data
from fregre.design.learned import Design
from fregre.methods.auto.average import LearnedAverage
from fregre.methods.auto.model import AverageModel, ErrorModel
from fregre.methods.auto.table import in_standard_order
from fregre.numerics.arrays import Array
from fregre.numerics.scales import tau_scale
from fregre.results.trained import Trained

# Up to this many rows, the screen and the weights can fit chance, so whole refits give the error.
REFITTED_ROWS = 300
FOLDS = 10
# Up to this many independent samples and rows, those refits also set the width of intervals.
_FEW_SAMPLES, _FEW_ROWS = 50, 100


@dataclass(frozen=True)
class AutoUncertainty:
    """All that intervals need besides the model."""

    error_model: ErrorModel

    def forecast(self, model: AverageModel, data: Data, error_scales: Array | float) -> Forecast:
        of_fit, of_response = self.error_model.variances(model, data)
        of_response = of_response * self.error_model.mean_weight * error_scales**2
        return Forecast(model.predict(data), np.sqrt(of_fit), np.sqrt(of_fit + of_response))

    def critical(self, interval: str, level: float) -> float:
        return self.error_model.critical(interval, level)


class TrainedAuto(Trained):
    learned: LearnedAverage
    model: AverageModel

    @cached_property
    def uncertainty(self) -> AutoUncertainty:
        """Among few samples some model fits chance, which only whole refits reveal."""
        errors = self.learned.error_model
        if not self.is_refitted or self._sizes[0] > _FEW_ROWS or self._sizes[1] > _FEW_SAMPLES:
            return AutoUncertainty(errors)
        rows = ~self.set_aside & ~np.isnan(self.held_out)
        both = np.array([self.y - self.held_out, self.learned.errors])[:, rows]
        refitted, own = tau_scale(both / self.learned.spreads[rows]) if rows.any() else (1, 1)
        widening = float(refitted / own) if refitted > own > 0 else 1.0
        return AutoUncertainty(replace(errors, factor=errors.factor * widening**2))

    def forecast(self, data: Data | None) -> Forecast:
        rows = self.samples.data if data is None else data
        return self.uncertainty.forecast(self.model, rows, self.error_scales(data))

    def critical(self, interval: str, level: float) -> float:
        return self.uncertainty.critical(interval, level)

    @property
    def standardised_residuals(self) -> Array:
        return self.standardise(self.learned.errors, self.learned.spreads)

    @property
    def is_refitted(self) -> bool:
        """Whether `held_out` comes from refits, and not from each member's closed form."""
        rows, samples = self._sizes
        return rows <= REFITTED_ROWS and samples >= FOLDS

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """How many rows have weight, and how many independent samples they are."""
        rows = self.weighted_rows
        return len(rows), count_samples(self.groups, rows)

    @cached_property
    def held_out(self) -> Array:
        rows, predictions = self.weighted_rows, np.full(self.nobs, np.nan)
        if not self.is_refitted:
            predictions[rows] = (self.y - self.learned.errors)[rows]
            return predictions
        data = self.samples.data.take(rows)
        units = np.arange(len(data)) if data.groups is None else data.groups
        # Each sample is dealt by the place of its first row in the standard order.
        places = np.unique(units[in_standard_order(data, np.arange(len(data)))], return_index=True)[
            1
        ]
        folds = assign_folds(len(places), FOLDS, generator(None), strata=places[None])[units]
        predictions[rows] = out_of_fold(self.learner, data, folds, progress=True, quiet=True)
        return predictions

    def principal_design(self) -> Design:
        open_sizes = dict.fromkeys(range(len(self.layout.functionals)), "cv")
        layout = self.layout.with_ncomp(open_sizes)  # type: ignore[arg-type]
        return principal_design(layout, self.call.data, ~self.set_aside)

    @property
    def members(self) -> pd.DataFrame:
        table = pd.DataFrame([member.about for member in self.model.members])
        table.insert(0, "weight", self.model.weights)
        names = [functional.name for functional in self.layout.functionals]
        positions = [member.about["position"] for member in self.model.members]
        table.insert(1, "curves", [", ".join(names) if j is None else names[j] for j in positions])
        unused = ["curves"] * (len(names) == 1) + ["covariates"] * (not self.layout.covariates)
        table = table.astype({"start": float, "end": float})
        return table.drop(columns=["position", *unused]).rename_axis("member")
