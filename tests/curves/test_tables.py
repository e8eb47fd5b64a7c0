import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose, assert_array_equal

from fregre import fdata
from tests.samples import reference

REFERENCE = Path(__file__).parents[1] / "reference"
GRID = np.arange(940, 1100, 20)
X = (np.sin(GRID / 50) + np.random.default_rng(0).normal(2, 0.1, size=(5, 8))).round(4)
SCALARS = pd.DataFrame({"sample": list("abcde"), "batch": [1, 1, 2, 2, 3], "Na2O": X[:, 0] * 2})


def wide(headers=GRID):
    return pd.concat([SCALARS, pd.DataFrame(X, columns=headers)], axis=1)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


CSV = wide().to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines(keepends=True)


@pytest.mark.parametrize(
    "pattern",
    [
        "{}",
        " {} ",
        "X{}",
        "{} nm",
        "X{}.nm",
        "{},0",
        "{:.2f}",
        "{:,}",
        "{:,.1f}",
        "{} cm-1",
        "band-{}",
        "{:e}",
        "d1.{}",
        "sg2_{}",
        "NIR.1.{}",
        "2nd derivative {}",
        "cm-1 {}",
        "scan_visnir.{}_ref",
        "rep1_{}nm",
        "d1.{}.0",
    ],
)
def test_the_grid_is_read_from_headers(pattern):
    fd = fdata(wide([pattern.format(value) for value in GRID]))
    assert_array_equal(fd.argvals, GRID)
    assert_array_equal(fd.data, X)
    assert fd.metadata.equals(SCALARS)


@pytest.mark.parametrize(
    ("headers", "grid"),
    [
        (["900,5", "901", "901,5"], [900.5, 901, 901.5]),
        (["999.9", "1000", "1000.1", "1000.2"], [999.9, 1000, 1000.1, 1000.2]),
        (["-1", "0", "1"], [-1, 0, 1]),
        (["X.2", "X.1", "X0", "X1"], [-2, -1, 0, 1]),
        (["t0", "t1", "t2"], [0, 1, 2]),
        ([0, 1, 2], [1, 2, 3]),
        (["x908_1", "x914_3", "x920", "x926_7"], [908.1, 914.3, 920, 926.7]),
        (["x908_1", "x914_3", "x920_5"], [908.1, 914.3, 920.5]),
        (["X1.100", "X1.102", "X1.104"], [1.1, 1.102, 1.104]),
        (["t0.125", "t0.250", "t0.375"], [0.125, 0.25, 0.375]),
        (["um1.1", "um1.15", "um1.2"], [1.1, 1.15, 1.2]),
        (["d1.1", "d1.2", "d1.10", "d1.11"], [1, 2, 10, 11]),
        ([".5", "1", "1.5"], [0.5, 1, 1.5]),
        (["980", "1 000", "1 020"], [980, 1000, 1020]),
    ],
)
def test_less_usual_headers(headers, grid):
    assert_array_equal(fdata(pd.DataFrame(X[:, : len(grid)], columns=headers)).argvals, grid)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (read(wide().to_csv(sep=";", index=False)), "one column.*sep=';'"),
        (read(wide().to_csv(sep="\t", index=False)), "one column"),
        (read(wide().to_csv(sep=";", decimal=",", index=False)), "sep=';'"),
        (read(wide().to_csv(sep=";", decimal=",", index=False), sep=";"), "decimal comma"),
        (read("Run 12" + "," * 10 + "\n" + CSV), "title row"),
        (read("Run 12\n" + CSV), "title row"),
        (read(CSV.replace("1020", "1000", 1)), "'1000.1'.*renamed"),
        (read(CSV.replace("1020", "1020 nm", 1)), "'1020 nm' fits the grid"),
        (read(CSV.replace("1020", "", 1)), "no header"),
        (read(CSV.replace("940", "", 1)), "no header"),
        (read(CSV.replace("940", "#REF!", 1)), "no header"),
        (read("id;t;value\na;1;2\n"), "one column"),
        (read(CSV.replace("Na2O", "2024")), "'2024'.*scalar"),
        (read(CSV.replace(str(X[2, 3]), "n.d.")), "'1000'.*row 2.*na_values"),
        (read(CSV + CSV), "Row 5 repeats the header"),
        (read("".join(ROWS)), "row of data"),
        (read(HEADER + "".join(ROWS).replace("\n", ",\n")), "index_col=False"),
        (read(CSV + "Total,,," + ",".join(map(str, X.sum(axis=0)))), "total"),
        (read(CSV + ",,," + ",".join(map(str, X.sum(axis=0) + GRID))), "total"),
        (read(CSV.replace("940", "NaN", 1)), "no header"),
        (pd.DataFrame(np.vstack([GRID, X])), "first row.*header=None"),
        (pd.DataFrame(X.T).add_prefix("S").assign(wavelength=GRID), "Transpose"),
        (wide().join(pd.DataFrame(X).add_prefix("raman_")), "two sets.*raman_0"),
        (wide([f"{value + 100:,}" for value in GRID]), "could mean"),
        (wide([f"d{k}.{v}" for k in (1, 2) for v in GRID[:4]]), "two sets.*d2.940"),
        (wide([f"x{v}_{k}" for v in GRID[:4] for k in (1, 2)]), "two sets.*x940_2"),
        (read(CSV.replace("1020", "lO2O", 1)), "'lO2O' has no header"),
        (read(CSV + "x,,," + ",".join(map(str, X.mean(axis=0).round(4)))), "Row 5 is the mean"),
        (wide([*GRID[:-1], 1000]), "repeats the grid value 1000"),
        (pd.DataFrame(X, columns=list("abcdefgh")), "No grid"),
    ],
)
def test_misread_tables_name_the_cause(table, message):
    with pytest.raises(ValueError, match=message):
        fdata(table)


def test_empty_rows_and_columns_change_nothing():
    lines = [HEADER, "," * 10 + "\n", *ROWS[:2], " ," * 10 + "\n", *ROWS[2:], "," * 10 + "\n"]
    messy, clean = fdata(read("".join(f",{line[:-1]},\n" for line in lines))), fdata(read(CSV))
    assert_array_equal(messy.data, clean.data)
    assert_array_equal(messy.id, clean.id)
    assert messy.metadata.reset_index(drop=True).equals(clean.metadata)
    assert list(messy.index) == [1, 2, 4, 5, 6]


@pytest.mark.parametrize(
    "columns", [list(GRID), slice(940, 1080), slice(3, None), np.arange(11) > 2]
)
def test_columns_says_which(columns):
    fd = fdata(wide(), columns=columns)
    assert_array_equal(fd.data, X)
    assert fd.metadata.equals(SCALARS)


def test_argvals_replace_headers_but_may_not_contradict_them():
    assert_array_equal(fdata(wide(), GRID / 1000).argvals, GRID / 1000)
    assert fdata(wide(list("abcdefgh")), GRID, columns=list("abcdefgh")).shape == (5, 8)
    with pytest.raises(ValueError, match="another order"):
        fdata(wide(), GRID[::-1])


def test_row_names_become_ids_and_metadata_is_aligned():
    assert list(fdata(read(wide().set_axis(list("vwxyz")).to_csv())).id) == list("vwxyz")
    assert list(fdata(wide()[3:].drop(columns="sample")).id) == ["obs_4", "obs_5"]
    fd = fdata(wide(), metadata=pd.DataFrame({"fat": range(5)})[::-1])
    assert list(fd.metadata["fat"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("long", [False, True])
def test_to_frame_goes_back(long):
    fd = fdata(X[:, ::-1], GRID[::-1], id=list("zyxwv"), metadata=SCALARS)
    back = fdata(fd.to_frame(long=long))
    for field in ("data", "argvals", "id", "metadata"):
        assert_array_equal(getattr(back, field), getattr(fd, field))


def test_long_tables():
    long = wide().melt(list(SCALARS), var_name="nm", value_name="a").sample(frac=1, random_state=0)
    names = ("sample", "nm", "a")
    fd = fdata(long.drop(index=0), columns=names)
    expected = X.copy()
    expected[0, 0] = np.nan
    assert_array_equal(fd.data[np.argsort(fd.id)], expected)
    assert_array_equal(fd.metadata.sort_index()["batch"], SCALARS["batch"])
    with pytest.raises(ValueError, match="repeats sample="):
        fdata(pd.concat([long, long[:1]]), columns=names)
    with pytest.raises(ValueError, match="'b' of the long table varies"):
        fdata(long.assign(b=long["a"]), columns=names)


@pytest.mark.filterwarnings("ignore:Missing constructor")
def test_r_objects():
    objects = rdata.read_rds(REFERENCE / "curves.rds")
    expected = np.array(reference("curves")["X"])
    expected[1, 2] = np.nan
    fd, usc = fdata(objects["fdars"]), fdata(objects["fda_usc"])
    assert_allclose(fd.data, expected)
    assert_allclose(usc.data, expected)
    assert (list(fd.id), list(usc.id)) == (list("abc"), list("pqr"))
    assert fd.names == {"main": "Meat", "xlab": "nm", "ylab": "Absorbance"}
    typeset = fdata(objects["typeset"]).names
    assert typeset == {"main": "lambda[max] (nm)", "xlab": "cm^-1", "ylab": "A (g^-1)"}
    assert (fd.argvals[1], fd.metadata["fat"][0], fd.metadata["batch"][1]) == (920, 1.5, "v")


def test_an_object_with_the_fields_of_fdatagrid():
    fd = fdata(
        SimpleNamespace(
            data_matrix=X[:, :, None],
            grid_points=(GRID,),
            domain_range=((900, 1100),),
            sample_names=(None,) * 5,
            dataset_name=None,
            argument_names=("nm",),
            coordinate_names=(None,),
        )
    )
    assert_array_equal(fd.data, X)
    assert (list(fd.rangeval), fd.names["xlab"], fd.id[0]) == ([900, 1100], "nm", "obs_1")
