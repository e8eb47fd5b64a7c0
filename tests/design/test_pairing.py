"""Rows pair by id or index, never by position against their labels."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fdata, fregre_huber, fregre_lm
from tests.samples import bands, table

DATA = bands(n=40)
NAMES = np.array([f"s{row}" for row in range(40)], dtype=object)
EXPECTED = fregre_lm(DATA.fd, DATA.y, DATA.z, 3)
FORMULA = "y ~ fpc(spectra, 3) + a + b"


def spectra(ids=NAMES, header="id"):
    return pd.DataFrame({header: ids} | dict(zip(DATA.grid, DATA.curves.T, strict=True)))


def lab(ids=NAMES, header="id"):
    return pd.DataFrame({header: ids, "y": DATA.y, "a": DATA.z[:, 0], "b": DATA.z[:, 1]})


def shuffled(value, seed=0):
    return value.sample(frac=1, random_state=seed)


def reread(frame, seed=0):
    """As from a file with its rows in another order."""
    return shuffled(frame, seed).reset_index(drop=True)


def assert_same_fit(fit):
    assert_allclose(fit.coefficients, EXPECTED.coefficients, rtol=1e-8)


@pytest.mark.parametrize("header", ["id", "Sample ID", "sample"])
@pytest.mark.parametrize("ids", [NAMES, np.arange(40) + 1, np.arange(40), np.arange(40.0) + 101])
def test_two_tables_pair_by_their_ids(ids, header):
    curves, values = reread(spectra(ids, header), 1), reread(lab(ids, header), 2)
    indexed = values.set_index(header)
    for fit in (
        fregre_lm(curves, values[[header, "y"]], values.drop(columns="y"), 3),
        fregre_lm(curves, indexed.y, shuffled(indexed[["a", "b"]]), 3),
        fregre_lm(curves.set_index(header), values[[header, "y"]], indexed[["a", "b"]], 3),
        fregre_lm(
            curves.set_index(header).rename_axis(None), indexed.y, values.drop(columns="y"), 3
        ),
        fregre_lm(FORMULA.replace("spectra", "curves"), values),
        fregre_lm(FORMULA, {**indexed, "spectra": curves}),
        fregre_lm(FORMULA, {"spectra": fdata(curves, metadata=values)}),
    ):
        assert_same_fit(fit)


def test_ids_given_to_fdata_pair_with_an_index():
    indexed = shuffled(lab().set_index("id"))
    fd = fdata(DATA.curves, DATA.grid, id=NAMES)
    fit = fregre_lm(fd, indexed.y, indexed[["a", "b"]], 3)
    assert_same_fit(fit)
    assert list(fit.residuals.index) == list(NAMES)
    assert_allclose(fit.predict(fd, indexed[["b", "a"]]), EXPECTED.fitted_values)
    assert_same_fit(fregre_lm(FORMULA, fdata(DATA.curves, DATA.grid, id=NAMES, metadata=indexed)))
    assert_same_fit(fregre_lm(fd, pd.Series(DATA.y), DATA.z, 3))


def test_new_covariates_and_several_curves_pair_by_id():
    other = bands(1, n=40)
    second = fdata(other.curves, other.grid, id=NAMES, metadata={"a": DATA.z[:, 0]})
    data = {"y": lab().set_index("id").y, "p": spectra(), "q": second}
    formula = "y ~ fpc(p, 3) + fpc(q, 2) + a"
    expected = fregre_lm(formula, data)
    mixed = {**data, "q": second[np.random.default_rng(0).permutation(40)]}
    assert_allclose(fregre_lm(formula, mixed).coefficients, expected.coefficients)
    assert_allclose(expected.predict(mixed), expected.fitted_values)
    fit = fregre_lm(FORMULA, spectra().merge(lab()))
    assert_allclose(fit.predict(spectra(), reread(lab())), EXPECTED.fitted_values)


def test_labels_that_disagree_or_leave_a_choice_are_refused():
    values, fd = reread(lab()), fdata(DATA.curves, DATA.grid, id=NAMES)
    numbered = fdata(DATA.curves, DATA.grid, id=np.arange(101, 141))
    for message, arguments in [
        ("do not match", (fd, pd.Series(DATA.y, NAMES + "x"))),
        ("do not match", (numbered, shuffled(pd.Series(DATA.y, np.r_[101:140, 999])))),
        (
            "is repeated",
            (spectra(NAMES[::2].repeat(2)), reread(lab(NAMES[::2].repeat(2)))[["id", "y"]]),
        ),
        ("y has no labels", (spectra(), pd.Series(values.y.to_numpy()), values[["id", "a"]])),
        ("has no labels", (spectra(), values.set_index("id").y, values.a.to_numpy())),
        ("has no labels", (DATA.curves, lab().y, shuffled(lab().a))),
        ("mere row numbers", (fdata(DATA.curves, metadata=lab()[["a"]]), shuffled(lab().y))),
    ]:
        with pytest.raises(ValueError, match=message):
            fregre_lm(*arguments)


def test_what_has_no_labels_pairs_by_position():
    curves = shuffled(spectra().drop(columns="id"))
    order = curves.index.to_numpy()
    columns = {"a": DATA.z[order, 0], "b": DATA.z[order, 1]}
    for covariates in (columns, pl.DataFrame(columns), pa.table(columns)):
        assert_same_fit(fregre_lm(curves, pl.Series(DATA.y[order]), covariates, 3))


def test_replicates_and_a_saved_row_counter_are_no_obstacle():
    twice = NAMES[::2].repeat(2)
    assert_same_fit(fregre_lm(spectra(twice), lab().y, shuffled(lab(twice)[["id", "a", "b"]]), 3))
    counted = spectra(np.arange(40) + 1, "Unnamed: 0")
    assert_same_fit(fregre_lm("y ~ fpc(counted, 3) + a + b", lab()))
    counted = spectra(NAMES, "Unnamed: 0")
    assert_same_fit(fregre_lm("y ~ fpc(counted, 3) + a + b", reread(lab(NAMES, "Unnamed: 0"))))
    assert len(counted) == 40


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pl.LazyFrame])
def test_tables_of_polars_and_arrow_are_read_by_their_headers(make):
    wide = {str(name): column.to_numpy() for name, column in spectra().merge(lab()).items()}
    fit = fregre_lm(FORMULA, make(wide))
    assert_same_fit(fit)
    assert_allclose(fit.predict(make(dict(reversed(wide.items())))), EXPECTED.fitted_values)
    fit = fregre_lm(DATA.fd, DATA.y, make({"a": wide["a"], "b": wide["b"]}), 3)
    swapped = make({"b": wide["b"], "a": wide["a"]})
    assert_allclose(fit.predict(DATA.fd, swapped), EXPECTED.fitted_values)


def test_columns_of_polars_in_a_dict():
    data = table()
    columns = {name: pl.Series(list(data[name])) for name in ("y", "batch", "weight")}
    fit = fregre_lm("y ~ fpc(x, 3) + batch + weight", columns | {"x": bands().fd})
    assert_allclose(
        fit.fitted_values, fregre_lm("y ~ fpc(x, 3) + batch + weight", data).fitted_values
    )


def test_an_id_column_names_the_rows_of_a_formulas_fit():
    data = table(n=40).assign(sample=NAMES)
    fit = fregre_huber("y ~ fpc(x, 3)", data)
    assert list(fit.outliers().index) == list(fit.outliers(data).index) == list(NAMES)


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_any_labelled_input_or_any_columns_changes_no_fit(seed):
    rng = np.random.default_rng(seed)
    values = lab().assign(w=rng.uniform(0.5, 2, 40), g=np.arange(40) // 2).set_index("id")

    def mixed(value):
        value = shuffled(value, rng)
        return value if value.ndim == 1 else value.sample(frac=1, axis=1, random_state=rng)

    def fits(change):
        curves = change(spectra())
        y, covariates = change(values.y), change(values[["a", "b"]])
        extra = {"ncomp": 3, "weights": change(values.w), "groups": change(values.g)}
        yield fregre_huber(curves, y, covariates, **extra)
        yield fregre_huber("y ~ fpc(curves) + a + b", change(values), **extra)
        yield fregre_huber("y ~ x + a + b", {"x": curves, "y": y, **covariates}, **extra)
        whole = change(spectra().join(values, on="id"))
        yield fregre_huber("y ~ x + a + b", whole, ncomp=3, weights="w", groups="g")

    expected = next(fits(lambda value: value)).tidy().loc[["a", "b"], ["estimate", "std_error"]]
    for fit in fits(mixed):
        assert_allclose(fit.tidy().loc[["a", "b"], ["estimate", "std_error"]], expected, rtol=1e-6)


def test_no_call_changes_its_arguments():
    data = table().assign(w=np.linspace(1, 2, 60), g=np.arange(60) // 2, u=np.linspace(-1, 1, 60))
    data.loc[3, "w"], data.loc[5, "batch"] = np.nan, " a "
    given = {**data, "x": bands().curves, "knots": np.array([1.1, 0.9])}
    given |= {name: data[name].to_numpy(copy=True) for name in ("y", "u", "w", "weight")}
    before = copy.deepcopy((data, given))
    formula = "y ~ fpc(msc(x + 1), 3) + batch + pmin(u, 0, weight) + scale(u)"
    for source, terms in ((data, ""), (given, " + ns(weight, knots=knots)")):
        fit = fregre_huber(formula + terms, source, weights="w", groups="g")
        fit.predict(source, interval="confidence")
    fit = fregre_huber(given["x"], given["y"], data[["u"]], 3, weights=given["w"], groups=data.g)
    fit.predict(given["x"], data[["u"]])
    assert data.equals(before[0])
    assert all(np.array_equal(given[k], before[1][k], k == "w") for k in given)


def test_metrics_and_explainers_pair_their_responses():
    values = lab().set_index("id")
    fit = fregre_lm(spectra(), values.y, ncomp=3)
    predicted = pd.Series(np.asarray(fit.fitted_values), NAMES)
    assert fregre.pred_rmse(shuffled(values.y), predicted) == pytest.approx(
        fregre.pred_rmse(values.y, predicted)
    )
    plain, mixed = (
        fregre.fregre_importance(fit, spectra(), y, seed=0) for y in (DATA.y, shuffled(values.y))
    )
    assert mixed.to_frame().equals(plain.to_frame())


@pytest.mark.parametrize("as_formula", [False, True])
def test_a_row_without_a_weight_is_dropped(as_formula):
    weights = np.where(np.arange(40) % 10 == 3, np.nan, np.linspace(1, 3, 40))
    fd = fdata(DATA.curves, DATA.grid, metadata={"y": DATA.y, "w": weights})

    def fit(curves):
        arguments = ("y ~ spectra", curves) if as_formula else (curves, curves.metadata["y"])
        return fregre_lm(*arguments, ncomp=3, weights="w")

    assert fit(fd).n_dropped == 4
    assert_allclose(fit(fd).coefficients, fit(fd[~np.isnan(weights)]).coefficients)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": "v"}, "weights='v' is not a column"),
        ({"weights": -np.ones(60)}, "not negative; row 0"),
        ({"weights": np.zeros(60)}, "no positive"),
        ({"weights": np.ones(59)}, "each of the 60 rows"),
        ({"groups": "site"}, "groups='site' is not a column"),
        ({"groups": [1, 2, None] * 20}, "missing in row 2"),
        ({"groups": np.ones(60)}, "one value only"),
    ],
)
def test_bad_groups_and_weights_are_refused(settings, message):
    for arguments in (("y ~ x", table()), (bands().fd, bands().y)):
        with pytest.raises(ValueError, match=message):
            fregre_lm(*arguments, ncomp=2, **settings)


def test_no_check_depends_on_the_callers_other_variables():
    raw = reread(lab())
    values = raw[["y", "a", "b"]].copy()
    values[:] = raw.set_index("id").loc[NAMES].to_numpy()
    assert_same_fit(fregre_lm(spectra(), values["y"], values[["a", "b"]], 3))


@pytest.mark.parametrize("key", [np.arange(40) + 101, NAMES[::2].repeat(2)])
def test_a_column_of_both_tables_must_agree_whatever_its_name(key):
    curves, values = spectra(key, "lot"), lab(key, "lot")
    assert_same_fit(fregre_lm("y ~ fpc(curves, 3) + a + b", values))
    with pytest.raises(ValueError, match="'lot' comes with metadata"):
        fdata(curves, metadata=reread(values))
    with pytest.raises(ValueError, match="'lot' comes with curves"):
        fregre_lm("y ~ fpc(curves, 3)", reread(values))


def test_left_over_curves_are_refused_but_a_permutation_test_is_not():
    values = lab().drop(columns="id")
    x = fdata(DATA.curves, metadata=values)
    with pytest.raises(ValueError, match="same values in different orders"):
        fregre_lm("y ~ x", values.sort_values("y", ignore_index=True))
    for permuted in (values.assign(y=DATA.y[::-1]), reread(values[["y"]])):
        assert_allclose(
            fregre_lm("y ~ x", permuted, ncomp=3).coefficients,
            fregre_lm(x, permuted["y"].to_numpy(), ncomp=3).coefficients,
        )


def test_ids_from_0_in_another_order_are_not_guessed_to_be_row_numbers():
    whole = reread(spectra(np.arange(40)).merge(lab(np.arange(40))))
    assert_same_fit(fregre_lm(whole, whole["y"], whole[["a", "b"]], 3))
    fd = fdata(whole)
    assert_same_fit(fregre_lm(fd, fd.metadata["y"], fd.metadata[["a", "b"]], 3))
    columns = {name: whole[name].to_numpy() for name in ("y", "a", "b")}
    for curves in (fd[:], fdata(fd.data, DATA.grid, id=fd.id, metadata=columns)):
        assert_same_fit(fregre_lm(curves, curves.metadata["y"], whole[["a", "b"]].to_numpy(), 3))
    with pytest.raises(ValueError, match="or mere row numbers"):
        fregre_lm(whole, pd.Series(DATA.y))


def test_ids_are_the_same_however_a_file_was_read():
    days = pd.date_range("2020-01-01", periods=40)
    for ours, theirs in [
        (days, days),
        (days.astype(str), days),
        (days + pd.Timedelta("1h"), (days + pd.Timedelta("1h")).astype("M8[s]")),
        ([f"{number:03}" for number in range(1, 41)], range(1, 41)),
    ]:
        values = reread(lab(theirs))
        assert_same_fit(fregre_lm(spectra(ours), values[["id", "y"]], values.drop(columns="y"), 3))


def test_the_ids_in_a_dict_speak_for_its_other_entries():
    values = reread(lab())
    for entries in (dict(values), {name: column.to_numpy() for name, column in values.items()}):
        assert_same_fit(fregre_lm(FORMULA, {"spectra": spectra(), **entries}))
        y, covariates = ({name: entries[name] for name in ("id", *names)} for names in ("y", "ab"))
        assert_same_fit(fregre_lm(spectra(), y, covariates, 3))
    subjects = {"id": np.arange(40) // 2, "y": DATA.y, "x": spectra()}
    assert len(set(fregre_lm("y ~ x", subjects, ncomp=3, groups="id").groups)) == 20


def test_reference_values_may_bring_their_ids():
    fit = fregre_lm(spectra(), DATA.y, ncomp=3)
    expected = fit.validate(spectra(), DATA.y).rmse
    assert fit.validate(spectra(), reread(lab())[["id", "y"]]).rmse == expected


@pytest.mark.parametrize("column", ["y", "a", "w", "g", DATA.grid[3]])
def test_errors_of_a_matrix_call_name_the_users_row(column):
    whole = spectra().merge(lab()).assign(w=1.0, g=np.arange(40.0) // 2)[5:]
    whole.loc[20, column] = -1 if column == "w" else np.nan
    with pytest.raises(ValueError, match="the row with the id s20"):
        fregre_lm(whole, whole["y"], whole[["a"]], 3, weights="w", groups="g")


def test_another_column_is_not_taken_for_the_covariate():
    fit = fregre_lm(DATA.fd, DATA.y, lab()[["a"]], 3)
    assert_allclose(fit.predict(DATA.fd, lab()["a"]), fit.fitted_values)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        fit.predict(DATA.fd, lab()["b"])


def test_the_visits_of_one_subject_must_be_in_one_order():
    visits = {"id": np.arange(40) // 2, "visit": np.arange(40) % 2}
    curves, values = spectra().assign(**visits), lab().assign(**visits)
    formula = "y ~ fpc(curves, 3) + a + b"
    assert_same_fit(fregre_lm(formula, values))
    with pytest.raises(ValueError, match="'visit' comes with curves"):
        fregre_lm(formula, values.sort_values(["id", "y"], ignore_index=True))
    assert len(curves) == 40


def test_saved_row_numbers_pair_two_tables():
    curves, values = (make(np.arange(40) + 1001, "Unnamed: 0") for make in (spectra, lab))
    for seed in (0, 1):
        data = {"x": reread(curves), "t": reread(values, seed)}
        assert_same_fit(fregre_lm("t.y ~ fpc(x, 3) + t.a + t.b", data))


def test_a_failed_scan_keeps_its_row_at_predict():
    curves = spectra().drop(columns="id")
    fit = fregre_lm(curves, DATA.y, ncomp=3)
    curves.loc[3] = np.nan
    assert_allclose(fit.predict(curves), np.where(np.arange(40) == 3, np.nan, fit.fitted_values))
