"""Curves on disk and in Dask give the fit that they give in memory."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from fregre import fdata, fregre_huber, fregre_lm, fregre_robust
from tests.samples import bands

DATA = bands(n=60_000, grid=np.linspace(900, 1700, 200))
EXPECTED = fregre_huber(DATA.fd, DATA.bad, ncomp=5)


def assert_same_fit(curves):
    fd = fdata(curves, DATA.grid)
    fit = fregre_huber(fd, DATA.bad, ncomp=5)
    assert_allclose(fit.fitted_values, EXPECTED.fitted_values, atol=1e-8)
    assert_allclose(fit.predict(fd), EXPECTED.fitted_values, atol=1e-8)
    assert_allclose(fit.outliers().iloc[:, :4], EXPECTED.outliers().iloc[:, :4], atol=1e-6)


@pytest.fixture(autouse=True)
def no_file_is_small(monkeypatch):
    monkeypatch.setattr("fregre.numerics.linalg.blocks.LOADABLE_BYTES", 0)


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    path = tmp_path_factory.mktemp("curves") / "curves.npy"
    np.save(path, DATA.curves)
    return np.load(path, mmap_mode="r")


def test_memmap(on_disk):
    assert_same_fit(on_disk)


def test_dask_on_a_local_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        chunks = [client.scatter(part) for part in np.array_split(DATA.curves, 4)]
        parts = [da.from_delayed(chunk, (15_000, 200), float) for chunk in chunks]
        assert_same_fit(da.concatenate(parts).rechunk((20_000, 120)))


@pytest.mark.parametrize("kind", ["float64", "float32", "memmap"])
def test_the_curves_are_never_copied_whole(kind, on_disk):
    curves = on_disk if kind == "memmap" else DATA.curves.astype(kind)
    tracemalloc.start()
    fregre_huber(fdata(curves, DATA.grid), DATA.bad, ncomp=5).predict(curves)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.35 * curves.nbytes


@pytest.mark.parametrize("function", [fregre_lm, fregre_huber])
def test_the_search_gives_what_it_gives_in_memory(function, on_disk):
    rows = slice(8000, 14_000)
    weights = 1 + np.arange(6000) % 3 if function is fregre_lm else None
    expected = function(DATA.curves[rows], DATA.bad[rows], ncomp="cv", weights=weights)
    for curves in (on_disk[rows], da.from_array(DATA.curves[rows], (2500, 120))):
        fit = function(curves, DATA.bad[rows], ncomp="cv", weights=weights)
        assert fit.ncomp == expected.ncomp
        assert_allclose(fit.fitted_values, expected.fitted_values, atol=1e-8)
        assert_allclose(fit.glance()["rmsecv"], expected.glance()["rmsecv"])


def test_replicates_are_found_in_a_dask_array():
    rows = np.repeat(np.arange(60), 2)
    curves, y = DATA.curves[rows], DATA.y[rows]
    fit = fregre_lm(da.from_array(curves, (50, 200)), y, ncomp="cv")
    assert len(set(fit.groups)) == 60
    assert_allclose(fit.fitted_values, fregre_lm(curves, y, ncomp="cv").fitted_values, atol=1e-8)


def test_the_search_holds_coordinates_and_not_curves(tmp_path):
    data = bands(n=20_000, grid=np.linspace(900, 1700, 600))
    np.save(tmp_path / "curves.npy", data.curves)
    curves = np.load(tmp_path / "curves.npy", mmap_mode="r")
    tracemalloc.start()
    fregre_lm("y ~ x", {"y": data.y, "x": fdata(curves, data.grid)}, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * curves.nbytes


def test_what_needs_memory_says_so(on_disk):
    for curves in (on_disk, da.from_array(on_disk)):
        with pytest.raises(ValueError, match=r"needs all curves in memory.* 96 MB"):
            fregre_lm(curves, DATA.y, fpca="spherical")
        with pytest.raises(ValueError, match=r"needs all curves in memory.* 96 MB"):
            fregre_robust(curves, DATA.y, ncomp=3)
