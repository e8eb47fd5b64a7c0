"""Layouts and rows as JSON values and arrays, and checks for what comes back from a file."""

from math import prod
from typing import Any

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import FunctionalInput, Layout, ScalarInput, Steps, Term
from fregre.design.limits import MAX_COEFFICIENTS, score_columns
from fregre.design.restoring import restore_steps
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.standardisation import CurveMap

# JSON values, arrays and floats that are not finite, in dicts and lists.
State = dict[str, Any]


class NewerFileError(ValueError):
    """A file is sound, but holds what only a later release knows."""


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


def steps_state(steps: Any) -> State | None:
    return None if steps is None else steps.state()


def steps_of(state: State | None) -> Steps | None:
    return None if state is None else restore_steps(state)


def projection_state(projection: Projection) -> State:
    return {
        "mean": projection.mean,
        "rotation": projection.rotation,
        "quadrature": projection.quadrature,
    }


def projection_parts(state: State, m: int) -> tuple[Array, Array, Array]:
    return (
        shaped(state["mean"], m),
        shaped(state["rotation"], m, None),
        shaped(state["quadrature"], m),
    )


def maps_state(maps: tuple[CurveMap, ...]) -> list[State]:
    return [{"shift": m.shift, "neighbours": m.neighbours, "weights": m.weights} for m in maps]


def restore_maps(states: list[State]) -> tuple[CurveMap, ...]:
    maps = []
    for state in states:
        m = len(shift := shaped(state["shift"], None))
        neighbours = positions(state["neighbours"], m, m, None)
        maps.append(CurveMap(shift, neighbours, shaped(state["weights"], *neighbours.shape)))
    return tuple(maps)


def layout_state(layout: Layout) -> State:
    return {
        "inputs": [_input_state(each) for each in layout.functionals],
        "covariates": [
            {"name": each.name, "columns": each.columns, "levels": each.levels}
            for each in layout.covariates
        ],
        "terms": [
            {"name": t.name, "inputs": t.functionals, "products": t.products, "labels": t.labels}
            for t in layout.terms
        ],
        "intercept": layout.intercept,
    }


def _input_state(functional: FunctionalInput) -> State:
    basis = functional.basis
    return {
        "name": functional.name,
        "label": functional.label,
        "aliases": functional.aliases,
        "grid": functional.grid,
        "axis_names": {name: str(text) for name, text in functional.axis_names.items()},
        "steps": steps_state(functional.steps),
        "basis": basis.name,
        "fpca": basis.method if isinstance(basis, Fpc) else None,
        "weighs_grid": getattr(basis, "weighs_grid", None),
        "ncomp": functional.ncomp,
        "degree": functional.degree,
        "nquad": functional.nquad,
    }


def restore_layout(state: State) -> Layout:
    covariates = tuple(
        ScalarInput(each["name"], tuple(each["columns"]), each["levels"] and tuple(each["levels"]))
        for each in state["covariates"]
    )
    terms = tuple(
        Term(t["name"], tuple(t["inputs"]), tuple(map(tuple, t["products"])), tuple(t["labels"]))
        for t in state["terms"]
    )
    inputs = tuple(map(_restore_input, state["inputs"]))
    return modest(Layout(inputs, covariates, terms, bool(state["intercept"])))


def _restore_input(state: State) -> FunctionalInput:
    basis = known(BASES, state["basis"], "basis")
    return FunctionalInput(
        state["name"],
        state["label"],
        shaped(state["grid"], None),
        dict(state["axis_names"]),
        state["ncomp"],
        state["degree"],
        state["nquad"],
        steps_of(state["steps"]),
        tuple(state["aliases"]),
        Fpc(state["fpca"], state["weighs_grid"]) if isinstance(basis, Fpc) else basis,
    )


def modest(layout: Layout) -> Layout:
    """Refuse a layout from a file whose columns would take long even to list."""
    most = 2 * MAX_COEFFICIENTS  # a smooth term's knots come on top of the limit
    widths = [abs(score_columns(f.ncomp, f.degree, f.nquad, most)) for f in layout.functionals]
    counts = (len(t.products) * prod(widths[j] for j in t.functionals) for t in layout.terms)
    sizes = (f.ncomp for f in layout.functionals if f.ncomp != "cv")
    if max([sum(counts), *widths, *sizes]) > most:
        raise ValueError("its model has too many coefficients")
    return layout


def data_state(data: Data) -> State:
    return {
        "curves": [np.asarray(curves) for curves in data.curves],
        "scalars": data.scalars,
        "y": data.y,
        "weights": data.weights,
        "groups": data.groups,
    }


def restore_data(state: State, n: int | None = None) -> Data:
    scalars = shaped(state["scalars"], n, None)
    n, groups = len(scalars), state["groups"]
    curves = tuple(shaped(each, n, None, kinds="biuf") for each in state["curves"])
    y, weights = (state[k] if state[k] is None else shaped(state[k], n) for k in ("y", "weights"))
    return Data(curves, scalars, y, weights, groups if groups is None else positions(groups, n, n))
