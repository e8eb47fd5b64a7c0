"""β(t) follows the units and the direction of the grid, and extreme units lose no precision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fregre import fdata
from tests.samples import FITS, bands

pytestmark = pytest.mark.parametrize("method", FITS)
seeded = settings(max_examples=6, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10_000)
units = st.sampled_from([1e-8, 1e-3, 1.0, 7.3, 1e6])


def assert_same(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-7 * np.abs(expected).max())


@seeded
@given(seed=seeds, y_unit=units, x_unit=units, t_unit=units, z_unit=units)
def test_units(method, seed, y_unit, x_unit, t_unit, z_unit):
    data = bands(seed)
    base = FITS[method](data.fd, data.bad, data.z, 3)
    curves = fdata(data.curves * x_unit, data.grid * t_unit)
    other = FITS[method](curves, data.bad * y_unit, data.z * z_unit, 3)
    assert_same(other.fitted_values / y_unit, base.fitted_values)
    assert_same(other.beta_t.data * x_unit * t_unit / y_unit, base.beta_t.data)
    assert_same(other.beta_se * x_unit * t_unit / y_unit, base.beta_se)
    assert_same(other.gamma * z_unit / y_unit, base.gamma)
    assert_same(other.scale / y_unit, base.scale)
    assert list(other.outliers()["kind"]) == list(base.outliers()["kind"])


@seeded
@given(seed=seeds, points=st.sampled_from([40, 41, 90]))
def test_grid_direction(method, seed, points):
    data = bands(seed, grid=np.linspace(900, 1700, points))
    base = FITS[method](data.fd, data.bad, ncomp=3)
    other = FITS[method](data.fd[:, ::-1], data.bad, ncomp=3)
    assert_same(other.beta_t.data[:, ::-1], base.beta_t.data)
    assert_same(other.predict(data.fd), base.fitted_values)


def test_large_offsets(method):
    data = bands()
    base = FITS[method](data.fd, data.bad, data.z, 3)
    other = FITS[method](fdata(data.curves + 1e5, data.grid), data.bad + 1e6, data.z + 1e6, 3)
    assert_allclose(other.fitted_values - 1e6, base.fitted_values, atol=1e-6)


def test_cross_validation_leaves_the_global_generator_alone(method):
    data, state = bands(3), np.random.get_state()[1].copy()  # noqa: NPY002
    FITS[method](data.fd[:, ::5], data.bad, ncomp="cv")
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
