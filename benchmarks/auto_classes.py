"""Test error, wrong labels, probabilities and time of fregre_auto on real classification tasks.

    python benchmarks/auto_classes.py DATA_FOLDER [--seeds 3] [--linear]

DATA_FOLDER holds classes/tasks.json, which names each task's file, response, groups and splits.
Each seed changes another tenth of the training labels, each to one of the other classes.
"""

import argparse
import json
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import fregre

# No constant of the classifier was chosen on these tasks, which are every third in the list.
HELD_OUT = ("forages2_type", "mayonnaise", "ucr_gunpoint", "ucr_wine")


def tasks(folder):
    """Each task's name, curves, labels, groups and splits."""
    for task in json.loads((folder / "classes" / "tasks.json").read_text()):
        table = pd.read_csv(folder / "classes" / task["file"])
        points = [name for name in table if name[0].isdigit()]
        curves = fregre.fdata(table[points].to_numpy(float), np.array(points, dtype=float))
        labels = table[task["response"]].to_numpy()
        groups = table[task["group"]].to_numpy() if task["group"] else None
        splits = [(np.array(each["train"]), np.array(each["test"])) for each in task["splits"]]
        yield task["name"], curves, labels, groups, splits


def with_changed_labels(labels, generator):
    classes, codes = np.unique(labels, return_inverse=True)
    rows = generator.choice(len(labels), round(0.1 * len(labels)), replace=False)
    codes[rows] += generator.integers(1, len(classes), len(rows))
    return classes[codes % len(classes)]


def scores(name, curves, labels, groups, splits, seed=None, linear=False):
    """A row of figures for each split. The labels are clean if `seed` is None."""
    for number, (train, test) in enumerate(splits):
        given = labels[train]
        if seed is not None:
            generator = np.random.default_rng([zlib.crc32(name.encode()), number, seed])
            given = with_changed_labels(given, generator)
        own = None if groups is None else groups[train]
        y = pd.Categorical(given)
        fit = fregre.fregre_auto(curves[train], y, groups=own, linear=linear, progress=False)
        found, changed = fit.predict(curves[test], type="prob"), given != labels[train]
        right, sure = found.idxmax(axis=1) == labels[test], found.max(axis=1) >= 0.9
        truth = labels[test, None] == found.columns.to_numpy()
        named = fit.outliers()["kind"].to_numpy() == "suspect label"
        yield {
            "task": name,
            "labels": "clean" if seed is None else "changed",
            "error": 1 - right.mean(),
            "brier": ((found - truth) ** 2).sum(axis=1).mean() / 2,
            "changed named": named[changed].mean() if changed.any() else np.nan,
            "others named": named[~changed].mean(),
            "sure": sure.sum(),
            "sure and right": (sure & right).sum(),
        }


def five_classes_over_a_number(folder):
    """The ratio of processor times, for the quintiles of a response and for that response."""
    table = pd.read_csv(folder / "calibrations" / "forages2.csv.gz").dropna(subset="dm")
    curves = table[[name for name in table if name[0].isdigit()]].to_numpy()
    for n in (50, 150, 450):
        y, seconds = table["dm"].to_numpy()[:n], []
        for response in [y, np.asarray(pd.qcut(y, 5, list("abcde")))] * 3:
            start = time.process_time()
            fregre.fregre_auto(curves[:n], response, progress=False)
            seconds.append(time.process_time() - start)
        yield n, round(min(seconds[1::2]) / min(seconds[::2]), 2)


def show(rows):
    for labels, part in pd.DataFrame(rows).groupby("labels", sort=False):
        table = part.groupby("task")[["error", "brier", "changed named", "others named"]].mean()
        is_apart = table.index.isin(HELD_OUT)
        sets = {"All": table, "Tuning": table[~is_apart], "Held out": table[is_apart]}
        sets["UCR"] = table.filter(like="ucr_", axis=0)
        means = pd.DataFrame({name: each.mean() for name, each in sets.items()}).T
        print(f"Labels {labels}", pd.concat([table, means]).round(3).to_string(), sep="\n")
        right, sure = part["sure and right"].sum(), part["sure"].sum()
        print(f"Of {sure} predictions given 0.9 or more, {right / sure:.1%} are right\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--linear", action="store_true")
    given = parser.parse_args()
    runs = ((task, seed) for task in tasks(given.folder) for seed in [None, *range(given.seeds)])
    show([row for task, seed in runs for row in scores(*task, seed, given.linear)])
    print("Time for five classes over one number:", dict(five_classes_over_a_number(given.folder)))
