"""`Fit.validate`: its figures against their definitions, and its folds against leaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fregre
from tests.samples import FITS, bands, table

FIGURES = ["n", "rmse", "bias", "sep", "slope", "r_squared", "rpd", "rpiq", "coverage"]


def by_definition(y, limits):
    errors = limits["fit"].to_numpy() - y
    sep = errors.std(ddof=1)
    return [
        len(y),
        np.sqrt(np.mean(errors**2)),
        errors.mean(),
        sep,
        stats.linregress(limits["fit"], y).slope,
        1 - np.mean(errors**2) / y.var(),
        y.std(ddof=1) / sep,
        stats.iqr(y) / sep,
        np.mean((limits["lwr"] <= y) & (y <= limits["upr"])),
    ]


@pytest.mark.parametrize("name", FITS)
def test_figures_of_new_samples_are_plain_and_again_without_the_flagged(name):
    old, new = bands(0), bands(1)
    fit = FITS[name](old.fd, old.y, old.z, 3)
    found = fit.validate(new.fd, new.bad, new.z)
    limits = fit.predict(new.fd, new.z, interval="prediction")
    flagged = found.to_frame()["flagged"].to_numpy()
    assert flagged[new.errors > 0].all() and found.n_flagged == flagged.sum() <= 13
    assert_allclose([getattr(found, figure) for figure in FIGURES], by_definition(new.bad, limits))
    assert_allclose(
        found.figures.loc["unflagged"], by_definition(new.y[~flagged], limits[~flagged])
    )
    assert found.bias < -1 and found.unflagged.rmse < 0.2


def test_with_ten_rows_the_folds_are_fits_by_hand():
    data = bands(n=10)
    found = fregre.fregre_huber(data.fd, data.y, ncomp=2).validate().to_frame()
    for row in range(10):
        rest = np.arange(10) != row
        by_hand = fregre.fregre_huber(data.fd[rest], data.y[rest], ncomp=2)
        limits = by_hand.predict(data.curves[[row]], interval="prediction")
        assert_allclose(found[["predicted", "lwr", "upr"]].iloc[row], limits.iloc[0])


def test_what_y_chose_is_chosen_again_in_each_fold():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(5, 40, 201))
    fits = [fregre.fregre_lm(each[:, 1:], each[:, 0], basis="pls") for each in noise]
    assert min(fit.r_squared for fit in fits) > 0.7
    assert np.mean([fit.validate().r_squared for fit in fits]) < 0


def test_groups_stay_together():
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(20, 30)).repeat(3, axis=0) + 0.01 * rng.normal(size=(60, 30))
    y, groups = rng.normal(size=20).repeat(3), np.arange(20).repeat(3)
    for each in False, groups:
        fit = fregre.fregre_lm(curves, y, ncomp=19, groups=each)
        assert fit.r_squared > 0.5 > 0 > fit.validate().r_squared
        assert "Independent samples: 20" in str(fit.validate())


def test_neither_row_order_nor_units_matter():
    data, order = bands(), np.random.default_rng(0).permutation(60)
    first = fregre.fregre_lm(data.fd, data.y, ncomp="cv").validate()
    second = fregre.fregre_lm(data.fd[order], 100 * data.y[order], ncomp="cv").validate()
    assert_allclose([second.rmse, second.rpd], [100 * first.rmse, first.rpd])


def test_a_formula_finds_the_references_and_counts_the_rows_without():
    fit, new = fregre.fregre_huber("y ~ fpc(x, 3) + batch + log(weight)", table()), table(1)
    new.index = [f"s{j}" for j in range(60)]
    new.loc["s3", "y"], new.loc["s5", "weight"] = np.nan, np.nan
    found = fit.validate(new)
    assert (found.n, found.n_dropped) == (58, 2) and "2 more" in str(found)
    assert found.to_frame().index.equals(new.index.drop(["s3", "s5"]))
    for y in ("y", new["y"][::-1]):
        assert (
            fit.validate(new.rename(columns={"y": "lab"}).assign(y=new["y"]), y).rmse == found.rmse
        )


def test_training_samples_do_not_pass_for_new_ones():
    data = bands()
    fit = fregre.fregre_lm(data.fd[:40], data.y[:40], ncomp=3)
    assert "10 were in the training set" in fit.validate(data.fd[30:], data.y[30:]).source
    assert fit.validate(data.fd[40:], data.y[40:]).source == "New samples"


def test_one_sample_has_an_error_and_no_spread():
    data = bands()
    found = fregre.fregre_lm(data.fd, data.y, ncomp=3).validate(data.curves[:1], [5.0])
    assert found.rmse == abs(found.bias) > 0 and np.isnan([found.sep, found.rpd]).all()
    assert "RMSE" in str(found)


def test_bad_input():
    data = bands()
    fit = fregre.fregre_lm(data.fd, data.y, ncomp=3)
    for arguments, message in [
        ((data.fd,), "needs the reference values"),
        ((None, data.y), "Pass the curves too"),
        ((data.fd, data.y[:5]), "each of the 60 rows"),
        ((data.fd, np.full(60, np.nan)), "None of the 60 samples"),
        ((data.curves, "fat"), "not a column"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.validate(*arguments)


def test_the_plot_names_flagged_samples_and_text_stays_text():
    old, new = bands(0), bands(1)
    fit = fregre.fregre_lm(old.fd, pd.Series(old.y, name="<b>$\\oops$"), ncomp=3)
    ids = [f"$\\s{j}$" for j in range(60)]
    found = fit.validate(
        fregre.fdata(new.curves, new.grid, id=ids), new.y + 5 * (np.arange(60) == 7)
    )
    ax = found.plot()
    ax.figure.canvas.draw()
    assert {"$\\s7$", "RMSE", "Unflagged"} <= {text.get_text() for text in ax.texts}
    assert ax.get_xlim() == ax.get_ylim()
    assert np.polyfit(*ax.collections[0].get_offsets().T, 1)[0] == pytest.approx(found.slope)
    assert "<b>" not in found._repr_html_()


@pytest.mark.parametrize("basis", ["fpc", "pls", "smooth"])
def test_rows_of_weight_zero_have_no_part_in_error_figures(basis):
    data, weights = bands(n=40), np.arange(40) % 5
    has_weight, options = weights > 0, {"ncomp": 3, "basis": basis}
    options = {"basis": basis} if basis == "smooth" else options
    shifted = fregre.fregre_lm(data.fd, data.y + 99 * ~has_weight, weights=weights, **options)
    alone = fregre.fregre_lm(
        data.fd[has_weight], data.y[has_weight], weights=weights[has_weight], **options
    )
    assert_allclose(shifted.glance()["rmsecv"], alone.glance()["rmsecv"])
    found = shifted.validate()
    assert found.n_dropped == 8
    assert_allclose(found.figures.loc["all"], alone.validate().figures.loc["all"])


def test_references_of_a_transformed_response_are_never_taken_on_the_wrong_scale():
    old, new = (table(seed).assign(y=lambda rows: np.exp(rows["y"])) for seed in (0, 1))
    fit, bare = fregre.fregre_lm("log(y) ~ fpc(x, 3)", old), new.drop(columns="y")
    expected = fit.validate(new).rmse, fit.transfer(new).predict(new).tolist()
    for y in ("y", np.log(new["y"])):
        assert (fit.validate(new, y).rmse, fit.transfer(new, y=y).predict(new).tolist()) == expected
    assert fit.validate(bare, scalar_covariates={"y": new["y"]}).rmse == expected[0]
    for ask in (fit.validate, fit.transfer):
        for rows in (new, bare):
            with pytest.raises(ValueError, match="either scale"):
                ask(rows, y=new["y"])
    odd = old.rename(columns={"y": "fat %"})
    assert fregre.fregre_lm("`fat %` ~ fpc(x, 3)", odd).validate(bare, new["y"]).n == 60
