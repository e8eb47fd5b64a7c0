"""The matrix call: curves, a response and perhaps a table of numeric covariates."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import References
from fregre.curves.construction import is_list_of_tables
from fregre.curves.joining import Joined, join_to_scans
from fregre.curves.labels import RowLabels, count_rows, labels_in_dict, labels_of
from fregre.curves.matching import is_bare, require_same_references
from fregre.curves.steps import restored, stored
from fregre.curves.storage import take
from fregre.design.classes import Classes, find_classes, restore_classes
from fregre.design.data import Call, Data, Samples, TableColumn
from fregre.design.finite import finite_rows, require_finite
from fregre.design.layout import FunctionalInput, Layout, Ncomp, ScalarInput, Term
from fregre.design.numbers import as_numbers, as_vector, read_weights, require_finite_numbers
from fregre.design.tables import (
    column_named,
    curves_of_frame,
    instrument_grids,
    on_grid,
    pair_inputs,
    sample_ids,
    without_ids,
    without_names,
)
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis
from fregre.numerics.linalg.blocks import is_lazy
from fregre.numerics.sharing import shared

CURVES_NAME = "curves"


@dataclass(frozen=True)
class MatrixReader:
    """Reads new curves and covariates for a model that was fitted to matrices."""

    grid: Array
    ncovariates: int
    headers: tuple[Hashable, ...] | None  # when the covariates came as a table
    measured_on: Mapping[str, Array] = field(default_factory=dict)  # another instrument's grid
    references: References = ()  # of the steps that corrected the training curves
    classes: Classes | None = None

    def read(
        self,
        newdata: Any,
        scalar_covariates: Any = None,
        response: bool = False,
        *,
        keep_gaps: bool = False,
        covariates_name: str = "scalar_covariates",
    ) -> Samples:
        is_plain = isinstance(newdata, np.ndarray | list | tuple) and not is_list_of_tables(newdata)
        fd = None if is_plain else as_fdata(newdata)
        require_same_references(fd, self.references)
        if isinstance(newdata, pd.DataFrame) and fd is not None and fd.shape[1] == newdata.shape[1]:
            # With nothing but curves in the table, an empty row is a scan that failed.
            fd = fd if len(fd) == len(newdata) else curves_of_frame(newdata)
        is_matrix = fd is None or (isinstance(newdata, list | tuple) and is_bare(newdata))
        curves = on_grid(newdata if is_matrix else fd, self.grid, self.measured_on.get(CURVES_NAME))
        n = len(curves)
        labels, scalars = RowLabels(n) if fd is None else labels_of(fd), np.empty((n, 0))
        if scalar_covariates is not None or self.ncovariates:
            covariates = self._as_rows(scalar_covariates, n, covariates_name)
            paired = _pair(labels, {covariates_name: covariates})
            covariates, labels = paired.inputs[covariates_name], paired.scans
            scalars = self._read_scalars(covariates, n, covariates_name)
        data = Data((curves,), scalars)
        samples = Samples(data, None, labels.own_index, sample_ids(labels, fd), labels)
        if keep_gaps and np.isfinite(scalars).all():
            return samples
        return _keep(samples, finite_rows(curves) & np.isfinite(scalars).all(axis=1))

    def _as_rows(self, covariates: Any, n: int, name: str) -> Any:
        """One curve's covariates may come as a plain list, a dict of numbers or a table's row."""
        if covariates is None:
            raise ValueError(
                f"The model was fitted with {self.ncovariates} scalar covariate(s), but "
                f"{name} is missing. Pass their values for the new curves."
            )
        if isinstance(covariates, Mapping):
            return {key: v if count_rows(v) else np.atleast_1d(v) for key, v in covariates.items()}
        if n == 1 and isinstance(covariates, pd.Series):
            return covariates.to_frame().T if len(covariates) > 1 else covariates
        return np.reshape(covariates, (1, -1)) if n == 1 and np.ndim(covariates) < 2 else covariates

    def _read_scalars(self, covariates: Any, n: int, name: str) -> Array:
        """The columns in training order, by their headers where both tables have them."""
        if isinstance(covariates, pd.Series) and isinstance(covariates.name, str):
            covariates = covariates.to_frame()
        if self.headers is not None and isinstance(covariates, pd.DataFrame):
            absent = [header for header in self.headers if header not in covariates.columns]
            if absent:
                raise ValueError(
                    f"{name} lacks the column {absent[0]!r}. The model was fitted with "
                    f"{list(self.headers)}; got {list(covariates.columns)}."
                )
            covariates = covariates[list(self.headers)]
        scalars = _read_covariates(name, covariates, n)
        if scalars.shape[1] != self.ncovariates:
            raise ValueError(
                f"{name} has {scalars.shape[1]} columns, but the model was fitted with "
                f"{self.ncovariates}."
            )
        return scalars

    def for_instrument(self, newdata: Any) -> "MatrixReader":
        grids = instrument_grids(self.measured_on, {CURVES_NAME: newdata}, {CURVES_NAME: self.grid})
        return replace(self, measured_on=grids, references=())

    def state(self) -> dict[str, Any]:
        return {
            "kind": "matrix",
            "grid": self.grid,
            "measured_on": self.measured_on.get(CURVES_NAME),
            "ncovariates": self.ncovariates,
            "headers": stored(self.headers),
            "references": stored(self.references),
            "classes": self.classes and self.classes.state(),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "MatrixReader":
        """The reader that gave `state`."""
        headers = state["headers"]
        if headers is not None:
            headers = tuple(tuple(h) if isinstance(h, list) else h for h in headers)
        measured_on = {} if state["measured_on"] is None else {CURVES_NAME: state["measured_on"]}
        references = tuple(map(tuple, restored(state.get("references", []))))
        ncovariates, classes = int(state["ncovariates"]), restore_classes(state)
        return cls(state["grid"], ncovariates, headers, measured_on, references, classes)


def response_columns(fdataobj: Any, y: Any) -> dict[str, TableColumn] | None:
    """The columns of a table `y`, apart from its ids, or None unless there are several."""
    if len(columns := TableColumn.all_of(y)) < 2:
        return None
    table = next(iter(columns.values())).table
    responses = without_names(without_ids(table), labels_of(_curves_of(fdataobj))).columns
    columns = {name: column for name, column in columns.items() if column.header in responses}
    return columns if len(columns) > 1 else None


def _curves_of(fdataobj: Any) -> FData:
    return shared(("curves", id(fdataobj)), lambda: as_fdata(fdataobj))


def read_matrices(
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Ncomp,
    *,
    basis: Basis = BASES["fpc"],
    groups: Any = None,
    weights: Any = None,
    covariates_name: str = "scalar_covariates",
    takes_classes: bool = False,
) -> Call:
    """Check a matrix call and lay out its model: intercept, scores, covariates.

    `groups` and `weights` have a value for each row, or name a column of the curves' metadata.
    """
    if y is None:
        raise TypeError("y is missing. Pass (curves, y), or a formula and its data.")
    fd, column = _curves_of(fdataobj), y if isinstance(y, TableColumn) else None
    y = y if column is None else column.table
    given = {"y": y, covariates_name: scalar_covariates, "groups": groups, "weights": weights}
    paired = _pair(own := labels_of(fd), given)
    (y, covariates, groups, weights), labels = paired.inputs.values(), paired.scans
    y = y if column is None else y[column.header]
    y, covariates = without_ids(y), without_ids(covariates, own)
    y, covariates = without_names(y, own), without_names(covariates, own)

    classes, scalars = find_classes("y", y, takes_classes), np.empty((len(fd), 0))
    response = as_vector("y", classes.encode(y) if classes else y, len(fd), finite=False)
    if covariates is not None:
        scalars = _read_covariates(covariates_name, covariates, len(fd))
    # A scan without a row in a joined table is dropped. Any other missing value is an error.
    used = np.ones(len(fd), dtype=bool) if paired.unmatched is None else ~paired.unmatched
    if column is not None:
        # Each of several responses uses the rows where it is present.
        used &= ~np.isnan(response)
        if not used.any():
            raise ValueError("Its column of y is empty. Leave that column out.")
    require_finite_numbers("y", np.where(used, response, 0), labels)
    require_finite_numbers(covariates_name, np.where(used[:, None], scalars, 0), labels)
    headers = tuple(covariates.columns) if isinstance(covariates, pd.DataFrame) else None
    if headers is not None and len(set(headers)) < len(headers):
        raise ValueError(f"{covariates_name} repeats a column name: {list(headers)}.")
    titles = headers or [getattr(covariates, "name", None)] * scalars.shape[1]
    names = [name if isinstance(name, str) else f"z{j + 1}" for j, name in enumerate(titles)]
    grid = np.array(fd.argvals, dtype=np.float64)
    layout = Layout(
        (FunctionalInput(CURVES_NAME, "", grid, dict(fd.names), ncomp, basis=basis),),
        tuple(ScalarInput(name, (j,)) for j, name in enumerate(names)),
        (
            Term(CURVES_NAME, (0,)),
            *(Term(name, (), ((j,),), (name,)) for j, name in enumerate(names)),
        ),
    )

    columns = () if fd.metadata is None else (fd.metadata,)
    data = Data((fd.data,), scalars, response, nclasses=len(classes or ()))
    samples = Samples(data, None, labels.own_index, sample_ids(labels, fd), labels)
    if weights is not None:
        weights = column_named(columns, "weights", weights) if isinstance(weights, str) else weights
        weights = read_weights(weights, len(fd), labels)
        samples, used = samples.with_data(weights=weights), used & ~np.isnan(weights)
    samples = _keep(samples, used)
    # The fits find NaN in their products, but by then a row has only its position.
    if not used.all() or not (labels.are_positions or is_lazy(fd.data)):
        kept = samples.of_complete
        index = labels.index if used.all() or labels.index is not None else pd.RangeIndex(len(fd))
        require_finite(layout, samples.data, RowLabels(None, kept(index), kept(labels.own_ids)))
    name = getattr(y, "name", None)
    return Call(
        layout,
        samples,
        MatrixReader(grid, len(names), headers, references=fd.references, classes=classes),
        response=name if isinstance(name, str) and name else "y",
        columns=columns,
        origins={} if fd.origin is None else {CURVES_NAME: fd.origin},
    ).with_groups(groups)


def _pair(curves: RowLabels, given: Mapping[str, Any]) -> Joined:
    """The arguments in the order of the curves. Each entry of a dict has its own labels."""
    if all(value is None or type(value) is np.ndarray for value in given.values()):
        return Joined(dict(given), replace(curves, columns=None))
    joined = join_to_scans(curves, given)
    given = joined.inputs
    dicts = {name: value for name, value in given.items() if isinstance(value, Mapping)}
    entries = {f"{name}[{k!r}]": v for name, value in dicts.items() for k, v in value.items()}
    known = {
        f"{name}[{key!r}]": each
        for name in dicts
        for key, each in labels_in_dict(dicts[name]).items()
    }
    paired, labels = pair_inputs({"the curves": joined.scans, **given, **entries}, known)
    for name, value in dicts.items():
        cells = {key: paired[f"{name}[{key!r}]"] for key in value}
        paired[name] = pd.DataFrame({k: getattr(v, "array", v) for k, v in cells.items()})
    return Joined({name: paired[name] for name in given}, labels, joined.unmatched)


def _keep(samples: Samples, complete: Mask) -> Samples:
    """The samples, of which only some rows are complete. Lazy curves stay lazy."""
    if complete.all():
        return samples
    rows = np.flatnonzero(complete)
    curves = (take(samples.data.curves[0], rows, slice(None)),)
    data = replace(replace(samples.data, curves=()).take(rows), curves=curves)
    return replace(samples, data=data, complete=complete)


def _read_covariates(name: str, covariates: Any, n: int) -> Array:
    scalars = as_numbers(name, covariates)
    if scalars.ndim == 0:
        raise TypeError(
            f"{name} must hold a row for each curve; got {covariates!r}. As in R, the "
            f"covariates come before ncomp: for the number of components write ncomp={covariates}."
        )
    scalars = scalars[:, None] if scalars.ndim == 1 else scalars
    if scalars.ndim != 2 or len(scalars) != n:
        raise ValueError(
            f"{name} must have a row for each of the {n} curves; got shape {scalars.shape}."
        )
    return scalars
