"""A fit without its training rows: transferred to another instrument, or loaded without data."""

from dataclasses import dataclass, fields
from typing import Any, NoReturn

from fregre.core.learner import Model
from fregre.core.uncertainty import Uncertainty
from fregre.design.data import Data, Reader
from fregre.design.layout import Layout
from fregre.display.report import Printable, Report
from fregre.results.trained import Trained


class NoDataError(ValueError, AttributeError):
    """A result needs training rows that the fit lacks. To `hasattr`, the fit does not have it."""


@dataclass(frozen=True, repr=False)
class Printout(Printable):
    """A summary that is only there to be read."""

    report: Report

    def _report(self) -> Report:
        return self.report


@dataclass(frozen=True)
class Calibration:
    """All that it takes to predict, bound and screen new rows. `Trained` has the same names."""

    method: str
    formula: str | None
    response: str
    is_robust: bool
    layout: Layout
    reader: Reader
    model: Model
    uncertainty: Uncertainty
    curve_limits: Any  # `CurveLimits` or `TransferredLimits`
    floor: float
    typical_variance: float
    weights_column: str | None
    mean_row: Data

    @classmethod
    def of(cls, fit: Trained) -> "Calibration":
        return cls(*(getattr(fit, field.name) for field in fields(cls)))


class Serving(Trained):
    """Answers from a `Calibration`, and says why it cannot answer the rest."""

    lack: str  # why there are no training rows, and what to do about it

    # Plain attributes here, in place of what `Trained` derives from its call and learner.
    layout: Any = None
    is_robust: Any = None
    reader: Any = None

    def __init__(self, calibration: Calibration) -> None:
        vars(self).update(vars(calibration), inputs=None)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise NoDataError(f"This needs the training data, and {self.lack}")
