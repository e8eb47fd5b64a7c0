"""Preprocessing as data: the name of a step, its arguments, and what it has learned.

A step learns by filling in an argument that its caller left open, such as the reference of `msc`.
A step can therefore be applied to new curves, saved and loaded without running a user's code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, ClassVar, Self

import numpy as np

from fregre.curves.construction import as_fdata
from fregre.curves.container import FData
from fregre.curves.labels import labels_of
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.blocks import is_lazy


@dataclass(frozen=True)
class Operation:
    """An entry in a table of steps."""

    function: Callable[..., Any]  # gives NaN, and no error, for a row that it cannot treat
    learns: str | None = None  # the argument that is learned unless it is given
    learn: Callable[..., Array] | None = None  # computes it from the arguments of `function`
    failure: str | None = None  # why a complete row came out as NaN, as in "is flat"


# Every step on curves. It is filled by `step`, from the modules of this folder alone.
STEPS: dict[str, Operation] = {}


@dataclass(frozen=True)
class Step:
    """One step, such as ``Step("savgol", {"deriv": 1})``."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    learned: Mapping[str, Array] = field(default_factory=dict)

    table: ClassVar[Mapping[str, Operation]] = STEPS

    def __post_init__(self) -> None:
        if self.name not in self.table:
            raise ValueError(f"{self.name!r} is not a step that this release of fregre knows.")

    @property
    def operation(self) -> Operation:
        return self.table[self.name]

    def learn(self, curves: Any) -> Self:
        """The step with what it learns from training curves, if it learns anything."""
        argument, learn = self.operation.learns, self.operation.learn
        if argument is None or learn is None or self.arguments.get(argument) is not None:
            return self
        return replace(self, learned={argument: learn(curves, **self.arguments)})

    def apply(self, curves: Any) -> Any:
        """Apply the step to curves on the training grid. A curve that it fails on becomes NaN."""
        return self.operation.function(curves, **{**self.arguments, **self.learned})

    def state(self) -> dict[str, Any]:
        """The step as JSON values and arrays."""
        arguments = {name: stored(value) for name, value in self.arguments.items()}
        return {"name": self.name, "arguments": arguments, "learned": dict(self.learned)}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        """The step that gave `state`."""
        arguments = {name: restored(value) for name, value in state["arguments"].items()}
        return cls(state["name"], arguments, dict(state["learned"]))


def step(
    learns: str | None = None, learn: Callable[..., Array] | None = None, failure: str | None = None
) -> Callable[[Callable[..., FData]], Callable[..., FData]]:
    """Enter a function of curves in `STEPS`, which also offers it in formulas.

    Called directly, a function with a `failure` refuses a complete curve that it turns into NaN.
    """

    def enter(function: Callable[..., FData]) -> Callable[..., FData]:
        STEPS[function.__name__] = Operation(function, learns, learn, failure)

        @wraps(function)
        def checked(fdataobj: Any, *arguments: Any, **settings: Any) -> FData:
            curves = as_fdata(fdataobj)
            result = function(curves, *arguments, **settings)
            if not is_lazy(result.data):
                _refuse_failures(function.__name__, curves, result)
            return result

        return function if failure is None else checked

    return enter


def _refuse_failures(name: str, curves: FData, result: FData) -> None:
    failed = np.flatnonzero(np.isnan(result.data[:, 0]))
    for row in failed[~np.isnan(curves.data[failed]).any(axis=1)][:1]:
        is_finite = np.isfinite(curves.data[row]).all()
        cause = STEPS[name].failure if is_finite else "holds an infinite value"
        raise ValueError(
            f"{name} cannot treat the curve in {labels_of(curves).describe(row)}: it {cause}. "
            "Drop that curve, or set it to NaN to treat it as missing."
        )


def stored(value: Any) -> Any:
    """An argument as JSON values and arrays of numbers. What JSON lacks is written as a dict."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"number": str(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, FData):
        state = {"curves": np.array(value.data, dtype=np.float64), "grid": np.array(value.argvals)}
        return state if value.quadrature is None else state | {"quadrature": value.quadrature}
    if isinstance(value, list | tuple | range):
        return [stored(entry) for entry in value]
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufOU":
        array = np.array(value)
        return array if array.dtype.kind in "biuf" else stored(array.tolist())
    raise ValueError(f"A {type(value).__name__}, such as {value!r:.60}, cannot be saved.")


def restored(value: Any) -> Any:
    """The argument that `stored` was given."""
    if isinstance(value, list):
        return [restored(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    if "number" in value:
        return float(value["number"])
    return FData(value["curves"], value["grid"], quadrature=value.get("quadrature"))
