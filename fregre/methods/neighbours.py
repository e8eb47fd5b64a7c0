"""Prediction by a kernel-weighted mean of the responses of nearby curves: R's ``fregre.np``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from fregre.arguments import one_of, positive_number, whole_number
from fregre.core.analysis import Analysis
from fregre.core.learner import Candidates, FoldPath, Learned, Learner, Model
from fregre.core.saved import FIT_LAYOUT, saved
from fregre.core.training import Training
from fregre.core.tuning import errors_by_fold
from fregre.curves import FData, fdata
from fregre.design.data import Call, Data
from fregre.design.finite import require_finite
from fregre.design.layout import Layout
from fregre.errors import RankError
from fregre.methods.method import only_input
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.linalg.blocks import format_bytes, require_in_memory, row_blocks
from fregre.numerics.local_means import (
    KERNELS,
    euclidean_distances,
    local_means,
    neighbour_means,
    positive_distances,
)
from fregre.numerics.quadrature import quadrature_weights
from fregre.results.fit import Attribute, Figure, Fit
from fregre.results.printouts import Printer
from fregre.results.search import GridSearch, cross_validate, values_to_try

FIXED, GLOBAL, LOCAL = SMOOTHERS = ("S.NW", "kNN.gCV", "kNN.lCV")
MAX_ROWS = 10_000
_USUAL_NEIGHBOURS = 20
_R_QUANTILES = np.linspace(0.05, 0.95, 20)

Metric = Callable[[FData, FData], Any]


@saved("neighbours", layout=FIT_LAYOUT)
@dataclass(frozen=True)
class NeighboursModel(Model):
    """The training rows, and how far around a new curve to average."""

    layout: Layout
    rows: Data
    smoother: str
    kernel: str
    bandwidth: float
    scalar_bandwidths: Annotated[Array | None, "q"] = None
    counts: Annotated[Rows | None, "n"] = None  # a new curve takes that of its nearest neighbour
    metric: Any = None  # a `Metric`, or None for the L2 distance

    def distances(self, curves: Array) -> Array:
        """From each of these curves to each training curve."""
        grid, own = self.layout.functionals[0].grid, self.rows.curves[0]
        if self.metric is None:
            root = np.sqrt(quadrature_weights(grid))
            return euclidean_distances(curves * root, own * root)
        distances = np.asarray(self.metric(fdata(curves, grid), fdata(own, grid)), dtype=np.float64)
        shape = (len(curves), len(own))
        if distances.shape != shape or not (np.isfinite(distances) & (distances >= 0)).all():
            raise ValueError(
                "metric(a, b) must give a finite distance, 0 or more, from each curve of a to each "
                f"of b, in the shape {shape}; it gave the shape {distances.shape}."
            )
        return distances

    def held_out_distances(self) -> Array:
        """Between the training curves, but infinite from a row to itself and to its group."""
        units = np.arange(len(self.rows)) if self.rows.groups is None else self.rows.groups
        return np.where(units[:, None] == units, np.inf, self.distances(self.rows.curves[0]))

    def predict(self, data: Data) -> Array:
        predictions = np.full(len(data), np.nan)
        for block in row_blocks(len(data), len(self.rows)):
            curves = np.asarray(data.curves[0][block], dtype=np.float64)
            if (finite := np.isfinite(curves).all(axis=1)).any():
                distances = self.distances(curves[finite])
                predictions[block][finite] = self.average(distances, data.scalars[block][finite])
        return predictions

    def average(self, distances: Array, scalars: Array) -> Array:
        """Predictions from (rows, n) distances to the training curves."""
        kernel, y = self.kernel, self.rows.y
        if self.counts is not None:
            counts, places = np.unique(self.counts[distances.argmin(axis=1)], return_inverse=True)
            means = neighbour_means(distances, counts, y, self.rows.weights_or_ones, kernel)
            return means[places, np.arange(len(places))]
        if (scales := self.scalar_bandwidths) is not None:
            by_scalars = euclidean_distances(scalars / scales, self.rows.scalars / scales)
            distances = np.hypot(distances, self.bandwidth * by_scalars)
        return local_means(distances, self.bandwidth, y, self.rows.weights_or_ones, kernel)


@dataclass(frozen=True, kw_only=True)
class LearnedNeighbours(Learned):
    model: NeighboursModel

    @property
    def fitted_values(self) -> Array:
        """Each row's own response is left out, as in R."""
        return self.model.average(self.model.held_out_distances(), self.model.rows.scalars)


@dataclass(frozen=True)
class Neighbours(Learner):
    """The Nadaraya–Watson estimator, at a fixed bandwidth or over the nearest curves."""

    layout: Layout
    smoother: str = FIXED
    kernel: str = "norm"
    bandwidth: float | None = None  # None for the median distance
    scalar_bandwidth: float | None = None  # None for the median, of standardised covariates
    most_neighbours: int | None = None
    metric: Metric | None = None

    def fit(self, data: Data, kept: Rows | None = None) -> Learned:
        rows = self._checked(data if kept is None else data.take(kept))
        settings = (self.smoother, self.kernel, self.bandwidth or 1.0)
        model = NeighboursModel(self.layout, rows, *settings, metric=self.metric)
        if self.smoother != FIXED:
            return LearnedNeighbours(model=self._with_counts(model), learner=self, kept=kept)
        if self.bandwidth is None:
            model = replace(model, bandwidth=_median_distance(model.distances(rows.curves[0])))
        if rows.scalars.shape[1]:
            scales = np.full(rows.scalars.shape[1], self.scalar_bandwidth or 1.0)
            if self.scalar_bandwidth is None:
                scales = np.where(np.ptp(rows.scalars, axis=0) > 0, rows.scalars.std(axis=0), 1.0)
                scales *= _median_distance(euclidean_distances(*[rows.scalars / scales] * 2))
            model = replace(model, scalar_bandwidths=scales)
        return LearnedNeighbours(model=model, learner=self, kept=kept)

    def fold_path(self, candidates: Candidates, data: Data, train: Rows, test: Rows) -> FoldPath:
        """All bandwidths from one matrix of distances."""
        model = NeighboursModel(self.layout, data.take(train), FIXED, self.kernel, 1.0)
        distances = replace(model, metric=self.metric).distances(data.curves[0][test])
        models = (replace(model, bandwidth=bandwidth) for bandwidth in candidates.values)
        return FoldPath(np.array([each.average(distances, data.scalars[test]) for each in models]))

    def _checked(self, data: Data) -> Data:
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

    def _with_counts(self, model: NeighboursModel) -> NeighboursModel:
        """The number of neighbours with the least leave-one-out error, for all rows or each."""
        apart, y, weights = model.held_out_distances(), model.rows.y, model.rows.weights_or_ones
        others = int(np.isfinite(apart).sum(axis=1).min())
        counts = np.arange(
            1, max(min(self.most_neighbours or _USUAL_NEIGHBOURS, others - 1), 1) + 1
        )
        squares = (y - neighbour_means(apart, counts, y, weights, self.kernel)) ** 2
        if self.smoother == GLOBAL:
            squares = np.broadcast_to((squares @ weights)[:, None], squares.shape)
        # Errors that differ by rounding alone are a tie, which fewer neighbours win.
        ties = squares <= squares.min(axis=0) + 1e-12 * squares.max(axis=0)
        return replace(model, counts=counts[ties.argmax(axis=0)])


def _median_distance(distances: Array) -> float:
    positive = positive_distances(distances)
    return float(np.median(positive)) if len(positive) else 1.0


def neighbours_learner(call: Call, settings: Mapping[str, Any], **search: Any) -> Neighbours:
    h, knn, metric, h_scalar = map(settings.get, ("h", "knn", "metric", "h_scalar"))
    smoother = one_of("type_s", settings["type_s"], SMOOTHERS)
    if (knn if smoother == FIXED else h) is not None:
        raise ValueError(
            'h goes with type_s="S.NW", and knn with type_s="kNN.gCV" or "kNN.lCV"; got '
            f"h={h!r} and knn={knn!r} with type_s={smoother!r}."
        )
    if metric is not None and not callable(metric):
        raise TypeError(f"metric must be a function of two FData, or None for L2; got {metric!r}.")
    kernel = settings.get("ker") or ("norm" if smoother == FIXED else "epa")
    return Neighbours(
        only_input(call.layout, "Kernel regression").with_ncomp({0: 0}),
        smoother,
        one_of("ker", kernel, list(KERNELS)),
        None if h is None else positive_number("h", h),
        None if h_scalar is None else positive_number("h_scalar", h_scalar),
        None if knn is None else whole_number("knn", knn),
        metric,
    )


def search_bandwidths(
    learner: Any, data: Data, given: Any, kfold: int, seed: int | None
) -> tuple[Array, Array, Array]:
    """The bandwidths, and the mean and standard error of the folds' MSEs at each."""
    model = learner.fit(data).model
    if given is None:
        positive = positive_distances(model.distances(model.rows.curves[0]))
        given = np.quantile(positive, _R_QUANTILES) if len(positive) else 1.0
    candidates = Candidates("bandwidth", values_to_try("h_range", given))
    curve = cross_validate(learner, candidates, model.rows, kfold, seed)
    return candidates.values, *errors_by_fold(curve, data.y)


class NeighboursAnalysis(Analysis):
    training: Training[NeighboursModel]

    @cached_property
    def distances(self) -> Array:
        return self.training.model.distances(self.training.model.rows.curves[0])

    @classmethod
    def restore_workings(cls, learned: Learned, state: Any, data: Data) -> Learned:
        return LearnedNeighbours(**vars(learned))


class NeighboursPrinter(Printer):
    def title(self) -> str:
        return "Nonparametric functional regression"

    def facts(self) -> dict[str, Any]:
        model = self.training.model
        facts = {"Smoother": model.smoother, "Kernel": model.kernel}
        if model.counts is None:
            return facts | {"Bandwidth": model.bandwidth}
        ends = sorted({model.counts.min(), model.counts.max()})
        return facts | {"Neighbours": " to ".join(map(str, ends))}

    def figures(self) -> dict[str, Any]:
        return {"sr2": float(np.mean(self.training.residuals**2))}


def _neighbour_counts(model: NeighboursModel) -> Any:
    return model.counts if model.counts is None or model.smoother == LOCAL else int(model.counts[0])


def _bandwidth(model: NeighboursModel) -> float | None:
    return model.bandwidth if model.smoother == FIXED else None


class FregreNP(Fit):
    """A kernel regression on the distances between curves.

    Attributes
    ----------
    fitted_values, residuals, y : shape (n,)
        Each fitted value leaves out its own row, or its own group.
    h_opt : float or None
        The bandwidth, for ``"S.NW"``.
    k_opt : int, ndarray of shape (n,), or None
        The number of neighbours: of all curves for ``"kNN.gCV"``, of each for ``"kNN.lCV"``.
    mdist : ndarray, shape (n, n)
        The distances between the training curves.
    sr2, r_squared : float
        The first is the mean squared residual.
    """

    _analysis_type, _printer_type = NeighboursAnalysis, NeighboursPrinter

    h_opt = Attribute(lambda fit: _bandwidth(fit._calibration.model))
    k_opt = Attribute(lambda fit: _neighbour_counts(fit._calibration.model))
    mdist = Attribute(lambda fit: fit._analysis.distances)
    sr2 = Figure(lambda fit: fit._printer.figures()["sr2"])


class FregreNPCV(GridSearch):
    """The cross-validated error of `fregre_np`.

    Attributes
    ----------
    optimal_h : float
    h_range, cv_errors, cv_se : ndarray, shape (L,)
        Each bandwidth, with the mean and standard error of the folds' MSEs.
    model : FregreNP
        The fit to all rows at `optimal_h`.
    """

    _setting = "h"

    optimal_h = property(lambda self: self._best)
    h_range = property(lambda self: self._values)
