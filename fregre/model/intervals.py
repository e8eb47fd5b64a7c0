"""Intervals that follow from the covariance of the coefficients."""

import numpy as np
import pandas as pd

from fregre.arguments import fraction
from fregre.design.data import Samples
from fregre.model.fitted import FittedModel
from fregre.numerics.arrays import Array


def t_critical(level: float, freedom: int) -> float:
    """The multiple of a standard error that a two-sided interval reaches."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + fraction("level", level)) / 2))


def coefficient_table(fit: FittedModel) -> pd.DataFrame:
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
        "p_value": 2 * stdtr(fit.freedom, -np.abs(statistic)),
    }
    return pd.DataFrame(table, index=fit.columns.names)


def beta_table(fit: FittedModel, term: str | None, level: float) -> pd.DataFrame:
    """One term's β(t) and its pointwise band, a row for each grid point and label."""
    effect = fit.effect(term)
    grid = fit.layout.functionals[effect.functional].grid
    beta, errors = fit.model.beta(effect).ravel(), fit.beta_std_errors(effect).ravel()
    reach = t_critical(level, fit.freedom) * errors
    table = {"t": np.tile(grid, len(effect.labels)), "beta": beta, "std_error": errors}
    frame = pd.DataFrame({**table, "lower": beta - reach, "upper": beta + reach})
    if effect.labels != ("",):
        frame.insert(0, "label", np.repeat(effect.labels, len(grid)))
    return frame


def prediction_errors(fit: FittedModel, features: Array) -> tuple[float, Array]:
    """How a new clean response differs from its prediction: an offset, and standard errors.

    The offset is zero unless the fit is of a quantile other than the median.
    """
    offset = 0.0 if fit.recipe.estimator.is_central else fit.clean_errors[0]
    return offset, np.sqrt(fit.residual_se**2 + fit.fit_variance(features))


def prediction_critical(fit: FittedModel, level: float) -> float:
    """The multiple of those standard errors that a prediction interval reaches."""
    freedom = fit.clean_errors[2] if fit.recipe.is_robust else fit.df_residual
    return t_critical(level, freedom) * fit.tails.widening(level)


def interval_limits(fit: FittedModel, features: Array, interval: str, level: float) -> Array:
    """(n, 3): the prediction, and the lower and upper limit of its interval."""
    predictions = fit.model.predict_features(features)
    if interval == "confidence":
        offset, reach = 0.0, t_critical(level, fit.freedom) * np.sqrt(fit.fit_variance(features))
    else:
        offset, errors = prediction_errors(fit, features)
        reach = prediction_critical(fit, level) * errors
    return np.column_stack(
        [predictions, predictions + offset - reach, predictions + offset + reach]
    )


def restore_rows(values: Array, rows: Samples) -> Array:
    """`values` of the complete rows, with NaN in place of each row that was left out."""
    if rows.complete is None:
        return values
    restored = np.full((len(rows.complete), *values.shape[1:]), np.nan)
    restored[rows.complete] = values
    return restored
