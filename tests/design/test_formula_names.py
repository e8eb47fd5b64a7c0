"""What a name in a formula means, and errors that name the user's own row, level or function."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import fdata, fregre_lm
from tests.samples import bands, table

DATA = bands()
EXPECTED = fregre_lm(DATA.fd, DATA.y, ncomp=3).fitted_values


def wide(curves=DATA.curves):
    scalars = {"y": DATA.y, "protein": DATA.z[:, 0], "fat": DATA.z[:, 1]}
    return pd.DataFrame(scalars | dict(zip(DATA.grid, curves.T, strict=True)))


def fit_with(formula, data, **variables):
    """Fit where the caller has just these variables."""
    scope = {"fregre_lm": fregre_lm, "__name__": "notebook", **variables}
    return eval("fregre_lm(*_arguments, ncomp=3)", scope, {"_arguments": (formula, data)})


@pytest.mark.parametrize("make", [wide, lambda: fdata(wide())])
@pytest.mark.parametrize(
    "term",
    ["spectra", "Spectrum", "CURVES", "X", "I(x)", "fpc(nir)", "fdata_cen(nir)", "fpc(nir + 1)"],
)
def test_names_of_a_tables_own_curves(term, make):
    for leftovers in ({}, {"x": 3, "X": np.ones((5, 41)), "nir": DATA.fd[:9], "spectra": "a.csv"}):
        assert_allclose(fit_with(f"y ~ {term}", make(), **leftovers).fitted_values, EXPECTED)


@pytest.mark.parametrize("make", [wide, lambda: fdata(wide())])
@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("protien", "Did you mean 'protein'"),
        ("fpc(protien)", "Did you mean 'protein'"),
        ("snv(Protein)", "Did you mean 'protein'"),
        ("fpc(fta)", "Did you mean 'fat'"),
        ("protein + age", "'age', which is neither .* called spectra, spectrum, curves or x"),
        ("log(age)", "'age', which is neither"),
        ("spectra + age", "'age', which is neither"),
        ("fpc(nir) + fpc(nri)", "'nri', which is neither"),
    ],
)
def test_a_slip_is_never_fitted_as_the_curves(terms, message, make):
    with pytest.raises(ValueError, match=message):
        fit_with(f"y ~ {terms}", make())


@pytest.mark.parametrize("formula", ["y ~ spectra", "y ~ fpc(snv(nir))", "y ~ nir + protein"])
def test_a_leftover_variable_never_replaces_the_tables_curves(formula):
    changed = [wide().sort_values("y"), wide().sort_values("y", ignore_index=True), wide(DATA.pure)]
    for leftover in (fdata(wide()), DATA.curves, wide()):
        variables = {"spectra": leftover, "nir": leftover}
        for data in (*changed, fdata(changed[0])):
            with pytest.raises(
                ValueError, match="could be the curves of the data, or the variable"
            ):
                fit_with(formula, data, **variables)
        expected = fit_with(formula.replace("nir", "x"), wide()).coefficients
        assert_allclose(fit_with(formula, wide(), **variables).coefficients, expected)


def test_a_variable_of_another_shape_is_no_stand_in_either():
    for variables in ({"x": DATA.z[:, 0]}, {"x": DATA.fd.resample(DATA.grid[1:] - 10)}):
        with pytest.raises(ValueError, match="could be the curves of the data"):
            fit_with("y ~ x", wide(), **variables)


def test_variables_beside_a_table_that_are_unambiguous():
    raman = bands(1, grid=np.linspace(900, 1700, 20)).fd
    assert fit_with("y ~ spectra + raman", wide(), raman=raman).ncomp == {"spectra": 3, "raman": 3}
    assert len(fit_with("y ~ spectra + x", wide(), x=DATA.z[:, 0]).coefficients) == 5
    assert fit_with("y ~ fpc(part)", wide(), part=DATA.fd[:, :30]).beta().shape == (1, 30)
    blank = DATA.fd.mean()
    assert_allclose(fit_with("y ~ fpc(nir - blank)", wide(), blank=blank).fitted_values, EXPECTED)
    numbered = pd.DataFrame({"y": DATA.y, "z1": DATA.z[:, 0], "z2": DATA.z[:, 1]})
    assert_allclose(fit_with("y ~ spectra", numbered, spectra=DATA.fd).fitted_values, EXPECTED)
    assert len(fit_with("y ~ x + .", numbered, x=DATA.fd).coefficients) == 6


def test_the_printout_says_which_columns_were_the_curves():
    for fit in (fregre_lm("y ~ spectra", wide(), ncomp=3), fregre_lm(wide(), DATA.y)):
        assert "41 columns 900" in str(fit)


def test_a_minus_sign_does_not_negate_curves():
    for formula in ("y ~ -log10(x + 1)", "y ~ weight - x"):
        with pytest.raises(ValueError, match=r"minus sign .* I\(-"):
            fregre_lm(formula, table())
    assert len(fregre_lm("y ~ . - x", table()).coefficients) == 4


@pytest.mark.parametrize(
    "term",
    ["log10(1/spectra)", "snv(sqrt(spectra))", "np.log(spectra.data)", "log(fdata_cen(x) + 1.9)"],
)
def test_a_function_that_fails_on_measured_points_is_an_error(term):
    curves = DATA.curves + 1
    curves[20:47, 5] = -3 if "cen" in term else -0.1
    with pytest.raises(ValueError, match="NaN at grid value 1000 in row 20"):
        fregre_lm(f"y ~ {term}", wide(curves), ncomp=2)


def test_points_that_are_missing_or_made_missing_drop_their_row():
    curves = DATA.curves + 1
    curves[3, 5], curves[9, 2] = np.nan, 99
    assert fregre_lm("y ~ log(x)", wide(curves), ncomp=2).n_dropped == 1
    assert fregre_lm("y ~ ifelse(x > 9, NA, x)", wide(curves), ncomp=2).n_dropped == 2
    assert fregre_lm("y ~ fill_missing(ifelse(x > 9, NA, x))", wide(curves), ncomp=2).n_dropped == 0


@pytest.mark.parametrize("step", ["snv", "msc"])
def test_a_flat_curve_is_named_by_the_users_own_row(step):
    curves = DATA.curves.copy()
    curves[20] = 1.0
    data = wide(curves).assign(y=np.where(np.arange(60) < 5, np.nan, DATA.y))
    named = data.assign(id=[f"s{row + 1}" for row in range(60)])
    for source, row in ((data, "row 20 "), (data.dropna(), "index 20"), (named, "id s21")):
        with pytest.raises(ValueError, match=f"flat.* {row}"):
            fregre_lm(f"y ~ {step}(spectra)", source, ncomp=2)
    with pytest.raises(ValueError, match="index 20"):
        getattr(fregre, step)(data.dropna())


@pytest.mark.parametrize(
    "other", ["North east", "north_east", "northeast", "north  east", "north east."]
)
def test_two_spellings_of_a_level_are_refused_unless_declared(other):
    data = table().assign(site=[other, *np.resize(["north east", "south"], 59)])
    for term in ("site", "relevel(site, 'south')"):
        with pytest.raises(ValueError, match=f"(?=.*'north east')(?=.*'{other}')"):
            fregre_lm(f"y ~ {term}", data)
    assert len(fregre_lm("y ~ C(site)", data).coefficients) == 3


def test_the_two_encodings_of_an_accent_are_one_level():
    data = table().assign(site=["caf\u00e9", "cafe\u0301", "bar"] * 20)
    assert len(fregre_lm("y ~ site", data).coefficients) == 2


def test_levels_that_only_look_alike_are_kept():
    levels = ["A", "A+", "A-", "x1-2", "x12", "x1.2"]
    assert len(fregre_lm("y ~ g", table().assign(g=levels * 10)).coefficients) == 6


@pytest.mark.parametrize(
    "snv",
    [
        lambda x: (x - np.mean(x.data, axis=1)) / 2,
        lambda x: x.data - x.data.mean(axis=0),
        lambda x: x.data[:5],
        lambda x: 1 / 0,
    ],
)
def test_an_error_says_whose_function_ran(snv):
    with pytest.raises(ValueError, match="snv here is your own function"):
        fit_with("y ~ fpc(snv(x))", table(), snv=snv)
