"""Tests beside a curve keep their level, and their power, whatever chose the curve's model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import anova, fdata, fregre_huber, fregre_l1, fregre_lm

GRID = np.linspace(0, 1, 20)
ROOT = np.linalg.cholesky(np.exp(-np.abs(GRID - GRID[:, None]) / 0.3))
BETA = 3.0 * (np.abs(GRID - 0.27) < 0.08) - 2.5 * (np.abs(GRID - 0.72) < 0.08)


def draw(seed, n=100):
    """Only the curves x act on y. The covariate z and the curves w are correlated with them."""
    rng = np.random.default_rng(seed)
    x, other = rng.standard_normal((2, n, len(GRID))) @ ROOT.T
    signal, (own, noise) = x @ BETA / np.linalg.norm(BETA @ ROOT), rng.standard_normal((2, n))
    curves = {"x": fdata(x, GRID), "w": fdata(0.8 * x + 0.6 * other, GRID)}
    return curves | {"z": 0.8 * signal + 0.6 * own, "y": signal + 1.5 * noise, "noise": noise}


@pytest.mark.parametrize(
    ("function", "term"),
    [(fregre_lm, "smooth(x)"), (fregre_lm, "fpc(x)"), (fregre_huber, "smooth(x)")],
)
def test_a_correlated_covariate_does_not_take_over_the_curves_effect(function, term):
    fits = [function(f"y ~ {term} + z", draw(seed)) for seed in range(50)]
    estimates, p_values = np.transpose(
        [fit.tidy().loc["z", ["estimate", "p_value"]].astype(float) for fit in fits]
    )
    assert np.mean(p_values < 0.05) <= 0.1
    assert abs(estimates.mean()) < 0.12 < 0.2 < np.mean([fit.gamma for fit in fits])


@pytest.mark.parametrize("term", ["pls({}, 1)", "smooth({})"])
def test_a_correlated_curve_keeps_the_level_however_small_the_fit(term):
    def p_value(seed, effect):
        data = draw(seed)
        data["y"] = data["y"] + effect * data["w"].data.mean(axis=1)
        return anova(fregre_lm(f"y ~ {term.format('x')} + {term.format('w')}", data)).p_value.iloc[
            1
        ]

    assert np.mean([p_value(seed, 0) < 0.05 for seed in range(40)]) <= 0.1
    assert np.median([p_value(seed, 2) for seed in range(7)]) < 0.01


@pytest.mark.parametrize(("function", "term"), [(fregre_lm, "smooth(x)"), (fregre_l1, "pls(x, 1)")])
def test_unequal_variances_keep_the_level(function, term):
    rejected = []
    for seed in range(60):
        data = draw(seed)
        data["y"] = data["noise"] * np.exp(1.2 * data["x"].data.mean(axis=1))
        rejected.append(anova(function(f"y ~ {term}", data)).p_value.item() < 0.05)
    assert np.mean(rejected) <= 0.1


def test_all_tables_agree_and_the_predictions_keep_their_coefficients(tmp_path):
    data = draw(0)
    fit = fregre_lm("y ~ pls(x, 1) + z", data)
    row = fit.tidy(conf_int=True).loc["z"]
    assert anova(fit).p_value["z"] == pytest.approx(row.p_value)
    assert fit.conf_int().loc["z"].mean() == pytest.approx(row.estimate)
    assert fit.summary().coefficients.equals(fit.tidy())
    assert_allclose(np.diag(fregre.vcov(fit)), fit.std_errors**2)
    assert "double selection" in " ".join(str(fit.summary()).split())
    assert fit.gamma[0] > row.estimate + 0.1
    fit.save(tmp_path / "fit.fregre", data=False)
    assert fregre.load(tmp_path / "fit.fregre").tidy().equals(fit.tidy())


def test_a_covariate_that_the_curves_do_not_predict_keeps_its_coefficient():
    data = draw(0)
    design = np.column_stack([np.ones(100), data["x"].data])
    data["z"] -= design @ np.linalg.lstsq(design, data["z"])[0]
    fit = fregre_lm("y ~ smooth(x) + z", data)
    assert_allclose(fit.tidy()["estimate"], fit.coefficients)


@pytest.mark.parametrize("terms", ["smooth(x) + z", "z + smooth(x)"])
def test_a_covariate_that_is_a_point_of_the_curve_cannot_be_tested(terms):
    data = draw(0)
    fit = fregre_lm(f"y ~ {terms}", data | {"z": data["x"].data[:, 5]})
    assert np.isnan([fit.tidy().std_error["z"], anova(fit).p_value["z"]]).all()


def test_a_large_sample_finds_an_effect_in_a_late_component():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 40)) * 0.8 ** np.arange(40)
    fit = fregre_lm(x, x[:, 25] / 0.8**25 + rng.standard_normal(400), basis="pls", ncomp=2)
    assert anova(fit).p_value.item() < 1e-6


def test_joint_tests_with_hc3_allow_for_its_own_error():
    table = anova(fregre_lm("y ~ fpc(x, 8)", draw(0), vcov="HC3"))
    assert 30 < table.df_residual.item() < 60


def test_criteria_that_assume_independent_rows_are_withheld():
    for options in {"groups": np.arange(100) // 4}, {"basis": "pls"}:
        fit = fregre_lm(draw(0)["x"], draw(0)["y"], ncomp=3, **options)
        assert fit.aic is fit.bic is None
        assert fit.gcv == pytest.approx(fit.glance().rmsecv.item() ** 2)
        assert "RMSECV" in str(fit)
        assert "GCV" not in str(fit)


def test_the_simultaneous_band_holds_a_narrow_peak():
    beta, held = 1 + 3 * np.exp(-0.5 * ((GRID - GRID[9]) / 0.03) ** 2), []
    for seed in range(25):
        data = draw(seed)
        y = data["x"].data @ beta / 19 + 0.8 * data["noise"]
        band = fregre.fregre_bootstrap_ci(fregre_lm(data["x"], y, ncomp=2), 20)
        held.append(((band.sim_lower <= beta) & (beta <= band.sim_upper)).all())
    assert np.mean(held) >= 0.88
    assert "resolution of 0.05" in " ".join(str(band).split())
