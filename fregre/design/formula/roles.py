"""What the place of a name in an expression says about it."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from fregre.design.formula.expressions import Expression, Reference, from_node, identifiers_in
from fregre.design.formula.functions import CURVE_STEPS, TRANSFORMS


@dataclass(frozen=True)
class Roles:
    """Identifiers by their place. Those outside `operands` are settings, such as an `ncomp`."""

    operands: frozenset[str]  # may have a value for each row
    curves: frozenset[str]  # are handed to fpc() or to a preprocessing step
    tables: frozenset[str]  # are indexed by a column name


@lru_cache(maxsize=4096)
def roles_in(expression: Expression) -> Roles:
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
                tables.update(identifiers_in(node.value))
        elif isinstance(node, ast.Call) and (name := called_name(node)) in TRANSFORMS:
            first = node.args[:1] or [keyword.value for keyword in node.keywords[:1]]
            children = [node.func, *first]
            if first and (name == "fpc" or name in CURVE_STEPS):
                curves.update(identifiers_in(first[0]))
        for child in children:
            visit(child)

    visit(expression.tree)
    return Roles(frozenset(operands), frozenset(curves & operands), frozenset(tables))


def called_name(node: ast.AST) -> str | None:
    """The function's name, without its module, if `node` calls one by name."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return None
    return from_node(node.func).text.rpartition(".")[2]


def operands_of(expression: Expression) -> list[Reference]:
    """The names that may have a value for each row, or be a method of such a value."""
    operands = roles_in(expression).operands
    return [
        reference
        for reference in expression.references
        if reference.identifier in operands and ("." in reference.name or not reference.called)
    ]
