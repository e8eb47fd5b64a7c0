"""The Python expressions of a formula, with R's names and R's power sign.

Each name, whether dotted, backticked or a Python keyword such as ``yield``, is replaced by an
identifier that spells it in hexadecimal. A name that is called gets another identifier than the
same name used as a value, so a column ``C`` and the function ``C`` never meet.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
NAME = r"\.?[^\W\d][\w.]*"

# Every call goes through this function, which `Bound.evaluate` supplies.
CALL_HOOK = "_call"

_TOKEN = re.compile(
    rf"""(?<![\w.])Q\(\s*(?P<quoted>{STRING})\s*\)
    | (?<![\w.])[rbf]?{STRING}
    | `(?P<backticked>[^`]+)`
    | (?<![\w.)\]`'"])(?P<name>{NAME})(?:(?=\s*(?P<follower>\(|=(?!=))))?
    | (?P<power>\^)""",
    re.VERBOSE,
)
_LOCALS = re.compile(r"\blambda\s([\w\s,]+):|\bfor\s([\w\s,()]+?)\sin\b")
_KEYWORDS = frozenset(
    {"and", "or", "not", "if", "else", "for", "in", "is", "None", "True", "False"}
)
_IDENTIFIER = re.compile(r"\b_[vf]_((?:[0-9a-f]{2})+)\b")


@dataclass(frozen=True)
class Reference:
    """A name in an expression."""

    identifier: str
    name: str  # with its dots, which may be part of an R name or select attributes
    called: bool


@dataclass(frozen=True)
class Expression:
    """An expression in a normal form, so that equal ones compare equal."""

    source: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _expression, (self.source,)

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.source, mode="eval").body

    @cached_property
    def text(self) -> str:
        """As a user would write it. A lone name goes without backticks."""
        if isinstance(self.tree, ast.Name):
            return _reference(self.source).name
        return _IDENTIFIER.sub(lambda match: _quote(_reference(match[0]).name), self.source)

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        """Its names, from left to right."""
        identifiers = dict.fromkeys(match[0] for match in _IDENTIFIER.finditer(self.source))
        return tuple(map(_reference, identifiers))

    @cached_property
    def nodes(self) -> tuple[ast.AST, ...]:
        return tuple(ast.walk(self.tree))

    @cached_property
    def code(self) -> CodeType:
        tree = _HookCalls().visit(ast.parse(self.source, mode="eval"))
        return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


@lru_cache(maxsize=4096)
def _expression(source: str) -> Expression:
    """One object for each source, so that its tree and code are made once."""
    return Expression(source)


@lru_cache(maxsize=4096)
def from_node(node: ast.AST) -> Expression:
    """A part of an expression's tree as an expression of its own."""
    return _expression(ast.unparse(node))


def from_name(name: str) -> Expression:
    """The expression that is one variable, whatever its name holds."""
    return _expression(_identifier(name, called=False))


def parse_expression(text: str) -> Expression:
    """Read what a user wrote."""
    if re.fullmatch(NAME, text):
        return from_name(text)
    local_names = set(re.findall(r"\w+", " ".join(map(" ".join, _LOCALS.findall(text)))))
    untouched = _KEYWORDS | local_names | ({"lambda"} if re.search(r"lambda\s.*:", text) else set())

    def translate(match: re.Match[str]) -> str:
        if match["power"]:
            return "**"
        if match["quoted"] or match["backticked"]:
            return _identifier(match["backticked"] or ast.literal_eval(match["quoted"]), False)
        name = match["name"]
        if name is None or name in untouched or name.partition(".")[0] in local_names:
            return match[0]
        if match["follower"] == "=":
            return name.replace(".", "_")
        return _identifier(name, called=match["follower"] == "(")

    try:
        return from_node(ast.parse(f"({_TOKEN.sub(translate, text)})", mode="eval").body)
    except SyntaxError as error:
        raise ValueError(
            f"Cannot read {text!r} in the formula: {error.msg}. Inside a call the syntax is "
            "Python's, and a column name with spaces or signs goes in backticks."
        ) from None


def replace_part(whole: Expression, part: Expression) -> tuple[Expression, str]:
    """`whole` with a variable in place of `part`, and that variable's identifier."""
    identifier = _identifier(part.text, called=False)

    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.expr) and ast.unparse(node) == part.source:
                return ast.Name(identifier, ast.Load())
            return self.generic_visit(node)

    return from_node(Replace().visit(ast.parse(whole.source, mode="eval").body)), identifier


def identifiers_in(node: ast.AST) -> Iterator[str]:
    """The identifiers of the names under a node."""
    return (reference.identifier for reference in from_node(node).references)


def _identifier(name: str, called: bool) -> str:
    return f"_{'f' if called else 'v'}_{name.encode().hex()}"


def _reference(identifier: str) -> Reference:
    return Reference(identifier, bytes.fromhex(identifier[3:]).decode(), identifier[1] == "f")


def _quote(name: str) -> str:
    return name if re.fullmatch(NAME, name) else f"`{name}`"


class _HookCalls(ast.NodeTransformer):
    """Turns ``f(x)`` into ``_call(position, f, x)``, except where it may run once for each row."""

    def __init__(self) -> None:
        self.count = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Lambda) or hasattr(node, "generators"):
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.Call):
            return node
        self.count += 1
        arguments = [ast.Constant(self.count), node.func, *node.args]
        return ast.Call(ast.Name(CALL_HOOK, ast.Load()), arguments, node.keywords)
