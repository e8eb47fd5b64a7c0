"""Prediction by a kernel-weighted mean of the responses of nearby training curves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fregre.core.learner import Learned, Learner, Model
from fregre.design.data import Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.design.states import State, data_state, positions, restore_data, shaped
from fregre.errors import RankError
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import format_bytes, require_in_memory, row_blocks
from fregre.numerics.local_means import (
    euclidean_distances,
    local_means,
    neighbour_means,
    positive_distances,
)
from fregre.numerics.losses.least_squares import LeastSquares
from fregre.numerics.losses.loss import Loss
from fregre.numerics.quadrature import quadrature_weights

FIXED, GLOBAL, LOCAL = SMOOTHERS = ("S.NW", "kNN.gCV", "kNN.lCV")
MAX_ROWS = 10_000
_USUAL_NEIGHBOURS = 20


@dataclass(frozen=True)
class Neighbours(Learner):
    """Nadaraya and Watson's estimator, at a fixed bandwidth or over the nearest curves."""

    layout: Layout
    smoother: str = FIXED
    kernel: str = "norm"
    bandwidth: float | None = None  # None for the median distance
    scalar_bandwidth: float | None = None  # None for the median, of standardised covariates
    most_neighbours: int | None = None
    metric: Callable[[Array, Array], Array] | None = None  # None for the L2 distance
    loss: Loss = LeastSquares()  # noqa: RUF009  (it is immutable)

    def distances(self, curves: Array, others: Array) -> Array:
        """Between the curves of two sets."""
        if self.metric is not None:
            return self.metric(curves, others)
        root = np.sqrt(quadrature_weights(self.layout.functionals[0].grid))
        return euclidean_distances(curves * root, others * root)

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        rows = self._checked(data if kept is None else data.take(kept))
        weights = rows.weights_or_ones
        model = NeighboursModel(self, rows, weights, self.bandwidth or 1.0, None, None)
        if self.smoother != FIXED:
            return Learned(model=self._with_counts(model), learner=self, kept=kept)
        if self.bandwidth is None:
            model = replace(model, bandwidth=_median_distance(model.training_distances()))
        if rows.scalars.shape[1]:
            scales = np.full(rows.scalars.shape[1], self.scalar_bandwidth or 1.0)
            if self.scalar_bandwidth is None:
                scales = np.where(np.ptp(rows.scalars, axis=0) > 0, rows.scalars.std(axis=0), 1.0)
                scales *= _median_distance(euclidean_distances(*[rows.scalars / scales] * 2))
            model = replace(model, scalar_scales=scales)
        return Learned(model=model, learner=self, kept=kept)

    def _checked(self, data: Data) -> Data:
        if len(data.curves) != 1 or self.layout.functionals[0].steps is not None:
            raise ValueError(
                "Kernel regression takes one set of curves, without steps that learn from the "
                "rows. For more, use fregre_auto."
            )
        if len(data) > MAX_ROWS:
            raise ValueError(
                f"Kernel regression takes at most {MAX_ROWS:,} curves; the distances of these "
                f"{len(data):,} would take {format_bytes(8 * len(data) ** 2)}. Use fregre_auto."
            )
        if len(data) < 3 or (data.groups is not None and not data.groups.any()):
            raise RankError("Kernel regression needs at least three curves, and two groups.")
        require_in_memory(data.curves[0], "Kernel regression")
        require_finite(self.layout, data)
        return replace(data, curves=(np.array(data.curves[0], dtype=np.float64),))

    def _with_counts(self, model: "NeighboursModel") -> "NeighboursModel":
        """The number of neighbours with the least leave-one-out error, for all rows or each."""
        apart, y = model.held_out(model.training_distances()), model.rows.y
        others = int(np.isfinite(apart).sum(axis=1).min())
        counts = np.arange(
            1, max(min(self.most_neighbours or _USUAL_NEIGHBOURS, others - 1), 1) + 1
        )
        squares = (y - neighbour_means(apart, counts, y, model.weights, self.kernel)) ** 2
        if self.smoother == GLOBAL:
            squares = np.broadcast_to((squares @ model.weights)[:, None], squares.shape)
        # Errors that differ by rounding alone are a tie, which fewer neighbours win.
        ties = squares <= squares.min(axis=0) + 1e-12 * squares.max(axis=0)
        return replace(model, counts=counts[ties.argmax(axis=0)])


@dataclass(frozen=True)
class NeighboursModel(Model):
    """The training rows, and how far around a new curve to average."""

    settings: Neighbours
    rows: Data
    weights: Array  # (n,)
    bandwidth: float
    scalar_scales: Array | None  # (q,), the bandwidth of each covariate
    counts: Rows | None  # (n,): a new curve takes the number of neighbours of its nearest

    def training_distances(self) -> Array:
        return self.settings.distances(self.rows.curves[0], self.rows.curves[0])

    def held_out(self, distances: Array) -> Array:
        """Training distances with each row, or its group, out of its own reach."""
        units = np.arange(len(distances)) if self.rows.groups is None else self.rows.groups
        return np.where(units[:, None] == units, np.inf, distances)

    def predict(self, data: Data) -> Array:
        predictions = np.full(len(data), np.nan)
        for block in row_blocks(len(data), len(self.rows)):
            curves = np.asarray(data.curves[0][block], dtype=np.float64)
            if (finite := np.isfinite(curves).all(axis=1)).any():
                distances = self.settings.distances(curves[finite], self.rows.curves[0])
                predictions[block][finite] = self.average(distances, data.scalars[block][finite])
        return predictions

    def average(self, distances: Array, scalars: Array) -> Array:
        """Predictions from (rows, n) distances to the training curves."""
        kernel, y = self.settings.kernel, self.rows.y
        if self.counts is not None:
            counts, places = np.unique(self.counts[distances.argmin(axis=1)], return_inverse=True)
            means = neighbour_means(distances, counts, y, self.weights, kernel)
            return means[places, np.arange(len(places))]
        if (scales := self.scalar_scales) is not None:
            by_scalars = euclidean_distances(scalars / scales, self.rows.scalars / scales)
            distances = np.hypot(distances, self.bandwidth * by_scalars)
        return local_means(distances, self.bandwidth, y, self.weights, kernel)

    def state(self) -> State:
        if (metric := self.settings.metric) is not None:
            function = getattr(metric, "function", metric)
            raise ValueError(
                f"The metric {getattr(function, '__name__', function)!r} is your own function, "
                "and a saved fit holds no code. Transform the curves first, and leave metric out."
            )
        return {
            "rows": data_state(replace(self.rows, weights=self.weights)),
            "smoother": self.settings.smoother,
            "kernel": self.settings.kernel,
            "bandwidth": self.bandwidth,
            "scalar_bandwidths": self.scalar_scales,
            "counts": self.counts,
        }

    @classmethod
    def restore(cls, state: State, layout: Layout) -> "NeighboursModel":
        rows, scales, counts = (
            restore_data(state["rows"]),
            state["scalar_bandwidths"],
            state["counts"],
        )
        smoother = {name: name for name in (FIXED, GLOBAL, LOCAL)}[state["smoother"]]
        return cls(
            Neighbours(layout, smoother, state["kernel"]),
            rows,
            shaped(rows.weights, len(rows)),
            float(state["bandwidth"]),
            None if scales is None else shaped(scales, rows.scalars.shape[1]),
            None if counts is None else positions(counts, len(rows), len(rows)),
        )


def _median_distance(distances: Array) -> float:
    positive = positive_distances(distances)
    return float(np.median(positive)) if len(positive) else 1.0
