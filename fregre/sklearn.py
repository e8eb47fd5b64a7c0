"""The fits as scikit-learn estimators. Needs the ``sklearn`` extra."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fregre.api.calls import fit_read_call, read_call
from fregre.curves import FData, fdata, match_grid
from fregre.curves.grids import as_grid, column_order
from fregre.curves.labels import labels_of
from fregre.curves.sources import as_pandas
from fregre.curves.storage import unmasked
from fregre.errors import import_extra
from fregre.methods.method import has_two_values
from fregre.methods.registry import make_method
from fregre.numerics.arrays import Array

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["FregreClassifier", "FregreRegressor"]

# The fits find NaN and inf in their products, which spares a pass over the curves.
_CURVES = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class _OnCurves(BaseEstimator):
    """How both estimators read their curves."""

    argvals: Any
    fit_: Any

    def _training_data(
        self, X: Any, y: Any, groups: Any, weights: Any, **checks: bool
    ) -> tuple[FData, Array, Any, Any]:
        """The same four, checked and without an index. It remembers the columns of X."""
        own, grid = _labelled(X), self.argvals
        # Headers that are the values of `argvals` say which column is which.
        if (
            own is not None
            and not _is_bare(X, own)
            and (grid is None or _is_on(own, as_grid(grid)))
        ):
            grid = own.argvals
        ids = labels_of(X).ids if isinstance(X, FData) else None
        if isinstance(groups, pd.Series | pd.DataFrame):
            groups = groups.to_numpy(dtype=object)
        X, y = validate_data(
            self, _matrix(X), unmasked(y), ensure_min_samples=3, **checks, **_CURVES
        )
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        self._columns = None if own is None else own.argvals
        self._has_grid = grid is not None
        return fdata(X, grid, id=ids), y, groups, weights

    def _predictions(self, X: Any, **options: str) -> Array:
        check_is_fitted(self, "fit_")
        values = np.asarray(self.fit_.predict(self._curves(X), **options))
        if np.isnan(values).any():  # scikit-learn's estimators refuse what they cannot predict
            raise ValueError(f"X holds NaN or inf in row {np.isnan(values).nonzero()[0][0]}.")
        return values

    def _curves(self, X: Any) -> Any:
        if (own := _labelled(X)) is not None:
            is_on_grid = self._has_grid and not _is_bare(X, own)
            if self._columns is not None and (is_on_grid or _is_on(own, self._columns)):
                return match_grid(own, self._columns)
            if is_on_grid:
                return own
        return validate_data(self, _matrix(X), reset=False, **_CURVES)


class FregreRegressor(RegressorMixin, _OnCurves):
    """Regression of a number on curves, for pipelines and model selection.

    Parameters
    ----------
    method : {"lm", "l1", "huber", "quantile", "m", "mm", "robust", "auto"}
        A response with two values has no outliers, so the methods that reject rows fit it by
        least squares. "auto" uses none of the other parameters but `argvals` and `linear`.
    ncomp : int or "cv"
        The number of components. A number is cut to what the data allow, so that one grid of
        parameters serves folds of any size.
    argvals : array_like of shape (m,), optional
        The grid of the columns of X. By default that of an `FData` or of a table's numeric
        headers, else evenly spaced.
    basis : {"fpc", "pls", "smooth"}
    fpca : {"classical", "spherical"}
    k, scale
        For "huber", as in `fregre_huber`.
    tau : float
        For "quantile".
    norm : statsmodels.robust.norms.RobustNorm, optional
        For "m"; by default Huber's.
    linear : bool
        For "auto", as in `fregre_auto`.

    Attributes
    ----------
    fit_ : FregreRobust or FregreAuto
        The fit, with its summary, intervals and outliers.
    ncomp_ : int
        This and the next two exist for every method but "auto", which has the two with `linear`.
    coef_ : ndarray, shape (m,)
        β(t) times the quadrature weights, so that ŷ = `intercept_` + X · `coef_`.
    intercept_ : float

    Examples
    --------
    >>> from fregre import datasets
    >>> from fregre.sklearn import FregreRegressor
    >>> nir = datasets.load_nir()
    >>> model = FregreRegressor(ncomp=3).fit(nir.data, nir.metadata["y_contam"])
    >>> model.score(nir.data, nir.metadata["y_clean"]) > 0.9
    True
    """

    def __init__(
        self,
        method: str = "huber",
        ncomp: int | str = "cv",
        argvals: Any = None,
        *,
        basis: str = "fpc",
        fpca: str = "classical",
        k: float = 1.345,
        scale: float | str = "mad",
        tau: float = 0.5,
        norm: Any = None,
        linear: bool = False,
    ) -> None:
        self.method = method
        self.ncomp = ncomp
        self.argvals = argvals
        self.basis = basis
        self.fpca = fpca
        self.k = k
        self.scale = scale
        self.tau = tau
        self.norm = norm
        self.linear = linear

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to the curves in the rows of X, with prior weights and `groups` as in `fregre_lm`.

        Rows are paired by position, as everywhere in scikit-learn, whatever their index.
        """
        method = make_method(self.method, basis=self.basis, fpca=self.fpca, **self._options())
        if method.name == "glm":
            raise ValueError(
                'FregreRegressor has no method="glm". For classes use FregreClassifier, or call '
                "fregre_glm itself."
            )
        method = replace(method, takes_classes=lambda settings: False)
        curves, y, *sampling = self._training_data(X, y, groups, sample_weight, y_numeric=True)
        call = read_call(method, curves, y, None, self.ncomp, None, *sampling)
        if has_two_values(y) and method.learner(call, method.settings).rejects_outliers:
            method = make_method("lm", basis=self.basis, fpca=self.fpca)
        self.fit_ = fit_read_call(method, call, cut_to_fit=True)
        for name in ("ncomp_", "coef_", "intercept_"):
            self.__dict__.pop(name, None)
        if method.has_components:
            self.ncomp_ = self.fit_.ncomp
        if method.has_components or method.settings.get("linear"):
            constant, (vector,), _ = self.fit_._calibration.model.linear_form
            self.coef_, self.intercept_ = vector[:, 0].copy(), float(constant)
        return self

    def predict(self, X: Any) -> Array:
        """Predict from the curves in the rows of X. Numeric headers are matched by grid value."""
        return self._predictions(X)

    def _options(self) -> dict[str, Any]:
        """The parameters that are options of this method."""
        parameters = self.get_params(deep=False)
        options = {
            name: parameters[name]
            for name in make_method(self.method).options
            if name in parameters
        }
        if options.get("norm", False) is None:
            from statsmodels.robust.norms import HuberT

            options["norm"] = HuberT()
        return options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # A few components miss most of the independent features that the checks score it on.
        tags.regressor_tags.poor_score = True
        return tags


class FregreClassifier(ClassifierMixin, _OnCurves):
    """Classification of curves by `fregre_auto`, for pipelines and model selection.

    Parameters
    ----------
    argvals : array_like of shape (m,), optional
        As for `FregreRegressor`.
    linear : bool
        As in `fregre_auto`.

    Attributes
    ----------
    fit_ : FregreAutoClasses
        The fit, with its summary and its suspect labels.
    classes_ : ndarray
        The sorted labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> from fregre import datasets
    >>> from fregre.sklearn import FregreClassifier
    >>> meat = datasets.load_tecator()
    >>> is_fat = meat.metadata["fat"] > 20
    >>> FregreClassifier().fit(meat[:60], is_fat[:60]).score(meat[60:], is_fat[60:]) > 0.9
    True
    """

    def __init__(self, argvals: Any = None, *, linear: bool = False) -> None:
        self.argvals = argvals
        self.linear = linear

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to the curves in the rows of X and their labels, as `FregreRegressor.fit` does."""
        curves, y, *sampling = self._training_data(X, y, groups, sample_weight)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        method = make_method("auto", linear=self.linear)
        labels = pd.Categorical(y, self.classes_)
        self.fit_ = fit_read_call(
            method, read_call(method, curves, labels, None, None, None, *sampling)
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, for the curves in the rows of X."""
        return self._predictions(X, type="prob").copy()

    def predict(self, X: Any) -> Any:
        """The most probable label of each curve."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


def _matrix(X: Any) -> Any:
    return X.data if isinstance(X, FData) else unmasked(X)


def _labelled(X: Any) -> FData | None:
    """X with its grid, if it has one: curves, or a table whose headers are all numbers."""
    if isinstance(X, FData):
        return X
    table = as_pandas(X) if hasattr(X, "columns") else None
    if not isinstance(table, pd.DataFrame):
        return None
    grid = pd.to_numeric(table.columns, errors="coerce").to_numpy(dtype=float)
    return FData(table.to_numpy(), grid) if np.isfinite(grid).all() else None


def _is_bare(X: Any, own: FData) -> bool:
    """Whether it is a table headed 0, 1, 2, ..., which only count its columns."""
    return own is not X and np.array_equal(own.argvals, np.arange(own.shape[1]))


def _is_on(curves: FData, grid: Array) -> bool:
    return column_order(curves.argvals, grid) is not None
