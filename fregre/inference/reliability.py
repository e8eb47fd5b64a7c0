"""Whether the probabilities of a logistic fit match the frequencies of its training samples."""

from typing import Annotated, Any

import numpy as np

from fregre.arguments import whole_number
from fregre.display.result import Column, Fact, Result
from fregre.methods.glm.family import Binomial
from fregre.numerics.arrays import Array, Rows
from fregre.results.fit import training_of
from fregre.results.given import require_training_response


class ProbabilityCalibration(Result):
    """The result of `fregre_calibration`."""

    _title = "Calibration of the probabilities"

    brier_score: Annotated[float, Fact("Brier score")]
    log_loss: Annotated[float, Fact("Log loss")]
    hosmer_lemeshow_chi2: Annotated[float, Fact("Hosmer–Lemeshow statistic")]
    hosmer_lemeshow_df: Annotated[int, Fact("Degrees of freedom")]
    n_groups: int
    predicted: Column[Array]
    observed: Column[Array]
    bin_counts: Column[Rows]

    @property
    def reliability_bins(self) -> Array:
        return np.column_stack([self.predicted, self.observed])


class CalibrationError(Result):
    """The result of `fregre_ece`."""

    _title = "Calibration error"

    ece: Annotated[float, Fact("Expected")]
    mce: Annotated[float, Fact("Maximum")]
    ace: Annotated[float, Fact("Adaptive")]
    n_bins: int
    bin_ece_contributions: Column[Array]


def fregre_calibration(model: Any, y: Any = None, n_groups: int = 10) -> ProbabilityCalibration:
    """The Brier score, log loss and Hosmer–Lemeshow statistic, as R's ``fregre.calibration``.

    These describe the training samples, weighted as in the fit. For new samples use `validate`.

    Parameters
    ----------
    model : FregreLogistic
    y : array_like, optional
        The labels that the model was fitted to.
    n_groups : int
        The samples are cut, in the order of their probabilities, into this many equal groups.

    Returns
    -------
    ProbabilityCalibration
        ``brier_score``, ``log_loss``, ``hosmer_lemeshow_chi2``, ``hosmer_lemeshow_df``,
        ``n_groups``, ``bin_counts``, and ``reliability_bins`` with each group's mean probability
        and observed share.

    Examples
    --------
    >>> from fregre import datasets, fregre_calibration, functional_logistic
    >>> meat = datasets.load_tecator()
    >>> fregre_calibration(functional_logistic(meat, meat.metadata["fat"] > 20)).bin_counts[:3]
    array([24, 24, 24])
    """
    fitted, shares, weights = _in_order(model, y)
    count = whole_number("n_groups", n_groups, 2, len(fitted))
    counts = np.array([len(each) for each in np.array_split(fitted, count)])
    bins = np.repeat(np.arange(count), counts)
    sizes = np.bincount(bins, weights)
    predicted, observed = (np.bincount(bins, weights * each) / sizes for each in (fitted, shares))
    variances = np.maximum(predicted * (1 - predicted), 1e-15)
    codes, cases = np.array([[0], [1]]), weights * [1 - shares, shares]
    return ProbabilityCalibration(
        float(np.average((fitted - codes) ** 2, weights=cases)),
        float(np.average(Binomial().deviance(codes, fitted), weights=cases) / 2),
        float(sizes @ ((observed - predicted) ** 2 / variances)),
        max(count - 2, 1),
        count,
        predicted,
        observed,
        counts,
    )


def fregre_ece(model: Any, y: Any = None, n_bins: int = 10) -> CalibrationError:
    """The gaps between probabilities and observed shares, as R's ``fregre.ece``.

    Parameters
    ----------
    model, y
        As for `fregre_calibration`.
    n_bins : int

    Returns
    -------
    CalibrationError
        ``ece`` and ``mce`` are the mean and the largest gap in bins of equal width, and ``ace`` is
        the mean gap in bins of equal size. ``bin_ece_contributions`` add up to ``ece``.

    Examples
    --------
    >>> from fregre import datasets, fregre_ece, functional_logistic
    >>> meat = datasets.load_tecator()
    >>> fregre_ece(functional_logistic(meat, meat.metadata["fat"] > 20)).ece < 0.1
    True
    """
    fitted, observed, weights = _in_order(model, y)
    n, shares = len(fitted), weights / weights.sum()
    count = whole_number("n_bins", n_bins, 1, n)
    by_width, by_size = np.minimum([fitted * count, np.arange(n) // (n // count)], count - 1)
    gaps, adaptive = (
        np.abs(np.bincount(bins.astype(int), shares * (fitted - observed), count))
        for bins in (by_width, by_size)
    )
    largest = np.max(gaps / np.bincount(by_width.astype(int), shares, count).clip(1e-300))
    return CalibrationError(float(gaps.sum()), float(largest), float(adaptive.sum()), count, gaps)


def _in_order(model: Any, y: Any) -> tuple[Array, Array, Array]:
    """The probability, observed share and weight of the rows that count, by rising probability.

    Rows of one probability pool their outcomes and weights, because a bin may end between them.
    """
    fit = training_of(model)
    if getattr(fit.model, "family", None) != Binomial():
        raise TypeError(
            f"model must be a logistic fit, from functional_logistic or fregre_glm; got {model!r}."
        )
    require_training_response(fit, y)
    order = np.argsort(fit.fitted_values, kind="stable")
    order = order[fit.has_weight[order]]
    fitted, codes = fit.fitted_values[order], fit.y[order]
    weights = fit.call.data.weights_or_ones[order]
    ties = np.cumsum(np.diff(fitted, prepend=0) > 1e-12)
    events, totals, sizes = (np.bincount(ties, w)[ties] for w in (weights * codes, weights, None))
    return fitted, events / totals, totals / sizes
