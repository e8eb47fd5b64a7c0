"""Variance inflation factors."""

from typing import Annotated, Any

import numpy as np

from fregre.display.result import Column, Fact, Result, RowLabels
from fregre.display.summary_plots import draw_bars
from fregre.inference.deletion import Deletion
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
    analysis = linear_analysis_of(model, any_link=True)
    fit, linear = analysis.training, analysis.model
    is_training, intercept = is_training_data(fit, data, scalar_covariates), fit.layout.intercept
    columns = np.flatnonzero(linear.is_unpenalised)[int(intercept) :]
    if not (linear.is_unpenalised.all() or (is_training and len(columns))):
        raise ValueError(
            "The knots of a smooth term are collinear by design, and its penalty allows for that. "
            "Such a fit has variance inflation factors only for its other terms, and only on its "
            "training data. To get them for component scores, fit with fpc() or pls()."
        )
    features, weights = fit.features, fit.robust_weights / fit.error_scales**2
    if not is_training:
        features = linear.features_of(fit.read(data, scalar_covariates, "data").data)
        weights = np.ones(len(features))
    matrix = linear.design.expand(features)[:, columns]
    if not linear.is_unpenalised.all():
        # This is each coefficient's variance over its variance in a model of its column alone.
        root = Deletion(analysis).root[columns]
        matrix -= intercept * np.average(matrix, axis=0, weights=weights)
        vif = np.maximum(np.vecdot(root, root) * (weights @ matrix**2), 1)
    elif len(features) >= len(linear.columns):
        vif = _inflation(matrix, weights, intercept)
    else:
        raise ValueError(
            f"data has {len(features)} complete rows, but the {len(linear.columns)} coefficients "
            "need at least as many."
        )
    labels = [linear.columns.names[column] for column in columns]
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
