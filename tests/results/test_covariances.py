"""Prior weights and sandwich covariances against R, and the level of the tests built on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import anova, fregre_huber, fregre_lm, fregre_robust
from tests.samples import FITS, bands, reference

R = reference("weights")
MEAT, ROWS = fregre.datasets.load_tecator()[:120], np.arange(1, 121)
TABLE = MEAT.metadata[["fat", "protein"]].assign(
    spectra=MEAT.to_series(), w=1 + (ROWS - 1) % 5 / 2, group=np.floor(np.sqrt(4 * ROWS))
)
FORMULA = "fat ~ fpc(spectra, 4) + protein"


@pytest.mark.parametrize("method", ["lm", "huber", "quantile"])
def test_weighted_fits_equal_rs(method):
    fit = FITS[method](FORMULA, TABLE, weights="w", groups=False)
    assert_allclose(np.transpose([fit.coefficients, fit.std_errors]), R["weighted"][method], 1e-6)
    assert_allclose(fit.prior_weights, TABLE["w"])
    assert_allclose(fit.residuals, TABLE["fat"] - fit.predict(TABLE), atol=1e-9)


def test_weighted_least_squares_has_rs_scale_intervals_and_sandwich():
    fit, expected = fregre_lm(FORMULA, TABLE, weights="w"), R["weighted"]
    assert_allclose([fit.scale, fit.r_squared], [expected["sigma"], expected["r_squared"]])
    assert_allclose(fit.predict(interval="prediction")[:5], expected["prediction"])
    new = fit.predict(TABLE[:5], interval="prediction", weights=TABLE["w"][:5])
    assert_allclose(new, expected["prediction"])
    assert_allclose(fregre.update(fit, vcov="HC3").covariance, expected["hc3"], 1e-6)


@pytest.mark.parametrize("method", ["lm", "l1", "huber", "robust"])
def test_a_row_of_weight_zero_is_predicted_but_not_learned_from(method):
    data = bands()
    fit = FITS[method](data.fd, data.bad, ncomp="cv", weights=1.0 * (data.errors == 0))
    rest = FITS[method](data.fd[9:], data.bad[9:], ncomp="cv")
    assert_allclose(fit.fitted_values, rest.predict(data.fd), atol=1e-8)
    assert_allclose(fit.std_errors, rest.std_errors, rtol=1e-6)
    assert fit.df_residual == rest.df_residual
    assert "Prior weights: 0 to 1" in repr(fit.summary())


@pytest.mark.parametrize("method", ["lm", "huber"])
def test_hc3_equals_sandwichs(method):
    fit = FITS[method](FORMULA, TABLE, vcov="HC3")
    assert_allclose(fregre.vcov(fit), R["hc3"][method], rtol=1e-6)


def test_clusters_equal_clubsandwichs():
    fit = fregre_lm(FORMULA, TABLE, groups="group")
    assert_allclose(fit.covariance, R["cluster"]["covariance"], rtol=1e-7)
    assert_allclose(fit.tidy()["p_value"], R["cluster"]["p_values"], rtol=1e-6)
    joint = anova(fit).iloc[0][["statistic", "df_residual", "p_value"]]
    assert_allclose(joint.astype(float), R["cluster"]["joint"], rtol=1e-6)


def test_the_default_covariance_follows_the_data_and_the_method():
    data = bands()
    assert fregre_huber(data.fd, data.y).vcov == "classical"
    assert fregre_robust(data.fd, data.y, ncomp=3).glance()["vcov"][0] == "HC3"
    grouped = fregre_huber(data.fd, data.y, groups=np.arange(60) // 3)
    assert "Groups: 20" in str(grouped)
    assert "Covariance: cluster" in repr(grouped.summary())
    with pytest.raises(ValueError, match="needs groups="):
        fregre_lm(data.fd, data.y, vcov="cluster")


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"groups": np.arange(60) // 3}])
def test_a_level_that_one_row_or_group_has_alone_keeps_an_error(options):
    data = bands()
    alone = np.arange(60) < (1 if "vcov" in options else 3)
    fits = [fregre_lm(data.fd, data.y, alone * 1.0, 3, **each) for each in (options, {})]
    assert_allclose(fits[0].std_errors[-1], fits[1].std_errors[-1], rtol=0.2)


def test_nested_fits_equal_rs_anova():
    terms = ["protein", "fpc(spectra, 2) + protein", "fpc(spectra, 4) + protein"]
    fits = [fregre_lm(f"fat ~ {each}", TABLE) for each in terms]
    table = anova(*fits)
    assert_allclose(table[["statistic", "p_value"]], R["anova"], rtol=1e-7)
    assert table["df"].tolist() == [2, 2]
    with pytest.raises(ValueError, match="not nested"):
        anova(fregre_lm("fat ~ w", TABLE), fits[2])
    with pytest.raises(ValueError, match="same rows"):
        anova(fregre_lm("fat ~ protein", TABLE[1:]), fits[2])


@pytest.mark.parametrize("method", ["lm", "l1", "huber", "mm"])
def test_clustered_rows_keep_the_level(method):
    rejected, groups = [], np.arange(120) // 4
    for seed in range(200):
        data, rng = bands(seed, 120), np.random.default_rng(seed + 1000)
        shared, null = rng.standard_normal((2, 30))[:, groups]
        fit = FITS[method](data.fd, data.y + 0.2 * shared, null, 3, groups=groups)
        rejected.append(fit.tidy()["p_value"].iloc[-1] < 0.05)
    assert 0.02 <= np.mean(rejected) <= 0.09


def test_a_null_curve_keeps_the_level_after_cross_validation():
    fits = (
        fregre_lm(bands(seed).fd, np.random.default_rng(seed + 1000).normal(size=60), ncomp="cv")
        for seed in range(150)
    )
    assert 0.02 <= np.mean([anova(fit)["p_value"].iloc[0] < 0.05 for fit in fits]) <= 0.09


@pytest.mark.parametrize(
    ("small", "large"),
    [("fpc(snv(spectra))", "spectra"), ("pls(spectra)", "spectra"), ("fpc(spectra, 2)", "spectra")],
)
def test_terms_that_differ_are_not_taken_for_nested(small, large):
    with pytest.raises(ValueError, match="nested only if"):
        anova(fregre_lm(f"fat ~ {small}", TABLE), fregre_lm(f"fat ~ {large} + protein", TABLE))


def test_nested_fits_share_their_loss_and_weights():
    small = fregre_huber("fat ~ spectra", TABLE)
    assert anova(small, fregre_huber("fat ~ fpc(spectra) + w", TABLE)).index.tolist() == ["w"]
    for options, cause in (({"k": 2}, "settings"), ({"weights": "w"}, "same prior weights")):
        with pytest.raises(ValueError, match=cause):
            anova(small, fregre_huber("fat ~ spectra + w", TABLE, **options))


def test_rows_of_weight_zero_are_never_scored():
    data, new = bands(), bands(1, 3).fd
    options = {"ncomp": 3, "weights": 1.0 * (data.errors == 0)}
    fit = fregre_lm(data.fd, data.bad, **options)
    for result in (
        fregre.fregre_conformal(fit, test_data=new),
        fregre.cv_conformal_regression(data.fd, data.bad, new, **options),
    ):
        assert result.calibration_indices.min() >= 9
        assert result.residual_quantile < 0.3
    assert fregre.cv_fdata(data.fd, data.bad, fregre_lm, **options).metrics["RMSE"] < 0.15
