"""What the standards show: outliers among them, a laboratory bias, and the errors of a transfer."""

from dataclasses import replace

import numpy as np

from fregre.core.calibration import Calibration
from fregre.core.uncertainty import LEVEL
from fregre.numerics.arrays import Array, Mask, spread_positions
from fregre.numerics.scales import OUTLIER_MADS, mad_about_zero, median, small_sample_factor
from fregre.numerics.standardisation import CurveMap
from fregre.numerics.tails import t_critical
from fregre.transfer.curves import Correction
from fregre.transfer.parts import (
    AddedError,
    TransferredUncertainty,
    forecast,
    standardise,
    typical_error,
)
from fregre.transfer.standards import Standards

# As on the first instrument, about one regular curve in a thousand exceeds each cutoff.
_CUTOFF_LEVEL = 0.998
# Correcting a bias that is only noise would raise the error, so the evidence must be strong.
_BIAS_LEVEL = 0.99
# Among fewer standards than this, an outlier cannot be told from the others.
_FEWEST_SCREENED = 5
# The Theil–Sen slope compares every pair of standards, so it uses at most this many.
_MOST_IN_LINE = 200


def _far(values: Array, least: float) -> Mask:
    """The values that lie more than four MADs, and more than `least`, from their median."""
    if len(values) < _FEWEST_SCREENED:
        return np.zeros(len(values), dtype=bool)
    deviations = values - median(values)
    spread = small_sample_factor(len(values) - 1) * float(mad_about_zero(deviations))
    return np.abs(deviations) > max(OUTLIER_MADS * spread, least)


def outlying(first: Calibration, standards: Standards) -> Mask:
    """The standards that disagree with the others by more than a prediction interval's margin."""
    if not first.is_robust or standards.count < _FEWEST_SCREENED:
        return np.zeros(len(standards), dtype=bool)
    pairs = zip((standards.old or first.mean_row).curves, standards.new.curves, strict=True)
    maps = tuple(CurveMap.shifting(median((old - new).T)) for old, new in pairs)
    predictions, targets = first.model.predict(standardise(maps, standards.new)), standards.targets
    margin = first.uncertainty.critical("prediction", LEVEL) * typical_error(first)
    # A standard at the end of the range may only reveal a slope, so an outlier must also lie far
    # from the Theil–Sen line.
    some = np.argsort(predictions)[spread_positions(len(predictions), _MOST_IN_LINE)]
    rises, runs = (values[some, None] - values[some] for values in (targets, predictions))
    slopes = rises[runs > first.floor] / runs[runs > first.floor]
    errors = (targets - slope * predictions for slope in (1, median(slopes) if len(slopes) else 1))
    return np.all([_far(each, max(margin, first.floor)) for each in errors], axis=0)


def laboratory_bias(first: Calibration, standards: Standards) -> float:
    """The mean error on the first instrument's curves if it is significant, and otherwise 0.

    No correction of the curves can remove it. The test allows for the calibration's own error.
    """
    known = standards.take(np.flatnonzero(~np.isnan(standards.new.y)))
    if known.old is None or known.count < 2:
        return 0.0
    expected = forecast(first, known.old)
    errors = known.new.y - expected.fit - expected.offset
    errors = errors[~_far(errors, 0.0)] if first.is_robust else errors
    of_mean = forecast(first, first.mean_row).fit_se[0] ** 2
    variance = max(errors.var(ddof=1), typical_error(first) ** 2, first.floor**2)
    error = np.sqrt(variance / known.count + np.nan_to_num(of_mean))
    is_significant = abs(errors.mean()) > t_critical(_BIAS_LEVEL, known.count - 1) * error
    return float(errors.mean()) if is_significant else 0.0


def assess(correction: Correction, standards: Standards) -> Array:
    """Each standard's prediction and distances, and with `old` the distances of its noise.

    The noise is the difference that is left between the instruments, added to the mean curve.
    """
    new, source = standards.corrected(correction.raw_maps).new, correction.source
    mapped, distances = standardise(correction.model.maps, new), source.curve_limits.distances
    columns = [correction.model.predict(new), distances(mapped)[0]]
    if standards.old is not None:
        inputs = zip(source.mean_row.curves, mapped.curves, standards.old.curves, strict=True)
        noisy = replace(mapped, curves=tuple(mean + new - old for mean, new, old in inputs))
        columns.append(np.abs(distances(noisy)[0] - distances(source.mean_row)[0]))
    return np.column_stack(columns)


def cutoffs(source: Calibration, distances: Array, count: int) -> Array:
    """Cutoffs that admit curves like the standards, or the first instrument's plus their noise."""
    first = source.curve_limits.distances(source.mean_row)[1]
    limits = np.array([_prediction_limit(each, count) for each in distances.T])
    widened, of_noise = np.maximum(first, limits[: len(first)]), limits[len(first) :]
    return np.minimum(widened, np.hypot(first, of_noise)) if len(of_noise) else widened


def _prediction_limit(distances: Array, count: int) -> float:
    """The limit for one more such distance, whose 2/3 power is near normal (Wilson–Hilferty)."""
    powers = distances ** (2 / 3)
    if count >= _FEWEST_SCREENED:
        powers = powers[~_far(powers, float(median(powers)))]
    margin = t_critical(_CUTOFF_LEVEL, count - 1) * powers.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float((powers.mean() + margin) ** 1.5)


def uncertainty(
    first: Calibration,
    correction: Correction,
    standards: Standards,
    held_out: Array,
    has_slope: bool,
) -> TransferredUncertainty:
    """The first instrument's uncertainty, plus what the held-out predictions show beyond it."""
    if standards.are_references:
        rows = np.flatnonzero(~np.isnan(standards.new.y))
        standards, held_out = standards.take(rows), held_out[rows]
    source, model, new = correction.source, correction.model, standards.new
    df = max(standards.count - 1 - has_slope, 1)
    own = forecast(source, standardise(model.maps, new))
    of_fit, of_new = (float(median(each**2)) for each in (own.fit_se, own.prediction_se))
    added = variance = float(np.mean((held_out - standards.targets) ** 2))
    of_mean = variance / standards.count
    if standards.are_references:
        # These errors include the first instrument's, so only their excess over it is added.
        ratio = source.uncertainty.critical("prediction", LEVEL) / t_critical(LEVEL, df)
        included = of_new * ratio**2
        if standards.old is not None:
            # Training samples show less of the first instrument's error than new ones have.
            errors = first.model.predict(standards.old) - standards.targets
            included = min(included, np.var(errors) if standards.needs_bias else np.mean(errors**2))
        added = max(variance - included, of_mean)
    predictions = model.predict(new)
    squares = float(predictions.var()) * standards.count
    return TransferredUncertainty(
        source.uncertainty,
        AddedError(of_mean**0.5, of_mean / ((of_mean + of_fit) or 1)),
        AddedError(added**0.5, added / ((added + of_new) or 1)),
        df,
        (variance / squares) ** 0.5 if has_slope and squares else 0.0,
        float(predictions.mean()),
    )
