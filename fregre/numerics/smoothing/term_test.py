"""A test that some curves have no effect, which does not depend on how they were fitted.

It is an F test along the directions in which the curves vary most. Several numbers of directions
are tried, and the p-value allows for that.
"""

from dataclasses import dataclass, replace

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.sandwich import Equations
from fregre.numerics.smoothing.responses import group_sums

# Each test has twice the directions of the one before. Only large samples go beyond the usual.
_DIRECTIONS, USUAL_DIRECTIONS = 2 ** np.arange(7), 16
_UNITS_PER_USUAL_COLUMN, _UNITS_PER_FURTHER_COLUMN = 3, 6
# Wald's test is anti-conservative when ψ is bounded, so it gets only this share of the level.
_WALD_SHARE = 0.05
_LEAST_SHARE = 1e-6
# The simulation uses this many values of the test statistic, and this many draws for each.
_LEVELS, _DRAWS = 50, 80


@dataclass(frozen=True)
class FTest:
    """An F statistic with its degrees of freedom and its p-value."""

    df: float
    df_residual: float
    statistic: float
    p_value: float

    @classmethod
    def of(cls, df: float, df_residual: float, statistic: float) -> "FTest":
        from scipy.special import chdtrc, fdtrc

        if np.isinf(df_residual):
            return cls(df, df_residual, statistic, float(chdtrc(df, df * statistic)))
        return cls(df, df_residual, statistic, float(fdtrc(df, df_residual, statistic)))


def hotelling_degrees(leverages: Array, size: int) -> float:
    """η for which a Wald statistic with a sandwich covariance follows Hotelling's T².

    A sandwich is itself noisy, the more so the more the `leverages` of the independent units differ
    in the `size` tested directions.
    """
    return max(size * (size + 1) / 2 / float(leverages @ leverages), size)


def nested_test(
    equations: Equations,
    columns: Array,
    needed: Rows,
    units: Rows | None,
    floor: float,
    further_cases: float = 0,
) -> FTest:
    """The score test of the last of some orthonormal `columns`, at the size with most evidence.

    The `equations` are those of the fit to the other columns. `needed` ascends, and gives for each
    tested column the number of directions from which it exists. `units` label the independent sets
    of rows, or are None if the errors are independent and have one variance. The p-value allows
    for all the sizes that were tried. Weights that count cases add `further_cases` to the rows.
    """
    others, tested = np.split(columns, [columns.shape[1] - len(needed)], axis=1)
    errors, ones = equations.psi - others @ (equations.psi @ others), np.ones((len(columns), 1))
    labels = np.arange(len(columns)) if units is None else units
    # The share of the variance of each unit's mean error that the residuals keep.
    shares = 1 - (group_sums(others, labels) ** 2 / group_sums(ones, labels)).sum(axis=1)
    count, roots = float(shares.sum()), np.sqrt(np.maximum(shares, _LEAST_SHARE))[:, None]
    count += further_cases * (units is None)
    sizes = np.searchsorted(needed, _DIRECTIONS, "right")
    sizes = sizes[(_DIRECTIONS <= USUAL_DIRECTIONS) | (sizes * _UNITS_PER_FURTHER_COLUMN <= count)]
    sizes = np.unique(np.minimum(sizes, max(int(count / _UNITS_PER_USUAL_COLUMN), sizes[0], 1)))
    sizes = sizes[sizes > 0]
    if not len(sizes) or sizes[0] + 0.5 > count or np.abs(errors).max() <= floor:
        return FTest.of(int(sizes.min(initial=len(needed))), 0, np.nan)
    # Under a robust loss, the error of the other coefficients passes into the scores through ψ′.
    sloped, tested = others.T * equations.slopes, tested[:, : sizes[-1]]
    adjusted = tested - others @ np.linalg.lstsq(sloped @ others, sloped @ tested)[0]

    def wald(residuals: Array, size: int) -> float:
        """The squared length of the estimates, under the sandwich covariance of some residuals."""
        scores = group_sums(adjusted[:, :size] * residuals[:, None], labels) / roots
        covariance = scores.T @ scores + floor**2 * np.eye(size)
        return float(estimates[:size] @ np.linalg.lstsq(covariance, estimates[:size])[0])

    tests, estimates = [], errors @ tested
    for size in sizes.tolist():
        q, df = tested[:, :size], count - size
        left, explained = errors - q @ estimates[:size], float(np.sum(estimates[:size] ** 2))
        if units is None:
            tests.append(FTest.of(size, df, explained / size / max(left @ left / df, floor**2)))
            continue
        score = wald(errors, size)
        tests.append(FTest.of(size, df, score / size * df / max(count - score, _LEAST_SHARE)))
        # A strong effect inflates that sandwich, so in a small sample Wald's test has more power.
        eta = min(hotelling_degrees(np.bincount(units, np.vecdot(q, q)), size), count)
        statistic = wald(left, size) * df / count * (eta - size + 1) / eta / size
        test = FTest.of(size, eta - size + 1, statistic)
        tests.append(replace(test, p_value=test.p_value / _WALD_SHARE))
    best = min(tests, key=lambda test: test.p_value)
    return replace(best, p_value=_chance_of_any(best.p_value, sizes, count))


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
