"""Data and fits that several test files share."""

from functools import partial
from types import SimpleNamespace

import numpy as np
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
