"""Reading the grid from a wide table's headers, as the one number that varies among them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fregre.curves.printouts import listed
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import is_even

_NUMBER = re.compile(r"(?:(?:^|(?<=^[xt])|(?<=[\W_]))-)?(?:^\.)?\d+(?:[.,_]\d+)*(?:e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_TWO_NUMBERS = re.compile(r"(\d+[._])([1-9]\d*(?:[.,_]\d+)?)")
_UNNAMED = re.compile(r"Unnamed: \d+(_level_\d)?|\.\.\.\d+|\s*")

SAY_WHICH = "Name the curve columns with columns=."

# A set of headers with the same text around a number. It maps each column to its digits.
Family = dict[int, str]


@lru_cache(maxsize=1 << 14, typed=True)
def is_unnamed(label: Any) -> bool:
    """Whether a header is blank, or the name that a reader gives to a blank one."""
    if isinstance(label, str):
        return _UNNAMED.fullmatch(label) is not None
    return label is None or label != label


@lru_cache(maxsize=1 << 14, typed=True)
def splits(label: Any) -> tuple[tuple[str, str, str], ...]:
    """A header split around each of its numbers: 'X900 nm' is ('x', '900', 'nm')."""
    if isinstance(label, bool) or is_unnamed(label) or not isinstance(label, str | Real):
        return ()
    text = label if isinstance(label, str) else repr(float(label))
    text = text.replace("−", "-").strip("\"'+ \t\xa0").lower()
    text = re.sub(r"(?<=^\d)[\s'](?=\d{3}\b)|(?<=^\d\d)[\s'](?=\d{3}\b)", "", text)
    found = _NUMBER.finditer(text)
    return tuple((text[: m.start()].strip(), m[0], text[m.end() :].strip()) for m in found)


@lru_cache(maxsize=8)
def _families(labels: tuple[Any, ...]) -> list[Family]:
    """The sets of headers that differ only in one number, the largest set first."""
    families: dict[tuple[str, str], Family] = defaultdict(dict)
    for position, label in enumerate(labels):
        for prefix, digits, suffix in splits(label):
            families[prefix, suffix][position] = digits
    for key in [key for key in families if key[0] == "x"]:  # R's read.csv turns -5 into X.5
        families[key] |= {j: f"-{text}" for j, text in families.pop(("x.", key[1]), {}).items()}
    parts = (part for (prefix, _), family in families.items() for part in _divided(prefix, family))
    return sorted(parts, key=len, reverse=True)


def _divided(prefix: str, family: Family) -> Iterator[Family]:
    """Split headers such as d1.1100 or 1100_2, in which one of two numbers is part of the name."""
    first = next(iter(family.values()))
    is_name = "_" in first or prefix.endswith(".") or (prefix[-1:].isalpha() and prefix != "x")
    matches = [_TWO_NUMBERS.fullmatch(digits) for digits in family.values()] if is_name else [None]
    if not all(matches):
        yield family
        return
    heads, tails = zip(*(match.groups() for match in matches if match), strict=True)
    as_decimals = np.sort([number(digits) for digits in family.values()])
    fewest_digits = 4 if set(heads) == {"0."} else 3  # t0.125 is a plain decimal
    long_tails = (
        min(map(len, tails)) > 2 and max(map(len, tails)) >= fewest_digits and prefix != "x"
    )
    few_heads, few_tails = (2 * len(set(part)) <= len(family) for part in (heads, tails))
    if few_heads and (long_tails or not np.diff(as_decimals).all()):
        keys, numbers = heads, tails
    elif few_heads and few_tails and "_" in first and not is_even(as_decimals):
        keys, numbers = tails, tuple(head[:-1] for head in heads)
    else:
        keys, numbers = ("",) * len(heads), tuple(family.values())
    for key in set(keys):
        yield {j: digits for j, k, digits in zip(family, keys, numbers, strict=True) if k == key}


def number(digits: str) -> float:
    """The value of digits with any decimal mark; NaN if they make no number."""
    if "," in digits and "." in digits:
        digits = digits.replace(min(",.", key=digits.index), "")
    try:
        return float(digits.replace(",", ".").replace("_", "."))
    except ValueError:
        return np.nan


def find_curve_columns(labels: list[Any]) -> list[int]:
    """Positions of the largest family of headers that differ only in a number; none if none."""
    largest, *others = _families(tuple(labels)) or [{}]
    if len(largest) < min(2, len(labels)):
        return []
    runner_up = next((other for other in others if other.keys().isdisjoint(largest)), {})
    if len(runner_up) >= np.clip(len(largest) / 2, 2, 25):
        first, second = (listed(labels[j] for j in family) for family in (largest, runner_up))
        raise ValueError(
            f"The table has two sets of numbered columns: {first}; and {second}. {SAY_WHICH}"
        )
    return sorted(largest)


def header_numbers(labels: list[Any]) -> Array:
    """The number in each header; NaN for a header without one."""
    return _header_numbers(tuple(labels)).copy()


@lru_cache(maxsize=8)
def _header_numbers(labels: tuple[Any, ...]) -> Array:
    known = {j: text for family in reversed(_families(labels)) for j, text in family.items()}
    digits = [known.get(j, "") for j in range(len(labels))]
    values = np.array([number(text) for text in digits])
    grouped = np.array([_THOUSANDS.fullmatch(text) is not None for text in digits], dtype=bool)
    if grouped.any() and not grouped.all() and (values[~grouped] >= 100).all():
        # If 980 is followed by 1,000, the mark separates thousands.
        values[grouped] = np.round(values[grouped] * 1000)
    elif grouped.any() and grouped.all() and "," in digits[0]:
        raise ValueError(
            f"The header {digits[0]!r} could mean {values[0]:g} or {values[0] * 1000:g}. "
            "Give the grid with argvals=."
        )
    return values
