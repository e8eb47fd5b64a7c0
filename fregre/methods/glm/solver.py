"""Iteratively reweighted least squares (IRLS) for the likelihood or the Huber quasi-likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from fregre.methods.glm.family import Family
from fregre.numerics.arrays import Array

# Huber's constant for the Pearson residuals, as in robustbase::glmrob.
HUBER = 1.345
# The classes are separated once the information in some direction has fallen by this factor.
_SEPARATED = 1e9
# The robust equations can give up a few rows and then all but separate the rest. So they count as
# separated already when the information has fallen to that of this many rows for each coefficient.
_FEWEST_ROWS = 0.25
# Counts are overdispersed if chance would make them vary as much less often than this.
_OVERDISPERSION_LEVEL = 0.01
# A robust dispersion takes this many steps, and leaves out counts this many deviations away.
_DISPERSION_STEPS, _OUTLYING = 50, 6.0
# The slope of its equations is then a difference over this much of η, and at least this share.
_SLOPE_STEP, _LEAST_SLOPE = 0.1, 0.01
# A step changes no η by more than this, or than the largest η, so that it cannot overshoot far.
_LONGEST_STEP = 4.0


@dataclass(frozen=True)
class Root:
    """A solution of the estimating equations."""

    eta: Array
    coefficients: Array
    iterations: int
    converged: bool
    is_firth: bool


@dataclass(frozen=True)
class Scores:
    """What each row adds to the estimating equations Σ values·x = 0, at some η."""

    values: Array
    information: Array  # the expected slope of `values`; the weight in IRLS
    huber_weights: Array | float = 1.0


@dataclass(frozen=True)
class Equations:
    """The estimating equations of Cantoni and Ronchetti (2001), or else the likelihood's."""

    family: Family
    y: Array
    weights: Array  # the prior weights, times those for unusual curves
    is_robust: bool

    def at(self, eta: Array) -> Scores:
        residuals, variance = self.family.moments(self.y, eta)
        if not self.is_robust:
            return Scores(self.weights * residuals, self.weights * variance)
        spread, (bias, slope, _) = np.sqrt(variance), self.family.huber_moments(eta, HUBER)
        huber_weights = HUBER / np.maximum(np.abs(residuals) / spread, HUBER)
        values = self.weights * (huber_weights * residuals - bias * spread)
        return Scores(values, self.weights * slope * variance, huber_weights)

    def dispersion(self, eta: Array, edf: float) -> float:
        """1, unless Pearson's test shows that counts vary more than their family allows."""
        if not self.family.can_be_overdispersed or (df := len(eta) - edf) < 1:
            return 1.0
        from scipy.special import chdtri

        residuals, variance = self.family.moments(self.y, eta)
        pearson = residuals / np.sqrt(variance)
        found = float(np.average(pearson**2, weights=self.weights)) * len(eta) / df
        if self.is_robust:
            found = self._huber_dispersion(pearson**2, eta, len(eta) / df)
        return found if found * df > chdtri(df, _OVERDISPERSION_LEVEL) else 1.0

    def _huber_dispersion(self, squares: Array, eta: Array, inflation: float) -> float:
        """Huber's proposal 2 without the outliers, scaled by what the family expects of ψ².

        A MAD would not do: the residuals of small counts are skewed, and most of them are zeros.
        """
        expected, found = self.family.huber_moments(eta, HUBER)[2] / inflation, 1.0
        for _ in range(_DISPERSION_STEPS):
            weights = self.weights * (squares <= _OUTLYING**2 * found)
            clipped = np.minimum(squares, HUBER**2 * found)
            if not weights.any():
                return float(np.median(squares))
            found = max(float(weights @ clipped / (weights @ expected)), 1.0)
        return found

    def working(self, eta: Array, edf: float) -> Scores:
        """`at`, for inference. Overdispersion clips more residuals, which lowers the slope."""
        scores = self.at(eta)
        if not self.is_robust or self.dispersion(eta, edf) == 1:
            return scores
        fall = self.at(eta - _SLOPE_STEP).values - self.at(eta + _SLOPE_STEP).values
        share = fall.sum() / (2 * _SLOPE_STEP * scores.information.sum())
        return replace(scores, information=scores.information * np.clip(share, _LEAST_SLOPE, 1))

    def solve(
        self, x: Array, penalty: Array | None, most: int, tol: float, near: Root | None = None
    ) -> Root:
        """Solve for well-scaled columns `x`, with Firth's penalty if no solution is finite.

        `near` is a solution to start from. Without it, a robust fit starts from the likelihood's.
        """
        if near is None and self.is_robust:
            near = replace(self, is_robust=False).solve(x, penalty, most, tol)
        eta = self.family.start(self.y) if near is None else near.eta
        if near is None or not near.is_firth:
            if found := self._iterate(x, penalty, eta, most, tol, False):
                return found
            eta = self.family.start(self.y)
        found = self._iterate(x, penalty, eta, most, tol, True)
        assert found is not None
        return found

    def _iterate(
        self, x: Array, penalty: Array | None, eta: Array, most: int, tol: float, is_firth: bool
    ) -> Root | None:
        """Fisher scoring until no η moves by `tol`. None if the coefficients grow without end."""
        usual = self.weights * self.family.moments(self.y, self.family.start(self.y))[1]
        ridge, weighted = 0 if penalty is None else penalty, x.T * usual
        covariance = np.linalg.inv(weighted @ x + ridge)
        coefficients, limit = covariance @ (weighted @ eta), _SEPARATED * covariance.trace()
        floor = np.eye(len(covariance)) / (10 * limit)  # keeps the information invertible
        if self.is_robust:
            limit *= min(len(x) / len(covariance) / _FEWEST_ROWS / _SEPARATED, 1)
        eta, damping, previous = x @ coefficients, 1.0, np.zeros(len(x))
        for iteration in range(1, most + 1):
            scores = self.at(eta)
            # A clipped residual has a smaller slope than expected, as in Huber's own IRLS.
            values, weights = scores.values, scores.information * scores.huber_weights
            covariance = np.linalg.inv((x.T * weights) @ x + ridge + floor)
            if is_firth:
                leverage = np.vecdot(x @ covariance, x) * scores.information * scores.huber_weights
                values = values + leverage * self.family.firth_shift(eta)
            elif covariance.trace() > limit or (
                penalty is None and self.family.separates(self.y, eta)
            ):
                return None
            step = covariance @ (values @ x - (0 if penalty is None else penalty @ coefficients))
            change = x @ step
            size = np.abs(change).max()
            # A step that undoes much of the one before shows that the steps are too long.
            overshoots = (weights * change) @ previous < -0.5 * (weights * previous) @ previous
            damping = damping * 0.6 if overshoots else min(damping * 1.1, 1.0)
            share = min(damping, max(_LONGEST_STEP, np.abs(eta).max()) / max(size, tol))
            coefficients, eta, previous = coefficients + share * step, eta + share * change, change
            if size <= tol:
                return Root(eta, coefficients, iteration, True, is_firth)
        return Root(eta, coefficients, most, False, is_firth)
