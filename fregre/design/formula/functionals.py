"""Functional atoms: the settings of fpc(), and the steps that are learned again in every fold."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.arguments import whole_number
from fregre.curves import FData
from fregre.curves.preprocessing import LEARNED_ARGUMENT
from fregre.design.formula.bound import Bound, State
from fregre.design.formula.expressions import Expression, from_node, replace_part
from fregre.design.formula.functions import CURVE_STEPS, Factor, is_learning
from fregre.design.formula.replay import require_rowwise_curves, sample_rows
from fregre.design.formula.values import count_rows, take_rows
from fregre.design.functional_term import fpc
from fregre.design.layout import FunctionalInput, Ncomp
from fregre.numerics.arrays import Array, CurveMatrix

_FPC = inspect.signature(fpc)


@dataclass(frozen=True)
class Functional:
    """A functional atom, however it was spelled."""

    curves: Bound
    ncomp: Ncomp
    degree: int = 1
    nquad: int = 3

    @property
    def key(self) -> tuple[Expression, Ncomp, int]:
        """Equal for atoms that give the same columns."""
        most = self.nquad if self.ncomp == "cv" else min(self.nquad, self.ncomp)
        return self.curves.expression, self.ncomp, most if self.degree == 2 else 0

    def covers(self, other: "Functional") -> bool:
        """Whether the other's columns are among its own."""
        (curves, ncomp, curved), (other_curves, other_ncomp, other_curved) = self.key, other.key
        if ncomp == "cv" or other_ncomp == "cv":
            return self.key == other.key
        return curves == other_curves and ncomp >= other_ncomp and curved >= other_curved


def as_functional(
    bound: Bound, values: Mapping[str, Any], n: int, ncomp: Ncomp
) -> Functional | None:
    """The functional atom that `bound` is, or None for a scalar one."""
    tree = bound.expression.tree
    function = _function_of(bound, tree)
    if function is fpc:
        assert isinstance(tree, ast.Call)
        return _read_fpc(bound, tree, values, n, ncomp)
    if not any(isinstance(values[name], FData) for name in bound.variables):
        return None
    if function not in CURVE_STEPS.values() and bound.lone_variable is None:
        few = take_rows({name: values[name] for name in bound.variables}, sample_rows(n))
        result = bound.evaluate(few, {})
        is_scalar = isinstance(result, Factor) or len(np.shape(result)) != 2
        if is_scalar or np.shape(result)[1] == 1:
            return None
        if is_learning(function) and not isinstance(result, FData):
            return None
    return Functional(bound, ncomp)


def _read_fpc(
    bound: Bound, call: ast.Call, values: Mapping[str, Any], n: int, default: Ncomp
) -> Functional:
    text = bound.expression.text
    try:
        nodes = _FPC.bind(*call.args, **{str(k.arg): k.value for k in call.keywords}).arguments
    except TypeError as error:
        raise TypeError(f"{text}: {error}. Write fpc(curves, ncomp, degree=1, nquad=3).") from None
    curves = bound.part(nodes.pop("curves"))
    if not any(isinstance(values[name], FData) for name in curves.variables):
        counts = [count_rows(value) for value in curves.constants.values()]
        found = next((f" It has {count} rows." for count in counts if count), "")
        raise ValueError(
            f"{text} needs a curve for each of the {n} rows, which {curves.expression.text} does "
            f"not hold.{found} Curves are an FData, a column made by fd.to_series(), a matrix "
            "or a wide DataFrame."
        )
    settings = {}
    for name, node in nodes.items():
        setting = bound.part(node)
        if setting.variables:
            raise ValueError(f"{name} of {text} is one setting, not a column of the data.")
        settings[name] = setting.evaluate({}, {})
    ncomp = default if settings.get("ncomp") is None else settings["ncomp"]
    try:
        return Functional(
            curves,
            "cv" if str(ncomp) == "cv" else whole_number("ncomp", ncomp),
            whole_number("degree", settings.get("degree", 1), 1, 2),
            whole_number("nquad", settings.get("nquad", 3)),
        )
    except ValueError as error:
        most = min(n - 2, *(values[v].shape[1] for v in curves.variables if values[v].shape[1:]))
        advice = f' Use "cv", or at most {most}.' if str(error).startswith("ncomp") else ""
        raise ValueError(f"In {text}, {error}{advice}") from None


def _function_of(bound: Bound, node: ast.AST) -> Any:
    is_named_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return bound.constants.get(node.func.id) if is_named_call else None  # type: ignore[attr-defined]


def _learns(bound: Bound, node: ast.AST) -> bool:
    function = _function_of(bound, node)
    if function not in LEARNED_ARGUMENT:
        return is_learning(function)
    assert isinstance(node, ast.Call)
    argument = LEARNED_ARGUMENT[function][0]
    given = [*node.args[1:], *(k.value for k in node.keywords if k.arg == argument)]
    parts = map(bound.part, given)
    return all(not part.variables and part.evaluate({}, {}) is None for part in parts)


def split_at_learning(bound: Bound) -> tuple[Bound, Bound | None]:
    """The part of a curves expression that learns nothing, and the steps around it."""

    def fixed_parts(node: ast.AST) -> list[ast.AST]:
        if any(_learns(bound, inner) for inner in ast.walk(node)):
            return [part for child in ast.iter_child_nodes(node) for part in fixed_parts(child)]
        if isinstance(node, ast.keyword):
            return fixed_parts(node.value)
        return [node] if isinstance(node, ast.expr) and bound.part(node).variables else []

    if not any(_learns(bound, node) for node in bound.expression.nodes):
        return bound, None
    nodes = fixed_parts(bound.expression.tree)
    if len({from_node(node) for node in nodes}) != 1:
        raise ValueError(
            f"{bound.expression.text} combines a step that learns from the training rows with "
            "other variables, so cross-validation could not learn it again. Put that step last, "
            "or give it its reference, as in msc(spectra, reference)."
        )
    inner = bound.part(nodes[0])
    expression, placeholder = replace_part(bound.expression, inner.expression)
    return inner, Bound(expression, bound.constants, {placeholder: (inner.expression.text,)})


@dataclass(frozen=True)
class LearnedSteps:
    """The `Steps` of an expression of one set of curves on `grid`."""

    bound: Bound
    grid: Array
    state: State | None = None

    def learn(self, training: CurveMatrix) -> "LearnedSteps":
        state: State = {}
        self.evaluate(state, training)
        return replace(self, state=state)

    def evaluate(self, state: State, matrix: CurveMatrix) -> FData:
        values = {self.bound.variables[0]: FData(matrix, self.grid)}
        return self.bound.curves(values, state, len(matrix))

    def apply(self, matrix: CurveMatrix) -> CurveMatrix:
        return self.evaluate(self.state or {}, matrix).data


def describe_input(
    functional: Functional, steps: Bound | None, curves: FData, spellings: Sequence[str]
) -> FunctionalInput:
    """The layout's entry for an atom, given its training curves before the `steps` that learn."""
    preprocessing, grid = None, np.array(curves.argvals, dtype=np.float64)
    if steps is not None:
        preprocessing = LearnedSteps(steps, grid)
        few = {steps.variables[0]: FData(curves.data, grid)[sample_rows(len(curves))]}
        state: State = {}
        result = steps.curves(few, state, len(sample_rows(len(curves))))
        require_rowwise_curves(steps, few, state, result)
        grid = np.array(result.argvals, dtype=np.float64)
    return FunctionalInput(
        functional.curves.expression.text,
        spellings[0],
        grid,
        dict(curves.names),
        functional.ncomp,
        functional.degree,
        functional.nquad,
        preprocessing,
        tuple(dict.fromkeys([functional.curves.expression.text, *spellings])),
    )


def name_inputs(
    inputs: Sequence[FunctionalInput], variables: Sequence[str]
) -> tuple[FunctionalInput, ...]:
    """Call each input by its variable, or as fully as it takes to tell it from the others."""
    named: list[FunctionalInput] = []
    for entry, variable in zip(inputs, variables, strict=True):
        versions = {other.name for other, v in zip(inputs, variables, strict=True) if v == variable}
        name = variable if len(versions) == 1 else entry.name
        if any(name == other.name for other in named):
            name = entry.label if entry.label != name else f"fpc({name}, {entry.ncomp!r})"
        named.append(replace(entry, name=name))
    return tuple(named)
