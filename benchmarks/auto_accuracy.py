"""Test error and coverage of fregre_auto on real calibrations, clean and contaminated.

    python benchmarks/auto_accuracy.py DATA_FOLDER [--tasks main more small] [--linear]
        [--contamination clean swapped] [--splits 1]

Each cell is the test RMSE over that of tuned PLS on the clean training rows.
"""

import warnings

import numpy as np
import pandas as pd
from calibrations import CONTAMINATIONS, arguments, geometric_mean, rmse, tasks, yardstick

import fregre
from fregre.errors import AmbiguousOutliersWarning


def scores(task, contamination, linear):
    errors, covered, found, blamed, warned = [], [], [], [], []
    for split in task.splits(contamination):
        curves = fregre.fdata(split.curves, task.grid)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = fregre.fregre_auto(
                curves, split.y, groups=split.groups, linear=linear, progress=False
            )
            warned.append(any(each.category is AmbiguousOutliersWarning for each in caught))
            errors.append(fit.predict(split.test_curves) - split.test_y)
            if contamination == "clean":
                limits = fit.predict(split.test_curves, interval="prediction")
                covered += list((limits["lwr"] <= split.test_y) & (split.test_y <= limits["upr"]))
        found += list(fit.set_aside[split.contaminated])
        blamed += list(np.delete(fit.set_aside, split.contaminated))
    shares = {
        "coverage": covered,
        "contaminated rows set aside": found,
        "others set aside": blamed,
        "fits that could not decide": warned,
    }
    return {"rmse": rmse(errors)} | {name: np.mean(x) for name, x in shares.items() if x}


def show(table):
    print(table.to_markdown(floatfmt=".3f"), end="\n\n", flush=True)


def main():
    parser, kinds = arguments(__doc__), list(CONTAMINATIONS)
    parser.add_argument("--contamination", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--splits", type=int, help="use only so many splits of each task")
    parser.add_argument("--without", nargs="+", default=[], help="names of tasks to leave out")
    parser.add_argument("--linear", action="store_true")
    given = parser.parse_args()
    chosen = tasks(given.folder, given.tasks)
    all_tasks = [task.first(given.splits) for task in chosen if task.name not in given.without]
    pls = pd.Series(yardstick(all_tasks, given.cache))
    cells = pd.DataFrame(
        {"task": task.name, "kind": kind, **scores(task, kind, given.linear)}
        for kind in given.contamination
        for task in all_tasks
    )
    cells["ratio"] = cells["rmse"] / cells["task"].map(pls)
    ratios = cells.pivot_table("ratio", "task", "kind", sort=False)
    apart = ratios.index.isin([task.name for task in all_tasks if task.held_out])
    by_task = (
        ratios.join(cells.groupby("task")["coverage"].mean()) if "coverage" in cells else ratios
    )
    show(by_task.set_axis(ratios.index + np.where(apart, " *", "")))
    summary = {"all tasks": ratios.apply(geometric_mean)}
    if apart.any():
        summary["* no constant was chosen on"] = ratios[apart].apply(geometric_mean)
    summary |= {"median": ratios.median(), "worst": ratios.max()}
    shares = cells.drop(columns=["task", "rmse", "ratio"]).groupby("kind", sort=False).mean()
    show(pd.concat([pd.DataFrame(summary).T, shares.T]))


if __name__ == "__main__":
    main()
