"""The folds of least squares on one input's principal components, without a design for each.

The scores are orthogonal, so each component adds a term of its own to the prediction.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fregre.core.learner import Candidates, FoldPath, Learner
from fregre.core.refits import attempts
from fregre.core.splits import Split
from fregre.design.data import Data
from fregre.methods.linear.learner import Linear
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.eigen import leading_eigenpairs

# Components weaker than this share of the first need the general route, which takes several rounds.
_RESOLVED = 1e-6


def is_plain_regression(learner: Learner, data: Data) -> bool:
    """Whether it is unweighted least squares on an intercept and one input's coordinates."""
    layout = learner.layout
    if type(learner) is not Linear or len(layout.terms) != 1 or len(layout.functionals) != 1:
        return False
    (functional,) = layout.functionals
    return (
        not learner.loss.resists_outliers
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
    curves, count = np.asarray(data.curves[0]), int(candidates.values[-1])
    squares = np.vecdot(curves.T, curves.T)
    is_tall, weakest = 4 * len(squares) <= 3 * len(curves), _RESOLVED * squares[0]
    if not is_tall or count > len(squares) or squares[count - 1] <= weakest:
        return learner.path(candidates, data, splits)
    whole, sums = curves.T @ curves, curves.sum(axis=0)

    def fold_path(split: Split) -> FoldPath:
        """The training rows are all the others, so their sums follow from the fold's."""
        train, test = split
        held_out, level, y = curves[test], data.y[train].mean(), np.zeros(len(curves))
        y[train] = data.y[train] - level
        mean = (sums - held_out.sum(axis=0)) / len(train)
        removed = np.vstack([held_out, np.sqrt(len(train)) * mean])
        gram = whole - removed.T @ removed
        if gram.trace() > weakest:
            values, axes = leading_eigenpairs(gram, count)
            if values[-1] > weakest:
                terms = (held_out - mean) @ axes * (y @ curves @ axes / values)
                return FoldPath(level + terms.cumsum(axis=1).T[candidates.values - 1], (count,))
        return learner.fold_path(candidates, data, train, test)

    return attempts(fold_path, splits)
