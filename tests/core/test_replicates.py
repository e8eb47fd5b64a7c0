"""Replicates are found, and groups hold in everything that is made from a fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fregre
from fregre import fregre_lm
from tests.samples import FITS, bands

SAMPLES = np.arange(120) // 3


def triplicates(seed=0, noise=2e-5):
    data = bands(seed, 40)
    curves = data.curves[SAMPLES] + noise * np.random.default_rng(seed).normal(size=(120, 41))
    return pd.DataFrame({"y": data.y[SAMPLES], "x": fregre.fdata(curves, data.grid).to_series()})


def partition(fit):
    return pd.factorize(np.asarray(fit.groups))[0]


@pytest.mark.parametrize("noise", [0, 2e-5, 0.01])
def test_equal_responses_with_nearly_equal_curves_are_one_sample(noise):
    fit = fregre_lm("y ~ x", triplicates(noise=noise).sample(frac=1, random_state=0))
    assert_array_equal(pd.factorize(fit.groups.sort_index())[0], SAMPLES)
    assert "Groups: 40 (replicates were found" in str(fit)


def test_a_repeated_id_is_one_subject():
    data = bands(n=120)
    table = pd.DataFrame({"id": SAMPLES + 7, "y": data.y, "x": data.fd.to_series()})
    assert_array_equal(partition(fregre_lm("y ~ x", table)), SAMPLES)
    labelled = fregre.fdata(data.curves, id=[f"s{k}" for k in SAMPLES])
    assert_array_equal(partition(fregre_lm(labelled, data.y, ncomp="cv")), SAMPLES)
    assert fregre_lm("y ~ x", table.drop(columns="id").set_axis(SAMPLES % 20)).groups is None


def test_rs_calls_and_groups_false_look_for_none():
    table = triplicates()
    assert fregre_lm("y ~ fpc(x, 3)", table).groups is None
    assert fregre_lm("y ~ x", table, groups=False).groups is None
    assert fregre.fregre_mm("y ~ fpc(x, 3)", table).groups is not None


def test_rounded_responses_and_blanks_are_no_replicates():
    data = bands(n=100)
    assert fregre_lm(data.fd, data.y.round(1), ncomp="cv").groups is None
    blank = np.arange(100) < 70
    curves = data.curves - data.pure * blank[:, None]
    assert fregre_lm(curves, data.y * ~blank, ncomp="cv").groups is None


@pytest.mark.parametrize("method", ["lm", "huber", "robust"])
def test_replicates_cover_as_single_scans_do(method):
    new, covered = bands(99, 300), []
    for seed in range(6):
        limits = FITS[method]("y ~ x", triplicates(seed)).predict(new.fd, interval="prediction")
        covered.append(np.mean((limits["lwr"] <= new.y) & (new.y <= limits["upr"])))
    assert 0.91 < np.mean(covered) < 0.985


def test_resampling_keeps_the_groups_of_the_fit():
    table, new = triplicates().assign(batch=SAMPLES), bands(1, 5).fd
    fit, plain = (
        fregre_lm("y ~ fpc(x, 3)", table, groups="batch"),
        fregre_lm("y ~ fpc(x, 3)", table),
    )
    for result in (
        fregre.fregre_conformal(fit, test_data=new),
        fregre.fregre_conformal(fit, table, test_data=new),
        fregre.fregre_conformal(plain, test_data=new, groups="batch"),
        fregre.conformal_fregre_lm("y ~ x", table, new),
    ):
        assert set(np.bincount(SAMPLES[result.calibration_indices])) == {0, 3}
    bands_of = [
        fregre.fregre_bootstrap_ci(fit, 20),
        fregre.fregre_bootstrap_ci(fit, 20, groups="batch"),
    ]
    assert_allclose(bands_of[0].upper, bands_of[1].upper)


def test_groups_reach_the_search_inside_cv_fdata():
    data, groups = bands(), np.arange(60) // 3
    result = fregre.cv_fdata(data.fd, data.y, fregre_lm, kfold=4, groups=groups, ncomp="cv")
    assert [len(set(model.groups)) for model in result.fold_models] == [15] * 4
    found = fregre.cv_fdata("y ~ x", triplicates(), fregre_lm, kfold=4)
    assert (pd.Series(np.asarray(found.folds)).groupby(SAMPLES).nunique() == 1).all()


def test_found_groups_of_real_spectra_agree_in_every_reference_value():
    meat = fregre.datasets.load_tecator()
    fit = fregre_lm(meat, meat.metadata["fat"], ncomp="cv")
    others = meat.metadata[["moisture", "protein"]].groupby(np.asarray(fit.groups)).nunique()
    assert len(others) <= 240 - 22
    assert (others == 1).all(axis=None)


def test_a_factor_that_stands_for_the_groups_is_never_held_out():
    data, batch = bands(n=120), SAMPLES // 4
    table = pd.DataFrame({"id": batch, "y": data.y + batch, "x": data.fd.to_series()})
    with pytest.raises(ValueError, match="also tells the groups apart"):
        fregre_lm("y ~ x + C(id)", table, groups="id")
    for fit in (
        fregre_lm("y ~ x + C(id)", table),
        fregre_lm("y ~ fpc(x, 3) + C(id)", table, groups="id"),
    ):
        assert fit.residual_se == pytest.approx(0.1, rel=0.2)


def test_replicates_are_found_after_a_step_that_brings_out_their_noise():
    table = triplicates(noise=0.05)
    fit = fregre_lm("y ~ savgol(x, deriv=1)", table)
    assert_array_equal(partition(fit), SAMPLES)
    unrelated = table.assign(x=bands(5, 120).fd.to_series())
    assert fregre_lm("y ~ x", unrelated).groups is None
