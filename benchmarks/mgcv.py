"""Runs mgcv.R on data sets. It needs R with mgcv."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def run_mgcv(task: str, data_sets: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The lines of numbers that `task` prints for pairs of curves and y."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        with path.open("wb") as file:
            for curves, y in data_sets:
                np.concatenate([curves.shape, curves.T.ravel(), y]).tofile(file)
        command = ["Rscript", Path(__file__).with_suffix(".R"), task, path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [np.array(line.split(), dtype=float) for line in output.splitlines()]
