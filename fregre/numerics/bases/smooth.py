"""β(t) by its values at knots, which a penalty on roughness holds together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.bases.basis import Basis, NonFiniteError, Projection
from fregre.numerics.bases.pls_recurrence import premultiply
from fregre.numerics.quadrature import cell_widths
from fregre.numerics.smoothing.priors import place_knots


@dataclass(frozen=True)
class KnotProjection(Projection):
    """A score is the integral of a centred curve near one knot."""

    @cached_property
    def loadings(self) -> Array:
        return np.linalg.solve(self.rotation.T @ self.projector, self.rotation.T).T


@dataclass(frozen=True)
class Smooth(Basis):
    """A layout gives such a term no components; `SmoothLinear` adds its knots to the design."""

    name = "smooth"
    score_prefix = "knot"
    has_components = False
    is_penalised = True

    def quadrature(self, grid: Array) -> Array:
        return cell_widths(grid)

    def learn(
        self, curves: CurveMatrix, grid: Array, ncomp: int, y: Array, weights: Array | None
    ) -> KnotProjection:
        """The mean curve, with up to `ncomp` knots."""
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        mean = premultiply(shares[None], curves)[0]
        if not np.isfinite(mean).all():
            raise NonFiniteError
        hats = place_knots(grid, ncomp).hats if ncomp else np.empty((len(grid), 0))
        return KnotProjection(mean, hats, self.quadrature(grid))
