import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import orth
from scipy.optimize import linprog

from fregre.numerics.losses import check_loss
from fregre.numerics.losses.check_loss import minimise_check_loss
from fregre.numerics.scales import rounding_floor

DESIGNS = ["normal", "no intercept", "leverage", "dummies", "rare levels", "repeats"]
RESPONSES = ["heavy", "integer", "binary", "constant", "exact", "exact but a few"]
TAUS = [0.5, 0.25, 0.9, 0.001, 1 - 1e-6]


def problem(n, p, design="normal", response="heavy", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_cauchy((n, p)) if design == "leverage" else rng.normal(size=(n, p))
    if design == "dummies":
        x = 1.0 * (x > 0)
    if design == "rare levels":
        x = np.eye(p)[np.minimum(rng.geometric(0.6, n), p) - 1]
    if design != "no intercept":
        x[:, 0] = 1
    plane, errors = x @ rng.integers(-2, 3, p), rng.standard_t(3, n)
    y = {
        "heavy": plane + errors,
        "integer": np.round(plane + errors),
        "binary": 1.0 * (errors > 0),
        "constant": np.full(n, 3.0),
        "exact": plane,
        "exact but a few": plane + 10 * (errors > 1.5),
    }[response]
    rows = rng.integers(n, size=n) if design == "repeats" else np.arange(n)
    return orth(x[rows], 1e-9), y[rows]


def solve(basis, y, tau=0.5, start=None):
    optimum = minimise_check_loss(basis, y, tau, rounding_floor(y), start)
    assert optimum.converged
    return optimum


def assert_optimal(basis, y, tau, coefficients):
    # HiGHS has absolute tolerances, so the narrower bound of the dual is scaled to 1.
    bounds = np.array([tau - 1, tau]) / min(tau, 1 - tau)
    dual = linprog(-y, A_eq=basis.T, b_eq=np.zeros(basis.shape[1]), bounds=bounds)
    ours, theirs = (
        np.sum(r * (tau - (r < 0)))
        for r in (y - basis @ coefficients, y + basis @ dual.eqlin.marginals)
    )
    assert ours <= theirs * (1 + 1e-10) + 1e-13 * len(y) * np.abs(y).max()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("response", RESPONSES)
def test_loss_is_that_of_highs(design, response):
    shapes = [(2, 1), (8, 7), (30, 3), (120, 12), (900, 4)]
    for seed, (n, p) in enumerate(shapes):
        basis, y = problem(n, p, design, response, seed)
        for tau in (0.5, TAUS[1 + (seed + RESPONSES.index(response)) % 4]):
            assert_optimal(basis, y, tau, solve(basis, y, tau).coefficients)


@pytest.mark.parametrize("response", ["heavy", "binary"])
def test_a_hundred_columns(response):
    basis, y = problem(250, 100, "repeats", response)
    assert_optimal(basis, y, 0.5, solve(basis, y).coefficients)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("response", ["heavy", "binary", "exact but a few"])
def test_setting_far_rows_aside_changes_nothing(design, response, monkeypatch):
    basis, y = problem(10_000, 9, design, response)
    quick = solve(basis, y, 0.75)
    monkeypatch.setattr(check_loss, "_MANY_ROWS", np.inf)
    np.testing.assert_allclose(quick.residuals, solve(basis, y, 0.75).residuals, atol=1e-8)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(DESIGNS),
    st.sampled_from(RESPONSES),
    st.sampled_from(TAUS),
    st.integers(-12, 12),
    st.integers(0, 1000),
)
def test_units_rotation_row_order_and_start_do_not_matter(design, response, tau, power, seed):
    basis, y = problem(40, 4, design, response, seed)
    rng, p, unit = np.random.default_rng(seed), basis.shape[1], 10.0**power
    order, rotation = rng.permutation(40), orth(rng.normal(size=(p, p)))
    start = 100 * unit * rng.normal(size=p)
    other = solve(np.asfortranarray(basis[order] @ rotation), unit * y[order], tau, start)
    np.testing.assert_allclose(
        other.residuals / unit, solve(basis, y, tau).residuals[order], atol=1e-8
    )


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("sentinel", [1e30, -1e30, 1e300])
def test_the_size_of_a_wild_response_does_not_matter(n, sentinel):
    basis, y = problem(n, 5)
    wild = np.arange(n) % 10 == 0
    expected = solve(basis, np.where(wild, np.sign(sentinel) * 1e3, y)).coefficients
    y[wild] = sentinel
    for start in (None, y @ basis):
        np.testing.assert_allclose(solve(basis, y, start=start).coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("wild", [1e30, -1e30, 50.0, -50.0])
def test_a_level_of_two_rows_follows_the_ordinary_one(wild):
    basis = orth(np.column_stack([np.ones(21), np.arange(21) < 2]))
    y = np.random.default_rng(0).normal(size=21)
    y[0] = wild
    assert abs(solve(basis, y).residuals[1]) < 1e-12


@pytest.mark.parametrize(("tau", "rank"), [(1e-300, 0), (1e-15, 0), (0.3, 30), (1 - 1e-15, 100)])
def test_an_intercept_alone_gives_the_order_statistic(tau, rank):
    y = np.random.default_rng(0).normal(size=101)
    assert solve(np.full((101, 1), 101**-0.5), y, tau).residuals[y.argsort()[rank]] == 0


@pytest.mark.parametrize("n", [200, 5000])
def test_the_pass_limit_is_reported(n, monkeypatch):
    monkeypatch.setattr(check_loss, "MAX_PASSES", 1)
    basis, y = problem(n, 12)
    optimum = minimise_check_loss(basis, y, 0.5, 1e-11)
    assert not optimum.converged
    assert np.isfinite(optimum.coefficients).all()
