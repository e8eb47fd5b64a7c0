"""M-estimates on many nested sets of many columns at once, without any Gram matrix.

On orthonormal columns, Huber's step b += s Qᵀψ(r/s) costs two products with Q, which all sizes
share. Momentum that restarts when it overshoots (Nesterov; O'Donoghue and Candès) speeds it up.
"""

from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.scales import mad_about_zero

# The root mean square change of the fitted values, over the scale, that ends a size's passes.
_TOLERANCE = 1e-4
_MOST_PASSES = 60


def descend_nested(
    q: Array, y: Array, norm: Any, floor: float, scale: float | None, sizes: Rows, start: Array
) -> Array:
    """Coefficients (len(sizes), p) on the leading `sizes` columns, good enough to rank them.

    `scale` is None for each size's own MAD.
    """
    used = np.arange(q.shape[1]) < sizes[:, None]
    path, unsolved = start * used, np.arange(len(sizes))
    now, ahead, runs = path.copy(), path.copy(), np.zeros((len(sizes), 1))
    # The steepest slope of ψ bounds the step.
    stride = 1 / float(np.max(norm.psi_deriv(np.linspace(-3, 3, 61))))
    for _ in range(_MOST_PASSES):
        residuals = y - ahead @ q.T
        scales = mad_about_zero(residuals) if scale is None else np.full(len(now), scale)
        scales = np.maximum(scales, floor)[:, None]
        residuals /= scales
        steps = stride * (norm.psi(residuals.ravel()).reshape(residuals.shape) @ q) * used
        moves = ahead + steps * scales - now
        path[unsolved] = now = now + moves
        runs = (runs + 1) * (np.vecdot(moves, steps) > 0)[:, None]
        ahead = now + moves * runs / (runs + 3)
        rest = np.vecdot(steps, steps) > len(y) * _TOLERANCE**2
        if not rest.all():
            unsolved, now, ahead, runs, used = (v[rest] for v in (unsolved, now, ahead, runs, used))
            if not len(unsolved):
                break
    return path
