"""The one rule for pairing the rows of two inputs.

1. Where both have ids, rows pair by id. The ids of a table are its id column, else an index that
   has a name or holds anything but whole numbers.
2. Else, where both have an index, rows pair by index. An index may also hold the other's ids.
3. Else they pair by position.

Labels that disagree are an error, and so are labels that allow two different pairings.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.selection import as_ids
from fregre.numerics.arrays import Mask, Rows

_ID_HEADER = re.compile(
    r"\s*(?:(id)|(sample[\W_]*(?:id|name|code|n[or]\.?|number|#))|(sample))\s*", re.IGNORECASE
)
# A column "sample" that repeats fewer values than this holds kinds of sample, not their names.
_FEWEST_IDS = 5


@dataclass(frozen=True)
class RowLabels:
    """What the rows of an input are called."""

    count: int | None  # None for what has no rows
    index: pd.Index | None = None
    own_ids: Any = None  # an array, if the ids are not the index
    borrowed: bool = False  # the index is that of some curves' metadata, not their own

    @property
    def ids(self) -> Any:
        """The names of the samples, or None if the rows are only numbered."""
        return self.index if self.own_ids is None and _names_samples(self.index) else self.own_ids

    @property
    def own_index(self) -> pd.Index | None:
        """The index that results get."""
        return None if self.borrowed else self.index

    @property
    def is_blank(self) -> bool:
        return self.index is None and self.own_ids is None

    def describe(self, row: int) -> str:
        """A row as an error names it: by the user's own label, unless that is its position."""
        labels = self.index if self.ids is None else self.ids
        if labels is None or str(labels[row]) == str(row):
            return f"row {row} (rows count from 0)"
        return f"the row with the {'index' if self.own_ids is None else 'id'} {labels[row]}"


def id_column(table: pd.DataFrame) -> Any:
    """The header of the column of ids, if there is one.

    That is ``id``; else, unless the index names the rows, such as ``Sample ID`` or ``sample``.
    """
    headers = table.columns.tolist() if table.columns.dtype.kind == "O" else []
    found = _id_headers(tuple(headers))
    if found and found[0].strip().lower() == "id":
        return found[0]
    for header in () if _names_samples(table.index) else found:
        column = table[header]
        if column[:100].nunique() >= _FEWEST_IDS or column.nunique() >= min(
            _FEWEST_IDS, len(table)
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
        return RowLabels(len(value), value.index)
    if isinstance(value, pd.DataFrame):
        header = id_column(value)
        # Row names, as pandas reads them from a file that R or pandas wrote.
        if header is None and value.shape[1] and value.columns[0] == "Unnamed: 0":
            header = "Unnamed: 0" if value["Unnamed: 0"].dtype.kind == "O" else None
        ids = None if header is None else value[header].array.copy()
        return RowLabels(len(value), value.index, ids)
    if hasattr(value, "_row_labels"):
        ids = value._ids if isinstance(value._ids, np.ndarray) else None
        if ids is None and value.metadata is not None:
            ids = labels_of(value.metadata).own_ids
        return RowLabels(len(value), value._row_labels(), ids, value.index is None)
    return RowLabels(count_rows(value))


def count_rows(value: Any) -> int | None:
    """The length of something that could hold a value for each row."""
    if isinstance(value, list | tuple | range):
        return len(value)
    shape = getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


def take_rows(value: Any, rows: Rows | Mask | None) -> Any:
    """Rows of a table, of curves or of an array, by position. None takes all."""
    if rows is None:
        return value
    return value.iloc[rows] if isinstance(value, pd.Series | pd.DataFrame) else value[rows]


def pair(name: str, values: Any, rows: Any, owner: str = "the curves") -> Any:
    """`values` in the order of `rows`: a table, curves, an index, `RowLabels` or None.

    Values of another length are returned as they are, for the caller to count.
    """
    ours = RowLabels(len(rows), rows) if isinstance(rows, pd.Index) else labels_of(rows)
    return take_rows(values, _order(name, labels_of(values), owner, ours))


def pair_all(
    inputs: Mapping[str, Any], given: Mapping[str, RowLabels] | None = None
) -> tuple[dict[str, Any], RowLabels]:
    """Several inputs in the order of the first, and what their rows are called.

    `given` has the labels of those that do not show their own, such as the columns of a table.
    Once one input has to be reordered, another without labels could be in either order.
    """
    known_to = given or {}
    labels = {k: labels_of(known_to.get(k, v)) for k, v in inputs.items() if v is not None}
    count = next(iter(labels.values())).count
    labels = {name: each for name, each in labels.items() if each.count == count}
    known = RowLabels(count)
    owner, orders = "", {}
    for name, theirs in labels.items():
        orders[name] = order = _order(name, theirs, owner, known)
        if known.is_blank:
            owner, known = name, theirs
        elif not theirs.is_blank:
            known = _joined(known, theirs, order)
    moved = next((name for name, order in orders.items() if order is not None), "")
    for name, theirs in labels.items() if moved else ():
        if orders[name] is None and not _is_told_apart(theirs, labels[moved], known):
            raise ValueError(
                f"The rows of {moved} are in another order than those of {owner}, and {name} has "
                "no labels that say which of the two orders it is in. Put them all in one order, "
                "or index each of them by the samples' ids."
            )
    return {name: take_rows(value, orders.get(name)) for name, value in inputs.items()}, known


def _joined(ours: RowLabels, theirs: RowLabels, order: Rows | None) -> RowLabels:
    """Our labels, and those of a paired input where we have none."""
    index, ids = (
        each if each is None else take_rows(each, order) for each in (theirs.index, theirs.ids)
    )
    ids = ids if ours.ids is None else ours.ids
    if ours.borrowed and not theirs.borrowed:
        return RowLabels(ours.count, index, ids)
    return RowLabels(ours.count, ours.index, ids, ours.borrowed)


def _is_told_apart(theirs: RowLabels, moved: RowLabels, ours: RowLabels) -> bool:
    """Whether an input that stayed in our order cannot as well be in that of the one that moved."""
    if theirs.ids is not None:
        return True
    if theirs.index is None or ours.index is None or not theirs.index.equals(ours.index):
        return False
    return moved.index is None or not theirs.index.equals(moved.index)


def _order(name: str, theirs: RowLabels, owner: str, ours: RowLabels) -> Rows | None:
    """For each of our rows, the position of its partner among theirs. None if no row moves."""
    if theirs.count != ours.count or theirs.is_blank or ours.is_blank:
        return None
    orders = _readings(theirs, ours)
    if orders and all(np.array_equal(order, orders[0]) for order in orders[1:]):
        return None if (np.diff(orders[0]) == 1).all() else orders[0]
    kinds = [
        ("index", e.index) if e.own_ids is None else ("ids", e.own_ids) for e in (theirs, ours)
    ]
    first, second = (
        f"the {kind} of {whose} ({_some(labels)})"
        for (kind, labels), whose in zip(kinds, (name, owner), strict=True)
    )
    if orders:
        finding = f"{first} and {second} may be labels in another order, or mere row numbers"
    else:
        finding = f"{first} and {second} do not match{_mismatch(kinds[0][1], kinds[1][1])}"
    raise ValueError(
        f"The rows cannot be paired: {finding}. Give both the same ids or index. If they are in "
        f"the same order already, pass {name} without labels, as by .to_numpy()."
    )


def _readings(theirs: RowLabels, ours: RowLabels) -> list[Rows]:
    """Every pairing that the labels allow."""
    unmoved = np.arange(ours.count or 0)
    by_index = _match(theirs.index, ours.index)
    if theirs.ids is not None and ours.ids is not None:
        named = _names_samples(theirs.index) and _names_samples(ours.index)
        if named and by_index and any(_equal(each.ids, each.index) for each in (theirs, ours)):
            return by_index
        # The index may order the replicates of a repeated id.
        agreeing = (order for order in by_index if _equal(theirs.ids[order], ours.ids))
        orders = _match(theirs.ids, ours.ids) or list(agreeing)
        if not orders and not _as_text(theirs.ids).isin(_as_text(ours.ids)).any():
            # A row counter that was saved with one table is no rival to the ids of the other.
            return by_index if _are_row_numbers(theirs) or _are_row_numbers(ours) else []
        return orders

    indexes = [each.index for each in (theirs, ours) if each.index is not None]
    if by_index and theirs.index.equals(ours.index):  # type: ignore[union-attr]
        return by_index
    counting = any(map(_is_counting, indexes))
    by_position = len(indexes) < 2 or (counting and (theirs.borrowed or ours.borrowed))
    if theirs.ids is None and ours.ids is None:
        return [*by_index, unmoved] if by_position else by_index

    ids, numbers = (ours.ids, theirs.index) if theirs.ids is None else (theirs.ids, ours.index)
    by_id = _match(numbers, ids) if theirs.ids is None else _match(ids, numbers)
    if by_id and not _is_counting(numbers):
        return by_id + by_index
    if not by_position:
        return by_index + by_id
    return [*by_id, *by_index, unmoved] if by_id or not _nearly_ids(numbers, ids) else []


def _are_row_numbers(labels: RowLabels) -> bool:
    index = labels.index
    if index is None or _names_samples(index):
        return False
    return _equal(labels.ids, index) or _equal(labels.ids, index + 1)


def _nearly_ids(numbers: Any, ids: Any) -> bool:
    """Whether an index holds most of some ids, and is not the row numbers of their table."""
    shifts = pd.to_numeric(_as_text(ids), errors="coerce") - numbers.to_numpy()
    if _is_counting(numbers) or shifts.nunique() == 1:
        return False
    return bool(_as_text(numbers).isin(_as_text(ids)).mean() > 0.5)


def _match(theirs: Any, ours: Any) -> list[Rows]:
    """The position of each of our labels among theirs, if that pairs them one to one."""
    if theirs is None or ours is None:
        return []
    if _equal(theirs, ours):
        return [np.arange(len(ours))]
    theirs, ours = _comparable(theirs, ours)
    if not (theirs.is_unique and ours.is_unique):
        return []
    order = theirs.get_indexer(ours)
    return [order] if (order >= 0).all() else []


def _equal(first: Any, second: Any) -> bool:
    if first is second or pd.Index(first).equals(pd.Index(second)):
        return True
    first, second = _comparable(first, second)
    return bool(first.equals(second))


def _comparable(first: Any, second: Any) -> tuple[pd.Index, pd.Index]:
    if first.dtype.kind == second.dtype.kind == "i":
        return pd.Index(first), pd.Index(second)
    return _as_text(first), _as_text(second)


def _as_text(labels: Any) -> pd.Index:
    """7, 7.0 and " 7" are one id, since a file may be read as any of them."""
    return pd.Index([text.removesuffix(".0") for text in as_ids(labels, len(labels))], dtype=object)


def _names_samples(index: pd.Index | None) -> bool:
    return index is not None and (index.name is not None or index.dtype.kind not in "iu")


def _is_counting(index: Any) -> bool:
    """Whether it is 0, 1, 2, ..., which pandas also gives to rows that had no labels."""
    return bool(index.equals(pd.RangeIndex(len(index))))


def _some(labels: Any) -> str:
    return ", ".join(_as_text(labels[:3])) + ", ..." * (len(labels) > 3)


def _mismatch(theirs: Any, ours: Any) -> str:
    theirs, ours = _as_text(theirs), _as_text(ours)
    alone = theirs.symmetric_difference(ours)
    if len(alone):
        return f" ({alone[0]!r} is in only one of them)"
    repeated = theirs[theirs.duplicated()]
    return f" ({repeated[0]!r} is repeated, and their orders differ)" if len(repeated) else ""
