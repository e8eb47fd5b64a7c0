"""Whether a number depends on curves linearly."""

import math
from typing import Annotated, Any

import numpy as np

from fregre.api.calls import fit_read_call, read_call
from fregre.arguments import whole_number
from fregre.core.splits import generator, sampling_units
from fregre.display.result import Column, Fact, Result
from fregre.methods.registry import make_method
from fregre.numerics.arrays import Array, Rows, spread_positions
from fregre.numerics.smoothing.responses import group_sums

_MOST_CURVES = 5000
# The statistic sums over triples of curves. Beyond this many, the third curve is a subsample.
_MOST_TRIPLES, _FEWEST_VERTICES = 1e8, 20
# Mammen's multipliers take these two values, and have mean 0, variance 1 and skewness 1.
_GOLDEN = (1 + math.sqrt(5)) / 2


class LinearityTest(Result):
    """The result of `flm_test`."""

    _title = "Test of the functional linear model"

    method: Annotated[str, Fact("Method")]
    ncomp: Annotated[int, Fact("Components")]
    statistic: Annotated[float, Fact("Statistic")]
    p_value: Annotated[float, Fact("p-value")]
    boot_stats: Column[Array]

    def _sections(self) -> list[Any]:
        return []


def flm_test(
    fdataobj: Any,
    y: Any,
    B: int = 500,
    *,
    ncomp: int | str = "cv",
    groups: Any = None,
    seed: int | None = None,
) -> LinearityTest:
    """Test the linear model against any other dependence on the curves, as R's ``flm.test``.

    The statistic is the projected Cramér–von Mises statistic of García-Portugués,
    González-Manteiga and Febrero-Bande (2014). As in that paper, its null distribution comes from
    a wild bootstrap that fits the model again to each draw, which allows for unequal variances.

    Parameters
    ----------
    fdataobj, y, ncomp, groups
        As for `fregre_lm`, with up to 5,000 curves. The rows of a group share their multiplier.
    B : int
        The number of bootstrap draws.
    seed : int, optional
        The same seed, or none, gives the same result.

    Returns
    -------
    LinearityTest
        ``statistic``, ``p_value``, ``boot_stats``, ``ncomp`` and ``method``. A small p-value says
        that the linear model does not fit.

    Examples
    --------
    >>> from fregre import datasets, flm_test
    >>> meat = datasets.load_tecator()[:215]
    >>> flm_test(meat, meat.metadata["fat"]).p_value < 0.05
    True
    """
    count, method = whole_number("B", B), make_method("lm")
    if isinstance(fdataobj, str):
        raise TypeError("flm_test takes curves and a response, not a formula.")
    call = read_call(method, fdataobj, y, None, ncomp, groups=groups)
    if len(call.data) > _MOST_CURVES:
        raise ValueError(
            f"flm_test takes up to {_MOST_CURVES:,} curves; got {len(call.data):,}. Test a sample."
        )
    fit = fit_read_call(method, call)
    q, residuals = fit._analysis.estimate.problem.factored.q, fit._training.residuals
    residuals, units = residuals * (not fit.is_exact), sampling_units(call.data)
    is_low = generator(seed).random((count, units.max() + 1))[:, units] < _GOLDEN / math.sqrt(5)
    draws = np.where(is_low, 1 - _GOLDEN, _GOLDEN) * _unshrunk(residuals, q, units)
    draws = np.vstack([residuals, draws - draws @ q @ q.T])
    found = np.vecdot(draws @ _shared_angles(fit.scores), draws)
    p_value = float(np.mean(found >= found[0]))
    # The paper's constant is the same for every draw, so the p-value does not need it.
    half = fit.ncomp / 2
    found *= math.exp((half - 1) * math.log(math.pi) - math.lgamma(half + 1)) / len(q)
    name = "Projected Cramér–von Mises test with a wild bootstrap"
    return LinearityTest(name, fit.ncomp, float(found[0]), p_value, found[1:])


def _unshrunk(residuals: Array, q: Array, units: Rows) -> Array:
    """The residuals at the size of their errors, because the refit will shrink them again.

    The mean residual of a group has shrunk by the leverage of the whole group.
    """
    sizes, sums = np.bincount(units), group_sums(q, units)
    means = (np.bincount(units, residuals) / sizes)[units]
    leverages = np.array([(np.vecdot(sums, sums) / sizes)[units], np.vecdot(q, q)])
    return np.sum([means, residuals - means] / np.sqrt(np.maximum(1 - leverages, 1e-8)), axis=0)


def _shared_angles(scores: Array) -> Array:
    """(n, n): the angle in which curves i and j both project below a third, on average."""
    n = len(scores)
    chosen = spread_positions(n, min(n, max(int(_MOST_TRIPLES / n**2), _FEWEST_VERTICES)))
    total, tiny = np.zeros((n, n)), 1e-9 * np.abs(scores).max()
    for vertex in scores[np.argsort(np.vecdot(scores, scores))[chosen]]:
        sides = scores - vertex
        lengths = np.linalg.norm(sides, axis=1)
        sides /= np.maximum(lengths, tiny)[:, None]
        angles = np.arccos(-(sides @ sides.T).clip(-1, 1))
        # A curve that equals the vertex lies at or below it in every direction.
        same = np.flatnonzero(lengths <= tiny)
        angles[same] = angles[:, same] = np.pi
        angles[np.ix_(same, same)] = 2 * np.pi
        total += angles
    return total / len(chosen)
