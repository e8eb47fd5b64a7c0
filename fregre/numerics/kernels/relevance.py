"""How much each band of columns matters: automatic relevance determination (MacKay)."""

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.kernels.kernel import Kernel, Selection
from fregre.numerics.kernels.ridge import PENALTIES, Sampling, decompose

_PASSES = 4
# A prior that holds a band's weight where it is unless the band has this many parameters' say.
_PRIOR_PARAMETERS = 0.5
# The weight of a band with this many well-determined parameters costs half a degree of freedom.
_HALF_FREE = 2.0


def band_weights(
    chosen: Selection, bands: Rows, fixed: Selection, table: Array, y: Array, sampling: Sampling
) -> tuple[Array, float]:
    """Factors for the `chosen` columns, alike within each band, that raise the likelihood of y.

    Also the degrees of freedom that they took from y. The `fixed` columns stay as they are.
    """
    bands = np.unique(bands, return_inverse=True)[1]
    variances = np.bincount(bands, sampling.shares @ chosen.of(table) ** 2)
    weights = np.full(len(variances), 1 / len(variances))
    for _ in range(_PASSES):
        kernel = Kernel(chosen * np.sqrt(weights / variances)[bands] + fixed)
        spectrum = decompose(kernel.at(table), table, sampling)
        along, rest = spectrum.project(y)
        best, scales = spectrum.likeliest(along, rest)
        totals = spectrum.values + PENALTIES[best]
        loadings = spectrum.lift(np.diag(totals**-0.5))[: len(bands)]
        slopes = loadings @ (along / np.sqrt(totals))
        parameters = np.bincount(bands, np.vecdot(loadings, loadings))
        sizes = np.bincount(bands, slopes**2) / scales[best]
        weights *= (sizes + _PRIOR_PARAMETERS) / (parameters + _PRIOR_PARAMETERS)
        weights /= weights.sum()
    freedom = float((parameters / (parameters + _HALF_FREE)).sum())
    return np.sqrt(weights / variances)[bands], freedom
