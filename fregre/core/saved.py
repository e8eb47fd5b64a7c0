"""Saved fields: how a dataclass declares what a file holds of it, and how that is read back.

The fields of a dataclass are saved under their names, and restored by their type hints. A field
with a default may be absent, so that older files still open. `Annotated[Array, "n m"]` declares
the axes of an array, and axes of one name must agree when the file is read. A class whose stored
form does not follow its fields has the methods `state()` and `restore(state, layout)` instead.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from inspect import isabstract
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from fregre.design.data import Data, Reader
from fregre.design.layout import FunctionalInput, Layout, Steps, Term
from fregre.design.restoring import restore_reader, restore_steps
from fregre.design.states import State, known, positions, shaped
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis
from fregre.numerics.bases.fpca import Fpc

Class = TypeVar("Class", bound=type)

# As a field's key: its own keys stand beside those of its owner.
INLINE = "(inline)"
# As a field's key: it is not stored again, but is the layout of the saved fit.
FIT_LAYOUT = "(layout)"

KINDS: dict[type, str] = {}
_KEYS: dict[type, dict[str, str]] = {}
_SCALARS = (float, int, bool, str)
_NUMBER_TYPES: dict[Any, str] = {Array: "f", Rows: "iu", Mask: "b"}


def saved(kind: str | None = None, /, **keys: str) -> Callable[[Class], Class]:
    """Declare how a class is stored. A name or key never changes once it has been released.

    `kind` tells the class from the others with the same abstract base, such as `Model`. `keys`
    gives the stored key of each field that is not stored under its own name.
    """

    def declare(cls: Class) -> Class:
        _KEYS[cls] = keys
        if kind is not None:
            KINDS[cls] = kind
        return cls

    return declare


def to_state(value: Any, name: str = "setting") -> Any:
    """The value as JSON values and arrays."""
    if isinstance(value, list | tuple):
        return [to_state(each, name) for each in value]
    if isinstance(value, Mapping):
        return {key: to_state(each, key) for key, each in value.items()}
    cls: Any = type(value)
    kind = {_kind_key(cls): KINDS[cls]} if cls in KINDS else {}
    if hasattr(value, "state"):
        return kind | value.state()
    if callable(value):
        raise ValueError(
            f"The {name} {getattr(value, '__name__', value)!r} is your own function, and a saved "
            f"fit holds no code. Transform the curves first, and leave {name} out."
        )
    if not is_dataclass(value):
        return np.asarray(value) if np.ndim(value) else value
    state: State = kind
    for field, key, hint, _ in _declared(cls):
        if key != FIT_LAYOUT:
            part = to_state(getattr(value, field), field)
            part = hint(part) if hint in _SCALARS else part
            state = part | state if key == INLINE else state | {key: part}
    return state


def from_state(hint: Any, state: Any, layout: Layout | None = None, **lengths: int) -> Any:
    """A value of the type `hint`, checked. `lengths` are those of named axes that are known."""
    return _read(hint, state, layout, lengths)


def _read(hint: Any, state: Any, layout: Layout | None, lengths: dict[str, int]) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        array, axes = _read(parts[0], state, layout, lengths), parts[1].split()
        if array is not None:
            wanted = (lengths.setdefault(*pair) for pair in zip(axes, array.shape, strict=True))
            shaped(array, *wanted, kinds="biuf")
        return array
    if hint in _NUMBER_TYPES:
        return shaped(state, *np.shape(state), kinds=_NUMBER_TYPES[hint])
    if origin in (Union, UnionType):
        options = [each for each in parts if each is not NoneType]
        is_plain = len(options) > 1 or (state is None and NoneType in parts)
        return state if is_plain else _read(options[0], state, layout, lengths)
    if origin in (tuple, list):
        return origin(_read(parts[0], each, layout, dict(lengths)) for each in state)
    if origin in (dict, Mapping):
        return dict(state)
    if hint in _SCALARS:
        return hint(state)
    if hint in _READERS:
        return _READERS[hint](state)
    if isabstract(hint):
        kinds = {kind: cls for cls, kind in KINDS.items() if issubclass(cls, hint)}
        hint = known(kinds, state[key := _kind_key(hint)], key)
    if hasattr(hint, "restore"):
        return hint.restore(state, layout)
    return _read_fields(hint, state, layout, dict(lengths)) if is_dataclass(hint) else state


def _read_fields(cls: Any, state: State, layout: Layout | None, lengths: dict[str, int]) -> Any:
    values = {}
    for field, key, hint, is_required in _declared(cls):
        if key == FIT_LAYOUT:
            values[field] = layout
        elif key == INLINE or key in state or is_required:
            values[field] = _read(hint, state if key == INLINE else state[key], layout, lengths)
    return cls(**values)


@cache
def _declared(cls: type) -> list[tuple[str, str, Any, bool]]:
    """For each field: its name, its stored key, its type, and whether a file must have it."""
    hints, keys = get_type_hints(cls, include_extras=True), _KEYS.get(cls, {})
    return [
        (f.name, keys.get(f.name, f.name), hints[f.name], f.default is f.default_factory is MISSING)
        for f in fields(cls)
    ]


def _kind_key(cls: type) -> str:
    return "basis" if issubclass(cls, Basis) else "kind"


def _read_data(state: State) -> Data:
    scalars = shaped(state["scalars"], None, None)
    n, groups = len(scalars), state["groups"]
    curves = tuple(shaped(each, n, None, kinds="biuf") for each in state["curves"])
    y, weights = (state[k] if state[k] is None else shaped(state[k], n) for k in ("y", "weights"))
    groups = groups if groups is None else positions(groups, n, n)
    return Data(curves, scalars, y, weights, groups, int(state.get("nclasses", 0)))


_READERS: dict[Any, Callable[[State], Any]] = {
    Data: _read_data,
    Reader: restore_reader,
    Steps: restore_steps,
}

saved(functionals="inputs")(Layout)
saved(functionals="inputs")(Term)
saved(basis=INLINE)(FunctionalInput)
for _name, _basis in BASES.items():
    saved(_name)(type(_basis))
saved("fpc", method="fpca")(Fpc)
