"""Where two features meet, they work together or the error names both."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fregre as fr
from tests.samples import bands

DATA = bands(n=40)
IDS = [f"s{j}" for j in range(40)]
IS_HIGH = DATA.y + DATA.y.std() * DATA.z[:, 0] > np.median(DATA.y)
LAB = pd.DataFrame({"a": DATA.y, "b": np.exp(DATA.y), "high": IS_HIGH, "day": [1, 2] * 20})
SCANS = fr.fdata(DATA.curves, DATA.grid, id=IDS, metadata=LAB)


def test_each_option_of_predict_goes_to_the_kind_of_response_that_has_it():
    number = fr.fregre_lm("log(b) ~ fpc(x, 2)", SCANS)
    label = fr.fregre_glm("I(high > 0) ~ fpc(x, 2)", SCANS)
    fits = fr.Fits({"log(b)": number, "high": label})
    options = {"interval": "prediction", "back_transform": True}
    table = fits.predict(SCANS, type="prob", **options)
    assert_frame_equal(table["b"], number.predict(SCANS, **options), check_column_type=False)
    assert_allclose(table["high"], label.predict(SCANS, type="prob"))
    assert_allclose(fits.predict(SCANS, type="prob")["log(b)", "fit"], number.predict(SCANS))


def test_update_adds_a_response_to_several():
    fits = fr.update(fr.fregre_lm("cbind(a, b) ~ fpc(x, 2)", SCANS), "cbind(., day) ~ .")
    assert sorted(fits) == ["a", "b", "day"]
    assert_allclose(fits["day"].predict(), fr.fregre_lm("day ~ fpc(x, 2)", SCANS).predict())


def test_a_table_of_references_holds_a_transformed_response_in_its_own_units():
    fits = fr.fregre_lm("cbind(a, log(b)) ~ fpc(x, 2)", SCANS)
    bare = fr.fdata(DATA.curves, DATA.grid)
    with pytest.raises(ValueError, match="either scale"):
        fits.validate(bare, LAB)
    with pytest.raises(ValueError, match="has a column 'b'"):
        fits.validate(bare, LAB[["a"]])


def test_the_plots_of_a_logistic_fit_show_the_residuals_of_its_table():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit = fr.fregre_glm("high ~ fpc(x, 2)", SCANS)
    for panel in "residuals", "outliers":
        drawn = np.vstack([each.get_offsets() for each in fit.plot(panel).collections])
        assert_allclose(np.unique(drawn[:, 1]), np.unique(fit.outliers()["std_residual"]))
    pyplot.close("all")


def test_a_transferred_fit_says_what_it_lacks():
    moved = fr.fregre_lm("a ~ fpc(x, 2)", SCANS).transfer(SCANS[:10] + 0.1, SCANS[:10])
    with pytest.raises(TypeError, match=r"beta_integral.*transferred"):
        moved.beta_integral()
    with pytest.raises(ValueError, match=r"by='day'.*transferred"):
        moved.validate(by="day")


def test_classes_are_not_compared_with_numbers():
    with pytest.raises(ValueError, match=r"'glm' and 'lm'.*classes"):
        fr.fregre_compare("high ~ fpc(x, 2)", SCANS, methods=["glm", "lm"], nfold=2)


def test_the_regressor_points_to_the_classifier():
    estimators = pytest.importorskip("fregre.sklearn")
    with pytest.raises(ValueError, match="FregreClassifier"):
        estimators.FregreRegressor("glm").fit(DATA.curves, 1 * IS_HIGH)


@pytest.mark.parametrize("header", ["id", "Sample"])
def test_named_scans_are_not_paired_by_position_with_other_names(header):
    scans = fr.fdata(DATA.curves, id=[f"{each}_scan" for each in IDS])
    with pytest.raises(ValueError, match="cannot be paired"):
        fr.fdata(scans, metadata=LAB.assign(**{header: IDS[::-1]}))
    samples = np.repeat(IDS[:20], 2)
    assert (fr.fdata(scans, metadata={"Sample": samples}).metadata["Sample"] == samples).all()


def test_read_curves_says_whose_arguments_an_error_suggests(tmp_path):
    table = pd.DataFrame(DATA.curves, columns=DATA.grid).astype(object).assign(id=IDS)
    table.iloc[2, 3] = "oops"
    table.to_csv(tmp_path / "scans.csv", index=False)
    with pytest.raises(ValueError, match=r"na_values=.*pd\.read_csv and fdata"):
        fr.read_curves(tmp_path / "scans.csv")
