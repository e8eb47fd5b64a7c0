import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

from fregre import fdata

GRID = np.array([900.0, 910.0, 920.0])
X = np.random.default_rng(0).normal(size=(8, 3))
X[1, 0] = np.nan


@pytest.fixture
def table():
    metadata = {"row": range(8), "batch": list("abababab")}
    fd = fdata(X, GRID, names={"xlab": "nm"}, metadata=metadata)
    return fd.metadata.assign(s=fd.to_series())


OPERATIONS = {
    "mask": lambda t: t[t.batch == "a"],
    "query": lambda t: t.query("row > 2"),
    "sort": lambda t: t.sort_values(["batch", "row"], ascending=False),
    "merge": lambda t: pd.DataFrame({"batch": ["b", "a"], "z": [1, 2]}).merge(t),
    "concat": lambda t: pd.concat([t, t[::-1]], ignore_index=True),
    "group": lambda t: t.groupby("batch").get_group("b"),
    "first of group": lambda t: t.groupby("batch").first(),
    "apply": lambda t: t.groupby("batch")[["row", "s"]].apply(lambda group: group.head(2)),
    "dropna": lambda t: t.reindex(range(10)).dropna(subset="s"),
    "duplicates": lambda t: pd.concat([t, t]).drop_duplicates(),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)),
    "split": lambda t: train_test_split(t, random_state=0)[0],
    "records": lambda t: pd.DataFrame(t.to_dict("records")),
    "one row": lambda t: t.iloc[2].to_frame().T,
    "transpose": lambda t: t.T.T,
    "csv": lambda t: pd.read_csv(io.StringIO(t.to_csv(index=False))),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_curves_stay_with_their_rows(table, name):
    result = OPERATIONS[name](table)
    for fd in (fdata(result["s"]), fdata(result)):
        assert_array_equal(fd.data, X[result["row"].astype(int)])
        assert_array_equal(fd.argvals, GRID)
        assert fd.index.equals(result.index)


def test_only_a_wholly_missing_curve_is_na(table):
    assert table.reindex(range(9))["s"].isna().tolist() == [False] * 8 + [True]
    assert fdata(table["s"]).names["xlab"] == "nm"
    assert "[nan, ..., " in repr(table)


def test_cells_can_be_assigned(table):
    edited = table.copy()
    edited.loc[0, "s"] = table["s"][2]
    edited.loc[edited.row > 5, "s"] = np.nan
    assert_array_equal(fdata(edited["s"]).data[[0, 7]], [X[2], [np.nan] * 3])
    assert_array_equal(fdata(table["s"]).data, X)


def test_concatenated_grids_are_matched_or_refused(table):
    reverse = fdata(X[:, ::-1], GRID[::-1]).to_series()
    assert_array_equal(fdata(pd.concat([table["s"], reverse])).data, np.vstack([X, X]))
    mixed = pd.concat([table["s"], fdata(X, GRID + 3).to_series()])
    with pytest.raises(ValueError, match="mixes grids"):
        fdata(mixed)
    assert_array_equal(fdata(mixed.iloc[8:]).argvals, GRID + 3)


def test_the_series_pairs_with_the_table_it_came_from():
    wide = pd.DataFrame(X, columns=GRID).sample(frac=1, random_state=0)
    for series in (
        fdata(wide)[::-1].to_series(),
        fdata(wide.values, GRID).to_series(index=wide.index),
    ):
        assert_array_equal(fdata(wide.assign(s=series)["s"]).data, wide.to_numpy())
