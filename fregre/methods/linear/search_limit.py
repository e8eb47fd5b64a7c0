"""How many principal components can help, from one fit to all rows."""

from collections.abc import Sequence

import numpy as np

from fregre.core.learner import Candidates
from fregre.core.reduction import Coordinates
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.numerics.arrays import Array, Mask, orientation, spread_positions
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, rounding_floor
from fregre.numerics.ties import untied

# A component whose help this many rows do not show gains under a thousandth of the error.
_MOST_ROWS = 4000
# For a robust learner, residuals are cut at this many MADs, this often.
_CUT, _PASSES = 2.0, 6


def most_useful(
    layout: Layout,
    candidates: Candidates,
    data: Data,
    coordinates: Sequence[Coordinates],
    sound: Mask,
    is_robust: bool,
) -> int:
    """The candidate with the least generalised cross-validation error on the `sound` rows.

    That error ignores leverage, groups and what the components owe to each row. So it errs towards
    too many components, which suits a limit.
    """
    widest = candidates.at(layout, candidates.k_values[-1])
    rows = np.flatnonzero(sound)
    if len(rows) > (most := max(_MOST_ROWS, 4 * data.scalars.shape[1])):
        by_response = rows[np.argsort((orientation(data.y) or 1) * data.y[rows], kind="stable")]
        rows = np.sort(by_response[spread_positions(len(rows), most)])
    some = None if len(rows) == len(data) else rows
    scores = [each.leading(k, some) for each, k in zip(coordinates, widest.ncomps, strict=True)]
    columns = Columns(layout.with_ncomp({j: block.shape[1] for j, block in enumerate(scores)}))
    needed = columns.components_needed[:, candidates.positions].max(axis=1)
    order = np.argsort(needed, kind="stable")[: len(rows) - 1]
    matrix = columns.expand(np.hstack([*scores, data.scalars[rows]])).T[order].T
    y = data.y[rows] - layout.intercept * median(data.y[rows])
    if data.weights is not None:
        scale = np.sqrt(data.weights[rows] / data.weights.mean())
        matrix, y = matrix * scale[:, None], y * scale
    factored = orthonormalise(matrix)
    if not len(factored.columns):
        return 1

    floor, judges = EXACT_FLOORS * rounding_floor(data.y), untied(data.y[rows])
    fitted = np.zeros(len(y))
    for _ in range(_PASSES if is_robust else 1):
        cut = (
            max(_CUT * float(mad_about_zero((y - fitted)[judges])), floor) if is_robust else np.inf
        )
        size, fitted = _best_fit(factored.q, fitted + np.clip(y - fitted, -cut, cut), floor)
    return int(needed[order][factored.columns][size - 1])


def _best_fit(q: Array, y: Array, floor: float) -> tuple[int, Array]:
    """The number of leading columns with the least error, and their fitted values."""
    (n, p), coefficients = q.shape, y @ q
    left = y - q @ coefficients
    later = np.append(np.cumsum(coefficients[:0:-1] ** 2)[::-1], 0.0)
    size = 1 + int(((left @ left + later + n * floor**2) / (n - np.arange(1, p + 1)) ** 2).argmin())
    return size, q[:, :size] @ coefficients[:size]
