"""Writes logistic.json from the Python package fdars.

Run from the repository's root: python tests/reference/logistic.py
"""

import json
from pathlib import Path

import fdars
import numpy as np

rng, grid = np.random.default_rng(0), np.linspace(2, 5, 13)
curves = rng.normal(size=(53, 13)).cumsum(axis=1).round(2)
y = (curves[:, 5] + 2 * rng.normal(size=53) > 0).astype(float)
found = {
    "grid": grid,
    "curves": curves,
    "y": y,
    "fit": fdars.regression.functional_logistic(curves, y, 3),
    "calibration": fdars.explain.calibration_diagnostics(curves, y, 3, 5),
    "ece": fdars.explain.expected_calibration_error(curves, y, 3, 5),
}
for kind in ("bspline", "fourier"):
    coefficients = fdars.basis.fdata_to_basis_1d(curves[:2], grid, 8, kind)[0]
    found[kind] = [coefficients, fdars.basis.basis_to_fdata_1d(coefficients, grid, 8, kind)]
Path(__file__).with_suffix(".json").write_text(json.dumps(found, default=np.ndarray.tolist))
