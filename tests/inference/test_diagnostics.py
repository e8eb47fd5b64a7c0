"""Influence, variance inflation and tests of terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import (
    anova,
    fregre_dfbetas,
    fregre_influence,
    fregre_lm,
    fregre_loo,
    fregre_mm,
    fregre_robust,
    fregre_vif,
)
from fregre.results.fit import training_of
from tests.samples import FITS, bands, meat_table, reference, table

FROM_R = reference("formulas")["diagnostics"]
ROBUST = [name for name in FITS if name != "lm"]


@pytest.fixture(scope="module")
def meat_fit():
    return fregre_lm("fat ~ fpc(spectra, 3) + batch + log(protein)", meat_table())


@pytest.mark.parametrize(
    ("function", "field"),
    [
        (fregre_influence, "leverage"),
        (fregre_influence, "cooks_distance"),
        (fregre_dfbetas, "dfbetas"),
        (fregre_dfbetas, "dffits"),
        (fregre_dfbetas, "studentized_residuals"),
        (fregre_loo, "loo_residuals"),
        (fregre_vif, "vif"),
        (anova, "statistic"),
        (anova, "p_value"),
    ],
)
def test_least_squares_agrees_with_base_r(meat_fit, function, field):
    assert_allclose(getattr(function(meat_fit), field), FROM_R[field], rtol=1e-7)


def test_prediction_intervals_agree_with_r(meat_fit):
    result = fregre.fregre_prediction_interval(meat_fit, meat_table(), meat_table()[:5], 0.9)
    assert_allclose(result.to_frame().iloc[:, :3], FROM_R["prediction"], rtol=1e-9)


@pytest.mark.parametrize("method", ROBUST)
def test_outliers_do_not_mask_each_other(method):
    data = bands()
    sizes = np.abs(fregre_dfbetas(FITS[method](data.fd, data.bad, ncomp=3)).studentized_residuals)
    assert sizes[:9].min() > 30 and sizes[9:].max() < 5
    masked = fregre_dfbetas(fregre_lm(data.fd, data.bad, ncomp=3)).studentized_residuals
    assert np.abs(masked).max() < 3.5


@pytest.mark.parametrize("method", FITS)
def test_diagnostics_are_free_of_units(method):
    data = bands()
    fits = [
        FITS[method](data.fd * size, data.bad / size, data.z * size**2, 3) for size in (1, 1e-5)
    ]
    for function in (fregre_influence, fregre_dfbetas, fregre_vif):
        assert_allclose(*(function(fit).to_frame() for fit in fits), rtol=1e-5, atol=1e-7)
    assert_allclose(*(anova(fit).statistic for fit in fits), rtol=1e-5)


@pytest.mark.parametrize("method", FITS)
def test_exact_fits_and_lone_levels_give_finite_values(method):
    data = bands()
    alone = np.arange(60) == 20
    for fit in (
        FITS[method](data.pure, data.truth, ncomp=3),
        FITS[method](data.fd, data.y, alone, 3),
    ):
        for function in (fregre_influence, fregre_dfbetas, fregre_loo):
            assert np.isfinite(function(fit).to_frame()).all(axis=None)
    assert fregre_influence(fit).leverage[20] == 1


def test_other_data_than_the_training_data_are_refused():
    data = bands()
    fit = fregre_lm(data.fd, data.y, data.z, 3)
    assert fregre_loo(fit, data.fd, data.y).press == fregre_loo(fit).press
    with pytest.raises(ValueError, match="training samples"):
        fregre_influence(fit, data.fd[::-1])
    with pytest.raises(ValueError, match="responses that the model was fitted to"):
        fregre_loo(fit, data.fd, data.bad)


@pytest.mark.parametrize("method", FITS)
def test_term_tests_find_real_terms_and_hold_their_level(method):
    formula, p_values = "y ~ fpc(x, 3) + batch + log(weight) + idle", []
    for seed in range(40):
        data = table(seed, 120).assign(idle=np.arange(120) // 30).astype({"idle": "category"})
        p_values.append(anova(FITS[method](formula, data)).p_value)
    *real, idle = np.transpose(p_values)
    assert np.max(real) < 1e-6
    assert np.mean(idle < 0.05) <= 0.15


@pytest.mark.parametrize("fit", [fregre_mm, fregre_robust])
def test_a_term_holds_its_level_with_few_rows_for_each_score(fit):
    # A plain Wald test on lmrob's sandwich rejects a third of these, and on HC3 over a tenth.
    draws = np.random.default_rng(0).normal(size=(80, 60, 21))
    p_values = [anova(fit(each[:, 1:], each[:, 0], ncomp=10)).p_value for each in draws]
    assert np.mean(np.less(p_values, 0.05)) <= 0.1


def test_significant_regions_are_where_the_band_excludes_zero():
    grid = np.r_[np.linspace(900, 1190, 30), np.linspace(1260, 1700, 45)]
    data = bands(grid=grid)
    fit = fregre.fregre_huber(data.fd, data.bad, ncomp=3)
    regions = fregre.fregre_significant_regions(fit, 0.01, conditional=True)
    band = fit.beta_table(level=0.99, conditional=True)
    signs = np.zeros(len(grid))
    for region in regions.to_frame().itertuples():
        signs[region.start_idx : region.end_idx + 1] = 1 if region.direction == "positive" else -1
        assert not region.start < 1200 < region.end
    assert_allclose(signs, (band.lower > 0) * 1 - (band.upper < 0))
    assert set(signs) == {-1, 0, 1}


def test_prior_weights_count_as_in_weighted_least_squares():
    from statsmodels.api import OLS

    data, weights = bands(), np.resize([0.5, 1.0, 4.0], 60)
    fit = fregre.fregre_lm(data.fd, data.y, data.z, 3, weights=weights)
    design = np.column_stack([np.ones(60), fit.scores, data.z]) * np.sqrt(weights)[:, None]
    expected = OLS(data.y * np.sqrt(weights), design).fit().get_influence()
    assert_allclose(fregre.fregre_influence(fit).cooks_distance, expected.cooks_distance[0])
    assert_allclose(fregre.fregre_dfbetas(fit).dfbetas, expected.dfbetas, atol=1e-10)
    assert_allclose(fregre.fregre_loo(fit).loo_residuals * np.sqrt(weights), expected.resid_press)
    moments = np.cov(np.column_stack([fit.scores, data.z]).T, aweights=weights)
    assert_allclose(
        fregre.fregre_vif(fit).vif, np.linalg.inv(moments).diagonal() * moments.diagonal()
    )


def test_leave_one_out_leaves_out_whole_groups():
    data, groups, weights = bands(), np.arange(60) % 13, np.resize([0.5, 1.0, 4.0], 60)
    fit = fregre.fregre_lm(data.fd, data.y, data.z, 3, groups=groups, weights=weights)
    design, root = np.column_stack([np.ones(60), fit.scores, data.z]), np.sqrt(weights)
    for group in range(13):
        out = groups == group
        solved = np.linalg.lstsq((design * root[:, None])[~out], (data.y * root)[~out])[0]
        expected = data.y[out] - design[out] @ solved
        assert_allclose(fregre.fregre_loo(fit).loo_residuals[out], expected)


def test_a_smooth_fit_is_judged_with_its_penalty_held():
    data = bands()
    fit = fregre.fregre_lm(data.fd, data.y, data.z, basis="smooth")
    trained = training_of(fit)
    design = trained.learned.problem.coordinates(trained.features)
    stacked = np.vstack([design, trained.learned.smoothing.penalty_root])
    y = np.append(data.y, np.zeros(len(stacked) - 60))
    for row in range(3):
        solved = np.linalg.lstsq(np.delete(stacked, row, 0), np.delete(y, row))[0]
        assert fregre_loo(fit).loo_residuals[row] == pytest.approx(y[row] - design[row] @ solved)
    assert fregre_influence(fit).leverage.sum() == pytest.approx(60 - fit.df_residual)
    assert fregre_dfbetas(fit).dfbetas.shape == (60, 3)
    assert_allclose(
        fregre_vif(fit).vif, fregre_vif(fregre_lm(data.fd, data.y, data.z, 3)).vif[3:], 0.1
    )


@pytest.mark.parametrize("basis", ["fpc", "pls"])
def test_rows_of_no_weight_stay_out_of_press(basis):
    data, weights = bands(), np.resize([0.0, 1.0, 2.0], 60)
    y, rows = data.y + 1e3 * (weights == 0), weights > 0
    ours = fregre_loo(fregre_lm(data.fd, y, ncomp=3, basis=basis, weights=weights))
    expected = fregre_loo(
        fregre_lm(data.fd[rows], y[rows], ncomp=3, basis=basis, weights=weights[rows])
    )
    assert (ours.press, ours.tss) == pytest.approx((expected.press, expected.tss))
