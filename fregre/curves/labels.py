"""The labels of an input's rows: its sample ids and its pandas index."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Mask, Rows

_ID_HEADER = re.compile(
    r"\s*(?:(id)|(sample[\W_]*(?:id|name|code|n[or]\.?|number|#))|(sample))\s*", re.IGNORECASE
)
# A column that repeats fewer values than this is a factor, and does not name samples.
FEWEST_IDS = 5
LARGEST_EXACT_FLOAT = 2**53
_SEQUENCES = (pd.Series, list, tuple, range)


@dataclass(frozen=True)
class RowLabels:
    """The sample ids and the index of an input's rows, as far as it has them."""

    count: int | None  # None for what has no rows
    index: pd.Index | None = None
    own_ids: Any = None  # an array, if the ids are not the index
    borrowed: bool = False  # the index is that of some curves' metadata, not their own
    # The Series or the scalar columns that came with the rows, to check a pairing against.
    columns: Any = field(default=None, compare=False, repr=False)

    @property
    def ids(self) -> Any:
        """The names of the samples, or None if the rows are only numbered."""
        return self.index if self.own_ids is None and names_samples(self.index) else self.own_ids

    @property
    def own_index(self) -> pd.Index | None:
        """The index that results get."""
        return None if self.borrowed else self.index

    @property
    def is_blank(self) -> bool:
        return self.index is None and self.own_ids is None

    @property
    def are_positions(self) -> bool:
        """Whether the rows go by nothing but their numbers from 0."""
        return self.ids is None and (self.index is None or is_counting(self.index))

    @property
    def may_have_ids(self) -> bool:
        """Whether the rows have ids, or columns that could serve as ids."""
        return self.ids is not None or isinstance(self.columns, pd.DataFrame)

    def shares_index_with(self, other: "RowLabels") -> bool:
        """Whether both have the same index object, and so were taken from one table."""
        return self.index is not None and other.index is not None and self.index.is_(other.index)

    def describe(self, row: int) -> str:
        """A row as an error names it: by the user's own label, unless that is its position."""
        labels = self.index if self.ids is None else self.ids
        if labels is None or str(labels[row]) == str(row):
            return f"row {row} (rows count from 0)"
        return f"the row with the {'index' if self.own_ids is None else 'id'} {labels[row]}"


def id_column(table: pd.DataFrame) -> Any:
    """The header of the column of ids, if there is one.

    A column ``id`` always counts. One such as ``Sample ID`` counts unless the index holds ids.
    """
    headers = table.columns.tolist() if table.columns.dtype.kind == "O" else []
    found = _id_headers(tuple(headers))
    if found and found[0].strip().lower() == "id":
        return found[0]
    for header in () if names_samples(table.index) else found:
        column = table[header]
        fewest = min(FEWEST_IDS, len(table))
        if (
            len({*map(as_id, column.array[:20].tolist())} - {""}) >= fewest
            or column.nunique() >= fewest
        ):
            return header
    return None


@lru_cache(maxsize=16)
def _id_headers(headers: tuple[Any, ...]) -> list[str]:
    matches = [_ID_HEADER.fullmatch(header) for header in headers if isinstance(header, str)]
    found = [match for match in matches if match and headers.count(match.string) == 1]
    return [
        m.string for m in sorted(found, key=lambda m: (m.lastindex, m.string != "id", m.string))
    ]


def labels_of(value: Any) -> RowLabels:
    """The labels of a Series, a DataFrame or an FData. Anything else has only a length."""
    if isinstance(value, RowLabels):
        return value
    if isinstance(value, pd.Series):
        # A column of curves remembers their ids.
        ids = None if names_samples(value.index) else getattr(value.array, "ids", None)
        return RowLabels(len(value), value.index, ids, columns=value)
    if isinstance(value, pd.DataFrame):
        header = id_column(value)
        # pandas gives this header to the row names in a file that R or pandas wrote.
        if header is None and "Unnamed: 0" in value.columns and value.columns[0] == "Unnamed: 0":
            names = value["Unnamed: 0"]
            is_reordered = names.dtype.kind == "i" and not names.is_monotonic_increasing
            are_ids = names.dtype.kind == "O" or (is_reordered and names.is_unique)
            header = "Unnamed: 0" if are_ids else None
        ids = None if header is None else value[header].array.copy()
        return RowLabels(len(value), value.index, ids, columns=value)
    if hasattr(value, "_row_labels"):
        ids = value._ids if isinstance(value._ids, np.ndarray) else None
        if ids is None and value.metadata is not None:
            ids = labels_of(value.metadata).own_ids
        return RowLabels(len(value), value._row_labels(), ids, value.index is None, value.metadata)
    return RowLabels(count_rows(value))


def labels_in_dict(entries: Mapping[Any, Any]) -> dict[Any, RowLabels]:
    """The labels that a dict's entry of ids gives to its other entries, as in a table."""
    header = next(iter(_id_headers(tuple(entries))), None)
    if header is None or np.ndim(entries[header]) != 1:
        return {}
    table = labels_of(pd.DataFrame({header: entries[header]}))
    if table.own_ids is None:
        return {}
    index, found = labels_of(entries[header]).index, {}
    for key, value in entries.items():
        own = labels_of(value)
        if own.ids is not None and not as_text(own.ids).isin(as_text(table.ids)).any():
            return {}  # Curves may be named by scan, and the entry may name their samples.
        is_alongside = own.index is None or index is None or own.index.equals(index)
        if own.count == table.count and own.ids is None and is_alongside:
            found[key] = replace(own, own_ids=table.own_ids)
    return found


def count_rows(value: Any) -> int | None:
    """The length of something that could hold a value for each row."""
    if isinstance(value, _SEQUENCES):
        return len(value)
    shape = getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


def take_rows(value: Any, rows: Rows | Mask | None) -> Any:
    """Rows of a table, of curves or of an array, by position. None takes all."""
    if rows is None:
        return value
    return value.iloc[rows] if isinstance(value, pd.Series | pd.DataFrame) else value[rows]


def as_ids(labels: Any, count: int) -> np.ndarray:
    """A string for each curve. A blank one becomes ``obs_`` and the number of its row."""
    if isinstance(labels, str) or not np.iterable(labels):
        labels = [labels]
    kind = getattr(getattr(labels, "dtype", None), "kind", "")
    if kind in ("i", "u") and np.ndim(labels) == 1 and not pd.isna(labels).any():
        ids = np.array(list(map(str, labels.tolist())), dtype=object)
    else:
        cells = enumerate(np.asarray(labels, dtype=object).tolist() if kind == "O" else labels, 1)
        ids = np.array([as_id(label) or f"obs_{k}" for k, label in cells], dtype=object)
    if len(ids) != count:
        raise ValueError(f"id has {len(ids)} values, but there are {count} curves.")
    return ids


def as_id(label: Any) -> str:
    """A label as text, which is empty if the label is missing."""
    if isinstance(label, str):
        return label.strip()
    if label is None or label is pd.NA or label != label:
        return ""
    if isinstance(label, datetime | np.datetime64):
        return str(pd.Timestamp(label)).removesuffix(" 00:00:00")
    # One blank cell makes pandas read a whole column of 7 as 7.0.
    if isinstance(label, float) and label.is_integer():
        require_exact(label)
        return str(int(label))
    return str(label).strip()


def require_exact(label: Any) -> None:
    """Refuse a long whole number that was read as a float, since different labels may be merged."""
    if isinstance(label, float) and LARGEST_EXACT_FLOAT < abs(label) < 2**64:
        raise ValueError(
            f"The label {label:.17g} is a floating-point number, which cannot hold that many "
            "digits, so different labels may have become equal. Read the column as text or as "
            'whole numbers, with dtype=str or dtype="Int64".'
        )


def has_long_numbers(column: pd.Series) -> bool:
    """Whether a column has numbers so large that a float cannot hold each whole one."""
    return column.dtype.kind in "iuf" and bool((column.abs() > LARGEST_EXACT_FLOAT).any())


def with_exact_integers(table: Any) -> Any:
    """A table or a column whose long integers will stay exact when it gets missing cells."""
    if table.ndim == 1:
        is_long = table.dtype.kind in "iu" and has_long_numbers(table)
        return table.convert_dtypes() if is_long else table
    table = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "iu":
            table.isetitem(position, with_exact_integers(table.iloc[:, position]).array)
    return table


def name_rows(ids: pd.Index, most: int = 10) -> str:
    """Samples as a printout lists them: by the labels that tables and plots give them too."""
    text = ", ".join(map(str, ids[:most])) + f" and {len(ids) - most} more" * (len(ids) > most)
    return text if names_samples(ids) or not len(ids) else f"{text} (row index, counted from 0)"


def as_text(labels: Any) -> pd.Index:
    """7, 7.0, " 7" and "007" are one id, since a file may be read as any of them."""
    is_plain = labels.dtype.kind in "iuO" if hasattr(labels, "dtype") else False
    return _as_text(tuple(np.asarray(labels, dtype=object).tolist() if is_plain else labels))


@lru_cache(maxsize=4)
def _as_text(labels: tuple[Any, ...]) -> pd.Index:
    texts = (text.removesuffix(".0") for text in as_ids(labels, len(labels)))
    return pd.Index([t.lstrip("0") or "0" if t.isdigit() else t for t in texts], dtype=object)


def names_samples(index: pd.Index | None) -> bool:
    """Whether an index holds ids: it has a name, or anything but whole numbers."""
    return index is not None and (index.name is not None or index.dtype.kind not in "iu")


def is_counting(index: Any) -> bool:
    """Whether it is 0, 1, 2, ..., which pandas also gives to rows that had no labels."""
    if isinstance(index, pd.RangeIndex):
        return index.start == 0 and index.step == 1
    return bool(index.equals(pd.RangeIndex(len(index))))
