"""From a calibration and standards to a calibration for another instrument."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from fregre.arguments import one_of
from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.references import count_seen
from fregre.core.saved import saved
from fregre.core.training import Training
from fregre.design.data import Data, Samples
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.standardisation import CurveMap
from fregre.transfer import validation
from fregre.transfer.curves import Correction, choose_setting, correct_curves
from fregre.transfer.methods import METHODS
from fregre.transfer.parts import TransferredLimits, forecast, standardise
from fregre.transfer.standards import Standards, keep_rows, read_standards


@saved(has_references="y_is_reference")
@dataclass(frozen=True)
class Outcome:
    """How each standard fared in a transfer that was learned without it."""

    method: str
    has_references: bool  # if not, their y is the prediction on the first instrument
    n_seen: int  # how many are known to be training samples, whose errors are optimistic
    held_out: Annotated[Array, "n"]  # predictions
    distances: Annotated[Array, "n two"]
    set_aside: Annotated[Mask, "n"]


def transfer(
    first: Calibration,
    analysis: Analysis | None,
    new: Any,
    old: Any,
    y: Any,
    covariates: Any,
    method: str,
) -> tuple[Calibration, Samples, Outcome]:
    """The new instrument's calibration, its standards, and their cross-validation.

    `analysis` is None for a fit that was saved without data.
    """
    way = METHODS[one_of("method", method, list(METHODS))]
    if first.formula and not first.reader.grids:  # type: ignore[attr-defined]
        raise ValueError("This fit has no curves, so it does not depend on an instrument.")
    if new is None:
        raise ValueError("new is missing: pass the standards as the new instrument measured them.")
    if np.ndim(old) == 1 and np.isscalar(next(iter(old))) and len(old) == len(new):
        raise ValueError(
            "old must hold the standards' curves on the first instrument, but it has one number "
            "for each standard. If those are the reference values, pass them as y=."
        )
    reader = first.reader.for_instrument(new)
    samples, standards = _usable_standards(first, reader, new, old, y, covariates, method)
    with one_thread:
        set_aside = validation.outlying(first, standards)
        if standards.take(np.flatnonzero(~set_aside)).count < way.fewest:
            set_aside[:] = False
        rows = np.flatnonzero(~set_aside)
        regular = standards.take(rows)
        setting = choose_setting(first, regular, way)

        def learn(some: Standards) -> Correction:
            found = correct_curves(first, some, setting)
            return way.adjust(first, analysis, found, some.corrected(found.raw_maps))

        correction = learn(regular)
        found = validation.assess(correction, standards)
        for train, test in regular.splits:
            found[rows[test]] = validation.assess(learn(regular.take(train)), regular.take(test))
        corrected = regular.corrected(correction.raw_maps)
        calibration = _calibration(first, reader, correction, corrected, found[rows], way.has_slope)
    if way.favours_offset:
        method = "offset" if setting.window is None else "pds"
    data = standards.corrected(correction.raw_maps).new
    has_references = not np.isnan(data.y).any()
    seen = (
        _count_trained_on(analysis.training, samples, standards)
        if has_references and analysis
        else 0
    )
    outcome = Outcome(method, has_references, seen, found[:, 0], found[:, 1:3], set_aside)
    data = data if has_references else replace(data, y=standards.targets)
    return calibration, replace(samples, data=data), outcome


def _usable_standards(
    first: Calibration, reader: Any, new: Any, old: Any, y: Any, covariates: Any, method: str
) -> tuple[Samples, Standards]:
    """The rows that `method` can use, with the targets that it should predict."""
    way = METHODS[method]
    is_matrix_with_covariates = first.formula is None and first.layout.covariates
    compares_curves = old is not None and (y is None or not way.prefers_y)
    if covariates is None and is_matrix_with_covariates and compares_curves:
        # Any values will do where the two instruments are only compared with each other.
        count = len(replace(reader, ncovariates=0).read(new))
        covariates, y = first.mean_row.scalars.repeat(count, axis=0), None
    samples, standards = read_standards(first, reader, new, old, y, covariates)
    has_y = ~np.isnan(standards.new.y)
    paired, references = "old=, the same standards on the first instrument", "y=, their references"
    if way.needs == "old" and old is None:
        raise ValueError(f'method="{method}" needs {paired}.')
    if way.needs == "y" and not has_y.any():
        raise ValueError(f'method="{method}" learns from the standards, so it needs {references}.')
    if old is None and not has_y.any():
        raise ValueError(f"A transfer needs {paired}, or {references}.")

    bias = validation.laboratory_bias(first, standards)
    needs_y = has_y.any() and (old is None or way.prefers_y)
    if needs_y or bias:
        # A quantile lies a known distance from the responses.
        responses = standards.new.y - forecast(first, first.mean_row).offset
        targets = np.where(has_y, responses, standards.targets + bias)
        standards = replace(
            standards, targets=targets, are_references=True, needs_bias=old is None or bool(bias)
        )
    if needs_y:
        samples, standards = keep_rows(samples, has_y), standards.take(np.flatnonzero(has_y))
    if standards.count < way.fewest:
        raise ValueError(
            f"method={method!r} needs at least {way.fewest} different, complete standards to "
            f"estimate its own error; got {standards.count}. About ten is usual."
        )
    return samples, standards


def _calibration(
    first: Calibration,
    reader: Any,
    correction: Correction,
    standards: Standards,
    held_out: Array,
    has_slope: bool,
) -> Calibration:
    source, model = correction.source, correction.model
    if correction.raw_maps:
        # This transfer leads to the instrument that earlier transfers started from.
        maps = {k: (v, *reader.corrections.get(k, ())) for k, v in correction.raw_maps.items()}
        reader = replace(reader, corrections=maps)
    cutoffs = validation.cutoffs(source, held_out[:, 1:], standards.count)
    new = standards.new
    return replace(
        source,
        is_robust=first.is_robust,
        weights_column=first.weights_column,
        groups_column=first.groups_column,
        reader=reader,
        model=model,
        uncertainty=validation.uncertainty(first, correction, standards, held_out[:, 0], has_slope),
        curve_limits=TransferredLimits(source.curve_limits, model.maps, cutoffs),
        mean_row=_shifted(source.mean_row, standardise(model.maps, new), new),
    )


def _shifted(row: Data, start: Data, end: Data) -> Data:
    """The row, moved by the mean difference from `start` to `end`."""
    pairs = zip((*start.curves, start.scalars), (*end.curves, end.scalars), strict=True)
    return standardise(tuple(CurveMap.shifting((b - a).mean(axis=0)) for a, b in pairs), row)


def _count_trained_on(fit: Training[Any], samples: Samples, standards: Standards) -> int:
    """The standards with a training row's response and with its curve or, without `old`, its id."""
    if standards.old is not None:
        return count_seen(fit, standards.new.y, fit.model.predict(standards.old))
    own = set(zip(fit.ids, fit.y, strict=True))
    given = zip(samples.of_complete(samples.ids), standards.new.y, strict=True)
    return sum(row in own for row in given)
