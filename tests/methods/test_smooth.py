"""Smooth terms: against mgcv and a closed form, their invariances, and what they refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.robust.norms import HuberT, TukeyBiweight

import fregre
from fregre import anova, fdata, fregre_huber, fregre_lm, fregre_m, fregre_robust
from tests.samples import bands, reference, table

GRID = np.linspace(0, 1, 30)
SINE = np.sin(2 * np.pi * GRID)


def walks(seed=0, n=80, beta=SINE, noise=0.3):
    """Brownian curves and a response with the coefficient curve `beta`."""
    rng = np.random.default_rng(seed)
    curves = rng.standard_normal((n, len(beta))).cumsum(axis=1) * np.sqrt(30 / len(beta))
    return curves, curves @ beta / (len(beta) - 1) + noise * rng.standard_normal(n)


def fit_smooth(function, curves, y, grid=GRID, **options):
    return function(fdata(curves, grid), y, basis="smooth", **options)


def test_it_agrees_with_mgcv_where_the_data_decide():
    r = {name: np.array(value) for name, value in reference("smooth").items()}
    fit = fit_smooth(
        fregre_lm,
        r["curves"],
        r["y"],
        scalar_covariates=r["z"],
        weights=r["weights"],
        vcov="classical",
    )
    band = fit.beta_table()
    assert np.abs(band.beta - r["beta"]).max() < band.std_error.max()
    assert np.std(fit.fitted_values - r["fitted"]) < 0.05 * r["sigma"]
    assert_allclose([fit.scale, fit.std_errors[-1]], [r["sigma"], r["gamma_se"]], rtol=0.05)
    assert abs(fit.gamma[0] - r["gamma"]) < 0.25 * r["gamma_se"]
    assert abs(fit.edf - r["edf"]) < 1.5


def test_it_is_the_average_of_gaussian_process_posteriors():
    """The kernels and likelihoods are written out in full here, with no cosines or factors."""
    curves, y = walks(n=50)
    x, centred, n = (curves - curves.mean(axis=0)) / 29, y - y.mean(), len(y)
    gaps = np.abs(GRID - GRID[:, None])
    kernels = [(1 + s) * np.exp(-s) for s in (3**0.5 * gaps / w for w in (0.01, 0.03, 0.08))]
    kernels += [np.exp(-0.5 * (gaps / w) ** 2) for w in (0.16, 0.32, 0.64, 1.28)]
    logs, means, squares = [], [], []
    for kernel in kernels:
        for ratio in 10 ** np.arange(-2, 8, 0.25):
            prior = kernel * ratio * n / np.trace(x @ kernel @ x.T)
            precision = np.linalg.inv(np.eye(n) + x @ prior @ x.T)
            misfit, gain = centred @ precision @ centred, prior @ x.T @ precision
            log_prior = np.log(min(ratio, 1))
            logs.append(
                (np.linalg.slogdet(precision)[1] - (n - 2) * np.log(misfit) + log_prior) / 2
            )
            means.append(gain @ centred)
            squares.append(means[-1] ** 2 + misfit / (n - 1) * np.diag(prior - gain @ x @ prior))
    weights = np.exp(logs - max(logs))
    mean, square = (np.average(values, 0, weights) for values in (means, squares))
    band = fit_smooth(fregre_lm, curves, y, vcov="classical").beta_table()
    assert_allclose(band.beta, mean, atol=0.01)
    assert_allclose(band.std_error, np.sqrt(square - mean**2), rtol=0.07)


@pytest.mark.parametrize("function", [fregre_lm, fregre_huber, fregre_robust])
@pytest.mark.parametrize("m", [30, 400])
def test_units_row_order_and_the_direction_of_the_grid_do_not_matter(function, m):
    grid = np.linspace(0, 1, m) ** 1.5
    curves, y = walks(n=60, beta=np.sin(2 * np.pi * grid))
    band = fit_smooth(function, curves, y, grid).beta_table()[["beta", "std_error"]].to_numpy()
    other = fit_smooth(
        function, 1e3 * curves[::-1] + 5, 1e-4 * y[::-1] + 1, 7 - 10 * grid
    ).beta_table()
    assert_allclose(other[["beta", "std_error"]] * 1e8, band, atol=1e-5)


@pytest.mark.parametrize("norm", [HuberT(), TukeyBiweight()])
def test_robust_fits_solve_their_equations_and_resist_outlying_responses(norm):
    curves, y = walks()
    z, bad = np.resize([0.0, 1.0, 3.0], 80), y + np.r_[1e100, [8] * 7, [0] * 72]
    fit = fit_smooth(fregre_m, curves, bad, scalar_covariates=z, norm=norm)
    psi = norm.psi(np.clip(fit.residuals / fit.scale, -100, 100))
    assert_allclose([psi.sum(), psi @ z], 0, atol=1e-4)
    clean = fit_smooth(fregre_lm, curves[8:], y[8:], scalar_covariates=z[8:])
    assert np.std(fit.fitted_values[8:] - clean.fitted_values) < 0.08
    assert anova(fit)["p_value"].min() < 1e-4
    assert fit.weights[:8].max() <= (0.1 if isinstance(norm, HuberT) else 0)


def test_fregre_robust_sets_outlying_responses_aside():
    curves, y = walks()
    fit = fit_smooth(fregre_robust, curves, y + 6 * (np.arange(80) < 8))
    assert np.flatnonzero(fit.set_aside).tolist() == list(range(8))
    assert np.mean((fit.beta_t.data[0] - SINE) ** 2) < 0.05


def test_copies_of_rows_add_nothing():
    curves, y = walks(n=25)
    rows = np.repeat(np.arange(25), 3)
    once = fit_smooth(fregre_lm, curves, y, vcov="classical")
    thrice = fit_smooth(fregre_lm, curves[rows], y[rows], vcov="classical")
    assert_allclose(thrice.beta_table(), once.beta_table(), atol=1e-6)


def test_copies_within_larger_groups_are_not_fitted_through():
    (curves, y), rows = walks(n=24), np.arange(72) // 3
    once = fit_smooth(fregre_lm, curves, y)
    nested = fit_smooth(fregre_lm, curves[rows], y[rows], groups=rows // 2)
    assert abs(nested.edf - once.edf) < 2


def test_a_robust_sandwich_allows_for_the_lower_curvature_of_noisy_rows():
    curves, y = walks(n=400)
    noisy = 1.0 * (np.arange(400) < 80)
    y += noisy * np.random.default_rng(1).normal(0, 0.8, 400)
    options = {"scalar_covariates": noisy, "vcov": "HC3"}
    plain = fregre_huber(fdata(curves, GRID), y, ncomp=5, **options)
    fit = fit_smooth(fregre_huber, curves, y, **options)
    assert fit.std_errors[-1] == pytest.approx(plain.std_errors[-1], rel=0.15)


def test_scans_that_share_a_response_do_not_flatten_the_curve():
    """Scatter between the scans of a sample is far stronger than the band that tells y."""
    rng, grid, rows = np.random.default_rng(0), np.linspace(0, 1, 60), np.arange(180) // 3
    y = rng.standard_normal(60)[rows]
    scatter = rng.standard_normal((180, 25)) / np.arange(1, 26) ** 2
    curves = scatter @ np.cos(np.pi * np.outer(np.arange(25), grid))
    curves += 0.002 * y[:, None] * np.exp(-0.5 * ((grid - 0.4) / 0.02) ** 2)
    curves += 1e-4 * rng.standard_normal(curves.shape)
    fit = fit_smooth(fregre_lm, curves[:60], y[:60], grid, groups=rows[:60])
    assert np.std(fit.predict(fdata(curves[60:], grid)) - y[60:]) < 0.4


def test_the_unit_of_the_weights_does_not_matter_and_zero_drops_a_row():
    curves, y = walks()
    weights = np.arange(80) % 4
    fit = fit_smooth(fregre_huber, curves, y, weights=weights)
    rows = weights > 0
    same = fit_smooth(fregre_huber, curves[rows], y[rows], weights=100 * weights[rows])
    assert_allclose(fit.beta_table(), same.beta_table(), atol=1e-6)


def test_beta_may_jump_across_a_gap_of_any_width():
    halves = np.linspace(0, 1, 20)
    curves = np.hstack([walks(seed, 150, halves)[0] for seed in (0, 1)])
    beta = np.repeat([1.0, -1.0], 20)
    y = curves @ beta / 19 + 0.1 * np.random.default_rng(2).standard_normal(150)
    near, far = (fit_smooth(fregre_lm, curves, y, np.r_[halves, halves + gap]) for gap in (2, 500))
    assert_allclose(near.beta_t.data, far.beta_t.data, atol=1e-6)
    assert np.abs(near.beta_t.data[0] - beta).mean() < 0.1


def two_curves(n=120):
    (x, y), (w, other) = walks(0, n), walks(1, n, 1 - GRID, 0)
    side, age = np.resize(["a", "b"], n), np.random.default_rng(2).uniform(20, 60, n)
    curves = {"x": fdata(x, GRID), "w": fdata(w, GRID)}
    return curves | {"y": y, "both": y + other, "side": side, "age": age}


def test_each_curve_gets_its_own_smoothness_in_any_order():
    data = two_curves()
    fit, swapped = (
        fregre_lm(f"both ~ smooth({a}) + smooth({b})", data) for a, b in (("x", "w"), ("w", "x"))
    )
    for name, truth in (("x", SINE), ("w", 1 - GRID)):
        assert np.mean((fit.beta(name).data[0] - truth) ** 2) < 0.03
        assert_allclose(fit.beta(name).data, swapped.beta(name).data, atol=1e-3)
    edf = anova(fit)["edf"]
    assert edf["smooth(x)"] > edf["smooth(w)"]
    assert edf.sum() + 1 == pytest.approx(fit.edf)
    assert fregre.fregre_influence(fit).leverage.sum() == pytest.approx(fit.edf)


def test_interactions_do_not_depend_on_the_zero_of_a_covariate():
    data = two_curves()
    data["y"] = data["y"] + (data["age"] - 40) / 20 * (data["x"].data @ (1 - GRID)) / 29
    fit = fregre_lm("y ~ smooth(x) * age", data)
    shifted = fregre_lm("y ~ smooth(x) * age", data | {"age": 12 * data["age"] - 1000})
    assert_allclose(fit.fitted_values, shifted.fitted_values, atol=1e-6)
    at_40 = fit.beta("x").data + 40 * fit.beta("smooth(x):age").data
    assert np.mean((at_40 - SINE) ** 2) < 0.03
    assert_allclose(fit.predict(data), fit.fitted_values)


def test_a_factor_gives_each_level_a_curve():
    data = two_curves(200)
    data["y"] = np.where(data["side"] == "a", data["y"], -data["y"])
    curves = fregre_huber("y ~ side + smooth(x):side", data).beta().data
    assert np.mean((curves - [SINE, -SINE]) ** 2) < 0.05


@pytest.mark.parametrize("basis", ["fpc", "pls"])
def test_the_size_of_another_term_is_chosen_beside_it(basis):
    fit = fregre_lm(f"both ~ smooth(x) + {basis}(w) + side", two_curves())
    assert fit.ncomp["x"] is None
    assert 1 <= fit.ncomp["w"] <= 8
    assert 0.26 < fit.glance()["rmsecv"].item() < 0.38
    assert np.mean((fit.beta("x").data[0] - SINE) ** 2) < 0.03


def test_the_matrix_call_the_formula_and_the_summary_agree():
    data = table(n=90)
    fit = fregre_huber("y ~ smooth(x) + weight", data)
    same = fregre_huber(fdata(data["x"]), data["y"], data[["weight"]], basis="smooth")
    assert_allclose(fit.fitted_values, same.fitted_values)
    text = str(fit.summary())
    assert "knot" not in text
    assert f"{anova(fit)['edf']['smooth(x)']:.4g}" in text


@pytest.mark.parametrize("design", ["plain", "huber", "groups", "beside another"])
def test_the_test_of_a_term_holds_its_level_and_finds_an_effect(design):
    def p_value(seed, signal):
        rng, groups = np.random.default_rng([1, seed]), np.arange(60) // 3
        beta, options = np.sin(np.linspace(0, 6, 8)), {}
        (x, effect), (w, y) = walks(2 * seed, 60, beta, 0), walks(2 * seed + 1, 60, beta, 1)
        if design != "beside another":
            y = rng.standard_normal(60)
        if design == "groups":
            x, effect, options = x[groups] + 0.1 * w, effect[groups], {"groups": groups}
            y = 0.4 * y + rng.standard_normal(20)[groups]
        data = {"x": fdata(x), "w": fdata(w + x), "y": y + signal * effect}
        if design == "beside another":
            data["y"] = data["y"] + x @ beta / 7
        formula = "y ~ smooth(x)" + " + smooth(w)" * (design == "beside another")
        fit = (fregre_huber if design == "huber" else fregre_lm)(formula, data, **options)
        return fregre.anova(fit)["p_value"].iloc[0]

    null = np.array([p_value(seed, 0) for seed in range(60)])
    assert np.mean(null < 0.05) <= 0.1
    assert 0.35 < np.mean(null) < 0.65
    assert np.median([p_value(seed, 2) for seed in range(5)]) < 0.02


def test_prediction_intervals_cover_with_fewer_rows_than_knots():
    covered = []
    for seed in range(25):
        curves, y = walks(seed, 220, noise=0.1)
        fit = fit_smooth(fregre_lm, curves[:20], y[:20])
        limits = fit.predict(fdata(curves[20:], GRID), interval="prediction")
        covered.append(np.mean((limits.lwr <= y[20:]) & (y[20:] <= limits.upr)))
    assert 0.92 < np.mean(covered) < 0.995


def test_a_response_without_noise_is_fitted_closely():
    data = bands()
    fit = fit_smooth(fregre_huber, data.pure, data.truth, data.grid)
    assert_allclose(fit.fitted_values, data.truth, atol=1e-7)


@pytest.mark.parametrize("name", ["l1", "quantile", "mm"])
def test_a_loss_without_a_penalty_says_so(name):
    with pytest.raises(ValueError, match=f"fregre_{name} cannot fit a smooth.*fregre_huber"):
        fit_smooth(getattr(fregre, f"fregre_{name}"), *walks())


def test_what_has_no_smooth_fit_is_refused_with_its_cause():
    (curves, y), data = walks(), two_curves(240)
    with pytest.raises(ValueError, match="all the same"):
        fit_smooth(fregre_lm, np.tile(curves[0], (80, 1)), y)
    with pytest.raises(ValueError, match=r"Curve 3 .* fregre_robust"):
        fit_smooth(fregre_lm, curves * np.where(np.arange(80) == 3, 1e10, 1)[:, None], y)
    with pytest.raises(ValueError, match="2 rows are too few"):
        fit_smooth(fregre_lm, curves[:2], y[:2])
    with pytest.raises(ValueError, match="ncomp=4 has no meaning"):
        fit_smooth(fregre_lm, curves, y, ncomp=4)
    with pytest.raises(ValueError, match="coefficient surface"):
        fregre_lm("y ~ smooth(x):fpc(w, 2)", data)
    with pytest.raises(ValueError, match="120 coefficient curves"):
        fregre_lm("y ~ smooth(x):C(level)", data | {"level": np.arange(240) // 2})
