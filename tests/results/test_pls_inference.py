"""What holds scores fixed elsewhere comes from refits for PLS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from tests.samples import FITS, bands, table

DATA, NEW = bands(n=30), bands(seed=1, n=4)
FIT = fregre.fregre_pls(DATA.fd, DATA.y, DATA.z, ncomp=3)


@pytest.fixture(scope="module")
def refits():
    others = ~np.eye(30, dtype=bool)
    return [fregre.fregre_pls(DATA.fd[r], DATA.y[r], DATA.z[r], ncomp=3) for r in others]


def tukey(values):
    return np.std(values, axis=0) * np.sqrt(len(values) - 1)


def test_standard_errors_are_tukeys_jackknife(refits):
    from scipy.stats import t

    assert_allclose(FIT.beta_se, tukey([refit.beta_t.data[0] for refit in refits]))
    limits = FIT.predict(NEW.fd, NEW.z, interval="confidence")
    errors = tukey([refit.predict(NEW.fd, NEW.z) for refit in refits])
    bias = (
        fregre.fregre_pls(DATA.fd, DATA.y, DATA.z, ncomp=4).predict(NEW.fd, NEW.z) - limits["fit"]
    )
    assert_allclose(limits["upr"] - limits["fit"], t.ppf(0.975, 24) * np.hypot(errors, bias))
    ratios = FIT.std_errors[-2:] / tukey([refit.gamma for refit in refits])
    assert ((ratios > 0.99) & (ratios < 1.5)).all()


def test_influence_is_what_leaving_each_row_out_does(refits):
    changes = FIT.fitted_values - [refit.predict(DATA.fd, DATA.z) for refit in refits]
    assert_allclose(fregre.fregre_loo(FIT).loo_residuals, FIT.residuals + changes.diagonal())
    influence, result = fregre.fregre_influence(FIT), fregre.fregre_dfbetas(FIT)
    assert_allclose(influence.cooks_distance, (changes**2).sum(axis=1) / (6 * influence.mse))
    assert_allclose(result.dffits, changes.diagonal() / np.sqrt(influence.mse * influence.leverage))
    design = np.column_stack([np.ones(30), FIT.scores, DATA.z])
    errors = np.sqrt(influence.mse * np.linalg.inv(design.T @ design).diagonal())
    assert_allclose(result.dfbetas, np.linalg.lstsq(design, changes.T)[0].T / errors, atol=1e-9)


@pytest.mark.parametrize("name", ["lm", "huber"])
def test_pure_noise_stays_noise(name):
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        curves, y = rng.standard_normal((140, 80)), rng.standard_normal(140)
        z = rng.standard_normal(140)
        fit = FITS[name](curves[:40], y[:40], z[:40], 3, basis="pls")
        mean, new = (
            fit.predict(curves[40:], z[40:], interval=kind) for kind in ("confidence", "prediction")
        )
        found.append(
            [
                np.mean(fit.tidy()["p_value"] < 0.05),
                np.mean(fregre.anova(fit)["p_value"] < 0.05),
                np.mean(mean["lwr"] * mean["upr"] > 0),
                np.mean((y[40:] < new["lwr"]) | (y[40:] > new["upr"])),
            ]
        )
    assert (np.mean(found, axis=0) < [0.07, 0.12, 0.07, 0.08]).all()
    assert fit.r_squared > 0.8
    assert max(fregre.fregre_loo(fit).loo_r_squared, fit.r_squared_adj) < 0.2


def test_a_real_signal_is_significant():
    assert FIT.tidy()["p_value"].iloc[1] < 1e-6
    assert fregre.anova(FIT)["p_value"].iloc[0] < 1e-6
    assert "jackknife" in str(FIT.summary())


def test_copies_of_the_rows_add_no_certainty():
    rows = np.repeat(np.arange(30), 3)
    fit = fregre.fregre_pls(DATA.fd[rows], DATA.y[rows], DATA.z[rows], ncomp=3)
    assert_allclose(fit.beta_se, FIT.beta_se)
    once = fregre.fregre_loo(FIT).loo_residuals
    assert_allclose(fregre.fregre_loo(fit).loo_residuals, once[rows])


def test_the_classical_covariance_is_refused():
    with pytest.raises(ValueError, match="jackknife"):
        fregre.fregre_lm(DATA.fd, DATA.y, basis="pls", vcov="classical")


@pytest.mark.parametrize("name", ["lm", "robust"])
def test_pls_beside_a_smooth_term(name):
    data, noise = bands(n=50), np.random.default_rng(3).standard_normal((50, 60))
    variables = {"y": data.y + data.z[:, 0], "x": data.fd, "w": noise, "z": data.z[:, 0]}
    fit = FITS[name]("y ~ smooth(x) + pls(w, 1) + z", variables)
    p_values = fregre.anova(fit)["p_value"].to_numpy()
    assert p_values[[0, 2]].max() < 1e-4 < 0.01 < p_values[1]
    assert fit.tidy()["p_value"].iloc[-2] > 0.05
    assert abs(fit.gamma[0] - 1) < 3 * fit.std_errors[-1]
    assert "jackknife" in str(fit.summary())
    assert np.isfinite(fit.beta_table("x")["std_error"]).all()
    assert np.isfinite(fit.predict(interval="confidence")).all(axis=None)


def test_a_fold_that_lacks_a_level_is_validated():
    frame = table()
    frame.loc[0, "batch"] = "z"
    assert fregre.fregre_lm("y ~ pls(x, 2) + batch", frame).validate().n == 60


@pytest.mark.parametrize("ncomp", [10, 25, 36])
def test_prediction_intervals_hold_as_the_fit_nears_interpolation(ncomp):
    rng = np.random.default_rng(0)
    curves = rng.standard_normal((440, 150)) / np.arange(1, 151) ** 0.75
    y = curves @ rng.standard_normal(150)
    fit = fregre.fregre_pls(curves[:40], y[:40], ncomp=ncomp)
    limits = fit.predict(curves[40:], interval="prediction")
    assert 0.87 < np.mean((limits["lwr"] <= y[40:]) & (y[40:] <= limits["upr"])) < 0.995


def test_rows_of_no_weight_leave_the_adjusted_r_squared_alone():
    weights = np.resize([0.0, 1.0, 2.0], 30)
    fits = [
        fregre.fregre_pls(DATA.fd, DATA.y + shift * (weights == 0), weights=weights)
        for shift in (0, 1e3)
    ]
    assert fits[0].r_squared_adj == pytest.approx(fits[1].r_squared_adj)
    assert fits[0].r_squared_adj < fits[0].r_squared
