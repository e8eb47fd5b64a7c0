"""Real calibration tasks, the tuned PLS that is their yardstick, and ways to spoil them.

    python benchmarks/calibrations.py DATA_FOLDER [--cache FILE]

prints the yardstick. DATA_FOLDER holds calibrations/tasks.json, which names each task's file,
response, column of groups and splits.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_data import DAMAGES as _DAMAGES
from accuracy_data import Damage, Generator
from scipy.signal import savgol_filter

# No constant of fregre_auto was chosen on these files.
HELD_OUT_FILES = (
    "cassava",
    "corn_mp5",
    "glass",
    "raman_porkfat",
    "tablets_nir",
    "wheat_kernels",
)
MOST_COMPONENTS = 30
FOLDS = 10


@dataclass(frozen=True)
class Split:
    """Training rows, perhaps spoilt, and unspoilt test rows."""

    curves: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    spoilt: np.ndarray  # positions among the training rows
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

    def splits(self, damage: str = "clean", seed: int = 0) -> Iterator[Split]:
        for number, (train, test) in enumerate(self.rows):
            generator = np.random.default_rng([zlib.crc32(self.name.encode()), number, seed])
            curves, y = self.curves[train], self.y[train]
            spoilt = DAMAGES[damage](curves, y, generator)
            groups = None if self.groups is None else self.groups[train]
            yield Split(curves, y, groups, spoilt, self.curves[test], self.y[test])


def swapped_labels(curves: np.ndarray, y: np.ndarray, generator: Generator) -> np.ndarray:
    """Each of a tenth of the rows takes the response of another of them."""
    rows = generator.choice(len(y), round(0.1 * len(y)), replace=False)
    y[rows] = y[np.roll(rows, 1)]
    return rows


DAMAGES: dict[str, Damage] = _DAMAGES | {"swapped": swapped_labels}


def tasks(folder: Path) -> Iterator[Task]:
    folder = Path(folder) / "calibrations"
    read = cache(pd.read_csv)
    for task in json.loads((folder / "tasks.json").read_text()):
        table = read(folder / task["file"])
        points = [name for name in table if name[0].isdigit()]
        yield Task(
            task["name"],
            np.array(points, dtype=float),
            table[points].to_numpy(float),
            table[task["response"]].to_numpy(float),
            pd.factorize(table[task["group"]])[0] if task["group"] else None,
            [(np.array(split["train"]), np.array(split["test"])) for split in task["splits"]],
            held_out=Path(task["file"]).name.partition(".")[0] in HELD_OUT_FILES,
        )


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
    most = min(MOST_COMPONENTS, n - np.bincount(folds).max() - 1)
    pls = PLS(scale_X=False, scale_Y=False)
    least, best = np.inf, None
    for view in preprocessings(np.vstack([split.curves, split.test_curves])):
        # PLS is blind to a rotation, and this one leaves no more columns than rows.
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


def yardstick(all_tasks: list[Task], cache_file: Path | None = None) -> dict[str, float]:
    """Each task's test RMSE of tuned PLS on unspoilt rows; `cache_file` keeps it between runs."""
    known = json.loads(cache_file.read_text()) if cache_file and cache_file.exists() else {}
    for task in all_tasks:
        if task.name not in known:
            known[task.name] = rmse([tuned_pls(split) - split.test_y for split in task.splits()])
            if cache_file:
                cache_file.write_text(json.dumps(known, indent=1))
    return known


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the yardstick")
    return parser


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    for name, error in yardstick(list(tasks(given.folder)), given.cache).items():
        print(f"{name:30}{error:.4g}")
