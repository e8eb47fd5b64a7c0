"""A formula's text as a response, its atoms, and the operators between them.

An atom is a name or a call: whatever the operators ``+ - * : / ^`` combine. It is Python, with R's
names and R's signs ``^ & | !``.

Python cannot parse a name that has dots or backticks, or is a keyword such as ``yield``. Every name
is therefore replaced by an identifier that spells it in hexadecimal. A function and a value get
different identifiers, so that a column ``C`` is never confused with the function ``C``.

The operators are expanded here rather than by formulaic, whose terms differ from R's for some
formulas and which has no limit on the number of terms.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from fregre.design.limits import MAX_COEFFICIENTS

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NAME = r"\.?[^\W\d][\w.]*"

_TOKEN = re.compile(
    rf"""(?<![\w.])Q\(\s*(?P<quoted>{_STRING})\s*\)
    | (?<![\w.])[rbf]?{_STRING}
    | `(?P<backticked>[^`]+)`
    | (?<![\w.)\]`'"])(?P<name>{_NAME})(?:(?=\s*(?P<follower>\(|=(?!=))))?
    | (?P<sign>[\^&|]|!(?!=))""",
    re.VERBOSE,
)
# Python's words for the logical signs bind as loosely as R's signs do.
_SIGNS = {"^": "**", "&": " and ", "|": " or ", "!": " not "}
_LOCALS = re.compile(r"\blambda\s([\w\s,]+):|\bfor\s([\w\s,()]+?)\sin\b")
_KEYWORDS = frozenset(
    {"and", "or", "not", "if", "else", "for", "in", "is", "None", "True", "False"}
)
_IDENTIFIER = re.compile(r"\b_[vf]_((?:[0-9a-f]{2})+)\b")

_QUOTED = rf"{_STRING}|`[^`]+`"
_OPERATOR = re.compile(r"\s+|%in%|\*\*|[-+*:/^()]|\d+(?![\w.])|\.(?![\w.])")
# How tightly each operator binds, as in R. A leading sign binds between ":" and "^".
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 6, "**": 6}
_LEADING = 5
_ATOM_START = re.compile(rf"`[^`]+`|{_NAME}|(?=\{{)")
_ATOM_PART = re.compile(r"\.\w+|\s*(?=[(\[])|(?=\{)")
_DOT = re.compile(rf"{_QUOTED}|(?<![\w.)\]])\.(?![\w.])")
_ARGUMENT = re.compile(rf"(?:({_QUOTED}|{_NAME})\s*=(?!=)\s*)?(.*)", re.DOTALL)
_BRACKET = re.compile(rf"{_QUOTED}|(?P<open>[(\[{{])|(?P<close>[)\]}}])|(?P<sign>[~+,])")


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
    """Parse one atom as the user wrote it."""
    if re.fullmatch(_NAME, text):
        return from_name(text)
    local_names = set(re.findall(r"\w+", " ".join(map(" ".join, _LOCALS.findall(text)))))
    untouched = _KEYWORDS | local_names | ({"lambda"} if re.search(r"lambda\s.*:", text) else set())

    def translate(match: re.Match[str]) -> str:
        if match["sign"]:
            is_python = local_names and match["sign"] != "^"
            return match[0] if is_python else _SIGNS[match["sign"]]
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
            "Python's, and a column name with spaces or signs goes in backticks. For %%, %/% and "
            "%in% write %, // and x.isin([...])."
        ) from None


def _identifier(name: str, called: bool) -> str:
    return f"_{'f' if called else 'v'}_{name.encode().hex()}"


def _reference(identifier: str) -> Reference:
    return Reference(identifier, bytes.fromhex(identifier[3:]).decode(), identifier[1] == "f")


def _quote(name: str) -> str:
    """A name as a formula has to spell it."""
    if re.fullmatch(_NAME, name):
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


@dataclass(frozen=True)
class Atom:
    """A name or a call, and how it is printed."""

    expression: Expression
    text: str
    source: str = ""  # as it was typed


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

    def expand(self, numbers: Sequence[int], dot: Sequence[int]) -> "Expansion":
        """What the operators mean. `numbers` has one for each atom, and ``.`` stands for `dot`."""
        pieces = [numbers[piece] if isinstance(piece, int) else piece for piece in self.pieces]
        return Expansion(self.formula, pieces, dot)


# Products of atoms in their order: each as a set, and as it was first written.
_Terms = dict[frozenset[int], tuple[int, ...]]


class Expansion:
    """The terms of a right side in R's order, by the rules of R's ``terms``."""

    def __init__(self, formula: str, pieces: Sequence[str | int], dot: Sequence[int]) -> None:
        self.intercept = True
        self.added: set[int] = set()  # the atoms that stand anywhere but after a minus sign
        self._formula, self._pieces, self._dot = formula, list(reversed(pieces)), dot
        terms = self._read(1, adding=True)
        if self._pieces:
            raise self._unreadable()
        self.terms = tuple(sorted(terms.values(), key=len))

    def _read(self, loosest: int, adding: bool) -> _Terms:
        left = self._operand(adding)
        while self._pieces and _BINDING.get(str(self._pieces[-1]), 0) >= loosest:
            sign = str(self._pieces.pop())
            if sign in ("^", "**"):
                left = self._power(left)
            else:
                right = self._read(_BINDING[sign] + 1, adding != (sign == "-"))
                left = self._combine(sign, left, right)
        return left

    def _operand(self, adding: bool) -> _Terms:
        piece = self._pieces.pop() if self._pieces else ""
        if isinstance(piece, int) or piece == ".":
            atoms = [piece] if isinstance(piece, int) else self._dot
            self.added.update(atoms if adding else ())
            return self._collect((atom,) for atom in atoms)
        if piece in ("0", "1"):
            self.intercept = adding == (piece == "1")
            return {}
        if piece in ("+", "-"):
            return self._combine(piece, {}, self._read(_LEADING, adding != (piece == "-")))
        if piece == "(":
            terms = self._read(1, adding)
            if self._pieces and self._pieces.pop() == ")":
                return terms
        raise self._unreadable()

    def _combine(self, sign: str, left: _Terms, right: _Terms) -> _Terms:
        if sign == "-":
            return {key: term for key, term in left.items() if key not in right}
        if sign == "+":
            return self._collect(right.values(), left)
        if not (left and right):
            raise self._unreadable()
        first, second = list(left.values()), list(right.values())
        if sign == "%in%":
            return self._collect(a + b for b in [sum(second, ())] for a in first)
        if sign == "/":
            return self._collect((a + b for a in [sum(first, ())] for b in second), left)
        both = self._collect(second, left) if sign == "*" else {}
        return self._collect((a + b for a in first for b in second), both)

    def _power(self, base: _Terms) -> _Terms:
        order = self._pieces.pop() if self._pieces else ""
        is_chained = self._pieces[-1:] in (["^"], ["**"])
        if not (base and isinstance(order, str) and order.isdigit() and int(order)) or is_chained:
            raise self._unreadable()
        terms = base
        for _ in range(min(int(order), len(base) + 1) - 1):
            terms = self._collect(a + b for a in base.values() for b in terms.values())
        return terms

    def _collect(self, products: Iterable[tuple[int, ...]], terms: _Terms | None = None) -> _Terms:
        """`terms` and the products that are new. It stops as soon as they are too many."""
        terms = {} if terms is None else terms
        for product in products:
            terms.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
            if len(terms) > MAX_COEFFICIENTS:
                raise ValueError(
                    f"The formula has over {MAX_COEFFICIENTS:,} terms, the limit for coefficients. "
                    "Keep to interactions of a low order, as in (a + b + c)^2."
                )
        return terms

    def _unreadable(self) -> ValueError:
        return ValueError(
            f"Cannot read the formula {self._formula!r}. Join terms with + - * : / or ^, close "
            "every bracket, and put arithmetic inside I(), as in I(2 * age)."
        )


def update_formula(old: str, new: str) -> str:
    """R's ``update``: in `new`, a ``.`` stands for that side of `old`, as in ``. ~ . + age``."""
    response, terms = _sides(old)
    left, right = _sides(f". {new}" if new.lstrip().startswith("~") else new)
    bracketed = response if left == "." or _is_one_atom(response) else f"({response})"
    left = _replace_dots(left, bracketed)
    syntax = parse_formula(f"{left} ~ {_replace_dots(right, f'({terms})')}")
    expressions = [atom.expression for atom in syntax.atoms]
    numbers = [expressions.index(expression) for expression in expressions]
    expansion = None if syntax.has_dot else syntax.expand(numbers, ())
    # Only the data can tell what "." stands for, or whether "- x" removes fpc(x).
    if expansion is None or expansion.added != set(numbers):
        return syntax.formula
    spelled = [":".join(syntax.atoms[j].source for j in term) for term in expansion.terms]
    return f"{left} ~ {' + '.join(spelled) or 1}{'' if expansion.intercept else ' - 1'}"


def split_responses(formula: str) -> dict[str, str] | None:
    """For ``cbind(a, log(b)) ~ terms``, the formula of each response by the response's name.

    Any other formula gives None. As in R, ``cbind(oil=a, b)`` names a response, and a ``.`` among
    the terms leaves out the variables of all the responses.
    """
    left, right = _sides(formula)
    call = re.fullmatch(r"cbind\s*\((.*)\)", left, re.DOTALL)
    if call is None or any(match.end() < len(left) for match in _outside_brackets(left, 0)):
        return None
    commas = [match.start() for match in _outside_brackets(call[1], 0) if match[0] == ","]
    responses: dict[str, Atom] = {}
    for start, end in pairwise([-1, *commas, len(call[1])]):
        label, text = _ARGUMENT.findall(call[1][start + 1 : end].strip())[0]
        atom = _atom(text if _is_one_atom(text) else f"I({text})")
        name = label.strip("`'\"") or atom.text
        if not text or responses.setdefault(name, atom) is not atom:
            raise ValueError(f"Each response in {left} must be given once, and none may be empty.")
    references = (each for atom in responses.values() for each in atom.expression.references)
    # The variable of a method call such as b.clip(0) is the part before the last dot.
    names = (each.name.rpartition(".")[0] if each.called else each.name for each in references)
    removed = "".join(f" - {_quote(name)}" for name in dict.fromkeys(names) if name)
    right = _replace_dots(right, f"(.{removed})")
    return {name: f"{atom.source} ~ {right}" for name, atom in responses.items()}


def _replace_dots(text: str, replacement: str) -> str:
    return _DOT.sub(lambda match: replacement if match[0] == "." else match[0], text)


def _is_one_atom(text: str) -> bool:
    return _ATOM_START.match(text) is not None and _atom_end(text, 0) == len(text)


def _sides(formula: str) -> tuple[str, str]:
    tildes = [match.start() for match in _outside_brackets(formula, 0) if match[0] == "~"]
    if len(tildes) != 1 or not formula[: tildes[0]].strip():
        raise ValueError(
            f'A formula has a response, one "~" and terms, as in "y ~ fpc(spectra, 5) + age"; '
            f"got {formula!r}."
        )
    return formula[: tildes[0]].strip(), formula[tildes[0] + 1 :].strip()


@lru_cache(maxsize=256)
def parse_formula(formula: str) -> Syntax:
    """Split a formula into its parts."""
    left, right = _sides(formula)
    if any(match[0] == "+" for match in _outside_brackets(left, 0)):
        raise ValueError(
            f"A formula has one response; got {left!r}. Write cbind(a, b) to fit each of several "
            f"responses, or I({left}) for their sum."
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
    return Atom(expression, expression.text if is_name else " ".join(text.split()), text)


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
    """Each ``~``, ``+`` and comma outside brackets and quotes, and each outermost closer."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += bool(match["open"]) - bool(match["close"])
        if depth == 0 and (match["close"] or match["sign"]):
            yield match
