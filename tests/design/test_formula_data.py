"""Where a formula finds its variables, and what it does with gaps, levels and indexes."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fdata, fregre_huber, fregre_lm
from fregre.design.formula import read_formula
from fregre.design.restoring import restore_reader
from tests.samples import FITS, bands, table

FORMULA = "y ~ fpc(x, 3) + batch + np.log(weight)"


def test_every_kind_of_data_gives_the_same_fit():
    data, sample = table(), bands()
    expected = fregre_huber(FORMULA, data).fitted_values
    scalars = data.drop(columns="x")
    wide = pd.concat([scalars, pd.DataFrame(sample.curves, columns=sample.grid)], axis=1)
    for source in (
        {**scalars, "x": sample.fd},
        {name: list(column) for name, column in scalars.items()} | {"x": sample.curves},
        fdata(sample.curves, sample.grid, metadata=scalars),
        wide,
        wide.rename(columns=lambda name: name if isinstance(name, str) else f"X{name:g}"),
        wide.rename(columns=" {}".format).assign(**{" batch": " " + data.batch}),
        data.astype({"batch": "string", "weight": "Float64"}),
        data.astype({"batch": pd.CategoricalDtype(["unused", "a", "b", "c"])}),
        data.set_axis(np.arange(60) // 2),
    ):
        fit = fregre_huber(FORMULA, source)
        assert_allclose(fit.fitted_values, expected)
        assert_allclose(fit.predict(source), expected)


def test_variables_of_the_caller():
    data = table()
    y, x, batch, weight, k = data.y.to_numpy(), bands().fd, data.batch.to_numpy(str), data.weight, 3
    fit = fregre_lm("y ~ fpc(x, k) + C(batch) + np.log(weight)")
    assert_allclose(fit.coefficients, fregre_lm(FORMULA, data).coefficients)
    assert len(y) == len(batch) == len(weight) == fit.nobs and fit.ncomp == k
    with pytest.raises(ValueError, match="newdata lacks 'batch' and 'weight'"):
        fit.predict({"x": x})


def with_gaps():
    data, curves = table(), bands().curves
    curves[4, 17] = np.nan
    data["x"] = fdata(curves, bands().grid).to_series()
    data.loc[1, "y"], data.loc[2, "batch"], data.loc[3, "weight"] = np.nan, None, np.nan
    return data


@pytest.mark.parametrize("method", FITS)
def test_incomplete_rows_are_dropped_before_anything_is_learned(method):
    formula = FORMULA.replace("fpc(x", "fpc(msc(x + 1)")
    fit, expected = (FITS[method](formula, d) for d in (with_gaps(), table().drop([1, 2, 3, 4])))
    assert_allclose(fit.coefficients, expected.coefficients)
    assert fit.residuals.index.equals(expected.residuals.index)
    assert "56 (4 dropped for missing values)" in str(fit)


@pytest.mark.parametrize("interval", [None, "prediction"])
def test_incomplete_new_rows_get_nan_in_place(interval):
    data = with_gaps().set_axis([f"s{row // 2}" for row in range(60)])
    fit = fregre_huber(FORMULA, data)
    predictions = pd.DataFrame(fit.predict(data, interval=interval))
    assert predictions.index.equals(data.index)
    assert list(np.flatnonzero(predictions["fit"].isna())) == [2, 3, 4]
    assert np.isnan(np.asarray(fit.predict(data.iloc[2:5], interval=interval))).all()


def test_fill_missing_keeps_the_row():
    assert fregre_lm("y ~ fpc(fill_missing(x), 3)", with_gaps()).n_dropped == 1


def test_a_level_whose_rows_are_all_dropped_leaves_no_column():
    data = table()
    data.loc[data.batch == "a", "y"] = np.nan
    assert list(fregre_lm(FORMULA, data).tidy().index[4:]) == ["batch[T.c]", "np.log(weight)"]


@pytest.mark.parametrize("column", ["y", "weight"])
def test_infinite_values_are_refused(column):
    data = table()
    data.loc[7, column] = np.inf
    with pytest.raises(ValueError, match=f"{column} is inf in row 7"):
        fregre_lm(FORMULA, data)


def test_numbers_read_as_text_are_no_factor():
    data = table()
    data["weight"] = [f"{value:.3f}".replace(".", ",") for value in data.weight]
    with pytest.raises(ValueError, match="decimal"):
        fregre_lm("y ~ fpc(x, 3) + weight", data)


def test_an_unseen_level_is_refused():
    with pytest.raises(ValueError, match="'batch' has the level 'z'"):
        fregre_lm(FORMULA, table()).predict(table().assign(batch="z"))


def test_a_series_in_another_order_is_aligned_or_refused():
    data = table()
    expected = fregre_lm(FORMULA, data).coefficients
    weight = data.pop("weight").sample(frac=1, random_state=0)
    assert_allclose(fregre_lm(FORMULA, data).coefficients, expected)
    with pytest.raises(ValueError, match="another order"):
        fregre_lm(
            FORMULA, {"y": data.y, "x": bands().curves, "batch": data.batch, "weight": weight}
        )
    weight = weight.set_axis(weight.index + 1)
    with pytest.raises(ValueError, match="index"):
        fregre_lm(FORMULA, data)


def test_editing_the_data_does_not_change_the_fit():
    data, knots = table(), [0.9, 1.1]
    fit = fregre_lm("y ~ fpc(x, 3) + ns(weight, knots=knots)", data)
    before = fit.predict(table()), fit.residuals.copy(), fit.outliers()
    data.loc[:, ["y", "weight"]], knots[0] = 0.0, 0.5
    after = fit.predict(table()), fit.residuals, fit.outliers()
    assert all(old.equals(new) for old, new in zip(before, after, strict=True))


def test_a_pickled_fit_predicts_the_same_in_a_new_process(tmp_path):
    data = table()
    formula = "y ~ fpc(savgol(msc(x + 1)), 3, degree=2) * scale(weight) + C(batch) + np.log(weight)"
    fits = [FITS[method](formula, table(n=120)) for method in ("huber", "robust")]
    path = tmp_path / "fits.pickle"
    path.write_bytes(pickle.dumps((fits, data)))
    code = (
        "import pickle, sys; fits, data = pickle.loads(open(sys.argv[1], 'rb').read());"
        "print(*(value for fit in fits for value in fit.predict(data)))"
    )
    root = Path(fregre.__file__).parent.parent
    printed = subprocess.check_output([sys.executable, "-c", code, path], cwd=root, text=True)
    expected = np.concatenate([fit.predict(data) for fit in fits])
    assert_allclose(np.array(printed.split(), dtype=float), expected)


def with_negative_dose():
    return table().assign(dose=np.where(np.arange(60) == 7, -2.0, np.linspace(0.1, 0.9, 60)))


@pytest.mark.parametrize(
    ("formula", "culprit"),
    [
        ("y ~ x + sqrt(dose)", r"sqrt\(dose\)"),
        ("log(dose) ~ x", r"log\(dose\)"),
        ("y ~ ns(asin(dose), 2)", r"asin\(dose\)"),
        ("y ~ I(dose^0.5)", r"dose \*\* 0.5"),
        ("y ~ ifelse(np.log1p(dose) > 0.3, weight, NA)", r"np.log1p\(dose\)"),
        ("y ~ C(log(dose) > -1)", r"log\(dose\)"),
        ("y ~ dose.pow(0.5)", r"dose.pow\(0.5\)"),
        ("y ~ pd.cut(dose, [0, 0.5, 1])", r"pd.cut\(.*\)"),
    ],
)
def test_a_function_that_turns_a_valid_value_into_nan_is_an_error(formula, culprit):
    with pytest.raises(ValueError, match=f"^{culprit} is NaN in row 7"):
        fregre_lm(formula, with_negative_dose(), ncomp=2)


@pytest.mark.parametrize(
    ("term", "dropped"),
    [
        ("ifelse(dose > 0, sqrt(dose), NA)", 1),
        ("sqrt(ifelse(dose > 0, dose, NA))", 1),
        ("sqrt(dose.where(dose > 0))", 1),
        ("ifelse(dose > 0, sqrt(dose), 0)", 0),
        ("ifelse(x > -9, sqrt(x + 9), log(x))", 0),
    ],
)
def test_a_formula_may_mark_values_as_missing(term, dropped):
    assert fregre_lm(f"y ~ {term}", with_negative_dose(), ncomp=2).n_dropped == dropped


@pytest.mark.parametrize("dtype", ["bool", "boolean", "category", "object"])
def test_truth_values_equal_their_text_as_in_r(dtype):
    truth = np.arange(60) % 3 == 0
    data = table().assign(b=pd.Series(truth, dtype=dtype), text=np.where(truth, "TRUE", "FALSE"))
    expected = [data.y[~truth].mean(), data.y[truth].mean() - data.y[~truth].mean()]
    for term in (
        "I(b == 'TRUE')",
        "I('FALSE' != b)",
        "I(text == TRUE)",
        "factor(b, c('FALSE', 'TRUE'))",
        "relevel(factor(b), 'FALSE')",
    ):
        assert_allclose(fregre_lm(f"y ~ {term}", data).coefficients, expected)


def test_a_comparison_from_a_file_of_format_1_keeps_its_meaning():
    data = table().assign(b=True)
    state = read_formula("y ~ ifelse(b == 'TRUE', 0, weight)", data, 1, {}).reader.state()
    state["covariates"][0]["tree"]["operands"][0]["step"]["name"] = "=="
    assert_allclose(restore_reader(state).read(data).data.scalars[:, 0], data.weight)


def test_contrasts_with_labelled_rows_are_matched_to_the_levels():
    scores = pd.DataFrame({"trend": [5.0, 0.0, 1.0]}, index=["c", "a", "b"])
    data = table().assign(trend=lambda t: t.batch.map(scores.trend).astype(float))
    found, expected = fregre_lm("y ~ C(batch, scores)", data), fregre_lm("y ~ trend", data)
    assert_allclose(found.coefficients, expected.coefficients)


LOTS = 202401010000000001 + np.arange(60) % 5


@pytest.mark.parametrize("dtype", ["int64", "Int64", "object", "category"])
def test_levels_that_are_large_integers_stay_apart(dtype, tmp_path):
    data = table().assign(lot=pd.Series(LOTS).astype(dtype), small=LOTS % 10)
    gapped = data.assign(lot=pd.array([None, *LOTS[1:].tolist()], "Int64"))
    order = ", ".join(map(str, LOTS[4::-1]))
    for term in ("C(lot)", f"factor(lot, c({order}))", f"relevel(factor(lot), {LOTS[2]})"):
        fregre_lm(f"y ~ {term}", data).save(tmp_path / "fit.fregre")
        predicted = fregre.load(tmp_path / "fit.fregre").predict(gapped)
        assert_allclose(predicted, [np.nan, *data.groupby("small").y.transform("mean")[1:]])
    for source in (data[1:], gapped):
        found = fregre_lm(f"y ~ I(lot == {LOTS[1]})", source).coefficients
        assert_allclose(found, fregre_lm("y ~ I(small == 2)", data[1:]).coefficients)
        assert len(fregre_lm("y ~ C(lot)", source).coefficients) == 5


def test_a_lab_table_is_joined_to_replicate_scans_by_id():
    ids = np.repeat([f"s{number}" for number in range(20)], 3)
    scans = fdata(bands().curves, bands().grid, id=ids)
    whole = table().drop(columns="x")[:20].assign(id=ids[::3])
    lab = whole[2:].sample(frac=1, random_state=0)
    by_hand = whole.set_index("id").loc[ids[6:]].reset_index().assign(x=scans[6:].to_series().array)
    expected = fregre_lm("y ~ fpc(x, 3) + batch", by_hand, weights="weight")
    indexed = lab.set_index("id")
    for fit in (
        fregre_lm("y ~ fpc(scans, 3) + batch", lab, weights="weight"),
        fregre_lm("y ~ fpc(scans, 3) + batch", lab, weights=lab.weight),
        fregre_lm(
            "indexed.y ~ fpc(x, 3) + batch",
            {"x": scans, "batch": indexed.batch},
            weights=indexed.weight,
        ),
        fregre_lm("y ~ fpc(scans, 3) + batch", {"scans": scans, **indexed}, weights="weight"),
    ):
        assert (fit.nobs, fit.n_dropped) == (54, 6)
        assert_allclose(fit.coefficients, expected.coefficients)
        assert_allclose(fit.predict(scans, lab), [*[np.nan] * 6, *expected.fitted_values])


def test_curves_corrected_against_another_reference_are_refused(tmp_path):
    curves = fdata(bands().curves + 1, bands().grid, metadata=table()[["y"]])
    fit = fregre_lm("y ~ fpc(x, 2)", fregre.msc(curves[:40]))
    fit.save(tmp_path / "fit.fregre")
    for each in (fit, fregre.load(tmp_path / "fit.fregre")):
        assert np.isfinite(each.predict(fregre.msc(curves[40:], curves[:40].mean()))).all()
        with pytest.raises(ValueError, match="another reference"):
            each.predict(fregre.msc(curves[40:]))


def test_constants_with_the_ids_of_samples_are_not_joined():
    ids = [f"s{number}" for number in range(60)]
    data = table().assign(id=ids)
    standards = fdata(bands().curves, bands().grid, id=ids)[:3]
    assert fregre_lm("y ~ fpc(x / mean(standards), 2)", data).nobs == 60 > len(standards)
    replicated, dose = data.assign(id=np.repeat(ids[:20], 3)), data.set_index("id").weight[:20]
    expected = fregre_lm("y ~ u", replicated.assign(u=np.repeat(dose.to_numpy(), 3)))
    for term in ("id.map(dose)", "dose"):
        assert_allclose(fregre_lm(f"y ~ {term}", replicated).coefficients, expected.coefficients)
