"""Which samples are unusual, and in what way."""

import numpy as np
import pandas as pd

from fregre.design.data import Data, Samples
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.distances import (
    distance_cutoff,
    distance_floor,
    held_out_distances,
    score_distances,
)
from fregre.numerics.scales import EXACT_FLOORS
from fregre.results.linear import TrainedLinear

RESIDUAL_CUTOFF = 3.0
KINDS = ("regular", "bad response", "unusual curve that fits", "unusual curve that does not fit")

# Rejections bunch when a fifth of the range holds more than chance would put there this often.
_END_SHARE = 0.2
_BUNCHING_CHANCE = 0.005


def standardised_residuals(fit: TrainedLinear) -> Array:
    """Training residuals in standard deviations of the clean ones, so that none masks another."""
    centre, spread, _ = fit.clean_errors
    return _standardise(fit.residuals - centre, spread, fit.floor)


def _standardise(errors: Array, spread: Array | float, floor: float) -> Array:
    return np.where(np.abs(errors) > EXACT_FLOORS * floor, errors / np.maximum(spread, floor), 0.0)


def training_outliers(fit: TrainedLinear) -> pd.DataFrame:
    """The table of `FregreRobust.outliers` for the training samples."""
    table = _curve_distances(fit, None)
    residuals = standardised_residuals(fit)
    misfit = np.abs(residuals) > RESIDUAL_CUTOFF
    unusual = _is_unusual(table) | (fit.set_aside & ~misfit)
    table.insert(0, "std_residual", residuals)
    table.insert(1, "weight", fit.unit_weights)
    table["kind"], table["flagged"] = _kinds(unusual, misfit), unusual | misfit
    return table.set_axis(fit.ids)


def new_outliers(fit: TrainedLinear, rows: Samples) -> pd.DataFrame:
    """The same table for new samples. Their responses are judged too, where they have them."""
    distances = _curve_distances(fit, rows.data)
    residuals = np.full(len(distances), np.nan)
    if rows.data.y is not None:
        forecast = fit.forecast(rows.data)
        errors, spread = rows.data.y - forecast.fit - forecast.offset, forecast.prediction_se
        residuals = np.where(np.isnan(errors), np.nan, _standardise(errors, spread, fit.floor))
    values = np.column_stack([residuals, np.full(len(residuals), np.nan), distances])
    table = pd.DataFrame(rows.restore(values), columns=["std_residual", "weight", *distances])
    table.attrs = distances.attrs
    unusual, misfit = _is_unusual(table), np.abs(table["std_residual"].to_numpy()) > RESIDUAL_CUTOFF
    kinds = np.where(
        unusual & table["std_residual"].isna(), "unusual curve", _kinds(unusual, misfit)
    )
    table["kind"] = np.where(table["score_distance"].isna(), "incomplete", kinds)
    table["flagged"] = unusual | misfit
    return table.set_axis(rows.ids)


def _kinds(unusual: Mask, misfit: Mask) -> Array:
    return np.array(KINDS)[2 * unusual + misfit]


def _is_unusual(table: pd.DataFrame) -> Mask:
    names = ("score_distance", "orthogonal_distance")
    return np.any([table[name].to_numpy() > table.attrs["cutoffs"][name] for name in names], axis=0)


def _curve_distances(fit: TrainedLinear, new: Data | None) -> pd.DataFrame:
    """Both distances of the training curves or of new ones, with their cutoffs in `attrs`.

    With several functional inputs, each distance is the largest as a multiple of its cutoff.
    """
    design, training, offsets = fit.model.design, fit.samples.data, fit.columns.offsets
    used = ~fit.set_aside
    new_features = None if new is None else design.features(new)
    distances, cutoffs = [], []
    for position, projection in enumerate(design.projections):
        span = slice(offsets[position], offsets[position + 1])
        scores = fit.features[:, span]
        orthogonal = projection.orthogonal_distances(design.curves(training, position))
        # Components fit their own curves too well, so other curves need a wider limit.
        outside = distance_cutoff(held_out_distances(orthogonal[used], scores[used]))
        if new is None:
            limit = outside if fit.set_aside.any() else distance_cutoff(orthogonal)
        else:
            limit, orthogonal = (
                outside,
                projection.orthogonal_distances(design.curves(new, position)),
            )
        others = None if new_features is None else new_features[:, span]
        within, cutoff = score_distances(scores, used, others)
        distances.append(np.column_stack([within, orthogonal]))
        cutoffs.append(np.array([cutoff, max(limit, distance_floor(projection, scores[used]))]))
    if len(distances) > 1:
        distances = [np.max([d / c for d, c in zip(distances, cutoffs, strict=True)], axis=0)]
        cutoffs = [np.ones(2)]
    table = pd.DataFrame(distances[0], columns=["score_distance", "orthogonal_distance"])
    table.attrs["cutoffs"] = {
        "std_residual": RESIDUAL_CUTOFF,
        **dict(zip(table.columns, cutoffs[0].tolist(), strict=True)),
    }
    return table


def bunched_end(fit: TrainedLinear) -> str | None:
    """The end of the range, "low" or "high", at which the rejected samples bunch, if they do.

    Gross errors in y put themselves at one end of y. So the range is that of the fitted values,
    where only a fault of the model gathers them.
    """
    from scipy.special import bdtrc

    rejected = (np.abs(standardised_residuals(fit)) > RESIDUAL_CUTOFF) | fit.set_aside
    places = (np.argsort(np.argsort(fit.fitted_values)) + 0.5)[rejected] / fit.nobs
    for end, count in (("high", sum(places > 1 - _END_SHARE)), ("low", sum(places < _END_SHARE))):
        if 2 * count > len(places) and bdtrc(count - 1, len(places), _END_SHARE) < _BUNCHING_CHANCE:
            return end
    return None
