"""What a model is made of, before anything is learned.

A matrix call and a formula both come down to a `Training`. From there on everything is arrays:
each design column is a product of component scores and coded scalar columns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Array, CurveMatrix, Mask, Rows
from fregre.numerics.blocks import SomeRows
from fregre.numerics.quadrature import quadrature_weights

_LENT_BYTES = 16 << 20

Ncomp: TypeAlias = int | Literal["cv"]

# Given training curves, a `Preprocessing` returns the `Transform` that it learned from them.
Transform: TypeAlias = Callable[[CurveMatrix], CurveMatrix]
Preprocessing: TypeAlias = Callable[[CurveMatrix], Transform]


@dataclass(frozen=True)
class Inputs:
    """The predictors of n rows. Steps that learn nothing have already been applied."""

    curves: tuple[CurveMatrix, ...]  # one (n, m) matrix for each `FunctionalInput`
    scalars: Array  # (n, q) coded columns of every `ScalarInput`, finite

    def __len__(self) -> int:
        return len(self.scalars)

    def take(self, rows: Rows) -> "Inputs":
        """The given rows, repeats allowed."""
        return Inputs(tuple(matrix[rows] for matrix in self.curves), self.scalars[rows])

    def lend(self, rows: Rows, layout: "Layout") -> "Inputs":
        """Distinct rows, ascending, to learn components from without a copy of many curves."""
        if len(rows) == len(self):
            return self
        curves = tuple(
            SomeRows(matrix, rows)
            if matrix.nbytes > _LENT_BYTES and functional.preprocessing is None
            else matrix[rows]
            for matrix, functional in zip(self.curves, layout.functionals, strict=True)
        )
        return Inputs(curves, self.scalars[rows])


@dataclass(frozen=True)
class FunctionalInput:
    """Curves that enter the model through their leading component scores."""

    name: str  # what `fit.beta` takes, such as "spectra"; unique in a layout
    label: str  # put before "[PC1]" in coefficient names; "" gives a bare "PC1"
    grid: Array  # (m,), after preprocessing
    axis_names: Mapping[str, str]  # main, xlab and ylab of the curves
    ncomp: Ncomp
    degree: int = 1
    nquad: int = 3  # at degree 2, how many leading scores get squares and products
    preprocessing: Preprocessing | None = None  # only the steps that learn from training rows
    aliases: tuple[str, ...] = ()  # other spellings that `fit.beta` takes
    weighted: bool = True  # False for plain principal components, which ignore the grid

    @property
    def weights(self) -> Array:
        """What each grid point counts for in an inner product."""
        return quadrature_weights(self.grid) if self.weighted else np.ones(len(self.grid))


@dataclass(frozen=True)
class ScalarInput:
    """One covariate: a number, a factor or a basis expansion."""

    name: str
    columns: tuple[int, ...]  # of `Inputs.scalars`, which its `ScalarInput`s partition
    levels: tuple[str, ...] | None = None  # of a factor; then one indicator column a level first


@dataclass(frozen=True)
class Term:
    """Design columns that are reported and tested together.

    Each product of scalar columns is multiplied by every column of the functional inputs.
    """

    name: str
    functionals: tuple[int, ...] = ()  # positions in `Layout.functionals`
    products: tuple[tuple[int, ...], ...] = ((),)  # columns of `Inputs.scalars`; () is 1
    labels: tuple[str, ...] = ("",)  # one for each product


@dataclass(frozen=True)
class Layout:
    """The inputs of a model and how they combine. The intercept is not among the terms."""

    functionals: tuple[FunctionalInput, ...]
    covariates: tuple[ScalarInput, ...]
    terms: tuple[Term, ...]
    intercept: bool = True

    def with_ncomp(self, counts: Mapping[int, int]) -> "Layout":
        """The same layout with other numbers of components, by position of the input."""
        functionals = tuple(
            replace(functional, ncomp=counts[position]) if position in counts else functional
            for position, functional in enumerate(self.functionals)
        )
        return replace(self, functionals=functionals)


@dataclass(frozen=True)
class NewRows:
    """New data, read the way the training data were."""

    inputs: Inputs  # the complete rows alone
    complete: Mask | None = None  # over all rows given; None when no row was left out
    index: pd.Index | None = None  # of all rows given; None for plain arrays
    ids: Callable[[], pd.Index] | None = None  # sample ids of all rows, if they have their own
    y: Array | None = None  # of the complete rows, when asked for and among the new data


class Reader(Protocol):
    """Turns what a user passes to `predict` into arrays. It can be pickled."""

    def read(
        self, newdata: Any, scalar_covariates: Any = None, response: bool = False, scan: bool = True
    ) -> NewRows:
        """Read new rows, and with `response` their y too, where the data hold it.

        Without `scan`, curves with missing points may stay among the rows.
        """


@dataclass(frozen=True)
class Training:
    """A user's call, as arrays."""

    layout: Layout
    inputs: Inputs  # the complete rows alone
    y: Array  # (n,), finite, and never the caller's own array
    reader: Reader
    response: str = "y"
    formula: str | None = None
    complete: Mask | None = None  # over all rows given; None when no row was dropped
    index: pd.Index | None = None  # of the complete rows; None for plain arrays
    ids: Callable[[], pd.Index] | None = None  # sample ids of the complete rows, made on first use
