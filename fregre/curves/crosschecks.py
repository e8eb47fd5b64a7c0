"""Refusing a pairing by index or position that the user's own tables contradict."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.labels import FEWEST_IDS, RowLabels, as_text, labels_of, take_rows
from fregre.curves.reading.headers import is_unnamed
from fregre.errors import callers_frame
from fregre.numerics.arrays import Rows

_MOST_COMPARED = 20


def check_by_columns(
    name: str, theirs: RowLabels, owner: str, ours: RowLabels, order: Rows | None
) -> None:
    """Look for signs that their rows, taken in `order`, are other samples than ours."""
    by_id = theirs.ids is not None and ours.ids is not None
    are_tables = isinstance(theirs.columns, pd.DataFrame) and isinstance(ours.columns, pd.DataFrame)
    # Repeated ids leave the order of a sample's own rows open, which a visit's number may show.
    if are_tables and not (by_id and pd.Index(ours.ids).is_unique):
        header = _shuffled_column(take_rows(theirs.columns, order), ours.columns, by_id)
        if header is not None:
            raise ValueError(
                f"The column {header!r} comes with {name} and with {owner}, and holds the same "
                "values in different orders, so their rows are not the same samples. Put the rows "
                "in one order, or index both tables by a column that names the samples."
            )
    if ours.ids is not None and theirs.ids is None and theirs.columns is not None:
        _check_against_own_table(name, theirs.columns, owner, ours, order)


def _shuffled_column(theirs: pd.DataFrame, ours: pd.DataFrame, by_id: bool) -> Any:
    """A column of both tables that is in two orders, unless one as telling is in the same."""
    shared = (h for h in theirs.columns.tolist() if h in ours.columns)
    agreeing, shuffled = 1, {}
    for header, _ in zip(shared, range(_MOST_COMPARED), strict=False):
        first, second = theirs[header], ours[header]
        if first.ndim > 1 or second.ndim > 1 or "curves" in first.dtype.name:
            continue
        codes, values = pd.factorize(np.concatenate([first, second], dtype=object))
        left, right = codes.reshape(2, -1)
        if (left == right).all():
            # Two saved row counters agree whatever the rows are.
            agreeing = agreeing if is_unnamed(header) else max(agreeing, len(values))
            if agreeing == len(ours):
                return None
        elif (np.sort(left) == np.sort(right)).all():
            shuffled[header] = len(values)
    if by_id:
        return next((header for header in shuffled if ours[header].dtype.kind != "f"), None)
    finest = max(shuffled, key=shuffled.__getitem__, default=None)
    if finest is None or shuffled[finest] <= max(agreeing, FEWEST_IDS - 1):
        return None
    # One measurement alone may have been shuffled on purpose, as in a permutation test.
    kind = ours[finest].dtype.kind
    is_key = kind in "OM" or (kind in "iu" and shuffled[finest] == len(ours))
    return finest if is_key or len(shuffled) > 1 else None


def _check_against_own_table(
    name: str, values: Any, owner: str, ours: RowLabels, order: Rows | None
) -> None:
    """``lab["y"]`` has lost the ids of its table, which is often among the caller's variables."""
    if isinstance(values, pd.DataFrame) and not values.shape[1]:
        return
    column = values if values.ndim == 1 else values.iloc[:, 0]
    if holds_column(ours.columns, column):
        return
    found = None
    for variable, ids in _ids_in_callers_tables(column):
        first, second = as_text(take_rows(ids, order)), as_text(ours.ids)
        if first.equals(second):
            return
        found = variable if first.isin(second).mean() > 0.5 else found
    if found is not None:
        raise ValueError(
            f"The rows cannot be paired: {name} was taken from the table {found}, whose ids are "
            f"in another order than those of {owner}. A column does not keep the ids of its "
            f"table, so index {found} by them first, with set_index."
        )


def _ids_in_callers_tables(column: pd.Series) -> Iterator[tuple[str, Any]]:
    frame = callers_frame()[0]
    for variable, table in (*frame.f_locals.items(), *frame.f_globals.items()):
        if holds_column(table, column) and (ids := labels_of(table).own_ids) is not None:
            yield variable, ids


def holds_column(table: Any, column: pd.Series) -> bool:
    """Whether a Series was taken from `table`."""
    is_there = issubclass(type(table), pd.DataFrame) and len(table) == len(column)
    if is_there and table.index.is_(column.index):  # as after np.log(lab["y"])
        return True
    return is_there and column.name in table.columns and column.equals(table[column.name])
