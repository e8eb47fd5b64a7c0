"""The result of every linear fit."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from fregre.core.training import Training
from fregre.curves import FData, fdata
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.bands import beta_integral, beta_table
from fregre.methods.linear.hypotheses import coefficient_table
from fregre.methods.linear.model import LinearModel
from fregre.methods.linear.plots import plot_fit
from fregre.methods.linear.printouts import LinearPrinter
from fregre.numerics.arrays import Array
from fregre.numerics.tails import t_critical
from fregre.results.fit import Attribute, Figure, Fit, as_fit, per_sample


def _ncomp(model: LinearModel) -> Any:
    inputs = model.design.layout.functionals
    counts = {each.name: None if each.basis.is_penalised else each.ncomp for each in inputs}
    return counts if len(counts) > 1 else next(iter(counts.values()), 0)


def _fpca(model: LinearModel) -> str:
    bases = (each.basis for each in model.design.layout.functionals)
    return next((basis.method for basis in bases if basis.is_principal), "classical")  # type: ignore[attr-defined]


def _beta_se(analysis: LinearAnalysis) -> Array:
    errors = analysis.covariance.beta_std_errors(analysis.model.effect())
    return errors[0] if len(errors) == 1 else errors


def _scalar_covariates(training: Training[LinearModel]) -> Array | None:
    return training.call.data.scalars if training.call.data.scalars.size else None


class CoefficientFit(Fit):
    """What linear and generalised linear fits share. `FregreRobust` documents the attributes."""

    _analysis_type, _printer_type = LinearAnalysis, LinearPrinter

    coefficients = Attribute(lambda fit: fit._model.coefficients)
    intercept = Figure(lambda fit: float(fit.coefficients[0]) * fit._calibration.layout.intercept)
    gamma = Figure(lambda fit: fit._model.scalar_coefficients)
    ncomp = Figure(lambda fit: _ncomp(fit._model))
    fpca = Figure(lambda fit: _fpca(fit._model))
    fpca_mean = Attribute(lambda fit: fit._model.projection(0).mean)
    fpca_rotation = Attribute(lambda fit: fit._model.projection(0).rotation)

    std_errors = Figure(lambda fit: fit._analysis.hypotheses.std_errors)
    covariance = Figure(lambda fit: fit._analysis.hypotheses.covariance)
    vcov = Figure(lambda fit: fit._analysis.covariance.name)
    _coefficient_df = Figure(lambda fit: fit._analysis.hypotheses.df)
    # A file without data that has no such figure reports its coefficients.
    _estimates = Figure(
        lambda fit: fit.coefficients if fit._stored else fit._analysis.hypotheses.estimates
    )
    beta_se = Attribute(lambda fit: _beta_se(fit._analysis))

    aic = Figure(lambda fit: fit._analysis.criteria.get("aic"))
    bic = Figure(lambda fit: fit._analysis.criteria.get("bic"))
    edf = Figure(lambda fit: fit._analysis.estimate.edf)
    df_residual = Figure(lambda fit: fit._analysis.estimate.df_residual)
    is_exact = Figure(lambda fit: fit._analysis.estimate.is_exact)
    iterations = Figure(lambda fit: int(fit._analysis.estimate.solution.iterations))
    converged = Figure(lambda fit: fit._training.learned.converged)

    scores = Attribute(lambda fit: fit._training.features[:, : fit._model.columns.offsets[-1]])
    scalar_covariates = Attribute(lambda fit: _scalar_covariates(fit._training))

    @property
    def _model(self) -> LinearModel:
        return cast(LinearModel, self._calibration.model)

    @property
    def fdataobj(self) -> FData:
        fit, samples = self._training, self._training.samples
        functional, ids = fit.layout.functionals[0], samples.own_ids and samples.own_ids()
        curves = fit.model.design.curves(samples.data, 0)
        names = dict(functional.axis_names)
        return fdata(curves, functional.grid, names=names, id=samples.of_complete(ids))

    @property
    def beta_t(self) -> FData:
        return self.beta()

    def beta(self, term: str | None = None) -> FData:
        """The coefficient curve of one functional term.

        Parameters
        ----------
        term : str, optional
            The name of the curves, or a term as `summary` prints it. By default the first.

        Returns
        -------
        FData
            One curve; for an interaction, one for each of its columns. With ``degree=2`` it is
            the slope at the mean curve.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> nir = datasets.load_nir()
        >>> fregre_lm(nir, nir.metadata["y_clean"], ncomp=3).beta().data.shape
        (1, 100)
        """
        return beta_curve(self._model, term)

    def beta_table(
        self, term: str | None = None, level: float = 0.95, *, conditional: bool = False
    ) -> pd.DataFrame:
        """One term's β(t) with a pointwise band for the true curve.

        The band allows for the part of β(t) that the components leave out or the penalty smooths
        away. It holds `level` of the grid points on average, and fewer at a sharp peak.

        Parameters
        ----------
        term : str, optional
            As for `beta`.
        level : float
        conditional : bool
            Give β ± t·`beta_se` instead. That holds the components fixed, so it is a band for the
            part of β(t) in their span alone. For a `smooth` term the two bands are the same.

        Returns
        -------
        DataFrame
            A row for each grid point: ``t``, ``beta``, ``std_error``, ``lower`` and ``upper``.
            ``std_error`` is the root mean square error that the band rests on. For an
            interaction, ``label`` names the curve.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> nir = datasets.load_nir()
        >>> list(fregre_lm(nir, nir.metadata["y_clean"], ncomp=3).beta_table())
        ['t', 'beta', 'std_error', 'lower', 'upper']
        """
        return beta_table(self._analysis, term, level, conditional)

    def beta_integral(
        self,
        start: float | None = None,
        end: float | None = None,
        *,
        term: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The integral of β(t) over a region, with a confidence interval and a test.

        The integral is the change in y when a curve is raised by 1 throughout the region. The data
        often determine it well even where the band for β(t) includes zero at every point. The
        standard error allows for the part of β(t) that the fit leaves out or smooths away.

        Parameters
        ----------
        start, end : float, optional
            The limits of the region in the units of the grid, in either order. By default they are
            the least and the greatest grid point. Gaps in the grid count for nothing.
        term : str, optional
            As for `beta`.
        level : float
            The coverage of the interval.

        Returns
        -------
        DataFrame
            One row of ``estimate``, ``std_error``, ``lower``, ``upper`` and ``p_value``. An
            interaction has a row for each of its curves.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> nir = datasets.load_nir()
        >>> list(fregre_lm(nir, nir.metadata["y_clean"], ncomp=3).beta_integral())
        ['estimate', 'std_error', 'lower', 'upper', 'p_value']
        """
        return beta_integral(self._analysis, start, end, term, level)

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Confidence intervals, a row for each coefficient, as R's ``confint``.

        Examples
        --------
        >>> from fregre import datasets, fregre_lm
        >>> nir = datasets.load_nir()
        >>> fregre_lm(nir, nir.metadata["y_clean"], ncomp=1).conf_int().round(2)
                     lower  upper
        (Intercept)   1.14   1.25
        PC1           0.16   0.18
        """
        margin = np.array([t_critical(level, df) for df in self._coefficient_df]) * self.std_errors
        limits = {"lower": self._estimates - margin, "upper": self._estimates + margin}
        return pd.DataFrame(limits, self._model.columns.names)

    def tidy(self, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
        """The coefficient table, a row for each coefficient, as broom's ``tidy``.

        With `conf_int`, the columns ``conf_low`` and ``conf_high`` hold intervals at `conf_level`.

        A fit whose size, directions or penalty were chosen from y leaves out part of a curve's
        effect, which biases the coefficient of any term that is correlated with the curve. In that
        case this table, `summary` and `conf_int` report a larger refit that is free of the bias,
        and their estimates differ from the `coefficients` that make the predictions.

        Examples
        --------
        >>> from fregre import datasets, fregre_l1
        >>> nir = datasets.load_nir()
        >>> list(fregre_l1(nir, nir.metadata["y_contam"]).tidy())
        ['term', 'estimate', 'std_error', 'statistic', 'p_value']
        """
        table = coefficient_table(
            self._model.columns.names,
            self._estimates,
            self.std_errors,
            self._coefficient_df,
            self.is_exact,
        )
        if conf_int:
            table[["conf_low", "conf_high"]] = self.conf_int(conf_level).to_numpy()
        return table

    def plot(
        self,
        which: str | Sequence[str] | None = None,
        *,
        term: str | None = None,
        level: float = 0.95,
        conditional: bool = False,
        components: Any = None,
        color: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw the fit. Needs the ``plot`` extra.

        Parameters
        ----------
        which : str or list of str, optional
            Any of "beta", "fitted", "residuals", "weights", "qq", "outliers", "distances",
            "scores", "loadings" (or "components") and "cv". By default the first four, with "qq"
            in place of weights that are all equal.
        term : str, optional
            The functional term of "beta", "scores" and "loadings".
        level : float
            The coverage of the band around β(t).
        conditional : bool
            Draw only the inner band, which holds the components fixed; see `beta_table`.
        components : sequence of int, optional
            Those of "scores" or "loadings", counted from 1, as in ``components=(1, 3)``.
        color : str or array_like of shape (n,), optional
            A column, or a number or a label for each sample, to colour "scores" by.
        ax : matplotlib Axes, optional
            Where to draw; an array of them for several panels.

        Returns
        -------
        Axes or Figure
            The axes if `which` is one name, else the figure.

        Examples
        --------
        >>> from fregre import datasets, fregre_huber
        >>> nir = datasets.load_nir()
        >>> len(fregre_huber(nir, nir.metadata["y_contam"]).plot().axes)
        4
        """
        return plot_fit(
            self._analysis, which, term, level, ax, components, color, conditional=conditional
        )


class FregreRobust(CoefficientFit):
    """A fitted regression of a number on curves, whatever its loss.

    The model is ŷ = a + ∫(x(t) − μ(t)) β(t) dt + zᵀγ, with β smooth or in the span of the leading
    components. Values for each sample are arrays, or Series if the fit was given pandas objects.

    Attributes
    ----------
    intercept : float
        a, which belongs to centred curves and uncentred covariates.
    coefficients, std_errors : ndarray, shape (p,)
        Intercept first, then each term's columns. `tidy` gives their names. The standard errors
        belong to the estimates in `tidy`, which allow for terms that are correlated with a curve.
    covariance : ndarray, shape (p, p)
        Of the coefficients, of the kind that `vcov` names, with the components held fixed.
    vcov : {"classical", "HC3", "cluster"}
    gamma : ndarray, shape (q,)
        The coefficients of the scalar covariates.
    beta_t : FData
        β(t) in the units of the grid. With several functional terms, the first: see `beta`.
    beta_se : ndarray, shape (m,)
        Pointwise standard errors of `beta_t`, with the components held fixed. For a band that
        holds the true curve, use `beta_table`.
    fitted_values, residuals, y : shape (n,)
    weights : shape (n,)
        The final weights of the loss: from 0 to 1, but 1 / abs(residual) for L1 and quantiles.
    scale : float
        The scale of the residuals that the loss used; 0 if most samples fit exactly.
    residual_se : float
        The standard deviation of a regular sample's error, which prediction intervals use. It
        comes from cross-validation if y was used to select the model, or if there are groups.
    r_squared, r_squared_adj : float
        1 − RSS/TSS without weights, so a robust fit to bad responses can make it negative.
    r_squared_robust : float
        The same with τ-scales, which cap each deviation at three MADs. If most responses tie
        there is no such scale, and it is `r_squared`.
    aic, bic, gcv : float or None
        As fdars defines them, for least squares alone. With groups or PLS those formulas do not
        hold, so `aic` and `bic` are None and `gcv` is the squared RMSECV.
    ncomp : int, None or dict
        The components used; with several functional terms, by name. None for a `smooth` term,
        whose coefficients and scores belong to its knots.
    edf : float
        The effective degrees of freedom: the number of coefficients, unless some are penalised.
    scores : ndarray, shape (n, K)
    fpca_mean, fpca_rotation : ndarray, shapes (m,) and (m, K)
        μ and the components of the first functional term.
    method, fpca, call : str
    k, tau : float or None
        Huber's constant; the quantile.
    iterations : int
    converged, is_exact : bool
    fdataobj : FData
        The training curves of the first functional term, after preprocessing.
    scalar_covariates : ndarray of shape (n, q), or None
    set_aside : ndarray of bool, shape (n,)
        The rows that `fregre_robust` did not learn from.
    groups, prior_weights : shape (n,), or None
        As given or, for groups, as found.
    formula : str or None
    nobs, n_dropped, df_residual : int
        Rows used; rows that a formula dropped for missing values; degrees of freedom.

    Examples
    --------
    >>> from fregre import datasets, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> fit
    <FregreRobust huber: 200 samples, ncomp=5, robust R-squared 0.8965>
    """

    residual_se = Figure(lambda fit: fit._analysis.residual_se)
    r_squared_adj = Figure(lambda fit: fit._analysis.r_squared_adj)
    r_squared_robust = Figure(lambda fit: fit._analysis.estimate.r_squared_robust)
    gcv = Figure(lambda fit: fit._analysis.criteria.get("gcv"))
    scale = Figure(lambda fit: fit._analysis.estimate.scale)
    k = Figure(lambda fit: fit._training.settings.get("k"))
    tau = Figure(lambda fit: getattr(fit._training.learner.loss, "tau", None))
    weights = per_sample(
        "weight", lambda fit: fit._training.of_all_rows(fit._analysis.estimate.solution.weights)
    )


def beta_curve(model: LinearModel, term: str | None) -> FData:
    """The β(t) of one term, with the quadrature by which the model integrates."""
    effect = model.effect(term)
    functional = model.design.layout.functionals[effect.functional]
    names = {**functional.axis_names, "main": f"β(t) of {effect.name}", "ylab": "β(t)"}
    ids = [label or functional.name for label in effect.labels]
    beta = fdata(model.beta(effect), functional.grid, names=names, id=ids)
    return beta.with_quadrature(model.projection(effect.functional).quadrature)


def linear_fit(model: Any, name: str = "model", any_link: bool = False) -> Any:
    """What a user passed as a fit, where only one with a `LinearModel` will do."""
    fit = as_fit(model, name)
    if isinstance(fit._calibration.model, LinearModel):
        if fit._calibration.model.has_link and not any_link:
            raise TypeError(
                f"This needs a prediction that is linear in the curves, and fregre_{fit.method} "
                "has a link function. Use fregre_pdp, fregre_ale or the fit's own methods."
            )
        return fit
    if fit._calibration.classes:
        raise TypeError("This needs one linear model, not an average for classes. Use fregre_glm.")
    if hasattr(type(fit), "transfer_method"):
        raise TypeError("This needs a linear model. Use the fit that the transfer was made from.")
    raise TypeError(
        f"This needs a linear model, and fregre_{fit.method} gives none. Fit one with "
        "fregre_auto(linear=True), fregre_robust or fregre_lm."
    )


def linear_analysis_of(model: Any, name: str = "model", any_link: bool = False) -> LinearAnalysis:
    """The same, where the coefficients must also have a covariance."""
    fit = linear_fit(model, name, any_link)
    if not isinstance(fit._analysis, LinearAnalysis):
        raise TypeError(
            f"This needs a fit on components or a smooth term, and fregre_{fit.method} gives "
            "none, even with linear=True. Fit one with fregre_robust, or with fregre_lm."
        )
    return fit._analysis
