"""Limits BLAS to one thread for small problems.

NumPy and SciPy each bring their own thread pool. Alternating between the two on small arrays
leaves one pool spinning while the other waits for a core, which costs over ten times the work.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

# A second thread is worthwhile for a matrix product with at least this many multiplications.
_PARALLEL_WORK = 5e7


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its pool must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _counts() -> list[int]:
    return [pool.get_num_threads() for pool in _controller().lib_controllers]


def _set_counts(counts: list[int]) -> None:
    for pool, count in zip(_controller().lib_controllers, counts, strict=True):
        pool.set_num_threads(count)


class _OneThread(threading.local):
    """A context that may be nested, and entered from several threads.

    The pools belong to the process, and threadpoolctl may obey only the thread that limited
    them. So one thread at a time sets the limit and takes it away again; the others leave it alone.
    """

    _lock = threading.Lock()

    def __init__(self) -> None:
        self._exits: list[ExitStack | None] = []
        self._users_counts: list[int] = []  # empty unless this thread holds the limit

    def __enter__(self) -> None:
        self._exits.append(None if self._users_counts else self._limit())

    def __exit__(self, *exception: object) -> None:
        if (undo := self._exits.pop()) is not None:
            undo.close()

    def _limit(self) -> ExitStack | None:
        if max(_counts(), default=1) == 1 or not self._lock.acquire(blocking=False):
            return None
        with ExitStack() as undo:
            undo.callback(self._lock.release)
            undo.callback(self._users_counts.clear)
            self._users_counts += _counts()
            undo.enter_context(_controller().limit(limits=1))
            # If another thread's limit is in force, ours had no effect and must not outlive it.
            return undo.pop_all() if max(_counts()) == 1 else None

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Give the user's threads back for a while."""
        if not self._users_counts:
            yield
            return
        _set_counts(self._users_counts)
        try:
            yield
        finally:
            _set_counts([1] * len(self._users_counts))


one_thread = _OneThread()


def all_threads(work: float) -> AbstractContextManager[None]:
    """Lift `one_thread` around a product of about `work` multiplications, if that is many."""
    return one_thread.lifted() if work >= _PARALLEL_WORK else nullcontext()
