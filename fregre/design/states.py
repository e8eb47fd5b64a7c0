"""Layouts and rows as JSON values and arrays, and checks for what comes back from a file."""

from math import prod
from typing import Any

import numpy as np

from fregre.design.layout import Layout
from fregre.design.limits import MAX_COEFFICIENTS, score_columns
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.standardisation import CurveMap

# JSON values, arrays and floats that are not finite, in dicts and lists.
State = dict[str, Any]


class NewerFileError(ValueError):
    """A file is intact, but holds what only a later release knows."""


def shaped(array: Any, *shape: int | None, kinds: str = "f") -> Array:
    """An array from a file, which must have this shape; None stands for any length."""
    is_array = isinstance(array, np.ndarray) and array.dtype.kind in kinds
    sizes = zip(shape, array.shape, strict=True) if is_array and array.ndim == len(shape) else None
    if sizes is None or any(wanted not in (None, size) for wanted, size in sizes):
        raise ValueError(f"an array of the shape {shape} is expected, but {array!r:.40} is found")
    return array


def positions(array: Any, count: int, *shape: int | None) -> Rows:
    """The same for positions among `count` things."""
    if ((shaped(array, *shape, kinds="iu") < 0) | (array >= count)).any():
        raise ValueError(f"a position lies outside 0 to {count - 1}")
    return array.astype(np.intp)


def known(table: dict[str, Any], kind: Any, what: str) -> Any:
    """The entry for a kind that a file names."""
    if kind not in table:
        raise NewerFileError(f"the {what} {kind!r:.40}")
    return table[kind]


def maps_state(maps: tuple[CurveMap, ...]) -> list[State]:
    return [{"shift": m.shift, "neighbours": m.neighbours, "weights": m.weights} for m in maps]


def restore_maps(states: list[State]) -> tuple[CurveMap, ...]:
    maps = []
    for state in states:
        m = len(shift := shaped(state["shift"], None))
        neighbours = positions(state["neighbours"], m, m, None)
        maps.append(CurveMap(shift, neighbours, shaped(state["weights"], *neighbours.shape)))
    return tuple(maps)


def modest(layout: Layout) -> Layout:
    """Refuse a layout from a file whose columns would take long even to list."""
    most = 2 * MAX_COEFFICIENTS  # a smooth term's knots come on top of the limit
    widths = [abs(score_columns(f.ncomp, f.degree, f.nquad, most)) for f in layout.functionals]
    counts = (len(t.products) * prod(widths[j] for j in t.functionals) for t in layout.terms)
    sizes = (f.ncomp for f in layout.functionals if f.ncomp != "cv")
    if max([sum(counts), *widths, *sizes]) > most:
        raise ValueError("its model has too many coefficients")
    return layout
