"""Real calibration tasks, the tuned PLS that is their baseline, and ways to contaminate them.

    python benchmarks/calibrations.py DATA_FOLDER [--tasks main more small] [--cache FILE]

prints the errors of tuned PLS.

DATA_FOLDER holds calibrations/tasks.json (the 28 main tasks) and
more_tasks.json (nine more), which name each task's file, response, column of groups and splits.
The small tasks are precise calibrations of 21 rows.
"""

import argparse
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_data import CONTAMINATIONS as _CONTAMINATIONS
from accuracy_data import (
    FURTHER_CONTAMINATIONS,
    Contamination,
    Generator,
    mixtures,
    raised_responses,
)
from scipy.signal import savgol_filter

# No constant of fregre_auto was chosen on these files.
HELD_OUT_FILES = (
    "cassava",
    "corn_mp5",
    "forages2",
    "glass",
    "leaf_ely",
    "peach",
    "raman_porkfat",
    "tablets_nir",
    "tser_covid3month",
    "wheat_kernels",
)
MOST_COMPONENTS = 30
FOLDS = 10
CACHE_FILE = Path.home() / ".cache" / "fregre" / "tuned_pls.json"

# The real calibrations that 21 rows can still make precise: the file and the response.
SMALL_TASKS = (
    ("corn_m5.csv.gz", "moisture"),
    ("beer.csv.gz", "extract"),
    ("../tecator.csv", "fat"),
    ("../cookie.csv", "water"),
    ("../glass.csv", "CaO"),
)
SMALL_ROWS, SMALL_SPLITS = 21, 8


@dataclass(frozen=True)
class Split:
    """Training rows, perhaps contaminated, and clean test rows."""

    curves: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    contaminated: np.ndarray  # positions among the training rows
    test_curves: np.ndarray
    test_y: np.ndarray


@dataclass(frozen=True)
class Task:
    name: str
    grid: np.ndarray
    curves: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    rows: list[tuple[np.ndarray, np.ndarray]]  # training and test rows of each split
    held_out: bool

    def splits(self, contamination: str = "clean", seed: int = 0) -> Iterator[Split]:
        for number, (train, test) in enumerate(self.rows):
            generator = np.random.default_rng([zlib.crc32(self.name.encode()), number, seed])
            curves, y = self.curves[train], self.y[train]
            contaminated = CONTAMINATIONS[contamination](curves, y, generator)
            groups = None if self.groups is None else self.groups[train]
            yield Split(curves, y, groups, contaminated, self.curves[test], self.y[test])

    def first(self, count: int | None) -> "Task":
        """The task with its first `count` splits only, or with all for None."""
        return replace(self, rows=self.rows[:count])


def swapped_labels(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    """Each of a tenth of the rows takes the response of another of them."""
    rows = generator.choice(len(y), round(0.1 * len(y)), replace=False)
    y[rows] = y[np.roll(rows, 1)]
    return rows


def lowered_responses(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    y *= -1
    rows = raised_responses(curves, y, generator, share=0.3)
    y *= -1
    return rows


def wrong_unit(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    """A block of a fifth of the rows has responses ten times too large."""
    count = round(0.2 * len(y))
    rows = generator.integers(len(y) - count + 1) + np.arange(count)
    y[rows] *= 10
    return rows


CONTAMINATIONS: dict[str, Contamination] = _CONTAMINATIONS | {
    "swapped": swapped_labels,
    "30% raised responses": FURTHER_CONTAMINATIONS["30% raised responses"],
    "30% lowered responses": lowered_responses,
    "bad leverage": FURTHER_CONTAMINATIONS["bad leverage"],
    "wrong unit": wrong_unit,
}


def tasks(folder: Path, sets: Iterable[str] = ("main",)) -> Iterator[Task]:
    """The tasks of the sets named "main", "more" and "small"."""
    folder = Path(folder) / "calibrations"
    found = {
        "main": _listed_tasks(folder / "tasks.json"),
        "more": _listed_tasks(folder / "more_tasks.json"),
        "small": _small_tasks(folder),
    }
    for name in sets:
        yield from found[name]


@cache
def _read(path: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A file's table, grid and curves."""
    table = pd.read_csv(path)
    points = [name for name in table if name[0].isdigit()]
    return table, np.array(points, dtype=float), table[points].to_numpy(float)


def _listed_tasks(path: Path) -> Iterator[Task]:
    for task in json.loads(path.read_text()):
        table, grid, curves = _read(path.parent / task["file"])
        yield Task(
            task["name"],
            grid,
            curves,
            table[task["response"]].to_numpy(float),
            pd.factorize(table[task["group"]])[0] if task["group"] else None,
            [(np.array(split["train"]), np.array(split["test"])) for split in task["splits"]],
            held_out=Path(task["file"]).name.partition(".")[0] in HELD_OUT_FILES,
        )


def _small_tasks(folder: Path) -> Iterator[Task]:
    generator, found = np.random.default_rng(0), {}
    for file, response in SMALL_TASKS:
        table, grid, curves = _read(folder / file)
        name = f"{Path(file).name.partition('.')[0]} {response}"
        found[name] = grid, curves, table[response].to_numpy(float)
    for constituents, bend in ((3, 0), (3, 0.05), (5, 0)):
        curves, y = mixtures(120, generator, constituents, bend)
        name = f"{'bent' if bend else 'linear'} mixture of {constituents}"
        found[name] = np.arange(curves.shape[1], dtype=float), curves, y
    for name, (grid, curves, y) in found.items():
        orders = (generator.permutation(len(y)) for _ in range(SMALL_SPLITS))
        rows = [(order[:SMALL_ROWS], order[SMALL_ROWS:]) for order in orders]
        yield Task(f"small {name}", grid, curves, y, None, rows, held_out=False)


def rmse(errors: list[np.ndarray]) -> float:
    """Over the test rows of all splits."""
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def geometric_mean(ratios) -> float:
    return float(np.exp(np.mean(np.log(ratios))))


def preprocessings(curves: np.ndarray) -> Iterator[np.ndarray]:
    """Raw and SNV curves, each also as two Savitzky-Golay derivatives over three windows."""
    centred = curves - curves.mean(axis=1, keepdims=True)
    windows = sorted({max(5, curves.shape[1] // parts | 1) for parts in (60, 25, 10)})
    for base in (curves, centred / centred.std(axis=1, keepdims=True)):
        yield base
        for window in windows:
            for order in (1, 2):
                yield savgol_filter(base, window, 2, deriv=order)


def tuned_pls(split: Split) -> np.ndarray:
    """Test predictions of the preprocessing and size of PLS that cross-validate best."""
    from ikpls.numpy import PLS

    n = len(split.y)
    units = np.arange(n) if split.groups is None else pd.factorize(split.groups)[0]
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
    most = min(MOST_COMPONENTS, split.curves.shape[1], n - np.bincount(folds).max() - 1)
    pls = PLS(scale_X=False, scale_Y=False)
    least, best = np.inf, None
    for view in preprocessings(np.vstack([split.curves, split.test_curves])):
        # A rotation does not change PLS, and this one leaves no more columns than rows.
        view = np.linalg.qr(view.T / view.std(), mode="r").T
        errors = np.zeros(most)
        for fold in np.unique(folds):
            out = folds == fold
            pls.fit(view[:n][~out], split.y[~out], most)
            errors += ((pls.predict(view[:n][out])[..., 0] - split.y[out]) ** 2).sum(axis=1)
        if errors.min() < least:
            least, best = errors.min(), (view, int(errors.argmin()) + 1)
    view, size = best
    return pls.fit(view[:n], split.y, size).predict(view[n:], size)[:, 0]


def yardstick(all_tasks: list[Task], cache_file: Path = CACHE_FILE) -> dict[str, float]:
    """Each task's test RMSE of tuned PLS on clean rows, over the splits that the task has.

    `cache_file` keeps each split's mean squared error between runs.
    """
    cache_file.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(cache_file.read_text()) if cache_file.exists() else {}
    found = {}
    for task in all_tasks:
        squares = known.setdefault(task.name, [])
        for split in list(task.splits())[len(squares) :]:
            squares.append(rmse([tuned_pls(split) - split.test_y]) ** 2)
            cache_file.write_text(json.dumps(known, indent=1))
        sizes = [len(test) for _, test in task.rows]
        found[task.name] = float(np.sqrt(np.average(squares[: len(sizes)], weights=sizes)))
    return found


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=["main", "more", "small"], default=["main"])
    parser.add_argument(
        "--cache", type=Path, default=CACHE_FILE, help="keeps the errors of tuned PLS"
    )
    return parser


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    for name, error in yardstick(list(tasks(given.folder, given.tasks)), given.cache).items():
        print(f"{name:40}{error:.4g}")
