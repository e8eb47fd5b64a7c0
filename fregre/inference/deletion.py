"""What leaving out each row would change, with the components and the robust weights held fixed.

Each row is given full weight and compared with the weighted fit of all the other rows. A row that
the robust fit rejected thus keeps its leverage and its distance, and no outlier masks another.
With weights of 1 these are the least-squares formulas of Belsley, Kuh and Welsch (1980). PLS
components depend on the response and cannot be held fixed, so a PLS fit is refitted for each row.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.jackknife import kept_data, refits_without
from fregre.numerics.arrays import EPSILON, Array, Rows, rows_by_label
from fregre.numerics.leverage import whitener
from fregre.numerics.scales import EXACT_FLOORS

# A leverage within this distance of 1 counts as 1.
_ALONE = 1e-10


class Deletion:
    """The single-row diagnostics of a fit, as arrays."""

    def __init__(self, analysis: LinearAnalysis) -> None:
        fit, estimate = analysis.training, analysis.estimate
        self.analysis, self.fit, self.p, problem = analysis, fit, estimate.edf, estimate.problem
        self._weights, self._spreads = fit.robust_weights, fit.error_scales
        q = problem.coordinates(fit.features) / np.reshape(self._spreads, (-1, 1))
        # A penalty acts as further rows of the design, which have no error.
        penalty = estimate.smoothing.penalty_root if estimate.smoothing else q[:0]
        unit = np.mean(q**2) * len(q) if not len(penalty) else 1.0
        weights = np.append(self._weights, np.ones(len(penalty)))
        whiten = whitener(np.vstack([q, penalty]), weights / unit) / np.sqrt(unit)
        # If G is the inverse weighted Gram matrix of the design D, then G = root rootᵀ, and
        # rows = D root.
        self._rows, self.root = q @ whiten, problem.factored.inverse @ whiten
        variance = np.vecdot(self._rows, self._rows)
        from_others = 1 - self._weights * variance
        self.alone = from_others < _ALONE
        # A row with leverage 1 has no deletion residual. An infinite divisor makes its values 0.
        self._from_others = np.where(self.alone, np.inf, from_others)
        self._at_full_weight = 1 + (1 - self._weights) * variance
        self.leverage = np.where(self.alone, 1.0, variance / self._at_full_weight)

    @property
    def loo_residuals(self) -> Array:
        """Each response less its prediction without its row, or without its whole group."""
        errors, groups = self.fit.residuals / self._from_others, self.fit.groups
        if groups is None:
            return errors
        scaled, spreads = self.fit.pearson_residuals, np.broadcast_to(self._spreads, errors.shape)
        for rows in (rows for rows in rows_by_label(groups) if len(rows) > 1):
            root = np.sqrt(self._weights[rows])
            left, sizes, right = np.linalg.svd(self._rows[rows] * root[:, None], False)
            # A direction that only this group determines cannot be predicted by the others.
            rest = np.where(1 - sizes**2 < _ALONE, np.inf, 1 - sizes**2)
            shift = sizes / rest * (scaled[rows] * root @ left) @ right
            errors[rows] = (scaled[rows] + self._rows[rows] @ shift) * spreads[rows]
        return errors

    @cached_property
    def _errors(self) -> Array:
        """Each response less the weighted least-squares prediction of the other rows.

        An M-estimator, penalised or not, equals that weighted fit. L1 does not, because it forces
        p residuals to zero, so the residuals are projected first.
        """
        residuals = self.fit.pearson_residuals
        if self.fit.model.is_unpenalised.all():
            residuals = residuals - self._rows @ ((self._weights * residuals) @ self._rows)
        is_rounding = np.abs(residuals) <= EXACT_FLOORS * self.fit.floor
        return np.where(is_rounding, 0, residuals) / self._from_others

    @property
    def sigma(self) -> float:
        """The standard deviation of an error, which the values are measured in."""
        return self.analysis.estimate.sigma

    @property
    def _scale(self) -> float:
        return max(self.sigma, self.fit.floor)

    @cached_property
    def _in_scales_without(self) -> Array:
        """Each error over the scale without its row. A robust scale hardly changes, so it stays."""
        errors, df = self._errors / self._scale, self.analysis.estimate.df_residual
        if self.fit.learner.is_robust or df <= 1:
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
    def _directions(self) -> Array:
        """Maps a change of the coordinates to changes of the coefficients, in standard errors."""
        root = self.root[self.fit.model.is_unpenalised]
        return root / np.linalg.norm(root, axis=1, keepdims=True)

    @property
    def dfbetas(self) -> Array:
        sizes = self._in_scales_without / self._at_full_weight
        return self._rows @ self._directions.T * sizes[:, None]


class RefitDeletion(Deletion):
    """The same diagnostics from a refit without each row. Rows set aside have no influence."""

    def _refitted(self, folds: Rows) -> Iterator[tuple[Rows, Array]]:
        """The training rows of each fold, and how far leaving them out lowers each fitted value."""
        fit, kept = self.fit, np.flatnonzero(~self.fit.set_aside)
        for test, model in refits_without(fit, kept_data(fit), folds, progress=True):
            yield kept[test], fit.fitted_values - model.predict(fit.call.data)

    @cached_property
    def _changes(self) -> tuple[Array, Array, Array]:
        """What deleting each row does to its fitted value, to all of them and to coordinates."""
        own, squares = np.zeros((2, self.fit.nobs))
        coordinates = np.zeros(self._rows.shape)
        for (row,), change in self._refitted(np.arange(np.sum(~self.fit.set_aside))):
            own[row], scaled = change[row], change / self._spreads
            squares[row] = self._weights @ scaled**2
            coordinates[row] = (self._weights * scaled) @ self._rows
        return own, squares, coordinates

    @property
    def loo_residuals(self) -> Array:
        if (groups := kept_data(self.fit).groups) is None:
            return self.fit.residuals + self._changes[0]
        errors = self.fit.residuals.copy()
        for rows, change in self._refitted(groups):
            errors[rows] += change[rows]
        return errors

    @property
    def sigma(self) -> float:
        return self.analysis.residual_se

    @property
    def studentized_residuals(self) -> Array:
        return self.analysis.standardised_residuals

    @property
    def cooks_distance(self) -> Array:
        return self._changes[1] / (self.p * self._scale**2)

    @property
    def dffits(self) -> Array:
        spreads = self._spreads * self._scale * np.sqrt(np.maximum(self.leverage, EPSILON))
        return self._changes[0] / spreads

    @property
    def dfbetas(self) -> Array:
        return self._changes[2] @ self._directions.T / self._scale
