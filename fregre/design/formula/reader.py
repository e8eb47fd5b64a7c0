"""Reading new data for a model that was fitted with a formula."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fregre.curves import FData
from fregre.curves.column import References
from fregre.curves.labels import RowLabels, count_rows
from fregre.curves.matching import is_bare, require_same_references
from fregre.curves.steps import restored, stored
from fregre.design.classes import Classes, restore_classes
from fregre.design.data import Data, Samples
from fregre.design.finite import finite_rows
from fregre.design.formula.coding import Covariate, read_numbers
from fregre.design.formula.points import on_used_points, points_used
from fregre.design.formula.response import ResponseTransform, find_transform
from fregre.design.formula.rows import CompleteRows, pair_variables, samples_of
from fregre.design.formula.tree import (
    CurveSteps,
    Node,
    Values,
    require_rows,
    restore_tree,
)
from fregre.design.numbers import as_column, is_numeric
from fregre.design.states import maps_state, restore_maps
from fregre.design.tables import (
    ABSENT,
    Table,
    as_curves,
    instrument_grids,
    is_curves,
    join_to_curves,
    on_grid,
)
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.standardisation import CurveMap


@dataclass(frozen=True)
class FormulaReader:
    """Evaluates a fitted formula on new rows, whose variables all come from the new data."""

    curves: tuple[Node, ...]  # the steps that learn nothing, for each functional input
    widths: tuple[int, ...]  # the number of points that each of those gives
    steps: tuple[CurveSteps | None, ...]  # the learned steps, to find curves that they fail on
    covariates: tuple[Covariate, ...]
    response: Node
    grids: Mapping[str, Array]  # of the variables that are curves
    numeric: tuple[str, ...]  # the variables that are numbers
    frames: tuple[str, ...] = ()  # the variables that stay DataFrames
    measured_on: Mapping[str, Array] = field(default_factory=dict)  # another instrument's grids
    # For a curves variable, the maps that transfers apply to it, in order, before the formula.
    corrections: Mapping[str, tuple[CurveMap, ...]] = field(default_factory=dict)
    # For a curves variable, the references of steps such as msc that were applied before the fit.
    references: Mapping[str, References] = field(default_factory=dict)
    classes: Classes | None = None

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The variables of the right side."""
        trees = (*self.curves, *(covariate.tree for covariate in self.covariates))
        return tuple(dict.fromkeys(name for tree in trees for name in tree.variables))

    @property
    def response_transform(self) -> ResponseTransform | None:
        """The logarithm or square root that the left side takes of its variable, if any."""
        return find_transform(self.response)

    def read(
        self,
        newdata: Any,
        scalar_covariates: Any = None,
        response: bool = False,
        *,
        keep_gaps: bool = False,
        covariates_name: str = "scalar_covariates",
    ) -> Samples:
        table = self._as_table(newdata)
        values, labels, n = self.variables(table, scalar_covariates, response, covariates_name)
        rows, data = self.evaluate(values, n, response, keep_gaps)
        labelled = any(isinstance(value, FData) for value in (newdata, *table.entries))
        return samples_of(rows, data, labels, values.values() if labelled else [table.curves])

    def variables(
        self,
        newdata: Any,
        covariates: Any = None,
        response: bool = False,
        covariates_name: str = "scalar_covariates",
        partial: bool = False,
    ) -> tuple[Values, RowLabels, int]:
        """The variables as they were measured, the labels of their rows, and the number of rows.

        Curves are on the training grid. With `partial`, any variable but the curves may be absent.
        """
        table, beside = join_to_curves(self._as_table(newdata), {covariates_name: covariates})
        given = Table(beside[covariates_name])
        if not isinstance(given.source, pd.DataFrame | Mapping):
            raise TypeError(
                "A model fitted with a formula finds its covariates by name. Put them in newdata, "
                f"or pass {covariates_name} as a DataFrame or a dict."
            )
        names = dict.fromkeys((*self.predictors, *(self.response.variables if response else ())))
        found, outside = self._find(list(names), table, given, partial)
        curves_first = [*(found[name] for name in found if name in self.grids), *found.values()]
        counts = map(count_rows, [table.rows, *curves_first, *table.entries])
        n = next((count for count in counts if count is not None), 1)
        for name, value in found.items():
            if count_rows(value) is None:
                found[name] = value = [value] * n
            require_rows(f"{name!r} in newdata", value, n)
        paired, labels = pair_variables(table, found, outside, n)
        return {name: self._read_column(name, value) for name, value in paired.items()}, labels, n

    def evaluate(
        self, values: Values, n: int, response: bool = False, keep_gaps: bool = False
    ) -> tuple[CompleteRows, Data]:
        """Correct the curves among `values`, then compute the model's inputs from them."""
        values = dict(values)
        for name, maps in self.corrections.items():
            for each in maps:
                values[name] = values[name]._with_values(each.apply(values[name].data))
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
        y = self.read_response(rows.values, len(rows)) if has_y else None
        return rows, Data(tuple(curves), rows.encode(self.covariates), y)

    def _as_table(self, newdata: Any) -> Table:
        if isinstance(newdata, pd.Series) and any(v in newdata.index for v in self.predictors):
            newdata = newdata.to_frame().T.infer_objects()
        table = newdata if isinstance(newdata, Table) else Table(newdata)
        if isinstance(table.source, pd.DataFrame | Mapping):
            return table
        names = [name for name in self.predictors if name in self.grids]
        return Table({names[0]: newdata} if len(names) == 1 else {})

    def _find(
        self, names: list[str], table: Table, given: Table, partial: bool
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The variables, with their curves read, and the labels of those outside the table."""
        found = {name: given.get(name) for name in names}
        beside = [name for name, value in found.items() if value is not ABSENT]
        outside = dict.fromkeys(beside, None if given.rows is None else given.labels)
        found |= {name: table.get(name) for name in names if name not in beside}
        if table.rows is None:
            outside = dict.fromkeys(names) | outside

        for name, value in self._curves_in(table, found).items():
            found[name] = fd = self._read_curves(name, value)
            metadata = Table(fd)
            for other in [other for other, value in found.items() if value is ABSENT]:
                found[other] = metadata.get(other)
                outside |= {other: metadata.labels} if name in outside else {}

        required = (name for name in self.predictors if name in self.grids or not partial)
        if absent := [name for name in required if found[name] is ABSENT]:
            raise ValueError(
                f"newdata lacks {' and '.join(map(repr, absent))}. Pass a DataFrame or a dict "
                f"with {list(self.predictors)}, or an FData whose metadata holds the covariates. "
                "New rows never use your other variables."
            )
        return {name: value for name, value in found.items() if value is not ABSENT}, outside

    def _curves_in(self, table: Table, found: Values) -> dict[str, Any]:
        """The curves among `found`. If one name is not there, it means the table's own curves."""
        curves = {name: value for name, value in found.items() if name in self.grids}
        unnamed = [name for name, value in curves.items() if value is ABSENT]
        if len(unnamed) == 1 and table.rows is not None:
            own = table.rows if is_bare(table.rows) else table.wide_curves()
            curves[unnamed[0]] = ABSENT if own is None else own
        return {name: value for name, value in curves.items() if value is not ABSENT}

    def _read_curves(self, name: str, value: Any) -> FData:
        """The curves on the training grid, in its order."""
        if hasattr(value, "columns") and not is_bare(value):
            value = as_curves(value)
        require_same_references(value, self.references.get(name, ()), f"{name!r} in newdata")
        is_column = isinstance(value, pd.Series) and is_curves(value)
        index = value.index if is_column or isinstance(value, pd.DataFrame | FData) else None
        if is_column and isinstance(value.dtype, pd.api.extensions.ExtensionDtype):
            value = value.array if value.dtype.type is not str else value
        grid, measured = self.grids[name], self.measured_on.get(name)
        try:
            matrix = on_grid(value, grid, measured, f"{name!r} in newdata")
        except ValueError:
            if (used := self.used_points(name)).all():
                raise
            matrix = on_used_points(value, grid, used, measured, name)
        if isinstance(value, FData):
            return FData(matrix, grid, None, value.names, value._ids, value.metadata, index)
        return FData(matrix, grid, index=index)

    def used_points(self, name: str) -> Mask:
        """The grid points of a curves variable that select_range() and cut_range() leave in use.

        A transfer that corrects each point from its neighbours needs those neighbours too.
        """
        trees = (*self.curves, *(covariate.tree for covariate in self.covariates), self.response)
        used = np.any([points_used(tree, name, self.grids[name]) for tree in trees], axis=0)
        for correction in reversed(self.corrections.get(name, ())):
            used[correction.neighbours[used]] = True
        return used

    def _read_column(self, name: str, value: Any) -> Any:
        if name in self.grids or name in self.frames:
            return value
        cells = as_column(value)
        # Large integers stay objects beside missing cells, because floats would merge labels.
        if name not in self.numeric or is_numeric(cells) or infer_dtype(cells) == "integer":
            return cells
        return read_numbers(name, cells)

    def read_response(self, values: Values, n: int) -> Array:
        """The response, with NaN where it is missing."""
        needed = {name: values[name] for name in self.response.variables}
        rows = CompleteRows(n, needed, training=False)
        rows.drop_missing_cells([self.response])
        rows.add_scalars([self.response])
        y = np.full(n, np.nan)
        if len(rows) and self.classes:
            y[rows.positions] = self.classes.encode(rows.scalars[0])
        elif len(rows):
            y[rows.positions] = read_numbers(self.response.text, rows.scalars[0])
        return y

    def for_instrument(self, newdata: Any) -> "FormulaReader":
        table = self._as_table(newdata)
        curves = self._curves_in(table, {name: table.get(name) for name in self.grids})
        measured_on = instrument_grids(self.measured_on, curves, self.grids)
        return replace(self, measured_on=measured_on, references={})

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
            "grids": [
                {"variable": name, "grid": grid, "measured_on": self.measured_on.get(name)}
                for name, grid in self.grids.items()
            ],
            "classes": self.classes and self.classes.state(),
            "numeric": list(self.numeric),
            "references": [stored(pair) for pair in self.references.items() if pair[1]],
            "corrections": [
                {"variable": name, "maps": maps_state(maps)}
                for name, maps in self.corrections.items()
            ],
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "FormulaReader":
        """The reader that gave `state`."""
        inputs, grids = state["curves"], {each["variable"]: each for each in state["grids"]}
        measured_on = {name: each["measured_on"] for name, each in grids.items()}
        maps = {each["variable"]: each["maps"] for each in state.get("corrections", ())}
        return cls(
            tuple(restore_tree(each["tree"]) for each in inputs),
            tuple(int(each["width"]) for each in inputs),
            tuple(each["steps"] and CurveSteps.restore(each["steps"]) for each in inputs),
            tuple(map(Covariate.restore, state["covariates"])),
            restore_tree(state["response"]),
            {name: np.asarray(each["grid"], np.float64) for name, each in grids.items()},
            tuple(state["numeric"]),
            measured_on={name: grid for name, grid in measured_on.items() if grid is not None},
            corrections={name: restore_maps(each) for name, each in maps.items()},
            references=dict(restored(state.get("references", []))),
            classes=restore_classes(state),
        )
