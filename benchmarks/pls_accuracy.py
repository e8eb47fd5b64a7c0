"""Robust PLS under contamination, and the intervals and tests of PLS on pure noise.

    python benchmarks/pls_accuracy.py DATA_FOLDER [--seeds 25] [--runs 200] [--only faults]

The folder, splits and contaminations are those of accuracy.py. A cell is the median of the test
RMSE of fregre_robust(basis="pls") over that of PLS on the clean rows with the same ncomp.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_data import CONTAMINATIONS, data_sets

import fregre

FIRST_SEED = 1000
NOISE_CASES = [
    (fregre.fregre_lm, 60, 200, 3),
    (fregre.fregre_lm, 60, 200, "cv"),
    (fregre.fregre_lm, 200, 50, 10),
    (fregre.fregre_huber, 60, 200, 3),
    (fregre.fregre_l1, 100, 50, 2),
    (fregre.fregre_robust, 100, 50, 2),
]


def fault_ratio(data, damage, seed):
    generator = np.random.default_rng(seed)
    train, test = data.split(generator)
    curves, y = data.curves[train], data.y[train]
    good = np.setdiff1d(np.arange(len(y)), CONTAMINATIONS[damage](curves, y, generator))
    fits = (
        fregre.fregre_robust(curves, y, ncomp=data.ncomp, basis="pls"),
        fregre.fregre_pls(curves[good], y[good], ncomp=data.ncomp),
    )
    ours, oracle = (fregre.pred_rmse(data.y[test], fit.predict(data.curves[test])) for fit in fits)
    return ours / oracle


def faults(folder, count):
    seeds, cells = range(FIRST_SEED, FIRST_SEED + count), {}
    for data, damage in product((each for each in data_sets(folder) if each.core), CONTAMINATIONS):
        cells[data.name, damage] = np.median([fault_ratio(data, damage, seed) for seed in seeds])
    return pd.Series(cells).unstack(sort=False)


def noise_run(function, n, m, ncomp, seed):
    """Curves, a covariate and a response that are independent standard normals."""
    generator = np.random.default_rng(seed)
    curves, (y, z) = generator.normal(size=(n + 100, m)), generator.normal(size=(2, n + 100))
    fit = function(curves[:n], y[:n], z[:n], ncomp, basis="pls")
    mean, new = (fit.predict(curves[n:], z[n:], interval=k) for k in ("confidence", "prediction"))
    coefficients = fit.tidy()["p_value"] < 0.05
    return {
        "prediction covers": np.mean((new["lwr"] <= y[n:]) & (y[n:] <= new["upr"])),
        "confidence covers": np.mean(mean["lwr"] * mean["upr"] <= 0),
        "anova rejects": fregre.anova(fit)["p_value"].iloc[0] < 0.05,
        "scores rejected": coefficients.iloc[1:-1].mean(),
        "covariate rejected": coefficients.iloc[-1],
        "β rejected": np.mean(np.abs(fit.beta_t.data[0]) > 2.02 * fit.beta_se),
    }


def noise(runs):
    table = {}
    for function, n, m, ncomp in NOISE_CASES:
        found = [noise_run(function, n, m, ncomp, seed) for seed in range(runs)]
        table[f"{function.__name__}, {n} × {m}, ncomp={ncomp}"] = pd.DataFrame(found).mean()
    return pd.DataFrame(table).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", choices=["faults", "noise"])
    arguments = parser.parse_args()
    if arguments.only != "noise":
        print(faults(arguments.folder, arguments.seeds).to_markdown(floatfmt=".2f"), end="\n\n")
    if arguments.only != "faults":
        print(noise(arguments.runs).to_markdown(floatfmt=".1%"))


if __name__ == "__main__":
    main()
