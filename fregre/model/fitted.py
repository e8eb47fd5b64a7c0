"""The numbers of a fit. Each is computed when it is first asked for."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, fdata
from fregre.design.columns import Columns, Effect
from fregre.design.data import Call, Samples
from fregre.design.layout import Layout
from fregre.model.engine import Learned, Model, Recipe, RefitEngine
from fregre.model.methods import Method
from fregre.model.metrics import r_squared
from fregre.model.selection import ErrorCurve
from fregre.numerics.arrays import Array, CurveMatrix, Mask
from fregre.numerics.linalg.blocks import SMALL_BYTES, is_lazy
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.least_squares import criteria
from fregre.numerics.scales import clean_spread, median, tau_scale
from fregre.numerics.tails import Tails


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def _is_borrowed(curves: CurveMatrix) -> bool:
    """Whether a fit refers to the user's curves, because a copy of them would be costly."""
    return is_lazy(curves) or curves.nbytes > SMALL_BYTES


class FittedModel:
    """The fields of `FregreRobust`, which documents them."""

    def __init__(
        self,
        training: Call,
        method: Method,
        recipe: Recipe,
        learned: Learned,
        cv: ErrorCurve | None = None,
    ) -> None:
        curves = tuple(c if _is_borrowed(c) else c.copy() for c in training.data.curves)
        samples = training.samples.with_data(curves=curves)
        self._training = replace(training, layout=recipe.layout, samples=samples)
        self._learned = learned
        self._method = method
        self.recipe = recipe
        self.cv = cv

    # What the other parts of the package build on.

    @property
    def model(self) -> Model:
        return self._learned.model

    @property
    def layout(self) -> Layout:
        return self.recipe.layout

    @property
    def columns(self) -> Columns:
        return self.model.design.columns

    @property
    def features(self) -> Array:
        """(n, F): the scores and the coded scalar columns of the training rows."""
        return _read_only(self._learned.features)

    @property
    def training(self) -> Call:
        """The training data. Borrowed curves are checked first, at the cost of one pass."""
        if any(_is_borrowed(curves) for curves in self._training.data.curves):
            spread = np.abs(self.features).max(axis=0)
            try:
                change = np.abs(self.model.design.features(self._training.data) - self.features)
                unchanged = bool((change.max(axis=0) <= 1e-7 * spread).all())
            except ValueError:
                unchanged = False
            if not unchanged:
                raise RuntimeError(
                    "The training curves were edited after the fit. A fit refers to curves of "
                    f"over {SMALL_BYTES >> 20} MB instead of copying them, and this result needs "
                    "them as they were. Fit again, or fit to a copy."
                )
        return self._training

    @property
    def engine(self) -> RefitEngine:
        """Refits this model, with the `ncomp` it ended with, on rows of the training data."""
        return RefitEngine(self.recipe, self.training.data, self._training.data.y)

    def read(self, newdata: Any, scalar_covariates: Any = None, response: bool = False) -> Samples:
        """New data as arrays, read the way the training data were."""
        return self._training.reader.read(newdata, scalar_covariates, response=response)

    def label(self, values: Array, name: str) -> Any:
        """A value for each training row: under the caller's index, if there was one."""
        index = self._training.samples.of_complete(self._training.samples.index)
        return (
            _read_only(values) if index is None else pd.Series(values, index, name=name, copy=True)
        )

    @cached_property
    def ids(self) -> pd.Index:
        """What the training samples are called in tables and figures."""
        return self._training.samples.of_complete(self._training.samples.ids)

    @cached_property
    def _residuals(self) -> Array:
        if self._learned.kept is None:
            return self._learned.solution.residuals
        return self._training.data.y - self.model.predict_features(self.features)

    def _of_all_rows(self, kept_values: Array) -> Array:
        if self._learned.kept is None:
            return kept_values
        values = np.zeros(self.nobs)
        values[self._learned.kept] = kept_values
        return values

    @cached_property
    def unit_weights(self) -> Array:
        """How far each training row is trusted, from 0 to 1, for any loss."""
        weights = self.recipe.estimator.unit_weights(self._learned.solution)
        return _read_only(self._of_all_rows(weights / max(weights.max(), 1e-300)))

    @cached_property
    def set_aside(self) -> Mask:
        """A mask of the rows that `fregre_robust` did not learn from."""
        return _read_only(self._of_all_rows(np.ones(len(self._learned.problem.y))) == 0)

    @property
    def floor(self) -> float:
        """The size below which a residual is rounding error."""
        return self._learned.problem.floor

    @cached_property
    def _basis_covariance(self) -> Array:
        problem = self._learned.problem
        with one_thread:
            return self.recipe.estimator.covariance(
                problem.factored.basis, self._learned.solution, problem.floor
            )

    @cached_property
    def joint_covariance(self) -> Array:
        """The covariance of the coefficients that tests of whole terms use."""
        problem = self._learned.problem
        with one_thread:
            of_basis = self.recipe.estimator.joint_covariance(
                problem.factored.basis, self._learned.solution, problem.floor
            )
        return problem.factored.inverse @ of_basis @ problem.factored.inverse.T

    @property
    def freedom(self) -> int:
        """Degrees of freedom of an estimate over its standard error."""
        return self.recipe.estimator.freedom(*self._learned.problem.factored.basis.shape)

    def fit_variance(self, features: Array) -> Array:
        """The variance (n,) of the fitted value at each row of `features`."""
        rows = self.model.design.expand(features) @ self._learned.problem.factored.inverse
        return np.maximum(np.vecdot(rows @ self._basis_covariance, rows), 0)

    @cached_property
    def clean_errors(self) -> tuple[float, float, int]:
        """Centre, standard deviation and degrees of freedom of the errors of clean samples."""
        return clean_spread(self._learned.solution.residuals, len(self.columns), self.floor)

    @cached_property
    def tails(self) -> Tails:
        if not self.recipe.is_robust:
            return Tails()
        return Tails.learn(self._learned.solution.residuals, len(self.columns), self.floor)

    # The fields that users read.

    @property
    def method(self) -> str:
        return self._method.name

    @property
    def fpca(self) -> str:
        return self.recipe.fpca

    @property
    def k(self) -> float | None:
        return self.recipe.estimator.settings.get("k", np.inf) if self.method == "huber" else None  # type: ignore[return-value]

    @property
    def tau(self) -> float | None:
        return getattr(self.recipe.estimator, "tau", None)

    @property
    def formula(self) -> str | None:
        return self._training.formula

    @property
    def response(self) -> str:
        return self._training.response

    @property
    def nobs(self) -> int:
        return len(self._training.data.y)

    @property
    def n_dropped(self) -> int:
        complete = self._training.samples.complete
        return 0 if complete is None else len(complete) - self.nobs

    @property
    def df_residual(self) -> int:
        return len(self._learned.problem.y) - len(self.columns)

    @property
    def ncomp(self) -> Any:
        names = [functional.name for functional in self.layout.functionals]
        ncomps = self.columns.ncomps
        return ncomps[0] if len(ncomps) == 1 else dict(zip(names, ncomps, strict=True))

    @property
    def iterations(self) -> int:
        return int(self._learned.solution.iterations)

    @property
    def converged(self) -> bool:
        return bool(self._learned.solution.converged)

    @property
    def scale(self) -> float:
        return float(self._learned.solution.scale)

    @cached_property
    def is_exact(self) -> bool:
        return self.scale == 0 or bool(np.abs(self._residuals).max() <= self.floor)

    @property
    def coefficients(self) -> Array:
        return _read_only(self.model.coefficients)

    @property
    def intercept(self) -> float:
        return float(self.coefficients[0]) if self.layout.intercept else 0.0

    @property
    def gamma(self) -> Array:
        scalar = self.columns.components_needed.sum(axis=1) == 0
        scalar[0] &= not self.layout.intercept
        return self.coefficients[scalar]

    @cached_property
    def covariance(self) -> Array:
        inverse = self._learned.problem.factored.inverse
        return _read_only(inverse @ self._basis_covariance @ inverse.T)

    @property
    def std_errors(self) -> Array:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    @property
    def y(self) -> Any:
        return self.label(self._training.data.y, self.response)

    @property
    def fitted_values(self) -> Any:
        return self.label(self._fitted, "fit")

    @cached_property
    def _fitted(self) -> Array:
        return self.model.predict_features(self.features)

    @property
    def residuals(self) -> Any:
        return self.label(self._residuals, "residual")

    @property
    def weights(self) -> Any:
        return self.label(self._of_all_rows(self._learned.solution.weights), "weight")

    @property
    def scores(self) -> Array:
        return self.features[:, : self.columns.offsets[-1]]

    @property
    def r_squared(self) -> float:
        return r_squared(self._training.data.y, self._residuals)

    @property
    def r_squared_adj(self) -> float:
        return 1 - (1 - self.r_squared) * (self.nobs - 1) / (self.nobs - len(self.columns))

    @property
    def r_squared_robust(self) -> float:
        y, residuals = self._training.data.y, self._residuals
        if not self.recipe.estimator.is_central:
            residuals = residuals - median(residuals)
        spread = float(tau_scale(y - median(y)))
        return 1 - (float(tau_scale(residuals)) / spread) ** 2 if spread > self.floor else 0.0

    @property
    def residual_se(self) -> float:
        if self.is_exact:
            return 0.0
        return self.clean_errors[1] if self.recipe.is_robust else self.scale

    @cached_property
    def _criteria(self) -> dict[str, float]:
        if self.recipe.is_robust:
            return {}
        return criteria(self._learned.problem.factored.basis, self._residuals, self.floor)

    @property
    def aic(self) -> float | None:
        return self._criteria.get("aic")

    @property
    def bic(self) -> float | None:
        return self._criteria.get("bic")

    @property
    def gcv(self) -> float | None:
        return self._criteria.get("gcv")

    # The coefficient curves.

    def effect(self, term: str | None = None) -> Effect:
        """The term with a β(t) that `term` names; None names the first."""
        effects = self.columns.effects
        main_first = sorted(effects, key=lambda effect: effect.labels != ("",))
        squeezed = "".join(str(term).split())
        for effect in effects if term is not None else []:
            if squeezed == "".join(effect.name.split()):
                return effect
        for effect in main_first:
            functional = self.layout.functionals[effect.functional]
            spellings = (functional.name, functional.label, *functional.aliases)
            if term is None or squeezed in ("".join(name.split()) for name in spellings):
                return effect
        known = [functional.name for functional in self.layout.functionals]
        known += [effect.name for effect in effects if effect.labels != ("",)]
        raise ValueError(
            f"term={term!r} names no functional term with a β(t); choose from {known}."
        )

    def beta_std_errors(self, effect: Effect) -> Array:
        """Pointwise standard errors of one term's β(t), with the components held fixed."""
        rotation = self.model.design.bases[effect.functional].rotation
        blocks = (self.covariance[np.ix_(columns, columns)] for columns in effect.columns)
        return np.sqrt(np.maximum([np.vecdot(rotation @ block, rotation) for block in blocks], 0))

    @property
    def beta_se(self) -> Array:
        errors = self.beta_std_errors(self.effect())
        return errors[0] if len(errors) == 1 else errors

    @property
    def fdataobj(self) -> FData:
        functional = self.layout.functionals[0]
        curves = self.model.design.curves(self.training.data, 0)
        samples = self._training.samples
        ids = samples.own_ids and samples.of_complete(samples.own_ids())
        return fdata(curves, functional.grid, names=dict(functional.axis_names), id=ids)

    @property
    def scalar_covariates(self) -> Array | None:
        scalars = self._training.data.scalars
        return _read_only(scalars) if scalars.size else None

    @property
    def fpca_mean(self) -> Array:
        return _read_only(self.model.design.bases[0].mean)

    @property
    def fpca_rotation(self) -> Array:
        return _read_only(self.model.design.bases[0].rotation)

    # R calls these .fpca_mean, .fpca_rotation and .fpca_scores.
    _fpca_mean, _fpca_rotation, _fpca_scores = fpca_mean, fpca_rotation, scores


def sample_ids(rows: Samples, n: int) -> pd.Index:
    return rows.ids
