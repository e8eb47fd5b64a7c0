"""Text and Excel files as people save them: finding the separator, the header and the numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from fregre.curves.labels import as_id, id_column
from fregre.errors import import_extra

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
# The cells of each row that is not empty, by the number of its line.
Cells = dict[int, list[str]]

_SEPARATORS = ("\t", ";", "|", ",", " ")
_MISSING = re.compile(r"|-|na|n/a|nan|null|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_NUMBER = re.compile(
    r"[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+−]?\d+)?|inf(?:inity)?"
    r"|\d{1,3}(?:(?:[,'\s]\d{3})+\.|(?:[.'\s]\d{3})+,)\d+)",
    re.IGNORECASE,
)
_UNSPLIT = re.compile(r'[\d.]+\s+-?[\d.]+|.*(?:[,;\t"]\d|\d[,;\t"]).*')
_UNITS_ROW = re.compile(r"|-|units?|[(\[].*[)\]]", re.IGNORECASE)
# The next four search cells that were joined by line breaks, which is much faster than a loop.
_DECIMAL_OR_THOUSANDS = re.compile(r"^[-+−]?[1-9]\d{0,2}([.,])\d{3}$", re.MULTILINE)
_THOUSANDS_MARK = re.compile(r"[.,](?=\d{3}[.,])|[^\S\n]|'")
_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]++\.?[0-9]*+(?:[eE][-+]?[0-9]++)?\n)*+")
_CODE = re.compile(r"^(?:0\d+|\d{19,})$", re.MULTILINE)


def read_text(path: Path) -> str:
    """A file as UTF-8. Other bytes become escapes, so that different ids stay different."""
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if "\0" in text.rstrip("\0"):
        raise ValueError("It is not UTF-8 text, nor of another known format. Export it as CSV.")
    return normalize("NFC", text.rstrip("\0\x1a"))


def read_cells(path: Path) -> Cells:
    """The cells of a text file, or of the first table in a workbook, as trimmed text."""
    rows: Iterable[list[str]]
    if path.suffix.lower() in EXCEL_SUFFIXES:
        import_extra("openpyxl", "files")
        with pd.ExcelFile(path, engine="openpyxl") as book:
            for name in book.sheet_names:
                sheet = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                if min(sheet.shape) > 1:
                    break
        rows = ([normalize("NFC", as_id(cell)) for cell in row] for row in sheet.to_numpy())
    else:
        lines = [f"{line}\n" for line in read_text(path).split("\n")]
        sample = lines[:: len(lines) // 40 + 1]
        rows = _split(lines, max(_SEPARATORS, key=lambda mark: _separator_score(sample, mark)))
    cells = {line: row for line, row in enumerate(rows, 1) if any(row)}
    if not cells:
        raise ValueError("It is empty.")
    margin = min(next(j for j, cell in enumerate(row) if cell) for row in cells.values())
    return {line: row[margin:] for line, row in cells.items()} if margin else cells


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def _separator_score(lines: list[str], separator: str) -> tuple[int, int]:
    """The right separator yields the most numbers; in a table of words it splits the most rows."""
    rows = [row for row in _split(lines, separator) if len(row) > 1]
    cells = [cell for row in rows for cell in row[:50]]
    # Splitting "900,5 0,25" at its commas also yields numbers, but leaves the unsplit cell "5 0".
    score = sum(1 if is_number(cell) else -bool(_UNSPLIT.fullmatch(cell)) for cell in cells)
    return score, len(rows)


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def filled_width(row: list[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    return next(j for j in range(len(row), 0, -1) if row[j - 1])


def table_width(cells: Cells) -> int:
    """The width of the rows that hold most of the cells, as opposed to titles and notes."""
    counts = Counter(map(filled_width, cells.values()))
    return max(counts, key=lambda width: (width * counts[width], width))


def id_header(labels: Iterable[str]) -> str | None:
    """The header that announces ids, such as "Sample ID", whatever its column holds."""
    return id_column(pd.DataFrame(columns=list(labels)))


def as_table(cells: Cells, id: str | None = None) -> pd.DataFrame:
    """The table below any title, with columns of numbers as numbers and with ids as written."""
    header, rows = _header_and_rows(cells)
    columns = {
        label or f"Unnamed: {place}": column
        for place, (label, column) in enumerate(zip(header, zip(*rows, strict=False), strict=False))
        if label or any(column)
    }
    ids = {id, "Unnamed: 0", id_header(columns)}
    typed = as_values({label: columns[label] for label in columns if label not in ids})
    for label in filter(ids.__contains__, columns):
        texts = [cell or None for cell in columns[label]]
        is_whole = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", cell) for cell in columns[label])
        typed[label] = np.array(texts, dtype=np.int64) if is_whole else texts
    return pd.DataFrame({label: typed[label] for label in columns})


def _header_and_rows(cells: Cells) -> tuple[list[str], list[list[str]]]:
    width = table_width(cells)
    filled = {line: len(row) - row.count("") for line, row in cells.items()}
    usual = max(filled[line] for line, row in cells.items() if filled_width(row) == width)
    # The header is the first row that is about as full as the table. It may leave its first cell
    # blank, and a label such as "Operator:" belongs to the lines above it.
    could_head = (
        line
        for line, row in cells.items()
        if filled[line] + (not row[0]) >= 0.75 * usual and not row[0].endswith(":")
    )
    start = next(could_head, min(cells))
    header, body = cells[start], {line: row for line, row in cells.items() if line > start}
    while body and len(last := body[max(body)]) == 1 < width and not re.search(r"\d", last[0]):
        body.popitem()  # A closing remark, such as "End of report".
    below = body.get(start + 1)
    if below and _UNITS_ROW.fullmatch(below[0]) and not any(map(is_number, below)):
        del body[start + 1]
    if not body:
        raise ValueError("It has a header but no rows below it.")
    needed = filled_width(header)
    for line, row in body.items():
        if len(row) < needed or filled_width(row) > len(header):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header in line {start} has {needed}. "
                "The file may be cut short, or a cell may contain the separator."
            )
    if repeated := [label for label, count in Counter(header).items() if label and count > 1]:
        raise ValueError(f"Line {start} is taken as the header, but it repeats {repeated[0]!r}.")
    return header, [row + [""] * (len(header) - len(row)) for row in body.values()]


def as_values(columns: dict[str, Sequence[str]]) -> dict[str, Any]:
    """Each column as an array of numbers if it holds nothing else, and otherwise as text."""
    values: dict[str, Any] = {}
    numbers = {}
    for label, column in columns.items():
        text = "\n".join(column)
        # Most columns of curves hold plain numbers, which need none of the checks of single cells.
        is_plain = "." in text and text.count("\n") < len(column)
        if is_plain and _PLAIN_NUMBERS.fullmatch(f"{text}\n") and not _CODE.search(text):
            numbers[label], values[label] = text, []
            continue
        words = {cell for cell in column if not _NUMBER.fullmatch(cell)}
        missing = {cell for cell in words if _MISSING.fullmatch(cell)}
        text = "\n".join("nan" if cell in words else cell for cell in column)
        others = [cell if cell in words - missing else None for cell in column] if words else []
        if 2 * sum(map(bool, others)) >= len(column) or _CODE.search(text):
            values[label] = [None if cell in missing else cell for cell in column]
        else:
            numbers[label], values[label] = _THOUSANDS_MARK.sub("", text), others
    _check_decimal_marks(numbers)
    for label, text in numbers.items():
        plain = text.replace(",", ".").replace("−", "-").split("\n")
        if any(values[label]):  # The few words stay, so that a later error can point at them.
            pairs = zip(values[label], plain, strict=True)
            values[label] = [word or (None if cell == "nan" else cell) for word, cell in pairs]
        else:
            is_whole = re.fullmatch(r"[-+\d\n]*", text) is not None
            values[label] = np.array(plain, dtype=np.int64 if is_whole else np.float64)
    return values


def _check_decimal_marks(numbers: dict[str, str]) -> None:
    """Refuse a cell such as 1,234 unless other cells show that its mark is the decimal one."""
    if not any("," in text for text in numbers.values()):
        return
    certain = "".join(_DECIMAL_OR_THOUSANDS.sub("", text) for text in numbers.values())
    marks = {mark for mark in ".," if mark in certain} or {"."}
    for label, text in numbers.items():
        for cell in _DECIMAL_OR_THOUSANDS.finditer(text) if len(marks) == 1 else ():
            if cell[1] not in marks:
                raise ValueError(
                    f"In the column {label!r}, the {cell[1]!r} of {cell[0]} could mark decimals or "
                    "thousands. Save the file with decimal points and no thousands separators."
                )
