"""The curves of one file, whatever its format."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from fregre.curves.construction import fdata
from fregre.curves.container import DEFAULT_NAMES, FData
from fregre.curves.grids import as_grid
from fregre.curves.printouts import listed
from fregre.curves.reading import instruments, spreadsheets
from fregre.curves.reading.headers import find_curve_columns, is_unnamed
from fregre.curves.reading.instruments import Spectrum
from fregre.curves.reading.spreadsheets import EXCEL_SUFFIXES, Cells, is_number
from fregre.curves.reading.units import grid_label, value_label

_JCAMP_SUFFIXES = (".jdx", ".dx", ".jcm", ".jcamp")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dpt", ".dat", ".asc", ".prn", *EXCEL_SUFFIXES)
# These formats are refused by name, because skipping them in a folder would lose scans.
_UNREAD_SUFFIXES = (".spa", ".spg", ".sp", ".asd", ".nir", ".wdf")
_LONG_GRID = re.compile(r"t|time|argvals|wavelength|wavenumber", re.IGNORECASE)
_BROKEN_POINT = re.compile(r"|n/?a|nan|#\S+[!?a]|.*\d", re.IGNORECASE)
_FEWEST_POINTS = 3


class NoCurvesError(ValueError):
    """The file is a table of something else, such as reference values."""


def may_hold_curves(path: Path) -> bool:
    """Whether the extension is that of an instrument's file or of a table."""
    suffix = path.suffix.lower()
    known = (*_JCAMP_SUFFIXES, *TABLE_SUFFIXES, *_UNREAD_SUFFIXES, ".spc")
    return suffix in known or suffix[1:].isdigit()


def read_file(path: Path, id: str | None, words_as_gaps: bool) -> list[FData]:
    """The curves of a file: one set for a table, and otherwise one for each spectrum."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        start = file.read(16)
    if suffix in (*_UNREAD_SUFFIXES, ".xls"):
        raise ValueError(f"The format {suffix} is not read. Export it as JCAMP-DX, SPC or CSV.")
    if suffix in _JCAMP_SUFFIXES or re.search(rb"##(TITLE|JCAMP)", start):
        spectra = instruments.read_jcamp(path)
    elif suffix[1:].isdigit() or start.startswith(instruments.OPUS_SIGNATURE):
        spectra = instruments.read_opus(path)
    elif suffix == ".spc":
        spectra = instruments.read_spc(path)
    else:
        cells = spreadsheets.read_cells(path)
        spectra = _spectra_in_columns(cells)
        if not spectra:
            return [_curves_in_rows(spreadsheets.as_table(cells, id), path, id, words_as_gaps)]
    ids = [spectrum.name or f"{sample_id(path, None)}_{k}" for k, spectrum in enumerate(spectra, 1)]
    if id is not None or len(spectra) == 1:
        ids = [sample_id(path, id)] * len(spectra)
    return list(map(_as_curve, spectra, ids))


def sample_id(path: Path, pattern: str | None) -> str:
    """The file's name without its extension, or what the first group of a pattern takes from it."""
    if pattern is None:
        return normalize("NFC", path.stem.strip())
    try:
        match = re.search(pattern, normalize("NFC", path.name))
    except re.error:
        match = None
    if match is None or not match.groups() or not match[1]:
        raise ValueError(
            f"id={pattern!r} is neither a column of the file nor a regular expression whose first "
            "group, in parentheses, matches a part of its name."
        )
    return match[1].strip()


def _axis_names(grid: str, values: str) -> dict[str, str]:
    return {"xlab": grid or DEFAULT_NAMES["xlab"], "ylab": values or DEFAULT_NAMES["ylab"]}


def _as_curve(spectrum: Spectrum, id: str) -> FData:
    values = np.array([spectrum.values], dtype=np.float64)
    if not np.isfinite(values).any():
        raise ValueError("It holds a spectrum without values.")
    names = DEFAULT_NAMES | _axis_names(spectrum.grid_label, spectrum.value_label)
    return FData(values, as_grid(spectrum.grid, "Its grid"), None, names, np.array([id], object))


def _names_a_grid(label: str) -> bool:
    return bool(grid_label(label)) or label.lower().startswith("wave")


def _spectra_in_columns(cells: Cells) -> list[Spectrum]:
    """The spectra of a file whose grid runs down a column; none for another layout."""
    numbered = {line: row for line, row in cells.items() if is_number(row[0])}
    if len(numbered) < _FEWEST_POINTS or (width := spreadsheets.table_width(numbered)) < 2:
        return []
    start = next(line for line, row in numbered.items() if len(row) >= width)
    end = max(numbered)
    body = {line: row for line, row in cells.items() if start <= line <= end}
    names, header = _header_above(cells, start, width)
    is_wide = sum(map(is_number, names)) >= _FEWEST_POINTS or grid_label(names[-1])
    if width > 2 and (is_wide or not _names_a_grid(header[0])):
        return []
    if spreadsheets.id_header(names[:1]) or 2 * len(numbered) < len(body):
        return []
    if is_number(names[1]) and _BROKEN_POINT.fullmatch(names[0]):
        raise ValueError(f"Above line {start}, {names[0]!r} stands in place of a grid value.")
    for line, row in body.items():
        if line not in numbered or len(row) < width or any(row[width:]):
            raise ValueError(f"Line {line} should hold {width} numbers, but has {listed(row)}.")
    return _as_spectra(list(zip(*body.values(), strict=False))[:width], names, header)


def _header_above(cells: Cells, start: int, width: int) -> tuple[list[str], list[str]]:
    """The names of the columns, and the same with any units that stand in a row below them."""
    above = [row for line, row in cells.items() if line < start and len(row) >= width]
    *earlier, last = [row[:width] for row in above if not any(row[width:])] or [[""] * width]
    if earlier and _names_a_grid(earlier[-1][0]) and not is_number(last[1]):
        return earlier[-1], [" ".join(pair) for pair in zip(earlier[-1], last, strict=True)]
    return last, last


def _as_spectra(
    texts: list[tuple[str, ...]], names: list[str], header: list[str]
) -> list[Spectrum]:
    """Columns of text as spectra, leaving out remarks; none if no column is a grid."""
    places = [k for k, column in enumerate(texts) if k < 2 or any(map(is_number, column))]
    if _names_a_grid(header[1]) and not _names_a_grid(header[0]):
        places.reverse()
    values = spreadsheets.as_values({str(k + 1): texts[k] for k in places})
    # A long table repeats its points for each sample.
    if 2 * len(set(texts[places[0]])) <= len(texts[0]):
        return []
    try:
        grid, *curves = (np.array(column, dtype=np.float64) for column in values.values())
    except ValueError as error:
        raise ValueError(f"A cell of its spectrum is not a number ({error}).") from error
    # A grid turns back only where detectors overlap.
    if not abs(np.sign(np.diff(grid)).mean()) >= 0.8:
        return []
    x_label = grid_label(header[places[0]])
    y_label = value_label(header[places[1]]) if len(places) == 2 else ""
    named = zip(curves, places[1:], strict=True)
    return [Spectrum(grid, curve, x_label, y_label, names[k]) for curve, k in named]


def _curves_in_rows(table: pd.DataFrame, path: Path, id: str | None, words_as_gaps: bool) -> FData:
    """The curves of a wide or a long table, with its other columns as metadata."""
    labels = table.columns.tolist()
    chosen = find_curve_columns(labels)
    grids = [label for label in labels if _LONG_GRID.fullmatch(label)]
    ids = id if id in labels else spreadsheets.id_header(labels)
    if len(chosen) < _FEWEST_POINTS:
        if grids and ids and table[ids].duplicated().any():
            return fdata(table.rename(columns={ids: "id"}))
        # What remains of a damaged scan must not pass for a table of reference values.
        is_scan = is_number(labels[0]) or _names_a_grid(labels[0]) or len(labels) == 1
        error = NoCurvesError if ids or not is_scan else ValueError
        raise error(
            f"It holds no curves: neither its headers ({listed(labels)}) nor its first column "
            "is a grid."
        )
    for label in (labels[k] for k in chosen if words_as_gaps):
        if table[label].dtype.kind not in "fi":
            table[label] = pd.to_numeric(table[label], errors="coerce")
    curves, first = fdata(table), table[labels[0]]
    are_names = first.dtype.kind == "O" and 0 not in chosen and first.is_unique
    if id in labels:
        curves.id = table[id]
    elif id is not None or (len(curves) == 1 and ids is None and not is_unnamed(labels[0])):
        curves.id = [sample_id(path, id)] * len(curves)
    elif are_names and ids is None:
        curves.id = first
    # Units stand beside the grid values, or in the corner above the names of the samples.
    text = f"{labels[chosen[0]]} {labels[0] if are_names else ''}"
    curves.names |= _axis_names(grid_label(text), value_label(text))
    return curves
