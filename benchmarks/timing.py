"""What the speed benchmarks share.

Each of them has a generator `rows()` of `Row`s, and ends with
``if __name__ == "__main__": print_rows(rows())``. speed.py prints them all in one table.
"""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    against: str
    ratio: float
    target: float
    at_least: bool = True  # whether the target is a floor or a ceiling

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


def simulate(n: int, m: int, seed: int = 0, ncomp: int = 30):
    """Curves with `ncomp` components of decaying variance plus noise; 15% bad responses."""
    rng = np.random.default_rng(seed)
    grid = np.linspace(900, 1700, m)
    shapes = np.cos(np.outer(np.arange(ncomp), np.linspace(0, np.pi, m)))
    scores = rng.standard_normal((n, ncomp)) / np.arange(1, ncomp + 1)
    curves = rng.standard_normal((n, m))
    curves *= 0.01
    curves += scores @ shapes
    curves += 2
    y = scores[:, :3] @ [2.0, -3.0, 3.0] + 0.3 * rng.standard_normal(n)
    bad = rng.choice(n, round(0.15 * n), replace=False)
    y[bad] += rng.uniform(5, 15, len(bad))
    return curves, grid, y


def best_time(work: Callable[[], object], seconds: float = 0.4) -> float:
    """The shortest of the calls that fit in `seconds`; of two at least, unless one takes 5 s."""
    # A thread pool spins for a while after its last job, which would slow the next contender.
    time.sleep(0.15)
    times: list[float] = []
    while len(times) < 3 - (sum(times) > 2) - (sum(times) > 5) or sum(times[1:]) < seconds < 5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > 5:
            break
    return min(times)


def peer_time(work: Callable[[], object]) -> float:
    """Seconds at the better of default threading and one thread."""
    default = best_time(work)
    with threadpool_limits(1):
        return min(default, best_time(work))


def peak_bytes(work: Callable[[], object]) -> int:
    """The most memory that `work` holds at once, beyond what was there before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def speed_row(work: str, ours: float, peer: str, theirs: float, target: float = 2) -> Row:
    """A row whose ratio is how many times as fast we are."""
    return Row(work, milliseconds(ours), f"{peer}: {milliseconds(theirs)}", theirs / ours, target)


def print_rows(rows: Iterable[Row]) -> None:
    cells = [
        (
            row.work,
            row.ours,
            row.against,
            f"{row.ratio:.3g}" if row.ratio < 100 else f"{row.ratio:,.0f}",
            f"{'≥' if row.at_least else '≤'} {row.target:g}",
            "" if row.met else "missed",
        )
        for row in rows
    ]
    headers = ["Work", "fregre", "Against", "Ratio", "Target", ""]
    print(tabulate(cells, headers, tablefmt="github", disable_numparse=True))
