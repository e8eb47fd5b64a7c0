"""Several fits side by side, scored on samples that they have not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.learner import out_of_fold
from fregre.core.refits import count_failed
from fregre.core.splits import balanced_folds
from fregre.core.tuning import TRIMMED_SHARE, trimmed_mean
from fregre.design.data import Call
from fregre.display.report import Note, Printable, Report, Table
from fregre.display.summary_plots import draw_bars
from fregre.numerics.arrays import Array
from fregre.results.fit import Fit
from fregre.results.given import only
from fregre.results.validating import OUTER_SEED


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """Out-of-fold errors of several methods.

    Attributes
    ----------
    table : DataFrame
        A row for each method: ``ncomp``, ``rmse``, ``trimmed_rmse``, ``mae`` and ``n_failed``.
        For classes, ``error_rate`` takes the place of the three errors.
    predictions : DataFrame
        The out-of-fold predictions, a column for each method.
    fits : dict of Fit
        Each method's fit to all rows.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    fits: dict[str, Fit]

    def to_frame(self) -> pd.DataFrame:
        """A row for each method."""
        return self.table.copy()

    def plot(self, *, ax: Any = None) -> Any:
        """Draw plain and trimmed error as bars, and return the axes."""
        names = {"rmse": "RMSE", "trimmed_rmse": "Trimmed RMSE", "error_rate": "Error rate"}
        values = {names[key]: each.to_numpy() for key, each in self.table.filter(names).items()}
        labels = list(self.table.index)
        return draw_bars(labels, values, main="Methods", xlab="Out-of-fold error", ax=ax)

    def _report(self) -> Report:
        note = Note(
            f"trimmed_rmse leaves out each method's largest {TRIMMED_SHARE:.0%} of errors. If "
            "some samples are outliers, it is the column to go by."
        )
        return Report("Out-of-fold errors", [Table(self.table), *[note] * ("rmse" in self.table)])


def on_common_rows(call: Call, calls: Sequence[Call]) -> Call:
    """The call without the rows that any of `calls` lacks, so that their errors are comparable."""
    if len(responses := dict.fromkeys(each.response for each in calls)) > 1:
        raise ValueError(
            f"The formulas must have the same response; got {list(responses)}. To compare "
            "transformations of a response, use validate(back_transform=True) on each fit."
        )
    masks = [each.samples.complete for each in calls if each.samples.complete is not None]
    if not masks:
        return call
    kept, labels = call.samples.of_complete(np.all(masks, axis=0)), call.group_labels
    labels = None if labels is None else labels[kept]
    return replace(call, samples=only(call.samples, kept), group_labels=labels)


def compare(named_fits: Iterable[tuple[str, Fit]], nfold: int) -> Comparison:
    """Refit each one in the same folds, with the settings that it ended with."""
    fits, predictions, rows, folds = {}, {}, {}, None
    for name, fit in named_fits:
        fits[name], training = fit, fit._training
        if len({bool(each._calibration.classes) for each in fits.values()}) > 1:
            raise ValueError(
                f"Of the methods {next(iter(fits))!r} and {name!r}, one predicts classes and the "
                "other numbers, so their errors cannot be compared. Compare each kind by itself."
            )
        data = training.call.data
        if folds is None:
            folds = balanced_folds(training.data_for_folds, nfold, OUTER_SEED)
        found = predictions[name] = out_of_fold(
            training.learner, data, folds, what=f"folds of {name!r}"
        )
        scored = ~np.isnan(found) & training.has_weight
        scores = _scores((data.y - found)[scored])
        if classes := training.call.classes:
            # A logistic model predicts the probability of code 1, so rounding gives its class.
            predictions[name] = classes.decode(found.round())
            scores = {"error_rate": pd.Series(found.round() != data.y)[scored].mean()}
        rows[name] = {
            "ncomp": sum(training.layout.ncomps) if hasattr(fit, "ncomp") else np.nan,
            **scores,
            "n_failed": count_failed(found, folds),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
    return Comparison(table, pd.DataFrame(predictions, training.index), fits)


def _scores(errors: Array) -> dict[str, float]:
    if not len(errors):
        return dict.fromkeys(("rmse", "trimmed_rmse", "mae"), np.nan)
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "trimmed_rmse": float(np.sqrt(trimmed_mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
    }
