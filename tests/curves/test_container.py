import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fregre import FregreWarning, cut_range, fdata
from fregre.curves import match_grid

GRID = np.linspace(900, 1700, 34)
X = np.random.default_rng(0).normal(size=(6, 34))


@pytest.fixture
def fd():
    return fdata(X, GRID, metadata={"fat": np.arange(6.0), "<b>": list("aabbcc")})


def test_defaults_are_those_of_r():
    fd = fdata([1, 2, 4])
    assert (fd.shape, len(fd), fd.data.dtype) == ((1, 3), 1, np.float64)
    assert (fd.argvals.tolist(), fd.rangeval.tolist()) == ([1, 2, 3], [1, 3])
    assert fd.names == {"main": "", "xlab": "t", "ylab": "X(t)"}
    assert (list(fd.id), fd.metadata, fd.index, fd.fdata2d) == (["obs_1"], None, None, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mdata": np.ones((2, 3, 4))}, "row per curve"),
        ({"mdata": np.ones((0, 3))}, "empty"),
        ({"mdata": []}, "empty"),
        ({"mdata": X + 1j}, "complex"),
        ({"mdata": [["1,5", "2"]]}, "1,5"),
        ({"mdata": [[1, 2], [3]]}, "differ in length"),
        ({"mdata": "spectra.csv"}, "read_csv"),
        ({"mdata": X.T, "argvals": GRID}, "Transpose"),
        ({"mdata": [1, 2, 3], "argvals": [5, 7, 5]}, "repeats the grid value 5"),
        ({"mdata": [1, 2, 3], "argvals": [5, np.nan, 6]}, "finite"),
        ({"mdata": X, "id": ["a"]}, "id has 1"),
        ({"mdata": X, "metadata": {"y": [1]}}, "metadata has 1"),
        ({"mdata": [1, 2], "id": ["a"], "metadata": {"id": ["b"]}}, "must equal id"),
        ({"mdata": X, "rangeval": [0, 1]}, "enclose"),
        ({"mdata": X, "names": ["a"]}, "names must"),
        ({"mdata": X, "fdata2d": True}, "surfaces"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fdata(**arguments)


def test_small_input_is_copied_and_large_input_is_not(fd):
    assert not np.shares_memory(fd.data, X)
    assert not np.shares_memory(fd[:2].data, fd.data)
    large = np.zeros((11_000, 100), dtype=np.float32)
    held = fdata(large).data
    assert np.shares_memory(held, large)
    assert large.flags.writeable
    assert not held.flags.writeable


def test_masked_points_are_missing():
    assert_array_equal(fdata(np.ma.masked_equal([[1, -999]], -999)).data, [[1, np.nan]])


@pytest.mark.parametrize("key", [[1, 3], slice(1, 5, 2), [1, -3], np.isin(range(6), [1, 3])])
def test_subsets_keep_ids_and_metadata(fd, key):
    part = fd[key, [4, 2]]
    assert_array_equal(part.data, X[[1, 3]][:, [4, 2]])
    assert_array_equal(part.rangeval, GRID[[2, 4]])
    assert list(part.id) == ["obs_2", "obs_4"]
    assert list(part[::-1][0].id) == ["obs_4"]
    assert list(part.metadata["fat"]) == [1, 3]


def test_a_boolean_series_is_aligned(fd):
    assert list(fd[(fd.metadata["fat"] > 3)[::-1]].id) == ["obs_5", "obs_6"]
    with pytest.raises(ValueError, match="index of the mask"):
        fd[pd.Series(True, index=range(1, 7))]


@pytest.mark.parametrize("key", [6, [True], "fat", 1.5, (0, [1, 1]), (0, slice(900.0, 950.0))])
def test_bad_keys(fd, key):
    with pytest.raises((IndexError, TypeError, ValueError)):
        fd[key]


def test_arithmetic_keeps_the_labels(fd):
    result = np.exp(2 * fd - fd.mean()[:, ::-1])
    assert_allclose(result.data, np.exp(2 * X - X.mean(axis=0)))
    assert_array_equal(result.argvals, GRID)
    assert result.metadata.equals(fd.metadata)
    assert not np.isnan(fd).any()


def test_printouts(fd):
    assert "Number of observations: 6" in repr(fd)
    assert "Gaps: " in repr(cut_range(fd, 1300, 1400))
    summary = fd.summary()
    assert_allclose(
        [summary.min, summary.max, summary.mean, summary.sd],
        [X.min(), X.max(), X.mean(), X.std(ddof=1)],
    )
    assert "<b>" not in fd._repr_html_() + summary._repr_html_()
    assert "Missing or infinite: 2, in 1" in str(fdata([[1, np.nan, np.inf]]).summary())
    assert repr(pickle.loads(pickle.dumps(fd))) == repr(fd)


def test_plot_breaks_lines_at_gaps(fd):
    from matplotlib.figure import Figure

    ax = cut_range(fd, 1300, 1400).plot("<b>", xlab="nm", ax=Figure().subplots())
    assert (len(ax.collections), ax.get_xlabel()) == (2, "nm")


def test_bare_curves_are_matched_without_a_copy():
    assert match_grid(X, GRID) is X
    assert match_grid(list(X[0]), GRID).shape == (1, 34)
    assert_array_equal(match_grid(pd.DataFrame(X), GRID), X)


@pytest.mark.parametrize("grid", [GRID, GRID.astype(np.float32), GRID.round(1), GRID.round()])
def test_labelled_curves_are_matched_by_value(grid):
    for order in (np.arange(34)[::-1], np.random.default_rng(0).permutation(34)):
        assert_array_equal(match_grid(fdata(X[:, order], grid[order]), GRID), X)
        assert_array_equal(match_grid(fdata(X, GRID), grid[order].astype(float)), X[:, order])


@pytest.mark.parametrize(
    "new",
    [X[:, :30], fdata(X), fdata(X, GRID + 0.3), fdata(X, GRID * 1.001), fdata(X, GRID)[:, 1:]],
)
def test_other_grids_are_refused(new):
    with pytest.raises(ValueError, match=r"34 points \(900.*resample"):
        match_grid(new, GRID)


def test_resample_is_linear_interpolation(fd):
    target = np.linspace(1700, 900, 46)
    expected = [np.interp(target, GRID, curve) for curve in X]
    assert_allclose(fd[:, ::-1].resample(target).data, expected)
    assert_array_equal(fdata([1, np.nan, 3]).resample([3, 1]).data, [[3, 1]])


def test_resample_invents_nothing_silently(fd):
    with pytest.raises(ValueError, match="nothing was measured"):
        fd.resample([800, 1000])
    with pytest.warns(FregreWarning, match="nearest"):
        assert_allclose(fd.resample(GRID - 5).data[:, 0], X[:, 0])
    cut = cut_range(fd, 1300, 1400)
    with pytest.raises(ValueError, match="across_gaps"):
        cut.resample(GRID)
    assert_allclose(
        cut.resample(GRID, across_gaps=True).data[0], np.interp(GRID, cut.argvals, cut.data[0])
    )
