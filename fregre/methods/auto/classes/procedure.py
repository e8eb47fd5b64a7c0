"""The whole procedure of `fregre_auto`, for a response of numbers or of classes."""

from collections.abc import Mapping
from typing import Any

from fregre.design.data import Call
from fregre.methods.auto.classes.learner import ClassAverage, can_be_held_out
from fregre.methods.auto.classes.screen import LabelScreen
from fregre.methods.auto.procedure import auto_learner
from fregre.screening.screened import Screened


def numbers_or_classes(
    call: Call, settings: Mapping[str, Any], progress: bool = False, **search: Any
) -> Screened:
    procedure, data = auto_learner(call, settings, progress), call.data
    if not call.classes:
        return procedure
    if len(set(data.y[can_be_held_out(data)])) < 2:
        raise ValueError(
            f"fregre_auto needs two classes of {call.response} with at least two samples each, to "
            "test its models on samples that they did not see. A group counts as one sample, and "
            "a row of weight 0 as none. Add samples, or pass groups=False."
        )
    return Screened(ClassAverage(procedure.layout, progress, settings["linear"]), LabelScreen())
