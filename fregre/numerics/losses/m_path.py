"""M-estimates on nested sets of columns at once, without any Gram matrix.

On orthonormal columns, Huber's modified-residuals step b += s Qᵀψ(r/s) costs two products with Q,
which all sizes share. Nesterov's momentum speeds it up, with the adaptive restart of O'Donoghue
and Candès (2015).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.losses.irls import Solved
from fregre.numerics.scales import mad_about_zero


@dataclass(frozen=True)
class Descent:
    """One problem. `psi` has slopes from 0 to 1. If `scale` is None, each size uses its MAD."""

    q: Array
    y: Array
    psi: Callable[[Array], Array]
    floor: float
    scale: float | None

    def run(self, sizes: Rows, start: Array, tolerance: float, patience: int) -> Solved:
        """The coefficients (len(sizes), p) on the leading columns, the passes and which converged.

        A size has converged once a step moves its fitted values by less than `tolerance` scales in
        root mean square. The descent stops after `patience` passes, and at an exact fit.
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
                state = unsolved, now, ahead, runs, used
                unsolved, now, ahead, runs, used = (values[~done] for values in state)
        path[unsolved] = now
        return path, passes, converged
