"""Printouts, outlier tables, figures and metrics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre import datasets, fdata, fregre_huber, fregre_mm
from tests.samples import FITS, bands

DATA = bands()
every_fit = pytest.mark.parametrize("fit_function", FITS.values(), ids=FITS)


def test_summary_reads_like_rs(capsys):
    fit = fregre_huber(DATA.fd, DATA.bad)
    text = str(fregre.summary(fit))
    for part in ("Call: fregre_huber(curves, y, ncomp=3, k=1.345)", "1Q", "Std. Error", "Pr(>|t|)"):
        assert part in text
    assert f"Down-weighted: {np.sum(fit.weights < 1)} of 60" in text
    assert f"Robust R-squared: {fit.r_squared_robust:.4f}" in text
    fit.print()
    assert capsys.readouterr().out == f"{fit}\n"
    assert "\n" not in repr(fit)
    assert fit.glance().loc[0, "scale"] == fit.scale


def test_names_stay_text_in_html():
    fit = fregre_huber(DATA.fd, pd.Series(DATA.y, name="<i>y"), pd.DataFrame({"<b>": DATA.z[:, 0]}))
    html = fit.summary()._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "<i>" not in html


@every_fit
def test_each_kind_of_outlier_is_named(fit_function):
    data = bands(1, n=150)
    curves, y, mean = data.curves.copy(), data.y.copy(), data.curves.mean(axis=0)
    y[0] += 3
    curves[1, 2] += 0.3
    curves[2] = mean + 8 * (curves[np.argmax(y[3:]) + 3] - mean) / 3
    fit = fit_function(fdata(curves, data.grid, id=[f"s{i}" for i in range(150)]), y, ncomp=3)
    table = fit.outliers()
    assert list(table) == [
        "std_residual", "weight", "score_distance", "orthogonal_distance", "kind", "flagged",
    ]  # fmt: skip
    assert table.loc["s0", "kind"] == "bad response"
    assert table.loc["s1", "kind"] == "unusual curve that fits"
    assert table.loc["s2", "kind"] == "unusual curve that does not fit"
    assert table["weight"].between(0, 1).all()
    assert table["flagged"].iloc[3:].sum() <= 4


@pytest.mark.parametrize(("n", "points", "ncomp"), [(40, 300, 8), (200, 41, 3)])
def test_new_curves_are_flagged_only_outside_the_calibration(n, points, ncomp):
    grid, rates = np.linspace(900, 1700, points), []
    for seed in range(8):
        train, new = bands(seed, n, grid), bands(100 + seed, 200, grid)
        new.curves[0, 5] += 0.5
        new.curves[1] *= 10
        table = fregre_huber(train.fd, train.y, ncomp=ncomp).outliers(new.curves)
        assert list(table["kind"][:2]) == ["unusual curve"] * 2
        rates.append(table["kind"][2:].eq("unusual curve").mean())
    assert np.mean(rates) < 0.02


def test_only_rejections_that_a_curve_would_explain_suggest_curvature():
    meat = datasets.load_tecator()[:172]
    assert "high end" in str(fregre_mm(meat, meat.metadata["fat"], ncomp=15).summary())
    assert "curvature" not in str(fregre_mm(DATA.fd, DATA.bad, ncomp=3).summary())


def test_every_panel_draws_on_the_given_axes():
    from matplotlib.figure import Figure

    fit = fregre_huber(DATA.fd[:, ::-1], DATA.bad, ncomp="cv")
    for which in ("fitted", "residuals", "weights", "outliers", "components", "cv", "beta"):
        ax = Figure().add_subplot()
        assert fit.plot(which, ax=ax) is ax
        assert ax.has_data()
    assert ax.xaxis_inverted()
    figure = Figure()
    assert fit.plot(ax=figure.subplots(2, 2)) is figure
    with pytest.raises(ValueError, match="4 panels"):
        fit.plot(ax=ax)


def test_metrics_pair_series_by_label_and_never_broadcast():
    observed = pd.Series([1.0, 2.0, 6.0], list("abc"))
    assert fregre.pred_rmse(observed, observed[::-1]) == 0
    assert_allclose(fregre.pred_mae(observed.to_numpy()[:, None], [1, 2, 3]), 1)
    assert_allclose(fregre.pred_r2(observed, [1, 2, 3]), 1 - 9 / 14)
    with pytest.raises(ValueError, match="y_pred has 2 values"):
        fregre.pred_mse(observed, [1, 2])
