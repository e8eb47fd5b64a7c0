"""Counterfactuals: the smallest change of a curve that gives a wanted prediction."""

import math
from numbers import Real
from typing import Annotated, Any

import numpy as np

from fregre.display.result import Column, Fact
from fregre.explain.explanation import (
    GridExplanation,
    InputNames,
    grid_of,
)
from fregre.explain.inputs import term_position
from fregre.explain.polynomial import Contribution, slopes
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array

_BISECTIONS = 64


class Counterfactual(GridExplanation):
    """The result of `fregre_counterfactual`."""

    _title = "Counterfactual"
    observation: Annotated[int, Fact("Observation")]
    original_prediction: Annotated[float, Fact("Original prediction")]
    counterfactual_prediction: Annotated[float, Fact("Counterfactual prediction")]
    found: Annotated[bool, Fact("Target reached")]
    distance: Annotated[float, Fact("Distance")]
    original_scores: Column[Array]
    counterfactual_scores: Column[Array]
    delta_scores: Column[Array]
    delta_function: Array
    names: InputNames

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the change of the curve, and return the axes."""
        main = f"Row {self.observation}: from {self.original_prediction:.4g} to "
        main += f"{self.counterfactual_prediction:.4g}"
        main += "" if self.found else ", short of the target"
        return self._draw({"": self.delta_function}, main=main, ylab="Change of the curve", ax=ax)


def fregre_counterfactual(
    model: Any,
    data: Any = None,
    observation: int = 0,
    target_value: float | None = None,
    max_iter: int = 100,
    step_size: float = 0.1,
    *,
    scalar_covariates: Any = None,
    term: str | None = None,
) -> Counterfactual:
    """Find the nearest curve whose prediction is `target_value`, as R's ``fregre.counterfactual``.

    The curve of one functional term moves along that term's loadings, and the other inputs keep
    their values. On principal components with coefficients b, the scores move by
    (target − ŷ) b / ‖b‖². With ``degree=2`` the result is still the nearest of all such curves.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    observation : int
        The row of `data`, from 0.
    target_value : float
        The prediction wanted. It is required.
    max_iter, step_size
        They are accepted as in R but have no effect, because the solution is exact.
    term : str, optional
        The functional term to change. By default the first.

    Returns
    -------
    Counterfactual
        ``original_scores``, ``counterfactual_scores`` and ``delta_scores`` (K,);
        ``delta_function`` (m,), the change of the preprocessed curve, and its norm ``distance``;
        ``original_prediction``; ``counterfactual_prediction``; ``observation``; ``found``, which
        is false if no curve reaches the target. The result then comes as close as it can.

    Examples
    --------
    >>> from fregre import datasets, fregre_counterfactual, fregre_huber
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> round(fregre_counterfactual(fit, nir, 0, target_value=2.5).counterfactual_prediction, 6)
    2.5
    """
    view = view_of(model, data, scalar_covariates)
    sample = view.features[[view.row(observation)]]
    if not isinstance(target_value, Real) or not math.isfinite(target_value):
        raise ValueError(
            f"target_value must be the prediction wanted, a finite number; got {target_value!r}."
        )
    position = term_position(view.fit, term)
    span = view.model.columns.scores_of(position)
    original = float(view.model.predict_features(sample)[0])
    gap = target_value - original

    gradient = slopes(view.model, sample, span)[0]
    hessian = np.zeros((len(gradient), len(gradient)))
    scores = Contribution.of(view.model, range(span.start, span.stop))
    weights = scores.weights @ scores.others(sample)[0]
    for pair, weight in zip(scores.monomials, weights, strict=True):
        if len(pair) == 2:
            hessian[pair[0] - span.start, pair[1] - span.start] += weight
    hessian = hessian + hessian.T
    extent = np.ptp(view.fit.features[:, span], axis=0)
    responds = np.abs(gradient) @ extent + extent @ np.abs(hessian) @ extent > view.fit.floor
    # Loadings need not be orthonormal, so the step is computed in an orthonormal basis of them.
    projection = view.model.projection(position)
    triangle = np.linalg.qr(projection.loadings * np.sqrt(projection.quadrature)[:, None], "r")
    axes, step = np.linalg.inv(triangle), np.zeros(len(gradient))
    if responds and gap:
        step = _shortest_step(gradient @ axes / gap, axes.T @ hessian @ axes / gap)
    delta = axes @ step

    moved = sample.copy()
    moved[0, span] += delta
    reached = float(view.model.predict_features(moved)[0])
    return Counterfactual(
        *grid_of(view.fit, position),
        int(observation),
        original,
        reached,
        bool(abs(reached - target_value) <= 1e-6 * abs(gap) + 10 * view.fit.floor),
        float(np.linalg.norm(step)),
        sample[0, span],
        moved[0, span],
        delta,
        projection.loadings @ delta,
        view.names[span],
    )


def _shortest_step(gradient: Array, hessian: Array) -> Array:
    """The shortest d with gᵀd + ½ dᵀHd = 1, or the maximiser if the left side stays below 1.

    By Lagrange's condition d = (μI − H)⁻¹g, for a multiplier μ above 0 and above every eigenvalue
    of H. The left side decreases with μ there, so bisection finds it.
    """
    if not hessian.any():
        return gradient / (gradient @ gradient)
    curvatures, axes = np.linalg.eigh(hessian)
    rotated = axes.T @ gradient
    top = max(curvatures[-1], 0.0)
    # If g is orthogonal to the top eigenvector, two steps are equally short. This chooses one.
    rotated[-1] = math.copysign(max(abs(rotated[-1]), 1e-12 * math.sqrt(top)), rotated[-1])
    length = float(np.linalg.norm(rotated))
    if length == 0:
        return rotated
    high = 2 * length**2 + length * math.sqrt(top)
    low = 1e-30 * high
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low) * math.sqrt(high)
        step = rotated / (middle + (top - curvatures))
        overshoots = step @ (rotated + curvatures * step / 2) > 1
        low, high = (middle, high) if overshoots else (low, middle)
    return axes @ step
