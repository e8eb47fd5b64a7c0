"""Finding wrong labels among the clearest cases, which Huber's ψ alone does not resist.

Such labels pull every coefficient towards zero, until they no longer look wrong. So a pilot fit
leaves out the least likely labels. A likelihood ratio then tests whether the clearest cases hold
more wrong labels than any logistic curve explains. Only if they do are those rows set aside.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fregre.core.identifiability import most_components
from fregre.core.learner import Candidates
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.design.learned import learn_design
from fregre.methods.glm.family import Binomial
from fregre.methods.glm.learner import ROUGH
from fregre.methods.glm.solver import Equations
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.bases.fpca import Fpc
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.screening.screened import Screen

# The pilots have these numbers of principal components, but at most one for this many rows.
_SIZES, _ROWS_PER_COMPONENT = (2, 3, 5, 8, 15), 15
# Each leaves out this share of the rows, in this many concentration steps.
_TRIMMED_SHARE, _STEPS = 0.1, 3
# The clearest cases are at most this share of the rows.
_CLEAREST_SHARE = 0.3
# The log likelihood ratio that sets rows aside, and the fewest rows; Huber's ψ handles fewer.
_EVIDENCE, _FEWEST_WRONG = 9.0, 3
# The multiples of the pilot's η, in its standard deviations, among which the likeliest is found.
_SLOPES = np.geomspace(0.25, 32, 43)[:, None]


@dataclass(frozen=True)
class LabelScreen(Screen):
    """It has its own components, so its verdict does not depend on the size of the model."""

    def __call__(self, layout: Layout, data: Data) -> Mask:
        """Of pilots of several sizes, the one with the least AIC decides."""
        y, weights = data.y, data.weights_or_ones
        found = (_pilot(x, y, weights / weights.mean()) for x in _pilot_columns(layout, data))
        _, evidence, passed = min(found, key=lambda each: each[0])
        # A class whose rows are mostly wrong is rare or unpredictable, not mislabelled.
        keeps_classes = all(passed[y == code].mean() > 0.5 for code in np.unique(y))
        is_clear = evidence > _EVIDENCE and (~passed).sum() >= _FEWEST_WRONG
        return passed if is_clear and keeps_classes else np.ones(len(y), bool)

    def path(
        self, candidates: Candidates, layout: Layout, data: Data, trains: Iterable[Rows]
    ) -> Iterator[Array]:
        """A search compares sizes on the rows that the final fit will keep."""
        passed = self(layout, data)
        return (np.tile(passed[train], (len(candidates.values), 1)) for train in trains)


def _pilot_columns(layout: Layout, data: Data) -> list[Array]:
    """The orthonormal columns of each pilot, which are leading columns of the largest."""
    positions = list(range(len(layout.functionals)))
    layout = layout.with_bases(lambda _: Fpc()).with_ncomp(dict.fromkeys(positions, 1))
    most = min(max(len(data) // _ROWS_PER_COMPONENT, _SIZES[0]), _SIZES[-1])
    most = max(most_components(layout, positions, len(data) // 4, most), 1)
    design = learn_design(Columns(layout.with_ncomp(dict.fromkeys(positions, most))), data)
    needed = design.columns.components_needed.max(axis=1, initial=0)
    order = np.argsort(needed, kind="stable")
    factored = orthonormalise(design.expand(design.features(data))[:, order])
    widths = np.searchsorted(needed[order][factored.columns], _SIZES, side="right")
    return [factored.q[:, :width] for width in np.unique(widths)]


def _pilot(x: Array, y: Array, weights: Array) -> tuple[float, float, Mask]:
    """Its AIC, the log likelihood ratio for wrong labels, and the rows that pass."""

    def margins(rows: Mask) -> Array:
        """The η of each row's own class, by a fit to some rows."""
        equations = Equations(Binomial(), y, weights * rows, False)
        return (2 * y - 1) * equations.solve(x, None, *ROUGH).eta

    found = margins(passed := np.ones(len(y), bool))
    plain = _scan(found)[2]
    for _ in range(_STEPS):
        found = margins((found > np.quantile(found, _TRIMMED_SHARE)) | (found > 0))
    for _ in range(2 * _STEPS):
        before, (passed, best, _) = passed, _scan(found)
        if (passed == before).all():
            break
        found = margins(passed)
    return 2 * (x.shape[1] - max(best, plain)), best - plain, passed


def _scan(margins: Array) -> tuple[Mask, float, float]:
    """Give the k clearest cases an error rate of their own, for the k that is likeliest.

    Returns the rows other than the misclassified ones among those, the log likelihood, and that
    of the logistic curve alone.
    """
    from scipy.special import log_expit, xlogy

    order, counts = np.argsort(-np.abs(margins)), np.arange(int(_CLEAREST_SHARE * len(margins)) + 1)
    ordered = margins[order] / (np.sqrt(np.mean(margins**2)) or 1)
    of_rest = log_expit(_SLOPES * ordered)[:, ::-1].cumsum(axis=1)[:, ::-1].max(axis=0)[counts]
    wrong = np.append(0, np.cumsum(ordered < 0))[counts]
    rate = wrong / counts.clip(1)
    likelihoods = xlogy(wrong, rate) + xlogy(counts - wrong, 1 - rate) + of_rest
    passed = np.ones(len(margins), bool)
    passed[order[: likelihoods.argmax()]] = ordered[: likelihoods.argmax()] >= 0
    return passed, float(likelihoods.max()), float(of_rest[0])
