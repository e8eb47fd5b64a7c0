"""Each correction against its definition, written out curve by curve."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import fregre
from fregre import (
    absorbance,
    baseline,
    detrend,
    emsc,
    fdata,
    kennard_stone,
    mean_replicates,
    splice,
)

RANDOM = np.random.default_rng(0)
GRID = np.arange(900.0, 1500, 10)
PEAKS = np.exp(-(((GRID - np.array([[1000], [1150], [1380]])) / 25) ** 2))
AMOUNTS = RANDOM.uniform(0.5, 1, (30, 3))
X = AMOUNTS @ PEAKS + RANDOM.uniform(1, 2, (30, 1)) * GRID / 1e3 + RANDOM.normal(0, 0.01, (30, 60))
FD = fdata(X, GRID)
METHODS = ["asls", "arpls", "modpoly", "imodpoly", "rubberband"]
STEPS = [detrend, emsc, partial(splice, at=[1090, 1300])]
STEPS += [partial(baseline, method=method) for method in METHODS]


def test_detrend_leaves_the_residuals_of_a_polynomial():
    grid = np.geomspace(400, 2500, 60)
    for order in (0, 1, 2, 4):
        expected = [x - np.polynomial.Polynomial.fit(grid, x, order)(grid) for x in X]
        assert_allclose(detrend(fdata(X, grid), order).data, expected, atol=1e-12)


def test_emsc_is_its_regression():
    unwanted = np.column_stack([np.vander(GRID / 1e3, 3), PEAKS[2]])
    amounts = np.linalg.lstsq(np.column_stack([X.mean(axis=0), unwanted]), X.T)[0]
    expected = ((X.T - unwanted @ amounts[1:]) / amounts[0]).T
    assert_allclose(emsc(FD, interferents=fdata(1e-9 * PEAKS[2], GRID)[:, ::-1]).data, expected)
    assert_allclose(emsc(FD, polyorder=0).data, fregre.msc(FD).data)


def test_splice_meets_a_line_through_the_middle_detector():
    expected = X.copy()
    for x in expected:
        x[:20] -= x[19] - np.polyval(np.polyfit(GRID[20:30], x[20:30], 1), GRID[19])
        x[41:] -= x[41] - np.polyval(np.polyfit(GRID[31:41], x[31:41], 1), GRID[41])
    assert_allclose(splice(FD, [1090, 1300]).data, expected)
    stepped = GRID + np.repeat([5, 0, -7, 3], 15)
    assert_allclose(splice(fdata(stepped, GRID), [1345, 1040, 1190]).data[0], GRID)


@pytest.mark.parametrize("way", [1, -1])
def test_splice_makes_one_grid_of_overlapping_detectors(way):
    low, high = np.arange(950, 1011, 4), np.arange(972, 1101, 4)
    joined = splice(fdata(np.r_[low + 9, high][::way], np.r_[low, high][::way]))
    assert_array_equal(joined.argvals, np.r_[low[low < 972], high][::way])
    assert_allclose(joined.data[0], joined.argvals)


def test_asls_is_the_fixed_point_of_its_weights():
    above = baseline(FD[0], lam=1e4, p=0.05).data[0]
    weights, bends = np.where(above > 0, 0.05, 0.95), np.diff(np.eye(60), 2, axis=0)
    line = np.linalg.solve(np.diag(weights) + 1e4 * bends.T @ bends, weights * X[0])
    assert_allclose(above, X[0] - line, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_a_baseline_leaves_the_peaks(method):
    assert np.abs(baseline(FD, method).data - AMOUNTS @ PEAKS).mean() < 0.04
    assert_array_equal(baseline([[2.0] * 9], method).data, 0)
    sides = [baseline(FD[:2, part], method).data for part in (slice(30), slice(35, None))]
    assert_allclose(baseline(fregre.cut_range(FD[:2], 1200, 1240), method).data, np.hstack(sides))


@pytest.mark.parametrize("step", STEPS)
def test_units_and_column_order_do_not_matter(step):
    order, given = RANDOM.permutation(60), 1e-9 * X[:4]
    given.flags.writeable = False
    result = step(fdata(given[:, order], GRID[order])).data * 1e9
    assert_allclose(result, step(FD[:4]).data[:, order], atol=1e-7)


@pytest.mark.parametrize(
    ("term", "bad"),
    [
        ("absorbance(x)", 0.0),
        ("emsc(x)", 2.0),
        ("snv(detrend(x))", np.nan),
        ("emsc(splice(x, 1090), polyorder=1)", 3.0),
        ("msc(baseline(x, 'arpls', lam=1e4))", 3.0),
    ],
)
def test_in_a_formula_one_bad_scan_affects_only_its_row(term, bad):
    fit = fregre.fregre_lm(f"y ~ fpc({term}, 3)", {"y": AMOUNTS[:, 0], "x": FD})
    new = fdata(np.vstack([X[:2], np.full(60, bad), X[3]]), GRID)
    expected = np.where(np.arange(4) == 2, np.nan, np.asarray(fit.fitted_values)[:4])
    assert_allclose(fit.predict({"x": new}), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: absorbance(fdata([[1, 2], [1, -1]], id=["a", "b"])), "id b: .*0 or less"),
        (lambda: detrend([[1, 2, np.inf, 4]]), "infinite"),
        (lambda: detrend([[1, 2, 3]]), "polyorder"),
        (lambda: emsc(FD, GRID**2), "Nothing is left"),
        (lambda: splice(FD), "at must hold"),
        (lambda: splice(FD, 1830), "at must hold"),
        (lambda: splice(fregre.cut_range(FD, 1100, 1200), 1090), "without a gap"),
        (lambda: baseline(FD, "__class__"), "method must be"),
        (lambda: baseline(FD, "modpoly", lam=1), "no setting lam"),
        (lambda: kennard_stone(FD, 31), "size"),
        (lambda: kennard_stone([[1, 2], [3, np.nan]], 1), "row 1"),
        (lambda: mean_replicates(FD), "groups="),
        (lambda: mean_replicates(FD, "batch"), "not in the metadata"),
        (lambda: fregre.savgol(np.ones(30_000), 29_999), "too wide"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("step", [fregre.snv, fregre.msc, fregre.deriv, absorbance, emsc])
def test_too_many_curves_are_refused_before_any_is_treated(step):
    with pytest.raises(ValueError, match=r"3\.5 GB"):
        step(np.broadcast_to(np.arange(21_000.0), (21_000, 21_000)))


@pytest.mark.parametrize("seed", range(4))
def test_kennard_stone_adds_the_furthest_sample(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(600, 4)) ** (1 + seed % 2) @ random.normal(size=(4, 4))
    if seed == 2:
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    for ncomp, metric in ((None, "euclidean"), (4, "mahalanobis")):
        apart, rows = squareform(pdist(points, metric)), kennard_stone(points, 12, ncomp=ncomp)
        assert apart[rows[0], rows[1]] == apart.max()
        assert all(rows[k] == apart[rows[:k]].min(axis=0).argmax() for k in range(2, 12))
    order = random.permutation(600)
    assert_array_equal(order[kennard_stone(1e-6 * points[order], 12)], kennard_stone(points, 12))


def test_kennard_stone_chooses_no_sample_twice():
    assert sorted(kennard_stone(np.ones((4, 3)), 4)) == [0, 1, 2, 3]


def test_mean_replicates_agrees_with_pandas():
    table = pd.DataFrame(X, columns=GRID).assign(sample=np.tile(np.arange(110, 100, -1), 3))
    table = table.assign(fat=AMOUNTS[:, 0], day=["mon"] * 29 + ["tue"])
    table.iloc[0, :60] = np.nan
    expected = table.drop(columns="day").groupby("sample", sort=False).mean()
    for groups in (None, "sample", table["sample"][::-1], list(table["sample"])):
        means = mean_replicates(table, groups)
        assert_allclose(means.data, expected[GRID])
        assert_allclose(means.metadata["fat"], expected["fat"])
        assert list(means.id) == list(map(str, expected.index))
        assert means.metadata["day"].isna().tolist() == [False] * 9 + [True]
    assert fregre.fregre_lm("fat ~ fpc(x, 2)", means).nobs == 10


CALLS = {
    "cut_range": (1000, 1100),
    "select_range": (1000, 1100),
    "splice": (1090,),
    "kennard_stone": (3,),
}


@pytest.mark.parametrize("name", sorted(set(fregre.curves.__all__) - {"FData", "read_curves"}))
def test_no_call_changes_its_arguments(name):
    table = pd.DataFrame(X[:10], columns=GRID).assign(sample=list("abcde") * 2, fat=AMOUNTS[:10, 0])
    before, curves = table.copy(), fdata(table)
    for given in (table, curves):
        result = getattr(fregre, name)(given, *CALLS.get(name, ()))
        if isinstance(result, fregre.FData):
            result.data[:], result.argvals[:], result.names["xlab"] = 0, 0, "edited"
            if result.metadata is not None:
                result.metadata.loc[:, "fat"] = 0.0
    assert table.equals(before)
    assert curves.to_frame().equals(fdata(before).to_frame())
    assert curves.names["xlab"] == "t"
