"""The distances and errors by which the screen judges rows."""

from functools import cached_property

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.learned import learn_design
from fregre.learners.linear_model import Problem
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.distances import ScoreSpace, distance_floor, held_out_distances
from fregre.numerics.leverage import whitener
from fregre.numerics.linalg.blocks import row_blocks
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import EXACT_FLOORS, median, tau_scale

# A row that owes less than this share of its fitted value to the others cannot be checked.
_ALONE = 1e-6


class Components:
    """Steps and principal components of the rows `used`. Values are for all rows."""

    def __init__(self, columns: Columns, data: Data, used: Mask, fpca: str = "classical") -> None:
        self.data, self.used = data, used
        some = data.lend(np.flatnonzero(used), columns.layout)
        layout = columns.layout.with_bases(lambda _: Fpc(fpca))
        self.design = learn_design(Columns(layout), some)
        self.features = self.design.features(data)

    @property
    def scores(self) -> list[Array]:
        """(n, K) for each functional input."""
        return np.split(self.features, self.design.columns.offsets[1:], axis=1)[:-1]

    @property
    def score_distances(self) -> list[tuple[Array, float]]:
        """For each input, robust distances and their normal cutoff, as multiples of the median."""
        found = []
        for scores in (block for block in self.scores if block.size):
            space = ScoreSpace.learn(scores)
            distances = space.distances(scores)
            usual = float(median(distances)) or 1.0
            found.append((distances / usual, space.cutoff / usual))
        return found

    @cached_property
    def distances(self) -> Array:
        """(functional inputs, n): orthogonal distances, as multiples of their median."""
        return self._relative_distances(held_out=False)

    @cached_property
    def held_out_distances(self) -> Array:
        """The same as if each curve had had no say in the components."""
        return self._relative_distances(held_out=True)

    def _relative_distances(self, held_out: bool) -> Array:
        table = []
        for position, (projection, scores) in enumerate(
            zip(self.design.projections, self.scores, strict=True)
        ):
            distances = projection.orthogonal_distances(self.design.curves(self.data, position))
            if held_out:
                distances[self.used] = held_out_distances(distances[self.used], scores[self.used])
            distances = np.maximum(distances, distance_floor(projection, scores))
            table.append(distances / median(distances))
        return np.array(table)


class HeldOutErrors:
    """Each response less its prediction from the other rows used, with weights held fixed."""

    def __init__(self, components: Components, loss: Loss) -> None:
        used, features, y = components.used, components.features, components.data.y
        problem = Problem.pose(components.design, features, components.data, used)
        solution = problem.solve(loss)
        whiten = whitener(problem.factored.q, solution.weights)
        residuals, variance = np.empty((2, len(y)))
        for block in row_blocks(*features.shape):
            rows = problem.coordinates(features[block])
            residuals[block] = y[block] - problem.centre - rows @ solution.coefficients
            variance[block] = np.square(rows @ whiten).sum(axis=1)

        from_others = np.ones(len(y))
        from_others[used] -= solution.weights * variance[used]
        checked = from_others > _ALONE
        from_others = np.where(checked, from_others, 1)

        self.used, self.start_scale = used, solution.scale
        self._least = EXACT_FLOORS * problem.floor
        self.errors = checked * residuals / from_others
        self.studentised = self.errors / np.sqrt(1 + variance / from_others)
        self.leverage = variance / from_others
        self.unforeseen = problem.unforeseen(components.features, used)
        self._checked = checked

    def scale(self, values: Array, rows: Mask) -> float:
        """The robust scale of some of the errors, above rounding level."""
        values = values[rows & self._checked]
        return max(float(tau_scale(values)) if len(values) else 0.0, self._least)
