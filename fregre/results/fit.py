"""What users can do with any fit."""

import os
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from fregre.archive.saving import save
from fregre.arguments import one_of
from fregre.display.report import Printable, Report
from fregre.results.given import read_weights
from fregre.results.linear import TrainedLinear
from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.references import tables_in, with_own_weights
from fregre.results.trained import Trained
from fregre.results.validating import validate
from fregre.results.validation import Validation
from fregre.transfer import transferred
from fregre.transfer.procedure import transfer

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


class Printer(Protocol):
    """What one kind of fit says about itself. A module will do."""

    def headline(self, fit: Any, /) -> str: ...
    def short_report(self, fit: Any, /) -> Report: ...
    def summarise(self, fit: Any, /) -> Printable: ...
    def statistics(self, fit: Any, /) -> dict[str, Any]: ...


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
    groups : shape (n,), or None
        Equal for the rows of one sample or subject, whether they were named or found.
    prior_weights : shape (n,), or None
    method : str
    formula : str or None
    """

    fitted_values, residuals = Field("fit"), Field("residual")
    set_aside, r_squared, nobs, n_dropped, method, formula = (Field() for _ in range(6))

    prior_weights = Field("prior_weight")
    _printer: Printer

    def __init__(self, trained: Kind) -> None:
        self._trained = trained

    @property
    def y(self) -> Any:
        return self._trained.label(self._trained.y.copy(), self._trained.response)

    @property
    def groups(self) -> Any:
        labels = self._trained.call.group_labels
        labels = self._trained.groups if labels is None else labels
        return None if labels is None else self._trained.label(np.array(labels), "group")

    def predict(
        self,
        newdata: Any = None,
        scalar_covariates: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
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
        weights : float, str or array_like of shape (n,), optional
            The prior weights of the new samples, or their column, for a prediction interval. By
            default the column that the fit's weights came from, else the median training weight.

        Returns
        -------
        ndarray, Series or DataFrame
            A value for each row, NaN where a variable is missing or a curve is unusable. With
            `interval`, a frame with the columns ``fit``, ``lwr`` and ``upr``.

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
            data = None if new is None else with_own_weights(trained, new, newdata).data
            if weights is not None:
                rows = trained.samples if new is None else new
                tables = trained.call.columns if new is None else tables_in(newdata)
                data = replace(rows.data, weights=read_weights(rows, weights, tables))
            limits = trained.limits(trained.forecast(data), interval, level)
            if new is None:
                return pd.DataFrame(limits, trained.index, ["fit", "lwr", "upr"])
            return pd.DataFrame(new.restore(limits), new.index, ["fit", "lwr", "upr"])
        if new is None:
            return self.fitted_values.copy()
        values = trained.model.predict(new.data)
        values[np.isinf(values)] = np.nan
        return new.label(values, "fit")

    def glance(self) -> pd.DataFrame:
        """One row of figures for the whole fit, as broom's ``glance``.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> nir = datasets.load_nir()
        >>> fit = fregre_lm(nir, nir.metadata["y_clean"], ncomp=5)
        >>> fit.glance()[["nobs", "r_squared"]].round(4)
           nobs  r_squared
        0   200     0.9263
        """
        return pd.DataFrame([self._printer.statistics(self._trained)])

    def summary(self) -> Any:
        """The long account of the fit. A linear one is laid out as in R.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> fregre_huber(nir, nir.metadata["y_contam"]).summary()
        Robust Functional Linear Model (huber)
        ...
        Converged: True, after ... iterations
        """
        return self._printer.summarise(self._trained)

    def outliers(self, newdata: Any = None, scalar_covariates: Any = None) -> pd.DataFrame:
        """Say which samples are unusual, and in what way.

        Parameters
        ----------
        newdata, scalar_covariates : optional
            New samples to screen against the calibration, as for `predict`.

        Returns
        -------
        DataFrame
            A row for each sample, under its id: ``std_residual``, in standard deviations of the
            clean residuals; ``weight``, from 0 to 1; ``score_distance``, within the components;
            ``orthogonal_distance``, from them; ``kind``, in words; and ``flagged``. The limits
            are in ``attrs["cutoffs"]``. New samples have no weight, and a residual only if a
            formula's data hold their response.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> table = fregre_huber(nir, nir.metadata["y_contam"]).outliers()
        >>> bool(table["flagged"].to_numpy()[nir.metadata["outlier"] == 1].all())
        True
        """
        fit = self._trained
        new = with_own_weights(fit, fit.read(newdata, scalar_covariates, response=True), newdata)
        return training_outliers(fit) if new is None else new_outliers(fit, new)

    def validate(
        self, newdata: Any = None, y: Any = None, scalar_covariates: Any = None
    ) -> Validation:
        """Score the fit on samples that it did not learn from.

        Without `newdata` the whole procedure (the screen, the choice of size, any averaging) is
        repeated in ten outer folds that keep groups together.

        Parameters
        ----------
        newdata, scalar_covariates : optional
            New samples, as for `predict`.
        y : array_like or str, optional
            Their reference values, or the column that holds them. A formula finds them in
            `newdata`, where they must be if its left side transforms them.

        Returns
        -------
        Validation

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> meat = datasets.load_tecator()
        >>> fit = fregre_lm("fat ~ fpc(spectra, 15)", meat[:172])
        >>> round(fit.validate().rpd), round(fit.validate(meat[172:215]).rpd)
        (5, 5)
        """
        return validate(self._trained, newdata, y, scalar_covariates)

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit to a file that `load` opens, in this release and every later one.

        The file is a zip of JSON and .npy, and holds no code: a formula that calls a function of
        your own is refused. A save that fails leaves an earlier file whole.

        Parameters
        ----------
        path : str or Path
            Used as it is; ``.fregre`` is the usual ending.
        data : bool
            False leaves out the training rows. The loaded fit still predicts, gives intervals,
            screens, validates new samples and prints. A kernel model keeps the curves that it
            predicts from.

        Examples
        --------
        >>> import tempfile
        >>> from fregre import datasets, fregre_lm, load
        >>> fit = fregre_lm("fat ~ fpc(spectra, 15)", datasets.load_tecator())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/fat.fregre", data=False)
        ...     str(load(f"{folder}/fat.fregre")) == str(fit)
        True
        """
        if not isinstance(data, bool | np.bool_):
            raise TypeError(f"data must be True or False; got {type(data).__name__}.")
        save(self, self._trained, path, data)

    def transfer(
        self,
        new: Any,
        old: Any = None,
        *,
        y: Any = None,
        method: str = "auto",
        scalar_covariates: Any = None,
    ) -> "TransferredFit":
        """Make a fit for another instrument, from about ten standards measured on it.

        Parameters
        ----------
        new : FData, array_like, DataFrame or dict
            The standards on the new instrument, as for `predict`. Labelled curves may have
            another grid, which must cover that of the fit.
        old : optional
            The same standards on the fit's own instrument, paired by id or index, else by position.
        y : array_like or str, optional
            Their reference values, or the column that holds them. A formula finds them in `new`.
        method : {"auto", "offset", "slope_bias", "pds", "refit"}
            "auto" lets held-out standards choose between "offset" and, with `old`, "pds".
            "offset" takes the mean difference off the curves or, without `old`, the mean error
            off the predictions. "slope_bias" corrects the predictions by a straight line. "pds",
            piecewise direct standardisation, also undoes a wavelength shift, and needs `old`.
            "refit" adds the standards to the training rows, and needs `y`.
        scalar_covariates : array_like, shape (n, q), optional
            Those of the standards.

        Returns
        -------
        TransferredFit
            With intervals and outlier limits for the new instrument. This fit is not changed.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> meat = datasets.load_tecator()
        >>> fit = fregre_lm("fat ~ fpc(spectra, 15)", meat[:172])
        >>> other = meat + 0.2 * (meat.argvals > 930)
        >>> moved = fit.transfer(other[:10], meat[:10])
        >>> round(fit.validate(other[172:215]).rmse), round(moved.validate(other[172:215]).rmse)
        (22, 3)
        """
        parts = transfer(self._trained, new, old, y, scalar_covariates, method)
        return TransferredFit(transferred.Transferred(*parts))

    @abstractmethod
    def plot(self, *arguments: Any, **options: Any) -> Any:
        """Draw the fit. Needs the ``plot`` extra."""

    def _report(self) -> Report:
        return self._printer.short_report(self._trained)

    def __repr__(self) -> str:
        return self._printer.headline(self._trained)

    def __str__(self) -> str:
        return repr(self._report())


class TransferredFit(Fit[transferred.Transferred]):
    """A fit for another instrument, as `Fit.transfer` makes it.

    Its rows are the standards: `y`, `residuals`, `set_aside`, `outliers()` and `validate()` speak
    of them. Without reference values, their `y` is what the first instrument predicted.

    Attributes
    ----------
    method : str
        That of the fit that it was made from.
    transfer_method : str

    Examples
    --------
    >>> from fregre import datasets, fregre_lm
    >>> meat = datasets.load_tecator()
    >>> fregre_lm("fat ~ spectra", meat).transfer(1.02 * meat[:10], meat[:10], method="pds")
    <TransferredFit lm: by pds, from 10 standards>
    """

    transfer_method = Field()
    _printer = transferred

    def plot(self, ax: Any = None) -> Any:
        """The standards, each predicted by a transfer without it. Needs the ``plot`` extra."""
        return self.validate().plot(ax)


def unwrap(model: Any, name: str = "model") -> Trained:
    """The workings of what a user passed as a fit."""
    if isinstance(model, Fit):
        return model._trained
    raise TypeError(
        f"{name} must be a fit, such as the result of fregre_huber; got {type(model).__name__}."
    )


def unwrap_linear(model: Any, name: str = "model") -> TrainedLinear:
    """The workings of what a user passed as a fit, where only a linear model will do."""
    fit = unwrap(model, name)
    if isinstance(fit, transferred.Transferred):
        raise TypeError("This needs a linear model. Use the fit that the transfer was made from.")
    if not isinstance(fit, TrainedLinear):
        raise TypeError(
            f"This needs a linear model, and fregre_{fit.method} gives none. Fit one with "
            "fregre_robust, or with fregre_lm."
        )
    return fit
