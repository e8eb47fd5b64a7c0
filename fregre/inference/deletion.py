"""What leaving out each row would change, with the components and the robust weights held fixed.

Each row is judged as if it were trusted fully, against the weighted fit of all the others. So a
rejected row keeps its leverage and its distance, and no outlier hides another. With weights of 1
these are the usual formulas of least squares.
"""

from functools import cached_property

import numpy as np

from fregre.numerics.arrays import EPSILON, Array
from fregre.numerics.leverage import whitener
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.scales import EXACT_FLOORS
from fregre.results.linear import TrainedLinear

# A row whose fitted value owes less than this to the other rows has leverage 1.
_ALONE = 1e-10


class Deletion:
    """The single-row diagnostics of a fit, as arrays."""

    def __init__(self, fit: TrainedLinear) -> None:
        self.fit, self.p = fit, len(fit.columns)
        self._weights = fit.unit_weights
        factored = orthonormalise(fit.model.design.expand(fit.features))
        whiten = whitener(factored.q, self._weights)
        # With G the inverse weighted Gram matrix of the design D: G = root rootᵀ, rows = D root.
        self._rows, self._root = factored.q @ whiten, factored.inverse @ whiten
        variance = np.vecdot(self._rows, self._rows)
        from_others = 1 - self._weights * variance
        self.alone = from_others < _ALONE
        # Nothing can check a row with leverage 1, so an infinite divisor makes its values 0.
        self._from_others = np.where(self.alone, np.inf, from_others)
        self._at_full_weight = 1 + (1 - self._weights) * variance
        self.leverage = np.where(self.alone, 1.0, variance / self._at_full_weight)

    @property
    def loo_residuals(self) -> Array:
        return self.fit.residuals / self._from_others

    @cached_property
    def _errors(self) -> Array:
        """Each response less the weighted least-squares prediction of the other rows.

        An M-estimator is that weighted fit. L1 is not: it forces p residuals to zero.
        """
        residuals = self.fit.residuals
        residuals = residuals - self._rows @ ((self._weights * residuals) @ self._rows)
        return (
            np.where(np.abs(residuals) > EXACT_FLOORS * self.fit.floor, residuals, 0)
            / self._from_others
        )

    @property
    def _scale(self) -> float:
        return max(self.fit.sigma, self.fit.floor)

    @cached_property
    def _in_scales_without(self) -> Array:
        """The errors over the scale without their own row, which hardly moves a robust one."""
        errors, df = self._errors / self._scale, self.fit.df_residual
        if self.fit.is_robust or df == 1:
            return errors
        left = np.maximum(df - errors**2 * (1 - self.leverage), EPSILON * df)
        return errors / np.sqrt(left / (df - 1))

    @property
    def cooks_distance(self) -> Array:
        return (self._errors / self._scale) ** 2 * self.leverage / self.p

    @property
    def studentized_residuals(self) -> Array:
        return self._in_scales_without * np.sqrt(np.maximum(1 - self.leverage, 0))

    @property
    def dffits(self) -> Array:
        return self._in_scales_without * np.sqrt(self.leverage)

    @property
    def dfbetas(self) -> Array:
        directions = self._root / np.linalg.norm(self._root, axis=1, keepdims=True)
        return self._rows @ directions.T * (self._in_scales_without / self._at_full_weight)[:, None]
