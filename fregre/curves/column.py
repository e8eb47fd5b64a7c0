"""Curves as one column of a DataFrame."""

import json
import re
from collections.abc import Callable, Sequence
from functools import total_ordering
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype, register_extension_dtype, take
from pandas.api.indexers import check_array_indexer
from pandas.api.types import is_integer, is_scalar, pandas_dtype

from fregre.curves.grids import as_grid, column_order, describe_grid
from fregre.numerics.arrays import Array, Mask

_TEXT_PREFIX = "curve "
_FIELD = re.compile(r"-?\d[\d.]*(e[+-]\d+)?")
# Arrow reads a folder with the fields of its first file. This field reveals a longer grid.
_COUNT_FIELD = "n_points"

# For each step such as msc that corrected some curves: its name, and its reference curve in
# ascending order of the grid.
References = tuple[tuple[str, Array], ...]


def merge_references(parts: Sequence[Any]) -> References:
    """The references of several sets of curves, without repeats."""
    pairs = (pair for part in parts for pair in part.references)
    return tuple({(step, curve.tobytes()): (step, curve) for step, curve in pairs}.values())


@total_ordering
class Curve:
    """One cell of a column of curves: `data` on the grid `argvals`. Cells sort as tuples do."""

    def __init__(self, data: Array, argvals: Array) -> None:
        self.data, self.argvals = data, argvals

    def __repr__(self) -> str:
        return f"[{self.data[0]:.4g}, ..., {self.data[-1]:.4g}]"

    def __str__(self) -> str:
        # to_csv writes this text. It holds every digit, so that fdata can read it back.
        pairs = zip(self.argvals.tolist(), self.data.tolist(), strict=True)
        return _TEXT_PREFIX + " ".join(f"{point}={value}" for point, value in pairs)

    def _key(self) -> tuple[bytes, bytes]:
        return self.argvals.tobytes(), np.where(np.isnan(self.data), np.nan, self.data).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Curve) and self._key() == other._key()

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, Curve):
            return NotImplemented
        return np.nan_to_num(self.data).tolist() < np.nan_to_num(other.data).tolist()

    def __hash__(self) -> int:
        return hash(self._key())


def _is_curve(cell: Any) -> bool:
    if isinstance(cell, dict):  # as Arrow and Polars hand over a cell of a Parquet file
        return bool(cell) and all(_FIELD.fullmatch(str(k)) or k == _COUNT_FIELD for k in cell)
    return isinstance(cell, Curve) or (isinstance(cell, str) and cell.startswith(_TEXT_PREFIX))


def holds_curves(column: pd.Series) -> bool:
    """Whether a column has curves in its cells, as objects or as the text that to_csv wrote."""
    if isinstance(column.dtype, CurveDtype):
        return True
    if column.dtype.kind != "O":
        return False
    first = column.array[0] if isinstance(column, pd.Series) and len(column) else None
    if _is_missing(first):
        first = next((cell for cell in column if not _is_missing(cell)), None)
    return _is_curve(first) and (not isinstance(first, str) or "=" in first)


def is_list_of_cells(cells: Any) -> bool:
    """Whether `cells` is a column of curves turned into a list or a vector of objects."""
    if isinstance(cells, list | tuple) or (isinstance(cells, np.ndarray) and cells.ndim == 1):
        return isinstance(next((cell for cell in cells if not _is_missing(cell)), None), Curve)
    return False


def _is_missing(cell: Any) -> bool:
    return is_scalar(cell) and pd.isna(cell)


def _as_curve(cell: Any) -> Curve:
    if not _is_curve(cell):
        raise TypeError(f"A column of curves cannot hold {cell!r:.60}. Use fd.to_series().")
    if isinstance(cell, Curve):
        return cell
    if isinstance(cell, dict):
        points = {key: value for key, value in cell.items() if key != _COUNT_FIELD}
        # Some versions of Polars hand over a missing curve with all of its fields missing.
        if pd.notna(cell.get(_COUNT_FIELD)):
            _require_own_grid(cell[_COUNT_FIELD] == len(points) and None not in points.values())
        return Curve(np.array(list(points.values()), dtype=float), as_grid(list(points)))
    numbers = np.array(cell.removeprefix(_TEXT_PREFIX).replace("=", " ").split(), dtype=float)
    return Curve(numbers[1::2], as_grid(numbers[::2]))


def _require_own_grid(is_own: bool) -> None:
    if not is_own:
        raise ValueError(
            "The Parquet files hold curves on different grids, and were all read with the grid of "
            "the first. Read each file by itself, and bring the curves onto one grid with "
            "fd.resample(grid) before you join the tables."
        )


@register_extension_dtype
class CurveDtype(ExtensionDtype):
    """Curves on one grid. When columns on different grids are stacked, each cell keeps its grid."""

    type = Curve
    na_value = np.nan
    _metadata = ("_grid_bytes",)

    def __init__(self, grid: Array) -> None:
        self._grid_bytes = grid.tobytes()

    @property
    def grid(self) -> Array:
        return np.frombuffer(self._grid_bytes)

    @property
    def name(self) -> str:
        return f"curves[{len(self.grid)}]"

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def construct_array_type(cls) -> Any:
        return CurveArray

    @classmethod
    def construct_from_string(cls, string: str) -> "CurveDtype":
        """A name gives only the number of points, and so stands for any grid of that many."""
        if not isinstance(string, str):
            raise TypeError(f"'construct_from_string' expects a string, got {type(string)}")
        if not (match := re.fullmatch(r"curves\[([1-9]\d{0,6})\]", string)):
            raise TypeError(f"Cannot construct a 'CurveDtype' from '{string}'")
        return cls(np.full(int(match[1]), np.nan))

    @property
    def is_open(self) -> bool:
        """Whether it was made from a name, without a grid."""
        return bool(np.isnan(self.grid[0]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CurveDtype):
            return isinstance(other, str) and other == self.name
        same_grid = self._grid_bytes == other._grid_bytes
        return same_grid or (self.name == other.name and (self.is_open or other.is_open))

    def __hash__(self) -> int:
        return hash(self.name)

    def _get_common_dtype(self, dtypes: list[Any]) -> "CurveDtype | None":
        alike = (
            isinstance(d, CurveDtype) and column_order(d.grid, self.grid) is not None
            for d in dtypes
        )
        return self if all(alike) else None

    def __from_arrow__(self, array: Any) -> "CurveArray":
        fields = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
        counts = fields.pop(_COUNT_FIELD).unique().to_pylist() if _COUNT_FIELD in fields else []
        # A missing point is written as NaN, so a null is a point that some file did not have.
        has_all = all(field.null_count == array.null_count for field in fields.values())
        _require_own_grid(has_all and set(counts) <= {None, len(fields)})
        columns = [field.to_numpy(zero_copy_only=False) for field in fields.values()]
        grid = as_grid(list(fields))
        names = json.loads((array.type[0].metadata or {}).get(b"names", "null"))
        return CurveArray(np.column_stack(columns).astype(np.float64), CurveDtype(grid), names)


class CurveArray(ExtensionArray):
    """A matrix that pandas sees as a vector of curves. A row of only NaN is a missing curve."""

    _readonly = False  # pandas sets it on what Series.values returns

    references: References = ()
    # The id of each curve, or None. They reveal a column that was put beside the wrong rows.
    ids: np.ndarray | None = None

    def __init__(self, matrix: Array, dtype: CurveDtype, names: Any, references: Any = ()) -> None:
        self.matrix, self._dtype, self.names, self.references = matrix, dtype, names, references

    def _like(self, matrix: Array, rows: Any = None) -> "CurveArray":
        """Other curves on this grid. If they are some `rows` of this array, they keep their ids."""
        result = CurveArray(matrix, self._dtype, self.names, self.references)
        result.ids = None if rows is None or self.ids is None else self.ids[rows]
        return result

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> "CurveArray":
        dtype = None if dtype is None else pandas_dtype(dtype)
        if isinstance(scalars, CurveArray) and dtype in (None, scalars.dtype):
            return scalars.copy() if copy else scalars
        curves = {row: _as_curve(cell) for row, cell in enumerate(scalars) if not _is_missing(cell)}
        if dtype is None or dtype.is_open:
            if not curves:
                raise ValueError("A column of curves needs at least one curve to know its grid.")
            dtype = CurveDtype(next(iter(curves.values())).argvals)
        matrix = np.full((len(scalars), len(dtype.grid)), np.nan)
        for row, curve in curves.items():
            order = column_order(curve.argvals, dtype.grid)
            if order is None:
                raise ValueError(
                    f"The column mixes grids: row {row} has {describe_grid(curve.argvals)}, "
                    f"others {describe_grid(dtype.grid)}. Bring the curves onto one grid with "
                    "fd.resample(grid) before you join the tables."
                )
            matrix[row] = curve.data[order]
        return cls(matrix, dtype, None)

    @classmethod
    def _from_sequence_of_strings(cls, strings: Any, *, dtype: Any, copy: bool = False) -> Any:
        return cls._from_sequence(strings, dtype=dtype)

    @classmethod
    def _from_factorized(cls, values: Any, original: "CurveArray") -> "CurveArray":
        return original._like(original._rows_of(values))

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence["CurveArray"]) -> "CurveArray":
        first, matrix = to_concat[0], np.concatenate([part.matrix for part in to_concat])
        result = cls(matrix, first.dtype, first.names, merge_references(to_concat))
        ids = [part.ids for part in to_concat if part.ids is not None]
        result.ids = np.concatenate(ids) if len(ids) == len(to_concat) else None
        return result

    def _rows_of(self, cells: Any) -> Array:
        """One cell or several as a matrix on this grid."""
        single = isinstance(cells, Curve) or is_scalar(cells)
        return self._from_sequence([cells] if single else cells, dtype=self._dtype).matrix

    @property
    def dtype(self) -> CurveDtype:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            key = next((part for part in key if part is not Ellipsis), slice(None))
        if not is_integer(key):
            rows = check_array_indexer(self, key)
            part = self._like(self.matrix[rows], rows)
            part._readonly = self._readonly and isinstance(key, slice)
            return part
        row = self.matrix[key]
        return np.nan if np.isnan(row).all() else Curve(row.copy(), self._dtype.grid)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        self.matrix[check_array_indexer(self, key)] = self._rows_of(value)
        self.ids = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if dtype is not None and np.dtype(dtype).kind in "fiu":
            raise TypeError("A column of curves is not numeric. Use fdata(column).data.")
        if copy is False:
            raise ValueError("The cells of a column of curves are made on demand, never shared.")
        return np.fromiter(self, dtype=object, count=len(self))

    def __arrow_array__(self, type: Any = None) -> Any:
        """A struct with a field for each grid value, which any reader of Parquet can unpack."""
        import pyarrow

        fields = [pyarrow.field(repr(point), "float64") for point in self._dtype.grid.tolist()]
        fields[0] = fields[0].with_metadata({"names": json.dumps(self.names)})
        columns = list(map(pyarrow.array, np.ascontiguousarray(self.matrix.T)))
        fields.append(pyarrow.field(_COUNT_FIELD, "int64"))
        columns.append(pyarrow.array(np.full(len(self), len(columns), dtype=np.int64)))
        mask = pyarrow.array(self.isna())
        return pyarrow.StructArray.from_arrays(columns, fields=fields, mask=mask)

    def __contains__(self, item: object) -> bool:
        if isinstance(item, float) and np.isnan(item):
            return bool(self.isna().any())
        return isinstance(item, Curve) and any(item == cell for cell in self)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, pd.Series | pd.Index | pd.DataFrame):
            return NotImplemented
        return np.asarray(self) == other

    def isna(self) -> Mask:
        missing = np.isnan(self.matrix[:, 0])
        missing[missing] = np.isnan(self.matrix[missing]).all(axis=1)
        return missing

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Any:
        rows = take(np.arange(len(self)), indices, allow_fill=allow_fill, fill_value=-1)
        if (rows >= 0).all():
            return self._like(self.matrix[rows], rows)
        matrix = np.repeat(self._rows_of(fill_value), len(rows), axis=0)
        matrix[rows >= 0] = self.matrix[rows[rows >= 0]]
        return self._like(matrix)

    def copy(self) -> "CurveArray":
        return self._like(self.matrix.copy(), slice(None))

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        if pandas_dtype(dtype) == np.dtype(str):
            return np.array([str(cell) for cell in self])
        return super().astype(dtype, copy)

    def value_counts(self, dropna: bool = True) -> pd.Series:
        counts = pd.Series(np.asarray(self)).value_counts(sort=False, dropna=dropna)
        return counts.set_axis(pd.Index(self._like(self._rows_of(counts.index))))

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return repr
