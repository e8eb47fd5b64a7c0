from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson
from scipy.signal import savgol_filter

import fregre
from fregre import cut_range, deriv, fdata, fdata_cen, fill_missing, msc, savgol, select_range, snv
from fregre.curves.steps import Step
from fregre.numerics.linalg.blocks import is_lazy
from tests.samples import reference

R = reference("curves")
GRID = np.linspace(900, 1700, 41)
X = np.sin(GRID / 90) + np.random.default_rng(0).normal(2, 0.1, size=(8, 41))
FD = fdata(X, GRID)
STEPS = [snv, msc, fdata_cen, deriv, savgol, partial(savgol, deriv=2), fill_missing]


def test_snv_and_msc_agree_with_r():
    assert_allclose(snv(R["X"]).data, R["snv"], rtol=1e-12)
    assert_allclose(msc(R["X"]).data, R["msc"], rtol=1e-12)
    assert_allclose(fdata(R["X"]).summary().sd, R["sd"], rtol=1e-12)


@pytest.mark.parametrize(
    ("window", "degree", "order"), [(11, 3, 0), (11, 3, 2), (5, 2, 1), (1, 0, 0), (41, 6, 3)]
)
def test_savgol_agrees_with_scipy(window, degree, order):
    expected = savgol_filter(X, window, degree, order, delta=20)
    result = savgol(FD, window, degree, order).data
    assert_allclose(result, expected, atol=1e-9 * np.abs(expected).max())


def test_derivatives_on_uneven_grids():
    grid = np.geomspace(1, 30, 25)
    assert_allclose(savgol(fdata(grid**3, grid), 7, 3, 2).data[0], 6 * grid)
    assert_allclose(deriv(fdata([0, 1, 9, 16], [0, 1, 3, 4])).data, [[1, 3, 5, 7]])
    assert_allclose(deriv(FD, 2).data, np.gradient(np.gradient(X, 20, axis=1), 20, axis=1))
    assert_array_equal(deriv(FD, 0).data, X)


@pytest.mark.parametrize("step", [partial(deriv, nderiv=2), savgol, fill_missing])
def test_nothing_crosses_a_gap(step):
    fd = fdata(X, GRID)
    fd.data[0, 22] = np.nan
    sides = [step(select_range(fd, *ends)).data for ends in ((900, 1350), (1461, 1700))]
    assert_allclose(step(cut_range(fd, 1350, 1460)).data, np.hstack(sides))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(STEPS), st.permutations(range(41)), st.sampled_from([1e-8, 1.0, 1e6]))
def test_column_order_and_units_do_not_matter(step, order, unit):
    result = step(fdata(X[:, order] * unit, GRID[order])).data / (1 if step is snv else unit)
    assert_allclose(result, step(FD).data[:, order], atol=1e-12)


@pytest.mark.parametrize("step", STEPS[:-1])
def test_an_incomplete_curve_affects_no_other(step):
    table = pd.DataFrame(X, list("abcdefgh"), GRID).assign(fat=1.0)
    table.iloc[0, 1] = np.nan
    result = step(table)
    assert np.isnan(result.data[0]).any()
    assert_allclose(result.data[1:], step(FD[1:]).data)
    assert list(result.id) == list(result.index) == list(result.metadata.index) == list("abcdefgh")


@pytest.mark.parametrize("step", [msc, fdata_cen])
def test_what_is_learned_can_be_replayed(step):
    learned = Step.restore(Step(step.__name__).learn(FD).state())
    assert_allclose(learned.apply(FD[0]).data, step(FD).data[:1])
    assert_allclose(
        step(FD[0, ::-1], **dict.fromkeys(learned.learned, FD.mean())).data, step(FD).data[:1, ::-1]
    )


def test_fill_missing_agrees_with_numpy():
    holes = np.random.default_rng(1).uniform(size=X.shape) < 0.5
    holes[0], holes[1] = True, False
    grid = np.geomspace(1, 9, 41)
    filled = fill_missing(fdata(np.where(holes, np.nan, X), grid)).data
    assert np.isnan(filled[0]).all()
    for result, curve, known in zip(filled[1:], X[1:], ~holes[1:], strict=True):
        assert_allclose(result, np.interp(grid, grid[known], curve[known]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: snv([[1, 2, 3], [0.1, 0.1, 0.1]]), "row 1 .*flat"),
        (lambda: snv([[1, 2, np.inf]]), "infinite"),
        (lambda: msc([[1, 2, 4], [0, 0, 0]]), "row 1 .*flat"),
        (lambda: msc(FD, np.ones(41)), "flat"),
        (lambda: msc(FD, FD), "one curve"),
        (lambda: fdata_cen([[1, np.nan], [np.nan, 2]]), "complete"),
        (lambda: savgol(FD, 10), "odd"),
        (lambda: savgol(FD, 5, 5), "polyorder"),
        (lambda: savgol(FD, deriv=4), "deriv"),
        (lambda: savgol(cut_range(FD, 1000, 1100)), "from 900 to 980"),
        (lambda: deriv(FD, 41), "nderiv"),
        (lambda: select_range(FD, 0, 10), "No grid point"),
        (lambda: cut_range(FD, 0, 2000), "whole grid"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_cut_that_leaves_no_visible_gap_warns():
    with pytest.warns(fregre.FregreWarning, match="bridge"):
        cut_range(fdata(np.ones(6), [0, 1, 4, 5, 6, 10]), 5, 5)


def test_integrals_agree_with_scipy():
    assert_allclose(fregre.int_simpson(FD[:, ::-1]), simpson(X, x=GRID))
    products = simpson(X[:, None] * X[:2], x=GRID)
    assert_allclose(fregre.inprod_fdata(FD, FD[:2, ::-1]), products)
    assert list(fregre.int_simpson(pd.DataFrame(X[:2], ["a", "b"], GRID)).index) == ["a", "b"]


@pytest.fixture(params=["memmap", "dask"])
def lazy(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fregre.numerics.linalg.blocks.LOADABLE_BYTES", 0)
    if request.param == "dask":
        return fdata(da.from_array(X, chunks=(3, 20)), GRID)
    np.save(tmp_path / "curves.npy", X)
    return fdata(np.load(tmp_path / "curves.npy", mmap_mode="r"), GRID)


def test_lazy_curves_stay_lazy(lazy):
    selections = [
        lambda fd: fd[2:5],
        lambda fd: fd[[5, 1]],
        lambda fd: cut_range(fd, 1300, 1400),
        lambda fd: fd.resample(GRID[1:] - 5),
    ]
    for step in STEPS + selections:
        result = step(lazy).data
        assert is_lazy(result)
        assert_allclose(np.asarray(result), step(FD).data, atol=1e-12)
    assert repr(lazy.summary()) == repr(FD.summary())
    assert_allclose(lazy.mean().data, FD.mean().data)
    assert_allclose(fregre.int_simpson(lazy), fregre.int_simpson(FD))
    assert_allclose(fregre.inprod_fdata(FD[:2], lazy), fregre.inprod_fdata(FD[:2], FD))
    for load in (lazy.to_frame, lazy.to_series, lazy.plot):
        with pytest.raises(ValueError, match="in memory"):
            load()
