"""What users can do with any fit, and the fit that a transfer returns."""

import os
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fregre.archive.saving import save
from fregre.archive.summary import StoredSummary, summary_state
from fregre.archive.training import training_state
from fregre.arguments import one_of
from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration, read_rows
from fregre.core.deferred import deferrable, later
from fregre.core.references import tables_in, with_own_weights
from fregre.core.saved import to_state
from fregre.core.training import Training
from fregre.design.states import State
from fregre.display.report import Printable, Report
from fregre.errors import NoDataError
from fregre.results.augment import augmented
from fregre.results.equation import equation
from fregre.results.given import read_weights
from fregre.results.outliers import new_outliers, training_outliers
from fregre.results.plots import SamplePanels, plot_panels
from fregre.results.printouts import Printer
from fregre.results.report import PANELS, chapter_of, write_report
from fregre.results.transferred import TransferAnalysis, TransferPrinter, standards_state
from fregre.results.validating import (
    read_levels,
    transform_of,
    validate_in_outer_folds,
    validate_on,
)
from fregre.results.validation import Validation
from fregre.transfer.procedure import transfer


class Attribute:
    """A read-only attribute of a fit, computed by a function of the fit."""

    is_saved = False

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.lstrip("_")

    def __get__(self, fit: "Fit | None", owner: type) -> Any:
        if fit is None:
            return self
        if fit._stored is not None and self.name in fit._stored.figures:
            return copy(fit._stored.figures[self.name])
        value = self._compute(fit)
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
        return value

    def __set__(self, fit: "Fit", value: Any) -> None:
        raise AttributeError(f"The {self.name} of a fit cannot be changed. Fit again.")


class Figure(Attribute):
    """An attribute that says nothing of any one row, so that a file without data keeps it too."""

    is_saved = True


def per_sample(label: str, compute: Callable[[Any], Any]) -> Any:
    """An attribute with a value for each training row: a Series named `label` for pandas input."""

    def labelled(fit: "Fit") -> Any:
        values = compute(fit)
        return None if values is None else fit._training.label(values, label)

    return Attribute(labelled)


def _groups(fit: "Fit") -> Any:
    labels = fit._training.call.group_labels
    return fit._training.groups if labels is None else np.array(labels)


class Fit(Printable):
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
    method, call : str
    formula : str or None
    """

    fitted_values = per_sample("fit", lambda fit: fit._training.fitted_values)
    residuals = per_sample("residual", lambda fit: fit._training.residuals)
    prior_weights = per_sample("prior_weight", lambda fit: fit._training.prior_weights)
    groups = per_sample("group", _groups)
    y = Attribute(lambda fit: fit._training.label(fit._training.y, fit._calibration.response))
    set_aside = Attribute(lambda fit: fit._training.set_aside)
    method = Attribute(lambda fit: fit._calibration.method)
    formula = Attribute(lambda fit: fit._calibration.formula)
    call = Attribute(lambda fit: fit._printer.call())
    r_squared = Figure(lambda fit: fit._training.r_squared)
    nobs = Figure(lambda fit: fit._training.nobs)
    n_dropped = Figure(lambda fit: fit._training.n_dropped)
    _n_samples = Figure(lambda fit: fit._training.n_groups if fit._live else fit.nobs)

    # A method's own class of fit names the parts that it has written for itself.
    _analysis_type: ClassVar[type[Analysis]] = Analysis
    _printer_type: ClassVar[type[Printer]] = Printer
    # A report shows those of these panels that the fit can draw.
    _reported_panels: ClassVar[tuple[str, ...]] = PANELS

    _calibration: Calibration = deferrable()
    _live: Any = deferrable()

    def __init__(
        self,
        calibration: Calibration,
        analysis: Analysis | None = None,
        stored: StoredSummary | None = None,
    ) -> None:
        """A fit has either the `analysis` of its training, or the summary `stored` in its place."""
        self._calibration, self._live, self._stored = calibration, analysis, stored

    @classmethod
    def _of(cls, training: Training[Any]) -> Self:
        analysis = cls._analysis_type.of(training)
        analysis.check()
        return cls(later(analysis.calibration), analysis)

    @property
    def _analysis(self) -> Any:
        if self._live is None:
            raise NoDataError(
                "This needs the training data, and this fit was saved with data=False. It can "
                "predict, screen and validate new samples."
            )
        return self._live

    @property
    def _training(self) -> Training[Any]:
        return self._analysis.training

    @property
    def _printer(self) -> Printer | StoredSummary:
        return self._stored or self._printer_type(self._analysis)

    def _read(self, newdata: Any, covariates: Any, **how: Any) -> Any:
        """New rows with their prior weights, if they have any; None for the training rows."""
        new = read_rows(self._calibration.reader, newdata, covariates, **how)
        return with_own_weights(self._calibration, new, newdata)

    def predict(
        self,
        newdata: Any = None,
        scalar_covariates: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
        back_transform: bool = False,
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
        back_transform : bool
            For ``log(y) ~`` or ``sqrt(y) ~``, give predictions and limits in the units of y. The
            prediction is then the median of y, not its mean.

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
        calibration = self._calibration
        if transform := transform_of(calibration, back_transform):
            options = {"interval": interval, "level": level, "weights": weights}
            return transform.inverse(self.predict(newdata, scalar_covariates, **options))
        if interval is None:
            new = read_rows(calibration.reader, newdata, scalar_covariates, keep_gaps=True)
            if new is None:
                return self.fitted_values.copy()
            values = calibration.model.predict(new.data)
            values[np.isinf(values)] = np.nan
            calibration.warn_if_extrapolated(values)
            return new.label(values, "fit")
        one_of("interval", interval, ["confidence", "prediction"])
        new, columns = self._read(newdata, scalar_covariates), ["fit", "lwr", "upr"]
        data = None if new is None else new.data
        if weights is not None:
            rows = self._training.samples if new is None else new
            tables = self._training.call.columns if new is None else tables_in(newdata)
            data = replace(rows.data, weights=read_weights(rows, weights, tables))
        if data is None:
            limits = self._analysis.intervals(interval, level)
        else:
            limits = calibration.intervals(data, interval, level)
            calibration.warn_if_extrapolated(limits[:, 0])
        if new is None:
            return pd.DataFrame(limits, self._training.index, columns)
        return pd.DataFrame(new.restore(limits), new.index, columns)

    def equation(self, preprocessed: bool = False) -> pd.DataFrame:
        """The coefficients of a linear fit, for an instrument or a spreadsheet.

        Parameters
        ----------
        preprocessed : bool
            By default the coefficients apply to the curves as measured, with the formula's linear
            steps folded in, and a nonlinear step such as `snv` raises an error. With True they
            apply to the curves after all the formula's steps.

        Returns
        -------
        DataFrame
            ``term``, ``argval`` and ``coefficient`` of the intercept, of each grid point in the
            fit's order, and of each covariate column. Their dot product with 1, the curve and
            those columns is the prediction.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> meat = datasets.load_tecator()
        >>> fit = fregre_lm("fat ~ fpc(savgol(spectra, deriv=2), 8)", meat)
        >>> b = fit.equation()["coefficient"].to_numpy()
        >>> bool(abs(b[0] + meat.data @ b[1:] - fit.predict(meat)).max() < 1e-9)
        True
        """
        return equation(self._calibration, preprocessed)

    def beta_integral(self, *arguments: Any, **keywords: Any) -> pd.DataFrame:
        """Only a fit that has standard errors for β(t), such as `FregreRobust`, can do this."""
        kind = "transferred" if hasattr(type(self), "transfer_method") else f"fregre_{self.method}"
        raise TypeError(
            f"beta_integral() needs standard errors for β(t), which this {kind} fit does not have. "
            "Call it on a fit of fregre_lm, fregre_robust or fregre_glm, before any transfer."
        )

    def _augmented(
        self, newdata: Any, covariates: Any, level: float, limits: Any, back_transform: bool
    ) -> pd.DataFrame:
        return augmented(self, newdata, covariates, level, limits, back_transform)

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
        return pd.DataFrame([self._printer.statistics()])

    def summary(self) -> Any:
        """A full description of the fit. That of a linear fit is laid out as in R.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> fregre_huber(nir, nir.metadata["y_contam"]).summary()
        Robust Functional Linear Model (huber)
        ...
        Converged: True, after ... iterations
        """
        return self._printer.summary()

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
            formula's data hold their response. They also have ``band_distance``, for a foreign
            band where the model looks, and under PLS ``pca_distance``; both have the limit 1.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> table = fregre_huber(nir, nir.metadata["y_contam"]).outliers()
        >>> bool(table["flagged"].to_numpy()[nir.metadata["outlier"] == 1].all())
        True
        """
        new = self._read(newdata, scalar_covariates, response=True)
        if new is None:
            return training_outliers(self._analysis)
        return new_outliers(self._calibration, new)

    def validate(
        self,
        newdata: Any = None,
        y: Any = None,
        scalar_covariates: Any = None,
        *,
        by: Any = None,
        back_transform: bool = False,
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
        by : str or array_like of shape (n,), optional
            A column, such as the batch, or a label for each row. Each level gets its own figures.
        back_transform : bool
            For ``log(y) ~`` or ``sqrt(y) ~``, score the predictions in the units of y.

        Returns
        -------
        Validation

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> meat = datasets.load_tecator()
        >>> fit = fregre_lm("fat ~ fpc(spectra, 15)", meat[:172])
        >>> round(fit.validate().rpd), round(fit.validate(meat[172:215]).rpd)
        (4, 5)
        """
        transform = transform_of(self._calibration, back_transform)
        if newdata is not None:
            training, new = self._live and self._training, (newdata, y, scalar_covariates)
            return validate_on(self._calibration, training, *new, by, transform, self._n_samples)
        if y is not None or scalar_covariates is not None:
            raise ValueError(
                "y or scalar_covariates was given without newdata. Pass the curves too."
            )
        call, groups = self._training.call, self._training.data_for_folds.groups
        levels = read_levels(call.samples, by, call.columns)
        return self._cross_validation(groups=groups, levels=levels, transform=transform)

    def _cross_validation(self, **options: Any) -> Validation:
        return validate_in_outer_folds(self._analysis, **options)

    def report(
        self,
        path: str | os.PathLike[str],
        newdata: Any = None,
        y: Any = None,
        scalar_covariates: Any = None,
    ) -> None:
        """Write one HTML page with the model, its data, its outliers, its validation and figures.

        The page needs no other file and holds no script. It replaces an earlier file whole or not
        at all. Without the ``plot`` extra it has no figures, and a warning says so.

        Parameters
        ----------
        path : str or Path
        newdata, y, scalar_covariates : optional
            Samples to validate on, as for `validate`. Without them the fit is cross-validated,
            which repeats it ten times. Samples without reference values are only predicted.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> from fregre import datasets, fregre_pls
        >>> meat = datasets.load_tecator()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "fat.html")
        ...     fregre_pls("fat ~ spectra", meat[:172]).report(path, meat[172:215])
        ...     "Validation of fat" in path.read_text(encoding="utf-8")
        True
        """
        chapter = chapter_of(self, newdata, y, scalar_covariates)
        write_report(path, {self._calibration.response: chapter})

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
        save(path, self._state(data))

    def _state(self, data: bool) -> State:
        if not isinstance(data, bool | np.bool_):
            raise TypeError(f"data must be True or False; got {type(data).__name__}.")
        content = {"calibration": to_state(self._calibration)}
        if self._stored is not None:
            return content | {"record": self._stored.state}
        if data:
            return content | self._rows_state()
        declared = (each for cls in type(self).__mro__[::-1] for each in vars(cls).values())
        saved = (each for each in declared if getattr(each, "is_saved", False))
        figures = {each.name: each.__get__(self, type(self)) for each in saved}
        return content | {"record": summary_state(figures, self._printer, type(self).__name__)}

    def _rows_state(self) -> State:
        return {"training": training_state(self._analysis)}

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
        calibration, standards, outcome = transfer(
            self._calibration, self._live, new, old, y, scalar_covariates, method
        )
        return TransferredFit(calibration, TransferAnalysis(calibration, standards, outcome))

    def plot(self, which: str | Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """Draw "fitted", "residuals", "qq", "outliers" or "distances"; by default the first two.

        Returns the axes if `which` is one name, else the figure. Needs the ``plot`` extra.
        """
        panels = SamplePanels(self._analysis).by_name()
        return plot_panels(panels, which or ("fitted", "residuals"), ax)

    def _report(self) -> Report:
        return self._printer.short_report()

    def __repr__(self) -> str:
        return self._printer.headline(type(self).__name__)

    def __str__(self) -> str:
        return repr(self._report())


class TransferredFit(Fit):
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

    transfer_method = Figure(lambda fit: fit._analysis.outcome.method)
    _printer_type, _reported_panels = TransferPrinter, ()

    def _cross_validation(self, **options: Any) -> Validation:
        return self._analysis.validation(**options)

    def _rows_state(self) -> State:
        return {"standards": standards_state(self._analysis)}

    def plot(self, ax: Any = None) -> Any:
        """The standards, each predicted by a transfer without it. Needs the ``plot`` extra."""
        return self.validate().plot(ax)


def as_fit(model: Any, name: str = "model") -> Fit:
    """What a user passed as a fit, checked."""
    if isinstance(model, Fit):
        return model
    if isinstance(model, Mapping) and isinstance(first := next(iter(model), None), str):
        raise TypeError(
            f"{name} must be the fit of one response. Pick one of {list(model)}, as in "
            f"fits[{first!r}]."
        )
    raise TypeError(
        f"{name} must be a fit, such as the result of fregre_huber; got {type(model).__name__}."
    )


def training_of(model: Any, name: str = "model") -> Training[Any]:
    return as_fit(model, name)._training
