"""The variables that are visible on the line where the user called a fit."""

import inspect
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from types import CodeType, FrameType
from typing import Any

from fregre.design.tables import ABSENT
from fregre.errors import callers_frame

_given: ContextVar[Mapping[str, Any] | None] = ContextVar("variables of formulas", default=None)


@contextmanager
def only_variables(variables: Mapping[str, Any]) -> Iterator[None]:
    """Let formulas see these variables in place of the caller's, as the command line needs."""
    token = _given.set(variables)
    try:
        yield
    finally:
        _given.reset(token)


def callers_scope() -> Mapping[str, Any]:
    """The caller's variables, then those of the functions around it, then the globals.

    Python passes a variable on to a lambda, a generator or an inner function only if its code
    names the variable, and a formula is a mere string. The variables of the enclosing functions
    therefore come from their frames. If such a function has already returned, its variables count
    as undefined, so that a global of the same name cannot take their place.
    """
    if (given := _given.get()) is not None:
        return given
    frame = callers_frame()[0]
    scopes = [dict(frame.f_locals)]
    if "<" in frame.f_code.co_qualname and frame.f_code.co_name != "<module>":
        own = list(_stack(frame, frame.f_globals))
        others = [f for top in sys._current_frames().values() for f in _stack(top, frame.f_globals)]
        outermost = [_outermost_function(frame), *(each.f_code for each in others)]
        for code in max((_enclosing(root, frame.f_code) for root in outermost if root), key=len):
            # A worker thread may use the frame of another thread, unless several run that code.
            running = [each for each in own if each.f_code is code][:1]
            running = running or [each for each in others if each.f_code is code]
            undefined = dict.fromkeys((*code.co_varnames, *code.co_cellvars), ABSENT)
            scopes.append(dict(running[0].f_locals) if len(running) == 1 else undefined)
    return ChainMap(*scopes, frame.f_globals)


def _stack(frame: FrameType | None, module: Mapping[str, Any]) -> Iterator[FrameType]:
    """The frames of one thread that run code of a module, innermost first."""
    while frame is not None:
        if frame.f_globals is module:
            yield frame
        frame = frame.f_back


def _outermost_function(frame: FrameType) -> CodeType | None:
    """The code of the top-level function or method inside which the frame's code was written."""
    first, *rest = frame.f_code.co_qualname.partition(".<locals>")[0].split(".")
    function = reduce(
        lambda owner, name: getattr(owner, name, None), rest, frame.f_globals.get(first)
    )
    return getattr(inspect.unwrap(function), "__code__", None)  # type: ignore[arg-type]


def _enclosing(outer: CodeType, inner: CodeType) -> list[CodeType]:
    """The code objects around `inner`, from its parent out to `outer`, if `outer` contains it."""
    for child in (each for each in outer.co_consts if isinstance(each, CodeType)):
        if (between := _enclosing(child, inner)) or child is inner:
            return [*between, outer]
    return []
