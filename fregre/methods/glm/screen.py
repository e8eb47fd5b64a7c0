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

# The pilot has one principal component for this many rows, within these limits.
_ROWS_PER_COMPONENT, _FEWEST, _MOST = 20, 3, 15
# It leaves out this share of the rows, in this many concentration steps.
_TRIMMED_SHARE, _STEPS = 0.1, 3
# The clearest cases are at most this share of the rows.
_CLEAREST_SHARE = 0.3
# The log likelihood ratio that sets rows aside, and the fewest rows; Huber's ψ handles fewer.
_EVIDENCE, _FEWEST_WRONG = 7.0, 3
# The multiples of the pilot's η, in its standard deviations, among which the likeliest is found.
_SLOPES = np.geomspace(0.25, 32, 43)[:, None]


@dataclass(frozen=True)
class LabelScreen(Screen):
    """It has its own components, so its verdict does not depend on the size of the model."""

    def __call__(self, layout: Layout, data: Data) -> Mask:
        x, y, weights = _pilot_columns(layout, data), data.y, data.weights_or_ones

        def margins(rows: Mask) -> Array:
            """The η of each row's own class, by a fit to some rows."""
            equations = Equations(Binomial(), y, weights * rows, False)
            return (2 * y - 1) * equations.solve(x, None, *ROUGH).eta

        passed = everyone = np.ones(len(y), bool)
        found = margins(everyone)
        for _ in range(_STEPS):
            found = margins((found > np.quantile(found, _TRIMMED_SHARE)) | (found > 0))
        for _ in range(2 * _STEPS):
            before, (passed, evidence) = passed, _scan(found)
            if (passed == before).all():
                break
            found = margins(passed)
        # A class whose rows are mostly wrong is rare or unpredictable, not mislabelled.
        keeps_classes = all(passed[y == code].mean() > 0.5 for code in np.unique(y))
        is_clear = evidence > _EVIDENCE and (~passed).sum() >= _FEWEST_WRONG
        return passed if is_clear and keeps_classes else everyone

    def path(
        self, candidates: Candidates, layout: Layout, data: Data, trains: Iterable[Rows]
    ) -> Iterator[Array]:
        for train in trains:
            yield np.tile(self(layout, data.take(train)), (len(candidates.values), 1))


def _pilot_columns(layout: Layout, data: Data) -> Array:
    positions = list(range(len(layout.functionals)))
    layout = layout.with_bases(lambda _: Fpc()).with_ncomp(dict.fromkeys(positions, 1))
    size = min(max(len(data) // _ROWS_PER_COMPONENT, _FEWEST), _MOST)
    size = max(most_components(layout, positions, len(data) // 4, size), 1)
    design = learn_design(Columns(layout.with_ncomp(dict.fromkeys(positions, size))), data)
    return orthonormalise(design.expand(design.features(data))).q


def _scan(margins: Array) -> tuple[Mask, float]:
    """Give the k clearest cases an error rate of their own, for the k that is likeliest.

    Returns the rows other than the misclassified ones among those, and the log likelihood ratio.
    """
    from scipy.special import log_expit, xlogy

    order, counts = np.argsort(-np.abs(margins)), np.arange(int(_CLEAREST_SHARE * len(margins)) + 1)
    ordered = margins[order] / (np.sqrt(np.mean(margins**2)) or 1)
    of_rest = log_expit(_SLOPES * ordered)[:, ::-1].cumsum(axis=1)[:, ::-1].max(axis=0)[counts]
    wrong = np.append(0, np.cumsum(ordered < 0))[counts]
    rate = wrong / counts.clip(1)
    ratios = xlogy(wrong, rate) + xlogy(counts - wrong, 1 - rate) + of_rest - of_rest[0]
    passed = np.ones(len(margins), bool)
    passed[order[: ratios.argmax()]] = ordered[: ratios.argmax()] >= 0
    return passed, float(ratios.max())
