"""Whether each term as a whole differs from zero."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.results.linear import TrainedLinear, unwrap_linear


def anova(fit: Any) -> pd.DataFrame:
    """Test each term as a whole, given all the others.

    The statistic is Wald's F = bᵀV⁻¹b / df, for the term's coefficients b and their covariance V
    under the loss of the fit. For least squares it equals R's ``drop1(fit, . ~ ., test = "F")``.
    A term that is also part of an interaction is tested where its partner is zero, or at its
    reference level.

    Parameters
    ----------
    fit : FregreRobust

    Returns
    -------
    DataFrame
        A row for each term, under its name: ``term``, ``df``, ``df_residual``, ``statistic`` and
        ``p_value``. An exact fit has no error to test against, so its last two are NaN.

    Examples
    --------
    >>> from fregre import anova, datasets, fregre_huber
    >>> nir = datasets.load_nir()
    >>> anova(fregre_huber(nir, nir.metadata["y_contam"]))[["df", "df_residual"]]
            df  df_residual
    curves   3          196
    """
    from scipy.special import fdtrc

    fit = unwrap_linear(fit, "fit")
    names = [term.name for term in fit.layout.terms]
    df = np.array([len(span) for span in fit.columns.spans])
    statistic = np.array([_wald(fit, list(span)) for span in fit.columns.spans])
    table = {
        "term": names,
        "df": df,
        "df_residual": fit.df_residual,
        "statistic": statistic,
        "p_value": fdtrc(df, fit.df_residual, statistic),
    }
    return pd.DataFrame(table, index=names)


def _wald(fit: TrainedLinear, columns: list[int]) -> float:
    covariance = fit.joint_covariance[np.ix_(columns, columns)]
    errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
    if fit.is_exact or not (len(errors) and errors.all()):
        return np.nan
    correlation = covariance / errors / errors[:, None]
    standardised = fit.coefficients[columns] / errors
    return float(standardised @ np.linalg.lstsq(correlation, standardised)[0]) / len(columns)
