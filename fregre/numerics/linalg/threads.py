"""Holding BLAS to one thread for small work.

NumPy and SciPy each bring their own thread pool. Alternating between the two on small arrays
leaves one pool spinning while the other waits for a core, which costs over ten times the work.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

# Multiplications in a matrix product from which a second thread pays.
_PARALLEL_WORK = 5e7


@cache
def _pools() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its pool must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for pool, count in zip(_pools(), counts, strict=True):
        pool.set_num_threads(count)


class _OneThread:
    """A context that may be nested or entered from several threads: the last one out restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._users_counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._users_counts = [pool.get_num_threads() for pool in _pools()]
                _set_threads([1] * len(self._users_counts))
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                _set_threads(self._users_counts)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Give the user's threads back for a while."""
        with self._lock:
            if self._depth:
                _set_threads(self._users_counts)
        try:
            yield
        finally:
            with self._lock:
                if self._depth:
                    _set_threads([1] * len(self._users_counts))


one_thread = _OneThread()


def all_threads(work: float) -> AbstractContextManager[None]:
    """Lift `one_thread` around a product of about `work` multiplications, if that pays."""
    return one_thread.lifted() if work >= _PARALLEL_WORK else nullcontext()
