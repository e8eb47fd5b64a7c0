"""Checks of scalar arguments, so that one mistake reads the same in every function."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def whole_number(name: str, value: Any, lowest: int = 1, highest: int | None = None) -> int:
    """Return `value` as an int within its limits. R scripts write 5.0 for 5, so that passes."""
    top = math.inf if highest is None else highest
    if _is_number(value) and math.isfinite(value) and value % 1 == 0 and lowest <= value <= top:
        return int(value)
    limits = f"of at least {lowest}" if highest is None else f"from {lowest} to {highest}"
    raise ValueError(f"{name} must be a whole number {limits}; got {name}={value!r}.")


def fraction(name: str, value: Any) -> float:
    """Return `value` as a float strictly between 0 and 1."""
    if _is_number(value) and 0 < value < 1:
        return float(value)
    raise ValueError(f"{name} must lie strictly between 0 and 1; got {name}={value!r}.")


def positive_number(name: str, value: Any, *, allow_infinite: bool = False) -> float:
    """Return `value` as a float above zero."""
    if _is_number(value) and value > 0 and (allow_infinite or math.isfinite(value)):
        return float(value)
    kind = "a number" if allow_infinite else "a finite number"
    raise ValueError(f"{name} must be {kind} above 0; got {name}={value!r}.")


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    """Return `value` if it is among `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
