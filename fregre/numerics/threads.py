"""Holding BLAS to one thread for small work.

NumPy and SciPy each bring their own thread pool. Alternating between the two on small arrays
leaves one pool spinning while the other waits for a core, which costs over ten times the work.
"""

import threading
from functools import cache
from typing import Any


@cache
def _pools() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its pool must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneThread:
    """A context that may be nested or entered from several threads: the last one out restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._restore: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._restore = [pool.get_num_threads() for pool in _pools()]
                for pool in _pools():
                    pool.set_num_threads(1)
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                for pool, count in zip(_pools(), self._restore, strict=True):
                    pool.set_num_threads(count)


one_thread = _OneThread()
