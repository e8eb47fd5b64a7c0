"""Numeric covariates that lie far from the others, or that hold a missing-value code."""

import numpy as np

from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.scales import median, small_sample_factor, tau_scale

# A value is far if it lies more than this many robust standard deviations from the median.
_FAR = 3.5
# A value is a missing-value code if the gap before it is this many times the range inside it.
_CODE_GAP = 5.0


def covariate_outliers(layout: Layout, scalars: Array) -> tuple[Mask, Mask]:
    """The rows with a far covariate, and those with a missing-value code such as −999."""
    far, coded = np.zeros((2, len(scalars)), dtype=bool)
    for covariate in layout.covariates:
        for values in scalars[:, covariate.columns].T if covariate.levels is None else ():
            distinct = np.unique(values)
            if len(distinct) <= 2:
                continue
            beyond = (values > _last_real(distinct)) | (values < -_last_real(-distinct[::-1]))
            # A zero is more often a real value, such as the dose of a control, than a code.
            coded |= beyond & (values != 0)
            deviations = np.abs(values - median(values))
            if len(covariate.columns) == 1 and (spread := tau_scale(deviations)):
                far |= deviations > _FAR * spread
    return far, coded


def _last_real(distinct: Array) -> float:
    """Of ascending values, the last before a wide gap beyond which at most three lie."""
    count = len(distinct)
    for inner in range(max(count - 4, count // 2), count - 1):
        span = distinct[inner] - distinct[count // 4]
        if (
            distinct[inner + 1] - distinct[inner]
            > _CODE_GAP * small_sample_factor(inner + 1) * span
        ):
            return float(distinct[inner])
    return float(distinct[-1])
