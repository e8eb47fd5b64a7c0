"""A method that is defined outside the package gets all that follows a fit.

It is also a row of the equivalence tests.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fregre
from tests import local_pls
from tests.local_pls import fregre_local_pls

MEAT = fregre.snv(fregre.datasets.load_tecator())[:, ::4]
FAT = MEAT.metadata["fat"].to_numpy()
TRAIN, TEST = slice(0, 120), slice(172, 215)


@pytest.fixture(scope="module")
def fit():
    return fregre_local_pls(MEAT[TRAIN], FAT[TRAIN])


def test_it_takes_one_short_file():
    assert len(Path(local_pls.__file__).read_text(encoding="utf-8").splitlines()) < 120


def test_its_own_setting_is_tuned(fit):
    assert "Chosen span: 0.35" in str(fit)
    everywhere = fregre_local_pls(MEAT[TRAIN], FAT[TRAIN], span=1.0)
    errors = [each.validate(MEAT[TEST], FAT[TEST]).rmse for each in (fit, everywhere)]
    assert errors[0] < 0.8 * errors[1]


def test_it_is_validated_in_outer_folds_and_compared(fit):
    validation = fit.validate()
    assert validation.rmse == pytest.approx(fit.glance()["rmsecv"][0], rel=0.25)
    assert validation.coverage > 0.88
    table = fregre.fregre_compare(MEAT[TRAIN], FAT[TRAIN], ncomp=2, methods=["pls", "local_pls"])
    assert table.to_frame()["rmse"].idxmin() == "local_pls"


@pytest.mark.parametrize("data", [True, False])
def test_it_is_saved_and_loaded(fit, data, tmp_path):
    fit.save(tmp_path / "local.fregre", data)
    loaded = fregre.load(tmp_path / "local.fregre")
    assert_frame_equal(fregre.augment(loaded, MEAT[TEST]), fregre.augment(fit, MEAT[TEST]))
    assert str(loaded.summary()) == str(fit.summary())
    if data:
        assert_frame_equal(loaded.validate().to_frame(), fit.validate().to_frame())


def test_it_is_transferred(fit):
    other = MEAT + 0.3 * np.sin(MEAT.argvals / 20)
    moved = fit.transfer(other[130:140], MEAT[130:140])
    assert_allclose(moved.predict(other[TEST]), fit.predict(MEAT[TEST]), atol=1e-8)
