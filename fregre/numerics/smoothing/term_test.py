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
# Simulated cases: so many levels of a test's statistic, with so many draws for each.
_LEVELS, _DRAWS = 50, 80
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
    combined = _chance_of_any(float(p_values[best]), sizes, count)
    return TermTest(int(sizes[best]), count - sizes[best], statistics[best], combined)


def _chance_of_any(least: float, sizes: Rows, count: float) -> float:
    """The chance, with no effect, that the p-value at some size is `least` or below.

    Each size adds its own chance, times the share of those cases in which no smaller size got
    there first. The share is simulated, so the result keeps its precision however small it is.
    """
    from scipy.special import betainccinv

    # The explained shares of the sum of squares follow beta laws, independently of their ratios.
    a, b = sizes / 2, (count - sizes) / 2
    limits = betainccinv(a, b, least)
    beyond = betainccinv(a, b, least * (np.arange(_LEVELS)[:, None] + 0.5) / _LEVELS)
    sums = np.random.default_rng(0).gamma(np.diff(a, prepend=0), size=(_DRAWS, _LEVELS, len(a)))
    sums = sums.cumsum(axis=2)
    firsts = [
        np.mean((sums[..., :k] * (beyond / sums)[..., k, None] <= limits[:k]).all(axis=2))
        for k in range(len(sizes))
    ]
    return min(least * float(np.sum(firsts)), 1.0)


def _directions(parts: list[Array], others: Array) -> Array:
    """Orthonormal columns, strongest first, of what `others` leave of equally weighted parts."""
    if not parts:
        return others[:, :0]
    columns = np.hstack([part / (np.linalg.norm(part) or 1) for part in parts])
    left = -others @ (others[: len(columns)].T @ columns)
    left[: len(columns)] += columns
    directions, strengths, _ = np.linalg.svd(left, full_matrices=False)
    return directions[:, strengths > _NEGLIGIBLE]
