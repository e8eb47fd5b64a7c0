"""Explainers on bases that are not orthonormal, on groups, and on a fit that is not linear."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import fregre
from fregre.core.splits import resamples
from fregre.design.data import Data
from tests.explain.test_identities import EXPLAINERS, rich_table
from tests.samples import bands, table

DATA, STEP = bands(), 20
BASES = ["pls", "smooth"]


def draws(rows, count):
    """The samples that each bootstrap draws, when the fit has these rows of `DATA`."""
    groups = rows if len(rows) > len(DATA.y) else None
    data = Data((DATA.curves[rows],), np.empty((len(rows), 0)), DATA.y[rows], groups=groups)
    return [rows[drawn] for drawn in resamples(data, count, np.random.default_rng(42))]


def depth(points, references):
    below = (references[None] <= points[:, None]).mean(axis=1)
    return np.minimum(below, 1 - below).mean(axis=1)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("name", EXPLAINERS)
def test_every_explainer_takes_every_basis(name, basis):
    fit = fregre.fregre_huber("y ~ x + fpc(other, 2) + batch", rich_table(), basis=basis)
    result = getattr(fregre, name)(fit, **EXPLAINERS[name])
    assert not result.to_frame().isna().any(axis=None)
    assert "nan" not in str(result).lower().split()


@pytest.mark.parametrize("basis", BASES)
def test_a_counterfactual_curve_has_the_scores_and_the_prediction_that_it_claims(basis):
    fit = fregre.fregre_lm(DATA.fd, DATA.y, DATA.z, basis=basis)
    result = fregre.fregre_counterfactual(fit, observation=2, target_value=5)
    changed = DATA.curves[2:3] + result.delta_function
    assert_allclose(fit.predict(changed, DATA.z[2:3]), 5)
    scores = STEP * (changed - fit.fpca_mean) @ fit.fpca_rotation
    assert_allclose(scores[0], result.counterfactual_scores, atol=1e-8 * np.abs(scores).max())
    assert result.distance == pytest.approx(np.sqrt(STEP * np.sum(result.delta_function**2)))
    assert_allclose(fregre.fregre_beta_decomp(fit).components.sum(axis=0), fit.beta_t.data[0])


def test_saliency_spreads_shap_values_along_the_loadings():
    fit = fregre.fregre_pls(DATA.fd, DATA.y, ncomp=3)
    loadings = fregre.fdata2pls(DATA.fd, DATA.y, 3).loadings
    shapes = loadings / np.sqrt(STEP * np.sum(loadings**2, axis=0))
    expected = fregre.fregre_shap(fit).values @ shapes.T
    assert_allclose(fregre.fregre_saliency(fit).saliency_map, expected, atol=1e-12)
    by_name, by_number = (fregre.fregre_pdp(fit, component=each) for each in ("PLS2", 2))
    assert_allclose(by_name.pdp_curve, by_number.pdp_curve)
    with pytest.raises(ValueError, match="not an input"):
        fregre.fregre_pdp(fit, component="PC2")


def test_vip_has_mean_square_one_and_needs_pls():
    fit = fregre.fregre_robust("y ~ fpc(other, 2) + pls(x, 3) * weight", rich_table())
    assert np.mean(fregre.fregre_vip(fit).vip ** 2) == pytest.approx(1)
    assert fregre.fregre_vip(fit).plot().get_ylabel() == "VIP"
    with pytest.raises(ValueError, match="fregre_pointwise"):
        fregre.fregre_vip(fit, term="other")


def test_saliency_of_any_model_is_that_of_the_linear_model_that_it_equals():
    data = bands(grid=np.linspace(900, 1700, 11))
    ridge, linear = (
        fregre.fregre_basis(data.fd, data.y),
        fregre.fregre_lm(data.fd, data.y, ncomp=11),
    )
    for arguments in ({}, {"data": data.fd[:5]}, {"data": data.fd[:5], "background": "training"}):
        ours, expected = (fregre.fregre_saliency(fit, **arguments) for fit in (ridge, linear))
        assert_allclose(ours.saliency_map, expected.saliency_map, atol=1e-9)
    with pytest.raises(TypeError, match="fregre_robust"):
        fregre.fregre_shap(ridge)


@pytest.mark.parametrize("basis", ["fpc", "pls"])
@pytest.mark.parametrize("copies", [1, 3])
def test_stability_and_depth_are_those_of_a_bootstrap_by_hand(basis, copies):
    rows = np.repeat(np.arange(60), copies)
    options = {"ncomp": 3, "basis": basis}
    fit = fregre.fregre_lm(
        DATA.fd[rows], DATA.y[rows], groups=rows if copies > 1 else False, **options
    )
    refits = [
        fregre.fregre_lm(DATA.fd[some], DATA.y[some], groups=False, **options)
        for some in draws(rows, 12)
    ]
    betas = np.array([refit.beta_t.data[0] for refit in refits])
    # In the fit's own scores: what a refit predicts for the curves that those stand for.
    centred = DATA.curves[rows] - fit.fpca_mean
    shapes = np.linalg.lstsq(fit.scores, centred)[0]
    slopes = np.array([r.predict(shapes) - r.predict(0 * shapes) for r in refits])

    result = fregre.fregre_stability(fit, n_boot=12)
    assert_allclose(result.beta_t_std, betas.std(axis=0, ddof=1))
    assert_allclose(result.beta_t_cv, betas.std(axis=0, ddof=1) / np.abs(betas.mean(axis=0)))
    assert_allclose(result.coefficient_std, slopes.std(axis=0, ddof=1))
    assert result.metric_std == pytest.approx(np.std([r.r_squared for r in refits], ddof=1))
    ranks = spearmanr(np.abs(slopes), axis=1).statistic
    assert result.importance_stability == pytest.approx(ranks[np.triu_indices(12, 1)].mean())
    assert result.n_boot_success == 12

    depths = fregre.fregre_depth(fit, n_boot=12)
    assert depths.beta_depth == pytest.approx(depth(fit.coefficients[None, 1:], slopes)[0])
    if copies == 1:
        assert_allclose(depths.score_depths, depth(fit.scores, fit.scores))
    assert depths.mean_score_depth == pytest.approx(depths.score_depths.mean())


def test_saliency_of_an_automatic_fit_lies_where_the_signal_is():
    fit = fregre.fregre_auto(DATA.fd, DATA.y)
    linear = fregre.fregre_saliency(fregre.fregre_lm(DATA.fd, DATA.y, ncomp=3)).saliency_map
    ours = fregre.fregre_saliency(fit).saliency_map
    assert np.linalg.norm(ours - linear) < 0.3 * np.linalg.norm(linear)
    with pytest.raises(TypeError, match="fregre_robust"):
        fregre.fregre_importance(fit)


def test_a_fit_without_curves_says_that_it_has_none():
    fit = fregre.fregre_lm("y ~ weight", table())
    for explainer in fregre.fregre_saliency, fregre.fregre_pointwise, fregre.fregre_prototype:
        with pytest.raises(ValueError, match="curves"):
            explainer(fit)
