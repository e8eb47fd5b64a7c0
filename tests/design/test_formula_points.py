"""Constant curves are matched by their labels, and new scans need only the points that are used."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import cut_range, fdata, fregre_lm, select_range
from tests.samples import bands

SAMPLE = bands()
GRID = SAMPLE.grid
CURVES = fdata(SAMPLE.curves + 2, GRID, metadata=pd.DataFrame({"y": SAMPLE.y}))
REFERENCE = CURVES.data.mean(axis=0) + np.linspace(0, 0.1, len(GRID))
SHUFFLED = pd.Series(REFERENCE, GRID).sample(frac=1, random_state=0)


def containers():
    descending = SHUFFLED.sort_index(ascending=False)
    return [
        SHUFFLED,
        SHUFFLED.to_dict(),
        descending.to_frame().T.rename(columns="{:g} nm".format).assign(kind="blank"),
        [descending],
        fdata(descending),
        fdata(descending).to_series(),
    ]


def fit_with(term, ref, curves=CURVES):
    return fregre_lm(f"y ~ fpc({term}, 3)", curves)


@pytest.mark.parametrize(
    "term",
    [
        "msc(x, ref)",
        "emsc(x, interferents=ref^3)",
        "fdata_cen(x, center=ref) * ref",
        "ref / x",
        "pmin(x, 1.01 * ref)",
        "ifelse(x > ref, ref, x)",
        "scale(x, FALSE, ref)",
        "x * (ref > 2.3) / round(ref, 1)",
        "select_range(x, 1000, 1500) / select_range(ref, 1000, 1500)",
    ],
)
def test_a_labelled_constant_is_matched_by_label_live_and_after_saving(term, tmp_path):
    in_order = fdata(REFERENCE, GRID) if "select" in term else REFERENCE
    expected = fit_with(term, in_order).fitted_values
    for ref in containers():
        fit = fit_with(term, ref)
        assert_allclose(fit.fitted_values, expected)
    fit_with(term, SHUFFLED).save(tmp_path / "fit.fregre")
    loaded = fregre.load(tmp_path / "fit.fregre")
    assert_allclose(loaded.predict(CURVES[:, ::-1]), expected)
    assert_allclose(loaded.predict(CURVES[:1]), np.asarray(expected)[:1])


def test_a_constant_is_matched_by_label_when_there_are_as_many_rows_as_points():
    square = CURVES[: len(GRID)]
    found, expected = (fit_with("x / ref", ref, square) for ref in (SHUFFLED, REFERENCE))
    assert_allclose(found.fitted_values, expected.fitted_values)


@pytest.mark.parametrize("term", ["msc(x, ref)", "x - ref", "scale(x, ref)"])
def test_a_constant_on_another_grid_is_refused(term):
    with pytest.raises(ValueError, match="grid"):
        fit_with(term, pd.Series(REFERENCE, GRID + 7))


@pytest.mark.parametrize(
    ("terms", "scans"),
    [
        ("select_range(x, 1100, 1400)", select_range(CURVES, 1100, 1400)),
        ("msc(select_range(log(x), 1100, 1400))", select_range(CURVES, 1060, 1500)[:, ::-1]),
        ("snv(cut_range(absorbance(x), 1100, 1400))", cut_range(CURVES, 1100, 1400)),
        ("select_range(x, 900, 1100) + int_simpson(select_range(x, 1200, 1300))", CURVES[:, :22]),
    ],
)
def test_scans_of_the_selected_range_are_predicted(terms, scans, tmp_path):
    fit = fregre_lm(f"y ~ {terms}", CURVES, ncomp=3)
    fit.save(tmp_path / "fit.fregre")
    for each in (fit, fregre.load(tmp_path / "fit.fregre")):
        assert_allclose(each.predict(scans), fit.fitted_values)
        assert_allclose(each.predict(scans.to_frame()), fit.fitted_values)


@pytest.mark.parametrize(
    "terms",
    [
        "select_range(snv(x), 1100, 1400)",
        "select_range(fill_missing(x), 1100, 1400)",
        "select_range(x, 1000, 1400)",
        "select_range(x, 1100, 1400) + int_simpson(x)",
    ],
)
def test_scans_that_lack_a_point_in_use_are_refused(terms):
    with pytest.raises(ValueError, match="grid"):
        fregre_lm(f"y ~ {terms}", CURVES, ncomp=3).predict(select_range(CURVES, 1100, 1400))
