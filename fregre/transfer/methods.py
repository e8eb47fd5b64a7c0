"""The values of `method=`, and how each corrects the predictions once the curves are corrected."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.design.data import Data
from fregre.errors import NoDataError
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.tails import t_critical
from fregre.screening.screened import Screened
from fregre.transfer.curves import Correction
from fregre.transfer.parts import standardise, typical_error
from fregre.transfer.standards import Standards

# Standards that vary by fewer standard deviations of the error than this bias a fitted slope
# towards zero by a tenth or more.
_NARROW_SPREAD = 3.0


def remove_bias(
    first: Calibration, analysis: Analysis | None, found: Correction, standards: Standards
) -> Correction:
    """Take the mean error off the predictions, if correcting the curves leaves one."""
    if not standards.needs_bias:
        return found
    # Without `old`, the shift of the curves partly reflects what the standards are made of. The
    # bias cancels that for a linear model, but a nonlinear one may do better without the shift.
    choices = [False, True] if standards.old is None else [True]
    models = [replace(found.model, predicts_mapped=each) for each in choices]
    errors = [standards.targets - model.predict(standards.new) for model in models]
    best = -1 if errors[-1].std() < errors[0].std() - found.source.floor else 0
    return replace(found, model=replace(models[best], bias=float(errors[best].mean())))


def slope_bias(
    first: Calibration, analysis: Analysis | None, found: Correction, standards: Standards
) -> Correction:
    """Correct the predictions by a straight line."""
    model = replace(found.model, predicts_mapped=standards.old is not None)
    predictions = model.predict(standards.new)
    slope = _slope(found.source, predictions, standards)
    bias = float(standards.targets.mean() - slope * predictions.mean())
    return replace(found, model=replace(model, slope=slope, bias=bias))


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


def refit(
    first: Calibration, analysis: Analysis | None, found: Correction, standards: Standards
) -> Correction:
    """Add the corrected standards to the training rows. This alone needs the `analysis`."""
    if analysis is None:
        raise NoDataError(
            'method="refit" needs the training data, and this fit was saved with data=False.'
        )
    fit = analysis.training
    errors = standards.targets - found.model.predict(standards.new)
    bias = float(errors.mean()) if standards.needs_bias else 0.0
    added = standardise(found.model.maps, replace(standards.new, y=standards.new.y - bias))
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
    refitted = analysis.relearned(joined, fit.procedure.without(Screened)).calibration()
    return Correction(
        found.raw_maps, replace(found.model, inner=refitted.model, bias=bias), refitted
    )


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
    """A value of `method=`."""

    adjust: Callable[[Calibration, Analysis | None, Correction, Standards], Correction] = (
        remove_bias
    )
    fewest: int = 2  # standards, to learn from and also estimate the error
    needs: str | None = None  # the argument that it cannot do without
    prefers_y: bool = False  # whether it fits the reference values even when it has `old`
    tries_pds: bool = False
    favours_offset: bool = False  # whether PDS must be clearly better to be chosen
    has_slope: bool = False


METHODS = {
    "auto": Method(tries_pds=True, favours_offset=True),
    "offset": Method(),
    "slope_bias": Method(slope_bias, 3, prefers_y=True, has_slope=True),
    "pds": Method(fewest=3, needs="old", tries_pds=True),
    "refit": Method(refit, needs="y", prefers_y=True),
}
