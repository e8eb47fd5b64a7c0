"""How often 95% intervals miss on each side, when y chose the model or the errors are not normal.

    python benchmarks/tails.py [--repeats 300] [--fits huber "robust pls"] [--cases lognormal]

The curves are an Ornstein-Uhlenbeck process on 40 points, the signal has variance 1, and the errors
have a standard deviation of 0.5. Each data set has its own seed, so all fits see the same data.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd

import fregre

GRID = np.linspace(0, 1, 40)
ROOT = np.linalg.cholesky(np.exp(-np.abs(GRID[:, None] - GRID) / 0.3))
BETA = np.sin(2 * np.pi * GRID) + 0.5
BETA /= np.linalg.norm(ROOT.T @ BETA)

FITS = {
    "lm cv": partial(fregre.fregre_lm, ncomp="cv"),
    "pls": fregre.fregre_pls,
    "smooth": partial(fregre.fregre_lm, basis="smooth"),
    "huber": fregre.fregre_huber,
    "l1": fregre.fregre_l1,
    "huber pls": partial(fregre.fregre_huber, basis="pls", ncomp="cv"),
    "robust": partial(fregre.fregre_robust, progress=False),
    "robust pls": partial(fregre.fregre_robust, basis="pls", progress=False),
    "auto": partial(fregre.fregre_auto, progress=False),
}
ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t(3)": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - 1.649) / 2.16,
    "negative gamma": lambda rng, n: (2 - rng.gamma(2, size=n)) / np.sqrt(2),
}
# The errors, the number of rows, the share of raised responses, and the number of groups.
CASES = {
    **{name: (name, 100, 0, None) for name in ERRORS},
    "30 rows": ("normal", 30, 0, None),
    "10% raised": ("normal", 100, 0.1, None),
    "30% raised": ("normal", 100, 0.3, None),
    "two groups": ("normal", 100, 0, 2),
}


def draw(rng: np.random.Generator, n: int, errors: str) -> tuple[np.ndarray, np.ndarray]:
    curves = rng.normal(size=(n, len(GRID))) @ ROOT.T
    return curves, curves @ BETA + 0.5 * ERRORS[errors](rng, n)


def measure(fit: str, case: str, seed: int) -> dict[str, float]:
    rng, (errors, n, share, groups) = np.random.default_rng(seed), CASES[case]
    (curves, y), (new, new_y) = draw(rng, n, errors), draw(rng, 300, errors)
    y[: round(share * n)] += rng.uniform(2, 5, round(share * n))
    model = FITS[fit](curves, y, groups=groups and np.arange(n) % groups)
    limits, of_mean = (model.predict(new, interval=each) for each in ("prediction", "confidence"))
    return {
        "% below": 100 * np.mean(new_y < limits["lwr"]),
        "% above": 100 * np.mean(new_y > limits["upr"]),
        "width": np.mean(limits["upr"] - limits["lwr"]),
        "% of means covered": 100 * pd.Series(new @ BETA).between(*of_mean.to_numpy().T[1:]).mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    warnings.simplefilter("ignore", fregre.FregreWarning)
    for fit in given.fits:
        for case in given.cases:
            runs = pd.DataFrame([measure(fit, case, seed) for seed in range(given.repeats)])
            figures = {**runs.mean(), "sd of width": runs["width"].std()}
            print(
                f"{fit}, {case}:", ", ".join(f"{k} {v:.2f}" for k, v in figures.items()), flush=True
            )
