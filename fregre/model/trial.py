"""A model learned from some rows, and how every row looks from it."""

from functools import cached_property

import numpy as np

from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.learned import learn_design
from fregre.model.engine import Problem
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.distances import ScoreSpace, distance_floor, held_out_distances
from fregre.numerics.linalg.blocks import row_blocks
from fregre.numerics.losses.irls import RIDGE, weighted_gram
from fregre.numerics.losses.loss import Loss
from fregre.numerics.scales import median, tau_scale

# A row that owes less than this share of its fitted value to the others cannot be checked.
_ALONE = 1e-6


class Trial:
    """Preprocessing and components of the rows `used`. Values are for all rows."""

    def __init__(self, columns: Columns, inputs: Data, fpca: str, used: Mask) -> None:
        self.inputs, self.used = inputs, used
        some = inputs.lend(np.flatnonzero(used), columns.layout)
        self.design = learn_design(columns, some, fpca)
        self.features = self.design.features(inputs)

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
        for position, (basis, scores) in enumerate(
            zip(self.design.bases, self.scores, strict=True)
        ):
            distances = basis.orthogonal_distances(self.design.curves(self.inputs, position))
            if held_out:
                distances[self.used] = held_out_distances(distances[self.used], scores[self.used])
            distances = np.maximum(distances, distance_floor(basis, scores))
            table.append(distances / median(distances))
        return np.array(table)


class Errors:
    """Each response less its prediction from the other rows of a trial, with weights held fixed."""

    def __init__(self, trial: Trial, y: Array, estimator: Loss) -> None:
        used, design = trial.used, trial.design
        problem = Problem.pose(design, design.expand(trial.features[used]), y[used])
        factored = problem.factored
        solution = estimator.solve(factored.basis, problem.y, problem.floor)
        gram = weighted_gram(factored.basis, solution.weights)
        precision = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
        residuals, reach = np.empty((2, len(y)))
        for block in row_blocks(*trial.features.shape):
            rows = design.expand(trial.features[block])[:, factored.columns] @ factored.inverse
            residuals[block] = y[block] - problem.centre - rows @ solution.coefficients
            reach[block] = np.vecdot(rows @ precision, rows)

        from_others = np.ones(len(y))
        from_others[used] -= solution.weights * reach[used]
        checked = from_others > _ALONE
        from_others = np.where(checked, from_others, 1)

        self.used, self.start_scale = used, solution.scale
        self._least = 100 * problem.floor
        self.errors = checked * residuals / from_others
        self.studentised = self.errors / np.sqrt(1 + reach / from_others)
        self.leverage = reach / from_others
        self.unforeseen = problem.unforeseen(trial.features, used)
        self._checked = checked

    def scale(self, values: Array, rows: Mask) -> float:
        """The robust scale of some of the errors, above rounding level."""
        values = values[rows & self._checked]
        return max(float(tau_scale(values)) if len(values) else 0.0, self._least)
