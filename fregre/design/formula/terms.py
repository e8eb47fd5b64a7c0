"""Products of atoms as design terms without redundant columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from math import prod

from fregre.design.layout import Term
from fregre.design.limits import check_coefficients

# Columns of `Data.scalars`, each with its label.
Coded = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class CurvesPart:
    """The columns that a functional input contributes to a term."""

    name: str
    position: int  # in `Layout.functionals`
    covers: tuple[int, ...]  # the numbers of the parts whose columns are among its own
    width: int


@dataclass(frozen=True)
class ScalarPart:
    """The columns that a covariate contributes to a term."""

    name: str
    full: Coded
    reduced: Coded | None  # the contrasts, if the full columns add up to a constant


@lru_cache(maxsize=32)
def build_terms(
    products: tuple[tuple[int, ...], ...],
    intercept: bool,
    numbered: tuple[tuple[int, CurvesPart | ScalarPart], ...],
    n: int,
) -> tuple[Term, ...]:
    """Code each factor by contrasts where earlier terms hold the rest, else by indicators.

    A factor's indicators span a constant and its contrasts. So a product is a sum of pieces, one
    for each subset of its factors, and a term keeps the pieces that no earlier term had.
    """
    parts = dict(numbered)
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    terms: list[Term] = []
    names = {numbers: ":".join(parts[number].name for number in numbers) for numbers in products}
    _check_size(names, parts, n)
    for position, (numbers, name) in enumerate(names.items()):
        members = [parts[number] for number in numbers]
        pieces = [piece for piece in _pieces(numbers, parts) if piece not in spanned]
        if not pieces:
            raise ValueError(f"The term {name} repeats columns of an earlier term. Remove one.")
        _require_same_as_r(name, numbers, pieces, products[:position], parts)
        for piece in pieces:
            alternatives = (getattr(parts[number], "covers", (number,)) for number in piece)
            spanned.update(map(frozenset, product(*alternatives)))
        cells = []
        for block in _merge(pieces):
            codings = [
                member.reduced if block[number] and member.reduced else member.full
                for number, member in zip(numbers, members, strict=True)
                if number in block and isinstance(member, ScalarPart)
            ]
            # As in R, the first factor varies fastest.
            cells += [cell[::-1] for cell in product(*reversed(codings))]
        terms.append(
            Term(
                name,
                tuple(member.position for member in members if isinstance(member, CurvesPart)),
                tuple(tuple(column for column, _ in cell) for cell in cells),
                tuple(":".join(label for _, label in cell) for cell in cells),
            )
        )
    return tuple(terms)


def _check_size(
    names: Mapping[tuple[int, ...], str], parts: Mapping[int, CurvesPart | ScalarPart], n: int
) -> None:
    """Refuse too large a model before its columns are listed, from two lower bounds.

    A model has at least the contrasts of every term, and at least all cells of any one term.
    """
    full = {k: p.width if isinstance(p, CurvesPart) else len(p.full) for k, p in parts.items()}
    reduced = {k: len(getattr(p, "reduced", None) or ()) or full[k] for k, p in parts.items()}
    check_coefficients(n, {name: prod(reduced[k] for k in term) for term, name in names.items()})
    for term, name in names.items():
        check_coefficients(n, {name: prod(full[k] for k in term)})


def _require_same_as_r(
    name: str,
    numbers: tuple[int, ...],
    pieces: list[frozenset[int]],
    earlier: Sequence[tuple[int, ...]],
    parts: Mapping[int, CurvesPart | ScalarPart],
) -> None:
    """R codes a factor by contrasts if the rest of its term lies within any earlier term.

    In ``u:v + u:g`` that leaves one level of g without a slope in u.
    """
    for number in set(numbers) - frozenset.intersection(*pieces):
        rest = set(numbers) - {number}
        if rest and any(rest.issubset(term) for term in earlier):
            margin = ":".join(parts[k].name for k in numbers if k != number)
            raise ValueError(
                f"R would fit {name} without one level of {parts[number].name}, as if the term "
                f"{margin} were in the formula. Add that term."
            )


def _pieces(
    numbers: tuple[int, ...], parts: Mapping[int, CurvesPart | ScalarPart]
) -> Iterator[frozenset[int]]:
    factors = [number for number in numbers if getattr(parts[number], "reduced", None)]
    others = frozenset(numbers).difference(factors)
    for size in range(len(factors) + 1):
        yield from map(others.union, combinations(factors, size))


def _merge(pieces: list[frozenset[int]]) -> list[dict[int, bool]]:
    """Join a piece with its product by a factor's contrasts into one by the factor's indicators.

    Each block maps its parts to whether they are still coded by contrasts.
    """
    blocks: list[dict[int, bool]] = []
    for piece in pieces:
        block = dict.fromkeys(piece, True)
        while pair := next(_smaller_blocks(block, blocks), None):
            blocks.remove(pair[1])
            block[pair[0]] = False
        blocks.append(block)
    return blocks


def _smaller_blocks(
    block: dict[int, bool], blocks: list[dict[int, bool]]
) -> Iterator[tuple[int, dict[int, bool]]]:
    for number in sorted(block):
        smaller = {other: reduced for other, reduced in block.items() if other != number}
        if block[number] and smaller in blocks:
            yield number, smaller
