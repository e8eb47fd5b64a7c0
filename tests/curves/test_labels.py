"""Curves keep their ids, and never pair with another sample's row."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import fdata

GRID = np.arange(900.0, 960, 10)
X = np.random.default_rng(0).normal(size=(12, 6))
IDS = [f"t{k}" for k in range(101, 113)]
LAB = pd.DataFrame({"first": X[:, 0]})
WIDE = pd.DataFrame(X, columns=[f"{point:g}" for point in GRID])
ORDER = np.random.default_rng(1).permutation(12)
KEEP = ~np.isin(range(12), [2, 5])


def assert_paired(table):
    assert_array_equal(fdata(table["x"]).data[:, 0], table["first"])


@pytest.mark.parametrize("header", ["id", "ID", "sample", "Sample ID", " sample_name "])
def test_a_column_gives_the_ids(header):
    fd = fdata(WIDE.assign(**{header: np.arange(121.0, 133)}))
    assert list(fd.id[:2]) == ["121", "122"]
    assert list(fd.to_frame().columns[:-6]) == [header.strip()]
    assert_array_equal(fdata(fd.to_frame()).id, fd.id)


def test_rows_may_have_several_levels_of_labels():
    table = WIDE.set_axis(pd.MultiIndex.from_product([range(6), ["a", "b"]]))
    assert fdata(table).index.equals(table.index)


def test_blank_ids_are_not_one_sample():
    assert list(fdata(WIDE.assign(id=[None, " ", *IDS[2:]])).id[:3]) == ["obs_1", "obs_2", "t103"]


def test_replicates_survive_a_long_table():
    fd = fdata(WIDE.assign(sample=np.repeat(IDS[:6], 2)))
    assert_array_equal(fdata(fd.to_frame(long=True)).data, X)


@pytest.mark.parametrize("ids", [IDS, range(101, 113)])
def test_metadata_is_paired_by_id(ids):
    by_column = LAB.assign(sample=ids).iloc[ORDER].reset_index(drop=True)
    by_index = LAB.set_axis(list(ids)).iloc[ORDER]
    for metadata in (by_column, by_index, by_index["first"], by_column.to_dict("list")):
        assert_array_equal(fdata(X, id=ids, metadata=metadata).metadata["first"], X[:, 0])
    for metadata in (by_column, pl.from_pandas(by_column), by_column.set_index("sample")):
        assert_array_equal(fdata(WIDE.assign(id=ids), metadata=metadata).metadata["first"], X[:, 0])
    with pytest.raises(ValueError, match="cannot be paired"):
        fdata(X, id=ids, metadata=by_index.rename({ids[0]: ids[1]}))


def test_ids_masks_and_colours_are_paired():
    assert list(fdata(WIDE, id=pd.Series(IDS).iloc[ORDER]).id) == IDS
    assert_array_equal(fdata(X, id=IDS)[pd.Series(KEEP, IDS).iloc[ORDER]].data, X[KEEP])


def test_curves_without_labels_go_into_a_filtered_table_by_position():
    for fd in (fdata(X[KEEP]), fdata(X)[KEEP], 1 * fdata(X[KEEP], id=np.array(IDS)[KEEP])):
        assert_paired(LAB[KEEP].assign(x=fd.to_series()))
        assert_paired(LAB[KEEP].assign(x=fd.to_series().rename("x").copy()))
    assert_paired(LAB[KEEP].assign(x=fdata(X).to_series()))
    scanned = pd.DataFrame({"id": IDS[2:], "x": fdata(X[2:]).to_series()})
    assert_paired(LAB.assign(id=IDS).merge(scanned, how="left").dropna())
    assert_paired(LAB.set_axis(IDS).iloc[ORDER].assign(x=fdata(X, id=IDS).to_series()))
    assert_paired(LAB.iloc[ORDER].assign(x=fdata(X, metadata=LAB).to_series()))


def test_an_index_from_0_is_not_paired_with_a_filtered_table():
    with pytest.raises(TypeError, match=r"to_series\(index=table.index\)"):
        LAB[KEEP].assign(x=fdata(pd.DataFrame(X[KEEP], columns=GRID)).to_series())


def test_a_column_of_curves_is_reindexed_by_label_like_any_other():
    column, table = fdata(X).to_series("x"), LAB.iloc[ORDER]
    assert_array_equal(fdata(column.reindex(table.index)).data, X[ORDER])
    for joined in (table.assign(x=column), table.join(column), pd.concat([table, column], axis=1)):
        assert_paired(joined)


def test_joins_that_have_one_reading_go_through():
    curves = fdata(X).to_series("x")
    table = LAB.assign(x=curves, id=IDS)
    for joined in (
        pd.concat([curves, LAB], axis=1),
        pd.concat([LAB[KEEP], curves], axis=1),
        LAB[KEEP].join(curves),
        LAB.assign(row=range(12)).iloc[ORDER].reset_index(drop=True).join(curves, on="row"),
        table.reindex(range(3, 15)),
        table.merge(pd.DataFrame({"id": [*IDS[2:], "p", "q"]}), how="right"),
        pd.DataFrame().assign(x=curves, first=X[:, 0]),
    ):
        assert_paired(joined.dropna())


@pytest.mark.parametrize(
    "put",
    [
        lambda table, curves: table.assign(x=curves),
        lambda table, curves: table.join(curves),
        lambda table, curves: pd.concat([curves, table], axis=1),
    ],
)
def test_row_numbers_do_not_overrule_ids(put):
    table = LAB.assign(id=IDS)
    for fd in (fdata(WIDE.assign(id=IDS)), fdata(X, id=IDS)):
        assert_paired(right := put(table, fd.to_series("x")).iloc[ORDER])
        assert fregre.fregre_lm("first ~ fpc(x, 2)", right).nobs == 12
        wrong = put(table.iloc[ORDER].reset_index(drop=True), fd.to_series("x"))[1:]
        for read in (fdata, lambda data: fregre.fregre_lm("first ~ fpc(x, 2)", data)):
            with pytest.raises(ValueError, match=r"to_series\(index=fd.id\)"):
                read(wrong)
        assert_paired(put(table.iloc[ORDER].set_index("id"), fd.to_series("x", index=fd.id)))


@pytest.mark.parametrize(
    "ids", [[i.upper() for i in IDS], [*IDS[:6], *"uvwxyz"], list("abcdefghijkl")]
)
def test_metadata_with_other_ids_is_refused(ids):
    with pytest.raises(ValueError, match="cannot be paired"):
        fdata(WIDE.assign(sample=IDS), metadata=LAB.assign(sample=ids))


def test_a_list_of_tables_or_of_rows_is_read_by_its_headers():
    fit = fregre.fregre_lm(WIDE, X[:, 0], ncomp=3)
    rows = [row[::-1] if k % 2 else row for k, row in WIDE.iterrows()]
    for parts in ([WIDE[:5], WIDE.iloc[5:, ::-1]], [fdata(WIDE[:5]), fdata(WIDE[5:])], rows):
        assert_array_equal(fdata(parts).data, X)
        assert_allclose(fit.predict(parts), fit.fitted_values)


def test_a_long_table_keeps_two_detectors_apart():
    grid = np.r_[950:1011:4, 972:1101:4]
    fd = fdata(np.sin(grid / [[30], [40]]) + (np.arange(len(grid)) > 15), grid)
    assert_array_equal(fdata(fd.to_frame(long=True)).argvals, grid)


def test_a_masked_response_is_missing_in_a_dask_array_too():
    y = da.from_array(np.ma.masked_array(X[:, 0], ~KEEP))
    assert fregre.fregre_lm("y ~ x", {"x": X, "y": y}, ncomp=2).nobs == 10
    with pytest.raises(ValueError, match="NaN in row 2"):
        fregre.fregre_lm(X, y, ncomp=2)


@pytest.mark.parametrize("width", [2, 3, 6, 20])
def test_an_evenly_spaced_response_added_to_a_matrix_is_no_grid(width):
    noise = np.random.default_rng(0).normal(size=(50, width))
    doses = np.linspace(5, 15, 50)
    for values in (
        noise,
        noise.cumsum(axis=1),
        np.outer(doses, np.sin(np.linspace(0.3, 3, width))),
    ):
        for table in (pd.DataFrame(values), pd.DataFrame(values).add_prefix("x")):
            assert_array_equal(fdata(table.assign(y=doses)).data, values)
            table.insert(0, "id", range(1, 51))
            assert_array_equal(fdata(table).data, values)


def test_sets_of_curves_are_stacked():
    named, bare = fdata(X[:5], GRID, id=IDS[:5], metadata=LAB[:5]), fdata(X[5:], GRID)
    fd = fdata([named, bare[:, ::-1]])
    assert_array_equal(fd.data, X)
    assert list(fd.id[4:7]) == ["t105", "obs_6", "obs_7"]
    assert_array_equal(fd.metadata["first"], np.r_[X[:5, 0], [np.nan] * 7])
    assert len(set(fdata([bare, bare]).id)) == 14
    assert fdata([fdata(WIDE[5:]), fdata(WIDE[:5])]).index[0] == 5
    assert_array_equal(fdata(list(named)).id, named.id)
    with pytest.raises(ValueError, match=r"Set 1 of the list .*resample"):
        fdata([named, fdata(X, GRID + 3)])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda t: pl.from_pandas(t).lazy()])
def test_polars_and_arrow_tables(convert):
    fd = fdata(convert(WIDE.assign(sample=IDS, batch=pd.Categorical(list("ab") * 6))))
    assert_array_equal(fd.data, X)
    assert_array_equal(fd.argvals, GRID)
    assert (list(fd.id), fd.index, fd.metadata["batch"].dtype) == (IDS, None, "category")


def test_parquet_keeps_a_column_of_curves(tmp_path):
    values = np.where((X > 1) | (np.arange(12) == 3)[:, None], np.nan, X)
    table = LAB.assign(x=fdata(values, GRID[::-1] / 3, names={"xlab": "nm"}).to_series())
    table.to_parquet(path := tmp_path / "table.parquet", row_group_size=5)
    pd.testing.assert_frame_equal(pd.read_parquet(path), table)
    assert fdata(pd.read_parquet(path)).names["xlab"] == "nm"
    assert_array_equal(fdata(pl.read_parquet(path)).data, values)


def test_masks_are_missing_points_wherever_they_are():
    masked = np.ma.masked_equal([[1, -999], [3, 4]], -999)
    lazy = da.ma.masked_equal(da.from_array(masked.data), -999)
    for values in (lazy, da.from_array(masked), list(masked)):
        assert_array_equal(np.asarray(fdata(values).data), [[1, np.nan], [3, 4]])


def test_a_memmap_that_fits_in_memory_is_an_ordinary_array(tmp_path):
    values = np.random.default_rng(0).normal(size=(1000, 400))
    np.save(tmp_path / "curves.npy", values)
    mapped = np.load(tmp_path / "curves.npy", mmap_mode="r")
    assert np.shares_memory(fdata(mapped).data, mapped)
    assert fdata(mapped).to_frame().shape == (1000, 400)
    fits = [fregre.fregre_lm(x[:80], values[:80, 0], ncomp="cv") for x in (mapped, values)]
    assert_allclose(fits[0].fitted_values, fits[1].fitted_values)


def test_arithmetic_heeds_headers_and_ids():
    fd = fdata(X, GRID, id=IDS)
    assert_allclose((fd - WIDE.mean()[::-1]).data, X - X.mean(axis=0))
    assert not (fd - WIDE.iloc[:, ::-1]).data.any()
    assert_array_equal((fd[:6] - fd[6:]).data, X[:6] - X[6:])
    with pytest.raises(ValueError, match="same ids in different orders"):
        fd - fd[ORDER]


def test_the_saved_row_numbers_of_stacked_tables_are_no_ids():
    assert len(set(fdata(WIDE.assign(**{"Unnamed: 0": np.arange(12) % 6})).id)) == 12


def test_a_table_with_a_column_of_curves_may_be_given_new_ids():
    fd = fdata(WIDE.assign(sample=range(1, 13)))
    table = fd.metadata.assign(x=fd.to_series(), first=X[:, 0]).iloc[ORDER]
    for renamed in (table.assign(id=range(1, 13)), table.assign(sample=np.arange(12) // 2)):
        assert_array_equal(fdata(renamed).data, X[ORDER])
