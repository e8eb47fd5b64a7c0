"""A model's prediction as a polynomial in its features, which gives explainers closed forms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fregre.design.columns import Monomial, products
from fregre.explain.inputs import Input
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array


@dataclass(frozen=True)
class Part:
    """All that some chosen features add to a prediction: Σ_r own_r(chosen) · partner_r(others).

    Without interactions there is one partner, the constant 1.
    """

    monomials: list[Monomial]  # in the chosen features
    partner_monomials: list[Monomial]  # in the others
    weights: Array  # (len(monomials), R)

    @classmethod
    def of(cls, model: LinearModel, chosen: Sequence[int]) -> "Part":
        own: dict[Monomial, int] = {}
        partners: dict[Monomial, int] = {}
        cells, members = [], set(chosen)
        for monomial, coefficient in zip(model.monomials, model.coefficients, strict=True):
            if not members.isdisjoint(monomial):
                row = own.setdefault(tuple(f for f in monomial if f in members), len(own))
                rest = tuple(f for f in monomial if f not in members)
                cells.append((row, partners.setdefault(rest, len(partners)), coefficient))
        weights = np.zeros((len(own), len(partners)))
        for row, column, coefficient in cells:
            weights[row, column] += coefficient
        return cls(list(own), list(partners), weights)

    def own(self, features: Array) -> Array:
        """(n, R), which reads the chosen features alone."""
        return np.dot(products(features, self.monomials), self.weights)

    def partners(self, features: Array) -> Array:
        """(n, R), which reads the other features alone."""
        return products(features, self.partner_monomials)

    def value(self, features: Array) -> Array:
        """(n,): what the chosen features add to each row's prediction."""
        return (self.own(features) * self.partners(features)).sum(axis=1)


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
