"""Tables written by to_frame() of release 0.1.0 open whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fregre import fdata
from tests.reference.frames import write

CASES = write.cases()


@pytest.mark.parametrize("kind", ["wide", "long"])
@pytest.mark.parametrize("name", CASES)
def test_values_grid_ids_and_metadata_come_back(name, kind):
    given = CASES[name]
    path = Path(write.__file__).with_name(f"{name}_{kind}.csv")
    back = fdata(pd.read_csv(path, index_col=0 if kind == "wide" else None))
    assert_allclose(np.sort(back.argvals), np.sort(given.argvals), rtol=1e-12)
    ours, theirs = (fd.data[:, np.argsort(fd.argvals)] for fd in (back, given))
    assert_allclose(ours, theirs, rtol=1e-12)
    # An index of whole numbers stays the index, and a column of samples gives the ids.
    labels = back.index if (name, kind) == ("numbers_and_samples", "wide") else back.id
    assert list(map(str, labels)) == list(given.id)
    if given.metadata is not None:
        pd.testing.assert_frame_equal(
            back.metadata.reset_index(drop=True), given.metadata.reset_index(drop=True)
        )


@pytest.mark.parametrize("name", CASES)
def test_the_index_may_be_read_as_a_column(name):
    given = CASES[name]
    back = fdata(pd.read_csv(Path(write.__file__).with_name(f"{name}_wide.csv")))
    assert_allclose(back.data, given.data, rtol=1e-12)
    assert_allclose(back.argvals, given.argvals, rtol=1e-12)
    if given.id[0][:4] != "obs_":
        assert list(back.id) == list(given.id)
