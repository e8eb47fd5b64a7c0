"""Speed of fregre_auto. Run it with nothing else on the machine.

python benchmarks/auto_speed.py peer DATA_FOLDER    against AOM-Ridge, from nirs4all-aom
python benchmarks/auto_speed.py tasks DATA_FOLDER   alone; PYTHONPATH can name another release
python benchmarks/auto_speed.py sizes               many rows, and one-row prediction

Fits are timed in processor seconds, summed over all threads.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from calibrations import tasks
from timing import Row, best_time, milliseconds, peer_time, print_rows, simulate, speed_row

import fregre

AUTO = partial(fregre.fregre_auto, progress=False)
# By default larger tasks are left out, since AOM-Ridge takes minutes over them.
MOST_POINTS, MOST_ROWS = 1100, 3000


def seconds(work, *arguments, **keywords):
    start = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - start


def timed_tasks(folder, most_points=np.inf, most_rows=np.inf):
    """Each task's name, its first split, and the seconds that a default fit takes."""
    AUTO(*simulate(30, 20)[::2])
    for task in tasks(folder, ("main", "more")):
        split = next(task.splits())
        if len(task.grid) <= most_points and len(split.y) <= most_rows:
            curves = fregre.fdata(split.curves, task.grid)
            yield task.name, split, seconds(AUTO, curves, split.y, groups=split.groups)


def peer_rows(timed):
    from aom_nirs.ridge import AOMRidgeRegressor

    ratios, times = [], []
    for name, split, ours in timed:
        times.append((ours, seconds(AOMRidgeRegressor().fit, split.curves, split.y)))
        ratios.append(times[-1][1] / ours)
        yield speed_row(name, ours, "AOM-Ridge", times[-1][1], 2)
    ours, theirs = map(milliseconds, np.median(times, axis=0))
    yield Row(f"Median of {len(ratios)} tasks", ours, f"AOM-Ridge: {theirs}", np.median(ratios), 5)


def prediction_rows():
    from scipy.signal import savgol_filter
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import SVR

    from fregre.sklearn import FregreRegressor

    def snv(curves):
        return (curves - curves.mean(axis=1, keepdims=True)) / curves.std(axis=1, keepdims=True)

    derivative = partial(savgol_filter, window_length=11, polyorder=2, deriv=1)
    meat = fregre.datasets.load_tecator()
    for curves, y in ((meat.data[:172], meat.metadata["fat"][:172]), simulate(300, 700)[::2]):
        y, one = np.asarray(y), curves[:1]
        peer = make_pipeline(FunctionTransformer(snv), FunctionTransformer(derivative), SVR())
        theirs = peer_time(partial(peer.fit(curves, y).predict, one))
        calls = {
            "matrix": partial(AUTO(curves, y).predict, one),
            "formula": partial(AUTO("y ~ x", {"x": curves, "y": y}).predict, {"x": one}),
            "adapter": partial(FregreRegressor("auto").fit(curves, y).predict, one),
        }
        for name, call in calls.items():
            work = "Predict one row, {} × {}, {}".format(*curves.shape, name)
            yield speed_row(work, best_time(call), "SNV, Savitzky–Golay, SVR", theirs, 1)


def size_rows():
    yield from prediction_rows()
    few, many = (seconds(AUTO, *simulate(n, 200)[::2]) for n in (2_000, 20_000))
    against = f"2,000 rows: {milliseconds(few)}"
    yield Row("Fit 20,000 × 200", milliseconds(many), against, many / few, 12, at_least=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["peer", "tasks", "sizes"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--most-points", type=int, default=MOST_POINTS)
    parser.add_argument("--most-rows", type=int, default=MOST_ROWS)
    given = parser.parse_args()
    if given.part == "sizes":
        print_rows(size_rows())
    elif given.part == "peer":
        print_rows(peer_rows(timed_tasks(given.folder, given.most_points, given.most_rows)))
    else:
        for name, split, taken in timed_tasks(given.folder, most_rows=given.most_rows):
            print(f"{name:40}{len(split.y):6} rows {taken:8.2f} s", flush=True)
