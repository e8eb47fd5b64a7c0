"""The part of a file that serves new samples. Every file has it."""

import numpy as np

from fregre.archive.kinds import INTERVALS, LIMITS, MODELS, restore, state_of
from fregre.design.restoring import restore_reader
from fregre.design.states import State, data_state, layout_state, restore_data, restore_layout
from fregre.results.serving import Calibration
from fregre.results.trained import Trained


def calibration_state(fit: Trained) -> State:
    # The reader and the model come first, since they refuse a user's code.
    return {
        "method": fit.method,
        "formula": fit.formula,
        "response": fit.response,
        "robust": fit.is_robust,
        "reader": fit.reader.state(),
        "layout": layout_state(fit.layout),
        "model": state_of(MODELS, fit.model),
        "intervals": state_of(INTERVALS, fit.uncertainty),
        "limits": state_of(LIMITS, fit.curve_limits),
        "rounding_floor": fit.floor,
        "typical_variance": fit.typical_variance,
        "weights_column": fit.weights_column,
        "mean_row": data_state(fit.mean_row),
    }


def restore_calibration(state: State) -> Calibration:
    """It is tried on the mean row, so that parts which do not fit together fail at once."""
    layout = restore_layout(state["layout"])
    found = Calibration(
        method=str(state["method"]),
        formula=state["formula"] and str(state["formula"]),
        response=str(state["response"]),
        is_robust=bool(state["robust"]),
        layout=layout,
        reader=restore_reader(state["reader"]),
        model=restore(MODELS, state["model"], layout),
        uncertainty=restore(INTERVALS, state["intervals"], layout),
        curve_limits=restore(LIMITS, state["limits"], layout),
        floor=float(state["rounding_floor"]),
        typical_variance=float(state["typical_variance"]),
        weights_column=state["weights_column"] and str(state["weights_column"]),
        mean_row=restore_data(state["mean_row"], 1),
    )
    with np.errstate(all="ignore"):
        found.model.predict(found.mean_row)
        found.uncertainty.forecast(found.model, found.mean_row, 1.0)
        found.uncertainty.critical("prediction", 0.95)
        found.curve_limits.distances(found.mean_row)
        found.curve_limits.unusual_covariates(found.mean_row)
    return found
