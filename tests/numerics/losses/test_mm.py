import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.robust import norms

from fregre.numerics.losses.mm import MM, Redescending
from fregre.numerics.scales import rounding_floor
from tests.samples import reference

LMROB = reference("mm")


def fit(x, y, estimator=None):
    """Coefficients with an intercept first, their standard errors and the solution."""
    estimator = estimator or MM()
    basis, factor = np.linalg.qr(np.column_stack([np.ones(len(y)), x]))
    floor, centre = rounding_floor(y), np.median(y)
    solution = estimator.solve(basis, y - centre, floor)
    inverse = np.linalg.inv(factor)
    variances = np.diag(inverse @ estimator.covariance(basis, solution, floor) @ inverse.T)
    coefficients = inverse @ solution.coefficients
    coefficients[0] += centre
    return coefficients, np.sqrt(variances), solution


def sample(n, columns, seed=0, noise=1.0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(n, columns))
    return x, x.sum(axis=1) + noise * generator.normal(size=n)


@pytest.mark.parametrize("name", LMROB)
def test_agrees_with_lmrob(name):
    case = LMROB[name]
    coefficients, errors, solution = fit(np.array(case["x"]), np.array(case["y"], float))
    assert_allclose(coefficients, case["coefficients"], rtol=1e-7, atol=1e-9)
    assert_allclose(solution.scale, case["scale"], rtol=1e-8)
    assert_allclose(solution.weights, case["weights"], atol=1e-7)
    assert_allclose(errors, case["std_errors"], rtol=1e-6)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(15, 90), st.integers(1, 6), st.sampled_from([1e-8, 1e6]))
def test_free_of_units_row_order_and_rotation(seed, n, columns, unit):
    x, y = sample(n, columns, seed)
    y[: n // 5] += 6
    generator = np.random.default_rng(seed)
    order, mixing = generator.permutation(n), generator.normal(size=(columns, columns))
    plain, changed = fit(x, y)[2], fit(x[order] @ mixing, unit * y[order])[2]
    assert_allclose(changed.residuals / unit, plain.residuals[order], atol=1e-7)


def test_the_random_search_does_not_depend_on_the_sign_of_y():
    # With few rows for each column the scale has many local minima, so other draws find others.
    for seed in range(20):
        x, y = sample(40, 16, seed)
        assert_allclose(fit(x, -y)[0], -fit(x, y)[0], atol=1e-9)


@pytest.mark.parametrize(("n", "columns"), [(100, 4), (400, 59), (5000, 5)])
@pytest.mark.parametrize("wild", [15.0, 1e30, -1e300])
def test_resists_a_third_of_bad_responses(n, columns, wild):
    x, y = sample(n, columns, noise=0.1)
    y[: n // 3] += wild
    coefficients, errors, solution = fit(x, y)
    assert_allclose(coefficients[1:], 1, atol=0.05)
    assert not solution.weights[: n // 3].any()
    assert_allclose(solution.residuals[0], wild, rtol=0.05)
    assert ((errors > 0) & (errors < 0.05)).all()


@pytest.mark.parametrize("n", [100, 5000])
def test_resists_bad_leverage(n):
    x, y = sample(n, 5, noise=0.1)
    x[: n // 4, 0] += 10
    assert_allclose(fit(x, y)[0][1:], 1, atol=0.05)


@pytest.mark.parametrize("bad", [0, 9, 25])
def test_exact_fit(bad):
    x, y = sample(60, 3, noise=0)
    y[:bad] += 10 + np.arange(bad)
    coefficients, errors, solution = fit(x, y)
    assert_allclose(coefficients, [0, 1, 1, 1], atol=1e-10)
    assert solution.scale == 0 and solution.converged and not errors.any()
    assert_allclose(solution.weights, np.arange(60) >= bad)


@pytest.mark.parametrize("value", [0.0, 3.7])
def test_constant_response(value):
    coefficients, _, solution = fit(sample(30, 2)[0], np.full(30, value))
    assert_allclose(coefficients, [value, 0, 0], atol=1e-12)
    assert solution.scale == 0


@pytest.mark.parametrize("spare", [1, 2, 3, 6])
@pytest.mark.parametrize("columns", [0, 1, 5, 20])
def test_barely_more_rows_than_coefficients(columns, spare):
    for seed in range(3):
        coefficients, errors, solution = fit(*sample(columns + 1 + spare, columns, seed))
        assert np.isfinite(coefficients).all() and (errors > 0).all() and solution.scale > 0


@pytest.mark.parametrize("n", [60, 4000])
@pytest.mark.parametrize("unit", [1, 1e-6, 1e5])
def test_level_with_one_good_and_one_bad_row(n, unit):
    x, y = sample(n, 3, noise=0.1)
    y[1] += 10
    coefficients, errors, solution = fit(np.column_stack([x, np.arange(n) < 2]), unit * y)
    assert abs(coefficients[-1] / unit) < 0.4
    assert_allclose(solution.weights[:2], [1, 0], atol=1e-9)
    # The level rests on one row, so it is as uncertain as one error.
    assert 0.07 < errors[-1] / unit < 0.14


@pytest.mark.parametrize("n", [200, 3000])
def test_many_small_levels_with_bad_responses_and_bad_leverage(n):
    x, y = sample(n, 2, noise=0.1)
    levels = np.arange(n)[:, None] // 5 == np.arange(25)
    y += levels @ np.linspace(-5, 5, 25)
    y[:125:5] += 8
    x[-n // 10 :, 0] += 20
    coefficients = fit(np.column_stack([x, levels]), y)[0]
    assert_allclose(coefficients[1:], [1, 1, *np.linspace(-5, 5, 25)], atol=0.3)


@pytest.mark.parametrize("n", [120, 2500])
def test_short_searches_stay_robust(n):
    x, _ = sample(n, 12)
    y = x[:, :4].sum(axis=1) + sample(n, 0, seed=1, noise=0.1)[1]
    y[: n // 5] += 4
    x[-n // 10 :, 0] += 8
    basis = np.linalg.qr(np.column_stack([np.ones(n), x]))[0]
    sizes = [2, 3, 4, 5, 6, 9, 13]
    path = MM().solve_nested(basis, y, 1e-11, sizes)
    for size, row in zip(sizes[3:], path[3:], strict=True):
        full = MM().solve(basis[:, :size], y, 1e-11).coefficients
        assert np.linalg.norm(row[:size] - full) / n**0.5 < 0.01
        assert not row[size:].any()
    many = MM().solve_many(np.stack([basis, basis[::-1]]), np.stack([y, y[::-1]]), 1e-11, path[-2:])
    assert np.linalg.norm(many - full, axis=1).max() / n**0.5 < 0.01


@pytest.mark.parametrize(
    "norm",
    [norms.Hampel(), norms.AndrewWave(), norms.TrimmedMean(), norms.RamsayE()],
    ids=lambda norm: type(norm).__name__,
)
def test_other_norms_solve_their_equations_at_the_s_scale(norm):
    x, y = sample(100, 3, noise=0.1)
    x[:20, 0] += 10
    y[-1] = 1e30
    coefficients, errors, solution = fit(x, y, Redescending(norm))
    assert_allclose(coefficients[1:], 1, atol=0.05)
    assert solution.scale == fit(x, y)[2].scale
    assert_allclose(norm.psi(solution.residuals / solution.scale) @ x, 0, atol=1e-6)
    assert (errors > 0).all()


def test_pickles_and_leaves_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    x, y = sample(50, 3)
    assert (fit(x, y, pickle.loads(pickle.dumps(MM())))[0] == fit(x, y)[0]).all()
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
