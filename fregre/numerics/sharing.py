"""Work that does not depend on the response is done once for a call with several responses."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared results", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Keep the results of `shared` until the end of the block."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def is_sharing() -> bool:
    return _results.get() is not None


def shared(key: Hashable, compute: Callable[[], Value]) -> Value:
    """The result of `compute`. Inside `sharing` it is computed only once for each key."""
    if (results := _results.get()) is None:
        return compute()
    if key not in results:
        results[key] = compute()
    return results[key]
