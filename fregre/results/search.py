"""The result of the twins of fdars that cross-validate one setting over given values."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.core.learner import Candidates, ErrorCurve, Learner
from fregre.core.tuning import Search, Tuned
from fregre.design.data import Data
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.summary_plots import draw_error_curve
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.threads import one_thread


@dataclass(frozen=True, repr=False, eq=False)
class GridSearch(Printable):
    """The cross-validated error at each of some values of one setting."""

    _setting: ClassVar[str]
    _values: Array
    cv_errors: Array
    cv_se: Array
    model: Any

    @property
    def _best(self) -> Any:
        return self._values[self.cv_errors.argmin()].item()

    def to_frame(self) -> pd.DataFrame:
        """A row for each value tried."""
        columns = {self._setting: self._values, "cv_error": self.cv_errors, "cv_se": self.cv_se}
        return pd.DataFrame(columns)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the RMSECV with its standard errors, and return the axes."""
        rmsecv = np.sqrt(self.cv_errors)
        axes = draw_error_curve(
            self._values,
            {self._setting: rmsecv},
            spread=np.sqrt(self.cv_errors + self.cv_se) - rmsecv,
            best=self._best,
            main="Cross-validation",
            xlab=self._setting,
            ylab="RMSECV",
            ax=ax,
        )
        if self._values.dtype.kind == "f" and self._values.min() > 0:
            axes.set_xscale("log")
        return axes

    def _report(self) -> Report:
        best = Facts({f"Optimal {self._setting}": self._best})
        table = Table(self.to_frame(), show_index=False)
        return Report(f"Cross-validation of {self._setting}", [best, table])


def values_to_try(name: str, values: Any, allow_zero: bool = False) -> Array:
    """A user's list of settings, checked."""
    if not np.size(values):
        raise ValueError(f"{name} is empty. Give the values to try, or leave it out.")
    each = np.ravel(values).tolist()
    return np.array([0.0 if allow_zero and v == 0 else positive_number(name, v) for v in each])


def cross_validate(
    learner: Learner, candidates: Candidates, data: Data, kfold: int, seed: int | None
) -> ErrorCurve:
    """One round of a search over the given candidates."""
    tuned = Tuned(learner, nfold=whole_number("kfold", kfold, 2), seed=seed)
    with one_thread:
        return Search(tuned, data).run(learner, candidates)[1]
