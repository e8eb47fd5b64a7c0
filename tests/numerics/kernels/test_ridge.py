"""Closed forms of kernel ridge regression, against refits and against scikit-learn."""

import numpy as np
import pytest
from scipy.fft import dct
from scipy.optimize import minimize
from scipy.signal import savgol_filter
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from fregre.numerics.kernels.kernel import Kernel, Selection, matern_kernel
from fregre.numerics.kernels.relevance import band_weights
from fregre.numerics.kernels.ridge import PENALTIES, Sampling, decompose, solve
from fregre.numerics.kernels.shift_invariant import pooled_filters
from fregre.numerics.kernels.stacking import _convex_weights
from fregre.numerics.kernels.views import views_of

N = 30


def columns(start, end, scale=0.4):
    return Selection(np.arange(start, end), np.zeros(end - start), np.full(end - start, scale))


KERNELS = {
    "narrow": Kernel(columns(0, 4)),
    "wide": Kernel(columns(0, 40)),
    "matern": matern_kernel(columns(0, 3), 1.0),
    "sum": matern_kernel(columns(0, 3), 1.0, columns(3, 5)),
}


def problem(n=N):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((n, 40))
    return table, np.sin(table[:, 0]) + table[:, 1] + 0.3 * rng.standard_normal(n), rng


def gram(kernel, table):
    linear = kernel.linear.of(table)
    curved = Matern(5**0.5, nu=2.5)(kernel.curved.of(table)) if len(kernel.curved) else 0
    return linear @ linear.T + kernel.amplitude * curved


def kriging(matrix, y, noise, train, test):
    """Ordinary kriging: the predictions and their variances."""
    ones = np.ones((len(train), 1))
    system = np.block([[matrix[np.ix_(train, train)] + np.diag(noise[train]), ones], [ones.T, 0]])
    across = np.vstack([matrix[np.ix_(train, test)], np.ones(len(test))])
    weights = np.linalg.solve(system, across)
    return y[train] @ weights[:-1], matrix[test, test] - (weights * across).sum(axis=0)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_errors_are_those_of_refits(name, grouped):
    (table, y, rng), kernel = problem(), KERNELS[name]
    sampling = Sampling.of(N, rng.uniform(0.5, 2, N), rng.integers(12, size=N) if grouped else None)
    decomposition = decompose(kernel.at(table), table, sampling)
    errors, variances = decomposition.held_out(*decomposition.project(y), 0.1)
    noise = 0.1 / sampling.weights
    for unit in range(sampling.count):
        train, test = (np.flatnonzero(f(sampling.units, unit)) for f in (np.not_equal, np.equal))
        predicted, variance = kriging(gram(kernel, table), y, noise, train, test)
        assert errors[test] == pytest.approx(y[test] - predicted)
        assert 0.1 * variances[test] == pytest.approx(variance + noise[test])


@pytest.mark.parametrize("name", KERNELS)
def test_new_rows_get_the_kriging_mean_and_variance(name):
    (table, y, rng), kernel = problem(N + 5), KERNELS[name]
    sampling, expansion = Sampling.of(N, rng.uniform(0.5, 2, N), None), kernel.at(table[:N])
    ridge = solve(decompose(expansion, table[:N], sampling), y[:N])
    matrix, basis = ridge.posterior().variance * gram(kernel, table), expansion.basis(table[N:])
    noise, rows = ridge.noise / sampling.weights, np.arange(N + 5)
    mean, variance = kriging(matrix, y, noise, rows[:N], rows[N:])
    assert basis @ ridge.coefficients + ridge.intercept == pytest.approx(mean)
    assert ridge.posterior().at(expansion, basis) == pytest.approx(variance)


@pytest.mark.parametrize("name", ["narrow", "sum"])
def test_large_groups_are_held_out_as_refits_would(name):
    (table, y, rng), kernel = problem(130), KERNELS[name]
    groups = rng.permutation(np.repeat(np.arange(5), [45, 45, 36, 3, 1]))
    sampling = Sampling.of(130, rng.uniform(0.5, 2, 130), groups)
    decomposition = decompose(kernel.at(table), table, sampling)
    errors, variances = decomposition.held_out(*decomposition.project(y), 0.1)
    noise = 0.1 / sampling.weights
    for group in range(5):
        train, test = np.flatnonzero(groups != group), np.flatnonzero(groups == group)
        predicted, variance = kriging(gram(kernel, table), y, noise, train, test)
        assert errors[test] == pytest.approx(y[test] - predicted)
        assert 0.1 * variances[test] == pytest.approx(variance + noise[test])


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("grouped", [False, True])
def test_a_matrix_of_responses_is_fitted_as_each_one_alone(name, grouped):
    (table, y, rng), kernel = problem(), KERNELS[name]
    sampling = Sampling.of(N, None, rng.integers(12, size=N) if grouped else None)
    decomposition = decompose(kernel.at(table), table, sampling)
    alone, both = solve(decomposition, y), solve(decomposition, np.array([y, 1 - y]))
    assert both.errors == pytest.approx(np.array([alone.errors, -alone.errors]))
    assert both.coefficients == pytest.approx(np.array([alone.coefficients, -alone.coefficients]))
    assert both.intercept == pytest.approx(np.array([alone.intercept, 1 - alone.intercept]))
    assert both.variances == pytest.approx(alone.variances)


def test_pooled_filters_are_quantiles_of_convolutions():
    curves, pooled = np.random.default_rng(0).standard_normal((20, 105)), pooled_filters(105)
    cosine = dct(np.eye(6), axis=0)[3] / 2
    outputs = np.array([np.correlate(curve, cosine) for curve in curves])
    least, greatest = pooled.apply(curves).reshape(20, 6, 6, 8)[:, 0, 3, [0, -1]].T
    assert least == pytest.approx(outputs.min(axis=1))
    assert greatest == pytest.approx(outputs.max(axis=1))


def test_the_penalty_is_the_likeliest_for_scikit_learn():
    (table, y, _), kernel = problem(), KERNELS["matern"]
    decomposition = decompose(kernel.at(table), table, Sampling.of(N, None, None))
    best, variances = decomposition.reml(*decomposition.project(y))

    def likelihood(j):
        # A wide constant stands for the free intercept.
        shape = ConstantKernel(variances[j] * kernel.amplitude) * Matern(5**0.5, nu=2.5) + 1e5
        process = GaussianProcessRegressor(shape, alpha=variances[j] * PENALTIES[j], optimizer=None)
        return process.fit(kernel.curved.of(table), y).log_marginal_likelihood_value_

    assert max(range(best - 6, best + 7), key=likelihood) == best


def test_low_rank_is_exact_when_the_landmarks_are_all_the_distinct_rows():
    (table, y, rng), kernel = problem(), KERNELS["sum"]
    twice, both = np.vstack([table, table]), np.append(y, y + 0.3 * rng.standard_normal(N))
    results = []
    for landmarks in (table, twice):
        expansion = kernel.at(landmarks)
        ridge = solve(decompose(expansion, twice, Sampling.of(2 * N, None, None)), both)
        basis = expansion.basis(table + 0.3)
        fitted = basis @ ridge.coefficients + ridge.intercept
        results.append(
            np.concatenate([fitted, ridge.errors, ridge.posterior().at(expansion, basis)])
        )
    assert results[0] == pytest.approx(results[1], abs=1e-6)


def test_band_weights_find_the_band_that_matters():
    table, y, _ = problem(80)
    table -= table.mean(axis=0)
    sampling, bands = Sampling.of(80, None, None), np.arange(40) // 4
    factors, freedom = band_weights(columns(0, 40), bands, columns(0, 0), table, y, sampling)
    assert factors[0] > 4 * factors[4:].max()
    assert 1 < freedom < 10


def test_convex_weights_solve_their_problem():
    rng = np.random.default_rng(1)
    errors = rng.standard_normal((6, 40)) * np.arange(1, 7)[:, None] + 2 * rng.standard_normal(40)
    best = minimize(
        lambda w: np.mean((w @ errors) ** 2),
        np.full(6, 1 / 6),
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert _convex_weights(errors) == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize("snv", [False, True])
@pytest.mark.parametrize("order", [1, 2])
def test_views_are_savitzky_golay_derivatives(snv, order):
    curves = np.random.default_rng(0).standard_normal((3, 300)) + 5
    views = views_of(np.arange(300.0))
    chosen = views.columns(snv, order, 1)
    places = views.places[chosen % len(views.orders)].astype(int)
    given = curves / curves.std(axis=1, keepdims=True) if snv else curves
    expected = savgol_filter(given, 13, 2, deriv=order, delta=1 / 12)[:, places] / order
    assert views.apply(curves)[:, chosen] == pytest.approx(expected)


def test_no_view_reaches_across_a_gap():
    grid = np.r_[0:400, 900:1300].astype(float)
    views = views_of(grid)
    filters = views.apply((grid > 500)[None].astype(float))[0, : len(views.orders)]
    assert filters == pytest.approx(1.0 * (views.orders == 0) * (views.places > 500), abs=1e-9)
