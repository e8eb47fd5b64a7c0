"""LIME: a linear model that stands in for the fit near one sample."""

import math
from typing import Annotated, Any

import numpy as np

from fregre.arguments import positive_number, whole_number
from fregre.core.splits import generator
from fregre.display.result import Column, Fact, Result
from fregre.display.summary_plots import draw_bars
from fregre.explain.explanation import (
    InputNames,
)
from fregre.explain.polynomial import Contribution
from fregre.explain.view import learned_features, view_of
from fregre.numerics.arrays import Array

# In standard deviations. Closer in, the slopes no longer change but rounding errors grow.
_LEAST_RADIUS = 1e-4


class LocalSurrogate(Result):
    """The result of `fregre_lime`."""

    _title = "LIME"
    observation: Annotated[int, Fact("Observation")]
    attributions: Column[Array]
    local_intercept: Annotated[float, Fact("Local intercept")]
    local_r_squared: Annotated[float, Fact("Local R-squared")]
    kernel_width: float
    standardised: Column[Array]
    names: InputNames
    response: str

    def plot(self, *, ax: Any = None) -> Any:
        """Draw a bar for each input's standardised slope, and return the axes."""
        main = f"LIME for row {self.observation}"
        xlab = f"Change of predicted {self.response} for one standard deviation"
        return draw_bars(self.names, {"": self.standardised}, main=main, xlab=xlab, ax=ax)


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

    LIME (Ribeiro, Singh and Guestrin, 2016) fits a linear model to predictions near the sample.
    The neighbourhood is a normal distribution about the sample, with the training variances,
    weighted by the kernel exp(−d² / (2 · kernel_width²)), where d is in standard deviations. The
    points are drawn from that weighted distribution in antithetic pairs, so no weights are needed.

    Factors and splines stay at the sample's value. Their attribution is what that value adds to
    the prediction, compared with the mean over the training values.

    Parameters
    ----------
    model : FregreRobust
    data, scalar_covariates : optional
        The samples, as for ``predict``. By default the training data.
    observation : int
        The row of `data`, from 0.
    n_samples : int
        The number of points to draw, at least two for each numeric input.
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
    # Antithetic pairs separate the slopes, which are odd in the step, from the even intercept.
    odd, even = (ahead - behind) / 2, (ahead + behind) / 2
    local_slopes = np.linalg.lstsq(draws, odd)[0]
    variance = even.var() + np.mean(odd**2)
    missed = even.var() + np.mean((odd - draws @ local_slopes) ** 2)

    standardised = np.empty(len(view.inputs))
    standardised[numeric] = local_slopes
    for j, each in enumerate(view.inputs):
        if not each.is_number:
            part = Contribution.of(view.model, each.columns)
            contrast = part.chosen(sample) - part.chosen(training).mean(axis=0)
            standardised[j] = np.vdot(contrast, part.others(sample))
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
