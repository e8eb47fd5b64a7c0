"""Reading new data for a model that was fitted with a formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, match_grid
from fregre.curves.tables import has_default_headers
from fregre.design.data import Data, Samples
from fregre.design.formula.bound import Bound, require_rows
from fregre.design.formula.covariates import Coding, Covariate, as_numbers, encode_all
from fregre.design.formula.rows import evaluate_rows
from fregre.design.formula.tables import ABSENT, Table, index_of, pair_rows, sample_ids
from fregre.design.formula.values import (
    as_column,
    count_rows,
    curves_of_frame,
    is_curves,
    is_numeric,
)
from fregre.numerics.arrays import Array


@dataclass(frozen=True)
class Variable:
    """What a row variable was in training."""

    name: str
    grid: Array | None  # of curves
    numeric: bool
    is_frame: bool

    @classmethod
    def like(cls, name: str, value: Any) -> "Variable":
        grid = np.array(value.argvals, dtype=np.float64) if isinstance(value, FData) else None
        return cls(name, grid, is_numeric(value), isinstance(value, pd.DataFrame))

    def read_curves(self, value: Any) -> FData:
        """The curves on the training grid, in its order."""
        assert self.grid is not None
        if isinstance(value, pd.DataFrame) and not has_default_headers(value):
            value = curves_of_frame(value)
        is_column = isinstance(value, pd.Series) and is_curves(value)
        index = None if isinstance(value, pd.Series) and not is_column else index_of(value)
        if is_column and isinstance(value.dtype, pd.api.extensions.ExtensionDtype):
            value = value.array if value.dtype.type is not str else value
        matrix = match_grid(value, self.grid, f"{self.name!r} in newdata")
        if isinstance(value, FData):
            return FData(matrix, self.grid, None, value.names, value._ids, value.metadata, index)
        return FData(matrix, self.grid, index=index)

    def read_column(self, value: Any) -> Any:
        if self.is_frame:
            return value
        column = as_column(value)
        return as_numbers(self.name, column) if self.numeric and not is_numeric(column) else column


@dataclass(frozen=True)
class FormulaReader:
    """Replays a formula on new rows. Its row variables come from the new data alone."""

    variables: tuple[Variable, ...]  # of the right side
    response_variables: tuple[Variable, ...]  # those that only the response needs
    curves: tuple[Bound, ...]  # the steps that learn nothing, for each functional input
    widths: tuple[int, ...]  # of their results
    covariates: tuple[Covariate, ...]
    codings: tuple[Coding, ...]
    response: Covariate

    def read(
        self, newdata: Any, scalar_covariates: Any = None, response: bool = False, scan: bool = True
    ) -> Samples:
        table = self._as_table(newdata)
        found, own = self._find(table, scalar_covariates, response)
        n = next(len(found[v.name]) for v in self.variables if v.grid is not None)
        for name, value in found.items():
            if count_rows(value) is None:
                found[name] = value = [value] * n
            require_rows(f"{name!r} in newdata", value, n)
        paired, index = pair_rows({k: v for k, v in found.items() if k not in own}, table.rows)
        found |= paired
        values = {
            v.name: v.read_column(found[v.name]) if v.grid is None else found[v.name]
            for v in (*self.variables, *self.response_variables)
            if v.name in found
        }

        rows = evaluate_rows(self.curves, self.covariates, values, n, learning=False, scan=scan)
        if len(rows):
            scalars = encode_all(self.covariates, self.codings, rows.scalars, len(rows))
            inputs = Data(tuple(curves.data for curves in rows.curves), scalars)
        else:
            scalars = np.empty((0, sum(coding.width for coding in self.codings)))
            inputs = Data(tuple(np.empty((0, width)) for width in self.widths), scalars)
        y = None
        if response and all(name in values for name in self.response.bound.variables):
            y = self._read_response(rows.values, len(rows))
        labelled = any(isinstance(value, FData) for value in (newdata, *table.entries))
        ids = sample_ids(table, values) if labelled else None
        return Samples(Data(inputs.curves, inputs.scalars, y), rows.mask, index, ids)

    def _as_table(self, newdata: Any) -> Table:
        if isinstance(newdata, pd.Series) and (
            any(variable.name in newdata.index for variable in self.variables)
        ):
            newdata = newdata.to_frame().T.infer_objects()
        if isinstance(newdata, pd.DataFrame | Mapping | FData):
            return Table(newdata)
        names = [variable.name for variable in self.variables if variable.grid is not None]
        return Table({names[0]: newdata} if len(names) == 1 else {})

    def _find(
        self, table: Table, scalar_covariates: Any, response: bool
    ) -> tuple[dict[str, Any], set[str]]:
        """The variables, with curves already read, and which of them have the table's own rows."""
        if not isinstance(scalar_covariates, pd.DataFrame | Mapping | None):
            raise TypeError(
                "A model fitted with a formula finds its covariates by name. Put them in newdata, "
                "or pass scalar_covariates as a DataFrame or a dict."
            )
        wanted = (*self.variables, *(self.response_variables if response else ()))
        given = Table(scalar_covariates)
        found = {v.name: given.get(v.name) for v in wanted}
        own = {name for name, value in found.items() if value is ABSENT}
        found |= {name: table.get(name) for name in own}

        curves = [variable for variable in wanted if variable.grid is not None]
        unnamed = [variable.name for variable in curves if found[variable.name] is ABSENT]
        if len(unnamed) == 1 and table.rows is not None:
            is_bare = isinstance(table.rows, pd.DataFrame) and has_default_headers(table.rows)
            found[unnamed[0]] = table.rows if is_bare else table.wide_curves() or ABSENT
        for variable in curves:
            if found[variable.name] is not ABSENT:
                found[variable.name] = fd = variable.read_curves(found[variable.name])
                if fd.metadata is not None:
                    absent = [name for name, value in found.items() if value is ABSENT]
                    found |= {name: Table(fd).metadata_column(name) for name in absent}

        absent = [v.name for v in self.variables if found[v.name] is ABSENT]
        if absent:
            raise ValueError(
                f"newdata lacks {' and '.join(map(repr, absent))}. Pass a DataFrame or a dict "
                f"with {[variable.name for variable in self.variables]}, or an FData whose "
                "metadata holds the covariates. They are never taken from elsewhere."
            )
        found = {name: value for name, value in found.items() if value is not ABSENT}
        return found, own if table.rows is not None else set()

    def _read_response(self, values: Mapping[str, Any], n: int) -> Array:
        """The response, with NaN where it is missing."""
        needed = {name: values[name] for name in self.response.bound.variables}
        rows = evaluate_rows((), (self.response,), needed, n, learning=False)
        y = np.full(n, np.nan)
        if len(rows):
            y[rows.positions] = as_numbers(self.response.name, rows.scalars[0].cells)
        return y
