"""Several responses in one call."""

import pickle
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fregre as fr
from fregre.errors import about_response, warn
from tests.samples import bands

DATA = bands(n=60)
IDS = [f"s{j}" for j in range(60)]
SCANS = fr.fdata(DATA.curves, DATA.grid, id=IDS)
LAB = pd.DataFrame({"sample": IDS, "a": DATA.y, "b": np.exp(DATA.y + 0.1 * DATA.z[:, 0])})
LAB.loc[:4, "a"], LAB.loc[50:, "b"] = np.nan, np.nan
TABLE = LAB.assign(x=SCANS.to_series().array)


@pytest.fixture(scope="module")
def fits():
    return fr.fregre_lm("cbind(a, log(b)) ~ fpc(savgol(x, 7), 3)", TABLE)


@pytest.mark.parametrize(
    "function",
    [
        fr.fregre_pls,
        fr.fregre_pc,
        fr.fregre_np,
        partial(fr.fregre_basis, lambda_=1),
        partial(fr.fregre_huber, ncomp=3),
    ],
)
def test_each_column_of_y_is_fitted_to_the_rows_where_it_is_present(function):
    found = function(SCANS, LAB.sample(frac=1, random_state=0))
    assert list(found) == ["a", "b"]
    for name, rows in LAB[["a", "b"]].notna().items():
        alone = function(DATA.fd[rows.to_numpy()], LAB[name][rows].to_numpy())
        np.testing.assert_allclose(found.predict(SCANS)[name], alone.predict(DATA.fd))


def test_cbind_gives_the_fits_of_its_responses(fits):
    for name in fits:
        alone = fr.fregre_lm(f"{name} ~ fpc(savgol(x, 7), 3)", TABLE)
        found = fits.predict(TABLE, interval="prediction")[name]
        assert_frame_equal(found, alone.predict(TABLE, interval="prediction"))
        assert_frame_equal(fits.outliers().loc[name], alone.outliers())
        assert_frame_equal(fr.augment(fits, TABLE).loc[name], fr.augment(alone, TABLE))
        assert fits.validate(TABLE).figures.loc[name, "rmse"] == alone.validate(TABLE).rmse
        assert str(alone.summary()._report().sections[0].text()) in str(fits.summary())
    assert fits.glance()["nobs"].to_dict() == {"a": 55, "log(b)": 50}
    assert fits.predict().isna().sum().tolist() == [5, 10]


def test_each_curve_is_preprocessed_once():
    sizes = []

    def doubled(curves):
        sizes.append(len(curves))
        return 2 * curves

    fr.fregre_lm("a ~ fpc(doubled(x), 3)", TABLE)
    alone, sizes[:] = sizes.count(55), []
    fr.fregre_lm("cbind(a, b) ~ fpc(doubled(x), 3)", TABLE)
    assert (sizes.count(55), sizes.count(50), sizes.count(5)) == (alone, alone - 1, 1)


def test_back_transformed_columns_are_named_for_their_units(fits):
    found = fits.predict(TABLE, back_transform=True)
    np.testing.assert_allclose(found["b"], np.exp(fits["log(b)"].predict(TABLE)))
    assert list(fits.validate(TABLE, back_transform=True).figures.index) == ["a", "b"]
    table = fr.augment(fits, TABLE, limits={"b": (0, None)}, back_transform=True)
    assert set(table.loc["b", "decision"]) <= {"pass", "retest"}
    with pytest.raises(ValueError, match="limits must be a dict"):
        fr.augment(fits, TABLE, limits=(0, 1))


@pytest.mark.parametrize("data", [True, False])
def test_they_save_and_transfer_as_one(fits, tmp_path, data):
    fits.save(tmp_path / "fits", data)
    for other in fr.load(tmp_path / "fits"), pickle.loads(pickle.dumps(fits)):
        assert str(other) == str(fits)
        assert_frame_equal(other.validate(TABLE).tests, fits.validate(TABLE).tests)
        moved = other.transfer(SCANS[:12] + 0.3, SCANS[:12])
        assert_frame_equal(moved.predict(SCANS + 0.3), fits.predict(SCANS))


def test_a_file_of_an_earlier_release_still_opens():
    """It holds `fregre_lm(SCANS, LAB, ncomp=3)`, and must never be written again."""
    loaded = fr.load(Path(__file__).parents[1] / "reference/several_responses.fregre")
    assert_frame_equal(loaded.predict(SCANS), fr.fregre_lm(SCANS, LAB, ncomp=3).predict(SCANS))


def test_reference_values_are_paired_by_id():
    found = fr.fregre_lm(SCANS, LAB, ncomp=3)
    lab = LAB.assign(batch=np.resize(["u", "v"], 60))
    shuffled = found.validate(SCANS, lab.sample(frac=1, random_state=1), by="batch")
    expected = found["a"].validate(SCANS, LAB["a"].to_numpy(), by=lab["batch"].to_numpy())
    assert_frame_equal(shuffled.figures.loc["a"], expected.figures)
    assert found.transfer(SCANS[5:20] + 0.3, y=lab)["a"].nobs == 15
    with pytest.raises(ValueError, match="has a column 'b'"):
        found.validate(SCANS, LAB[["sample", "a"]])


def test_classes_beside_a_number():
    found = fr.fregre_auto("cbind(kind, a) ~ x", TABLE.assign(kind=np.where(DATA.y > 1, "u", "v")))
    assert set(found.predict(TABLE, back_transform=True)["kind"]) == {"u", "v"}
    validation = found.validate(TABLE.assign(kind="u"))
    assert_frame_equal(validation.tests.loc["a"], validation["a"].tests, check_index_type=False)


def test_update(fits):
    assert fr.update(fits, method="huber").glance()["method"].tolist() == ["huber"] * 2
    assert list(fr.update(fits, "I(2 * .) ~ .")) == ["I(2 * a)", "I(2 * log(b))"]
    assert list(fr.update(fits, "cbind(b, a) ~ .")) == ["b", "a"]
    assert fr.update(fits, "b ~ .").nobs == 50
    assert fr.update(fr.fregre_lm(SCANS, LAB), ncomp=2).glance()["nobs"].tolist() == [55, 50]


def test_messages_name_the_response_or_say_how_to_pick_one(fits):
    with pytest.raises(TypeError, match=r"Pick one of .* fits\['a'\]"):
        fr.coef(fits)
    with pytest.raises(AttributeError, match=r"fits\['a'\].beta_t"):
        fits.beta_t  # noqa: B018
    with pytest.raises(ValueError, match="Response 'b': Its column of y is empty"):
        fr.fregre_lm(SCANS, LAB.assign(b=np.nan))
    with pytest.raises(ValueError, match="takes one response"):
        fr.fregre_compare("cbind(a, b) ~ x", TABLE)
    with warnings.catch_warnings(record=True, action="always") as caught, about_response("a"):
        warn("Check this.", fr.FregreWarning)
    assert str(caught[0].message) == "Response 'a': Check this."
