"""Fits that predict, and know their error from held-out rows alone: ridge and kernel regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fregre.core.curve_limits import principal_design
from fregre.core.learner import Model
from fregre.core.uncertainty import ErrorLaw, Forecast, held_out_law
from fregre.design.data import Data
from fregre.design.learned import Design
from fregre.errors import RankError
from fregre.methods.neighbours import FIXED, LOCAL, NeighboursModel
from fregre.methods.ridge import Ridge, RidgeModel
from fregre.numerics.arrays import Array
from fregre.numerics.scales import clean_spread
from fregre.results.trained import Trained


@dataclass(frozen=True)
class HeldOutUncertainty:
    """Every new sample gets the error of the held-out ones."""

    law: ErrorLaw

    def forecast(self, model: Model, data: Data, error_scales: Array | float) -> Forecast:
        errors = np.broadcast_to(self.law.sd * error_scales, len(data))
        return Forecast(model.predict(data), np.full(len(data), np.nan), errors)

    def critical(self, interval: str, level: float) -> float:
        if interval == "confidence":
            raise ValueError(
                "This fit shrinks its predictions by an unknown amount, so it has no confidence "
                'interval. Use interval="prediction", or fit with basis="smooth".'
            )
        return self.law.critical(level)


class TrainedPlain(Trained):
    @cached_property
    def uncertainty(self) -> HeldOutUncertainty:
        errors = (self.y - self.held_out)[~np.isnan(self.held_out)]
        if not len(errors):
            raise RankError("No fold could be fitted, so the error of a new sample is unknown.")
        return HeldOutUncertainty(held_out_law(errors, self.n_groups, self.floor, False, True))

    @property
    def standardised_residuals(self) -> Array:
        errors = np.where(np.isnan(self.held_out), self.residuals, self.y - self.held_out)
        centre, spread, _ = clean_spread(errors, 0, self.floor)
        return self.standardise(errors - centre, spread)

    def principal_design(self) -> Design:
        layout = self.layout.with_ncomp({0: "cv"})  # type: ignore[dict-item]
        return principal_design(layout, self.call.data, ~self.set_aside)


class TrainedRidge(TrainedPlain):
    model: RidgeModel
    learner: Ridge

    @property
    def sr2(self) -> float:
        return float(self.residuals @ self.residuals) / max(self.nobs - self.model.freedom, 1)

    def facts(self) -> dict[str, Any]:
        basis = self.learner.nbasis and f"{self.learner.nbasis} of type {self.learner.kind}"
        facts = {"Basis functions": basis or "one for each grid point"}
        return facts | {"Lambda": self.learner.penalty, "Degrees of freedom": self.model.freedom}


class TrainedNeighbours(TrainedPlain):
    model: NeighboursModel

    @cached_property
    def mdist(self) -> Array:
        return self.model.training_distances()

    @cached_property
    def fitted_values(self) -> Array:
        """Each row's own response is left out, as in R."""
        return self.model.average(self.model.held_out(self.mdist), self.model.rows.scalars)

    @cached_property
    def features(self) -> Array:
        return self.features_of(self.model.rows)

    @property
    def sr2(self) -> float:
        return float(np.mean(self.residuals**2))

    @property
    def h_opt(self) -> float | None:
        return self.model.bandwidth if self.model.settings.smoother == FIXED else None

    @property
    def k_opt(self) -> Any:
        counts = self.model.counts
        return counts if counts is None or self.model.settings.smoother == LOCAL else int(counts[0])

    def facts(self) -> dict[str, Any]:
        settings, counts = self.model.settings, self.model.counts
        facts = {"Smoother": settings.smoother, "Kernel": settings.kernel}
        if counts is None:
            return facts | {"Bandwidth": self.model.bandwidth}
        return facts | {"Neighbours": " to ".join(map(str, sorted({counts.min(), counts.max()})))}
