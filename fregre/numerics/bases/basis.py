"""The basis seam: how one functional term turns its curves into scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.linalg.blocks import map_rows, multiply
from fregre.numerics.linalg.threads import all_threads
from fregre.numerics.quadrature import quadrature_weights


class NonFiniteError(ValueError):
    """The curves hold NaN or inf, or their squares overflow."""


@dataclass(frozen=True)
class Projection:
    """A learned basis. Scores are ∫(x − mean) rotation dt, so β(t) is rotation @ coefficients."""

    mean: Annotated[Array, "m"]
    rotation: Annotated[Array, "m K"]
    quadrature: Annotated[Array, "m"]  # what each grid point counts for in an integral

    @property
    def ncomp(self) -> int:
        return self.rotation.shape[1]

    @property
    def loadings(self) -> Array:
        """(m, K): the curve that each score stands for. An orthonormal rotation is its own."""
        return self.rotation

    @cached_property
    def projector(self) -> Array:
        """The (m, K) matrix that takes centred curves to scores."""
        return self.rotation * self.quadrature[:, None]

    def scores(self, curves: CurveMatrix) -> Array:
        """The (n, K) scores. A curve with NaN or inf gets such scores."""
        with all_threads(curves.size * self.ncomp):
            scores = multiply(curves, self.projector)
        scores -= self.mean @ self.projector
        return scores

    def orthogonal_distances(self, curves: CurveMatrix) -> Array:
        """The (n,) norms of what the scores leave unexplained."""
        return map_rows(self._orthogonal_distances, curves, 1)[:, 0]

    def _orthogonal_distances(self, block: Array) -> Array:
        left = block - self.mean
        left -= (left @ self.projector) @ self.loadings.T
        return np.sqrt(np.square(left, out=left) @ self.quadrature)[:, None]


class Basis(ABC):
    """A setting of one functional term. Instances are immutable and can be pickled."""

    name: ClassVar[str]  # as a formula and `basis=` spell it
    score_prefix: ClassVar[str]
    has_components: ClassVar[bool] = True  # whether it has an `ncomp` to set
    uses_y: ClassVar[bool] = False  # if so, no inference may hold the scores fixed
    is_penalised: ClassVar[bool] = False  # whether its coefficients pay a roughness penalty
    is_principal: ClassVar[bool] = False  # whether its scores are principal component scores

    def score_name(self, number: int) -> str:
        """What the score at this position, from 0, is called."""
        return f"{self.score_prefix}{number + 1}"

    def quadrature(self, grid: Array) -> Array:
        """What each grid point counts for in an inner product."""
        return quadrature_weights(grid)

    @abstractmethod
    def learn(
        self, curves: CurveMatrix, grid: Array, ncomp: int, y: Array, weights: Array | None
    ) -> Projection:
        """Up to `ncomp` components, fewer if the rank is lower. Raises `NonFiniteError`."""
