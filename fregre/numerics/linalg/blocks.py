"""Work on curves a block of rows at a time, whether they are in memory, on disk or in Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from fregre.numerics.arrays import Array, CurveMatrix, Rows, row_slices

# Up to this size a defensive copy costs nothing that anyone would notice.
SMALL_BYTES = 2 << 20
# Up to this size in float64, a memory-mapped file is treated as an ordinary array. joblib maps
# every large argument, so the type alone does not show whether the curves fit in memory.
LOADABLE_BYTES = 500_000_000

_BLOCK_BYTES = 2 << 20
_FEWEST_BLOCK_ROWS = 512

# glibc returns freed memory to the system when that exceeds twice the largest block freed so far,
# and paging it in again can take half the time of a small fit. Freeing this block raises the limit.
np.empty(4 * SMALL_BYTES, np.uint8)


@dataclass(frozen=True)
class SomeRows:
    """Rows of a matrix in memory that are gathered a block at a time, never as a whole."""

    matrix: Array
    rows: Rows
    dtype = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.matrix.shape[1]

    @property
    def size(self) -> int:
        return len(self.rows) * self.matrix.shape[1]

    @property
    def nbytes(self) -> int:
        return self.size * self.matrix.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, block: slice | Rows) -> Array:
        return self.matrix[self.rows[block]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


def is_dask(matrix: CurveMatrix) -> bool:
    """Whether `matrix` is a Dask array, without importing Dask."""
    return type(matrix).__module__.startswith("dask.")


def is_lazy(matrix: CurveMatrix) -> bool:
    """Whether the curves live outside memory."""
    return 8 * matrix.size > LOADABLE_BYTES if isinstance(matrix, np.memmap) else is_dask(matrix)


def require_in_memory(matrix: CurveMatrix, feature: str) -> None:
    """Refuse to load lazy curves behind the user's back."""
    if is_lazy(matrix):
        rows, columns = matrix.shape
        raise ValueError(
            f"{feature} needs all curves in memory, but these {rows} x {columns} are in a "
            f"{'Dask array' if is_dask(matrix) else 'memory-mapped file'} and would take "
            f"{format_bytes(8 * rows * columns)}. Load them, or a sample of them, yourself: "
            "fdata(np.array(fd.data), fd.argvals)."
        )


def format_bytes(count: float) -> str:
    """A size in MB or GB."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices of rows that fit a processor's cache, yet are tall enough for matrix products."""
    return row_slices(max(rows, 1), max(_BLOCK_BYTES // (8 * max(columns, 1)), _FEWEST_BLOCK_ROWS))


def map_rows(function: Callable[[Array], Array], matrix: CurveMatrix, width: int) -> Array:
    """Stack `function(block)`, which has `width` columns, over float64 blocks of rows.

    `function` must not write to its block.
    """
    if is_dask(matrix):
        return map_dask_rows(function, matrix, width).compute()
    if matrix.nbytes <= SMALL_BYTES:
        return function(np.asarray(matrix, dtype=np.float64))
    stacked = np.empty((len(matrix), width))
    for rows in row_blocks(*matrix.shape):
        stacked[rows] = function(np.asarray(matrix[rows], dtype=np.float64))
    return stacked


def map_dask_rows(
    function: Callable[[Array], Array], matrix: CurveMatrix, width: int
) -> CurveMatrix:
    """`map_rows` of a Dask array, not yet computed."""
    whole_rows, mapped = matrix.rechunk({1: -1}), partial(map_rows, function, width=width)
    chunks = whole_rows.chunks[0], (width,)
    return whole_rows.map_blocks(mapped, chunks=chunks, meta=np.empty((0, 0)))


def sum_blocks(function: Callable[[Array], Array], matrix: CurveMatrix) -> Array:
    """Add up `function(block)` over float64 blocks of rows.

    `function` must return a new array and not write to its block.
    """
    if is_dask(matrix):
        import dask

        chunks = matrix.rechunk({1: -1}).to_delayed().ravel()
        parts = [dask.delayed(sum_blocks)(function, chunk) for chunk in chunks]
        # Summing in a tree frees each partial result early.
        while len(parts) > 1:
            parts = [dask.delayed(sum)(parts[i : i + 4]) for i in range(0, len(parts), 4)]
        return parts[0].compute()
    sums = (function(np.asarray(matrix[rows], np.float64)) for rows in row_blocks(*matrix.shape))
    return reduce(iadd, sums)


def is_plain(matrix: CurveMatrix) -> bool:
    """Whether `matrix` is a float64 array in memory, which BLAS can use as it is."""
    return type(matrix) is np.ndarray and matrix.dtype == np.float64


def multiply(matrix: CurveMatrix, columns: Array) -> Array:
    """`matrix @ columns` in float64, for (m, k) columns, without converting `matrix` whole."""
    if is_plain(matrix):
        return _times(matrix, columns)
    return map_rows(partial(_times, columns=columns), matrix, columns.shape[1])


def _times(block: Array, columns: Array) -> Array:
    # Callers find NaN and inf in the product, which is cheaper than scanning the curves.
    with np.errstate(invalid="ignore", over="ignore"):
        # BLAS is nearly twice as quick when the long side of the result runs along memory.
        return block @ columns if block.nbytes <= SMALL_BYTES else (columns.T @ block.T).T
