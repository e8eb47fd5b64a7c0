"""Joining a laboratory's table to scans by sample id, where the rows do not pair one to one.

This is a left join: a sample's row is repeated for each of its scans, a scan without a row gets
missing values, and a row without a scan is left out. Afterwards every input has a row for each
scan, and the rule of `fregre.curves.pairing` applies.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.container import FData
from fregre.curves.labels import (
    RowLabels,
    as_ids,
    as_text,
    id_column,
    is_counting,
    labels_in_dict,
    with_exact_integers,
)
from fregre.curves.pairing import mostly_shared, row_order, with_shared_ids
from fregre.curves.sources import as_pandas, with_labels
from fregre.numerics.arrays import Mask, Rows


@dataclass(frozen=True)
class Joined:
    """Inputs that have a row for each scan. Those that needed no join are the objects given."""

    inputs: dict[Any, Any]
    scans: RowLabels  # their ids are the labels that the join used
    unmatched: Mask | None = None  # the scans that some table has no row for


def join_to_scans(scans: RowLabels, inputs: Mapping[Any, Any], is_table: bool = False) -> Joined:
    """Join each input that has ids, and each other input that has the rows of such an input.

    With `is_table` the inputs are a user's dict, whose entry of ids labels the other entries.
    """
    result, from_dict = Joined(dict(inputs), scans), labels_in_dict(inputs) if is_table else {}
    labels = {k: from_dict.get(k) or with_labels(value)[1] for k, value in inputs.items()}
    joins = {k: join for k, each in labels.items() if (join := _rows_by_id(k, each, scans))}
    for name, value in inputs.items():
        if isinstance(value, Mapping):
            inner = join_to_scans(scans, value, is_table=True)
            if inner.unmatched is not None:
                result = _with(result, name, inner.inputs, inner.scans.ids, inner.unmatched)
        elif join := joins.get(name) or _rows_like_table(name, labels, joins, scans):
            rows, ids = join
            result = _with(result, name, _repeat(as_pandas(value), rows, ids), ids, rows < 0)
    return result


def _with(joined: Joined, name: Any, value: Any, ids: Any, unmatched: Mask) -> Joined:
    unmatched = unmatched if joined.unmatched is None else unmatched | joined.unmatched
    return Joined(joined.inputs | {name: value}, replace(joined.scans, own_ids=ids), unmatched)


def _rows_by_id(name: Any, table: RowLabels, scans: RowLabels) -> tuple[Rows, Any] | None:
    """The table's row for each scan, or -1, and the scans' ids. None if no join is called for."""
    if not table.count or table.count == 1 or table.shares_index_with(scans):
        return None
    table, scans = with_shared_ids(table, scans)
    ids = table.index if table.ids is None and _index_holds_ids(table, scans) else table.ids
    if ids is None or scans.ids is None:
        return None
    keys, wanted = as_text(ids), as_text(scans.ids)
    has_as_many = table.count == scans.count
    is_reordered = has_as_many and set(keys.tolist()) == set(wanted.tolist())
    if is_reordered or not mostly_shared(keys, wanted):
        return None
    used = np.flatnonzero(keys.isin(wanted) & ~np.asarray(pd.isna(ids)))
    keys = keys[used]
    if has_as_many and not keys.is_unique:
        return None
    if not keys.is_unique:
        raise ValueError(
            f"The {table.count} rows of {name} cannot be joined to the {scans.count} curves, "
            f"because the id {keys[keys.duplicated()][0]!r} has several rows there. Keep one row "
            "for each sample, for example the mean of its repeated analyses."
        )
    return np.append(used, -1)[keys.get_indexer(wanted)], as_ids(scans.ids, len(wanted))


def _index_holds_ids(table: RowLabels, scans: RowLabels) -> bool:
    """Whether an unnamed index of whole numbers holds ids, as opposed to row numbers."""
    index = table.index
    if index is None or scans.ids is None or table.count == scans.count or is_counting(index):
        return False
    return index.min() > len(scans.ids) or set(as_text(index)) == set(as_text(scans.ids))


def _rows_like_table(
    name: Any, labels: Mapping[Any, RowLabels], joins: Mapping[Any, Any], scans: RowLabels
) -> tuple[Rows, Any] | None:
    """The join for an input without ids, such as ``lab["weight"]``, that goes with a table."""
    own = labels[name]
    for table, (rows, ids) in joins.items():
        if own.ids is not None or own.count != labels[table].count or own.shares_index_with(scans):
            continue
        if own.count == scans.count and not own.shares_index_with(labels[table]):
            raise ValueError(
                f"The rows of {table} were joined to the curves by id, and {name} has no ids that "
                "say which of the two it goes with. Index it by the samples' ids."
            )
        order = row_order(name, own, table, labels[table])
        return rows if order is None else np.append(order, -1)[rows], ids
    return None


def _repeat(value: Any, rows: Rows, ids: np.ndarray) -> Any:
    """The given rows of an input, labelled by `ids`, with missing values for each -1."""
    index = pd.Index(ids)
    if isinstance(value, FData):
        curves = value[np.maximum(rows, 0)]
        curves.data = np.where((rows < 0)[:, None], np.nan, curves.data)
        curves.metadata = None if value.metadata is None else _repeat(value.metadata, rows, ids)
        curves.id, curves.index = ids, index
        return curves
    if not isinstance(value, pd.Series | pd.DataFrame):
        value = pd.Series(value) if np.ndim(value) == 1 else pd.DataFrame(value)
    header = id_column(value) if value.ndim == 2 else None
    value = with_exact_integers(value).reset_index(drop=True).reindex(rows).set_axis(index)
    if header is None:
        return value
    value = value.reset_index(drop=True)
    is_numeric = value[header].dtype.kind in "iuf" and index.str.isdecimal().all()
    value[header] = pd.to_numeric(ids) if is_numeric else ids
    return value
