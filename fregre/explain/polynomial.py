"""A model's prediction as a polynomial in its features, which gives explainers closed forms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fregre.design.columns import Monomial, products
from fregre.explain.inputs import Input
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array


@dataclass(frozen=True)
class Contribution:
    """The terms of a prediction that involve some chosen features, written as Σ_r f_r · g_r.

    Each f_r depends only on the chosen features and each g_r only on the others. Without
    interactions the sum has one term, and its g is the constant 1.
    """

    monomials: list[Monomial]  # in the chosen features
    other_monomials: list[Monomial]  # the g_r
    weights: Array  # (len(monomials), R): the coefficients of each f_r

    @classmethod
    def of(cls, model: LinearModel, chosen: Sequence[int]) -> "Contribution":
        own: dict[Monomial, int] = {}
        others: dict[Monomial, int] = {}
        cells, members = [], set(chosen)
        for monomial, coefficient in zip(model.monomials, model.coefficients, strict=True):
            if not members.isdisjoint(monomial):
                row = own.setdefault(tuple(f for f in monomial if f in members), len(own))
                rest = tuple(f for f in monomial if f not in members)
                cells.append((row, others.setdefault(rest, len(others)), coefficient))
        weights = np.zeros((len(own), len(others)))
        for row, column, coefficient in cells:
            weights[row, column] += coefficient
        return cls(list(own), list(others), weights)

    def chosen(self, features: Array) -> Array:
        """(n, R): the f_r of each row."""
        return np.dot(products(features, self.monomials), self.weights)

    def others(self, features: Array) -> Array:
        """(n, R): the g_r of each row."""
        return products(features, self.other_monomials)

    def value(self, features: Array) -> Array:
        """(n,): what the chosen features add to each row's prediction."""
        return (self.chosen(features) * self.others(features)).sum(axis=1)


def slopes(model: LinearModel, features: Array, span: slice) -> Array:
    """(n, K): the derivative of each row's prediction by each of the features in `span`."""
    gradient = np.zeros((span.stop - span.start, len(features)))
    for monomial, coefficient in zip(model.monomials, model.coefficients, strict=True):
        for place, feature in enumerate(monomial):
            if span.start <= feature < span.stop:
                rest = monomial[:place] + monomial[place + 1 :]
                factor = products(features, [rest])[:, 0] if rest else 1.0
                gradient[feature - span.start] += coefficient * factor
    return gradient.T


def factored_terms(
    model: LinearModel, inputs: Sequence[Input]
) -> Iterator[tuple[float, dict[int, Monomial]]]:
    """Each design column's coefficient, and its factors by the position of their input."""
    owners = {column: j for j, each in enumerate(inputs) for column in each.columns}
    for monomial, coefficient in zip(model.monomials, model.coefficients, strict=True):
        factors: dict[int, Monomial] = {}
        for feature in sorted(monomial):
            factors[owners[feature]] = (*factors.get(owners[feature], ()), feature)
        yield float(coefficient), factors
