"""Evaluating a formula's atoms on the complete rows, of the training data or of new data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fregre.curves import FData, match_grid
from fregre.curves.pairing import RowLabels, count_rows, take_rows
from fregre.curves.steps import STEPS
from fregre.curves.tables import has_default_headers
from fregre.design.data import Data, Samples
from fregre.design.finite import finite_rows
from fregre.design.formula.coding import Covariate, read_numbers
from fregre.design.formula.tree import (
    CurveSteps,
    Node,
    Values,
    Variable,
    require_rows,
    restore_tree,
    some_values,
)
from fregre.design.numbers import as_column, is_numeric, missing_cells
from fregre.design.tables import ABSENT, Table, as_curves, is_curves, pair_inputs, sample_ids
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import row_blocks

_MISSING_VALUE_TOOLS = re.compile(
    r"\b(fillna|is\.?na|isnull|notna|notnull|isnan|isfinite|nan_to_num)\("
)


@dataclass
class CompleteRows:
    """Variables and atoms on the rows that are left. It shrinks as gaps are found."""

    total: int
    values: Values
    training: bool
    curves: list[FData] = field(default_factory=list)
    scalars: list[Any] = field(default_factory=list)  # the cells of each covariate
    gaps: dict[str, int] = field(default_factory=dict)  # how many rows each name has cost

    def __post_init__(self) -> None:
        self.positions: Rows | range = range(self.total)  # among all rows given

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mask(self) -> Mask | None:
        """The complete rows among all rows given; None if they all are."""
        return None if len(self) == self.total else np.isin(np.arange(self.total), self.positions)

    def drop(self, missing: Mapping[str, Any]) -> bool:
        """Leave out the rows in which anything is missing, and say whether there were any."""
        gaps = {name: int(mask.sum()) for name, mask in missing.items() if mask.any()}
        if gaps:
            self.gaps |= gaps
            kept = np.flatnonzero(~np.any(list(missing.values()), axis=0))
            taken = {id(v): take_rows(v, kept) for v in self.values.values()}
            self.values = {name: taken[id(value)] for name, value in self.values.items()}
            self.curves = [taken[id(fd)] if id(fd) in taken else fd[kept] for fd in self.curves]
            self.scalars = [cells[kept] for cells in self.scalars]
            self.positions = np.arange(self.total)[self.positions][kept]
        return bool(gaps)

    def drop_missing_cells(self, trees: Sequence[Node]) -> None:
        """A missing cell drops its row even where code would hide it, as ``x > 3`` does."""
        blind = [tree for tree in trees if not _MISSING_VALUE_TOOLS.search(tree.text)]
        names = dict.fromkeys(name for tree in blind for name in tree.variables)
        columns = [name for name in names if len(self.values[name].shape) == 1]
        self.drop({name: self._gaps_in(self.values[name]) for name in columns})
        for name in columns:
            self._require_finite(name, self.values[name])

    def add_curves(self, trees: Sequence[Node], keep_gaps: bool = False) -> None:
        """Evaluate curves expressions, and drop the rows in which they have a missing point."""
        if len(self):
            self.curves = [tree.curves(self.values, len(self)) for tree in trees]
            pairs = () if keep_gaps else zip(trees, self.curves, strict=True)
            self.drop({tree.text: self.find_gaps(tree, self.values, fd) for tree, fd in pairs})

    def add_scalars(self, trees: Sequence[Node]) -> Sequence[Node]:
        """Evaluate covariates, drop the rows where they are missing, and give them as learned."""
        learned = trees
        # What was learned from rows that a transform then made missing is learned once more.
        for _ in range(2 if self.training else 1):
            n = len(self)
            if not (n and trees):
                break
            if self.training:
                learned, results = zip(*(tree.learn(self.values, n) for tree in trees), strict=True)
            else:
                results = tuple(tree.evaluate(self.values) for tree in trees)
            self.scalars = [t.as_cells(value, n) for t, value in zip(trees, results, strict=True)]
            pairs = zip(trees, self.scalars, strict=True)
            derived = {tree.text: cells for tree, cells in pairs if not isinstance(tree, Variable)}
            for name, cells in derived.items():
                self._require_finite(name, cells)
            if not self.drop({name: self._gaps_in(cells) for name, cells in derived.items()}):
                break
        return learned

    def _gaps_in(self, cells: Any) -> Any:
        """The rows with a missing cell. Among new rows an infinite one counts too."""
        gaps = (
            ~np.isfinite(cells) if is_numeric(cells) and not self.training else missing_cells(cells)
        )
        return gaps if gaps.ndim == 1 else gaps.any(axis=1)

    def find_gaps(self, tree: Node, values: Values, curves: FData) -> Mask:
        """The curves that are not finite. In training, only a missing point may be the cause."""
        gaps = ~finite_rows(curves.data)
        suspects = np.flatnonzero(gaps) if self.training else np.empty(0, dtype=np.intp)
        for block in row_blocks(len(suspects), curves.shape[1]) if len(suspects) else ():
            self._require_missing(tree, some_values(tree, values, suspects[block]), suspects[block])
        return gaps

    def _require_missing(self, tree: Node, values: Values, rows: Rows) -> None:
        """Name the first part of an expression that is infinite, or fails on a complete curve."""
        was_complete = np.ones(len(rows), dtype=bool)
        for node in tree.walk():
            curves = node.evaluate(values) if node.variables else None
            if not isinstance(curves, FData) or len(curves) != len(rows):
                continue
            matrix = np.asarray(curves.data)
            for row, column in np.argwhere(np.isinf(matrix))[:1]:
                place = f"grid value {curves.argvals[column]:g}"
                self._refuse(f"{node.text} is infinite at {place}", rows[row])
            if node.function in STEPS and STEPS[node.function].failure:
                for row in np.flatnonzero(was_complete & np.isnan(matrix[:, 0]))[:1]:
                    self._refuse(
                        f"The curve of {node.text} {STEPS[node.function].failure}", rows[row]
                    )
            was_complete &= ~np.isnan(matrix).any(axis=1)

    def _require_finite(self, name: str, cells: Any) -> None:
        if self.training and is_numeric(cells) and np.isinf(cells).any():
            place = tuple(np.argwhere(np.isinf(cells))[0])
            self._refuse(f"{name} is {cells[place]}", place[0])

    def _refuse(self, finding: str, row: int) -> NoReturn:
        raise ValueError(
            f"{finding} in row {self.positions[row]} (rows count from 0). Correct it, or set it "
            "to NaN to leave that row out."
        )

    def encode(self, covariates: Sequence[Covariate]) -> Array:
        """The (n, q) columns of every covariate in turn."""
        if not (covariates and len(self)):
            return np.empty((len(self), sum(covariate.width for covariate in covariates)))
        return np.hstack([c.encode(x) for c, x in zip(covariates, self.scalars, strict=False)])


def pair_variables(
    table: Table, values: Values, outside: Mapping[str, RowLabels | None], n: int
) -> tuple[dict[str, Any], RowLabels]:
    """All values in one row order: the table's, else that of the first curves.

    `outside` names those that are not in the table, with their labels if they do not show them.
    """
    names = sorted(
        filter(outside.__contains__, values), key=lambda v: not isinstance(values[v], FData)
    )
    inputs = {name: values[name] for name in names}
    if table.rows is not None or not inputs:
        inputs = {"the data": replace(table.labels, count=n)} | inputs
    paired, labels = pair_inputs(inputs, {k: v for k, v in outside.items() if v is not None})
    return {
        name: paired[name] if name in names else value for name, value in values.items()
    }, labels


def samples_of(rows: CompleteRows, data: Data, labels: RowLabels, named: Iterable[Any]) -> Samples:
    """The result of reading. The first FData among `named` lends its ids to rows without any."""
    curves = next((value for value in named if isinstance(value, FData)), None)
    return Samples(data, rows.mask, labels.own_index, sample_ids(labels, curves), labels)


@dataclass(frozen=True)
class FormulaReader:
    """Replays a formula on new rows. Its row variables come from the new data alone."""

    curves: tuple[Node, ...]  # the steps that learn nothing, for each functional input
    widths: tuple[int, ...]  # of their results
    steps: tuple[CurveSteps | None, ...]  # the others, learned from all rows, to spot bad curves
    covariates: tuple[Covariate, ...]
    response: Node
    grids: Mapping[str, Array]  # of the variables that are curves
    numeric: tuple[str, ...]  # the variables that are numbers
    frames: tuple[str, ...] = ()  # the variables that stay DataFrames

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The variables of the right side."""
        trees = (*self.curves, *(covariate.tree for covariate in self.covariates))
        return tuple(dict.fromkeys(name for tree in trees for name in tree.variables))

    def read(
        self,
        newdata: Any,
        scalar_covariates: Any = None,
        response: bool = False,
        *,
        keep_gaps: bool = False,
        covariates_name: str = "scalar_covariates",
    ) -> Samples:
        table, given = self._as_table(newdata), Table(scalar_covariates)
        if not isinstance(given.source, pd.DataFrame | Mapping):
            raise TypeError(
                "A model fitted with a formula finds its covariates by name. Put them in newdata, "
                f"or pass {covariates_name} as a DataFrame or a dict."
            )
        names = dict.fromkeys((*self.predictors, *(self.response.variables if response else ())))
        found, outside = self._find(list(names), table, given)
        curves_first = [*(found[name] for name in found if name in self.grids), *found.values()]
        counts = map(count_rows, [table.rows, *curves_first, *table.entries])
        n = next((count for count in counts if count is not None), 1)
        for name, value in found.items():
            if count_rows(value) is None:
                found[name] = value = [value] * n
            require_rows(f"{name!r} in newdata", value, n)
        paired, labels = pair_variables(table, found, outside, n)
        values = {name: self._read_column(name, value) for name, value in paired.items()}

        trees = [covariate.tree for covariate in self.covariates]
        rows = CompleteRows(n, values, training=False)
        rows.drop_missing_cells([*self.curves, *trees])
        rows.add_curves(self.curves, keep_gaps)
        for j, steps in enumerate(self.steps):
            if steps is not None and len(rows) and not keep_gaps:
                rows.drop({steps.tree.text: ~finite_rows(steps.apply(rows.curves[j].data))})
        rows.add_scalars(trees)
        curves = [fd.data for fd in rows.curves] or [np.empty((0, m)) for m in self.widths]
        has_y = response and all(name in values for name in self.response.variables)
        y = self._read_response(rows.values, len(rows)) if has_y else None
        data = Data(tuple(curves), rows.encode(self.covariates), y)
        labelled = any(isinstance(value, FData) for value in (newdata, *table.entries))
        return samples_of(rows, data, labels, values.values() if labelled else [table.curves])

    def _as_table(self, newdata: Any) -> Table:
        if isinstance(newdata, pd.Series) and any(v in newdata.index for v in self.predictors):
            newdata = newdata.to_frame().T.infer_objects()
        if isinstance((table := Table(newdata)).source, pd.DataFrame | Mapping):
            return table
        names = [name for name in self.predictors if name in self.grids]
        return Table({names[0]: newdata} if len(names) == 1 else {})

    def _find(
        self, names: list[str], table: Table, given: Table
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The variables, with curves already read; and the labels of those outside the table."""
        found = {name: given.get(name) for name in names}
        beside = [name for name, value in found.items() if value is not ABSENT]
        outside = dict.fromkeys(beside, None if given.rows is None else given.labels)
        found |= {name: table.get(name) for name in names if name not in beside}
        if table.rows is None:
            outside = dict.fromkeys(names) | outside

        curves = [name for name in names if name in self.grids]
        unnamed = [name for name in curves if found[name] is ABSENT]
        if len(unnamed) == 1 and table.rows is not None:
            is_bare = isinstance(table.rows, pd.DataFrame) and has_default_headers(table.rows)
            found[unnamed[0]] = table.rows if is_bare else table.wide_curves() or ABSENT
        for name in curves:
            if found[name] is not ABSENT:
                found[name] = fd = self._read_curves(name, found[name])
                metadata = Table(fd)
                for other in [other for other, value in found.items() if value is ABSENT]:
                    found[other] = metadata.get(other)
                    outside |= {other: metadata.labels} if name in outside else {}

        absent = [name for name in self.predictors if found[name] is ABSENT]
        if absent:
            raise ValueError(
                f"newdata lacks {' and '.join(map(repr, absent))}. Pass a DataFrame or a dict "
                f"with {list(self.predictors)}, or an FData whose metadata holds the covariates. "
                "They are never taken from elsewhere."
            )
        return {name: value for name, value in found.items() if value is not ABSENT}, outside

    def _read_curves(self, name: str, value: Any) -> FData:
        """The curves on the training grid, in its order."""
        if hasattr(value, "columns") and not (
            isinstance(value, pd.DataFrame) and has_default_headers(value)
        ):
            value = as_curves(value)
        is_column = isinstance(value, pd.Series) and is_curves(value)
        index = value.index if is_column or isinstance(value, pd.DataFrame | FData) else None
        if is_column and isinstance(value.dtype, pd.api.extensions.ExtensionDtype):
            value = value.array if value.dtype.type is not str else value
        grid = self.grids[name]
        matrix = match_grid(value, grid, f"{name!r} in newdata")
        if isinstance(value, FData):
            return FData(matrix, grid, None, value.names, value._ids, value.metadata, index)
        return FData(matrix, grid, index=index)

    def _read_column(self, name: str, value: Any) -> Any:
        if name in self.grids or name in self.frames:
            return value
        cells = as_column(value)
        return (
            read_numbers(name, cells) if name in self.numeric and not is_numeric(cells) else cells
        )

    def _read_response(self, values: Values, n: int) -> Array:
        """The response, with NaN where it is missing."""
        needed = {name: values[name] for name in self.response.variables}
        rows = CompleteRows(n, needed, training=False)
        rows.drop_missing_cells([self.response])
        rows.add_scalars([self.response])
        y = np.full(n, np.nan)
        if len(rows):
            y[rows.positions] = read_numbers(self.response.text, rows.scalars[0])
        return y

    def state(self) -> dict[str, Any]:
        inputs = zip(self.curves, self.widths, self.steps, strict=True)
        return {
            "kind": "formula",
            "curves": [
                {"tree": tree.state(), "width": width, "steps": steps and steps.state()}
                for tree, width, steps in inputs
            ],
            "covariates": [covariate.state() for covariate in self.covariates],
            "response": self.response.state(),
            "grids": [{"variable": name, "grid": grid} for name, grid in self.grids.items()],
            "numeric": list(self.numeric),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "FormulaReader":
        """The reader that gave `state`."""
        inputs = state["curves"]
        return cls(
            tuple(restore_tree(each["tree"]) for each in inputs),
            tuple(int(each["width"]) for each in inputs),
            tuple(each["steps"] and CurveSteps.restore(each["steps"]) for each in inputs),
            tuple(map(Covariate.restore, state["covariates"])),
            restore_tree(state["response"]),
            {each["variable"]: np.asarray(each["grid"], np.float64) for each in state["grids"]},
            tuple(state["numeric"]),
        )
