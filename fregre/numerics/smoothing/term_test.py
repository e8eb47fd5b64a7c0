"""A test that some curves have no effect, which owes nothing to the penalty chosen for them.

It is a score test about the fit without them, along the smooth directions in which they vary most.
Several numbers of directions are tried, and the p-value allows for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.smoothing.responses import group_sums
from fregre.numerics.smoothing.solver import Curve, Ridge

_SIZES = (1, 2, 4, 8, 16)
_UNITS_PER_DIRECTION = 3
# A direction this much weaker than the columns that it comes from is rounding error.
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class TermTest:
    """The F test at the size with the strongest evidence, and the p-value over all sizes."""

    df: int
    df_residual: float
    statistic: float
    p_value: float


def score_test(
    without: Ridge, curves: Sequence[Curve], columns: Array, units: Rows | None
) -> TermTest:
    """Test `curves` together with other (n, c) `columns`, which count in every size.

    `units` are codes of the independent sets of rows; None says that errors are all alike.
    """
    from scipy.special import fdtrc

    n, response = len(without.q), without.response
    # Rows for the other curves' penalties turn their ridge fit into a projection.
    others = np.vstack([without.q, without.penalty_root])
    errors = np.append(response.pseudo, np.zeros(len(others) - n)) - others @ without.solved
    fixed = _directions([column[:, None] for column in columns.T], others)
    parts = [curve.columns @ curve.knots.reference for curve in curves]
    smooth = _directions(parts, np.hstack([others, fixed]))[:, : _SIZES[-1]]
    directions = np.hstack([fixed, smooth])
    freedom: float = n - without.problem.free.shape[1]
    if units is None:
        count, covariance = freedom, np.eye(directions.shape[1]) * (errors @ errors) / freedom
    else:
        sums, left = group_sums(directions[:n] * errors[:n, None], units), response.share_left
        covariance = sums.T @ sums / left
        if without.penalties:
            covariance += without.variance * directions[n:].T @ directions[n:]
        count = len(sums) * left
    most = min(smooth.shape[1], max(int(count // _UNITS_PER_DIRECTION) - fixed.shape[1], 1))
    sizes, scores = fixed.shape[1] + np.unique(np.minimum(_SIZES, most)), errors @ directions
    if not 0 < sizes[-1] < count or np.abs(errors).max() <= response.floor:
        return TermTest(int(sizes[-1]), max(count - sizes[-1], 0), np.nan, np.nan)

    quadratics = [scores[:k] @ np.linalg.lstsq(covariance[:k, :k], scores[:k])[0] for k in sizes]
    shares = np.minimum(np.array(quadratics) / count, 1 - 1e-15)
    statistics = shares / (1 - shares) * (count - sizes) / sizes
    p_values = fdtrc(sizes, count - sizes, statistics)
    best = int(p_values.argmin())
    # Simes' rule, which holds its level for tests that depend on one another positively.
    combined = (np.sort(p_values) * len(sizes) / np.arange(1, len(sizes) + 1)).min()
    return TermTest(int(sizes[best]), count - sizes[best], statistics[best], float(combined))


def _directions(parts: list[Array], others: Array) -> Array:
    """Orthonormal columns, strongest first, of what `others` leave of equally weighted parts."""
    if not parts:
        return others[:, :0]
    columns = np.hstack([part / (np.linalg.norm(part) or 1) for part in parts])
    left = -others @ (others[: len(columns)].T @ columns)
    left[: len(columns)] += columns
    directions, strengths, _ = np.linalg.svd(left, full_matrices=False)
    return directions[:, strengths > _NEGLIGIBLE]
