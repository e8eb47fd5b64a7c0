"""The spatial median: the curve with the least total distance to all others."""

from functools import partial

import numpy as np

from fregre.numerics.arrays import EPSILON, Array, CurveMatrix
from fregre.numerics.linalg.blocks import map_rows, multiply, require_in_memory, row_blocks
from fregre.numerics.scales import median

_MAX_PASSES = 500
_TOLERANCE = 1e-10
_START_ROWS = 2000


def spatial_median(
    curves: CurveMatrix, quadrature: Array, weights: Array | None = None
) -> tuple[Array, float]:
    """The spatial median under the `quadrature`, and a typical distance from it.

    The distance is 0 when all curves are equal, and NaN when one of them is not finite.
    """
    require_in_memory(curves, "Spherical FPCA")
    sample = np.asarray(curves[:: len(curves) // _START_ROWS + 1], dtype=np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        origin = median(sample.T)
        squares = map_rows(partial(_squared_distances, origin, quadrature), curves, 1)[:, 0]
    if not np.isfinite(squares).all():
        return origin, np.nan
    if not squares.any():
        return origin, 0.0
    typical = float(np.sqrt(median(squares[squares > 0])))
    tolerance = _TOLERANCE * typical + 8 * EPSILON * np.sqrt(origin**2 @ quadrature)

    # This is Weiszfeld's iteration. Expanding the squares about `origin` avoids copying the curves.
    shift = np.zeros_like(origin)
    for _ in range(_MAX_PASSES):
        weighted = shift * quadrature
        products = multiply(curves, weighted[:, None])[:, 0] - origin @ weighted
        distances = np.sqrt(
            np.maximum(squares - 2 * products + shift @ weighted, 1e-12 * typical**2)
        )
        shares = (1 if weights is None else weights) / distances
        shares /= shares.sum()
        step = sum(shares[rows] @ curves[rows] for rows in row_blocks(*curves.shape))
        step -= origin + shift
        shift += step
        if step**2 @ quadrature <= tolerance**2:
            break
    return origin + shift, typical


def _squared_distances(origin: Array, quadrature: Array, block: Array) -> Array:
    return ((block - origin) ** 2 @ quadrature)[:, None]
