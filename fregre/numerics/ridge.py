"""Ridge regression on grid values, with the coefficient vector in the span of a fixed basis."""

import numpy as np

from fregre.numerics.arrays import EPSILON, Array


def bspline_basis(grid: Array, nbasis: int) -> Array:
    """(m, nbasis): B-splines on evenly spaced knots, cubic from four of them."""
    from scipy.interpolate import BSpline

    degree = min(3, nbasis - 1)
    knots = np.pad(np.linspace(0, 1, nbasis - degree + 1), degree, mode="edge")
    return np.asarray(BSpline.design_matrix(_unit_range(grid), knots, degree).toarray())


def fourier_basis(grid: Array, nbasis: int) -> Array:
    """(m, nbasis): the constant, then a sine and a cosine for each multiple of the range."""
    order = np.arange(nbasis)
    angles = 2 * np.pi * np.outer(_unit_range(grid), (order + 1) // 2)
    return np.where(order % 2 == 1, np.sin(angles), np.cos(angles))


FIXED_BASES = {"bspline": bspline_basis, "fourier": fourier_basis}


def _unit_range(grid: Array) -> Array:
    return (grid - grid.min()) / (np.ptp(grid) or 1.0)


class RidgePath:
    """Minimises Σ w (y − a − x·b)² + λ‖b‖² for any λ, from one decomposition."""

    def __init__(self, curves: Array, y: Array, weights: Array, basis: Array | None) -> None:
        self.mean = np.average(curves, axis=0, weights=weights)
        self.mean_y = float(np.average(y, weights=weights))
        root = np.sqrt(weights)
        centred = (curves - self.mean) * root[:, None]
        span = None if basis is None else _decompose(basis, 0.0)[0]
        rounding = float(np.linalg.norm(self.mean) * np.linalg.norm(root))
        design = centred if span is None else centred @ span
        left, self.singular, axes = _decompose(design, rounding)
        self.axes = axes if span is None else axes @ span.T  # (rank, m)
        self._moments = self.singular * (((y - self.mean_y) * root) @ left)

    def coefficients(self, penalties: Array) -> Array:
        """(L, m): b at each λ."""
        return self._moments / (self.singular**2 + penalties[:, None]) @ self.axes

    def freedom(self, penalty: float) -> float:
        """The trace of the hat matrix, with the intercept."""
        return 1 + float(np.sum(self.singular**2 / (self.singular**2 + penalty)))


def _decompose(matrix: Array, rounding: float) -> tuple[Array, Array, Array]:
    """The singular triples above rounding level."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(singular > max(matrix.shape) * EPSILON * max(singular[0], rounding))
    return left[:, :rank], singular[:rank], right[:rank]
