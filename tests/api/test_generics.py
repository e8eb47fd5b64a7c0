"""R's habits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import anova, augment, fregre_huber, fregre_lm, update
from tests.samples import FITS, bands, table


def test_coefficients_come_labelled():
    fit = fregre_huber("y ~ fpc(x, 2) + batch", table())
    tidy = fit.tidy(conf_int=True, conf_level=0.9)
    assert fregre.coef(fit).equals(tidy["estimate"])
    assert_allclose(np.diag(fregre.vcov(fit).loc[tidy.index, tidy.index]), fit.std_errors**2)
    assert_allclose(tidy[["conf_low", "conf_high"]], fit.conf_int(0.9))


def test_update_changes_what_is_named_and_keeps_the_rest():
    data, options = table(), {"k": 1.0, "weights": "weight", "vcov": "HC3"}
    fit = fregre_huber("y ~ x + batch", data, ncomp=2, **options)
    for updated, expected in (
        (update(fit, ncomp=3), fregre_huber("y ~ x + batch", data, ncomp=3, **options)),
        (update(fit, ". ~ . - batch"), fregre_huber("y ~ x", data, ncomp=2, **options)),
        (update(fit, data=data[9:]), fregre_huber("y ~ x + batch", data[9:], ncomp=2, **options)),
        (
            update(fit, method="lm", weights=None),
            fregre_lm("y ~ x + batch", data, ncomp=2, vcov="HC3"),
        ),
    ):
        assert_allclose(updated.std_errors, expected.std_errors)
    with pytest.raises(ValueError, match="Pass them again"):
        update(pickle.loads(pickle.dumps(fit)), ncomp=3)
    with pytest.raises(ValueError, match="again: weights="):
        update(pickle.loads(pickle.dumps(fit)), data=data)
    assert update(fit, method=fregre_huber).k == 1.0
    with pytest.raises(ValueError, match="Pass groups= again"):
        update(update(fit, groups=np.arange(60) // 2), data=data[::-1])
    assert update(fregre_lm(bands().fd, bands().y), ncomp=4).ncomp == 4


def test_augment_joins_prediction_interval_and_flag():
    fit, new = fregre_lm("y ~ fpc(x, 3) + batch + log(weight)", table()), table(1, 4)
    new.loc[1, "y"] += 5
    new.loc[2, "weight"] = np.nan
    result = augment(fit, new, level=0.9)
    assert_allclose(
        result[["fit", "lwr", "upr"]], fit.predict(new, interval="prediction", level=0.9)
    )
    assert result["kind"].tolist()[1:3] == ["bad response", "incomplete"]
    assert result["flagged"][1:3].all()
    assert "observed" not in augment(fit, new.drop(columns="y"))
    assert_allclose(augment(fit)["residual"], fit.residuals)


@pytest.mark.parametrize(
    ("argument", "remedy"),
    [("subset", "Select the rows"), ("family", "fregre_glm"), ("na_action", "na.omit")],
)
def test_an_argument_of_rs_says_what_to_write(argument, remedy):
    for function in (fregre_lm, fregre.fregre_robust, fregre.fregre_cv):
        with pytest.raises(TypeError, match=remedy):
            function("y ~ x", table(), **{argument: None})


@pytest.mark.parametrize("method", FITS)
def test_a_formula_without_curves_is_a_smaller_model(method):
    data = table()
    small, large = FITS[method]("y ~ batch", data), FITS[method]("y ~ x + batch", data)
    assert anova(small, large)["p_value"].item() < 1e-4
    assert "batch" in repr(small.summary())
    assert len(small.outliers()) == len(small.predict(data, interval="prediction")) == 60
    with pytest.raises(ValueError, match="no curves"):
        small.beta_table()


def test_an_ncomp_that_no_term_takes_is_refused():
    nir, formula = fregre.datasets.load_nir()[:60], "y_clean ~ fpc(spectra, 3)"
    fit = fregre_lm(formula, nir, ncomp=3)
    for call in (
        lambda: fregre_lm(formula, nir, ncomp=5),
        lambda: update(fit, ncomp=5),
        lambda: update(fit, ncomp="cv"),
        lambda: fregre.fregre_compare(formula, nir, ncomp=5),
        lambda: fregre.cv_fdata(formula, nir, fregre_lm, ncomp=5),
    ):
        with pytest.raises(ValueError, match=r"ncomp=.* ignored.* fpc\(spectra, 3\)"):
            call()


def test_an_ncomp_that_was_not_asked_for_gives_way_to_the_formula():
    nir, formula = fregre.datasets.load_nir()[:60], "y_clean ~ fpc(spectra, 2)"
    fit = fregre_lm("y_clean ~ spectra", nir, ncomp=5)
    assert update(update(fit, formula), method="huber").ncomp == 2
    assert update(fit, ". ~ smooth(spectra)").ncomp is None
    assert fregre.functional_logistic("I(y_clean > 1) ~ fpc(spectra, 2)", nir).ncomp == 2
    both = fregre.fregre_compare([formula, "y_clean ~ spectra"], nir, ncomp=5, methods="lm")
    assert both.to_frame()["ncomp"].tolist() == [2, 5]
