"""PLS against R's pls and scikit-learn, and the ways in which it joins the rest of a model."""

import dask.array
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import fregre
from fregre.numerics.bases import pls_recurrence
from tests.samples import FITS, bands, held_out_errors, reference, table

R = reference("pls")
MEAT, NIR = fregre.datasets.load_tecator(), fregre.datasets.load_nir()
CASES = {
    "tecator": (MEAT, MEAT.metadata["fat"].to_numpy(), 172),
    "wide": (NIR, NIR.metadata["y_clean"].to_numpy(), 40),
}
ROBUST = [name for name in FITS if name not in ("lm", "spherical")]


def net_of(columns, values):
    return values - columns @ np.linalg.lstsq(columns, values)[0]


@pytest.mark.parametrize("name", CASES)
def test_predictions_are_those_of_r_and_scikit_learn(name):
    fd, y, n = CASES[name]
    for ncomp, expected in enumerate(R[name]["predictions"], start=1):
        ours = fregre.fregre_pls(fd[:n], y[:n], ncomp=ncomp).predict(fd[n : n + 6])
        theirs = PLSRegression(ncomp, scale=False).fit(fd.data[:n], y[:n])
        assert_allclose(ours, expected, rtol=0, atol=1e-8)
        assert_allclose(ours, theirs.predict(fd.data[n : n + 6]), rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_leave_one_out_errors_and_vip_are_those_of_r(name):
    fd, y, n = CASES[name]
    fit = fregre.fregre_pls(fd[:n], y[:n], ncomp=3, groups=False)
    assert fregre.fregre_loo(fit).press == pytest.approx(R[name]["press"][2], rel=1e-9)
    assert_allclose(fregre.fregre_vip(fit).vip, R[name]["vip"], rtol=1e-8)
    search = {"k_range": range(1, 11), "nfold": n, "groups": False}
    curve = fregre.fregre_cv(fd[:n], y[:n], method="pls", **search)
    assert_allclose(curve.cv_errors * n, R[name]["press"][:10], rtol=1e-8)


def test_every_spelling_is_one_model():
    frame = table()
    expected = fregre.fregre_pls(fregre.fdata(frame["x"]), frame["y"], ncomp=3).fitted_values
    for fit in (
        fregre.fregre_lm("y ~ pls(x, 3)", frame),
        fregre.fregre_lm("y ~ x", frame, ncomp=3, basis="pls"),
        fregre.fregre_pls("y ~ x", frame, ncomp=3),
    ):
        assert_allclose(fit.fitted_values, expected)
    assert fit.tidy()["term"].iloc[1].endswith("[PLS1]")


def test_directions_are_net_of_covariates_and_other_curves():
    data, other = bands(), bands(seed=1)
    y = data.y + 50 * data.z[:, 0] + 10 * other.y
    variables = {"y": y, "x": data.fd, "w": other.fd, "z": data.z[:, 0]}
    fit = fregre.fregre_lm("y ~ pls(x, 2) + fpc(w, 3) + z", variables)
    scores = fregre.fregre_lm(other.fd, y, ncomp=3).scores
    fixed = np.column_stack([np.ones(60), scores, data.z[:, 0]])
    curves, rest = net_of(fixed, data.curves), net_of(fixed, y)
    expected = rest - PLSRegression(2, scale=False).fit(curves, rest).predict(curves)
    assert_allclose(fit.residuals, expected, atol=1e-9)


def test_whole_weights_are_repeated_rows():
    data, counts = bands(), np.resize([1, 3, 0, 2], 60)
    rows = np.repeat(np.arange(60), counts)
    weighted = fregre.fregre_pls(data.fd, data.y, data.z, ncomp=4, weights=counts)
    repeated = fregre.fregre_pls(data.fd[rows], data.y[rows], data.z[rows], ncomp=4)
    assert_allclose(weighted.fitted_values, repeated.predict(data.fd, data.z), atol=1e-9)


def test_cross_validation_scores_whole_refits():
    data = bands()
    curve = fregre.fregre_cv(data.fd, data.bad, data.z, method="pls", k_range=range(1, 7))
    errors = held_out_errors(fregre.fregre_pls, data, curve.folds, 5)
    assert curve.cv_errors[4] == pytest.approx(np.mean(errors**2))


def test_learned_steps_are_learned_again_in_each_fold():
    frame, formula = table(), "y ~ pls(msc(x)) + batch"
    curve, errors = fregre.fregre_cv(formula, frame, method="lm", k_range=range(1, 5)), []
    for fold in np.unique(curve.folds):
        test = np.asarray(curve.folds == fold)
        fit = fregre.fregre_lm(formula, frame[~test], ncomp=3)
        errors += list(frame["y"][test] - fit.predict(frame[test]))
    assert curve.cv_errors[2] == pytest.approx(np.mean(np.square(errors)))


@pytest.mark.parametrize("method", ["lm", "huber"])
@pytest.mark.parametrize("noise", [1.0, 1e-6])
def test_gram_matrices_change_nothing(monkeypatch, method, noise):
    data = bands(n=90)
    curves = 100 + data.pure + noise * (data.curves - data.pure)
    weights = np.resize([1.0, 2.0, 0.5], 90)
    options = {"method": method, "basis": "pls", "k_range": range(1, 9), "weights": weights}
    expected = fregre.fregre_cv(curves, data.bad, data.z, **options).cv_errors
    monkeypatch.setattr(pls_recurrence, "_FEWEST_FOR_GRAM", 0)
    monkeypatch.setattr(pls_recurrence, "_CACHED_GRAMS", 3 * 41**2)
    assert_allclose(fregre.fregre_cv(curves, data.bad, data.z, **options).cv_errors, expected, 1e-5)


@pytest.mark.parametrize("name", ["lm", "huber"])
@pytest.mark.parametrize("kind", ["memmap", "dask"])
def test_curves_outside_memory_give_the_same_fit(monkeypatch, tmp_path, name, kind):
    monkeypatch.setattr("fregre.numerics.linalg.blocks.LOADABLE_BYTES", 0)
    monkeypatch.setattr(pls_recurrence, "_BLOCK", 8 * 41 * 70)
    data = bands(n=150)
    np.save(tmp_path / "curves.npy", data.curves)
    lazy = np.load(tmp_path / "curves.npy", mmap_mode="r")
    lazy = dask.array.from_array(data.curves, chunks=(80, 41)) if kind == "dask" else lazy
    ours, expected = (
        FITS[name](each, data.bad, data.z, "cv", basis="pls") for each in (lazy, data.curves)
    )
    assert ours.ncomp == expected.ncomp
    assert_allclose(ours.fitted_values, expected.fitted_values, atol=1e-7)


@pytest.mark.parametrize("name", ROBUST)
@pytest.mark.parametrize("size", [1, 1e8])
def test_bad_responses_do_not_steer_the_directions(name, size):
    data = bands(grid=np.linspace(900, 1700, 200))
    good = data.errors == 0
    fit = FITS[name](data.fd, data.y + size * data.errors, ncomp=3, basis="pls")
    clean = fregre.fregre_pls(data.fd[good], data.y[good], ncomp=3)
    cosines = np.corrcoef(fit.fpca_rotation.T, clean.fpca_rotation.T).diagonal(3)
    assert cosines.min() > 0.98
    assert fit.outliers()["flagged"][~good].all()


def test_a_wild_curve_does_not_steer_the_directions():
    data = bands()
    curves = data.curves.copy()
    curves[7, 20] = 1e6
    fit = fregre.fregre_mm(curves, data.y, ncomp=3, basis="pls")
    assert fregre.pred_rmse(np.delete(data.truth, 7), np.delete(fit.fitted_values, 7)) < 0.06


def test_two_terms_do_not_depend_on_their_order_or_units():
    data, other = bands(n=120), bands(seed=1, n=120)
    variables = {"y": data.y + other.y, "a": data.fd, "b": other.fd, "c": other.fd * 1e4}
    fit = fregre.fregre_lm("y ~ pls(a, 3) + pls(b, 4)", variables)
    swapped = fregre.fregre_lm("y ~ pls(c, 4) + pls(a, 3)", variables)
    assert_allclose(fit.fitted_values, swapped.fitted_values, atol=1e-8)
    chosen = fregre.fregre_huber("y ~ pls(a) + pls(b)", variables)
    assert fregre.pred_rmse(data.truth + other.truth, chosen.fitted_values) < 0.08


def test_an_interaction_finds_slopes_that_cancel_on_average():
    data, side = bands(n=200), np.resize([-1.0, 1.0], 200)
    variables = {"y": side * data.y, "x": data.fd, "g": np.where(side > 0, "up", "down")}
    fit = fregre.fregre_lm("y ~ pls(x, 3) * g", variables)
    assert fregre.pred_rmse(side * data.truth, fit.fitted_values) < 0.05
    nested = fregre.fregre_lm("y ~ g + pls(x, 3):g", variables)
    assert_allclose(nested.fitted_values, fit.fitted_values, atol=1e-8)


def test_ncomp_is_limited_by_the_rank_of_the_curves_alone():
    rng = np.random.default_rng(0)
    curves, y = rng.standard_normal((2000, 30)), rng.standard_normal(2000)
    plain = fregre.fregre_lm(curves, y, ncomp=30)
    assert_allclose(fregre.fregre_pls(curves, y, ncomp=28).residuals, plain.residuals, atol=1e-10)
    data = bands()
    assert_allclose(fregre.fregre_pls(data.fd, np.full(60, 2.0), ncomp=3).fitted_values, 2)
    with pytest.raises(fregre.RankError, match="largest usable ncomp is 3"):
        fregre.fregre_pls(data.pure + 100, data.y, ncomp=4)
    with pytest.raises(fregre.RankError, match="all the same"):
        fregre.fregre_pls(np.full((60, 9), 0.1), data.y, ncomp=1)


def test_a_missing_point_is_named():
    data = bands()
    data.curves[5, 2] = np.inf
    for ncomp in (2, "cv"):
        with pytest.raises(ValueError, match="row 5"):
            fregre.fregre_pls(data.curves, data.y, ncomp=ncomp)


def test_a_rare_kind_of_sample_that_harms_no_other_keeps_its_say():
    data = bands(n=200)
    curves, y = data.curves.copy(), data.y.copy()
    curves[0, :4] += 1
    y[0] += 2
    robust = fregre.fregre_huber(curves, y, ncomp=4, basis="pls")
    plain = fregre.fregre_pls(curves, y, ncomp=4)
    assert_allclose(robust.fpca_rotation, plain.fpca_rotation)
