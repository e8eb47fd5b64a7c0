"""Ridge regression on the grid values of one functional input: R's ``fregre.basis``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fregre.arguments import one_of, whole_number
from fregre.core.learner import Candidates, FoldPath, Learned, Learner, LinearParts, Model
from fregre.core.saved import saved
from fregre.core.training import Training
from fregre.core.tuning import errors_by_fold
from fregre.design.data import Call, Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.methods.method import only_input
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import multiply, require_in_memory
from fregre.numerics.linalg.threads import one_thread
from fregre.numerics.ridge import FIXED_BASES, RidgePath
from fregre.results.fit import Attribute, Figure, Fit
from fregre.results.printouts import Printer
from fregre.results.search import GridSearch, cross_validate, values_to_try

_R_PENALTIES = np.logspace(-4, 4, 20)


@saved("ridge")
@dataclass(frozen=True)
class RidgeModel(Model):
    """ŷ = intercept + curves · coefficients."""

    intercept: float
    coefficients: Annotated[Array, "m"]
    mean: Annotated[Array, "m"]  # of the training curves
    df: float  # the trace of the hat matrix

    def predict(self, data: Data) -> Array:
        return multiply(data.curves[0], self.coefficients[:, None])[:, 0] + self.intercept

    def linear_parts(self) -> LinearParts:
        return LinearParts((), self)


@dataclass(frozen=True)
class Ridge(Learner):
    """The coefficients lie in the span of `nbasis` functions of a `kind`, or are free."""

    layout: Layout
    penalty: float = 0.0
    kind: str = "bspline"
    nbasis: int | None = None

    def decompose(self, data: Data) -> RidgePath:
        """What every penalty shares."""
        require_in_memory(data.curves[0], "Ridge regression")
        require_finite(self.layout, data)
        grid = self.layout.functionals[0].grid
        basis = None if self.nbasis is None else FIXED_BASES[self.kind](grid, self.nbasis)
        curves = np.asarray(data.curves[0], dtype=np.float64)
        with one_thread:
            return RidgePath(curves, data.y, data.weights_or_ones, basis)

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        path = self.decompose(rows := data if kept is None else data.take(kept))
        if self.penalty == 0 and len(path.singular) >= len(rows) - 1:
            raise RankError(
                f"Without a penalty, {len(rows)} curves are fitted exactly whatever their "
                f"responses. Give lambda_ above 0 or nbasis below {len(rows) - 1}, or let "
                "fregre_basis_cv choose lambda_."
            )
        vector = path.coefficients(np.array([self.penalty]))[0]
        intercept = path.mean_y - float(path.mean @ vector)
        model = RidgeModel(intercept, vector, path.mean, path.freedom(self.penalty))
        return Learned(model=model, learner=self, kept=kept)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """All penalties from one decomposition."""
        path = self.decompose(data.take(train))
        centred = data.curves[0][test] - path.mean
        return FoldPath(path.mean_y + path.coefficients(candidates.values) @ centred.T)


def ridge_learner(call: Call, settings: Mapping[str, Any], **search: Any) -> Ridge:
    if call.layout.covariates:
        raise ValueError("fregre_basis takes no covariates. For those, use fregre_lm.")
    penalty, nbasis = settings["lambda_"], settings["nbasis"]
    if np.size(penalty) != 1:
        raise ValueError(
            "lambda_ must be one number. To choose among several, use fregre_basis_cv."
        )
    return Ridge(
        only_input(call.layout, "fregre_basis"),
        float(values_to_try("lambda_", penalty, allow_zero=True)[0]),
        one_of("type", settings["type"] or "bspline", list(FIXED_BASES)),
        None if nbasis is None else whole_number("nbasis", nbasis, 1, 10_000),
    )


def search_penalties(
    learner: Any, data: Data, given: Any, kfold: int, seed: int | None
) -> tuple[Array, Array, Array]:
    """The penalties, and the mean and standard error of the folds' MSEs at each.

    R's default penalties are in the units of the curves, so the best may lie beyond them. They are
    continued in the same steps, and reported as far as the best.
    """
    if given is not None:
        penalties = values_to_try("lambda_range", given, allow_zero=True)
    else:
        penalties = _continued(learner.decompose(data).singular)
    curve = cross_validate(learner, Candidates("penalty", penalties), data, kfold, seed)
    errors, spread = errors_by_fold(curve, data.y)
    reported = np.append(np.flatnonzero(np.isin(penalties, _R_PENALTIES)), errors.argmin())
    shown = slice(None) if given is not None else slice(reported.min(), reported.max() + 1)
    return penalties[shown], errors[shown], spread[shown]


def _continued(singular: Array) -> Array:
    """R's penalties, continued over all that curves of these singular values can tell apart."""
    step = _R_PENALTIES[1] / _R_PENALTIES[0]
    low, high = (singular[-1] ** 2 / 10, singular[0] ** 2 * 10) if len(singular) else (1.0, 1.0)
    below, above = np.log([_R_PENALTIES[0] / low, high / _R_PENALTIES[-1]]) / np.log(step)
    smaller = _R_PENALTIES[0] / step ** np.arange(1, below + 1)[::-1]
    return np.concatenate(
        [smaller, _R_PENALTIES, _R_PENALTIES[-1] * step ** np.arange(1, above + 1)]
    )


def _residual_variance(fit: Training[RidgeModel]) -> float:
    return float(fit.residuals @ fit.residuals) / max(fit.nobs - fit.model.df, 1)


class RidgePrinter(Printer):
    def title(self) -> str:
        return "Functional ridge regression"

    def facts(self) -> dict[str, Any]:
        learner: Any = self.training.learner
        basis = learner.nbasis and f"{learner.nbasis} of type {learner.kind}"
        return {
            "Basis functions": basis or "one for each grid point",
            "Lambda": learner.penalty,
            "Degrees of freedom": self.training.model.df,
        }

    def figures(self) -> dict[str, Any]:
        return {"sr2": _residual_variance(self.training)}


class FregreBasis(Fit):
    """A ridge regression on grid values, ŷ = `intercept` + X · `coefficients`.

    Attributes
    ----------
    coefficients, mean_x : ndarray, shape (m,)
        The regression vector, and the mean curve.
    intercept, mean_y, lambda_, r_squared : float
    sr2 : float
        RSS over n less the trace of the hat matrix.
    fitted_values, residuals, y : shape (n,)
    """

    _printer_type = RidgePrinter

    coefficients = Attribute(lambda fit: fit._calibration.model.coefficients)
    intercept = Attribute(lambda fit: fit._calibration.model.intercept)
    mean_x = Attribute(lambda fit: fit._calibration.model.mean)
    mean_y = Attribute(lambda fit: fit.intercept + float(fit.mean_x @ fit.coefficients))
    lambda_ = Figure(lambda fit: fit._training.learner.penalty)
    sr2 = Figure(lambda fit: _residual_variance(fit._training))


class FregreBasisCV(GridSearch):
    """The cross-validated error of `fregre_basis`.

    Attributes
    ----------
    optimal_lambda : float
    lambda_range, cv_errors, cv_se : ndarray, shape (L,)
        Each penalty, with the mean and standard error of the folds' MSEs.
    model : FregreBasis
        The fit to all rows at `optimal_lambda`.
    """

    _setting = "lambda"

    optimal_lambda = property(lambda self: self._best)
    lambda_range = property(lambda self: self._values)
