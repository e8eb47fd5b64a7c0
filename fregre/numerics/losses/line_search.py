"""A slow but globally convergent solver, for convex losses on which IRLS cycles or stalls.

With few rows for each coefficient, alternating updates of the MAD and the coefficients can cycle.
This solver separates the two. At a fixed scale it minimises the loss by damped Newton steps that
always lower it, and Brent's method finds the scale that equals the MAD of its own fit.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.leverage import LEAST_WEIGHT, weighted_gram
from fregre.numerics.losses import irls
from fregre.numerics.scales import mad_about_zero

_LEAST_DAMPING = 1e-9


class LineSearch:
    """One problem, with the coefficients reached so far and the passes that they took."""

    def __init__(self, q: Array, y: Array, norm: Any, start: Array, floor: float) -> None:
        self._q, self._y, self._norm, self._floor = q, y, norm, floor
        self.coefficients, self.passes = start, 0

    @property
    def converged(self) -> bool:
        return self.passes < irls.MAX_PASSES

    def at_scale(self, scale: float) -> None:
        """Minimise the loss. Damping 1 is IRLS, which always descends, and 0 is Newton's method."""
        q, norm, damping = self._q, self._norm, 1e-2
        standardised = (self._y - q @ self.coefficients) / scale
        ridge = LEAST_WEIGHT * np.eye(q.shape[1])
        while self.converged:
            self.passes += 1
            weights = norm.weights(standardised)
            curvature = damping * weights + (1 - damping) * norm.psi_deriv(standardised)
            gradient = (weights * standardised) @ q
            # Where the loss is flat, rounding error alone would cause long steps.
            if np.abs(gradient).max() < irls.TOLERANCE / 1000:
                return
            step = np.linalg.solve(weighted_gram(q, curvature) + ridge, gradient)
            rounding = irls.rounding_step(self.coefficients, len(q), self._floor) / scale
            is_last = math.sqrt(step @ step / len(q)) <= irls.TOLERANCE + rounding
            change = q @ step
            moved = standardised - change
            # By convexity, the slopes halfway and at the end bound the change of the loss.
            descends = change @ (norm.psi(moved + change / 2) + norm.psi(moved)) > 0
            if damping < 1 and not (descends or is_last):
                damping = min(8 * damping, 1)
                continue
            self.coefficients, standardised = self.coefficients + scale * step, moved
            if is_last:
                return
            damping = max(damping / 16, _LEAST_DAMPING)

    def at_own_mad(self) -> None:
        """Find the nearest scale that equals the MAD of its fit, or the floor if none does."""
        from scipy.optimize import brentq

        # The cache makes Brent's method see the very values that bracketed the root.
        here, step, excess = self._log_mad(), 0.02, cache(self._excess)
        while excess(here) and self.converged:
            there = max(here + math.copysign(step, excess(here)), math.log(self._floor))
            if there == here:
                return
            if excess(there) * excess(here) <= 0:
                self._excess(brentq(excess, here, there, xtol=irls.TOLERANCE / 100, disp=False))
                return
            here, step = there, min(2 * step, 2.0)

    def _log_mad(self) -> float:
        mad = float(mad_about_zero(self._y - self._q @ self.coefficients))
        return math.log(max(mad, self._floor))

    def _excess(self, log_scale: float) -> float:
        """Fit at this scale, and return the log of the ratio of the fit's MAD to the scale."""
        self.at_scale(math.exp(log_scale))
        return self._log_mad() - log_scale
