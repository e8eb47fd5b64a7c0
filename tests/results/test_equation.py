"""A dot product with the coefficients of `equation` gives the predictions."""

import numpy as np
import pytest

import fregre as fr
from tests.samples import bands, table

TRAIN, NEW = table(0), table(1, 12)
OLD, X = fr.fdata(TRAIN["x"]), fr.fdata(NEW["x"])


def assert_predicts(equation, columns, expected):
    found = np.column_stack([np.ones(len(NEW)), *columns]) @ equation["coefficient"].to_numpy()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("basis", ["fpc({}, 3)", "pls({}, 3)", "smooth({})"])
@pytest.mark.parametrize(
    "step",
    [
        "deriv(x)",
        "savgol(x, 7, 2, deriv=2)",
        "detrend(x)",
        "splice(x, 1310, 4)",
        "fill_missing(x)",
        "cut_range(select_range(x, 1000, 1650), 1280, 1320)",
        "select_range(savgol(fdata_cen(x), 5, 2), 1000, 1650)",
        "scale(x)",
        "I(1e6 * x - 3)",
        "np.cumsum(x, axis=1)",
    ],
)
def test_linear_steps_are_folded_in(basis, step):
    fit = fr.fregre_lm(f"y ~ {basis.format(step)}", TRAIN)
    equation = fit.equation()
    np.testing.assert_array_equal(equation["argval"], [np.nan, *X.argvals])
    assert_predicts(equation, [X.data], fit.predict(NEW))


def test_covariates_factors_and_their_products():
    fit = fr.fregre_huber("y ~ batch * log(weight) + fpc(x, 3)", TRAIN)
    equation, dose = fit.equation(), np.log(NEW["weight"])
    levels = [NEW["batch"] == "b", NEW["batch"] == "c"]
    assert_predicts(
        equation, [X.data, *levels, dose, *(dose * v for v in levels)], fit.predict(NEW)
    )
    covariates = equation.set_index("term")["coefficient"][-5:]
    np.testing.assert_allclose(covariates, fr.coef(fit)[covariates.index])
    assert len(fr.fregre_lm("y ~ weight", TRAIN).equation()) == 2


@pytest.mark.parametrize(
    ("terms", "culprit"),
    [
        ("fpc(savgol(snv(x)), 3)", r"step snv\(x\),"),
        ("fpc(savgol(msc(x)), 3)", r"step msc\(x\),"),
        ("fpc(emsc(x), 3)", "step emsc"),
        ("fpc(baseline(x), 3)", "step baseline"),
        ("fpc(absorbance(x + 1), 3)", "step absorbance"),
        ("fpc(pmin(x, 1000), 3)", "step pmin"),
        ("fpc(x / weight.to_numpy()[:, None], 3)", "step x / weight"),
        ("fpc(x, 3, degree=2)", "term fpc"),
        ("fpc(x, 3) * batch", r"term fpc\(x, 3\):batch"),
    ],
)
def test_what_is_not_linear_is_named(terms, culprit):
    with pytest.raises(ValueError, match=culprit):
        fr.fregre_lm(f"y ~ {terms}", TRAIN).equation()


def test_a_kernel_model_or_a_link_function_has_no_equation():
    for left, family in ("I(y > 2)", "binomial"), ("round(3 * weight)", "poisson"):
        with pytest.raises(ValueError, match="fregre_glm"):
            fr.fregre_glm(f"{left} ~ fpc(x, 2)", TRAIN, family=family).equation()
    with pytest.raises(ValueError, match="fregre_np"):
        fr.fregre_np(OLD, TRAIN["y"]).equation()


def test_the_equation_in_preprocessed_curves():
    fit = fr.fregre_pls("y ~ select_range(msc(x), 1000, 1650)", TRAIN, ncomp=3)
    prepared = fr.select_range(fr.msc(X, OLD.data.mean(axis=0)), 1000, 1650)
    assert_predicts(fit.equation(preprocessed=True), [prepared.data], fit.predict(NEW))
    with pytest.raises(ValueError, match=r"preprocessed=True .* transfer"):
        fit.transfer(OLD[:10] + 0.1, OLD[:10], method="pds").equation(preprocessed=True)


@pytest.mark.parametrize("method", ["offset", "slope_bias", "pds", "refit"])
@pytest.mark.parametrize("formula", [None, "y ~ fpc(savgol(fdata_cen(x), 5, 2), 3)"])
def test_a_transfer_is_folded_in_on_the_new_grid(method, formula):
    fit = fr.fregre_lm(formula, TRAIN) if formula else fr.fregre_lm(OLD, TRAIN["y"], ncomp=3)
    grid = np.linspace(1700, 900, 57)
    standards, new = (1.1 * bands(seed, n, grid).fd + 0.2 for seed, n in ((0, 60), (1, 12)))
    moved = fit.transfer(standards[:15], OLD[:15], y=TRAIN["y"][:15].to_numpy(), method=method)
    np.testing.assert_array_equal(moved.equation()["argval"][1:], new.argvals)
    assert_predicts(moved.equation(), [new.data], moved.predict(new))


def test_several_responses():
    fits = fr.fregre_lm("cbind(y, weight) ~ fpc(x, 3)", TRAIN)
    assert_predicts(fits.equation().loc["weight"], [X.data], fits.predict(NEW)["weight"])
