"""A formula's text as a response, its atoms, and the operators between them.

An atom is a name or a call: whatever the operators ``+ - * : / ^`` combine. formulaic works out
what the operators mean, on numbered stand-ins for the atoms.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from fregre.design.formula.expressions import NAME, STRING, Expression, parse_expression

_QUOTED = rf"{STRING}|`[^`]+`"
_OPERATOR = re.compile(r"\s+|%in%|\*\*|[-+*:/^()]|\d+(?![\w.])|\.(?![\w.])")
_ATOM_START = re.compile(rf"`[^`]+`|{NAME}|(?=\{{)")
_ATOM_PART = re.compile(r"\.\w+|\s*(?=[(\[])|(?=\{)")
_BRACKET = re.compile(rf"{_QUOTED}|(?P<open>[(\[{{])|(?P<close>[)\]}}])|(?P<sign>[~+])")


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
