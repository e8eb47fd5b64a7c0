"""Every figure draws on the axes that it is given, in the grid's direction, with text as text."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import fregre
from tests.explain.test_identities import EXPLAINERS
from tests.samples import bands, table

# matplotlib would take this for broken mathematics, and drop it from a legend.
ODD = r"_$\frac{<b>$"
DATA = bands(grid=np.r_[np.linspace(1700, 1460, 13), np.linspace(1340, 900, 23)])
PANELS = ["beta", "fitted", "residuals", "weights", "outliers", "components", "cv"]
PANELS += ["qq", "distances", "scores", "loadings"]
RESULTS = {
    **{
        name: lambda fit, name=name: getattr(fregre, name)(fit, **EXPLAINERS[name])
        for name in EXPLAINERS
    },
    **{
        name: getattr(fregre, f"fregre_{name}")
        for name in ("influence", "dfbetas", "loo", "vif", "significant_regions")
    },
    "bootstrap": lambda fit: fregre.fregre_bootstrap_ci(fit, 5),
    "intervals": fregre.fregre_prediction_interval,
    "cv": lambda fit: fregre.fregre_cv(DATA.fd, fit.y.to_numpy()),
    "compare": lambda fit: fregre.fregre_compare(
        DATA.fd, DATA.y, None, 2, methods={ODD: {"method": "l1"}}
    ),
}


@pytest.fixture(scope="module")
def fit():
    ids = [f"{ODD}{row}" for row in range(60)]
    curves = fregre.fdata(DATA.curves, DATA.grid, names={"xlab": ODD}, id=ids)
    data = table().assign(y=DATA.bad, x=curves.to_series().array).set_axis(ids)
    data["batch"] = ODD + data.batch
    data = data.rename(columns={"y": ODD, "weight": f"{ODD}2"})
    return fregre.fregre_huber(f"`{ODD}` ~ x + batch + `{ODD}2`", data)


@pytest.fixture
def ax(monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    settings = dict(plt.rcParams)
    yield plt.subplots(figsize=(5, 3), dpi=50)[1]
    assert plt.rcParams == settings and len(plt.get_fignums()) == 1


def drawn(ax):
    ax.figure.canvas.draw()
    return ax.has_data()


@pytest.mark.parametrize("panel", PANELS)
def test_panels(fit, panel, ax):
    assert fit.plot(panel, ax=ax) is ax and drawn(ax)


@pytest.mark.parametrize("name", RESULTS)
def test_results(fit, name, ax):
    result = RESULTS[name](fit)
    assert result.plot(ax=ax) is ax and drawn(ax)
    assert "<b>$" not in result._repr_html_()


def test_beta_follows_the_grid_and_skips_its_gap(fit, ax):
    x, y = fit.plot("beta", ax=ax).lines[0].get_data()
    assert ax.xaxis_inverted() and np.isnan(x).sum() == 1
    assert_allclose(y[~np.isnan(x)], fit.beta_t.data[0, ::-1])


def test_flagged_samples_are_labelled_with_their_ids(fit, ax):
    labels = {text.get_text() for text in fit.plot("residuals", ax=ax).texts}
    assert labels and labels <= set(fit.outliers().query("flagged").index)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_legend_explains_the_rings(fit, ax):
    flagged = fit.outliers()["flagged"].sum()
    assert legend_of(fit.plot("residuals", ax=ax)) == [f"Flagged ({flagged})", "Limit"]


@pytest.mark.parametrize("panel", ["fitted", "residuals", "weights", "qq", "outliers", "distances"])
def test_labels_never_collide_however_the_figure_is_resized(panel, ax):
    fregre.fregre_huber(DATA.fd, DATA.bad, ncomp=3).plot(panel, ax=ax)
    for size in ((5, 3), (2.5, 2)):
        ax.figure.set_size_inches(size)
        ax.figure.canvas.draw()
        boxes = [text.get_window_extent() for text in ax.texts if text.get_visible()]
        assert boxes and all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)


@pytest.mark.parametrize("ids", [None, range(101, 161)])
def test_a_sample_stands_at_its_own_number(ids, ax):
    fd = fregre.fdata(DATA.curves, DATA.grid, id=ids)
    texts = fregre.fregre_huber(fd, DATA.bad, ncomp=3).plot("weights", ax=ax).texts
    assert texts and all(float(t.get_text().removeprefix("obs_")) == t.xy[0] for t in texts)


def test_t_squared_against_q(fit, ax):
    table = fit.outliers()
    marks = fit.plot("distances", ax=ax).collections[0].get_offsets()
    assert_allclose(marks, table[["score_distance", "orthogonal_distance"]] ** 2)
    assert_allclose(ax.lines[1].get_xdata(), table.attrs["cutoffs"]["score_distance"] ** 2)


def test_least_squares_has_a_normal_plot_for_its_weights():
    fit = fregre.fregre_lm(DATA.fd, DATA.y, ncomp=3)
    figure = fit.plot()
    marks = np.sort(figure.axes[3].collections[0].get_offsets(), axis=0)
    assert_allclose(marks[:, 0], norm.ppf((np.arange(60) + 0.5) / 60))
    assert_allclose(marks[:, 1], np.sort(fit.outliers()["std_residual"]))
    plt.close(figure)


@pytest.mark.parametrize("values", [[0, 1], [0.0, 1.0]])
def test_zero_and_one_are_categories(values, ax):
    assert legend_of(DATA.fd.plot(color=np.resize(values, 60), ax=ax)) == ["0", "1"]


def test_curves_by_category(ax):
    DATA.fd.plot(color=np.resize([ODD, "b"], 60), show_mean=True, main=ODD, ylab=ODD, ax=ax)
    assert drawn(ax) and ax.get_title() == ODD
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [ODD, "b"]


def test_a_crowd_of_curves_colours_the_pixels_that_they_cross(ax):
    levels = np.repeat([1.0, 3.0], 2000)
    fregre.fdata(np.outer(levels, np.ones(5))).plot(color="red", ax=ax)
    ax.set_ylim(0, 4)
    ax.figure.canvas.draw()
    image = np.asarray(ax.figure.canvas.buffer_rgba())[::-1].astype(int)
    for level in (1, 2, 3):
        column, row = ax.transData.transform((2.5, level)).astype(int)
        redness = (image[row - 1 : row + 2, column, 0] - image[row - 1 : row + 2, column, 1]).max()
        assert (redness > 100) == (level != 2)
