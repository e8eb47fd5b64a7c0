"""The four ways to learn a `TransferredModel` from standards."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fregre.core.unwrapping import without
from fregre.design.data import Data
from fregre.numerics.arrays import Rows
from fregre.numerics.standardisation import CurveMap, piecewise_maps
from fregre.results.trained import Trained
from fregre.screening.screened import Screened
from fregre.transfer.parts import TransferredModel, standardise
from fregre.transfer.standards import Standards

# The model, and the fit whose own model is inside it.
Moved = tuple[TransferredModel, Trained]

# An error must fall by more than rounding before the less simple model is taken.
_GAIN = 0.999


def mean_shifts(fit: Trained, standards: Standards) -> tuple[CurveMap, ...]:
    """To the standards' own curves on the first instrument, else to the mean training curve."""
    pairs = zip((standards.old or fit.mean_row).curves, standards.new.curves, strict=True)
    return tuple(CurveMap.shifting(old.mean(axis=0) - new.mean(axis=0)) for old, new in pairs)


def _unbiased(model: TransferredModel, standards: Standards) -> tuple[TransferredModel, float]:
    """The model without its mean error on the standards, and the spread of what is left."""
    errors = standards.targets - model.predict(standards.new)
    return replace(model, bias=float(errors.mean())), float(errors.std())


def offset(fit: Trained, standards: Standards) -> Moved:
    model = TransferredModel(fit.model, mean_shifts(fit, standards))
    if standards.old is not None:
        return model, fit
    # The shift is now partly the standards' own make-up. That is nothing to a linear model, but
    # a curved one may do better or worse with it.
    shifted, shifted_spread = _unbiased(model, standards)
    plain, spread = _unbiased(replace(model, predicts_mapped=False), standards)
    return shifted if shifted_spread < _GAIN * spread else plain, fit


def slope_bias(fit: Trained, standards: Standards) -> Moved:
    raw, targets = fit.model.predict(standards.new), standards.targets
    centred = raw - raw.mean()
    slope = float(centred @ targets / (centred @ centred)) if np.ptp(raw) > fit.floor else 1.0
    bias = float(targets.mean() - slope * raw.mean())
    return TransferredModel(fit.model, mean_shifts(fit, standards), False, slope, bias), fit


def pds(fit: Trained, standards: Standards) -> Moved:
    """The window and penalty are those whose held-out standards are predicted best."""
    assert standards.old is not None
    grids = [getattr(each.steps, "grid", each.grid) for each in fit.layout.functionals]
    inputs = zip(standards.new.curves, standards.old.curves, grids, strict=True)
    candidates = zip(*(piecewise_maps(*each, standards.groups) for each in inputs), strict=True)
    least, best = np.inf, mean_shifts(fit, standards)
    for candidate in candidates if standards.count > 2 else ():
        maps, held_out = zip(*candidate, strict=True)
        predictions = fit.model.predict(replace(standards.new, curves=held_out))
        error = max(float(np.sqrt(np.mean((predictions - standards.targets) ** 2))), fit.floor)
        if error < _GAIN * least:
            least, best = error, maps
    return TransferredModel(fit.model, best), fit


def refit(fit: Trained, standards: Standards) -> Moved:
    """The shifted standards join the rows that the fit learned from."""
    model = TransferredModel(fit.model, mean_shifts(fit, standards))
    model = _unbiased(model, standards)[0] if standards.old is None else model
    joining = standardise(model.maps, replace(standards.new, y=standards.new.y - model.bias))
    own = fit.samples.data.take(np.flatnonzero(~fit.set_aside))
    weights = np.full(len(joining), 1 / fit.typical_variance)
    joined = Data(
        tuple(np.vstack(pair) for pair in zip(own.curves, joining.curves, strict=True)),
        np.vstack([own.scalars, joining.scalars]),
        np.append(own.y, joining.y),
        None if own.weights is None else np.append(own.weights, weights),
        _joined_groups(own, standards, joining),
    )
    # To a screen, another instrument's curves are outliers.
    refitted = fit.relearned(joined, without(fit.procedure, Screened))
    return replace(model, inner=refitted.model), refitted


def _joined_groups(own: Data, standards: Standards, joining: Data) -> Rows | None:
    """A standard with the response of a training row is taken for a scan of that sample."""
    codes = np.arange(len(own)) if own.groups is None else own.groups
    theirs = len(own) + standards.groups
    for row, y in enumerate(standards.new.y):
        if len(twins := np.flatnonzero(own.y == y)):
            gaps = np.linalg.norm(own.curves[0][twins] - joining.curves[0][row], axis=1)
            theirs[standards.groups == standards.groups[row]] = codes[twins[gaps.argmin()]]
    codes = np.unique(np.append(codes, theirs), return_inverse=True)[1]
    return None if own.groups is None and codes.max() + 1 == len(codes) else codes


# Each method, and the fewest standards from which it can also tell its own error.
METHODS: dict[str, tuple[Callable[[Trained, Standards], Moved], int]] = {
    "offset": (offset, 2),
    "slope_bias": (slope_bias, 3),
    "pds": (pds, 3),
    "refit": (refit, 2),
}
