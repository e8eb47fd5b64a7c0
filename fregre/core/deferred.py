"""Fields whose values are computed when they are first read."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Value = TypeVar("Value")


class _Postponed(partial):
    """A call that has not been made yet."""


def later(function: Callable[..., Value], *arguments: Any) -> Value:
    """Stand in for ``function(*arguments)`` in a `deferrable` field."""
    return _Postponed(function, *arguments)  # type: ignore[return-value]


class _Deferrable:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            # A dataclass then knows that the field has no default.
            raise AttributeError(self._name)
        values = vars(instance)
        if type(values[self._name]) is _Postponed:
            values[self._name] = values[self._name]()
        return values[self._name]

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value


def deferrable() -> Any:
    """Declare a field that takes either its value or the result of `later`."""
    return _Deferrable()
