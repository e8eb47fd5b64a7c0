"""The HTML report of any fit, and the options of its figures."""

import re
import sys
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fregre
from fregre.display.page import Picture
from tests.results.kinds import KINDS, fitted, labelled_table, new_table

TAGS = "html head meta title style body h1 h2 h3 p br img table thead tbody tr th td"


@pytest.fixture
def report(tmp_path):
    def report(fit, *arguments):
        fit.report(tmp_path / "r.html", *arguments)
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        assert set(re.findall(r"<(\w+)", page)) <= set(TAGS.split())
        assert "http:" not in page and "https:" not in page
        return page

    return report


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr(Picture, "of", lambda *_: Picture("", "", False))


def figures_of(page):
    sources = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page)
    return ["".join(ElementTree.fromstring(b64decode(each)).itertext()) for each in sources]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_fit_has_a_report(kind, report, without_figures, tmp_path):
    fit = fitted(kind)[0]
    fit.save(tmp_path / "fit", data=False)
    page = report(fregre.load(tmp_path / "fit"))
    assert str(fit.summary()).splitlines()[0] in unescape(page) and "without its data" in page


def test_the_report_shows_the_fit_and_keeps_users_text_as_text(report):
    name, bad = "<b>$y^$", "<script>$\\x{"
    table = labelled_table().rename(columns={"y": name}, index={"s0-5": bad})
    curves = fregre.fdata(table["x"], names={"xlab": "ν & <i>\x01 波数"})
    fit = fregre.fregre_robust(f"`{name}` ~ fpc(x, 3)", table.assign(x=curves.to_series()))
    page, validation = report(fit), fit.validate()
    set_aside = unescape(page.partition("Samples set aside")[2].partition("<h3>")[0])
    assert bad in set_aside and all(id in set_aside for id in table.index[fit.set_aside])
    assert f"{validation.tests.loc['bias', 'limit']:.4g}" in page
    beta, _, observed, *_ = figures = figures_of(page)
    assert len(figures) == 7 and "ν & <i> 波数" in beta and bad in observed and name in observed


def test_new_samples_are_scored_in_the_units_of_y_or_else_predicted(report, without_figures):
    old, new = (table.assign(up=table["y"] + 9) for table in (labelled_table(), new_table()))
    fits = fregre.fregre_lm("cbind(log(up), y) ~ fpc(x, 3)", old)
    page = report(fits, new.drop(columns="y").assign(up=new["up"] + 3))
    first, second = page.split("<h2>")[1:]
    assert "Validation of up" in first and "FAILED: the bias" in first
    assert "Cross-validation in" in second and f"{fits['y'].predict(new).iloc[0]:.4g}" in second


def test_a_transferred_fit_reports_its_standards(report):
    page = report(fitted("offset")[0])
    assert "Held-out standards" in page and len(figures_of(page)) == 2


def test_a_failure_leaves_the_earlier_report(report, without_figures, tmp_path):
    page = report(fit := fitted("pls")[0])
    with pytest.raises(ValueError, match=r"grid|points"):
        report(fit, np.ones((3, 5)))
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == [page]


def test_without_matplotlib_the_report_has_no_figures(report, monkeypatch):
    for module in "matplotlib", "matplotlib.figure":
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.warns(fregre.FregreWarning, match="'plot' extra"):
        assert not figures_of(report(fitted("pls")[0]))


def test_scores_take_components_and_colours():
    table = labelled_table().dropna()
    fit = fregre.fregre_lm("y ~ fpc(x, 3)", table)
    ax = fit.plot("scores", components=(3, 1), color="weight")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("PC3", "PC1")
    scores = np.asarray(fit.scores)
    assert_allclose(ax.collections[0].get_offsets(), scores[:, [2, 0]])
    assert ax.figure.axes[1].get_ylabel() == "weight"
    assert_allclose(ax.figure.axes[1].get_ylim(), table["weight"].agg(["min", "max"]))
    by_batch = fit.plot("scores", color=table["batch"][::-1])
    assert by_batch.get_legend().get_title().get_text() == "batch"
    assert_allclose(by_batch.collections[0].get_offsets(), scores[table["batch"] == "a", :2])
    for options in {"components": (0, 1)}, {"components": (1, 2, 3)}, {"color": "absent"}:
        with pytest.raises(ValueError, match=next(iter(options))):
            fit.plot("scores", **options)
    with pytest.raises(ValueError, match="score plot"):
        fit.plot(color="batch")


def test_the_cross_validation_curve_is_the_rmsecv():
    search = fregre.fregre_cv("y ~ x", labelled_table(), method="lm")
    ax = search.plot()
    assert ax.get_ylabel() == "RMSECV"
    assert_allclose(ax.lines[0].get_ydata() ** 2, search.cv_errors)
