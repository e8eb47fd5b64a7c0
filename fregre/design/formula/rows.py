"""Evaluating a formula's atoms on the rows that have everything they need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from fregre.curves import FData
from fregre.design.formula.bound import Bound
from fregre.design.formula.covariates import Covariate, Evaluated
from fregre.design.formula.values import is_numeric, missing_cells, take_rows
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import map_rows, multiply


@dataclass
class CompleteRows:
    """Variables and atoms on the rows that are left. It shrinks as gaps are found."""

    total: int
    values: Mapping[str, Any]
    positions: Rows  # among all rows given
    curves: list[FData] = field(default_factory=list)
    scalars: list[Evaluated] = field(default_factory=list)
    gaps: dict[str, int] = field(default_factory=dict)  # how many rows each name has cost

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mask(self) -> Mask | None:
        """The complete rows among all rows given; None if they all are."""
        if len(self) == self.total:
            return None
        mask = np.zeros(self.total, dtype=bool)
        mask[self.positions] = True
        return mask

    def drop(self, missing: Mapping[str, Mask]) -> bool:
        """Leave out the rows in which anything is missing, and say whether there were any."""
        gaps = {name: int(mask.sum()) for name, mask in missing.items() if mask.any()}
        if gaps:
            self.gaps |= gaps
            kept = np.flatnonzero(~np.any(list(missing.values()), axis=0))
            before, self.values = self.values, take_rows(self.values, kept)
            taken = {id(value): self.values[name] for name, value in before.items()}
            self.curves = [taken[id(fd)] if id(fd) in taken else fd[kept] for fd in self.curves]
            self.scalars = [scalar.take(kept) for scalar in self.scalars]
            self.positions = self.positions[kept]
        return bool(gaps)


def evaluate_rows(
    curves: Sequence[Bound],
    covariates: Sequence[Covariate],
    values: Mapping[str, Any],
    n: int,
    *,
    learning: bool,
    scan: bool = True,
) -> CompleteRows:
    """Drop incomplete rows, refuse infinite values, and evaluate every atom on the rest."""
    rows = CompleteRows(n, values, np.arange(n))
    bounds = [*curves, *(covariate.bound for covariate in covariates)]
    # A missing cell drops its row even where code would hide it, as the comparison x > 3 does.
    columns = [
        name
        for name in dict.fromkeys(v for b in bounds if not b.handles_missing for v in b.variables)
        if values[name].shape == (n,)
    ]
    rows.drop({name: missing_cells(values[name]) for name in columns})
    for name in columns:
        _require_finite(name, rows.values[name], rows)

    if len(rows):
        rows.curves = [bound.curves(rows.values, {}, len(rows)) for bound in curves]
        pairs = zip(curves, rows.curves, strict=True) if scan else ()
        rows.drop({b.expression.text: _missing_curves(b, fd, rows) for b, fd in pairs})

    # What was learned from rows that a transform then made missing is learned once more.
    for last_pass in (not learning, True):
        if not len(rows):
            break
        for covariate in covariates if learning else ():
            covariate.state.clear()
        rows.scalars = [each.evaluate(rows.values, len(rows), learning) for each in covariates]
        derived = {
            covariate.name: scalar
            for covariate, scalar in zip(covariates, rows.scalars, strict=True)
            if covariate.bound.lone_variable is None
        }
        for name, scalar in derived.items():
            _require_finite(name, scalar.cells, rows)
        dropped = rows.drop({name: scalar.missing for name, scalar in derived.items()})
        if last_pass or not dropped:
            break
    return rows


def _require_finite(name: str, cells: Any, rows: CompleteRows) -> None:
    if is_numeric(cells) and np.isinf(cells).any():
        place = tuple(np.argwhere(np.isinf(cells))[0])
        _refuse_infinite(f"{name} is {cells[place]} in row {rows.positions[place[0]]}")


def _refuse_infinite(finding: str) -> NoReturn:
    raise ValueError(
        f"{finding} (rows count from 0). Correct it, or set it to NaN to leave that row out."
    )


def _missing_curves(bound: Bound, curves: FData, rows: CompleteRows) -> Mask:
    """The curves with a missing point. Only those whose sum is not finite are searched."""
    width = curves.shape[1]
    missing = ~np.isfinite(multiply(curves.data, np.full((width, 1), 1 / width))[:, 0])
    suspects = np.flatnonzero(missing)
    if not len(suspects):
        return missing
    # A step such as snv turns inf into NaN, so the variables are searched as well.
    sources = {name: rows.values[name] for name in bound.variables}
    for name, source in (sources | {bound.expression.text: curves}).items():
        if isinstance(source, FData):
            columns = map_rows(_first_infinite, source[suspects].data, 1)[:, 0]
            for row in np.flatnonzero(columns >= 0)[:1]:
                _refuse_infinite(
                    f"{name} is infinite at grid value {source.argvals[int(columns[row])]:g} in "
                    f"row {rows.positions[suspects[row]]}"
                )
    return missing


def _first_infinite(block: Array) -> Array:
    infinite = np.isinf(block)
    return np.where(infinite.any(axis=1), infinite.argmax(axis=1), -1.0)[:, None]
