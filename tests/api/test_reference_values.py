"""The fits against R, a full SVD and published figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fregre import datasets, fregre_huber, fregre_l1, fregre_lm, pred_rmse
from fregre.numerics.quadrature import quadrature_weights
from tests.samples import reference

R = reference("fits")
NIR, MEAT = datasets.load_nir(), datasets.load_tecator()
FAT = MEAT.metadata["fat"].to_numpy()
CALLS = {
    "nir": (NIR, NIR.metadata["y_contam"].to_numpy(), None, 5),
    "tecator": (MEAT[:172], FAT[:172], None, 15),
    "covariate": (MEAT[:171], FAT[:171], MEAT.metadata["protein"].to_numpy()[:171], 6),
}


@pytest.mark.parametrize("case", CALLS)
@pytest.mark.parametrize("fit_function", [fregre_lm, fregre_huber])
def test_coefficients_errors_and_scale_equal_r(case, fit_function):
    fit = fit_function(*CALLS[case])
    expected = R[case][fit.method]
    # Some slopes are near zero, so their error is measured in standard errors.
    assert_allclose((fit.coefficients - expected["coefficients"]) / fit.std_errors, 0, atol=1e-7)
    assert_allclose(fit.std_errors, expected["std_errors"], rtol=1e-7)
    assert_allclose(fit.scale, expected["scale"], rtol=1e-7)


@pytest.mark.parametrize("case", CALLS)
def test_least_squares_inference_equals_r(case):
    fit, expected = fregre_lm(*CALLS[case]), R[case]["lm"]
    assert_allclose(fit.tidy()["p_value"], expected["p_values"], rtol=1e-6)
    assert_allclose(fit.conf_int(0.9), expected["conf_int"], rtol=1e-7)
    assert_allclose(fit.r_squared_adj, expected["r_squared_adj"], rtol=1e-9)
    for interval in ("confidence", "prediction"):
        assert_allclose(fit.predict(interval=interval)[:3], expected[interval], rtol=1e-7)


@pytest.mark.parametrize(
    ("fit_function", "options", "r_squared", "outlier_weight", "test_rmse"),
    [
        (fregre_lm, {}, (0.9263, 0.0761), 1.0, (0.2725, 1.6714)),
        (fregre_l1, {}, (0.9243, -0.0836), 0.115, (0.2621, 0.2739)),
        (fregre_huber, {"scale": 1}, (0.9263, -0.0452), 0.160, (0.2725, 0.4005)),
        (fregre_huber, {}, (0.9262, -0.0742), 0.065, (0.2685, 0.2985)),
    ],
)
def test_figures_of_the_nir_simulation(fit_function, options, r_squared, outlier_weight, test_rmse):
    table = NIR.metadata
    train = table["train"].to_numpy() == 1
    for column, plain, error in zip(("y_clean", "y_contam"), r_squared, test_rmse, strict=True):
        y = table[column].to_numpy()
        fit = fit_function(NIR, y, ncomp=5, **options)
        assert round(fit.r_squared, 4) == plain
        predicted = fit_function(NIR[train], y[train], ncomp=5, **options).predict(NIR[~train])
        assert round(pred_rmse(table["y_clean"].to_numpy()[~train], predicted), 4) == error
    assert round(np.mean(fit.weights[table["outlier"] == 1]), 3) == outlier_weight


@pytest.mark.parametrize(
    ("fit_function", "error"), [(fregre_lm, 2.5291), (fregre_l1, 3.0596), (fregre_huber, 2.4482)]
)
def test_tecator_test_error(fit_function, error):
    fit = fit_function(MEAT[:172], FAT[:172], ncomp=15)
    assert round(pred_rmse(FAT[172:215], fit.predict(MEAT[172:215])), 4) == error


@pytest.mark.parametrize("rows", [70, 215])
def test_fitted_values_equal_a_full_svd_up_to_fifty_components(rows):
    curves, y = MEAT.data[:rows], FAT[:rows]
    weighted = (curves - curves.mean(axis=0)) * np.sqrt(quadrature_weights(MEAT.argvals))
    left = np.linalg.svd(weighted, full_matrices=False)[0]
    for ncomp in range(1, 51):
        expected = y.mean() + left[:, :ncomp] @ (y @ left[:, :ncomp])
        fit = fregre_lm(MEAT[:rows], y, ncomp=ncomp)
        assert np.abs(fit.fitted_values - expected).max() < 1e-7 * y.std()


def test_beta_is_in_the_units_of_the_grid():
    fit = fregre_huber(*CALLS["covariate"])
    curves, _, protein, _ = CALLS["covariate"]
    integrals = (curves.data - fit.fpca_mean) @ (
        quadrature_weights(MEAT.argvals) * fit.beta_t.data[0]
    )
    assert_allclose(fit.intercept + integrals + fit.gamma[0] * protein, fit.fitted_values)
    assert_allclose(fit.predict(curves, protein), fit.fitted_values)


def test_beta_se_includes_the_covariances_of_the_slopes():
    fit = fregre_lm(*CALLS["covariate"])
    design = np.column_stack([np.ones(171), fit.scores, fit.scalar_covariates])
    slopes = fit.scale**2 * np.linalg.inv(design.T @ design)[1:7, 1:7]
    assert_allclose(fit.beta_se**2, np.diag(fit.fpca_rotation @ slopes @ fit.fpca_rotation.T))
