"""What users can do with any fit."""

from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.design.finite import require_finite
from fregre.display.report import Printable
from fregre.results.trained import Trained

Kind = TypeVar("Kind", bound=Trained)


class Field:
    """A read-only attribute that shows the one of the same name on the fit's `Trained`.

    With `label` it has a value for each row, and is a Series of that name for pandas input.
    """

    def __init__(self, label: str | None = None) -> None:
        self._label = label

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, fit: "Fit | None", owner: type) -> Any:
        if fit is None:
            return self
        value = getattr(fit._trained, self._name)
        if not isinstance(value, np.ndarray):
            return value
        value = value.view()
        value.flags.writeable = False
        return value if self._label is None else fit._trained.label(value, self._label)

    def __set__(self, fit: "Fit", value: Any) -> None:
        raise AttributeError(f"The {self._name} of a fit cannot be changed. Fit again.")


class Fit(Printable, Generic[Kind]):
    """A fitted model. Values for each sample are arrays, or Series if it was given pandas objects.

    Attributes
    ----------
    fitted_values, residuals, y : shape (n,)
    set_aside : ndarray of bool, shape (n,)
        The rows that the fit did not learn from.
    r_squared : float
        1 − RSS/TSS over all rows, so a robust fit to bad responses can make it negative.
    nobs, n_dropped : int
        Rows used, and rows that a formula dropped for missing values.
    method : str
    formula : str or None
    """

    fitted_values, residuals = Field("fit"), Field("residual")
    set_aside, r_squared, nobs, n_dropped, method, formula = (Field() for _ in range(6))

    def __init__(self, trained: Kind) -> None:
        self._trained = trained

    @property
    def y(self) -> Any:
        return self._trained.label(self._trained.y.copy(), self._trained.response)

    def predict(
        self,
        newdata: Any = None,
        scalar_covariates: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Predict the response of new samples.

        Parameters
        ----------
        newdata : FData, array_like, DataFrame or dict, optional
            Curves, matched to the training grid by grid value; a bare array is taken to be in
            the training column order. For a formula, its variables. By default the training data.
        scalar_covariates : array_like, shape (n, q), optional
            Needed if, and only if, a matrix call was given them.
        interval : {None, "confidence", "prediction"}
            For the fitted value, or for the response of a new clean sample.
        level : float
            The coverage of the interval.

        Returns
        -------
        ndarray, Series or DataFrame
            A value for each row, NaN where a formula's variable is missing. With `interval`, a
            frame with the columns ``fit``, ``lwr`` and ``upr``.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
        >>> fit.predict(nir[:2], interval="prediction").round(1)
           fit  lwr  upr
        0  3.3  2.7  3.9
        1  0.6  0.1  1.2
        """
        trained = self._trained
        new = trained.read(newdata, scalar_covariates, keep_gaps=interval is None)
        if interval is not None:
            one_of("interval", interval, ["confidence", "prediction"])
            limits = trained.limits(
                trained.forecast(None if new is None else new.data), interval, level
            )
            if new is None:
                return pd.DataFrame(limits, trained.index, ["fit", "lwr", "upr"])
            return pd.DataFrame(new.restore(limits), new.index, ["fit", "lwr", "upr"])
        if new is None:
            return self.fitted_values.copy()
        values = trained.model.predict(new.data)
        if trained.formula is None and not np.isfinite(values).all():
            require_finite(trained.layout, new.data)
        return new.label(values, "fit")

    def __str__(self) -> str:
        return repr(self._report())


def unwrap(model: Any, name: str = "model") -> Trained:
    """The workings of what a user passed as a fit."""
    if isinstance(model, Fit):
        return model._trained
    raise TypeError(
        f"{name} must be a fit, such as the result of fregre_huber; got {type(model).__name__}."
    )
