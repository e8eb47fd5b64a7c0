"""A formula's text as a response, its atoms, and the operators between them.

An atom is a name or a call: whatever the operators ``+ - * : / ^`` combine. It is Python, with R's
names and R's power sign. Each name, whether dotted, backticked or a keyword such as ``yield``, is
replaced by an identifier that spells it in hexadecimal. A name that is called gets another
identifier than the same name used as a value, so a column ``C`` and the function ``C`` never meet.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NAME = r"\.?[^\W\d][\w.]*"

_TOKEN = re.compile(
    rf"""(?<![\w.])Q\(\s*(?P<quoted>{_STRING})\s*\)
    | (?<![\w.])[rbf]?{_STRING}
    | `(?P<backticked>[^`]+)`
    | (?<![\w.)\]`'"])(?P<name>{_NAME})(?:(?=\s*(?P<follower>\(|=(?!=))))?
    | (?P<power>\^)""",
    re.VERBOSE,
)
_LOCALS = re.compile(r"\blambda\s([\w\s,]+):|\bfor\s([\w\s,()]+?)\sin\b")
_KEYWORDS = frozenset(
    {"and", "or", "not", "if", "else", "for", "in", "is", "None", "True", "False"}
)
_IDENTIFIER = re.compile(r"\b_[vf]_((?:[0-9a-f]{2})+)\b")

_QUOTED = rf"{_STRING}|`[^`]+`"
_OPERATOR = re.compile(r"\s+|%in%|\*\*|[-+*:/^()]|\d+(?![\w.])|\.(?![\w.])")
_ATOM_START = re.compile(rf"`[^`]+`|{_NAME}|(?=\{{)")
_ATOM_PART = re.compile(r"\.\w+|\s*(?=[(\[])|(?=\{)")
_BRACKET = re.compile(rf"{_QUOTED}|(?P<open>[(\[{{])|(?P<close>[)\]}}])|(?P<sign>[~+])")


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


@lru_cache(maxsize=4096)
def _expression(source: str) -> Expression:
    """One object for each source, so that its tree is made once."""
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
    if re.fullmatch(_NAME, text):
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


def _identifier(name: str, called: bool) -> str:
    return f"_{'f' if called else 'v'}_{name.encode().hex()}"


def _reference(identifier: str) -> Reference:
    return Reference(identifier, bytes.fromhex(identifier[3:]).decode(), identifier[1] == "f")


def _quote(name: str) -> str:
    return name if re.fullmatch(_NAME, name) else f"`{name}`"


@dataclass(frozen=True)
class Atom:
    """A name or a call, and how it is printed."""

    expression: Expression
    text: str


@dataclass(frozen=True)
class Syntax:
    """A formula, read without its data."""

    formula: str
    response: Atom
    atoms: tuple[Atom, ...]
    pieces: tuple[str | int, ...]  # the right side: operators, and positions in `atoms`

    @property
    def has_dot(self) -> bool:
        return "." in self.pieces

    def terms(
        self, numbers: Sequence[int], dot: Sequence[int]
    ) -> tuple[tuple[tuple[int, ...], ...], bool]:
        """The terms in R's order, and whether there is an intercept.

        A term is a tuple of `numbers`, which has one for each atom. ``.`` stands for `dot`.
        """
        everything = f"({' + '.join(f'v{number}' for number in dot) or 'v - v'})"
        words = [
            f"v{numbers[piece]}" if isinstance(piece, int) else piece.replace(".", everything)
            for piece in self.pieces
        ]
        try:
            return _expand(" ".join(words))
        except (FormulaicError, ValueError, TypeError, StopIteration) as error:
            raise ValueError(
                f"Cannot read the formula {self.formula!r}. Join terms with + - * : / or ^, close "
                "every bracket, and put arithmetic inside I(), as in I(2 * age)."
            ) from error


@lru_cache(maxsize=256)
def _expand(skeleton: str) -> tuple[tuple[tuple[int, ...], ...], bool]:
    parsed = DefaultFormulaParser().get_terms(skeleton).root
    terms = [[factor.expr for factor in term.factors if factor.expr != "1"] for term in parsed]
    if not all(name.startswith("v") for term in terms for name in term):
        raise ValueError("A number other than 0 and 1 is no term.")
    numbered = [tuple(int(name[1:]) for name in term) for term in terms if term]
    return tuple(sorted(numbered, key=len)), [] in terms


@lru_cache(maxsize=256)
def parse_formula(formula: str) -> Syntax:
    """Split a formula into its parts."""
    tildes = [match.start() for match in _outside_brackets(formula, 0) if match[0] == "~"]
    if len(tildes) != 1 or not formula[: tildes[0]].strip():
        raise ValueError(
            f'A formula has a response, one "~" and terms, as in "y ~ fpc(spectra, 5) + age"; '
            f"got {formula!r}."
        )
    left, right = formula[: tildes[0]].strip(), formula[tildes[0] + 1 :]
    if any(match[0] == "+" for match in _outside_brackets(left, 0)):
        raise ValueError(
            f"A formula has one response; got {left!r}. Fit each response by itself, or write "
            f"I({left}) for their sum."
        )
    atoms: list[Atom] = []
    pieces: list[str | int] = []
    position = 0
    while position < len(right):
        if operator := _OPERATOR.match(right, position):
            pieces += operator[0].split()
            position = operator.end()
        else:
            end = _atom_end(right, position)
            pieces.append(len(atoms))
            atoms.append(_atom(right[position:end]))
            position = end
    return Syntax(formula, _atom(left), tuple(atoms), tuple(pieces))


def _atom(text: str) -> Atom:
    expression = parse_expression(f"I({text[1:-1]})" if text[0] + text[-1] == "{}" else text)
    is_name = re.fullmatch("`[^`]+`", text)
    return Atom(expression, expression.text if is_name else " ".join(text.split()))


def _atom_end(text: str, start: int) -> int:
    head = _ATOM_START.match(text, start)
    if head is None:
        remedy = (
            "There are no random effects or formulas of several parts."
            if text[start] == "|"
            else "Put a column name with spaces, signs or a leading digit in backticks, and "
            "arithmetic inside I()."
        )
        raise ValueError(f"Cannot read the formula from {text[start:]!r} on. {remedy}")
    end = head.end()
    while part := _ATOM_PART.match(text, end):
        end = part.end()
        if not part[0].startswith("."):
            closers = (match for match in _outside_brackets(text, end) if match["close"])
            closer = next(closers, None)
            if closer is None:
                raise ValueError(f"A bracket of {text[start:]!r} in the formula is never closed.")
            end = closer.end()
    return end


def _outside_brackets(text: str, start: int) -> Iterator[re.Match[str]]:
    """The signs ``~`` and ``+`` outside all brackets and quotes, and the outermost closers."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += bool(match["open"]) - bool(match["close"])
        if depth == 0 and (match["close"] or match["sign"]):
            yield match
