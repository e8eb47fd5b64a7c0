"""What a file without data keeps in place of the training rows: figures and printouts."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fregre.design.states import State, known
from fregre.design.stored_labels import restore_table, store_table
from fregre.display.report import Facts, Note, Printable, Printout, Report, Table, format_value


def summary_state(figures: Mapping[str, Any], printer: Any, name: str) -> State:
    """The `figures` of a fit whose class has this `name`, and all that its `Printer` says."""
    tables = {key: value for key, value in figures.items() if isinstance(value, pd.DataFrame)}
    return {
        "figures": {key: value for key, value in figures.items() if key not in tables},
        "tables": {key: store_table(table) for key, table in tables.items()},
        "call": printer.call(),
        "glance": printer.statistics(),
        "headline": printer.headline(name),
        "print": _report_state(printer.short_report()),
        "summary": _report_state(printer.summary()._report()),
    }


class StoredSummary:
    """Repeats what the fit's `Printer` said when the fit was saved."""

    def __init__(self, state: State) -> None:
        self.state = state
        tables = {name: restore_table(table) for name, table in state["tables"].items()}
        self.figures: dict[str, Any] = {**state["figures"], **tables}
        self._print, self._summary = (_restore_report(state[key]) for key in ("print", "summary"))

    def call(self) -> str:
        return str(self.state["call"])

    def headline(self, name: str) -> str:
        return str(self.state["headline"])

    def short_report(self) -> Report:
        return self._print

    def summary(self) -> Printable:
        return Printout(self._summary)

    def statistics(self) -> dict[str, Any]:
        return dict(self.state["glance"])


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
