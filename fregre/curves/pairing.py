"""The one rule for pairing the rows of two inputs.

1. Where both have ids, rows pair by id. The ids of a table are its id column, else an index that
   has a name or holds anything but whole numbers. Where ids are absent or differ, any column of
   names that the other side has too serves as the ids.
2. Else, where both have an index, rows pair by index. An index may also hold the other's ids.
3. Else they pair by position.

Labels that disagree are an error, and so are labels that allow two different pairings.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import Curve
from fregre.curves.labels import (
    FEWEST_IDS,
    RowLabels,
    as_ids,
    as_text,
    is_counting,
    labels_of,
    names_samples,
    take_rows,
)
from fregre.curves.reading.headers import is_unnamed
from fregre.numerics.arrays import Rows

# Two tables may hold the same dates for different events, so dates are not taken for names.
_DATE = re.compile(r"\s*\d+[-/.]\d+[-/.]\d+([ T][\d:.+Z]+)?\s*")
_MOST_COMPARED = 20


def pair(name: str, values: Any, rows: Any, owner: str = "the curves") -> Any:
    """`values` in the order of `rows`: a table, curves, an index, `RowLabels` or None.

    Values of another length are returned as they are, for the caller to count.
    """
    ours = RowLabels(len(rows), rows) if isinstance(rows, pd.Index) else labels_of(rows)
    return take_rows(values, row_order(name, labels_of(values), owner, ours))


def pair_all(
    inputs: Mapping[str, Any], given: Mapping[str, RowLabels] | None = None
) -> tuple[dict[str, Any], RowLabels]:
    """Several inputs in the order of the first, and the labels of their rows.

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
        stayed = orders[name] is None and name != owner
        if stayed and not _is_told_apart(theirs, labels[moved], known):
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
    """Whether the labels of an input show that it is in our order, and not in that of `moved`."""
    if theirs.ids is not None or theirs.shares_index_with(ours):
        return True
    if theirs.index is None or ours.index is None or not theirs.index.equals(ours.index):
        return False
    return moved.index is None or not theirs.index.equals(moved.index)


def row_order(name: str, theirs: RowLabels, owner: str, ours: RowLabels) -> Rows | None:
    """For each of our rows, the position of its partner among theirs. None if no row moves."""
    if theirs.count != ours.count:
        return None
    if theirs.shares_index_with(ours) and (theirs.own_ids is None or ours.own_ids is None):
        return None
    if _is_column_of(theirs.columns, ours.columns):
        return None
    theirs, ours = with_shared_ids(theirs, ours)
    if theirs.is_blank or ours.is_blank:
        _check_by_columns(name, theirs, owner, ours, None)
        return None
    orders = _possible_orders(theirs, ours)
    if orders and all(np.array_equal(order, orders[0]) for order in orders[1:]):
        order = None if (np.diff(orders[0]) == 1).all() else orders[0]
        _check_by_columns(name, theirs, owner, ours, order)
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


def require_own_rows(column: Any, table: RowLabels) -> None:
    """Refuse a column of curves that pandas put beside the rows of other samples."""
    theirs = getattr(getattr(column, "array", None), "ids", None)
    if theirs is None or table.ids is None or (as_ids(table.ids, len(theirs)) == theirs).all():
        return
    first, second = as_text(theirs), as_text(table.ids)
    # The table may have been given new ids on purpose, and new numbers overlap the old by chance.
    is_reordered = first.sort_values().equals(second.sort_values())
    are_names = not first[0].isdigit() and first.nunique() == second.nunique()
    if first.equals(second) or not (is_reordered or (are_names and mostly_shared(first, second))):
        return
    if not any(_equal(theirs, other) for other in _columns_of(table, "Oiu").values()):
        row = int(np.argmax(first != second))
        raise ValueError(
            f"The column {column.name!r} has the curve of {theirs[row]} in {table.describe(row)}, "
            "because pandas pairs by index and not by id. Index the table by its ids with "
            "set_index, and assign fd.to_series(index=fd.id)."
        )


def _is_column_of(column: Any, table: Any) -> bool:
    if not (isinstance(column, pd.Series) and isinstance(table, pd.DataFrame)):
        return False
    is_derived = table.index.is_(column.index)  # as np.log(lab["y"]) is
    return is_derived or (column.name in table.columns and column.equals(table[column.name]))


def with_shared_ids(theirs: RowLabels, ours: RowLabels) -> tuple[RowLabels, RowLabels]:
    """Both labels, with the names that they have in common as ids, whatever their headers."""
    if not (theirs.may_have_ids and ours.may_have_ids):
        return theirs, ours
    have_ids = theirs.ids is not None and ours.ids is not None
    if have_ids and mostly_shared(as_text(theirs.ids), as_text(ours.ids)):
        return theirs, ours
    best, highest = (theirs, ours), (0, False)
    their_names = _possible_ids(theirs)
    for first, second in product(their_names, _possible_ids(ours) if their_names else ()):
        is_an_id = first is theirs.ids or second is ours.ids
        are_text = first.dtype.kind == second.dtype.kind == "O"
        if not (are_text or is_an_id):
            continue
        left, right = as_text(first), as_text(second)
        score = len(left.intersection(right)), left.equals(right)
        # A numeric column may be a measurement, so it must also cover most of the other's ids.
        is_number = any(
            a is not b.ids and a.dtype.kind != "O" for a, b in ((first, theirs), (second, ours))
        )
        sizes = left.nunique(), right.nunique()
        is_key = (is_an_id and score[1]) or left.is_unique or right.is_unique
        if is_key and score > highest and 2 * score[0] > (max if is_number else min)(sizes):
            best, highest = (replace(theirs, own_ids=first), replace(ours, own_ids=second)), score
    return best


def _possible_ids(labels: RowLabels) -> list[Any]:
    """The ids of some rows, and each of their columns that could name samples."""
    found = [] if labels.ids is None else [labels.ids]
    columns = _columns_of(labels, "Oiu").values()
    return found + [column.array for column in columns if _could_be_ids(column.dropna())]


def _could_be_ids(cells: pd.Series) -> bool:
    """Whether a column has names, or numbers that are too large to be counting its rows."""
    if cells.dtype.kind != "O":
        return cells.nunique() >= FEWEST_IDS and cells.min() > cells.nunique()
    is_text = len(cells) > 0 and isinstance(cells.iloc[0], str)
    return is_text and not _DATE.fullmatch(cells.iloc[0]) and cells.nunique() >= FEWEST_IDS


def _columns_of(labels: RowLabels, kinds: str, headers: Any = None) -> dict[Any, pd.Series]:
    """The first few columns of these kinds of dtype that came with some rows."""
    table = labels.columns
    if not isinstance(table, pd.DataFrame):
        return {}
    dtypes = enumerate(table.dtypes.tolist())
    chosen = [j for j, dtype in dtypes if dtype.kind in kinds and dtype.type is not Curve]
    chosen = [j for j in chosen if headers is None or table.columns[j] in headers]
    return {table.columns[j]: table.iloc[:, j] for j in chosen[:_MOST_COMPARED]}


def mostly_shared(first: pd.Index, second: pd.Index) -> bool:
    """Whether more than half of the smaller set of labels is in the other set."""
    left, right = set(first.tolist()), set(second.tolist())
    return 2 * len(left & right) > min(len(left), len(right))


def _possible_orders(theirs: RowLabels, ours: RowLabels) -> list[Rows]:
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
            # A row counter that was saved with one table does not contradict the other's ids.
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
        # Row numbers against names, the usual case, is settled without converting all to text.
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


def _check_by_columns(
    name: str, theirs: RowLabels, owner: str, ours: RowLabels, order: Rows | None
) -> None:
    """Refuse a pairing under which two columns hold the same values in different orders."""
    by_id = theirs.ids is not None and ours.ids is not None
    # Repeated ids leave the order of a sample's own rows open, which a visit's number may show.
    if not (theirs.may_have_ids and ours.may_have_ids) or (by_id and as_text(ours.ids).is_unique):
        return
    agreeing, shuffled, left = 1, [], _compared(theirs)
    has_keys = not by_id and any(column.dtype.kind != "f" for column in left.values())
    right = _compared(ours, None if has_keys else left)
    for (header, first), (other, second) in product(left.items(), right.items()):
        is_float = "f" in (first.dtype.kind, second.dtype.kind)
        if header != other and (by_id or is_float or not first.is_unique):
            continue
        cells = [take_rows(first, order).to_numpy(dtype=object), second.to_numpy(dtype=object)]
        if not is_float and first.dtype != second.dtype:
            cells = [as_text(each) for each in cells]
        codes, values = pd.factorize(np.concatenate(cells))
        a, b = codes.reshape(2, -1)
        if (a == b).all():
            # Two saved row counters agree whatever the rows are.
            is_counter = is_unnamed(header) or is_unnamed(other)
            agreeing = agreeing if is_counter else max(agreeing, len(values))
        elif (np.sort(a) == np.sort(b)).all() and not (by_id and is_float):
            is_key = first.dtype.kind in "OM" or (not is_float and first.is_unique)
            shuffled.append((len(values), is_key, header, other))
    if not shuffled or agreeing == ours.count:
        return
    distinct, is_key, header, other = max(shuffled, key=lambda found: found[0])
    # One measurement alone may have been shuffled on purpose, as in a permutation test.
    if by_id or (distinct > max(agreeing, FEWEST_IDS - 1) and (is_key or len(shuffled) > 1)):
        raise ValueError(
            f"The column {header!r} comes with {name} and {other!r} with {owner}. They hold the "
            "same values in different orders, so the rows are not the same samples. Put the rows "
            "in one order, or index both tables by a column that names the samples."
        )


def _compared(labels: RowLabels, headers: Any = None) -> dict[Any, pd.Series]:
    """The ids and the columns of some rows, or only the columns that have one of `headers`."""
    ids = {} if labels.ids is None or headers is not None else {"id": pd.Series(labels.ids)}
    return ids | _columns_of(labels, "f", headers) | _columns_of(labels, "OMiub", headers)
