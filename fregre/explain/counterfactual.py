"""The smallest change of a curve that gives a wanted prediction."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.display.report import Report
from fregre.explain.explanation import GridExplanation, by_input, grid_of, report
from fregre.explain.inputs import term_position
from fregre.explain.polynomial import Part, slopes
from fregre.explain.view import view_of
from fregre.numerics.arrays import Array

_BISECTIONS = 64


@dataclass(frozen=True, repr=False, eq=False)
class Counterfactual(GridExplanation):
    """The result of `fregre_counterfactual`."""

    observation: int
    original_scores: Array
    counterfactual_scores: Array
    delta_scores: Array
    delta_function: Array
    distance: float
    original_prediction: float
    counterfactual_prediction: float
    found: bool
    names: list[str]

    def to_frame(self) -> pd.DataFrame:
        return by_input(
            self.names,
            original_scores=self.original_scores,
            counterfactual_scores=self.counterfactual_scores,
            delta_scores=self.delta_scores,
        )

    def plot(self, *, ax: Any = None) -> Any:
        main = (
            f"Row {self.observation}: from {self.original_prediction:.4g} "
            f"to {self.counterfactual_prediction:.4g}"
        )
        main += "" if self.found else ", short of the target"
        return self._draw({"": self.delta_function}, main=main, ylab="Change of the curve", ax=ax)

    def _report(self) -> Report:
        facts = {
            "Observation": self.observation,
            "Original prediction": self.original_prediction,
            "Counterfactual prediction": self.counterfactual_prediction,
            "Target reached": self.found,
            "Distance": self.distance,
        }
        return report("Counterfactual", facts, self.to_frame())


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
    """The nearest curve that is predicted as `target_value`, as R's ``fregre.counterfactual``.

    One functional term changes, along its loadings, and all else stays. On principal components
    the scores move by (target − ŷ) b / ‖b‖². With ``degree=2`` the result is the global nearest
    point too.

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
        Accepted as in R, and without effect: the solution is exact.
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
    span = view.fit.columns.scores_of(position)
    original = float(view.model.predict_features(sample)[0])
    gap = target_value - original

    gradient = slopes(view.model, sample, span)[0]
    hessian = np.zeros((len(gradient), len(gradient)))
    part = Part.of(view.model, range(span.start, span.stop))
    for pair, weight in zip(part.monomials, part.weights @ part.partners(sample)[0], strict=True):
        if len(pair) == 2:
            hessian[pair[0] - span.start, pair[1] - span.start] += weight
    hessian = hessian + hessian.T
    extent = np.ptp(view.fit.features[:, span], axis=0)
    responds = np.abs(gradient) @ extent + extent @ np.abs(hessian) @ extent > view.fit.floor
    # Loadings need not be orthonormal, so the step is sought along axes that are.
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
        sample[0, span],
        moved[0, span],
        delta,
        projection.loadings @ delta,
        float(np.linalg.norm(step)),
        original,
        reached,
        bool(abs(reached - target_value) <= 1e-6 * abs(gap) + 10 * view.fit.floor),
        view.names[span],
    )


def _shortest_step(gradient: Array, hessian: Array) -> Array:
    """The shortest d with gᵀd + ½ dᵀHd = 1, or the highest point if all fall short.

    It is (μI − H)⁻¹g for a μ above 0 and above every eigenvalue, where the rise falls with μ.
    """
    if not hessian.any():
        return gradient / (gradient @ gradient)
    curvatures, axes = np.linalg.eigh(hessian)
    pull = axes.T @ gradient
    top = max(curvatures[-1], 0.0)
    # On a ridge both ways up the steepest curvature are as short. A nudge picks one.
    pull[-1] = math.copysign(max(abs(pull[-1]), 1e-12 * math.sqrt(top)), pull[-1])
    length = float(np.linalg.norm(pull))
    if length == 0:
        return pull
    high = 2 * length**2 + length * math.sqrt(top)
    low = 1e-30 * high
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low) * math.sqrt(high)
        step = pull / (middle + (top - curvatures))
        if step @ (pull + curvatures * step / 2) > 1:
            low = middle
        else:
            high = middle
    return axes @ step
