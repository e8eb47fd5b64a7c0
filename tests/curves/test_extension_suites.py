"""pandas' own tests of extension arrays, on the column of curves."""

import numpy as np
import pandas as pd
import pytest
from pandas.tests.extension import base
from pandas.tests.extension.conftest import *  # noqa: F403

from fregre import fdata


def column(rows):
    return fdata(np.array(rows, dtype=float), [900, 910.5, 920]).to_series().array


A, B, C, NA = [1, 2, 3], [1, 2, 4], [5, 0, 0], [np.nan] * 3
LENGTH = 100 if pd.__version__ < "3" else 10


@pytest.fixture
def dtype():
    return column([A]).dtype


@pytest.fixture
def data():
    return column(np.random.default_rng(0).normal(size=(LENGTH, 3)))


@pytest.fixture
def data_missing():
    return column([NA, A])


@pytest.fixture
def data_for_grouping():
    return column([B, B, NA, NA, A, A, B, C])


@pytest.fixture
def data_for_sorting():
    return column([B, C, A])


@pytest.fixture
def data_missing_for_sorting():
    return column([B, NA, A])


@pytest.fixture
def na_cmp():
    return lambda left, right: np.isnan(left) and np.isnan(right)


@pytest.fixture(params=[True, False])
def sort(request):
    return request.param


ascending = skipna = dropna = as_index = sort


@pytest.fixture(params=[None, lambda values: values])
def sort_by_key(request):
    return request.param


@pytest.fixture(params=[None, "ignore"])
def na_action(request):
    return request.param


@pytest.fixture(params=[None, np.nan, pd.NaT, pd.NA])
def nulls_fixture(request):
    return request.param


@pytest.fixture
def using_copy_on_write():
    return pd.__version__ >= "3"


@pytest.fixture
def using_nan_is_na():
    return True


class TestCurves(
    base.BaseCastingTests,
    base.BaseConstructorsTests,
    base.BaseDtypeTests,
    base.BaseGetitemTests,
    base.BaseGroupbyTests,
    base.BaseIndexTests,
    base.BaseInterfaceTests,
    base.BaseMethodsTests,
    base.BaseMissingTests,
    base.BaseParsingTests,
    base.BasePrintingTests,
    base.BaseReshapingTests,
    base.BaseSetitemTests,
):
    @pytest.mark.skip(reason="It expects the cells to be stored, but they are made on demand.")
    def test_readonly_propagates_to_numpy_array_method(self):
        pass

    @pytest.mark.skip(reason="JSON keeps neither the type of the column nor all of its digits.")
    def test_json_roundtrip(self):
        pass
