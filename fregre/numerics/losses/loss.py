"""What every loss provides: it turns a design and a response into a solution.

A loss receives an orthonormal basis of the design's columns. That keeps every tolerance free of
units and the normal equations well conditioned. To add a loss, subclass `Loss`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.sandwich import Equations

# Problems are solved together while their designs fit in about this many numbers.
BATCH_NUMBERS = 60_000


@dataclass(frozen=True)
class Solution:
    """What a loss found."""

    coefficients: Array  # (p,), of the design
    residuals: Array  # (n,)
    weights: Array  # (n,), as `FregreRobust.weights` reports them
    scale: float  # of the residuals, in units of y; 0.0 when most rows are fitted exactly
    iterations: int
    converged: bool


class Loss(ABC):
    """A loss and its settings. Instances are immutable and can be pickled.

    In every method `q` is (n, p) with orthonormal columns and n > p, `y` is finite, and
    `floor` is the positive size below which a residual is rounding error.
    """

    method: str  # as `FregreRobust.method` reports it
    resists_outliers: bool = True
    rejects_outliers: bool = False  # whether a row's weight can fall to zero
    default_vcov: str = "HC3"  # for independent rows, if y was not used to select the model
    weight_power: float = 0.5  # a prior weight w multiplies its row by w to this power

    @property
    def settings(self) -> dict[str, float | str]:
        """The tuning constants worth printing, by name."""
        return {}

    @property
    def is_central(self) -> bool:
        """Whether the fit estimates the centre of the responses rather than another quantile."""
        return getattr(self, "tau", getattr(getattr(self, "norm", None), "q", 0.5)) == 0.5

    def penalised_norms(self) -> list[Any]:
        """The norms under which a penalised fit is made in turn. None stands for least squares."""
        raise ValueError(
            f"fregre_{self.method} cannot fit a smooth() term: its solver takes no penalty. Use "
            "fregre_robust, fregre_huber or fregre_m with it, or keep this loss with fpc() or "
            "pls()."
        )

    def nearest_penalised(self) -> "Loss":
        """The most similar loss that has `penalised_norms`."""
        return self

    @abstractmethod
    def solve(self, q: Array, y: Array, floor: float, start: Array | None = None) -> Solution:
        """Minimise the loss. `start` holds the coefficients of a nearby solution, as a hint."""

    @abstractmethod
    def covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The (p, p) covariance of the coefficients; zero for an exact fit."""

    def equations(self, q: Array, solution: Solution, floor: float) -> Equations:
        """The estimating equations at a solution that is not an exact fit."""
        norm, weights = getattr(self, "norm", None), solution.weights
        # A norm's powers of a wild residual could overflow.
        standardised = np.clip(solution.residuals / solution.scale, -1e17, 1e17)
        slopes = weights if norm is None else norm.psi_deriv(standardised)
        return Equations(weights * solution.residuals, np.asarray(slopes, np.float64), weights)

    def score_slopes(self, q: Array, solution: Solution, floor: float) -> Array:
        """ψ′ for a score test, which must be able to vary along columns that `q` lacks."""
        return self.nearest_penalised().equations(q, solution, floor).slopes

    def joint_covariance(self, q: Array, solution: Solution, floor: float) -> Array:
        """The covariance for a Wald test of several coefficients."""
        return self.covariance(q, solution, floor)

    def df_test(self, n: int, p: int) -> int:
        """Degrees of freedom of an estimate over its standard error."""
        return n - p

    def unit_weights(self, solution: Solution) -> Array:
        """The robustness weight of each row, from 0 to 1."""
        return solution.weights

    def prediction_loss(self, errors: Array) -> Array:
        """What each out-of-sample error (observed minus predicted) costs in cross-validation."""
        return errors**2

    def solve_nested(self, q: Array, y: Array, floor: float, sizes: Sequence[int]) -> Array:
        """Coefficients on the leading `sizes[i]` columns, padded with zeros to (len(sizes), p).

        `sizes` ascends, and each fit starts from the one before it.
        """
        path = np.zeros((len(sizes), q.shape[1]))
        for step, size in enumerate(sizes):
            start = path[step - 1, :size] if step else None
            path[step, :size] = self._coefficients(q[:, :size], y, floor, start)
        return path

    def solve_many(self, qs: Array, ys: Array, floor: float, starts: Array) -> Array:
        """Coefficients (b, p) of b problems of one shape, stacked along the first axis."""
        problems = zip(qs, ys, starts, strict=True)
        return np.array([self._coefficients(q, y, floor, start) for q, y, start in problems])

    def _coefficients(self, q: Array, y: Array, floor: float, start: Array | None) -> Array:
        """The coefficients alone. A loss overrides this if that is quicker than `solve`."""
        return self.solve(q, y, floor, start).coefficients


@dataclass(frozen=True)
class NormLoss(Loss):
    """A loss whose ψ is given by a `norm` with the methods of statsmodels' RLM norms."""

    norm: Any
    method: str = "m"

    @property
    def settings(self) -> dict[str, float | str]:
        return {"norm": type(self.norm).__name__}
