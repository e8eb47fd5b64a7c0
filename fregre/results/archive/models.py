"""Each kind of model, to and from its state."""

from dataclasses import replace

from fregre.design.columns import Columns
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.design.states import (
    State,
    data_state,
    modest,
    positions,
    projection_parts,
    projection_state,
    restore_data,
    shaped,
    steps_of,
    steps_state,
)
from fregre.learners.linear_model import LinearModel
from fregre.learners.neighbours import FIXED, GLOBAL, LOCAL, Neighbours, NeighboursModel
from fregre.learners.ridge import RidgeModel
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.pls import PlsProjection
from fregre.numerics.bases.smooth import KnotProjection


def linear_state(model: LinearModel) -> State:
    inputs = [
        {"steps": steps_state(steps), "loadings": getattr(projection, "x_loadings", None)}
        | projection_state(projection)
        for steps, projection in zip(model.design.steps, model.design.projections, strict=True)
    ]
    return {"inputs": inputs, "coefficients": model.coefficients}


def restore_linear(state: State, layout: Layout) -> LinearModel:
    projections: list[Projection] = []
    for each, functional in zip(state["inputs"], layout.functionals, strict=True):
        parts = projection_parts(each, len(functional.grid))
        if each["loadings"] is not None:
            projections.append(PlsProjection(*parts, shaped(each["loadings"], *parts[1].shape)))
        else:
            kind = Projection if functional.basis.has_components else KnotProjection
            projections.append(kind(*parts))
    sizes = {j: projection.ncomp for j, projection in enumerate(projections)}
    columns = Columns(modest(layout.with_ncomp(sizes)))
    steps = tuple(steps_of(each["steps"]) for each in state["inputs"])
    coefficients = shaped(state["coefficients"], len(columns))
    return LinearModel(Design(columns, steps, tuple(projections)), coefficients)


def ridge_state(model: RidgeModel) -> State:
    parts = {"intercept": model.intercept, "coefficients": model.coefficients}
    return parts | {"mean": model.mean, "df": model.freedom}


def restore_ridge(state: State, layout: Layout) -> RidgeModel:
    m = len(layout.functionals[0].grid)
    vectors = shaped(state["coefficients"], m), shaped(state["mean"], m)
    return RidgeModel(float(state["intercept"]), *vectors, float(state["df"]))


def neighbours_state(model: NeighboursModel) -> State:
    if (metric := model.settings.metric) is not None:
        function = getattr(metric, "function", metric)
        raise ValueError(
            f"The metric {getattr(function, '__name__', function)!r} is your own function, and a "
            "saved fit holds no code. Transform the curves beforehand, and leave metric out."
        )
    return {
        "rows": data_state(replace(model.rows, weights=model.weights)),
        "smoother": model.settings.smoother,
        "kernel": model.settings.kernel,
        "bandwidth": model.bandwidth,
        "scalar_bandwidths": model.scalar_scales,
        "counts": model.counts,
    }


def restore_neighbours(state: State, layout: Layout) -> NeighboursModel:
    rows, scales, counts = restore_data(state["rows"]), state["scalar_bandwidths"], state["counts"]
    smoother = {name: name for name in (FIXED, GLOBAL, LOCAL)}[state["smoother"]]
    return NeighboursModel(
        Neighbours(layout, smoother, state["kernel"]),
        rows,
        shaped(rows.weights, len(rows)),
        float(state["bandwidth"]),
        None if scales is None else shaped(scales, rows.scalars.shape[1]),
        None if counts is None else positions(counts, len(rows), len(rows)),
    )
