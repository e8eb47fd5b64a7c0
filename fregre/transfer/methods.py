"""The ways to learn a correction from standards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fregre.core.unwrapping import without
from fregre.design.data import Data
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import EXACT_FLOORS
from fregre.numerics.standardisation import CurveMap, piecewise_maps
from fregre.numerics.tails import t_critical
from fregre.results.serving import Calibration
from fregre.screening.screened import Screened
from fregre.transfer.parts import TransferredModel, standardise, typical_error
from fregre.transfer.standards import Standards, derived_columns

# A more complex correction must lower the error by more than rounding could.
_LEAST_GAIN = 0.999
# Standards that vary by fewer standard deviations of the error than this bias a fitted slope
# towards zero by a tenth or more.
_NARROW_SPREAD = 3.0


@dataclass(frozen=True)
class Correction:
    """What a method learns from the standards."""

    method: str
    raw_maps: Mapping[str, CurveMap]  # for a formula's curves variables, before its steps
    model: TransferredModel
    source: Calibration  # the one whose model is inside `model`


def _gaps_filled(new: Array, old: Array) -> tuple[Array, Array]:
    """Raw curves may lack points that a formula fills or ignores. Those take the mean."""
    paired = np.ma.masked_invalid(new), np.ma.masked_invalid(np.subtract(old, new))
    curves, differences = (np.where(x.mask, x.mean(axis=0).filled(0), x.data) for x in paired)
    return curves, curves + differences


def _maps_of_each(
    new: Sequence[Array], old: Sequence[Array], grids: Sequence[Array], groups: Rows
) -> Iterator[Any]:
    """For each setting of `piecewise_maps`: a map for each set of curves, and the held-out ones."""
    each = (piecewise_maps(*inputs, groups) for inputs in zip(new, old, grids, strict=True))
    return (zip(*found, strict=True) for found in zip(*each, strict=True))


def _candidates(first: Any, standards: Standards, count: int | None) -> Iterator[Any]:
    """The first `count` settings, as raw maps, maps after the steps, and held-out standards.

    Maps after the steps suit a difference that the steps remove, as SNV does a gain. They are
    not offered beside a covariate that is computed from the curves, which they would not reach.
    """
    new, old, raw = standards.new, standards.old, standards.raw
    assert old is not None
    if raw is not None:
        names, grids = zip(*raw.reader.grids.items(), strict=True)
        pairs = [_gaps_filled(raw.new[name].data, raw.old[name].data) for name in names]
        settings = _maps_of_each(*zip(*pairs, strict=True), grids, standards.groups)  # type: ignore[call-arg]
        for maps, curves in islice(settings, count):
            with suppress(FloatingPointError):
                held_out = raw.inputs(dict(zip(names, curves, strict=True)), new)
                yield dict(zip(names, maps, strict=True)), (), held_out
    if not derived_columns(first, first.reader):
        inputs = [getattr(each.steps, "grid", each.grid) for each in first.layout.functionals]
        settings = _maps_of_each(new.curves, old.curves, inputs, standards.groups)
        for maps, curves in islice(settings, count):
            yield {}, maps, replace(new, curves=curves)


def _paired(first: Calibration, standards: Standards, count: int | None) -> Correction:
    """The candidate whose held-out standards are predicted most like on the first instrument."""
    assert standards.old is not None
    if standards.count == 1:
        # One standard cannot be held out, but two copies of it give its own offset.
        twice = standards.take(np.tile(np.arange(len(standards)), 2))
        copies = replace(twice.new, groups=np.repeat([0, 1], len(standards)))
        return _paired(first, replace(twice, new=copies), 1)
    expected, least, best = first.model.predict(standards.old), np.inf, ({}, ())
    for *maps, held_out in _candidates(first, standards, count if standards.count > 2 else 1):
        error = np.sqrt(np.mean((first.model.predict(held_out) - expected) ** 2))
        if (error := max(error, EXACT_FLOORS * first.floor)) < _LEAST_GAIN * least:
            least, best = error, tuple(maps)
    has_windows = any(each.weights.size for each in (*best[0].values(), *best[1]))
    model = TransferredModel(first.model, best[1])
    found = Correction("pds" if has_windows else "offset", best[0], model, first)
    if not standards.needs_bias:
        return found
    return replace(found, model=_unbiased(model, standards.corrected(found.raw_maps))[0])


def _unbiased(model: TransferredModel, standards: Standards) -> tuple[TransferredModel, float]:
    """The model without its mean error on the standards, and the spread of the errors."""
    errors = standards.targets - model.predict(standards.new)
    return replace(model, bias=float(errors.mean())), float(errors.std())


def _shifted_to_training(first: Calibration, new: Data) -> TransferredModel:
    """Without paired curves, the standards' mean is moved to that of the training rows."""
    pairs = zip(first.mean_row.curves, new.curves, strict=True)
    shifts = [mean[0] - curves.mean(axis=0) for mean, curves in pairs]
    if columns := derived_columns(first, first.reader):
        is_derived = np.isin(np.arange(new.scalars.shape[1]), columns)
        shifts.append(is_derived * (first.mean_row.scalars[0] - new.scalars.mean(axis=0)))
    return TransferredModel(first.model, tuple(map(CurveMap.shifting, shifts)))


def offset(first: Calibration, standards: Standards) -> Correction:
    """Take the mean difference off the curves or, without `old`, the mean error off predictions."""
    if standards.old is not None:
        return _paired(first, standards, 1)
    # This shift partly reflects what the standards are made of. The bias cancels that for a linear
    # model, but a nonlinear one may predict better from the curves as they were measured.
    model = _shifted_to_training(first, standards.new)
    shifted, shifted_spread = _unbiased(model, standards)
    plain, spread = _unbiased(replace(model, predicts_mapped=False), standards)
    is_better = shifted_spread < _LEAST_GAIN * spread
    return Correction("offset", {}, shifted if is_better else plain, first)


def auto(first: Calibration, standards: Standards) -> Correction:
    """With paired standards, choose between an offset and PDS. Otherwise take the offset."""
    return offset(first, standards) if standards.old is None else _paired(first, standards, None)


def pds(first: Calibration, standards: Standards) -> Correction:
    """Piecewise direct standardisation. Under an infinite penalty it is the offset."""
    return replace(_paired(first, standards, None), method="pds")


def slope_bias(first: Calibration, standards: Standards) -> Correction:
    """Correct the predictions by a straight line."""
    if standards.old is None:
        model = replace(_shifted_to_training(first, standards.new), predicts_mapped=False)
        found = Correction("offset", {}, model, first)
    else:
        found = offset(first, replace(standards, needs_bias=False))
    predictions = found.model.predict(standards.corrected(found.raw_maps).new)
    slope = _slope(first, predictions, standards)
    bias = float(standards.targets.mean() - slope * predictions.mean())
    return replace(found, method="slope_bias", model=replace(found.model, slope=slope, bias=bias))


def _slope(first: Calibration, predictions: Array, standards: Standards) -> float:
    """The least-squares slope, or 1 if the standards span too narrow a range to determine it.

    Errors on either axis dilute the slope over a narrow range. A real slope makes the differences
    correlate with both the predictions and the targets, in the same direction (Frisch's bounds),
    so narrow standards must show both correlations at the 5% level.
    """
    targets, df = standards.targets, standards.count - 2
    differences = targets - predictions
    if min(np.ptp(each) for each in (predictions, targets, differences)) <= first.floor:
        return 1.0
    if targets.std() < _NARROW_SPREAD * max(typical_error(first), differences.std()):
        correlations = np.corrcoef([differences, predictions, targets])[0, 1:]
        least = (1 + df / t_critical(0.95, df) ** 2) ** -0.5 if df > 0 else 1.0
        if not ((correlations > least).all() or (correlations < -least).all()):
            return 1.0
    return float(np.cov(predictions, targets)[0, 1] / predictions.var(ddof=1))


def refit(fit: Any, standards: Standards) -> Correction:
    """Add the corrected standards to the training rows. This alone needs the whole `fit`."""
    if standards.old is None:
        model = _unbiased(_shifted_to_training(fit, standards.new), standards)[0]
        found = Correction("offset", {}, model, fit)
    else:
        found = offset(fit, standards)
    new = standards.corrected(found.raw_maps).new
    added = standardise(found.model.maps, replace(new, y=new.y - found.model.bias))
    own = fit.samples.data.take(np.flatnonzero(~fit.set_aside))
    weights = np.full(len(added), 1 / fit.typical_variance)
    joined = Data(
        tuple(np.vstack(pair) for pair in zip(own.curves, added.curves, strict=True)),
        np.vstack([own.scalars, added.scalars]),
        np.append(own.y, added.y),
        None if own.weights is None else np.append(own.weights, weights),
        _joined_groups(own, standards, added),
    )
    # The screen is left out, because it would take another instrument's curves for outliers.
    refitted = fit.relearned(joined, without(fit.procedure, Screened))
    return Correction("refit", found.raw_maps, replace(found.model, inner=refitted.model), refitted)


def _joined_groups(own: Data, standards: Standards, added: Data) -> Rows | None:
    """A standard with the response of a training row is taken for a scan of that sample."""
    codes = np.arange(len(own)) if own.groups is None else own.groups
    theirs = len(own) + standards.groups
    for row, y in enumerate(standards.new.y):
        if len(twins := np.flatnonzero(own.y == y)):
            inputs = [(*each.curves, each.scalars)[0] for each in (own, added)]
            gaps = np.linalg.norm(inputs[0][twins] - inputs[1][row], axis=1)
            theirs[standards.groups == standards.groups[row]] = codes[twins[gaps.argmin()]]
    codes = np.unique(np.append(codes, theirs), return_inverse=True)[1]
    return None if own.groups is None and codes.max() + 1 == len(codes) else codes


@dataclass(frozen=True)
class Method:
    """A value of `method=`, and what it needs."""

    learn: Callable[[Any, Standards], Correction]
    fewest: int = 2  # standards, to learn from and also estimate the error
    needs_old: bool = False
    needs_y: bool = False
    prefers_y: bool = False  # whether it fits the reference values even when it has `old`


METHODS = {
    "auto": Method(auto),
    "offset": Method(offset),
    "slope_bias": Method(slope_bias, 3, prefers_y=True),
    "pds": Method(pds, 3, needs_old=True),
    "refit": Method(refit, needs_y=True, prefers_y=True),
}
