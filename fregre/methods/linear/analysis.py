"""What follows from a linear fit: its covariance, its intervals and its unusual samples."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from fregre.core.analysis import Analysis
from fregre.core.calibration import Calibration
from fregre.core.curve_limits import principal_design
from fregre.core.identifiability import aliased_error
from fregre.core.learner import Learned, Learner
from fregre.core.saved import from_state, to_state
from fregre.core.training import Training, same_values
from fregre.core.uncertainty import ErrorDistribution, Errors, Uncertainty, standardise
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import Design
from fregre.design.states import State
from fregre.errors import ConvergenceWarning, FregreWarning, RareLevelWarning, warn
from fregre.methods.linear.covariance import Covariance, with_scores_fixed
from fregre.methods.linear.estimate import Estimate
from fregre.methods.linear.hypotheses import Hypotheses
from fregre.methods.linear.jackknife import JackknifeCovariance, JackknifeUncertainty
from fregre.methods.linear.learner import LearnedLinear
from fregre.methods.linear.model import LinearModel, Problem
from fregre.methods.linear.posterior import BetaPosterior, beta_posteriors
from fregre.methods.linear.procedure import linear_procedure
from fregre.methods.linear.uncertainty import LinearUncertainty, error_distribution, larger_model
from fregre.numerics.arrays import Array
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.losses.loss import Solution
from fregre.numerics.losses.mm import StartedSolution
from fregre.numerics.scales import clean_spread, r_squared

# A row with less robust weight than this counts as rejected.
_REJECTED_WEIGHT = 0.25


class LinearAnalysis(Analysis):
    """For a model whose scores were computed without y, so that inference can hold them fixed."""

    training: Training[LinearModel]

    def __init__(self, training: Training[LinearModel], stored: Calibration | None = None) -> None:
        super().__init__(training, stored)
        self.model, self.estimate = training.model, Estimate(training)

    @classmethod
    def of(
        cls, training: Training[LinearModel], stored: Calibration | None = None
    ) -> "LinearAnalysis":
        kind = PlsAnalysis if training.layout.supervised_positions else LinearAnalysis
        return kind(training, stored)

    def procedure(self, layout: Layout) -> Learner:
        """That of the same method for another layout."""
        return linear_procedure(layout, self.estimate.loss, self.training.learner.is_screened)

    @cached_property
    def covariance(self) -> Covariance:
        return with_scores_fixed(self.estimate)

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self)

    @cached_property
    def beta_posteriors(self) -> dict[str, BetaPosterior]:
        """What the rows say about the true β(t) of each term, by its name."""
        return beta_posteriors(self.estimate)

    @property
    def r_squared_adj(self) -> float:
        return self.estimate.r_squared_adj

    @property
    def criteria(self) -> dict[str, float]:
        return self.estimate.criteria

    def estimate_uncertainty(self) -> Uncertainty:
        found = LinearUncertainty.of(self.covariance, self.error_distribution())
        return replace(found, larger=larger_model(self.training))

    def error_distribution(self) -> ErrorDistribution:
        return error_distribution(self.covariance)

    @property
    def standardised_residuals(self) -> Array:
        centre, spread, _ = self.estimate.regular_spread
        return standardise(self.training.pearson_residuals - centre, spread, self.training.floor)

    def principal_design(self) -> Design:
        training = self.training
        if training.layout.is_principal:
            return self.model.design
        return principal_design(training.layout, training.call.data, ~training.set_aside)

    def quick_errors(self) -> Array:
        """Without a search, the leave-one-out errors of least squares stand in for refits."""
        training, q = self.training, self.estimate.problem.factored.q
        if training.learned.cv is not None or training.layout.supervised_positions:
            return super().quick_errors()
        return training.residuals / np.maximum(1 - training.of_all_rows(np.vecdot(q, q)), 1e-12)

    def check(self) -> None:
        training, problem = self.training, self.estimate.problem
        if len(problem.factored.columns) < len(self.model.columns):
            raise aliased_error(self.model.columns, training.features, int(problem.aliased[0]))
        if not training.learned.converged:
            warn(
                f"fregre_{training.method} did not converge within its limit of "
                f"{self.estimate.solution.iterations} iterations. The coefficients may be "
                "inaccurate; fewer components often help.",
                ConvergenceWarning,
            )
        if training.layout.covariates and training.learner.rejects_outliers:
            _warn_of_split_levels(training)

    def workings(self) -> State:
        solution = to_state(self.estimate.solution)
        del solution["coefficients"], solution["converged"]
        return {"solution": solution}

    @classmethod
    def restore_workings(cls, learned: Learned, state: State, data: Data) -> Learned:
        """The problem is built again from the model. Penalties are not stored, so need a refit."""
        model, learner, kept = learned.model, learned.learner, learned.kept
        assert isinstance(model, LinearModel)
        smoothing = None
        with one_thread:
            features = model.features_of(data)
            if learner.layout.penalised_positions:
                again = _smooth_refit(learned, data)
                problem, smoothing = again.problem, again.smoothing
            else:
                rows, power = slice(None) if kept is None else kept, learner.loss.weight_power
                problem = Problem.build(model.design, features, data, rows, weight_power=power)
        found = state["solution"]
        solved = (problem.y - found["residuals"]) @ problem.factored.q
        kind = Solution if found.get("start_residuals") is None else StartedSolution
        solution = from_state(
            kind, found | {"coefficients": solved, "converged": learned.converged}
        )
        parts = {"problem": problem, "solution": solution, "smoothing": smoothing}
        return LearnedLinear(**vars(learned), row_features=features, **parts)


class PlsAnalysis(LinearAnalysis):
    """For a model with a `pls` term. PLS fits its own rows closely, so errors come from refits."""

    @cached_property
    def covariance(self) -> JackknifeCovariance:
        return JackknifeCovariance(self.estimate)

    def pls_design(self) -> Design:
        return self.model.design

    @property
    def r_squared_adj(self) -> float:
        """From the cross-validated error, since a direction costs more than one coefficient."""
        training = self.training
        if not (known := ~np.isnan(training.held_out)).any():
            return np.nan
        weights = training.call.data.weights_or_ones[known]
        return r_squared(training.y[known], training.held_out_errors, weights)

    def error_distribution(self) -> ErrorDistribution:
        """The rows set aside were in no refit, so their residuals are held-out errors already."""
        training, jackknife = self.training, self.covariance.jackknife
        errors = np.where(training.set_aside, training.pearson_residuals, np.nan)
        errors[jackknife.rows] = jackknife.errors
        return Errors.of(training, errors).distribution()

    def estimate_uncertainty(self) -> Uncertainty:
        linear = cast(LinearUncertainty, super().estimate_uncertainty())
        return JackknifeUncertainty.of(linear, self.covariance.jackknife.models, self.model)

    @property
    def standardised_residuals(self) -> Array:
        training, jackknife = self.training, self.covariance.jackknife
        errors = training.pearson_residuals.copy()
        errors[jackknife.rows] = jackknife.errors
        centre, spread, _ = clean_spread(jackknife.errors, 0, training.floor)
        return standardise(errors - centre, spread, training.floor)


def _smooth_refit(learned: Learned, data: Data) -> LearnedLinear:
    again = learned.learner.layers[-1].fit(data, learned.kept)
    if not same_values(again.model.predict(data), learned.model.predict(data)):
        warn(
            "This release smooths β(t) a little differently than the one that saved the fit. "
            "Predictions and intervals are the saved ones; tests and bands are new.",
            FregreWarning,
        )
    return again  # type: ignore[return-value]


def _warn_of_split_levels(training: Training[LinearModel]) -> None:
    """A level whose rows are half rejected could as well have been fitted to the other half."""
    rejected = (training.robust_weights < _REJECTED_WEIGHT)[training.has_weight]
    for covariate in training.layout.covariates:
        columns = training.call.data.scalars[training.has_weight][:, covariate.columns]
        if covariate.levels is not None:
            members = dict(zip(covariate.levels, columns.T == 1, strict=False))
        else:
            values = np.unique(columns) if columns.shape[1] == 1 else ()
            members = {f"{v:g}": columns[:, 0] == v for v in values} if len(values) == 2 else {}
        for level, rows in members.items():
            if 2 * rejected[rows].sum() >= rows.sum() > 0:
                warn(
                    f"Level {level!r} of {covariate.name} has {rows.sum()} rows, of which the fit "
                    f"rejects {rejected[rows].sum()}. The data cannot tell which are the bad "
                    "ones, so its coefficient is not to be trusted.",
                    RareLevelWarning,
                )
