"""Prediction in bulk, memory, growth with the rows, curves on disk, and the import."""

import compileall
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from explainers import TWINS
from timing import Row, best_time, milliseconds, peak_bytes, peer_time, print_rows, simulate

import fregre
from fregre.sklearn import FregreRegressor

METHODS = ("lm", "l1", "huber", "quantile", "mm", "robust")


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def ceiling(work, ours, name, theirs, target, spell=milliseconds):
    return Row(work, spell(ours), f"{name}: {spell(theirs)}", ours / theirs, target, False)


def bulk_prediction():
    curves, grid, y = simulate(1_000_000, 100)
    fit = fregre.fregre_huber(fregre.fdata(curves[:500], grid), y[:500], ncomp=10)
    product = peer_time(partial(np.matmul, curves, grid))
    formula = fregre.fregre_huber("y ~ fpc(x, 10)", {"y": y[:500], "x": curves[:500]})
    adapter = FregreRegressor(ncomp=10).fit(curves[:500], y[:500])
    for name, work in {
        "predict": lambda: fit.predict(fregre.fdata(curves, grid)),
        "adapter predict": lambda: adapter.predict(curves),
        "formula predict": lambda: formula.predict({"x": curves}),
    }.items():
        yield ceiling(f"{name}, 1,000,000 × 100", best_time(work), "one product", product, 1.5)


def memory():
    curves, grid, y = simulate(100_000, 200)
    for data in (curves, curves.astype(np.float32)):
        for method in METHODS:
            function = getattr(fregre, f"fregre_{method}")
            function(data[:100], y[:100], ncomp=10)  # imports what it needs
            peak = peak_bytes(partial(function, fregre.fdata(data, grid), y, ncomp=10))
            work = f"memory of {method}, 100,000 × 200, {data.dtype}"
            yield ceiling(work, peak, "the curves", data.nbytes, 0.35, megabytes)


def calls(n):
    """The main calls whose work grows with the rows. The jackknife+ is quadratic by design."""
    curves, grid, y = simulate(n, 100)
    fd, quiet = fregre.fdata(curves, grid), {"progress": False}
    fit = fregre.fregre_huber(fd, y, ncomp=5)
    for method in METHODS:
        yield method, partial(getattr(fregre, f"fregre_{method}"), fd, y, ncomp=5)
    yield "spherical", partial(fregre.fregre_huber, fd, y, ncomp=5, fpca="spherical")
    table = {"y": y, "x": fd, "batch": np.resize(list("abc"), n)}
    yield "formula", partial(fregre.fregre_huber, "y ~ fpc(msc(x), 5) + batch", table)
    for step in (fregre.snv, fregre.msc, fregre.deriv, fregre.savgol, fregre.fill_missing):
        yield step.__name__, partial(step, fd)
    yield "cv", partial(fregre.fregre_cv, fd, y, k_range=(1, 10), **quiet)
    yield "bootstrap_ci", partial(fregre.fregre_bootstrap_ci, fit, 10, **quiet)
    yield "split conformal", partial(fregre.conformal_fregre_lm, fd, y, fd, **quiet)
    yield "CV+", partial(fregre.cv_conformal_regression, fd, y, fd, **quiet)
    yield "prediction intervals", partial(fit.predict, fd, interval="prediction")
    yield "outliers", fit.outliers
    for name in ("influence", "dfbetas", "loo", "vif"):
        yield name, partial(getattr(fregre, f"fregre_{name}"), fit)
    for name, _, arguments, _ in TWINS:
        arguments = {"n_boot": 10, **quiet} if "n_boot" in arguments else arguments
        yield name, partial(getattr(fregre, f"fregre_{name}"), fit, **arguments)


def growth():
    """A row for each function past the target, and one for the worst of the rest."""
    small, large = dict(calls(10_000)), dict(calls(100_000))
    for kind, measure, spell in (
        ("time", partial(best_time, seconds=0.2), milliseconds),
        ("memory", peak_bytes, megabytes),
    ):
        table = [
            ceiling(
                f"{kind} of {name}, 100,000 rows",
                measure(large[name]),
                "10,000 rows",
                measure(small[name]),
                12,
                spell,
            )
            for name in small
        ]
        met = sorted((row for row in table if row.met), key=lambda row: row.ratio)
        yield from (row for row in table if not row.met)
        yield replace(met[-1], work=f"{met[-1].work} (the worst of the other {len(met)})")


def on_disk():
    import dask.array

    n, m, block = 1_000_000, 500, 20_000
    with tempfile.TemporaryDirectory() as folder:
        curves, y = np.memmap(Path(folder) / "curves", np.float64, "w+", shape=(n, m)), np.empty(n)
        for start in range(0, n, block):
            curves[start : start + block], grid, y[start : start + block] = simulate(
                block, m, start
            )
        # Dask would copy the whole file in from_array, so each chunk is a view of it instead.
        chunks = [
            dask.delayed(curves[start : start + block], name=f"rows{start}")
            for start in range(0, n, block)
        ]
        lazy = dask.array.concatenate(
            [dask.array.from_delayed(c, (block, m), float) for c in chunks]
        )
        for name, data in {"a memmap": curves, "Dask": lazy}.items():
            started = time.perf_counter()
            peak = peak_bytes(partial(fregre.fregre_huber, fregre.fdata(data, grid), y, ncomp=10))
            work = f"memory of huber, 4 GB in {name} ({time.perf_counter() - started:.0f} s)"
            yield ceiling(work, peak, "the limit", 1e9, 1, megabytes)


def importing():
    # As pip does when it installs.
    compileall.compile_dir(Path(fregre.__file__).parent, quiet=1)
    ours, theirs = (
        best_time(partial(subprocess.check_call, [sys.executable, "-c", f"import {names}"]), 3)
        for names in ("fregre", "numpy, scipy.linalg, pandas")
    )
    yield ceiling("import fregre", ours, "numpy, scipy.linalg, pandas", theirs, 1.2)


def rows():
    for section in (bulk_prediction, memory, growth, on_disk, importing):
        yield from section()


if __name__ == "__main__":
    print_rows(rows())
