"""Knots along a grid, and the Gaussian-process priors for the values of β(t) at them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments

# Length scales, as shares of the grid's range. The Matérn 3/2 kernel allows peaks and corners;
# the Gaussian one is more efficient where β(t) has none.
_MATERN = (0.01, 0.03, 0.08)
_GAUSSIAN = (0.16, 0.32, 0.64, 1.28)
# A kernel's spectrum is cut off at this frequency, in units of one over the length scale. Higher
# frequencies have little variance, and the priors with shorter length scales supply them.
_MATERN_BANDWIDTH = 10.0
_GAUSSIAN_BANDWIDTH = 7.0
# The cosines are flat at the ends of their interval, so it is extended by this many length scales.
_MARGIN = 1.5
# A gap counts for at most this share of the length that is covered, or it would set the scale.
_WIDEST_GAP = 0.1


@dataclass(frozen=True)
class Knots:
    """K knots, between which β(t) is linear. With a knot at every grid point it is unrestricted."""

    places: Array  # (K,), from 0 to 1
    hats: Array  # (m, K), which takes values at the knots to values on the grid
    # Each is an F (K, k), the roughest first: β at the knots is a multiple of F u, for normal u.
    priors: tuple[Array, ...]

    @property
    def reference(self) -> Array:
        """The prior of medium smoothness. Tests of a term use its leading directions."""
        return self.priors[_MATERN.index(0.08)]


def place_knots(grid: Array, count: int) -> Knots:
    """Up to `count` knots, with equally many grid points between them. Arrays are shared."""
    return _knots(np.asarray(grid, dtype=np.float64).tobytes(), min(count, len(grid)))


@lru_cache(maxsize=8)
def _knots(grid_bytes: bytes, count: int) -> Knots:
    places = _places(np.frombuffer(grid_bytes))
    ranks = np.arange(len(places))
    knots = np.interp(np.linspace(0, ranks[-1], count), ranks, np.sort(places))
    between = np.interp(places, knots, np.arange(count))
    hats = np.maximum(1 - np.abs(between[:, None] - np.arange(count)), 0)
    hats.flags.writeable = False
    priors = [_matern(knots, length) for length in _MATERN]
    priors += [_gaussian(knots, length) for length in _GAUSSIAN]
    return Knots(knots, hats, tuple(priors))


def _places(grid: Array) -> Array:
    """The grid mapped onto 0 to 1, with wide gaps narrowed."""
    if len(grid) == 1:
        return np.zeros(1)
    segments = grid_segments(grid)
    order = np.concatenate(segments)
    steps = np.diff(grid[order])
    gaps = np.cumsum([len(segment) for segment in segments])[:-1] - 1
    steps[gaps] = np.minimum(steps[gaps], _WIDEST_GAP * np.delete(steps, gaps).sum())
    places = np.zeros(len(grid))
    places[order[1:]] = np.cumsum(steps) / steps.sum()
    return places


def _matern(knots: Array, length: float) -> Array:
    cosines, frequencies = _cosines(knots, length, _MATERN_BANDWIDTH)
    return cosines / (3 + frequencies**2)


def _gaussian(knots: Array, length: float) -> Array:
    cosines, frequencies = _cosines(knots, length, _GAUSSIAN_BANDWIDTH)
    return cosines * np.exp(-(frequencies**2) / 4)


def _cosines(knots: Array, length: float, bandwidth: float) -> tuple[Array, Array]:
    """A stationary kernel is a sum of these, weighted by its spectral density at each frequency."""
    span = 1 + 2 * _MARGIN * length
    count = math.ceil(span * min(bandwidth / (np.pi * length), len(knots)))
    frequencies = np.pi * np.arange(count) / span
    cosines = np.cos(np.outer(knots + _MARGIN * length, frequencies))
    cosines[:, 0] = math.sqrt(0.5)
    return cosines, frequencies * length
