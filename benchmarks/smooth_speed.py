"""The time of a whole `smooth` fit, against mgcv's gam with REML at its default of ten knots.

python benchmarks/smooth_speed.py
"""

from collections.abc import Iterator

from mgcv import run_mgcv
from timing import Row, best_time, print_rows, simulate, speed_row

import fregre
from fregre.sklearn import FregreRegressor

SIZES = ((200, 100), (60, 700), (1000, 500), (5000, 1000))


def rows() -> Iterator[Row]:
    for n, m in SIZES:
        curves, grid, y = simulate(n, m)
        ((usual, by_scores),) = run_mgcv("time", [(curves, y)])
        fd, adapter = fregre.fdata(curves, grid), FregreRegressor(method="lm", basis="smooth")
        calls = {
            "matrix call": lambda fd=fd, y=y: fregre.fregre_lm(fd, y, basis="smooth"),
            "formula": lambda fd=fd, y=y: fregre.fregre_lm("y ~ smooth(x)", {"x": fd, "y": y}),
            "adapter": lambda adapter=adapter, curves=curves, y=y: adapter.fit(curves, y),
            "Huber": lambda fd=fd, y=y: fregre.fregre_huber(fd, y, basis="smooth"),
        }
        times = {name: best_time(call) for name, call in calls.items()}
        for name, seconds in times.items():
            yield speed_row(f"smooth, {n:,} × {m:,}, {name}", seconds, "gam, s(by=)", usual)
        work = f"smooth, {n:,} × {m:,}, matrix call"
        yield speed_row(work, times["matrix call"], "gam on scores made beforehand", by_scores)


if __name__ == "__main__":
    print_rows(rows())
