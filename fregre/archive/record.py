"""What stands in for the training rows in a file without them: figures and printouts."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fregre.archive.labels import restore_table, store_table
from fregre.design.states import State, known
from fregre.display.report import Facts, Note, Report, Table, format_value
from fregre.results.linear import TrainedLinear
from fregre.results.serving import Calibration, Printout, Serving
from fregre.results.trained import Trained

# Documented attributes that say nothing of any one row. Each fit has some of them.
_FIGURES = (
    *("nobs", "n_dropped", "r_squared", "r_squared_adj", "r_squared_robust", "aic", "bic", "gcv"),
    *("scale", "residual_se", "df_residual", "edf", "iterations", "converged", "is_exact", "sr2"),
    *("intercept", "gamma", "std_errors", "covariance", "vcov", "ncomp", "fpca", "k", "tau"),
    *("h_opt", "transfer_method", "members"),
)
_OF_TABLES = ("coefficient_df", "shown_columns")


def record_state(fit: Any, trained: Trained) -> State:
    """`fit` is the `Fit` that shows `trained`."""
    figures = {name: getattr(fit, name) for name in _FIGURES if hasattr(type(fit), name)}
    tables = {name: figures.pop(name) for name in ["members"] if name in figures}
    if isinstance(trained, TrainedLinear):
        figures |= {name: getattr(trained, name) for name in _OF_TABLES}
    return {
        "figures": figures,
        "tables": {name: store_table(table) for name, table in tables.items()},
        "call": fit.call if hasattr(type(fit), "call") else None,
        "glance": fit._printer.statistics(trained),
        "headline": repr(fit),
        "print": _report_state(fit._report()),
        "summary": _report_state(fit.summary()._report()),
    }


def _report_state(report: Report) -> State:
    return {"title": report.title, "sections": list(map(_section_state, report.sections))}


def _section_state(section: Facts | Note | Table) -> State:
    if isinstance(section, Note):
        return {"kind": "note", "text": section.sentence}
    if isinstance(section, Facts):
        lines = [[str(name), format_value(value)] for name, value in section.values.items()]
        return {"kind": "facts", "lines": lines}
    frame = section.frame
    return {
        "kind": "table",
        "caption": section.caption,
        "corner": str(frame.index.name or ""),
        "headers": list(map(str, frame.columns)),
        "labels": list(map(str, frame.index)) if section.show_index else None,
        "cells": [list(map(format_value, row)) for row in frame.itertuples(index=False)],
        "most_rows": section.most_rows,
    }


def _restore_report(state: State) -> Report:
    sections = [known(_SECTIONS, each["kind"], "section")(each) for each in state["sections"]]
    return Report(str(state["title"]), sections)


def _restore_printed_table(state: State) -> Table:
    labels = state["labels"]
    index = None if labels is None else pd.Index(labels, dtype=object, name=state["corner"])
    frame = pd.DataFrame(state["cells"], index, state["headers"], dtype=object)
    return Table(frame, str(state["caption"]), labels is not None, state["most_rows"])


_SECTIONS = {
    "note": lambda state: Note(str(state["text"])),
    "facts": lambda state: Facts(dict(state["lines"])),
    "table": _restore_printed_table,
}


class Recorded(Serving):
    """A fit that was saved without data. It is its own `Printer`."""

    lack = "this fit was saved with data=False. It can predict, screen and validate new samples."

    def __init__(self, calibration: Calibration, state: State) -> None:
        super().__init__(calibration)
        tables = {name: restore_table(table) for name, table in state["tables"].items()}
        given = {**state["figures"], **tables}
        self.figures = {name: given[name] for name in (*_FIGURES, *_OF_TABLES) if name in given}
        self.record = state
        self._glance = dict(state["glance"])
        self._headline = str(state["headline"])
        self._print, self._summary = (_restore_report(state[k]) for k in ("print", "summary"))

    def __getattribute__(self, name: str) -> Any:
        """A recorded figure takes the place of the property that computed it from the rows."""
        figures = super().__getattribute__("__dict__").get("figures", {})
        if name not in figures:
            return super().__getattribute__(name)
        value = figures[name]
        return value.copy() if isinstance(value, np.ndarray | pd.DataFrame | dict) else value

    def headline(self, fit: Trained) -> str:
        return self._headline

    def call_text(self, fit: Trained) -> str:
        return str(self.record["call"])

    def short_report(self, fit: Trained) -> Report:
        return self._print

    def summarise(self, fit: Trained) -> Printout:
        return Printout(self._summary)

    def statistics(self, fit: Trained) -> dict[str, Any]:
        return dict(self._glance)


class RecordedLinear(Recorded, TrainedLinear):
    """Its model still gives the coefficients and β(t)."""

    def beta_std_errors(self, effect: Any) -> NoReturn:
        self.__getattr__("beta_std_errors")
