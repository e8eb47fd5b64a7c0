"""Shapley values of the curves' principal components, for a model that only predicts."""

from dataclasses import replace

import numpy as np

from fregre.design.data import Data
from fregre.numerics.arrays import Array
from fregre.numerics.bases.basis import Projection
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.blocks import require_in_memory
from fregre.results.trained import Trained

_MOST_COMPONENTS = 40


def principal_components(fit: Trained, position: int) -> Projection:
    """Those of the training curves that the model learned from."""
    functional, data = fit.layout.functionals[position], fit.samples.data
    if data.curves[position].shape[1] != len(functional.grid):
        raise ValueError(
            f"The curves {functional.name!r} change their grid after a step that learns from the "
            "rows, so this model has no saliency. Select the range before that step."
        )
    data = data.take(np.flatnonzero(~fit.set_aside))
    return Fpc().learn(data.curves[position], functional.grid, _MOST_COMPONENTS, data.y, None)


def component_values(
    fit: Trained, data: Data, position: int, components: Projection, among_rows: bool
) -> Array:
    """(n, K): what moving each score from the mean, of these rows or of training, does.

    The scores are moved one by one, first to last and last to first. The mean of the two is the
    Shapley value wherever no more than two scores interact at a time.
    """
    require_in_memory(data.curves[position], "The saliency of a model that is not linear")
    curves = np.array(data.curves[position], dtype=np.float64)
    scores = components.scores(curves)
    scores -= among_rows * scores.mean(axis=0)
    every = (*data.curves[:position], curves, *data.curves[position + 1 :])
    moving, values = replace(data, curves=every), np.zeros(scores.shape)
    before = fit.model.predict(moving)
    # Taking the scores out in order is putting them in from the last; then they go back in order.
    for sign in (-1, 1):
        for k, shape in enumerate(components.rotation.T):
            curves += sign * np.outer(scores[:, k], shape)
            after = fit.model.predict(moving)
            values[:, k] += sign * (after - before) / 2
            before = after
    return values
