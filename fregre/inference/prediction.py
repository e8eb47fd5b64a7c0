"""Intervals for new responses: what all kinds share, and those that assume normal errors."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from fregre.arguments import fraction
from fregre.curves.pairing import pair
from fregre.design.numbers import as_numbers
from fregre.display.report import Facts, Report, Table
from fregre.display.result import Column, Fact, Result, RowLabels
from fregre.display.sample_plots import draw_intervals
from fregre.methods.linear.bands import percent
from fregre.methods.linear.fit import linear_analysis_of
from fregre.numerics.arrays import Array
from fregre.results.given import require_training_data

_ROWS_SHOWN = 10


class Intervals(Result):
    """A prediction and its limits for each row."""

    predictions: Column[Any]
    lower: Column[Any]
    upper: Column[Any]
    _ids: Annotated[pd.Index, RowLabels()]
    _heading: str
    _response: str

    def plot(self, observed: Any = None, *, ax: Any = None) -> Any:
        """Draw the intervals, and the `observed` responses if given. Returns the axes."""
        values = self.to_frame().to_numpy()
        complete = ~np.isnan(values[:, 0])
        if observed is not None:
            observed = pair("observed", observed, self.predictions, "the intervals")
            observed = as_numbers("observed", observed)
            if observed.size != len(values):
                raise ValueError(
                    f"observed has {observed.size} values, but there are {len(values)} intervals."
                )
            observed = observed.ravel()[complete]
        limits = values[complete, :3].T
        return draw_intervals(limits, observed, main=self._heading, ylab=self._response, ax=ax)

    def _report(self) -> Report:
        table = Table(self.to_frame(), most_rows=_ROWS_SHOWN)
        return Report(self._heading, [Facts(self._facts()), table])


def interval_fields(
    rows: Any, limits: Array, kind: str, response: str
) -> tuple[Any, Any, Any, pd.Index, str, str]:
    """The fields of `Intervals`, from the (3, n) predictions and limits of the complete `rows`."""
    predictions, lower, upper = map(rows.label, limits, ("predictions", "lower", "upper"))
    return predictions, lower, upper, rows.ids, f"{kind} intervals", response


class PredictionIntervals(Intervals):
    """The result of `fregre_prediction_interval`.

    Attributes
    ----------
    predictions, lower, upper, prediction_se : shape (n,)
        Arrays, or Series for pandas input. They are NaN where a formula's variable is missing.
    confidence_level, t_critical : float
    residual_se : float
        The standard deviation of a clean sample's error.
    """

    prediction_se: Column[Any]
    confidence_level: float
    residual_se: Annotated[float, Fact("Residual standard error")]
    t_critical: Annotated[float, Fact("t critical")]


def fregre_prediction_interval(
    model: Any,
    train_data: Any = None,
    new_data: Any = None,
    confidence: float = 0.95,
    *,
    scalar_covariates: Any = None,
) -> PredictionIntervals:
    """Intervals for the responses of new clean samples, as R's ``fregre.prediction.interval``.

    They are ŷ ± t·√(s² + var(ŷ)), the same as ``model.predict(interval="prediction")``. For a
    robust fit, s leaves out the outliers, and t grows if the other residuals have heavy tails.
    Unless the fit is R's least squares, skewed errors move both limits towards their long tail.

    Parameters
    ----------
    model : FregreRobust
    train_data : optional
        The training data, which R needs. It may be left out.
    new_data : FData, array_like, DataFrame or dict, optional
        As for `FregreRobust.predict`. By default the training data.
    confidence : float
        The coverage.
    scalar_covariates : array_like of shape (n, q), optional
        Of the new rows, if a matrix call had covariates.

    Returns
    -------
    PredictionIntervals

    Examples
    --------
    >>> from fregre import datasets, fregre_huber, fregre_prediction_interval
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> round(fregre_prediction_interval(fit, new_data=nir[:2]).t_critical, 2)
    1.97
    """
    analysis, confidence = linear_analysis_of(model), fraction("confidence", confidence)
    fit, uncertainty = analysis.training, analysis.uncertainty
    require_training_data(fit, train_data, "train_data", "Pass new samples as new_data=.")
    new = model._read(new_data, scalar_covariates, name="new_data")
    forecast = analysis.forecast() if new is None else analysis.calibration().forecast(new.data)
    limits = uncertainty.limits(forecast, "prediction", confidence).T
    rows = fit if new is None else new
    return PredictionIntervals(
        *interval_fields(rows, limits, f"{percent(1 - confidence)} prediction", fit.response),
        prediction_se=rows.label(forecast.prediction_se, "prediction_se"),
        confidence_level=confidence,
        t_critical=uncertainty.critical("prediction", confidence),
        residual_se=analysis.residual_se,
    )
