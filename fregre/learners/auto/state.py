"""What `Average` learned, as plain values and arrays. The keys are part of the stored format."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import Steps
from fregre.learners.auto.member import Member, Root
from fregre.learners.auto.model import AverageModel, ErrorModel
from fregre.learners.auto.table import Features
from fregre.numerics.arrays import Array
from fregre.numerics.kernels.kernel import Kernel, Selection
from fregre.numerics.kernels.ridge import Doubt
from fregre.numerics.kernels.views import Views

State = Mapping[str, Any]
_POSITIONS = ("sources", "starts", "orders", "windows", "columns")


def _plain(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _record(kind: Any, state: State) -> Any:
    values = {field.name: state[field.name] for field in fields(kind)}
    return kind(**values | {n: np.asarray(values[n], np.intp) for n in _POSITIONS if n in values})


def model_state(model: AverageModel) -> dict[str, Any]:
    features = model.features
    inputs = zip(features.steps, features.views, model.landmarks.curves, strict=True)
    return {
        "inputs": [
            {"steps": steps and steps.state(), "filters": _plain(views), "landmarks": curves}  # type: ignore[attr-defined]
            for steps, views, curves in inputs
        ],
        "products": [list(product) for product in features.products],
        "indicators": features.indicators,
        "landmark_scalars": model.landmarks.scalars,
        "members": [_member_state(member) for member in model.members],
        "weights": model.weights,
        "centre": model.centre,
        "scale": model.scale,
    }


def _member_state(member: Member) -> dict[str, Any]:
    kernel = member.expansion.kernel
    return {
        "linear": _plain(kernel.linear),
        "matern52": _plain(kernel.curved),
        "amplitude": kernel.amplitude,
        "coefficients": member.coefficients,
        "intercept": member.intercept,
        "root": member.root and _plain(member.root),
        "about": member.about,
    }


def restore_model(state: State) -> AverageModel:
    inputs = state["inputs"]
    features = Features(
        tuple(_restore_steps(each["steps"]) for each in inputs),
        tuple(_record(Views, each["filters"]) for each in inputs),
        tuple(map(tuple, state["products"])),
        state["indicators"],
    )
    landmarks = Data(tuple(each["landmarks"] for each in inputs), state["landmark_scalars"])
    _check_filters(features)
    table = features.table(landmarks)
    members = tuple(_restore_member(member, table) for member in state["members"])
    return AverageModel(
        features, landmarks, members, state["weights"], state["centre"], state["scale"]
    )


def _check_filters(features: Features) -> None:
    """SciPy reads wherever a sparse matrix points, even if that comes from a damaged file."""
    for views in features.views:
        views.matrix.check_format(full_check=True)


def _restore_steps(state: State | None) -> Steps | None:
    if state is None:
        return None
    from fregre.design.formula.tree import CurveSteps

    return CurveSteps.restore(state)


def _restore_member(state: State, landmarks: Array) -> Member:
    linear, curved = (_record(Selection, state[name]) for name in ("linear", "matern52"))
    expansion = Kernel(linear, curved, state["amplitude"]).at(landmarks)
    root = state["root"] and _record(Root, state["root"])
    return Member(expansion, state["coefficients"], state["intercept"], root, dict(state["about"]))


def error_model_state(error_model: ErrorModel) -> dict[str, Any]:
    return _plain(error_model) | {"doubts": [_plain(doubt) for doubt in error_model.doubts]}


def restore_error_model(state: State) -> ErrorModel:
    doubts = tuple(_record(Doubt, doubt) for doubt in state["doubts"])
    return _record(ErrorModel, {**state, "doubts": doubts})
