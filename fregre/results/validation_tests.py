"""The t tests of bias and slope, the F test of SEP, and the repeatability of replicates."""

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Rows

SIGNIFICANCE = 0.05
# A standard error is at least this share of the values, so that rounding cannot fail an exact fit.
_ROUNDING = 1e-12
_NO_TEST = np.nan, np.nan


def validation_tests(
    samples: pd.DataFrame,
    groups: Rows,
    expected_error: float,
    expected_df: float,
    variances_differ: bool = False,
) -> pd.DataFrame:
    """The table of `Validation.tests`. The rows of a group are averaged, and count as one.

    If the model itself says that the `variances_differ`, the slope gets the HC3 standard error,
    and the SEP the degrees of freedom of Satterthwaite (1946).
    """
    from scipy.special import fdtrc, fdtri

    grouped = samples[["reference", "predicted", "error"]].groupby(groups)
    reference, predicted, errors = grouped.mean().to_numpy().T
    n, floor = len(errors), _ROUNDING * np.abs(reference).max()
    rows = {"bias": (errors.mean(), *_NO_TEST), "slope": (np.nan,) * 3, "sep": (np.nan,) * 3}
    if n > 1:
        spread = max(errors.std(ddof=1), floor * n)
        rows["bias"] = errors.mean(), *_t_test(errors.mean(), spread / np.sqrt(n), n - 1)
        # The variance within the groups is added back, because the fit's error is that of one scan.
        sep = np.sqrt(errors.var(ddof=1) + grouped["error"].var(ddof=0).mean())
        expected, df = np.maximum(expected_error, floor * n), (n - 1.0, expected_df)
        if variances_differ and np.ptp(squares := (errors - errors.mean()) ** 2):
            df = min(2 * n * squares.mean() ** 2 / squares.var(), n - 1), expected_df
        limit = expected * np.sqrt(fdtri(*df, 1 - SIGNIFICANCE))
        rows["sep"] = sep, limit, fdtrc(*df, (sep / expected) ** 2)
    if n > 2 and np.ptp(predicted):
        x, y = predicted - predicted.mean(), reference - reference.mean()
        slope = x @ y / (x @ x)
        residuals, shares = y - slope * x, x**2 / (x @ x)
        variance = residuals @ residuals / (n - 2)
        if variances_differ:
            variance = shares @ (residuals / np.maximum(1 - 1 / n - shares, _ROUNDING)) ** 2
        spread = max(np.sqrt(variance), floor * n)
        rows["slope"] = slope, *_t_test(slope - 1, spread / np.sqrt(x @ x), n - 2)
    table = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "limit", "p_value"])
    passed, is_unknown = table["p_value"] >= SIGNIFICANCE, table["p_value"].isna()
    table["passed"] = passed.astype("boolean").mask(is_unknown) if is_unknown.any() else passed
    return table


def _t_test(difference: float, std_error: float, df: int) -> tuple[float, float]:
    """The largest difference that passes a two-sided test, and the p-value of this one."""
    from scipy.special import stdtr, stdtrit

    t = np.abs(difference) / std_error if std_error else np.nan
    return std_error * stdtrit(df, 1 - SIGNIFICANCE / 2), 2 * stdtr(df, -t)


def repeatability(samples: pd.DataFrame, groups: Rows) -> float:
    """The pooled standard deviation of the predictions within groups of replicates.

    A group whose reference values differ, such as a batch, has as replicates only the rows that
    share an id. A scan that was merely copied, whose predictions are equal, is no replicate.
    """
    if len(np.unique(groups)) == len(groups):
        return np.nan
    is_batch = samples["reference"].groupby(groups).transform("nunique").to_numpy() > 1
    grouped = samples.groupby([groups, np.where(is_batch, pd.factorize(samples.index)[0], 0)])
    spreads, floor = grouped["predicted"].std(), _ROUNDING * samples["predicted"].abs().max()
    df = (grouped.size() - 1) * (grouped["reference"].nunique() == 1) * (spreads > floor)
    return float(np.sqrt((df * spreads**2).sum() / df.sum())) if df.any() else np.nan
