"""Row labels and table cells in a file, with their types. Text is never parsed as anything else."""

import contextlib
import datetime
import decimal
import pathlib
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

State = dict[str, Any]


def _period(text: str) -> pd.Period:
    frequency, ordinal = text.split()
    return pd.Period(ordinal=int(ordinal), freq=frequency)


# The labels that JSON lacks: their type, and their way to text and back. Subclasses come first.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "na": (type(pd.NA), str, lambda text: pd.NA),
    "nat": (type(pd.NaT), str, lambda text: pd.NaT),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    "period": (pd.Period, lambda value: f"{value.freqstr} {value.ordinal}", _period),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "path": (pathlib.PurePath, pathlib.PurePath.as_posix, pathlib.Path),
}
_NULLABLE = (
    "string",
    "boolean",
    "Float32",
    "Float64",
    *(f"{u}Int{8 << k}" for u in ("", "U") for k in range(4)),
)
_TIME_UNITS = ("s", "ms", "us", "ns")


def store_label(label: Any) -> Any:
    """One label or cell."""
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if isinstance(label, str | int | float | None):
        return label
    if isinstance(label, pd.Interval):
        return {"kind": "interval", "parts": store_label((label.left, label.right, label.closed))}
    if isinstance(label, tuple):
        return [store_label(part) for part in label]
    for kind, (cls, spell, _) in _AS_TEXT.items():
        if isinstance(label, cls):
            return {"kind": kind, "text": spell(label)}
    raise ValueError(
        f"The label {label!r:.60} is a {type(label).__name__}, which cannot be saved. Label the "
        "rows with text or numbers, or save with data=False."
    )


def restore_label(state: Any) -> Any:
    if isinstance(state, list):
        return tuple(map(restore_label, state))
    if not isinstance(state, dict):
        return state
    if state["kind"] == "interval":
        return pd.Interval(*restore_label(state["parts"]))
    return _AS_TEXT[state["kind"]][2](state["text"])


def store_index(index: pd.Index | None) -> State | None:
    """An index, or a column made into one."""
    return None if index is None else {**_values(index), "name": store_label(index.name)}


def _values(index: Any) -> State:
    if isinstance(index, pd.RangeIndex):
        return {"kind": "range", "start": index.start, "step": index.step, "count": len(index)}
    if isinstance(index, pd.MultiIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        return {"kind": "levels", "levels": [store_index(level) for level in levels]}
    if isinstance(index, pd.CategoricalIndex):
        coding = {"categories": store_index(index.categories), "ordered": bool(index.ordered)}
        return {"kind": "categories", "values": index.codes, **coding}
    if isinstance(index, pd.IntervalIndex):
        ends = {"left": store_index(index.left), "right": store_index(index.right)}
        return {"kind": "intervals", "closed": index.closed, **ends}
    if isinstance(index, pd.PeriodIndex):
        return {"kind": "periods", "values": index.asi8, "frequency": index.freqstr}
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        kind = "times" if isinstance(index, pd.DatetimeIndex) else "durations"
        state = {"kind": kind, "values": index.asi8, "unit": index.unit, "step": index.freqstr}
        return state | {"zone": _zone(getattr(index, "tz", None))}
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biuf":
        return {"kind": "numbers", "values": index.to_numpy()}
    name = str(index.dtype)
    dtype = name if name in (*_NULLABLE, "str") else None
    return {"kind": "labels", "values": [store_label(label) for label in index], "dtype": dtype}


def _zone(zone: Any) -> str | int | None:
    """A name in the time zone database, else seconds east of Greenwich."""
    if zone is None or (name := getattr(zone, "key", getattr(zone, "zone", None))):
        return zone and name
    return int((zone.utcoffset(None) or datetime.timedelta()).total_seconds())


def restore_index(state: State | None, count: int | None = None) -> pd.Index | None:
    """The index that was stored, which must have `count` labels if that is given."""
    if state is None:
        return None
    if state["kind"] == "range" and count not in (None, state["count"]):
        raise ValueError("its row labels do not match its rows")
    index = _RESTORE[state["kind"]](state)
    if count not in (None, len(index)):
        raise ValueError("its row labels do not match its rows")
    return index if state["kind"] == "levels" else index.rename(restore_label(state["name"]))


def _times(state: State) -> pd.Index:
    code, zone = "M" if state["kind"] == "times" else "m", state["zone"]
    unit = _TIME_UNITS[_TIME_UNITS.index(state["unit"])]
    index = pd.Index(state["values"].astype(np.int64).view(f"{code}8[{unit}]"))
    if isinstance(zone, str):
        from zoneinfo import ZoneInfo

        # pandas would open any file that a name such as "dateutil/..." points to.
        index = index.tz_localize("UTC").tz_convert(ZoneInfo(zone).key)
    elif zone is not None:
        index = index.tz_localize("UTC").tz_convert(
            datetime.timezone(datetime.timedelta(seconds=zone))
        )
    # The name of a step leaves out its holidays, and pandas has changed some of the names.
    with contextlib.suppress(ValueError):
        return type(index)(index, freq=state["step"])
    return index


def _labels(state: State) -> pd.Index:
    labels, dtype = list(map(restore_label, state["values"])), state["dtype"]
    # "str" is what pandas 3 makes of text by itself; pandas 2 would turn a missing label to "nan".
    dtype = None if dtype == "str" else dtype if dtype in _NULLABLE else object
    return pd.Index(labels, dtype=dtype, tupleize_cols=False)


def _stored(state: State) -> pd.Index:
    """A part of an index. A range can declare any length, so it must be a modest one."""
    if state["kind"] == "range" and state["count"] > 1 << 24:
        raise ValueError("its row labels do not match its rows")
    return restore_index(state)


_RESTORE: dict[str, Callable[[State], Any]] = {
    "range": lambda s: pd.RangeIndex(s["start"], s["start"] + s["step"] * s["count"], s["step"]),
    "numbers": lambda s: pd.Index(s["values"]),
    "labels": _labels,
    "levels": lambda s: pd.MultiIndex.from_arrays([_stored(level) for level in s["levels"]]),
    "categories": lambda s: pd.CategoricalIndex(
        pd.Categorical.from_codes(s["values"], _stored(s["categories"]), s["ordered"])
    ),
    "intervals": lambda s: pd.IntervalIndex.from_arrays(
        _stored(s["left"]), _stored(s["right"]), s["closed"]
    ),
    "periods": lambda s: pd.PeriodIndex.from_ordinals(s["values"], freq=s["frequency"]),
    "times": _times,
    "durations": _times,
}


def store_table(table: pd.DataFrame) -> State:
    """A small table, cell by cell."""
    columns = [[store_label(cell) for cell in column] for _, column in table.items()]
    return {"index": store_index(table.index), "headers": list(table.columns), "columns": columns}


def restore_table(state: State) -> pd.DataFrame:
    columns = {j: list(map(restore_label, cells)) for j, cells in enumerate(state["columns"])}
    table = pd.DataFrame(columns).set_axis(state["headers"], axis=1)
    return table.set_axis(restore_index(state["index"], len(table)))
