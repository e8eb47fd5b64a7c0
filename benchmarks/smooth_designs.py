"""Bands and the test of a smooth term beyond one curve on independent rows.

    python benchmarks/smooth_designs.py DATA_FOLDER [--sets 200] [--tables bands tests ...]

Curves are normal with the covariance of dti_cca.csv. There are 120 rows; β(t) is two bumps.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bands import SHAPES, bump, covariance_root

import fregre

N = 120
# The terms that join the curves `x`, and the further arguments of the fit.
DESIGNS: dict[str, tuple[str, dict[str, Any]]] = {
    "plain": ("", {}),
    "correlated covariate": ("+ z", {}),
    "second curves": ("+ {basis}(w)", {}),
    "interaction": ("* side", {}),
    "prior weights": ("", {"weights": "precision"}),
    "unequal errors": ("", {}),
    "30 subjects × 4 visits": ("", {"groups": "subject"}),
    "40 samples × 3 scans": ("", {}),
}


def draw(root: np.ndarray, design: str, r_squared: float, seed: int) -> tuple[dict, np.ndarray]:
    """The data and the true β(t) of `x`, which is zero for an R² of zero."""
    rng, (grid, step) = (
        np.random.default_rng([15, seed]),
        np.linspace(0, 1, len(root), retstep=True),
    )
    x, w, shared = rng.standard_normal((3, N, len(root))) @ root
    noise, subjects, precision = rng.standard_normal(N), np.arange(N) // 4, np.ones(N)
    level = x.mean(axis=1) / x.mean(axis=1).std()
    z, side, w = level + rng.standard_normal(N), np.arange(N) % 2, 0.6 * x + 0.8 * w
    beta, other = SHAPES["two bumps"](grid), SHAPES["sine"](grid)
    spread = step * np.linalg.norm(root @ beta)
    beta *= np.sqrt(r_squared / (1 - r_squared)) / spread
    other /= step * np.linalg.norm(root @ other)
    if design == "correlated covariate":
        noise += z
    elif design == "second curves":
        noise += step * w @ other
    elif design == "interaction" and r_squared:
        noise += side * step * (x @ other)
    elif design == "prior weights":
        precision = rng.lognormal(0.5, 1, N)
        noise /= np.sqrt(precision)
    elif design == "unequal errors":
        noise *= np.sqrt(0.2 + 0.8 * level**2)
    elif design == "30 subjects × 4 visits":
        x = 0.9 * shared[subjects] + np.sqrt(1 - 0.9**2) * x
        noise = 0.8 * rng.standard_normal(N)[subjects] + 0.6 * noise
    y = step * x @ beta + noise
    if design == "40 samples × 3 scans":
        x, y = x[np.arange(N) // 3] + 0.01 * shared, y[np.arange(N) // 3]
    columns = {"y": y, "z": z, "side": np.array(["a", "b"])[side], "subject": subjects}
    curves = {"x": fregre.fdata(x, grid), "w": fregre.fdata(w, grid)}
    return columns | curves | {"precision": precision}, beta


def fit(method: str, basis: str, design: str, data: dict) -> Any:
    others, options = DESIGNS[design]
    if basis == "fpc":
        options = options | {"ncomp": 4}
    formula = f"y ~ {basis}(x) {others.format(basis=basis)}"
    return getattr(fregre, f"fregre_{method}")(formula, data, **options)


def bands(root: np.ndarray, sets: int) -> Iterator[tuple[str, str, float]]:
    """% of the points of β(t) in the 95% band, at an R² of 0.6."""
    for design, seed in product(DESIGNS, range(sets // 4)):
        data, beta = draw(root, design, 0.6, seed)
        for method, basis in (("lm", "smooth"), ("huber", "smooth"), ("lm", "fpc")):
            band = fit(method, basis, design, data).beta_table()
            yield design, f"{method} {basis}", np.mean((band.lower <= beta) & (beta <= band.upper))


def tests(root: np.ndarray, sets: int) -> Iterator[tuple[str, str, float]]:
    """% of p-values of the smooth term below 0.05."""
    for design, seed in product(DESIGNS, range(sets)):
        for method, r_squared in (("lm", 0), ("huber", 0), ("lm", 0.15))[: 3 - bool(seed % 4)]:
            table = fregre.anova(
                fit(method, "smooth", design, draw(root, design, r_squared, seed)[0])
            )
            yield design, f"{method}, R² {r_squared}", table["p_value"]["smooth(x)"] < 0.05


def bootstrap(root: np.ndarray, sets: int) -> Iterator[tuple[str, str, float]]:
    """% of the points of β(t), and of whole curves, in the 95% bootstrap bands, at an R² of 0.6."""
    for basis, seed in product(("fpc", "pls", "smooth"), range(sets // 4)):
        data, beta = draw(root, "plain", 0.6, seed)
        band = fregre.fregre_bootstrap_ci(fit("lm", basis, "plain", data), progress=False)
        yield basis, "points", np.mean((band.lower <= beta) & (beta <= band.upper))
        yield basis, "whole curves", np.all((band.sim_lower <= beta) & (beta <= band.sim_upper))


def peaks(root: np.ndarray, sets: int) -> Iterator[tuple[str, str, float]]:
    """% of whole curves in the simultaneous band, and of integrals in their 95% intervals."""
    grid = np.linspace(0, 1, 50)
    root = np.linalg.cholesky(np.exp(-np.abs(grid - grid[:, None]) / 0.3)).T
    shapes = {
        "peak on a constant": 1 + 3 * bump(grid, 0.5, 0.03),
        "lone peak": bump(grid, 0.5, 0.022),
    }
    for (shape, beta), basis, seed in product(shapes.items(), ("fpc", "smooth"), range(sets)):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((150, 50)) @ root
        y = x @ beta / 49 + np.linalg.norm(root @ beta) / 49 * rng.standard_normal(150)
        fitted = fregre.fregre_lm(f"y ~ {basis}(x)", {"x": fregre.fdata(x, grid), "y": y})
        # The simultaneous band does not come from the replicates, so a few are enough.
        band, row = fregre.fregre_bootstrap_ci(fitted, 10, progress=False), f"{shape}, {basis}"
        yield row, "whole curves", np.all((band.sim_lower <= beta) & (beta <= band.sim_upper))
        for name, points in {"peak": slice(22, 28), "beside it": slice(28, 40)}.items():
            found = fitted.beta_integral(*grid[points][[0, -1]]).iloc[0]
            yield row, name, found.lower <= np.trapezoid(beta[points], grid[points]) <= found.upper


def main() -> None:
    tables = {table.__name__: table for table in (bands, tests, bootstrap, peaks)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--sets", type=int, default=200, help="null data sets; a quarter for others"
    )
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    root = covariance_root(arguments.folder / "dti_cca.csv")
    for name in arguments.tables:
        records = pd.DataFrame(tables[name](root, arguments.sets), columns=["row", "column", "hit"])
        table = 100 * records.astype({"hit": float}).pivot_table("hit", "row", "column", sort=False)
        print(
            f"{tables[name].__doc__}\n\n{table.rename_axis('').to_markdown(floatfmt='.1f')}\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
