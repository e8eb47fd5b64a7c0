"""The whole procedure of `fregre_glm`: its checks, its screen and its search by deviance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fregre.arguments import one_of, positive_number, whole_number
from fregre.core.learner import Learner, PositiveWeights
from fregre.core.tuning import Tuned
from fregre.design.data import Call
from fregre.methods.glm.family import FAMILIES
from fregre.methods.glm.learner import MOST_ITERATIONS, TOLERANCE, Glm
from fregre.methods.glm.screen import LabelScreen
from fregre.methods.linear.procedure import with_shared_options
from fregre.methods.linear.search import ComponentSearch
from fregre.methods.linear.smooth import without_components
from fregre.numerics.arrays import Array, Mask
from fregre.screening.screened import Screened

OPTIONS = {"family": "binomial", "robust": False, "max_iter": MOST_ITERATIONS, "tol": TOLERANCE}
# Beyond the first components, each one needs this many rows of the rarer class, or with a count.
_ALWAYS_TRIED, _EVENTS_PER_COMPONENT = 20, 5
# In a robust search, the deviance grows only linearly in its residual beyond this one.
_LARGEST_SQUARED = 3.0


class DevianceSearch(ComponentSearch):
    """Scores each number of components by the mean deviance of the held-out rows."""

    def prepare(self) -> Mask:
        regular, y = super().prepare(), self.data.y
        if not self.tuned.k_range:
            events = int(np.count_nonzero(y))
            events = min(events, len(y) - events) if self.data.nclasses else events
            self.most = min(self.most, max(events // _EVENTS_PER_COMPONENT, _ALWAYS_TRIED))
        return regular

    def losses(self, predictions: Array, scored: Mask, floor: float) -> Array:
        learner: Any = self.tuned.layers[-1]
        losses = learner.family.deviance(self.data.y, predictions)[:, scored]
        if learner.robust:
            losses -= np.maximum(np.sqrt(losses) - _LARGEST_SQUARED, 0) ** 2
        weights = self.data.weights_or_ones[scored]
        return losses * (weights / weights.mean())


def takes_classes(settings: Mapping[str, Any]) -> bool:
    return bool(one_of("family", settings["family"], list(FAMILIES)) == "binomial")


def glm_learner(call: Call, settings: Mapping[str, Any], **search: Any) -> Learner:
    """`search` holds settings of `Tuned`."""
    _check_response(call, takes_classes(settings))
    if not isinstance(robust := settings["robust"], bool | np.bool_):
        raise TypeError(f"robust must be True or False; got {robust!r}.")
    if call.layout.supervised_positions:
        raise ValueError(
            'fregre_glm cannot fit a pls() term or basis="pls", whose directions are those of '
            "least squares. Use fpc() or smooth()."
        )
    layout = without_components(with_shared_options(call, settings))
    limits = whole_number("max_iter", settings["max_iter"]), positive_number("tol", settings["tol"])
    learner: Learner = Glm(layout, FAMILIES[settings["family"]], bool(robust), *limits)
    if robust and call.classes:
        learner = Screened(learner, LabelScreen())
    return PositiveWeights(Tuned(learner, DevianceSearch, **search))


def _check_response(call: Call, is_binomial: bool) -> None:
    y = call.data.y
    if is_binomial and len(call.classes or ()) != 2:
        count = len(np.unique(y))
        raise ValueError(
            f'family="binomial" needs a response with two values, and {call.response} has {count}. '
            'For more classes use fregre_auto, and for counts family="poisson". Give a proportion '
            "as two rows, one for each outcome, with their counts as weights=."
        )
    if not is_binomial and (bad := (y < 0) | (y % 1 != 0)).any():
        raise ValueError(
            f'family="poisson" needs counts, which are whole numbers from 0 up; {call.response} '
            f"is {y[bad][0]:g} for sample {call.samples.name_rows(bad, 1)}."
        )
