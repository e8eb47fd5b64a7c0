"""Checks of a table's headers that find a misread file, and name the cause and the remedy."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.labels import is_counting
from fregre.curves.printouts import listed
from fregre.curves.reading.headers import SAY_WHICH, is_unnamed, number, splits
from fregre.numerics.arrays import Array
from fregre.numerics.quadrature import grid_segments, is_even

_SAMPLE_ROWS = 200
_BROKEN_NUMBER = re.compile(r"#\S+|n/a|nan|[+-]?inf", re.IGNORECASE)


def check_separator_and_title(table: pd.DataFrame) -> None:
    """Refuse a table read with the wrong separator, or with a title for its header."""
    labels = table.columns.tolist()
    texts = [label for label in labels if isinstance(label, str)]
    for separator in (";", "\t", "|", *((",", " ") if len(labels) == 1 else ())):
        parts = [part for text in texts if separator in text for part in text.split(separator)]
        numbered = sum(any(map(str.isdigit, part)) for part in parts)
        alone = len(labels) == 1 and len(parts) > 1 and separator != " "
        if (alone and np.isnan(number(texts[0]))) or numbered > max(2, len(labels)):
            raise ValueError(
                f"The table has everything in {'one column' if len(labels) == 1 else 'few columns'}"
                f", headed {texts[0][:40]!r}: the file was read with the wrong separator. Read it "
                f"again with pd.read_csv(path, sep={separator!r})"
                + (", and decimal=',' if it has decimal commas." if separator == ";" else ".")
            )
    spilled = len(labels) == 1 and table.dtypes.iloc[0].kind == "O"
    blank = sum(map(is_unnamed, texts))
    if 2 * blank > len(labels) + 1 or table.index.nlevels > len(labels) + 1 or spilled:
        raise ValueError(
            f"The header of the table ({listed(map(repr, labels[:3]))}) looks like a title row "
            "or an empty row, with the real header below it. Read the file again with "
            "skiprows=k, where k lines come before the header."
        )


def check_not_shifted(table: pd.DataFrame) -> None:
    """Refuse rows that end in a separator, for which pandas moves each value one column left."""
    index, last = table.index, table.columns[-1]
    if len(table) < 3 or index.name is not None or is_counting(index):
        return
    if isinstance(last, str) and not is_unnamed(last) and table.shape[1] > 1:
        before, after = table.iloc[:, -2:].isna().to_numpy().T
        if after.all() and not before.any():
            raise ValueError(
                f"The last column, {last!r}, is empty and the first became the index: the rows of "
                "the file seem to end in a separator, which shifts every value. Read it again with "
                f"pd.read_csv(path, index_col=False). If the table is right: {SAY_WHICH}"
            )


@np.errstate(all="ignore")
def check_header_is_not_data(labels: list[Any], grid: Array, values: Array) -> None:
    """Refuse a file without a header, whose first curve pandas took for one."""
    known = np.isfinite(grid)
    points = grid[known]
    if not isinstance(labels[0], str) or len(points) < 4 or is_even(np.sort(points)):
        return
    sample = values[:_SAMPLE_ROWS, known]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) < 2:
        return
    typical = np.median(sample, axis=0)
    resembles = np.mean(np.abs(points - typical) <= 2 * np.ptp(sample, axis=0)) >= 0.8
    if not resembles or np.ptp(typical) == 0:
        return
    if len(set(np.sign(np.diff(points)))) > 1 or np.corrcoef(points, typical)[0, 1] > 0.99:
        raise ValueError(
            f"The headers {listed(map(repr, labels[:4]))} look like a row of data, not like a "
            "grid. If the file has no header, read it with pd.read_csv(path, header=None) and "
            f"pass argvals=. {SAY_WHICH}"
        )


def check_not_renamed(labels: list[Any], curve_labels: list[Any], grid: Array) -> None:
    """Refuse repeated headers to which pandas added '.1', unless that is a step of the grid."""
    texts = {label for label in curve_labels if isinstance(label, str)}
    renamed = {f"{label}.1" for label in texts}.intersection(labels)
    others = np.sort(grid[[label not in renamed for label in curve_labels]])
    if renamed and len(others) > 1 and np.quantile(np.diff(others), 0.75) < 0.25:
        renamed = {label for label in renamed if not re.fullmatch(r"\D*\d+\.1", label)}
    if renamed:
        raise ValueError(
            f"The headers {listed(repr(label) for label in labels if label in renamed)} look like "
            "repeated grid values that pandas renamed, as where two detectors overlap. Drop or "
            "average those columns. If they are grid values of their own, pass argvals=."
        )


def check_choice_of_columns(labels: list[Any], chosen: list[int], grid: Array) -> None:
    """Refuse a guess that may have taken a scalar for a grid point, or the reverse."""
    if len(grid) < 3:
        return
    ascending, stretches = np.sort(grid), grid_segments(grid)
    step = np.median(np.diff(ascending))
    for end, points in ((stretches[0], ascending), (stretches[-1], ascending[::-1])):
        if len(end) == 1 or (len(end) == 2 and abs(points[2] - points[1]) > 10 * step):
            raise ValueError(
                f"The header {listed(repr(labels[chosen[j]]) for j in end)} is a number, but far "
                f"from the other grid values, so it may be a scalar column. {SAY_WHICH}"
            )
    in_order = len(set(np.sign(np.diff(grid)))) == 1
    prefix, _, suffix = splits(labels[chosen[0]])[0]
    for position in sorted(set(range(len(labels))) - set(chosen)):
        label, after = labels[position], np.searchsorted(chosen, position)
        for before, digits, behind in splits(label)[:1]:
            alike = before in ("", prefix) or (behind == suffix and number(digits) >= 100)
            if alike and 0 < np.abs(grid - number(digits)).min() < 1.5 * step:
                raise ValueError(
                    f"The header {label!r} fits the grid, but is written unlike the other curve "
                    f"columns, such as {labels[chosen[1]]!r}. {SAY_WHICH}"
                )
        span = np.ptp(grid[after - 1 : after + 1]) if in_order and 0 < after < len(grid) else 0
        nameless = is_unnamed(label) or _BROKEN_NUMBER.fullmatch(str(label).strip())
        beside = chosen[0] - 1 <= position <= chosen[-1] + 1 and position > 0
        if 1.75 * step < span < 2.25 * step or (nameless and beside and label != "Unnamed: 0"):
            raise ValueError(
                f"The column {label!r} has no header that is a grid value, but stands where the "
                f"grid lacks one. Correct its header, or drop it. {SAY_WHICH}"
            )
