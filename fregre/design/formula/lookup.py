"""Finding what the names of a formula refer to."""

import ast
import difflib
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import CurveDtype
from fregre.curves.pairing import RowLabels, count_rows
from fregre.curves.steps import STEPS, Operation
from fregre.design.formula.functions import (
    BUILTINS,
    FUNCTIONS,
    TERMS,
    TRANSFORMS,
    VALUES,
    Function,
    as_operator,
    hides_builtin,
    known_value,
    name_in_table,
    signature_of,
)
from fregre.design.formula.syntax import Expression, Reference, from_node
from fregre.design.formula.tree import Apply, Code, Constant, Node, Variable
from fregre.design.matrix import CURVES_NAME
from fregre.design.tables import ABSENT, Table, as_variable, is_curves

_MUTABLE = (np.ndarray, list, dict, set, FData, pd.Series, pd.DataFrame)
_STANDALONE = (ast.Call, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)


class Lookup:
    """Looks in the data, in the metadata of the curves named, in the scope, then among our own.

    The row variables that it hands out are collected in `variables`.
    """

    def __init__(
        self, data: Any, scope: Mapping[str, Any], expressions: Sequence[Expression], dot: bool
    ) -> None:
        """`expressions` are the response, then the atoms."""
        self.table, self.scope, self._scope_is_data = Table(data), scope, data is None
        if not isinstance(self.table.source, pd.DataFrame | Mapping):
            raise TypeError(
                f"A formula's data must be a DataFrame, a dict or an FData; got "
                f"{type(data).__name__}. Name arrays in a dict: {{'y': y, 'spectra': X}}."
            )
        self.variables: dict[str, Any] = {}
        self.outside: set[str] = set()  # the variables whose rows are not the table's own
        self.labels: dict[str, RowLabels] = {}  # of the variables that are some curves' metadata
        self.frames: set[str] = set()  # the variables that stay DataFrames
        self.curves_name: str | None = None  # what the table's own curves are called
        self._columns: dict[str, Any] = {}
        self._metadata: dict[str, Table] = {}
        self.n = -1  # the number of rows, which no value has until it is known

        operands = [reference for e in expressions for reference in _operands_of(e)]
        named = {name: value for name, value, _ in map(self._find, operands) if value is not ABSENT}
        curves = {name: value for name, value in named.items() if is_curves(value)}
        counts = map(count_rows, [*curves.values(), *named.values(), *self.table.entries])
        if self.table.rows is None:
            self.n = next((count for count in counts if count and count > 1), 1)
        else:
            self.n = len(self.table.rows)
        for name, value in curves.items():
            if isinstance(value, FData) and value.metadata is not None and len(value) == self.n:
                self._metadata[name] = Table(value)
        if self.table.rows is not None and not any(name in self.table.source for name in curves):
            self._name_own_curves(expressions, curves, dot)

    def bind(self, expression: Expression) -> Node:
        """The tree of an expression, with every name looked up."""
        roles = _roles_in(expression)
        found = {
            reference: self._find(reference, setting=reference.identifier not in roles.operands)
            for reference in expression.references
        }
        square = any(_width(value) == self.n for _, value, _ in found.values())
        leaves: dict[str, Node] = {}
        for reference, (name, value, attributes) in found.items():
            # Beside curves that have as many points as rows, a bare vector is taken for a curve.
            is_curve = square and isinstance(value, np.ndarray) and value.ndim == 1
            is_column = self._columns.get(name) is value and self.table.rows is not None
            is_operand = reference.identifier in roles.operands and not is_curve
            if count_rows(value) == self.n and (is_operand or is_column):
                leaf = self._variable(name, value, attributes, reference.identifier in roles.tables)
            else:
                for attribute in attributes:
                    value = getattr(value, attribute, ABSENT)
                if value is ABSENT:
                    raise self._not_found(reference)
                value = deepcopy(value) if isinstance(value, _MUTABLE) else value
                leaf = Constant(reference.name, value)
            leaves[reference.identifier] = leaf
        return _Planter(leaves, self.n).plant(expression.tree)

    def _variable(self, name: str, value: Any, attributes: list[str], is_indexed: bool) -> Node:
        self.variables[name] = value
        if self.table.rows is None or self._column(name) is not value:
            self.outside.add(name)
        if isinstance(value, pd.DataFrame) and (
            is_indexed or any(a in value or not hasattr(FData, a) for a in attributes[:1])
        ):
            self.frames.add(name)
        if not attributes:
            return Variable(name)
        path = ".".join(attributes)
        operands = (Constant(path, attrgetter(path)), Variable(name))
        return Code(f"{name}.{path}", "_0(_1)", operands=operands)

    def dot_names(self) -> list[str]:
        """Every variable of the data."""
        if self._scope_is_data:
            raise ValueError('"." in a formula stands for the columns of its data. Pass data=.')
        if self.table.rows is None:
            return [name for name in self.table.names if count_rows(self._column(name)) == self.n]
        if self.curves_name is None:
            return self.table.names
        return [self.curves_name, *Table(self.table.curves).names]

    def _column(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = self.table.get(name)
        return self._columns[name]

    def _find(self, reference: Reference, setting: bool = False) -> tuple[str, Any, list[str]]:
        """The longest known part of a dotted name, its value, and the attributes that are left."""
        parts = reference.name.split(".")
        for cut in range(len(parts), 0, -1):
            name, attributes = ".".join(parts[:cut]), parts[cut:]
            if reference.called and not attributes:
                value = self._function(name)
            else:
                value = self._value(name, setting, owns_call=reference.called)
            if value is ABSENT:
                continue
            # An object that only holds the variable, as in self.spectra, is not kept.
            while attributes and count_rows(value) is None and hasattr(value, attributes[0]):
                name, value = f"{name}.{attributes[0]}", getattr(value, attributes[0])
                attributes = attributes[1:]
            return name, value, attributes
        return reference.name, ABSENT, []

    def _function(self, name: str) -> Any:
        for value in (self._column(name), self.scope.get(name)):
            if callable(value) and (name not in BUILTINS or hides_builtin(name, value)):
                return value
        return FUNCTIONS.get(name) or VALUES.get(name, ABSENT)

    def _value(self, name: str, setting: bool, owns_call: bool) -> Any:
        in_data, in_scope = self._column(name), as_variable(self.scope.get(name, ABSENT))
        builtin = known_value(name, ABSENT)
        if callable(in_scope) and builtin is not ABSENT and not hides_builtin(name, in_scope):
            in_scope = ABSENT
        outer = builtin if in_scope is ABSENT else in_scope
        if owns_call and isinstance(outer, ModuleType):
            return outer
        is_setting = setting and self.table.rows is not None and outer is not ABSENT
        is_constant = count_rows(outer) != self.n and not callable(outer)
        if is_setting and (in_data is ABSENT or is_constant):
            return outer
        if in_data is not ABSENT:
            return in_data
        if self._scope_is_data and count_rows(in_scope) == self.n:
            return in_scope
        for table in self._metadata.values():
            if (column := table.get(name)) is not ABSENT:
                self.labels[name] = table.labels
                return column
        return outer

    def _name_own_curves(
        self, expressions: Sequence[Expression], named: Mapping[str, Any], dot: bool
    ) -> None:
        """Give the curves of an FData or a wide table the name that the formula has for them."""
        sure = dict.fromkeys(self._unknown_names(expressions[1:], in_curves_place=True))
        possible = dict.fromkeys(self._unknown_names(expressions[1:], in_curves_place=False))
        if self.table.curves is None and not sure and (named or not (possible or dot)):
            return
        own = self.table.wide_curves()
        if own is None or any(
            self.table.get(name) is not ABSENT and Table(own).get(name) is ABSENT
            for name in (reference.name for reference in _operands_of(expressions[0]))
        ):
            return
        alike = [name for name, value in named.items() if _width(value) == own.shape[1]]
        if not sure and not alike and len(possible) > 1:
            raise ValueError(
                f"The formula names {' and '.join(map(repr, possible))}, which are not among the "
                f"columns {Table(own).names}. Only one such name can stand for the data's curves."
            )
        name = next(iter([*sure, *alike, *possible]), CURVES_NAME if dot else None)
        if name in alike and len(named[name]) == self.n and not _same_curves(named[name], own):
            raise ValueError(
                f"{name!r} could be the curves of the data, or the variable {name}, which holds "
                "other curves. For those of the data use a name that no variable has; for the "
                "variable pass the scalar columns alone as data, as in fd.metadata."
            )
        if name is not None:
            self.curves_name, self._columns[name] = name, own
            self._metadata.pop(name, None)

    def _unknown_names(
        self, expressions: Sequence[Expression], in_curves_place: bool
    ) -> Iterator[str]:
        for expression in expressions:
            for reference in _operands_of(expression):
                if in_curves_place != (reference.identifier in _roles_in(expression).curves):
                    continue
                name, value, attributes = self._find(reference)
                if value is ABSENT:
                    parts = name.split(".")[: -1 if reference.called else None]
                    while len(parts) > 1 and parts[-1] in ("data", "argvals", "metadata"):
                        parts.pop()
                    yield ".".join(parts)
                elif expression.text == name and not attributes and count_rows(value) is None:
                    yield name

    def _not_found(self, reference: Reference) -> ValueError:
        name = reference.name
        if reference.called:
            known = list(BUILTINS)
            message = f"The formula calls {name}(), which is not defined where the fit is called."
        else:
            known = [name for t in (self.table, *self._metadata.values()) for name in t.names]
            listed = ", ".join(map(repr, known[:10])) + ", ..." * (len(known) > 10)
            message = f"The formula names {name!r}, which is neither in the data nor a variable."
            message += f" The data hold {listed}." * bool(known)
        close = difflib.get_close_matches(name, known, 1)
        return ValueError(message + "".join(f" Did you mean {match!r}?" for match in close))


class _Planter(ast.NodeTransformer):
    """Grows a tree from Python's. As a transformer, it cuts the operands out of other code."""

    def __init__(self, leaves: Mapping[str, Node], n: int) -> None:
        self.leaves, self.n = leaves, n
        self.operands: list[Node] = []
        self.is_inside_loop = False

    def plant(self, source: ast.expr) -> Node:
        if isinstance(source, ast.Name) and source.id in self.leaves:
            return self.leaves[source.id]
        text = from_node(source).text
        if isinstance(source, ast.Constant):
            return Constant(text, source.value)
        node = self._known(source, text) or self._code(source, text)
        if node.variables or any(inner.function in TERMS for inner in node.walk()):
            return node
        value = node.learn({})[1]
        # What has a value for each row, without a variable, is left for `require_rowwise`.
        return node if count_rows(value) == self.n else Constant(text, value)

    def _known(self, source: ast.expr, text: str) -> Node | None:
        name, positional = None, []
        named: dict[Any, ast.expr] = {}
        if isinstance(source, ast.Call) and isinstance(source.func, ast.Name):
            named = {keyword.arg: keyword.value for keyword in source.keywords}
            if None not in named and not any(isinstance(a, ast.Starred) for a in source.args):
                function = getattr(self.leaves.get(source.func.id), "value", None)
                name, positional = name_in_table(function), source.args
        else:
            name, positional = as_operator(source)
        if name is None:
            return None
        if name in TRANSFORMS:
            try:
                arguments = signature_of(name).bind(*positional, **named).arguments
            except TypeError as error:
                usage = ", ".join(signature_of(name).parameters)
                raise TypeError(f"{text}: {error}. Write {name}({usage}).") from None
            (_, first), *settings = arguments.items()
            positional, named = [first], dict(settings)
        operands = tuple(map(self.plant, [*positional, *named.values()]))
        return Apply(text, Function(name), operands=operands, keywords=tuple(map(str, named)))

    def _code(self, source: ast.expr, text: str) -> Node:
        cutter = _Planter(self.leaves, self.n)
        cutter.is_inside_loop = _has_own_names(source)
        code = ast.unparse(cutter.generic_visit(deepcopy(source)))
        return Code(text, code, operands=tuple(cutter.operands))

    def visit(self, node: ast.AST) -> Any:
        is_leaf = isinstance(node, ast.Name) and node.id in self.leaves
        is_whole = isinstance(node, _STANDALONE) or _has_own_names(node)
        if not (is_leaf or (is_whole and not self.is_inside_loop)):
            return self.generic_visit(node)
        operand = self.plant(node)  # type: ignore[arg-type]
        if isinstance(operand, Constant) and isinstance(operand.value, Operation):
            operand = Constant(operand.text, operand.value.function)
        self.operands.append(operand)
        return ast.Name(f"_{len(self.operands) - 1}", ast.Load())


def _has_own_names(node: ast.AST) -> bool:
    return isinstance(node, ast.Lambda) or hasattr(node, "generators")


@dataclass(frozen=True)
class _Roles:
    """Identifiers by their place. Those outside `operands` are settings, such as an `ncomp`."""

    operands: frozenset[str]  # may have a value for each row
    curves: frozenset[str]  # are handed to fpc() or to a preprocessing step
    tables: frozenset[str]  # are indexed by a column name


@lru_cache(maxsize=4096)
def _roles_in(expression: Expression) -> _Roles:
    """Sort the names of an expression."""
    operands: set[str] = set()
    curves: set[str] = set()
    tables: set[str] = set()

    def visit(node: ast.AST) -> None:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            operands.add(node.id)
        elif isinstance(node, ast.Subscript):
            children = [node.value]
            if isinstance(getattr(node.slice, "value", None), str):
                tables.update(_identifiers_in(node.value))
        elif isinstance(node, ast.Call) and (name := _called_name(node)) in TRANSFORMS:
            first = node.args[:1] or [keyword.value for keyword in node.keywords[:1]]
            children = [node.func, *first]
            if first and (name in TERMS or name in STEPS):
                curves.update(_identifiers_in(first[0]))
        for child in children:
            visit(child)

    visit(expression.tree)
    return _Roles(frozenset(operands), frozenset(curves & operands), frozenset(tables))


def _called_name(node: ast.AST) -> str | None:
    """The function's name, without its module, if `node` calls one by name."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return None
    return from_node(node.func).text.rpartition(".")[2]


def _operands_of(expression: Expression) -> list[Reference]:
    """The names that may have a value for each row, or be a method of such a value."""
    operands = _roles_in(expression).operands
    return [
        reference
        for reference in expression.references
        if reference.identifier in operands and ("." in reference.name or not reference.called)
    ]


def _identifiers_in(node: ast.AST) -> list[str]:
    return [reference.identifier for reference in from_node(node).references]


def _width(value: Any) -> int | None:
    """The number of points of some curves."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, CurveDtype):
        return len(dtype.grid)
    return value.shape[1] if count_rows(value) and len(getattr(value, "shape", ())) == 2 else None


def _same_curves(first: Any, second: FData) -> bool:
    matrix = as_fdata(first).data
    if matrix is second.data:
        return True
    in_memory = type(matrix) is type(second.data) is np.ndarray
    return in_memory and np.array_equal(matrix, second.data, equal_nan=True)
