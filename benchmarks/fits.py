"""Whole calls, from arrays to a result, beside the fastest peers."""

import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import fdars.regression as fdars
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.decomposition import PCA
from sklearn.linear_model import HuberRegressor, LinearRegression
from sklearn.pipeline import make_pipeline
from timing import Row, best_time, milliseconds, peer_time, print_rows, simulate, speed_row

import fregre
from fregre.sklearn import FregreRegressor

SMALL = [(200, 100, 5), (60, 401, 8), (150, 128, 6), (80, 300, 4), (70, 350, 8)]
LARGE = [(1_000, 500, 10), (500, 4_000, 10), (5_000, 1_000, 10), (100_000, 200, 10)]
LARGE += [(1_200, 450, 10), (80_000, 220, 10)]
SOLVERS = {
    "lm": [
        lambda scores, y: LinearRegression().fit(scores, y),
        lambda scores, y: sm.OLS(y, sm.add_constant(scores)).fit(),
    ],
    "l1": [lambda scores, y: sm.QuantReg(y, sm.add_constant(scores)).fit()],
    "huber": [
        lambda scores, y: HuberRegressor().fit(scores, y),
        lambda scores, y: sm.RLM(y, sm.add_constant(scores)).fit(),
    ],
}

warnings.filterwarnings("ignore", module="sklearn|statsmodels")


def fit(method, curves, grid, y, ncomp):
    return getattr(fregre, f"fregre_{method}")(fregre.fdata(curves, grid), y, ncomp=ncomp)


def times(curves, grid, y, ncomp):
    """For each method, our time and that of scikit-learn's PCA with its fastest solver."""
    scores = PCA(ncomp).fit_transform(curves)
    pca = peer_time(lambda: PCA(ncomp).fit_transform(curves))
    for method, solvers in SOLVERS.items():
        solver = min(peer_time(partial(solve, scores, y)) for solve in solvers)
        yield method, best_time(partial(fit, method, curves, grid, y, ncomp)), pca + solver


def fdars_time(method, curves, y, ncomp):
    return best_time(partial(getattr(fdars, f"fregre_{method}"), curves, y, ncomp))


def small_fits():
    meat = fregre.datasets.load_tecator()[:172]
    cases = [(f"{n} × {m}", *simulate(n, m), ncomp) for n, m, ncomp in SMALL]
    cases.append(("Tecator", meat.data, meat.argvals, meat.metadata["fat"].to_numpy(), 15))
    for name, curves, grid, y, ncomp in cases:
        for method, ours, theirs in times(curves, grid, y, ncomp):
            peers = {"scikit-learn": theirs, "fdars": fdars_time(method, curves, y, ncomp)}
            peer = min(peers, key=peers.get)
            yield speed_row(f"{method}, {name}, ncomp={ncomp}", ours, peer, peers[peer])


def large_fits():
    for n, m, ncomp in LARGE:
        curves, grid, y = simulate(n, m)
        gram = peer_time(partial(np.matmul, *((curves.T, curves) if n > m else (curves, curves.T))))
        for method, ours, theirs in times(curves, grid, y, ncomp):
            work = f"{method}, {n:,} × {m:,}"
            if theirs / 2 >= 2 * gram:
                yield speed_row(work, ours, "scikit-learn", theirs)
            else:
                against = (
                    f"Gram product: {milliseconds(gram)} (scikit-learn: {milliseconds(theirs)})"
                )
                yield Row(work, milliseconds(ours), against, ours / gram, 2, at_least=False)
        # fdars spends nearly all its time on the components, so one loss stands for all three.
        yield speed_row(work, ours, "fdars", fdars_time(method, curves, y, ncomp), 30)


def flat_spectra():
    for n, m, ncomp in LARGE:
        for method, ours, theirs in times(*simulate(n, m, ncomp=3), ncomp):
            yield speed_row(f"{method}, {n:,} × {m:,}, into noise", ours, "scikit-learn", theirs, 1)


def interfaces():
    for n, m, ncomp in [(200, 100, 5), (5_000, 1_000, 10)]:
        yield from _interfaces(n, m, ncomp)


def _interfaces(n, m, ncomp):
    curves, grid, y = simulate(n, m)
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"y": y, "batch": rng.choice(list("abc"), n), "w": rng.uniform(1, 2, n)})
    data = table.assign(x=fregre.fdata(curves, grid).to_series())
    names = [f"pc{k}" for k in range(ncomp)]

    def with_scores(rows, scores):
        return rows.assign(**dict(zip(names, scores.T, strict=True)))

    def theirs():
        pca = PCA(ncomp)
        frame = with_scores(table, pca.fit_transform(curves))
        return pca, smf.rlm(f"y ~ {' + '.join(names)} + C(batch) + np.log(w)", frame).fit()

    def ours():
        return fregre.fregre_huber(f"y ~ fpc(x, {ncomp}) + C(batch) + np.log(w)", data)

    size = f"{n:,} × {m:,}"
    yield speed_row(f"formula, {size}", best_time(ours), "statsmodels", peer_time(theirs))
    (pca, model), one = theirs(), data.iloc[:1]
    scored = with_scores(table.iloc[:1], pca.transform(curves[:1]))
    predicting = best_time(partial(ours().predict, one))
    their_time = peer_time(partial(model.predict, scored))
    yield speed_row(f"formula predict, one row of {m:,}", predicting, "statsmodels", their_time, 1)

    pipeline = make_pipeline(PCA(ncomp), HuberRegressor())
    adapter = FregreRegressor("huber", ncomp, grid)
    fitting = best_time(partial(adapter.fit, curves, y))
    yield speed_row(
        f"adapter, {size}", fitting, "pipeline", peer_time(partial(pipeline.fit, curves, y))
    )
    their_time = peer_time(partial(pipeline.predict, curves[:1]))
    for name, predictor in (("predict", adapter.fit_), ("adapter predict", adapter)):
        predicting = best_time(partial(predictor.predict, curves[:1]))
        yield speed_row(f"{name}, one curve of {m:,}", predicting, "pipeline", their_time)


def refits():
    curves, grid, y = simulate(200, 100)
    fd = fregre.fdata(curves, grid)
    theirs = best_time(partial(fdars.fregre_cv, curves, y, 1, 15, 10))
    for method, target in (("lm", 20), ("huber", 5)):
        ours = best_time(partial(fregre.fregre_cv, fd, y, k_range=(1, 15), method=method))
        yield speed_row(f"{method}, 10 folds, 1 to 15 components", ours, "fdars lm", theirs, target)
    theirs = best_time(partial(fdars.bootstrap_ci_fregre_lm, curves, y, 5, 200), 3)
    for method in SOLVERS:
        ours = best_time(lambda m=method: fregre.fregre_bootstrap_ci(fit(m, curves, grid, y, 5)), 3)
        yield speed_row(f"{method}, 200 bootstrap refits", ours, "fdars lm", theirs, 3)

    ours = best_time(partial(fit, "mm", curves, grid, y, 5))
    design = sm.add_constant(PCA(5).fit_transform(curves))
    from statsmodels.robust.resistant_linear_model import RLMDetSMM

    theirs = peer_time(lambda: RLMDetSMM(y, design).fit())
    yield speed_row("mm, 200 × 100", ours, "RLMDetSMM", theirs, 30)
    if shutil.which("Rscript"):
        yield speed_row("mm, 200 × 100", ours, "R prcomp and lmrob", lmrob_time(curves, y))


def lmrob_time(curves, y):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.txt"
        np.savetxt(path, np.column_stack([y, curves]))
        script = Path(__file__).with_name("lmrob.R")
        return float(subprocess.check_output(["Rscript", script, path]))


def rows():
    for section in (small_fits, large_fits, flat_spectra, interfaces, refits):
        yield from section()


if __name__ == "__main__":
    print_rows(rows())
