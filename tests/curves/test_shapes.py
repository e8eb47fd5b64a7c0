"""Tables are judged by their structure, and every remedy that a message offers works."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import fdata

RANDOM = np.random.default_rng(0)
GRID = np.arange(900, 1400, 10)
PEAKS = np.exp(-(((GRID - np.array([[1000], [1150], [1300]])) / 60) ** 2))
X = (RANDOM.uniform(size=(60, 3)) @ PEAKS + RANDOM.normal(0, 1e-3, (60, 50))).round(6)
Y = RANDOM.normal(size=60).round(3)


def read(table, index=False, **options):
    text = table if isinstance(table, str) else table.to_csv(index=index)
    return pd.read_csv(io.StringIO(text), **options)


def refusal(table):
    with pytest.raises(ValueError) as caught:
        fdata(table)
    return str(caught.value)


def follow(table):
    """Run the call that the error offers."""
    call = re.search(r"fdata\(table.*?\.T\)", refusal(table))[0]
    return eval(call, {"fdata": fdata, "table": table})


def in_columns(values, header="wl", pattern="S{}", grid=GRID):
    table = pd.DataFrame(values.T, columns=[pattern.format(k + 1) for k in range(len(values))])
    table.insert(0, header, grid)
    return table


@pytest.mark.parametrize("counter", [False, True])
@pytest.mark.parametrize("count", [1, 2, 12, 60])
@pytest.mark.parametrize("header", ["wl", "", "ppm", "time"])
@pytest.mark.parametrize("pattern", ["S{}", "{}", "soil {} dry"])
def test_a_curve_in_each_column(pattern, header, count, counter):
    fd = follow(read(in_columns(X[:count], header, pattern), index=counter))
    assert_array_equal(fd.data, X[:count])
    assert_array_equal(fd.argvals, GRID)


@pytest.mark.parametrize(
    "grid", [GRID[::-1], np.arange(350, 400), 1e7 / GRID, np.arange(50) / 4, np.arange(50) + 1]
)
def test_any_grid_down_the_rows(grid):
    table = in_columns(X[:12], grid=grid)
    for form in (table, table.set_index("wl"), table.assign(unit="nm"), table.iloc[:, ::-1]):
        assert_allclose(follow(form).argvals, grid)


@pytest.mark.parametrize("pattern", ["{} nm", "X{}"])
def test_a_grid_of_text_down_the_rows(pattern):
    table = in_columns(X[:12], grid=[pattern.format(point) for point in GRID])
    for form in (table, table.set_index("wl"), table.rename(columns={"wl": "id"})):
        assert_array_equal(follow(form).argvals, GRID)


def test_a_table_that_was_turned_with_its_response():
    fd = follow(read(pd.DataFrame(X[:12], columns=GRID).assign(fat=Y[:12]).T, index=True))
    assert_array_equal(fd.data, X[:12])
    assert_array_equal(fd.metadata["fat"], Y[:12])


@pytest.mark.parametrize("pattern", ["{}", "{} min"])
def test_a_table_that_is_smooth_both_ways(pattern):
    times = np.arange(1, 9) / 2
    values = np.outer(times, PEAKS[0]) + PEAKS[1]
    table = in_columns(values).set_axis(["wl", *map(pattern.format, times)], axis=1)
    assert_array_equal(follow(table).data, values)
    drifting = np.outer(np.sqrt(np.arange(200)), PEAKS[0]) + RANDOM.normal(0, 1e-3, (200, 50))
    stream = pd.DataFrame(drifting, columns=GRID).assign(time=np.arange(200) * 5)
    assert_array_equal(fdata(stream).data, drifting)


def test_samples_in_columns_may_come_in_sets():
    names = ["wl", *(f"{kind}_{k}" for kind in "AB" for k in range(6))]
    assert_array_equal(follow(in_columns(X[:12]).set_axis(names, axis=1)).data, X[:12])
    assert "two sets" in refusal(
        pd.DataFrame(X, columns=[f"{kind}{k}" for kind in "AB" for k in GRID[:25]]).assign(
            time=np.arange(60) * 5
        )
    )


def test_samples_in_columns_need_not_be_smooth_or_numbered_in_turn():
    noise = RANDOM.normal(size=(12, 50))
    assert_array_equal(follow(in_columns(noise)).data, noise)
    named = in_columns(X[:4]).set_axis(["wl", "A17", "A4", "A230", "A9"], axis=1)
    assert list(follow(named).id) == ["A17", "A4", "A230", "A9"]


@pytest.mark.parametrize("count", [1, 12])
def test_samples_in_columns_without_a_header(count):
    text = in_columns(X[:count]).to_csv(index=False, header=False)
    assert "header=None" in refusal(read(text))
    assert_array_equal(follow(read(text, header=None)).data, X[:count])


@pytest.mark.parametrize("headers", [GRID, range(1, 51), [f"V{k}" for k in range(1, 51)]])
@pytest.mark.parametrize("ordered", [np.arange(60) + 1, np.arange(60) * 2.5, np.sort(Y)])
def test_a_column_in_order_beside_real_curves_is_metadata(headers, ordered):
    table = pd.DataFrame(X, columns=headers).assign(wavelength=ordered)
    assert_array_equal(fdata(read(table)).data, X)


def test_a_counter_that_was_transposed_with_the_curves():
    table = read(in_columns(X[:12]), index=True).set_index("wl").T
    assert "'Unnamed: 0' looks like a header or a counter" in refusal(table)


@pytest.mark.parametrize("scalars", [{}, {"fat": Y}, {"name": [f"n{k}" for k in range(60)]}])
@pytest.mark.parametrize(
    "second",
    [(1e7 / GRID).round(), GRID / 1000, np.arange(50), 1239.84 / GRID, ["nm"] * 50, GRID],
)
def test_a_second_row_of_headers(second, scalars):
    header, body = (
        pd.DataFrame(X, columns=GRID).assign(**scalars).to_csv(index=False).split("\n", 1)
    )
    text = "\n".join([header, ",".join([*map(str, second), *[""] * len(scalars)]), body])
    assert "skiprows=[1]" in refusal(read(text))
    assert_array_equal(fdata(read(text, skiprows=[1])).data, X)


def test_a_straight_curve_with_a_response_is_a_sample():
    values = np.vstack([np.linspace(0, 1, 50), X[1:-1], np.linspace(0, 500, 50)])
    assert_array_equal(fdata(pd.DataFrame(values, columns=GRID).assign(fat=Y)).data, values)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_two_rows_of_headers_with_one_grid(rows):
    lines = [",".join(["fat", *map(str, GRID)]), ",".join(["", *["nm"] * 50])][rows]
    body = pd.DataFrame(np.column_stack([Y, X])).to_csv(index=False, header=False)
    fd = fdata(read("\n".join([*lines, body]), header=[0, 1]))
    assert_array_equal(fd.argvals, GRID)
    assert_array_equal(fd.metadata["fat"], Y)


def test_rows_that_sum_up_the_others():
    table = pd.DataFrame(X, columns=GRID)
    summed = pd.concat([table, table.agg(["mean", "std"])], ignore_index=True)
    message = refusal(summed)
    assert "Row 60 is the mean" in message
    kept = eval(re.search(r"table\.loc\[.*?\]", message)[0], {"table": summed})
    assert_array_equal(fdata(kept).data, X)
    assert len(fdata(table.set_axis([*range(59), "Mean"]))) == 60


def test_numbered_metadata_beside_the_curves():
    names = ["oc_usda.c1005_w.pct", "clay_usda.a1395_w.pct", *(f"C{k}_0" for k in range(12, 20))]
    table = pd.DataFrame(X, columns=[f"scan_visnir.{point}_ref" for point in GRID])
    fd = fdata(table.assign(**dict.fromkeys(names, Y)))
    assert_array_equal(fd.argvals, GRID)
    assert list(fd.metadata) == names
    assert fd.origin == "the 50 columns scan_visnir.900_ref to scan_visnir.1390_ref"
    assert fregre.snv(fd[:3]).origin == fd.origin


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_columns_changes_nothing(seed):
    random = np.random.default_rng(seed)
    keep = np.ones(50, bool) if seed % 2 else (GRID < 1100) | (GRID > 1190)
    pattern = ["{}", "X{}", "d1.{}", "{} nm", "x{}_5"][seed % 5]
    table = pd.DataFrame(X[:, keep], columns=[pattern.format(point) for point in GRID[keep]])
    table = read(table.assign(fat=Y, Na2O=-Y, time=np.arange(60) * 5, sample=Y.argsort()), True)
    before = table.copy()
    ours, theirs = fdata(table), fdata(table.iloc[:, random.permutation(table.shape[1])])
    assert_array_equal(theirs.data[:, np.argsort(theirs.argvals)], ours.data)
    assert_array_equal(np.sort(theirs.argvals), ours.argvals)
    assert_array_equal(theirs.id, ours.id)
    assert theirs.metadata[list(ours.metadata)].equals(ours.metadata)
    assert_allclose(fregre.int_simpson(theirs), fregre.int_simpson(ours))
    assert table.equals(before)
    if seed < 4:
        fits = [fregre.fregre_lm("fat ~ fpc(savgol(x), 3) + time", fd) for fd in (ours, theirs)]
        assert_allclose(*(fit.predict(theirs) for fit in fits))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("second", [np.arange(972, 1101, 4), np.arange(1003, 1200, 6.3)])
def test_two_detectors_that_overlap_are_two_stretches(second, way):
    first = np.arange(950, 1011, 4)
    grid, values = np.r_[first, second], np.r_[first / 100, second / 100 + 0.5]
    fd = fdata(pd.DataFrame([values[::way]], columns=grid[::way]))
    assert f"Overlaps: {second[0]:g} to 1010" in repr(fd)
    assert_allclose(fregre.deriv(fd).data, 0.01)
    assert_allclose(fregre.savgol(fd, deriv=1).data, 0.01)
    for across_gaps in (False, True):
        assert_allclose(fd.resample([1005, 1050], across_gaps=across_gaps).data, [[10.05, 11]])


def test_two_detectors_that_share_grid_values_are_named():
    table = pd.DataFrame(np.ones((2, 96)), columns=np.r_[950:1011:2, 972:1101:2])
    assert re.search("972.* 1010, as where two detectors overlap", refusal(table))
    assert re.search("'972.1'.*two detectors overlap", refusal(read(table)))


@pytest.mark.parametrize(
    "other",
    [GRID + 3e-7, GRID * (1 - 3e-7), GRID + 3e-7 * (GRID % 20), [f"{point}.0" for point in GRID]],
)
def test_joined_tables_on_all_but_the_same_grid(other):
    parts = [pd.DataFrame(X[:40], columns=GRID * 1.0), pd.DataFrame(X[40:], columns=other)]
    fd = fdata(pd.concat(parts, ignore_index=True).assign(fat=Y))
    assert_array_equal(fd.data, X)
    assert_array_equal(fd.argvals, GRID)
    long = pd.concat(fdata(part).to_frame(long=True) for part in parts)
    assert_array_equal(fdata(long.assign(id=np.repeat(range(60), 50))).data, X)


def test_joined_tables_on_different_grids():
    parts = [pd.DataFrame(X[:40], columns=GRID), pd.DataFrame(X[40:], columns=GRID + 0.05)]
    assert "different grids" in refusal(pd.concat(parts))
    a, b = map(fdata, parts)
    assert_allclose(fdata([a, b.resample(a.argvals)]).data, X, atol=1e-3)
