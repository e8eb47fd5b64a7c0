"""The process is left as it was found."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its pool)
from threadpoolctl import ThreadpoolController

import fregre
from fregre.numerics.linalg.threads import one_thread

BLAS = ThreadpoolController().select(user_api="blas")
X = np.random.default_rng(0).normal(size=(40, 10))
pytestmark = pytest.mark.skipif(not BLAS.lib_controllers, reason="This BLAS has no thread pool.")


def counts():
    return {pool.get_num_threads() for pool in BLAS.lib_controllers}


def counts_under_own_limit():
    with BLAS.limit(limits=3):
        return counts()


@pytest.fixture(autouse=True)
def two_threads():
    """Set from a thread that ends, so that no thread is left in control of the pools."""

    def set_count(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(BLAS.limit, limits=count).result()

    before = max(counts())
    set_count(2)
    yield
    set_count(before)


def test_the_first_thread_in_may_be_the_first_out():
    entered, left = threading.Barrier(2, timeout=30), threading.Barrier(2, timeout=30)

    def second():
        with one_thread:
            entered.wait()
            left.wait()

    with ThreadPoolExecutor(1) as pool:
        with one_thread:
            assert counts() == {1}
            work = pool.submit(second)
            entered.wait()
        left.wait()
        work.result()
        assert counts() == {2}
        assert pool.submit(counts_under_own_limit).result() == counts_under_own_limit() == {3}


def test_fits_in_a_thread_pool():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: fregre.fregre_huber(X, X[:, k]), range(10)))
        assert counts() == {2}
        assert pool.submit(counts_under_own_limit).result() == counts_under_own_limit() == {3}


def test_a_fit_within_the_users_limit():
    with BLAS.limit(limits=3), ThreadPoolExecutor(1) as pool:
        fregre.fregre_huber(X, X[:, 0])
        pool.submit(fregre.fregre_huber, X, X[:, 0]).result()
        assert counts() == {3}
    assert counts() == {2}


def test_progress_needs_no_standard_error(monkeypatch):
    from fregre.display.progress import with_progress

    monkeypatch.setattr(sys, "stderr", None)
    items = [1, 2]
    assert with_progress(items, "Refits", show=True) is items
