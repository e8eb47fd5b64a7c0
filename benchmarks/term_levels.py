"""The level and power of the tests of terms beside curves, with default arguments.

    python benchmarks/term_levels.py [--sets 300] [--designs ...] [--fits "lm smooth" ...] [--power]

Each design has a term `t` to test. Power is given for each fit, and for the same loss with a fixed
number of principal components that suits the design (`fixed`).
"""

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import fregre

GRID = np.linspace(0, 1, 40)
STEPS = 3.0 * ((GRID > 0.2) & (GRID < 0.35)) - 2.5 * ((GRID > 0.65) & (GRID < 0.8))
SINE = np.sin(2 * np.pi * GRID)
PEAK = np.exp(-0.5 * ((GRID - 0.6) / 0.05) ** 2)


@dataclass(frozen=True)
class Design:
    tested: str  # "covariate", "factor", "curve" beside x, or a curve "alone"
    effect: float  # of the tested term, when the power is measured
    n: int = 120
    shape: str = "steps"
    curves: str = "rough"
    correlation: float = 0.8  # of the tested term with x, or with its signal
    noise: float = 1.5
    unequal: float = 0.0  # the log of the error's spread grows with the tested term at this rate
    visits: int = 1
    outliers: float = 0.0
    fixed: int = 10


DESIGNS = {
    "correlated covariate": Design("covariate", 0.7),
    "the same, effect against the bias": Design("covariate", -0.7),
    "covariate, 50 rows": Design("covariate", 0.8, n=50, shape="sine", noise=1, fixed=4),
    "covariate, spectra": Design("covariate", 0.2, 200, "peak", "smooth", 0.95, 0.3),
    "covariate, visits": Design("covariate", 0.9, n=180, visits=3),
    "covariate, unequal variances": Design("covariate", 0.6, noise=1, unequal=0.5),
    "covariate, outliers": Design("covariate", 0.9, outliers=0.1),
    "correlated factor": Design("factor", 1.2, n=150, shape="peak"),
    "correlated curve": Design("curve", 1.1),
    "curve, 60 rows": Design("curve", 1.2, n=60, shape="sine", noise=1, fixed=4),
    "curve, spectra": Design("curve", 0.3, 200, "peak", "smooth", 0.95, 0.3),
    "curve, visits": Design("curve", 1.4, n=180, visits=3),
    "unequal variances": Design("alone", 0.5, noise=1, unequal=0.6, fixed=3),
    "unequal variances, 50 rows": Design("alone", 0.8, n=50, noise=1, unequal=0.6, fixed=3),
}
FITS = [f"{loss} {basis}" for loss in ("lm", "huber") for basis in ("smooth", "fpc", "pls")]
FITS += ["l1 fpc", "mm fpc", "robust fpc"]


@cache
def root(curves: str) -> np.ndarray:
    gaps = np.abs(GRID - GRID[:, None])
    kernel = np.exp(-gaps / 0.3) if curves == "rough" else np.exp(-((gaps / 0.15) ** 2))
    return np.linalg.cholesky(kernel + 1e-6 * np.eye(len(GRID)))


def draw(design: Design, effect: float, seed: int) -> dict:
    rng, subjects = np.random.default_rng(seed), np.arange(design.n) // design.visits

    def normal(*shape: int) -> np.ndarray:
        own = rng.normal(size=(design.n, *shape))
        if design.visits == 1:
            return own
        return 0.6 * own + 0.8 * rng.normal(size=own.shape)[subjects]

    def signal(curves: np.ndarray, beta: np.ndarray) -> np.ndarray:
        return curves @ beta / np.linalg.norm(beta @ root(design.curves))

    x, rest = normal(len(GRID)) @ root(design.curves).T, np.sqrt(1 - design.correlation**2)
    mean = signal(x, {"steps": STEPS, "sine": SINE, "peak": PEAK}[design.shape])
    if design.tested in ("covariate", "factor"):
        t = driver = cause = design.correlation * mean + rest * normal()
        if design.tested == "factor":
            t, cause = np.array(["a", "b", "c"])[np.digitize(t, [-0.4, 0.4])], t > 0.4
    else:
        w = design.correlation * x + rest * normal(len(GRID)) @ root(design.curves).T
        t, driver, cause = fregre.fdata(w, GRID), signal(w, np.ones(len(GRID))), signal(w, SINE)
    y = mean * (design.tested != "alone") + effect * cause
    y += design.noise * np.exp(design.unequal * driver) * normal()
    y += 10 * (rng.random(design.n) < design.outliers)
    return {"x": fregre.fdata(x, GRID), "t": t, "y": y, "subject": subjects}


def rejects(design: Design, name: str, data: dict) -> bool:
    loss, basis = name.split()
    term = f"fpc({{}}, {design.fixed})" if basis == "fixed" else f"{basis}({{}})"
    terms = [term.format("x")] * (design.tested != "alone")
    terms.append("t" if design.tested in ("covariate", "factor") else term.format("t"))
    options = {"groups": "subject"} if design.visits > 1 else {}
    # The fixed model needs a sandwich to keep its level, or its power would not be comparable.
    options |= {"vcov": "HC3"} if basis == "fixed" and design.unequal else {}
    fit = getattr(fregre, f"fregre_{loss}")(
        f"y ~ {' + '.join(terms)}", data, progress=False, **options
    )
    return fregre.anova(fit)["p_value"].iloc[-1] < 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=300)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--fits", nargs="+", default=FITS)
    parser.add_argument("--power", action="store_true")
    arguments = parser.parse_args()
    fixed = [f"{name.split()[0]} fixed" for name in arguments.fits if arguments.power]
    rows = {}
    for title in arguments.designs:
        design = DESIGNS[title]
        effect = design.effect * arguments.power
        sets = [draw(design, effect, seed) for seed in range(arguments.sets)]
        rows[title] = {
            name: np.mean([rejects(design, name, data) for data in sets])
            for name in dict.fromkeys(arguments.fits + fixed)
        }
    print((100 * pd.DataFrame(rows).T).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
