"""The rows of a call as arrays, with the labels that relate them to the user's rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fregre.curves.joining import join_to_scans
from fregre.curves.labels import RowLabels, as_ids, count_rows, name_rows, require_exact, take_rows
from fregre.curves.sources import as_pandas
from fregre.design.classes import Classes
from fregre.design.layout import Layout
from fregre.design.numbers import as_column, as_numbers
from fregre.design.tables import column_named, pair_inputs, without_ids, without_names
from fregre.numerics.arrays import Array, CurveMatrix, Mask, Rows
from fregre.numerics.linalg.blocks import SomeRows

_LARGEST_COPY_BYTES = 16 << 20


@dataclass(frozen=True)
class Data:
    """n complete rows. Steps that learn nothing have already been applied to the curves."""

    curves: tuple[CurveMatrix, ...]  # one (n, m) matrix for each `FunctionalInput`
    scalars: Array  # (n, q) coded columns of every `ScalarInput`, finite
    y: Any = None  # (n,), never the caller's own array; new rows may lack it, or have NaN
    weights: Array | None = None  # (n,) prior weights
    groups: Rows | None = None  # (n,) codes from 0, shared by the rows of one sample or subject
    nclasses: int = 0  # if positive, y holds the codes 0, 1, ... of this many classes

    def __len__(self) -> int:
        return len(self.scalars)

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Rows | slice) -> "Data":
        """The given rows, repeats allowed."""
        return self._of(rows, tuple(matrix[rows] for matrix in self.curves))

    def lend(self, rows: Rows, layout: Layout) -> "Data":
        """`take` for distinct ascending rows, which refers to large curves instead of copying."""
        if len(rows) == len(self):
            return self
        curves = tuple(
            SomeRows(matrix, rows)
            if matrix.nbytes > _LARGEST_COPY_BYTES and functional.steps is None
            else matrix[rows]
            for matrix, functional in zip(self.curves, layout.functionals, strict=True)
        )
        return self._of(rows, curves)

    def _of(self, rows: Rows | slice, curves: tuple[CurveMatrix, ...]) -> "Data":
        y, weights = (v if v is None else v[rows] for v in (self.y, self.weights))
        groups = self.groups
        if groups is not None:
            groups = np.unique(groups[rows], return_inverse=True)[1]
        return Data(curves, self.scalars[rows], y, weights, groups, self.nclasses)


@dataclass(frozen=True)
class TableColumn:
    """One column of a user's table. It stays in the table, whose ids pair it with the curves."""

    table: pd.DataFrame
    header: Any

    @classmethod
    def all_of(cls, table: Any) -> dict[str, "TableColumn"]:
        """The columns by the text of their headers; none if `table` is not a table."""
        if not hasattr(table, "columns"):
            return {}
        table = as_pandas(table)
        columns = {str(header).strip(): cls(table, header) for header in table.columns}
        if len(columns) < table.shape[1]:
            raise ValueError(f"The table repeats a column name: {list(table.columns)}.")
        return columns


@dataclass(frozen=True)
class Samples:
    """The rows that a user gave: the complete ones as `Data`, and the labels of all of them."""

    data: Data
    complete: Mask | None = None  # over all rows given; None when no row was left out
    index: pd.Index | None = None  # of all rows given; None for plain arrays
    own_ids: Callable[[], pd.Index] | None = None  # of all rows given, made on first use
    labels: RowLabels | None = None  # of all rows given, to pair other values with

    def __len__(self) -> int:
        return len(self.data if self.complete is None else self.complete)

    @cached_property
    def ids(self) -> pd.Index:
        """The one name of each sample in all printouts, tables and plots.

        It is the id that the sample was given, else the caller's index, else a default id.
        """
        if self.own_ids is None:
            return pd.RangeIndex(len(self)) if self.index is None else self.index
        ids = self.own_ids()
        if self.index is None:
            return ids
        text = ids.astype(str)
        are_default = text.str.fullmatch(r"obs_\d+").all() or (text == self.index.map(str)).all()
        return self.index if are_default else ids

    @property
    def given_ids(self) -> Any:
        """Of the complete rows, the ids that the user gave; None if the rows are only numbered."""
        ids: Any = None if self.labels is None else self.labels.ids
        # Rows with a blank id are not one sample.
        has_blanks = ids is not None and pd.isna(np.asarray(ids)).any()
        return self.of_complete(as_ids(ids, len(ids)) if has_blanks else ids)

    def name_rows(self, rows: Rows | Mask, most: int = 10) -> str:
        """Some of the complete rows, listed for a printout or a message."""
        return name_rows(self.of_complete(self.ids)[rows], most)

    def with_data(self, **changes: Any) -> "Samples":
        """The same samples with some fields of their data replaced."""
        return replace(self, data=replace(self.data, **changes))

    def of_complete(self, values: Any) -> Any:
        """Of an array or index over all rows given, the entries of the complete rows."""
        return values if values is None or self.complete is None else values[self.complete]

    def select(self, name: str, values: Any) -> Any:
        """Pair a user's values with the rows, and return those of the complete rows.

        The values may be for all rows given, for the complete ones, or in a table to join by id.
        """
        if isinstance(values, TableColumn):
            return self.select(name, values.table)[values.header]
        labels, kept = self.labels or RowLabels(len(self), self.index), self.complete
        if kept is not None and count_rows(values) != len(kept):
            index, ids = map(self.of_complete, (labels.index, labels.own_ids))
            labels, kept = RowLabels(len(self.data), index, ids, labels.borrowed), None
        values = join_to_scans(labels, {name: values}).inputs[name]
        values = without_ids(pair_inputs({"the curves": labels, name: values})[0][name], labels)
        values = without_names(values, labels)
        if kept is None:
            return values
        return take_rows(values if hasattr(values, "shape") else np.array(values, object), kept)

    def numbers(self, name: str, values: Any) -> Array:
        """`select`, for one number in each row: a vector or a column."""
        numbers, n = as_numbers(name, self.select(name, values)), len(self.data)
        if numbers.shape not in ((n,), (n, 1)):
            raise ValueError(
                f"{name} must hold a number for each of the {len(self)} rows; got shape "
                f"{np.shape(values)}."
            )
        return numbers

    def restore(self, values: Array) -> Array:
        """`values` of the complete rows, with NaN in place of each row that was left out."""
        if self.complete is None:
            return values
        restored = np.full((len(self.complete), *values.shape[1:]), np.nan)
        restored[self.complete] = values
        return restored

    def label(self, values: Array, name: str) -> Any:
        """`restore`, under the caller's index if there was one."""
        restored = self.restore(values)
        return restored if self.index is None else pd.Series(restored, self.index, name=name)


class Reader(Protocol):
    """Turns what a user passes to `predict` into arrays. It can be pickled."""

    @property
    def classes(self) -> Classes | None:
        """Those of the response, unless it is a number."""

    def read(
        self,
        newdata: Any,
        scalar_covariates: Any = None,
        response: bool = False,
        *,
        keep_gaps: bool = False,
        covariates_name: str = "scalar_covariates",
    ) -> Samples:
        """Read new rows, and with `response` their y too, where the data hold it.

        A row with anything missing or infinite is left out, as is a curve that a step cannot
        treat. With `keep_gaps` such curves may stay among the rows, which saves a pass.
        """

    def for_instrument(self, newdata: Any) -> "Reader":
        """A reader of curves on the grids that `newdata` has, which it interpolates."""

    def state(self) -> dict[str, Any]:
        """The reader as JSON values and arrays, for `restore_reader`. Users' code is refused."""


@dataclass(frozen=True)
class Call:
    """One call, as arrays: the model's layout, its training rows and how to read new ones."""

    layout: Layout
    samples: Samples
    reader: Reader
    response: str = "y"
    formula: str | None = None
    # DataFrames or dicts of the scalar columns that came with all rows given, in their order.
    columns: tuple[Any, ...] = ()
    # For curves that were read from a table, by their name: which columns those were.
    origins: Mapping[str, str] = field(default_factory=dict)
    group_labels: Any = None  # the user's own, of the complete rows
    found_groups: bool = False  # whether `data.groups` were detected, not given by the user
    in_blocks: bool = False  # whether those are blocks of rows that were logged in sequence
    rows_are_independent: bool = False  # whether the user said so, with groups=False

    @property
    def data(self) -> Data:
        return self.samples.data

    @property
    def classes(self) -> Classes | None:
        return self.reader.classes

    def with_groups(self, groups: Any) -> "Call":
        """The call with a user's `groups`: a label for each row, or the name of a column."""
        if groups is None or groups is False:
            return replace(self, rows_are_independent=True) if groups is False else self
        if isinstance(groups, str):
            groups = column_named(self.columns, "groups", groups)
        labels, n = self.samples.select("groups", groups), len(self.data)
        if np.shape(labels) not in ((n,), (n, 1)):
            raise ValueError(
                f"groups must hold a label for each of the {n} rows; got {np.shape(labels)}."
            )
        codes, distinct = pd.factorize(as_column(labels))
        for label in distinct:
            require_exact(label)
        if codes.min() < 0:
            row = self.samples.of_complete(np.arange(len(self.samples)))[codes.argmin()]
            place = (self.samples.labels or RowLabels(None)).describe(row)
            raise ValueError(f"groups is missing in {place}. Give every row a group.")
        if codes.max() == 0:
            raise ValueError("groups has one value only, but resampling needs at least two.")
        samples, labels = self.samples.with_data(groups=codes), np.array(labels).reshape(n)
        return replace(
            self, samples=samples, group_labels=labels, found_groups=False, in_blocks=False
        )
