"""The sandwich covariance for the estimating equations Σ ψᵢ qᵢ = 0 of any loss."""

from dataclasses import dataclass

import numpy as np

from fregre.numerics.arrays import Array, Rows
from fregre.numerics.leverage import weighted_gram, whitener

# The curvature of the loss is raised to at least this share of its usual value, to stay invertible.
_LEAST_CURVATURE = 0.02
# A direction whose leverage is this close to 1 is fitted exactly, whatever its error.
_ALONE = 1e-8


@dataclass(frozen=True)
class Equations:
    """The contribution (n,) of each row to the estimating equations at their root."""

    psi: Array  # in units of y
    slopes: Array  # the derivative of psi with respect to the residual
    weights: Array  # the weight of each row in the leverages


def bread(q: Array, equations: Equations) -> tuple[Array, Array]:
    """W that whitens the weighted design, and the inverse curvature in those coordinates."""
    whiten = whitener(q, equations.weights)
    curvature, axes = np.linalg.eigh(whiten.T @ weighted_gram(q, equations.slopes) @ whiten)
    return whiten, axes / np.maximum(curvature, _LEAST_CURVATURE) @ axes.T


class Sandwich:
    """HC3 (MacKinnon and White, 1985) or, with `groups`, CR2 (Bell and McCaffrey, 2002).

    Both undo the shrinkage of each residual by its own leverage. A direction that one row or one
    group determines alone has no residual to show its error, so it gets the mean squared error.
    """

    def __init__(self, q: Array, equations: Equations, groups: Rows | None = None) -> None:
        whiten, inverse = bread(q, equations)
        roots = np.sqrt(equations.weights)
        rows = q @ whiten * roots[:, None]
        errors = np.divide(equations.psi, roots, out=np.zeros(len(q)), where=roots > 0)
        self._to_whitened = inverse @ whiten.T
        self._blocks: list[tuple[Array, Array]] = []
        if groups is None:
            left = 1 - np.vecdot(rows, rows)
            scores, alone = rows * (errors / np.maximum(left, _ALONE))[:, None], rows[left < _ALONE]
            scores[left < _ALONE] = 0
        else:
            scores, alone = self._sum_groups(rows, errors, groups)
        usual = errors @ errors / (len(q) - q.shape[1])
        meat = scores.T @ scores + usual * alone.T @ alone
        self.covariance = self._to_whitened.T @ meat @ self._to_whitened

    def _sum_groups(self, rows: Array, errors: Array, groups: Rows) -> tuple[Array, Array]:
        """Groups of one size are stacked, and each is multiplied by (I − its hat matrix)^(−½)."""
        order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
        starts, scores, alone = np.cumsum(sizes) - sizes, [], []
        for size in np.unique(sizes[sizes > 0]):
            members = order[starts[sizes == size, None] + np.arange(size)]
            left, singular, right = np.linalg.svd(rows[members], full_matrices=False)
            rest = 1 - singular**2
            stretch = np.where(rest < _ALONE, 0, singular / np.sqrt(np.maximum(rest, _ALONE)))
            adjusted = stretch[:, :, None] * right
            scores.append((errors[members][:, None] @ left @ adjusted)[:, 0])
            alone.append(right[rest < _ALONE])
            self._blocks.append((singular[:, :, None] * right, adjusted))
        return np.concatenate(scores), np.concatenate(alone)

    def degrees(self, contrasts: Array) -> float:
        """The degrees of freedom η of the clustered covariance of (r, p) `contrasts`.

        That covariance is approximated by a Wishart distribution. For one contrast, η is
        Satterthwaite's degrees of freedom. For several, Wald's statistic follows Hotelling's T²
        on η degrees of freedom (Tipton and Pustejovsky, 2015).
        """
        whitened, r = self._to_whitened @ contrasts.T, len(contrasts)
        parts = [(rows, adjusted @ whitened) for rows, adjusted in self._blocks]
        own = np.concatenate([t.mT @ t for _, t in parts])
        shared = np.concatenate([rows.mT @ t for rows, t in parts])
        within = shared.mT @ shared
        values, axes = np.linalg.eigh((own - within).sum(axis=0))
        if values[0] <= _ALONE * np.linalg.norm(whitened, 2) ** 2:
            return float(len(own) - 1)
        unit = axes / np.sqrt(values)
        own, within, shared = unit.T @ own @ unit, unit.T @ within @ unit, shared @ unit
        traces, inner = own.trace(axis1=1, axis2=2), within.trace(axis1=1, axis2=2)
        variance = np.vdot(own, own - 2 * within) + traces @ (traces - 2 * inner)
        flat = shared.reshape(len(shared), -1)
        for s in range(r):
            moments = (shared[:, :, s].T @ flat).reshape(-1, *shared.shape[1:])
            variance += np.vdot(moments, moments + moments.transpose(1, 0, 2))
        return float(r * (r + 1) / variance)
