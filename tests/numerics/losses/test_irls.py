import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

from fregre.numerics.linalg.orthonormal import orthonormalise
from fregre.numerics.linalg.threads import all_threads, one_thread
from fregre.numerics.losses.line_search import LineSearch
from fregre.numerics.losses.m_estimator import huber


def problem(rng, n, p):
    basis = np.linalg.qr(np.column_stack([np.ones(n), rng.standard_t(3, (n, p - 1))]))[0]
    return basis, rng.standard_normal(n) + 20 * (rng.random(n) < 0.15)


def textbook_huber(basis, y):
    coefficients = y @ basis
    for _ in range(1500):
        sizes = np.abs(y - basis @ coefficients)
        root = np.sqrt(np.minimum(1, 1.345 * np.median(sizes) / 0.6745 / sizes))
        previous, coefficients = coefficients, np.linalg.lstsq(basis * root[:, None], y * root)[0]
        if np.abs(previous - coefficients).max() < 1e-12:
            break
    return coefficients


@pytest.mark.parametrize(("n", "p"), [(15, 3), (40, 11), (61, 4), (200, 16)])
def test_newton_steps_end_where_plain_reweighting_does(n, p):
    rng = np.random.default_rng(n)
    for _ in range(15):
        basis, y = problem(rng, n, p)
        solution = huber().solve(basis, y, 1e-11)
        assert solution.converged
        assert_allclose(solution.coefficients, textbook_huber(basis, y), atol=1e-7)


@pytest.mark.parametrize("scale", [None, 0.01])
@pytest.mark.parametrize("p", [12, 18, 24, 28])
def test_few_rows_for_each_coefficient_still_converge(p, scale):
    rng = np.random.default_rng(p)
    for _ in range(25):
        basis, y = problem(rng, 36, p)
        solution = huber(scale=scale).solve(basis, y, 1e-11)
        assert solution.converged
        assert solution.scale > 1e-3
        psi = np.clip(solution.residuals / solution.scale, -1.345, 1.345)
        assert_allclose(psi @ basis, 0, atol=1e-8)


def test_the_sure_solver_ends_where_the_quick_one_does():
    rng = np.random.default_rng(0)
    for _ in range(10):
        basis, y = problem(rng, 60, 6)
        descent = LineSearch(basis, y, huber().norm, y @ basis, 1e-11)
        descent.at_own_mad()
        assert_allclose(descent.coefficients, textbook_huber(basis, y), atol=1e-7)


def test_a_mad_that_sinks_to_zero_is_not_taken_for_an_exact_fit():
    rng = np.random.default_rng(1)
    basis = problem(rng, 40, 36)[0]
    scales = [huber().solve(basis, rng.standard_normal(40), 1e-11).scale for _ in range(9)]
    assert min(scales) > 0.01


def test_batches_and_paths_equal_single_solves():
    rng = np.random.default_rng(0)
    bases, ys = map(np.array, zip(*(problem(rng, 80, 5) for _ in range(12)), strict=True))
    singles = [huber().solve(q, y, 1e-11).coefficients for q, y in zip(bases, ys, strict=True)]
    assert_allclose(huber().solve_many(bases, ys, 1e-11, np.zeros((12, 5))), singles, atol=1e-8)
    path = huber().solve_nested(bases[0], ys[0], 1e-11, [2, 3, 5])
    assert_allclose(path[1, :3], huber().solve(bases[0, :, :3], ys[0], 1e-11).coefficients)
    assert_allclose(path[2], singles[0])


def test_orthonormalise_keeps_ill_conditioned_columns_and_drops_aliased_ones():
    x = np.random.default_rng(0).standard_normal((50, 2))
    design = np.column_stack([np.ones(50), 1e7 + x[:, 0], np.zeros(50), x[:, 1], 3 - x[:, 1]])
    result = orthonormalise(design.copy())
    assert result.columns.tolist() == [0, 1, 3]
    assert_allclose(result.q.T @ result.q, np.eye(3), atol=1e-12)
    assert_allclose(design[:, result.columns] @ result.inverse, result.q, atol=1e-8)


def test_thread_counts_are_restored_even_after_an_error():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = counts()
    with pytest.raises(ZeroDivisionError), one_thread, one_thread:
        assert set(counts()) == {1}
        with all_threads(1e12):
            assert counts() == before
        raise ZeroDivisionError
    assert counts() == before
