"""Tests and intervals of single coefficients."""

import numpy as np
import pandas as pd

from fregre.numerics.tails import t_critical
from fregre.results.linear import TrainedLinear


def coefficient_table(fit: TrainedLinear) -> pd.DataFrame:
    """Estimates with their tests. An exact fit has no error to test against, so it gets NaN."""
    from scipy.special import stdtr

    errors = fit.std_errors
    testable = (errors > 0) & (not fit.is_exact)
    statistic = np.divide(
        fit.coefficients, errors, out=np.full(len(errors), np.nan), where=testable
    )
    table = {
        "term": fit.columns.names,
        "estimate": fit.coefficients,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(fit.coefficient_df, -np.abs(statistic)),
    }
    return pd.DataFrame(table, index=fit.columns.names)


def confidence_limits(fit: TrainedLinear, level: float) -> pd.DataFrame:
    margin = np.array([t_critical(level, df) for df in fit.coefficient_df]) * fit.std_errors
    limits = {"lower": fit.coefficients - margin, "upper": fit.coefficients + margin}
    return pd.DataFrame(limits, fit.columns.names)
