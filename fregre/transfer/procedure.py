"""From standards to a transferred fit. Its errors and distances come from held-out standards."""

from dataclasses import replace
from typing import Any

import numpy as np

from fregre.arguments import one_of
from fregre.core.refits import attempts, successes
from fregre.core.splits import Split, assign_folds, generator, splits
from fregre.design.data import Samples
from fregre.numerics.arrays import Array, Mask, spread_positions
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.scales import GROSS_MADS, mad_about_zero, median, small_sample_slack
from fregre.numerics.standardisation import CurveMap
from fregre.numerics.tails import t_critical
from fregre.results.references import count_seen
from fregre.results.serving import Calibration
from fregre.results.trained import Trained
from fregre.results.validation import LEVEL
from fregre.transfer.methods import METHODS
from fregre.transfer.parts import (
    AddedError,
    TransferredLimits,
    TransferredModel,
    TransferredUncertainty,
    standardise,
)
from fregre.transfer.standards import Standards, read_standards
from fregre.transfer.transferred import Outcome, Transferred

_FOLDS = 10
# As on the first instrument, about one normal curve in a thousand passes each cutoff.
_CUTOFF_LEVEL = 0.998
# Among fewer standards, none can be told to be the odd one.
_FEWEST_SCREENED = 5
_MOST_IN_LINE = 200


def transfer(fit: Trained, new: Any, old: Any, y: Any, covariates: Any, method: str) -> Transferred:
    learn, fewest = METHODS[one_of("method", method, list(METHODS))]
    if not fit.layout.functionals:
        raise ValueError("This fit has no curves, so it does not depend on an instrument.")
    if new is None:
        raise ValueError("new is missing: pass the standards as the new instrument measured them.")
    reader = fit.reader.for_instrument(new)
    samples, standards = read_standards(fit, reader, new, old, y, covariates, method)
    if standards.count < fewest:
        raise ValueError(
            f"method={method!r} needs at least {fewest} different, complete standards to tell its "
            f"own error; got {standards.count}. About ten is usual."
        )
    with one_thread:
        gross = _gross(fit, standards) if fit.is_robust else np.zeros(len(standards), dtype=bool)
        if standards.take(np.flatnonzero(~gross)).count < fewest:
            gross[:] = False
        kept = np.flatnonzero(~gross)
        sound = standards.take(kept)
        model, source = learn(fit, sound)

        def held_out(split: Split) -> Array:
            return _judged(*learn(fit, sound.take(split[0])), sound.take(split[1]))

        found = _judged(model, source, standards)
        folds = assign_folds(
            len(sound), _FOLDS, generator(None), strata=sound.targets[None], groups=sound.groups
        )
        count = int(folds.max()) + 1
        for fold, each in successes(attempts(held_out, splits(folds)), count, "folds", True, count):
            found[kept[folds == fold]] = each
        errors = found[kept, 0] - sound.targets
        cutoffs = _cutoffs(source, found[kept, 1:], sound.count)
        calibration = replace(
            Calibration.of(source),
            is_robust=fit.is_robust,
            weights_column=fit.weights_column,
            reader=reader,
            model=model,
            uncertainty=_uncertainty(fit, source, model, sound, errors, method == "slope_bias"),
            curve_limits=TransferredLimits(source.curve_limits, model.maps, cutoffs),
            mean_row=standardise(_inverse_shifts(model, sound), source.mean_row),
        )
    compared = standards.targets if np.isnan(standards.new.y).any() else standards.new.y
    has_references = compared is standards.new.y
    seen = _count_trained_on(fit, samples, standards) if has_references else 0
    outcome = Outcome(method, has_references, seen, found[:, 0], found[:, 1:3], gross)
    return Transferred(calibration, samples.with_data(y=compared), outcome)


def _count_trained_on(fit: Trained, samples: Samples, standards: Standards) -> int:
    """By their curves on the first instrument, else by id; always with the same response."""
    if standards.old is not None:
        return count_seen(fit, standards.new.y, fit.model.predict(standards.old))
    if not hasattr(fit, "y"):
        return 0
    own = set(zip(fit.ids, fit.y, strict=True))
    given = zip(samples.of_complete(samples.ids), standards.new.y, strict=True)
    return sum(row in own for row in given)


def _judged(model: TransferredModel, source: Trained, standards: Standards) -> Array:
    """Each standard's prediction and two distances; with `old`, also those of its difference."""
    mapped, limits = standardise(model.maps, standards.new), source.curve_limits
    columns = [model.predict(standards.new), limits.distances(mapped)[0]]
    if standards.old is not None:
        inputs = zip(source.mean_row.curves, mapped.curves, standards.old.curves, strict=True)
        apart = tuple(mean + new - old for mean, new, old in inputs)
        columns.append(limits.distances(replace(mapped, curves=apart))[0])
    return np.column_stack(columns)


def _cutoffs(source: Trained, distances: Array, count: int) -> Array:
    """Wide enough for curves like the standards, or for the first instrument's plus their noise."""
    first = source.curve_limits.distances(source.mean_row)[1]
    limits = np.array([_cutoff(each, count) for each in distances.T])
    cutoffs = np.maximum(first, limits[:2])
    return np.minimum(cutoffs, np.hypot(first, limits[2:])) if len(limits) > 2 else cutoffs


def _inverse_shifts(model: TransferredModel, standards: Standards) -> tuple[CurveMap, ...]:
    pairs = zip(standards.new.curves, standardise(model.maps, standards.new).curves, strict=True)
    return tuple(CurveMap.shifting((new - mapped).mean(axis=0)) for new, mapped in pairs)


def _far(deviations: Array, least: float) -> Mask:
    spread = small_sample_slack(len(deviations) - 1) * float(mad_about_zero(deviations))
    return np.abs(deviations) > max(GROSS_MADS * spread, least)


def _gross(fit: Trained, standards: Standards) -> Mask:
    """The standards that disagree with the others by more than a prediction interval spans."""
    if standards.count < _FEWEST_SCREENED:
        return np.zeros(len(standards), dtype=bool)
    pairs = zip((standards.old or fit.mean_row).curves, standards.new.curves, strict=True)
    maps = tuple(CurveMap.shifting(median((old - new).T)) for old, new in pairs)
    raw, targets = fit.model.predict(standardise(maps, standards.new)), standards.targets
    least = fit.critical("prediction", LEVEL) * float(fit.forecast(fit.mean_row).prediction_se[0])
    # One at the end of the range may only show a slope, so it must also miss Theil's line.
    some = np.argsort(raw)[spread_positions(len(raw), _MOST_IN_LINE)]
    rises, runs = (values[some, None] - values[some] for values in (targets, raw))
    slopes = rises[runs > fit.floor] / runs[runs > fit.floor]
    lines = targets - raw, targets - raw * (median(slopes) if len(slopes) else 1.0)
    return np.all([_far(each - median(each), max(least, fit.floor)) for each in lines], axis=0)


def _cutoff(distances: Array, count: int) -> float:
    """The limit for one more distance like these, whose 2/3 powers are close to normal."""
    powers = distances ** (2 / 3)
    if count >= _FEWEST_SCREENED:
        powers = powers[~_far(powers - median(powers), float(median(powers)))]
    margin = t_critical(_CUTOFF_LEVEL, count - 1) * powers.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float((powers.mean() + margin) ** 1.5)


def _uncertainty(
    fit: Trained,
    source: Trained,
    model: TransferredModel,
    standards: Standards,
    errors: Array,
    has_slope: bool,
) -> TransferredUncertainty:
    """Against reference values the `errors` include the first instrument's; else they add to it."""
    df, variance = standards.count - 1 - has_slope, float(np.mean(errors**2))
    first = source.forecast(standardise(model.maps, standards.new))
    of_fit, of_new = (float(median(each**2)) for each in (first.fit_se, first.prediction_se))
    of_mean = variance / standards.count
    if standards.are_references:
        known = of_new * (source.critical("prediction", LEVEL) / t_critical(LEVEL, df)) ** 2
        if standards.old is not None:
            # Training samples show less of the first instrument's error than new ones have.
            known = min(known, np.mean((fit.model.predict(standards.old) - standards.targets) ** 2))
        added = max(variance - known, of_mean)
    else:
        added = variance
    predictions = model.predict(standards.new)
    squares = float(predictions.var()) * standards.count
    return TransferredUncertainty(
        source.uncertainty,
        AddedError(of_mean**0.5, of_mean / ((of_mean + of_fit) or 1)),
        AddedError(added**0.5, added / ((added + of_new) or 1)),
        df,
        (variance / squares) ** 0.5 if has_slope and squares else 0.0,
        float(predictions.mean()),
    )
