"""LIME: a linear model that stands in for the fit near one sample."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import positive_number, whole_number
from fregre.core.splits import generator
from fregre.display.report import Report
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import Explanation, by_input, report
from fregre.explain.polynomial import Part
from fregre.explain.view import learned_features, view_of
from fregre.numerics.arrays import Array

# In standard deviations. Closer in, the slopes no longer change but rounding errors grow.
_LEAST_RADIUS = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class LocalSurrogate(Explanation):
    """The result of `fregre_lime`."""

    observation: int
    attributions: Array
    local_intercept: float
    local_r_squared: float
    kernel_width: float
    standardised: Array
    names: list[str]
    response: str

    def to_frame(self) -> pd.DataFrame:
        return by_input(self.names, attributions=self.attributions, standardised=self.standardised)

    def plot(self, *, ax: Any = None) -> Any:
        return draw_bars(
            self.names,
            {"standardised": self.standardised},
            main=f"LIME for row {self.observation}",
            xlab=f"Change of predicted {self.response} for one standard deviation",
            ax=ax,
        )

    def _report(self) -> Report:
        facts = {
            "Observation": self.observation,
            "Local intercept": self.local_intercept,
            "Local R-squared": self.local_r_squared,
        }
        return report("LIME", facts, self.to_frame())


def fregre_lime(
    model: Any,
    data: Any = None,
    observation: int = 0,
    n_samples: int = 500,
    kernel_width: float = 1,
    seed: int | None = None,
    *,
    scalar_covariates: Any = None,
) -> LocalSurrogate:
    """The slopes of the prediction near one sample, as R's ``fregre.lime``.

    The neighbourhood is a normal distribution about the sample, with the training variances,
    times the kernel exp(−d² / (2 · kernel_width²)), where d counts standard deviations. Points are
    drawn from that product in mirrored pairs, so no weight can underflow.

    Factors and splines stay at the sample's value. Their attribution is what that value
    adds to the prediction, against the mean over the training values.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    observation : int
        The row of `data`, from 0.
    n_samples : int
        The points to draw; at least two for each numeric input.
    kernel_width : float
        In standard deviations.
    seed : int, optional
        The same seed, or none, gives the same result.

    Returns
    -------
    LocalSurrogate
        ``attributions`` (J,), for the inputs in ``names``; ``standardised`` (J,), with each slope
        times its input's standard deviation; ``local_intercept``, the surrogate at the sample;
        ``local_r_squared``; ``observation``; ``kernel_width``.

    Examples
    --------
    >>> import numpy as np
    >>> from fregre import datasets, fregre_huber, fregre_lime
    >>> nir = datasets.load_nir()
    >>> fit = fregre_huber(nir, nir.metadata["y_contam"], ncomp=5)
    >>> np.allclose(fregre_lime(fit, nir, observation=0).attributions, fit.coefficients[1:])
    True
    """
    view = view_of(model, data, scalar_covariates)
    sample = view.features[[view.row(observation)]]
    width = positive_number("kernel_width", kernel_width, allow_infinite=True)
    numeric = [j for j, each in enumerate(view.inputs) if each.is_number]
    columns = [view.inputs[j].columns[0] for j in numeric]
    pairs = (whole_number("n_samples", n_samples, 2 * len(numeric)) + 1) // 2
    training = learned_features(view.fit)
    spread = training[:, columns].std(axis=0, ddof=1)
    spread[spread == 0] = 1.0

    radius = max(1 / math.hypot(1, 1 / width), _LEAST_RADIUS)
    draws = radius * generator(seed).standard_normal((pairs, len(numeric)))
    steps = np.zeros((pairs, sample.shape[1]))
    steps[:, columns] = draws * spread
    ahead, behind = (view.model.predict_features(sample + way) for way in (steps, -steps))
    # Mirrored pairs part the slopes, which are odd in the step, from the intercept, which is even.
    odd, even = (ahead - behind) / 2, (ahead + behind) / 2
    local_slopes = np.linalg.lstsq(draws, odd)[0]
    variance = even.var() + np.mean(odd**2)
    missed = even.var() + np.mean((odd - draws @ local_slopes) ** 2)

    standardised = np.empty(len(view.inputs))
    standardised[numeric] = local_slopes
    for j, each in enumerate(view.inputs):
        if not each.is_number:
            part = Part.of(view.model, each.columns)
            contrast = part.own(sample) - part.own(training).mean(axis=0)
            standardised[j] = np.vdot(contrast, part.partners(sample))
    attributions = standardised.copy()
    attributions[numeric] /= spread
    return LocalSurrogate(
        int(observation),
        attributions,
        float(even.mean()),
        float(1 - missed / variance) if variance > view.fit.floor**2 else 1.0,
        width,
        standardised,
        view.names,
        view.fit.response,
    )
