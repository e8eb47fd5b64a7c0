"""How long the default calls take, beside an older release in the same run.

    python benchmarks/defaults_speed.py OLD_FOLDER

OLD_FOLDER holds the `fregre` package of that release. Each release runs in a process of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_time, milliseconds, print_rows, simulate, speed_row

# Rows, grid points, the standard deviation of added white noise, and the ratios to reach for
# fregre_robust and for the other two.
SIZES = (
    (200, 100, 0, 1, 1),
    (1000, 500, 0, 2, 1.5),
    (5000, 1000, 0, 3, 1.5),
    (2000, 1000, 1, 2, 1.5),
)
METHODS = ("robust", "lm", "huber")


def measure() -> dict[str, float]:
    """Seconds for each call, with whichever fregre is first on the path."""
    import fregre

    seconds = {}
    for n, m, noise, *_ in SIZES:
        curves, grid, y = simulate(n, m)
        fd = fregre.fdata(curves + noise * np.random.default_rng(1).normal(size=(n, m)), grid)
        for method in METHODS:
            fit = getattr(fregre, f"fregre_{method}")
            seconds[f"{method} {n}"] = best_time(
                lambda fit=fit, fd=fd, y=y: fit(fd, y, ncomp="cv", progress=False)
            )
    return seconds


def measure_in(folder: Path) -> dict[str, float]:
    environment = os.environ | {"PYTHONPATH": str(folder.resolve())}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


def many_levels() -> Row:
    import fregre

    curves, grid, y = simulate(2000, 100)
    levels = np.arange(2000) % 500
    table = pd.DataFrame({"y": y + np.sin(levels), "level": pd.Categorical(levels)})
    table["x"] = fregre.fdata(curves, grid).to_series()
    huber, lm = (
        best_time(lambda fit=fit: fit("y ~ x + level", table, progress=False))
        for fit in (fregre.fregre_huber, fregre.fregre_lm)
    )
    work = "fregre_huber, 2,000 rows, a factor of 500 levels"
    return Row(work, milliseconds(huber), f"fregre_lm: {milliseconds(lm)}", huber / lm, 5, False)


def rows(old_folder: Path):
    ours, theirs = measure_in(Path(__file__).parents[1]), measure_in(old_folder)
    for n, m, noise, for_robust, for_others in SIZES:
        for method in METHODS:
            work = f'fregre_{method}, ncomp="cv", {n:,} × {m:,}{", noisy" if noise else ""}'
            ratio, key = for_robust if method == "robust" else for_others, f"{method} {n}"
            yield speed_row(work, ours[key], "older release", theirs[key], ratio)
    yield many_levels()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print_rows(rows(Path(sys.argv[1])))
    else:
        print(json.dumps(measure()))
