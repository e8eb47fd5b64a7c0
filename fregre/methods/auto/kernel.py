"""The kernel learner: ridge regressions on one view of the curves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fregre.methods.auto.member import Member, Root
from fregre.methods.auto.table import Table
from fregre.numerics.arrays import Array, Rows, spread_positions
from fregre.numerics.kernels.kernel import NOTHING, Kernel, Selection, matern_kernel
from fregre.numerics.kernels.relevance import band_weights
from fregre.numerics.kernels.ridge import Doubt, Ridge, Spectrum, decompose, solve
from fregre.numerics.scales import median

LINEAR = 0.0
# Odd, so that no border falls on the middle of the grid, where its direction would decide.
_BANDS = 25
# The prior spread of an added covariate's effect, as a multiple of that of the curves.
_NEARLY_FREE = 10.0
# A point is scaled as if its variance were larger by this share of the median one.
_SCALING_FLOOR = 0.01
# A root's origin lies this share of the range beyond the responses.
_ROOT_MARGIN = 0.05
# Held-out errors are raised by this much for each degree of freedom per sample in band weights.
_OPTIMISM = 2.0


@dataclass(frozen=True)
class View:
    snv: bool
    order: int = 0  # of the derivative
    width: int = 0  # 0, 1 or 2 for a narrow, a middling or a wide window


@dataclass(frozen=True)
class Trial:
    """A member with its held-out errors, in the response's own terms."""

    learner: "KernelLearner"  # of this member alone
    member: Member
    errors: Array  # (n,), raised for what its band weights took from y
    variances: Array  # (n,) that it expects of them
    noise: float
    doubt: Doubt | None
    columns: Rows  # those of the curves that it uses
    emphasis: Array  # on each of them


@dataclass(frozen=True)
class KernelLearner:
    """Models that share a view and the scales of its columns: one for each reach and response."""

    view: View
    reaches: tuple[float, ...]  # of Matérn kernels: the larger, the more local; or LINEAR
    scaling: Literal["none", "unit spread", "band weights"] = "none"
    quarters: tuple[int, int] = (0, 4)  # of the grid, from and to
    position: int | None = None  # of the one functional input to use; None for all
    # A linear effect; also in the distance between rows; a curved effect of their own; none.
    covariates: Literal["linear", "joint", "curved", "none"] = "linear"
    roots: tuple[bool, ...] = (False,)  # whether the response is taken by its square root

    def fit(self, table: Table, landmarks: int, with_doubt: bool = False) -> Iterator[Trial]:
        """With more rows than `landmarks`, the Matérn kernels have that rank."""
        curves, bands = self._curves(table)
        covariates = NOTHING if self.covariates == "none" else _covariates(table)
        emphasis: Array = np.ones(len(curves))
        freedom = 0.0
        if self.scaling == "band weights" and len(curves):
            added = covariates * _NEARLY_FREE
            factors, freedom = band_weights(
                curves, bands, added, table.values, table.y, table.sampling
            )
            curves = _unit_distance(curves * factors, table)
            variances = (curves.scales * table.spreads[curves.columns]) ** 2
            emphasis = np.bincount(bands, variances)[bands]
        optimism = 1 + _OPTIMISM * freedom / table.sampling.count
        anchors = table.values
        if len(table) > landmarks:
            anchors = anchors[spread_positions(len(table), landmarks)]
        for reach in self.reaches:
            expansion = self._kernel(curves, covariates, reach).at(anchors)
            spectrum = decompose(expansion, table.values, table.sampling)
            for rooted in self.roots:
                alone = replace(self, reaches=(reach,), roots=(rooted,))
                ridge, root, errors, variances = _solve(spectrum, table.y, rooted, with_doubt)
                about = alone._about(table, curves.columns, expansion.kernel)
                member = Member(expansion, ridge.coefficients, ridge.intercept, root, about)
                yield Trial(
                    alone,
                    member,
                    optimism * errors,
                    variances,
                    ridge.noise,
                    ridge.doubt,
                    curves.columns,
                    emphasis,
                )

    def _curves(self, table: Table) -> tuple[Selection, Rows]:
        """The columns of the view, with each input at unit distance, and the band of each."""
        features, parts, bands = table.features, [], [np.empty(0, dtype=np.intp)]
        for position, views in enumerate(features.views):
            if self.position not in (None, position):
                continue
            columns = views.columns(self.view.snv, self.view.order, self.view.width)
            if not len(columns):
                columns = views.columns(self.view.snv, 0, 0)
            # Each column's middle, in 1 / (2 count) of the grid.
            count, middles = len(columns), 2 * np.arange(len(columns)) + 1
            low, high = self.quarters
            used = (low * count <= 2 * middles) & (2 * middles <= high * count)
            used &= table.varies[columns + features.offsets[position]]
            columns = columns[used] + features.offsets[position]
            if len(columns):
                scales = np.ones(len(columns))
                if self.scaling == "unit spread":
                    variances = table.spreads[columns] ** 2
                    scales = (variances + _SCALING_FLOOR * median(variances)) ** -0.5
                parts.append(
                    _unit_distance(Selection(columns, table.means[columns], scales), table)
                )
                bands.append(position * _BANDS + middles[used] * _BANDS // (2 * count))
        return sum(parts, NOTHING) * max(len(parts), 1) ** -0.5, np.concatenate(bands)

    def _kernel(self, curves: Selection, covariates: Selection, reach: float) -> Kernel:
        added = covariates * _NEARLY_FREE
        if self.covariates in ("joint", "curved") and len(covariates):
            shrunk = covariates * (2 * len(covariates)) ** -0.5
            if self.covariates == "curved":
                return matern_kernel(shrunk, reach, curves * _NEARLY_FREE + shrunk)
            return matern_kernel((curves + shrunk) * 0.5**0.5, reach, shrunk)
        if reach == LINEAR or not len(curves):
            return Kernel(curves + added)
        return matern_kernel(curves, reach, added)

    def _about(self, table: Table, columns: Rows, kernel: Kernel) -> dict[str, Any]:
        features, steps = table.features, ["SNV"] if self.view.snv else []
        start = end = None
        if len(columns):
            first = int(np.searchsorted(features.offsets, columns[0], side="right")) - 1
            views, offset = features.views[first], features.offsets[first]
            filters = (columns[columns < features.offsets[first + 1]] - offset) % len(views.orders)
            if order := views.orders[filters[0]]:
                steps.append(f"derivative {order} over {views.windows[filters[0]]} points")
            start, end = views.places[filters[[0, -1]]].tolist()
        return {
            "position": self.position,
            "preprocessing": ", ".join(steps) or "none",
            "start": start,
            "end": end,
            "scaling": self.scaling,
            "kernel": "Matérn" if len(kernel.curved) else "linear",
            "covariates": self.covariates,
            "response": "square root" if self.roots[0] else "as given",
        }


def _unit_distance(chosen: Selection, table: Table) -> Selection:
    """Scaled so that two typical rows lie about 1 apart."""
    points = chosen.of(table.values)
    squares = np.vecdot(points, points)
    return chosen * float(2 * max(median(squares), 0.01 * squares.mean())) ** -0.5


def _covariates(table: Table) -> Selection:
    """Numbers at unit spread. Indicators stay as they are, or a rare level would count for most."""
    first = table.features.offsets[-1]
    columns = first + np.flatnonzero(table.varies[first:])
    spreads = np.where(columns < first + table.features.indicators, 1, table.spreads[columns])
    return Selection(columns, table.means[columns], 1 / spreads)


def skewness(y: Array) -> float:
    centred = y - y.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1))


def _solve(
    spectrum: Spectrum, y: Array, rooted: bool, with_doubt: bool
) -> tuple[Ridge, Root | None, Array, Array]:
    """The ridge, the root it is of, and its held-out errors and their variances in terms of y."""
    if not rooted:
        ridge = solve(spectrum, y, with_doubt)
        return ridge, None, ridge.errors, ridge.variances
    sign = 1.0 if skewness(y) > 0 else -1.0
    root = Root(sign, float((sign * y).min() - _ROOT_MARGIN * np.ptp(y)))
    ridge = solve(spectrum, root.forward(y), with_doubt)
    root = replace(root, bias=float(spectrum.sampling.shares @ ridge.errors**2))
    held_out = root.forward(y) - ridge.errors
    return ridge, root, y - root.back(held_out), ridge.variances * root.stretch(held_out)
