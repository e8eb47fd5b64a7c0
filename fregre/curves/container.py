"""FData: curves on a shared grid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.grids import as_grid
from fregre.curves.selection import aligned, positions
from fregre.curves.storage import column_means, take
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.blocks import is_dask, require_in_memory

DEFAULT_NAMES = {"main": "", "xlab": "t", "ylab": "X(t)"}


class FData:
    """Curves on a shared grid. Make one with `fdata`: this constructor checks nothing.

    ``fd[rows]`` and ``fd[rows, columns]`` select by position from 0, with numbers, slices or
    masks, and always return an `FData`.

    Attributes
    ----------
    data : array of shape (n, m)
        A row per curve.
    argvals : ndarray of shape (m,)
        The grid, in the order of the columns.
    rangeval : ndarray of shape (2,)
        The domain: by default the smallest and the largest grid value.
    names : dict
        Labels for plots: ``main``, ``xlab`` and ``ylab``.
    fdata2d : bool
        Always false.
    id : ndarray of n strings
        The table's row names, else ``obs_1``, ``obs_2`` and so on.
    metadata : DataFrame of n rows, or None
        Scalar columns that travel with the curves.
    index : pandas.Index or None
        The row index of the pandas object that the curves came from.

    Examples
    --------
    >>> from fregre import fdata
    >>> fd = fdata([[1, 2, 4], [3, 4, 8]], argvals=[900, 910, 920])
    >>> fd[1, 1:].data
    array([[4., 8.]])
    """

    fdata2d = False

    def __init__(
        self,
        data: CurveMatrix,
        argvals: Array,
        rangeval: Array | None = None,
        names: dict[str, str] | None = None,
        id: Any = None,
        metadata: pd.DataFrame | None = None,
        index: pd.Index | None = None,
    ) -> None:
        self.data = data
        self.argvals = argvals
        self.names = dict(DEFAULT_NAMES if names is None else names)
        self.metadata = metadata
        self.index = index
        self._rangeval = rangeval
        # Row numbers from 0 stand for the default ids, which are spelled out on first use.
        self._ids = range(data.shape[0]) if id is None else id

    @property
    def rangeval(self) -> Array:
        if self._rangeval is None:
            return np.array([self.argvals.min(), self.argvals.max()])
        return self._rangeval

    @property
    def id(self) -> np.ndarray:
        ids = self._ids
        if isinstance(ids, range) or ids.dtype != object:
            self._ids = np.array([f"obs_{row + 1}" for row in ids], dtype=object)
        return self._ids

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of curves and of grid points."""
        return self.data.shape

    def __len__(self) -> int:
        return self.data.shape[0]

    def __iter__(self) -> Iterator["FData"]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if is_dask(self.data):
            require_in_memory(self.data, "Conversion to a NumPy array")
        return np.array(self.data, dtype=dtype, copy=copy)

    def _row_labels(self) -> pd.Index | None:
        if self.index is None and self.metadata is not None:
            return self.metadata.index
        return self.index

    def __getitem__(self, key: Any) -> "FData":
        if isinstance(key, tuple) and len(key) != 2:
            raise IndexError(f"Use fd[rows] or fd[rows, columns]; got {len(key)} indices.")
        row_key, column_key = key if isinstance(key, tuple) else (key, slice(None))
        labels = self._row_labels()
        if isinstance(row_key, pd.Series) and row_key.dtype.kind == "b" and labels is not None:
            row_key = aligned(row_key, labels, "the mask")
        rows = positions(row_key, len(self), "curves")
        columns = positions(column_key, len(self.argvals), "grid points")
        grid = as_grid(self.argvals[columns], "The selection of columns")
        ids = self._ids
        if isinstance(ids, range) and not isinstance(rows, slice):
            ids = ids.start + ids.step * rows
        else:
            ids = ids[rows]
        return FData(
            take(self.data, rows, columns),
            grid,
            None,
            self.names,
            ids,
            None if self.metadata is None else self.metadata.iloc[rows].copy(),
            None if self.index is None else self.index[rows],
        )

    def _with_values(self, data: CurveMatrix, grid: Array | None = None) -> "FData":
        """The same samples with other values, on the same grid unless one is given."""
        return FData(
            data,
            self.argvals.copy() if grid is None else grid,
            self._rangeval if grid is None else None,
            self.names,
            self._ids,
            None if self.metadata is None else self.metadata.copy(),
            self.index,
        )

    def mean(self) -> "FData":
        """The mean curve, as an `FData` of one row. See `fregre.mean`."""
        names = {**self.names, "main": "Mean curve"}
        return FData(column_means(self.data)[None, :], self.argvals.copy(), self._rangeval, names)
