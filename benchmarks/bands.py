"""Whether the bands for β(t) hold the true curve, and how close `smooth` comes to it.

    python benchmarks/bands.py DATA_FOLDER [--sets 50] [--fits smooth ...] [--hardest] [--no-mgcv]

Curves are normal with the covariance of dti_cca.csv or of tecator.csv, and no β(t) lies in the span
of their leading components. Each data set has its own seed, so all fits see the same data.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mgcv import run_mgcv

import fregre


def bump(t: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((t - centre) / width) ** 2)


COVARIANCES = {"DTI": "dti_cca.csv", "Tecator": "tecator.csv"}
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bump": lambda t: bump(t, 0.3, 0.05),
    "two bumps": lambda t: bump(t, 0.25, 0.04) - bump(t, 0.7, 0.07),
    "sine": lambda t: np.sin(2 * np.pi * t),
    "slope": lambda t: 2 * t - 0.5,
}
SIZES = ((100, 0.2), (400, 0.5), (100, 0.7), (100, 0.99))
# β(t) counts as zero below this share of its peak.
ZERO = 0.01
HARDEST = ("DTI", (100, 0.7))
POWER_CELL = ("DTI", "sine", 100, 0.7)


@dataclass(frozen=True)
class Sample:
    curves: Any
    y: np.ndarray
    contaminated: np.ndarray  # y with a tenth raised by 2 to 5 of its standard deviations
    beta: np.ndarray


FITS: dict[str, Callable[[Sample], Any]] = {
    "smooth": lambda s: fregre.fregre_lm(s.curves, s.y, basis="smooth"),
    "fpc": lambda s: fregre.fregre_lm(s.curves, s.y, ncomp="cv"),
    "pls": lambda s: fregre.fregre_lm(s.curves, s.y, basis="pls"),
    "robust smooth, contaminated": lambda s: fregre.fregre_robust(
        s.curves, s.contaminated, basis="smooth"
    ),
}
FURTHER_FITS: dict[str, Callable[[Sample], Any]] = {
    "robust smooth": lambda s: fregre.fregre_robust(s.curves, s.y, basis="smooth"),
    "huber smooth": lambda s: fregre.fregre_huber(s.curves, s.y, basis="smooth"),
    "huber fpc 3": lambda s: fregre.fregre_huber(s.curves, s.y),
    "l1 fpc 3, contaminated": lambda s: fregre.fregre_l1(s.curves, s.contaminated),
    "quantile 0.8 fpc 5": lambda s: fregre.fregre_quantile(s.curves, s.y, ncomp=5, tau=0.8),
    "mm fpc 5, contaminated": lambda s: fregre.fregre_mm(s.curves, s.contaminated, ncomp=5),
    "robust fpc, contaminated": lambda s: fregre.fregre_robust(s.curves, s.contaminated),
}


@cache
def covariance_root(path: Path) -> np.ndarray:
    table = pd.read_csv(path)
    curves = table[[name for name in table if name[0].isdigit()]].dropna().to_numpy()
    values, axes = np.linalg.eigh(np.cov(curves.T))
    return (axes * np.sqrt(np.maximum(values, 0))) @ axes.T


def draw(folder: Path, cell: tuple[str, str, int, float], seed: list[int]) -> Sample:
    covariance, shape, n, r_squared = cell
    root, rng = covariance_root(folder / COVARIANCES[covariance]), np.random.default_rng(seed)
    grid, step = np.linspace(0, 1, len(root), retstep=True)
    curves, beta = rng.standard_normal((n, len(root))) @ root, SHAPES[shape](grid)
    noise = step * np.linalg.norm(root @ beta) * np.sqrt(1 / r_squared - 1)
    y = step * curves @ beta + noise * rng.standard_normal(n)
    contaminated = y + (np.arange(n) < n // 10) * rng.uniform(2, 5, n) * y.std()
    return Sample(fregre.fdata(curves, grid), y, contaminated, beta)


def measure(fit: Any, beta: np.ndarray) -> dict[str, float]:
    band, held = fit.beta_table(), fit.beta_table(conditional=True)
    found, zero = (band.lower > 0) | (band.upper < 0), np.abs(beta) < ZERO
    return {
        "covered": 100 * np.mean((band.lower <= beta) & (beta <= band.upper)),
        "conditional": 100 * np.mean((held.lower <= beta) & (beta <= held.upper)),
        "zeros": 100 * found[zero].mean() if zero.mean() > 0.1 else np.nan,
        "found": 100 * found.mean(),
        "error": np.mean((band.beta - beta) ** 2),
    }


def simulate(
    folder: Path, sets: int, names: list[str], with_mgcv: bool, hardest: bool
) -> pd.DataFrame:
    """The mean of each figure, by fit and cell."""
    records = []
    for number, (covariance, shape, size) in enumerate(product(COVARIANCES, SHAPES, SIZES)):
        cell = (covariance, shape, *size)
        if hardest and (covariance, size) != HARDEST:
            continue
        samples = [draw(folder, cell, [14, number, k]) for k in range(sets)]
        for name, sample in product(names, samples):
            figures = measure((FITS | FURTHER_FITS)[name](sample), sample.beta)
            records.append({"fit": name, "cell": cell, **figures})
        if with_mgcv:
            estimates = run_mgcv("estimate", [(s.curves.data, s.y) for s in samples])
            for k, estimate in zip([10, 25] * sets, estimates, strict=True):
                error = np.mean((estimate - samples[0].beta) ** 2)
                records.append({"fit": f"mgcv, k={k}", "cell": cell, "error": error})
    return pd.DataFrame(records).groupby(["fit", "cell"], sort=False).mean()


def summary(means: pd.DataFrame) -> pd.DataFrame:
    errors = means["error"].unstack("fit")
    table = {}
    for name, cells in means.dropna(subset="covered").groupby("fit", sort=False):
        table[name] = {
            "% covered, mean": cells["covered"].mean(),
            "% covered, worst cell": cells["covered"].min(),
            "The same with conditional=True": cells["conditional"].min(),
            "% of zeros significant, worst cell": cells["zeros"].max(),
            "% of the sine found": cells["found"].droplevel("fit").to_dict()[POWER_CELL],
        }
        for other in errors.columns.intersection(["smooth", "fpc", "mgcv, k=10", "mgcv, k=25"]):
            ratio = np.exp(np.log(errors[name] / errors[other]).mean())
            table[name][f"Squared error over that of {other}"] = ratio
    return pd.DataFrame(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", type=int, default=50, help="data sets in each cell")
    parser.add_argument("--fits", nargs="+", choices=FITS | FURTHER_FITS, default=list(FITS))
    parser.add_argument("--no-mgcv", action="store_true", help="where R is not at hand")
    parser.add_argument("--hardest", action="store_true", help="only DTI at n = 100 and R² = 0.7")
    arguments = parser.parse_args()
    means = simulate(
        arguments.folder, arguments.sets, arguments.fits, not arguments.no_mgcv, arguments.hardest
    )
    covered = means["covered"].dropna().unstack("fit", sort=False)
    print(f"% of points covered\n\n{covered.to_markdown(floatfmt='.1f')}\n")
    print(summary(means).to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
