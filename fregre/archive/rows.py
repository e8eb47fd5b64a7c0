"""The rows of a fit, with their labels. ``data=False`` leaves them out."""

from functools import partial
from typing import Any

import pandas as pd

from fregre.archive.container import require_size
from fregre.core.calibration import Calibration
from fregre.core.saved import from_state, to_state
from fregre.core.training import Training
from fregre.curves.labels import RowLabels
from fregre.design.data import Call, Data, Samples
from fregre.design.layout import Layout
from fregre.design.states import State, shaped
from fregre.design.stored_labels import restore_index, store_index


def rows_state(fit: Training[Any]) -> State:
    require_size(sum(curves.nbytes for curves in fit.call.data.curves))
    samples, call = fit.samples, fit.call
    labels = samples.labels or RowLabels(len(samples))
    return {
        **to_state(samples.data),
        "complete": samples.complete,
        "index": store_index(samples.index),
        "ids": store_index(samples.own_ids() if samples.own_ids else None),
        "pairing": {
            "index": store_index(labels.index),
            "ids": _column_state(labels.own_ids),
            "from_metadata": labels.borrowed,
        },
        "group_labels": _column_state(call.group_labels),
        "groups_were_found": call.found_groups,
        "groups_are_blocks": call.in_blocks,
        "rows_are_independent": call.rows_are_independent,
        "origins": list(call.origins.items()),
    }


def _column_state(cells: Any) -> State | None:
    return None if cells is None else store_index(pd.Index(cells, cells.dtype, tupleize_cols=False))


def _restore_column(state: State | None, count: int) -> Any:
    index = restore_index(state, count)
    return None if index is None else index.to_numpy()


def restore_call(state: State, calibration: Calibration, layout: Layout) -> Call:
    data, complete, pairing = from_state(Data, state), state["complete"], state["pairing"]
    shaped(data.y, len(data))
    for rows, mean in zip((*data.curves, data.scalars), _blocks(calibration), strict=True):
        shaped(rows, None, mean.shape[1], kinds="biuf")
    if complete is not None and shaped(complete, None, kinds="b").sum() != len(data):
        raise ValueError("its row labels do not match its rows")
    count = len(data if complete is None else complete)
    ids = restore_index(state["ids"], count)
    labels = RowLabels(
        count,
        restore_index(pairing["index"], count),
        _restore_column(pairing["ids"], count),
        bool(pairing["from_metadata"]),
    )
    own_ids = None if ids is None else partial(pd.Index.copy, ids)
    return Call(
        layout,
        Samples(data, complete, restore_index(state["index"], count), own_ids, labels),
        calibration.reader,
        calibration.response,
        calibration.formula,
        origins=dict(state["origins"]),
        group_labels=_restore_column(state["group_labels"], len(data)),
        found_groups=bool(state["groups_were_found"]),
        in_blocks=bool(state.get("groups_are_blocks")),
        rows_are_independent=bool(state.get("rows_are_independent")),
    )


def _blocks(calibration: Calibration) -> tuple[Any, ...]:
    return *calibration.mean_row.curves, calibration.mean_row.scalars
