"""Add the file of a kind of fit, with what it predicts. It never replaces one.

    python -m tests.results.saved.add KIND [--no-data]

KIND is one of tests/results/kinds.py. These files stand for what users have saved, so a release
that fails on them has to be mended, not the files.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fregre
from tests.results.kinds import fitted, interval_kinds


def spelled(value):
    if isinstance(value, pd.DataFrame):
        return {"table": {name: spelled(column) for name, column in value.items()}}
    if isinstance(value, pd.Series) and value.name not in ("x", "v"):
        return {"cells": value.tolist()}
    if isinstance(value, np.ndarray):
        return {"matrix": value.tolist()}
    curves = fregre.fdata(value)
    return {"curves": curves.data.tolist(), "grid": curves.argvals.tolist()}


def add(kind, data):
    path = Path(__file__).with_name(f"{kind}{'' if data else '-no-data'}.fregre")
    if path.exists():
        sys.exit(f"{path.name} exists, and must stay as it is.")
    fit, new = fitted(kind)
    intervals = interval_kinds(fit)
    table = fit.outliers(*new)
    expected = {
        "new": list(map(spelled, new)),
        "intervals": {
            name: fit.predict(*new, interval=name, level=0.9).to_numpy().tolist()
            for name in intervals
        },
        "distances": table[["score_distance", "orthogonal_distance"]].to_numpy().tolist(),
        "cutoffs": table.attrs["cutoffs"],
        "flagged": table["flagged"].tolist(),
    }
    if fit._calibration.classes:
        expected["probabilities"] = fit.predict(*new, type="prob").to_numpy().tolist()
    if data:
        expected["residuals"] = np.asarray(fit.residuals).tolist()
        expected["set_aside"] = fit.set_aside.tolist()
        expected["ids"] = fit.outliers().index.tolist()
    else:
        expected["printed"] = str(fit)
    fit.save(path, data)
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    add(sys.argv[1], "--no-data" not in sys.argv)
