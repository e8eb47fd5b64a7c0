"""Building an expression tree from Python's syntax tree, and finding the role of each name."""

import ast
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fregre.curves.labels import count_rows
from fregre.curves.steps import STEPS, Operation
from fregre.design.formula.functions import (
    FUNCTIONS,
    SUMMARIES,
    TERMS,
    TRANSFORMS,
    Function,
    as_operator,
    known_value,
    name_in_table,
    signature_of,
    usage_of,
)
from fregre.design.formula.points import constant_value, with_grid
from fregre.design.formula.syntax import Expression, Reference, from_node
from fregre.design.formula.tree import Apply, Code, Constant, Node

_STANDALONE = (ast.Call, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)
_LOOKUP_METHODS = (".map", ".isin", ".replace")
# The settings that may have a value for each grid point.
_CURVE_SETTINGS = ("reference", "interferents", "center", "scale", "base")


class TreeBuilder(ast.NodeTransformer):
    """Builds an expression tree from Python's syntax tree.

    Anything that is not built in becomes a `Code` node. As a transformer, this class replaces the
    operands of such code by the names ``_0``, ``_1`` and so on.
    """

    def __init__(self, leaves: Mapping[str, Node], n: int, has_grid: bool) -> None:
        """`has_grid` says whether the expression has curves whose points are labelled."""
        self.leaves, self.n, self.has_grid = leaves, n, has_grid
        self.operands: list[Node] = []
        self.is_inside_loop = False

    def build(self, source: ast.expr) -> Node:
        if isinstance(source, ast.Name) and source.id in self.leaves:
            return self.leaves[source.id]
        text = from_node(source).text
        if isinstance(source, ast.Constant):
            return Constant(text, source.value)
        node = self._known(source, text) or self._code(source, text)
        if node.variables or any(inner.function in TERMS for inner in node.walk()):
            return node
        value = constant_value(node)
        # A value for each row must be checked by `require_rowwise`, and a lambda cannot be pickled.
        return node if count_rows(value) == self.n or callable(value) else Constant(text, value)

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
                parameters = _parameters(name, len(positional), tuple(named))
            except TypeError as error:
                raise TypeError(f"{text}: {error}. Write {usage_of(name)}.") from None
            given = [*positional, *named.values()]
            (_, first), *settings = ((parameter, given[place]) for parameter, place in parameters)
            positional, named = [first], dict(settings)
        operands = list(map(self.build, [*positional, *named.values()]))
        if self.has_grid and name not in SUMMARIES:
            for j, keyword in enumerate([*[None] * len(positional), *named]):
                if keyword is None or keyword in _CURVE_SETTINGS or name not in TRANSFORMS:
                    operands[j] = with_grid(operands[j])
        return Apply(text, Function(name), operands=tuple(operands), keywords=tuple(named))

    def _code(self, source: ast.expr, text: str) -> Node:
        cutter = TreeBuilder(self.leaves, self.n, self.has_grid)
        cutter.is_inside_loop = _has_own_names(source)
        code = ast.unparse(cutter.generic_visit(deepcopy(source)))
        called = cutter.operands[0] if isinstance(source, ast.Call) and cutter.operands else None
        note = ""
        if isinstance(called, Constant) and _hides_function(called):
            module = getattr(called.value, "__module__", None)
            note = f"{called.text} here is your own function, from {module}, not fregre's"
        return Code(text, code, note, operands=tuple(cutter.operands))

    def visit(self, node: ast.AST) -> Any:
        is_leaf = isinstance(node, ast.Name) and node.id in self.leaves
        is_whole = isinstance(node, _STANDALONE) or _has_own_names(node)
        if not (is_leaf or (is_whole and not self.is_inside_loop)):
            return self.generic_visit(node)
        operand = self.build(node)  # type: ignore[arg-type]
        if isinstance(operand, Constant) and isinstance(operand.value, Operation):
            operand = Constant(operand.text, operand.value.function)
        self.operands.append(operand)
        return ast.Name(f"_{len(self.operands) - 1}", ast.Load())


@lru_cache(maxsize=1024)
def _parameters(name: str, count: int, keywords: tuple[str, ...]) -> list[tuple[str, int]]:
    """Each parameter that a call sets, and the place of its argument."""
    places = {keyword: place for place, keyword in enumerate(keywords, count)}
    return list(signature_of(name).bind(*range(count), **places).arguments.items())


def _hides_function(called: Constant) -> bool:
    return called.text in FUNCTIONS and called.value is not known_value(called.text, None)


def _has_own_names(node: ast.AST) -> bool:
    return isinstance(node, ast.Lambda) or hasattr(node, "generators")


@dataclass(frozen=True)
class Roles:
    """Identifiers by their role. Those outside `operands` are settings, such as an `ncomp`."""

    operands: frozenset[str]  # may have a value for each row
    curves: frozenset[str]  # are handed to fpc() or to a preprocessing step
    tables: frozenset[str]  # are indexed by a column name
    lookups: frozenset[str]  # are indexed otherwise, or handed to a method such as map()


@lru_cache(maxsize=4096)
def roles_in(expression: Expression) -> Roles:
    """Find the role of each name in an expression."""
    operands: set[str] = set()
    curves: set[str] = set()
    tables: set[str] = set()
    lookups: set[str] = set()

    def visit(node: ast.AST) -> None:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            operands.add(node.id)
        elif isinstance(node, ast.Subscript):
            children = [node.value]
            is_column = isinstance(getattr(node.slice, "value", None), str)
            (tables if is_column else lookups).update(_identifiers_in(node.value))
        elif isinstance(node, ast.Call) and from_node(node.func).text.endswith(_LOOKUP_METHODS):
            lookups.update(*map(_identifiers_in, node.args))
        elif isinstance(node, ast.Call) and (name := _called_name(node)) in TRANSFORMS:
            subject = next(iter(signature_of(name).parameters))
            first = node.args[:1] or [k.value for k in node.keywords if k.arg == subject]
            # The base of a logarithm is not a setting, since it may have a value for each row.
            children = children if name == "log" else [node.func, *first]
            if first and (name in TERMS or name in STEPS):
                curves.update(_identifiers_in(first[0]))
        for child in children:
            visit(child)

    visit(expression.tree)
    return Roles(*map(frozenset, (operands, curves & operands, tables, lookups)))


def _called_name(call: ast.Call) -> str:
    """The name of the function without its module, or "" if it is not called by name."""
    return from_node(call.func).text.rpartition(".")[2] if isinstance(call.func, ast.Name) else ""


def operands_of(expression: Expression) -> list[Reference]:
    """The names that may have a value for each row, or be a method of such a value."""
    operands = roles_in(expression).operands
    found = (each for each in expression.references if each.identifier in operands)
    return [each for each in found if "." in each.name or not each.called]


def _identifiers_in(node: ast.AST) -> list[str]:
    return [reference.identifier for reference in from_node(node).references]
