"""The kernel learner: ridge regressions on one view of the curves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fregre.methods.auto.member import Member, Root
from fregre.methods.auto.table import Features, Table, View
from fregre.numerics.arrays import Array, Rows, spread_positions
from fregre.numerics.kernels.kernel import NOTHING, Expansion, Kernel, Selection, matern_kernel
from fregre.numerics.kernels.relevance import band_weights
from fregre.numerics.kernels.ridge import Decomposition, Ridge, decompose, solve
from fregre.numerics.scales import median

# In place of an inverse length scale, this stands for the linear kernel.
LINEAR = 0.0
# The number is odd, so that no border falls on the middle of the grid, where its direction would
# decide.
_BANDS = 25
# The prior spread of an added covariate's effect, as a multiple of that of the curves.
_NEARLY_FREE = 10.0
# A point or band is scaled as if its variance were larger by these shares of the median and of the
# mean variance. Otherwise a stretch that hardly varies in training would amplify new noise.
_MEDIAN_FLOOR, _MEAN_FLOOR = 0.01, 1e-4
# A root's origin lies this share of the range beyond the responses.
_ROOT_MARGIN = 0.05
# Held-out errors are raised by this much for each degree of freedom per sample in band weights.
_OPTIMISM = 2.0


@dataclass(frozen=True)
class Trial:
    """A fitted member with its held-out errors, in the terms of the response and not its root."""

    learner: "KernelLearner"  # of this member alone
    member: Member
    ridge: Ridge
    errors: Array  # shaped as y, and raised for the optimism of band weights
    variances: Array  # (n,) that the member expects of them
    emphasis: Array  # on each band of each functional input, if it has band weights


@dataclass(frozen=True)
class KernelLearner:
    """Models that share a view and the scales of its columns: one for each kernel and response."""

    view: View
    inverse_lengths: tuple[float, ...]  # of Matérn kernels, the larger the more local; or LINEAR
    scaling: Literal["none", "unit spread", "band weights"] = "none"
    quarters: tuple[int, int] = (0, 4)  # of the grid, from and to
    position: int | None = None  # of the one functional input to use; None for all
    # Covariates have a linear effect, also enter the distance between rows, have a curved effect
    # of their own, or are left out.
    covariates: Literal["linear", "joint", "curved", "none"] = "linear"
    roots: tuple[bool, ...] = (False,)  # whether the response is taken by its square root

    @property
    def is_linear(self) -> bool:
        """Whether every one of its models is a linear function of the curves and covariates."""
        is_plain = not (self.view.snv or self.view.shift_invariant or any(self.roots))
        return is_plain and not any(self.inverse_lengths)

    def fit(self, table: Table, landmarks: int) -> Iterator[Trial]:
        """With more rows than `landmarks`, the Matérn kernels have that rank."""
        # What the responses of one call can share does not depend on their roots.
        plain = replace(self, roots=(False,))
        curves, bands = table.shared(plain, partial(self._curves, table))
        covariates = NOTHING if self.covariates == "none" else _covariates(table)
        emphasis: Array = np.ones(_BANDS * len(table.features.views))
        optimism, uses_y = 1.0, self.scaling == "band weights" and len(curves) > 0
        if uses_y:
            factors, df = band_weights(
                curves, bands, covariates * _NEARLY_FREE, table.values, table.y, table.sampling
            )
            curves = _unit_distance(curves * factors, table)
            variances = (curves.scales * table.spreads[curves.columns]) ** 2
            emphasis = np.bincount(bands, variances, len(emphasis))
            optimism += _OPTIMISM * df / table.sampling.count

        def decomposed(inverse_length: float) -> tuple[Expansion, Decomposition]:
            kernel = self._kernel(curves, covariates, inverse_length)
            rows = (
                spread_positions(len(table), landmarks) if landmarks < len(table) else slice(None)
            )
            expansion = kernel.at(table.values, rows)
            return expansion, decompose(expansion, table.values, table.sampling)

        for inverse_length in self.inverse_lengths:
            work, key = partial(decomposed, inverse_length), (plain, inverse_length, landmarks)
            expansion, decomposition = work() if uses_y else table.shared(key, work)
            for rooted in self.roots:
                alone = replace(self, inverse_lengths=(inverse_length,), roots=(rooted,))
                ridge, root, errors, variances = _solve(decomposition, table.y, rooted)
                member = Member(expansion, ridge.coefficients, ridge.intercept, root)
                yield Trial(alone, member, ridge, optimism * errors, variances, emphasis)

    def parts(self, features: Features) -> Iterator[tuple[int, Rows, Array, Rows]]:
        """For each functional input in use: its position, and its columns, places and bands."""
        for position in range(len(features.views)) if self.position is None else [self.position]:
            columns, places = features.columns(position, self.view)
            # Each column's middle, in units of 1 / (2 count) of the grid.
            count, middles = len(columns), 2 * np.arange(len(columns)) + 1
            used = (self.quarters[0] * count <= 2 * middles) & (
                2 * middles <= self.quarters[1] * count
            )
            if used.any():
                bands = position * _BANDS + middles[used] * _BANDS // (2 * count)
                yield position, columns[used], places[used], bands

    def _curves(self, table: Table) -> tuple[Selection, Rows]:
        """The columns that vary, with each input at unit distance, and the band of each."""
        parts, all_bands = [], [np.empty(0, dtype=np.intp)]
        for _, columns, _, bands in self.parts(table.features):
            if (varies := table.varies[columns]).any():
                columns, bands = columns[varies], bands[varies]
                scales = self._scales(table.spreads[columns] ** 2, bands)
                chosen = Selection(columns, table.means[columns], scales)
                parts.append(_unit_distance(chosen, table))
                all_bands.append(bands)
        return sum(parts, NOTHING) * max(len(parts), 1) ** -0.5, np.concatenate(all_bands)

    def _scales(self, variances: Array, bands: Rows) -> Array:
        """The scales that give each column, or each band, about the same variance."""
        if self.scaling == "none":
            return np.ones(len(variances))
        variances = variances + _MEDIAN_FLOOR * median(variances) + _MEAN_FLOOR * variances.mean()
        if self.scaling == "band weights":
            variances = np.bincount(bands, variances)[bands]
        return variances**-0.5

    def _kernel(self, curves: Selection, covariates: Selection, inverse_length: float) -> Kernel:
        added = covariates * _NEARLY_FREE
        if self.covariates in ("joint", "curved") and len(covariates):
            shrunk = covariates * (2 * len(covariates)) ** -0.5
            if self.covariates == "curved":
                return matern_kernel(shrunk, inverse_length, curves * _NEARLY_FREE + shrunk)
            return matern_kernel((curves + shrunk) * 0.5**0.5, inverse_length, shrunk)
        if inverse_length == LINEAR or not len(curves):
            return Kernel(curves + added)
        return matern_kernel(curves, inverse_length, added)

    def describe(self, features: Features) -> dict[str, Any]:
        """A member's row of `FregreAuto.members`, as it is for the first input that it uses."""
        view, start, end = self.view, None, None
        steps = ["SNV"] * view.snv + ["shift-invariant"] * view.shift_invariant
        for position, _, places, _ in list(self.parts(features))[:1]:
            views, start, end = features.views[position], float(places[0]), float(places[-1])
            first = views.columns(False, view.order, view.width)[0]
            if order := views.orders[first]:
                steps.append(f"derivative {order} over {views.windows[first]} points")
        return {
            "position": self.position,
            "preprocessing": ", ".join(steps) or "none",
            "start": start,
            "end": end,
            "scaling": self.scaling,
            "kernel": "Matérn" if any(self.inverse_lengths) else "linear",
            "covariates": self.covariates,
            "response": "square root" if any(self.roots) else "as given",
        }


def rank_for(landmarks: int, n: int) -> int:
    """So many landmarks, or all n rows if Nyström's approximation would save no time."""
    return landmarks if 4 * landmarks <= 3 * n else n


def _unit_distance(chosen: Selection, table: Table) -> Selection:
    """The columns, scaled so that two typical rows lie about 1 apart."""
    points = chosen.of(table.values)
    squares = np.vecdot(points, points)
    return chosen * float(2 * max(median(squares), 0.01 * squares.mean())) ** -0.5


def _covariates(table: Table) -> Selection:
    """Numbers at unit spread. Indicators stay as they are, or a rare level would count for most."""
    columns = table.features.covariates
    spreads = np.where(
        np.arange(len(columns)) < table.features.indicators, 1, table.spreads[columns]
    )
    varies = table.varies[columns]
    return Selection(columns[varies], table.means[columns[varies]], 1 / spreads[varies])


def skewness(y: Array) -> float:
    centred = y - y.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1))


def _solve(
    decomposition: Decomposition, y: Array, rooted: bool
) -> tuple[Ridge, Root | None, Array, Array]:
    """The ridge, the root it is of, and its held-out errors and their variances in terms of y."""
    if not rooted:
        ridge = solve(decomposition, y)
        return ridge, None, ridge.errors, ridge.variances
    sign = 1.0 if skewness(y) > 0 else -1.0
    root = Root(sign, float((sign * y).min() - _ROOT_MARGIN * np.ptp(y)))
    ridge = solve(decomposition, root.forward(y))
    root = replace(root, bias=float(decomposition.sampling.shares @ ridge.errors**2))
    held_out = root.forward(y) - ridge.errors
    return ridge, root, y - root.back(held_out), ridge.variances * root.variance_factors(held_out)
