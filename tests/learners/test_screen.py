"""`fregre_robust` sets aside bad samples and nothing else, and `outliers` says which they are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fregre_lm, fregre_robust, pred_rmse
from tests.samples import FITS, bands, table

MEAT = fregre.datasets.load_tecator()[:215]


def raise_responses(curves, y, rows, rng):
    y[rows] += rng.uniform(2, 5, len(rows)) * y.std()


def add_peaks(curves, y, rows, rng):
    places = rng.uniform(0.05, 0.95, (len(rows), 1))
    peaks = np.exp(-0.5 * ((np.linspace(0, 1, curves.shape[1]) - places) / 0.01) ** 2)
    curves[rows] += rng.uniform(2, 5, (len(rows), 1)) * curves.std(axis=0).mean() * peaks


def stretch(curves, y, rows, rng):
    curves[rows] += rng.uniform(2, 4, (len(rows), 1)) * (curves[rows] - curves.mean(axis=0))


def move_together(curves, y, rows, rng):
    curves[rows] += 6 * (y - y.mean()) @ curves / (len(y) * y.std())


@pytest.mark.parametrize(
    ("damage", "count"),
    [
        (raise_responses, 0),
        (raise_responses, 45),
        (add_peaks, 15),
        (stretch, 15),
        (move_together, 22),
    ],
)
def test_tecator_is_predicted_nearly_as_by_an_oracle(damage, count):
    ratios = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        train, test = np.split(rng.permutation(215), [150])
        curves, y = MEAT.data[train], MEAT.metadata["fat"].to_numpy()[train]
        damage(curves, y, np.arange(count), rng)
        fits = fregre_robust(curves, y, ncomp=10), fregre_lm(curves[count:], y[count:], ncomp=10)
        errors = [pred_rmse(MEAT.metadata["fat"][test], f.predict(MEAT.data[test])) for f in fits]
        ratios.append(errors[0] / errors[1])
    assert np.median(ratios) < 1.15


def test_clean_normal_data_lose_little():
    errors, flagged = np.zeros(2), []
    for seed in range(150):
        data = bands(seed, 100)
        fits = [function(data.fd, data.y, ncomp=3) for function in (fregre_lm, fregre_robust)]
        errors += [np.sum((fit.fitted_values - data.truth) ** 2) for fit in fits]
        flagged.append(fits[1].outliers()["flagged"].mean())
    assert errors[0] / errors[1] > 0.93
    assert np.mean(flagged) < 0.03


def spoilt(n=100):
    """Row 0 has a bad response, row 1 a false peak, row 2 a stretched curve."""
    data = bands(n=n)
    curves, y = data.curves.copy(), data.y.copy()
    y[0] += 5
    curves[1, 2] += 2
    curves[2] *= 6
    return fregre.fdata(curves, data.grid, id=[f"s{row}" for row in range(n)]), y


def test_each_bad_sample_is_named_with_its_kind():
    fit = fregre_robust(*spoilt(), ncomp=3)
    found = fit.outliers()
    assert found["kind"][:3].to_dict() == {
        "s0": "bad response",
        "s1": "unusual curve that fits",
        "s2": "unusual curve that does not fit",
    }
    assert list(np.flatnonzero(fit.set_aside)) == [0, 1, 2]
    assert found["flagged"].sum() <= 5 and (found["weight"][:3] == 0).all()


@pytest.mark.parametrize("ncomp", [3, 4, 8, 20, "cv"])
def test_a_false_peak_cannot_hide_in_a_component_of_its_own(ncomp):
    assert fregre_robust(*spoilt(), ncomp=ncomp).set_aside[1:3].all()


def test_a_glitch_is_set_aside_even_where_a_spare_component_could_hold_it():
    curves = MEAT.data.copy()
    curves[7, 40:43] += 0.5
    assert fregre_robust(curves, MEAT.metadata["fat"], ncomp=30).set_aside[7]


@pytest.mark.parametrize("method", FITS)
def test_new_curves_outside_the_calibration_are_flagged(method):
    data = bands(1, 100)
    found = FITS[method](data.fd, data.y, ncomp=3).outliers(spoilt(400)[0])
    assert list(found["kind"][:3]) == ["regular", "unusual curve", "unusual curve"]
    assert found["flagged"][3:].mean() < 0.03


def test_a_second_kind_of_sample_is_kept():
    data = bands(n=200)
    second = np.arange(200) < 24
    amount = second * (1 + 0.3 * data.z[:, 0])
    curves = data.curves + np.outer(amount, np.exp(-0.5 * ((data.grid - 1000) / 40) ** 2))
    fit = fregre_robust(curves, data.y + 5 * amount, ncomp=4)
    assert fit.set_aside.sum() <= 2
    assert np.abs(fit.residuals[second]).max() < 0.4


def test_a_level_is_never_set_aside_whole():
    data = table()
    data.loc[:1, "batch"] = "rare"
    curves = bands().curves
    curves[[0, 1], [2, 38]] += 0.5
    data["x"] = fregre.fdata(curves, bands().grid).to_series()
    fit = fregre_robust("y ~ fpc(x, 3) + batch + log(weight)", data)
    assert np.isfinite(fit.std_errors).all() and not fit.set_aside[:2].all()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "ncomp"), [(4, 1), (5, 3), (8, 2), (12, 9), (30, 25)])
def test_few_rows_still_give_a_fit(n, ncomp, seed):
    data = bands(seed, n)
    fit = fregre_robust(data.fd, data.bad, ncomp=ncomp)
    assert np.isfinite(fit.coefficients).all() and fit.df_residual > 0


def test_rows_that_the_components_need_are_kept():
    data = bands()
    curves = data.pure.copy()
    curves[0, 3] += 1
    assert list(np.flatnonzero(fregre_robust(curves, data.truth, ncomp=3).set_aside)) == [0]
    assert_allclose(fregre_robust(curves, data.truth, ncomp=4).fitted_values, data.truth, atol=1e-8)


def test_mostly_equal_curves_or_responses():
    data = bands()
    repeated = data.curves[np.where(np.arange(60) < 48, 0, np.arange(60))]
    zeros = np.where(np.arange(60) < 48, 0, data.y)
    for curves, y in ((repeated, data.y), (data.curves, zeros)):
        assert np.isfinite(fregre_robust(curves, y, ncomp=2).outliers()["std_residual"]).all()


def test_rejections_at_one_end_suggest_curvature():
    fat = MEAT.metadata["fat"]
    assert "may lack curvature" in str(fregre.fregre_mm(MEAT, fat, ncomp=10).summary())
    data = bands(n=200)
    assert "curvature" not in str(fregre.fregre_mm(data.fd, data.bad, ncomp=3).summary())


def test_the_comparison_shows_that_robustness_helps():
    errors = fregre.fregre_compare(*spoilt(), ncomp=3, nfold=5).to_frame()["trimmed_rmse"]
    assert errors["robust"] < 0.3 * errors["lm"]


@pytest.mark.parametrize("fpca", ["classical", "spherical"])
def test_many_curves_are_screened_without_a_copy(monkeypatch, fpca):
    expected = fregre_robust(*spoilt(), ncomp=3, fpca=fpca)
    monkeypatch.setattr("fregre.design.data._LENT_BYTES", 0)
    fit = fregre_robust(*spoilt(), ncomp=3, fpca=fpca)
    assert_allclose(fit.fitted_values, expected.fitted_values)


@pytest.mark.parametrize("ncomp", [4, 6, 20])
def test_a_curve_that_bends_the_components_is_still_flagged(ncomp):
    data = bands(n=40)
    curves = data.curves.copy()
    curves[5] += 0.1 * np.sin(data.grid / 50)
    assert fregre_lm(curves, data.y, ncomp=ncomp).outliers()["flagged"].iloc[5]


def test_spikes_are_found_beside_a_strong_direction_that_was_left_over():
    for seed in range(8):
        data = bands(seed, 100)
        curves = data.curves.copy()
        curves[np.arange(6), [2, 9, 17, 24, 31, 38]] += 15
        assert fregre_robust(curves, data.y, ncomp=2).set_aside[:6].all()


@pytest.mark.parametrize("noise", [0, 0.001])
def test_replicates_do_not_vouch_for_each_other(noise):
    for seed in range(8):
        data, rows = bands(seed, 30), np.repeat(np.arange(30), 3)
        curves = data.curves[rows] + noise * np.random.default_rng(0).normal(size=(90, 41))
        fit = fregre_robust(curves, data.y[rows], ncomp=12)
        assert fit.set_aside.sum() <= 6 and fit.residual_se > 0.04


def test_many_bad_responses_are_found_with_idle_components():
    for seed in range(5):
        data = bands(seed, 100)
        assert fregre_robust(data.fd, data.y + (np.arange(100) < 30), ncomp=20).set_aside[:30].all()


def test_a_bad_curve_alone_in_its_level_has_no_say_in_the_components():
    data, curves = table(), bands().curves
    curves[0, 20] += 1000
    data["x"], data.loc[0, "batch"] = fregre.fdata(curves, bands().grid).to_series(), "rare"
    fit, without = (fregre_robust("y ~ fpc(x, 3) + batch + weight", d) for d in (data, data[1:]))
    assert_allclose(fit.fitted_values[1:], without.fitted_values, atol=0.02)
