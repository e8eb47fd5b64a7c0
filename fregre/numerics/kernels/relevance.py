"""How much each band of columns matters: automatic relevance determination (MacKay 1994)."""

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.kernels.kernel import Kernel, Selection
from fregre.numerics.kernels.ridge import PENALTIES, Sampling, decompose

_PASSES = 4
# A prior worth this many parameters keeps the weight of a poorly determined band where it is.
_PRIOR_PARAMETERS = 0.5
# The weight of a band with this many well-determined parameters costs half a degree of freedom.
_HALF_FREE = 2.0


def band_weights(
    chosen: Selection, bands: Rows, fixed: Selection, table: Array, y: Array, sampling: Sampling
) -> tuple[Array, float]:
    """Factors for the `chosen` columns, alike within each band, that raise the likelihood of y.

    Also returns the degrees of freedom that they took from y. The `fixed` columns keep their scale.
    """
    bands = np.unique(bands, return_inverse=True)[1]
    weights = np.ones(bands.max() + 1)
    for _ in range(_PASSES):
        kernel = Kernel(chosen * np.sqrt(weights)[bands] + fixed)
        decomposition = decompose(kernel.at(table), table, sampling)
        along, rest = decomposition.project(y)
        best, scales = decomposition.reml(along, rest)
        loadings = decomposition.functions.posterior(PENALTIES[best], 1).directions[: len(bands)]
        slopes = np.atleast_2d(along / np.sqrt(decomposition.values + PENALTIES[best])) @ loadings.T
        parameters = np.bincount(bands, np.vecdot(loadings, loadings))
        sizes = np.bincount(bands, (slopes**2).mean(axis=0)) / scales[best]
        weights *= (sizes + _PRIOR_PARAMETERS) / (parameters + _PRIOR_PARAMETERS)
        weights /= weights.mean()
    return np.sqrt(weights)[bands], float((parameters / (parameters + _HALF_FREE)).sum())
