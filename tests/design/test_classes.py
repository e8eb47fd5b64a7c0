"""Reading a response of classes."""

import numpy as np
import pandas as pd
import pytest

import fregre as fr
from fregre.core.replicates import find_replicates
from fregre.core.splits import balanced_folds, sampling_units
from fregre.design.classes import OTHER
from fregre.design.formula import read_formula
from fregre.design.matrix import read_matrices
from fregre.design.restoring import restore_reader

CODES = np.arange(30) % 3
CURVES = fr.fdata(np.random.default_rng(0).normal(size=(30, 8)) + 50 * CODES[:, None])


def read(labels, left=None):
    if left is None:
        return read_matrices(CURVES, labels, None, 1, takes_classes=True)
    return read_formula(f"{left} ~ x", {"x": CURVES, "y": labels}, 1, {}, takes_classes=True)


@pytest.mark.parametrize("left", [None, "y", "factor(y)"])
@pytest.mark.parametrize(
    "pair", [("no", "yes"), (False, True), (0, 1), (0.0, 1.0), (0.5, 2.5), (10**17, 10**17 + 1)]
)
def test_labels_keep_their_types_also_in_a_file(pair, left):
    labels = np.array(pair)[CODES % 2]
    call = read(labels, left)
    assert call.data.y.tolist() == (CODES % 2).tolist()
    for classes in (call.classes, restore_reader(call.reader.state()).classes):
        decoded = classes.decode(call.data.y).tolist()
        assert decoded == labels.tolist()
        assert type(decoded[0]) is type(pair[0])


def test_a_declared_order_is_kept_and_three_numbers_need_factor():
    ordered = pd.Categorical.from_codes(CODES, ["low", "mid", "high", "unused"])
    assert read(ordered).classes.labels.tolist() == ["low", "mid", "high"]
    assert read(CODES, "factor(y, levels=[2, 0, 1])").classes.labels.tolist() == [2, 0, 1]
    assert read(CODES, "y").classes is None


def test_new_rows_may_lack_a_label_or_have_an_unknown_one():
    reader = read(np.array(["a", "b", "c"])[CODES], "y").reader
    new = reader.read({"x": CURVES[:3], "y": [" c", None, "d"]}, response=True)
    np.testing.assert_array_equal(new.data.y, [2, np.nan, OTHER])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Yes", "yes", "no"] * 10, "two spellings"),
        (["a"] * 30, "at least two classes"),
        ([f"s{k}" for k in range(30)], "several samples"),
        ([f"{k},5" for k in range(30)], "looks numeric"),
    ],
)
def test_labels_that_are_no_classes_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        read(labels)


def test_folds_do_not_depend_on_the_names_of_the_classes():
    first, second = (read(np.array(list(names))[CODES]).data for names in ("abc", "cab"))
    folds = balanced_folds(first, 5)
    assert (folds == balanced_folds(second, 5)).all()
    assert (sampling_units(first) == sampling_units(second)).all()
    assert (pd.crosstab(folds, CODES) == 2).all(axis=None)


def test_a_shared_class_makes_no_replicates():
    codes = np.arange(30) % 10
    curves = np.random.default_rng(1).normal(size=(30, 8)) + 50 * codes[:, None]
    assert find_replicates(read_matrices(curves, codes, None, 1).data) is not None
    labels = pd.Categorical(codes)
    assert find_replicates(read_matrices(curves, labels, None, 1, takes_classes=True).data) is None


@pytest.mark.parametrize("fit", [fr.fregre_lm, fr.fregre_robust, fr.fregre_np])
def test_the_other_fits_name_the_fits_for_classes(fit):
    for labels in (np.array(["a", "b", "c"])[CODES], pd.Categorical(CODES)):
        with pytest.raises(TypeError, match=r"fregre_glm.*fregre_auto"):
            fit(CURVES, labels)
    with pytest.raises(TypeError, match=r"fregre_glm.*fregre_auto"):
        fr.fregre_lm("factor(y) ~ x", {"x": CURVES, "y": CODES})
