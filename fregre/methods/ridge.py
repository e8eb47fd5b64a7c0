"""Ridge regression on the grid values of one functional input."""

from dataclasses import dataclass

import numpy as np

from fregre.core.learner import Learned, Learner, Model
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.design.states import State, shaped
from fregre.errors import RankError
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import multiply, require_in_memory
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.ridge import FIXED_BASES, RidgePath


@dataclass(frozen=True)
class RidgeModel(Model):
    """ŷ = intercept + curves · coefficients."""

    intercept: float
    coefficients: Array  # (m,)
    mean: Array  # (m,), of the training curves
    freedom: float  # the trace of the hat matrix

    def predict(self, data: Data) -> Array:
        return multiply(data.curves[0], self.coefficients[:, None])[:, 0] + self.intercept

    def state(self) -> State:
        parts = {"intercept": self.intercept, "coefficients": self.coefficients}
        return parts | {"mean": self.mean, "df": self.freedom}

    @classmethod
    def restore(cls, state: State, layout: Layout) -> "RidgeModel":
        m = len(layout.functionals[0].grid)
        vectors = shaped(state["coefficients"], m), shaped(state["mean"], m)
        return cls(float(state["intercept"]), *vectors, float(state["df"]))


@dataclass(frozen=True)
class Ridge(Learner):
    """The coefficients lie in the span of `nbasis` functions of a `kind`, or are free."""

    layout: Layout
    penalty: float = 0.0
    kind: str = "bspline"
    nbasis: int | None = None
    loss: Loss = LeastSquares()  # noqa: RUF009  (it is immutable)

    def decompose(self, data: Data) -> RidgePath:
        """What every penalty shares."""
        require_in_memory(data.curves[0], "Ridge regression")
        require_finite(self.layout, data)
        grid = self.layout.functionals[0].grid
        basis = None if self.nbasis is None else FIXED_BASES[self.kind](grid, self.nbasis)
        weights = data.weights_or_ones
        return RidgePath(np.asarray(data.curves[0], dtype=np.float64), data.y, weights, basis)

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
