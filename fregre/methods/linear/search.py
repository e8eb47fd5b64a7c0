"""The search for a linear model's number of components."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fregre.core.identifiability import most_components, too_many_components
from fregre.core.learner import Candidates, ErrorCurve, Learner
from fregre.core.reduction import DIRECTIONS, Coordinates, reduce_curves, refuse_outsized
from fregre.core.splits import splits
from fregre.core.tuning import Search
from fregre.design.columns import Columns
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.methods.linear.plain_path import is_plain_regression, plain_path
from fregre.numerics.arrays import Array, Mask, Rows, orientation, spread_positions
from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.scales import EXACT_FLOORS, mad_about_zero, median, rounding_floor, untied

# Every search goes as far as the first if the data allow, and none goes beyond the second.
_FEWEST, _MOST = 20, 200
# Beyond this size, robust fits are tried at steps of a twentieth.
_EVERY_SIZE = 40
# Many curves are reduced to this many coordinates more than the largest candidate has.
_SPARE_COORDINATES = 30
# A component that does not help on this many rows would lower the error by under a thousandth.
_MOST_ROWS = 4000
# For a robust learner, residuals are winsorised at this many MADs, this many times.
_CUT, _PASSES = 2.0, 6


class ComponentSearch(Search):
    """Searches as far as a further component can help, unless it is given a range.

    Principal components do not change when the curves are rotated. So the folds get the principal
    coordinates of the curves, found once, in place of the curves. That is much less work.
    """

    def prepare(self) -> Mask:
        tuned, data = self.tuned, self.data
        smallest = _with_open_at_one(tuned.layout)
        self.lowest, self.most = tuned.k_range or (1, _MOST)
        self.coordinates: list[Coordinates] = []
        pairs = list(zip(smallest.functionals, data.curves, strict=True))
        if any(each.basis.is_principal for each, _ in pairs):
            width = self._width(smallest, self.most) if tuned.k_range else _MOST
            width = max(width, self._width(smallest, 1))
            self.coordinates = [Coordinates.learn(*pair, width) for pair in pairs]
        else:
            require_finite(smallest, data)
        if tuned.is_screened:
            learner, reduced = self._reduced(tuned.layout, DIRECTIONS)
            return learner.regular_rows(reduced)
        for each in self.coordinates:
            refuse_outsized(each.sizes)
        return np.ones(len(data), dtype=bool)

    def _width(self, layout: Layout, highest: int) -> int:
        width = max(highest, *layout.ncomps) + _SPARE_COORDINATES
        return max(width, DIRECTIONS) if self.tuned.is_screened else width

    def _reduced(self, layout: Layout, width: int) -> tuple[Learner, Data]:
        data = self.data
        if self.coordinates:
            layout, data = reduce_curves(layout, data, self.coordinates, width)
        return self.tuned.inner.with_layout(layout), data

    def run(self, learner: Learner, candidates: Candidates) -> tuple[Learner, ErrorCurve]:
        """The range is doubled for as long as the least error lies near its end."""
        layout, positions = _with_open_at_one(learner.layout), candidates.positions
        most = self._most(layout, candidates)
        limit = most if self.tuned.k_range else min(_FEWEST, most)
        if limit < most and all(layout.functionals[j].basis.is_principal for j in positions):
            possible = replace(candidates, values=np.arange(1, most + 1))
            useful = most_useful(
                layout, possible, self.data, self.coordinates, self.regular, learner.is_robust
            )
            limit = min(max(limit, useful + useful // 4 + 5), most)
        while True:
            curve, ranks = self._error_curve(layout, replace(candidates, values=self._sizes(limit)))
            least = curve.values[curve.errors.argmin()]
            if limit == most or curve.values[-1] < limit or least <= 0.9 * limit:
                chosen = {j: min(curve.best, int(ranks[j])) for j in positions}
                return learner.with_layout(layout.with_ncomp(chosen)), curve
            limit = min(2 * limit, most)

    def _most(self, layout: Layout, candidates: Candidates) -> int:
        """The largest size that the rows of a fold can estimate."""
        tuned, positions = self.tuned, candidates.positions
        room = int(self.regular.sum() - np.bincount(self.folds, self.regular).max()) - 1
        most = most_components(layout, positions, room, min(self.most, int(candidates.values[-1])))
        if most < self.lowest:
            raise _too_few_rows(Columns(candidates.at(layout, self.lowest)), self.data)
        if tuned.loss.rejects_outliers and not tuned.k_range:
            # With more columns than half the rows, such a loss can fit any half exactly.
            most = min(most, max(most_components(layout, positions, room // 2, most), _FEWEST))
        if self.data.groups is not None and not tuned.k_range:
            # Far beyond the number of samples, components only tell replicates apart.
            samples = len(np.unique(self.data.groups + 1j * self.data.y))
            most = min(most, max(3 * samples // 2, _FEWEST))
        return most

    def _sizes(self, highest: int) -> Rows:
        if self.tuned.k_range or not self.tuned.is_robust:
            return np.arange(self.lowest, highest + 1)
        sizes = list(range(1, min(highest, _EVERY_SIZE) + 1))
        while sizes[-1] < highest:
            sizes.append(min(sizes[-1] + sizes[-1] // 20, highest))
        return np.array(sizes)

    def _error_curve(self, layout: Layout, candidates: Candidates) -> tuple[ErrorCurve, Rows]:
        """The errors, and the rank that the folds allow each functional input."""
        learner, data = self._reduced(layout, self._width(layout, int(candidates.values[-1])))
        is_plain = self.coordinates and is_plain_regression(learner, data)
        path_of = partial(plain_path, learner) if is_plain else learner.path
        predictions, paths = self.gather(path_of(candidates, data, splits(self.folds)), candidates)
        # A fold that kept few rows repeats its largest model, and does not end the search.
        ranks = np.sort([path.ranks for path in paths], axis=0)
        ranks = ranks[len(paths) // 2 if learner.is_screened else 0]
        within_rank = candidates.values <= ranks[candidates.positions].max()
        return self.score(candidates.values[within_rank], predictions[within_rank]), ranks


def _with_open_at_one(layout: Layout) -> Layout:
    return layout.with_ncomp(dict.fromkeys(layout.open_positions, 1))


def _too_few_rows(columns: Columns, data: Data) -> RankError:
    if len(data) <= len(columns):
        return too_many_components(columns, data)
    return RankError(
        f"Cross-validation cannot try ncomp={max(columns.ncomps)}: a fold of these "
        f"{len(data)} curves has too few rows or grid points for {len(columns)} "
        "coefficients. Lower k_range, or give ncomp as a number."
    )


def most_useful(
    layout: Layout,
    candidates: Candidates,
    data: Data,
    coordinates: Sequence[Coordinates],
    regular: Mask,
    is_robust: bool,
) -> int:
    """The candidate with the least generalised cross-validation error on the `regular` rows.

    That error ignores leverage, groups and what the components owe to each row. So it errs towards
    too many components, which suits a limit.
    """
    widest = candidates.at(layout, candidates.values[-1])
    rows = np.flatnonzero(regular)
    if len(rows) > (most := max(_MOST_ROWS, 4 * data.scalars.shape[1])):
        by_response = rows[np.argsort((orientation(data.y) or 1) * data.y[rows], kind="stable")]
        rows = np.sort(by_response[spread_positions(len(rows), most)])
    some = None if len(rows) == len(data) else rows
    scores = [each.leading(k, some) for each, k in zip(coordinates, widest.ncomps, strict=True)]
    columns = Columns(layout.with_ncomp({j: block.shape[1] for j, block in enumerate(scores)}))
    needed = columns.components_needed[:, candidates.positions].max(axis=1)
    order = np.argsort(needed, kind="stable")[: len(rows) - 1]
    matrix = columns.expand(np.hstack([*scores, data.scalars[rows]])).T[order].T
    y = data.y[rows] - layout.intercept * median(data.y[rows])
    if data.weights is not None:
        scale = np.sqrt(data.weights[rows] / data.weights.mean())
        matrix, y = matrix * scale[:, None], y * scale
    factored = orthonormalise(matrix)
    if not len(factored.columns):
        return 1

    floor, for_scale = EXACT_FLOORS * rounding_floor(data.y), untied(data.y[rows])
    fitted = np.zeros(len(y))
    for _ in range(_PASSES if is_robust else 1):
        cut = (
            max(_CUT * float(mad_about_zero((y - fitted)[for_scale])), floor)
            if is_robust
            else np.inf
        )
        size, fitted = _best_fit(factored.q, fitted + np.clip(y - fitted, -cut, cut), floor)
    return int(needed[order][factored.columns][size - 1])


def _best_fit(q: Array, y: Array, floor: float) -> tuple[int, Array]:
    """The number of leading columns with the least error, and their fitted values."""
    (n, p), coefficients = q.shape, y @ q
    left = y - q @ coefficients
    later = np.append(np.cumsum(coefficients[:0:-1] ** 2)[::-1], 0.0)
    size = 1 + int(((left @ left + later + n * floor**2) / (n - np.arange(1, p + 1)) ** 2).argmin())
    return size, q[:, :size] @ coefficients[:size]
