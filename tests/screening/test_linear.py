"""`fregre_robust` sets aside bad samples and nothing else, and `outliers` says which they are."""

import numpy as np
import pandas as pd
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
    ("contaminate", "count"),
    [
        (raise_responses, 0),
        (raise_responses, 45),
        (add_peaks, 15),
        (stretch, 15),
        (move_together, 22),
    ],
)
def test_tecator_is_predicted_nearly_as_by_an_oracle(contaminate, count):
    ratios = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        train, test = np.split(rng.permutation(215), [150])
        curves, y = MEAT.data[train], MEAT.metadata["fat"].to_numpy()[train]
        contaminate(curves, y, np.arange(count), rng)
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


def contaminated(n=100):
    """Row 0 has a bad response, row 1 a false peak, row 2 a stretched curve."""
    data = bands(n=n)
    curves, y = data.curves.copy(), data.y.copy()
    y[0] += 5
    curves[1, 2] += 2
    curves[2] *= 6
    return fregre.fdata(curves, data.grid, id=[f"s{row}" for row in range(n)]), y


def test_each_bad_sample_is_named_with_its_kind():
    fit = fregre_robust(*contaminated(), ncomp=3)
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
    assert fregre_robust(*contaminated(), ncomp=ncomp).set_aside[1:3].all()


def test_a_glitch_is_set_aside_even_where_a_spare_component_could_hold_it():
    curves = MEAT.data.copy()
    curves[7, 40:43] += 0.5
    assert fregre_robust(curves, MEAT.metadata["fat"], ncomp=30).set_aside[7]


@pytest.mark.parametrize("method", FITS)
def test_new_curves_outside_the_calibration_are_flagged(method):
    data = bands(1, 100)
    found = FITS[method](data.fd, data.y, ncomp=3).outliers(contaminated(400)[0])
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


@pytest.mark.filterwarnings("ignore::fregre.errors.AmbiguousOutliersWarning")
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
    errors = fregre.fregre_compare(*contaminated(), ncomp=3, nfold=5).to_frame()["trimmed_rmse"]
    assert errors["robust"] < 0.3 * errors["lm"]


@pytest.mark.parametrize("fpca", ["classical", "spherical"])
def test_many_curves_are_screened_without_a_copy(monkeypatch, fpca):
    expected = fregre_robust(*contaminated(), ncomp=3, fpca=fpca)
    monkeypatch.setattr("fregre.design.data._LARGEST_COPY_BYTES", 0)
    fit = fregre_robust(*contaminated(), ncomp=3, fpca=fpca)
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
def test_replicates_do_not_leak_information(noise):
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


@pytest.mark.parametrize("blanks", [70, 90])
@pytest.mark.parametrize("noise", [0, 0.003])
def test_blanks_are_no_evidence_for_a_flat_line(blanks, noise):
    data, rng = bands(n=100), np.random.default_rng(0)
    amounts = np.append(np.zeros(blanks), rng.uniform(0.5, 5, 100 - blanks))
    curves = data.curves + np.outer(amounts, 0.2 * np.exp(-0.5 * ((data.grid - 1000) / 40) ** 2))
    y = amounts + noise * rng.standard_normal(100)
    for function in (fregre_robust, fregre.fregre_huber):
        fit = function(curves, y, ncomp="cv")
        assert pred_rmse(amounts, fit.fitted_values) < 0.04 and not fit.set_aside.any()


def test_responses_under_a_limit_of_detection_leave_the_others_in():
    fat = MEAT.metadata["fat"].where(MEAT.metadata["fat"] >= 16, 0)
    fit = fregre_robust(MEAT, fat, ncomp=12)
    assert fit.set_aside.sum() <= 5
    assert fit.residuals.std() < 1.1 * fregre_lm(MEAT, fat, ncomp=12).residuals.std()


@pytest.mark.parametrize(("code", "count"), [(-999, 20), (1e11, 1), (9999, 40)])
@pytest.mark.parametrize(("mean", "sd", "effect"), [(0, 1, 0), (50, 10, 1), (500, 200, 1)])
def test_a_code_in_a_covariate_is_set_aside_and_flagged(code, count, mean, sd, effect):
    data = bands(n=100)
    values = np.where(np.arange(100) < count, code, mean + sd * data.z[:, 0])
    fit = fregre_robust(data.fd, data.y + effect * data.z[:, 0], values, ncomp=3)
    assert list(np.flatnonzero(fit.set_aside)) == list(range(count))
    assert np.asarray(fit.coefficients)[-1] * sd == pytest.approx(effect, abs=0.04)
    new = fit.outliers(data.fd[50:52], scalar_covariates=np.array([code, mean]))
    assert list(new["flagged"]) == [True, False]


@pytest.mark.parametrize("doses", [[0, 1, 10, 100, 1000], [0, 0, 99, 100, 101]])
def test_doses_are_not_codes(doses):
    data, dose = bands(n=100), np.resize(doses, 100).astype(float)
    assert not fregre_robust(data.fd, data.y + dose / dose.std(), dose, ncomp=3).set_aside.any()


@pytest.mark.parametrize("size", [1e10, 1e100])
def test_an_outsized_curve_is_set_aside_or_named(size):
    data = bands()
    data.curves[7] *= size
    fit = fregre_robust(data.curves, data.y)
    assert list(np.flatnonzero(fit.set_aside)) == [7]
    assert np.abs(np.delete(fit.fitted_values - data.truth, 7)).max() < 0.15
    for ncomp in (3, "cv"):
        with pytest.raises(ValueError, match=r"The curve of .*7.* times as large"):
            fregre.fregre_mm(data.curves, data.y, ncomp=ncomp, fpca="spherical")


def test_a_tight_cluster_of_a_third_of_the_curves_is_set_aside():
    data = bands(n=100)
    curves, mean = data.curves, data.curves.mean(axis=0)
    shift = 4 * (data.y - data.y.mean()) @ curves / (100 * data.y.std())
    curves[:35] = mean + 0.3 * (curves[:35] - mean) + shift
    assert list(np.flatnonzero(fregre_robust(curves, data.y, ncomp=4).set_aside)) == [*range(35)]


def test_all_scans_of_a_sample_with_a_wrong_response_are_set_aside():
    data, rows = bands(n=40), np.repeat(np.arange(40), 3)
    curves = data.curves[rows] + 0.001 * np.random.default_rng(0).normal(size=(120, 41))
    fit = fregre_robust(curves, data.y[rows] + 1.5 * (rows < 2), ncomp=25, groups=rows)
    assert list(np.flatnonzero(fit.set_aside)) == [*range(6)]


def test_errors_are_judged_by_their_prior_weights():
    data, weights = bands(n=100), np.where(np.arange(100) < 15, 1 / 400, 1)
    y = data.truth + (data.y - data.truth) / np.sqrt(weights) + 2 * (np.arange(100) == 50)
    assert list(np.flatnonzero(fregre_robust(data.fd, y, ncomp=3, weights=weights).set_aside)) == [
        50
    ]
    assert fregre_robust(data.fd, y, ncomp=3).set_aside.sum() > 8


def test_one_bad_row_does_not_take_its_small_level_with_it():
    data, level = bands(n=150), np.arange(150) % 30
    y = data.y + np.sin(level) + 4 * (np.arange(150) < 8)
    frame = pd.DataFrame({"y": y, "level": pd.Categorical(level), "x": data.fd.to_series()})
    assert list(np.flatnonzero(fregre_robust("y ~ fpc(x, 3) + level", frame).set_aside)) == [
        *range(8)
    ]


@pytest.mark.parametrize("formula", ["y ~ pls(x)", "y ~ smooth(x)", "y ~ pls(x, 2) + fpc(w)"])
def test_other_bases_get_the_same_screen(formula):
    curves, y = contaminated()
    frame = pd.DataFrame(
        {"y": y, "x": curves.to_series().array, "w": bands(1, 100).fd.to_series().array}
    )
    assert list(np.flatnonzero(fregre_robust(formula, frame).set_aside)) == [0, 1, 2]


@pytest.mark.parametrize("basis", ["fpc", "pls", "smooth"])
def test_a_large_tie_does_not_flatten_the_last_fit(basis):
    data = bands(n=100)
    y = np.maximum(data.y - np.quantile(data.y, 0.88), 0)
    fit = fregre_robust(data.fd, y, basis=basis)
    assert np.corrcoef(fit.fitted_values, y)[0, 1] > 0.4 and fit.set_aside.sum() <= 3


def test_a_high_dose_that_moves_the_response_is_no_code():
    data = bands(n=120)
    dose = np.where(np.arange(120) < 18, 100, np.random.default_rng(0).uniform(0, 3, 120))
    assert not fregre_robust(data.fd, data.y + 0.1 * dose, dose, ncomp=3).set_aside.any()


def test_a_small_noisy_group_stays():
    for seed in range(20):
        data, is_noisy = bands(seed, 200), np.arange(200) < 40
        y = data.truth + (data.y - data.truth) * (1 + is_noisy)
        assert not fregre_robust(data.fd, y, 1.0 * is_noisy, ncomp=3).set_aside.any()


def late_signal(seed, n):
    """Curves whose response lies in a weak direction, behind three strong ones."""
    rng = np.random.default_rng(seed)
    shapes = np.cos(np.outer(np.arange(1, 5), np.linspace(0, np.pi, 200)))
    scores = rng.normal(size=(n, 4))
    return scores * [5, 3, 2, 0.05] @ shapes + 0.1 * rng.normal(size=(n, 200)), scores[:, 3], rng


def test_bad_responses_do_not_cost_regular_isolated_curves_their_place():
    kept = []
    for seed in range(10):
        data, rng = bands(seed, 120), np.random.default_rng(seed)
        curves, y = data.curves.copy(), data.y.copy()
        # Each of the last two rows holds a constituent of its own, which the response ignores.
        waves = np.sin(np.outer([40, 55], np.linspace(0, 1, curves.shape[1])))
        curves[-2:] += 0.5 * curves.std(axis=0).mean() * waves
        raise_responses(curves, y, np.arange(20), rng)
        set_aside = fregre_robust(curves, y, ncomp=10).set_aside
        assert set_aside[:20].all()
        kept.append(~set_aside[-2:])
    assert np.mean(kept) > 0.7


def test_stretched_curves_do_not_flatten_a_weak_signal():
    found = []
    for seed in range(15):
        data, rng = bands(seed, 100), np.random.default_rng(seed)
        curves, y = data.curves.copy(), data.truth + 0.6 * data.truth.std() * rng.normal(size=100)
        stretch(curves, y, np.arange(10), rng)
        found.append(fregre_robust(curves, y, ncomp=5).set_aside[:10].mean())
    assert np.mean(found) > 0.7


def test_bad_responses_among_few_rows_do_not_cost_the_ends_of_the_range():
    lost = []
    for seed in range(20):
        curves, y, rng = late_signal(seed, 40)
        raise_responses(curves, y, np.arange(6), rng)
        lost.append(fregre_robust(curves, y, ncomp=8).set_aside[6:].sum())
    assert max(lost) <= 3, lost
