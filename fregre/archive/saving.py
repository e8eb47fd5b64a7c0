"""A fit to a file."""

import sys
from typing import Any

from fregre.archive import container
from fregre.archive.calibration import calibration_state
from fregre.archive.record import Recorded, record_state
from fregre.archive.training import standards_state, training_state
from fregre.design.states import State
from fregre.results.trained import Trained
from fregre.transfer.transferred import Transferred


def save(fit: Any, trained: Trained, path: Any, data: bool) -> None:
    """`fit` is the `Fit` that shows `trained`."""
    content: State = {"calibration": calibration_state(trained)}
    if isinstance(trained, Recorded):
        content["record"] = trained.record
    elif not data:
        content["record"] = record_state(fit, trained)
    elif isinstance(trained, Transferred):
        content["standards"] = standards_state(trained)
    else:
        content["training"] = training_state(trained)
    container.write(path, content, sys.modules["fregre"].__version__)
