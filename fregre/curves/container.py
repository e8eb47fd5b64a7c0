"""FData: curves on a shared grid."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.curves.arithmetic import Arithmetic, in_grid_order, require_same_order
from fregre.curves.column import CurveArray, CurveDtype, References, merge_references
from fregre.curves.filters import Filter, difference_filter, interpolation_filter
from fregre.curves.frames import as_series, long_frame, wide_frame
from fregre.curves.grids import as_grid, require_column_order
from fregre.curves.labels import as_ids, id_column, labels_of
from fregre.curves.pairing import pair
from fregre.curves.printouts import CurveSummary, outline, summarise
from fregre.curves.storage import column_means, in_memory, positions, take, transform
from fregre.display.report import Facts, Printable, Report
from fregre.numerics.arrays import Array, CurveMatrix
from fregre.numerics.linalg.blocks import is_dask, require_in_memory
from fregre.numerics.quadrature import grid_segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_NAMES = {"main": "", "xlab": "t", "ylab": "X(t)"}


class FData(Arithmetic, Printable):
    """Curves on a shared grid. Make one with `fdata`: this constructor checks nothing.

    ``fd[rows]`` and ``fd[rows, columns]`` select by position from 0, with numbers, slices or
    masks, and always return an `FData`. So do arithmetic and functions such as ``np.log``.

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
        The table's ids or row names, else ``obs_1``, ``obs_2`` and so on.
    metadata : DataFrame of n rows, or None
        Scalar columns that travel with the curves.
    index : pandas.Index or None
        The row index of the pandas object that the curves came from.
    origin : str or None
        Which columns of a table were taken as the curves.
    references : tuple
        The reference curves that `msc`, `emsc` and `fdata_cen` used on these curves.
    quadrature : ndarray of shape (m,), or None
        The integration weights of the fit, if this is its β(t). None stands for Simpson's rule.

    Examples
    --------
    >>> from fregre import fdata
    >>> fd = fdata([[1, 2, 4], [3, 4, 8]], argvals=[900, 910, 920])
    >>> fd[1, 1:].data
    array([[4., 8.]])
    """

    fdata2d = False
    origin: str | None = None
    references: References = ()
    quadrature: Array | None = None

    def __init__(
        self,
        data: CurveMatrix,
        argvals: Array,
        rangeval: Array | None = None,
        names: dict[str, str] | None = None,
        id: Any = None,
        metadata: pd.DataFrame | None = None,
        index: pd.Index | None = None,
        origin: str | None = None,
        references: References = (),
        quadrature: Array | None = None,
    ) -> None:
        self.data = data
        self.argvals = argvals
        self.names = dict(DEFAULT_NAMES if names is None else names)
        self.metadata = metadata
        self.index = index
        self.origin, self.references, self.quadrature = origin, references, quadrature
        self._rangeval = rangeval
        # An array of strings; or, for the default ids, a range or Index of row numbers from 0.
        self._ids = range(data.shape[0]) if id is None else id
        self._spelled_ids: np.ndarray | None = None

    @property
    def rangeval(self) -> Array:
        if self._rangeval is None:
            return np.array([self.argvals.min(), self.argvals.max()])
        return self._rangeval

    @property
    def id(self) -> np.ndarray:
        if isinstance(self._ids, np.ndarray):
            return self._ids
        if self._spelled_ids is None:
            self._spelled_ids = np.array([f"obs_{row + 1}" for row in self._ids], dtype=object)
        return self._spelled_ids

    @id.setter
    def id(self, labels: Any) -> None:
        self._ids = as_ids(labels, len(self))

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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(output, FData) for output in options.get("out", ())):
            return NotImplemented
        arrays = [self._operand(value) for value in inputs]
        result = getattr(ufunc, method)(*arrays, **options)
        operands = [value for value in inputs if isinstance(value, FData)]
        longest = max(operands, key=len)
        is_curves = getattr(result, "shape", None) == longest.shape and result.dtype.kind == "f"
        if is_curves and method == "__call__" and ufunc.signature is None:
            result = longest._with_values(result, None if longest is self else self.argvals.copy())
            result.references = merge_references(operands)
            result.quadrature = own_quadrature(operands, self.argvals)
        return result

    def _operand(self, value: Any) -> Any:
        if isinstance(value, pd.Series | pd.DataFrame):
            return in_grid_order(value, self.argvals)
        if not isinstance(value, FData):
            return value
        if value is not self:
            require_same_order(self._ids, value._ids)
        order = require_column_order(value.argvals, self.argvals, "The second operand")
        if is_dask(value.data):
            return value.data[:, order].astype(np.float64)
        return in_memory(value.data, "Arithmetic")[:, order]

    def _row_labels(self) -> pd.Index | None:
        if self.index is None and self.metadata is not None:
            return self.metadata.index
        return self.index

    def _paired(self, name: str, values: pd.Series) -> pd.Series:
        """A value for each curve. Here the index of the metadata counts as that of the curves."""
        return pair(name, values, replace(labels_of(self), borrowed=False))

    def __getitem__(self, key: Any) -> "FData":
        if isinstance(key, tuple) and len(key) != 2:
            raise IndexError(f"Use fd[rows] or fd[rows, columns]; got {len(key)} indices.")
        row_key, column_key = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(row_key, pd.Series) and row_key.dtype.kind == "b":
            row_key = self._paired("the mask", row_key)
        rows = positions(row_key, len(self), "curves")
        columns = positions(column_key, len(self.argvals), "grid points")
        grid = as_grid(self.argvals[columns], "The selection of columns")
        weights = self.quadrature if len(grid) == len(self.argvals) else None
        ids = self._ids
        if isinstance(ids, range) and not isinstance(rows, slice):
            ids = pd.Index(ids.start + ids.step * rows)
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
            self.origin,
            self.references,
            None if weights is None else weights[columns],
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
            self.origin,
            self.references,
            self.quadrature if grid is None else None,
        )

    def with_quadrature(self, weights: Array) -> "FData":
        """The same curves, to be integrated with these weights, one for each grid point."""
        result = self._with_values(self.data)
        result.quadrature = weights
        return result

    def _filtered(self, function: Filter, grid: Array | None = None) -> "FData":
        width = len(self.argvals if grid is None else grid)
        return self._with_values(transform(function, self.data, width), grid)

    def mean(self) -> "FData":
        """The mean curve, as an `FData` of one row. See `fregre.mean`."""
        names = {**self.names, "main": "Mean curve"}
        return FData(column_means(self.data)[None, :], self.argvals.copy(), self._rangeval, names)

    def deriv(self, nderiv: int = 1) -> "FData":
        """Derivatives of order `nderiv` by central differences. See `fregre.deriv`."""
        order = whole_number("nderiv", nderiv, 0)
        return self._filtered(difference_filter(self.argvals, order)) if order else self[:]

    def resample(self, grid: Any, *, across_gaps: bool = False) -> "FData":
        """The curves on another grid, by linear interpolation.

        A point less than one step outside the measured range takes the nearest value, with a
        warning. One further out is an error, and so is one in a gap unless `across_gaps` is true.

        Examples
        --------
        >>> from fregre import fdata
        >>> fdata([0, 10, 30], argvals=[1, 2, 3]).resample([1.5, 2.5]).data
        array([[ 5., 20.]])
        """
        target = as_grid(grid.argvals if isinstance(grid, FData) else grid, "grid")
        return self._filtered(interpolation_filter(self.argvals, target, across_gaps), target)

    def to_series(self, name: Any = None, *, index: Any = None) -> pd.Series:
        """The curves as one column for a DataFrame.

        pandas pairs rows by label. The Series has the index of the table that the curves or their
        metadata came from; pass ``index=df.index`` to pair by position. Curves without either
        are numbered from 0, and pandas pairs them by those numbers. If you assign them to a table
        that has as many rows but other labels, as after a filter, they pair by id or by position.

        Examples
        --------
        >>> from fregre import datasets
        >>> meat = datasets.load_tecator()
        >>> meat.metadata[["fat"]].assign(spectra=meat.to_series()).head(1)
            fat              spectra
        0  22.5  [2.618, ..., 2.819]
        """
        values = np.array(in_memory(self.data, "to_series"))
        array = CurveArray(values, CurveDtype(self.argvals), dict(self.names), self.references)
        rows = labels_of(self)
        array.ids = None if rows.ids is None else as_ids(rows.ids, len(self))
        if index is not None:
            return pd.Series(array, index, name=name, copy=False)
        return as_series(array, rows, name)

    def to_frame(self, *, long: bool = False) -> pd.DataFrame:
        """A table that `fdata` reads back: the metadata, then a column per grid value.

        With `long`, a row per curve and grid point instead: id, t, value and the metadata.

        Examples
        --------
        >>> from fregre import fdata
        >>> fdata([[1, 2]], argvals=[900, 910], metadata={"fat": [22.5]}).to_frame()
            fat  900.0  910.0
        0  22.5    1.0    2.0
        """
        values, metadata = in_memory(self.data, "to_frame"), self.metadata
        scalars = pd.DataFrame() if metadata is None else metadata
        header = id_column(scalars)
        in_column = header is not None and (as_ids(scalars[header], len(self)) == self.id).all()
        if long:
            ids = self.id
            if in_column and header != "id" and len(set(ids)) < len(ids):
                ids = as_ids([None] * len(ids), len(ids))  # Each replicate needs an id of its own.
            return long_frame(values, self.argvals, metadata, ids)
        index = self._row_labels()
        if isinstance(self._ids, np.ndarray):
            if self.index is None:
                index = pd.Index(self._ids)
            elif not in_column and (as_ids(self.index, len(self)) != self._ids).any():
                metadata = pd.DataFrame(index=index) if metadata is None else metadata
                metadata = metadata if "id" in metadata else metadata.assign(id=self._ids)
        index = pd.Index(self._ids) if index is None else index
        return wide_frame(values, self.argvals, metadata, index)

    def _outline(self) -> dict[str, Any]:
        return outline(len(self), self.argvals, self.rangeval, self.metadata)

    def _report(self) -> Report:
        return Report("Functional data object", [Facts(self._outline())])

    def summary(self) -> CurveSummary:
        """Counts, the range, mean and SD of all values, and a line per metadata column.

        Examples
        --------
        >>> from fregre import fdata
        >>> fdata([[1, 2], [3, 6]]).summary().mean
        3.0
        """
        return summarise(self.data, self._outline(), self.metadata)

    def plot(
        self,
        color: Any = None,
        alpha: float | None = None,
        show_mean: bool = False,
        show_ci: bool = False,
        ci_level: float = 0.90,
        palette: Any = None,
        *,
        main: str | None = None,
        xlab: str | None = None,
        ylab: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a line per curve, and return the matplotlib axes.

        `color` is a colour, the name of a metadata column, or a number or category per curve.
        `show_mean` adds the mean curve and `show_ci` its pointwise interval at `ci_level`, for
        each category. `palette` is a colormap's name, a list of colours or a dict by category.

        Examples
        --------
        >>> from fregre import datasets
        >>> datasets.load_tecator().plot(color="fat").get_xlabel()
        'Wavelength (nm)'
        """
        from fregre.display.curve_plots import draw_curves

        if isinstance(color, str) and self.metadata is not None and color in self.metadata:
            color = self.metadata[color]
        elif isinstance(color, pd.Series):
            color = self._paired("color", color)
        name = getattr(color, "name", None)
        return draw_curves(
            self.argvals,
            in_memory(self.data, "plot"),
            color=color,
            color_label="" if name is None else str(name),
            alpha=alpha,
            show_mean=show_mean,
            show_ci=show_ci,
            ci_level=ci_level,
            palette=palette,
            main=self.names["main"] if main is None else main,
            xlab=self.names["xlab"] if xlab is None else xlab,
            ylab=self.names["ylab"] if ylab is None else ylab,
            segments=grid_segments(self.argvals),
            ax=ax,
        )


def own_quadrature(operands: list[Any], grid: Array) -> Array | None:
    """The weights of the first operand that has its own, in the order of `grid`."""
    for curves in operands:
        if isinstance(curves, FData) and curves.quadrature is not None:
            return curves.quadrature[require_column_order(curves.argvals, grid, "β(t)")]
    return None
