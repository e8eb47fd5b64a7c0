"""Reading a grid from the headers of a wide table."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from fregre.curves.printouts import listed
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments

_HEADER = re.compile(r"(\D*?)(-?\d(?:[\d.,]*\d)?(?:[eE][+-]?\d+)?)(.*)", re.DOTALL)
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")
_UNNAMED = re.compile(r"Unnamed: \d+|\.\.\.\d+|\s*")

_DAMAGED = re.compile(r"\s*(n/a|nan|[+-]?inf|#[a-z/0]+[!?]|#n/a)\s*", re.IGNORECASE)

SAY_WHICH = "Name the curve columns with columns=."


@dataclass(frozen=True)
class _Header:
    """A header split around its number: 'X900 nm' is ('x', '900', 'nm')."""

    prefix: str
    digits: str
    suffix: str


def is_unnamed(label: Any) -> bool:
    """Whether a header is blank, or the name that a reader gives to a blank one."""
    if isinstance(label, str):
        return _UNNAMED.fullmatch(label) is not None
    return label is None or label != label


@lru_cache(maxsize=1 << 14, typed=True)
def _split(label: Any) -> _Header | None:
    if isinstance(label, bool) or is_unnamed(label):
        return None
    if isinstance(label, Real):
        return _Header("", repr(float(label)), "") if np.isfinite(float(label)) else None
    if not isinstance(label, str):
        return None
    text = label.replace("−", "-").strip().strip("\"'").lower()
    match = _HEADER.fullmatch(re.sub(r"(?<=\d)[\s'](?=\d{3}\b)", "", text))
    if match is None:
        return None
    prefix, digits, suffix = match.groups()
    if digits[0] == "-" and prefix[-1:].isalpha() and prefix not in ("x", "t"):
        digits = digits[1:]  # a hyphen, as in band-900
    elif prefix in (".", "-."):
        prefix, digits = "", prefix.replace(".", "0.") + digits
    return _Header(prefix.strip().removeprefix("+"), digits, suffix.strip())


def _number(digits: str) -> float:
    if "," in digits and "." in digits:
        digits = digits.replace(min(",.", key=digits.index), "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return np.nan


def _numbers(headers: list[_Header]) -> Array:
    values = np.array([_number(header.digits) for header in headers])
    prefixes = np.array([header.prefix for header in headers])
    if "x" in prefixes:
        values[prefixes == "x."] *= -1  # R's read.csv turns -5 into X.5
    grouped = np.array([_GROUPED.fullmatch(header.digits) is not None for header in headers])
    if grouped.any() and not grouped.all() and (values[~grouped] >= 100).all():
        # 980 followed by 1,000: the mark separates thousands.
        values[grouped] = np.round(values[grouped] * 1000)
    elif grouped.all() and "," in headers[0].digits:
        raise ValueError(
            f"The header {headers[0].digits!r} could mean {values[0]:g} or {values[0] * 1000:g}. "
            "Give the grid with argvals=."
        )
    return values


def find_curve_columns(labels: list[Any]) -> list[int]:
    """Positions of the largest family of headers that differ only in a number; none if none."""
    headers = [_split(label) for label in labels]
    families: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, header in enumerate(headers):
        if header is not None:
            families["x" if header.prefix == "x." else header.prefix, header.suffix] += [position]
    if not families:
        return []
    largest, *others = sorted(families.values(), key=len, reverse=True)
    if len(largest) < 2 and len(labels) > 1:
        return []
    if others and len(others[0]) >= min(5, len(largest) / 2) and len(others[0]) > 1:
        first, second = (listed(labels[j] for j in family) for family in (largest, others[0]))
        raise ValueError(
            f"The table has two sets of numbered columns: {first}; and {second}. {SAY_WHICH}"
        )
    return largest


def header_numbers(labels: list[Any]) -> Array:
    """The number in each header; NaN for a header without one."""
    headers = [_split(label) for label in labels]
    values = np.full(len(labels), np.nan)
    numbered = [header for header in headers if header is not None]
    if numbered:
        values[[header is not None for header in headers]] = _numbers(numbered)
    return values


def check_renamed(labels: list[Any], curve_labels: list[Any], grid: Array) -> None:
    """Refuse a repeated header to which pandas added '.1', unless that is a step of the grid."""
    originals = set(curve_labels)
    suspects = [
        label
        for label in labels
        if isinstance(label, str) and label.endswith(".1") and label[:-2] in originals
    ]
    if not suspects:
        return
    others = np.sort(grid[[label not in suspects for label in curve_labels]])
    fine = len(others) > 1 and np.quantile(np.diff(others), 0.75) < 0.25
    for label in suspects:
        if not (fine and re.fullmatch(r"\D*\d+\.1", label)):
            raise ValueError(
                f"The header {label!r} looks like a repeated {label[:-2]!r} that pandas renamed "
                "when it read the file (a duplicate grid value). Drop or average the repeated "
                "column. If it is a grid value of its own, give the grid with argvals=."
            )


def check_family(labels: list[Any], chosen: list[int], grid: Array) -> None:
    """Refuse a guess that may have taken a scalar for a grid point, or the reverse."""
    if len(grid) < 3:
        return
    ascending = np.sort(grid)
    step = np.median(np.diff(ascending))
    stretches = grid_segments(grid)
    ends = [(stretches[0], ascending), (stretches[-1], ascending[::-1])]
    for end, points in ends if len(stretches) > 1 else []:
        if len(end) == 1 or (len(end) == 2 and abs(points[2] - points[1]) > 10 * step):
            names = listed(repr(labels[chosen[j]]) for j in end)
            rest = np.delete(grid, end)
            raise ValueError(
                f"The header {names} is a number, but far from the other grid values "
                f"({rest.min():.8g} to {rest.max():.8g}), so it may be a scalar column. {SAY_WHICH}"
            )
    family = _split(labels[chosen[0]])
    for position in sorted(set(range(len(labels))) - set(chosen)):
        header = _split(labels[position])
        among = chosen[0] < position < chosen[-1]
        lost = is_unnamed(labels[position]) or _DAMAGED.fullmatch(str(labels[position]))
        if lost and position > 0 and chosen[0] - 1 <= position <= chosen[-1] + 1:
            raise ValueError(
                f"The column {labels[position]!r} has values but no header, so it may be part of "
                f"the curves. Give it a header or drop it. {SAY_WHICH}"
            )
        if header is None or family is None:
            continue
        value = _number(header.digits)
        in_range = ascending[0] - 1.5 * step < value < ascending[-1] + 1.5 * step
        alike = among or header.prefix in ("", family.prefix) or value >= 100
        if in_range and alike and value not in grid:
            raise ValueError(
                f"The header {labels[position]!r} fits the grid, but is written unlike the other "
                f"curve columns, such as {labels[chosen[1]]!r}. {SAY_WHICH}"
            )
