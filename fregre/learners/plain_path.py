"""The folds of least squares on one input's principal components, without a design for each.

The scores are orthogonal, so each component adds a term of its own to the prediction.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fregre.design.data import Data
from fregre.learners.learner import Candidates, FoldPath, Learner
from fregre.learners.linear import Linear
from fregre.learners.refits import attempts
from fregre.learners.splits import Split
from fregre.numerics.arrays import Array
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.eigen import leading_eigenpairs
from fregre.numerics.losses.least_squares import LeastSquares

# Components weaker than this share of the first need the general route, which takes several rounds.
_RESOLVED = 1e-6


def is_plain_regression(learner: Learner, data: Data) -> bool:
    """Whether it is unweighted least squares on an intercept and one input's coordinates."""
    layout = learner.layout
    if type(learner) is not Linear or len(layout.terms) != 1 or len(layout.functionals) != 1:
        return False
    (functional,) = layout.functionals
    return (
        type(learner.loss) is LeastSquares
        and layout.intercept
        and data.weights is None
        and not data.scalars.size
        and functional.basis == Fpc(weighs_grid=False)
        and functional.steps is None
        and functional.degree == 1
    )


def plain_path(
    learner: Learner, candidates: Candidates, data: Data, splits: Iterable[Split]
) -> Iterator[FoldPath | Exception]:
    """`learner.path`, for curves that are principal coordinates."""
    curves, count = np.asarray(data.curves[0]), int(candidates.k_values[-1])
    squares = np.vecdot(curves.T, curves.T)
    is_tall = 4 * len(squares) <= 3 * len(curves)
    if not is_tall or count > len(squares) or not _are_resolved(squares[:count]):
        return learner.path(candidates, data, splits)

    def fold_path(split: Split) -> FoldPath:
        train, test = split
        rows, y = curves[train], data.y[train]
        mean, level = np.ones(len(train)) @ rows / len(train), y.mean()
        rows -= mean
        gram = rows.T @ rows
        if gram.trace() > _RESOLVED * squares[0]:
            values, axes = leading_eigenpairs(gram, count)
            if _are_resolved(values):
                terms = (curves[test] - mean) @ axes * ((y - level) @ rows @ axes / values)
                return FoldPath(level + terms.cumsum(axis=1).T[candidates.k_values - 1], (count,))
        return learner.fold_path(candidates, data, train, test)

    return attempts(fold_path, splits)


def _are_resolved(descending: Array) -> bool:
    return bool(descending[-1] > _RESOLVED * descending[0])
