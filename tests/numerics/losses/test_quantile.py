import numpy as np
import pytest
from scipy import stats

from fregre.numerics.losses import check_loss
from fregre.numerics.losses.quantile import L1, Quantile
from fregre.numerics.scales import rounding_floor
from tests.samples import reference

REFERENCE = reference("quantile")
FLOOR = 1e-11


def random_basis(rng, n, p):
    return np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))]))[0]


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("unit", [1.0, 1e-9, 1e9])
def test_agrees_with_quantreg_in_any_units(name, unit):
    case = REFERENCE[name]
    y = unit * np.array(case["y"])
    basis, factor = np.linalg.qr(np.column_stack([np.ones(len(y)), case["x"]]))
    inverse, floor = np.linalg.inv(factor) / unit, rounding_floor(y)
    for fit in case["fits"]:
        estimator = Quantile(fit["tau"])
        solution = estimator.solve(basis, y, floor)
        r = solution.residuals / unit
        assert np.sum(r * (fit["tau"] - (r < 0))) == pytest.approx(fit["loss"], rel=1e-11)
        np.testing.assert_allclose(inverse @ solution.coefficients, fit["coefficients"], rtol=1e-9)
        covariance = inverse @ estimator.covariance(basis, solution, floor) @ inverse.T
        # quantreg takes 1.5e-8, in any units, off each gap.
        np.testing.assert_allclose(np.sqrt(covariance.diagonal()), fit["std_errors"], rtol=1e-5)


def test_intervals_and_joint_tests_hold_their_level():
    rng, estimator, n, p = np.random.default_rng(0), Quantile(), 100, 7
    ratios, walds = [], []
    for _ in range(500):
        basis = random_basis(rng, n, p)
        solution = estimator.solve(basis, rng.normal(size=n), FLOOR)
        estimates = solution.coefficients
        ratios.append(estimates / estimator.covariance(basis, solution, FLOOR).diagonal() ** 0.5)
        joint = estimator.joint_covariance(basis, solution, FLOOR)
        walds.append(estimates @ np.linalg.solve(joint, estimates) / p)
    assert 0.93 < np.mean(np.abs(ratios) < stats.t.ppf(0.975, estimator.df_test(n, p))) < 0.97
    assert 0.02 < np.mean(np.array(walds) > stats.f.ppf(0.95, p, n - p)) < 0.08


@pytest.mark.parametrize("tau", [0.5, 0.1, 1e-6])
@pytest.mark.parametrize("n", [5, 12, 80])
def test_covariance_is_positive_with_ties_and_a_level_of_one_row(tau, n):
    rng, estimator = np.random.default_rng(n), Quantile(tau)
    x = np.column_stack([np.ones(n), np.arange(n) == 0, np.arange(n) % 2, rng.normal(size=n)])
    basis = np.linalg.qr(x)[0]
    solution = estimator.solve(basis, np.round(3 * rng.normal(size=n)), FLOOR)
    assert 1 <= estimator.df_test(n, 4) <= n - 4
    for covariance in (estimator.covariance, estimator.joint_covariance):
        assert np.linalg.eigvalsh(covariance(basis, solution, FLOOR))[0] > 1e-6 * solution.scale**2


@pytest.mark.parametrize("tau", [0.5, 0.8])
def test_scale_is_the_standard_deviation_despite_the_zero_residuals(tau):
    rng = np.random.default_rng(1)
    scales = [
        Quantile(tau).solve(random_basis(rng, 80, 12), 2 * rng.normal(size=80), FLOOR).scale
        for _ in range(150)
    ]
    assert np.mean(scales) == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize("tau", [0.5, 0.3])
def test_weights_reproduce_the_fit_and_single_out_gross_errors(tau):
    rng, estimator = np.random.default_rng(2), Quantile(tau)
    basis, outlying = random_basis(rng, 200, 4), np.arange(200) < 10
    y = rng.normal(size=200) + 100 * outlying
    solution = estimator.solve(basis, y, FLOOR)
    weighted = basis.T * solution.weights
    refitted = np.linalg.solve(weighted @ basis, weighted @ y)
    np.testing.assert_allclose(refitted, solution.coefficients, atol=1e-3)
    np.testing.assert_allclose(solution.weights[outlying], 2 * tau / solution.residuals[outlying])
    trust = estimator.unit_weights(solution)
    assert trust[outlying].max() < 0.05
    assert np.mean(trust[~outlying] == 1) > 0.95


@pytest.mark.parametrize("bad", [0, 9])
def test_an_exact_fit_has_no_scale_and_no_covariance(bad):
    basis, estimator = random_basis(np.random.default_rng(3), 60, 4), L1()
    outlying = np.arange(60) < bad
    solution = estimator.solve(basis, basis @ [1, 2, 3, 4] + 5 * outlying, FLOOR)
    np.testing.assert_allclose(solution.coefficients, [1, 2, 3, 4], rtol=1e-12)
    assert solution.scale == 0
    assert np.isfinite(solution.weights).all()
    assert not estimator.covariance(basis, solution, FLOOR).any()
    np.testing.assert_array_equal(estimator.unit_weights(solution), ~outlying)


def test_nested_and_stacked_fits_equal_single_ones(monkeypatch):
    rng, estimator = np.random.default_rng(4), Quantile(0.4)
    bases = np.array([random_basis(rng, 90, 12) for _ in range(3)])
    ys, starts = rng.normal(size=(3, 90)), np.zeros((3, 12))
    sizes = [1, 2, 7, 12]
    for size, row in zip(sizes, estimator.solve_nested(bases[0], ys[0], FLOOR, sizes), strict=True):
        single = estimator.solve(bases[0, :, :size], ys[0], FLOOR).coefficients
        np.testing.assert_allclose(row, np.pad(single, (0, 12 - size)), atol=1e-10)
    singles = [estimator.solve(q, y, FLOOR).coefficients for q, y in zip(bases, ys, strict=True)]
    np.testing.assert_allclose(estimator.solve_many(bases, ys, FLOOR, starts), singles, atol=1e-10)
    monkeypatch.setattr(check_loss, "MAX_PASSES", 1)
    assert np.isnan(estimator.solve_many(bases, ys, FLOOR, starts)).any()


def test_prediction_loss_and_settings():
    errors = np.array([-2.0, 3.0])
    np.testing.assert_allclose(Quantile(0.9).prediction_loss(errors), [0.2, 2.7])
    np.testing.assert_allclose(Quantile().prediction_loss(errors), [4, 9])
    assert Quantile(0.9).settings == {"tau": 0.9}
    assert L1().settings == {}
