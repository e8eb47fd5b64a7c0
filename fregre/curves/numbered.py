"""A column of curves whose index 0, 1, 2, ... must not pair it with the wrong rows of a table.

pandas asks a Series to reindex itself when it is assigned to a table with another index. In a
join, and where the indexes are equal, it asks nothing. There the Series finds the table among the
arguments of the call of pandas that is reading it.
"""

import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.column import CurveArray, CurveDtype
from fregre.curves.labels import RowLabels, as_text, is_counting, labels_of
from fregre.curves.pairing import pair

_PLAIN: Any = pd.Series
_ALIGNING = {"concat", "join", "merge", "__init__", "__setitem__", "insert"}


def as_series(array: CurveArray, rows: RowLabels, name: Any) -> pd.Series:
    """The column of some curves, under their index."""
    if rows.index is not None and not is_counting(rows.index):
        return pd.Series(array, rows.index, name=name, copy=False)
    series = NumberedCurves(array, rows.index, name=name, copy=False)
    series.rows = replace(rows, columns=None)
    return series


class NumberedCurves(pd.Series):
    """Curves indexed 0, 1, 2, ..., which may be their labels or numbers that pandas made up."""

    _metadata = [*pd.Series._metadata, "rows"]  # noqa: RUF012
    rows = RowLabels(None)

    @property
    def _constructor(self) -> type:
        return NumberedCurves

    @property
    def name(self) -> Any:
        """Every join reads the name first."""
        self._check_partners()
        return _PLAIN.name.fget(self)

    @name.setter
    def name(self, value: Any) -> None:
        _PLAIN.name.fset(self, value)

    @property
    def _values(self) -> Any:
        """What a table reads in place of `reindex` if its index is equal."""
        self._check_partners()
        return _PLAIN._values.fget(self)

    def reindex(self, index: Any = None, **options: Any) -> Any:
        """What pandas calls to put a column into a table with another index."""
        self._check_partners()
        if not self._is_numbered() or not isinstance(index, pd.Index) or self._goes_by_label(index):
            return super().reindex(index, **options)
        if self.rows.index is not None or len(index) != len(self) or self._has_all(index):
            raise self._only_numbered()
        try:
            places = pair("the table", pd.Series(range(len(self)), index), self.rows).to_numpy()
        except ValueError as error:  # pandas would hide the message of a ValueError
            raise TypeError(str(error)) from None
        return pd.Series(self.array.take(np.argsort(places)), index, name=self.name)

    def _check_partners(self) -> None:
        for parts in _being_aligned():
            # pandas may be reading a copy of its argument.
            others = [p for p in parts if not (type(p) is NumberedCurves and p.rows is self.rows)]
            for other in others if len(others) < len(parts) and self._is_numbered() else ():
                if isinstance(other, pd.Series | pd.DataFrame) and len(other):
                    if not self._goes_by_label(other.index):
                        raise self._only_numbered()
                    self._check_ids(other)

    def _is_numbered(self) -> bool:
        is_whole = len(self) == self.rows.count and isinstance(self.dtype, CurveDtype)
        return is_whole and is_counting(self.index)

    def _has_all(self, index: pd.Index) -> bool:
        return index.nlevels == 1 and bool(index.isin(self.index).all())

    def _goes_by_label(self, index: pd.Index) -> bool:
        """Whether the numbers of the curves can only be meant as labels of this index."""
        if index.equals(self.index):
            return True
        all_found, as_many = self._has_all(index), len(index) == len(self)
        if self.rows.index is None:
            return all_found and not as_many
        return all_found or not as_many

    def _check_ids(self, table: Any) -> None:
        theirs = labels_of(table).own_ids if isinstance(table, pd.DataFrame) else None
        if theirs is None or self.rows.own_ids is None or not self._has_all(table.index):
            return
        theirs, ours = as_text(theirs), as_text(self.rows.own_ids)
        if theirs.isin(ours).all() and not theirs.equals(ours[table.index.to_numpy(dtype=int)]):
            raise TypeError(
                "The ids of these curves are in another order than those of the table, and pandas "
                "would pair them by row number. Index the table by its ids with set_index, and use "
                "fd.to_series(index=fd.id)."
            )

    def _only_numbered(self) -> TypeError:
        return TypeError(
            f"These {len(self)} curves are only numbered from 0, so they cannot be paired with the "
            "index of the table. If they are in its order, use fd.to_series(index=table.index). If "
            "its labels are the numbers of the curves, use fd.to_series(index=range(len(fd)))."
        )


def _being_aligned() -> Iterator[Collection[Any]]:
    """For each call of pandas that led to a method of the Series, what it pairs by index."""
    frame: Any = sys._getframe(3)
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pandas."):
        if frame.f_code.co_name in _ALIGNING:
            yield _aligned_by(frame.f_code.co_name, frame.f_locals)
        frame = frame.f_back


def _aligned_by(function: str, given: Mapping[str, Any]) -> Collection[Any]:
    parts: Any = None
    if function == "concat" and given.get("axis") in (1, "columns"):
        parts = given.get("objs")
    elif function == "join" and given.get("on") is None and given.get("how") != "cross":
        parts = given.get("self"), given.get("other")
    elif function == "merge" and given.get("left_index") and given.get("right_index"):
        parts = given.get("left"), given.get("right")
    elif function == "__init__":
        parts = given.get("data") if isinstance(given.get("data"), dict) else None
    elif function in ("__setitem__", "insert"):
        # With another index the table calls `reindex`, which can also pair by position.
        parts = given.get("self"), given.get("value")
        parts = parts if _have_one_index(*parts) else None
    if isinstance(parts, Mapping):
        return parts.values()
    return parts if isinstance(parts, list | tuple) else ()


def _have_one_index(table: Any, column: Any) -> bool:
    are_pandas = isinstance(table, pd.DataFrame) and isinstance(column, pd.Series)
    return are_pandas and table.index.equals(column.index)
