"""`Fit.save` and `load`: a loaded fit is the fit, and a save never harms an earlier file."""

import datetime
import io
import os
import pickle
import uuid
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from statsmodels.robust.norms import HuberT

import fregre
from fregre.methods.linear.learner import Linear
from tests.results.kinds import (
    KINDS,
    fitted,
    interval_kinds,
    labelled_table,
    new_table,
    on_other_instrument,
)
from tests.samples import bands


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.fregre"


def reloaded(fit, path, data=True):
    fit.save(path, data)
    return fregre.load(path)


def served(fit, new):
    """All that a fit without data can give."""
    limits = [
        fit.predict(*new, interval=kind, level=level)
        for kind in interval_kinds(fit)
        for level in (0.5, 0.99)
    ]
    tables = [pd.DataFrame(fit.predict(*new)), *limits, fit.outliers(*new), fit.glance()]
    return tables, [str(fit), repr(fit), fit._repr_html_(), str(fit.summary())]


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "auto_formula"])
def test_a_loaded_fit_predicts_bounds_screens_and_prints_exactly(kind, data, path):
    fit, new = fitted(kind)
    loaded = reloaded(reloaded(fit, path, data), path, data)
    (tables, texts), (expected_tables, expected_texts) = served(loaded, new), served(fit, new)
    assert type(loaded) is type(fit) and texts == expected_texts
    for table, expected in zip(tables, expected_tables, strict=True):
        assert_frame_equal(table, expected, check_exact=True)
        assert table.attrs == expected.attrs
    assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict(*new), fit.predict(*new))


@pytest.mark.parametrize("kind", KINDS)
def test_with_its_data_it_knows_its_rows(kind, path):
    fit = fitted(kind)[0]
    loaded = reloaded(fit, path)
    assert_frame_equal(fregre.augment(loaded), fregre.augment(fit))
    for name in ("y", "residuals", "set_aside", "groups", "prior_weights", "n_dropped"):
        assert_array_equal(getattr(loaded, name), getattr(fit, name))


@pytest.mark.parametrize(
    "kind", ["mm", "zero_weights", "robust", "robust_pls", "smooth", "weighted_smooth"]
)
def test_with_its_data_it_does_everything_else(kind, path):
    fit = fitted(kind)[0]
    loaded = reloaded(fit, path)
    for ask in (
        lambda f: f.tidy(),
        lambda f: f.beta_table(),
        lambda f: f.fdataobj.to_frame(),
        fregre.anova,
        lambda f: fregre.fregre_bootstrap_ci(f, n_boot=20).to_frame(),
    ):
        assert_frame_equal(ask(loaded), ask(fit), rtol=1e-9, atol=0)
    assert loaded.call == fit.call


def test_the_settings_of_a_search_are_kept(path):
    data = bands()
    fit = fregre.fregre_cv(data.fd, data.y, k_range=[4, 6], nfold=3, seed=5).model
    loaded = reloaded(fit, path)
    assert_frame_equal(loaded.validate().to_frame(), fit.validate().to_frame())
    assert loaded.plot("cv").lines


def test_loading_learns_nothing(path, monkeypatch):
    fit, new = fitted("formula")
    fit.save(path)
    monkeypatch.setattr(Linear, "fit", None)
    loaded = fregre.load(path)
    assert_frame_equal(loaded.tidy(), fit.tidy())
    assert_frame_equal(loaded.outliers(*new), fit.outliers(*new))


def test_without_data_the_rows_are_gone_and_the_rest_says_why(path):
    fit = fitted("formula")[0]
    loaded = reloaded(fit, path, data=False)
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]]
        assert b"s0-1" not in archive.read("fit.json")
    assert not {fit.nobs, fit.nobs + 1} & {len(each) for each in arrays}
    assert_frame_equal(loaded.tidy(), fit.tidy())
    assert_array_equal(loaded.beta_t.data, fit.beta_t.data)
    assert (loaded.call, loaded.ncomp, loaded.r_squared) == (fit.call, fit.ncomp, fit.r_squared)
    assert loaded.validate(new_table()).rmse == fit.validate(new_table()).rmse
    for ask in (
        lambda: loaded.residuals,
        lambda: loaded.beta_se,
        lambda: fregre.fregre_bootstrap_ci(loaded),
        loaded.predict,
        loaded.outliers,
        loaded.validate,
        loaded.plot,
    ):
        with pytest.raises(ValueError, match="data=False"):
            ask()


@pytest.mark.parametrize(
    ("kind", "method", "data"),
    [("auto", "offset", False), ("pls", "pds", False), ("robust", "refit", True)],
)
def test_a_loaded_fit_transfers_as_the_original(kind, method, data, path):
    fit, standards, new = fitted(kind)[0], bands(2, 3), on_other_instrument((2, 3))
    moved = [
        each.transfer(new, standards.fd, y=standards.y, method=method)
        for each in (fit, reloaded(fit, path, data))
    ]
    assert_allclose(*(each.predict(new, interval="prediction") for each in moved), rtol=1e-9)


def test_one_fit_gives_the_same_bytes_and_only_json_and_npy(path):
    fit = fitted("interaction")[0]
    fit.save(path)
    first = path.read_bytes()
    fregre.load(path).save(path)
    assert path.read_bytes() == first
    with zipfile.ZipFile(path) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}


N = 12
INDEXES = {
    "range": pd.RangeIndex(30, 30 - 2 * N, -2, name=7),
    "integers": pd.Index(np.arange(N, dtype=np.uint8) * 3),
    "floats": pd.Index([np.nan, np.inf, *np.arange(N - 2) / 10]),
    "text": pd.Index(["007", "1e3", "NA", "", " é\n", "=1+1", "\ud800", *"abcde"], dtype=object),
    "string": pd.Index([None, *"abcdefghijk"], dtype="string"),
    "default text": pd.Index(list("abcdefghijkl"), name=("a", 1)),
    "nullable": pd.Index([None, *range(N - 1)], dtype="Int32"),
    "mixed": pd.Index(
        [
            1,
            "1",
            2.5,
            True,
            None,
            ("a", 2),
            datetime.date(2020, 1, 2),
            uuid.UUID(int=5),
            b"\xff",
            pd.Timestamp("2020-01-01 01:02:03.000000004"),
            10**30,
            pd.Timedelta("1s"),
        ],
        dtype=object,
    ),
    "days": pd.date_range("2024-03-25", periods=N),
    "zoned": pd.date_range("2024-10-27", periods=N, freq="30min", tz="Europe/Berlin"),
    "utc": pd.date_range("2024-01-01", periods=N, tz="UTC", unit="s")[::-1],
    "offset": pd.DatetimeIndex([f"2024-01-{day + 10}T10:00+05:30" for day in range(N)]),
    "durations": pd.to_timedelta(np.arange(N) ** 2, "h"),
    "periods": pd.period_range("2020-01", periods=N, freq="M"),
    "categories": pd.CategoricalIndex(list("abcdefghijkl"), list("mlkjihgfedcba"), ordered=True),
    "intervals": pd.interval_range(0, N),
    "levels": pd.MultiIndex.from_product([["a", "b"], [0, 1, 2, 3, 4, 9]], names=["site", None]),
}


@pytest.mark.parametrize("name", INDEXES)
def test_row_labels_keep_their_types(name, path):
    data, index = bands(n=N), INDEXES[name]
    frame = pd.DataFrame({"y": data.y, "x": data.fd.to_series()}).set_axis(index)
    fit = fregre.fregre_lm("y ~ fpc(x, 2)", frame)
    loaded = reloaded(fit, path)
    for rows in (loaded.residuals.index, loaded.outliers().index):
        assert_index_equal(rows, index, exact=True)
    assert list(map(type, loaded.y.index)) == list(map(type, index))
    assert getattr(loaded.y.index, "freq", None) == getattr(index, "freq", None)


def test_text_stays_text(path):
    data, code = bands(), "__import__('os').remove('x') $array"
    frame = pd.DataFrame({"$array": data.y, "x": data.fd.to_series(), code: data.z[:, 0]})
    frame["kind"] = np.resize(["{'$number': 1}", "NaN", "<b>"], 60)
    frame["id"] = [f"{j:03}" for j in range(60)]
    fit = fregre.fregre_lm(f"`$array` ~ fpc(x, 3) + kind + `{code}`", frame, groups="id")
    for with_data in (False, True):
        loaded = reloaded(fit, path, with_data)
        assert_frame_equal(loaded.tidy(), fit.tidy())
        assert loaded.predict(frame).equals(fit.predict(frame))
        assert "<b>" not in loaded.summary()._repr_html_()
    assert loaded.groups.equals(fit.groups) and loaded.outliers().index[7] == "007"


def test_users_code_is_refused_by_name_and_the_earlier_file_stays(path):
    def tidy_up(values):
        return 2 * values

    class Gentle(HuberT):
        pass

    def manhattan(first, second):
        return np.abs(first.data[:, None] - second.data).sum(axis=2)

    frame, data = labelled_table(), bands()
    path.write_text("earlier")
    gentle = fregre.fregre_m(data.fd, data.y, ncomp=3, norm=Gentle())
    for fit, name in [
        (fregre.fregre_lm("y ~ fpc(tidy_up(x), 2)", frame), "tidy_up"),
        (fregre.fregre_lm("y ~ fpc(tidy_up(msc(x + 1)), 2)", frame), "tidy_up"),
        (fregre.fregre_lm("tidy_up(y) ~ fpc(x, 2) + weight", frame), "tidy_up"),
        (fregre.fregre_np(data.fd, data.y, metric=manhattan), "manhattan"),
        (gentle, "Gentle"),
    ]:
        with pytest.raises(ValueError, match=name):
            fit.save(path)
    assert path.read_text() == "earlier" and os.listdir(path.parent) == [path.name]
    assert_array_equal(reloaded(gentle, path, False).predict(data.fd), gentle.predict(data.fd))


@pytest.mark.parametrize("fault", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("place", [(zipfile.ZipFile, "writestr"), (os, "fsync"), (os, "replace")])
def test_an_interrupted_save_leaves_the_earlier_file_whole(fault, place, path, monkeypatch):
    def fail(*arguments):
        raise fault

    path.write_text("earlier")
    monkeypatch.setattr(*place, fail)
    with pytest.raises(type(fault)):
        fitted("lm")[0].save(path)
    assert path.read_text() == "earlier" and os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_link_and_the_mode_of_a_file_survive(path):
    path.touch(0o600)
    (link := path.with_name("current")).symlink_to(path)
    fitted("lm")[0].save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert fregre.load(str(path)).nobs == 48


def test_bad_paths(path):
    fit = fitted("lm")[0]
    with pytest.raises(ValueError, match="folder"):
        fit.save(path.parent)
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(path / "fit")
    with pytest.raises(FileNotFoundError):
        fregre.load(path)
    with pytest.raises(TypeError, match="True or False"):
        fit.save(path, labelled_table())
