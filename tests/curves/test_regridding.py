"""Another instrument's curves on the training grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fregre.curves.regridding import regrid


def test_cubics_are_exact_on_uneven_grids_in_any_direction():
    measured = np.cumsum(np.random.default_rng(0).uniform(0.7, 1.3, 30))[::-1]
    grid = np.linspace(measured.min(), measured.max(), 47)
    cubic = np.polynomial.Polynomial([1, -2, 0.3, 0.01])
    assert_allclose(regrid(cubic(measured)[None], measured, grid)[0], cubic(grid))


def test_nothing_crosses_a_gap_and_ends_are_held_for_one_step():
    measured = np.r_[0:20, 100:120].astype(float)
    curve = np.where(measured < 50, measured, -measured)[None]
    found = regrid(curve, measured, np.array([-1, 18.5, 19.5, 100.5, 120]))
    assert_allclose(found[0], [0, 18.5, 19, -100.5, -119])
    for point in (-2.0, 50.0, 121.0):
        with pytest.raises(ValueError, match=f"nothing was measured near {point:g}"):
            regrid(curve, measured, np.array([5, point]))
