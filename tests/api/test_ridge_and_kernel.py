"""The twins of R's ridge, kernel and PLS calls, against closed forms and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import simpson
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import SplineTransformer

import fregre
from fregre.results.fit import training_of
from tests.samples import bands, reference

DATA, NEW = bands(), bands(seed=1, n=9)
SHAPES = {
    "norm": lambda u: np.exp(-(u**2) / 2),
    "epa": lambda u: (1 - u**2) * (u < 1),
    "tri": lambda u: (1 - u**2) ** 3 * (u < 1),
    "quar": lambda u: (1 - u**2) ** 2 * (u < 1),
    "cos": lambda u: np.cos(np.pi * u / 2) * (u < 1),
    "unif": lambda u: 1.0 * (u <= 1),
}


def l2(curves, others):
    return np.sqrt(simpson((curves[:, None] - others) ** 2, x=DATA.grid))


def test_fdata2pls_gives_the_components_of_r():
    meat, expected = fregre.datasets.load_tecator()[:172], reference("pls")["tecator"]
    found = fregre.fdata2pls(meat, meat.metadata["fat"], 3)
    assert_allclose(found.rotation, expected["weights"], atol=1e-10)
    assert_allclose(found.loadings, expected["loadings"], atol=1e-10)
    assert_allclose(found.x[:4], expected["scores"], atol=1e-10)
    fit = fregre.fregre_pls(meat, meat.metadata["fat"], ncomp=3)
    assert found.to_frame()["cumulative"].iloc[-1] == pytest.approx(fit.r_squared)


@pytest.mark.parametrize("penalty", [0, 0.3])
def test_ridge_is_that_of_scikit_learn(penalty):
    fit = fregre.fregre_basis(DATA.fd, DATA.y, lambda_=penalty)
    expected = Ridge(penalty, solver="svd").fit(DATA.curves, DATA.y)
    assert_allclose(fit.coefficients, expected.coef_, atol=1e-9)
    assert_allclose(fit.predict(NEW.fd), expected.predict(NEW.curves), atol=1e-9)
    assert (fit.mean_y, fit.lambda_) == pytest.approx((DATA.y.mean(), penalty))
    if not penalty:
        assert fit.sr2 == pytest.approx(np.sum(fit.residuals**2) / (60 - 41 - 1))


@pytest.mark.parametrize("kind", ["bspline", "fourier"])
def test_nbasis_and_type_confine_the_coefficients(kind):
    angle = 2 * np.pi * (DATA.grid - 900) / 800
    waves = [angle**0, *(f(k * angle) for k in (1, 2, 3) for f in (np.sin, np.cos))]
    splines = SplineTransformer(n_knots=5).fit_transform(DATA.grid[:, None])
    basis = np.linalg.qr(splines if kind == "bspline" else np.array(waves).T)[0]
    fit = fregre.fregre_basis(DATA.fd, DATA.y, lambda_=0.1, nbasis=7, type=kind)
    expected = basis @ Ridge(0.1).fit(DATA.curves @ basis, DATA.y).coef_
    assert_allclose(fit.coefficients, expected, atol=1e-9)


def test_ridge_search_scores_held_out_rows_with_their_intercept():
    y, penalties = DATA.y + 100, [0.01, 1, 100]
    search = fregre.fregre_basis_cv(DATA.fd, y, kfold=60, lambda_range=penalties)
    for penalty, error in zip(penalties, search.cv_errors, strict=True):
        centred = DATA.curves - DATA.curves.mean(axis=0)
        hat = centred @ np.linalg.solve(centred.T @ centred + penalty * np.eye(41), centred.T)
        hat += 1 / 60
        assert error == pytest.approx(np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2))
    assert search.model.lambda_ == search.optimal_lambda == penalties[search.cv_errors.argmin()]


def test_ridge_search_goes_past_rs_range_for_curves_in_small_units():
    usual, small = (fregre.fregre_basis_cv(c * DATA.curves, DATA.y) for c in (1, 1e-5))
    assert len(usual.cv_errors) == 20
    assert small.cv_errors.min() == pytest.approx(usual.cv_errors.min(), rel=0.05)


@pytest.mark.parametrize("ker", SHAPES)
def test_kernel_means_follow_their_formula(ker):
    distances = l2(DATA.curves, DATA.curves)
    fit = fregre.fregre_np(DATA.fd, DATA.y, h=25, ker=ker)
    assert_allclose(fit.mdist, distances, atol=1e-9)
    own = SHAPES[ker](distances / 25) * (1 - np.eye(60))
    new = SHAPES[ker](l2(NEW.curves, DATA.curves) / 25)
    assert_allclose(fit.fitted_values, own @ DATA.y / own.sum(axis=1))
    assert_allclose(fit.predict(NEW.fd), new @ DATA.y / new.sum(axis=1))


def test_default_bandwidths_are_quantiles_of_the_distances():
    pairs = l2(DATA.curves, DATA.curves)[np.triu_indices(60, 1)]
    assert fregre.fregre_np(DATA.fd, DATA.y).h_opt == pytest.approx(np.median(pairs))
    search = fregre.fregre_np_cv(DATA.fd, DATA.y, kfold=60)
    assert_allclose(search.h_range, np.quantile(pairs, np.linspace(0.05, 0.95, 20)))
    assert search.cv_errors.min() == pytest.approx(search.model.sr2)


@pytest.mark.parametrize("ker", ["norm", "epa"])
def test_a_curve_out_of_reach_gets_its_nearest_response(ker):
    fit = fregre.fregre_np(DATA.fd, DATA.y, h=1e-6, ker=ker)
    assert_allclose(fit.predict(NEW.fd), DATA.y[l2(NEW.curves, DATA.curves).argmin(axis=1)])


def test_nearest_neighbours_are_those_of_scikit_learn():
    options = {"ker": "unif", "metric": lambda a, b: cdist(a.data, b.data, "cityblock")}
    fit = fregre.fregre_np(DATA.fd, DATA.y, type_s="kNN.gCV", **options)
    models = [KNeighborsRegressor(k, p=1).fit(DATA.curves, DATA.y) for k in range(1, 21)]
    squares = np.array([(DATA.y - DATA.y[m.kneighbors()[1]].mean(axis=1)) ** 2 for m in models])
    assert fit.k_opt == squares.mean(axis=1).argmin() + 1
    assert_allclose(fit.predict(NEW.fd), models[fit.k_opt - 1].predict(NEW.curves))
    local = fregre.fregre_np(DATA.fd, DATA.y, type_s="kNN.lCV", **options)
    assert_allclose(local.k_opt, squares.argmin(axis=0) + 1)


def test_replicates_do_not_predict_each_other():
    rows = np.repeat(np.arange(60), 2)
    once = fregre.fregre_np(DATA.fd, DATA.y)
    twice = fregre.fregre_np(DATA.curves[rows], DATA.y[rows], groups=rows, h=once.h_opt / 20**0.5)
    assert_allclose(twice.fitted_values, once.fitted_values[rows])


def test_conformal_calls_take_kernel_regression():
    train, new = bands(n=200), bands(seed=2, n=400)
    y, new_y = (each.y + 2 * each.z[:, 0] for each in (train, new))
    covariates = {"scalar_train": train.z[:, :1], "scalar_test": new.z[:, :1], "h_func": 2}
    narrow, wide = (
        fregre.cv_conformal_regression(train.fd, y, new.fd, "fregre.np", h_scalar=h, **covariates)
        for h in (0.3, 100)
    )
    assert 0.86 < np.mean((narrow.lower <= new_y) & (new_y <= narrow.upper)) < 0.98
    assert np.mean(narrow.upper - narrow.lower) < 0.5 * np.mean(wide.upper - wide.lower)
    plus = fregre.jackknife_plus(DATA.fd, DATA.y, NEW.fd, fregre.fregre_np, h_func=3)
    errors = np.abs(fregre.fregre_np(DATA.fd, DATA.y, h=3).residuals)
    assert_allclose(np.sort(plus.calibration_scores), np.sort(errors))


@pytest.mark.parametrize("function", [fregre.fregre_basis_cv, fregre.fregre_np_cv])
def test_they_are_fits_like_any_other(function):
    search, new = function(DATA.fd, DATA.y), bands(seed=3, n=500)
    limits = search.model.predict(new.fd, interval="prediction")
    assert 0.88 < np.mean((limits["lwr"] <= new.y) & (new.y <= limits["upr"])) < 0.995
    assert search.model.glance()["rmsecv"][0] == pytest.approx(training_of(search.model).rmsecv)
    assert "RMSECV" in str(search.model.summary())
    assert search.model.outliers()["flagged"].mean() < 0.1
    assert len(search.model.plot().axes) == 2
    assert search.plot().get_xscale() == "log"
    with pytest.raises(ValueError, match="no confidence interval"):
        search.model.predict(interval="confidence")


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (fregre.fregre_basis, {"lambda_": -1}, "lambda_"),
        (fregre.fregre_basis, {"lambda_": [1, 2]}, "fregre_basis_cv"),
        (fregre.fregre_basis, {"type": "wavelet"}, "bspline"),
        (fregre.fregre_basis, {}, "fitted exactly"),
        (fregre.fregre_basis_cv, {"lambda_range": []}, "is empty"),
        (fregre.fregre_np, {"ker": "gauss"}, "norm"),
        (fregre.fregre_np, {"knn": 5}, "kNN.gCV"),
        (fregre.fregre_np, {"metric": lambda a, b: np.ones(3)}, "shape"),
    ],
)
def test_what_makes_no_sense_says_why(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(DATA.fd[:30], DATA.y[:30], **arguments)
