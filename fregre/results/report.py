"""The report of a calibration: its model, its data, its outliers and its validation."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.references import tables_in
from fregre.core.uncertainty import LEVEL
from fregre.curves.grids import describe_grid
from fregre.design.tables import column_named
from fregre.display.curve_plots import draw_curves
from fregre.display.page import Heading, Picture, page_html
from fregre.display.report import Facts, Note, Printable, Table
from fregre.errors import FregreWarning, about_response, import_extra, warn
from fregre.numerics.arrays import spread_positions
from fregre.numerics.quadrature import grid_segments
from fregre.results.printouts import data_facts
from fregre.writing import replacing

PANELS = ("beta", "cv", "scores", "held_out", "range", "members", "fitted", "residuals", "outliers")
_MOST_ROWS, _MOST_CURVES = 1000, 100
_OVERVIEW = {"nobs": "Observations", "ncomp": "Components", "n_set_aside": "Set aside"}
_OVERVIEW |= {"rmsecv": "RMSECV", "rmsecv_without_gross": "RMSECV without outliers"}
_SHORT_HEADINGS = {"std_residual": "std. residual", "set_aside": "set aside"}
_SHORT_HEADINGS |= {"score_distance": "score dist.", "orthogonal_distance": "orth. dist."}
_TESTS = (
    "Tests at the 5% level. The bias must lie within ± its limit, the slope within 1 ± its limit, "
    "and the SEP below its limit. A test that cannot be made is left blank."
)


def write_report(
    path: str | os.PathLike[str],
    chapters: Mapping[str, Iterator[Any]],
    glance: Callable[[], pd.DataFrame] | None = None,
) -> None:
    """Write a chapter for each response, after their `glance` if there are several.

    The chapters are computed only once the path has proved writable.
    """
    with replacing(path) as file:
        release = sys.modules["fregre"].__version__
        parts: list[Any] = [Note(f"Written by fregre {release} on {date.today()}.")]
        try:
            import_extra("matplotlib", "plot")
        except ImportError as error:
            parts.append(Note(message := f"The report has no figures. {error}"))
            warn(message, FregreWarning)
        if glance:
            overview = glance().filter(list(_OVERVIEW)).rename(columns=_OVERVIEW)
            parts.append(Table(overview, most_rows=None))
        for response, chapter in chapters.items():
            with about_response(response) if glance else nullcontext():
                parts += [Heading(response, 2)] * bool(glance) + list(chapter)
        page = page_html(f"Calibration report: {', '.join(chapters)}", parts)
        file.write(page.encode(errors="backslashreplace"))


def in_units_of_y(fit: Any) -> dict[str, bool]:
    """The option that undoes the transformation of the response, if it has one that can be."""
    transform = getattr(fit._calibration.reader, "response_transform", None)
    return {"back_transform": True} if transform and not fit._calibration.classes else {}


def chapter_of(fit: Any, newdata: Any, y: Any, covariates: Any) -> Iterator[Any]:
    """The parts of the report of one fit."""
    if y is None and newdata is not None and fit.formula is None:
        with suppress(ValueError):  # A fit without a formula does not look for its response.
            y = column_named(tables_in(newdata), "y", fit._calibration.response)
    new = fit._read(newdata, covariates, response=True)
    is_scored = new is None or y is not None or np.any(pd.notna(new.data.y))
    yield Heading("Model")
    yield from _sections(fit.summary())
    terms = [{"term": each.name} for each in fit._calibration.layout.functionals[1:]]
    for panel in fit._reported_panels:
        for term in [{}, *terms] if panel in ("beta", "range") else [{}]:
            with suppress(ValueError):  # The fit has no such panel, or lacks the data for it.
                yield from _pictures(partial(fit.plot, panel, **term))
    yield from _data(fit)
    yield from _validation(fit, *((newdata, y, covariates) if is_scored else (None,) * 3))
    if not is_scored:
        yield from _predictions(fit, newdata, covariates)


def _sections(result: Printable) -> Iterator[Any]:
    """The printout of a result, with longer tables than a terminal shows."""
    report = result._report()
    yield Note(report.title)
    for each in report.sections:
        yield replace(each, most_rows=_MOST_ROWS) if isinstance(each, Table) else each


def _pictures(draw: Any, is_wide: bool = False) -> Iterator[Picture]:
    with suppress(ImportError):  # The top of the report says that matplotlib is missing.
        yield Picture.of(draw, is_wide)


def _data(fit: Any) -> Iterator[Any]:
    yield Heading("Data used")
    inputs = fit._calibration.layout.functionals
    grids = {f"Grid of {each.name}": describe_grid(each.grid) for each in inputs}
    if fit._live is None:
        yield Facts({"Number of observations": fit.nobs} | grids)
        yield Note("The fit was saved without its data, so its samples cannot be shown.")
        return
    training = fit._training
    yield Facts(data_facts(training) | grids)
    if not fit._calibration.classes:
        yield Table(pd.DataFrame({training.response: training.y}).describe()[1:].T)
    rows = spread_positions(training.nobs, _MOST_CURVES)
    for each, curves in zip(inputs, training.samples.data.take(rows).curves, strict=True):
        look: dict[str, Any] = {"color": np.asarray(fit.y)[rows], "color_label": training.response}
        look |= {**each.axis_names, "main": f"{each.name}: {len(rows)} of {training.nobs} curves"}
        look |= {"segments": grid_segments(each.grid), "rasterized": True}
        draw = partial(draw_curves, each.grid, curves, **look)
        yield from _pictures(draw, is_wide=True)
    yield Heading("Samples set aside or flagged")
    table = fit.outliers().assign(set_aside=np.where(fit.set_aside, "yes", "no"))
    table.insert(0, "observed", np.asarray(fit.y))
    shown = table[table.pop("flagged").to_numpy() | fit.set_aside]
    counts = {"Set aside": f"{fit.set_aside.sum()} of {fit.nobs}"}
    yield Facts(counts | {"Flagged, but kept in the fit": len(shown) - fit.set_aside.sum()})
    if len(shown):
        yield Table(shown.rename(columns=_SHORT_HEADINGS), most_rows=_MOST_ROWS)


def _validation(fit: Any, newdata: Any, y: Any, covariates: Any) -> Iterator[Any]:
    yield Heading("Validation")
    try:
        validation = fit.validate(newdata, y, covariates, **in_units_of_y(fit))
    except ValueError as error:
        if newdata is not None:
            raise
        yield Note(f"The fit could not be cross-validated. {error}")
        return
    yield from _sections(validation)
    if hasattr(validation, "tests"):
        verdicts = validation.tests["passed"].map({True: "yes", False: "NO"})
        yield Table(validation.tests.assign(passed=verdicts), _TESTS)
    yield from _pictures(validation.plot, is_wide=True)
    samples = validation.to_frame()
    if newdata is not None and len(flagged := samples[samples.pop("flagged").to_numpy()]):
        yield Table(flagged, "Flagged samples of the validation:", most_rows=_MOST_ROWS)


def _predictions(fit: Any, newdata: Any, covariates: Any) -> Iterator[Any]:
    yield Heading("New samples")
    table = fit._augmented(newdata, covariates, LEVEL, None, bool(in_units_of_y(fit)))
    shown = table.filter(["fit", "lwr", "upr", "class", "probability", "kind"])
    caption = "These samples have no reference values, so they are predicted but not scored."
    yield Table(shown, caption, most_rows=_MOST_ROWS)
