"""A user's responses and covariates as columns of cells, and as float64 arrays."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves.labels import LARGEST_EXACT_FLOAT, RowLabels, require_exact
from fregre.curves.reading.cells import is_padded_missing
from fregre.numerics.arrays import Array, Mask
from fregre.numerics.linalg.blocks import is_dask

_NUMBER = r"[<>≤≥]?\s*[-+−]?[\d.,'’\s]*\d\.?(?:[eE][-+]?\d+)?\s*%?"
_NUMBER_AS_TEXT = re.compile(_NUMBER)
_NUMBER_WITH_UNIT = re.compile(rf"{_NUMBER}\D{{0,6}}")

# With more distinct values than this, text such as "12 kg" is a measurement and not a label.
_FEW_LEVELS = 12

# What separates words: spaces, or a hyphen or underscore next to a letter. The levels 1-2 and 12
# thus stay different, and so do A and A-.
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])|\s(?=\s)")

_STRAY = " ;:'\"‘’“”"

_UNLABELLED = RowLabels(None)


def as_numbers(name: str, values: Any) -> Array:
    """A new float64 array of `values`, with NaN for what is missing or masked."""
    values = values.compute() if is_dask(values) else values
    if isinstance(values, pd.Series | pd.DataFrame | pd.Categorical):
        dtypes = values.dtypes.tolist() if values.ndim == 2 else [values.dtype]
        if all(dtype.kind in "biuf" for dtype in dtypes):
            return np.array(values.to_numpy(dtype=np.float64, na_value=np.nan))
        if any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            raise TypeError(f"{name} must be numeric, but is categorical. {_FACTOR_REMEDY}")
    elif isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers; got dtype {array.dtype}.")
    cells = array.astype(object).ravel()
    if any(map(is_padded_missing, cells)):
        cells = _without_padded_missing(cells)
    text = [cell for cell in cells if isinstance(cell, str | bytes)]
    if text:
        unreadable = pd.to_numeric(pd.Series(text), errors="coerce").isna()
        raise TypeError(
            f"{name} must be numeric, but holds text such as {text[unreadable.argmax()]!r}. If "
            "these are numbers, read the file with pandas.read_csv's decimal=, thousands= or "
            f"na_values=. {_FACTOR_REMEDY}"
        )
    try:
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers; got {type(values).__name__}.") from error


_FACTOR_REMEDY = 'A factor is a term of a formula, as in "y ~ fpc(curves) + C(batch)".'


def as_vector(
    name: str, values: Any, n: int | None = None, of: str = "curves", finite: bool = True
) -> Array:
    """`values` as n numbers, by default all finite. A single column will do."""
    vector = as_numbers(name, values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must hold one number for each sample; got shape {vector.shape}.")
    if n is not None and len(vector) != n:
        raise ValueError(
            f"{name} has {len(vector)} values, but there are {n} {of}. Rows are joined by id only "
            'if both sides have ids, as lab.set_index("sample")["fat"] has, and most of them match.'
        )
    if finite:
        require_finite_numbers(name, vector)
    return vector


def require_finite_numbers(name: str, values: Array, rows: RowLabels = _UNLABELLED) -> None:
    """Name the first row of a vector or matrix that holds NaN or inf."""
    finite = np.isfinite(values)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0])
        column = f"column {place[1]} of " if len(place) == 2 else ""
        raise ValueError(
            f"{name} holds {describe(values[place])} in {column}{rows.describe(place[0])}. "
            "Drop such rows, or use a formula, which drops rows with missing values by itself."
        )


def describe(value: float) -> str:
    """How a value that is not finite is named in an error."""
    return "NaN" if np.isnan(value) else str(value)


def read_weights(weights: Any, n: int, rows: RowLabels) -> Array:
    """Prior weights for `n` rows. They are NaN where missing, and such a row is to be dropped."""
    values = as_numbers("weights", weights)
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"weights must hold a number for each of the {n} rows; got {values.shape}."
        )
    values = values.reshape(n)
    for row in np.flatnonzero((values < 0) | np.isinf(values))[:1]:
        raise ValueError(
            f"weights must be finite and not negative; {rows.describe(row)} has {values[row]:g}."
        )
    if not (values > 0).any():
        raise ValueError(
            "weights has no positive value: all are zero or missing, so no row is left to fit."
        )
    return values


def as_column(value: Any) -> Any:
    """A float64, boolean, object or datetime array, or a pandas Categorical.

    Integers become floats, so that powers cannot overflow and a missing cell changes no type.
    Those too long for a float are labels, and stay integers: as objects if any cell is missing.
    """
    if isinstance(value, pd.DataFrame):
        value = value.iloc[:, 0]
    value = value.compute() if is_dask(value) else value
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical(value)
    if isinstance(dtype, pd.api.extensions.ExtensionDtype):
        if dtype.kind == "M":
            return pd.array(value)
        cells = np.asarray(value.to_numpy(dtype=object) if dtype.kind != "O" else value)
    elif isinstance(value, np.ma.MaskedArray):
        cells = np.where(np.ma.getmaskarray(value), np.array(None), value.data)
    else:
        cells = np.asarray(value, dtype=object if dtype is None else None)
    cells = cells.reshape(len(cells))
    if cells.dtype.kind in "iu" and np.abs(cells).max(initial=0) > LARGEST_EXACT_FLOAT:
        return cells
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64, copy=False)
    if cells.dtype.kind in "OUST":
        return _from_objects(cells.astype(str if cells.dtype.kind == "S" else object, copy=False))
    return cells


def _from_objects(cells: np.ndarray) -> np.ndarray:
    """Numbers as numbers, and text without the spaces around it. A blank cell is missing."""
    codes, distinct = pd.factorize(cells)
    if any(map(is_padded_missing, distinct)):
        return _from_objects(_without_padded_missing(cells))
    if len(distinct) and all(isinstance(cell, bool | np.bool_) for cell in distinct):
        if codes.min() >= 0:
            return cells.astype(bool)
    elif all(isinstance(cell, Real | Decimal) for cell in distinct):
        whole = (abs(int(cell)) for cell in distinct if isinstance(cell, Integral | Decimal))
        if max(whole, default=0) <= LARGEST_EXACT_FLOAT:
            return np.append(distinct.astype(np.float64), np.nan)[codes]
        exact = np.array([*map(int, distinct), None])[codes]
        return exact if codes.min() < 0 else pd.Series(exact).infer_objects().to_numpy()
    tidied = np.full(len(distinct) + 1, None)
    for code, cell in enumerate(distinct):
        tidied[code] = (level_label(cell) or None) if isinstance(cell, str) else cell
    return tidied[codes]


def _without_padded_missing(cells: np.ndarray) -> np.ndarray:
    """A column as pandas would have read it if a cell such as ``"NA "`` had been ``"NA"``."""
    column = pd.Series(cells, dtype=object)
    known = column[column.notna() & ~column.map(is_padded_missing)]
    with suppress(ValueError, TypeError):
        known = pd.to_numeric(known).astype(object)
    return known.reindex(column.index).to_numpy()


def level_label(cell: Any) -> str:
    """The text of a level. 2 and 2.0 are one level, since a missing cell turns one to the other."""
    if isinstance(cell, Real) and not isinstance(cell, bool) and cell % 1 == 0:
        require_exact(cell)
        return str(int(cell))  # type: ignore[call-overload]
    return unicodedata.normalize("NFC", str(cell).strip())


def refuse_respellings(name: str, levels: tuple[str, ...]) -> None:
    """Refuse levels that differ only in case, stray punctuation or word separators."""
    seen: dict[str, str] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).casefold().rstrip(_STRAY + ".,").lstrip(_STRAY)
        plain = _WORD_BREAK.sub("", plain)
        if seen.setdefault(plain, level) != level:
            raise ValueError(
                f"{name} has the levels {seen[plain]!r} and {level!r}, which may be two spellings "
                f"of one. Correct the data, or write C({name}) to keep them apart."
            )


def is_numeric(column: Any) -> bool:
    """Whether a column holds numbers, truth values aside."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "iuf"


def missing_cells(column: Any) -> Mask:
    """Where a column has no value."""
    return np.isnan(column) if is_numeric(column) else np.asarray(pd.isna(column))


def holds_numbers_as_text(column: Any, labels_allowed: bool = False) -> bool:
    """Whether most cells of a text column are numbers that pandas could not read.

    With `labels_allowed`, a few distinct whole numbers and nothing else pass, because a misread
    file does not look like that.
    """
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return False
    codes, distinct = pd.factorize(column)
    texts = [str(cell) for cell in distinct]
    few = len(texts) <= _FEW_LEVELS
    pattern = _NUMBER_AS_TEXT if few else _NUMBER_WITH_UNIT
    is_number = np.array([pattern.fullmatch(text) is not None for text in texts], dtype=bool)
    if not is_number.any() or max(is_number[codes[codes >= 0]].mean(), is_number.mean()) <= 0.5:
        return False
    return not (labels_allowed and few and all(text.isdigit() for text in texts))


def refuse_numbers_as_text(name: str, column: Any, *, labels_allowed: bool = False) -> None:
    """Raise if `holds_numbers_as_text`, with the ways to read the file properly."""
    if not holds_numbers_as_text(column, labels_allowed):
        return
    texts = [str(cell) for cell in pd.factorize(column)[1]]
    unreadable = pd.to_numeric(pd.Series(texts), errors="coerce").isna()
    raise ValueError(
        f"{name!r} looks numeric but holds text, such as {texts[unreadable.argmax()]!r}. Read the "
        "file with pandas.read_csv's decimal=',' (for decimal commas), thousands= or na_values=, "
        f"or convert the column with pandas.to_numeric. If it is a factor, write C({name})."
    )
