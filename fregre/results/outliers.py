"""Which samples are unusual, and in what way."""

import numpy as np
import pandas as pd

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.curve_limits import NEW_DISTANCES
from fregre.core.uncertainty import LEVEL, standardise
from fregre.design.data import Samples
from fregre.numerics.arrays import Array, Mask

RESIDUAL_CUTOFF = 3.0
KINDS = (
    "regular",
    "bad response",
    "unusual curve that fits",
    "unusual curve that does not fit",
    "unusual covariate",
    "unusual curve",
    "incomplete",
    "outside the calibrated range",
)
_COVARIATE, _WITHOUT_RESPONSE, _INCOMPLETE, _OUTSIDE_RANGE = 4, 5, 6, 7

# Rejections bunch when a fifth of the range holds more than chance would put there this often.
_END_SHARE = 0.2
_BUNCHING_CHANCE = 0.005


def training_outliers(analysis: Analysis) -> pd.DataFrame:
    """The table of `Fit.outliers` for the training samples."""
    limits, distances, cutoffs = analysis.own_distances
    fit, residuals = analysis.training, analysis.standardised_residuals
    misfit = np.abs(residuals) > RESIDUAL_CUTOFF
    if len(np.unique(fit.y)) == 2 and not fit.call.classes:
        # The smaller of two classes is no error.
        residuals = standardise(fit.residuals, float(np.sqrt(np.mean(fit.residuals**2))), fit.floor)
        misfit[:] = False
    rejected = fit.set_aside & fit.has_weight
    unusual = (distances > cutoffs).any(axis=1) | (rejected & ~misfit)
    kinds = np.where(limits.unusual_covariates(fit.call.data), _COVARIATE, 2 * unusual + misfit)
    return _table(
        np.column_stack([residuals, fit.robust_weights, distances, kinds]), cutoffs, fit.ids
    )


def new_outliers(fit: Calibration, new: Samples) -> pd.DataFrame:
    """The same table for new samples. Their responses are checked too, where they have them."""
    data, limits = new.data, fit.curve_limits
    distances, cutoffs = limits.distances(data)
    unusual, residuals = (distances > cutoffs).any(axis=1), np.full(len(data), np.nan)
    misfit = np.zeros(len(data), bool)
    if data.y is not None:
        forecast = fit.forecast(data)
        errors = data.y - forecast.fit - forecast.offset
        residuals = standardise(errors, forecast.prediction_se, fit.floor)
        # A remote curve has a large standard error already, so it must stay within its interval.
        within = min(fit.uncertainty.critical("prediction", LEVEL), RESIDUAL_CUTOFF)
        misfit = np.where(
            unusual, _beyond(fit, residuals, within), _beyond(fit, residuals, RESIDUAL_CUTOFF)
        )
    kinds = 2 * unusual + misfit
    kinds[unusual & np.isnan(residuals)] = _WITHOUT_RESPONSE
    kinds[~unusual & limits.outside_range(fit.model.predict(data))] = _OUTSIDE_RANGE
    kinds[limits.unusual_covariates(data)] = _COVARIATE
    values = np.column_stack([residuals, np.full(len(data), np.nan), distances, kinds])
    return _table(new.restore(values), cutoffs, new.ids)


def _beyond(fit: Calibration, residuals: Array, cutoff: float) -> Mask:
    """The residuals beyond ±`cutoff`, but for those that a long tail of the errors explains."""
    low, high = fit.uncertainty.bounds(cutoff)
    return (np.abs(residuals) > cutoff) & ((residuals < low) | (residuals > high))


def _table(values: Array, cutoffs: Array, ids: pd.Index) -> pd.DataFrame:
    """From residuals, weights, distances and the position of each kind in `KINDS`."""
    names = NEW_DISTANCES[: len(cutoffs)]
    table = pd.DataFrame(values[:, :-1], ids, ["std_residual", "weight", *names])
    kinds = np.nan_to_num(values[:, -1], nan=_INCOMPLETE).astype(int)
    table["kind"], table["flagged"] = np.array(KINDS)[kinds], kinds > 0
    limits = dict(zip(names, cutoffs.tolist(), strict=True))
    table.attrs["cutoffs"] = {"std_residual": RESIDUAL_CUTOFF, **limits}
    return table


def bunched_end(analysis: Analysis) -> str | None:
    """The end of the range, "low" or "high", at which the rejected samples bunch, if they do.

    Outliers in y put themselves at one end of y. So the range is that of the fitted values,
    where only a fault of the model gathers them.
    """
    from scipy.special import bdtrc

    fit = analysis.training
    rejected = (np.abs(analysis.standardised_residuals) > RESIDUAL_CUTOFF) | fit.set_aside
    places = (np.argsort(np.argsort(fit.fitted_values)) + 0.5)[rejected] / fit.nobs
    for end, count in (("high", sum(places > 1 - _END_SHARE)), ("low", sum(places < _END_SHARE))):
        if 2 * count > len(places) and bdtrc(count - 1, len(places), _END_SHARE) < _BUNCHING_CHANCE:
            return end
    return None
