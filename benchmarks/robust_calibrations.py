"""`fregre_robust` with default arguments on the real calibration tasks.

    python benchmarks/robust_calibrations.py DATA_FOLDER [--tasks main small] [--splits 1]
        [--contamination clean] [--compare [CONTAMINATION ...]] [--fits fpc pls lm]

Errors are test RMSE over that of tuned PLS on the clean training rows, and over that of
`fregre_lm(ncomp="cv")` on the same rows as the robust fit. Coverage is that of 95% prediction
intervals. No constant of the search or the screen was chosen on the tasks marked as held out,
except for the screen's rules on masking, on many unusual curves and on shifted clusters.
With --compare it prints a table for each of the fits, with its error under each contamination
(all of them if none is named) as a geometric mean over the tasks.
"""

import numpy as np
import pandas as pd
from calibrations import (
    CONTAMINATIONS,
    arguments,
    geometric_mean,
    rmse,
    tasks,
    yardstick,
)

import fregre

HELD_OUT = ("cassava", "raman_porkfat", "soil_geeves", "tablets_nir", "wheat_kernels")
# Their test rows were measured later, and have drifted.
DRIFTED = ("cassava tbc", "wheat_kernels protein")
FITS = {
    "fpc": (fregre.fregre_robust, {}),
    "pls": (fregre.fregre_robust, {"basis": "pls"}),
    "smooth": (fregre.fregre_robust, {"basis": "smooth"}),
    "lm": (fregre.fregre_lm, {"ncomp": "cv"}),
}


def figures(task, contamination, pls_error):
    errors, lm_errors, pls_errors, covered, set_aside, sizes = [], [], [], [], [], []
    for split in task.splits(contamination):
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


def contaminated_error(task, contamination, name):
    function, options = FITS[name]
    errors = []
    for split in task.splits(contamination):
        train, test = (fregre.fdata(x, task.grid) for x in (split.curves, split.test_curves))
        fit = function(train, split.y, groups=split.groups, progress=False, **options)
        errors.append(fit.predict(test) - split.test_y)
    return rmse(errors)


def comparison(all_tasks, contaminations, name, pls):
    """For each contamination, one fit's error over tuned PLS and over its own clean error."""
    errors = {
        each: {task.name: contaminated_error(task, each, name) for task in all_tasks}
        for each in dict.fromkeys(["clean", *contaminations])
    }
    ratios = pd.DataFrame(errors).div(pd.Series(pls), axis=0)
    columns = {
        "over tuned PLS": ratios.apply(geometric_mean),
        "over its clean error": ratios.div(ratios["clean"], axis=0).apply(geometric_mean),
        "worst tasks, over tuned PLS": ratios.apply(worst_tasks),
    }
    return pd.DataFrame(columns).rename_axis(name)


def worst_tasks(ratios):
    return "; ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.nlargest(2).items())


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
    parser.add_argument("--contamination", choices=list(CONTAMINATIONS), default="clean")
    parser.add_argument("--compare", nargs="*", choices=list(CONTAMINATIONS))
    parser.add_argument("--fits", nargs="+", choices=list(FITS), default=["fpc", "pls", "lm"])
    parser.add_argument("--splits", type=int, help="how many splits of each task to use")
    given = parser.parse_args()
    all_tasks = [task.first(given.splits) for task in tasks(given.folder, given.tasks)]
    pls = yardstick(all_tasks, given.cache)
    if given.compare is not None:
        for name in given.fits:
            table = comparison(all_tasks, given.compare or CONTAMINATIONS, name, pls)
            print(table.to_markdown(floatfmt=".2f"), end="\n\n", flush=True)
        return
    rows = {task.name: figures(task, given.contamination, pls[task.name]) for task in all_tasks}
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
