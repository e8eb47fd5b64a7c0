"""How long the default calls take, beside an older release in the same run.

    python benchmarks/defaults_speed.py OLD_FOLDER

OLD_FOLDER holds the `fregre` package of that release. Each release runs in a process of its own.
No call should take more than 1.25 times as long as it did.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_time, milliseconds, print_rows, simulate

SIZES = ((150, 120), (1500, 400))  # curves and grid points
LONGEST = 1.25


def calls(n: int, m: int, folder: Path) -> dict:
    """The calls to time, from whichever fregre is first on the path."""
    import fregre as fr
    from fregre.sklearn import FregreRegressor

    values, grid, y = simulate(n, m)
    fd = fr.fdata(values, grid)
    table = pd.DataFrame({"y": y, "dose": np.cos(np.arange(n) ** 2), "x": fd.to_series()})
    pls, robust = fr.fregre_pls(fd, y), fr.fregre_robust("y ~ x + dose", table)
    standards, other_instrument = fd[:10], fr.fdata(values[:10] + 0.1, grid)
    path = folder / "fit.fregre"
    robust.save(path)

    fits = ["lm", "l1", "huber", "mm", "pls", "robust", *(["auto"] if n < 300 else [])]
    work = {f"fregre_{name}": partial(getattr(fr, f"fregre_{name}"), fd, y) for name in fits}
    return work | {
        'fregre_lm, ncomp="cv"': lambda: fr.fregre_lm(fd, y, ncomp="cv"),
        'fregre_huber, ncomp="cv"': lambda: fr.fregre_huber(fd, y, ncomp="cv"),
        "fregre_lm by formula": lambda: fr.fregre_lm("y ~ x + dose", table),
        "fregre_pls by formula": lambda: fr.fregre_pls("y ~ snv(x) + dose", table),
        "A smooth term": lambda: fr.fregre_lm("y ~ smooth(x) + dose", table),
        "The adapter": lambda: FregreRegressor().fit(values, y).predict(values),
        "fregre_lm and summary": lambda: str(fr.fregre_lm(fd, y).summary()),
        "fregre_pls and summary": lambda: str(fr.fregre_pls(fd, y).summary()),
        "fregre_robust and summary": lambda: str(fr.fregre_robust("y ~ x + dose", table).summary()),
        "fregre_pls and intervals": lambda: fr.fregre_pls(fd, y).predict(fd, interval="prediction"),
        "predict, one curve": partial(pls.predict, values[:1]),
        "predict, all curves": partial(pls.predict, fd),
        "predict, a table": partial(robust.predict, table),
        "predict with intervals": partial(robust.predict, table, interval="prediction"),
        "outliers of new samples": partial(robust.outliers, table),
        "validate": partial(robust.validate, table),
        "save": partial(robust.save, folder / "copy.fregre"),
        "load": partial(fr.load, path),
        "transfer": partial(pls.transfer, other_instrument, old=standards),
        "kennard_stone": partial(fr.kennard_stone, fd, n // 2),
        "to_series": fd.to_series,
    }


def measure() -> dict[str, float]:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        return {
            f"{name}, {n:,} × {m:,}": best_time(work, seconds=0.2)
            for n, m in SIZES
            for name, work in calls(n, m, Path(folder)).items()
        }


def measure_in(folder: Path) -> dict[str, float]:
    environment = os.environ | {"PYTHONPATH": str(folder.resolve())}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


def rows(old_folder: Path):
    ours, theirs = measure_in(Path(__file__).parents[1]), measure_in(old_folder)
    for work, seconds in ours.items():
        against = f"older release: {milliseconds(theirs[work])}"
        yield Row(work, milliseconds(seconds), against, seconds / theirs[work], LONGEST, False)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print_rows(rows(Path(sys.argv[1])))
    else:
        print(json.dumps(measure()))
