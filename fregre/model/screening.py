"""Which rows `fregre_robust` learns from."""

from dataclasses import replace

import numpy as np

from fregre.design.layout import Inputs
from fregre.model.engine import Recipe, learn
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.estimator import Estimator
from fregre.numerics.m_estimator import huber
from fregre.numerics.mm import MM

_GROSS_SCALES = 4.5


def final_estimator() -> Estimator:
    """The estimator for the rows that pass the screen."""
    return huber()


def pilot_ncomp(n: int) -> int:
    """The components with which cross-validation screens a fold of n rows."""
    return max(1, min(10, n // 5))


def screen(recipe: Recipe, inputs: Inputs, y: Array) -> Mask:
    """The rows that are not gross outliers of an MM fit on spherical scores."""
    pilot = learn(replace(recipe, estimator=MM(), fpca="spherical"), inputs, y, refitting=True)
    limit = max(_GROSS_SCALES * pilot.solution.scale, 100 * pilot.problem.floor)
    return np.abs(pilot.solution.residuals) <= limit
