"""`fregre_robust` with default arguments on the real calibration tasks.

    python benchmarks/robust_calibrations.py DATA_FOLDER [--cache FILE] [--damage clean] [--spoilt]

Errors are test RMSE over that of tuned PLS on the unspoilt training rows, and over that of
`fregre_lm(ncomp="cv")` on the same rows as the robust fit. Coverage is that of 95% prediction
intervals. No constant of the search or the screen was chosen on the tasks marked as held out,
but for the screen's rules on masking and on crowds of unusual curves, which saw all tasks.
With --spoilt it prints the robust fit's error under each damage instead, on first splits.
"""

import numpy as np
import pandas as pd
from calibrations import (
    CONTAMINATIONS,
    arguments,
    geometric_mean,
    rmse,
    tasks,
    tuned_pls,
    yardstick,
)

import fregre

HELD_OUT = ("cassava", "raman_porkfat", "soil_geeves", "tablets_nir", "wheat_kernels")
# Their test rows were measured later, and have drifted.
DRIFTED = ("cassava tbc", "wheat_kernels protein")


def figures(task, damage, pls_error):
    errors, lm_errors, pls_errors, covered, set_aside, sizes = [], [], [], [], [], []
    for split in task.splits(damage):
        train, test = (fregre.fdata(x, task.grid) for x in (split.curves, split.test_curves))
        options = {"groups": split.groups, "progress": False}
        fit = fregre.fregre_robust(train, split.y, **options)
        centre, lower, upper = np.asarray(fit.predict(test, interval="prediction")).T[:3]
        errors.append(centre - split.test_y)
        covered.append((lower <= split.test_y) & (split.test_y <= upper))
        set_aside.append(np.mean(fit.set_aside))
        sizes.append(fit.ncomp)
        plain = fregre.fregre_lm(train, split.y, ncomp="cv", **options)
        lm_errors.append(plain.predict(test) - split.test_y)
        on_pls = fregre.fregre_robust(train, split.y, basis="pls", **options)
        pls_errors.append(on_pls.predict(test) - split.test_y)
    return {
        "held out": task.name.startswith(HELD_OUT),
        "ncomp": np.median(sizes),
        "set aside, %": 100 * np.mean(set_aside),
        "over lm": rmse(errors) / rmse(lm_errors),
        "over PLS": rmse(errors) / pls_error,
        "lm over PLS": rmse(lm_errors) / pls_error,
        "robust PLS over PLS": rmse(pls_errors) / pls_error,
        "coverage, %": 100 * np.concatenate(covered).mean(),
    }


def spoilt_figures(task):
    pls_error = rmse([tuned_pls(clean := next(task.splits())) - clean.test_y])
    ratios = {}
    for damage in CONTAMINATIONS:
        split = next(task.splits(damage))
        train, test = (fregre.fdata(x, task.grid) for x in (split.curves, split.test_curves))
        fit = fregre.fregre_robust(train, split.y, groups=split.groups, progress=False)
        ratios[damage] = rmse([fit.predict(test) - split.test_y]) / pls_error
    return ratios


def summary(table):
    return {
        "over lm, mean": geometric_mean(table["over lm"]),
        "over lm, worst": table["over lm"].max(),
        "over PLS, mean": geometric_mean(table["over PLS"]),
        "lm over PLS": geometric_mean(table["lm over PLS"]),
        "robust PLS over PLS": geometric_mean(table["robust PLS over PLS"]),
        "coverage, mean": table["coverage, %"].mean(),
        "least without drift": table["coverage, %"].drop(list(DRIFTED), errors="ignore").min(),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--damage", choices=list(CONTAMINATIONS), default="clean")
    parser.add_argument("--spoilt", action="store_true")
    given = parser.parse_args()
    all_tasks = list(tasks(given.folder))
    if given.spoilt:
        table = pd.DataFrame({task.name: spoilt_figures(task) for task in all_tasks}).T
        table.loc["geometric mean"] = table.apply(geometric_mean)
        print(table.to_markdown(floatfmt=".3f"))
        return
    pls = yardstick(all_tasks, given.cache)
    rows = {task.name: figures(task, given.damage, pls[task.name]) for task in all_tasks}
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_markdown(floatfmt=".2f"), end="\n\n")
    parts = {
        "all": table,
        "tuned on": table[~table["held out"]],
        "held out": table[table["held out"]],
    }
    totals = pd.DataFrame({name: summary(part) for name, part in parts.items()}).T
    print(totals.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    main()
