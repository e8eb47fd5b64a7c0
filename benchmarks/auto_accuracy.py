"""Test error and coverage of fregre_auto on real calibrations, spoilt and unspoilt.

    python benchmarks/auto_accuracy.py DATA_FOLDER [--cache FILE] [--damage clean swapped]

Each cell is the test RMSE over that of tuned PLS on the unspoilt training rows.
"""

import numpy as np
import pandas as pd
from calibrations import CONTAMINATIONS, arguments, geometric_mean, rmse, tasks, yardstick

import fregre


def scores(task, damage):
    errors, covered, found, blamed = [], [], [], []
    for split in task.splits(damage):
        curves = fregre.fdata(split.curves, task.grid)
        fit = fregre.fregre_auto(curves, split.y, groups=split.groups, progress=False)
        if damage == "clean":
            limits = fit.predict(split.test_curves, interval="prediction")
            covered += list((limits["lwr"] <= split.test_y) & (split.test_y <= limits["upr"]))
        errors.append(fit.predict(split.test_curves) - split.test_y)
        found += list(fit.set_aside[split.contaminated])
        blamed += list(np.delete(fit.set_aside, split.contaminated))
    shares = {"coverage": covered, "spoilt rows set aside": found, "others set aside": blamed}
    return {"rmse": rmse(errors)} | {name: np.mean(x) for name, x in shares.items() if x}


def show(table):
    print(table.to_markdown(floatfmt=".3f"), end="\n\n", flush=True)


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--damage", nargs="+", choices=list(CONTAMINATIONS), default=list(CONTAMINATIONS)
    )
    given = parser.parse_args()
    all_tasks = list(tasks(given.folder))
    pls = pd.Series(yardstick(all_tasks, given.cache))
    cells = pd.DataFrame(
        {"task": task.name, "damage": damage, **scores(task, damage)}
        for damage in given.damage
        for task in all_tasks
    )
    cells["ratio"] = cells["rmse"] / cells["task"].map(pls)
    ratios = cells.pivot_table("ratio", "task", "damage", sort=False)
    apart = ratios.index.isin([task.name for task in all_tasks if task.held_out])
    by_task = (
        ratios.join(cells.groupby("task")["coverage"].mean()) if "coverage" in cells else ratios
    )
    show(by_task.set_axis(ratios.index + np.where(apart, " *", "")))
    summary = {
        "all tasks": ratios.apply(geometric_mean),
        "* no constant was chosen on": ratios[apart].apply(geometric_mean),
        "median": ratios.median(),
        "worst": ratios.max(),
    }
    shares = cells.drop(columns=["task", "rmse", "ratio"]).groupby("damage", sort=False).mean()
    show(pd.concat([pd.DataFrame(summary).T, shares.T]))


if __name__ == "__main__":
    main()
