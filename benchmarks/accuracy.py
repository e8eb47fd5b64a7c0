"""Test error with outliers in the responses and curves, beside a fit to the clean rows alone.

    python benchmarks/accuracy.py DATA_FOLDER [--seeds 25] [--ncomp-factor 1]

The folder holds tecator.csv, cookie.csv, glass.csv, dti_cca.csv and dti_rcst.csv. Each cell is
the median, over random splits, of a fit's test RMSE over that of least squares on the clean
training rows with the same ncomp.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_data import CONTAMINATIONS, FURTHER_CONTAMINATIONS, bands, data_sets

import fregre

FITS = {
    "lm": fregre.fregre_lm,
    "huber": fregre.fregre_huber,
    "mm, spherical": partial(fregre.fregre_mm, fpca="spherical"),
    "robust": fregre.fregre_robust,
}
ALL_CONTAMINATIONS = CONTAMINATIONS | FURTHER_CONTAMINATIONS
# The constants of fregre_robust were chosen on the other data, with lower seeds. Its rules on
# masking and on many unusual curves were chosen with all the data in view.
NOT_TUNED_ON = ("Tecator moisture", "cookie water", "glass K2O", "glass MgO", "DTI rcst")
FIRST_SEED = 1000


def cell(seeds, case):
    data, contamination = case
    ratios = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        generator = np.random.default_rng(seed)
        train, test = data.split(generator)
        curves, y = data.curves[train], data.y[train]
        good = np.setdiff1d(
            np.arange(len(y)), ALL_CONTAMINATIONS[contamination](curves, y, generator)
        )
        fits = [fregre.fregre_lm(curves[good], y[good], ncomp=data.ncomp)]
        fits += [fit(curves, y, ncomp=data.ncomp) for fit in FITS.values()]
        errors = [fregre.pred_rmse(data.y[test], fit.predict(data.curves[test])) for fit in fits]
        ratios.append(np.array(errors[1:]) / errors[0])
    tuning = data.name not in NOT_TUNED_ON
    facts = {"data": data.name, "contamination": contamination, "core": data.core, "tuning": tuning}
    return facts | dict(zip(FITS, np.median(ratios, axis=0), strict=True))


def show(title, table):
    print(f"{title}\n\n{table.to_markdown(disable_numparse=True)}\n", flush=True)


def side_by_side(cells):
    text = cells["robust"].map("{:.2f}".format) + cells["mm, spherical"].map(" ({:.2f})".format)
    names = cells["data"] + np.where(cells["tuning"], " *", "")
    return text.set_axis(pd.MultiIndex.from_arrays([names, cells["contamination"]])).unstack(
        sort=False
    )


def worst_and_mean(cells):
    return cells[list(FITS)].apply(lambda column: f"{column.max():.2f} / {column.mean():.3f}")


def clean_gaussian(n, count=1000):
    """Efficiency of the predictions against least squares, and the share of flagged samples."""
    excess, flagged = np.zeros(2), 0.0
    for seed in range(count):
        curves, y = bands(n + 500, np.random.default_rng(seed))
        truth = bands(n + 500, np.random.default_rng(seed), noise=0)[1][n:]
        fits = [fit(curves[:n], y[:n], ncomp=5) for fit in (fregre.fregre_lm, fregre.fregre_robust)]
        excess += [fregre.pred_mse(truth, fit.predict(curves[n:])) for fit in fits]
        flagged += fits[1].outliers()["flagged"].mean() / count
    return {"efficiency": f"{excess[0] / excess[1]:.1%}", "flagged": f"{flagged:.1%}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--ncomp-factor", type=float, default=1, help="multiplies every ncomp")
    arguments = parser.parse_args()
    sets = [
        replace(data, ncomp=round(data.ncomp * arguments.ncomp_factor))
        for data in data_sets(arguments.folder)
    ]
    with ProcessPoolExecutor() as pool:
        cells = pd.DataFrame(
            pool.map(partial(cell, arguments.seeds), product(sets, ALL_CONTAMINATIONS))
        )
        is_main = cells["contamination"].isin(CONTAMINATIONS)
        groups = {
            "main data, main faults": cells["core"] & is_main,
            "main data not tuned on": cells["core"] & is_main & ~cells["tuning"],
            "all data not tuned on": is_main & ~cells["tuning"],
            "all data, further faults": ~is_main,
        }
        summary = {name: worst_and_mean(cells[rows]) for name, rows in groups.items()}
        show("Worst cell / mean", pd.DataFrame(summary).T)
        show("fregre_robust (MM on spherical scores); * was tuned on", side_by_side(cells))
        sizes = (50, 100, 400)
        show("Clean Gaussian data", pd.DataFrame(pool.map(clean_gaussian, sizes), sizes))


if __name__ == "__main__":
    main()
