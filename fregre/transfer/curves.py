"""Correcting the new instrument's curves, and choosing how by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.core.calibration import Calibration
from fregre.numerics.scales import EXACT_FLOORS
from fregre.numerics.standardisation import CurveMap, Window, piecewise_map
from fregre.transfer.parts import TransferredModel, typical_error
from fregre.transfer.standards import Standards, derived_columns

WINDOWS = (
    *(Window(penalty) for penalty in (1e-1, 1e-2, 1e-3, 1e-4, 1e-6)),
    *(Window(penalty, stride=4) for penalty in (1e-2, 1e-4)),  # for a shift of several points
    Window(1e-2, pooled=1),  # for a gain that differs from point to point
)
# An offset whose error is below this share of the calibration's own adds under 5% to the total.
_NEGLIGIBLE_ERROR = 0.3


@dataclass(frozen=True)
class Setting:
    """Which curves are corrected, and how."""

    is_raw: bool = False  # whether before a formula's fixed steps, or after them
    window: Window | None = None  # None for an offset


@dataclass(frozen=True)
class Correction:
    """What a transfer learns from the standards."""

    raw_maps: Mapping[str, CurveMap]  # by the name of a formula's variable
    model: TransferredModel
    source: Calibration  # the one whose model is inside `model`


def correct_curves(first: Calibration, standards: Standards, setting: Setting) -> Correction:
    """Map the standards to their old curves or, without those, their mean to the training mean."""
    raw, raw_maps = standards.raw, {}
    if raw is not None and setting.is_raw:
        # Without `old`, the training mean is known for curves that enter the model unchanged.
        means = zip(raw.reader.curves, first.mean_row.curves, strict=True)
        targets = {tree.variables[0]: mean for tree, mean in means if not tree.operands}
        targets |= {name: raw.old[name].data for name in raw.reader.grids if raw.old}
        for name, target in targets.items():
            # New scans may lack the points that the formula ignores, so no window may use those.
            curves = np.where(raw.reader.used_points(name), raw.new[name].data, np.nan)
            raw_maps[name] = piecewise_map(curves, target, raw.reader.grids[name], setting.window)
        if raw.old:
            return Correction(raw_maps, TransferredModel(first.model, ()), first)
    new, old = standards.corrected(raw_maps).new, standards.old
    grids = [getattr(each.steps, "grid", each.grid) for each in first.layout.functionals]
    inputs = zip(new.curves, (old or first.mean_row).curves, grids, strict=True)
    maps = [piecewise_map(*each, setting.window) for each in inputs]
    if columns := derived_columns(first):
        shift = np.zeros(new.scalars.shape[1])
        shift[columns] = (first.mean_row.scalars - new.scalars).mean(axis=0)[columns]
        maps.append(CurveMap.shifting(shift))
    return Correction(raw_maps, TransferredModel(first.model, tuple(maps)), first)


def choose_setting(first: Calibration, standards: Standards, method: Any) -> Setting:
    """The setting whose held-out standards are predicted most like on the first instrument.

    A correction after a formula's steps suits a difference that they remove, as SNV does a gain.
    It is not offered beside a covariate that is computed from curves, which it would not reach.
    """
    reader = standards.raw and standards.raw.reader
    has_steps = reader and (reader.corrections or any(tree.operands for tree in reader.curves))
    stages = [True] if derived_columns(first) else [True, False] if has_steps else [False]
    if standards.old is None or not (method.tries_pds or len(stages) > 1):
        return Setting(stages[-1])
    offset, error = _best(first, standards, [Setting(stage) for stage in stages])
    is_adequate = error < (_NEGLIGIBLE_ERROR * typical_error(first)) ** 2 and method.favours_offset
    if not method.tries_pds or is_adequate or standards.count < 3:
        return offset
    pds, least = _best(first, standards, [Setting(s, each) for s in stages for each in WINDOWS])
    # The best of several windows owes part of its lead to chance, so it must lead by two standard
    # errors. A mean of n squares has the relative standard error √(2 / n).
    margin = 2 * (2 / standards.count) ** 0.5 if method.favours_offset else 0.0
    return pds if least * (1 + margin) < error else offset


def _best(
    first: Calibration, standards: Standards, settings: Sequence[Setting]
) -> tuple[Setting, float]:
    """The first setting with the least held-out mean squared error, and that error."""
    squares = np.zeros(len(settings))
    for train, test in standards.splits:
        training, held_out = standards.take(train), standards.take(test)
        assert held_out.old is not None
        expected = first.model.predict(held_out.old)
        for position, setting in enumerate(settings):
            correction = correct_curves(first, training, setting)
            try:
                errors = correction.model.predict(held_out.corrected(correction.raw_maps).new)
                squares[position] += np.sum((errors - expected) ** 2)
            except FloatingPointError:
                squares[position] = np.inf
    errors = np.where(np.isnan(squares), np.inf, squares / len(standards))
    errors = np.maximum(errors, (EXACT_FLOORS * first.floor) ** 2)  # rounding must not decide
    return settings[int(errors.argmin())], float(errors.min())
