"""Levels, coverage, robustness and speed of fregre_glm, functional_logistic and flm_test.

python benchmarks/glm.py [levels] [covariate] [bands] [flipped] [linearity] [speed] [--sets 300]
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import fregre

GRID = np.linspace(0, 1, 50)
SHAPES = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(20), GRID))
SIZES = 1 / np.arange(1, 21)
BETAS = {
    "wave": np.sin(2 * np.pi * GRID),
    "peak": np.exp(-0.5 * ((GRID - 0.4) / 0.08) ** 2),
    "three components": np.array([1.0, -2, 2]) @ SHAPES[:3],
}
glm = partial(fregre.fregre_glm, progress=False)


def simulate(rng, n, shape="wave", spread=2.0):
    """Curves, the true β(t), and a linear predictor whose standard deviation is `spread`."""
    curves = (rng.normal(size=(n, len(SIZES))) * SIZES) @ SHAPES
    weights = np.gradient(GRID) * np.r_[0.5, np.ones(len(GRID) - 2), 0.5]
    beta = BETAS[shape] * spread / np.linalg.norm(SIZES * (SHAPES @ (weights * BETAS[shape])))
    return fregre.fdata(curves, GRID), beta, curves @ (weights * beta)


def draw(rng, eta, kind):
    """A response, and the family that fits it."""
    if kind == "binomial":
        return rng.random(len(eta)) < expit(eta), "binomial"
    noise = rng.gamma(2, 0.5, len(eta)) if kind == "overdispersed" else 1
    return rng.poisson(np.exp(1 + eta / 4) * noise), "poisson"


def levels(sets):
    """How often the curves x, and a covariate z beside curves that matter, are falsely rejected."""
    kinds = ("binomial", "poisson", "overdispersed", "grouped")
    for kind, term in ((k, t) for k in kinds for t in ("fpc(x, 4)", "fpc(x)", "smooth(x)")):
        count, rng = (
            sets // {"fpc(x, 4)": 1, "fpc(x)": 4, "smooth(x)": 3}[term],
            np.random.default_rng(0),
        )
        rejected = np.full((count, 2, 2), np.nan)
        for j in range(count):
            x, _, eta = simulate(rng, 150)
            z, groups, shared = rng.normal(size=150), None, 0
            if kind == "grouped":
                groups = np.arange(150) // 3
                x = fregre.fdata(x.data[groups] + 0.3 * x.data[::-1], GRID)
                z, eta, shared = z[groups], eta[groups], 1.5 * rng.normal(size=50)[groups]
            for tested, signal in enumerate((z, eta)):
                y, family = draw(rng, signal + shared, kind.replace("grouped", "binomial"))
                data, options = {"x": x, "z": z, "y": y}, {"family": family, "groups": groups}
                for robust in (False, True)[: 1 if term == "fpc(x)" else 2]:
                    fit = glm(f"y ~ {term} + z", data, robust=robust, **options)
                    rejected[j, tested, int(robust)] = (
                        fregre.anova(fit)["p_value"].iloc[tested] < 0.05
                    )
        names = ["x", "x robust", "z", "z robust"]
        shares = dict(zip(names, rejected.mean(axis=0).ravel(), strict=True))
        yield {"response": kind, "term": term, "sets": count} | shares


def covariate(sets):
    """The same for z alone in logistic fits whose curves are tuned, with all of the data sets."""
    for term in ("fpc(x)", "smooth(x)"):
        rng, rejected = np.random.default_rng(5), []
        for _ in range(sets):
            x, _, eta = simulate(rng, 150)
            data = {"x": x, "z": rng.normal(size=150), "y": draw(rng, eta, "binomial")[0]}
            fit = glm(f"y ~ {term} + z", data)
            p_values = fregre.anova(fit)["p_value"]["z"], fit.tidy()["p_value"]["z"]
            rejected.append(np.less(p_values, 0.05))
        yield {"term": term} | dict(zip(("anova", "tidy"), np.mean(rejected, axis=0), strict=True))


def bands(sets):
    """The share of the true β(t) within the 95% band, and of true integrals within theirs."""
    for kind, shape in [("binomial", "wave"), ("binomial", "peak"), ("overdispersed", "peak")]:
        for options in ({"ncomp": 4}, {"basis": "smooth"}, {"basis": "smooth", "robust": True}):
            rng, covered = np.random.default_rng(1), []
            for _ in range(sets // 4):
                x, beta, eta = simulate(rng, 200, shape)
                y, family = draw(rng, eta, kind)
                beta = beta if family == "binomial" else beta / 4
                fit = glm(x, y, family=family, **options)
                table, region = fit.beta_table(), fit.beta_integral(GRID[10], GRID[30]).iloc[0]
                inside = (table["lower"] <= beta) & (beta <= table["upper"])
                integral = np.trapezoid(beta[10:31], GRID[10:31])
                covered.append([inside.mean(), region["lower"] <= integral <= region["upper"]])
            band, region = np.mean(covered, axis=0)
            yield {"response": kind, "β": shape, "fit": options, "band": band, "integral": region}


def flipped(sets):
    """The error of β(t) with a tenth of the labels flipped, over that with clean labels."""
    for n, spread, pool in [
        (100, 3, 0.1),
        (200, 2, 0.1),
        (200, 4, 0.1),
        (500, 3, 0.1),
        (300, 3, 0.25),
    ]:
        for options in ({"ncomp": 3}, {}, {"basis": "smooth"}):
            rng, errors = np.random.default_rng(2), []
            for _ in range(sets // (10 if options else 25)):
                x, beta, eta = simulate(rng, n, "three components", spread)
                clean = draw(rng, eta, "binomial")[0]
                rows = rng.choice(np.argsort(-np.abs(eta))[: int(pool * n)], n // 10, False)
                wrong = clean ^ np.isin(np.arange(n), rows)
                cases = (clean, True), (wrong, True), (wrong, False)
                fits = [glm(x, y, robust=robust, **options) for y, robust in cases]
                found = [np.linalg.norm(fit.beta_t.data - beta) for fit in fits]
                errors.append([*found, fits[0].set_aside.any(), fits[1].set_aside[rows].mean()])
            clean, robust, plain, alarms, named = np.mean(errors, axis=0)
            design = {"n": n, "sd of η": spread, "among the clearest": pool, "fit": options}
            ratios = {"robust": robust / clean, "plain": plain / clean}
            yield design | ratios | {"named": named, "clean sets screened": alarms}


def linearity(sets):
    """How often flm_test rejects, and its p-value for the fat in Tecator."""
    for name in ("linear", "linear, unequal variances", "quadratic"):
        rng, rejected = np.random.default_rng(3), []
        for _ in range(sets):
            x, _, eta = simulate(rng, 100, "peak", 1.0)
            errors = 0.5 * rng.normal(size=100) * (np.exp(eta / 2) if "unequal" in name else 1)
            y = eta + errors + 0.25 * eta**2 * (name == "quadratic")
            rejected.append(fregre.flm_test(x, y).p_value < 0.05)
        yield {"model": name, "rejected": np.mean(rejected)}
    meat = fregre.datasets.load_tecator()[:215]
    yield {"model": "Tecator fat", "p": fregre.flm_test(meat, meat.metadata["fat"]).p_value}


def speed(_):
    """The processor time of fdars and of scikit-learn, over that of functional_logistic."""
    from fdars.regression import functional_logistic
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    for n, m in [(200, 100), (500, 200), (2000, 500)]:
        rng = np.random.default_rng(4)
        x = rng.normal(size=(n, m)).cumsum(axis=1) / np.sqrt(m)
        y = (rng.random(n) < expit(2 * x[:, m // 2])).astype(float)
        works = {
            "fregre": partial(fregre.functional_logistic, x, y),
            "fdars": partial(functional_logistic, x, y, 3),
            "sklearn": lambda x=x, y=y: LogisticRegression().fit(PCA(3).fit_transform(x), y),
        }
        times = {name: [] for name in works}
        for _ in range(15 if n < 2000 else 3):
            for name, work in works.items():
                start = time.process_time()
                work()
                times[name].append(time.process_time() - start)
        ours = min(times.pop("fregre"))
        yield {"size": (n, m), "ms": 1000 * ours} | {k: min(v) / ours for k, v in times.items()}


if __name__ == "__main__":
    studies = {
        study.__name__: study for study in (levels, covariate, bands, flipped, linearity, speed)
    }
    parser = argparse.ArgumentParser()
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--sets", type=int, default=300)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.studies:
            table = pd.DataFrame(studies[name](arguments.sets))
            print(
                studies[name].__doc__, table.round(3).to_string(index=False), sep="\n", flush=True
            )
