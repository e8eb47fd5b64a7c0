import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from fregre.numerics.bases.fpca import classical_fpca, spherical_fpca
from fregre.numerics.bases.spatial_median import spatial_median
from fregre.numerics.linalg.eigen import leading_eigenpairs


def curves_with_spectrum(n, m, singular_values, seed=0):
    rng = np.random.default_rng(seed)
    left = rng.standard_normal((n, len(singular_values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(rng.standard_normal((m, len(singular_values))))[0]
    return (left * singular_values) @ right.T, left


def assert_same_span(scores, expected, tolerance):
    found = np.linalg.qr(scores)[0]
    assert np.abs(expected - found @ (found.T @ expected)).max() < tolerance


@pytest.mark.parametrize("shape", [(80, 30), (30, 80), (900, 200), (200, 900)])
@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_components_eight_orders_weaker_than_the_first(shape, offset):
    curves, left = curves_with_spectrum(*shape, 10.0 ** -np.linspace(0, 9, 19))
    basis = classical_fpca(curves + offset, np.ones(shape[1]), 17)
    assert_allclose(basis.rotation.T @ basis.rotation, np.eye(17), atol=1e-8)
    assert_same_span(basis.scores(curves + offset), left[:, :17], 1e-6)


@pytest.mark.parametrize("shape", [(80, 30), (30, 80), (900, 200)])
@pytest.mark.parametrize("offset", [0.0, 1e4])
def test_no_component_is_made_of_rounding_error(shape, offset):
    curves = curves_with_spectrum(*shape, [1, 1e-2, 4e-4, 1e-5])[0] + offset
    assert classical_fpca(curves, np.ones(shape[1]), 10).ncomp == 4


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(3000, 400), (400, 3000)])
def test_a_flat_spectrum_is_exact(shape, dtype):
    rng = np.random.default_rng(1)
    curves, weights = rng.normal(5, 1, shape).astype(dtype), rng.uniform(1, 2, shape[1])
    exact = curves.astype(float)
    left, values, _ = np.linalg.svd(
        (exact - exact.mean(axis=0)) * weights**0.5, full_matrices=False
    )
    scores = classical_fpca(curves, weights, 10).scores(curves)
    assert_allclose(np.abs(scores), np.abs(left[:, :10] * values[:10]), atol=1e-8)


@pytest.mark.parametrize("order", [12, 60, 300])
@pytest.mark.parametrize("rotated", [False, True])
def test_repeated_eigenvalues_are_all_found(order, rotated):
    values = np.r_[9, 9, 9, 4, 4, 1, np.linspace(0.5, 0, order - 6)]
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((order, order)))[0]
    gram = (axes * values) @ axes.T if rotated else np.diag(values)
    found, vectors = leading_eigenpairs(gram.copy(), 5)
    assert_allclose(found, values[:5])
    assert_allclose(gram @ vectors, vectors * found, atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-12)


def test_spatial_median_minimises_the_total_distance():
    rng = np.random.default_rng(2)
    curves, weights = rng.exponential(size=(41, 4)), rng.uniform(1, 3, 4)
    best = minimize(lambda c: np.sqrt((curves - c) ** 2 @ weights).sum(), np.ones(4), tol=1e-10)
    assert_allclose(spatial_median(curves, weights)[0], best.x, atol=1e-5)


def test_spherical_components_follow_their_definition_and_ignore_wild_curves():
    curves = curves_with_spectrum(100, 20, np.r_[10, 5, np.full(15, 0.3)])[0]
    weights = np.ones(20)
    clean = spherical_fpca(curves, weights, 2)
    directions = (curves - clean.mean) / np.linalg.norm(curves - clean.mean, axis=1)[:, None]
    assert_same_span(clean.rotation, np.linalg.svd(directions)[2][:2].T, 1e-10)
    curves[:5, 7] = 1e20
    assert_same_span(spherical_fpca(curves, weights, 2).rotation, clean.rotation, 0.1)


def test_curves_that_vary_at_a_few_points_only():
    for seed in range(50, 110):
        curves = np.zeros((250, 200))
        curves[:, 20:24] = np.random.default_rng(seed).normal(size=(250, 4)) * [3, 2, 1, 0.5]
        scores = classical_fpca(curves, np.ones(200), 3).scores(curves)
        expected = np.linalg.svd(curves[:, 20:24] - curves[:, 20:24].mean(axis=0))[1][:3]
        assert_allclose(np.linalg.norm(scores, axis=0), expected, rtol=1e-10)


@pytest.mark.parametrize("method", [classical_fpca, spherical_fpca])
@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
def test_a_weight_counts_as_copies(method, shape):
    rng = np.random.default_rng(0)
    curves, counts = rng.standard_normal(shape), rng.integers(1, 4, shape[0])
    quadrature = rng.uniform(0.5, 1, shape[1])
    weighted = method(curves, quadrature, 5, counts / 7)
    copied = method(np.repeat(curves, counts, axis=0), quadrature, 5)
    assert_allclose(weighted.mean, copied.mean, atol=1e-8)
    assert_allclose(weighted.rotation, copied.rotation, atol=1e-7)
