"""What a model is made of, before anything is learned.

A matrix call and a formula both come down to a `Call`. From there on everything is arrays:
each design column is a product of component scores and coded scalar columns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis

Ncomp: TypeAlias = int | Literal["cv"]


class Steps(Protocol):
    """The preprocessing of one functional input that learns from training rows."""

    def learn(self, curves: CurveMatrix) -> "Steps":
        """The same steps, with what they learned from these curves."""

    def apply(self, curves: CurveMatrix) -> CurveMatrix:
        """The curves after learned steps."""


@dataclass(frozen=True)
class FunctionalInput:
    """Curves that enter the model through their scores on a basis."""

    name: str  # what `fit.beta` takes, such as "spectra"; unique in a layout
    label: str  # put before "[PC1]" in coefficient names; "" gives a bare "PC1"
    grid: Array  # (m,), after preprocessing
    axis_names: Mapping[str, str]  # main, xlab and ylab of the curves
    ncomp: Ncomp
    degree: int = 1
    nquad: int = 3  # at degree 2, how many leading scores get squares and products
    steps: Steps | None = None  # only those that learn from training rows
    aliases: tuple[str, ...] = ()  # other spellings that `fit.beta` takes
    basis: Basis = BASES["fpc"]


@dataclass(frozen=True)
class ScalarInput:
    """One covariate: a number, a factor or a basis expansion."""

    name: str
    columns: tuple[int, ...]  # of `Data.scalars`, which its `ScalarInput`s partition
    levels: tuple[str, ...] | None = None  # of a factor; then one indicator column a level first


@dataclass(frozen=True)
class Term:
    """Design columns that are reported and tested together.

    Each product of scalar columns is multiplied by every column of the functional inputs.
    """

    name: str
    functionals: tuple[int, ...] = ()  # positions in `Layout.functionals`
    products: tuple[tuple[int, ...], ...] = ((),)  # columns of `Data.scalars`; () is 1
    labels: tuple[str, ...] = ("",)  # one for each product


@dataclass(frozen=True)
class Layout:
    """The inputs of a model and how they combine. The intercept is not among the terms."""

    functionals: tuple[FunctionalInput, ...]
    covariates: tuple[ScalarInput, ...]
    terms: tuple[Term, ...]
    intercept: bool = True

    @property
    def open_positions(self) -> list[int]:
        """The functional inputs whose `ncomp` is yet to be chosen."""
        return [j for j, functional in enumerate(self.functionals) if functional.ncomp == "cv"]

    @property
    def supervised_positions(self) -> list[int]:
        """The functional inputs whose directions are chosen from y, as those of PLS are."""
        return [j for j, functional in enumerate(self.functionals) if functional.basis.uses_y]

    @property
    def penalised_positions(self) -> list[int]:
        """The functional inputs whose β(t) is smoothed by a penalty."""
        return [j for j, functional in enumerate(self.functionals) if functional.basis.is_penalised]

    @property
    def is_principal(self) -> bool:
        """Whether every functional input enters through its principal components."""
        return all(functional.basis.is_principal for functional in self.functionals)

    @property
    def ncomps(self) -> tuple[int, ...]:
        """Of each functional input, once none is open."""
        return tuple(int(functional.ncomp) for functional in self.functionals)

    @property
    def ncomp(self) -> Any:
        """As users see it: a number, or for several inputs a number by name."""
        counts = {functional.name: functional.ncomp for functional in self.functionals}
        return counts if len(counts) > 1 else next(iter(counts.values()), 0)

    def position_of(self, term: str | None) -> int:
        """Which functional input `term` names; None names the first."""
        for position, each in enumerate(self.functionals):
            if term in (None, each.name, *each.aliases):
                return position
        if not (names := [each.name for each in self.functionals]):
            raise ValueError("This needs a model of curves, and the formula of this fit has none.")
        raise ValueError(f"term must be one of {names}; got {term!r}.")

    def with_bases(self, change: Callable[[Basis], Basis]) -> "Layout":
        """The same layout with `change(basis)` in place of each basis."""
        bases = [change(functional.basis) for functional in self.functionals]
        pairs = zip(self.functionals, bases, strict=True)
        changed = tuple(f if basis is f.basis else replace(f, basis=basis) for f, basis in pairs)
        return replace(self, functionals=changed)

    def with_ncomp(self, counts: Mapping[int, int]) -> "Layout":
        """The same layout with other numbers of components, by position of the input."""
        functionals = tuple(
            replace(functional, ncomp=counts[position]) if position in counts else functional
            for position, functional in enumerate(self.functionals)
        )
        return replace(self, functionals=functionals)
