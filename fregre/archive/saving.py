"""The parts of a fit to a file, and the part that serves new samples back from one."""

import os
import sys

import numpy as np

from fregre.archive import container
from fregre.core.calibration import Calibration
from fregre.core.classes import class_probabilities
from fregre.core.saved import from_state
from fregre.design.layout import Layout
from fregre.design.states import State, modest, shaped


def save(path: str | os.PathLike[str], content: State) -> None:
    container.write(path, content, sys.modules["fregre"].__version__)


def restore_calibration(state: State) -> Calibration:
    """It is tried on its mean row, so that parts which do not fit together fail at once."""
    found = from_state(Calibration, state, modest(from_state(Layout, state["layout"])))
    with np.errstate(all="ignore"):
        if found.classes:
            shaped(class_probabilities(found, found.mean_row), 1, len(found.classes))
        else:
            found.intervals(found.mean_row, "prediction", 0.95)
        found.curve_limits.distances(found.mean_row)
        found.curve_limits.unusual_covariates(found.mean_row)
    return found
