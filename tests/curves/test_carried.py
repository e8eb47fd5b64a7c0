"""What travels with curves: their grid and ids, a step's reference, and a fit's quadrature."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression

import fregre
from fregre import fdata, fregre_lm
from fregre.curves.labels import name_rows
from tests.samples import bands

DATA = bands()
NAMES = [f"s{row}" for row in range(60)]


def test_a_list_of_series_keeps_its_grid_and_ids():
    scans = [pd.Series(x, DATA.grid, name=n)[::-1] for x, n in zip(DATA.curves, NAMES, strict=True)]
    for given in (scans, tuple(scans), pd.Series(dict(zip(NAMES, scans, strict=True)))):
        assert_array_equal(fdata(given).argvals, DATA.grid[::-1])
        assert list(fdata(given).id) == NAMES
    assert len(set(fdata([scan.rename("absorbance") for scan in scans]).id)) == 60
    y = pd.Series(DATA.y, NAMES)[::-1]
    expected = fregre_lm(DATA.fd, DATA.y, ncomp=3)
    for fit in (
        expected,
        fregre_lm(scans, y, ncomp=3),
        fregre_lm("y ~ scans", y.to_frame("y"), ncomp=3),
    ):
        assert_allclose(fit.predict(scans), expected.fitted_values)
        assert list(fit.predict(scans).index) == NAMES
        with pytest.raises(ValueError, match="is on a grid of"):
            fit.predict([pd.Series(DATA.curves[0], DATA.grid + 3000)])
    assert_allclose(expected.predict(list(map(pd.Series, DATA.curves))), expected.fitted_values)


@pytest.mark.parametrize("grid", [DATA.grid[:30], DATA.grid[:20], DATA.grid[:25] + 0.5])
def test_a_folder_of_parquet_files_on_different_grids_is_refused(tmp_path, grid):
    first = DATA.fd[:, :25].to_series("x").to_frame()
    first.to_parquet(tmp_path / "a.parquet")
    first.to_parquet(tmp_path / "b.parquet")
    assert_array_equal(fdata(pd.read_parquet(tmp_path)).data[60:], DATA.curves[:, :25])
    fdata(DATA.curves[:, : len(grid)], grid).to_series("x").to_frame().to_parquet(
        tmp_path / "b.parquet"
    )
    # Older releases of Arrow refuse such a folder themselves.
    with pytest.raises((ValueError, pa.ArrowTypeError), match=r"different grids|struct fields"):
        pd.read_parquet(tmp_path)


@pytest.mark.parametrize("as_formula", [False, True])
@pytest.mark.parametrize(
    ("step", "argument"),
    [(fregre.msc, "reference"), (fregre.emsc, "reference"), (fregre.fdata_cen, "center")],
)
def test_a_fit_refuses_curves_corrected_against_another_reference(
    step, argument, as_formula, tmp_path
):
    training, new = DATA.fd[:40], DATA.fd[40:]
    with pytest.raises(ValueError, match=f"One curve .* {argument}=training.mean"):
        step(new[0])
    curves, y = fregre.savgol(step(training), 5), DATA.y[:40]
    fit = fregre_lm(*(("y ~ x", {"x": curves, "y": y}) if as_formula else (curves, y)), ncomp=2)
    fit.save(tmp_path / "fit.fregre")
    right = fregre.savgol(step(new[:, ::-1], **{argument: training.mean()}), 5)
    wrong = fregre.savgol(step(new), 5)
    for each in (fit, fregre.load(tmp_path / "fit.fregre")):
        assert_allclose(each.predict(right), fit.predict(right.data[:, ::-1]))
        for given in (wrong, wrong[0], 1 * wrong, [right, wrong], wrong.to_series()):
            with pytest.raises(ValueError, match=f"against another {argument}"):
                each.predict(given)


@pytest.mark.parametrize("basis", ["fpc", "pls", "smooth"])
@pytest.mark.parametrize("grid", [DATA.grid, np.geomspace(900, 1700, 41)])
def test_the_integral_against_beta_is_the_prediction(basis, grid):
    data = bands(grid=grid)
    fit = fregre_lm(data.fd, data.y, basis=basis, **({} if basis == "smooth" else {"ncomp": 6}))
    centred, beta = data.fd - data.fd.mean(), fit.beta_t
    for integrals in (
        fregre.inprod_fdata(centred, beta),
        fregre.inprod_fdata(beta[:, ::-1], centred),
        fregre.int_simpson(centred[:, ::-1] * beta),
    ):
        assert_allclose(fit.intercept + integrals.ravel(), fit.fitted_values, atol=1e-9)


def test_pls_gives_every_point_of_an_uneven_grid_the_same_weight():
    filters = DATA.fd[:, [3, 14, 16, 25, 27, 36]]
    expected = PLSRegression(2, scale=False).fit(filters.data, DATA.y).predict(filters.data)
    assert_allclose(fregre.fregre_pls(filters, DATA.y, ncomp=2).fitted_values, expected.ravel())


def test_a_list_of_samples_says_when_it_gives_row_numbers():
    assert name_rows(pd.Index(NAMES[:4]), most=2) == "s0, s1 and 2 more"
    assert name_rows(pd.Index([18, 121])) == "18, 121 (row index, counted from 0)"
    assert name_rows(pd.Index([18, 121], name="lot")) == "18, 121"


def test_kennard_stone_continues_from_the_samples_in_a_calibration():
    fd = fdata(DATA.curves, DATA.grid, id=NAMES)
    first, added = np.split(fregre.kennard_stone(fd, 20), [8])
    for start in (
        first,
        np.isin(range(60), first),
        fd.id[first],
        fd[first][:, ::-1],
        fd.data[first],
    ):
        assert_array_equal(fregre.kennard_stone(fd, 12, start=start), added)
    with pytest.raises(ValueError, match="size"):
        fregre.kennard_stone(fd, 53, start=first)


def test_kennard_stone_keeps_replicates_together():
    sample = np.arange(60) % 20
    fd = fdata(DATA.curves, id=sample)
    chosen = fregre.kennard_stone(fregre.mean_replicates(fd), 5)
    assert_array_equal(sample[fregre.kennard_stone(fd, 14)], chosen.repeat(3))
    added = fregre.kennard_stone(DATA.curves, 9, groups=sample, start=chosen[:2])
    assert_array_equal(sample[added], chosen[2:].repeat(3))
    assert len(fregre.kennard_stone(fd, 5, groups=False)) == 5
