"""A slow but sure solver for the convex losses on which `irls` circles or crawls.

With few rows for each coefficient, the MAD and the coefficients can chase each other for ever.
Here they are taken apart: the loss is minimised at a fixed scale by steps that always lower it,
and the scale that equals its own fit's MAD is found by bracketing.
"""

import math
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.leverage import LEAST_WEIGHT, weighted_gram
from fregre.numerics.losses import irls
from fregre.numerics.scales import mad_about_zero

_LEAST_CAUTION = 1e-9


class LineSearch:
    """One problem, with the coefficients reached so far and the passes that they took."""

    def __init__(self, q: Array, y: Array, norm: Any, start: Array, floor: float) -> None:
        self._q, self._y, self._norm, self._floor = q, y, norm, floor
        self.coefficients, self.passes = start, 0

    @property
    def converged(self) -> bool:
        return self.passes < irls.MAX_PASSES

    def at_scale(self, scale: float) -> None:
        """Minimise the loss. Caution 1 is reweighting, which descends; 0 is Newton's method."""
        q, norm, caution = self._q, self._norm, 1e-2
        standardised = (self._y - q @ self.coefficients) / scale
        ridge = LEAST_WEIGHT * np.eye(q.shape[1])
        while self.converged:
            self.passes += 1
            weights = norm.weights(standardised)
            curvature = caution * weights + (1 - caution) * norm.psi_deriv(standardised)
            gradient = (weights * standardised) @ q
            # Where the loss is flat, as in a level split evenly, rounding alone makes long steps.
            if np.abs(gradient).max() < irls.TOLERANCE / 1000:
                return
            step = np.linalg.solve(weighted_gram(q, curvature) + ridge, gradient)
            rounding = irls.rounding_step(self.coefficients, len(q), self._floor) / scale
            is_last = math.sqrt(step @ step / len(q)) <= irls.TOLERANCE + rounding
            change = q @ step
            moved = standardised - change
            # By convexity, the slopes halfway and at the end bound the change of the loss.
            descends = change @ (norm.psi(moved + change / 2) + norm.psi(moved)) > 0
            if caution < 1 and not (descends or is_last):
                caution = min(8 * caution, 1)
                continue
            self.coefficients, standardised = self.coefficients + scale * step, moved
            if is_last:
                return
            caution = max(caution / 16, _LEAST_CAUTION)

    def at_own_mad(self) -> None:
        """Find the nearest scale that the MAD of its fit returns; the floor if there is none."""
        from scipy.optimize import brentq

        lowest = math.log(self._floor)
        here = self._log_mad()
        excess, lengths = self._excess(here), 0.02
        while excess and self.converged:
            there = max(here + math.copysign(lengths, excess), lowest)
            if there == here:
                return
            beyond = self._excess(there)
            if beyond * excess <= 0:
                ends = {here: excess, there: beyond}
                root = brentq(
                    lambda s, known=ends: known[s] if s in known else self._excess(s),
                    here,
                    there,
                    xtol=irls.TOLERANCE / 100,
                    disp=False,
                )
                self._excess(root)
                return
            here, excess, lengths = there, beyond, min(2 * lengths, 2.0)

    def _log_mad(self) -> float:
        mad = float(mad_about_zero(self._y - self._q @ self.coefficients))
        return math.log(max(mad, self._floor))

    def _excess(self, log_scale: float) -> float:
        self.at_scale(math.exp(log_scale))
        return self._log_mad() - log_scale
