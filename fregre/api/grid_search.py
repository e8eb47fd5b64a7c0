"""What the twins of R's ridge and kernel regressions share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fregre.api.calls import read_call
from fregre.api.methods import make_method
from fregre.arguments import positive_number, whole_number
from fregre.core.splits import balanced_folds, splits
from fregre.design.data import Call, Data
from fregre.display.report import Facts, Printable, Report, Table
from fregre.display.summary_plots import draw_error_curve
from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True, repr=False, eq=False)
class GridSearch(Printable):
    """The cross-validated error at each of some values of one setting."""

    _setting: ClassVar[str]
    _values: Array
    cv_errors: Array
    cv_se: Array
    model: Any

    @property
    def _best(self) -> float:
        return float(self._values[self.cv_errors.argmin()])

    def to_frame(self) -> pd.DataFrame:
        """A row for each value tried."""
        columns = {self._setting: self._values, "cv_error": self.cv_errors, "cv_se": self.cv_se}
        return pd.DataFrame(columns)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the curve with its standard errors, and return the axes."""
        axes = draw_error_curve(
            self._values,
            {self._setting: self.cv_errors},
            spread=self.cv_se,
            best=self._best,
            main="Cross-validation",
            xlab=self._setting,
            ylab="Mean squared error",
            ax=ax,
        )
        axes.set_xscale("log" if self._values.min() > 0 else "linear")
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


def fold_errors(
    data: Data, kfold: int, seed: int | None, predict: Callable[[Rows, Rows], Array]
) -> tuple[Array, Array]:
    """The mean and standard error of the folds' MSEs. `predict(train, test)` is (L, len(test))."""
    folds = balanced_folds(data, whole_number("kfold", kfold, 2), seed)
    errors = np.array(
        [
            np.mean((predict(train, test) - data.y[test]) ** 2, axis=1)
            for train, test in splits(folds)
        ]
    )
    return errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(len(errors))


def read_plain(function: str, fdataobj: Any, y: Any, groups: Any) -> Call:
    """Curves and a response. As in R, rows are independent unless `groups` says otherwise."""
    if isinstance(fdataobj, str):
        raise TypeError(f"{function} takes curves and a response. For a formula, use fregre_auto.")
    return read_call(make_method("lm"), fdataobj, y, None, 1, groups=groups)
