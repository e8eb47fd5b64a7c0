"""The inputs of a model as explainers count them: each component score and each covariate."""

import re
from dataclasses import dataclass
from typing import Any

from fregre.arguments import whole_number
from fregre.model.fitted import FittedModel
from fregre.numerics.arrays import Array


@dataclass(frozen=True)
class Input:
    """Features that change together: one score, one number, or all columns of a factor or basis."""

    name: str
    columns: tuple[int, ...]  # of the features
    levels: tuple[str, ...] | None = None

    @property
    def is_number(self) -> bool:
        return self.levels is None and len(self.columns) == 1

    @property
    def is_basis(self) -> bool:
        return self.levels is None and len(self.columns) > 1

    def values(self, features: Array) -> Array:
        """Each row's number, or the position of its level."""
        if self.levels is None:
            return features[:, self.columns[0]]
        return features[:, self.columns[: len(self.levels)]].argmax(axis=1).astype(float)


def list_inputs(fit: FittedModel) -> list[Input]:
    """The scores of each functional term in turn, then the covariates."""
    offsets, inputs = fit.columns.offsets, []
    for position, functional in enumerate(fit.layout.functionals):
        for number, feature in enumerate(range(*offsets[position : position + 2]), start=1):
            name = f"{functional.name}[PC{number}]" if functional.label else f"PC{number}"
            inputs.append(Input(name, (feature,)))
    for covariate in fit.layout.covariates:
        columns = tuple(offsets[-1] + column for column in covariate.columns)
        inputs.append(Input(covariate.name, columns, covariate.levels))
    return inputs


def term_position(fit: FittedModel, term: str | None) -> int:
    """Which functional input `term` names; None names the first."""
    return 0 if term is None else fit.effect(term).functional


def score_span(fit: FittedModel, position: int) -> slice:
    """Where one functional input's scores lie, among the features and among the inputs alike."""
    return slice(*fit.columns.offsets[position : position + 2])


def find_input(fit: FittedModel, argument: str, component: Any, term: str | None) -> Input:
    """The input that a user means by a number from 1 or by a name."""
    inputs = list_inputs(fit)
    if not isinstance(component, str):
        scores = inputs[score_span(fit, term_position(fit, term))]
        try:
            return scores[whole_number(argument, component, 1, len(scores)) - 1]
        except ValueError as error:
            raise ValueError(f"{error} {argument}=1 is PC1; a covariate goes by name.") from None
    wanted = "".join(component.split())
    covariates = inputs[fit.columns.offsets[-1] :]
    for candidate in covariates:
        if "".join(candidate.name.split()) == wanted:
            return candidate
    for candidate in covariates:
        if re.fullmatch(rf"C\(`?{re.escape(wanted)}`?(,.*)?\)", "".join(candidate.name.split())):
            return candidate
    if score := re.fullmatch(r"PC(\d+)|(.+)\[PC(\d+)\]", wanted):
        return find_input(fit, argument, int(score[1] or score[3]), score[2] or term)
    names = [candidate.name for candidate in inputs]
    raise ValueError(f"{argument}={component!r} is not an input of the model; choose from {names}.")
