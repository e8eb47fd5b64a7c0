"""An expression whose names have been looked up, ready to be evaluated on any rows."""

import ast
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.curves.grids import default_grid
from fregre.curves.preprocessing import LEARNED_ARGUMENT
from fregre.curves.storage import as_matrix
from fregre.design.formula.expressions import CALL_HOOK, Expression, from_node
from fregre.design.formula.functions import CURVE_STEPS, is_learning, is_rowwise
from fregre.design.formula.values import count_rows, refuse_numbers_as_text

# What each call of an expression has learned, by its position.
State = dict[int, Any]

_MISSING_VALUE_TOOLS = frozenset(
    {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num", "na"}
)
_PLAIN_NODES = (
    *(ast.Name, ast.Constant, ast.Call, ast.keyword, ast.List, ast.Tuple, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.unaryop, ast.Add, ast.Sub, ast.Mult, ast.Div),
    *(ast.Pow, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)

# A call that gives more numbers than this is no summary of the rows, as a few quantiles are.
_LARGEST_SUMMARY = 32


@dataclass(frozen=True)
class Bound:
    """Holds the functions and constants that an expression names, and nothing else."""

    expression: Expression
    constants: Mapping[str, Any]  # by identifier
    uses: Mapping[str, tuple[str, ...]]  # by identifier: a row variable, then attributes of it

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The row variables that it needs."""
        return tuple(dict.fromkeys(use[0] for use in self.uses.values()))

    @cached_property
    def lone_variable(self) -> str | None:
        """The variable's name, if the expression is nothing else."""
        use = self.uses.get(self.expression.source, ())
        return use[0] if len(use) == 1 else None

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is arithmetic and known functions, which treat each row by itself."""
        return (
            all(isinstance(node, _PLAIN_NODES) for node in self.expression.nodes)
            and all(len(use) == 1 for use in self.uses.values())
            and all(
                is_rowwise(self.constants.get(reference.identifier))
                for reference in self.expression.references
                if reference.called
            )
        )

    @cached_property
    def handles_missing(self) -> bool:
        """Whether it looks for missing values itself, as ``x.fillna(0)`` does."""
        names = [reference.name.rpartition(".")[2] for reference in self.expression.references]
        names += [node.attr for node in self.expression.nodes if isinstance(node, ast.Attribute)]
        return not _MISSING_VALUE_TOOLS.isdisjoint(names)

    def part(self, node: ast.AST) -> "Bound":
        """A part of the expression's tree."""
        expression = from_node(node)
        identifiers = [reference.identifier for reference in expression.references]
        return Bound(
            expression,
            {key: self.constants[key] for key in identifiers if key in self.constants},
            {key: self.uses[key] for key in identifiers if key in self.uses},
        )

    def evaluate(self, values: Mapping[str, Any], state: State, summaries_of: int = 0) -> Any:
        """The value on some rows. Calls learn into `state`, or replay what they find there.

        With `summaries_of`, the number of rows, a summary such as ``x.mean()`` is learned too.
        """
        if self.lone_variable is not None:
            return values[self.lone_variable]

        def call(position: int, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            if args and isinstance(args[0], np.ndarray) and function in CURVE_STEPS.values():
                args = (self._as_curves(args[0], values), *args[1:])
            if function in LEARNED_ARGUMENT:
                return _call_learned_step(function, args, kwargs, state.setdefault(position, {}))
            if is_learning(function):
                return function(*args, **kwargs, _state=state.setdefault(position, {}))
            if position in state:
                return state[position]
            result = function(*args, **kwargs)
            if summaries_of and _is_summary(result, summaries_of):
                state[position] = result
            return result

        try:
            names = {CALL_HOOK: call, **self.constants}
            for identifier, (name, *attributes) in self.uses.items():
                names[identifier] = reduce(getattr, attributes, self._operand(values[name]))
            with np.errstate(all="ignore"):
                return eval(self.expression.code, names)
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            for name in self.variables:
                refuse_numbers_as_text(name, values[name])
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Cannot evaluate {self.expression.text} in the formula: {error}") from error

    def curves(self, values: Mapping[str, Any], state: State, n: int) -> FData:
        """The value of a curves expression on `n` rows."""
        result = self._as_curves(self.evaluate(values, state), values)
        require_rows(self.expression.text, result, n)
        if not isinstance(result, FData):
            raise ValueError(
                f"{self.expression.text} must give a curve for each row, not a number."
            )
        return result

    def _operand(self, value: Any) -> Any:
        """Users' code gets a Series of its own; known functions are quicker on the bare cells."""
        if isinstance(value, FData):
            return FData(value.data, value.argvals, names=value.names) if self.is_plain else value
        if isinstance(value, pd.DataFrame):
            return value.reset_index(drop=True)
        return value if self.is_plain else pd.Series(value, copy=True)

    def _as_curves(self, result: Any, values: Mapping[str, Any]) -> Any:
        """A matrix made from curves keeps their grid, if it keeps their width."""
        if isinstance(result, FData) or len(getattr(result, "shape", ())) != 2:
            return result
        matrix = as_matrix(result, self.expression.text)
        for name in self.variables:
            source = values[name]
            if isinstance(source, FData) and source.shape[1] == matrix.shape[1]:
                return FData(matrix, source.argvals, names=source.names)
        return FData(matrix, default_grid(matrix.shape[1]))


def require_rows(name: str, result: Any, n: int) -> None:
    """Raise unless `result` has a value for each row."""
    count = count_rows(result)
    if count != n:
        found = f"is one {type(result).__name__}" if count is None else f"has {count} rows"
        raise ValueError(
            f"{name} {found}, but the formula's other variables have {n} rows. Give each variable "
            "a value for every row, and select rows beforehand rather than in the formula."
        )


def _call_learned_step(function: Any, args: tuple, kwargs: dict, learned: dict) -> FData:
    """Call a step such as msc, with the argument that it learned unless one is given."""
    name, learn = LEARNED_ARGUMENT[function]
    call = inspect.signature(function).bind(*args, **kwargs)
    if call.arguments.get(name) is None:
        if not learned:
            learned[name] = learn(call.args[0])
        call.arguments.update(learned)
    return function(*call.args, **call.kwargs)


def _is_summary(result: Any, n: int) -> bool:
    if isinstance(result, np.ndarray | pd.Series):
        return result.size <= _LARGEST_SUMMARY and result.shape[:1] != (n,)
    return isinstance(result, Number | np.generic | pd.Timestamp | pd.Timedelta)
