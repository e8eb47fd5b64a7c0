"""Turning what a user puts in square brackets, or beside the curves, into positions."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from fregre.numerics.arrays import Rows


def positions(key: Any, size: int, what: str) -> slice | Rows:
    """A slice, or positions from 0, for a key into `size` things called `what`."""
    if isinstance(key, slice):
        if any(isinstance(end, float) for end in (key.start, key.stop)):
            raise TypeError(
                f"Select {what} by position; got {key}. "
                "To select by grid value, use select_range(fd, low, high)."
            )
        return key
    if key is Ellipsis:
        return slice(None)
    chosen = np.asarray(key)
    if chosen.dtype == object:
        chosen = np.array(chosen.tolist())
    if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "iub"):
        raise TypeError(
            f"Select {what} with whole numbers, a slice or a mask without missing values; got "
            f"{chosen.dtype} values of shape {chosen.shape}. Scalar columns are in fd.metadata."
        )
    if chosen.dtype.kind == "b":
        if chosen.shape != (size,):
            raise IndexError(f"The mask has {chosen.size} values, but there are {size} {what}.")
        return np.flatnonzero(chosen)
    chosen = chosen.astype(np.intp).ravel()
    outside = (chosen < -size) | (chosen >= size)
    if outside.any():
        raise IndexError(
            f"Position {chosen[outside][0]} is out of range for {size} {what}, counted from 0."
        )
    chosen[chosen < 0] += size
    return slice(int(chosen[0]), int(chosen[0]) + 1) if len(chosen) == 1 else chosen


def as_ids(labels: Any, count: int) -> np.ndarray:
    """A string for each curve. A blank one becomes ``obs_`` and the number of its row."""
    if isinstance(labels, str) or not np.iterable(labels):
        labels = [labels]
    ids = np.array([as_id(label) or f"obs_{k}" for k, label in enumerate(labels, 1)], dtype=object)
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
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label).strip()
