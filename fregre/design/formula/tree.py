"""An expression whose names have been looked up: a tree that can be evaluated on any rows.

`learn` evaluates a tree on training rows and returns it with the learned values filled in. A `Code`
node runs arbitrary Python and therefore cannot be saved. All other nodes use built-in functions.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Number
from types import CodeType
from typing import Any, Self

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.curves.grids import default_grid
from fregre.curves.labels import count_rows, take_rows
from fregre.curves.steps import STEPS, restored, stored
from fregre.curves.storage import as_matrix
from fregre.design.formula.functions import Function
from fregre.design.numbers import as_column, refuse_numbers_as_text
from fregre.numerics.arrays import Array, CurveMatrix, Rows

# Row variables by name: curves as an FData, a table as a DataFrame, anything else as a column.
Values = Mapping[str, Any]

# A summary of the rows, such as a few quantiles, has at most this many numbers.
_LARGEST_SUMMARY = 32

# How many rows are enough to try an expression on.
_SAMPLE_SIZE = 16


@dataclass(frozen=True, eq=False)
class Node:
    """An expression. Its last operands are passed by the names in `keywords`."""

    text: str
    operands: tuple["Node", ...] = field(default=(), kw_only=True)
    keywords: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def function(self) -> str | None:
        """The name of the built-in function that the expression calls last, if there is one."""
        return self.step.name if isinstance(self, Apply) else None

    @property
    def learns(self) -> bool:
        """Whether that function still has to learn something from training rows."""
        if not isinstance(self, Apply) or self.step.learned or not self.step.operation.learns:
            return False
        given = self.settings.get(self.step.operation.learns)
        return given is None or (isinstance(given, Constant) and given.value is None)

    def walk(self) -> Iterator["Node"]:
        """Every node, each after its operands."""
        for operand in self.operands:
            yield from operand.walk()
        yield self

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The row variables that it needs."""
        return tuple(dict.fromkeys(node.text for node in self.walk() if isinstance(node, Variable)))

    @property
    def title(self) -> str:
        """How an error message refers to the expression."""
        notes = dict.fromkeys(node.note for node in self.walk() if isinstance(node, Code))
        return self.text + "".join(f" ({note})" for note in notes if note)

    def evaluate(self, values: Values) -> Any:
        """Its value on some rows."""
        return self._guarded(self._run, [each.evaluate(values) for each in self.operands], values)

    def learn(self, values: Values, summaries_of: int = 0) -> tuple["Node", Any]:
        """The learned tree, and its value on the training rows.

        With `summaries_of`, the number of rows, a summary such as ``x.mean()`` becomes a constant.
        """
        if not self.operands:
            return self, self.evaluate(values)
        pairs = [operand.learn(values, summaries_of) for operand in self.operands]
        node, arguments = replace(self, operands=tuple(p[0] for p in pairs)), [p[1] for p in pairs]
        if isinstance(node, Apply) and node.learns:
            node = node._guarded(node._with_learned_step, arguments, values)
        value = node._guarded(node._run, arguments[: len(node.operands)], values)
        is_summary = summaries_of and _is_summary(value, summaries_of)
        return Constant(self.text, value) if is_summary else node, value

    def _run(self, arguments: list[Any], values: Values) -> Any:
        raise NotImplementedError

    def _guarded(self, action: Callable[..., Any], arguments: list[Any], values: Values) -> Any:
        """Run `action`, and name this expression in any error that it raises."""
        try:
            with np.errstate(all="ignore"):
                return action(arguments, values)
        except (Warning, MemoryError, ImportError):
            raise
        except Exception as error:
            for name in self.variables:
                refuse_numbers_as_text(name, values[name])
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Cannot evaluate {self.title} in the formula: {error}") from error

    def as_cells(self, value: Any, n: int) -> Any:
        """Its value as a column, or as an (n, k) matrix of numbers."""
        value = np.asarray(value.data) if isinstance(value, FData) else value
        self._require_rows(value, n)
        if isinstance(self, Variable) and value.ndim == 1:
            return value
        is_column = np.ndim(value) == 1 or np.shape(value)[1] == 1
        return as_column(value) if is_column else np.asarray(value, dtype=np.float64)

    def curves(self, values: Values, n: int) -> FData:
        """The value of a curves expression on `n` rows."""
        return self.as_curves(self.evaluate(values), values, n)

    def as_curves(self, value: Any, values: Values, n: int) -> FData:
        """Its value as curves."""
        self._require_rows(value, n)
        value = self.on_grid(value, values)
        if not isinstance(value, FData):
            raise ValueError(f"{self.title} must give a curve for each row, not a number.")
        return value

    def _require_rows(self, value: Any, n: int) -> None:
        if count_rows(value) != n:  # The title takes time to build, so only errors get it.
            require_rows(self.title, value, n)

    def on_grid(self, value: Any, values: Values) -> Any:
        """A matrix as curves, on the grid of a variable that has as many points."""
        if isinstance(value, FData) or len(getattr(value, "shape", ())) != 2:
            return value
        matrix = as_matrix(value, self.text)
        for source in (values[name] for name in self.variables):
            if isinstance(source, FData) and source.shape[1] == matrix.shape[1]:
                return FData(matrix, source.argvals, names=source.names)
        return FData(matrix, default_grid(matrix.shape[1]))

    def state(self) -> dict[str, Any]:
        """The tree as JSON values and arrays."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Variable(Node):
    """A row variable, whose name is the text."""

    def evaluate(self, values: Values) -> Any:
        return values[self.text]

    def state(self) -> dict[str, Any]:
        return {"variable": self.text}


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """A value that is the same whatever the rows."""

    value: Any

    def evaluate(self, values: Values) -> Any:
        return self.value

    def state(self) -> dict[str, Any]:
        return {"text": self.text, "constant": stored(self.value)}


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """A built-in function or operator. After learning, its step holds its settings."""

    step: Function

    @property
    def settings(self) -> dict[str, Node]:
        """The operands that are passed by name."""
        return dict(zip(reversed(self.keywords), reversed(self.operands), strict=False))

    def _with_learned_step(self, arguments: list[Any], values: Values) -> Self:
        (first,), settings = self._split(arguments, values)
        step = Function(self.step.name, settings).learn(first)
        return replace(self, step=step, operands=self.operands[:1], keywords=())

    def _run(self, arguments: list[Any], values: Values) -> Any:
        positional, named = self._split(arguments, values)
        if self.step.learned:
            return self.step.apply(*positional)
        return self.step.operation.function(*positional, **named)

    def _split(self, arguments: list[Any], values: Values) -> tuple[list[Any], dict[str, Any]]:
        arguments = list(map(_unlabelled, arguments))
        if self.function in STEPS:
            arguments[0] = self.on_grid(arguments[0], values)
        count = len(arguments) - len(self.keywords)
        return arguments[:count], dict(zip(self.keywords, arguments[count:], strict=True))

    def state(self) -> dict[str, Any]:
        operands, keywords = [operand.state() for operand in self.operands], list(self.keywords)
        step = self.step.state()
        return {"text": self.text, "step": step, "operands": operands, "keywords": keywords}


@dataclass(frozen=True, eq=False)
class Code(Node):
    """Any other Python. Its source calls the operands ``_0``, ``_1`` and so on."""

    source: str
    note: str = ""  # tells the user that a function of theirs hides a built-in one

    def _run(self, arguments: list[Any], values: Values) -> Any:
        names = {}
        for j, (node, value) in enumerate(zip(self.operands, arguments, strict=True)):
            of_table = any(not isinstance(values[name], FData) for name in node.variables)
            names[f"_{j}"] = _protected(value, of_table and not isinstance(node, Code))
        return eval(_compiled(self.source), names)

    def state(self) -> dict[str, Any]:
        raise ValueError(
            f"The formula calls {self.title}, which is not one of fregre's own functions, and a "
            "saved fit holds no code. Compute those values before the fit, or write them with the "
            "functions that formulas know."
        )


def restore_tree(state: Mapping[str, Any]) -> Node:
    """The tree that gave `state`. Nothing in it is parsed or run."""
    if "variable" in state:
        return Variable(str(state["variable"]))
    if "constant" in state:
        return Constant(str(state["text"]), restored(state["constant"]))
    operands, keywords = tuple(map(restore_tree, state["operands"])), tuple(state["keywords"])
    step = Function.restore(state["step"])
    node = Apply(str(state["text"]), step, operands=operands, keywords=keywords)
    if not node.variables:
        raise ValueError(f"{node.text!r} is a constant, and must be stored as one.")
    return node


def sample_rows(n: int) -> Rows:
    """A few rows from all over the data."""
    return np.linspace(0, n - 1, min(n, _SAMPLE_SIZE)).astype(np.intp)


def some_values(node: Node, values: Values, rows: Rows) -> Values:
    """Some rows of the variables that a tree needs."""
    return {name: take_rows(values[name], rows) for name in node.variables}


def sample_of(node: Node, values: Values) -> Values:
    """A few rows of the variables that a tree needs."""
    return {k: take_rows(values[k], sample_rows(len(values[k]))) for k in node.variables}


@lru_cache(maxsize=1024)
def _compiled(source: str) -> CodeType:
    return compile(source, "<formula>", "eval")


def _unlabelled(value: Any) -> Any:
    """The value without its row labels, because the built-in functions are then faster."""
    if isinstance(value, FData):
        return FData(value.data, value.argvals, names=value.names)
    return as_column(value) if isinstance(value, pd.Series) else value


def _protected(value: Any, of_table: bool) -> Any:
    """An argument for the user's code: a copy or a read-only view, and a column as a Series."""
    if isinstance(value, FData):
        return value._with_values(_protected(value.data, False))
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.reset_index(drop=True) if value.ndim == 2 and of_table else value.copy()
    if of_table and getattr(value, "ndim", 0) == 1:
        return pd.Series(value, copy=True)
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _is_summary(value: Any, n: int) -> bool:
    if isinstance(value, np.ndarray | pd.Series):
        return value.size <= _LARGEST_SUMMARY and value.shape[:1] != (n,)
    return isinstance(value, Number | np.generic | pd.Timestamp | pd.Timedelta)


def require_rows(name: str, value: Any, n: int) -> None:
    """Raise unless `value` has an entry for each row."""
    count = count_rows(value)
    if count != n:
        found = f"is one {type(value).__name__}" if count is None else f"has {count} rows"
        raise ValueError(
            f"{name} {found}, but the formula's other variables have {n} rows. Give each variable "
            "a value for every row, and select rows beforehand rather than in the formula. A table "
            "is joined to scans only if both have ids and most of them match."
        )


@dataclass(frozen=True)
class CurveSteps:
    """The `Steps` of a functional input: a tree whose one variable is curves on `grid`."""

    tree: Node
    grid: Array

    def learn(self, curves: CurveMatrix) -> "CurveSteps":
        return replace(self, tree=self.tree.learn(self.values(curves))[0])

    def apply(self, curves: CurveMatrix) -> CurveMatrix:
        return self.tree.curves(self.values(curves), len(curves)).data

    def values(self, curves: CurveMatrix) -> Values:
        return {self.tree.variables[0]: FData(curves, self.grid)}

    def state(self) -> dict[str, Any]:
        """The steps, learned or not, as JSON values and arrays."""
        return {"tree": self.tree.state(), "grid": self.grid}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "CurveSteps":
        """The steps that gave `state`."""
        return cls(restore_tree(state["tree"]), np.asarray(state["grid"], dtype=np.float64))


def split_at_learning(tree: Node) -> tuple[Node, Node | None]:
    """The part of a curves expression that learns nothing, and the steps around it."""
    fixed: dict[str, Node] = {}

    def cut(node: Node) -> Node:
        if any(inner.learns for inner in node.walk()):
            return replace(node, operands=tuple(map(cut, node.operands)))
        return Variable(fixed.setdefault(node.text, node).text) if node.variables else node

    steps = cut(tree)
    if len(fixed) != 1:
        raise ValueError(
            f"{tree.text} combines a step that learns from the training rows with other variables, "
            "so cross-validation could not learn it again. Put that step last, or give it its "
            "reference, as in msc(spectra, reference)."
        )
    return fixed[steps.variables[0]], None if isinstance(steps, Variable) else steps
