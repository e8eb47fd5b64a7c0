import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import simpson

from fregre.numerics.quadrature import grid_segments, quadrature_weights

GRID = np.linspace(900, 1700, 41)
RANDOM = np.random.default_rng(0)
IRREGULAR = {
    "random": np.sort(RANDOM.uniform(size=200)),
    "few random": np.sort(RANDOM.uniform(size=9)),
    "log": np.geomspace(1, 1e4, 30),
    "doubling": 2.0 ** np.arange(12),
    "square root": np.sqrt(np.linspace(0, 1, 50)),
    "wavenumbers": 1e7 / GRID[::-1],
    "change of step": np.r_[np.arange(0, 20), np.arange(20, 100, 8)],
    "coarse middle": np.r_[np.arange(0, 20), np.arange(20, 40, 5), np.arange(40, 60)],
    "coarse end": np.r_[np.arange(0, 21), 25, 30],
    "thinned": np.sort(RANDOM.choice(100, 80, replace=False)),
    "blood samples": np.array([0, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24]),
}


def test_even_grids_get_simpsons_rule():
    curve = np.sin(GRID / 90)
    assert_allclose(quadrature_weights(GRID) @ curve, simpson(curve, x=GRID))
    assert_allclose(quadrature_weights([0, 6, 12, 18]), [2, 8, 5, 3])
    assert_allclose(quadrature_weights([18, 12, 6, 0]), [3, 5, 8, 2])
    assert_allclose(quadrature_weights([1, 5]), [2, 2])
    assert_allclose(quadrature_weights([7]), [1])


@pytest.mark.parametrize("ends", [(850, 1050), (900, 1700)])
@pytest.mark.parametrize("decimals", [0, 1, 4])
def test_rounded_headers_count_as_even(ends, decimals):
    exact = np.linspace(*ends, 100)
    assert_allclose(quadrature_weights(exact.round(decimals)), quadrature_weights(exact))


@pytest.mark.parametrize("name", IRREGULAR)
def test_irregular_grids_get_the_plain_trapezoid(name):
    grid = IRREGULAR[name]
    assert_allclose(quadrature_weights(grid), np.trapezoid(np.eye(len(grid)), grid))


@pytest.mark.parametrize("grid", [GRID, 1e7 / GRID[::-1], np.linspace(0, 139, 41).round()])
@pytest.mark.parametrize(
    "kept",
    [
        [range(23), range(28, 41)],
        [range(10), range(12, 41)],
        [range(10), range(13, 15), range(18, 41)],
        [range(3), range(30, 41)],
    ],
)
def test_gaps_carry_no_weight(grid, kept):
    pieces = [grid[list(piece)] for piece in kept]
    expected = np.concatenate([np.trapezoid(np.eye(len(piece)), piece) for piece in pieces])
    assert_allclose(quadrature_weights(np.concatenate(pieces)), expected)


def test_narrow_cuts_lone_points_and_gaps_in_irregular_grids():
    assert [len(s) for s in grid_segments(np.delete(GRID, 20))] == [20, 20]
    lone = np.delete(GRID, [10, 11, 12, 14, 15, 16])
    assert [len(s) for s in grid_segments(lone)] == [10, 1, 24]
    assert quadrature_weights(lone)[10] == 10
    two_detectors = np.r_[np.arange(0, 30), np.arange(50, 150, 4)]
    assert [len(s) for s in grid_segments(two_detectors)] == [30, 25]
    random = IRREGULAR["random"]
    assert len(grid_segments(random[np.abs(random - 0.5) > 0.1])) == 2


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sets(st.integers(0, 90), min_size=2), st.sampled_from([2.0**-30, 0.25, 2.0**20]))
def test_weights_are_positive_in_any_order_and_units(points, unit):
    grid = np.array(sorted(points), dtype=float)
    order = np.random.default_rng(1).permutation(len(grid))
    weights = quadrature_weights(grid)
    assert (weights > 0).all()
    assert_allclose(quadrature_weights(grid[order] * unit), weights[order] * unit)


def test_steps_on_a_threshold_do_not_depend_on_units():
    for long_step in (7, 10, 16, 22):
        grid = np.cumsum([4] * 6 + [long_step] + [4] * 6)
        for unit in (1e-9, 0.1, 1 / 3, 7e5):
            assert_allclose(quadrature_weights(grid * unit), quadrature_weights(grid) * unit)
