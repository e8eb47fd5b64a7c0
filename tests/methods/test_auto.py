"""fregre_auto: what it predicts, what it sets aside, and what it accepts."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fregre
from fregre import fdata, fregre_auto
from fregre.methods.auto import selection
from fregre.results.fit import training_of
from fregre.sklearn import FregreRegressor
from tests.samples import bands

TRAIN, NEW = bands(0, 60), bands(1, 400)


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((np.asarray(predicted) - truth) ** 2)))


@pytest.fixture(scope="module")
def fit():
    return fregre_auto(TRAIN.fd, TRAIN.bad)


def test_tecator_is_within_the_published_errors_of_neural_networks():
    meat = fregre.datasets.load_tecator()
    fat = meat.metadata["fat"].to_numpy()
    fit = fregre_auto(meat[:172], fat[:172])
    assert rmse(fit.predict(meat[172:215]), fat[172:215]) < 0.65
    assert not fit.set_aside.any()
    assert fit.members.query("kernel != 'linear'")["weight"].sum() > 0.9


def test_bad_responses_are_named_and_have_no_say(fit):
    bad = TRAIN.errors > 0
    assert (fit.set_aside == bad).all()
    assert (fit.outliers()["kind"][bad] == "bad response").all()
    without = fregre_auto(TRAIN.fd[~bad], TRAIN.y[~bad])
    assert fit.predict(NEW.fd) == pytest.approx(without.predict(NEW.fd), abs=1e-6)
    assert rmse(fit.predict(NEW.fd), NEW.truth) < 0.06


def contaminated(damage):
    curves, y = TRAIN.curves.copy(), TRAIN.y.copy()
    order = np.argsort(y)
    rows = np.r_[order[3:6], order[-6:-3]]
    if damage == "swapped":
        y[rows] = y[rows[::-1]]
    elif damage == "stretched":
        curves[rows] += 3 * (curves[rows] - curves.mean(axis=0))
    elif damage == "spikes":
        curves[rows, np.arange(6) * 6 + 3] += 1
    elif damage == "wild curves":
        curves[rows, 5] = [-9999, 1e30, 1e200, -1e9, 1e5, 9999]
    else:
        y[rows] = [-9999, 1e30, 1e200, -1e9, 1e5, 9999]
    return curves, y, rows


@pytest.mark.parametrize("damage", ["swapped", "stretched", "spikes", "wild curves", "wild y"])
def test_each_fault_is_set_aside(damage):
    curves, y, rows = contaminated(damage)
    fit = fregre_auto(curves, y)
    assert set(np.flatnonzero(fit.set_aside)) == set(rows)
    assert rmse(fit.predict(NEW.curves), NEW.truth) < 0.06
    assert np.ptp(fit.predict(NEW.curves[:1], interval="prediction").to_numpy()) < 0.7


@pytest.mark.parametrize(("rows", "value"), [([3], 1e6), ([3], 1e11), (list(range(15)), -999)])
def test_a_typo_or_a_code_in_a_covariate_is_set_aside(rows, value):
    z = TRAIN.z.copy()
    z[rows, 0] = value
    fit = fregre_auto(TRAIN.fd, TRAIN.y + TRAIN.z[:, 0], z)
    assert list(np.flatnonzero(fit.set_aside)) == rows
    assert fit.outliers(NEW.fd[:1], z[3:4])["kind"].iloc[0] == "unusual covariate"
    assert rmse(fit.predict(NEW.fd, NEW.z), NEW.truth + NEW.z[:, 0]) < 0.07


def test_copies_of_a_row_do_not_leak_between_folds():
    fit = fregre_auto(np.tile(TRAIN.curves, (2, 1)), np.tile(TRAIN.y, 2), groups=False)
    limits = fit.predict(NEW.curves, interval="prediction")
    assert rmse(limits["fit"], NEW.truth) < 0.06
    assert limits.eval("upr - lwr").min() > 0.25


def test_curvature_is_not_taken_for_bad_samples():
    fit = fregre_auto(TRAIN.fd, np.exp(TRAIN.truth / 1.5) + TRAIN.y - TRAIN.truth)
    assert not fit.set_aside.any()
    assert "square root" in set(fit.members["response"])


def test_the_long_tail_of_a_response_stays_and_gets_wide_intervals():
    train = bands(2, 200)
    fit = fregre_auto(train.fd, np.exp(train.y))
    assert not fit.set_aside[train.y > np.quantile(train.y, 0.95)].any()
    limits, y = fit.predict(NEW.fd, interval="prediction"), np.exp(NEW.y)
    covered, high = (limits["lwr"] < y) & (y < limits["upr"]), NEW.truth > 2
    assert covered[high].mean() > 0.8
    widths = limits.eval("upr - lwr")
    assert widths[high].median() > 4 * widths[NEW.truth < 0].median()


def test_a_minority_that_agrees_with_itself_stays():
    curves, y = TRAIN.curves.copy(), TRAIN.y.copy()
    curves[:9] += np.exp(-0.5 * ((TRAIN.grid - 1000) / 40) ** 2)
    y[:9] += 8
    assert not fregre_auto(curves, y).set_aside.any()


def test_a_wrong_reference_is_found_in_all_its_replicates():
    rng = np.random.default_rng(0)
    curves = np.repeat(TRAIN.pure[:30], 3, axis=0) + 0.002 * rng.standard_normal((90, 41))
    fit = fregre_auto(curves, np.repeat(TRAIN.y[:30] + 2 * (np.arange(30) == 4), 3))
    assert len(set(fit.groups)) == 30
    assert list(np.flatnonzero(fit.set_aside)) == [12, 13, 14]


def test_intervals_cover_and_widen_away_from_the_calibration(fit):
    limits = fit.predict(NEW.fd, interval="prediction")
    assert 0.9 < np.mean((limits["lwr"] < NEW.y) & (limits["upr"] > NEW.y)) < 0.995
    mean = TRAIN.curves.mean(axis=0)
    away = mean + np.array([[0], [5], [25]]) * (TRAIN.curves[0] - mean)
    widths = {
        kind: fit.predict(away, interval=kind).eval("upr - lwr")
        for kind in ("confidence", "prediction")
    }
    assert (widths["confidence"] < widths["prediction"]).all()
    assert widths["prediction"][2] > 2 * widths["prediction"][1] > 2 * widths["prediction"][0]


def test_a_curve_with_a_gap_gets_no_prediction(fit):
    curves = NEW.curves[:3].copy()
    curves[1, 5], curves[2, 40] = np.nan, np.inf
    assert list(np.isnan(fit.predict(curves))) == [False, True, True]


def test_new_curves_are_screened(fit):
    curves = NEW.curves[:20].copy()
    curves[3, 10] += 1
    assert fit.outliers(curves)["kind"][3] == "unusual curve"
    assert fit.outliers(NEW.curves)["flagged"].mean() < 0.1


def test_noise_is_not_reported_as_skill():
    y = np.random.default_rng(3).standard_normal(40)
    fit = fregre_auto(np.random.default_rng(4).standard_normal((40, 30)), y)
    assert fit.glance()["rmsecv"][0] > 0.95 * y.std()
    assert "no better than the mean" in str(fit.summary())


def test_summary_names_the_range_that_matters():
    rng = np.random.default_rng(0)
    curves = rng.standard_normal((50, 100))
    y = curves[:, 60:68].sum(axis=1) + 0.1 * rng.standard_normal(50)
    summary = fregre_auto(fdata(curves, np.arange(100)), y).summary()
    assert "Range: 60 to 67" in str(summary)
    assert summary.statistics["rmsecv"] < 0.5
    assert summary.members["weight"].is_monotonic_decreasing


@pytest.mark.parametrize("points", [41, 700])
def test_units_order_and_direction_change_nothing(points):
    grid = np.linspace(900, 1700, points)
    train, new = bands(0, 40, grid), bands(1, 20, grid)
    order, groups = np.random.default_rng(0).permutation(40), np.arange(40) * 2 // 3
    first = fregre_auto(train.fd, train.bad, train.z, groups=groups)
    curves = fdata(1e-7 * train.curves[order, ::-1] + 1e-6, 5000 - grid[::-1] * 2)
    second = fregre_auto(
        curves, 3 - 1e5 * train.bad[order], 9 * train.z[order], groups=-groups[order]
    )
    assert (first.set_aside[order] == second.set_aside).all()
    expected = first.predict(new.fd, new.z, interval="prediction").to_numpy()
    got = second.predict(1e-7 * new.curves[:, ::-1] + 1e-6, 9 * new.z, interval="prediction")
    assert (3 - got.to_numpy()[:, [0, 2, 1]]) / 1e5 == pytest.approx(expected, abs=1e-5)


GRIDS = {
    "uneven": 1e7 / np.linspace(11000, 5900, 41),
    "gapped": np.r_[1100:1300:10, 1390:1420:10, 1550:1700:10].astype(float),
    "three points": np.array([1200.0, 1400, 1600]),
    "two points": np.array([1200.0, 1400]),
}


@pytest.mark.parametrize("name", GRIDS)
def test_any_grid(name):
    train, new = bands(0, 80, GRIDS[name]), bands(1, 100, GRIDS[name])
    assert rmse(fregre_auto(train.fd, train.y).predict(new.fd), new.truth) < 0.1


def test_flat_curves_and_constant_channels():
    curves, new = TRAIN.curves.copy(), NEW.curves.copy()
    curves[:, :3], new[:, :3], curves[7], new[0] = 0.1, 0.1, 0.1, 0
    predicted = fregre_auto(curves, TRAIN.y).predict(new)
    assert np.isfinite(predicted[0])
    assert rmse(predicted[1:], NEW.truth[1:]) < 0.07


def test_nothing_to_learn():
    constant = fregre_auto(TRAIN.fd[:20], np.full(20, 0.1))
    assert constant.predict(NEW.fd[:2], interval="prediction").to_numpy() == pytest.approx(0.1)
    alike = fregre_auto(np.tile(TRAIN.curves[0], (20, 1)), TRAIN.y[:20])
    assert alike.predict(NEW.curves[:2]) == pytest.approx(TRAIN.y[:20].mean())


def frame(seed, n):
    first, second = bands(seed, n), bands(seed + 10, n, np.linspace(1100, 1500, 9))
    batch = np.array(["a", "b", "c"])[np.arange(n) % 3]
    effects = second.truth + 2 * (batch == "b") + first.z[:, 0]
    columns = {"y": first.y + effects, "truth": first.truth + effects, "z": first.z[:, 0]}
    table = pd.DataFrame(columns | {"batch": batch}, index=[f"s{j}" for j in range(n)])
    return table.assign(one=first.fd.to_series().array, two=second.fd.to_series().array)


@pytest.fixture(scope="module")
def rich():
    return fregre_auto("y ~ one + fdata_cen(two) + z + batch", frame(0, 60))


def test_covariates_factors_and_several_curves(rich):
    new = frame(1, 100)
    new.loc["s3", "z"] = np.nan
    predicted = rich.predict(new)
    assert list(predicted.index[predicted.isna()]) == ["s3"]
    assert rmse(predicted.dropna(), new["truth"].drop("s3")) < 0.12
    assert {"curves", "covariates"} < set(rich.members)


def test_an_interaction_with_a_factor_is_learned():
    train, new = bands(0, 80), bands(1, 100)
    sign = np.resize([1, -1], 100)
    fit = fregre_auto(train.fd, train.y * sign[:80], sign[:80])
    assert rmse(fit.predict(new.fd, sign), new.truth * sign) < 0.2


def test_the_only_sample_of_a_level_stays():
    table = frame(0, 40).assign(y=bands(0, 40).y)
    table.loc["s0", ["batch", "y"]] = "rare", table.loc["s0", "y"] + 3
    fit = fregre_auto("y ~ one + batch", table)
    assert not fit.set_aside.any()
    assert abs(fit.residuals["s0"]) < 0.15 * 3  # a few members leave the covariates out


def test_prior_weights():
    noisy = np.arange(60) % 2 == 0
    y = TRAIN.y + noisy * np.random.default_rng(0).standard_normal(60)
    weights = np.where(noisy, 0.01, 1)
    fit, scaled = (fregre_auto(TRAIN.fd, y, weights=c * weights) for c in (1, 1e6))
    assert rmse(fit.predict(NEW.fd), NEW.truth) < 0.07
    assert not fit.set_aside.any()
    limits = [each.predict(NEW.fd[:5], interval="prediction").to_numpy() for each in (fit, scaled)]
    assert limits[0] == pytest.approx(limits[1], abs=1e-6)
    zeros, half = (
        fregre_auto(TRAIN.fd, y, weights=1.0 - noisy),
        fregre_auto(TRAIN.fd[~noisy], y[~noisy]),
    )
    assert zeros.predict(NEW.fd) == pytest.approx(half.predict(NEW.fd), abs=1e-6)
    assert zeros.glance()["rmsecv"][0] == pytest.approx(half.glance()["rmsecv"][0])


@pytest.mark.parametrize("count", [2, 4])
def test_a_few_large_groups_are_ordinary(count):
    fit = fregre_auto(TRAIN.fd, TRAIN.bad, groups=np.arange(60) % count)
    limits = fit.predict(NEW.fd, interval="prediction")
    assert rmse(limits["fit"], NEW.truth) < 0.07
    assert np.mean((limits["lwr"] < NEW.y) & (NEW.y < limits["upr"])) > 0.9
    assert limits.eval("upr - lwr").median() < 0.8
    assert fit.glance()["rmsecv_without_gross"][0] < 0.15


def test_a_pattern_is_found_wherever_it_occurs(tmp_path):
    rng = np.random.default_rng(0)
    heights, places = rng.uniform(1, 3, 200), rng.uniform(10, 110, (200, 1))
    traces = heights[:, None] * np.sinc((np.arange(120) - places) / 2)
    traces += 0.05 * rng.standard_normal(traces.shape)
    fit = fregre_auto(traces[:60], heights[:60])
    assert fit.members["preprocessing"][0] == "shift-invariant"
    assert rmse(fit.predict(traces[60:]), heights[60:]) < 0.15 * heights.std()
    backwards = fregre_auto(5 - 3 * traces[:60, ::-1], heights[:60])
    assert backwards.predict(5 - 3 * traces[60:, ::-1]) == pytest.approx(fit.predict(traces[60:]))
    fit.save(tmp_path / "traces.fregre")
    loaded = fregre.load(tmp_path / "traces.fregre")
    assert loaded.predict(traces[60:]) == pytest.approx(fit.predict(traces[60:]))


@pytest.mark.filterwarnings("ignore::fregre.errors.FregreWarning")
def test_a_linear_mixture_is_extrapolated_and_a_strange_curve_is_not(fit):
    richer = NEW.curves + 5 * np.exp(-0.5 * ((NEW.grid - 1200) / 60) ** 2)
    assert rmse(fit.predict(richer), NEW.truth + 10) < 0.3
    strange = NEW.curves[:20] + 100 * np.random.default_rng(0).standard_normal((20, 41))
    assert np.abs(fit.predict(strange) - TRAIN.y.mean()).max() < np.ptp(TRAIN.y)


@pytest.mark.parametrize("quiet", [5, 25])
@pytest.mark.parametrize("linear", [False, True])
def test_points_that_hardly_vary_in_training_do_not_amplify_noise(quiet, linear):
    rng = np.random.default_rng(0)
    curves = np.hstack([1e-9 * rng.standard_normal((60, 2 * quiet)), TRAIN.curves])
    new = np.hstack([1e-3 * rng.standard_normal((400, 2 * quiet)), NEW.curves])
    assert rmse(fregre_auto(curves, TRAIN.y, linear=linear).predict(new), NEW.truth) < 0.07


def test_a_linear_fit_is_one_coefficient_curve():
    fit = fregre_auto(TRAIN.fd, TRAIN.bad, linear=True)
    assert (fit.set_aside == (TRAIN.errors > 0)).all()
    limits = fit.predict(NEW.fd, interval="prediction")
    assert rmse(limits["fit"], NEW.truth) < 0.06
    assert np.mean((limits["lwr"] < NEW.y) & (NEW.y < limits["upr"])) > 0.9
    integrals = np.ravel(fregre.inprod_fdata(NEW.fd, fit.beta_t))
    assert np.ptp(limits["fit"] - integrals) < 1e-9
    assert fregre.fregre_pointwise(fit).importance.argmax() in range(12, 29)
    assert fit.call == "fregre_auto(curves, y, linear=True)"
    adapter = FregreRegressor("auto", linear=True).fit(TRAIN.fd, TRAIN.bad)
    assert NEW.curves @ adapter.coef_ + adapter.intercept_ == pytest.approx(limits["fit"].values)


@pytest.mark.parametrize("covariates", ["z * batch", "z:batch"])
def test_a_linear_fit_predicts_as_its_members_and_saves_no_curve(covariates, tmp_path):
    table, new = frame(0, 110), frame(1, 20)
    fit = fregre_auto(f"y ~ one + msc(two + 2) + {covariates}", table, linear=True)
    members = fit._analysis.average
    assert members.predict(fit._read(new, None).data) == pytest.approx(fit.predict(new).values)
    assert len(members.landmarks) == 0
    fit.save(tmp_path / "fit.fregre")
    loaded = fregre.load(tmp_path / "fit.fregre")
    assert loaded.beta("two").data == pytest.approx(fit.beta("two").data)
    assert loaded.members.equals(fit.members)


def test_what_a_linear_fit_cannot_do_is_refused(fit):
    with pytest.raises(ValueError, match=r"linear=True.*interaction"):
        fregre_auto("y ~ one * batch", frame(0, 30), linear=True)
    with pytest.raises(TypeError, match="linear must be True or False"):
        fregre_auto(TRAIN.fd, TRAIN.y, linear="yes")
    with pytest.raises(AttributeError, match="linear=True"):
        _ = fit.beta_t
    linear = fregre_auto(TRAIN.fd[:20], TRAIN.y[:20], linear=True)
    for needs_a_covariance in (fregre.vcov, fregre.fregre_influence):
        with pytest.raises(TypeError, match="fregre_robust"):
            needs_a_covariance(linear)


def test_many_rows_use_low_rank_kernels(monkeypatch):
    monkeypatch.setattr(selection, "PILOT_ROWS", 60)
    monkeypatch.setattr(selection, "MOST_LANDMARKS", 80)
    train = bands(2, 450)
    fit = fregre_auto(train.fd, train.bad + np.sin(train.truth))
    assert len(training_of(fit).model.landmarks) == 80
    assert fit.set_aside[train.errors > 0].all()
    assert rmse(fit.predict(NEW.fd), NEW.truth + np.sin(NEW.truth)) < 0.06
    assert fit.glance()["rmsecv_without_gross"][0] == pytest.approx(0.11, abs=0.02)


def test_refusals_name_the_cause(fit):
    with pytest.raises(ValueError, match="at most 50,000 curves"):
        fregre_auto(np.zeros((50_001, 2)), np.arange(50_001.0), groups=False)
    with pytest.raises(ValueError, match="at least 5 rows"):
        fregre_auto(TRAIN.fd[:4], TRAIN.y[:4])
    with pytest.raises(ValueError, match="needs curves"):
        fregre_auto("y ~ z", frame(0, 20))
    with pytest.raises(ValueError, match="NaN in row 1"):
        fregre_auto(np.where(np.eye(60, 41, -1), np.nan, TRAIN.curves), TRAIN.y)
    with pytest.raises(TypeError, match="fregre_robust"):
        fregre.coef(fit)


def test_a_stored_fit_gives_the_same_intervals(rich, tmp_path):
    new = frame(1, 5)
    rich.save(tmp_path / "fit.fregre", data=False)
    expected = rich.predict(new, interval="prediction").to_numpy()
    for stored in (fregre.load(tmp_path / "fit.fregre"), pickle.loads(pickle.dumps(rich))):
        assert stored.predict(new, interval="prediction").to_numpy() == pytest.approx(expected)
        assert stored.call == rich.call


def test_it_is_a_method_like_the_others(fit):
    adapter = FregreRegressor("auto").fit(TRAIN.fd, TRAIN.bad)
    assert adapter.predict(NEW.fd) == pytest.approx(fit.predict(NEW.fd))
    assert not hasattr(adapter, "coef_")
    table = fregre.fregre_compare(TRAIN.fd, TRAIN.bad, methods=["lm", "auto"], nfold=3).table
    assert table["trimmed_rmse"]["auto"] < 0.15 < table["trimmed_rmse"]["lm"]
    assert fregre.cv_fdata(TRAIN.fd, TRAIN.y, fregre_auto, kfold=3).metrics["RMSE"] < 0.15
    more = bands(2, 160)
    limits = fregre.conformal_fregre_lm(more.fd, more.y, NEW.fd, method="auto", cal_fraction=0.5)
    assert np.mean((limits.lower < NEW.y) & (limits.upper > NEW.y)) > 0.8
    assert np.mean(limits.upper - limits.lower) < 0.7


def test_a_comparison_does_not_score_rows_without_weight():
    weights = 1.0 * (TRAIN.errors == 0)
    comparison = fregre.fregre_compare(TRAIN.fd, TRAIN.bad, ncomp=3, methods="lm", weights=weights)
    assert comparison.table["rmse"]["lm"] < 0.15


def test_plots(fit):
    assert len(fit.plot().axes) == 4
    assert fit.plot("residuals").get_title(loc="left") or fit.plot("residuals").get_title()
    with pytest.raises(ValueError, match="held_out"):
        fit.plot("beta")
