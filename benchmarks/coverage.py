"""How often intervals and bands cover the truth, for every loss.

    python benchmarks/coverage.py [--effort 1] [--tables intervals bands conformal]

The curves have three strong components and three weak ones. β(t) lies in the span of the strong
ones, and one covariate is correlated with the first. Every fit has ncomp=3. Each data set has its
own seed, so all losses see the same data and more effort extends a run.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.robust.norms import Hampel

import fregre
from fregre.numerics.quadrature import quadrature_weights

GRID = np.linspace(0, 1, 31)
WEIGHTS = quadrature_weights(GRID)
COMPONENTS = np.sqrt(2) * np.sin(np.pi * np.arange(1, 7)[:, None] * GRID)
SPREADS = np.array([3, 2, 1.2, 0.4, 0.3, 0.2])
NOISE = 0.1
BETA = np.array([1, -0.8, 0.6]) @ COMPONENTS[:3]
INTERCEPT, GAMMA = 2.0, 0.5
NCOMP = 3
N_NEW = 200

SIZES = (100, 400)
ERRORS = ("normal", "t(3)", "contaminated")
# A label for each fit, with its method and options.
LOSSES: dict[str, tuple[str, dict[str, Any]]] = {
    "lm": ("lm", {}),
    "l1": ("l1", {}),
    "huber": ("huber", {}),
    "quantile 0.75": ("quantile", {"tau": 0.75}),
    "m Hampel": ("m", {"norm": Hampel()}),
    "mm": ("mm", {}),
    "robust": ("robust", {}),
}
# Where each data set takes many refits, the slow losses get this many times fewer.
COSTS = {"m Hampel": 2, "robust": 2}


@dataclass(frozen=True)
class Sample:
    curves: Any
    covariate: np.ndarray
    y: np.ndarray
    clean: np.ndarray


def draw(rng: np.random.Generator, n: int, errors: str) -> Sample:
    scores = rng.standard_normal((n, len(SPREADS))) * SPREADS
    values = scores @ COMPONENTS + NOISE * rng.standard_normal((n, len(GRID)))
    covariate = 0.2 * scores[:, 0] + rng.standard_normal(n)
    if errors == "t(3)":
        noise = rng.standard_t(3, n)
    elif errors == "skewed":
        noise = rng.lognormal(0, 1, n)
    else:
        noise = rng.standard_normal(n)
    clean = np.arange(n) >= (n // 10 if errors == "contaminated" else 0)
    noise[~clean] += rng.uniform(8, 15, n)[~clean]
    y = INTERCEPT + values @ (WEIGHTS * BETA) + GAMMA * covariate + noise
    return Sample(fregre.fdata(values, GRID), covariate, y, clean)


def fit(loss: str, sample: Sample) -> Any:
    method, options = LOSSES[loss]
    function = getattr(fregre, f"fregre_{method}")
    return function(sample.curves, sample.y, sample.covariate, ncomp=NCOMP, **options)


def share_within(lower: Any, truth: Any, upper: Any) -> float:
    return float(np.mean((np.asarray(lower) <= truth) & (truth <= np.asarray(upper))))


def intervals(loss: str, n: int, errors: str, rng: np.random.Generator) -> dict[str, float]:
    """Slopes, and new clean responses. A slope's truth is ∫βφ for the fit's own component φ."""
    sample, new = (
        draw(rng, n, errors),
        draw(rng, N_NEW, "normal" if errors == "contaminated" else errors),
    )
    model = fit(loss, sample)
    slopes = np.append((WEIGHTS * BETA) @ model.fpca_rotation, GAMMA)
    limits = model.conf_int().to_numpy()[1:]
    clean = sample.clean
    oracle = fregre.fregre_lm(sample.curves[clean], sample.y[clean], sample.covariate[clean], NCOMP)
    ours, theirs = (
        fregre.fregre_prediction_interval(m, new_data=new.curves, scalar_covariates=new.covariate)
        for m in (model, oracle)
    )
    return {
        "95% coefficient intervals, % covered": 100
        * share_within(limits[:, 0], slopes, limits[:, 1]),
        "95% prediction intervals, % covered": 100 * share_within(ours.lower, new.y, ours.upper),
        "Their width, as a % of that of least squares on the clean rows": 100
        * np.mean(ours.upper - ours.lower)
        / np.mean(theirs.upper - theirs.lower),
    }


def bands(loss: str, n: int, errors: str, rng: np.random.Generator) -> dict[str, float]:
    model = fit(loss, draw(rng, n, errors))
    seed = int(rng.integers(2**31))
    band = fregre.fregre_bootstrap_ci(model, seed=seed, conditional=True, progress=False)
    whole = share_within(band.sim_lower, BETA, band.sim_upper) == 1
    return {
        "95% simultaneous bands, % of curves covered": 100 * whole,
        "95% pointwise bands, % of points covered": 100
        * share_within(band.lower, BETA, band.upper),
    }


def conformal(loss: str, n: int, kind: str, rng: np.random.Generator) -> dict[str, float]:
    sample, new = draw(rng, n, "skewed"), draw(rng, N_NEW, "skewed")
    method, options = LOSSES[loss]
    functions = {
        "split": fregre.conformal_fregre_lm,
        "CV+": fregre.cv_conformal_regression,
        "jackknife+": fregre.jackknife_plus,
    }
    result = functions[kind](
        sample.curves,
        sample.y,
        new.curves,
        scalar_train=sample.covariate,
        scalar_test=new.covariate,
        ncomp=NCOMP,
        method=method,
        progress=False,
        **options,
    )
    covered = 100 * share_within(result.lower, new.y, result.upper)
    return {"90% conformal intervals under lognormal errors, % covered": covered}


Measure = Callable[[str, int, str, np.random.Generator], dict[str, float]]


def record(measure: Measure, case: tuple[str, int, str, int]) -> dict[str, Any]:
    loss, n, kind, number = case
    values = measure(loss, n, kind, np.random.default_rng([n, number]))
    return {"loss": loss, "column": f"{n}, {kind}", **values}


def simulate(
    measure: Measure,
    columns: dict[tuple[int, str], int],
    losses: list[str],
    effort: float,
    thinned: bool = True,
) -> None:
    """Print each measure's mean and standard error. `columns` maps (n, case) to data sets."""
    counts = {column: max(round(effort * count), 2) for column, count in columns.items()}
    cases = [
        (loss, n, case, number)
        for loss, ((n, case), count) in product(losses, counts.items())
        for number in range(max(count // COSTS.get(loss, 1), 2) if thinned else count)
    ]
    with ProcessPoolExecutor() as pool:
        records = list(pool.map(partial(record, measure), cases, chunksize=10))
    cells = pd.DataFrame(records).groupby(["loss", "column"], sort=False)
    means, errors = cells.mean(), cells.sem()
    for name in means:
        text = means[name].map("{:.1f}".format) + errors[name].map(" ± {:.1f}".format)
        table = text.unstack(sort=False).rename_axis("n, case")
        print(f"{name}\n\n{table.to_markdown()}\n", flush=True)


def main() -> None:
    cells = list(product(SIZES, ERRORS))
    conformal_cells = {
        (100, "split"): 600,
        (100, "CV+"): 240,
        (100, "jackknife+"): 60,
        (400, "split"): 240,
        (400, "CV+"): 120,
        (400, "jackknife+"): 18,
    }
    tables = {
        "intervals": partial(simulate, intervals, dict.fromkeys(cells, 500), thinned=False),
        "bands": partial(simulate, bands, dict.fromkeys(cells, 240)),
        "conformal": partial(simulate, conformal, conformal_cells),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effort", type=float, default=1, help="multiplies the data sets")
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=list(LOSSES))
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments.losses, arguments.effort)


if __name__ == "__main__":
    main()
