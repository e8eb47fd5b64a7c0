"""Kernel regression on the distances between curves: R's ``fregre.np``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fregre.api.grid_search import GridSearch, fold_errors, read_plain, values_to_try
from fregre.api.methods import Method, make_method
from fregre.arguments import one_of, positive_number, whole_number
from fregre.core.learner import Learned, Learner
from fregre.curves import FData, fdata
from fregre.design.data import Call
from fregre.methods.neighbours import FIXED, SMOOTHERS, Neighbours
from fregre.numerics.arrays import Array, Rows
from fregre.numerics.local_means import KERNELS, local_means, positive_distances
from fregre.results.plain import TrainedNeighbours
from fregre.results.plain_fits import FregreNP

Metric = Callable[[FData, FData], Any]

_R_QUANTILES = np.linspace(0.05, 0.95, 20)


@dataclass(frozen=True)
class NeighboursMethod(Method):
    @property
    def default_ncomp(self) -> int:
        """There are no components, and so none to choose."""
        return 1

    def learner(self, call: Call, **search: Any) -> Neighbours:
        settings, grid = self.settings, call.layout.functionals[0].grid
        return Neighbours(
            call.layout.with_ncomp({0: 0}),
            smoother=settings["type_s"],
            kernel=settings["ker"],
            bandwidth=settings["h"],
            scalar_bandwidth=settings["h_scalar"],
            most_neighbours=settings["knn"],
            metric=settings["metric"] and _UsersMetric(settings["metric"], grid),
        )

    def trained(self, call: Call, procedure: Learner, learned: Learned) -> TrainedNeighbours:
        return TrainedNeighbours(call, self, procedure, learned)


@dataclass(frozen=True)
class _UsersMetric:
    function: Metric
    grid: Array

    def __call__(self, curves: Array, others: Array) -> Array:
        given = self.function(fdata(curves, self.grid), fdata(others, self.grid))
        distances = np.asarray(given, dtype=np.float64)
        shape = (len(curves), len(others))
        if distances.shape != shape or not (np.isfinite(distances) & (distances >= 0)).all():
            raise ValueError(
                "metric(a, b) must give a finite distance, 0 or more, from each curve of a to each "
                f"of b, in the shape {shape}; it gave the shape {distances.shape}."
            )
        return distances


def neighbours_method(
    h: Any = None,
    knn: Any = None,
    type_s: Any = FIXED,
    ker: Any = None,
    metric: Any = None,
    h_scalar: Any = None,
) -> NeighboursMethod:
    """The method of these settings, checked."""
    is_fixed = one_of("type_s", type_s, SMOOTHERS) == FIXED
    if (knn if is_fixed else h) is not None:
        raise ValueError(
            'h goes with type_s="S.NW", and knn with type_s="kNN.gCV" or "kNN.lCV"; got '
            f"h={h!r} and knn={knn!r} with type_s={type_s!r}."
        )
    if metric is not None and not callable(metric):
        raise TypeError(f"metric must be a function of two FData, or None for L2; got {metric!r}.")
    settings = {
        "h": None if h is None else positive_number("h", h),
        "knn": None if knn is None else whole_number("knn", knn),
        "type_s": type_s,
        "ker": one_of("ker", ker or ("norm" if is_fixed else "epa"), list(KERNELS)),
        "metric": metric,
        "h_scalar": None if h_scalar is None else positive_number("h_scalar", h_scalar),
    }
    plain = make_method("lm")
    return NeighboursMethod("np", plain.loss, {**plain.settings, **settings})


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

    @property
    def optimal_h(self) -> float:
        return self._best

    @property
    def h_range(self) -> Array:
        return self._values


def fregre_np(
    fdataobj: Any,
    y: Any,
    h: float | None = None,
    knn: int | None = None,
    type_s: str = "S.NW",
    ker: str | None = None,
    metric: Metric | None = None,
    *,
    groups: Any = None,
) -> FregreNP:
    """A kernel-weighted mean of the responses of nearby curves, as R's ``fregre.np``.

    A curve that the kernel does not reach from any other gets the response of the nearest. For
    the best prediction, use `fregre_auto`.

    Parameters
    ----------
    fdataobj : FData or array_like of shape (n, m)
    y : array_like of shape (n,)
    h : float, optional
        The bandwidth of ``"S.NW"``. By default the median distance between different curves.
    knn : int, optional
        The most neighbours that the other types try. By default 20.
    type_s : {"S.NW", "kNN.gCV", "kNN.lCV"}
        One bandwidth; or the number of neighbours with the least leave-one-out error, for all
        curves or for each. A new curve then takes the number of its nearest.
    ker : {"norm", "epa", "tri", "quar", "cos", "unif"}, optional
        By default what R uses: Gaussian for one bandwidth, Epanechnikov for neighbours.
    metric : callable, optional
        Takes two `FData` and gives the matrix of distances. By default the L2 distance.
    groups : array_like of shape (n,), optional
        Labels of replicates, which are held out together.

    Returns
    -------
    FregreNP

    Examples
    --------
    >>> from fregre import datasets, fregre_np
    >>> nir = datasets.load_nir()
    >>> round(fregre_np(nir, nir.metadata["y_clean"], type_s="kNN.gCV").r_squared, 1)
    0.9
    """
    method = neighbours_method(h, knn, type_s, ker, metric)
    return FregreNP(method.train(read_plain("fregre_np", fdataobj, y, groups)))  # type: ignore[arg-type]


def fregre_np_cv(
    fdataobj: Any,
    y: Any,
    kfold: int = 10,
    h_range: Any = None,
    metric: Metric | None = None,
    seed: int | None = None,
    *,
    ker: str = "norm",
    groups: Any = None,
) -> FregreNPCV:
    """Cross-validate the bandwidth of `fregre_np`, as R's ``fregre.np.cv``.

    Parameters
    ----------
    fdataobj, y, metric, ker, groups
        As for `fregre_np`.
    kfold : int
    h_range : sequence of float, optional
        By default 20 quantiles of the distances, from 5% to 95%.
    seed : int, optional
        Without one, every run gives the same answer.

    Returns
    -------
    FregreNPCV

    Examples
    --------
    >>> from fregre import datasets, fregre_np_cv
    >>> nir = datasets.load_nir()
    >>> len(fregre_np_cv(nir, nir.metadata["y_clean"]).cv_errors)
    20
    """
    call = read_plain("fregre_np_cv", fdataobj, y, groups)
    method = neighbours_method(1.0, ker=ker, metric=metric)
    fit = method.train(call)
    assert isinstance(fit, TrainedNeighbours)
    if h_range is None:
        positive = positive_distances(fit.mdist)
        h_range = np.quantile(positive, _R_QUANTILES) if len(positive) else 1.0
    widths, weights = values_to_try("h_range", h_range), fit.model.weights

    def predict(train: Rows, test: Rows) -> Array:
        distances, y = fit.mdist[np.ix_(test, train)], fit.y[train]
        return np.array([local_means(distances, h, y, weights[train], ker) for h in widths])

    errors, spread = fold_errors(call.data, kfold, seed, predict)
    best = replace(method, settings={**method.settings, "h": float(widths[errors.argmin()])})
    return FregreNPCV(widths, errors, spread, FregreNP(best.train(call)))  # type: ignore[arg-type]
