"""Data and fits that several test files share."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from statsmodels.robust.norms import Hampel

import fregre

FITS = {
    "lm": fregre.fregre_lm,
    "l1": fregre.fregre_l1,
    "huber": fregre.fregre_huber,
    "quantile": partial(fregre.fregre_quantile, tau=0.3),
    "m": partial(fregre.fregre_m, norm=Hampel()),
    "mm": fregre.fregre_mm,
    "robust": fregre.fregre_robust,
    "spherical": partial(fregre.fregre_huber, fpca="spherical"),
}


def bands(seed=0, n=60, grid=None):
    """Three absorption bands of random heights. `bad` is `y` with 10 added to its first 15%."""
    rng = np.random.default_rng(seed)
    grid = np.linspace(900, 1700, 41) if grid is None else grid
    heights = rng.normal([1.0, 0.5, 0.3], [0.5, 0.3, 0.2], (n, 3))
    pure = heights @ np.exp(-0.5 * ((grid - np.array([[1200], [1400], [1600]])) / 60) ** 2)
    curves = pure + 0.01 * rng.standard_normal(pure.shape)
    truth = heights @ [2.0, -1.5, 0.0]
    y = truth + 0.1 * rng.standard_normal(n)
    errors = 10.0 * (np.arange(n) < 0.15 * n)
    return SimpleNamespace(
        grid=grid,
        pure=pure,
        curves=curves,
        fd=fregre.fdata(curves, grid),
        truth=truth,
        y=y,
        errors=errors,
        bad=y + errors,
        z=rng.standard_normal((n, 2)),
    )


def table(seed=0, n=60):
    """`bands` as a DataFrame with a curves column, a factor and a positive covariate."""
    data = bands(seed, n)
    batch = np.resize(["a", "b", "c"], n)
    weight = np.exp(0.3 * data.z[:, 0])
    y = data.y + (batch == "b") + np.log(weight)
    return pd.DataFrame({"y": y, "x": data.fd.to_series(), "batch": batch, "weight": weight})


def meat_table():
    """The table of reference/formulas.R."""
    meat, rows = fregre.datasets.load_tecator()[:90], np.arange(90)
    return meat.metadata.assign(
        spectra=meat.to_series(),
        batch=np.array(["a", "b", "c"])[rows % 3],
        side=np.array(["left", "right"])[rows // 7 % 2],
    )


def reference(name):
    """What an outside program wrote to reference/<name>.json."""
    path = Path(__file__).parent / "reference" / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8"))


def held_out_errors(fit_function, data, folds, ncomp):
    """The errors in `data.bad` when each fold is predicted from the others by hand."""
    y = data.bad
    errors = np.empty(len(y))
    for fold in np.unique(folds):
        test = folds == fold
        fit = fit_function(data.fd[~test], y[~test], data.z[~test], ncomp)
        errors[test] = y[test] - fit.predict(data.fd[test], data.z[test])
    return errors
