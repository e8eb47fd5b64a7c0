"""What the terms of a formula mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fdata, fregre_huber, fregre_lm, pred_rmse
from tests.samples import FITS, bands, meat_table, reference, table

FROM_R = reference("formulas")["fits"]


@pytest.mark.parametrize("method", ["lm", "huber"])
@pytest.mark.parametrize("formula", FROM_R)
def test_estimates_and_errors_agree_with_r(formula, method):
    fit = FITS[method](formula, meat_table())
    found = np.column_stack([fit.coefficients, fit.std_errors])
    assert_allclose(found, FROM_R[formula][method], rtol=1e-6)


@pytest.mark.parametrize("method", FITS)
def test_a_formula_gives_the_fit_of_the_matrix_call(method):
    data = table()
    data["y"] += bands().errors
    covariates = np.column_stack([data.batch == "b", data.batch == "c", np.log(data.weight)])
    matrix = FITS[method](bands().fd, data.y, covariates, 3)
    formula = FITS[method]("y ~ fpc(x, 3) + C(batch) + np.log(weight)", data)
    assert_allclose(formula.coefficients, matrix.coefficients, rtol=1e-8)
    assert_allclose(formula.std_errors, matrix.std_errors, rtol=1e-7)
    assert_allclose(formula.predict(data.iloc[[7]]), formula.fitted_values.iloc[[7]])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + batch + weight",
        "y ~ .",
        "y ~ . + fpc(x, 3)",
        "y ~ fpc(x, ncomp=3) + fpc(x, 3) + factor(batch) + `weight`",
        "y ~ 1 + fpc(x) + as.factor(batch) + {weight}",
        "y ~ x + batch * weight - batch:weight",
    ],
)
def test_spellings_of_one_model(formula):
    expected = fregre_lm("y ~ fpc(x, 3) + C(batch) + weight", table()).fitted_values
    assert_allclose(fregre_lm(formula, table(), ncomp=3).fitted_values, expected)


def test_a_term_keeps_its_own_basis_and_bare_curves_take_the_fits():
    def fitted(terms, basis):
        return fregre_lm(f"y ~ {terms}", table(), ncomp=2, basis=basis).fitted_values

    assert_allclose(fitted("pls(x)", "fpc"), fitted("x", "pls"))
    assert_allclose(fitted("fpc(x)", "pls"), fitted("x", "fpc"))
    assert np.abs(fitted("x", "pls") - fitted("x", "fpc")).max() > 0.01


def test_the_default_ncomp_of_a_formula_is_cross_validated():
    fit = fregre_huber("y ~ x + batch + log(weight)", table())
    assert fit.ncomp == fregre.fregre_cv("y ~ x + batch + log(weight)", table()).optimal_k == 2


def test_degree_two_adds_squares_and_products_of_the_leading_scores():
    data = table()
    scores = fregre_lm("y ~ fpc(x, 4)", data).scores
    products = [scores[:, j] * scores[:, k] for j in range(3) for k in range(j, 3)]
    expected = fregre_lm(bands().fd, data.y, np.column_stack(products), 4)
    fit = fregre_lm("y ~ fpc(x, 4, degree=2)", data)
    assert_allclose(fit.coefficients, expected.coefficients, rtol=1e-8)
    assert len(fregre_lm("y ~ fpc(x, 4, degree=2, nquad=1)", data).coefficients) == 6


def test_each_functional_term_has_its_own_beta():
    first, second = bands(0), bands(1, grid=np.linspace(1700, 1000, 24))
    y = first.y - 2 * second.y
    fit = fregre_lm("y ~ fpc(a, 3) + fpc(b, 2)", {"y": y, "a": first.fd, "b": second.fd})
    assert fit.ncomp == {"a": 3, "b": 2}
    integrals = [
        fregre.inprod_fdata(fregre.fdata_cen(data.fd), fit.beta(name))[:, 0]
        for name, data in {"a": first, "b": second}.items()
    ]
    assert_allclose(fit.intercept + sum(integrals), fit.fitted_values)
    assert fit.beta_table("b")["std_error"].gt(0).sum() == 24
    assert "fpc(b, 2)" in str(fit.summary())
    with pytest.raises(ValueError, match=r"choose from \['a', 'b'\]"):
        fit.beta("c")


def test_an_interaction_has_a_beta_for_each_level():
    data = table(n=300)
    data["y"] = bands(n=300).y * data.batch.map({"a": 1, "b": -1, "c": 2}).astype(float)
    a, b, c = fregre_lm("y ~ batch + fpc(x, 3):batch", data).beta().data
    assert_allclose([b, c], [-a, 2 * a], atol=0.3 * np.abs(a).max())


def test_curvature_and_preprocessing_on_tecator():
    meat = fregre.datasets.load_tecator()
    formula = "fat ~ fpc(savgol(snv(spectra), window=11, polyorder=3, deriv=2), 15, degree=2)"
    predictions = fregre_huber(formula, meat[:172]).predict(meat[172:215])
    assert pred_rmse(meat.metadata["fat"][172:215], predictions) < 0.85


def test_msc_is_learned_from_the_training_rows_and_replayed():
    data, curves = table(), bands().fd + 1
    data["x"] = curves.to_series()
    fit = fregre_lm("y ~ fpc(msc(x), 2)", data[:40])
    corrected = fregre.msc(curves, curves[:40].mean())
    expected = fregre_lm(corrected[:40], data.y[:40], ncomp=2).predict(corrected[40:])
    assert_allclose(fit.predict(data[40:]), expected)
    search = fregre.fregre_cv("y ~ msc(x)", data, k_range=[2], method="lm")
    by_hand = [
        refit(data[search.folds != fold]).predict(data[search.folds == fold])
        for fold in range(1, 11)
    ]
    assert_allclose(search.min_cv_error, fregre.pred_mse(data.y, pd.concat(by_hand)))


def refit(data):
    return fregre_lm("y ~ fpc(msc(x), 2)", data)


@pytest.mark.parametrize(
    "term",
    [
        "scale(weight)",
        "poly(weight, 3)",
        "bs(weight, df=4)",
        "ns(weight, 3)",
        "I(weight - weight.mean())",
        "I(weight > median(weight))",
        "int_simpson(x * x)",
        "fpc(fdata_cen(deriv(x)), 1):weight",
    ],
)
def test_what_a_transform_learned_is_replayed(term):
    data = table()
    fit = fregre_lm(f"y ~ fpc(x, 2) + {term}", data)
    for rows in ([5], [9, 2, 30]):
        assert_allclose(fit.predict(data.iloc[rows]), fit.fitted_values.iloc[rows])


def test_code_that_depends_on_the_other_rows_is_refused():
    with pytest.raises(ValueError, match="another value when other rows come with it"):
        fregre_lm("y ~ fpc(x, 2) + weight.rank()", table())


def test_power_and_exp10_mean_what_they_mean_in_r():
    data = table().assign(count=np.arange(60) % 5)
    for term, values in {
        "I(count^2)": data["count"] ** 2,
        "exp10(weight)": 10**data.weight,
    }.items():
        expected = fregre_lm(bands().fd, data.y, values, 2).coefficients
        assert_allclose(fregre_lm(f"y ~ fpc(x, 2) + {term}", data).coefficients, expected)


def test_names_of_any_spelling():
    names = {"y": "fat.pct", "x": "nir.raw", "batch": "C", "weight": "mass (g)"}
    data = table().rename(columns=names).assign(log=bands().z[:, 1], **{"class": bands().z[:, 0]})
    fit = fregre_lm("I(2 * fat.pct) ~ fpc(snv(nir.raw), 3) + C(C) + log(`mass (g)`) + log", data)
    assert len(fit.coefficients) == 8
    everything = fregre_lm("log(fat.pct + 9) ~ .", data, ncomp=3)
    assert fregre.anova(everything)["term"].tolist() == list(data)[1:]


def test_a_column_name_is_never_run_as_code():
    data = table().rename(columns={"weight": "`); raise SystemExit #"})
    assert len(fregre_lm("y ~ .", data, ncomp=3).coefficients) == 7


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + weight ~ x", "one response"),
        ("~ x", "has a response"),
        ("batch ~ x", "holds classes"),
        ("y ~ x + (1 | batch)", "no random effects"),
        ("y ~ x + offset(weight)", "no offset"),
        ("y ~ x + wieght", "Did you mean 'weight'"),
        ("y ~ np.log(fpc(x, 2))", "transform the curves instead"),
        ("y ~ fpc(x, 0)", "ncomp"),
        ("y ~ fpc(x, 2, degree=3)", "degree"),
        ("y ~ fpc(x, 2", "never closed"),
        ("y ~ fpc(weight, 2)", "needs a curve"),
        ("y ~ fpc(x, 2) + weight + I(2 * weight)", r"I\(2 \* weight\)' duplicates"),
        ("y ~ x + y", "also a term"),
        ("y ~ 0", "neither a term nor an intercept"),
        ("y ~ x + sd", "'sd', which is neither in the data"),
        ("y ~ smooth(x, 3)", r"Write smooth\(curves\)"),
        ("y ~ log(pls(x))", "transform the curves instead"),
    ],
)
def test_bad_formulas_name_their_fault(formula, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fregre_lm(formula, table(), ncomp=2)


def test_new_curves_on_another_grid_are_refused():
    data = table()
    fit = fregre_lm("y ~ fpc(deriv(x), 2)", data)
    with pytest.raises(ValueError, match="resample"):
        fit.predict({"x": fdata(bands().curves, bands().grid + 5)})
    assert_allclose(fit.predict({"x": bands().fd[:, ::-1]}), fit.fitted_values)
