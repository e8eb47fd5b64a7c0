"""Transfers from ten standards, against a whole new calibration on the second instrument.

    python benchmarks/transfer.py DATA_FOLDER [--fits auto robust] [--ways offset pds] [--draws 5]

DATA_FOLDER is that of calibrations.py. For each split of a task, the standards are drawn at random
from the training rows. A cell holds the median over the draws of test RMSE over that of the new
calibration, then the percentages of test samples that are covered at 95% and that are flagged.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fregre

STANDARDS = 10
# The task that gives the response and the splits, and the files of the two instruments.
PAIRS = [
    ("corn_m5 protein", "corn_m5", "corn_mp5"),
    ("corn_m5 oil", "corn_m5", "corn_mp6"),
    ("corn_mp5 starch", "corn_mp5", "corn_mp6"),
    ("corn_mp5 moisture", "corn_m5", "corn_mp5"),
    ("shootout2002_inst1 assay", "shootout2002_inst1", "shootout2002_inst2"),
]
FITS = {
    "auto": lambda *data: fregre.fregre_auto(*data, progress=False),
    "robust": fregre.fregre_robust,
    "pls": fregre.fregre_pls,
    "smooth": partial(fregre.fregre_huber, basis="smooth"),
}
# Each way's method, whether it is given the first instrument's curves, and the reference values.
WAYS = {
    "default": ("auto", True, False),
    "offset": ("offset", True, False),
    "offset_y": ("offset", False, True),
    "slope_bias": ("slope_bias", False, True),
    "pds": ("pds", True, False),
    "refit": ("refit", True, True),
}


def read(folder: Path, name: str, response: str) -> tuple[fregre.FData, np.ndarray]:
    table = pd.read_csv(folder / f"{name}.csv.gz")
    points = [header for header in table if header[0].isdigit()]
    curves = fregre.fdata(table[points].to_numpy(), np.array(points, dtype=float))
    return curves, table[response].to_numpy()


def figures(fit: fregre.Fit, curves: fregre.FData, y: np.ndarray) -> np.ndarray:
    found = fit.validate(curves, y)
    return np.array([found.rmse, found.coverage, fit.outliers(curves)["flagged"].mean()])


def compare(function, first, second, y, splits, ways, draws: int) -> dict[str, str]:
    found = {name: [] for name in ("new calibration", "nothing done", *ways)}
    for number, split in enumerate(splits):
        train, test = np.array(split["train"]), np.array(split["test"])
        score = partial(figures, curves=second[test], y=y[test])
        fit, whole = function(first[train], y[train]), score(function(second[train], y[train]))
        unit = np.array([whole[0], 1, 1])
        found["new calibration"].append(whole)
        found["nothing done"].append(score(fit) / unit)
        generator = np.random.default_rng(number)
        for _ in range(draws if len(splits) > 1 else 4 * draws):
            rows = generator.choice(train, STANDARDS, replace=False)
            for name in ways:
                method, has_old, has_y = WAYS[name]
                old, references = first[rows] if has_old else None, y[rows] if has_y else None
                moved = fit.transfer(second[rows], old, y=references, method=method)
                found[name].append(score(moved) / unit)
    cells = {}
    for name, values in found.items():
        errors, covered, flagged = np.transpose(values)
        cells[name] = f"{np.median(errors):#.3g}, {covered.mean():.0%}, {flagged.mean():.0%}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS)[:-1])
    parser.add_argument("--draws", type=int, default=5, help="for each of four splits")
    given = parser.parse_args()
    folder = given.folder / "calibrations"
    tasks = {task["name"]: task for task in json.loads((folder / "tasks.json").read_text())}
    print("| Fit | Task | New calibration (RMSE) | Nothing done |", " | ".join(given.ways), "|")
    for name in given.fits:
        for task, *files in PAIRS:
            response, splits = tasks[task]["response"], tasks[task]["splits"]
            (first, y), (second, _) = (read(folder, file, response) for file in files)
            cells = compare(FITS[name], first, second, y, splits, given.ways, given.draws)
            where = " to ".join(file.partition("_")[2] for file in files)
            print(f"| {name} | {response}, {where} |", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main()
