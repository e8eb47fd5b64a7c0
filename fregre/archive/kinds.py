"""Every kind of model, intervals and limits that a file can hold, under its name there.

A name, once released, keeps its keys and their meaning. A change of meaning takes a new name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fregre.archive import parts
from fregre.core.curve_limits import CurveLimits
from fregre.core.saved import from_state, to_state
from fregre.core.uncertainty import LinearUncertainty
from fregre.design.layout import Layout
from fregre.design.states import State, known, maps_state, restore_maps, shaped
from fregre.methods.auto.model import AverageModel, ErrorModel
from fregre.methods.linear.model import LinearModel
from fregre.methods.neighbours import NeighboursModel
from fregre.methods.ridge import RidgeModel
from fregre.results.auto.trained import AutoUncertainty
from fregre.results.partial_least_squares import JackknifeUncertainty
from fregre.results.plain import HeldOutUncertainty
from fregre.transfer.parts import (
    AddedError,
    TransferredLimits,
    TransferredModel,
    TransferredUncertainty,
)


@dataclass(frozen=True)
class Kind:
    cls: type
    state: Callable[[Any], State]
    restore: Callable[[State, Layout], Any]


def state_of(table: dict[str, Kind], value: Any) -> State:
    (name,) = (name for name, kind in table.items() if type(value) is kind.cls)
    return {"kind": name, **table[name].state(value)}


def restore(table: dict[str, Kind], state: State, layout: Layout) -> Any:
    return known(table, state["kind"], "kind").restore(state, layout)


def _model(cls: Any) -> Kind:
    return Kind(cls, cls.state, cls.restore)


def _transferred_model_state(model: TransferredModel) -> State:
    return {
        "model": state_of(MODELS, model.inner),
        "maps": maps_state(model.maps),
        "predicts_mapped": model.predicts_mapped,
        "slope": model.slope,
        "bias": model.bias,
    }


def _restore_transferred_model(state: State, layout: Layout) -> TransferredModel:
    inner, maps = restore(MODELS, state["model"], layout), restore_maps(state["maps"])
    return TransferredModel(inner, maps, state["predicts_mapped"], state["slope"], state["bias"])


def _jackknife_state(uncertainty: JackknifeUncertainty) -> State:
    refits = [refit.state() for refit in uncertainty.refits]
    return {**parts.covariance_state(uncertainty.linear), "refits": refits}


def _restore_jackknife(state: State, layout: Layout) -> JackknifeUncertainty:
    refits = tuple(LinearModel.restore(each, layout) for each in state["refits"])
    return JackknifeUncertainty(parts.restore_covariance(state, layout), refits)


def _transferred_intervals_state(uncertainty: TransferredUncertainty) -> State:
    added = {"confidence": uncertainty.confidence, "prediction": uncertainty.prediction}
    return {
        "intervals": state_of(INTERVALS, uncertainty.inner),
        **{name: {"sd": each.sd, "share": each.share} for name, each in added.items()},
        "df": uncertainty.df,
        "slope_se": uncertainty.slope_se,
        "pivot": uncertainty.pivot,
    }


def _restore_transferred_intervals(state: State, layout: Layout) -> TransferredUncertainty:
    inner = restore(INTERVALS, state["intervals"], layout)
    of_fit, of_new = (
        AddedError(state[name]["sd"], state[name]["share"]) for name in ("confidence", "prediction")
    )
    return TransferredUncertainty(
        inner, of_fit, of_new, state["df"], state["slope_se"], state["pivot"]
    )


def _transferred_limits_state(limits: TransferredLimits) -> State:
    inner, maps = state_of(LIMITS, limits.inner), maps_state(limits.maps)
    return {"limits": inner, "maps": maps, "cutoffs": limits.cutoffs}


def _restore_transferred_limits(state: State, layout: Layout) -> TransferredLimits:
    inner, maps = restore(LIMITS, state["limits"], layout), restore_maps(state["maps"])
    return TransferredLimits(inner, maps, shaped(state["cutoffs"], 2))


MODELS: dict[str, Kind] = {
    "linear": _model(LinearModel),
    "kernel average": _model(AverageModel),
    "ridge": _model(RidgeModel),
    "neighbours": _model(NeighboursModel),
    "transferred": Kind(TransferredModel, _transferred_model_state, _restore_transferred_model),
}
INTERVALS: dict[str, Kind] = {
    "covariance": Kind(LinearUncertainty, parts.covariance_state, parts.restore_covariance),
    "jackknife": Kind(JackknifeUncertainty, _jackknife_state, _restore_jackknife),
    "kernel variance": Kind(
        AutoUncertainty,
        lambda uncertainty: to_state(uncertainty.error_model),
        lambda state, _: AutoUncertainty(from_state(ErrorModel, state)),
    ),
    "constant": Kind(
        HeldOutUncertainty,
        lambda uncertainty: {"error": parts.law_state(uncertainty.law)},
        lambda state, _: HeldOutUncertainty(parts.restore_law(state["error"])),
    ),
    "transferred": Kind(
        TransferredUncertainty, _transferred_intervals_state, _restore_transferred_intervals
    ),
}
LIMITS: dict[str, Kind] = {
    "components": Kind(CurveLimits, parts.limits_state, parts.restore_limits),
    "transferred": Kind(TransferredLimits, _transferred_limits_state, _restore_transferred_limits),
}
