"""How close ncomp="cv" comes to the best single ncomp in hindsight.

Usage: python benchmarks/selection.py DATA_FOLDER, where the folder holds cookie.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import fregre

SEEDS = 15
METHODS = ("lm", "l1", "huber", "mm", "robust")
HINDSIGHT = range(1, 26)


def data_sets(folder):
    """Name, curves, response and the number of training rows. Known outliers are left out."""
    meat = fregre.datasets.load_tecator()[:215]
    yield "Tecator fat", meat, meat.metadata["fat"].to_numpy(), 172
    dough = fregre.fdata(pd.read_csv(folder / "cookie.csv").query("known_outlier == 0"))
    for response in ("fat", "sucrose", "dry_flour", "water"):
        yield f"cookie {response}", dough, dough.metadata[response].to_numpy(), 39


def errors_by_seed(fit_function, fd, y, ntrain, bad_share):
    """Test RMSE (seeds, 1 + len(HINDSIGHT)): of "cv", then of each number of components."""
    table = []
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        train, test = np.split(rng.permutation(len(y)), [ntrain])
        seen = y[train].copy()
        bad = rng.choice(ntrain, round(bad_share * ntrain), replace=False)
        seen[bad] += rng.uniform(2, 5, len(bad)) * y.std()
        fits = [fit_function(fd[train], seen, ncomp=k, progress=False) for k in ("cv", *HINDSIGHT)]
        table.append([fregre.pred_rmse(y[test], fit.predict(fd[test])) for fit in fits])
    return np.array(table)


def main(folder):
    rows = []
    for name, fd, y, ntrain in data_sets(folder):
        row = [name]
        for bad_share in (0, 0.15):
            for method in METHODS:
                fit_function = getattr(fregre, f"fregre_{method}")
                medians = np.median(errors_by_seed(fit_function, fd, y, ntrain, bad_share), axis=0)
                row.append(medians[0] / medians[1:].min())
        rows.append(row)
    headers = [f"{method}, {kind}" for kind in ("clean", "15% bad") for method in METHODS]
    print(tabulate(rows, ["Data", *headers], tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
