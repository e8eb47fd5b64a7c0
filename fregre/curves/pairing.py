"""The one rule for pairing the rows of two inputs.

1. Where both have ids, rows pair by id. The ids of a table are its id column, else an index that
   has a name or holds anything but whole numbers.
2. Else, where both have an index, rows pair by index. An index may also hold the other's ids.
3. Else they pair by position.

Labels that disagree are an error, and so are labels that allow two different pairings.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.crosschecks import check_by_columns, holds_column
from fregre.curves.labels import (
    RowLabels,
    as_text,
    is_counting,
    labels_of,
    names_samples,
    take_rows,
)
from fregre.numerics.arrays import Rows


def pair(name: str, values: Any, rows: Any, owner: str = "the curves") -> Any:
    """`values` in the order of `rows`: a table, curves, an index, `RowLabels` or None.

    Values of another length are returned as they are, for the caller to count.
    """
    ours = RowLabels(len(rows), rows) if isinstance(rows, pd.Index) else labels_of(rows)
    return take_rows(values, row_order(name, labels_of(values), owner, ours))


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
        orders[name] = order = row_order(name, theirs, owner, known)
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
    paired = {name: take_rows(value, orders.get(name)) for name, value in inputs.items()}
    return paired, known if known.columns is None else replace(known, columns=None)


def _joined(ours: RowLabels, theirs: RowLabels, order: Rows | None) -> RowLabels:
    """Our labels, and those of a paired input where we have none."""
    index, ids = (
        each if each is None else take_rows(each, order) for each in (theirs.index, theirs.ids)
    )
    ids = ids if ours.ids is None else ours.ids
    if ours.borrowed and not theirs.borrowed:
        return RowLabels(ours.count, index, ids, columns=ours.columns)
    return RowLabels(ours.count, ours.index, ids, ours.borrowed, ours.columns)


def _is_told_apart(theirs: RowLabels, moved: RowLabels, ours: RowLabels) -> bool:
    """Whether an input that stayed in our order cannot as well be in that of the one that moved."""
    if theirs.ids is not None:
        return True
    if theirs.index is None or ours.index is None or not theirs.index.equals(ours.index):
        return False
    return moved.index is None or not theirs.index.equals(moved.index)


def row_order(name: str, theirs: RowLabels, owner: str, ours: RowLabels) -> Rows | None:
    """For each of our rows, the position of its partner among theirs. None if no row moves."""
    if theirs.count != ours.count:
        return None
    if theirs.is_blank or ours.is_blank:
        check_by_columns(name, theirs, owner, ours, None)
        return None
    is_one_table = (
        theirs.index is not None and ours.index is not None and theirs.index.is_(ours.index)
    )
    if is_one_table and (theirs.own_ids is None or ours.own_ids is None):
        return None
    if isinstance(theirs.columns, pd.Series) and holds_column(ours.columns, theirs.columns):
        return None
    orders = _readings(theirs, ours)
    if orders and all(np.array_equal(order, orders[0]) for order in orders[1:]):
        order = None if (np.diff(orders[0]) == 1).all() else orders[0]
        check_by_columns(name, theirs, owner, ours, order)
        return order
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
        named = names_samples(theirs.index) and names_samples(ours.index)
        if named and by_index and any(_equal(each.ids, each.index) for each in (theirs, ours)):
            return by_index
        # The index may order the replicates of a repeated id.
        agreeing = (order for order in by_index if _equal(theirs.ids[order], ours.ids))
        orders = _match(theirs.ids, ours.ids) or list(agreeing)
        if not orders and not as_text(theirs.ids).isin(as_text(ours.ids)).any():
            # A row counter that was saved with one table is no rival to the ids of the other.
            return by_index if _are_row_numbers(theirs) or _are_row_numbers(ours) else []
        return orders

    indexes = [each.index for each in (theirs, ours) if each.index is not None]
    if by_index and indexes[0].equals(indexes[1]):
        # 0, 1, 2, ... may also be the ids of the other side.
        if (theirs.ids is None and ours.ids is None) or not is_counting(indexes[0]):
            return by_index
        return by_index + (_match(theirs.index, ours.ids) or _match(theirs.ids, ours.index))
    counting = any(map(is_counting, indexes))
    by_position = len(indexes) < 2 or (counting and (theirs.borrowed or ours.borrowed))
    if theirs.ids is None and ours.ids is None:
        return [*by_index, unmoved] if by_position else by_index

    ids, numbers = (ours.ids, theirs.index) if theirs.ids is None else (theirs.ids, ours.index)
    by_id = _match(numbers, ids) if theirs.ids is None else _match(ids, numbers)
    if by_id and not is_counting(numbers):
        return by_id + by_index
    if not by_position:
        return by_index + by_id
    return [*by_id, *by_index, unmoved] if by_id or not _nearly_ids(numbers, ids) else []


def _are_row_numbers(labels: RowLabels) -> bool:
    index = labels.index
    if index is None or names_samples(index):
        return False
    return _equal(labels.ids, index) or _equal(labels.ids, index + 1)


def _nearly_ids(numbers: Any, ids: Any) -> bool:
    """Whether an index holds most of some ids, and is not the row numbers of their table."""
    shifts = pd.to_numeric(as_text(ids), errors="coerce") - numbers.to_numpy()
    if is_counting(numbers) or shifts.nunique() == 1:
        return False
    return bool(as_text(numbers).isin(as_text(ids)).mean() > 0.5)


def _match(theirs: Any, ours: Any) -> list[Rows]:
    """The position of each of our labels among theirs, if that pairs them one to one."""
    if theirs is None or ours is None:
        return []
    for numbers, other in ((theirs, ours), (ours, theirs)):
        # Row numbers against names, the usual case, is settled without spelling them all out.
        if numbers.dtype.kind == "i" and len(other) and str(other[0])[:1].isalpha():
            return []
    if _equal(theirs, ours):
        return [np.arange(len(ours))]
    theirs, ours = _comparable(theirs, ours)
    if not (theirs.is_unique and ours.is_unique):
        return []
    order = theirs.get_indexer(ours)
    return [order] if (order >= 0).all() else []


def _equal(first: Any, second: Any) -> bool:
    first, second = (e if isinstance(e, pd.Index) else pd.Index(e) for e in (first, second))
    if first.equals(second):
        return True
    first, second = _comparable(first, second)
    return bool(first.equals(second))


def _comparable(first: Any, second: Any) -> tuple[pd.Index, pd.Index]:
    if first.dtype.kind == second.dtype.kind == "i":
        return pd.Index(first), pd.Index(second)
    return as_text(first), as_text(second)


def _some(labels: Any) -> str:
    return ", ".join(as_text(labels[:3])) + ", ..." * (len(labels) > 3)


def _mismatch(theirs: Any, ours: Any) -> str:
    theirs, ours = as_text(theirs), as_text(ours)
    alone = theirs.symmetric_difference(ours)
    if len(alone):
        return f" ({alone[0]!r} is in only one of them)"
    repeated = theirs[theirs.duplicated()]
    return f" ({repeated[0]!r} is repeated, and their orders differ)" if len(repeated) else ""
