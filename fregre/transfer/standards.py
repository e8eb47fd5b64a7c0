"""Reading the standards: the samples that link two instruments."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.references import read_with_references
from fregre.core.replicates import find_replicates
from fregre.core.splits import Split, assign_folds, generator, response_strata, splits
from fregre.curves.labels import RowLabels, take_rows
from fregre.design.data import Data, Samples
from fregre.design.tables import pair_inputs
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.standardisation import CurveMap

_FOLDS = 10


@dataclass(frozen=True)
class RawCurves:
    """The standards before a formula computes its steps and covariates from their curves."""

    reader: Any  # the formula's
    new: Mapping[str, Any]  # every predictor, by name
    old: Mapping[str, Any]  # empty without paired standards

    def take(self, rows: Rows) -> "RawCurves":
        return RawCurves(self.reader, _take(self.new, rows), _take(self.old, rows))


@dataclass(frozen=True)
class Standards:
    """Complete rows, in memory. `new.groups` is always set, and `new.y` may hold NaN."""

    new: Data
    old: Data | None
    raw: RawCurves | None  # None for a matrix call, whose inputs are the raw curves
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
        new = self.raw.new
        changed = {k: new[k]._with_values(each.apply(new[k].data)) for k, each in maps.items()}
        found = self.raw.reader.evaluate({**new, **changed}, len(self))[1]
        if len(found) < len(self):
            raise FloatingPointError(
                "The formula gives a missing value for a standard once its curve is corrected. "
                "Check that new and old hold the same samples, or transfer with y= alone."
            )
        return replace(self, new=replace(found, y=self.new.y, groups=self.groups), raw=None)

    @cached_property
    def splits(self) -> list[Split]:
        """Up to ten folds, each of which keeps the scans of a standard together."""
        strata, rng = response_strata(replace(self.new, y=self.targets)), generator(None)
        return list(splits(assign_folds(len(self), _FOLDS, rng, strata=strata, groups=self.groups)))


def derived_columns(first: Any) -> list[int]:
    """The columns of `Data.scalars` that a formula computes from curves."""
    reader = first.reader
    pairs = zip(first.layout.covariates, reader.covariates, strict=True) if first.formula else ()
    derived = (coded for coded, each in pairs if reader.grids.keys() & each.tree.variables)
    return [column for coded in derived for column in coded.columns]


def read_standards(
    first: Any, reader: Any, new: Any, old: Any, y: Any, covariates: Any
) -> tuple[Samples, Standards]:
    """All rows of `new`, which `reader` reads, and those that are complete on each instrument."""
    with _naming("new"):
        samples = read_with_references(reader, new, covariates, y)
    references = np.full(len(samples.data), np.nan) if samples.data.y is None else samples.data.y
    data = _with_groups(_in_memory(replace(samples.data, y=references)), samples.given_ids)
    raw = None
    if first.formula:
        complete = samples.of_complete(np.arange(len(samples)))
        raw = RawCurves(reader, _take(reader.variables(new, covariates)[0], complete), {})
    if old is None:
        return samples, Standards(data, None, raw, references)
    with _naming("old"):
        if raw is None:
            # The covariates were given once, in the order of `new`, so they are taken from there.
            others = replace(first.reader, ncovariates=0).read(old)
            rows = others.restore(np.arange(len(others.data)))
            rows = rows[_partners(samples, others.labels, len(others))]
            is_paired = ~np.isnan(rows)
            on_first = others.data.take(rows[is_paired].astype(np.intp))
            on_first = replace(on_first, scalars=data.scalars[is_paired])
        else:
            # A covariate comes from `new` if it was passed apart from the data, or `old` lacks it.
            found, labels, count = first.reader.variables(old, partial=True)
            found = {k: v for k, v in found.items() if covariates is None or k in reader.grids}
            raw = replace(raw, old={**raw.new, **_take(found, _partners(samples, labels, count))})
            left, on_first = first.reader.evaluate(raw.old, len(data))
            is_paired = np.isin(np.arange(len(data)), left.positions)
    paired = Standards(data, None, raw, references).take(np.flatnonzero(is_paired))
    paired = replace(paired, old=_in_memory(on_first), targets=first.model.predict(on_first))
    return keep_rows(samples, is_paired), paired


def keep_rows(samples: Samples, kept: Any) -> Samples:
    """The samples, with the complete rows outside the mask `kept` counted as incomplete."""
    complete = samples.restore(kept) == 1
    data = samples.data.take(np.flatnonzero(kept))
    return replace(samples, data=data, complete=None if complete.all() else complete)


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
    """Scans of one standard share an id or, if there are no ids, a reference value.

    Where each scan has its own id, such as a file name, replicates are found as in a fit.
    """
    codes = pd.factorize(data.y if ids is None else np.asarray(ids, dtype=object))[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    if 1 < len(np.unique(codes)) == len(codes) and not np.isnan(data.y).any():
        codes = codes if (found := find_replicates(data)) is None else found
    return replace(data, groups=np.unique(codes, return_inverse=True)[1])
