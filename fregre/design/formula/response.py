"""The transformation on the left side of a formula, so that predictions can be transformed back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fregre.design.formula.tree import Node, Variable
from fregre.numerics.arrays import Array

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log10": partial(np.power, 10.0),
    "log2": np.exp2,
    "log1p": np.expm1,
    # A negative root counts as 0, so that the limits of an interval stay in order.
    "sqrt": lambda roots: np.maximum(roots, 0) ** 2,
}


@dataclass(frozen=True)
class ResponseTransform:
    """An increasing function of one variable, such as ``log10(fat)``."""

    name: str  # "log", "log10", "log2", "log1p" or "sqrt"
    variable: str
    log_of_base: float = 1.0  # differs from 1 only for log(y, base)

    def inverse(self, values: Array) -> Array:
        """Take values from the scale of the model to the units of the variable."""
        return _INVERSES[self.name](values * self.log_of_base)


def find_transform(response: Node) -> ResponseTransform | None:
    """The transformation that a left side applies, or None if it is not one that we can invert."""
    if response.function == "I":
        return find_transform(response.operands[0])
    name = (response.function or "").removeprefix("np.")
    if name not in _INVERSES or not isinstance(response.operands[0], Variable):
        return None
    variable, *bases = response.operands
    base = getattr(bases[0], "value", None) if bases else np.e
    if not (isinstance(base, int | float | np.number) and base > 1):
        return None
    return ResponseTransform(name, variable.text, float(np.log(base)))
