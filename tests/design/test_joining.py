"""A laboratory's table is joined to scans by their labels, which are never changed on the way."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fdata, fregre_lm
from tests.samples import bands

DATA = bands(n=60)
SAMPLE = np.random.default_rng(0).permutation(np.arange(60) // 3)
KINDS_OF_ID = {
    "text": np.array([f"B{k}" for k in range(24)], dtype=object),
    "numbers": np.arange(24) + 1,
    "long numbers": np.arange(24) + 202401010000000001,
}
NAMES = KINDS_OF_ID["text"]


def lab(ids=NAMES, header="Sample"):
    """Samples 0 to 2 were not analysed, and 20 to 23 were not scanned."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({header: ids, "y": rng.normal(size=24), "a": rng.normal(size=24)})
    return table.assign(w=rng.uniform(1, 2, 24))


def reread(table):
    return table[3:].sample(frac=1, random_state=0, ignore_index=True)


def assert_joined(fit, **settings):
    used = SAMPLE >= 3
    rows = lab().iloc[SAMPLE[used]].reset_index(drop=True)
    settings = {name: rows[column].to_numpy() for name, column in settings.items()}
    expected = fregre_lm(DATA.curves[used], rows["y"], rows[["a"]], 3, **settings)
    assert (fit.nobs, fit.n_dropped) == (51, 9)
    assert_allclose(np.asarray(fit.fitted_values), expected.fitted_values)


@pytest.mark.parametrize("ids", KINDS_OF_ID.values(), ids=KINDS_OF_ID)
def test_a_matrix_call_joins_replicates_and_drops_scans_without_a_lab_row(ids):
    scans, table = fdata(DATA.curves, id=ids[SAMPLE]), reread(lab(ids))
    indexed, polars = table.set_index("Sample"), pl.from_pandas(table)
    for y, covariates in [
        (indexed["y"], indexed[["a"]]),
        (table[["Sample", "y"]], table[["a"]]),
        (table[["Sample", "y"]], table["a"].to_numpy()),
        (polars.select("Sample", "y"), polars.select("Sample", "a")),
        (table[["Sample", "y"]].to_dict("list"), table[["Sample", "a"]].to_dict("list")),
    ]:
        assert_joined(fregre_lm(scans, y, covariates, 3))
    assert_joined(fregre_lm(scans, indexed["y"], indexed[["a"]], 3, weights=indexed.w), weights="w")
    assert_joined(fregre_lm("y ~ fpc(x, 3) + a", fdata(scans, metadata=table)))


@pytest.mark.parametrize("ids", KINDS_OF_ID.values(), ids=KINDS_OF_ID)
def test_a_formula_joins_its_table_to_scans_that_are_a_variable(ids):
    scans, table = fdata(DATA.curves, id=[f" {i}  " for i in ids[SAMPLE]]), reread(lab(ids))
    formula = "y ~ fpc(scans, 3) + a"
    for data in (
        table,
        table.set_index("Sample"),
        pl.from_pandas(table),
        {"scans": scans, **table},
    ):
        assert_joined(fit := fregre_lm(formula, data))
    assert np.isnan(fit.predict(scans, table)).sum() == 9
    assert_joined(fregre_lm(formula, table, weights=table["w"]), weights="w")
    assert len(set(fregre.fregre_pls("y ~ scans", table, ncomp=2).groups)) == 17


def test_new_scans_are_joined_to_their_covariates_and_references():
    scans, table = fdata(DATA.curves, id=NAMES[SAMPLE]), reread(lab()).set_index("Sample")
    fit = fregre_lm(scans, table["y"], table[["a"]], 3)
    predicted = np.asarray(fit.predict(scans, table[["a"]]))
    assert np.isnan(predicted[SAMPLE < 3]).all()
    assert_allclose(predicted[SAMPLE >= 3], fit.fitted_values)
    fit = fregre_lm(scans, table["y"], ncomp=3)
    assert fit.validate(scans, table["y"]).rmse == pytest.approx(np.std(fit.residuals))


def test_the_join_does_not_depend_on_the_numbers_of_rows():
    scans = fdata(DATA.curves[:21], id=NAMES[:21])
    fit = fregre_lm(scans, reread(lab()).set_index("Sample")["y"], ncomp=3)
    assert_allclose(fit.y, lab()["y"][3:21])


def test_a_lab_table_with_two_rows_for_a_sample_is_refused():
    y = lab().set_index("Sample")["y"]
    with pytest.raises(ValueError, match="the id 'B4' has several rows"):
        fregre_lm(fdata(DATA.curves, id=NAMES[SAMPLE]), pd.concat([y, y[4:5]]))


@pytest.mark.parametrize("ours", ["Name", "Filename"])
@pytest.mark.parametrize("theirs", ["Sample", "Probe"])
def test_names_pair_the_rows_whatever_their_headers(ours, theirs):
    wide = pd.DataFrame(DATA.curves, columns=DATA.grid).assign(**{ours: NAMES[SAMPLE]})
    table = reread(lab(header=theirs))
    fit = fregre_lm(wide, table[[theirs, "y"]], table[[theirs, "a"]], 3)
    assert (fit.nobs, fit.n_dropped) == (51, 9)
    assert_allclose(fit.y, lab()["y"][SAMPLE[SAMPLE >= 3]])
    assert_allclose(fregre_lm("y ~ fpc(wide, 3) + a", table).coefficients, fit.coefficients)

    once = wide[:24].assign(**{ours: NAMES}).sort_values(ours, ignore_index=True)
    expected = fregre_lm(DATA.fd[:24], lab()["y"], ncomp=3).coefficients
    assert_allclose(fregre_lm("y ~ fpc(once, 3)", lab(header=theirs)).coefficients, expected)
    assert_allclose(fregre_lm(once, lab(header=theirs).iloc[:, :2], ncomp=3).coefficients, expected)


@pytest.mark.parametrize("labels", [np.arange(24) + 1, pd.date_range("2024", periods=24)])
def test_numbers_and_dates_in_two_orders_are_refused_whatever_their_headers(labels):
    wide = pd.DataFrame(DATA.curves[:24], columns=DATA.grid).assign(Nr=labels[::-1])
    for y in (lab(labels, "Probe"), lab(labels, "Sample")):
        with pytest.raises(ValueError, match="same values in different orders"):
            fregre_lm("y ~ fpc(wide, 3)", y)
    assert len(wide) == 24


LOTS = [202401010000000001 + k % 10 for k in range(60)]


@pytest.mark.parametrize(
    "dtype", ["int64", "uint64", "Int64", "int64[pyarrow]", object, "category"]
)
def test_long_integers_stay_distinct_as_groups_and_levels(dtype):
    table = pd.DataFrame(
        {"y": DATA.y, "x": DATA.fd.to_series(), "lot": pd.Series(LOTS, dtype=dtype)}
    )
    assert len(fregre_lm("y ~ C(lot)", table).coefficients) == 10
    for groups in ("lot", table["lot"], LOTS):
        assert len(set(fregre_lm("y ~ fpc(x, 3)", table, groups=groups).groups)) == 10


def test_long_integers_stay_distinct_beside_a_missing_cell():
    lots = [None, *LOTS[1:]]
    for table in (pl.DataFrame({"y": DATA.y, "lot": lots}), {"y": DATA.y, "lot": lots}):
        assert len(fregre_lm("y ~ C(lot)", table).coefficients) == 10
    wide = pd.DataFrame(DATA.curves, columns=DATA.grid).assign(id=pd.array(lots, "Int64"))
    assert len(set(fdata(wide).id)) == 11
    with_lots = fdata(DATA.curves, metadata={"lot": LOTS})
    assert fdata([with_lots, fdata(DATA.curves)]).metadata["lot"].nunique() == 10
    means = fregre.mean_replicates(with_lots, [0, 0, *range(2, 60)])
    assert means.metadata["lot"].nunique() == 10
    with pytest.raises(ValueError, match="floating-point"):
        fregre_lm(DATA.fd, DATA.y, groups=np.array(LOTS, dtype=float) + np.arange(60) * 64)


def test_a_missing_value_with_a_space_beside_it_is_missing():
    def read(marker):
        table = DATA.fd.to_frame().assign(y=DATA.y, site=list("ab") * 30).astype(object)
        table.iloc[2, 0] = table.loc[4, "y"] = table.loc[6, "site"] = marker
        return pd.read_csv(io.StringIO(table.to_csv(index=False)))

    fits = [fregre_lm("y ~ fpc(x, 3) + site", read(marker)) for marker in ("NA", "NA ", " n/a")]
    for fit in fits:
        assert fit.n_dropped == 3
        assert_allclose(fit.coefficients, fits[0].coefficients)


def test_numbers_under_any_header_pair_with_known_ids_or_are_refused():
    scans = fdata(DATA.curves, id=SAMPLE + 100)
    assert_joined(fregre_lm("y ~ fpc(scans, 3) + a", reread(lab(np.arange(24) + 100, "Probe"))))
    scans = fdata(DATA.curves[:24], id=np.arange(24)[::-1] + 1)
    with pytest.raises(ValueError, match="same values in different orders"):
        fregre_lm("y ~ fpc(scans, 3)", lab(np.arange(24) + 1, "Probe"))
    assert len(scans) == 24


def test_a_column_of_curves_is_joined_by_the_ids_that_it_remembers():
    column, table = fdata(DATA.curves, id=NAMES[SAMPLE]).to_series(), reread(lab())
    assert_joined(fregre_lm("y ~ fpc(column, 3) + a", table))
    assert_joined(fregre_lm(column, table[["Sample", "y"]], table[["a"]], 3))


def test_a_series_on_the_grid_is_a_curve_even_if_the_grid_equals_some_ids():
    scans = fdata(DATA.curves, id=np.arange(60) + 1, metadata={"y": DATA.y})
    blank = pd.Series(DATA.curves[0], scans.argvals)
    expected = fregre_lm(scans - blank, DATA.y, ncomp=3).coefficients
    column = scans.metadata.assign(id=scans.id, scans=scans.to_series())
    for data in (scans, column, {"scans": scans, "y": DATA.y}):
        fit = fregre_lm("y ~ fpc(scans - blank, 3)", data)
        assert_allclose(fit.coefficients, expected)


def test_a_measurement_in_whole_numbers_is_not_taken_for_the_ids():
    scans, age = fdata(DATA.curves, id=np.arange(60) + 1), np.arange(60) % 20 + 40
    fit = fregre_lm(scans, DATA.y, pd.DataFrame({"age": age}), 3)
    assert_allclose(fit.coefficients, fregre_lm(DATA.curves, DATA.y, age, 3).coefficients)
