"""The matrix call: curves, a response and perhaps a table of numeric covariates."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata, match_grid
from fregre.design.data import Call, Data, Samples
from fregre.design.layout import FunctionalInput, Layout, Ncomp, ScalarInput, Term
from fregre.design.numbers import align, as_numbers, as_vector, first_index, require_finite_numbers
from fregre.numerics.arrays import Array

CURVES_NAME = "curves"


class SampleIds:
    """The ids of some curves, spelled out on first use and without holding on to the curves."""

    def __init__(self, fd: FData) -> None:
        self._samples = FData(np.empty((len(fd), 0)), fd.argvals[:0], id=fd._ids)

    def __call__(self) -> pd.Index:
        return pd.Index(self._samples.id)


@dataclass(frozen=True)
class MatrixReader:
    """Reads new curves and covariates for a model that was fitted to matrices."""

    grid: Array
    ncovariates: int
    headers: tuple[Hashable, ...] | None  # when the covariates came as a DataFrame

    def read(
        self,
        newdata: Any,
        scalar_covariates: Any = None,
        response: bool = False,
        *,
        keep_gaps: bool = False,
        covariates_name: str = "scalar_covariates",
    ) -> Samples:
        index = ids = None
        if not isinstance(newdata, np.ndarray | list | tuple):
            newdata = as_fdata(newdata)
            index, ids = newdata.index, SampleIds(newdata)
        curves = match_grid(newdata, self.grid)
        if scalar_covariates is None and not self.ncovariates:
            return Samples(Data((curves,), np.empty((len(curves), 0))), None, index, ids)
        covariates = self._arrange(scalar_covariates, len(curves), covariates_name)
        index = first_index(covariates) if index is None else index
        scalars = _read_covariates(
            covariates_name, align(covariates_name, covariates, index), len(curves)
        )
        if scalars.shape[1] != self.ncovariates:
            raise ValueError(
                f"{covariates_name} has {scalars.shape[1]} columns, but the model was fitted "
                f"with {self.ncovariates}."
            )
        return Samples(Data((curves,), scalars), None, index, ids)

    def _arrange(self, covariates: Any, n: int, name: str) -> Any:
        """Named columns in training order; one curve's covariates as a row."""
        if covariates is None:
            raise ValueError(
                f"The model was fitted with {self.ncovariates} scalar covariate(s), but "
                f"{name} is missing. Pass their values for the new curves."
            )
        if isinstance(covariates, dict):
            covariates = pd.DataFrame({key: np.atleast_1d(v) for key, v in covariates.items()})
        elif n == 1 and isinstance(covariates, pd.Series) and len(covariates) > 1:
            covariates = covariates.to_frame().T
        elif n == 1 and not isinstance(covariates, pd.Series) and np.ndim(covariates) < 2:
            return np.reshape(covariates, (1, -1))
        if self.headers is None or not isinstance(covariates, pd.DataFrame):
            return covariates
        absent = [header for header in self.headers if header not in covariates.columns]
        if absent:
            raise ValueError(
                f"{name} lacks the column {absent[0]!r}. The model was fitted with "
                f"{list(self.headers)}; got {list(covariates.columns)}."
            )
        return covariates[list(self.headers)]


def read_matrices(
    fdataobj: Any,
    y: Any,
    scalar_covariates: Any,
    ncomp: Ncomp,
    *,
    covariates_name: str = "scalar_covariates",
) -> Call:
    """Check a matrix call and lay out its model: intercept, scores, covariates."""
    if y is None:
        raise TypeError("y is missing. Pass (curves, y), or a formula and its data.")
    fd = as_fdata(fdataobj)
    if isinstance(scalar_covariates, dict):
        scalar_covariates = pd.DataFrame(scalar_covariates)
    index = first_index(y, scalar_covariates) if fd.index is None else fd.index
    response = as_vector("y", align("y", y, index), len(fd))
    scalars = np.empty((len(fd), 0))
    if scalar_covariates is not None:
        scalars = _read_covariates(
            covariates_name, align(covariates_name, scalar_covariates, index), len(fd)
        )

    headers = tuple(scalar_covariates.columns) if hasattr(scalar_covariates, "columns") else None
    if headers is not None and len(set(headers)) < len(headers):
        raise ValueError(f"{covariates_name} repeats a column name: {list(headers)}.")
    given = headers or [getattr(scalar_covariates, "name", None)] * scalars.shape[1]
    names = [name if isinstance(name, str) else f"z{j + 1}" for j, name in enumerate(given)]
    grid = np.array(fd.argvals, dtype=np.float64)
    layout = Layout(
        (FunctionalInput(CURVES_NAME, "", grid, dict(fd.names), ncomp),),
        tuple(ScalarInput(name, (j,)) for j, name in enumerate(names)),
        (
            Term(CURVES_NAME, (0,)),
            *(Term(name, (), ((j,),), (name,)) for j, name in enumerate(names)),
        ),
    )
    name = getattr(y, "name", None)
    return Call(
        layout,
        Samples(Data((fd.data,), scalars, response), None, index, SampleIds(fd)),
        MatrixReader(grid, len(names), headers),
        response=name if isinstance(name, str) else "y",
    )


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
    require_finite_numbers(name, scalars)
    return scalars
