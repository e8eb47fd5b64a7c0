"""A test that some curves have no effect, which does not depend on the penalty chosen for them.

It is an F test along the smooth directions in which the curves vary most, with no penalty on those.
Several numbers of directions are tried, and the p-value allows for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.sandwich import Equations, Sandwich
from fregre.numerics.smoothing.solver import Curve, Ridge

_SIZES = (1, 2, 4, 8, 16)
_UNITS_PER_DIRECTION = 3
# With at least this many independent units, the sandwich's own sampling error is ignored.
_AMPLE_UNITS = 5000
# The simulation uses this many values of the test statistic, and this many draws for each.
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


def nested_test(
    without: Ridge,
    curves: Sequence[Curve],
    columns: Array,
    units: Rows | None,
    slopes: Array,
    variance: float,
) -> TermTest:
    """Test `curves` together with other (n, c) `columns`, which count in every size.

    `without` is the least-squares fit of the rest, whose priors are in units of `variance`.
    `units` label the independent sets of rows, or are None if the errors are independent and have
    one variance. `slopes` are the derivatives of each row's pseudo-residual.
    """
    from scipy.special import fdtrc

    n, response = len(without.q), without.response
    # Rows for the other curves' penalties turn their ridge fit into a projection.
    others = np.vstack([without.q, without.penalty_root])
    errors = np.append(response.y, np.zeros(len(others) - n)) - others @ without.solved
    fixed = _directions([column[:, None] for column in columns.T], others)
    parts = [curve.columns @ curve.knots.reference for curve in curves]
    directions = np.hstack([fixed, _directions(parts, np.hstack([others, fixed]))[:, : _SIZES[-1]]])

    count: float = n - without.problem.free.shape[1]
    if units is not None:
        count = min(count, len(np.unique(units)) * response.share_left)
        units = np.append(units, units.max() + 1 + np.arange(len(others) - n))
    most = min(directions.shape[1], max(int(count // _UNITS_PER_DIRECTION), fixed.shape[1] + 1))
    sizes = np.unique(np.minimum(fixed.shape[1] + np.array(_SIZES), most))
    if not 0 < most < count or np.abs(errors).max() <= response.floor:
        return TermTest(most, max(count - most, 0), np.nan, np.nan)

    statistics, freedoms = np.zeros((2, len(sizes)))
    ones = np.ones(len(errors))
    for j, size in enumerate(sizes):
        q = directions[:, :size]
        estimates = errors @ q
        left = errors - q @ estimates
        if units is None:
            freedoms[j] = count - size
            spread = max(left @ left / freedoms[j], response.floor**2)
            statistics[j] = estimates @ estimates / (size * spread)
            continue
        left[:n] /= np.sqrt(response.share_left)
        left[n:] = np.sqrt(variance)
        sandwich = Sandwich(q, Equations(left, np.append(slopes, ones[n:]), ones), units)
        covariance = sandwich.covariance + response.floor**2 * np.eye(size)
        # Hotelling's T², as for the other terms of a fit with groups.
        eta = min(sandwich.degrees(np.eye(size)), count - 1) if count < _AMPLE_UNITS else count
        freedoms[j] = max(eta - size + 1, 1e-3)
        wald = estimates @ np.linalg.lstsq(covariance, estimates)[0]
        statistics[j] = wald / size * freedoms[j] / eta
    p_values = fdtrc(sizes, freedoms, statistics)
    best = int(p_values.argmin())
    combined = _chance_of_any(float(p_values[best]), sizes, count)
    return TermTest(int(sizes[best]), float(freedoms[best]), float(statistics[best]), combined)


def _chance_of_any(least: float, sizes: Rows, count: float) -> float:
    """The chance, with no effect, that the p-value at some size is `least` or below.

    Each size adds its own probability, times the share of those cases in which no smaller size is
    significant too. Only the share is simulated, so even a tiny result keeps its precision.
    """
    from scipy.special import betainccinv

    # The explained shares of the sum of squares are beta distributed, whatever their ratios.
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
