"""Reading the standards: the samples that link two instruments."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.labels import RowLabels, take_rows
from fregre.design.data import Data, Samples
from fregre.design.tables import pair_inputs
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.standardisation import CurveMap
from fregre.results.references import read_with_references
from fregre.results.serving import Calibration


@dataclass(frozen=True)
class RawCurves:
    """The standards before a formula computes its steps and covariates from their curves."""

    reader: Any  # the formula's
    new: Mapping[str, Any]  # every predictor, by name
    old: Mapping[str, Any]

    def take(self, rows: Rows) -> "RawCurves":
        return RawCurves(self.reader, _take(self.new, rows), _take(self.old, rows))

    def inputs(self, curves: Mapping[str, Array], data: Data) -> Data:
        """What `data` becomes with these `curves` in place of the new instrument's."""
        replaced = {name: self.new[name]._with_values(each) for name, each in curves.items()}
        found = self.reader.evaluate({**self.new, **replaced}, len(data))[1]
        if len(found) < len(data):
            raise FloatingPointError(
                "The formula gives a missing value for a standard once its curve is corrected. "
                "Check that new and old hold the same samples, or transfer with y= alone."
            )
        return replace(data, curves=found.curves, scalars=found.scalars)


@dataclass(frozen=True)
class Standards:
    """Complete rows, in memory. `new.groups` is always set, and `new.y` may hold NaN."""

    new: Data
    old: Data | None
    raw: RawCurves | None  # if there is `old`, and a formula computes something from the curves
    targets: Array  # what the transferred fit should predict
    are_references: bool = False  # if not, the targets are the first instrument's predictions
    needs_bias: bool = False  # whether correcting the curves leaves a bias against the targets

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def groups(self) -> Rows:
        assert self.new.groups is not None
        return self.new.groups

    @property
    def count(self) -> int:
        """The number of different samples, since several rows may be scans of one."""
        return int(self.groups.max(initial=-1)) + 1

    def take(self, rows: Rows) -> "Standards":
        old = None if self.old is None else self.old.take(rows)
        raw = self.raw and self.raw.take(rows)
        return replace(self, new=self.new.take(rows), old=old, raw=raw, targets=self.targets[rows])

    def corrected(self, maps: Mapping[str, CurveMap]) -> "Standards":
        """The standards as they are read once these `maps` correct the raw curves."""
        if self.raw is None or not maps:
            return self
        curves = {name: each.apply(self.raw.new[name].data) for name, each in maps.items()}
        return replace(self, new=self.raw.inputs(curves, self.new), raw=None)


def derived_columns(first: Calibration, reader: Any) -> list[int]:
    """The columns of `Data.scalars` that a formula computes from curves."""
    pairs = zip(first.layout.covariates, reader.covariates, strict=True) if first.formula else ()
    derived = (coded for coded, each in pairs if reader.grids.keys() & each.tree.variables)
    return [column for coded in derived for column in coded.columns]


def read_standards(
    first: Calibration, reader: Any, new: Any, old: Any, y: Any, covariates: Any
) -> tuple[Samples, Standards]:
    """All rows of `new`, which `reader` reads, and those that are complete on each instrument."""
    with _naming("new"):
        samples = read_with_references(reader, new, covariates, y)
    references = np.full(len(samples.data), np.nan) if samples.data.y is None else samples.data.y
    data = _in_memory(replace(samples.data, y=references))
    if old is None:
        return samples, Standards(_with_groups(data, samples.given_ids), None, None, references)

    with _naming("old"):
        if first.formula:
            on_first, raw, is_paired = _old_of_formula(first, reader, samples, new, old, covariates)
        else:
            on_first, raw, is_paired = _old_of_matrices(first, samples, old)
    on_first, rows = _in_memory(on_first), np.flatnonzero(is_paired)
    data = _with_groups(data, samples.given_ids).take(rows)
    standards = Standards(data, on_first, raw, first.model.predict(on_first))
    return keep_rows(samples, is_paired), standards


def keep_rows(samples: Samples, kept: Any) -> Samples:
    """The samples, with the complete rows outside the mask `kept` counted as incomplete."""
    complete = samples.restore(kept) == 1
    data = samples.data.take(np.flatnonzero(kept))
    return replace(samples, data=data, complete=None if complete.all() else complete)


def _old_of_matrices(first: Any, samples: Samples, old: Any) -> Any:
    """The covariates were given once, in the order of `new`, so they are taken from there."""
    others = replace(first.reader, ncovariates=0).read(old)
    partners = _partners(samples, others.labels, len(others))
    rows = others.restore(np.arange(len(others.data)))[partners]
    is_paired = ~np.isnan(rows)
    curves = others.data.take(rows[is_paired].astype(np.intp))
    return replace(curves, scalars=samples.data.scalars[is_paired]), None, is_paired


def _old_of_formula(
    first: Any, reader: Any, samples: Samples, new: Any, old: Any, covariates: Any
) -> Any:
    """A covariate comes from `new` if it was passed apart from the data, or if `old` lacks it."""
    of_new = _take(
        reader.variables(new, covariates)[0], samples.of_complete(np.arange(len(samples)))
    )
    found, labels, count = first.reader.variables(old, partial=True)
    found = {name: v for name, v in found.items() if covariates is None or name in reader.grids}
    of_old = of_new | _take(found, _partners(samples, labels, count))
    rows, data = first.reader.evaluate(of_old, len(samples.data))
    is_paired = np.isin(np.arange(len(samples.data)), rows.positions)
    raw = RawCurves(reader, of_new, of_old).take(np.flatnonzero(is_paired))
    has_steps = any(tree.operands for tree in reader.curves) or any(reader.corrections)
    return data, raw if has_steps or derived_columns(first, reader) else None, is_paired


def _partners(new: Samples, labels: RowLabels | None, count: int) -> Rows:
    """For each complete row of `new`, the position of its partner among the rows of `old`."""
    if len(new) != count:
        raise ValueError(
            f"new has {len(new)} rows and old has {count}, but they must be the same standards, "
            "measured on each instrument. Average any replicate scans first."
        )
    known = {name: each for name, each in (("new", new.labels), ("old", labels)) if each}
    paired = pair_inputs({"new": np.arange(count), "old": np.arange(count)}, known)[0]
    return new.of_complete(paired["old"])


@contextmanager
def _naming(argument: str) -> Iterator[None]:
    """Let an error in reading rows say which argument held them."""
    try:
        yield
    except ValueError as error:
        raise ValueError(str(error).replace("newdata", argument)) from None


def _take(variables: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    return {name: take_rows(value, rows) for name, value in variables.items()}


def _in_memory(data: Data) -> Data:
    return replace(data, curves=tuple(np.array(each, dtype=np.float64) for each in data.curves))


def _with_groups(data: Data, ids: Any) -> Data:
    """Scans of one standard share an id or, if there are no ids, a reference value."""
    codes = pd.factorize(data.y if ids is None else np.asarray(ids, dtype=object))[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return replace(data, groups=np.unique(codes, return_inverse=True)[1])
