"""M-estimates on nested sets of columns at once, without any Gram matrix.

On orthonormal columns, Huber's step b += s Qᵀψ(r/s) costs two products with Q, which all sizes
share. Momentum that restarts when it overshoots (Nesterov; O'Donoghue and Candès) speeds it up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.scales import mad_about_zero


@dataclass(frozen=True)
class Descent:
    """One problem. `psi` has slopes from 0 to 1; `scale` is None for each size's own MAD."""

    q: Array
    y: Array
    psi: Callable[[Array], Array]
    floor: float
    scale: float | None

    def run(
        self, sizes: Rows, start: Array, tolerance: float, patience: int
    ) -> tuple[Array, Mask, int]:
        """Coefficients (len(sizes), p) on the leading columns, which converged, and the passes.

        A size is solved once a step moves its fitted values by `tolerance` scales in root mean
        square. It gives up after `patience` passes, and on an exact fit.
        """
        q, used = self.q, np.arange(self.q.shape[1]) < sizes[:, None]
        path, unsolved = start * used, np.arange(len(sizes))
        converged = np.zeros(len(sizes), dtype=bool)
        now, ahead, runs = path.copy(), path.copy(), np.zeros((len(sizes), 1))
        passes = 0
        while len(unsolved) and passes < patience:
            passes += 1
            residuals = ahead @ q.T
            np.subtract(self.y, residuals, out=residuals)
            scales = np.full(len(now), self.scale) if self.scale else mad_about_zero(residuals)
            scales = np.maximum(scales, self.floor)[:, None]
            residuals *= 1 / scales
            steps = (self.psi(residuals) @ q) * used
            moves = ahead + steps * scales - now
            now = now + moves
            runs = (runs + 1) * (np.vecdot(moves, steps) > 0)[:, None]
            ahead = now + moves * (runs / (runs + 3))
            done = np.vecdot(steps, steps) <= len(q) * tolerance**2
            if done.any():
                path[unsolved], converged[unsolved] = now, done & (scales[:, 0] > self.floor)
                unsolved, now, ahead, runs, used = (
                    values[~done] for values in (unsolved, now, ahead, runs, used)
                )
        path[unsolved] = now
        return path, converged, passes
