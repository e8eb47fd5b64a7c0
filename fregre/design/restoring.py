"""Readers and steps back from their `state()`. Nothing in a state is parsed or run."""

from collections.abc import Mapping
from typing import Any

from fregre.arguments import one_of
from fregre.design.data import Reader
from fregre.design.layout import Steps
from fregre.design.matrix import MatrixReader


def restore_reader(state: Mapping[str, Any]) -> Reader:
    """The reader of a matrix call or of a formula."""
    if one_of("kind", state["kind"], ["matrix", "formula"]) == "matrix":
        return MatrixReader.restore(state)
    from fregre.design.formula.reader import FormulaReader

    return FormulaReader.restore(state)


def restore_steps(state: Mapping[str, Any]) -> Steps:
    """The steps of a formula's functional input, learned or not."""
    from fregre.design.formula.tree import CurveSteps

    return CurveSteps.restore(state)
