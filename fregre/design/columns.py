"""The columns of a design, as products of features.

The features of a row are the scores of each functional input in turn, then its scalar columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, product

import numpy as np

from fregre.design.layout import FunctionalInput, Layout
from fregre.numerics.arrays import Array, Mask, Rows

INTERCEPT = "(Intercept)"

# The features whose product is a column; () is the intercept and (3, 3) a square.
Monomial = tuple[int, ...]


@dataclass(frozen=True)
class Effect:
    """A term that is a curve's integral against β(t), with one β for each of its labels."""

    name: str  # of the term
    functional: int  # position in `Layout.functionals`
    labels: tuple[str, ...]  # ("",) for a main effect; the levels, say, of an interaction
    columns: Rows  # (len(labels), K), the design columns of the scores


class Columns:
    """What each column of the design is, for a layout whose `ncomp`s are all numbers."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.ncomps = layout.ncomps
        # Functional input j owns the features from offsets[j] up to offsets[j + 1].
        self.offsets = tuple(accumulate(self.ncomps, initial=0))
        self.monomials: list[Monomial] = [()] if layout.intercept else []
        self.spans: list[range] = []  # the columns of each term
        for term in layout.terms:
            first = len(self.monomials)
            blocks = [
                [tuple(self.offsets[j] + k for k in powers) for powers in self._powers(j)]
                for j in term.functionals
            ]
            for scalars in term.products:
                shifted = tuple(self.offsets[-1] + column for column in scalars)
                self.monomials += [sum(parts, ()) + shifted for parts in product(*blocks)]
            self.spans.append(range(first, len(self.monomials)))

    def __len__(self) -> int:
        return len(self.monomials)

    def scores_of(self, position: int) -> slice:
        """Where one functional input's scores lie among the features."""
        return slice(self.offsets[position], self.offsets[position + 1])

    def of_terms(self, terms: Sequence[int]) -> Mask:
        """Which columns belong to the terms at some positions."""
        return np.isin(np.arange(len(self)), [column for j in terms for column in self.spans[j]])

    def _powers(self, position: int) -> list[Monomial]:
        """The components multiplied in each column of one functional input, counted from 0."""
        functional, ncomp = self.layout.functionals[position], self.ncomps[position]
        curved = range(min(functional.nquad, ncomp) if functional.degree == 2 else 0)
        return [(k,) for k in range(ncomp)] + list(combinations_with_replacement(curved, 2))

    @cached_property
    def names(self) -> list[str]:
        """Coefficient names, such as ``PC1`` or ``fpc(x, 3)[PC1^2]:group[b]``."""
        names = [INTERCEPT] if self.layout.intercept else []
        for term in self.layout.terms:
            blocks = [
                [_score_name(self.layout.functionals[j], powers) for powers in self._powers(j)]
                for j in term.functionals
            ]
            for label in term.labels:
                names += [":".join(filter(None, (*parts, label))) for parts in product(*blocks)]
        return names

    @cached_property
    def effects(self) -> list[Effect]:
        """The terms with one functional input. At degree 2, β(t) is the slope at the mean."""
        effects = []
        for term, span in zip(self.layout.terms, self.spans, strict=True):
            if len(term.functionals) == 1:
                (position,) = term.functionals
                columns = np.array(span).reshape(len(term.products), -1)
                linear = columns[:, : self.ncomps[position]]
                effects.append(Effect(term.name, position, term.labels, linear))
        return effects

    @cached_property
    def components_needed(self) -> Rows:
        """(p, functional inputs): the `ncomp` from which each column exists; 0 for any."""
        needed = np.zeros((len(self), len(self.ncomps)), dtype=np.intp)
        owners = np.repeat(np.arange(len(self.ncomps)), self.ncomps)
        for column, monomial in enumerate(self.monomials):
            for feature in sorted(monomial):
                if feature < len(owners):
                    needed[column, owners[feature]] = feature - self.offsets[owners[feature]] + 1
        return needed

    @cached_property
    def is_linear(self) -> bool:
        """Whether no column multiplies a score by anything."""
        return all(len(m) < 2 or min(m) >= self.offsets[-1] for m in self.monomials)

    def expand(self, features: Array) -> Array:
        """The (n, p) design, in Fortran order, of (n, F) features."""
        return products(features, self.monomials)


def products(features: Array, monomials: Sequence[Monomial]) -> Array:
    """(n, len(monomials)), in Fortran order: the product of each monomial's features."""
    table = np.empty((len(monomials), len(features)))
    for row, monomial in zip(table, monomials, strict=True):
        row[:] = features[:, monomial[0]] if monomial else 1.0
        for feature in monomial[1:]:
            row *= features[:, feature]
    return table.T


def _score_name(functional: FunctionalInput, powers: Monomial) -> str:
    names = [functional.basis.score_name(k) for k in powers]
    name = f"{names[0]}^2" if len(set(names)) < len(names) else "*".join(names)
    return f"{functional.label}[{name}]" if functional.label else name
