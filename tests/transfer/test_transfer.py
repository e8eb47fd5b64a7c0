"""`Fit.transfer`: closed forms, coverage on the new instrument, and standards as they come."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.numerics.standardisation import Window, piecewise_map
from tests.results.kinds import GRID, OTHER_GRID, fitted, labelled_table, on_other_instrument
from tests.samples import bands

METHODS = ["offset", "slope_bias", "pds", "refit"]
BASELINE = 0.3 + np.sin(GRID / 90)


def plain_fit(seed=0):
    data = bands(seed)
    return fregre.fregre_lm(data.fd, data.y, ncomp=3)


@pytest.mark.parametrize(
    "kind", ["l1", "quantile", "robust", "pls", "robust_smooth", "auto", "ridge"]
)
@pytest.mark.parametrize("method", ["offset", "pds"])
def test_a_baseline_is_undone_exactly_and_costs_no_width(kind, method):
    (fit, (curves, *covariates)), standards = fitted(kind), bands(2, 10).curves
    moved = fit.transfer(standards + BASELINE, standards, method=method)
    new = (curves + BASELINE, *covariates)
    expected = fit.predict(curves, *covariates, interval="prediction")
    assert_allclose(moved.predict(*new, interval="prediction"), expected, atol=1e-7)
    flags = moved.outliers(*new)["flagged"]
    assert flags.iloc[1] and flags.equals(fit.outliers(curves, *covariates)["flagged"])


def test_with_references_alone_it_is_the_textbook_correction():
    fit, y = plain_fit(), bands(2, 10).y
    standards, new = (1.2 * bands(seed, 10).curves + BASELINE for seed in (2, 3))
    raw = fit.predict(standards)
    assert_allclose(fit.transfer(standards, y=y).predict(new), fit.predict(new) + np.mean(y - raw))
    moved = fit.transfer(standards, y=y, method="slope_bias")
    assert_allclose(moved.predict(new), np.polyval(np.polyfit(raw, y, 1), fit.predict(new)))
    alone = [
        np.polyval(np.polyfit(np.delete(raw, j), np.delete(y, j), 1), raw[j]) for j in range(10)
    ]
    assert_allclose(moved.validate().to_frame()["predicted"], alone)


def test_refit_is_a_fit_to_the_rows_and_the_shifted_standards():
    data, standards, new = bands(0), bands(2, 10), 1.1 * bands(3, 5).curves
    measured = 1.1 * standards.curves
    shift = (standards.curves - measured).mean(axis=0)
    joined = fregre.fdata(np.vstack([data.curves, measured + shift]), GRID)
    by_hand = fregre.fregre_lm(joined, np.append(data.y, standards.y), ncomp=3)
    moved = plain_fit().transfer(measured, standards.curves, y=standards.y, method="refit")
    assert_allclose(moved.predict(new), by_hand.predict(new + shift))


@pytest.mark.parametrize("pooled", [1, 3])
def test_a_window_regression_is_ridge_on_the_pooled_windows(pooled):
    from sklearn.linear_model import Ridge

    new, old = np.random.default_rng(0).normal(size=(2, 8, 12))
    found = piecewise_map(new, old, np.arange(12.0), Window(0.1, pooled=pooled))
    centred, differences = (each - each.mean(axis=0) for each in (new, old - new))
    points = range(5 - pooled // 2, 6 + pooled // 2)
    windows = np.vstack([centred[:, j - 2 : j + 3] for j in points])
    ridge = Ridge(0.1 * np.sum(windows**2)).fit(windows, differences[:, points].T.ravel())
    expected = new[:, 5] + np.mean(old - new, axis=0)[5] + ridge.predict(centred[:, 3:8])
    assert_allclose(found.apply(new)[:, 5], expected)


def test_pds_undoes_a_wavelength_shift_that_an_offset_cannot():
    fit, test = plain_fit(), bands(3, 200)
    standards, new = (bands(seed, n, GRID + 40).curves for seed, n in ((2, 15), (3, 200)))
    offset, pds = (
        fit.transfer(standards, bands(2, 15).curves, method=method).validate(new, test.y).rmse
        for method in ("offset", "pds")
    )
    assert 'method="pds"' in str(
        fit.transfer(standards, bands(2, 15).curves, method="offset").summary()
    )
    assert pds < 1.15 * fit.validate(test.fd, test.y).rmse < offset


@pytest.mark.parametrize(
    ("method", "has_old"), [*((method, True) for method in METHODS), ("offset", False)]
)
def test_intervals_and_limits_hold_on_a_noisier_instrument_with_another_grid(method, has_old):
    def measured(seed, n):
        scatter = np.random.default_rng(seed).normal(0, 0.1, (n, 1)) * np.sin(OTHER_GRID / 150)
        return on_other_instrument((seed, n), seed) + scatter

    new, y, found = measured(1, 200), bands(1, 200, OTHER_GRID).y, []
    peaked = new[:20] + 3 * (np.abs(OTHER_GRID - 1000) < 30)
    for seed in range(2, 14):
        fit, standards = plain_fit(100 + seed), bands(seed, 10)
        old = standards.fd if has_old else None
        moved = fit.transfer(measured(seed, 10), old, y=standards.y, method=method)
        flagged = (moved.outliers(x)["kind"].eq("unusual curve").mean() for x in (new, peaked))
        found.append([moved.validate(new, y).coverage, *flagged])
    coverage, false_alarms, caught = np.mean(found, axis=0)
    assert 0.92 < coverage < 0.995 and false_alarms < 0.02 and caught > 0.95


def test_a_slope_from_a_narrow_range_widens_the_intervals_beyond_it():
    data = bands(2, 300)
    order = np.argsort(data.truth)
    middle = order[145:155]
    moved = plain_fit().transfer(data.fd[middle], y=data.y[middle], method="slope_bias")
    limits = moved.predict(data.fd[order[[150, -1]]], interval="prediction")
    near, far = limits["upr"] - limits["lwr"]
    assert far > 3 * near


@pytest.mark.parametrize("method", METHODS)
def test_formulas_pair_standards_by_id_and_skip_incomplete_ones(method):
    fit, old = fitted("formula")[0], labelled_table(2, 12)
    new = old.assign(x=on_other_instrument((2, 12)).to_series(index=old.index))
    moved = fit.transfer(new, old, method=method)
    shuffled = fit.transfer(new.iloc[::-1], old.sample(frac=1, random_state=0), method=method)
    assert (moved.nobs, moved.n_dropped) == (11, 1)
    assert moved.outliers().index.equals(old.index.drop("s2-3"))
    assert_allclose(*(each.predict(new, interval="prediction") for each in (moved, shuffled)))
    with pytest.raises(ValueError, match="grid"):
        moved.predict(old)


@pytest.mark.parametrize("method", METHODS)
def test_neither_units_nor_the_direction_of_the_grid_matter(method):
    data, y, found = bands(0), bands(2, 10).y, []
    for scale, way in ((1, slice(None)), (1e3, slice(None, None, -1))):
        fit = fregre.fregre_lm(scale * data.fd[:, way], data.y / scale, ncomp=3)
        new, old = scale * on_other_instrument((2, 10))[:, way], scale * bands(2, 10).fd
        moved = fit.transfer(new, old, y=y / scale, method=method)
        found.append(scale * moved.predict(new, interval="prediction"))
    assert_allclose(*found, rtol=1e-6)


@pytest.mark.parametrize("has_old", [True, False])
def test_a_robust_fit_sets_a_bad_standard_aside_and_names_it(has_old):
    fit, standards, test = fitted("robust")[0], bands(2, 10), bands(3, 100)
    curves = standards.curves + BASELINE
    curves[4] *= 3
    new = fregre.fdata(curves, GRID, id=list("abcdefghij"))
    moved = fit.transfer(new, standards.curves if has_old else None, y=standards.y)
    assert moved.set_aside.nonzero()[0].tolist() == [4] and "Set aside: e" in str(moved)
    assert moved.outliers()["flagged"]["e"]
    assert (
        moved.validate(test.fd + BASELINE, test.y).rmse < 1.2 * fit.validate(test.fd, test.y).rmse
    )


def test_replicate_scans_count_as_one_standard():
    fit, standards = plain_fit(), bands(2, 4)
    once = fit.transfer(standards.curves + BASELINE, y=standards.y)
    thrice = fit.transfer(standards.curves.repeat(3, axis=0) + BASELINE, y=standards.y.repeat(3))
    assert_allclose(*(m.predict(standards.fd, interval="prediction") for m in (once, thrice)))


def test_the_first_fit_is_unchanged_and_a_bad_scan_affects_only_its_row():
    fit, curves = plain_fit(), bands(2, 10).curves
    before, new = fit.predict(curves), on_other_instrument((2, 10))
    moved = fit.transfer(new, curves, method="pds")
    assert_allclose(fit.predict(curves), before, rtol=0)
    damaged = new.data.copy()
    damaged[2, 7] = np.nan
    assert np.isnan(moved.predict(damaged)).nonzero()[0].tolist() == [2]
    assert moved.outliers(damaged)["kind"].iloc[2] == "incomplete"


def test_a_transferred_fit_speaks_of_its_standards():
    standards = bands(2, 10)
    moved = plain_fit().transfer(on_other_instrument((2, 10)), standards.fd, method="offset")
    assert isinstance(moved, fregre.Fit) and moved.transfer_method == "offset"
    assert_allclose(moved.y, plain_fit().predict(standards.fd))
    assert "first instrument" in moved.validate().source == moved.plot().get_title()
    assert moved.glance()["rmsecv"][0] == moved.validate().rmse
    assert "Cutoffs" in str(moved.summary())
    with pytest.raises(ValueError, match="the fit that it was made from"):
        moved.transfer(on_other_instrument((2, 10)), y=standards.y, method="refit")


def test_standards_from_the_training_set_are_called_optimistic():
    data = bands(0)
    fit = fregre.fregre_lm(data.fd[:40], data.y[:40], ncomp=3)
    for old in (data.fd[36:46], None):
        moved = fit.transfer(data.fd[36:46] + BASELINE, old, y=data.y[36:46])
        assert "4 standards were in the training set" in str(moved)
        assert "4 were in the training set" in moved.validate().source


def test_bad_input():
    fit, data = plain_fit(), bands(2, 10)
    named = pd.DataFrame(data.curves, list("abcdefghij"), GRID)
    for arguments, options, message in [
        ((data.fd,), {}, "needs old=.* or y="),
        ((data.fd,), {"y": data.y, "method": "pds"}, "needs old="),
        ((data.fd, data.fd), {"method": "refit"}, "needs y="),
        ((data.fd, data.fd), {"method": "ds"}, "method must be"),
        ((data.fd, data.fd[:9]), {}, "10 rows and old has 9"),
        ((data.fd[:1], data.fd[:1]), {}, "at least 2 different"),
        ((data.fd[:2],), {"y": data.y[:2], "method": "slope_bias"}, "at least 3"),
        ((data.fd[:, :30], data.fd), {}, "does not cover"),
        ((data.curves[:, ::2], data.fd), {}, "new has 21 points per curve"),
        ((data.fd, data.y), {}, "pass them as y="),
        ((named, named.rename({"a": "z"})), {}, "cannot be paired"),
        ((None, data.fd), {}, "new is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.transfer(*arguments, **options)
    with pytest.raises(ValueError, match="no curves"):
        fitted("no_curves")[0].transfer(labelled_table())


def test_the_default_takes_pds_for_a_wavelength_shift_and_the_offset_for_noise():
    fit, old = plain_fit(), bands(2, 10).curves
    assert fit.transfer(bands(2, 10, GRID + 40).curves, old).transfer_method == "pds"
    noises = np.random.default_rng(0).normal(0, 0.1, (20, *old.shape))
    chosen = [fit.transfer(old + BASELINE + noise, old).transfer_method for noise in noises]
    assert chosen.count("pds") <= 1


@pytest.mark.parametrize(
    "measure",
    [
        lambda seed, n: bands(seed, n, GRID + 80).curves,
        lambda seed, n: bands(seed, n).curves * (1 + 0.5 * (-1) ** np.arange(len(GRID))),
    ],
    ids=["a shift of four points", "a gain for each point"],
)
def test_pds_has_a_window_for_each_kind_of_difference(measure):
    fit, test = plain_fit(), bands(3, 200)
    moved = fit.transfer(measure(2, 15), bands(2, 15).curves, method="pds")
    assert moved.validate(measure(3, 200), test.y).rmse < 1.2 * fit.validate(test.fd, test.y).rmse


def test_the_order_of_many_standards_with_tied_references_does_not_matter():
    fit, data = plain_fit(), bands(2, 25)
    named, y = fregre.fdata(data.curves, GRID, id=[f"s{j}" for j in range(25)]), data.y.round()
    moved = [fit.transfer(named[::step], y=y[::step]) for step in (1, -1)]
    assert_allclose(*(each.predict(named, interval="prediction") for each in moved))


def test_reference_values_in_the_place_of_old_are_named():
    data = bands()
    with pytest.raises(ValueError, match="pass them as y="):
        fregre.fregre_lm(data.fd, data.y, ncomp=3).transfer(data.fd[:10], data.y[:10])


def test_replicate_scans_under_their_own_ids_are_one_standard():
    data, rows = bands(2, 6), np.repeat(np.arange(6), 3)
    curves = 1.2 * data.curves[rows] + 1e-4 * np.random.default_rng(0).normal(size=(18, len(GRID)))
    by_sample, by_file = (
        plain_fit().transfer(fregre.fdata(curves, GRID, id=[f"s{j}" for j in ids]), y=data.y[rows])
        for ids in (rows, range(18))
    )
    assert_allclose(*(each.predict(curves, interval="prediction") for each in (by_sample, by_file)))
