"""The inputs of a model as explainers count them: each component score and each covariate."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.arguments import whole_number
from fregre.core.training import Training
from fregre.methods.linear.model import LinearModel
from fregre.numerics.arrays import Array


@dataclass(frozen=True)
class Input:
    """Features that change together: a score, a number, or all columns of a factor or spline."""

    name: str
    columns: tuple[int, ...]  # positions among the features
    levels: tuple[str, ...] | None = None

    @property
    def is_number(self) -> bool:
        return self.levels is None and len(self.columns) == 1

    @property
    def is_expansion(self) -> bool:
        """Whether this is one variable in several columns, such as a spline."""
        return self.levels is None and len(self.columns) > 1

    def values(self, features: Array) -> Array:
        """Each row's number, or the position of its level."""
        if self.levels is None:
            return features[:, self.columns[0]]
        return features[:, self.columns[: len(self.levels)]].argmax(axis=1).astype(float)


def list_inputs(fit: Training[LinearModel]) -> list[Input]:
    """The scores of each functional term in turn, then the covariates."""
    offsets, inputs = fit.model.columns.offsets, []
    for position, functional in enumerate(fit.layout.functionals):
        for number, feature in enumerate(range(*offsets[position : position + 2])):
            name = functional.basis.score_name(number)
            name = f"{functional.name}[{name}]" if functional.label else name
            inputs.append(Input(name, (feature,)))
    for covariate in fit.layout.covariates:
        columns = tuple(offsets[-1] + column for column in covariate.columns)
        inputs.append(Input(covariate.name, columns, covariate.levels))
    return inputs


def term_position(fit: Training[LinearModel], term: str | None) -> int:
    """The position of the functional input that `term` names. None names the first."""
    return fit.layout.position_of(None) if term is None else fit.model.effect(term).functional


def score_shapes(fit: Training[LinearModel], position: int) -> tuple[Array, Array]:
    """The loadings (m, K) of a functional input at unit norm, and their original norms (K,)."""
    projection = fit.model.projection(position)
    norms = np.sqrt(projection.quadrature @ projection.loadings**2)
    return projection.loadings / norms, norms


def find_input(fit: Training[LinearModel], argument: str, component: Any, term: Any) -> Input:
    """The input that a user means by a number from 1 or by a name."""
    inputs = list_inputs(fit)
    if not isinstance(component, str):
        scores = inputs[fit.model.columns.scores_of(term_position(fit, term))]
        try:
            return scores[whole_number(argument, component, 1, len(scores)) - 1]
        except ValueError as error:
            first = scores[0].name.rpartition("[")[2].rstrip("]")
            hint = f"{argument}=1 is {first}; a covariate goes by name."
            raise ValueError(f"{error} {hint}") from None
    wanted = "".join(component.split())
    covariates = inputs[fit.model.columns.offsets[-1] :]
    for pattern in (re.escape(wanted), rf"C\(`?{re.escape(wanted)}`?(,.*)?\)"):
        for candidate in covariates:
            if re.fullmatch(pattern, "".join(candidate.name.split())):
                return candidate
    if score := re.fullmatch(r"(?:(.+)\[)?([A-Za-z]+)(\d+)(?(1)\])", wanted):
        term = score[1] or term
        if score[2] == fit.layout.functionals[term_position(fit, term)].basis.score_prefix:
            return find_input(fit, argument, int(score[3]), term)
    names = [candidate.name for candidate in inputs]
    raise ValueError(f"{argument}={component!r} is not an input of the model; choose from {names}.")
