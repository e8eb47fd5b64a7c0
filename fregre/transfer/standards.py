"""The samples that link two instruments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.data import Data, Reader, Samples
from fregre.design.tables import pair_inputs
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.results.references import read_with_references
from fregre.results.trained import Trained


@dataclass(frozen=True)
class Standards:
    """Complete rows, in memory. `new.groups` is always set, and `new.y` may hold NaN."""

    new: Data
    old: Data | None
    targets: Array  # what the transferred fit should predict
    are_references: bool  # else the targets are the predictions on the first instrument

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def groups(self) -> Rows:
        assert self.new.groups is not None
        return self.new.groups

    @property
    def count(self) -> int:
        """How many different samples they are."""
        return int(self.groups.max(initial=-1)) + 1

    def take(self, rows: Rows) -> "Standards":
        old = None if self.old is None else self.old.take(rows)
        return Standards(self.new.take(rows), old, self.targets[rows], self.are_references)


def read_standards(
    fit: Trained, reader: Reader, new: Any, old: Any, y: Any, covariates: Any, method: str
) -> tuple[Samples, Standards]:
    """The rows as they were given, and those that `method` can use. `reader` reads `new`."""
    follows_old = old is not None and (method in ("offset", "pds") or y is None)
    if covariates is None and follows_old and fit.formula is None and fit.layout.covariates:
        # Any values will do where the two instruments are only compared with each other.
        covariates, y = fit.mean_row.scalars.repeat(_count_curves(new), axis=0), None
    samples = _named("new", read_with_references, reader, new, covariates, y)
    references = np.full(len(samples.data), np.nan) if samples.data.y is None else samples.data.y
    has_references = not np.isnan(references).all()
    _require_enough(method, old is not None, has_references)
    are_references = has_references and (old is None or method in ("slope_bias", "refit"))

    usable = ~np.isnan(references) if are_references else np.ones(len(references), dtype=bool)
    first = None
    if old is not None:
        others = _named("old", fit.reader.read, old, covariates)
        partners = _partners(samples, others)
        usable &= partners >= 0
        first = _in_memory(others.data.take(partners[usable]))
    data = _in_memory(replace(samples.data, y=references).take(np.flatnonzero(usable)))
    complete = samples.restore(usable) == 1
    data = replace(data, groups=_replicates(data, samples.given_ids, usable))
    samples = replace(samples, data=data, complete=None if complete.all() else complete)
    if are_references:
        # A quantile lies a known way from the responses.
        targets = data.y - fit.forecast(fit.mean_row).offset
    else:
        assert first is not None
        targets = fit.model.predict(first)
    return samples, Standards(data, first, targets, are_references)


def _named(name: str, read: Callable[..., Samples], *arguments: Any) -> Samples:
    """Read rows, and let an error say which argument held them."""
    try:
        return read(*arguments)
    except ValueError as error:
        raise ValueError(str(error).replace("newdata", name)) from None


def _count_curves(curves: Any) -> int:
    return 1 if np.ndim(curves) == 1 and np.isscalar(next(iter(curves))) else len(curves)


def _require_enough(method: str, has_old: bool, has_references: bool) -> None:
    old, y = "old=, the same standards on the first instrument", "y=, their reference values"
    if method == "pds" and not has_old:
        raise ValueError(f'method="pds" needs {old}.')
    if method == "refit" and not has_references:
        raise ValueError(f'method="refit" learns from the standards, so it needs {y}.')
    if not (has_old or has_references):
        raise ValueError(f"A transfer needs {old}, or {y}.")


def _partners(new: Samples, old: Samples) -> Rows:
    """For each complete row of `new`, its partner among those of `old`, or -1."""
    if len(new) != len(old):
        raise ValueError(
            f"new has {len(new)} rows and old has {len(old)}, but they must be the same standards, "
            "measured on each instrument. Average any replicate scans first."
        )
    positions = np.nan_to_num(old.restore(np.arange(len(old.data))), nan=-1).astype(np.intp)
    labels = {name: each.labels for name, each in (("new", new), ("old", old)) if each.labels}
    paired = pair_inputs({"new": np.arange(len(new)), "old": positions}, labels)[0]
    return new.of_complete(paired["old"])


def _in_memory(data: Data) -> Data:
    return replace(data, curves=tuple(np.array(each, dtype=np.float64) for each in data.curves))


def _replicates(data: Data, ids: Any, usable: Mask) -> Rows:
    """Scans of one standard share an id or, without ids, a reference value."""
    labels = data.y if ids is None else np.asarray(ids, dtype=object)[usable]
    codes = pd.factorize(labels)[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return np.unique(codes, return_inverse=True)[1]
