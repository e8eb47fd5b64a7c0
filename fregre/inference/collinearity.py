"""Variance inflation factors."""

from typing import Annotated, Any

import numpy as np

from fregre.display.result import Column, Fact, Result, RowLabels
from fregre.display.summary_plots import draw_bars
from fregre.inference.deletion import Deletion
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.fit import linear_analysis_of
from fregre.numerics.arrays import Array
from fregre.results.given import is_training_data

_MODERATE, _SEVERE = 5, 10
# Below this share of its length, what is left of a column is rounding error.
_ALIASED = 1e-10


class VarianceInflation(Result):
    """The result of `fregre_vif`.

    Attributes
    ----------
    vif : ndarray
        A factor for each coefficient but the intercept; infinite if others duplicate its column.
    labels : list of str
        The names of those coefficients.
    mean_vif : float
    n_moderate, n_severe : int
        How many factors exceed 5, and 10.
    """

    _title = "Variance inflation factors"
    vif: Column[Array]
    labels: Annotated[list[str], RowLabels()]
    mean_vif: Annotated[float, Fact("Mean")]
    n_moderate: Annotated[int, Fact(f"Above {_MODERATE}")]
    n_severe: Annotated[int, Fact(f"Above {_SEVERE}")]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw a bar for each coefficient, with lines at 5 and 10. Returns the axes."""
        main, limits = "Variance inflation", (_MODERATE, _SEVERE)
        return draw_bars(self.labels, {"": self.vif}, hlines=limits, main=main, xlab="VIF", ax=ax)


def fregre_vif(model: Any, data: Any = None, *, scalar_covariates: Any = None) -> VarianceInflation:
    """The variance inflation factor 1 / (1 − R²) of each score and covariate.

    This is R's ``fregre.vif``, extended to the covariates. R² comes from regressing a column on
    all the others. The training rows are weighted by their robustness weights and prior weights.

    Parameters
    ----------
    model : FregreRobust
    data : FData, array_like, DataFrame or dict, optional
        The samples, as for `FregreRobust.predict`. By default the training data.
    scalar_covariates : array_like of shape (n, q), optional
        The covariates of `data`, if they are new samples and the matrix call had covariates.

    Returns
    -------
    VarianceInflation

    Examples
    --------
    >>> from fregre import datasets, fregre_lm, fregre_vif
    >>> nir = datasets.load_nir()
    >>> fregre_vif(fregre_lm(nir, nir.metadata["y_clean"], ncomp=3)).vif.round(6)
    array([1., 1., 1.])
    """
    fit = linear_analysis_of(model)
    is_training = is_training_data(fit.training, data, scalar_covariates)
    if not fit.model.is_unpenalised.all():
        return _beside_smooth_terms(fit, is_training)
    if is_training:
        features, weights = (
            fit.training.features,
            fit.training.robust_weights / fit.training.error_scales**2,
        )
    else:
        features = fit.model.features_of(fit.training.read(data, scalar_covariates, "data").data)
        weights = np.ones(len(features))
    if len(features) < len(fit.model.columns):
        raise ValueError(
            f"data has {len(features)} complete rows, but the {len(fit.model.columns)} "
            "coefficients need at least as many."
        )
    first = int(fit.training.layout.intercept)
    vif = _inflation(
        fit.model.design.expand(features)[:, first:], weights, fit.training.layout.intercept
    )
    return _result(vif, fit.model.columns.names[first:])


def _beside_smooth_terms(fit: LinearAnalysis, is_training: bool) -> VarianceInflation:
    """For each unpenalised coefficient, its variance over that in a model of its column alone."""
    columns = np.flatnonzero(fit.model.is_unpenalised)[int(fit.training.layout.intercept) :]
    if not (is_training and len(columns)):
        raise ValueError(
            "The knots of a smooth term are collinear by design, and its penalty allows for that. "
            "Such a fit has factors only for its other terms, on its training data. For those of "
            "component scores, fit with fpc() or pls()."
        )
    matrix = fit.model.design.expand(fit.training.features)[:, columns]
    weights, root = (
        fit.training.robust_weights / fit.training.error_scales**2,
        Deletion(fit).root[columns],
    )
    matrix -= fit.training.layout.intercept * np.average(matrix, axis=0, weights=weights)
    vif = np.maximum(np.vecdot(root, root) * (weights @ matrix**2), 1)
    return _result(vif, [fit.model.columns.names[column] for column in columns])


def _result(vif: Array, labels: list[str]) -> VarianceInflation:
    counts = int((vif > _MODERATE).sum()), int((vif > _SEVERE).sum())
    return VarianceInflation(vif, labels, float(vif.mean()), *counts)


def _inflation(columns: Array, weights: Array, centred: bool) -> Array:
    """The diagonal of the inverse of the weighted correlation matrix."""
    sizes = np.sqrt(weights @ columns**2)
    if centred:
        columns = columns - np.average(columns, axis=0, weights=weights)
    columns = columns * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(columns, axis=0)
    columns /= np.where(lengths > _ALIASED * sizes, lengths, np.inf)
    _, singular, axes = np.linalg.svd(np.linalg.qr(columns, mode="r"))
    null = singular <= _ALIASED
    vif = np.sum((axes[~null] / singular[~null, None]) ** 2, axis=0)
    return np.where(np.sum(axes[null] ** 2, axis=0) > _ALIASED, np.inf, np.maximum(vif, 1))
